//! Telling a job that was held under a value of ours from every other held job.
//!
//! A rescue gives the job its own requests back, marks it, and releases it. A marked job is never
//! edited again, and the mark names the one hold that may be released, so a rescue cannot repeat.

use super::ad::{Ad, quote};
use super::describe::{DISK_ATTRIBUTES, MEMORY_ATTRIBUTES, memory_attribute};
use super::evaluation::{Projection, Supposed, parsed, truth_of, value_of};
use super::ledger::{Ledger, NOTE, RESCUED, RESCUED_AT, RESCUED_HOLD, original_name};
use super::policies::SystemPolicy;
use super::queue::{HELD, IDLE};
use super::trial::{self, HELD_ON_TRIAL, ON_TRIAL};
use super::values::Values;
use crate::apply::scheduler::Hold;
use crate::classad::{Attributes, Value};
use crate::model::resource::Resource;
use crate::plan::sentence;
use crate::records::sources::stop_cause::StopCause;
use crate::records::sources::time_requests::TimeRequest;

/// What is read here, beside the record.
pub const ATTRIBUTES: [&str; 7] = [
    "HoldReason",
    "HoldReasonCode",
    "HoldReasonSubCode",
    "LastHoldReason",
    "LastHoldReasonCode",
    "LastHoldReasonSubCode",
    "ResidentSetSize_RAW",
];

/// A value of ours that a job was stopped under.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Exceeded {
    pub resource: Resource,
    /// In the resource's unit.
    pub amount: u32,
}

/// Why a job is on hold or, for an idle one, why it last was.
pub struct LastHold {
    code: i64,
    pub cause: StopCause,
}

/// A limit of ours, and the attributes by which a policy would read it.
struct Lowered<'a> {
    value: Exceeded,
    attributes: Vec<&'a str>,
}

/// All that the rescue of one job depends on.
pub struct HeldJob<'a> {
    pub ledger: &'a Ledger<'a>,
    pub projection: &'a Projection,
    pub system: &'a SystemPolicy,
    pub times: &'a [TimeRequest],
    pub now_s: i64,
}

impl LastHold {
    pub fn of(ad: &Ad) -> Option<Self> {
        let prefix = if ad.status() == HELD { "" } else { "Last" };
        let number = |name: &str| ad.number(&format!("{prefix}{name}")).map(|number| number as i64);
        let code = number("HoldReasonCode")?;
        let reason = ad.string(&format!("{prefix}HoldReason")).unwrap_or_default();
        Some(Self { code, cause: StopCause::of(code, number("HoldReasonSubCode").unwrap_or(0), reason) })
    }
}

impl HeldJob<'_> {
    /// The value of ours that `hold` is put down to, if the job is owed a run as submitted. The hold's reason may say
    /// which of several that is, and never whether there is one.
    pub fn exceeded(&self, hold: &LastHold) -> Option<Exceeded> {
        let lowered = self.lowered_limits();
        let current = self.projection.view(self.ledger.current);
        let original = self.projection.view(&self.ledger.original);
        let (job, is_curable) = if self.ledger.current.get(ON_TRIAL).is_some() {
            (current, current.lookup(&HELD_ON_TRIAL.to_ascii_lowercase()))
        } else {
            // Its ad carries no trial: its kill may have been final, or a route or an earlier release edited it.
            self.ledger.current.amount("NumJobStarts")?;
            let attributes: Vec<&str> = lowered.iter().flat_map(|limit| limit.attributes.clone()).collect();
            (original, parsed(&trial::is_curable_hold(original, &attributes, self.system)))
        };
        let held = Supposed::over(&job).with("HoldReasonCode", Value::Integer(hold.code));
        // In doubt, one run too many does less harm than a job that is held for good.
        if truth_of(&is_curable, &held, self.now_s) == Some(false) {
            return None;
        }
        let is_named =
            |limit: &&Lowered| hold.cause.kill().is_some() && limit.value.resource.entry().kill == hold.cause.kill();
        lowered.iter().find(is_named).or(lowered.first()).map(|limit| limit.value)
    }

    fn lowered_limits(&self) -> Vec<Lowered<'_>> {
        let space = |resource, attributes: &[&'static str]| {
            let amount = lowered_space(self.ledger, resource)?;
            Some(Lowered { value: Exceeded { resource, amount }, attributes: attributes.to_vec() })
        };
        let times = self.times.iter().filter(|time| time.kills).filter_map(|time| {
            let value = Exceeded { resource: Resource::WallTime, amount: self.lowered_minutes(time)? };
            Some(Lowered { value, attributes: vec![&time.attribute] })
        });
        let spaces = [space(Resource::Memory, &MEMORY_ATTRIBUTES), space(Resource::Disk, &DISK_ATTRIBUTES)];
        spaces.into_iter().flatten().chain(times).collect()
    }

    fn lowered_minutes(&self, time: &TimeRequest) -> Option<u32> {
        let as_set = &self.ledger.as_set;
        as_set.get(&original_name(&time.attribute))?;
        let on_trial = Supposed::over(as_set).with(ON_TRIAL, Value::Bool(true));
        let text = match value_of(&as_set.lookup(&time.attribute.to_ascii_lowercase()), &on_trial, self.now_s) {
            Value::String(text) => text.to_string(),
            other => other.as_number()?.to_string(),
        };
        let (ours, own) = (time.unit.to_minutes(&text)?, self.ledger.original.minutes(time)?);
        (ours < own).then(|| ours.ceil() as u32)
    }
}

impl Exceeded {
    /// From the marks of an earlier rescue.
    pub fn marked_on(ad: &Ad) -> Option<Self> {
        RESCUED.iter().find_map(|mark| {
            Some(Self { resource: mark.resource, amount: ad.amount(mark.name)?.div_ceil(mark.per_unit) })
        })
    }

    /// The most that is known to have been too small: the job may have been seen to use more than it had.
    pub fn too_small(self, ad: &Ad) -> u32 {
        match self.resource {
            Resource::Memory => self.amount.max(ad.count("ResidentSetSize_RAW") / 1024),
            _ => self.amount,
        }
    }

    pub fn marks(self, ad: &Ad, now_s: i64) -> Values {
        let mut values = Values::default();
        for mark in RESCUED.iter().filter(|mark| mark.resource == self.resource) {
            values.set(mark.name, u64::from(self.amount) * u64::from(mark.per_unit));
        }
        values.set(RESCUED_AT, now_s);
        values.set(RESCUED_HOLD, ad.count("NumHolds"));
        values.set(NOTE, quote(&sentence::of_rescue(self.resource, self.amount)));
        values
    }
}

/// The hold that a job is in now.
pub fn hold_of(ad: &Ad) -> Option<Hold> {
    let code = ad.amount("HoldReasonCode").filter(|_| ad.status() == HELD)?;
    Some(Hold { code, number: ad.count("NumHolds") })
}

/// An agent gave the job its requests back, and ended before it could release it.
pub fn awaits_release(ad: &Ad) -> bool {
    let is_same_hold = ad.amount(RESCUED_HOLD).is_some() && ad.amount(RESCUED_HOLD) == ad.amount("NumHolds");
    is_same_hold && ad.status() == HELD && LastHold::of(ad).is_some_and(|hold| hold.cause != StopCause::Person)
}

/// A job that is idle again with less memory or disk than it asked for, and nothing in its ad to give that back.
/// A machine may have evicted it for that without a hold, and would do so again.
pub fn is_back_with_less(ledger: &Ledger) -> bool {
    let ad = ledger.current;
    let is_back = ad.status() == IDLE && ad.count("NumJobStarts") > 0;
    // A run that was lost with its machine is not counted as an eviction, and leaves the trial on.
    let takes_care_of_itself = ledger.is_climbing || (ad.get(ON_TRIAL).is_some() && !is_still_on_trial(ad));
    is_back && !takes_care_of_itself && Resource::SPACES.into_iter().any(|space| lowered_space(ledger, space).is_some())
}

fn is_still_on_trial(ad: &Ad) -> bool {
    truth_of(&ad.lookup(&ON_TRIAL.to_ascii_lowercase()), ad, 0) != Some(false)
}

/// The lower request in MB that the job's last run had, if an undo would raise it.
fn lowered_space(ledger: &Ledger, resource: Resource) -> Option<u32> {
    let as_set = &ledger.as_set;
    let (name, tried_name, per_mb) = match resource {
        Resource::Memory => (memory_attribute(&ledger.original), trial::MEMORY, 1.0),
        _ => ("RequestDisk", trial::DISK, 1024.0),
    };
    if as_set.refers_to(name, ON_TRIAL) && !ledger.original.has_same(as_set, name) {
        let is_on_second_rung = as_set.refers_to(name, trial::CLIMBED_TO);
        let tried = as_set.number(if is_on_second_rung { trial::CLIMBED_TO } else { tried_name })?;
        return Some((tried / per_mb).ceil() as u32);
    }
    let own = ledger.original.number(name)?;
    let Some(ours) = as_set.number(name) else {
        // A resized job's memory is a formula of ours, and only the slot says what it came to.
        let slot_mb = ledger.current.amount("MemoryProvisioned").filter(|_| resource == Resource::Memory)?;
        return (f64::from(slot_mb) < own).then_some(slot_mb);
    };
    (ours < own).then(|| (ours / per_mb).ceil() as u32)
}
