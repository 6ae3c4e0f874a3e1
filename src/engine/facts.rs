//! What the engine tells its owner to count.

use strum::IntoEnumIterator;

use super::damping::Cause;
use crate::account;
use crate::model::resource::Resource;
use crate::model::sample::Sample;
use crate::model::task::TaskKey;
use crate::policy::Abstention;
use crate::window::Window;

#[derive(Clone, Debug, PartialEq)]
pub enum Fact {
    /// A job has ended, or is held.
    RunEnded {
        job: Sample,
        /// An earlier record of the job showed it stopped at a limit of jobsizer's.
        was_seen_killed: bool,
    },
    /// A later record of its job has overtaken a snapshot, which need not be stored any longer.
    SnapshotObsolete {
        key: TaskKey,
        snapshot: Sample,
    },
    TasksEvicted(usize),
    /// An evaluation that a fresh observation caused left a part of the advice null.
    Abstained(Resource, Abstention),
    /// Such an evaluation gave a warning.
    Warned,
    /// With the time at which the first observation behind it was written, if one caused it.
    Published {
        cause: Cause,
        changed_at_ms: Option<i64>,
    },
}

impl Fact {
    /// `job` is in `window` already.
    pub(super) fn of_ended_run(job: &Sample, window: &Window) -> Self {
        let was_stopped =
            |record: &Sample| Resource::iter().any(|resource| account::was_ever_stopped_at_our_limit(record, resource));
        let was_seen_killed =
            was_stopped(job) && window.records_of(job.job).any(|record| record != *job && was_stopped(&record));
        Self::RunEnded { job: *job, was_seen_killed }
    }
}
