//! The part of a sweep that finds a job's advice, and turns it into the values that the job should have.

use strum::IntoEnumIterator;

use super::ad::{Ad, quote};
use super::describe::{self, SubmittedAd};
use super::findings::Verdict;
use super::identity::Identity;
use super::ledger::{ADVICE, EXPIRES, NOTE, REVISION};
use super::policies::JobPolicies;
use super::sweep::Sweeper;
use super::values::Values;
use crate::apply::plan::{Plan, Planner};
use crate::apply::rescues::Rescues;
use crate::apply::rules::{Note, is_in_canary};
use crate::apply::sentence::{self, Basis};
use crate::apply::settings::{ApplyConfig, Mode};
use crate::model::resource::{PerResource, Resource};
use crate::model::selection::{JobAdvice, JobFacts, NoAdvice};
use crate::model::update::Update;

impl Sweeper<'_> {
    /// `ad` is without any of the agent's edits. The error says why the job has no advice.
    pub(super) fn advice_for(&self, ad: &Ad, identity: Option<&Identity>) -> Result<JobAdvice, String> {
        let Identity { key, family, .. } = identity.ok_or("such a job belongs to no task")?;
        if !is_in_canary(key, self.config.canary_percent) {
            return Err("the task is outside apply.canary_percent".into());
        }
        let (input_name, factor) = self.reader.input_size_attribute();
        let input_size = ad.get(input_name).and_then(|text| text.trim_matches('"').parse::<f64>().ok());
        let job = JobFacts {
            task: key,
            family: family.as_ref(),
            requested: describe::requested(ad, self.times),
            input_size: input_size.filter(|size| *size >= 0.0).map(|size| size * factor),
        };
        self.advice.for_job(&job, self.now_s).map_err(|why| match why {
            NoAdvice::NoEvidence => self.advice.why_none(key, self.now_s),
            other => other.to_string(),
        })
    }

    /// Fills in what the job should have, and why. `ad` is without any of the agent's edits.
    pub(super) fn advise(
        &self,
        ad: &Ad,
        identity: &Identity,
        advice: &JobAdvice,
        rescues: &Rescues,
        verdict: &mut Verdict,
    ) {
        let Self { config, site, times, .. } = *self;
        let update = &advice.update;
        let policies = JobPolicies::of(ad, site, self.fetched, config.may_cost_a_start());
        let job = SubmittedAd { ad, identity, policies: &policies, config, site, times }.describe();
        verdict.policy_attributes = policies.into_names();
        let Some(job) = job else {
            verdict.notes.insert(Note::Expression);
            return;
        };

        let too_small = rescues.too_small(&identity.key, update.as_of.timestamp(), config.max_rescues);
        let is_borrowed = PerResource::from_fn(|resource| advice.lenders[resource].is_some());
        let plan = Planner { job: &job, update, is_borrowed, config, pool: &site.pool, too_small }.plan();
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
        let note = sentence::of_edit(&plan, &job, update, self.basis(&plan, advice));
        verdict.values = self.with_marks(values, &plan, &note, update);
        verdict.summary = plan.summary();
    }

    fn basis(&self, plan: &Plan, advice: &JobAdvice) -> Basis {
        let mut changed = Resource::iter().filter(|resource| plan.changes(*resource));
        if changed.clone().any(|resource| advice.lenders[resource].is_some()) {
            return Basis::Kin;
        }
        let whole_task = self.advice.get(&advice.update.key(), self.now_s);
        let is_of_whole_task =
            |resource| whole_task.is_some_and(|task| task.sizes.has_same_part(resource, &advice.update.sizes));
        if changed.all(is_of_whole_task) { Basis::Task } else { Basis::Segment }
    }

    /// Adds the agent's own attributes. In tag mode they are all that is written.
    fn with_marks(&self, mut values: Values, plan: &Plan, note: &str, update: &Update) -> Values {
        if values.is_empty() {
            return values;
        }
        if self.mode == Mode::Tag {
            values = Values::default();
            values.set(ADVICE, quote(&plan.summary()));
        } else if self.config.note_every_edit || plan.changes_more_than_matching_time() {
            values.set(NOTE, quote(note));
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
