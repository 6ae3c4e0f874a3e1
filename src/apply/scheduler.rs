//! What the agent's loop needs of a scheduler, and of the time.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::advice::KnownAdvice;
use super::findings::Findings;
use crate::model::resource::Resource;
use crate::runtime::clock;
use crate::runtime::stop::Stop;

pub trait Scheduler {
    /// Lists jobs, and works out the edit that each of them needs.
    fn list(&mut self, listing: Listing, advice: &KnownAdvice, now_s: i64) -> Result<Findings>;

    /// Changes those of `jobs` that are still as `edit` saw them, all at once or not at all. `jobs` are sorted.
    fn edit(&mut self, edit: &Edit, jobs: &[JobId]) -> Result<Outcome>;

    /// Writes to `jobs` without a look at their state, and so without a scan of the queue. Only for
    /// [inert](Change::is_inert) changes. Returns whether all were written; otherwise none was.
    fn annotate(&mut self, changes: &[Change], jobs: &[JobId]) -> Result<bool>;

    /// Those of `jobs` that are still queued and lack the values of `edit`.
    fn unedited(&mut self, edit: &Edit, jobs: &[JobId]) -> Result<Vec<JobId>>;

    /// Releases those of `jobs` that are still in `hold`, and were rescued during it.
    fn release(&mut self, hold: Hold, jobs: &[JobId]) -> Result<Outcome>;

    /// Has the jobs that these clusters are yet to make wait a moment for their edits.
    fn delay_new_jobs(&mut self, clusters: &BTreeSet<u32>, now_s: i64);

    /// Asks the pool to match now, if it has room for an edited job that waits. Returns the time for which it is not
    /// to be asked again.
    fn ask_for_matches(&mut self) -> Duration;

    /// Differs from one call to the next if the queue has changed. `None` if there is no cheap way to tell.
    fn queue_version(&mut self) -> Option<u128>;
}

pub trait Clock {
    /// Seconds since 1970. It may jump.
    fn now_s(&self) -> i64;

    /// Since some fixed moment. It never jumps.
    fn elapsed(&self) -> Duration;

    /// Returns whether the whole time passed without a request to stop.
    fn sleep(&self, duration: Duration) -> bool;
}

pub struct SystemClock {
    start: Instant,
    stop: Stop,
}

impl SystemClock {
    pub fn new(stop: Stop) -> Self {
        Self { start: Instant::now(), stop }
    }
}

impl Clock for SystemClock {
    fn now_s(&self) -> i64 {
        clock::now_s()
    }

    fn elapsed(&self) -> Duration {
        self.start.elapsed()
    }

    fn sleep(&self, duration: Duration) -> bool {
        self.stop.sleep(duration)
    }
}

/// Which jobs are listed, and what is done with them. Each listing rescues the jobs that need it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Listing {
    /// Every job: the idle ones are kept in step with the advice.
    Whole,
    /// The same for one job.
    One(JobId),
    /// The same for the jobs that were stopped or submitted since then.
    StoppedOrNew { since_s: i64 },
    /// The edited jobs that were stopped since then. No advice is applied.
    Stopped { since_s: i64 },
    /// Every edited job: the idle and the held ones get their own requests back.
    Undo,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct JobId {
    pub cluster: u32,
    pub process: u32,
}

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
    /// How often the job has been held, this time included.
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

/// Of one attribute. A value of `None` is no value.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Change {
    pub name: String,
    pub from: Option<String>,
    pub to: Option<String>,
    /// Nothing that bears on the job reads the attribute, until the rest of the edit is made.
    pub is_inert: bool,
    /// It only keeps the record of the other changes. Nobody but the agent writes such an attribute.
    pub is_bookkeeping: bool,
    /// An inert change of the same edit saves `from` under this name.
    pub saved_as: Option<String>,
    /// The change as a person would read it. `None` where it only keeps the record of the others.
    pub shown: Option<String>,
}

impl Edit {
    pub fn inert_changes(&self) -> Vec<Change> {
        self.changes.iter().filter(|change| change.is_inert).cloned().collect()
    }

    /// Whether the edit is made only where the job still has this change's `from`. The agent's record is compared only
    /// where nothing else changes.
    pub fn compares(&self, change: &Change) -> bool {
        !change.is_bookkeeping || self.changes.iter().all(|change| change.is_bookkeeping)
    }

    /// What is left to do once the inert changes are made. It has none of a task's own amounts, so a first edit is the
    /// same for most tasks, and an undo for all jobs that were submitted with the same requests.
    pub fn after_inert_changes(&self) -> Self {
        let live = self.changes.iter().filter(|change| !change.is_inert).map(|change| {
            let from = change.from.clone().filter(|_| change.saved_as.is_none() && self.compares(change));
            Change { from, shown: None, ..change.clone() }
        });
        Self { changes: live.collect(), advice: String::new(), ..*self }
    }
}

impl Change {
    pub fn reversed(&self) -> Self {
        Self { from: None, to: self.from.clone(), shown: None, ..self.clone() }
    }
}

/// What became of the jobs of one edit or release. The rest had changed since they were listed.
#[derive(Clone, Debug, Default)]
pub struct Outcome {
    pub num_done: usize,
    pub num_refused: usize,
    pub complaint: String,
}
