//! What a decision needs to know of the pool that one job will run in.

use super::Note;
use crate::model::resource::Resource;
use crate::model::task::System;

/// HTCondor cuts a slot's memory in steps of this, by default.
pub const USUAL_SLOT_STEP_MB: u32 = 128;
/// `NEGOTIATOR_CYCLE_DELAY` by default. No negotiation follows another any sooner.
pub const USUAL_CYCLE_DELAY_S: u64 = 20;
/// A machine tells the collector of a change within this time.
pub const ROOM_SHOWS_AFTER_S: u64 = 2;
/// After a job's size has changed, the agent asks for a negotiation if room comes within this time. A job that waits
/// longer for its room loses little by waiting for the pool's next cycle too.
pub const SEEKS_ROOM_FOR_S: u64 = 120;

/// The most that one job can have in a slot, or what a job needs of one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Slot {
    pub cores: u32,
    pub memory_mb: u32,
    pub disk_mb: u32,
}

impl Slot {
    pub fn amount(&self, resource: Resource) -> u32 {
        match resource {
            Resource::Cores => self.cores,
            Resource::Memory => self.memory_mb,
            Resource::Disk => self.disk_mb,
            _ => 0,
        }
    }

    /// Whether it has what a job `needs` of everything but `resource`.
    pub fn meets_other_needs(&self, resource: Resource, needs: Slot) -> bool {
        let others = [Resource::Cores, Resource::Memory, Resource::Disk].into_iter().filter(|other| *other != resource);
        others.into_iter().all(|other| self.amount(other) >= needs.amount(other))
    }
}

/// What becomes of a job that has lost a start or two.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LostStart {
    Harmless,
    /// A policy of the site's may remove it, or hold it for good.
    EndedBySite,
    /// What its owner wrote may remove it, or keep it waiting for ever.
    EndedByOwner,
}

/// Every answer is for one job. Amounts are in their resource's unit. Some answers are costly, and are asked for only
/// where a change is at stake.
pub trait Pool {
    /// The most of `resource` in any slot that takes the job and meets its other `needs`. `None` if none is known.
    fn most(&self, resource: Resource, needs: Slot) -> Option<u32>;

    /// The size of the slot that a request for `mb` gets.
    fn provisioned_mb(&self, resource: Resource, mb: u32) -> u32;

    /// Whether a job that outgrows its request is stopped. One that carries on, or swaps, would never climb a ladder.
    fn enforces(&self, resource: Resource) -> bool;

    /// Whether the job can run where it could before, if it asks for `amount` in place of its own request.
    fn admits(&self, resource: Resource, amount: u32) -> Result<(), Note>;

    /// For a job whose runs take up to `run_minutes`, where that is known.
    fn lost_start(&self, run_minutes: Option<u32>) -> LostStart;

    /// The most that was too small for `num_jobs` of the task's jobs that were rescued since `since_s`.
    fn too_small(&self, resource: Resource, since_s: i64, num_jobs: usize) -> Option<u32>;
}

/// Stands for the pool where none can be asked: it has room for anything, enforces every limit, and has no policy.
#[derive(Clone, Copy, Debug)]
pub struct AssumedPool {
    memory_step_mb: u32,
}

impl AssumedPool {
    pub fn of(system: System) -> Self {
        let is_htcondor = matches!(system, System::Htcondor | System::Crab | System::Wmagent);
        Self { memory_step_mb: if is_htcondor { USUAL_SLOT_STEP_MB } else { 1 } }
    }
}

impl Pool for AssumedPool {
    fn most(&self, _: Resource, _: Slot) -> Option<u32> {
        Some(u32::MAX)
    }

    fn provisioned_mb(&self, resource: Resource, mb: u32) -> u32 {
        if resource == Resource::Memory { in_steps(mb, self.memory_step_mb) } else { mb }
    }

    fn enforces(&self, _: Resource) -> bool {
        true
    }

    fn admits(&self, _: Resource, _: u32) -> Result<(), Note> {
        Ok(())
    }

    fn lost_start(&self, _: Option<u32>) -> LostStart {
        LostStart::Harmless
    }

    fn too_small(&self, _: Resource, _: i64, _: usize) -> Option<u32> {
        None
    }
}

/// `mb`, rounded up to a multiple of `step_mb`.
pub fn in_steps(mb: u32, step_mb: u32) -> u32 {
    mb.checked_next_multiple_of(step_mb).unwrap_or(mb)
}
