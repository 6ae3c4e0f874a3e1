//! What the engine tells its owner to count.

use strum::IntoEnumIterator;

use super::damping::Cause;
use crate::model::resource::Resource;
use crate::model::sample::{Mark, Sample};
use crate::model::task::TaskKey;
use crate::policy::Abstention;
use crate::window::Window;

#[derive(Clone, Debug, PartialEq)]
pub enum Fact {
    /// A job that ran under advice has ended, or is held.
    TunedRunEnded {
        job: Sample,
        /// An earlier record of the job showed it held at a limit.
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
    pub(super) fn of_ended_run(job: &Sample, window: &Window) -> Option<Self> {
        if !Resource::iter().any(|resource| (resource.entry().is_tuned)(job)) {
            return None;
        }
        let is_kill = |record: &Sample| Resource::iter().any(|resource| resource.has_killed(record));
        let was_seen_killed = (is_kill(job) || job.has(Mark::Rescued))
            && window.records_of(job.job).any(|record| record != *job && is_kill(&record));
        Some(Self::TunedRunEnded { job: *job, was_seen_killed })
    }
}
