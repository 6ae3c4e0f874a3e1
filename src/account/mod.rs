//! What jobsizer's edits gained, and what they cost, from the records of jobs.
//!
//! The metrics, the status page and `report` all add up [`Account::of`], so they cannot disagree. "Ours" is a value
//! that jobsizer set, and "own" one that the job was submitted with.

mod job;
mod reservation;
mod stops;
#[cfg(test)]
mod tests;

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

pub use self::job::{
    has_failed, is_edited, is_restarted, killed_at_our_limit, overran_our_time, queue_wait_s, reserved_after_edit,
    was_ever_stopped_at_our_limit,
};
pub use self::reservation::Reservation;
pub use self::stops::{Stops, is_kill_at};
use crate::model::resource::Resource;
use crate::model::sample::{Mark, Sample, Stage};

const MB_PER_GB: f64 = 1024.0;
const HOUR_S: f64 = 3600.0;

/// Of one job, or the sum over many. The names are fields of `/api/tasks`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Account {
    /// Jobs that have ended, and ran or first ran under a value of ours.
    pub edited: u32,
    /// Those whose memory was edited, and whose records do not give their slot. They count as freeing nothing.
    pub slot_unknown: u32,
    /// Their own request less the slot that they ran in, for as long as they ran.
    pub memory_given_back_gb_hours: f64,
    /// What lost starts held, and what raised requests added.
    pub memory_spent_gb_hours: f64,
    /// Their own time less ours, of jobs that started once and fitted.
    pub wall_given_back_hours: f64,

    /// Runs that were thrown away under a value of ours: earlier ones, and a last one that our limit stopped.
    pub starts_lost: u32,
    pub core_hours_lost: f64,
    /// Jobs that lost a start, ended badly or are held, under a value of ours. The counts below overlap.
    pub harmed: u32,
    /// Jobs that outgrew our first attempt, and ran again on the next of their ladder.
    pub climbed: u32,
    /// Jobs that ran again as submitted.
    pub rerun: u32,
    /// Jobs that the agent released from a hold, with their own requests.
    pub rescued: u32,
    /// Jobs that outlasted our time, and were evicted.
    pub evicted: u32,
    /// Jobs that left the queue after a limit of ours had stopped them.
    pub killed: u32,
    /// Jobs that failed in another way, under a value of ours that may have been the cause.
    pub failed: u32,
    /// Jobs that are on hold at a limit of ours. They have not ended, so they count nowhere else but in `harmed`.
    pub held: u32,
}

impl Account {
    /// Empty for a job that is untouched, or still runs.
    pub fn of(job: &Sample) -> Self {
        if !is_edited(job) {
            return Self::default();
        }
        let is_killed = killed_at_our_limit(job).is_some();
        match job.stage {
            Stage::Running => Self::default(),
            Stage::Held => Self::of_held(is_killed),
            Stage::Finished | Stage::Verdict => Self::of_ended(job, is_killed),
        }
    }

    pub fn of_held(is_at_our_limit: bool) -> Self {
        Self { held: is_at_our_limit.into(), harmed: is_at_our_limit.into(), ..Self::default() }
    }

    fn of_ended(job: &Sample, is_killed: bool) -> Self {
        let mut account = Self {
            edited: 1,
            slot_unknown: (job.is_tuned(Resource::Memory) && job.provisioned(Resource::Memory).is_none()).into(),
            rerun: job.has(Mark::RerunAsSubmitted).into(),
            rescued: job.has(Mark::Rescued).into(),
            evicted: job.has(Mark::EvictedPastTunedTime).into(),
            killed: is_killed.into(),
            failed: (!is_killed && job::has_failed_under_our_values(job)).into(),
            ..Self::default()
        };
        let has_other_cause = account.rerun + account.rescued + account.evicted > 0;
        account.climbed = (job.num_lost_tuned_starts > 0 && !has_other_cause).into();
        let earlier_s = job.amounts.time.lost_s.get().unwrap_or(0.0);
        account.lose(job, job.num_lost_tuned_starts.into(), earlier_s, job::earlier_slot_mb(job));
        let last_run_s = job.wall_s().unwrap_or(0.0);
        if is_killed {
            account.lose(job, 1, last_run_s, job::last_slot_mb(job));
        } else {
            account.memory_given_back_gb_hours = gb_hours(job::memory_given_back_mb(job), last_run_s);
            account.memory_spent_gb_hours += gb_hours(job::memory_added_mb(job), last_run_s);
            account.wall_given_back_hours = job::minutes_given_back(job) / 60.0;
        }
        account.harmed = (account.starts_lost + account.rescued + account.failed > 0).into();
        account
    }

    fn lose(&mut self, job: &Sample, num_starts: u32, seconds: f64, slot_mb: Option<f64>) {
        self.starts_lost += num_starts;
        self.core_hours_lost += f64::from(job.cores().unwrap_or(1)) * seconds / HOUR_S;
        self.memory_spent_gb_hours += gb_hours(slot_mb, seconds);
    }

    /// Below 0 where the edits cost more memory than they gave back.
    pub fn memory_freed_gb_hours(&self) -> f64 {
        self.memory_given_back_gb_hours - self.memory_spent_gb_hours
    }

    pub fn num_killed_or_held(&self) -> u32 {
        self.killed + self.held
    }

    /// For a job that was added, and whose record a later one replaces.
    pub fn take_back(&mut self, other: &Self) {
        self.combine(other, u32::saturating_sub, |own, other| (own - other).max(0.0));
    }

    fn combine(&mut self, other: &Self, counts: fn(u32, u32) -> u32, amounts: fn(f64, f64) -> f64) {
        *self = Self {
            edited: counts(self.edited, other.edited),
            slot_unknown: counts(self.slot_unknown, other.slot_unknown),
            memory_given_back_gb_hours: amounts(self.memory_given_back_gb_hours, other.memory_given_back_gb_hours),
            memory_spent_gb_hours: amounts(self.memory_spent_gb_hours, other.memory_spent_gb_hours),
            wall_given_back_hours: amounts(self.wall_given_back_hours, other.wall_given_back_hours),
            starts_lost: counts(self.starts_lost, other.starts_lost),
            core_hours_lost: amounts(self.core_hours_lost, other.core_hours_lost),
            harmed: counts(self.harmed, other.harmed),
            climbed: counts(self.climbed, other.climbed),
            rerun: counts(self.rerun, other.rerun),
            rescued: counts(self.rescued, other.rescued),
            evicted: counts(self.evicted, other.evicted),
            killed: counts(self.killed, other.killed),
            failed: counts(self.failed, other.failed),
            held: counts(self.held, other.held),
        };
    }
}

impl AddAssign for Account {
    fn add_assign(&mut self, other: Self) {
        self.combine(&other, u32::saturating_add, |own, other| own + other);
    }
}

fn gb_hours(mb: Option<f64>, seconds: f64) -> f64 {
    mb.unwrap_or(0.0) / MB_PER_GB * seconds / HOUR_S
}
