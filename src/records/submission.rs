//! One job as it was submitted, whether or not it has run. An observation needs a run.

use super::attr::Attr;
use super::reason::Unused;
use super::record::Record;
use super::sources::htcondor::times::TimeSlots;
use super::sources::{Source, htcondor};
use super::{Observation, Reader, Reading};
use crate::model::sample::{Mark, Sample};
use crate::model::sizes::Requested;
use crate::model::task::{System, TaskKey};
use crate::plan::job::Job;
use crate::records::sources::generic;

#[derive(Clone, Debug, PartialEq)]
pub struct Submission {
    pub job_id: String,
    pub key: TaskKey,
    pub family: Option<TaskKey>,
    /// As it was submitted. An expression counts as what it came to before the job's first run.
    pub requested: Requested,
    pub input_size: Option<f64>,
    /// As in an observation.
    pub time_request: Option<u8>,
    /// It was submitted again, or runs again after a stop at a limit, so its requests may have been raised on purpose.
    pub is_retry: bool,
    pub is_opted_out: bool,
    /// It has no sandbox, asks for no retries, and its owner has not said that it may run twice.
    pub works_in_place: bool,
    /// A vanilla or container job in batch use.
    pub is_known_kind: bool,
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

    /// The job as far as any record shows it: without its policies, and with literal requests.
    pub fn as_plain_job(&self) -> Job {
        Job {
            is_retry: self.is_retry,
            is_opted_out: self.is_opted_out,
            is_known_kind: self.is_known_kind,
            may_run_twice: !self.works_in_place,
            ..Job::plain(self.key.clone(), self.family.clone(), self.requested, self.input_size)
        }
    }
}

/// The fields of `records.attributes` that bear on a job that has not run.
const MAPPED_BEFORE_A_RUN: [Attr; 6] =
    [Attr::cores, Attr::gpus, Attr::req_mem_mb, Attr::req_disk_mb, Attr::req_wall_min, Attr::input_mb];

impl Reader {
    /// The attributes that [`Reader::queued_job`] needs from `condor_q`. One may come twice.
    ///
    /// Among them are the job's arguments, so few jobs have equal ads even where they are submitted alike.
    pub fn queued_job_attributes(&self) -> impl Iterator<Item = &str> {
        let mapped = MAPPED_BEFORE_A_RUN.iter().filter_map(|field| Some(self.mapping.source(*field)?.slot));
        let configured = self.time_requests.iter().flat_map(TimeSlots::slots).chain(mapped);
        let built_in = htcondor::QUEUED_ATTRIBUTES.iter().map(|attr| attr.name());
        self.naming_attributes()
            .chain(configured.map(|slot| self.names.of(slot)))
            .chain(built_in.map(|name| name as &str))
    }

    /// Reads one ad of `condor_q -json`, with or without the agent's edits. `None` for a job of no task.
    ///
    /// Its requests are those that its record will show once it has ended. It has no `run`.
    pub fn queued_job(&self, json: &str) -> Option<Submission> {
        self.parse_json(json.as_bytes(), |ad| self.queued_ad(ad).ok()).ok().flatten()
    }

    /// Reads any record. `None` for one that names no job of any task.
    pub fn submission_of(&self, record: &Record, now_s: i64) -> Option<Submission> {
        self.any_job(record, now_s).ok().filter(|job| !job.job_id.is_empty())
    }

    /// Reads any record, even one that has no more than a task and its requests. Its id may be empty.
    pub fn job_to_size(&self, record: &Record, now_s: i64) -> Result<Submission, Unused> {
        const IDLE: f64 = 1.0;
        let is_idle = record.finite(Attr::JobStatus).is_none_or(|status| status == IDLE);
        match Source::of(record, &self.mapping) {
            Source::Htcondor if is_idle => self.queued_ad(record),
            _ => self.any_job(record, now_s),
        }
    }

    fn queued_ad(&self, ad: &Record) -> Result<Submission, Unused> {
        let mut job = self.waiting_job(ad, Source::Htcondor)?;
        // An export may lack the attribute for no reason. A schedd's ad that lacks it promises no sandbox.
        job.works_in_place |= job.key.system() == System::Htcondor && !ad.has(Attr::ShouldTransferFiles);
        Ok(job)
    }

    fn any_job(&self, record: &Record, now_s: i64) -> Result<Submission, Unused> {
        let Reading { source, result } = self.read(record, now_s);
        match result {
            Ok(Observation { job_id, key, sample, time_request, .. }) => {
                Ok(Submission { run: Some(sample), ..self.submission(record, job_id, key, &sample, time_request) })
            }
            Err(_) if matches!(source, Source::Htcondor | Source::Spider | Source::Generic) => {
                self.waiting_job(record, source)
            }
            Err(unused) => Err(unused),
        }
    }

    fn waiting_job(&self, record: &Record, source: Source) -> Result<Submission, Unused> {
        let (key, order) = (self.task_of(record, source)?, self.config.date_order);
        let draft = if source == Source::Generic {
            generic::fields(record, &self.mapping, order)?
        } else {
            let mut draft = htcondor::draft_of_requests(record, source, key.system(), &self.time_requests);
            generic::fill(&mut draft, record, order, |field| self.mapping.source(field))?;
            draft
        };
        let sample = draft.check_requests();
        Ok(self.submission(record, draft.job_id.unwrap_or_default().into_owned(), key, &sample, draft.time_request))
    }

    fn submission(
        &self,
        record: &Record,
        job_id: String,
        key: TaskKey,
        job: &Sample,
        time_request: Option<u8>,
    ) -> Submission {
        Submission {
            job_id,
            family: self.family_of(record, key.system()),
            key,
            requested: Requested::of(job),
            input_size: job.input_size.get(),
            time_request,
            is_retry: job.has(Mark::Retry),
            is_opted_out: job.has(Mark::OptedOut),
            works_in_place: job.has(Mark::WorksInPlace),
            is_known_kind: !job.has(Mark::NeverEdited),
            applied: record.text(Attr::JobSizerApplied).map(Into::into),
            status: record.finite(Attr::JobStatus).map(|status| status as u8),
            run: None,
        }
    }
}
