//! The updates that are known, and what supplies them to an agent that keeps running.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, anyhow, ensure};
use serde::Deserialize;

use crate::model::resource::Resource;
use crate::model::segment::InputRange;
use crate::model::selection::{JobAdvice, JobFacts, NoAdvice, advice_for_job};
use crate::model::sizes::Requested;
use crate::model::task::TaskKey;
use crate::model::update::{SCHEMA, Update};
use crate::records::checked_key;
use crate::runtime::logging::Throttle;
use crate::runtime::stop::Stop;

/// Kafka, a file, or an engine in the same process.
pub trait AdviceSource {
    /// The advice for a sweep that starts now.
    fn current(&mut self) -> &KnownAdvice;

    /// Waits for a fraction of a second at most, and returns whether the advice has changed.
    fn wait_for_news(&mut self, stop: &Stop) -> bool;
}

/// The jobs of a task that get the same advice.
pub struct JobClass {
    pub requested: Requested,
    /// `None` for every input that no other class of this request holds.
    pub input_size: Option<InputRange>,
    /// For these jobs alone. `None` if they get none.
    pub update: Option<Update>,
}

/// The latest update of each task.
#[derive(Debug, Default)]
pub struct KnownAdvice {
    updates: BTreeMap<TaskKey, Update>,
    /// Tasks whose advice was taken back, perhaps by an operator.
    withdrawn: BTreeSet<TaskKey>,
    /// Whether the whole source was read. If not, a task that is missing here may still have advice.
    pub is_complete: bool,
    pub never_expires: bool,
    pub num_refused: u64,
    throttle: Throttle,
}

impl KnownAdvice {
    /// No task has advice, and that is certain.
    pub fn complete_and_empty() -> Self {
        Self { is_complete: true, ..Self::default() }
    }

    pub fn insert(&mut self, update: Update) {
        self.withdrawn.remove(&update.key());
        self.updates.insert(update.key(), update);
    }

    pub fn withdraw(&mut self, key: TaskKey) {
        self.updates.remove(&key);
        self.withdrawn.insert(key);
    }

    /// Counts and logs an update that could not be read.
    pub fn refuse(&mut self, place: &str, error: &anyhow::Error) {
        self.num_refused += 1;
        if self.throttle.allows() {
            tracing::warn!(at = %place, "update refused: {error:#}");
        }
    }

    pub fn get(&self, key: &TaskKey, now_s: i64) -> Option<&Update> {
        self.updates.get(key).filter(|update| self.is_in_force(update, now_s))
    }

    pub fn in_force(&self, now_s: i64) -> impl Iterator<Item = &Update> {
        self.updates.values().filter(move |update| self.is_in_force(update, now_s))
    }

    /// A task borrows only when all the advice is known: the part that is missing might forbid it.
    pub fn for_job(&self, job: &JobFacts, now_s: i64) -> Result<JobAdvice, NoAdvice> {
        // A named family does not say which tasks were excluded, and a withdrawal may be that.
        let job = JobFacts { family: job.family.filter(|_| !self.withdrawn.contains(job.task)), ..*job };
        advice_for_job(&job, |key| self.get(key, now_s).filter(|_| self.is_complete || key == job.task))
    }

    /// For what cannot look at each job. The first class is that of the update's top-level fields.
    pub fn classes(&self, update: &Update, now_s: i64) -> Vec<JobClass> {
        let segments = update.segments.iter().map(|segment| (segment.requested, segment.input_size));
        let usual = (update.requested, None);
        let class = |(requested, input_size): (Requested, Option<InputRange>)| {
            let inside = input_size.map(|range| range.up_to.unwrap_or(f64::MAX));
            let job = JobFacts { task: &update.key(), family: None, requested, input_size: inside };
            JobClass { requested, input_size, update: self.for_job(&job, now_s).ok().map(|advice| advice.update) }
        };
        [usual].into_iter().chain(segments.filter(|kind| *kind != usual)).map(class).collect()
    }

    pub fn depends_on_input_size(&self) -> bool {
        self.updates.values().flat_map(|update| &update.segments).any(|segment| segment.input_size.is_some())
    }

    /// Whether having no advice for this task means that there is none.
    pub fn knows(&self, key: &TaskKey) -> bool {
        self.is_complete || self.updates.contains_key(key)
    }

    /// For a task that has no advice in force.
    pub fn why_none(&self, key: &TaskKey, now_s: i64) -> String {
        let Some(update) = self.updates.get(key) else {
            let why = match (self.withdrawn.contains(key), self.is_complete) {
                (true, _) => "the task's advice was withdrawn",
                (false, true) => {
                    "the task has no advice: too few jobs of it and its kin have finished, or it is excluded"
                }
                (false, false) => "the advice has not been read to its end",
            };
            return why.into();
        };
        if !update.is_empty() && !self.is_in_force(update, now_s) {
            return format!("the task's advice expired at {}", update.expires_at);
        }
        let reasons = [Resource::Memory, Resource::WallTime].map(|resource| (resource, update.reasons.of(resource)));
        let reasons = reasons.into_iter().filter(|(_, reason)| !reason.is_empty());
        let reasons: String =
            reasons.map(|(resource, reason)| format!("; {}: {reason}", resource.entry().noun)).collect();
        format!("the task has no advice{reasons}")
    }

    fn is_in_force(&self, update: &Update, now_s: i64) -> bool {
        !update.is_empty() && (self.never_expires || now_s < update.expires_at.timestamp())
    }
}

/// Reads an update that came from outside this process.
pub fn parse_update(json: &[u8]) -> Result<Update> {
    #[derive(Deserialize)]
    struct Versioned {
        schema: u32,
    }
    let Versioned { schema } = serde_json::from_slice(json)?;
    ensure!(schema == SCHEMA, "it has schema {schema}, and this release reads schema {SCHEMA}");
    let mut update: Update = serde_json::from_slice(json)?;
    checked_key(update.system, &update.task).map_err(|_| anyhow!("the task's name is too long or is not text"))?;
    // The revision is written into job ads and routes.
    let is_plain = update.revision.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
    if !is_plain || update.revision.len() > 64 {
        update.revise();
    }
    Ok(update)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::UPDATE_V1;

    #[test]
    fn a_revision_cannot_carry_classad_syntax() {
        let update = parse_update(UPDATE_V1.replace("5d1c0a7e", r#"\" + $(X)"#).as_bytes()).unwrap();
        assert_eq!(update.revision, crate::model::update::revision(&update.sizes, &[]));
    }
}
