//! Finds a job's advice among the updates: its task's, its segment's, and what its kin may lend.

use std::borrow::Borrow;

use strum::IntoEnumIterator;
use wildmatch::WildMatch;

use crate::model::abstention::Abstention;
use crate::model::control::matches;
use crate::model::kin::{KeyKind, Relation, kin_of};
use crate::model::resource::{PerResource, Resource};
use crate::model::rounding::round_up;
use crate::model::segment::Segment;
use crate::model::sizes::{Requested, Sizes, Space};
use crate::model::task::TaskKey;
use crate::model::update::{JobCounts, Percentiles, Reasons, Update, time_of};

/// A ladder in shares of a request is rounded up to this, as other advice is by default.
const SHARE_STEP_MB: u32 = 50;
/// The same step as the policy takes after a kill.
const STEP_ABOVE_OWN_JOBS: f64 = 1.5;

#[derive(Clone, Copy, Debug)]
pub(super) struct JobFacts<'a> {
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
    /// lowered unless its `requested` covers the job's request. It expires, and goes stale, with the
    /// first of the updates that it was made from.
    pub update: Update,
    /// The family whose evidence a part is from, where it is not the task's own.
    pub lenders: PerResource<Option<TaskKey>>,
    /// Whose each value is. Where the ladder is the task's own and the single request is borrowed, it is the latter's.
    origins: PerResource<Origin>,
}

/// Whose evidence, or word, a value is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Origin {
    #[default]
    Task,
    /// The task's jobs of the same request, or with a like input.
    Segment,
    /// A family of kin, or one from `records.family`.
    Kin,
    Pin,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NoAdvice {
    #[error("neither its task nor its kin have advice")]
    NoEvidence,
    #[error("too few jobs with its request and its size of input have ended")]
    NoneForSuchJobs,
    #[error("an operator's control or setting keeps its task from the advice of its kin")]
    KeptFromKin,
    /// With the reason for each resource. The update's `reasons` have them in words.
    #[error("what its task's jobs have shown allows no advice, not even that of its kin")]
    Withheld(PerResource<Option<Abstention>>),
}

impl NoAdvice {
    pub fn why(&self, resource: Resource) -> Abstention {
        match self {
            Self::NoEvidence | Self::NoneForSuchJobs | Self::KeptFromKin => Abstention::TooFewJobs,
            Self::Withheld(reasons) => reasons[resource].unwrap_or(Abstention::Unstated),
        }
    }
}

/// `lookup` gives the update of a key unless it has expired, even one that has no advice.
pub(super) fn advice_for_job<U: Borrow<Update>>(
    job: &JobFacts,
    mut lookup: impl FnMut(&TaskKey) -> Option<U>,
) -> Result<JobAdvice, NoAdvice> {
    let own = lookup(job.task);
    let inherited = if own.is_none() { pin_of_interpreter(job, &mut lookup) } else { None };
    let own = own.as_ref().map(Borrow::borrow).or(inherited.as_ref());
    let mut advice = own.map(|update| JobAdvice::of_task(update, job));
    let mut why_none = match own {
        Some(update) if !update.is_empty() => NoAdvice::NoneForSuchJobs,
        _ => NoAdvice::NoEvidence,
    };
    let mut gaps = Gaps::of(own, advice.as_ref(), job);

    // Kin have seen their jobs to the end, so a ladder of theirs is better than one from running jobs.
    let of_running_jobs = advice.as_mut().and_then(JobAdvice::take_ladder_of_running_jobs);
    let mut may_guess = true;

    for family in lenders_of(job) {
        let kind = KeyKind::of(&family);
        let has_memory = advice.as_ref().is_some_and(|advice| advice.update.sizes.memory.is_some());
        if gaps.are_closed() || (has_memory && kind != KeyKind::Kin(Relation::Near)) {
            break;
        }
        // A file holds updates that a topic does not, and they must make no difference.
        let Some(update) = lookup(&family).filter(|update| update.borrow().is_worth_publishing()) else { continue };
        let update = update.borrow();
        if update.barred_patterns().iter().any(|pattern| matches(&WildMatch::new(pattern), job.task)) {
            why_none = NoAdvice::KeptFromKin;
            break;
        }
        if update.sizes.why_none(Resource::Memory) == Some(Abstention::WorseWhenEdited) {
            let advice = advice.get_or_insert_with(|| JobAdvice::blank(job, update));
            advice.withhold_gaps(&gaps, update, &family);
            may_guess = false;
            break;
        }
        let narrowed = narrowed(update, job);
        gaps.close_those_withheld_from_the_job(update, &narrowed);
        if let Some(offer) = offer(narrowed, kind, job, &gaps) {
            advice.get_or_insert_with(|| JobAdvice::blank(job, &offer)).borrow_missing_parts(&offer, &family);
        }
    }

    let mut advice = advice.ok_or(why_none)?;
    if may_guess && advice.update.sizes.memory.is_none() {
        advice.update.sizes.memory = of_running_jobs;
    }
    let sizes = &advice.update.sizes;
    if sizes.is_empty() {
        let is_lack_of_jobs = Resource::iter().filter_map(|part| sizes.why_none(part)).all(Abstention::is_lack_of_jobs);
        return Err(if is_lack_of_jobs { why_none } else { NoAdvice::Withheld(sizes.withheld) });
    }
    if advice.lenders != PerResource::default() {
        advice.update.revise();
    }
    Ok(advice)
}

/// A pin on an interpreter holds for each of its scripts, even for one that has no update because it has never run.
fn pin_of_interpreter<U: Borrow<Update>>(
    job: &JobFacts,
    mut lookup: impl FnMut(&TaskKey) -> Option<U>,
) -> Option<Update> {
    let found = lookup(&job.task.without_script()?)?;
    let pin = Some(found.borrow()).filter(|update| update.is_pinned())?;
    let mut update = JobAdvice::blank(job, pin).update;
    (update.pinned, update.requested) = (pin.pinned, Requested { gpus: job.requested.gpus, ..Requested::default() });
    for resource in Resource::iter().filter(|resource| pin.is_part_pinned(*resource)) {
        update.sizes.copy_part(resource, &pin.sizes);
        *update.reasons.of_mut(resource) = pin.reasons.of(resource).to_owned();
    }
    update.revise();
    Some(update)
}

/// Nearest first. A family that the site has named comes between the near and the far kin.
fn lenders_of(job: &JobFacts) -> Vec<TaskKey> {
    let mut families = kin_of(job.task);
    let num_near = families.iter().filter(|family| KeyKind::of(family) == KeyKind::Kin(Relation::Near)).count();
    families.splice(num_near..num_near, job.family.cloned());
    families
}

/// For each part that kin may fill, the least that their value must be. The others are `None`.
struct Gaps(PerResource<Option<u32>>);

impl Gaps {
    fn of(task: Option<&Update>, advice: Option<&JobAdvice>, job: &JobFacts) -> Self {
        let Some((task, JobAdvice { update: own, .. })) = task.zip(advice) else {
            return Self(PerResource::from_fn(|_| Some(0)));
        };
        // A user who asks for more than the task's advice is for has a reason, which its kin cannot know.
        let asks_for_more = !task.is_empty() && !own.requested.covers(&job.requested);
        let mut gaps = Self(PerResource::from_fn(|resource| {
            let lacks_jobs = own.sizes.why_incomplete(resource).is_some_and(Abstention::is_lack_of_jobs);
            let is_open = lacks_jobs && !asks_for_more && own.jobs.num_kills(resource) == 0;
            is_open.then(|| own.borrow_at_least[resource].unwrap_or(0))
        }));
        gaps.close_those_withheld_from_the_job(task, own);
        gaps
    }

    /// An update may have a part for other jobs and none for this one, as when its input is larger than any seen.
    /// Families that are further away know less of the job, so they may not lend that part either.
    fn close_those_withheld_from_the_job(&mut self, whole: &Update, narrowed: &Update) {
        for resource in Resource::iter() {
            if whole.sizes.has(resource) && !narrowed.sizes.has(resource) {
                self.0[resource] = None;
            }
        }
    }

    fn are_closed(&self) -> bool {
        self.0 == PerResource::default()
    }

    /// Takes from `sizes` what fills no gap, and what the task's own jobs have shown to be too small.
    fn trim(&self, sizes: &mut Sizes, requested: &Requested) {
        for resource in Resource::iter() {
            let is_kept = self.0[resource].is_some_and(|least| match resource {
                Resource::WallTime => sizes.wall_time.is_some_and(|wall| wall.estimated_minutes >= least),
                Resource::Cores => sizes.cores.is_some_and(|cores| u32::from(cores.max) >= least),
                Resource::Gpus => false,
                Resource::Memory | Resource::Disk => {
                    let space = sizes.space_mut(resource).and_then(Option::as_mut);
                    space.is_some_and(|space| trim_space(space, least, requested.amount(resource)))
                }
            });
            if !is_kept {
                sizes.withhold(resource, Abstention::TooFewJobs);
            }
        }
    }
}

/// Drops the values below `least_mb`. Returns whether anything of use is left.
fn trim_space(space: &mut Space, least_mb: u32, requested_mb: Option<u32>) -> bool {
    if space.request_mb.is_some_and(|request_mb| request_mb < least_mb) {
        (space.request_mb, space.padding_mb) = (None, None);
    }
    let num_rungs = space.ladder_mb.len();
    space.ladder_mb.retain(|mb| *mb >= least_mb);
    let still_lowers = space.ladder_mb.first().zip(requested_mb).is_some_and(|(first_mb, own_mb)| *first_mb < own_mb);
    space.ladder_mb.len() == num_rungs || still_lowers || space.request_mb.is_some()
}

/// The update with the values of the job's segment, if it has one, and without segments.
fn narrowed(update: &Update, job: &JobFacts) -> Update {
    let mut narrowed = update.without_segments();
    let Some(segment) = segment_for(update, job) else {
        super::gpus::withhold_if_count_differs(&mut narrowed, &job.requested);
        return narrowed;
    };
    let inputs = segment.input_size.map(|range| format!(" and an input size {range}")).unwrap_or_default();
    narrowed.reasons = Reasons::from_fn(|resource| {
        if resource == Resource::Gpus && segment.requested.gpus != update.requested.gpus {
            super::gpus::reason_of_segment(segment)
        } else if has_same_reason(segment, update, resource) {
            update.reasons.of(resource).to_owned()
        } else if segment.sizes.has(resource) {
            format!("sized for jobs with this request{inputs}, of which {} have ended", segment.jobs)
        } else {
            format!("too little is known of jobs with this request{inputs}")
        }
    });
    (narrowed.requested, narrowed.sizes) = (segment.requested, segment.sizes.clone());
    narrowed.revise();
    narrowed
}

/// The top-level reason counts the jobs of the top-level request, so another request shares it only if it counts none.
fn has_same_reason(segment: &Segment, update: &Update, resource: Resource) -> bool {
    use Abstention::{AutomaticSplitting, Excluded, Frozen, NotInPolicy, NotParallel, WorseWhenEdited};
    let why_none = segment.sizes.why_none(resource).filter(|why| Some(*why) == update.sizes.why_none(resource));
    let counts_no_jobs = resource == Resource::Gpus
        || update.is_part_pinned(resource)
        || matches!(
            why_none,
            Some(AutomaticSplitting | Excluded | Frozen | NotInPolicy | NotParallel | WorseWhenEdited)
        );
    segment.sizes.has_same_part(resource, &update.sizes) && (segment.requested == update.requested || counts_no_jobs)
}

/// Of the requests that an update has values for, the one whose values a job gets that asks for `own`. `None` if it
/// asks for more than any.
pub fn request_with_advice(update: &Update, own: &Requested) -> Option<Requested> {
    let requests = update.segments.iter().map(|segment| segment.requested).chain([update.requested]);
    let closeness = |request: &Requested| {
        let amounts = [Resource::Memory, Resource::WallTime, Resource::Cores];
        let is_other = amounts.iter().any(|resource| request.amount(*resource) != own.amount(*resource));
        (is_other, amounts.map(|resource| request.amount(resource).unwrap_or(u32::MAX)))
    };
    requests.filter(|request| request.covers(own)).min_by_key(closeness)
}

/// `None` where the top-level fields are the job's.
fn segment_for<'u>(update: &'u Update, job: &JobFacts) -> Option<&'u Segment> {
    let request = request_with_advice(update, &job.requested)?;
    let of_request = || update.segments.iter().filter(|segment| segment.requested == request);
    let holds_input =
        |segment: &&Segment| segment.input_size.zip(job.input_size).is_some_and(|(range, size)| range.contains(size));
    of_request().find(holds_input).or_else(|| of_request().find(|segment| segment.input_size.is_none()))
}

/// What a family's update, narrowed to the job, has for the job's gaps. `None` if that is nothing.
fn offer(mut offer: Update, lender: KeyKind, job: &JobFacts, gaps: &Gaps) -> Option<Update> {
    if !offer.requested.covers(&job.requested) {
        return None;
    }
    let ladder_only = |memory: Space| Sizes {
        memory: Some(Space { request_mb: None, padding_mb: None, ..memory }),
        ..Sizes::none(Abstention::TooFewJobs)
    };
    match lender {
        KeyKind::Kin(Relation::Near) => {
            let usual_mb = offer.requested.disk_mb.unwrap_or(0);
            offer.sizes.disk.take_if(|_| job.requested.disk_mb.is_some_and(|own_mb| own_mb > usual_mb));
        }
        KeyKind::Kin(Relation::Far) => {
            let (own_mb, stated_mb) = (job.requested.memory_mb?, offer.requested.memory_mb?);
            let share_of_own =
                |mb: &u32| round_up(f64::from(*mb) * f64::from(own_mb) / f64::from(stated_mb), SHARE_STEP_MB);
            let mut ladder_mb: Vec<u32> = offer.sizes.memory?.ladder_mb.iter().map(share_of_own).collect();
            // Where the task's first jobs have outgrown the first rung, it moves to a step above them.
            if let Some(least_mb) = gaps.0[Resource::Memory].filter(|least_mb| ladder_mb.first() < Some(least_mb)) {
                let first_mb = round_up(STEP_ABOVE_OWN_JOBS * f64::from(least_mb), SHARE_STEP_MB);
                ladder_mb.retain(|mb| *mb > first_mb);
                ladder_mb.insert(0, first_mb);
            }
            ladder_mb.retain(|mb| *mb < own_mb);
            ladder_mb.dedup();
            if ladder_mb.is_empty() {
                return None;
            }
            ladder_mb.push(own_mb);
            offer.sizes = ladder_only(Space { ladder_mb, ..Space::default() });
        }
        // The tasks of a named family differ too much for anything that a retry does not make safe.
        KeyKind::NamedFamily | KeyKind::Task => offer.sizes = ladder_only(offer.sizes.memory?),
    }
    gaps.trim(&mut offer.sizes, &job.requested);
    (!offer.sizes.is_empty()).then_some(offer)
}

impl JobAdvice {
    /// Whose the value for `resource` is, or why there is none.
    pub fn origin(&self, resource: Resource) -> Result<Origin, Abstention> {
        self.update.sizes.why_none(resource).map_or(Ok(self.origins[resource]), Err)
    }

    fn of_task(whole: &Update, job: &JobFacts) -> Self {
        let update = narrowed(whole, job);
        let has_one_request = whole.segments.iter().all(|segment| segment.requested == whole.requested);
        let origins = PerResource::from_fn(|resource| {
            if whole.is_part_pinned(resource) {
                Origin::Pin
            } else if has_one_request && update.sizes.has_same_part(resource, &whole.sizes) {
                Origin::Task
            } else {
                Origin::Segment
            }
        });
        Self { update, lenders: PerResource::default(), origins }
    }

    fn take_ladder_of_running_jobs(&mut self) -> Option<Space> {
        let sizes = &mut self.update.sizes;
        let is_of_running_jobs = sizes.why_incomplete(Resource::Memory) == Some(Abstention::StillRunning);
        sizes.memory.take_if(|_| is_of_running_jobs)
    }

    /// For a task that has no update.
    fn blank(job: &JobFacts, family: &Update) -> Self {
        let update = Update {
            system: job.task.system(),
            task: job.task.task().to_owned(),
            pinned: PerResource::default(),
            borrow_at_least: PerResource::default(),
            sizes: Sizes::none(Abstention::TooFewJobs),
            jobs: JobCounts::default(),
            percentiles: Percentiles::default(),
            reasons: Reasons {
                gpus: String::new(),
                ..Reasons::from_fn(|_| "neither its task nor its kin have advice on this".into())
            },
            warnings: Vec::new(),
            not_for: Vec::new(),
            kin: None,
            ..family.without_segments()
        };
        Self { update, lenders: PerResource::default(), origins: PerResource::default() }
    }

    /// Gives the family's reason to the parts that would have been borrowed.
    fn withhold_gaps(&mut self, gaps: &Gaps, update: &Update, family: &TaskKey) {
        for resource in update.requested.resources() {
            if gaps.0[resource].is_some() && !self.update.sizes.has(resource) {
                self.update.sizes.copy_part(resource, &update.sizes);
                *self.update.reasons.of_mut(resource) =
                    format!("not borrowed from {family}: {}", update.reasons.of(resource));
            }
        }
    }

    fn borrow_missing_parts(&mut self, offer: &Update, family: &TaskKey) {
        let own = &mut self.update;
        if own.sizes.is_empty() {
            // All its values will be the family's, so its request and its times are too.
            (own.requested, own.as_of, own.fresh_until) = (offer.requested, offer.as_of, offer.fresh_until);
        }
        for resource in Resource::iter().filter(|resource| offer.sizes.has(*resource)) {
            if !own.sizes.has(resource) {
                own.sizes.copy_part(resource, &offer.sizes);
            } else if !borrow_single_request(&mut own.sizes, &offer.sizes, resource) {
                continue;
            }
            *own.reasons.of_mut(resource) = format!("borrowed from {family}: {}", offer.reasons.of(resource));
            own.fresh_until = Some(time_of(own.fresh_until_s().min(offer.fresh_until_s())));
            own.expires_at = own.expires_at.min(offer.expires_at);
            (self.lenders[resource], self.origins[resource]) = (Some(family.clone()), Origin::Kin);
        }
    }
}

/// A task has a ladder of its own long before it has a single request. Returns whether it took one.
fn borrow_single_request(own: &mut Sizes, offer: &Sizes, resource: Resource) -> bool {
    let (Some(space), Some(offer)) = (own.space_mut(resource).and_then(Option::as_mut), offer.space(resource)) else {
        return false;
    };
    let first_rung_mb = space.ladder_mb.first().copied().unwrap_or(0);
    if space.request_mb.is_some() || offer.request_mb.is_none_or(|request_mb| request_mb < first_rung_mb) {
        return false;
    }
    (space.request_mb, space.padding_mb) = (offer.request_mb, offer.padding_mb);
    own.withheld[resource] = None;
    true
}
