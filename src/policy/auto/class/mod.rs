//! Sizes the jobs of one request, by the rule that suits each resource: all of them together, and then by input size.

mod by_input;

use super::contest::{Contest, Rule};
use super::margin::{Aim, Errors};
use super::scaling::Scaling;
use super::slope::Slope;
use super::wall::WallAdvice;
use super::{TaskEvidence, cores, shift, space, wall};
use crate::model::resource::{PerResource, Resource};
use crate::model::sample::Sample;
use crate::model::segment::Segment;
use crate::model::sizes::{Space, WallTime};
use crate::policy::evidence::{Evidence, WindowPart};
use crate::policy::requests::{Membership, SubmittedRequest};
use crate::policy::{Advice, Part, Parts, Task, Trail};

const WIDER_REMARK: &str = "; jobs that asked for more are counted too";
const WHOLE_TASK_REMARK: &str = "; from the jobs of every request";
/// In a contest, a first rung is what nine jobs in ten fit.
const FIRST_RUNG_PER_MILLE: usize = 900;

pub struct SizedClass<'a> {
    task: Task<'a>,
    num_jobs: usize,
    parts: Parts,
    by_input: Vec<Segment>,
    warnings: Vec<String>,
}

impl<'a> SizedClass<'a> {
    pub fn of(whole_task: &'a TaskEvidence<'a>, class: &'a SubmittedRequest, trail: &mut Trail) -> Self {
        let sizer = ClassSizer::new(whole_task, class, trail);
        let mut shifts = PerResource::default();
        let evidence = PerResource::from_fn(|resource| {
            let mut evidence = sizer.evidence(resource, |membership| membership == Membership::Own);
            shifts[resource] = shift::remove_from(&mut evidence, resource);
            evidence
        });
        let (mut parts, choices) = sizer.parts(&evidence, trail);
        let by_input = sizer.by_input(&evidence, &choices, &parts.sizes(), trail);

        let mut warnings = Vec::new();
        let reasons = [(Resource::WallTime, &mut parts.wall_time.reason), (Resource::Memory, &mut parts.memory.reason)];
        for (resource, reason) in reasons {
            if let Some(warning) = shifts[resource].take() {
                reason.extend(["; ", warning.as_str()]);
                warnings.push(warning);
            }
        }
        Self { task: sizer.task, num_jobs: sizer.own_jobs().count(), parts, by_input, warnings }
    }

    pub fn into_advice(self) -> Advice {
        Advice { segments: self.by_input, warnings: self.warnings, ..Advice::of(&self.task, self.parts) }
    }

    pub fn into_segments(self) -> impl Iterator<Item = Segment> {
        let (requested, jobs) = (self.task.requested, self.num_jobs as u32);
        std::iter::once(Segment { requested, input_size: None, jobs, sizes: self.parts.sizes() }).chain(self.by_input)
    }
}

/// The rule that a resource is sized by.
#[derive(Default)]
struct Choice<'a> {
    follows_input: bool,
    /// The evidence of every request, where the rule learns from that.
    of_whole_task: Option<Vec<Evidence<'a>>>,
}

struct ClassSizer<'a> {
    whole_task: &'a TaskEvidence<'a>,
    class: &'a SubmittedRequest,
    task: Task<'a>,
    scaling: Scaling,
    slope: Option<Slope>,
    has_larger_siblings: bool,
}

impl<'a> ClassSizer<'a> {
    fn new(whole_task: &'a TaskEvidence<'a>, class: &'a SubmittedRequest, trail: &mut Trail) -> Self {
        let task = Task::new(whole_task.subject, whole_task.classes, class);
        // How a task scales is learnt from every job that asked for as much, on whatever cores.
        let successes = |resource| -> Vec<&Evidence> {
            let exact = whole_task.evidence[resource].iter().filter(|it| it.is_exact() && it.part == WindowPart::Ended);
            exact.filter(|it| SubmittedRequest::of(it.job).is_at_least(class)).collect()
        };
        let scaling = Scaling::fit(&task, &successes(Resource::WallTime), trail);
        let slope = Slope::fit(&task, &successes(Resource::Memory), trail);
        let is_larger = |job: &Sample| whole_task.classes.membership(job, class) == Membership::AskedForMore;
        Self { whole_task, class, task, scaling, slope, has_larger_siblings: task.jobs.finished.iter().any(is_larger) }
    }

    fn own_jobs(&self) -> impl Iterator<Item = &Sample> {
        self.task
            .jobs
            .finished
            .iter()
            .filter(|job| self.whole_task.classes.membership(job, self.class) == Membership::Own)
    }

    /// What the admitted jobs say, restated for the class's cores. Others that asked for less are lower bounds.
    fn evidence(&self, resource: Resource, is_admitted: impl Fn(Membership) -> bool) -> Vec<Evidence<'a>> {
        let mut chosen = Vec::with_capacity(self.whole_task.evidence[resource].len());
        for evidence in &self.whole_task.evidence[resource] {
            let evidence = match self.membership(evidence.job, resource) {
                membership if is_admitted(membership) => *evidence,
                Membership::AskedForLess => evidence.as_lower_bound(),
                _ => continue,
            };
            chosen.push(match (resource, &self.slope) {
                (Resource::WallTime, _) => evidence.scaled(self.scaling.wall_ratio(evidence.job, self.task.at_cores)),
                (Resource::Memory, Some(slope)) => slope.restate(evidence, &self.task),
                _ => evidence,
            });
        }
        chosen
    }

    fn membership(&self, job: &Sample, resource: Resource) -> Membership {
        let membership = self.whole_task.classes.membership(job, self.class);
        let asked_for_less_disk = || {
            let requests_mb = job.amounts.disk.requested.get().zip(self.task.requested.disk_mb);
            requests_mb.is_some_and(|(own_mb, stated_mb)| own_mb.ceil() < stated_mb.into())
        };
        if resource == Resource::Disk && membership == Membership::Own && asked_for_less_disk() {
            return Membership::AskedForLess;
        }
        membership
    }

    fn is_own(&self, evidence: &Evidence, resource: Resource) -> bool {
        self.membership(evidence.job, resource) == Membership::Own
    }

    fn parts(&self, own: &PerResource<Vec<Evidence<'a>>>, trail: &mut Trail) -> (Parts, PerResource<Choice<'a>>) {
        let mut choices = PerResource::<Choice>::default();
        let wall;
        (wall, choices[Resource::WallTime]) = self.chosen_wall_time(&own[Resource::WallTime], trail);
        let cores = cores::advise(&self.task, &self.scaling, wall.tail_minutes, trail);
        let mut space = |resource| {
            let (winner, _, all) = self.hold_contest(resource, &own[resource], trail);
            choices[resource] = Choice::of(winner, all);
            let mut part = self.space(&self.task, resource, &own[resource], trail);
            if let (Some(all), Ok(space)) = (&choices[resource].of_whole_task, &mut part.value)
                && let Ok(pooled) = self.space(&self.task, resource, all, &mut Trail::default()).value
            {
                space.ladder_mb = pooled.ladder_mb;
                part.reason += "; the ladder is from the jobs of every request";
            }
            self.or_wider_single_request(part, resource, || self.with_larger_siblings(resource))
        };
        let (memory, disk) = (space(Resource::Memory), space(Resource::Disk));
        let wall_time = self.or_wider_wall_time(wall.part, || self.with_larger_siblings(Resource::WallTime));
        (Parts { wall_time, cores, memory, disk, gpus: None }, choices)
    }

    /// Returns the winner, its stand-in, and the evidence of every request if either needs it.
    fn hold_contest(
        &self,
        resource: Resource,
        own: &[Evidence],
        trail: &mut Trail,
    ) -> (Rule, Option<Rule>, Vec<Evidence<'a>>) {
        let (config, of_task) = (self.task.config, &self.whole_task.evidence[resource]);
        // A request that has enough jobs for every part of its advice needs no others.
        let has_few_jobs = own.iter().filter(|it| it.is_of_success()).count() < config.needs(config.min_request_jobs);
        let has_others = || of_task.iter().any(|it| it.is_of_success() && !self.is_own(it, resource));
        let mut all = if has_few_jobs && has_others() { self.evidence(resource, |_| true) } else { Vec::new() };
        shift::remove_from(&mut all, resource);
        let others: Vec<Evidence> = all.iter().copied().filter(|it| !self.is_own(it, resource)).collect();
        if own.is_empty() {
            return (Rule::default(), None, all);
        }
        let fitting_per_mille = if resource == Resource::WallTime {
            Aim(config.max_overrun_share).fitting_per_mille()
        } else {
            FIRST_RUNG_PER_MILLE
        };
        let requested = self.task.requested.amount(resource);
        let verdict = Contest { resource, requested, fitting_per_mille, trail }.hold(own, &others);
        (verdict.winner, verdict.stand_in, all)
    }

    fn chosen_wall_time(&self, own: &[Evidence<'a>], trail: &mut Trail) -> (WallAdvice, Choice<'a>) {
        let (winner, stand_in, all) = self.hold_contest(Resource::WallTime, own, trail);
        let by_request = self.wall_time(own, trail);
        // What the request's own jobs rule out, no others can allow.
        let may_pool = by_request.part.lacks_jobs() || (winner.is_of_whole_task && by_request.part.value.is_ok());
        if let Some(rule) = stand_in.filter(|_| may_pool) {
            trail.note(Resource::WallTime, format_args!("{rule} is used; from the jobs of every request:"));
            let mut pooled = self.wall_time(&all, trail);
            if pooled.part.value.is_ok_and(|wall| self.is_lowering(Resource::WallTime, wall.estimated_minutes)) {
                pooled.part.reason += WHOLE_TASK_REMARK;
                return (pooled, Choice::of(rule, all));
            }
            // A few huge inputs may leave no one time for all jobs, and still one for each size.
            if rule.follows_input {
                return (by_request, Choice::of(rule, all));
            }
        }
        (by_request, Choice { follows_input: winner.follows_input && !winner.is_of_whole_task, of_whole_task: None })
    }

    fn errors(&self, evidence: &[Evidence]) -> Errors {
        wall::errors(&self.task, evidence, |it| self.is_own(it, Resource::WallTime), &self.whole_task.clocks)
    }

    fn wall_time(&self, evidence: &[Evidence], trail: &mut Trail) -> WallAdvice {
        wall::advise(&self.task, evidence, self.errors(evidence), &self.whole_task.clocks, trail)
    }

    fn space(&self, task: &Task, resource: Resource, evidence: &[Evidence], trail: &mut Trail) -> Part<Space> {
        let mut part = space::advise(task, resource, evidence, &self.whole_task.clocks, trail);
        if let (Resource::Memory, Ok(memory)) = (resource, &mut part.value) {
            memory.at_cores = self.task.at_cores;
            memory.per_core_mb = self.slope.map(|slope| slope.per_core_mb);
            memory.per_core_measured = self.slope.is_some_and(|slope| slope.is_measured);
        }
        part
    }

    /// Other jobs than the class's own may be of a larger kind, so they can lower a request and never raise it.
    fn is_lowering(&self, resource: Resource, amount: u32) -> bool {
        self.task.requested.amount(resource).is_none_or(|requested| amount < requested)
    }

    /// Where a wall time lacks only jobs, tries again with the `wider` evidence, if there is any.
    fn or_wider_wall_time(
        &self,
        own: Part<WallTime>,
        wider: impl FnOnce() -> Option<Vec<Evidence<'a>>>,
    ) -> Part<WallTime> {
        let Some(evidence) = own.lacks_jobs().then(wider).flatten() else { return own };
        let pooled = self.wall_time(&evidence, &mut Trail::default()).part;
        match pooled.value {
            Ok(wall) if self.is_lowering(Resource::WallTime, wall.estimated_minutes) => {
                Part::given(wall, pooled.reason + WIDER_REMARK)
            }
            _ => own,
        }
    }

    /// The same for a single request. A ladder of the jobs' own stays.
    fn or_wider_single_request(
        &self,
        own: Part<Space>,
        resource: Resource,
        wider: impl FnOnce() -> Option<Vec<Evidence<'a>>>,
    ) -> Part<Space> {
        let has_request = own.value.as_ref().is_ok_and(|space| space.request_mb.is_some());
        let Some(evidence) = (!has_request).then(wider).flatten() else { return own };
        let pooled = self.space(&self.task, resource, &evidence, &mut Trail::default());
        match pooled.value {
            Ok(space) if space.request_mb.is_some_and(|request_mb| self.is_lowering(resource, request_mb)) => {
                let ladder_mb = own.value.map_or_else(|_| space.ladder_mb.clone(), |own| own.ladder_mb);
                Part::given(Space { ladder_mb, ..space }, pooled.reason + WIDER_REMARK)
            }
            _ => own,
        }
    }

    fn with_larger_siblings(&self, resource: Resource) -> Option<Vec<Evidence<'a>>> {
        self.has_larger_siblings
            .then(|| self.evidence(resource, |it| matches!(it, Membership::Own | Membership::AskedForMore)))
    }
}

impl<'a> Choice<'a> {
    fn of(rule: Rule, of_whole_task: Vec<Evidence<'a>>) -> Self {
        Self { follows_input: rule.follows_input, of_whole_task: rule.is_of_whole_task.then_some(of_whole_task) }
    }
}
