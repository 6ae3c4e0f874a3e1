//! The GPUs that a job's owner should ask for. They are no part of a [`Plan`](super::Plan), so no agent edits them:
//! nothing stops a job at that limit, and so nothing would show that a value was too small.

use super::Decision;
use super::job::Job;
use super::recommendation::{Amount, Basis, Recommendation};
use super::selection::JobAdvice;
use crate::model::abstention::Abstention;
use crate::model::resource::Resource;
use crate::model::rounding::{round_up, wall_step_minutes};
use crate::model::segment::Segment;
use crate::model::sizes::{Gpus, Requested};
use crate::model::update::Update;
use crate::model::words::counted;

/// A stated minimum that is up to this much above the advice is not worth changing.
const NEAR_ENOUGH: f64 = 1.25;

impl Decision {
    /// A value that is `None` stays as it was submitted.
    pub fn gpus(&self, job: &Job) -> Gpus {
        self.advice.as_ref().map_or_else(|_| Gpus::default(), |advice| changes(job, advice))
    }
}

impl Recommendation {
    /// On fewer GPUs a job cannot be slower than in proportion. Its time allows for that, within its owner's.
    pub(super) fn move_to_advised_gpus(&mut self, job: &Job) {
        self.gpus = self.advice.as_ref().map_or_else(|_| Gpus::default(), |advice| changes(job, advice));
        let Some((count, own_count)) = self.gpus.count.zip(job.requested.gpus) else { return };
        self.amounts[Resource::Gpus] = Some(Amount { value: count.into(), basis: Basis::Advised });
        if let Some(wall) = &mut self.amounts[Resource::WallTime] {
            let slowest = f64::from(wall.value) * f64::from(own_count) / f64::from(count);
            let most = job.requested.wall_minutes.unwrap_or(u32::MAX).max(wall.value);
            wall.value = round_up(slowest, wall_step_minutes(slowest)).min(most);
        }
    }

    pub fn changes_gpus(&self) -> bool {
        self.gpus != Gpus::default()
    }
}

fn changes(job: &Job, advice: &JobAdvice) -> Gpus {
    let update = &advice.update;
    let Some(advised) = update.sizes.gpus.filter(|_| !job.is_opted_out && job.is_known_kind) else {
        return Gpus::default();
    };
    // An owner who asks for more than the task's jobs did, even for a larger card, knows more than their records.
    let own_mb = job.requested.gpu_memory_mb;
    let wants_larger_card = own_mb > update.requested.gpu_memory_mb && own_mb > advised.min_memory_mb;
    if job.is_retry || wants_larger_card || !update.requested.covers(&job.requested) {
        return Gpus::default();
    }
    // The peak of a job with several cards may not be that of the fullest, so it lowers no minimum.
    let may_lower = job.requested.gpus == Some(1);
    let is_worth_stating = |mb: &u32| {
        own_mb.is_none_or(|own_mb| own_mb < *mb || (may_lower && f64::from(own_mb) > NEAR_ENOUGH * f64::from(*mb)))
    };
    let is_fewer = |count: &u16| *count > 0 && Some(*count) < job.requested.gpus;
    Gpus { count: advised.count.filter(is_fewer), min_memory_mb: advised.min_memory_mb.filter(is_worth_stating) }
}

/// For a job that has no segment. What jobs needed with another number of GPUs, or with none, says nothing about it,
/// not even that it needs more. An operator's pin is for every job of the task.
pub(super) fn withhold_if_count_differs(update: &mut Update, job: &Requested) {
    if update.requested.gpus == job.gpus {
        return;
    }
    let gpus = job.gpus.map_or("no GPU".into(), |count| counted(count, "GPU"));
    let reason = format!("too little is known of jobs with this request and {gpus}");
    (update.requested.gpus, update.requested.gpu_memory_mb) = (job.gpus, None);
    (update.sizes.gpus, update.sizes.withheld[Resource::Gpus]) = (None, None);
    update.reasons.gpus.clear();
    for resource in job.resources() {
        // A reason such as an operator's exclusion holds for these jobs too.
        if !update.is_part_pinned(resource) && (update.sizes.has(resource) || resource == Resource::Gpus) {
            update.sizes.withhold(resource, Abstention::TooFewJobs);
            update.sizes.withheld[resource] = Some(Abstention::TooFewJobs);
            update.reasons.of_mut(resource).clone_from(&reason);
        }
    }
    update.revise();
}

/// For a segment with another number of GPUs than the update's sentence is about.
pub(super) fn reason_of_segment(segment: &Segment) -> String {
    let Some(count) = segment.requested.gpus else { return String::new() };
    let jobs = format!("jobs with this request and {}", counted(count, "GPU"));
    match segment.sizes.why_none(Resource::Gpus) {
        None => format!("sized for {jobs}, of which {} have ended", segment.jobs),
        Some(Abstention::NotMeasured) => format!("the use of GPUs is not measured for {jobs}"),
        Some(_) => format!("too little is known of {jobs}"),
    }
}
