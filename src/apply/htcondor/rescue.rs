//! Telling a job that was held for exceeding a value of ours from every other held job.
//!
//! A rescue gives the job its own requests back, marks it, and releases it. A marked job is never
//! edited again, and the mark names the one hold that may be released, so a rescue cannot repeat.

use super::ad::{Ad, quote};
use super::describe::{DISK_ATTRIBUTES, MEMORY_ATTRIBUTES, memory_attribute};
use super::edit::{HELD, Hold, IDLE};
use super::ledger::{Ledger, NOTE, RESCUED, RESCUED_AT, RESCUED_HOLD};
use super::policies::PolicyReads;
use super::values::Values;
use crate::apply::sentence;
use crate::model::resource::Resource;
use crate::records::sources::stop_cause::StopCause;
use crate::records::sources::time_requests::TimeRequest;

/// What is read here, beside the record.
pub const ATTRIBUTES: [&str; 9] = [
    "NumHolds",
    "HoldReason",
    "HoldReasonCode",
    "HoldReasonSubCode",
    "LastHoldReason",
    "LastHoldReasonCode",
    "LastHoldReasonSubCode",
    "ResidentSetSize",
    "ResidentSetSize_RAW",
];
/// The hold codes of the job's own policy and of the schedd's, which can hold for anything.
const POLICY_CODES: [i64; 2] = [3, 26];
/// A policy counts from another moment than `RemoteWallClockTime` does.
const LEAST_SHARE_OF_TIME: f64 = 0.9;

/// A value of ours that was too small for a job.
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

impl LastHold {
    pub fn of(ad: &Ad) -> Option<Self> {
        let prefix = if ad.status() == HELD { "" } else { "Last" };
        let number = |name: &str| ad.number(&format!("{prefix}{name}")).map(|number| number as i64);
        let code = number("HoldReasonCode")?;
        let reason = ad.string(&format!("{prefix}HoldReason")).unwrap_or_default();
        Some(Self { code, cause: StopCause::of(code, number("HoldReasonSubCode").unwrap_or(0), reason) })
    }

    /// The value of ours that this hold was for. `policies` are the job's and the schedd's.
    pub fn exceeded(&self, ledger: &Ledger, policies: &PolicyReads, times: &[TimeRequest]) -> Option<Exceeded> {
        ledger.current.amount("NumJobStarts")?;
        let space = |resource| lowered_space(ledger, resource).map(|amount| Exceeded { resource, amount });
        let is_by_policy = POLICY_CODES.contains(&self.code);
        let is_read = |resource| {
            policies.may_read(if resource == Resource::Memory { &MEMORY_ATTRIBUTES } else { &DISK_ATTRIBUTES })
        };
        match self.cause {
            StopCause::Memory => space(Resource::Memory).filter(|_| !is_by_policy || is_read(Resource::Memory)),
            StopCause::Disk => space(Resource::Disk).filter(|_| !is_by_policy || is_read(Resource::Disk)),
            StopCause::Time => exceeded_time(ledger, times),
            // The policy's text names no limit, or several. It was ours if it reads a value of ours that the job passed.
            StopCause::Other if is_by_policy => (Resource::SPACES.into_iter().filter_map(space))
                .find(|ours| is_read(ours.resource) && reported_use_mb(ledger.current, ours.resource) > ours.amount),
            StopCause::Other | StopCause::Person => None,
        }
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
            Resource::Memory => self.amount.max(ad.amount("ResidentSetSize_RAW").unwrap_or(0) / 1024),
            _ => self.amount,
        }
    }

    pub fn marks(self, ad: &Ad, now_s: i64) -> Values {
        let mut values = Values::default();
        for mark in RESCUED.iter().filter(|mark| mark.resource == self.resource) {
            values.set(mark.name, u64::from(self.amount) * u64::from(mark.per_unit));
        }
        values.set(RESCUED_AT, now_s);
        values.set(RESCUED_HOLD, ad.amount("NumHolds").unwrap_or(0));
        values.set(NOTE, quote(&sentence::of_rescue(self.resource, self.amount)));
        values
    }
}

/// The hold that a job is in now.
pub fn hold_of(ad: &Ad) -> Option<Hold> {
    let code = ad.amount("HoldReasonCode").filter(|_| ad.status() == HELD)?;
    Some(Hold { code, number: ad.amount("NumHolds").unwrap_or(0) })
}

/// An agent gave the job its requests back, and ended before it could release it.
pub fn awaits_release(ad: &Ad) -> bool {
    let is_same_hold = ad.amount(RESCUED_HOLD).is_some() && ad.amount(RESCUED_HOLD) == ad.amount("NumHolds");
    is_same_hold && ad.status() == HELD && LastHold::of(ad).is_some_and(|hold| hold.cause != StopCause::Person)
}

/// A job that is idle again with less memory or disk than it asked for, and no ladder to climb. A machine
/// may have evicted it for that without a hold, and would do so again.
pub fn is_back_with_less(ad: &Ad, times: &[TimeRequest]) -> bool {
    if ad.status() != IDLE || ad.amount("NumJobStarts").is_none() {
        return false;
    }
    let ledger = Ledger::of(ad, times);
    !ledger.is_climbing && Resource::SPACES.into_iter().any(|resource| lowered_space(&ledger, resource).is_some())
}

/// The job's present request in MB, if an undo would raise it.
fn lowered_space(ledger: &Ledger, resource: Resource) -> Option<u32> {
    let (name, per_mb) =
        if resource == Resource::Memory { (memory_attribute(&ledger.original), 1.0) } else { ("RequestDisk", 1024.0) };
    let own = ledger.original.number(name)?;
    let Some(ours) = ledger.as_set.number(name) else {
        // A resized job's memory is a formula of ours, and only the slot says what it came to.
        return ledger.current.amount("MemoryProvisioned").filter(|_| resource == Resource::Memory);
    };
    (ours < own).then(|| (ours / per_mb).ceil() as u32)
}

fn reported_use_mb(ad: &Ad, resource: Resource) -> u32 {
    ad.amount(if resource == Resource::Memory { "ResidentSetSize" } else { "DiskUsage" }).unwrap_or(0).div_ceil(1024)
}

fn exceeded_time(ledger: &Ledger, times: &[TimeRequest]) -> Option<Exceeded> {
    let ran_minutes = ledger.current.number("RemoteWallClockTime")? / 60.0;
    times.iter().find_map(|time| {
        let (ours, own) = (ledger.as_set.minutes(time)?, ledger.original.minutes(time)?);
        let is_exceeded = ours < own && ran_minutes >= ours * LEAST_SHARE_OF_TIME;
        is_exceeded.then(|| Exceeded { resource: Resource::WallTime, amount: ours.ceil() as u32 })
    })
}
