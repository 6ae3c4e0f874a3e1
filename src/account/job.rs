//! What one job's record says of the values of ours that it ran under.

use strum::IntoEnumIterator;

use crate::model::resource::Resource::{self, Cores, Memory, WallTime};
use crate::model::sample::{Mark, Sample};

pub fn is_edited(job: &Sample) -> bool {
    Resource::iter().any(|resource| job.is_tuned(resource))
}

/// A person's removal says nothing about the job.
pub fn has_failed(job: &Sample) -> bool {
    !job.succeeded() && !job.has(Mark::StoppedByPerson)
}

/// Whether it started more than once, for any cause.
pub fn is_restarted(job: &Sample) -> bool {
    job.has(Mark::Restarted) || job.num_lost_attempts > 0 || job.num_lost_tuned_starts > 0
}

/// From its submission to the start of its last run, so lost starts count as waiting.
pub fn queue_wait_s(job: &Sample) -> Option<u32> {
    job.start_s.checked_sub(job.submit_s()?)
}

/// In any of its runs.
pub fn overran_our_time(job: &Sample) -> bool {
    job.overran_advice() || job.has(Mark::EvictedPastTunedTime)
}

/// The resource whose limit stopped the last run, if that limit was ours. A job that is stopped at its own request, or
/// above it, would have been stopped without us.
pub fn killed_at_our_limit(job: &Sample) -> Option<Resource> {
    let resource = Resource::iter().find(|resource| resource.has_killed(job) && job.is_tuned(*resource))?;
    let stopped_at = match resource {
        // No record gives the time limit of a run, so its length has to show which one applied.
        WallTime => job.used(WallTime).filter(|minutes| Some(*minutes) >= job.tuned(WallTime)),
        _ => job.granted(resource),
    };
    is_below_own(job, resource, stopped_at?).then_some(resource)
}

/// In any of its runs.
pub fn was_ever_stopped_at_our_limit(job: &Sample, resource: Resource) -> bool {
    let was_stopped_earlier = match resource {
        // The record does not say what a job was rescued from. If it was not memory or disk, it was time.
        WallTime => {
            let has_rerun = job.has(Mark::Rescued) && job.has(Mark::RerunAsSubmitted);
            has_rerun && Resource::SPACES.iter().all(|space| job.lost_at(*space).is_none())
        }
        _ => job.lost_at(resource).is_some() && is_lowered(job, resource),
    };
    (job.is_tuned(resource) && was_stopped_earlier) || killed_at_our_limit(job) == Some(resource)
}

/// What an edited job's last run kept from other jobs. `None` where that is simply what it asked for or was granted.
///
/// A lowered job in a large slot has freed nothing, so it still reserves the slot, up to its own request.
pub fn reserved_after_edit(job: &Sample, resource: Resource) -> Option<f64> {
    if !job.is_tuned(resource) {
        return None;
    }
    match resource {
        // A job that starts again asks for more than our time, and no record says how much.
        WallTime => job.tuned(WallTime).filter(|_| !is_restarted(job)),
        Cores => job.granted(Cores),
        _ => {
            let slot = job.provisioned(resource).zip(job.requested(resource)).map(|(slot, own)| slot.min(own));
            slot.into_iter().chain(job.granted(resource)).reduce(f64::max)
        }
    }
}

/// A shorter time can harm only a job that outlasts it, and more memory harms none.
pub(super) fn has_failed_under_our_values(job: &Sample) -> bool {
    let has_less = |resource: Resource| {
        job.is_tuned(resource) && job.granted(resource).is_some_and(|granted| is_below_own(job, resource, granted))
    };
    let has_outlasted_our_time = job.overran_advice() && is_lowered(job, WallTime) && !is_restarted(job);
    let was_stopped_at_own_limit = Resource::iter().any(|resource| resource.has_killed(job));
    has_failed(job) && !was_stopped_at_own_limit && (Resource::iter().any(has_less) || has_outlasted_our_time)
}

pub(super) fn memory_given_back_mb(job: &Sample) -> Option<f64> {
    let slot_mb = job.provisioned(Memory).filter(|_| job.is_tuned(Memory))?;
    Some((job.requested(Memory)? - slot_mb).max(0.0))
}

/// Memory that comes with more cores is no raise.
pub(super) fn memory_added_mb(job: &Sample) -> Option<f64> {
    let granted_mb = job.granted(Memory).filter(|_| job.is_tuned(Memory) && job.cores() <= job.requested_cores())?;
    Some((granted_mb - job.requested(Memory)?).max(0.0))
}

pub(super) fn minutes_given_back(job: &Sample) -> f64 {
    let our_minutes = reserved_after_edit(job, WallTime).filter(|_| !overran_our_time(job));
    job.requested(WallTime).zip(our_minutes).map_or(0.0, |(own, ours)| (own - ours).max(0.0))
}

/// No ad keeps the slots of earlier runs. This is the largest that one of them is known to have had.
pub(super) fn earlier_slot_mb(job: &Sample) -> Option<f64> {
    job.lost_at(Memory).or(job.tuned(Memory)).or_else(|| last_slot_mb(job))
}

pub(super) fn last_slot_mb(job: &Sample) -> Option<f64> {
    job.provisioned(Memory).or(job.granted(Memory)).or(job.requested(Memory))
}

/// An undo may have taken our value off the ad. Nearly all edits lower, so it then counts as lowered.
fn is_lowered(job: &Sample, resource: Resource) -> bool {
    job.is_tuned(resource) && job.tuned(resource).is_none_or(|ours| is_below_own(job, resource, ours))
}

fn is_below_own(job: &Sample, resource: Resource, amount: f64) -> bool {
    job.requested(resource).is_none_or(|own| amount < own)
}
