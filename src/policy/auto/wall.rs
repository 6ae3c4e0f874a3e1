//! Wall time: an estimate that at least 99% of jobs fit.

use super::scaling::Scaling;
use super::{Settled, is_stuck, survival};
use crate::model::resource::Resource;
use crate::model::rounding::{round_up, wall_step_minutes};
use crate::model::sample::{Mark, Outcome, Sample};
use crate::model::sizes::WallTime;
use crate::policy::steps::{quantile, quantile_of};
use crate::policy::{Abstention, Part, Task, Trail};

/// The share of jobs that the tail is aimed at, and the most that may be unaccounted for.
const AIMED_SHARE: f64 = 0.005;
const MAX_SHARE: f64 = 0.01 + 1e-9;
/// Enough settled jobs to place the p99.5. Older ones would only hide a change for the better.
const ERA_JOBS: usize = 1000;
/// Few enough that a change for the worse shows after three jobs.
const RECENT_JOBS: usize = 100;

/// Also returns the minutes that jobs need, whether or not they are advised.
pub fn advise(
    task: &Task,
    timed: &[&Sample],
    settled: Settled,
    scaling: &Scaling,
    trail: &mut Trail,
) -> (Part<WallTime>, Option<f64>) {
    let estimator = Estimator { task, settled, scaling };
    match estimator.need(timed, trail) {
        Ok(need) => (bounded(task, timed, &need, trail), Some(need.tail_minutes)),
        Err(part) => (part, None),
    }
}

struct Need {
    tail_minutes: f64,
    margin: f64,
    num_jobs: usize,
}

struct Estimator<'a> {
    task: &'a Task<'a>,
    settled: Settled,
    scaling: &'a Scaling,
}

impl Estimator<'_> {
    fn need(&self, timed: &[&Sample], trail: &mut Trail) -> Result<Need, Part<WallTime>> {
        let jobs = self.task.jobs;
        let mut note = |step: std::fmt::Arguments| trail.note(Resource::WallTime, step);
        let needed = self.task.config.needs(self.task.config.min_wall_jobs);
        if timed.len() < needed {
            return Err(Part::too_few(timed.len(), needed, "successes with a wall time"));
        }

        let era_start_s = self.era_start_s(timed);
        let era: Vec<&Sample> = timed.iter().copied().filter(|sample| sample.start_s >= era_start_s).collect();
        let sees_running_jobs = self.sees_running_jobs(era.len());
        let mut cohort: Vec<&Sample> =
            era.iter().copied().filter(|sample| sees_running_jobs || self.settled.contains(sample)).collect();
        if era_start_s == 0 {
            let is_usable =
                |sample: &&Sample| sample.succeeded() && sample.wall_s.get().is_some() && self.settled.contains(sample);
            cohort.extend(jobs.reserve.iter().filter(is_usable));
        }
        let horizon_minutes = self.settled.horizon_s / 60.0;
        if sees_running_jobs {
            note(format_args!(
                "snapshots show {} running jobs, so all {} successes count",
                jobs.running.len(),
                cohort.len()
            ));
        } else {
            note(format_args!(
                "{} successes are settled: they started over {horizon_minutes:.1} min before the newest record",
                cohort.len()
            ));
        }

        let mut durations: Vec<f64> = cohort.iter().map(|sample| self.minutes(sample)).collect();
        let (mut bounds, num_killed) = self.lower_bounds(era_start_s);
        note(format_args!("{} lower bounds, {num_killed} of them time kills", bounds.len()));
        let unsettled = |found: usize| {
            let reason = format!(
                "too few settled jobs: {found} of {}, {needed} needed; the first jobs to finish are the short ones",
                timed.len()
            );
            Part::withheld(Abstention::Unsettled, reason)
        };
        let (settled_tail, share) =
            survival::tail(&mut durations, &mut bounds, AIMED_SHARE).ok_or_else(|| unsettled(0))?;
        if share > MAX_SHARE {
            let reason = format!(
                "the tail is unknown: {:.1}% of jobs outlast the longest success, {settled_tail:.0} min ({} running, {num_killed} killed for time)",
                100.0 * share,
                jobs.running.len(),
            );
            return Err(Part::withheld(Abstention::TailUnknown, reason));
        }
        // A tail that only the first few jobs have had the time to reach says little.
        let num_jobs = cohort.iter().filter(|sample| self.age_minutes(sample) >= settled_tail * 0.999).count();
        if num_jobs < needed {
            return Err(unsettled(num_jobs));
        }

        let of_all = quantile_of(era.iter().map(|sample| self.minutes(sample)), 990).unwrap_or(0.0);
        let of_recent = self.recent_tail(era);
        let of_tuned = self.tuned_tail();
        note(format_args!(
            "tails: p99.5 by Kaplan-Meier {settled_tail:.1} min, p99 of all {of_all:.1}, p98 of the last {RECENT_JOBS} started {of_recent:.1}"
        ));
        if of_tuned > 0.0 {
            note(format_args!("jobs overran our advice: p98 of the last {RECENT_JOBS} tuned is {of_tuned:.1} min"));
        }
        let tail_minutes = settled_tail.max(of_all).max(of_recent).max(of_tuned);

        let (spread, margin) = margin(&durations, tail_minutes, num_jobs);
        note(format_args!(
            "the largest of these is {tail_minutes:.1} min; a spread of {spread:.2} over {num_jobs} jobs adds a margin of {:.0}%",
            100.0 * margin
        ));
        Ok(Need { tail_minutes, margin, num_jobs })
    }

    fn minutes(&self, sample: &Sample) -> f64 {
        self.scaling.wall_minutes(sample, sample.wall_s.get().unwrap_or(0.0), self.task.at_cores)
    }

    /// How long the job could have run by now.
    fn age_minutes(&self, sample: &Sample) -> f64 {
        let age_s = f64::from(self.task.jobs.clock_s - sample.start_s).max(sample.wall_s.get().unwrap_or(0.0));
        self.scaling.wall_minutes(sample, age_s, self.task.at_cores)
    }

    /// Jobs that started earlier are not needed. Cut by start, so as not to favour any length.
    fn era_start_s(&self, timed: &[&Sample]) -> u32 {
        let mut starts: Vec<u32> =
            timed.iter().filter(|sample| self.settled.contains(sample)).map(|sample| sample.start_s).collect();
        let era_jobs = ERA_JOBS.max(self.task.config.needs(self.task.config.min_wall_jobs));
        starts.len().checked_sub(era_jobs).map_or(0, |index| *starts.select_nth_unstable(index).1)
    }

    /// Whether the snapshots account for the unfinished siblings of jobs that are not yet settled.
    fn sees_running_jobs(&self, num_successes: usize) -> bool {
        let jobs = self.task.jobs;
        let num_unaccounted = jobs.silent.iter().filter(|sample| !self.settled.contains(sample)).count();
        !jobs.running.is_empty() && !jobs.lost_track && num_unaccounted as f64 <= MAX_SHARE * num_successes as f64
    }

    /// Running jobs count up to the task's clock, silent ones only up to the age that they reported.
    fn lower_bounds(&self, era_start_s: u32) -> (Vec<f64>, usize) {
        let jobs = self.task.jobs;
        let in_era = |sample: &&Sample| sample.start_s >= era_start_s;
        let killed = jobs
            .finished
            .iter()
            .filter(in_era)
            .filter(|sample| sample.outcome == Outcome::TimeKilled && !is_stuck(sample));
        let mut bounds: Vec<f64> = killed.map(|sample| self.minutes(sample)).collect();
        let num_killed = bounds.len();
        bounds.extend(jobs.running.iter().map(|sample| self.age_minutes(sample)));
        bounds.extend(jobs.silent.iter().filter(in_era).map(|sample| self.minutes(sample)));
        (bounds, num_killed)
    }

    /// By start, because among jobs that start together the last to *finish* are the longest.
    fn recent_tail(&self, mut era: Vec<&Sample>) -> f64 {
        let first = era.len().saturating_sub(RECENT_JOBS);
        era.select_nth_unstable_by_key(first, |sample| (sample.start_s, sample.job));
        quantile_of(era[first..].iter().map(|sample| self.minutes(sample)), 980).unwrap_or(0.0)
    }

    /// 0 unless the latest tuned jobs, failed ones included, overran more often than promised.
    fn tuned_tail(&self) -> f64 {
        let tuned = self
            .task
            .jobs
            .finished
            .iter()
            .rev()
            .filter(|sample| sample.advised_wall_min.get().is_some() && !is_stuck(sample));
        let tuned = tuned.take(RECENT_JOBS);
        if tuned.clone().filter(|sample| sample.overran_advice()).count() <= 2 {
            return 0.0;
        }
        quantile_of(tuned.map(|sample| self.minutes(sample)), 980).unwrap_or(0.0)
    }
}

/// The largest of few jobs understates the tail, and more so the further it stands from the other
/// slow jobs. That spread is taken over the slowest tenth, or ten jobs, or half: a crowd of quick
/// jobs says nothing about the tail. Returns the spread and the margin, both as shares.
fn margin(sorted_minutes: &[f64], tail_minutes: f64, num_jobs: usize) -> (f64, f64) {
    let num_slowest = (sorted_minutes.len() / 10).max(10).min(sorted_minutes.len() / 2);
    let spread = (tail_minutes / sorted_minutes[sorted_minutes.len() - 1 - num_slowest]).ln().max(0.0);
    (spread, 0.01 + (0.25 + 3.0 * spread) / (num_jobs as f64).sqrt())
}

fn bounded(task: &Task, timed: &[&Sample], need: &Need, trail: &mut Trail) -> Part<WallTime> {
    let (config, tail_minutes) = (task.config, need.tail_minutes);
    let has = |mark: Mark| timed.last().is_some_and(|sample| sample.has(mark));
    if has(Mark::AutoSplit) && !config.tune_automatic_splitting {
        return Part::withheld(Abstention::AutomaticSplitting, "CRAB's automatic splitting sets its own times");
    }
    if tail_minutes > config.max_wall_minutes.into() {
        let reason = format!(
            "does not fit: jobs need {tail_minutes:.0} min, and the pool's limit is {} min",
            config.max_wall_minutes
        );
        return Part::withheld(Abstention::TooLong, reason);
    }
    if tail_minutes > config.max_tuned_minutes.into() {
        let reason = format!(
            "left alone: jobs need {tail_minutes:.0} min, and tasks over {} min are not tuned",
            config.max_tuned_minutes
        );
        return Part::withheld(Abstention::TooLong, reason);
    }

    let padded_minutes = tail_minutes * (1.0 + need.margin);
    let rounded = round_up(padded_minutes, wall_step_minutes(padded_minutes));
    trail.note(Resource::WallTime, format_args!("{padded_minutes:.1} min rounds up to {rounded}"));
    // The margin alone raises no request, and nothing raises one that is also the kill limit.
    let request =
        task.requested.wall_minutes.filter(|minutes| has(Mark::WallIsLimit) || tail_minutes <= f64::from(*minutes));
    let minutes = rounded.min(request.unwrap_or(u32::MAX)).min(config.max_wall_minutes);
    let mut reason = format!(
        "99.5% of {} jobs take at most {tail_minutes:.1} min, plus a margin of {:.0}%",
        need.num_jobs,
        100.0 * need.margin
    );
    if minutes < rounded {
        reason += if request == Some(minutes) { "; held at the request" } else { "; held at the pool's limit" };
    }
    let cpu_work_hs06_s = tail_hs06(timed).map(|hs06| (f64::from(minutes) * 60.0 * hs06).round() as u64);
    Part::given(WallTime { cpu_work_hs06_s, ..task.wall_time(minutes) }, reason)
}

/// The score that turns the tail of wall time into the tail of work, to the next half point.
/// `None` unless most jobs have a score.
fn tail_hs06(timed: &[&Sample]) -> Option<f64> {
    let scored = timed.iter().filter_map(|sample| sample.wall_s.get().zip(sample.hs06()));
    let mut work: Vec<f64> = scored.clone().map(|(wall_s, hs06)| wall_s * hs06).collect();
    if 2 * work.len() < timed.len() {
        return None;
    }
    let hs06 = quantile(&mut work, 995)? / quantile_of(scored.map(|(wall_s, _)| wall_s), 995)?;
    Some(f64::from(round_up(2.0 * hs06, 1)) / 2.0)
}
