//! What a parsed record means: its source, its task and its observation.

use std::borrow::Cow;
use std::sync::Arc;

use super::attr::{Attr, Slot};
use super::draft::{self, Draft};
use super::reason::{Fault, Rejection, Skip, Unused};
use super::record::Record;
use super::sources::converted::{self, ConvertedJob};
use super::sources::ending::Ending;
use super::sources::{Source, dirac, generic, htcondor};
use super::{Observation, Reader, Reading, checked_key};
use crate::model::sample::Sample;
use crate::model::task::{System, TaskKey};

impl Reader {
    /// The wall clock, `now_s`, only refuses records from the future and skips expired ones.
    pub fn read(&self, record: &Record, now_s: i64) -> Reading {
        let source = Source::of(record, &self.mapping);
        Reading { source, result: self.observe(record, source, now_s) }
    }

    /// The task that a record belongs to, if it is a payload job.
    pub fn task_of(&self, record: &Record, source: Source) -> Result<TaskKey, Unused> {
        let mapped = || record.text(self.mapping.source(Attr::task)?.slot).map(Cow::into_owned);
        let (system, name) = match source {
            Source::Htcondor | Source::Spider if !htcondor::is_payload(record) => return Err(Skip::NotPayload.into()),
            Source::Htcondor | Source::Spider => match htcondor::cms_task(record) {
                Some((system, name)) => (system, Some(name)),
                None => (System::Htcondor, mapped().or_else(|| self.task.render(record))),
            },
            Source::Dirac => match &self.dirac_task {
                Some(template) => (System::Dirac, template.render(record)),
                None => (System::Dirac, Some(dirac::task_name(record)?)),
            },
            Source::Generic => {
                let own = record.text(self.mapping.slot(Attr::task)).map(Cow::into_owned);
                (System::Generic, own.or_else(|| self.task.render_whole(record)))
            }
            Source::Slurm | Source::Pbs | Source::Nextflow | Source::EventLog => {
                let own = ConvertedJob::in_record(record)?.task.clone();
                let system = match source {
                    Source::Slurm => System::Slurm,
                    Source::Pbs => System::Pbs,
                    Source::Nextflow => System::Nextflow,
                    _ => System::Htcondor,
                };
                (
                    system,
                    mapped().or_else(|| self.task.render_whole(record)).or(Some(own)).filter(|name| !name.is_empty()),
                )
            }
            Source::Unknown => {
                let detail = "not a job ad, a spider document, a DIRAC or Slurm job, or a generic record (task, job_id, end_time); [records.attributes] maps other names";
                return Err(Rejection::new(Fault::UnknownFormat, detail).into());
            }
        };
        Ok(checked_key(system, &name.ok_or_else(|| Rejection::missing("task"))?)?)
    }

    /// The attributes that `records.task` names a task by.
    pub fn task_slots(&self) -> impl Iterator<Item = Slot> {
        self.task.slots()
    }

    pub fn family_of(&self, record: &Record, system: System) -> Option<TaskKey> {
        let name = self.family.as_ref()?.render_whole(record)?;
        checked_key(System::Family, &format!("{system}/{name}")).ok()
    }

    fn generic_draft<'a>(&self, record: &Record<'a>) -> Result<Draft<'a>, Unused> {
        // A job that is waiting has no times to miss.
        let ending = self.generic_outcomes.ending(record, &self.names)?;
        ending.map(Ending::outcome).transpose()?;
        let mut draft = generic::draft(record, &self.mapping, self.config.date_order)?;
        generic::set_ending(&mut draft, ending)?;
        generic::blame_reached_limit(&mut draft);
        Ok(draft)
    }

    fn observe(&self, record: &Record, source: Source, now_s: i64) -> Result<Observation, Unused> {
        let key = self.task_of(record, source)?;
        let (system, order) = (key.system(), self.config.date_order);
        let (mut draft, required) = match source {
            Source::Htcondor | Source::Spider => {
                (htcondor::draft(record, source, system, &self.time_requests)?, htcondor::REQUIRED)
            }
            Source::Dirac => (dirac::draft(record, order)?, dirac::REQUIRED),
            Source::Slurm | Source::Pbs | Source::Nextflow | Source::EventLog => {
                (ConvertedJob::in_record(record)?.into_owned().into_draft(source)?, converted::REQUIRED)
            }
            Source::Generic | Source::Unknown => (self.generic_draft(record)?, generic::REQUIRED),
        };
        if source != Source::Generic && !self.config.attributes.is_empty() {
            generic::fill(&mut draft, record, order, |field| self.mapping.source(field))?;
            generic::set_ending(&mut draft, self.mapped_outcomes.ending(record, &self.names)?)?;
        }
        if draft.end_s > Some(now_s as f64 + self.config.max_future.as_secs_f64()) {
            let problem = match source {
                Source::Slurm | Source::Nextflow | Source::EventLog => {
                    "is in the future; set TZ if it is from another zone"
                }
                _ => "is in the future",
            };
            return Err(Rejection::of_field(Fault::FromTheFuture, required.end, problem).into());
        }
        // Records that name no schedd or cluster share their system's clock.
        draft.source.get_or_insert(<&str>::from(system).into());
        let (sample, dropped) = draft.check(&required, self.config.max_memory_mb as f64)?;
        if self.max_age.is_some_and(|age| (now_s - i64::from(sample.end_s)) as f64 > age.as_secs_f64()) {
            return Err(Skip::Expired.into());
        }
        let job_id = draft.job_id.unwrap_or_default().into_owned();
        let (owner, group) = (draft::account_name(draft.owner), draft::account_name(draft.group));
        Ok(Observation {
            kin: if self.config.kin { self.kin_cache.kin_of(&key) } else { Arc::default() },
            family: self.family_of(record, system),
            key,
            job_id,
            owner,
            group,
            time_request: draft.time_request,
            sample,
            dropped,
        })
    }
}

impl Observation {
    /// The job under its task, and under the family that `records.family` names.
    pub fn own_filings(&self) -> impl Iterator<Item = (&TaskKey, Sample)> {
        self.sample.filings(&self.key, self.family.as_ref(), &[])
    }

    /// The rest of its [filings](Self::filings).
    pub fn kin_filings(&self) -> impl Iterator<Item = (&TaskKey, Sample)> {
        self.sample.filings(&self.key, None, &self.kin).skip(1)
    }
}
