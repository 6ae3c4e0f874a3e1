//! What one record says about one job.

use std::cmp::Ordering;

use strum::FromRepr;
use xxhash_rust::xxh3::xxh3_64;

use super::task::TaskKey;
use super::values::{Count, Measure, NameHash};

/// A later stage beats an earlier one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, FromRepr)]
pub enum Stage {
    Running,
    /// Still queued, after a run that was stopped. The sample describes that run.
    Held,
    #[default]
    Finished,
    /// The last word of a system that judges a job after it has ended, as CRAB and DIRAC do.
    Verdict,
}

/// Between two records of the same stage, the later variant stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, FromRepr)]
pub enum Outcome {
    Running,
    #[default]
    Succeeded,
    /// Failed, removed or held, for any other or an unknown reason.
    Failed,
    TimeKilled,
    MemoryKilled,
    DiskKilled,
}

/// A yes-or-no fact about a job. The numbers are stored in observations, so they never change.
#[derive(Clone, Copy, Debug)]
pub enum Mark {
    /// A retry or resubmission: someone may have raised its request on purpose.
    Retry = 1,
    /// The job is killed when it passes its requested wall time.
    WallIsLimit = 2,
    /// The memory kill looks at `enforced_mb` after the schedd has rounded it up.
    KillIsRounded = 4,
    /// Part of a CRAB task with automatic splitting.
    AutoSplit = 8,
    /// It ran, or first ran, with memory that jobsizer advised.
    MemoryTuned = 16,
    /// It ran, or first ran, with disk that jobsizer advised.
    DiskTuned = 32,
    /// Its owner asked jobsizer to leave it alone.
    OptedOut = 64,
    /// It was held under a value of jobsizer's, and the agent gave it its own request back.
    Rescued = 128,
    /// Its memory was read too seldom to give a peak, so `used_mb` is only a lower bound.
    MemoryIsNoPeak = 256,
}

/// Times are epoch seconds. "The run" is the job's last one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Sample {
    /// When the run ended. For a running job, its start plus its bucketed age.
    pub end_s: u32,
    pub start_s: u32,
    /// A hash of the job's id.
    pub job: u64,
    pub stage: Stage,
    pub outcome: Outcome,
    /// The sum of the job's [`Mark`]s.
    pub marks: u16,
    /// Of the run alone. For a running job, its bucketed age.
    pub wall_s: Measure,
    pub cpu_s: Measure,
    pub cores: Count,
    /// The peak that the job needed: PSS where it is known, else unrounded RSS.
    pub used_mb: Measure,
    /// The peak of the figure that the memory kill looks at, before any rounding.
    pub enforced_mb: Measure,
    /// HTCondor's rounded `MemoryUsage`, which Unified's rule reads.
    pub usage_mb: Measure,
    /// The memory that the run was allowed.
    pub granted_mb: Measure,
    /// As submitted, like the other requests.
    pub requested_mb: Measure,
    pub requested_wall_min: Measure,
    pub requested_cores: Count,
    /// jobsizer's estimate, if the job ran under one.
    pub advised_wall_min: Count,
    /// The machine's HS06 per core, in hundredths.
    pub centi_hs06: Count,
    pub site: Option<NameHash>,
    /// Earlier runs that were stopped at a memory or disk limit.
    pub num_lost_attempts: u8,
    /// The most memory that an earlier run was granted and stopped at.
    pub lost_at_mb: Measure,
    pub disk_used_mb: Measure,
    pub disk_granted_mb: Measure,
    pub disk_requested_mb: Measure,
    pub disk_lost_at_mb: Measure,
    /// In MB, or in whatever unit the site maps to it.
    pub input_size: Measure,
    /// The schedd or cluster whose clock the times are from.
    pub source: Option<NameHash>,
    /// Where the job is filed under a family: the task that it belongs to.
    pub member: Option<NameHash>,
}

impl Sample {
    pub fn has(&self, mark: Mark) -> bool {
        self.marks & mark as u16 != 0
    }

    pub fn succeeded(&self) -> bool {
        self.outcome == Outcome::Succeeded
    }

    pub fn hs06(&self) -> Option<f64> {
        self.centi_hs06.get().map(|hundredths| f64::from(hundredths) / 100.0)
    }

    /// The cores that the job kept busy, on average.
    pub fn cores_burnt(&self) -> Option<f64> {
        Some(self.cpu_s.get()? / self.wall_s.get()?)
    }

    pub fn overran_advice(&self) -> bool {
        match (self.advised_wall_min.get(), self.wall_s.get()) {
            (Some(advised_min), Some(wall_s)) => wall_s > f64::from(advised_min) * 60.0,
            _ => false,
        }
    }

    /// The job under its task, then under each of its families. Kin get no snapshots, which would
    /// be most of their cost.
    pub fn filings<'k>(
        &self,
        task: &'k TaskKey,
        family: Option<&'k TaskKey>,
        kin: &'k [TaskKey],
    ) -> impl Iterator<Item = (&'k TaskKey, Self)> {
        let kin = if self.stage == Stage::Running { &[] } else { kin };
        let in_family = || {
            // Two tasks' job ids must not collide there.
            let job = self.job ^ xxh3_64(task.as_str().as_bytes());
            Self { job, member: Some(NameHash::of(task.as_str())), ..*self }
        };
        std::iter::once((task, *self)).chain(family.into_iter().chain(kin).map(move |family| (family, in_family())))
    }

    /// Settles a conflict between two records of one job, whichever came first.
    pub fn precedence(&self, other: &Self) -> Ordering {
        self.stage.cmp(&other.stage).then_with(|| self.cmp(other))
    }
}
