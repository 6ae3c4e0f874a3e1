//! A window as the policy sees it: one sample for each job, less what operators have excluded.

use foldhash::{HashMap, HashSet};

use super::Window;
use super::settings::WindowConfig;
use crate::model::rounding::Bucket;
use crate::model::sample::{Outcome, Sample, Stage};
use crate::model::values::NameHash;

/// How late the next snapshot may be: two rounds of CMS's 12 minutes, and some.
const SNAPSHOT_GRACE_S: u32 = 1800;

/// Applied after eviction, so that reversing a control brings the same jobs back.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub sites: Vec<NameHash>,
    pub started_before_s: u32,
    pub ended_after_s: Option<u32>,
}

impl Filter {
    fn keeps(&self, sample: &Sample) -> bool {
        sample.start_s >= self.started_before_s
            && self.ended_after_s.is_none_or(|after_s| sample.end_s <= after_s)
            && !sample.site.is_some_and(|site| self.sites.contains(&site))
    }
}

#[derive(Debug, Default)]
pub struct Jobs {
    pub clock_s: u32,
    /// The newest jobs that have ended or are held, in the order in which their last runs ended.
    pub finished: Vec<Sample>,
    /// A random few of the older ones.
    pub reserve: Vec<Sample>,
    /// Once the window is full, the successes that needed most. They may be in the other lists too.
    pub record_holders: Vec<Sample>,
    /// Successes whose id came again in a later run, which stands in their place. They are in no other list.
    pub superseded: Vec<Sample>,
    /// Jobs whose snapshots are up to date.
    pub running: Vec<Sample>,
    /// Jobs that were seen running and not heard of since.
    pub silent: Vec<Sample>,
    /// The window was too small to tell which jobs are running.
    pub lost_track: bool,
    pub num_excluded: usize,
}

impl Window {
    pub fn jobs(&self, limits: &WindowConfig, filter: &Filter) -> Jobs {
        let mut jobs =
            Jobs { clock_s: self.clock_s, finished: Vec::with_capacity(self.newest.len()), ..Jobs::default() };
        self.newest.iter().for_each(|sample| jobs.finished.push(sample));
        jobs.reserve.extend(self.extras.iter().flat_map(|extras| extras.reserve.iter()));
        let record_holders = self.extras.iter().flat_map(|extras| &extras.record_holders);
        jobs.record_holders.extend(record_holders.flat_map(|holders| holders.iter()).filter(|job| filter.keeps(job)));
        jobs.lost_track = self.may_have_dropped_a_fresh_snapshot(limits, &jobs.finished);
        jobs.release_those_running_again(self);

        let ended: HashSet<u64> = jobs.finished.iter().chain(&jobs.reserve).map(|sample| sample.job).collect();
        if ended.len() < jobs.finished.len() + jobs.reserve.len() {
            jobs.settle_conflicts();
            jobs.superseded.retain(|job| filter.keeps(job));
        }
        for snapshot in self.snapshots().filter(|snapshot| !ended.contains(&snapshot.job)) {
            let list = if self.is_fresh(&snapshot) { &mut jobs.running } else { &mut jobs.silent };
            list.push(snapshot);
        }

        for list in [&mut jobs.finished, &mut jobs.reserve, &mut jobs.running, &mut jobs.silent] {
            let num_before = list.len();
            list.retain(|sample| filter.keeps(sample));
            jobs.num_excluded += num_before - list.len();
        }
        jobs
    }

    fn snapshots(&self) -> impl Iterator<Item = Sample> {
        self.extras.iter().flat_map(|extras| extras.running.iter())
    }

    fn is_fresh(&self, snapshot: &Sample) -> bool {
        let renewed_at_age_s = Bucket::of(snapshot.end_s - snapshot.start_s).next;
        self.clock_s - snapshot.start_s <= renewed_at_age_s.saturating_add(SNAPSHOT_GRACE_S)
    }

    fn may_have_dropped_a_fresh_snapshot(&self, limits: &WindowConfig, finished: &[Sample]) -> bool {
        let (Some(oldest), Some(extras)) = (self.snapshots().next(), &self.extras) else { return false };
        let num_heard_of = extras.running.len() + self.newest.places_since(oldest.end_s).count();
        if num_heard_of >= limits.max_jobs.saturating_add(limits.max_running) && self.is_fresh(&oldest) {
            return true;
        }
        let Some(forgotten_until_s) = self.forgotten_until_s(limits) else { return false };
        // The time of a snapshot lags by up to the width of its age's bucket.
        let longest_s = finished.iter().copied().chain(self.snapshots()).map(|job| job.end_s - job.start_s).max();
        let longest = Bucket::of(longest_s.unwrap_or(0));
        self.clock_s - forgotten_until_s <= (longest.next - longest.lowest).saturating_add(SNAPSHOT_GRACE_S)
    }
}

impl Jobs {
    pub fn successes(&self) -> impl DoubleEndedIterator<Item = &Sample> + Clone {
        self.finished.iter().filter(|sample| sample.succeeded())
    }

    /// A hold at a limit stands until its job has ended. Any other gives way to a later snapshot.
    fn release_those_running_again(&mut self, window: &Window) {
        let Some(extras) = &window.extras else { return };
        let is_running_again = |job: &Sample| {
            job.stage == Stage::Held && job.outcome == Outcome::Failed && extras.running.get(job.job).is_some()
        };
        self.finished.retain(|job| !is_running_again(job));
        self.reserve.retain(|job| !is_running_again(job));
    }

    /// Of several records of one job, keeps the one that stands.
    fn settle_conflicts(&mut self) {
        let mut best: HashMap<u64, Sample> = HashMap::default();
        for sample in self.finished.iter().chain(&self.reserve) {
            let held = best.entry(sample.job).or_insert(*sample);
            *held = std::cmp::max_by(*held, *sample, Sample::precedence);
        }
        for list in [&mut self.finished, &mut self.reserve] {
            let overruled = list.extract_if(.., |sample| best[&sample.job] != *sample);
            self.superseded.extend(overruled.filter(|job| job.succeeded() && job.end_s < best[&job.job].start_s));
        }
    }
}
