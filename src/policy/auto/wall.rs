//! Wall time: an estimate that at least 99% of jobs fit.

use super::settling::{Clocks, Settling};
use super::survival;
use crate::model::resource::Resource;
use crate::model::rounding::{round_up, wall_step_minutes};
use crate::model::sample::{Mark, Outcome};
use crate::model::sizes::WallTime;
use crate::policy::evidence::{Claim, Evidence, KILL_RAISE, Standing};
use crate::policy::steps::{quantile, quantile_of};
use crate::policy::{Abstention, Part, Task, Trail};

/// The share of jobs that the tail is aimed at, and the most that may be unaccounted for.
const AIMED_SHARE: f64 = 0.005;
const MAX_SHARE: f64 = 0.01 + 1e-9;
/// Up to this share, jobs that outlast every success raise the estimate. More of them withdraw it.
const MAX_STRAGGLER_SHARE: f64 = 0.05;
/// Enough settled jobs to place the p99.5. Older ones would only hide a change for the better.
const ERA_JOBS: usize = 1000;
/// Few enough that a change for the worse shows after three jobs.
const RECENT_JOBS: usize = 100;

pub struct WallAdvice {
    pub part: Part<WallTime>,
    /// What jobs need, whether or not it is advised.
    pub tail_minutes: Option<f64>,
}

pub fn advise(task: &Task, evidence: &[Evidence], clocks: &Clocks, trail: &mut Trail) -> WallAdvice {
    let successes: Vec<&Evidence> =
        evidence.iter().filter(|evidence| evidence.is_exact() && evidence.standing == Standing::Ended).collect();
    let settling = clocks.settling(successes.iter().map(|success| success.job));
    let is_unaccounted = |it: &&Evidence| it.standing == Standing::Silent && !settling.is_settled(it.job);
    let num_unaccounted = evidence.iter().filter(is_unaccounted).count();
    let sees_running_jobs = !task.jobs.running.is_empty()
        && !task.jobs.lost_track
        && num_unaccounted as f64 <= MAX_SHARE * successes.len().min(ERA_JOBS) as f64;
    match (Estimator { task, evidence, settling, sees_running_jobs }).need(&successes, trail) {
        Ok(need) => WallAdvice { part: bounded(task, &successes, &need, trail), tail_minutes: Some(need.tail_minutes) },
        Err(part) => WallAdvice { part, tail_minutes: None },
    }
}

struct Need {
    tail_minutes: f64,
    margin: f64,
    num_jobs: usize,
}

struct Estimator<'a> {
    task: &'a Task<'a>,
    evidence: &'a [Evidence<'a>],
    settling: Settling<'a>,
    /// Whether the snapshots account for the unfinished siblings of jobs that are not yet settled.
    sees_running_jobs: bool,
}

impl<'a> Estimator<'a> {
    fn need(&self, successes: &[&'a Evidence<'a>], trail: &mut Trail) -> Result<Need, Part<WallTime>> {
        let needed = self.task.config.needs(self.task.config.min_wall_jobs);
        if successes.len() < needed {
            return Err(Part::too_few(successes.len(), needed, "successes with a wall time"));
        }
        let unsettled = |found: usize| {
            let reason = format!(
                "too few settled jobs: {found} of {}, {needed} needed; the first jobs to finish are the short ones",
                successes.len()
            );
            Part::withheld(Abstention::Unsettled, reason)
        };

        let era_start_s = self.era_start_s(successes);
        let era: Vec<&Evidence> = successes.iter().copied().filter(|it| it.job.start_s >= era_start_s).collect();
        let cohort = self.fair_sample(&era, era_start_s, trail);
        if cohort.is_empty() {
            return Err(unsettled(0));
        }
        let mut durations: Vec<f64> = cohort.iter().map(|success| success.amount).collect();
        let longest_success = era.iter().chain(&cohort).map(|success| success.amount).fold(0.0, f64::max);
        // A failure a little later than every success shows how long a job can take, and no more than that.
        let is_slow_failure =
            |bound: &&Evidence| bound.job.outcome == Outcome::Failed && bound.amount <= KILL_RAISE * longest_success;
        let (slow_failures, bounds): (Vec<&Evidence>, Vec<&Evidence>) =
            self.lower_bounds(era_start_s, longest_success).into_iter().partition(is_slow_failure);
        durations.extend(slow_failures.iter().map(|failure| failure.amount));
        let tail =
            survival::tail(&mut durations, &mut bounds.iter().map(|it| it.amount).collect::<Vec<_>>(), AIMED_SHARE);
        if tail.share_beyond > MAX_STRAGGLER_SHARE {
            return Err(tail_unknown(&tail, &bounds));
        }
        // A tail that only the first few jobs have had the time to reach says little.
        let num_jobs = cohort.iter().filter(|success| self.age_minutes(success) >= tail.duration * 0.999).count();
        if num_jobs < needed {
            return Err(unsettled(num_jobs));
        }

        let mut note = |step: std::fmt::Arguments| trail.note(Resource::WallTime, step);
        let of_all = quantile_of(era.iter().map(|success| success.amount), 990).unwrap_or(0.0);
        let of_recent = recent_tail(era);
        note(format_args!(
            "with {} lower bounds, the tails are: p99.5 by Kaplan-Meier {:.1} min, p99 of all {of_all:.1}, \
             p98 of the last {RECENT_JOBS} started {of_recent:.1}",
            bounds.len(),
            tail.duration
        ));
        let mut tail_minutes = tail.duration.max(of_all).max(of_recent);
        if let Some(of_tuned) = self.tuned_tail() {
            note(format_args!("jobs overran our advice: p98 of the last {RECENT_JOBS} tuned is {of_tuned:.1} min"));
            tail_minutes = tail_minutes.max(of_tuned);
        }
        // The step up for stragglers is a margin already, so it does not widen the spread.
        let spread = spread(&durations, tail_minutes);
        if let Some(of_stragglers) = stragglers_tail(&tail, &bounds) {
            let percent = 100.0 * tail.share_beyond;
            note(format_args!("{percent:.1}% of jobs outlast every success, and are given {of_stragglers:.1} min"));
            tail_minutes = tail_minutes.max(of_stragglers);
        }

        let margin = 0.01 + (0.25 + 3.0 * spread) / (num_jobs as f64).sqrt();
        note(format_args!(
            "the largest of these is {tail_minutes:.1} min; a spread of {spread:.2} over {num_jobs} jobs adds a margin of {:.0}%",
            100.0 * margin
        ));
        Ok(Need { tail_minutes, margin, num_jobs })
    }

    fn with_standing(&self, standing: Standing) -> impl Iterator<Item = &'a Evidence<'a>> {
        self.evidence.iter().filter(move |evidence| evidence.standing == standing)
    }

    /// How long the job could have run by now.
    fn age_minutes(&self, success: &Evidence) -> f64 {
        let age_s = match self.sees_running_jobs {
            true => f64::from(self.task.jobs.clock_s - success.job.start_s),
            false => self.settling.clocks.age_s(success.job),
        };
        (age_s / 60.0 * success.factor).max(success.amount)
    }

    /// Jobs that started earlier are not needed. Cut by start, so as not to favour any length.
    fn era_start_s(&self, successes: &[&Evidence]) -> u32 {
        let settled = successes.iter().filter(|success| self.settling.is_settled(success.job));
        let mut starts: Vec<u32> = settled.map(|success| success.job.start_s).collect();
        let era_jobs = ERA_JOBS.max(self.task.config.needs(self.task.config.min_wall_jobs));
        starts.len().checked_sub(era_jobs).map_or(0, |index| *starts.select_nth_unstable(index).1)
    }

    /// The successes whose slower siblings are known too, because they have ended or are seen running.
    fn fair_sample(&self, era: &[&'a Evidence<'a>], era_start_s: u32, trail: &mut Trail) -> Vec<&'a Evidence<'a>> {
        let (jobs, is_settled) = (self.task.jobs, |evidence: &&Evidence| self.settling.is_settled(evidence.job));
        let mut cohort: Vec<&Evidence> =
            era.iter().copied().filter(|it| self.sees_running_jobs || is_settled(it)).collect();
        if era_start_s == 0 {
            cohort.extend(self.with_standing(Standing::Reserve).filter(|it| it.is_exact() && is_settled(it)));
        }
        let (num_running, num_jobs, horizon_minutes) =
            (jobs.running.len(), cohort.len(), self.settling.horizon_s / 60.0);
        let step = match self.sees_running_jobs {
            true => format_args!("snapshots show {num_running} running jobs, so all {num_jobs} successes count"),
            false => format_args!(
                "{num_jobs} successes are settled: they started over {horizon_minutes:.1} min before the newest records"
            ),
        };
        trail.note(Resource::WallTime, step);
        cohort
    }

    /// A job that failed sooner than some success did may have failed of anything, and is left out.
    fn lower_bounds(&self, era_start_s: u32, longest_success: f64) -> Vec<&'a Evidence<'a>> {
        let counts = |bound: &&Evidence| match (bound.standing, bound.claim) {
            (Standing::Running, _) => true,
            (Standing::Reserve, _) | (_, Claim::Exactly) => false,
            (Standing::Ended, Claim::AtLeast) => bound.job.start_s >= era_start_s && bound.amount > longest_success,
            _ => bound.job.start_s >= era_start_s,
        };
        self.evidence.iter().filter(counts).collect()
    }

    /// `None` unless the latest tuned jobs, failed ones included, overran more often than promised.
    fn tuned_tail(&self) -> Option<f64> {
        let is_tuned = |it: &&Evidence| it.standing == Standing::Ended && it.job.advised_wall_min.get().is_some();
        let tuned = self.evidence.iter().rev().filter(is_tuned).take(RECENT_JOBS);
        if tuned.clone().filter(|evidence| evidence.job.overran_advice()).count() <= 2 {
            return None;
        }
        quantile_of(tuned.map(|evidence| evidence.amount), 980)
    }
}

fn tail_unknown(tail: &survival::Tail, bounds: &[&Evidence]) -> Part<WallTime> {
    let beyond = || bounds.iter().filter(|bound| bound.amount >= tail.duration);
    let count = |outcome| beyond().filter(|bound| bound.job.outcome == outcome).count();
    let (num_running, num_killed) = (count(Outcome::Running), count(Outcome::TimeKilled));
    let reason = format!(
        "the tail is unknown: {:.1}% of jobs outlast the longest success, {:.0} min ({num_running} still running, \
         {num_killed} killed for time, {} others); it is known once such jobs succeed",
        100.0 * tail.share_beyond,
        tail.duration,
        beyond().count() - num_running - num_killed,
    );
    Part::withheld(Abstention::TailUnknown, reason)
}

/// Where too many jobs outlast every success: one step more than most of those have had.
fn stragglers_tail(tail: &survival::Tail, bounds: &[&Evidence]) -> Option<f64> {
    if tail.share_beyond <= MAX_SHARE {
        return None;
    }
    let stragglers = bounds.iter().map(|bound| bound.amount).filter(|minutes| *minutes >= tail.duration);
    let covered_per_mille = (1000.0 * (1.0 - AIMED_SHARE / tail.share_beyond)) as usize;
    Some(KILL_RAISE * quantile_of(stragglers, covered_per_mille)?)
}

/// By start, because among jobs that start together the last to *finish* are the longest.
fn recent_tail(mut era: Vec<&Evidence>) -> f64 {
    let first = era.len().saturating_sub(RECENT_JOBS);
    era.select_nth_unstable_by_key(first, |success| (success.job.start_s, success.job.job));
    quantile_of(era[first..].iter().map(|success| success.amount), 980).unwrap_or(0.0)
}

/// The largest of few jobs understates the tail, and more so the further it stands from the other
/// slow jobs. That spread is taken over the slowest tenth, or ten jobs, or half: a crowd of quick
/// jobs says nothing about the tail.
fn spread(sorted_minutes: &[f64], tail_minutes: f64) -> f64 {
    let num_slowest = (sorted_minutes.len() / 10).max(10).min(sorted_minutes.len() / 2);
    (tail_minutes / sorted_minutes[sorted_minutes.len() - 1 - num_slowest]).ln().max(0.0)
}

fn bounded(task: &Task, successes: &[&Evidence], need: &Need, trail: &mut Trail) -> Part<WallTime> {
    let (config, tail_minutes) = (task.config, need.tail_minutes);
    let has = |mark: Mark| successes.last().is_some_and(|success| success.job.has(mark));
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
    let cpu_work_hs06_s = tail_hs06(successes).map(|hs06| (f64::from(minutes) * 60.0 * hs06).round() as u64);
    Part::given(WallTime { cpu_work_hs06_s, ..task.wall_time(minutes) }, reason)
}

/// The score that turns the tail of wall time into the tail of work, to the next half point.
/// `None` unless most jobs have a score.
fn tail_hs06(successes: &[&Evidence]) -> Option<f64> {
    let scored = successes.iter().filter_map(|success| Some((success.amount, success.job.hs06()?)));
    let mut work: Vec<f64> = scored.clone().map(|(minutes, hs06)| minutes * hs06).collect();
    if 2 * work.len() < successes.len() {
        return None;
    }
    let hs06 = quantile(&mut work, 995)? / quantile_of(scored.map(|(minutes, _)| minutes), 995)?;
    Some(f64::from(round_up(2.0 * hs06, 1)) / 2.0)
}
