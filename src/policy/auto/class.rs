//! Sizes the jobs of one request: all of them together, and then by ranges of input size.

use super::input::{self, Needs};
use super::scaling::Scaling;
use super::slope::Slope;
use super::{Findings, cores, shift, space, wall};
use crate::model::resource::{PerResource, Resource};
use crate::model::sample::Sample;
use crate::model::segment::{InputRange, Segment};
use crate::model::sizes::{Sizes, Space, WallTime};
use crate::policy::evidence::{Evidence, Standing};
use crate::policy::requests::{Membership, Request};
use crate::policy::{Advice, Part, Parts, Task, Trail};

const ESTIMATED: [Resource; 3] = [Resource::WallTime, Resource::Memory, Resource::Disk];
const WIDER_REMARK: &str = "; jobs that asked for more are counted too";

pub struct SizedClass<'a> {
    task: Task<'a>,
    num_jobs: usize,
    parts: Parts,
    by_input: Vec<Segment>,
    warnings: Vec<String>,
}

impl<'a> SizedClass<'a> {
    pub fn of(findings: &'a Findings<'a>, class: &'a Request, trail: &mut Trail) -> Self {
        let sizer = ClassSizer::new(findings, class, trail);
        let mut shifts = PerResource::default();
        let evidence = PerResource::from_fn(|resource| {
            let mut evidence = sizer.evidence(resource, Membership::Own);
            shifts[resource] = shift::remove_from(&mut evidence, resource);
            evidence
        });
        let mut parts = sizer.parts(&evidence, trail);
        let by_input = sizer.by_input(&evidence, &parts.sizes(), trail);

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

struct ClassSizer<'a> {
    findings: &'a Findings<'a>,
    class: &'a Request,
    task: Task<'a>,
    scaling: Scaling,
    slope: Option<Slope>,
    has_larger_siblings: bool,
}

impl<'a> ClassSizer<'a> {
    fn new(findings: &'a Findings<'a>, class: &'a Request, trail: &mut Trail) -> Self {
        let task = Task::new(findings.subject, findings.classes, class);
        // How a task scales is learnt from every job that asked for as much, on whatever cores.
        let successes = |resource| -> Vec<&Evidence> {
            let exact = findings.evidence[resource].iter().filter(|it| it.is_exact() && it.standing == Standing::Ended);
            exact.filter(|it| Request::of(it.job).is_at_least(class)).collect()
        };
        let scaling = Scaling::fit(&task, &successes(Resource::WallTime), trail);
        let slope = Slope::fit(&task, &successes(Resource::Memory), trail);
        let is_larger = |job: &Sample| findings.classes.membership(job, class) == Membership::AskedForMore;
        Self { findings, class, task, scaling, slope, has_larger_siblings: task.jobs.finished.iter().any(is_larger) }
    }

    fn own_jobs(&self) -> impl Iterator<Item = &Sample> {
        self.task
            .jobs
            .finished
            .iter()
            .filter(|job| self.findings.classes.membership(job, self.class) == Membership::Own)
    }

    /// The class's own evidence and that of the jobs that are `admitted`, restated for the class's cores.
    fn evidence(&self, resource: Resource, admitted: Membership) -> Vec<Evidence<'a>> {
        let mut chosen = Vec::with_capacity(self.findings.evidence[resource].len());
        for evidence in &self.findings.evidence[resource] {
            let evidence = match self.membership(evidence.job, resource) {
                Membership::AskedForLess => evidence.as_lower_bound(),
                membership if membership == Membership::Own || membership == admitted => *evidence,
                _ => continue,
            };
            chosen.push(match (resource, &self.slope) {
                (Resource::WallTime, _) => evidence.scaled(self.scaling.wall_ratio(evidence.job, self.task.at_cores)),
                (Resource::Memory, Some(slope)) => slope.restate(evidence, self.task.at_cores),
                _ => evidence,
            });
        }
        chosen
    }

    fn membership(&self, job: &Sample, resource: Resource) -> Membership {
        let membership = self.findings.classes.membership(job, self.class);
        let asked_for_less_disk = || {
            let requests_mb = job.disk_requested_mb.get().zip(self.task.requested.disk_mb);
            requests_mb.is_some_and(|(own_mb, stated_mb)| own_mb.ceil() < stated_mb.into())
        };
        if resource == Resource::Disk && membership == Membership::Own && asked_for_less_disk() {
            return Membership::AskedForLess;
        }
        membership
    }

    fn parts(&self, evidence: &PerResource<Vec<Evidence>>, trail: &mut Trail) -> Parts {
        let wall = wall::advise(&self.task, &evidence[Resource::WallTime], &self.findings.clocks, trail);
        let cores = cores::advise(&self.task, &self.scaling, wall.tail_minutes, trail);
        let mut space = |resource| {
            let own = self.space(resource, &evidence[resource], trail);
            self.or_wider_single_request(own, resource, || self.with_larger_siblings(resource))
        };
        let (memory, disk) = (space(Resource::Memory), space(Resource::Disk));
        Parts {
            wall_time: self.or_wider_wall_time(wall.part, || self.with_larger_siblings(Resource::WallTime)),
            cores,
            memory,
            disk,
        }
    }

    fn wall_time(&self, evidence: &[Evidence]) -> Part<WallTime> {
        wall::advise(&self.task, evidence, &self.findings.clocks, &mut Trail::default()).part
    }

    fn space(&self, resource: Resource, evidence: &[Evidence], trail: &mut Trail) -> Part<Space> {
        let mut part = space::advise(&self.task, resource, evidence, &self.findings.clocks, trail);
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
        let pooled = self.wall_time(&evidence);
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
        let pooled = self.space(resource, &evidence, &mut Trail::default());
        match pooled.value {
            Ok(space) if space.request_mb.is_some_and(|request_mb| self.is_lowering(resource, request_mb)) => {
                let ladder_mb = own.value.map_or_else(|_| space.ladder_mb.clone(), |own| own.ladder_mb);
                Part::given(Space { ladder_mb, ..space }, pooled.reason + WIDER_REMARK)
            }
            _ => own,
        }
    }

    fn with_larger_siblings(&self, resource: Resource) -> Option<Vec<Evidence<'a>>> {
        self.has_larger_siblings.then(|| self.evidence(resource, Membership::AskedForMore))
    }

    /// Empty unless the input's size explains a need. A need that it does not explain is as in `whole`.
    fn by_input(&self, evidence: &PerResource<Vec<Evidence<'a>>>, whole: &Sizes, trail: &mut Trail) -> Vec<Segment> {
        let following = |resource| Needs::that_follow_the_input(&evidence[resource], resource);
        let all_needs: Vec<Needs> = ESTIMATED.into_iter().filter_map(following).collect();
        let ranges = input::ranges(&all_needs);
        for needs in all_needs.iter().filter(|_| !ranges.is_empty()) {
            let step =
                format_args!("the need grows with the input, so {} ranges of it are sized apart", ranges.len() - 1);
            trail.note(needs.resource, step);
        }
        let segment = |range: &InputRange| {
            let mut sizes = whole.clone();
            for needs in &all_needs {
                let (resource, evidence) = (needs.resource, &evidence[needs.resource]);
                let own = input::evidence_within(*range, evidence);
                let wider = || Some(needs.with_neighbours(*range, &ranges, evidence));
                match sizes.space_mut(resource) {
                    Some(space) => {
                        let own = self.space(resource, &own, &mut Trail::default());
                        *space = self.or_wider_single_request(own, resource, wider).value.ok();
                    }
                    None => sizes.wall_time = self.or_wider_wall_time(self.wall_time(&own), wider).value.ok(),
                }
            }
            let jobs = self.own_jobs().filter(|job| job.input_size.get().is_some_and(|size| range.contains(size)));
            Segment { requested: self.task.requested, input_size: Some(*range), jobs: jobs.count() as u32, sizes }
        };
        ranges.iter().map(segment).collect()
    }
}
