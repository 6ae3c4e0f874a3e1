//! What one record says about one job.

use std::cmp::Ordering;

use strum::FromRepr;
use xxhash_rust::xxh3::xxh3_64;

use super::amounts::{Amounts, ReadingKind, ReadingKinds};
use super::resource::Resource;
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
    /// The memory kill looks at the enforced memory after the schedd has rounded it up.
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
    /// The run was put back in the queue, and the job's next run has a record of its own. Its outcome is `Failed`,
    /// since it shows only what the job needs at least. It is counted neither as a job nor as a failure.
    Requeued = 256,
    /// It has no sandbox and asks for no retries, so it may not run twice.
    WorksInPlace = 512,
    /// It is of a kind that is never edited: interactive, or of any universe but vanilla and container.
    NeverEdited = 1024,
    /// It ended badly under a value of jobsizer's, and then ran again as it was submitted.
    RerunAsSubmitted = 2048,
    /// Its last run, which the sample describes, was under a value of jobsizer's.
    LastRunTuned = 4096,
    /// A person removed or held it, so its end says nothing about how it was sized.
    StoppedByPerson = 8192,
    /// It started more than once, for any cause.
    Restarted = 16_384,
    /// An earlier run outlasted the time that jobsizer had set, and was evicted.
    EvictedPastTunedTime = 32_768,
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
    /// 0 where the record does not say. Of two records of one run, this lets the fuller one stand.
    pub submit_s: u32,
    /// The sum of the job's [`Mark`]s.
    pub marks: u16,
    pub amounts: Amounts,
    /// Ask [`Sample::reading`], which also knows when there is no figure.
    pub readings: ReadingKinds,
    /// The machine's HS06 per core, in hundredths.
    pub centi_hs06: Count,
    pub site: Option<NameHash>,
    /// Earlier runs that were stopped at a memory or disk limit.
    pub num_lost_attempts: u8,
    /// Earlier runs that ended badly under a value of jobsizer's, at a limit or not.
    pub num_lost_tuned_starts: u8,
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

    pub fn mark_if(&mut self, mark: Mark, condition: bool) {
        self.marks |= if condition { mark as u16 } else { 0 };
    }

    pub fn submit_s(&self) -> Option<u32> {
        (self.submit_s > 0).then_some(self.submit_s)
    }

    #[inline]
    pub fn wall_s(&self) -> Option<f64> {
        self.amounts.time.used_s.get()
    }

    #[inline]
    pub fn cpu_s(&self) -> Option<f64> {
        self.amounts.cores.cpu_s.get()
    }

    /// The cores that the run was told to use.
    #[inline]
    pub fn cores(&self) -> Option<u16> {
        self.amounts.cores.granted.get().map(|cores| cores as u16)
    }

    #[inline]
    pub fn requested_cores(&self) -> Option<u16> {
        self.amounts.cores.requested.get().map(|cores| cores as u16)
    }

    /// A run that was requeued is not. Its job is counted by a later record.
    pub fn is_last_run(&self) -> bool {
        !self.has(Mark::Requeued)
    }

    /// Its memory is stated for each of this many.
    pub fn num_nodes(&self) -> f64 {
        self.amounts.shape.nodes.get().unwrap_or(1.0)
    }

    /// Whether several processes share its cores, so that these are no count of threads.
    pub fn has_ranks(&self) -> bool {
        self.amounts.shape.ranks.get().is_some()
    }

    /// A share of a card counts as one.
    #[inline]
    pub fn requested_gpus(&self) -> Option<u16> {
        Count::rounded_up(self.amounts.gpus.requested.get()).get()
    }

    /// What the run kept from other jobs, whether or not its use was measured.
    #[inline]
    pub fn gpu_hours(&self) -> Option<f64> {
        let gpus = &self.amounts.gpus;
        Some(gpus.granted.get().or(gpus.requested.get())? * self.wall_s()? / 3600.0)
    }

    /// The cores that the job kept busy, on average.
    #[inline]
    pub fn cores_burnt(&self) -> Option<f64> {
        Some(self.cpu_s()? / self.wall_s()?)
    }

    /// This and the next six are in the resource's unit. [`Amounts`] says what each means.
    #[inline]
    pub fn used(&self, resource: Resource) -> Option<f64> {
        resource.amounts_of(self).used
    }

    /// The figure that the kill looks at.
    #[inline]
    pub fn enforced(&self, resource: Resource) -> Option<f64> {
        let amounts = resource.amounts_of(self);
        amounts.enforced.or(amounts.used)
    }

    #[inline]
    pub fn requested(&self, resource: Resource) -> Option<f64> {
        resource.amounts_of(self).requested
    }

    /// It may be unknown for a job that [`is_tuned`](Self::is_tuned), as after an undo.
    #[inline]
    pub fn tuned(&self, resource: Resource) -> Option<f64> {
        resource.amounts_of(self).tuned
    }

    #[inline]
    pub fn granted(&self, resource: Resource) -> Option<f64> {
        resource.amounts_of(self).granted
    }

    #[inline]
    pub fn provisioned(&self, resource: Resource) -> Option<f64> {
        resource.amounts_of(self).provisioned
    }

    #[inline]
    pub fn lost_at(&self, resource: Resource) -> Option<f64> {
        resource.amounts_of(self).lost_at
    }

    /// What the figure of [`used`](Self::used) is worth.
    #[inline]
    pub fn reading(&self, resource: Resource) -> ReadingKind {
        if self.used(resource).is_some() { resource.reading_of(&self.readings) } else { ReadingKind::NotMeasured }
    }

    /// Whether the job ran, or first ran, with an amount that jobsizer advised.
    #[inline]
    pub fn is_tuned(&self, resource: Resource) -> bool {
        self.tuned(resource).is_some() || resource.entry().tuned_mark.is_some_and(|mark| self.has(mark))
    }

    pub fn overran_advice(&self) -> bool {
        match (self.tuned(Resource::WallTime), self.wall_s()) {
            (Some(advised_min), Some(wall_s)) => wall_s > advised_min * 60.0,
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
