//! The part of a sweep that finds a job's advice, and turns it into the values that the job should have.

use strum::IntoEnumIterator;

use super::ad::{Ad, quote};
use super::describe::SubmittedAd;
use super::findings::Verdict;
use super::identity::Identity;
use super::ledger::{ADVICE, EXPIRES, NOTE, REVISION};
use super::policies::JobPolicies;
use super::sweep::Sweeper;
use super::values::Values;
use crate::apply::job::Job;
use crate::apply::plan::{Plan, Planner};
use crate::apply::rescues::Rescues;
use crate::apply::rules::{Note, is_in_canary};
use crate::apply::sentence;
use crate::apply::settings::{ApplyConfig, Mode};
use crate::model::resource::Resource;
use crate::model::update::Update;

impl Sweeper<'_> {
    /// The one place where a job's update is chosen. The error says why it has none.
    pub(super) fn advice_for(&self, identity: Option<&Identity>) -> Result<&Update, String> {
        let Identity { key, family, .. } = identity.ok_or("such a job belongs to no task")?;
        if !is_in_canary(key, self.config.canary_percent) {
            return Err("the task is outside apply.canary_percent".into());
        }
        let is_new = self.advice.knows(key) && !self.advice.was_withdrawn(key);
        let of_family = || self.advice.get(family.as_ref().filter(|_| is_new)?, self.now_s);
        self.advice.get(key, self.now_s).or_else(of_family).ok_or_else(|| self.advice.why_none(key, self.now_s))
    }

    /// Fills in what the job should have, and why. `ad` is without any of the agent's edits.
    pub(super) fn advise(
        &self,
        ad: &Ad,
        identity: &Identity,
        update: &Update,
        rescues: &Rescues,
        verdict: &mut Verdict,
    ) {
        let Self { config, site, times, .. } = *self;
        let policies = JobPolicies::of(ad, site, self.fetched, config.may_cost_a_start());
        let job = SubmittedAd { ad, identity, policies: &policies, config, site, times }.describe();
        verdict.policy_attributes = policies.into_names();
        let Some(job) = job else {
            verdict.notes.insert(Note::Expression);
            return;
        };

        let too_small = rescues.too_small(&identity.key, update.as_of.timestamp(), config.max_rescues);
        let plan = Planner { job: &job, update, config, pool: &site.pool, too_small }.plan();
        let values = Values::of(&plan, &job, ad, times);
        if values.is_empty() && plan.notes.iter().all(|note| note.is_of_the_pool()) {
            verdict.why_unadvised = Some(why_unchanged(update, config));
        }
        for resource in Resource::iter().filter(|resource| plan.changes(*resource)) {
            let reason = Some(update.reasons.of(resource)).filter(|reason| !reason.is_empty());
            verdict.evidence.extend(reason.map(|reason| format!("{}: {reason}", resource.entry().noun)));
        }
        verdict.freed = plan.freed(&job);
        verdict.notes.extend(&plan.notes);
        verdict.values = self.with_marks(values, &plan, &job, update);
        verdict.summary = plan.summary();
    }

    /// Adds the agent's own attributes. In tag mode they are all that is written.
    fn with_marks(&self, mut values: Values, plan: &Plan, job: &Job, update: &Update) -> Values {
        if values.is_empty() {
            return values;
        }
        if self.mode == Mode::Tag {
            values = Values::default();
            values.set(ADVICE, quote(&plan.summary()));
        } else if self.config.note_every_edit || plan.changes_more_than_matching_time() {
            values.set(NOTE, quote(&sentence::of_edit(plan, job, update)));
        }
        values.set(REVISION, quote(&update.revision));
        values.set(EXPIRES, update.expires_at.timestamp());
        values
    }
}

/// For a job whose task has advice, of which nothing applies.
fn why_unchanged(update: &Update, config: &ApplyConfig) -> String {
    let parts = Resource::iter().filter_map(|resource| {
        let noun = resource.entry().noun;
        match (update.sizes.has(resource), config.edits(resource)) {
            (true, true) => None,
            (true, false) => Some(format!("apply.{} is off", <&str>::from(resource))),
            (false, true) => {
                Some(update.reasons.of(resource)).filter(|why| !why.is_empty()).map(|why| format!("{noun}: {why}"))
            }
            (false, false) => None,
        }
    });
    ["the advice would change nothing".to_owned()].into_iter().chain(parts).collect::<Vec<_>>().join("; ")
}
