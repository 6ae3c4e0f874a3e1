//! The queue and the advice, to the edits that reconcile them. No I/O, and the time is an argument.

use std::collections::{BTreeMap, BTreeSet};

use super::ad::Ad;
use super::advising::Advised;
use super::describe;
use super::evaluation::Projection;
use super::factories::FACTORY_MARK;
use super::ledger::{self, EXPIRES, Ledger, RESCUED_AT};
use super::policies;
use super::queue::{Alike, HELD, IDLE, RUNNING};
use super::rescue::{self, Exceeded, HeldJob, LastHold};
use super::site::Site;
use super::trial;
use crate::apply::advice::KnownAdvice;
use crate::apply::findings::{Findings, Verdict};
use crate::apply::scheduler::{Change, Edit, Listing, Purpose};
use crate::apply::settings::{ApplyConfig, Mode};
use crate::model::resource::Resource;
use crate::plan::pool::Slot;
use crate::plan::rescues::{Rescue, Rescues};
use crate::plan::{Note, Rules};
use crate::records::Reader;
use crate::records::sources::time_requests::TimeRequest;
use crate::records::submission::Submission;

/// What every query asks the schedd for, in lower case. What expressions read is added as it is needed.
pub fn attributes(reader: &Reader, times: &[TimeRequest], config: &ApplyConfig) -> BTreeSet<String> {
    let mut names: Vec<&str> = policies::attributes().chain(describe::ATTRIBUTES).chain(rescue::ATTRIBUTES).collect();
    names.push(FACTORY_MARK);
    names.extend(reader.queued_job_attributes());
    if config.disk {
        names.extend(describe::INPUT_ATTRIBUTES);
    }
    names
        .into_iter()
        .map(str::to_owned)
        .chain(ledger::attributes(times))
        .map(|name| name.to_ascii_lowercase())
        .collect()
}

/// The attributes that expressions have read, in lower case.
#[derive(Debug, Default)]
pub struct LookedUp {
    /// With the number of jobs that each was read of.
    pub of_jobs: BTreeMap<String, usize>,
    pub of_slots: BTreeSet<String>,
}

pub struct Sweeper<'a> {
    pub config: &'a ApplyConfig,
    pub rules: &'a Rules,
    pub mode: Mode,
    pub listing: Listing,
    pub reader: &'a Reader,
    pub times: &'a [TimeRequest],
    pub advice: &'a KnownAdvice,
    pub site: &'a Site,
    /// What was fetched of the jobs.
    pub projection: &'a Projection,
    pub now_s: i64,
}

impl Sweeper<'_> {
    /// Adds to `rescues` those that it finds or plans, before it lowers anything.
    pub fn plan(&self, queue: &[Alike], rescues: &mut Rescues) -> (Findings, LookedUp) {
        let (mut findings, mut looked_up) = (Findings::default(), LookedUp::default());
        let mut others = Vec::new();
        for alike in queue {
            let submission = self.reader.queued_job(&alike.json);
            let ledger = Ledger::of(&alike.ad, self.times);
            if alike.ad.status() == IDLE {
                findings.num_idle += alike.jobs.len();
                findings.num_back += if trial::has_begun(&alike.ad) { alike.jobs.len() } else { 0 };
            }
            match self.rescue(alike, ledger, submission.as_ref(), rescues) {
                Ok(verdict) => findings.add(&alike.jobs, submission.as_ref().map(|job| &job.key), verdict),
                Err(ledger) => others.push((alike, ledger, submission)),
            }
            self.note_lookups(alike, &mut looked_up);
        }
        for (alike, ledger, submission) in others {
            let ad = &alike.ad;
            let is_at_limit = ad.status() == HELD && LastHold::of(ad).is_some_and(|hold| hold.cause.kill().is_some());
            findings.num_left_on_hold += if is_at_limit { alike.jobs.len() } else { 0 };
            if submission.as_ref().is_some_and(|job| self.is_of_factory_worth_a_delay(&ledger, job, rescues)) {
                findings.factories.extend(alike.jobs.iter().map(|job| job.cluster));
            }
            match (self.listing, ad.status()) {
                (Listing::Stopped { .. }, IDLE) if !rescue::is_back_with_less(&ledger) => {}
                (_, IDLE) | (Listing::Undo, HELD) => {
                    let verdict = self.reconcile(*ledger, submission.as_ref(), rescues);
                    findings.add(&alike.jobs, submission.as_ref().map(|job| &job.key), verdict);
                }
                (Listing::Undo, _) => {
                    findings.num_jobs += alike.jobs.len();
                    findings.num_running += alike.jobs.len();
                }
                _ => {}
            }
            self.note_lookups(alike, &mut looked_up);
        }
        findings.edits.values_mut().flat_map(BTreeMap::values_mut).for_each(|jobs| jobs.sort_unstable());
        findings.largest_slot_mb = self.site.most_anywhere(Resource::Memory, Slot::default(), self.config);
        (findings, looked_up)
    }

    /// Whether the job was made by a factory, and gets an edit or has missed one by starting at once.
    fn is_of_factory_worth_a_delay(&self, ledger: &Ledger, submission: &Submission, rescues: &Rescues) -> bool {
        let ad = ledger.current;
        if ad.get(FACTORY_MARK).is_none() || ledger::is_on(ad) || ![IDLE, RUNNING].contains(&ad.status()) {
            return false;
        }
        let mut unstarted = ad.clone();
        unstarted.set("NumJobStarts", None);
        let advised = self.advise(&Ledger::of(&unstarted, self.times), submission, rescues, &mut Verdict::default());
        advised.is_some_and(|advised| !advised.values.is_empty())
    }

    fn note_lookups(&self, alike: &Alike, looked_up: &mut LookedUp) {
        for name in self.projection.take_looked_up() {
            *looked_up.of_jobs.entry(name).or_default() += alike.jobs.len();
        }
        looked_up.of_slots.extend(self.site.survey.projection.take_looked_up());
    }

    /// Gives the ledger back for jobs that need no rescue.
    fn rescue<'l>(
        &self,
        alike: &Alike,
        mut ledger: Ledger<'l>,
        submission: Option<&Submission>,
        rescues: &mut Rescues,
    ) -> Result<Verdict, Box<Ledger<'l>>> {
        let ad = &alike.ad;
        let mut remember = |exceeded: Exceeded, at_s| {
            let (resource, too_small) = (exceeded.resource, exceeded.too_small(ad));
            for job in &alike.jobs {
                let job = u64::from(job.cluster) << 32 | u64::from(job.process);
                submission
                    .inspect(|submission| rescues.add(&submission.key, Rescue { job, resource, too_small, at_s }));
            }
        };
        let verdict = |exceeded: Exceeded, changes| {
            let advice = format!("{} {} was too little", exceeded.amount, exceeded.resource.entry().unit);
            let edit = edit_of(ad, Purpose::Rescue(exceeded.resource), changes, advice);
            Verdict { edit: Some(Edit { release: rescue::hold_of(ad), ..edit }), ..Verdict::default() }
        };
        if let Some(exceeded) = Exceeded::marked_on(ad) {
            remember(exceeded, ad.number(RESCUED_AT).unwrap_or(0.0) as i64);
            return if rescue::awaits_release(ad) { Ok(verdict(exceeded, vec![])) } else { Err(ledger.into()) };
        }
        let Some(exceeded) = self.exceeded(&ledger) else { return Err(ledger.into()) };
        remember(exceeded, self.now_s);
        ledger.drop_unproven_rung();
        let changes = ledger.changes(&exceeded.marks(ad, self.now_s).0);
        if !ledger::are_portable(&changes) {
            return Ok(Verdict { notes: [(Note::Unportable, 0)].into(), ..Verdict::default() });
        }
        Ok(verdict(exceeded, changes))
    }

    /// For a job that is on hold, or that was released before the agent saw that.
    fn exceeded(&self, ledger: &Ledger) -> Option<Exceeded> {
        let ad = ledger.current;
        let has_moved_on_by_itself = ledger.is_climbing && ad.status() == IDLE;
        if !ledger::is_on(ad) || ![IDLE, HELD].contains(&ad.status()) || has_moved_on_by_itself {
            return None;
        }
        let Self { projection, site, times, now_s, .. } = *self;
        HeldJob { ledger, projection, system: &site.schedd.policy, times, now_s }.exceeded(&LastHold::of(ad)?)
    }

    fn reconcile(&self, mut ledger: Ledger, submission: Option<&Submission>, rescues: &Rescues) -> Verdict {
        let (ad, mut verdict) = (ledger.current, Verdict::default());
        let advised = match submission {
            Some(submission) => self.advise(&ledger, submission, rescues, &mut verdict),
            None => {
                verdict.why_unadvised = Some("such a job belongs to no task".into());
                None
            }
        };
        if advised.is_none() && !self.should_restore(&ledger, submission) {
            return verdict;
        }
        let was_above_the_pool = self.bring_within_pool(&mut ledger);
        let objection = ledger.objection().or(was_above_the_pool.then_some(Note::LargerThanAnySlot));
        let Advised { values, summary } = match (objection, advised) {
            (Some(note), _) => {
                verdict = Verdict { notes: [(note, 0)].into(), ..Verdict::default() };
                Advised::default()
            }
            (None, Some(_)) if self.is_left_to_its_own_ad(&ledger, &verdict) => return Verdict::default(),
            (None, advised) => advised.unwrap_or_default(),
        };
        let changes = ledger.changes(&values.0);
        if !ledger::are_portable(&changes) {
            let held_back_mb = verdict.freed[Resource::Memory].max(0) as u32;
            verdict.notes = [(Note::Unportable, held_back_mb)].into();
        } else if !changes.is_empty() {
            let purpose = if values.is_empty() { Purpose::Restore } else { Purpose::Advise };
            verdict.edit = Some(edit_of(ad, purpose, changes, summary));
        }
        verdict
    }

    /// A job that has lost a run on trial, or has begun to climb, already asks for what it should.
    fn is_left_to_its_own_ad(&self, ledger: &Ledger, verdict: &Verdict) -> bool {
        let is_still_ours = self.mode != Mode::Tag
            && self.config.may_cost_a_start()
            && ![Note::OptedOut, Note::OutsideCanary].iter().any(|note| verdict.notes.contains_key(note));
        let has_begun = ledger.is_climbing || trial::has_begun(ledger.current);
        is_still_ours && has_begun && !rescue::is_back_with_less(ledger)
    }

    /// For a job without advice. While the advice is not all known, an edit stays until it expires.
    fn should_restore(&self, ledger: &Ledger, submission: Option<&Submission>) -> bool {
        let is_settled = submission.is_none_or(|job| self.advice.knows(&job.key) || job.is_opted_out);
        let has_expired = ledger.current.number(EXPIRES).is_none_or(|expires_s| expires_s <= self.now_s as f64);
        ledger::is_on(ledger.current) && (is_settled || has_expired || rescue::is_back_with_less(ledger))
    }

    /// A job keeps a rung that it has climbed to, but not one that no slot can give. Returns whether it was on one.
    fn bring_within_pool(&self, ledger: &mut Ledger) -> bool {
        let needs = Slot { cores: ledger.original.amount("RequestCpus").unwrap_or(1), ..Slot::default() };
        let largest_mb = ledger.is_climbing.then(|| self.site.most_anywhere(Resource::Memory, needs, self.config));
        largest_mb.flatten().is_some_and(|largest_mb| ledger.cap_rung(largest_mb))
    }
}

fn edit_of(ad: &Ad, purpose: Purpose, changes: Vec<Change>, advice: String) -> Edit {
    Edit { purpose, status: ad.status(), num_starts: ad.count("NumJobStarts"), release: None, changes, advice }
}
