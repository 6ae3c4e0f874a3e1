//! One change to a group of queued jobs.

use super::ledger::Change;
use crate::model::resource::Resource;

pub const IDLE: u8 = 1;
pub const HELD: u8 = 5;

/// Edits are made in this order. Mending comes first: it is what an operator in a hurry waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Purpose {
    /// Restore, and release if the job is on hold.
    Rescue(Resource),
    Restore,
    Advise,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Hold {
    pub code: u32,
    /// The job's `NumHolds`.
    pub number: u32,
}

/// Changes to make if the job is still as it was seen.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Edit {
    pub purpose: Purpose,
    pub status: u8,
    pub num_starts: u32,
    /// The hold to release once the changes are made.
    pub release: Option<Hold>,
    pub changes: Vec<Change>,
    /// What the job has afterwards, in a few words. Empty for a restoration.
    pub advice: String,
}
