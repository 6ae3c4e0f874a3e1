//! What each job says about its task's needs, for every resource. The estimators see nothing else.
//!
//! | Job | Says |
//! |---|---|
//! | Succeeded, with a peak | An exact value |
//! | Succeeded, with a sample that may have missed the peak | A likely value, and at least that |
//! | Has a figure that its limit capped | Only that no less is known to be enough |
//! | Ended badly under our value, and did not fail as submitted | More than that value |
//! | Running | At least its age, and its memory and disk so far |
//! | Killed, held or evicted at a limit | More than its slot had |
//! | Failed or held for any other reason | At least what it had used |
//! | Stuck | Nothing |

use std::cell::LazyCell;

use super::steps::quantile_of;
use crate::model::amounts::ReadingKind;
use crate::model::resource::Resource;
use crate::model::sample::{Mark, Outcome, Sample};
use crate::window::Jobs;

/// A job is stuck if it keeps this share, or less, of the cores busy that the idlest tenth of its
/// successful siblings do.
const STUCK_SHARE: f64 = 0.1;
/// A job that was stopped needed more than it had. This is the one step up from there.
pub const KILL_RAISE: f64 = 1.5;
/// HTCondor's default step.
const SLOT_STEP_MB: f64 = 128.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Claim {
    Exactly,
    /// A success whose reading may have missed the peak. It can start a ladder, where a wrong guess costs one start.
    Likely,
    AtLeast,
    /// The job was stopped when it reached the amount.
    MoreThan,
}

/// Which part of the window a job is from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WindowPart {
    Reserve,
    Ended,
    Silent,
    Running,
}

#[derive(Clone, Copy, Debug)]
pub struct Evidence<'j> {
    pub claim: Claim,
    /// In the resource's unit, and as the kill counts it.
    pub amount: f64,
    /// What the job's own amount was multiplied by, to restate it for other cores or another input.
    pub factor: f64,
    pub part: WindowPart,
    /// For when and how it ran. Its amounts are not to be read again.
    pub job: &'j Sample,
}

impl Evidence<'_> {
    pub fn is_exact(&self) -> bool {
        self.claim == Claim::Exactly
    }

    pub fn is_of_success(&self) -> bool {
        matches!(self.claim, Claim::Exactly | Claim::Likely)
    }

    pub fn scaled(self, factor: f64) -> Self {
        Self { amount: self.amount * factor, factor: self.factor * factor, ..self }
    }

    /// The same, where it may raise an estimate and must not lower one.
    pub fn as_lower_bound(self) -> Self {
        if self.is_of_success() { Self { claim: Claim::AtLeast, ..self } } else { self }
    }
}

/// The reserve comes first, then the jobs that have ended in their order, then those that have not.
pub fn gather<'j>(jobs: &'j Jobs, resource: Resource, stuck: &StuckTest) -> Vec<Evidence<'j>> {
    let lists = [
        (WindowPart::Reserve, &jobs.reserve),
        (WindowPart::Ended, &jobs.finished),
        (WindowPart::Silent, &jobs.silent),
        (WindowPart::Running, &jobs.running),
    ];
    let largest_success = LazyCell::new(|| jobs.successes().filter_map(|job| job.enforced(resource)).reduce(f64::max));
    let mut evidence = Vec::new();
    for (part, list) in lists {
        for job in list {
            let said = match (resource, part) {
                _ if stuck.is_stuck(job) => None,
                // A snapshot that is up to date shows that its job is still running now.
                (Resource::WallTime, WindowPart::Running) => {
                    Some((Claim::AtLeast, f64::from(jobs.clock_s - job.start_s) / 60.0))
                }
                _ if resource.has_killed(job) => {
                    limit_met(job, resource, || *largest_success).map(|limit| (Claim::MoreThan, limit))
                }
                _ => claim_of(job, resource),
            };
            evidence.extend(said.map(|(claim, amount)| Evidence { claim, amount, factor: 1.0, part, job }));
        }
    }
    evidence
}

/// The amount at which a job was stopped.
fn limit_met(job: &Sample, resource: Resource, largest_success: impl Fn() -> Option<f64>) -> Option<f64> {
    let reached = job.enforced(resource);
    match (limit_of(job, resource), reached) {
        // A limit is checked now and then, so a job may have got past even the next step up.
        (Some(granted), _) => Some(granted.max(reached.unwrap_or(0.0) / KILL_RAISE)),
        (None, Some(minutes)) if resource == Resource::WallTime => Some(minutes),
        // The record names no limit, and a sample can miss the peak. The successes fitted that limit.
        (None, _) => reached.into_iter().chain(largest_success()).reduce(f64::max),
    }
}

/// Slots are cut in steps, and a job is stopped at the size of its slot: one that asks for 50 MB has 128. A far
/// larger slot is an old claim. There the job may as well have been stopped by a policy on its request, unless it
/// was seen to use more.
fn limit_of(job: &Sample, resource: Resource) -> Option<f64> {
    let (granted, provisioned) = (job.granted(resource), job.provisioned(resource));
    let Some((granted, provisioned)) = granted.zip(provisioned) else { return granted.or(provisioned) };
    let is_cut_for_it = provisioned <= granted + SLOT_STEP_MB;
    let has_outlived_its_request = job.enforced(resource).is_some_and(|reached| reached > KILL_RAISE * granted);
    Some(if is_cut_for_it || has_outlived_its_request { granted.max(provisioned) } else { granted })
}

/// The amount that an earlier run proved too small. A job that failed again as submitted proved nothing.
pub fn lost_at(job: &Sample, resource: Resource) -> Option<f64> {
    let has_failed_both_ways = job.has(Mark::RerunAsSubmitted) && job.outcome == Outcome::Failed;
    job.lost_at(resource).filter(|_| !has_failed_both_ways)
}

/// What a job says that was not stopped for this resource.
#[inline]
fn claim_of(job: &Sample, resource: Resource) -> Option<(Claim, f64)> {
    let claim = match job.reading(resource) {
        ReadingKind::Peak if job.succeeded() => Some(Claim::Exactly),
        ReadingKind::Sampled if job.succeeded() => Some(Claim::Likely),
        ReadingKind::Peak | ReadingKind::Sampled | ReadingKind::Capped => Some(Claim::AtLeast),
        ReadingKind::NotMeasured => None,
    };
    let of_last_run = claim.zip(job.enforced(resource));
    match lost_at(job, resource) {
        // The last run's readings do not show what stopped an earlier one.
        Some(lost_at) if of_last_run.is_none_or(|(_, reached)| reached <= lost_at) => Some((Claim::MoreThan, lost_at)),
        _ => of_last_run,
    }
}

/// Tells the jobs that more time would not have helped, by their own successful siblings.
pub struct StuckTest {
    /// `None` where no job can be stuck.
    max_cores_burnt: Option<f64>,
    longest_success_s: f64,
}

impl StuckTest {
    pub fn of(jobs: &Jobs) -> Self {
        let has_suspects = !jobs.running.is_empty() || jobs.finished.iter().any(|job| !job.succeeded());
        if !has_suspects && jobs.silent.is_empty() && jobs.reserve.is_empty() {
            return Self { max_cores_burnt: None, longest_success_s: 0.0 };
        }
        let idlest_tenth = quantile_of(jobs.successes().filter_map(Sample::cores_burnt), 100);
        Self {
            max_cores_burnt: idlest_tenth.map(|cores| STUCK_SHARE * cores),
            longest_success_s: jobs.successes().filter_map(|job| job.wall_s()).fold(0.0, f64::max),
        }
    }

    #[inline]
    pub fn is_stuck(&self, job: &Sample) -> bool {
        let is_overdue = match job.outcome {
            Outcome::TimeKilled => true,
            // A job's CPU time is reported late, and one that fails early has had no chance to use any.
            Outcome::Running | Outcome::Failed => job.wall_s() > Some(self.longest_success_s),
            Outcome::Succeeded | Outcome::MemoryKilled | Outcome::DiskKilled => false,
        };
        // A job that works on a GPU may need next to no CPU.
        is_overdue
            && job.requested_gpus().is_none()
            && job.cores_burnt().is_some_and(|cores| Some(cores) < self.max_cores_burnt)
    }
}
