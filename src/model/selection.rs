//! The one function that finds a job's advice among the updates. The agent, the renderers,
//! `backtest` and `explain` all call it.

use std::borrow::Borrow;

use strum::IntoEnumIterator;
use wildmatch::WildMatch;

use super::control::matches;
use super::kin::{KinFamily, Relation, kin_of};
use super::resource::{PerResource, Resource};
use super::rounding::round_up;
use super::segment::Segment;
use super::sizes::{Requested, Sizes, Space};
use super::task::TaskKey;
use super::update::{JobCounts, Percentiles, Reasons, Update};

/// A ladder in shares of a request is rounded up to this, as other advice is by default.
const SHARE_STEP_MB: u32 = 50;

#[derive(Clone, Copy, Debug)]
pub struct JobFacts<'a> {
    pub task: &'a TaskKey,
    /// From `records.family`.
    pub family: Option<&'a TaskKey>,
    /// As submitted.
    pub requested: Requested,
    pub input_size: Option<f64>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct JobAdvice {
    /// For this job alone: it bears the job's own task, and has no segments. Nothing is to be
    /// lowered unless its `requested` covers the job's request.
    pub update: Update,
    /// The family whose evidence a part is from, where it is not the task's own.
    pub lenders: PerResource<Option<TaskKey>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NoAdvice {
    #[error("neither its task nor its kin have advice")]
    NoEvidence,
    #[error("too few jobs with its request and its size of input have ended")]
    NoneForSuchJobs,
    #[error("an operator's control keeps its task from the advice of its kin")]
    KeptFromKin,
}

/// `lookup` gives the update that is in force for a key.
pub fn advice_for_job<U: Borrow<Update>>(
    job: &JobFacts,
    mut lookup: impl FnMut(&TaskKey) -> Option<U>,
) -> Result<JobAdvice, NoAdvice> {
    let own = lookup(job.task).filter(|update| !update.borrow().is_empty());
    let mut why_none = if own.is_some() { NoAdvice::NoneForSuchJobs } else { NoAdvice::NoEvidence };
    let mut declined = PerResource::default();
    let mut advice = own.map(|update| {
        let update = narrowed(update.borrow(), job, &mut declined);
        JobAdvice { update, lenders: PerResource::default() }
    });
    // A user who asks for more than the task did has a reason, which its kin cannot know.
    let may_borrow = advice.as_ref().is_none_or(|advice| advice.update.requested.covers(&job.requested));

    for family in lenders_of(job).iter().filter(|_| may_borrow) {
        let lends_all = KinFamily::of(family.as_str()).is_some_and(|kin| kin.relation == Relation::Near);
        if !lends_all && advice.as_ref().is_some_and(|advice| advice.update.sizes.memory.is_some()) {
            break;
        }
        let Some(update) = lookup(family) else { continue };
        if is_barred(job.task, update.borrow()) {
            why_none = NoAdvice::KeptFromKin;
            break;
        }
        if let Some(offer) = offer(update.borrow(), family, job, &mut declined) {
            advice.get_or_insert_with(|| JobAdvice::blank(job, &offer)).borrow_missing_parts(&offer, family);
        }
    }

    let mut advice = advice.filter(|advice| !advice.update.sizes.is_empty()).ok_or(why_none)?;
    if advice.lenders != PerResource::default() {
        advice.update.revise();
    }
    Ok(advice)
}

/// Nearest first. A family that the site has named comes between the near and the far kin.
fn lenders_of(job: &JobFacts) -> Vec<TaskKey> {
    let mut families = kin_of(job.task);
    let is_near = |family: &&TaskKey| KinFamily::of(family.as_str()).is_some_and(|kin| kin.relation == Relation::Near);
    let num_near = families.iter().filter(is_near).count();
    families.splice(num_near..num_near, job.family.cloned());
    families
}

fn is_barred(task: &TaskKey, family: &Update) -> bool {
    family.kin.iter().flat_map(|kin| &kin.not_for).any(|pattern| matches(&WildMatch::new(pattern), task))
}

/// The update with the values of the job's segment, if it has one, and without segments. A part that
/// the update has for other jobs and not for this one is added to `declined`.
fn narrowed(update: &Update, job: &JobFacts, declined: &mut PerResource<bool>) -> Update {
    let mut narrowed = update.without_segments();
    let Some(segment) = segment_for(update, job) else { return narrowed };
    for resource in Resource::iter() {
        declined[resource] |= update.sizes.has(resource) && !segment.sizes.has(resource);
    }
    let inputs = segment.input_size.map(|range| format!(" and an input size {range}")).unwrap_or_default();
    narrowed.reasons = Reasons::from_fn(|resource| match segment.sizes.has(resource) {
        _ if segment.sizes.has_same_part(resource, &update.sizes) => update.reasons.of(resource).to_owned(),
        true => format!("sized for jobs with this request{inputs}, of which {} have ended", segment.jobs),
        false => format!("too little is known of jobs with this request{inputs}"),
    });
    (narrowed.requested, narrowed.sizes) = (segment.requested, segment.sizes.clone());
    narrowed.revise();
    narrowed
}

/// `None` where the top-level fields are the job's.
fn segment_for<'u>(update: &'u Update, job: &JobFacts) -> Option<&'u Segment> {
    let requests = update.segments.iter().map(|segment| segment.requested).chain([update.requested]);
    let closeness = |request: &Requested| {
        let amounts = [Resource::Memory, Resource::WallTime, Resource::Cores];
        let is_other = amounts.iter().any(|resource| request.amount(*resource) != job.requested.amount(*resource));
        (is_other, amounts.map(|resource| request.amount(resource).unwrap_or(u32::MAX)))
    };
    let request = requests.filter(|request| request.covers(&job.requested)).min_by_key(closeness)?;
    let of_request = || update.segments.iter().filter(|segment| segment.requested == request);
    let holds_input =
        |segment: &&Segment| segment.input_size.zip(job.input_size).is_some_and(|(range, size)| range.contains(size));
    of_request().find(holds_input).or_else(|| of_request().find(|segment| segment.input_size.is_none()))
}

/// What a family has for the job. `None` if its jobs asked for less. What those who know the job
/// better have `declined` to say, it does not say either.
fn offer(update: &Update, family: &TaskKey, job: &JobFacts, declined: &mut PerResource<bool>) -> Option<Update> {
    let mut offer = narrowed(update, job, declined);
    for resource in Resource::iter().filter(|resource| declined[*resource]) {
        offer.sizes.copy_part(resource, &Sizes::default());
    }
    if !offer.requested.covers(&job.requested) {
        return None;
    }
    let ladder_only = |memory: Space| Sizes {
        memory: Some(Space { request_mb: None, padding_mb: None, ..memory }),
        ..Sizes::default()
    };
    match KinFamily::of(family.as_str()).map(|kin| kin.relation) {
        Some(Relation::Near) => {
            offer.sizes.disk.take_if(|_| job.requested.disk_mb > offer.requested.disk_mb);
        }
        Some(Relation::Far) => {
            let (own_mb, stated_mb) = (job.requested.memory_mb?, offer.requested.memory_mb?);
            let share_of_own =
                |mb: &u32| round_up(f64::from(*mb) * f64::from(own_mb) / f64::from(stated_mb), SHARE_STEP_MB);
            let mut ladder_mb: Vec<u32> = offer.sizes.memory?.ladder_mb.iter().map(share_of_own).collect();
            ladder_mb.retain(|mb| *mb < own_mb);
            ladder_mb.dedup();
            if ladder_mb.is_empty() {
                return None;
            }
            ladder_mb.push(own_mb);
            offer.sizes = ladder_only(Space { ladder_mb, ..Space::default() });
        }
        // The tasks of a named family differ too much for anything that a retry does not make safe.
        None => offer.sizes = ladder_only(offer.sizes.memory?),
    }
    Some(offer)
}

impl JobAdvice {
    fn blank(job: &JobFacts, offer: &Update) -> Self {
        let update = Update {
            system: job.task.system(),
            task: job.task.task().to_owned(),
            sizes: Sizes::default(),
            jobs: JobCounts::default(),
            percentiles: Percentiles::default(),
            reasons: Reasons::from_fn(|_| "neither its task nor its kin have advice on this".into()),
            warnings: Vec::new(),
            kin: None,
            ..offer.clone()
        };
        Self { update, lenders: PerResource::default() }
    }

    fn borrow_missing_parts(&mut self, offer: &Update, family: &TaskKey) {
        for resource in Resource::iter() {
            let own = &mut self.update;
            if !offer.sizes.has(resource) || contradicts(own, &offer.sizes, resource) {
                continue;
            }
            if !own.sizes.has(resource) {
                own.sizes.copy_part(resource, &offer.sizes);
            } else if !borrow_single_request(&mut own.sizes, &offer.sizes, resource) {
                continue;
            }
            *own.reasons.of_mut(resource) = format!("borrowed from {family}: {}", offer.reasons.of(resource));
            own.expires_at = own.expires_at.min(offer.expires_at);
            self.lenders[resource] = Some(family.clone());
        }
    }
}

/// Whether the task's own few jobs already show that the offer is too small.
fn contradicts(own: &Update, offer: &Sizes, resource: Resource) -> bool {
    let longest_s = own.percentiles.wall_s.map(|spread| spread.max.0);
    let is_outlasted = resource == Resource::WallTime
        && offer.wall_time.is_some_and(|wall| longest_s > Some(60.0 * f64::from(wall.estimated_minutes)));
    is_outlasted || own.jobs.num_kills(resource) > 0
}

/// A task has a ladder of its own long before it has a single request. Returns whether it took one.
fn borrow_single_request(own: &mut Sizes, offer: &Sizes, resource: Resource) -> bool {
    let (Some(own), Some(offer)) = (own.space_mut(resource).and_then(Option::as_mut), offer.space(resource)) else {
        return false;
    };
    let is_taken =
        own.request_mb.is_none() && offer.request_mb.is_some() && offer.request_mb >= own.ladder_mb.first().copied();
    if is_taken {
        (own.request_mb, own.padding_mb) = (offer.request_mb, offer.padding_mb);
    }
    is_taken
}
