//! The submitted request is part of what a job is, so a task's jobs are sized by what they asked for.

use std::cmp::Reverse;

use foldhash::HashMap;

use super::steps::quantile_by;
use crate::model::resource::Resource;
use crate::model::rounding::ceil_u32;
use crate::model::sample::{Mark, Outcome, Sample};
use crate::model::sizes::Requested;
use crate::model::values::{Count, Measure};
use crate::window::Jobs;

/// Each is at least one autocluster, and makes every update longer.
const MAX_CLASSES: usize = 6;
const RECENT_JOBS: usize = 100;
/// A request is in common use if this many of the recent jobs made it.
const MIN_RECENT_JOBS_IN_COMMON_USE: usize = RECENT_JOBS / 4;

/// What a job asked for. The order of the fields makes the one with fewer GPUs, and then less memory, the smaller.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SubmittedRequest {
    gpus: Count,
    memory_mb: Measure,
    wall_min: Measure,
    cores: Count,
}

impl SubmittedRequest {
    #[inline]
    pub fn of(job: &Sample) -> Self {
        Self {
            gpus: Count::rounded_up(job.amounts.gpus.requested.get()),
            memory_mb: job.amounts.memory.requested,
            wall_min: job.amounts.time.requested_min,
            cores: Count::rounded_up(job.amounts.cores.requested.get()),
        }
    }

    /// In every resource that both of them state. Jobs with another number of GPUs, or none, are of another kind.
    #[inline]
    pub fn is_at_least(&self, other: &Self) -> bool {
        fn is_no_less<T: PartialOrd>(own: Option<T>, other: Option<T>) -> bool {
            own.is_none() || own >= other
        }
        self.gpus == other.gpus
            && is_no_less(self.memory_mb.get(), other.memory_mb.get())
            && is_no_less(self.wall_min.get(), other.wall_min.get())
            && is_no_less(self.cores.get(), other.cores.get())
    }
}

/// How a job stands to a class.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Membership {
    Own,
    /// It may stand in where the class has too few jobs of its own.
    AskedForMore,
    /// Jobs like it are given the class's advice, so it may raise that advice, and never lower it.
    AskedForLess,
    /// It asked for more of one thing and less of another, or for another number of GPUs.
    Unrelated,
}

/// The requests that have enough evidence of their own. There is always one.
pub struct Classes {
    /// The first is the one that the top-level fields of an update are for.
    requests: Vec<SubmittedRequest>,
    /// Hardly two jobs ask for the same, so the one class stands for all that ask for as much.
    is_scattered: bool,
}

#[derive(Default)]
struct Use {
    num_jobs: usize,
    num_recent: usize,
    /// How many jobs have ended since its latest one.
    staleness: usize,
}

impl Classes {
    pub fn of(jobs: &Jobs, min_jobs: usize) -> Self {
        let uses = uses(jobs);
        let num_jobs: usize = uses.values().map(|used| used.num_jobs).sum();
        let mut enough: Vec<(SubmittedRequest, Use)> =
            uses.into_iter().filter(|(_, used)| used.num_jobs >= min_jobs).collect();
        let num_in_classes: usize = enough.iter().map(|(_, used)| used.num_jobs).sum();
        if 2 * num_in_classes <= num_jobs {
            return Self { requests: vec![request_that_enough_jobs_reach(jobs, min_jobs)], is_scattered: true };
        }
        enough.sort_unstable_by_key(|(_, used)| (Reverse(used.num_recent), used.staleness));
        enough.truncate(MAX_CLASSES);
        // An agent that reads only the top-level fields applies them to every job that asks for no
        // more, so they are for the smallest request in common use.
        let common = enough.iter().filter(|(_, used)| used.num_recent >= MIN_RECENT_JOBS_IN_COMMON_USE);
        let first = common.map(|(request, _)| *request).min().unwrap_or(enough[0].0);
        let mut requests: Vec<SubmittedRequest> = enough.into_iter().map(|(request, _)| request).collect();
        requests.sort_unstable_by_key(|request| (*request != first, *request));
        Self { requests, is_scattered: false }
    }

    pub fn requests(&self) -> &[SubmittedRequest] {
        &self.requests
    }

    #[inline]
    pub fn membership(&self, job: &Sample, class: &SubmittedRequest) -> Membership {
        let request = SubmittedRequest::of(job);
        if request == *class {
            Membership::Own
        } else if request.is_at_least(class) {
            // A retry was first submitted with less than it now asks for.
            let was_raised = job.has(Mark::Retry) && !self.requests.contains(&request);
            if self.is_scattered || was_raised { Membership::Own } else { Membership::AskedForMore }
        } else if class.is_at_least(&request) {
            Membership::AskedForLess
        } else {
            Membership::Unrelated
        }
    }

    /// A class as an update states it. Disk requests often follow the input, so they make no
    /// classes: the one given is what four in five of the class's jobs stay within.
    pub fn stated(&self, class: &SubmittedRequest, jobs: &Jobs, min_jobs: usize) -> Requested {
        let own = jobs.finished.iter().filter(|job| self.membership(job, class) == Membership::Own);
        let disk_mb = amount_that_enough_reach(own.clone(), Resource::Disk, min_jobs);
        Requested {
            wall_minutes: class.wall_min.get().map(ceil_u32),
            cores: class.cores.get(),
            memory_mb: class.memory_mb.get().map(ceil_u32),
            disk_mb: disk_mb.map(ceil_u32),
            gpus: class.gpus.get(),
            gpu_memory_mb: class.gpus.get().and_then(|_| usual_gpu_memory_mb(own)),
        }
    }
}

/// The median of the recent jobs, of which some may state none.
fn usual_gpu_memory_mb<'j>(jobs: impl DoubleEndedIterator<Item = &'j Sample>) -> Option<u32> {
    let mut stated: Vec<_> = jobs.rev().take(RECENT_JOBS).map(|job| Requested::of(job).gpu_memory_mb).collect();
    quantile_by(&mut stated, 500, Ord::cmp)?
}

/// A quick failure shows nothing about a request, and a retry's may have been raised.
fn speaks_for_its_request(job: &Sample) -> bool {
    job.outcome != Outcome::Failed && !job.has(Mark::Retry)
}

fn uses(jobs: &Jobs) -> HashMap<SubmittedRequest, Use> {
    let mut uses: HashMap<SubmittedRequest, Use> = HashMap::default();
    let newest_first = jobs.finished.iter().rev().filter(|job| speaks_for_its_request(job));
    for (staleness, job) in newest_first.enumerate() {
        let used = uses.entry(SubmittedRequest::of(job)).or_insert(Use { staleness, ..Use::default() });
        used.num_jobs += 1;
        used.num_recent += usize::from(staleness < RECENT_JOBS);
    }
    uses
}

fn request_that_enough_jobs_reach(jobs: &Jobs, min_jobs: usize) -> SubmittedRequest {
    let all = jobs.finished.iter().chain(&jobs.running);
    let mut gpu_counts: Vec<Count> = all.clone().map(|job| SubmittedRequest::of(job).gpus).collect();
    let gpus = quantile_by(&mut gpu_counts, 500, Ord::cmp).unwrap_or_default();
    let has_as_many_gpus = |job: &&Sample| job.requested_gpus() == gpus.get();
    let amount = |resource| {
        let speaking = jobs.finished.iter().filter(has_as_many_gpus).filter(|job| speaks_for_its_request(job));
        amount_that_enough_reach(speaking, resource, min_jobs)
            .or_else(|| amount_that_enough_reach(all.clone().filter(has_as_many_gpus), resource, usize::MAX))
    };
    SubmittedRequest {
        gpus,
        memory_mb: amount(Resource::Memory).into(),
        wall_min: amount(Resource::WallTime).into(),
        cores: Count::rounded_up(amount(Resource::Cores)),
    }
}

/// The largest request that a fifth of the jobs, and `min_jobs`, reach. Of fewer jobs, the smallest.
fn amount_that_enough_reach<'j>(
    jobs: impl Iterator<Item = &'j Sample>,
    resource: Resource,
    min_jobs: usize,
) -> Option<f64> {
    let mut amounts: Vec<f64> = jobs.filter_map(|job| job.requested(resource)).collect();
    if amounts.is_empty() {
        return None;
    }
    let index = amounts.len().saturating_sub(min_jobs.max(amounts.len() / 5));
    Some(*amounts.select_nth_unstable_by(index, f64::total_cmp).1)
}
