//! A task's jobs, grouped by the request whose advice they get. Every figure beside a value is of that group's jobs.

use std::collections::BTreeMap;

use super::measured::Measured;
use crate::model::resource::{PerResource, Resource};
use crate::model::sample::{Mark, Sample};
use crate::model::segment::InputRange;
use crate::model::sizes::Requested;
use crate::model::update::Update;
use crate::plan::recommendation::Recommendation;
use crate::plan::selection::request_with_advice;
use crate::policy::evidence::StuckTest;
use crate::report::changes::amount_of;
use crate::report::wording::{count, listed};
use crate::window::Jobs;

/// Disk requests often follow the input, so they tell no jobs apart.
const TELLING: [Resource; 4] = [Resource::Memory, Resource::WallTime, Resource::Cores, Resource::Gpus];

pub struct Group {
    pub requested: Requested,
    /// Those that have ended or are held.
    pub jobs: Vec<Sample>,
    pub measured: PerResource<Measured>,
    /// For a job of unknown input.
    pub request: Recommendation,
    /// By rising size. Empty unless needs follow the input.
    pub by_input: Vec<InputAdvice>,
    /// Its jobs ask for more than any request that has advice. `requested` is then the one that most of them made.
    pub asks_for_more: bool,
}

pub struct InputAdvice {
    pub range: InputRange,
    pub num_jobs: usize,
    pub request: Recommendation,
}

/// The first is for the update's own request, and is the only one that may have no jobs. `recommend` gets a request,
/// an input size, and the newest job of the group.
pub fn of(
    update: &Update,
    jobs: &Jobs,
    recommend: impl Fn(Requested, Option<f64>, Option<&Sample>) -> Recommendation,
) -> Vec<Group> {
    let mut requests = vec![update.requested];
    for segment in &update.segments {
        if !requests.contains(&segment.requested) {
            requests.push(segment.requested);
        }
    }
    let (members, mut others) = share_out(update, &requests, &jobs.finished);
    let stuck = StuckTest::of(jobs);
    let group = |requested: Requested, jobs: Vec<Sample>, asks_for_more: bool| {
        let segments = update.segments.iter().filter(|segment| segment.requested == requested);
        let of_range = |range: InputRange| InputAdvice {
            range,
            num_jobs: jobs.iter().filter(|job| job.input_size.get().is_some_and(|size| range.contains(size))).count(),
            request: recommend(requested, Some(range.typical_size()), jobs.last()),
        };
        Group {
            requested,
            measured: PerResource::from_fn(|resource| Measured::of(resource, &jobs, &stuck)),
            request: recommend(requested, None, jobs.last()),
            by_input: segments.filter_map(|segment| segment.input_size).map(of_range).collect(),
            asks_for_more,
            jobs,
        }
    };
    let with_jobs =
        requests.into_iter().zip(members).filter(|(request, jobs)| *request == update.requested || !jobs.is_empty());
    let mut groups: Vec<Group> = with_jobs.map(|(requested, jobs)| group(requested, jobs, false)).collect();
    // Jobs with different numbers of GPUs never share advice.
    others.sort_by_key(Sample::requested_gpus);
    for alike in others.chunk_by(|a, b| a.requested_gpus() == b.requested_gpus()) {
        groups.extend(most_common_request(alike).map(|requested| group(requested, alike.to_vec(), true)));
    }
    groups
}

/// The jobs of each of `requests`, and those that ask for more than any.
fn share_out(update: &Update, requests: &[Requested], jobs: &[Sample]) -> (Vec<Vec<Sample>>, Vec<Sample>) {
    let is_listed = |job: &&Sample| requests.iter().any(|request| is_same(request, &Requested::of(job)));
    // Where hardly two jobs ask for the same, one request stands for them all.
    let is_scattered = requests.len() == 1 && 2 * jobs.iter().filter(is_listed).count() <= jobs.len();
    let (mut members, mut others) = (vec![Vec::new(); requests.len()], Vec::new());
    for job in jobs {
        let own = Requested::of(job);
        let covering = request_with_advice(update, &own);
        // A retry was first submitted with less than it now asks for.
        let is_retry_of = |request: &Requested| job.has(Mark::Retry) && own.covers(request);
        let index = requests.iter().position(|request| Some(*request) == covering);
        match index.or_else(|| {
            requests.iter().position(|request| (is_scattered && request.gpus == own.gpus) || is_retry_of(request))
        }) {
            Some(index) => members[index].push(*job),
            None => others.push(*job),
        }
    }
    (members, others)
}

fn is_same(a: &Requested, b: &Requested) -> bool {
    TELLING.into_iter().all(|resource| a.amount(resource) == b.amount(resource))
}

/// Of equally common ones, that with the most memory.
fn most_common_request(jobs: &[Sample]) -> Option<Requested> {
    let mut counts: BTreeMap<_, (usize, Requested)> = BTreeMap::new();
    for requested in jobs.iter().map(Requested::of) {
        counts.entry(TELLING.map(|resource| requested.amount(resource))).or_insert((0, requested)).0 += 1;
    }
    counts.into_values().max_by_key(|(num_jobs, _)| *num_jobs).map(|(_, requested)| requested)
}

impl Group {
    /// "the 209 jobs that ask for 1,024 MB of memory and 2 cores".
    pub fn in_words(&self) -> String {
        let amount = |resource| Some(amount_of(resource, self.requested.amount(resource)?));
        let amounts = listed(&TELLING.into_iter().filter_map(amount).collect::<Vec<_>>());
        let are_alike = self.jobs.iter().all(|job| is_same(&self.requested, &Requested::of(job)));
        let (jobs, ending) = (count(self.jobs.len(), "job"), if self.jobs.len() == 1 { "s" } else { "" });
        match (amounts.is_empty(), are_alike, self.asks_for_more) {
            (true, _, _) => format!("the {jobs} that state{ending} no request"),
            (false, true, _) => format!("the {jobs} that ask{ending} for {amounts}"),
            (false, false, false) => format!("the {jobs} that ask{ending} for {amounts}, or share{ending} that advice"),
            (false, false, true) => format!("the {jobs} that ask for more than the others, such as {amounts}"),
        }
    }

    /// The range that holds `size` or, without one, the most jobs.
    pub fn input_advice(&self, size: Option<f64>) -> Option<&InputAdvice> {
        match size {
            Some(size) => self.by_input.iter().find(|advice| advice.range.contains(size)),
            None => self.by_input.iter().rev().max_by_key(|advice| advice.num_jobs),
        }
    }

    pub fn changes_anything(&self) -> bool {
        self.request.changes_anything() || self.by_input.iter().any(|advice| advice.request.changes_anything())
    }
}
