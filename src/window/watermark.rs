//! The time up to which each source's records are known to be complete.
//!
//! Time is cut into slots, and a *tick* says that a job of some source ended in some slot. A
//! source's watermark is the start of its eighth newest such slot. That depends on the set of
//! ticks alone, and seven records from a fast clock cannot carry it past the true time.

use std::collections::BTreeMap;

use crate::model::sample::{Sample, Stage};
use crate::model::values::NameHash;

const SLOT_S: u32 = 900;
pub const SLOTS_KEPT: usize = 8;
/// Far more than any pool has schedds. Past it, the sources with the lowest hashes are kept.
const MAX_SOURCES: usize = 10_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tick {
    pub source: NameHash,
    pub slot_start_s: u32,
}

impl Tick {
    /// `None` for a job that is still queued: it does not show that the history is being read.
    pub fn of(job: &Sample) -> Option<Self> {
        let source = job.source.filter(|_| job.stage >= Stage::Finished)?;
        Some(Self { source, slot_start_s: job.end_s - job.end_s % SLOT_S })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TickArrival {
    /// It is known already, or too old to matter.
    Ignored,
    /// With the tick that it has made needless, if any.
    Kept { displaced: Option<Tick> },
}

/// A time that a source's watermark has yet to reach.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AwaitedWatermark {
    pub source: NameHash,
    pub time_s: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Watermarks {
    /// The starts of each source's newest slots, oldest first.
    slots: BTreeMap<NameHash, Vec<u32>>,
}

impl Watermarks {
    pub fn is_news(&self, tick: Tick) -> bool {
        match self.slots.get(&tick.source) {
            Some(slots) => !slots.contains(&tick.slot_start_s) && self.of(tick.source) < Some(tick.slot_start_s),
            None => self.slots.len() < MAX_SOURCES || Some(&tick.source) < self.slots.keys().next_back(),
        }
    }

    pub fn insert(&mut self, tick: Tick) -> TickArrival {
        if !self.is_news(tick) {
            return TickArrival::Ignored;
        }
        let slots = self.slots.entry(tick.source).or_default();
        slots.push(tick.slot_start_s);
        slots.sort_unstable();
        let displaced = (slots.len() > SLOTS_KEPT).then(|| Tick { slot_start_s: slots.remove(0), ..tick });
        if self.slots.len() > MAX_SOURCES {
            self.slots.pop_last();
        }
        TickArrival::Kept { displaced }
    }

    pub fn of(&self, source: NameHash) -> Option<u32> {
        self.slots.get(&source).filter(|slots| slots.len() == SLOTS_KEPT).map(|slots| slots[0])
    }

    pub fn has_reached(&self, awaited: AwaitedWatermark) -> bool {
        self.of(awaited.source) >= Some(awaited.time_s)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neither_a_few_records_from_the_future_nor_another_source_move_a_watermark_ahead() {
        let (own, other) = (NameHash::of("own"), NameHash::of("other"));
        let mut watermarks = Watermarks::default();
        let mut insert = |source, slots: std::ops::Range<u32>| {
            slots.for_each(|slot| _ = watermarks.insert(Tick { source, slot_start_s: slot * SLOT_S }));
            watermarks.of(own).map(|time_s| time_s / SLOT_S)
        };
        assert_eq!(insert(own, 0..7), None);
        assert_eq!(insert(own, 0..20), Some(12));
        assert_eq!(insert(other, 0..500), Some(12));
        assert_eq!(insert(own, 1000..1007), Some(19));
    }
}
