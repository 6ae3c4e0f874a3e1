//! The part of a sweep that asks for a job's decision, and turns it into the values that the job should have.

use strum::IntoEnumIterator;

use super::ad::quote;
use super::describe::SubmittedAd;
use super::job_pool::JobPool;
use super::ledger::{ADVICE, EXPIRES, Ledger, NOTE, REVISION};
use super::sweep::Sweeper;
use super::values::{Values, Writer};
use crate::apply::findings::Verdict;
use crate::apply::settings::{ApplyConfig, Mode};
use crate::model::resource::Resource;
use crate::model::update::Update;
use crate::plan::job::Job;
use crate::plan::rescues::Rescues;
use crate::plan::selection::{JobAdvice, NoAdvice};
use crate::plan::{Decision, Note, Plan, decide, sentence};
use crate::records::submission::Submission;

/// What a job that has advice should have, beyond its originals.
#[derive(Default)]
pub struct Advised {
    pub values: Values,
    /// The same in a few words.
    pub summary: String,
}

impl Sweeper<'_> {
    /// `None` if the job has no advice. `verdict` is told why it gets what it gets.
    pub(super) fn advise(
        &self,
        ledger: &Ledger,
        submission: &Submission,
        rescues: &Rescues,
        verdict: &mut Verdict,
    ) -> Option<Advised> {
        let Self { config, site, times, now_s, .. } = *self;
        let ad = self.projection.view(&ledger.original);
        let job = SubmittedAd { ad, submission, config, site, times, now_s }.describe();
        let pool = JobPool::new(&job, ad, site, config, rescues, now_s);
        let Decision { plan, advice } =
            decide(&job, self.advice.lookup(&job, now_s), &pool, self.rules, self.advice.judged_at(now_s));
        let advice = advice.map_err(|why| verdict.why_unadvised = Some(self.why_none(why, &job))).ok()?;
        let (rounded_memory_mb, may_install_retry) = (ledger.rounded_memory_mb(), config.install_retry);
        let values = Writer { plan: &plan, job: &job, ad, rounded_memory_mb, site, times, may_install_retry }.values();

        let notes = plan.distinct_notes();
        if values.is_empty() && notes.iter().all(|note| note.is_of_the_pool()) {
            verdict.why_unadvised = Some(why_unchanged(&advice.update, config));
        }
        let held_back_mb = |note: Note| if plan.notes[Resource::Memory] == Some(note) { plan.held_back_mb } else { 0 };
        verdict.notes.extend(notes.into_iter().map(|note| (note, held_back_mb(note))));
        for resource in Resource::iter().filter(|resource| plan.changes(*resource)) {
            let reason = Some(advice.update.reasons.of(resource)).filter(|reason| !reason.is_empty());
            verdict.evidence.extend(reason.map(|reason| format!("{}: {reason}", resource.entry().noun)));
        }
        verdict.freed = plan.freed(&job);
        Some(Advised { values: self.with_marks(values, &plan, &job, &advice), summary: plan.summary() })
    }

    fn why_none(&self, why: NoAdvice, job: &Job) -> String {
        match why {
            NoAdvice::NoEvidence | NoAdvice::Withheld(..) => self.advice.why_none(&job.task, self.now_s),
            other => other.to_string(),
        }
    }

    /// Adds the agent's own attributes. In tag mode they are all that is written.
    fn with_marks(&self, mut values: Values, plan: &Plan, job: &Job, advice: &JobAdvice) -> Values {
        if values.is_empty() {
            return values;
        }
        if self.mode == Mode::Tag {
            values = Values::default();
            values.set(ADVICE, quote(&plan.summary()));
        } else if self.config.note_every_edit || plan.changes_more_than_matching_time() {
            values.set(NOTE, quote(&sentence::of_edit(plan, job, advice)));
        } else {
            values.clear(NOTE);
        }
        values.set(REVISION, quote(&advice.update.revision));
        values.set(EXPIRES, plan.expires_s(job, &advice.update));
        values
    }
}

/// For a job whose task has advice, of which nothing applies.
fn why_unchanged(update: &Update, config: &ApplyConfig) -> String {
    // No setting would have GPUs edited.
    let parts = Resource::iter().filter(|resource| *resource != Resource::Gpus).filter_map(|resource| {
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
