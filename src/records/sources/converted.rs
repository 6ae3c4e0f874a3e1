//! A job of Slurm, PBS, Nextflow or an event log, once its rows or events have been put together.
//!
//! It is one field of a record, so `feed` can send it like any other. As JSON it is then stored on
//! Kafka, so its fields may only be added to.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::ending::Ending;
use super::{Source, generic};
use crate::model::amounts::{Amounts, ReadingKind, ReadingKinds};
use crate::model::sample::{Mark, Outcome, Stage};
use crate::records::attr::Attr;
use crate::records::draft::{Draft, Required};
use crate::records::reason::{Fault, Rejection, Unused};
use crate::records::record::{Record, Value};

pub const REQUIRED: Required = Required { job_id: "the job's id", end: "the job's end" };
/// Stands for a value that is there and cannot be read. JSON has no NaN, and no check lets this through.
pub const UNREADABLE: f64 = -1.0;

/// [`Draft`] says what the fields mean.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ConvertedJob {
    pub task: String,
    pub job_id: String,
    pub owner: Option<String>,
    pub group: Option<String>,
    pub cluster: Option<String>,
    pub ending: Ending,
    /// The run was stopped, and the job may run again. In Slurm and PBS it has been requeued.
    pub is_held: bool,
    pub is_retry: bool,
    pub submit_s: Option<f64>,
    pub start_s: Option<f64>,
    pub end_s: Option<f64>,
    /// The job is killed at its requested time.
    pub amounts: Amounts<Option<f64>>,
    pub readings: ReadingKinds,
    pub num_lost_attempts: u8,
}

/// The fields in which version 1 had the amounts. It is only read.
#[derive(Default, Deserialize)]
#[serde(default)]
struct AmountsV1 {
    is_memory_lower_bound: bool,
    wall_s: Option<f64>,
    cpu_s: Option<f64>,
    cores: Option<f64>,
    requested_cores: Option<f64>,
    limit_min: Option<f64>,
    used_mb: Option<f64>,
    granted_mb: Option<f64>,
    requested_mb: Option<f64>,
    lost_at_mb: Option<f64>,
    disk_used_mb: Option<f64>,
    disk_granted_mb: Option<f64>,
    disk_requested_mb: Option<f64>,
    disk_lost_at_mb: Option<f64>,
}

impl AmountsV1 {
    fn fill(self, job: &mut ConvertedJob) {
        let Amounts { time, cores, memory, disk, .. } = &mut job.amounts;
        (time.used_s, time.requested_min) = (self.wall_s, self.limit_min);
        (cores.cpu_s, cores.granted, cores.requested) = (self.cpu_s, self.cores, self.requested_cores);
        (memory.used, memory.lost_at) = (self.used_mb, self.lost_at_mb);
        (memory.granted, memory.requested) = (self.granted_mb, self.requested_mb);
        (disk.used, disk.lost_at) = (self.disk_used_mb, self.disk_lost_at_mb);
        (disk.granted, disk.requested) = (self.disk_granted_mb, self.disk_requested_mb);
        if self.is_memory_lower_bound {
            job.readings.memory = ReadingKind::Sampled;
        }
    }
}

/// The field that holds each source's jobs.
pub const FIELDS: [(Source, Attr); 4] = [
    (Source::Slurm, Attr::jobsizer_slurm),
    (Source::Nextflow, Attr::jobsizer_nextflow),
    (Source::EventLog, Attr::jobsizer_event_log),
    (Source::Pbs, Attr::jobsizer_pbs),
];

impl ConvertedJob {
    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("a job always serialises")
    }

    pub fn num_text_bytes(&self) -> usize {
        let names = [&self.owner, &self.group, &self.cluster].into_iter().flatten();
        names.chain([&self.task, &self.job_id]).map(String::len).sum()
    }

    fn from_json(json: &str) -> Option<Self> {
        let mut job: Self = serde_json::from_str(json).ok()?;
        if job.amounts == Amounts::default() {
            serde_json::from_str::<AmountsV1>(json).ok()?.fill(&mut job);
        }
        Some(job)
    }

    pub fn in_record<'a>(record: &Record<'a>) -> Result<Cow<'a, Self>, Rejection> {
        let job = match FIELDS.iter().find_map(|(_, field)| record.value(*field)) {
            Some(Value::Job(job)) => Some(Cow::Borrowed(job)),
            Some(Value::Json(json)) => Self::from_json(json).map(Cow::Owned),
            _ => None,
        };
        job.ok_or_else(|| Rejection::new(Fault::Malformed, "not a job as `jobsizer feed` writes it"))
    }

    pub fn into_draft(self, source: Source) -> Result<Draft<'static>, Unused> {
        let outcome = self.ending.outcome()?;
        let mut amounts = self.amounts;
        let Amounts { cores, memory, disk, .. } = &mut amounts;
        cores.requested = cores.requested.or(cores.granted);
        (memory.granted, memory.requested) = (memory.granted.or(memory.requested), memory.requested.or(memory.granted));
        disk.granted = disk.granted.or(disk.requested);
        let is_one_run = matches!(source, Source::Slurm | Source::Pbs);
        let mut draft = Draft {
            shared_id: self.id_of_its_own(source),
            job_id: Some(self.job_id).filter(|id| !id.is_empty()).map(Into::into),
            source: self.cluster.map(Into::into),
            owner: self.owner.map(Into::into),
            group: self.group.map(Into::into),
            stage: match outcome {
                Outcome::Running => Stage::Running,
                _ if self.is_held && !is_one_run => Stage::Held,
                _ => Stage::Finished,
            },
            outcome,
            start_s: self.start_s,
            end_s: self.end_s,
            submit_s: self.submit_s,
            amounts,
            readings: self.readings,
            num_lost_attempts: self.num_lost_attempts,
            ..Draft::default()
        };
        draft.mark_if(Mark::Retry, self.is_retry);
        draft.mark_if(Mark::Requeued, is_one_run && self.is_held && outcome == Outcome::Failed);
        // HTCondor always names a limit that it enforces, and a request there is often none.
        draft.mark_if(Mark::WallIsLimit, source != Source::EventLog);
        // A job that writes a checkpoint and requeues itself is meant to run up to its limit.
        if draft.has(Mark::WallIsLimit) && !draft.has(Mark::Requeued) {
            generic::blame_reached_limit(&mut draft);
        }
        // Their readers have judged the memory, which the page cache may have taken to the limit.
        if is_one_run && draft.outcome == Outcome::MemoryKilled {
            draft.outcome = outcome;
        }
        Ok(draft)
    }

    /// Ids come round again. A time tells two jobs with one id apart and, in Slurm and PBS, the runs of one job.
    fn id_of_its_own(&self, source: Source) -> Option<String> {
        let time_s = match source {
            Source::Slurm | Source::Pbs => self.start_s.or(self.submit_s).or(self.amounts.time.used_s),
            Source::EventLog => self.submit_s,
            _ => None,
        };
        time_s.map(|time_s| format!("{}@{time_s}", self.job_id))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn job_in(record: &str) -> &str {
        record.trim_end().strip_prefix(r#"{"jobsizer_slurm":"#).and_then(|rest| rest.strip_suffix('}')).unwrap()
    }

    #[test]
    fn version_2_is_written_unchanged_and_version_1_reads_as_the_same_job() {
        let stored = job_in(include_str!("../../../tests/golden/converted-job-v2.json"));
        let mut job = ConvertedJob::from_json(stored).unwrap();
        assert_eq!(job.to_json(), stored);

        (job.submit_s, job.amounts.cores.provisioned, job.amounts.memory.provisioned) = (None, None, None);
        let older = job_in(include_str!("../../../tests/golden/converted-job-v1.json"));
        assert_eq!(ConvertedJob::from_json(older), Some(job));
    }
}
