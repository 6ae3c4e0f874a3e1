//! One job as it was submitted, whether or not it has run. An observation needs a run.

use super::Reader;
use super::attr::Attr;
use super::record::Record;
use super::sources::{Source, htcondor};
use crate::model::resource::Resource;
use crate::model::rounding::ceil_u32;
use crate::model::sample::{Mark, Sample};
use crate::model::selection::JobFacts;
use crate::model::sizes::Requested;
use crate::model::task::TaskKey;
use crate::records::sources::generic;

#[derive(Clone, Debug)]
pub struct Submission {
    pub job_id: String,
    pub key: TaskKey,
    pub family: Option<TaskKey>,
    pub requested: Requested,
    pub input_size: Option<f64>,
    /// As in an observation.
    pub time_request: Option<u8>,
    pub is_opted_out: bool,
    /// The attributes that the agent has set, as it recorded them on the job.
    pub applied: Option<String>,
    /// HTCondor's `JobStatus`.
    pub status: Option<u8>,
    /// Its last run, if it has had one.
    pub run: Option<Sample>,
}

impl Submission {
    /// Whether `wanted` is the whole id, or the `cluster.proc` in one of HTCondor's.
    pub fn has_id(&self, wanted: &str) -> bool {
        let parts: Vec<&str> = self.job_id.split('#').collect();
        self.job_id == wanted || parts.len() > 1 && parts[parts.len() - 2] == wanted
    }

    pub fn facts(&self) -> JobFacts<'_> {
        JobFacts {
            task: &self.key,
            family: self.family.as_ref(),
            requested: self.requested,
            input_size: self.input_size,
        }
    }
}

impl Reader {
    /// `None` for a record that names no job of any task.
    pub fn submission_of(&self, record: &Record, now_s: i64) -> Option<Submission> {
        let reading = self.read(record, now_s);
        let key = self.task_of(record, reading.source).ok()?;
        let (job_id, sample, time_request) = match &reading.result {
            Ok(observation) => (observation.job_id.clone(), observation.sample, observation.time_request),
            Err(_) if matches!(reading.source, Source::Htcondor | Source::Spider) => {
                let mut draft = htcondor::draft_of_requests(record, reading.source, key.system(), &self.time_requests);
                generic::fill(&mut draft, record, self.config.date_order, |field| self.mapping.source(field)).ok()?;
                // The checks want an end, and only the requests are taken from the result.
                draft.end_s = Some(now_s as f64);
                let (sample, _) = draft.check(&htcondor::REQUIRED, self.config.max_memory_mb as f64).ok()?;
                (draft.job_id?.into_owned(), sample, draft.time_request)
            }
            Err(_) => return None,
        };
        let requested = |resource: Resource| (resource.entry().requested)(&sample).map(ceil_u32);
        Some(Submission {
            job_id,
            family: self.family_of(record, key.system()),
            key,
            requested: Requested {
                wall_minutes: requested(Resource::WallTime),
                cores: sample.requested_cores.get(),
                memory_mb: requested(Resource::Memory),
                disk_mb: requested(Resource::Disk),
            },
            input_size: sample.input_size.get(),
            time_request,
            is_opted_out: sample.has(Mark::OptedOut),
            applied: record.text(Attr::JobSizerApplied).map(Into::into),
            status: record.finite(Attr::JobStatus).map(|status| status as u8),
            run: reading.result.is_ok().then_some(sample),
        })
    }
}
