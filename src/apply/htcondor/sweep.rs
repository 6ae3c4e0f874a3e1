//! The queue and the advice, to the edits that reconcile them. No I/O, and the time is an argument.

use std::collections::BTreeSet;

use super::ad::Ad;
use super::describe;
use super::edit::{Edit, HELD, IDLE, Purpose};
use super::findings::{Findings, Verdict};
use super::identity::{self, Identity};
use super::ledger::{self, Change, EXPIRES, Ledger, RESCUED_AT};
use super::policies::{self, PolicyReads};
use super::queue::Alike;
use super::rescue::{self, Exceeded, LastHold};
use super::site::Site;
use crate::apply::advice::KnownAdvice;
use crate::apply::pool::Slot;
use crate::apply::rescues::{Rescue, Rescues};
use crate::apply::rules::Note;
use crate::apply::settings::{ApplyConfig, Mode};
use crate::model::resource::Resource;
use crate::records::Reader;
use crate::records::sources::time_requests::TimeRequest;

/// Every job has these, so they make each answer a third longer. They are asked for only where they matter.
const BULKY: [&str; 3] = ["requestdisk", "diskusage", "remotewallclocktime"];

/// What every query asks the schedd for, in lower case.
pub fn attributes(
    reader: &Reader,
    times: &[TimeRequest],
    config: &ApplyConfig,
    advice: &KnownAdvice,
) -> BTreeSet<String> {
    let mut names: Vec<&str> = identity::attributes(reader).collect();
    names.extend(policies::POLICIES.into_iter().chain(describe::ATTRIBUTES).chain(rescue::ATTRIBUTES));
    if config.may_cost_a_start() || !config.write_unread_time {
        names.push("Requirements");
    }
    if advice.depends_on_input_size() {
        names.push(reader.input_size_attribute().0);
    }
    if config.disk {
        names.push("TransferInputSizeMB");
    }
    let all = names.into_iter().map(str::to_owned).chain(ledger::attributes(times));
    let all = all.map(|name| name.to_ascii_lowercase()).filter(|name| !BULKY.contains(&name.as_str()));
    all.chain(BULKY.map(str::to_owned).into_iter().filter(|_| config.needs_pool())).collect()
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

impl Sweeper<'_> {
    /// Adds to `rescues` those that it finds or plans, before it lowers anything.
    pub fn plan(&self, queue: &[Alike], rescues: &mut Rescues) -> Findings {
        let mut findings = Findings::default();
        let mut others = Vec::new();
        for alike in queue {
            if ledger::has_edited_disk_or_site_time(&alike.ad, self.times) {
                findings.policy_attributes.extend(BULKY.map(str::to_owned));
            }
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

    fn reconcile(&self, ad: &Ad, identity: Option<&Identity>, rescues: &Rescues) -> Verdict {
        let mut verdict = Verdict::default();
        let mut ledger = Ledger::of(ad, self.times);
        let advice =
            self.advice_for(&ledger.submitted(), identity).map_err(|why| verdict.why_unadvised = Some(why)).ok();
        let is_opted_out = describe::is_opted_out(ad);
        if advice.is_none() && !self.should_restore(ad, identity, is_opted_out) {
            return verdict;
        }

        let is_beyond_pool = self.bring_within_pool(&mut ledger);
        let objection = [
            (is_opted_out, Note::OptedOut),
            (ledger.is_user_edited(), Note::UserEdited),
            (Exceeded::marked_on(ad).is_some(), Note::Rescued),
            (is_beyond_pool, Note::LargerThanAnySlot),
        ];
        if let Some((_, note)) = objection.into_iter().find(|(is_true, _)| *is_true) {
            verdict.notes.insert(note);
        } else if let (Some(identity), Some(advice)) = (identity, &advice) {
            if ledger.is_climbing && self.config.memory && self.mode != Mode::Tag {
                return verdict;
            }
            self.advise(&ledger.original, identity, advice, rescues, &mut verdict);
        }

        let changes = ledger.changes(&verdict.values.0);
        if !changes.iter().all(Change::is_portable) {
            verdict.notes = [Note::Unportable].into();
        } else if !changes.is_empty() {
            let purpose = if verdict.values.is_empty() { Purpose::Restore } else { Purpose::Advise };
            verdict.edit = Some(edit_of(ad, purpose, changes, verdict.summary.clone()));
        }
        verdict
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
}

fn edit_of(ad: &Ad, purpose: Purpose, changes: Vec<Change>, advice: String) -> Edit {
    let num_starts = ad.amount("NumJobStarts").unwrap_or(0);
    Edit { purpose, status: ad.status(), num_starts, release: None, changes, advice }
}
