//! A sample as plain bytes, for a [`Block`](super::block::Block) to pack. They never leave memory.

use std::num::NonZeroU32;

use bytemuck::{Pod, Zeroable};

use crate::model::amounts::{Amounts, NUM_AMOUNTS, ReadingKinds};
use crate::model::sample::{Outcome, Sample, Stage};
use crate::model::values::{Count, Measure, NameHash};

/// Where a record stands among a task's records.
///
/// Two records of one job that disagree on its times take a place each, and the view picks between
/// them. If one displaced the other here, the result would depend on which was evicted first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(C)]
pub struct Place {
    pub end_s: u32,
    pub start_s: u32,
    pub job: u64,
}

impl Place {
    pub fn of(sample: &Sample) -> Self {
        Self { end_s: sample.end_s, start_s: sample.start_s, job: sample.job }
    }

    /// A number that orders as the place does, and is quicker to compare.
    pub fn rank(self) -> u128 {
        u128::from(self.end_s) << 96 | u128::from(self.start_s) << 64 | u128::from(self.job)
    }
}

#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct FlatSample {
    /// It comes first, so that a search need not unpack the rest.
    pub place: Place,
    amounts: [Measure; NUM_AMOUNTS],
    input_size: Measure,
    submit_s: u32,
    site: Option<NonZeroU32>,
    source: Option<NonZeroU32>,
    member: Option<NonZeroU32>,
    centi_hs06: Count,
    marks: u16,
    /// The stage is in the upper half.
    stage_and_outcome: u8,
    readings: u8,
    num_lost_attempts: u8,
    num_lost_tuned_starts: u8,
}

// A block counts these bytes in a `u8`.
const _: () = assert!(size_of::<FlatSample>() < 256);

impl FlatSample {
    pub fn of(sample: &Sample) -> Self {
        let hash = |name: Option<NameHash>| name.map(|name| name.0);
        Self {
            place: Place::of(sample),
            amounts: sample.amounts.to_array(),
            input_size: sample.input_size,
            submit_s: sample.submit_s,
            site: hash(sample.site),
            source: hash(sample.source),
            member: hash(sample.member),
            centi_hs06: sample.centi_hs06,
            marks: sample.marks,
            stage_and_outcome: (sample.stage as u8) << 4 | sample.outcome as u8,
            readings: sample.readings.to_byte(),
            num_lost_attempts: sample.num_lost_attempts,
            num_lost_tuned_starts: sample.num_lost_tuned_starts,
        }
    }

    #[inline]
    pub fn to_sample(self) -> Sample {
        Sample {
            end_s: self.place.end_s,
            start_s: self.place.start_s,
            job: self.place.job,
            amounts: Amounts::from_array(self.amounts),
            input_size: self.input_size,
            submit_s: self.submit_s,
            site: self.site.map(NameHash),
            source: self.source.map(NameHash),
            member: self.member.map(NameHash),
            centi_hs06: self.centi_hs06,
            marks: self.marks,
            stage: Stage::from_repr((self.stage_and_outcome >> 4).into()).expect("it was a stage"),
            outcome: Outcome::from_repr((self.stage_and_outcome & 15).into()).expect("it was an outcome"),
            readings: ReadingKinds::from_byte(self.readings),
            num_lost_attempts: self.num_lost_attempts,
            num_lost_tuned_starts: self.num_lost_tuned_starts,
        }
    }
}
