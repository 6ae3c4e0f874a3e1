//! Which slots take a job, and whether they would still take it if it were different.
//!
//! A job often matches nothing at the moment: it waits for a switch of its owner's, or the machines are drained. So a
//! match is taken apart into the conditions that both sides join with `&&`. The job's slots are those that fail the
//! fewest of them, and a change keeps a slot if it turns none of them against the job.

use std::cell::OnceCell;

use super::evaluation::{Reads, Supposed, View, as_attribute, value_of};
use super::survey::{SlotKind, Survey};
use crate::classad::{Attributes, Context, Expression, Lookup};

pub struct Matching<'a> {
    /// As it was submitted.
    job: View<'a>,
    survey: &'a Survey,
    now_s: i64,
    /// `None` if the job's requirements cannot be read.
    conditions: OnceCell<Option<Vec<Expression>>>,
    slots: OnceCell<Vec<&'a SlotKind>>,
}

/// One condition of a match, and whose it is.
#[derive(Clone, Copy)]
enum Condition<'c> {
    OfJob(&'c Expression),
    OfSlot(&'c Expression),
}

impl<'a> Matching<'a> {
    pub fn new(job: View<'a>, survey: &'a Survey, now_s: i64) -> Self {
        Self { job, survey, now_s, conditions: OnceCell::new(), slots: OnceCell::new() }
    }

    /// The slots that take the job or, if none does, those that come nearest to it.
    pub fn slots(&self) -> &[&'a SlotKind] {
        self.slots.get_or_init(|| {
            let num_failed = |slot: &SlotKind| {
                let has_failed = |condition: &Condition| self.truth(*condition, &self.job, slot) == Some(false);
                self.conditions_with(slot).filter(has_failed).count()
            };
            let counted: Vec<(usize, &SlotKind)> =
                self.survey.slots.iter().map(|slot| (num_failed(slot), slot)).collect();
            let fewest = counted.iter().map(|(num_failed, _)| *num_failed).min();
            counted.into_iter().filter(|(num_failed, _)| Some(*num_failed) == fewest).map(|(_, slot)| slot).collect()
        })
    }

    /// Of the cores in the job's slots, the share that would take it as it is `supposed` to be.
    pub fn share_kept(&self, supposed: &Supposed) -> f64 {
        if self.own_conditions().is_none() {
            return 0.0;
        }
        // As a rule no slot at all minds, and then it does not matter which are the job's.
        if self.survey.slots.iter().all(|slot| self.keeps(slot, supposed)) {
            return 1.0;
        }
        let cores = |slot: &&SlotKind| f64::from(slot.size.cores.max(1)) * slot.count as f64;
        let kept: f64 = self.slots().iter().filter(|slot| self.keeps(slot, supposed)).map(cores).sum();
        kept / self.slots().iter().map(cores).sum::<f64>()
    }

    /// Whether a slot is left for a job that has `started` on `num_lost` of its machines, and may avoid those.
    pub fn takes_job_after_lost_starts(&self, started: &dyn Attributes, num_lost: usize) -> bool {
        if self.own_conditions().is_none() {
            return false;
        }
        let slots = self.slots();
        let machines = slots.iter().cycle().take(num_lost).map(|slot| self.survey.projection.view(&slot.ad));
        let moved = WithPastMachines { job: started, machines: machines.collect(), now_s: self.now_s };
        // Whatever is read of this job may differ from what the waiting one has.
        let is_kept = |slot: &&SlotKind| {
            self.conditions_with(slot).all(|condition| {
                let after = self.truth(condition, &moved, slot);
                after == Some(true) || self.truth(condition, &self.job, slot) == after
            })
        };
        match slots {
            [] => self.own_conditions_hold_without_slots(&moved),
            _ => slots.iter().any(is_kept),
        }
    }

    /// Where no slot is known, only the conditions that the job alone decides can be checked.
    fn own_conditions_hold_without_slots(&self, started: &dyn Attributes) -> bool {
        let truth = |condition: &Expression, job: &dyn Attributes| {
            condition.is_true(&Context { my: job, target: None, now_s: Some(self.now_s) })
        };
        let mut conditions = self.own_conditions().unwrap_or_default().iter();
        conditions.all(|condition| truth(condition, started) == truth(condition, &self.job))
    }

    fn keeps(&self, slot: &SlotKind, supposed: &Supposed) -> bool {
        self.conditions_with(slot).all(|condition| {
            let after = self.truth(condition, supposed, slot);
            after == Some(true)
                || self.truth(condition, &self.job, slot) == Some(false)
                || (after.is_none() && !self.reads(condition, slot).may_include(&supposed.names()))
        })
    }

    /// Followed through the ad that it belongs to, and from there through the other.
    fn reads(&self, condition: Condition, slot: &SlotKind) -> Reads {
        let slot = self.survey.projection.view(&slot.ad);
        let (expression, own, other) = match condition {
            Condition::OfJob(expression) => (expression, self.job, slot),
            Condition::OfSlot(expression) => (expression, slot, self.job),
        };
        let mut reads = Reads::of([Lookup::Found(expression.clone())], &own);
        reads.extend(&Reads::of(reads.names().iter().map(|name| other.lookup(name)), &other));
        reads
    }

    fn own_conditions(&self) -> Option<&[Expression]> {
        let conditions = self.conditions.get_or_init(|| match self.job.lookup("requirements") {
            Lookup::Absent => Some(Vec::new()),
            Lookup::Unknown => None,
            Lookup::Found(requirements) => Some(requirements.conjuncts()),
        });
        conditions.as_deref()
    }

    fn conditions_with<'c>(&'c self, slot: &'c SlotKind) -> impl Iterator<Item = Condition<'c>> {
        let own = self.own_conditions().unwrap_or_default().iter().map(Condition::OfJob);
        own.chain(slot.conditions.iter().map(Condition::OfSlot))
    }

    fn truth(&self, condition: Condition, job: &dyn Attributes, slot: &SlotKind) -> Option<bool> {
        let (slot, now_s) = (&self.survey.projection.view(&slot.ad), Some(self.now_s));
        match condition {
            Condition::OfJob(condition) => condition.is_true(&Context { my: job, target: Some(slot), now_s }),
            Condition::OfSlot(condition) => condition.is_true(&Context { my: slot, target: Some(job), now_s }),
        }
    }
}

/// A job whose ad names the machines that it has run on, the latest first.
struct WithPastMachines<'a> {
    job: &'a dyn Attributes,
    machines: Vec<View<'a>>,
    now_s: i64,
}

impl Attributes for WithPastMachines<'_> {
    fn lookup(&self, name: &str) -> Lookup {
        let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
        let copied = match stem {
            "lastremotehost" | "lastmatchname" => "name",
            _ => match stem.strip_prefix("machineattr") {
                Some(copied) => copied,
                None => return self.job.lookup(name),
            },
        };
        // The numbers move up by one at each match, so a job may name either of its last two machines by a 1.
        let age: usize = name[stem.len()..].parse().unwrap_or(0);
        match self.machines.get(age % self.machines.len().max(1)) {
            Some(machine) => as_attribute(value_of(&machine.lookup(copied), machine, self.now_s)),
            None => Lookup::Unknown,
        }
    }
}
