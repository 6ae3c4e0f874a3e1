//! A decision, in the fields that `docs/size.md` describes.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::model::abstention::Abstention;
use crate::model::resource::Resource;
use crate::model::task::{System, TaskKey};
use crate::model::update::Update;
use crate::plan::job::Job;
use crate::plan::selection::NoAdvice;
use crate::plan::{Decision, Rules, SpacePlan};
use crate::records::reason::Unused;

/// Every record has one, so that answers can be paired with jobs by their order.
#[derive(Serialize)]
#[serde(untagged)]
pub enum Answer {
    Sized(Box<Sized>),
    Unsized { error: String },
}

#[derive(Serialize)]
pub struct Sized {
    pub job: Option<String>,
    pub system: System,
    pub task: String,
    pub sizes: JobSizes,
    /// By the name of the resource.
    pub reasons: BTreeMap<&'static str, Reason>,
}

/// `None` means as submitted.
#[derive(Serialize)]
pub struct JobSizes {
    pub wall_minutes: Option<u32>,
    pub cores: Option<CoreCounts>,
    /// What each attempt asks for.
    pub memory_mb: Option<Vec<u32>>,
    pub disk_mb: Option<u32>,
    pub gpus: Option<u16>,
    /// The least that each card must have.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gpu_memory_mb: Option<u32>,
}

#[derive(Serialize)]
pub struct CoreCounts {
    pub min: u16,
    pub max: u16,
}

#[derive(Serialize)]
pub struct Reason {
    pub code: &'static str,
    pub text: String,
    /// The family whose evidence it is, where it is not the task's own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub borrowed_from: Option<TaskKey>,
}

impl Answer {
    pub(super) fn unsized_for(unused: Unused) -> Self {
        let error = match unused {
            Unused::Rejected(rejection) => rejection.detail,
            Unused::Skipped(skip) => format!("such a job is not sized: {skip}"),
        };
        Self::Unsized { error }
    }
}

impl Sized {
    /// `of_task` is the task's own update, even one that advises nothing.
    pub(super) fn of(id: &str, job: &Job, decision: &Decision, of_task: Option<&Update>, rules: &Rules) -> Self {
        let sizes = JobSizes::of(decision, job);
        let reason = |resource: Resource| (resource.into(), Reason::of(resource, &sizes, decision, of_task, rules));
        Self {
            job: Some(id.to_owned()).filter(|id| !id.is_empty()),
            system: job.task.system(),
            task: job.task.task().to_owned(),
            reasons: job.requested.resources().map(reason).collect(),
            sizes,
        }
    }
}

impl JobSizes {
    fn of(decision: &Decision, job: &Job) -> Self {
        let (plan, gpus) = (&decision.plan, decision.gpus(job));
        let site_minutes = plan.site_times.first().map(|time| time.minutes);
        Self {
            wall_minutes: plan.wall.map(|wall| wall.request.first).or(site_minutes),
            cores: plan.cores.as_ref().map(|range| CoreCounts { min: range.fewest(), max: range.most() }),
            memory_mb: plan.memory.as_ref().map(|memory| memory.attempts_mb(job.memory.mb)),
            disk_mb: plan.disk.as_ref().map(SpacePlan::first_mb),
            gpus: gpus.count.filter(|count| Some(*count) != job.requested.gpus),
            gpu_memory_mb: gpus.min_memory_mb,
        }
    }
}

impl Reason {
    fn of(resource: Resource, sizes: &JobSizes, decision: &Decision, of_task: Option<&Update>, rules: &Rules) -> Self {
        let advice = match &decision.advice {
            Ok(advice) => advice,
            Err(why) => return Self::without_advice(resource, *why, of_task),
        };
        let evidence = advice.update.reasons.of(resource).to_owned();
        let is_changed = match resource {
            Resource::Gpus => sizes.gpus.is_some() || sizes.gpu_memory_mb.is_some(),
            _ => decision.plan.changes(resource),
        };
        let (code, text) = match (decision.plan.notes[resource], advice.origin(resource)) {
            _ if is_changed => ("advised", evidence),
            (Some(note), _) => (note.into(), note.sentence()),
            (None, Err(abstention)) => (abstention.into(), evidence),
            (None, Ok(_)) if resource == Resource::Cores && !rules.edits[resource] => {
                ("switched_off", format!("apply.{} is off", <&str>::from(resource)))
            }
            (None, Ok(_)) => ("unchanged", format!("the advice would not change this job: {evidence}")),
        };
        Self { code, text, borrowed_from: advice.lenders[resource].clone() }
    }

    /// The task's own words say more than the general ones, unless they are about other jobs than this.
    fn without_advice(resource: Resource, why: NoAdvice, of_task: Option<&Update>) -> Self {
        let abstention = match why {
            NoAdvice::KeptFromKin => Abstention::Excluded,
            other => other.why(resource),
        };
        let of_task = of_task.filter(|update| update.sizes.why_none(resource) == Some(abstention));
        let own_words = of_task.map(|update| update.reasons.of(resource)).filter(|words| !words.is_empty());
        Self {
            code: abstention.into(),
            text: own_words.map_or_else(|| why.to_string(), str::to_owned),
            borrowed_from: None,
        }
    }
}
