//! A window as the policy sees it: one sample for each job, less what operators have excluded.

use foldhash::{HashMap, HashMapExt};

use super::Window;
use crate::config::WindowConfig;
use crate::records::sample::{Sample, age_bucket_s};

/// How late the next snapshot may be: two rounds of CMS's 12 minutes, and some.
const SNAPSHOT_GRACE_S: u32 = 1800;

/// Applied after eviction, so that reversing a control brings the same jobs back.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub sites: Vec<u32>,
    pub started_before_s: u32,
}

#[derive(Debug, Default)]
pub struct Jobs<'w> {
    pub clock_s: u32,
    /// The newest jobs, in the order in which they ended.
    pub finished: Vec<&'w Sample>,
    /// A random few of the older ones.
    pub reserve: Vec<&'w Sample>,
    /// Jobs whose snapshots are up to date.
    pub running: Vec<&'w Sample>,
    /// Jobs that were seen running and not heard of since.
    pub silent: Vec<&'w Sample>,
    /// The window was too small to tell which jobs are running.
    pub lost_track: bool,
    pub num_excluded: usize,
}

impl Window {
    pub fn jobs(&self, limits: &WindowConfig, filter: &Filter) -> Jobs<'_> {
        let reserve = || self.extras.iter().flat_map(|extras| extras.reserve.iter());
        let mut best: HashMap<u64, &Sample> = HashMap::with_capacity(self.newest.len());
        let mut has_conflicts = false;
        for sample in self.newest.iter().chain(reserve()) {
            let settle = |held: &mut _| {
                has_conflicts = true;
                *held = std::cmp::max_by(*held, sample, |a: &&Sample, b| a.precedence(b));
            };
            best.entry(sample.job).and_modify(settle).or_insert(sample);
        }
        let stands = |sample: &&Sample| !has_conflicts || std::ptr::eq(best[&sample.job], *sample);
        let mut jobs = Jobs {
            clock_s: self.clock_s,
            finished: self.newest.iter().filter(stands).collect(),
            reserve: reserve().filter(stands).collect(),
            ..Jobs::default()
        };

        if let Some(extras) = &self.extras {
            let is_fresh = |snapshot: &Sample| {
                let (_, renewed_by_s) = age_bucket_s(snapshot.end_s - snapshot.start_s);
                self.clock_s - snapshot.start_s <= renewed_by_s.saturating_add(SNAPSHOT_GRACE_S)
            };
            let is_full = self.newest.len() == limits.max_jobs;
            let forgotten_until_s = self.newest.front().filter(|_| is_full).map_or(0, |oldest| oldest.end_s);
            let is_capped = extras.running.len() == limits.max_running;
            jobs.lost_track = is_capped && extras.running.iter().next().is_some_and(is_fresh);
            for snapshot in extras.running.iter().filter(|snapshot| !best.contains_key(&snapshot.job)) {
                if snapshot.end_s <= forgotten_until_s {
                    // Its completion may have come and gone.
                    jobs.lost_track |= is_fresh(snapshot);
                } else if is_fresh(snapshot) {
                    jobs.running.push(snapshot);
                } else {
                    jobs.silent.push(snapshot);
                }
            }
        }

        if !filter.sites.is_empty() || filter.started_before_s > 0 {
            for list in [&mut jobs.finished, &mut jobs.reserve, &mut jobs.running, &mut jobs.silent] {
                let before = list.len();
                list.retain(|sample| sample.start_s >= filter.started_before_s && !filter.sites.contains(&sample.site));
                jobs.num_excluded += before - list.len();
            }
        }
        jobs
    }
}

impl<'w> Jobs<'w> {
    pub fn successes(&self) -> impl DoubleEndedIterator<Item = &'w Sample> + Clone {
        self.finished.iter().copied().filter(|sample| sample.succeeded())
    }
}
