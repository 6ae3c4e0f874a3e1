//! What the pool can give, and what it does to a job that takes more than it asked for.

use std::collections::BTreeSet;

use crate::model::resource::{PerResource, Resource};

/// The most that one job can have in a slot, or what a job needs of one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Slot {
    pub cores: u32,
    pub memory_mb: u32,
    pub disk_mb: u32,
}

#[derive(Clone, Debug, Default)]
pub struct Pool {
    /// Each size of slot that is there now.
    pub slots: BTreeSet<Slot>,
    /// What the operator says of the largest slot, which counts in place of `slots`. A part that is 0 was not stated.
    pub stated: Slot,
    /// Whether a job that outgrows its request is stopped. If not, it would never climb a ladder.
    pub enforces: PerResource<bool>,
}

impl Slot {
    pub fn amount(&self, resource: Resource) -> u32 {
        match resource {
            Resource::Cores => self.cores,
            Resource::Memory => self.memory_mb,
            Resource::Disk => self.disk_mb,
            Resource::WallTime => 0,
        }
    }
}

impl Pool {
    /// The most of `resource` in any slot that meets the job's other `needs`. `None` if no such slot is known.
    pub fn most(&self, resource: Resource, needs: Slot) -> Option<u32> {
        if self.stated.amount(resource) > 0 {
            return Some(self.stated.amount(resource));
        }
        let others = [Resource::Cores, Resource::Memory, Resource::Disk].into_iter().filter(|other| *other != resource);
        let meets_needs = |slot: &&Slot| others.clone().all(|other| slot.amount(other) >= needs.amount(other));
        self.slots.iter().filter(meets_needs).map(|slot| slot.amount(resource)).max()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_slot_with_enough_of_everything_else_counts_unless_the_operator_says_more() {
        let wide = Slot { cores: 32, memory_mb: 8000, disk_mb: 1000 };
        let tall = Slot { cores: 2, memory_mb: 64_000, disk_mb: 1000 };
        let mut pool = Pool { slots: [wide, tall].into(), ..Pool::default() };
        let most = |pool: &Pool, cores| pool.most(Resource::Memory, Slot { cores, ..Slot::default() });
        assert_eq!([1, 4, 64].map(|cores| most(&pool, cores)), [Some(64_000), Some(8000), None]);
        pool.stated.memory_mb = 20_000;
        assert_eq!([1, 64].map(|cores| most(&pool, cores)), [Some(20_000); 2]);
    }
}
