//! Why a part of the advice has no value.

use serde::{Deserialize, Serialize};
use strum::{EnumIter, IntoStaticStr};

/// The names are stored in updates, and are metric labels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, EnumIter, IntoStaticStr, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Abstention {
    TooFewJobs,
    /// Enough jobs have ended, and too few of them started long enough ago to be a fair sample.
    Unsettled,
    /// Too few jobs have ended, and the ladder rests on what running ones have used so far.
    StillRunning,
    TailUnknown,
    TooLong,
    AutomaticSplitting,
    NotParallel,
    NotInPolicy,
    Excluded,
    KinDisagree,
    /// Enough jobs have ended, and their readings are not peaks.
    NoPeaks,
    /// Enough jobs have ended, and their records give no figure that can be believed.
    NotMeasured,
    /// The need grows with the input, and no job has had so large a one.
    BeyondInputsSeen,
    /// The need grows with the input, so the segments hold the values. Only the written update says this.
    DependsOnInput,
    /// The task's edited jobs did worse than its others.
    WorseWhenEdited,
    /// An operator froze the task while it had no value.
    Frozen,
    /// An earlier release wrote the update and gave no reason, or a later one gave a new reason.
    #[serde(other)]
    Unstated,
}

impl Abstention {
    /// Whether nothing is wrong but that too few jobs have ended yet. Only such a gap may be filled from other jobs.
    pub fn is_lack_of_jobs(self) -> bool {
        matches!(self, Self::TooFewJobs | Self::Unsettled | Self::StillRunning)
    }
}
