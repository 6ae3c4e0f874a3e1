//! Version 2 of an observation on the wire, which is only read. The order of these fields, and the numbers, never change.

use std::num::NonZeroU32;

use serde::Deserialize;

use crate::model::amounts::{Amounts, ReadingKind};
use crate::model::resource::Resource;
use crate::model::sample::{Mark, Outcome, Sample, Stage};
use crate::model::values::{Count, Measure, NameHash};

/// A stage or an outcome is stored as its place here.
pub const STAGES: [Stage; 4] = [Stage::Running, Stage::Finished, Stage::Verdict, Stage::Held];
pub const OUTCOMES: [Outcome; 6] = [
    Outcome::Running,
    Outcome::Succeeded,
    Outcome::Failed,
    Outcome::TimeKilled,
    Outcome::MemoryKilled,
    Outcome::DiskKilled,
];

/// The mark that stood for [`ReadingKind::Sampled`].
const MEMORY_IS_NO_PEAK: u16 = 256;

/// In postcard's encoding.
#[derive(Deserialize)]
pub enum BodyV2 {
    /// The job's owner and group follow, and nothing reads them.
    Job {
        sample: SampleV2,
    },
    Tick {
        source: NonZeroU32,
        slot_start_s: u32,
    },
}

#[derive(Deserialize)]
pub struct SampleV2 {
    end_s: u32,
    /// From the start to the end.
    span_s: u32,
    #[serde(with = "postcard::fixint::le")]
    job: u64,
    stage: u8,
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
    /// `None` for values that no sample has.
    pub fn to_sample(&self) -> Option<Sample> {
        let measure = |value: Option<f32>| Measure::from(value.map(f64::from));
        let count = |value: Option<u16>| Measure::from(value.map(f64::from));
        let mut sample = Sample {
            end_s: self.end_s,
            start_s: self.end_s.checked_sub(self.span_s)?,
            job: self.job,
            stage: *STAGES.get(usize::from(self.stage))?,
            outcome: *OUTCOMES.get(usize::from(self.outcome))?,
            marks: self.marks,
            num_lost_attempts: self.num_lost_attempts,
            centi_hs06: self.centi_hs06.map(Count::new).unwrap_or_default(),
            input_size: measure(self.input_size),
            site: self.site.map(NameHash),
            source: self.source.map(NameHash),
            member: self.member.map(NameHash),
            ..Sample::default()
        };
        let Amounts { time, cores, memory, disk, rounded_memory_mb, .. } = &mut sample.amounts;
        (time.used_s, time.requested_min) = (measure(self.wall_s), measure(self.requested_wall_min));
        time.tuned_min = count(self.advised_wall_min);
        (cores.cpu_s, cores.granted) = (measure(self.cpu_s), count(self.cores));
        cores.requested = count(self.requested_cores);
        (memory.used, memory.enforced) = (measure(self.used_mb), measure(self.enforced_mb));
        (memory.granted, memory.requested) = (measure(self.granted_mb), measure(self.requested_mb));
        (memory.lost_at, *rounded_memory_mb) = (measure(self.lost_at_mb), measure(self.usage_mb));
        (disk.used, disk.lost_at) = (measure(self.disk_used_mb), measure(self.disk_lost_at_mb));
        (disk.granted, disk.requested) = (measure(self.disk_granted_mb), measure(self.disk_requested_mb));
        Some(with_what_follows(sample))
    }
}

/// Fills those fields of version 3 that follow from an older version's.
pub fn with_what_follows(mut job: Sample) -> Sample {
    if job.marks & MEMORY_IS_NO_PEAK != 0 {
        job.marks &= !MEMORY_IS_NO_PEAK;
        job.readings.memory = ReadingKind::Sampled;
    }
    if job.amounts.memory.enforced == job.amounts.memory.used {
        job.amounts.memory.enforced = Measure::MISSING;
    }
    let has_tuned_space = Resource::SPACES.iter().any(|space| job.is_tuned(*space));
    if has_tuned_space {
        job.num_lost_tuned_starts = job.num_lost_attempts;
    }
    let is_still_tuned = |space: &Resource| job.is_tuned(*space) && job.granted(*space) != job.requested(*space);
    let is_last_run_tuned = Resource::SPACES.iter().any(is_still_tuned) || job.is_tuned(Resource::WallTime);
    let was_rerun = job.has(Mark::Rescued) && job.num_lost_attempts > 0;
    job.mark_if(Mark::RerunAsSubmitted, was_rerun);
    job.mark_if(Mark::LastRunTuned, is_last_run_tuned && !was_rerun);
    job
}
