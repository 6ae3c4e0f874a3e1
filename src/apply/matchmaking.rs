//! When the agent asks the pool for new matches.
//!
//! A job with a new size needs a new slot, and slots are cut only at a negotiation. The room for it often comes a little
//! after its edit, when a sibling leaves a large slot. So for a while after each change the agent keeps looking for room.

use std::time::Duration;

use crate::plan::pool::{ROOM_SHOWS_AFTER_S, SEEKS_ROOM_FOR_S};

const ROOM_SHOWS_AFTER: Duration = Duration::from_secs(ROOM_SHOWS_AFTER_S);
const SEEKS_ROOM_FOR: Duration = Duration::from_secs(SEEKS_ROOM_FOR_S);
const LEAST_REST: Duration = Duration::from_secs(1);
/// The rest after a search for room, in multiples of the time that it took.
const REST_FACTOR: u32 = 20;

/// All times are readings of [`Clock::elapsed`](super::scheduler::Clock::elapsed).
#[derive(Debug, Default)]
pub struct Matchmaking {
    next_search: Duration,
    seeks_until: Duration,
}

impl Matchmaking {
    /// Some jobs ask for other slots than they did. Room that the pool shows at this moment may just have been taken.
    pub fn note_change(&mut self, now: Duration) {
        if !self.is_seeking(now) {
            self.next_search = self.next_search.max(now + ROOM_SHOWS_AFTER);
        }
        self.seeks_until = now + SEEKS_ROOM_FOR;
    }

    pub fn is_seeking(&self, now: Duration) -> bool {
        now < self.seeks_until
    }

    pub fn is_due(&self, now: Duration) -> bool {
        self.is_seeking(now) && now >= self.next_search
    }

    /// `pool_rest` is the time for which the pool is not to be asked again.
    pub fn note_search(&mut self, start: Duration, end: Duration, pool_rest: Duration) {
        self.next_search = end + ((end - start) * REST_FACTOR).max(LEAST_REST).max(pool_rest);
    }
}
