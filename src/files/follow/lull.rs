//! Spares a large folder from being listed while nothing happens in it.
//!
//! A folder's own date changes when a file comes, goes or is renamed, also on a network file system.
//! It does not when a file grows, so the files that are likely to are watched as well, and all are
//! listed again now and then.

use std::cmp::Reverse;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::listing::{Listing, Role, Stamp};

/// A smaller listing is quick enough to make at every look.
const MIN_ENTRIES: usize = 1000;
/// A lull lasts at most this many times as long as its listing took.
const REST_A_LISTING: u32 = 500;
const NEWEST_FILES_WATCHED: usize = 16;
/// A change in the same tick of a file system's clock leaves the date as it is.
const COARSEST_TICK: Duration = Duration::from_secs(2);

pub struct Lull {
    watched: Vec<(PathBuf, Stamp)>,
    until: Instant,
}

impl Lull {
    /// `None` if the next look should list everything again.
    pub fn after(listing: &Listing) -> Option<Self> {
        if listing.num_entries < MIN_ENTRIES || listing.folders.iter().any(|(_, stamp)| stamp.age() < COARSEST_TICK) {
            return None;
        }
        let mut files: Vec<_> = listing.files.iter().collect();
        if files.len() > NEWEST_FILES_WATCHED {
            files.select_nth_unstable_by_key(NEWEST_FILES_WATCHED, |file| Reverse(file.stamp.modified));
        }
        let may_grow =
            files.iter().enumerate().filter(|(rank, file)| *rank < NEWEST_FILES_WATCHED || file.role == Role::Live);
        let files = may_grow.map(|(_, file)| (file.path.clone(), file.stamp));
        Some(Self {
            watched: listing.folders.iter().cloned().chain(files).collect(),
            until: Instant::now() + listing.duration * REST_A_LISTING,
        })
    }

    pub fn lasts(&self) -> bool {
        let is_unchanged =
            |(path, stamp): &(PathBuf, Stamp)| path.metadata().is_ok_and(|now| Stamp::of(&now) == *stamp);
        Instant::now() < self.until && self.watched.iter().all(is_unchanged)
    }
}
