//! Which jobs are a fair sample of their siblings.
//!
//! The first jobs to finish are the short ones. A job is *settled* once it started long enough ago,
//! by the clock of its own source, for a slow sibling to have finished too.

use std::collections::BTreeMap;

use crate::model::resource::Resource;
use crate::model::sample::Sample;
use crate::model::values::NameHash;
use crate::policy::Subject;
use crate::policy::evidence::Evidence;
use crate::policy::steps::quantile_of;
use crate::window::watermark::AwaitedWatermark;

/// A job is settled once a sibling this many times slower than the p99 would have finished too.
const SETTLING_FACTOR: f64 = 1.5;
/// Until a watermark vouches for them, this many of the newest records may be from a fast clock.
const MAX_SUSPECT_RECORDS: usize = 7;

/// For each source of a task's jobs, the time up to which every end is known.
pub struct Clocks {
    by_source: Vec<(NameHash, u32)>,
    /// For jobs whose source is not known.
    of_whole_task_s: u32,
    pub awaited: Vec<AwaitedWatermark>,
}

#[derive(Default)]
struct SourceJobs {
    ends_s: Vec<u32>,
    newest_start_s: u32,
    /// The longest that one of them may take.
    longest_s: f64,
}

impl Clocks {
    pub fn of(subject: &Subject) -> Self {
        let jobs = subject.jobs;
        let all = || jobs.finished.iter().chain(&jobs.running);
        let mut sources: BTreeMap<Option<NameHash>, SourceJobs> = BTreeMap::new();
        for job in all() {
            let source = sources.entry(job.source).or_default();
            let allowed_min =
                job.amounts.time.requested_min.get().unwrap_or(f64::MAX).min(subject.config.max_tuned_minutes.into());
            source.ends_s.push(job.end_s);
            source.newest_start_s = source.newest_start_s.max(job.start_s);
            source.longest_s =
                source.longest_s.max(60.0 * allowed_min).max(SETTLING_FACTOR * f64::from(job.end_s - job.start_s));
        }

        let mut clocks = Self { by_source: Vec::new(), of_whole_task_s: 0, awaited: Vec::new() };
        for (source, mut own) in sources {
            let Some(source) = source else {
                clocks.of_whole_task_s = newest_but_suspects_s(&mut all().map(|job| job.end_s).collect::<Vec<_>>());
                continue;
            };
            // The clock moves in two steps: to the newest record, and to when any sibling would have ended.
            let newest_s = own.ends_s.iter().copied().max().unwrap_or(0);
            let all_ended_s = own.newest_start_s.saturating_add(own.longest_s.ceil() as u32).max(newest_s);
            let mut clock_s = newest_but_suspects_s(&mut own.ends_s);
            for time_s in [newest_s, all_ended_s] {
                let step = AwaitedWatermark { source, time_s };
                if !subject.watermarks.has_reached(step) {
                    clocks.awaited.push(step);
                    break;
                }
                clock_s = time_s;
            }
            clocks.by_source.push((source, clock_s));
        }
        clocks
    }

    /// How long ago the job started, as far as its source has reported.
    #[inline]
    pub fn age_s(&self, job: &Sample) -> f64 {
        let clock_s = match job.source {
            None => self.of_whole_task_s,
            Some(source) => match self.by_source.binary_search_by_key(&source, |(known, _)| *known) {
                Ok(index) => self.by_source[index].1,
                // All of this source's jobs are old enough to have left the window.
                Err(_) => job.end_s,
            },
        };
        f64::from(clock_s) - f64::from(job.start_s)
    }

    /// For siblings of these jobs.
    pub fn settling<'e, 'j: 'e>(
        &self,
        successes: impl Iterator<Item = &'e Evidence<'j>>,
        resource: Resource,
    ) -> Settling<'_> {
        let mut settling = Settling { clocks: self, horizon_s: 0.0, is_time_restated: resource == Resource::WallTime };
        let walls_s = successes.filter_map(|it| Some(it.job.wall_s()? * settling.time_factor(it)));
        settling.horizon_s = SETTLING_FACTOR * quantile_of(walls_s, 990).unwrap_or(0.0);
        settling
    }
}

/// No more than a tenth of the records are suspected, so that a small task can settle too.
fn newest_but_suspects_s(ends_s: &mut [u32]) -> u32 {
    let num_suspects = MAX_SUSPECT_RECORDS.min(ends_s.len() / 10);
    *ends_s.select_nth_unstable(ends_s.len() - 1 - num_suspects).1
}

#[derive(Clone, Copy)]
pub struct Settling<'c> {
    pub clocks: &'c Clocks,
    pub horizon_s: f64,
    /// Whether the horizon is for the cores and the input that the evidence was restated for.
    is_time_restated: bool,
}

impl Settling<'_> {
    #[inline]
    pub fn is_settled(&self, evidence: &Evidence) -> bool {
        self.clocks.age_s(evidence.job) >= self.own_horizon_s(evidence)
    }

    /// A job with a small input need not wait for siblings with large ones.
    #[inline]
    pub fn own_horizon_s(&self, evidence: &Evidence) -> f64 {
        self.horizon_s / self.time_factor(evidence)
    }

    #[inline]
    fn time_factor(&self, evidence: &Evidence) -> f64 {
        if self.is_time_restated { evidence.factor } else { 1.0 }
    }
}
