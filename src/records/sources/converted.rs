//! A job of Slurm, Nextflow or an event log, once its rows or events have been put together.
//!
//! It travels as one JSON field of a record, so `feed` can send it like any other. Its fields are
//! therefore stored on Kafka, and may only be added to.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::ending::Ending;
use super::{Source, generic};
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
    /// The run was stopped, and the job may run again.
    pub is_held: bool,
    pub is_retry: bool,
    pub is_memory_lower_bound: bool,
    pub start_s: Option<f64>,
    pub end_s: Option<f64>,
    pub wall_s: Option<f64>,
    pub cpu_s: Option<f64>,
    pub cores: Option<f64>,
    pub requested_cores: Option<f64>,
    /// The job is killed at this time.
    pub limit_min: Option<f64>,
    pub used_mb: Option<f64>,
    pub granted_mb: Option<f64>,
    pub requested_mb: Option<f64>,
    pub num_lost_attempts: u8,
    pub lost_at_mb: Option<f64>,
    pub disk_used_mb: Option<f64>,
    pub disk_granted_mb: Option<f64>,
    pub disk_requested_mb: Option<f64>,
    pub disk_lost_at_mb: Option<f64>,
}

/// The field that holds each source's jobs.
pub const FIELDS: [(Source, Attr); 3] = [
    (Source::Slurm, Attr::jobsizer_slurm),
    (Source::Nextflow, Attr::jobsizer_nextflow),
    (Source::EventLog, Attr::jobsizer_event_log),
];

/// Columns that the configuration names, by their titles.
pub type SitesColumns = BTreeMap<String, String>;

impl ConvertedJob {
    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("a job always serialises")
    }

    /// Appends a whole record, in which the job is the value of `field`.
    pub fn write_record(&self, field: Attr, sites_columns: &SitesColumns, out: &mut Vec<u8>) {
        #[derive(Serialize)]
        struct Whole<'a> {
            #[serde(flatten)]
            job: BTreeMap<&'static str, &'a ConvertedJob>,
            #[serde(flatten)]
            sites_columns: &'a SitesColumns,
        }
        serde_json::to_writer(out, &Whole { job: [(field.name(), self)].into(), sites_columns })
            .expect("a job always serialises");
    }

    pub fn in_record(record: &Record) -> Result<Self, Rejection> {
        let job = match FIELDS.iter().find_map(|(_, field)| record.value(*field)) {
            Some(Value::Json(json)) => serde_json::from_str(json).ok(),
            _ => None,
        };
        job.ok_or_else(|| Rejection::new(Fault::Malformed, "not a job as `jobsizer feed` writes it"))
    }

    pub fn into_draft(self, source: Source) -> Result<Draft<'static>, Unused> {
        let outcome = self.ending.outcome()?;
        let mut draft = Draft {
            job_id: Some(self.job_id).filter(|id| !id.is_empty()).map(Into::into),
            source: self.cluster.map(Into::into),
            owner: self.owner.map(Into::into),
            group: self.group.map(Into::into),
            stage: match outcome {
                Outcome::Running => Stage::Running,
                _ if self.is_held => Stage::Held,
                _ => Stage::Finished,
            },
            outcome,
            start_s: self.start_s,
            end_s: self.end_s,
            wall_s: self.wall_s,
            cpu_s: self.cpu_s,
            cores: self.cores,
            requested_cores: self.requested_cores.or(self.cores),
            requested_wall_min: self.limit_min,
            used_mb: self.used_mb,
            granted_mb: self.granted_mb.or(self.requested_mb),
            requested_mb: self.requested_mb.or(self.granted_mb),
            num_lost_attempts: self.num_lost_attempts,
            lost_at_mb: self.lost_at_mb,
            disk_used_mb: self.disk_used_mb,
            disk_granted_mb: self.disk_granted_mb.or(self.disk_requested_mb),
            disk_requested_mb: self.disk_requested_mb,
            disk_lost_at_mb: self.disk_lost_at_mb,
            ..Draft::default()
        };
        draft.mark_if(Mark::Retry, self.is_retry);
        draft.mark_if(Mark::MemoryIsNoPeak, self.is_memory_lower_bound);
        // HTCondor always names a limit that it enforces, and a request there is often none.
        if source != Source::EventLog {
            draft.mark_if(Mark::WallIsLimit, true);
            generic::blame_reached_limit(&mut draft);
        }
        Ok(draft)
    }
}
