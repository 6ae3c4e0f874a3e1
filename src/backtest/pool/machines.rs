//! The pool's machines, and the room that is left on each.

use std::collections::BTreeSet;

use super::negotiator::CYCLE_S;
use super::queue::Request;
use crate::plan::pool::{USUAL_SLOT_STEP_MB, in_steps};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Machine {
    pub cores: u32,
    pub memory_mb: u32,
    /// A static slot is not: one job takes all of it, whatever the job asks for.
    pub is_partitionable: bool,
}

#[derive(Clone, Debug)]
pub struct Pool {
    pub machines: Vec<Machine>,
    /// Each machine is a pilot that lives this long, and is followed at once by another.
    pub lifetime_s: Option<u32>,
}

/// The part of a machine that one claim holds.
#[derive(Clone, Copy, Debug)]
pub(super) struct Slot {
    machine: usize,
    pub cores: u32,
    pub memory_mb: u32,
}

impl Pool {
    pub fn cores(&self) -> u64 {
        self.machines.iter().map(|machine| u64::from(machine.cores)).sum()
    }

    pub fn memory_mb(&self) -> u64 {
        self.machines.iter().map(|machine| u64::from(machine.memory_mb)).sum()
    }
}

pub(super) struct Room<'p> {
    pool: &'p Pool,
    /// The free cores and MB of each machine.
    free: Vec<(u32, u32)>,
    /// The same with the machine's index, fullest first.
    by_free: BTreeSet<(u32, u32, usize)>,
    /// The cores and MB of each kind of machine.
    sizes: BTreeSet<(u32, u32)>,
}

impl<'p> Room<'p> {
    pub fn of_empty(pool: &'p Pool) -> Self {
        let free: Vec<(u32, u32)> = pool.machines.iter().map(|machine| (machine.cores, machine.memory_mb)).collect();
        let by_free = free.iter().enumerate().map(|(index, &(cores, mb))| (cores, mb, index)).collect();
        Self { pool, sizes: free.iter().copied().collect(), free, by_free }
    }

    /// Whether an empty machine would take the job. A new pilot may wait a whole cycle for its first match.
    pub fn could_ever_take(&self, request: Request) -> bool {
        let has_time = |lifetime_s: u32| u64::from(request.wall_s) + CYCLE_S < lifetime_s.into();
        self.pool.lifetime_s.is_none_or(has_time)
            && self.sizes.range((request.cores, 0)..).any(|(_, mb)| *mb >= request.memory_mb)
    }

    pub fn has_a_free_core(&self) -> bool {
        self.by_free.last().is_some_and(|(cores, ..)| *cores > 0)
    }

    /// The fullest machine that has room and time for the job, which is HTCondor's choice by default.
    pub fn machine_for(&self, request: Request, now_s: u64) -> Option<usize> {
        let mut next = (request.cores, request.memory_mb, 0);
        loop {
            let &(cores, mb, machine) = self.by_free.range(next..).next()?;
            next = if mb < request.memory_mb {
                (cores, request.memory_mb, 0)
            } else if !self.has_time(machine, request, now_s) {
                (cores, mb, machine + 1)
            } else {
                return Some(machine);
            };
        }
    }

    pub fn claim(&mut self, request: Request, now_s: u64) -> Option<Slot> {
        let machine = self.machine_for(request, now_s)?;
        let (free_cores, free_mb) = self.free[machine];
        let cut_mb = in_steps(request.memory_mb, USUAL_SLOT_STEP_MB).min(free_mb);
        let slot = match self.pool.machines[machine].is_partitionable {
            true => Slot { machine, cores: request.cores, memory_mb: cut_mb },
            false => Slot { machine, cores: free_cores, memory_mb: free_mb },
        };
        self.set_free(machine, free_cores - slot.cores, free_mb - slot.memory_mb);
        Some(slot)
    }

    pub fn release(&mut self, slot: Slot) {
        let (free_cores, free_mb) = self.free[slot.machine];
        self.set_free(slot.machine, free_cores + slot.cores, free_mb + slot.memory_mb);
    }

    /// Whether a slot that is claimed already would take the job.
    pub fn would_take(&self, slot: Slot, request: Request, now_s: u64) -> bool {
        let is_refused = self.pool.machines[slot.machine].is_partitionable && request.refuses(slot.memory_mb);
        let has_room = request.cores <= slot.cores && request.memory_mb <= slot.memory_mb;
        has_room && !is_refused && self.has_time(slot.machine, request, now_s)
    }

    pub fn life_left_s(&self, slot: Slot, now_s: u64) -> u64 {
        self.life_left_of(slot.machine, now_s)
    }

    fn has_time(&self, machine: usize, request: Request, now_s: u64) -> bool {
        u64::from(request.wall_s) < self.life_left_of(machine, now_s)
    }

    /// The first pilot is new at time 0, and the ages of the others are spread evenly.
    fn life_left_of(&self, machine: usize, now_s: u64) -> u64 {
        let Some(lifetime_s) = self.pool.lifetime_s.map(u64::from) else { return u64::MAX };
        let first_age_s = lifetime_s * machine as u64 / self.free.len() as u64;
        lifetime_s - (first_age_s + now_s) % lifetime_s
    }

    fn set_free(&mut self, machine: usize, cores: u32, mb: u32) {
        let (old_cores, old_mb) = std::mem::replace(&mut self.free[machine], (cores, mb));
        self.by_free.remove(&(old_cores, old_mb, machine));
        self.by_free.insert((cores, mb, machine));
    }
}
