//! The queue and the advice, to the edits that reconcile them. No I/O, and the time is an argument.

use std::collections::BTreeSet;

use strum::IntoEnumIterator;

use super::ad::{Ad, quote};
use super::describe::{self, SubmittedAd};
use super::edit::{Edit, HELD, IDLE, Purpose};
use super::findings::{Findings, TaskFindings};
use super::identity::{self, Identity};
use super::ledger::{self, ADVICE, Change, EXPIRES, Ledger, NOTE, RESCUED_AT, REVISION};
use super::policies::{self, JobPolicies, PolicyReads};
use super::queue::Alike;
use super::rescue::{self, Exceeded, LastHold};
use super::site::Site;
use super::values::Values;
use crate::apply::advice::KnownAdvice;
use crate::apply::job::Job;
use crate::apply::plan::{Plan, Planner};
use crate::apply::pool::Slot;
use crate::apply::rescues::{Rescue, Rescues};
use crate::apply::rules::{Note, is_in_canary};
use crate::apply::sentence;
use crate::apply::settings::{ApplyConfig, Mode};
use crate::model::resource::{PerResource, Resource};
use crate::model::update::Update;
use crate::records::Reader;
use crate::records::sources::time_requests::TimeRequest;

/// What every query asks the schedd for, in lower case.
pub fn attributes(reader: &Reader, times: &[TimeRequest], config: &ApplyConfig) -> BTreeSet<String> {
    let mut names: Vec<&str> = identity::attributes(reader).collect();
    names.extend(policies::POLICIES.into_iter().chain(describe::ATTRIBUTES).chain(rescue::ATTRIBUTES));
    if config.may_cost_a_start() || !config.write_unread_time {
        names.push("Requirements");
    }
    if config.disk {
        names.push("TransferInputSizeMB");
    }
    let all = names.into_iter().map(str::to_owned).chain(ledger::attributes(times));
    all.map(|name| name.to_ascii_lowercase()).collect()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// Rescue, and keep idle jobs in step with the advice.
    Reconcile,
    /// Rescue, and restore jobs that came back to the queue with less than they asked for.
    RescueOnly,
    /// Rescue, and restore every idle and held job.
    Undo,
}

pub struct Sweeper<'a> {
    pub config: &'a ApplyConfig,
    pub mode: Mode,
    pub scope: Scope,
    pub reader: &'a Reader,
    pub times: &'a [TimeRequest],
    pub advice: &'a KnownAdvice,
    pub site: &'a Site,
    pub fetched: &'a BTreeSet<String>,
    pub now_s: i64,
}

/// What becomes of one job.
#[derive(Default)]
struct Verdict {
    edit: Option<Edit>,
    notes: BTreeSet<Note>,
    evidence: Vec<String>,
    why_unadvised: Option<String>,
    freed: PerResource<i64>,
    policy_attributes: BTreeSet<String>,
}

impl Sweeper<'_> {
    /// Adds to `rescues` those that it finds or plans, before it lowers anything.
    pub fn plan(&self, queue: &[Alike], rescues: &mut Rescues) -> Findings {
        let mut findings = Findings::default();
        let mut others = Vec::new();
        for alike in queue {
            let identity = Identity::of(&alike.json, self.reader);
            findings.highest_cluster =
                alike.jobs.iter().map(|job| job.cluster).fold(findings.highest_cluster, u32::max);
            match self.rescue(alike, identity.as_ref(), rescues) {
                Some(verdict) => findings.add(alike, identity.as_ref(), verdict),
                None => others.push((alike, identity)),
            }
        }
        for (alike, identity) in others {
            let ad = &alike.ad;
            let is_at_limit = ad.status() == HELD && LastHold::of(ad).is_some_and(|hold| hold.cause.kill().is_some());
            findings.num_left_on_hold += if is_at_limit { alike.jobs.len() } else { 0 };
            match (self.scope, ad.status()) {
                (Scope::RescueOnly, IDLE) if !rescue::is_back_with_less(ad, self.times) => {}
                (Scope::Reconcile | Scope::RescueOnly, IDLE) | (Scope::Undo, IDLE | HELD) => {
                    findings.add(alike, identity.as_ref(), self.reconcile(ad, identity.as_ref(), rescues));
                }
                (Scope::Undo, _) => {
                    findings.num_jobs += alike.jobs.len();
                    findings.num_running += alike.jobs.len();
                }
                _ => {}
            }
        }
        findings
    }

    /// `None` for jobs that need no rescue.
    fn rescue(&self, alike: &Alike, identity: Option<&Identity>, rescues: &mut Rescues) -> Option<Verdict> {
        let ad = &alike.ad;
        let mut remember = |exceeded: Exceeded, at_s| {
            let (resource, too_small) = (exceeded.resource, exceeded.too_small(ad));
            for job in &alike.jobs {
                let job = u64::from(job.cluster) << 32 | u64::from(job.process);
                identity.inspect(|identity| rescues.add(&identity.key, Rescue { job, resource, too_small, at_s }));
            }
        };
        let edit = |exceeded: Exceeded, changes| {
            let advice = format!("{} {} was too little", exceeded.amount, exceeded.resource.entry().unit);
            Edit { release: rescue::hold_of(ad), ..edit_of(ad, Purpose::Rescue(exceeded.resource), changes, advice) }
        };
        if let Some(exceeded) = Exceeded::marked_on(ad) {
            remember(exceeded, ad.number(RESCUED_AT).unwrap_or(0.0) as i64);
            return rescue::awaits_release(ad)
                .then(|| Verdict { edit: Some(edit(exceeded, vec![])), ..Verdict::default() });
        }

        let hold = LastHold::of(ad).filter(|_| [IDLE, HELD].contains(&ad.status()))?;
        let mut ledger = Ledger::of(ad, self.times);
        if ledger.is_climbing && ad.status() == IDLE {
            return None;
        }
        let policies = PolicyReads::holding(&ledger.original, &self.site.schedd.policy, self.fetched);
        let exceeded = hold.exceeded(&ledger, &policies, self.times)?;
        if policies.is_complete() {
            remember(exceeded, self.now_s);
        }
        ledger.drop_unproven_rung();
        let changes = ledger.changes(&exceeded.marks(ad, self.now_s).0);
        let mut verdict = Verdict { policy_attributes: policies.into_names().collect(), ..Verdict::default() };
        match changes.iter().all(Change::is_portable) {
            true => verdict.edit = Some(edit(exceeded, changes)),
            false => verdict.notes = [Note::Unportable].into(),
        }
        Some(verdict)
    }

    /// The one place where a job's update is chosen. The error says why it has none.
    fn advice_for(&self, identity: Option<&Identity>) -> Result<&Update, String> {
        let Identity { key, family, .. } = identity.ok_or("such a job belongs to no task")?;
        if !is_in_canary(key, self.config.canary_percent) {
            return Err("the task is outside apply.canary_percent".into());
        }
        let is_new = self.advice.knows(key) && !self.advice.was_withdrawn(key);
        let of_family = || self.advice.get(family.as_ref().filter(|_| is_new)?, self.now_s);
        self.advice.get(key, self.now_s).or_else(of_family).ok_or_else(|| self.advice.why_none(key, self.now_s))
    }

    fn reconcile(&self, ad: &Ad, identity: Option<&Identity>, rescues: &Rescues) -> Verdict {
        let mut verdict = Verdict::default();
        let update = self.advice_for(identity).map_err(|why| verdict.why_unadvised = Some(why)).ok();
        let is_opted_out = describe::is_opted_out(ad);
        if update.is_none() && !self.should_restore(ad, identity, is_opted_out) {
            return verdict;
        }

        let mut ledger = Ledger::of(ad, self.times);
        let is_beyond_pool = self.bring_within_pool(&mut ledger);
        let objection = [
            (is_opted_out, Note::OptedOut),
            (ledger.is_user_edited(), Note::UserEdited),
            (Exceeded::marked_on(ad).is_some(), Note::Rescued),
            (is_beyond_pool, Note::LargerThanAnySlot),
        ];
        let mut values = Values::default();
        let mut summary = String::new();
        if let Some((_, note)) = objection.into_iter().find(|(is_true, _)| *is_true) {
            verdict.notes.insert(note);
        } else if let (Some(identity), Some(update)) = (identity, update) {
            if ledger.is_climbing && self.config.memory && self.mode != Mode::Tag {
                return verdict;
            }
            (values, summary) = self.advise(&ledger.original, identity, update, rescues, &mut verdict);
        }

        let changes = ledger.changes(&values.0);
        if !changes.iter().all(Change::is_portable) {
            verdict.notes = [Note::Unportable].into();
        } else if !changes.is_empty() {
            let purpose = if values.is_empty() { Purpose::Restore } else { Purpose::Advise };
            verdict.edit = Some(edit_of(ad, purpose, changes, summary));
        }
        verdict
    }

    /// The values that the job should have, and the same in a few words. The rest goes in `verdict`.
    fn advise(
        &self,
        ad: &Ad,
        identity: &Identity,
        update: &Update,
        rescues: &Rescues,
        verdict: &mut Verdict,
    ) -> (Values, String) {
        let Self { config, site, times, .. } = *self;
        let policies = JobPolicies::of(ad, site, self.fetched, config.may_cost_a_start());
        let job = SubmittedAd { ad, identity, policies: &policies, config, site, times }.describe();
        verdict.policy_attributes = policies.into_names();
        let Some(job) = job else {
            verdict.notes.insert(Note::Expression);
            return Default::default();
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
        (self.with_marks(values, &plan, &job, update), plan.summary())
    }

    /// For a job without advice. While the advice is not all known, an edit stays until it expires.
    fn should_restore(&self, ad: &Ad, identity: Option<&Identity>, is_opted_out: bool) -> bool {
        let is_known = identity.is_none_or(|identity| self.advice.knows(&identity.key));
        let has_expired = ad.number(EXPIRES).is_none_or(|expires_s| expires_s <= self.now_s as f64);
        ledger::is_on(ad, self.times)
            && (is_known || has_expired || is_opted_out || rescue::is_back_with_less(ad, self.times))
    }

    /// A job keeps a rung that it has climbed to, but not one that no slot can give. Returns whether it was on one.
    fn bring_within_pool(&self, ledger: &mut Ledger) -> bool {
        let needs = Slot { cores: ledger.original.amount("RequestCpus").unwrap_or(1), ..Slot::default() };
        self.site.pool.most(Resource::Memory, needs).is_some_and(|largest_mb| ledger.cap_rung(largest_mb))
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

fn edit_of(ad: &Ad, purpose: Purpose, changes: Vec<Change>, advice: String) -> Edit {
    let num_starts = ad.amount("NumJobStarts").unwrap_or(0);
    Edit { purpose, status: ad.status(), num_starts, release: None, changes, advice }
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

impl Findings {
    fn add(&mut self, alike: &Alike, identity: Option<&Identity>, verdict: Verdict) {
        let num_jobs = alike.jobs.len();
        let name = identity.map_or("(no task)".into(), |identity| identity.key.to_string());
        self.num_jobs += num_jobs;
        self.num_idle += if alike.ad.status() == IDLE { num_jobs } else { 0 };
        self.policy_attributes.extend(verdict.policy_attributes);

        let task: &mut TaskFindings = self.tasks.entry(name.clone()).or_default();
        for note in verdict.notes {
            *task.notes.entry(note).or_default() += num_jobs;
        }
        if let Some(why) = verdict.why_unadvised {
            *task.unadvised.entry(why).or_default() += num_jobs;
        }
        if let Some(edit) = verdict.edit {
            task.evidence.extend(verdict.evidence);
            Resource::iter().for_each(|resource| self.freed[resource] += verdict.freed[resource] * num_jobs as i64);
            self.edits.entry(edit).or_default().entry(name).or_default().extend(&alike.jobs);
        }
    }
}
