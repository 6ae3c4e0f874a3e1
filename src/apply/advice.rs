//! The updates that are known, and what supplies them to an agent that keeps running.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, anyhow, ensure};
use serde::Deserialize;

use crate::model::resource::Resource;
use crate::model::segment::InputRange;
use crate::model::sizes::Requested;
use crate::model::task::TaskKey;
use crate::model::update::{SCHEMA, Update};
use crate::plan::job::Job;
use crate::plan::pool::AssumedPool;
use crate::plan::{Decision, Rules, decide};
use crate::records::checked_key;
use crate::runtime::logging::Throttle;
use crate::runtime::stop::Stop;

/// Kafka, a file, or an engine in the same process.
pub trait AdviceSource {
    /// The advice with whatever has arrived by now. It does not wait, and costs next to nothing.
    fn latest(&mut self) -> &KnownAdvice;

    /// The advice for a sweep that starts now.
    fn current(&mut self) -> &KnownAdvice {
        self.latest()
    }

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

impl JobClass {
    /// An input that a job of the class could have.
    pub fn typical_input_size(&self) -> Option<f64> {
        self.input_size.map(|range| range.typical_size())
    }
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
    /// How often advice was taken back, or overruled by an operator. It ends a sweep that is under way.
    pub num_retractions: u64,
    throttle: Throttle,
}

impl KnownAdvice {
    /// No task has advice, and that is certain.
    pub fn complete_and_empty() -> Self {
        Self { is_complete: true, ..Self::default() }
    }

    pub fn insert(&mut self, update: Update) {
        let is_retraction = self.updates.get(&update.key()).is_some_and(|earlier| {
            (update.is_empty() && !earlier.is_empty())
                || (update.is_pinned() && update.revision != earlier.revision)
                || update.barred_patterns().len() > earlier.barred_patterns().len()
        });
        self.num_retractions += u64::from(is_retraction);
        self.withdrawn.remove(&update.key());
        self.updates.insert(update.key(), update);
    }

    pub fn withdraw(&mut self, key: TaskKey) {
        self.num_retractions += u64::from(self.updates.remove(&key).is_some_and(|update| !update.is_empty()));
        self.withdrawn.insert(key);
    }

    /// Counts and logs an update that could not be read.
    pub fn refuse(&mut self, place: &str, error: &anyhow::Error) {
        self.num_refused += 1;
        if self.throttle.allows() {
            tracing::warn!(at = %place, "update refused: {error:#}");
        }
    }

    #[cfg(test)]
    pub fn get(&self, key: &TaskKey, now_s: i64) -> Option<&Update> {
        self.updates.get(key).filter(|update| self.is_in_force(update, now_s))
    }

    /// With those that advise nothing.
    pub fn unexpired(&self, now_s: i64) -> impl Iterator<Item = &Update> {
        self.updates.values().filter(move |update| !self.has_expired(update, now_s))
    }

    pub fn in_force(&self, now_s: i64) -> impl Iterator<Item = &Update> {
        self.updates.values().filter(move |update| self.is_in_force(update, now_s))
    }

    /// The decision for a job whose pool cannot be asked.
    pub fn decide(&self, job: &Job, rules: &Rules, now_s: i64) -> Decision {
        decide(job, self.lookup(job, now_s), &AssumedPool::of(job.task.system()), rules, self.judged_at(now_s))
    }

    /// What a decision for `job` may go by. A task borrows only when all the advice is known: the part that is
    /// missing might forbid it.
    pub fn lookup<'a>(&'a self, job: &'a Job, now_s: i64) -> impl Fn(&TaskKey) -> Option<&'a Update> {
        move |key| {
            // A named family does not say which tasks were excluded, and a withdrawal may be that.
            let is_barred = job.family.as_ref() == Some(key) && self.withdrawn.contains(&job.task);
            let may_use = *key == job.task || (self.is_complete && !is_barred);
            self.updates.get(key).filter(|update| may_use && !self.has_expired(update, now_s))
        }
    }

    /// The time by which evidence is judged to be old. Advice that never expires is never old.
    pub fn judged_at(&self, now_s: i64) -> Option<i64> {
        (!self.never_expires).then_some(now_s)
    }

    /// For what cannot look at each job. The first class is that of the update's top-level fields.
    pub fn classes(&self, update: &Update, rules: &Rules, now_s: i64) -> Vec<JobClass> {
        let segments = update.segments.iter().map(|segment| (segment.requested, segment.input_size));
        let usual = (update.requested, None);
        let class = |(requested, input_size): (Requested, Option<InputRange>)| {
            let job = Job::plain(update.key(), None, requested, input_size.map(|range| range.typical_size()));
            let update = self.decide(&job, rules, now_s).advice.ok().map(|advice| advice.update);
            JobClass { requested, input_size, update }
        };
        [usual].into_iter().chain(segments.filter(|kind| *kind != usual)).map(class).collect()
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
        !update.is_empty() && !self.has_expired(update, now_s)
    }

    fn has_expired(&self, update: &Update, now_s: i64) -> bool {
        !self.never_expires && now_s >= update.expires_at.timestamp()
    }
}

/// All the advice that there is.
impl FromIterator<Update> for KnownAdvice {
    fn from_iter<I: IntoIterator<Item = Update>>(updates: I) -> Self {
        let mut advice = Self::complete_and_empty();
        updates.into_iter().for_each(|update| advice.insert(update));
        advice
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
