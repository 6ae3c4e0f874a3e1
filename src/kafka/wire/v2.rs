//! Version 2 of an observation on the wire. The order of these fields, and the numbers, never change.

use std::num::NonZeroU32;

use serde::{Deserialize, Serialize};

use crate::model::sample::{Outcome, Sample, Stage};
use crate::model::values::{Count, Measure, NameHash};

/// A stage or an outcome is stored as its place here.
const STAGES: [Stage; 4] = [Stage::Running, Stage::Finished, Stage::Verdict, Stage::Held];
const OUTCOMES: [Outcome; 6] = [
    Outcome::Running,
    Outcome::Succeeded,
    Outcome::Failed,
    Outcome::TimeKilled,
    Outcome::MemoryKilled,
    Outcome::DiskKilled,
];

/// In postcard's encoding.
#[derive(Serialize, Deserialize)]
pub enum BodyV2<'a> {
    Job { sample: SampleV2, owner: Option<&'a str>, group: Option<&'a str> },
    Tick { source: NonZeroU32, slot_start_s: u32 },
}

#[derive(Serialize, Deserialize)]
pub struct SampleV2 {
    end_s: u32,
    /// From the start to the end.
    span_s: u32,
    #[serde(with = "postcard::fixint::le")]
    job: u64,
    pub stage: u8,
    outcome: u8,
    marks: u16,
    num_lost_attempts: u8,
    wall_s: Option<f32>,
    cpu_s: Option<f32>,
    cores: Option<u16>,
    used_mb: Option<f32>,
    enforced_mb: Option<f32>,
    usage_mb: Option<f32>,
    granted_mb: Option<f32>,
    lost_at_mb: Option<f32>,
    requested_mb: Option<f32>,
    requested_wall_min: Option<f32>,
    requested_cores: Option<u16>,
    advised_wall_min: Option<u16>,
    centi_hs06: Option<u16>,
    disk_used_mb: Option<f32>,
    disk_granted_mb: Option<f32>,
    disk_lost_at_mb: Option<f32>,
    disk_requested_mb: Option<f32>,
    input_size: Option<f32>,
    site: Option<NonZeroU32>,
    source: Option<NonZeroU32>,
    member: Option<NonZeroU32>,
}

impl SampleV2 {
    pub fn of(sample: &Sample) -> Self {
        let measure = |measure: Measure| measure.get().map(|value| value as f32);
        let hash = |name: Option<NameHash>| name.map(|name| name.0);
        Self {
            end_s: sample.end_s,
            span_s: sample.end_s.saturating_sub(sample.start_s),
            job: sample.job,
            stage: STAGES.iter().position(|stage| *stage == sample.stage).expect("every stage is listed") as u8,
            outcome: OUTCOMES.iter().position(|it| *it == sample.outcome).expect("every outcome is listed") as u8,
            marks: sample.marks,
            num_lost_attempts: sample.num_lost_attempts,
            wall_s: measure(sample.wall_s),
            cpu_s: measure(sample.cpu_s),
            cores: sample.cores.get(),
            used_mb: measure(sample.used_mb),
            enforced_mb: measure(sample.enforced_mb),
            usage_mb: measure(sample.usage_mb),
            granted_mb: measure(sample.granted_mb),
            lost_at_mb: measure(sample.lost_at_mb),
            requested_mb: measure(sample.requested_mb),
            requested_wall_min: measure(sample.requested_wall_min),
            requested_cores: sample.requested_cores.get(),
            advised_wall_min: sample.advised_wall_min.get(),
            centi_hs06: sample.centi_hs06.get(),
            disk_used_mb: measure(sample.disk_used_mb),
            disk_granted_mb: measure(sample.disk_granted_mb),
            disk_lost_at_mb: measure(sample.disk_lost_at_mb),
            disk_requested_mb: measure(sample.disk_requested_mb),
            input_size: measure(sample.input_size),
            site: hash(sample.site),
            source: hash(sample.source),
            member: hash(sample.member),
        }
    }

    /// `None` for values that no sample has.
    pub fn to_sample(&self) -> Option<Sample> {
        let measure = |value: Option<f32>| Measure::from(value.map(f64::from));
        let count = |value: Option<u16>| value.map(Count::new).unwrap_or_default();
        Some(Sample {
            end_s: self.end_s,
            start_s: self.end_s.checked_sub(self.span_s)?,
            job: self.job,
            stage: *STAGES.get(usize::from(self.stage))?,
            outcome: *OUTCOMES.get(usize::from(self.outcome))?,
            marks: self.marks,
            num_lost_attempts: self.num_lost_attempts,
            wall_s: measure(self.wall_s),
            cpu_s: measure(self.cpu_s),
            cores: count(self.cores),
            used_mb: measure(self.used_mb),
            enforced_mb: measure(self.enforced_mb),
            usage_mb: measure(self.usage_mb),
            granted_mb: measure(self.granted_mb),
            lost_at_mb: measure(self.lost_at_mb),
            requested_mb: measure(self.requested_mb),
            requested_wall_min: measure(self.requested_wall_min),
            requested_cores: count(self.requested_cores),
            advised_wall_min: count(self.advised_wall_min),
            centi_hs06: count(self.centi_hs06),
            disk_used_mb: measure(self.disk_used_mb),
            disk_granted_mb: measure(self.disk_granted_mb),
            disk_lost_at_mb: measure(self.disk_lost_at_mb),
            disk_requested_mb: measure(self.disk_requested_mb),
            input_size: measure(self.input_size),
            site: self.site.map(NameHash),
            source: self.source.map(NameHash),
            member: self.member.map(NameHash),
        })
    }
}
