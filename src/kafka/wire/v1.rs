//! Version 1 of a sample on the wire, which is only read. The order of these fields, and the numbers, never change.

use std::num::NonZeroU32;

use serde::Deserialize;

use super::v2::with_what_follows;
use crate::model::amounts::Amounts;
use crate::model::sample::{Outcome, Sample, Stage};
use crate::model::values::{Count, Measure, NameHash};

/// A stage or an outcome is stored as its place here.
const STAGES: [Stage; 3] = [Stage::Running, Stage::Finished, Stage::Verdict];
const OUTCOMES: [Outcome; 5] =
    [Outcome::Running, Outcome::Succeeded, Outcome::Failed, Outcome::TimeKilled, Outcome::MemoryKilled];

/// In postcard's encoding. 0 stands for a value that is missing.
#[derive(Deserialize)]
pub struct SampleV1 {
    end_s: u32,
    start_s: u32,
    #[serde(with = "postcard::fixint::le")]
    job: u64,
    stage: u8,
    outcome: u8,
    marks: u16,
    wall_s: f32,
    cpu_s: f32,
    cores: u16,
    used_mb: f32,
    enforced_mb: f32,
    usage_mb: f32,
    granted_mb: f32,
    requested_mb: f32,
    requested_wall_min: f32,
    requested_cores: u16,
    advised_wall_min: u16,
    centi_hs06: u16,
    #[serde(with = "postcard::fixint::le")]
    site: u32,
}

impl SampleV1 {
    /// `None` for values that no sample has.
    pub fn to_sample(&self) -> Option<Sample> {
        let measure = |value: f32| Measure::new(value.into());
        let count = |value: u16| Measure::new(value.into());
        let mut sample = Sample {
            end_s: self.end_s,
            start_s: Some(self.start_s).filter(|start_s| *start_s <= self.end_s)?,
            job: self.job,
            stage: *STAGES.get(usize::from(self.stage))?,
            outcome: *OUTCOMES.get(usize::from(self.outcome))?,
            marks: self.marks,
            centi_hs06: Count::new(self.centi_hs06),
            site: NonZeroU32::new(self.site).map(NameHash),
            ..Sample::default()
        };
        let Amounts { time, cores, memory, rounded_memory_mb, .. } = &mut sample.amounts;
        (time.used_s, time.requested_min) = (measure(self.wall_s), measure(self.requested_wall_min));
        time.tuned_min = count(self.advised_wall_min);
        (cores.cpu_s, cores.granted) = (measure(self.cpu_s), count(self.cores));
        cores.requested = count(self.requested_cores);
        (memory.used, memory.enforced) = (measure(self.used_mb), measure(self.enforced_mb));
        (memory.granted, memory.requested) = (measure(self.granted_mb), measure(self.requested_mb));
        *rounded_memory_mb = measure(self.usage_mb);
        Some(with_what_follows(sample))
    }
}
