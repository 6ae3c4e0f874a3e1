//! A sample as plain bytes, for a [`Block`](super::block::Block) to pack. They never leave memory.

use std::num::NonZeroU32;

use bytemuck::{Pod, Zeroable};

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
}

#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct FlatSample {
    /// It comes first, so that a search need not unpack the rest.
    pub place: Place,
    wall_s: Measure,
    cpu_s: Measure,
    used_mb: Measure,
    enforced_mb: Measure,
    usage_mb: Measure,
    granted_mb: Measure,
    requested_mb: Measure,
    requested_wall_min: Measure,
    lost_at_mb: Measure,
    disk_used_mb: Measure,
    disk_granted_mb: Measure,
    disk_requested_mb: Measure,
    disk_lost_at_mb: Measure,
    input_size: Measure,
    site: Option<NonZeroU32>,
    source: Option<NonZeroU32>,
    member: Option<NonZeroU32>,
    cores: Count,
    requested_cores: Count,
    advised_wall_min: Count,
    centi_hs06: Count,
    marks: u16,
    stage: u8,
    outcome: u8,
    num_lost_attempts: u8,
    padding: [u8; 7],
}

impl FlatSample {
    pub fn of(sample: &Sample) -> Self {
        let hash = |name: Option<NameHash>| name.map(|name| name.0);
        Self {
            place: Place::of(sample),
            wall_s: sample.wall_s,
            cpu_s: sample.cpu_s,
            used_mb: sample.used_mb,
            enforced_mb: sample.enforced_mb,
            usage_mb: sample.usage_mb,
            granted_mb: sample.granted_mb,
            requested_mb: sample.requested_mb,
            requested_wall_min: sample.requested_wall_min,
            lost_at_mb: sample.lost_at_mb,
            disk_used_mb: sample.disk_used_mb,
            disk_granted_mb: sample.disk_granted_mb,
            disk_requested_mb: sample.disk_requested_mb,
            disk_lost_at_mb: sample.disk_lost_at_mb,
            input_size: sample.input_size,
            site: hash(sample.site),
            source: hash(sample.source),
            member: hash(sample.member),
            cores: sample.cores,
            requested_cores: sample.requested_cores,
            advised_wall_min: sample.advised_wall_min,
            centi_hs06: sample.centi_hs06,
            marks: sample.marks,
            stage: sample.stage as u8,
            outcome: sample.outcome as u8,
            num_lost_attempts: sample.num_lost_attempts,
            padding: [0; 7],
        }
    }

    #[inline]
    pub fn to_sample(self) -> Sample {
        Sample {
            end_s: self.place.end_s,
            start_s: self.place.start_s,
            job: self.place.job,
            wall_s: self.wall_s,
            cpu_s: self.cpu_s,
            used_mb: self.used_mb,
            enforced_mb: self.enforced_mb,
            usage_mb: self.usage_mb,
            granted_mb: self.granted_mb,
            requested_mb: self.requested_mb,
            requested_wall_min: self.requested_wall_min,
            lost_at_mb: self.lost_at_mb,
            disk_used_mb: self.disk_used_mb,
            disk_granted_mb: self.disk_granted_mb,
            disk_requested_mb: self.disk_requested_mb,
            disk_lost_at_mb: self.disk_lost_at_mb,
            input_size: self.input_size,
            site: self.site.map(NameHash),
            source: self.source.map(NameHash),
            member: self.member.map(NameHash),
            cores: self.cores,
            requested_cores: self.requested_cores,
            advised_wall_min: self.advised_wall_min,
            centi_hs06: self.centi_hs06,
            marks: self.marks,
            stage: Stage::from_repr(self.stage.into()).expect("it was a stage"),
            outcome: Outcome::from_repr(self.outcome.into()).expect("it was an outcome"),
            num_lost_attempts: self.num_lost_attempts,
        }
    }
}
