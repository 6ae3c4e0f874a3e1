//! One reader for each system that describes jobs. Each fills a [`Draft`](super::draft::Draft).

pub mod columns;
pub mod converted;
pub mod dirac;
pub mod ending;
pub mod event_log;
pub mod generic;
pub mod generic_outcome;
pub mod htcondor;
mod htcondor_slots;
pub mod nextflow;
mod node_readings;
pub mod pbs;
pub mod slurm;
pub mod stop_cause;
pub mod time_requests;

use strum::{EnumIter, IntoStaticStr};

use super::attr::Attr;
use super::mapping::Mapping;
use super::record::Record;

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumIter, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Source {
    /// A job ad, raw or through condor_adstash.
    Htcondor,
    /// A document of the CMS spider.
    Spider,
    Dirac,
    Generic,
    Slurm,
    Nextflow,
    /// HTCondor's job event log.
    EventLog,
    Pbs,
    Unknown,
}

impl Source {
    pub fn of(record: &Record, mapping: &Mapping) -> Self {
        use Attr::*;
        let has_any = |attrs: &[Attr]| attrs.iter().any(|attr| record.has(*attr));
        if has_any(&[GlobalJobId, JobStatus]) || (record.has(ClusterId) && record.has(ProcId)) {
            // An owner may give a job any attribute. The spider always adds the hours, and drops the raw size.
            let is_spider = has_any(&[WallClockHr, CommittedWallClockHr]) && !record.has(ResidentSetSize_RAW);
            if is_spider { Self::Spider } else { Self::Htcondor }
        } else if let Some((source, _)) = converted::FIELDS.iter().find(|(_, field)| record.has(*field)) {
            *source
        } else if has_any(&[MinorStatus, JobGroup, WallClockTimeS, TotalCpuTimeS]) && !record.has(job_id) {
            Self::Dirac
        } else if [task, job_id, end_time].into_iter().any(|field| record.has(mapping.slot(field))) {
            Self::Generic
        } else {
            Self::Unknown
        }
    }
}
