//! Version 3 of an observation on the wire. The order of these fields, and the numbers, never change.
//!
//! A job's amounts follow its body, as a little-endian `f32` each, in the order of [`Amounts::each_mut`]. Only
//! those that the job has are there. A reader passes over amounts and marks that it does not know, so a new one
//! needs no new version.

use std::num::NonZeroU32;

use serde::{Deserialize, Serialize};

use super::v2::{OUTCOMES, STAGES};
use crate::model::amounts::{Amounts, ReadingKinds};
use crate::model::sample::{Sample, Stage};
use crate::model::values::{Count, Measure, NameHash};

/// With every number at its longest, a job's body has 72 bytes.
const MAX_BODY_BYTES: usize = 96;

/// In postcard's encoding.
#[derive(Serialize, Deserialize)]
pub enum BodyV3 {
    Job(JobV3),
    Tick { source: NonZeroU32, slot_start_s: u32 },
}

/// 0 stands for a value that is missing.
#[derive(Serialize, Deserialize)]
pub struct JobV3 {
    end_s: u32,
    /// From the start to the end.
    span_s: u32,
    submit_s: u32,
    #[serde(with = "postcard::fixint::le")]
    job: u64,
    stage: u8,
    outcome: u8,
    marks: u64,
    readings: u8,
    num_lost_attempts: u8,
    num_lost_tuned_starts: u8,
    centi_hs06: u16,
    input_size: Option<f32>,
    site: u32,
    source: u32,
    member: u32,
    /// A bit for each amount that follows, the first one lowest.
    present: u64,
}

pub fn stage_number(stage: Stage) -> u8 {
    STAGES.iter().position(|listed| *listed == stage).expect("every stage is listed") as u8
}

/// Appends a job's body and its amounts.
pub fn write_job(sample: &Sample, out: &mut Vec<u8>) {
    let amounts = sample.amounts.to_array();
    let hash = |name: Option<NameHash>| name.map_or(0, |name| name.0.get());
    let job = JobV3 {
        end_s: sample.end_s,
        span_s: sample.end_s.saturating_sub(sample.start_s),
        submit_s: sample.submit_s,
        job: sample.job,
        stage: stage_number(sample.stage),
        outcome: OUTCOMES.iter().position(|it| *it == sample.outcome).expect("every outcome is listed") as u8,
        marks: sample.marks.into(),
        readings: sample.readings.to_byte(),
        num_lost_attempts: sample.num_lost_attempts,
        num_lost_tuned_starts: sample.num_lost_tuned_starts,
        centi_hs06: sample.centi_hs06.get().unwrap_or(0),
        input_size: sample.input_size.get().map(|size| size as f32),
        site: hash(sample.site),
        source: hash(sample.source),
        member: hash(sample.member),
        present: amounts.iter().rev().fold(0, |bits, amount| bits << 1 | u64::from(amount.get().is_some())),
    };
    append(&BodyV3::Job(job), out);
    for amount in amounts.iter().filter_map(|amount| amount.get()) {
        out.extend_from_slice(&(amount as f32).to_le_bytes());
    }
}

pub fn append(value: &impl Serialize, out: &mut Vec<u8>) {
    let mut buffer = [0; MAX_BODY_BYTES];
    out.extend_from_slice(postcard::to_slice(value, &mut buffer).expect("no body is longer"));
}

impl JobV3 {
    /// `rest` is what follows the body. `None` for values that no sample has.
    pub fn to_sample(&self, rest: &[u8]) -> Option<Sample> {
        let mut amounts = Amounts::default();
        let mut stored = rest.as_chunks().0.iter();
        for (index, amount) in amounts.each_mut().into_iter().enumerate() {
            if self.present >> index & 1 == 1 {
                *amount = Measure::new(f32::from_le_bytes(*stored.next()?).into());
            }
        }
        let hash = |stored: u32| NonZeroU32::new(stored).map(NameHash);
        Some(Sample {
            end_s: self.end_s,
            start_s: self.end_s.checked_sub(self.span_s)?,
            submit_s: self.submit_s,
            job: self.job,
            stage: *STAGES.get(usize::from(self.stage))?,
            outcome: *OUTCOMES.get(usize::from(self.outcome))?,
            marks: self.marks as u16,
            amounts,
            readings: ReadingKinds::from_byte(self.readings),
            num_lost_attempts: self.num_lost_attempts,
            num_lost_tuned_starts: self.num_lost_tuned_starts,
            centi_hs06: Count::new(self.centi_hs06),
            input_size: self.input_size.map(f64::from).into(),
            site: hash(self.site),
            source: hash(self.source),
            member: hash(self.member),
        })
    }
}
