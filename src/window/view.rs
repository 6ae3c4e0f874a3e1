//! A window as the policy sees it: one sample for each job, less what operators have excluded.

use foldhash::{HashMap, HashSet};

use super::Window;
use crate::model::rounding::Bucket;
use crate::model::sample::Sample;
use crate::model::values::NameHash;
use crate::window::settings::WindowConfig;

/// How late the next snapshot may be: two rounds of CMS's 12 minutes, and some.
const SNAPSHOT_GRACE_S: u32 = 1800;

/// Applied after eviction, so that reversing a control brings the same jobs back.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub sites: Vec<NameHash>,
    pub started_before_s: u32,
}

impl Filter {
    fn keeps(&self, sample: &Sample) -> bool {
        sample.start_s >= self.started_before_s && !sample.site.is_some_and(|site| self.sites.contains(&site))
    }
}

#[derive(Debug, Default)]
pub struct Jobs {
    pub clock_s: u32,
    /// The newest jobs, in the order in which they ended.
    pub finished: Vec<Sample>,
    /// A random few of the older ones.
    pub reserve: Vec<Sample>,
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
        let ended: HashSet<u64> = jobs.finished.iter().chain(&jobs.reserve).map(|sample| sample.job).collect();
        if ended.len() < jobs.finished.len() + jobs.reserve.len() {
            jobs.settle_conflicts();
        }

        if let Some(extras) = &self.extras {
            let is_fresh = |snapshot: &Sample| {
                let renewed_by_s = Bucket::of(snapshot.end_s - snapshot.start_s).next;
                self.clock_s - snapshot.start_s <= renewed_by_s.saturating_add(SNAPSHOT_GRACE_S)
            };
            let is_full = self.newest.len() == limits.max_jobs;
            let forgotten_until_s = self.newest.oldest_end_s().filter(|_| is_full).unwrap_or(0);
            let is_capped = extras.running.len() == limits.max_running;
            jobs.lost_track = is_capped && extras.running.iter().next().is_some_and(is_fresh);
            for snapshot in extras.running.iter().filter(|snapshot| !ended.contains(&snapshot.job)) {
                if snapshot.end_s <= forgotten_until_s {
                    // Its completion may have come and gone.
                    jobs.lost_track |= is_fresh(snapshot);
                } else if is_fresh(snapshot) {
                    jobs.running.push(*snapshot);
                } else {
                    jobs.silent.push(*snapshot);
                }
            }
        }

        if !filter.sites.is_empty() || filter.started_before_s > 0 {
            for list in [&mut jobs.finished, &mut jobs.reserve, &mut jobs.running, &mut jobs.silent] {
                let before = list.len();
                list.retain(|sample| filter.keeps(sample));
                jobs.num_excluded += before - list.len();
            }
        }
        jobs
    }
}

impl Jobs {
    pub fn successes(&self) -> impl DoubleEndedIterator<Item = &Sample> + Clone {
        self.finished.iter().filter(|sample| sample.succeeded())
    }

    /// Of several records of one job, keeps the one that stands.
    fn settle_conflicts(&mut self) {
        let mut best: HashMap<u64, Sample> = HashMap::default();
        for sample in self.finished.iter().chain(&self.reserve) {
            let held = best.entry(sample.job).or_insert(*sample);
            *held = std::cmp::max_by(*held, *sample, Sample::precedence);
        }
        for list in [&mut self.finished, &mut self.reserve] {
            list.retain(|sample| best[&sample.job] == *sample);
        }
    }
}
