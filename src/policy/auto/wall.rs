//! Wall time: an estimate that no more jobs overrun than the aim allows.

use super::margin::{Aim, Errors};
use super::settling::{Clocks, Settling};
use super::survival;
use crate::model::resource::Resource;
use crate::model::rounding::{round_up, wall_step_minutes};
use crate::model::sample::{Mark, Outcome};
use crate::model::sizes::WallTime;
use crate::model::words::counted;
use crate::policy::evidence::{Claim, Evidence, KILL_RAISE, WindowPart};
use crate::policy::steps::{quantile, quantile_of};
use crate::policy::{Abstention, Part, Task, Trail};

/// Up to this share, jobs that outlast every success raise the estimate. More of them withdraw it.
const MAX_STRAGGLER_SHARE: f64 = 0.05;
/// A slow start delays a short job as much as a long one. So the margin is at least this share of the request, which
/// nobody misses, as long as that no more than doubles the time.
const FREE_SHARE_OF_REQUEST: f64 = 0.003;

pub struct WallAdvice {
    pub part: Part<WallTime>,
    /// What jobs need, whether or not it is advised.
    pub tail_minutes: Option<f64>,
}

/// The errors of this estimator on `evidence`. `is_judged` tells the jobs that the estimate is for.
pub fn errors(task: &Task, evidence: &[Evidence], is_judged: impl Fn(&Evidence) -> bool, clocks: &Clocks) -> Errors {
    let (config, aim) = (task.config, Aim(task.config.max_overrun_share));
    let successes = evidence.iter().rev().filter(|it| it.is_exact()).take(2 * aim.num_era_jobs());
    Errors::of(
        evidence,
        is_judged,
        aim,
        config.needs(config.min_wall_jobs),
        clocks.settling(successes, Resource::WallTime),
    )
}

pub fn advise(task: &Task, evidence: &[Evidence], errors: Errors, clocks: &Clocks, trail: &mut Trail) -> WallAdvice {
    let aim = Aim(task.config.max_overrun_share);
    let successes: Vec<&Evidence> =
        evidence.iter().filter(|evidence| evidence.is_exact() && evidence.part == WindowPart::Ended).collect();
    let settling = clocks.settling(successes.iter().copied(), Resource::WallTime);
    let is_unaccounted = |it: &&Evidence| it.part == WindowPart::Silent && !settling.is_settled(it);
    let num_unaccounted = evidence.iter().filter(is_unaccounted).count();
    let sees_running_jobs = !task.jobs.running.is_empty()
        && !task.jobs.lost_track
        && num_unaccounted as f64 <= aim.0 * successes.len().min(aim.num_era_jobs()) as f64;
    match (Estimator { task, aim, errors, evidence, settling, sees_running_jobs }).need(&successes, trail) {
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
    aim: Aim,
    errors: Errors,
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
        let tail = survival::tail(
            &mut durations,
            &mut bounds.iter().map(|it| it.amount).collect::<Vec<_>>(),
            self.aim.tail_share(),
        );
        if tail.share_beyond > MAX_STRAGGLER_SHARE.max(self.aim.0) {
            return Err(tail_unknown(&tail, &bounds));
        }
        // A tail that only the first few jobs have had the time to reach says little.
        let num_jobs = cohort.iter().filter(|success| self.age_minutes(success) >= tail.duration * 0.999).count();
        if num_jobs < needed {
            return Err(unsettled(num_jobs));
        }

        let of_successes = self.tail_of_successes(era, era_start_s, &tail, bounds.len(), trail);
        let nth_longest = |nth: usize| durations[durations.len() - 1 - nth];
        let for_few_jobs = self.aim.small_sample_margin(num_jobs, of_successes, nth_longest);
        let (jobs, percent) = (counted(num_jobs, "job"), 100.0 * for_few_jobs);
        trail.note(
            Resource::WallTime,
            format_args!("the largest is {of_successes:.1} min; that it rests on {jobs} adds {percent:.0}%"),
        );

        let mut tail_minutes = of_successes;
        if let Some(of_stragglers) = stragglers_tail(&tail, &bounds, self.aim) {
            let percent = 100.0 * tail.share_beyond;
            let step =
                format_args!("{percent:.1}% of jobs outlast every success, and are given {of_stragglers:.1} min");
            trail.note(Resource::WallTime, step);
            tail_minutes = tail_minutes.max(of_stragglers);
        }
        // The step up for stragglers answers to the same overruns as the errors do, so only the larger counts.
        let padded_minutes = tail_minutes.max(self.factor_for_errors(trail) * of_successes) * (1.0 + for_few_jobs);
        let padded_minutes = self.with_free_margin(tail_minutes, padded_minutes, trail);
        Ok(Need { tail_minutes, margin: padded_minutes / tail_minutes - 1.0, num_jobs })
    }

    fn tail_of_successes(
        &self,
        era: Vec<&Evidence>,
        era_start_s: u32,
        tail: &survival::Tail,
        num_bounds: usize,
        trail: &mut Trail,
    ) -> f64 {
        let mut note = |step: std::fmt::Arguments| trail.note(Resource::WallTime, step);
        let aim = self.aim;
        let of_all = quantile_of(era.iter().map(|success| success.amount), aim.fitting_per_mille());
        let (of_all, of_recent) = (of_all.unwrap_or(0.0), recent_tail(era, aim));
        note(format_args!(
            "the aim is that {} fit; with {}, the tails are: {:.1} min by Kaplan-Meier, {of_all:.1} of all successes, \
             {of_recent:.1} of the last {} started",
            percent_within(aim.0),
            counted(num_bounds, "lower bound"),
            tail.duration,
            aim.num_recent_jobs(),
        ));
        let mut of_successes = tail.duration.max(of_all).max(of_recent);
        if let Some(of_lesser) = self.tail_with_lesser_requests(era_start_s).filter(|minutes| *minutes > of_successes) {
            note(format_args!("jobs that asked for less raise the tail to {of_lesser:.1} min"));
            of_successes = of_lesser;
        }
        of_successes
    }

    fn factor_for_errors(&self, trail: &mut Trail) -> f64 {
        let Errors { num_judged, num_overran, factor } = self.errors;
        let (jobs, percent) = (counted(num_judged, "job"), 100.0 * (factor - 1.0));
        let step = format_args!(
            "replayed, this rule lets {num_overran} of {jobs} overrun; to keep to the aim adds {percent:.0}%"
        );
        trail.note(Resource::WallTime, step);
        factor
    }

    fn with_free_margin(&self, tail_minutes: f64, padded_minutes: f64, trail: &mut Trail) -> f64 {
        let free_minutes = FREE_SHARE_OF_REQUEST * f64::from(self.task.requested.wall_minutes.unwrap_or(0));
        let least_minutes = tail_minutes + free_minutes.min(tail_minutes);
        if least_minutes > padded_minutes {
            let step = format_args!("beside the request, a margin up to {least_minutes:.1} min costs next to nothing");
            trail.note(Resource::WallTime, step);
        }
        padded_minutes.max(least_minutes)
    }

    fn in_part(&self, part: WindowPart) -> impl Iterator<Item = &'a Evidence<'a>> {
        self.evidence.iter().filter(move |evidence| evidence.part == part)
    }

    /// Successes that asked for less count as durations, but only to raise the tail. `None` if there are none.
    fn tail_with_lesser_requests(&self, era_start_s: u32) -> Option<f64> {
        let successes =
            || self.in_part(WindowPart::Ended).filter(|it| it.job.succeeded() && it.job.start_s >= era_start_s);
        successes().find(|it| !it.is_exact())?;
        quantile_of(successes().map(|it| it.amount), 1000 - (1000.0 * self.aim.tail_share()) as usize)
    }

    /// How long the job could have run by now.
    fn age_minutes(&self, success: &Evidence) -> f64 {
        let age_s = if self.sees_running_jobs {
            f64::from(self.task.jobs.clock_s - success.job.start_s)
        } else {
            self.settling.clocks.age_s(success.job)
        };
        (age_s / 60.0 * success.factor).max(success.amount)
    }

    /// Jobs that started earlier are not needed. Cut by start, so as not to favour any length.
    fn era_start_s(&self, successes: &[&Evidence]) -> u32 {
        let settled = successes.iter().filter(|success| self.settling.is_settled(success));
        let mut starts: Vec<u32> = settled.map(|success| success.job.start_s).collect();
        let era_jobs = self.aim.num_era_jobs().max(self.task.config.needs(self.task.config.min_wall_jobs));
        starts.len().checked_sub(era_jobs).map_or(0, |index| *starts.select_nth_unstable(index).1)
    }

    /// The successes whose slower siblings are known too, because they have ended or are seen running.
    fn fair_sample(&self, era: &[&'a Evidence<'a>], era_start_s: u32, trail: &mut Trail) -> Vec<&'a Evidence<'a>> {
        let (jobs, is_settled) = (self.task.jobs, |evidence: &&Evidence| self.settling.is_settled(evidence));
        let mut cohort: Vec<&Evidence> =
            era.iter().copied().filter(|it| self.sees_running_jobs || is_settled(it)).collect();
        if era_start_s == 0 {
            cohort.extend(self.in_part(WindowPart::Reserve).filter(|it| it.is_exact() && is_settled(it)));
        }
        let (num_running, num_jobs, horizon_minutes) =
            (jobs.running.len(), cohort.len(), self.settling.horizon_s / 60.0);
        let step = match self.sees_running_jobs {
            true => format_args!(
                "snapshots show {}, so every success counts: {num_jobs}",
                counted(num_running, "running job")
            ),
            false => format_args!(
                "settled successes, which started over {horizon_minutes:.1} min before the newest records: {num_jobs}"
            ),
        };
        trail.note(Resource::WallTime, step);
        cohort
    }

    /// A job that failed sooner than some success did may have failed of anything, and is left out.
    fn lower_bounds(&self, era_start_s: u32, longest_success: f64) -> Vec<&'a Evidence<'a>> {
        let counts = |bound: &&Evidence| match (bound.part, bound.claim) {
            (WindowPart::Running, _) => true,
            (WindowPart::Reserve, _) | (_, Claim::Exactly) => false,
            _ if bound.job.succeeded() => false,
            (WindowPart::Ended, Claim::AtLeast) => bound.job.start_s >= era_start_s && bound.amount > longest_success,
            _ => bound.job.start_s >= era_start_s,
        };
        self.evidence.iter().filter(counts).collect()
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
fn stragglers_tail(tail: &survival::Tail, bounds: &[&Evidence], aim: Aim) -> Option<f64> {
    if tail.share_beyond <= aim.0 + 1e-9 {
        return None;
    }
    let stragglers = bounds.iter().map(|bound| bound.amount).filter(|minutes| *minutes >= tail.duration);
    let covered_per_mille = (1000.0 * (1.0 - aim.tail_share() / tail.share_beyond)) as usize;
    Some(KILL_RAISE * quantile_of(stragglers, covered_per_mille)?)
}

/// By start, because among jobs that start together the last to *finish* are the longest.
fn recent_tail(mut era: Vec<&Evidence>, aim: Aim) -> f64 {
    let first = era.len().saturating_sub(aim.num_recent_jobs());
    era.select_nth_unstable_by_key(first, |success| (success.job.start_s, success.job.job));
    aim.recent_tail(&mut era[first..].iter().map(|success| success.amount).collect::<Vec<_>>())
}

/// "99.5%" for 0.005.
fn percent_within(share_beyond: f64) -> String {
    format!("{}%", (1e5 * (1.0 - share_beyond)).round() / 1e3)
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
        "{} of {} take at most {tail_minutes:.1} min, plus a margin of {:.0}%",
        percent_within(Aim(config.max_overrun_share).tail_share()),
        counted(need.num_jobs, "job"),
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
