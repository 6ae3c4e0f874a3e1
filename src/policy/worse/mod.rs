//! Finds out whether a task's edited jobs do worse than its others, whatever the cause.
//!
//! It covers the harm that no record names, such as swapping or a starved heap. The verdict is a function of the
//! window alone. Once a task is left alone it gets no more edited jobs, so the verdict stands until its later jobs
//! change the comparison, or the edited ones leave the window.

mod stretch;
#[cfg(test)]
mod tests;

use foldhash::HashMap;

use self::stretch::{Baseline, MIN_BAD_RUNS, Run, Stretch, Tally};
use super::evidence::lost_at;
use super::requests::SubmittedRequest;
use super::steps::{quantile, quantile_of};
use crate::model::amounts::ReadingKind;
use crate::model::resource::Resource;
use crate::model::sample::{Mark, Sample, Stage};
use crate::window::Jobs;

/// A job is slow if it takes this many times the median of the others, and this much more.
const SLOW_FACTOR: f64 = 1.5;
const SLOW_MARGIN_S: f64 = 10.0;
/// That median is of the latest unedited successes with the job's request.
const JOBS_FOR_MEDIAN: std::ops::RangeInclusive<usize> = 3..=50;
/// Even a ladder that plans to lose no start loses one now and then.
const MIN_PLANNED_SHARE: f64 = 0.01;

/// The finding in words, or `None` if the edited jobs do no worse. Unless the jobs `are_alike`, as those of a
/// task or of near kin are, only lost starts are counted.
pub fn finding(jobs: &Jobs, max_retry_share: f64, are_alike: bool) -> Option<String> {
    let is_edited = |job: &Sample| lowers_space(job) || changes_cores(job) || job.overran_advice();
    jobs.finished.iter().filter(|job| is_edited(job)).nth(MIN_BAD_RUNS - 1)?;
    let mut by_start: Vec<&Sample> = jobs.finished.iter().filter(|job| !job.has(Mark::StoppedByPerson)).collect();
    by_start.sort_by_key(|job| (job.start_s, job.job));

    let what = lost_starts(&by_start, max_retry_share).or_else(|| {
        if are_alike { failures(&by_start, jobs.clock_s).or_else(|| slow_runs(&by_start)) } else { None }
    })?;
    Some(format!("left alone, because edited jobs did worse: {what}"))
}

fn lowers_space(job: &Sample) -> bool {
    Resource::SPACES.into_iter().any(|resource| {
        let is_raised = job.tuned(resource).is_some_and(|tuned| !is_below_request(job, resource, tuned));
        job.is_tuned(resource) && !is_raised
    })
}

fn changes_cores(job: &Sample) -> bool {
    job.is_tuned(Resource::Cores) && job.cores() != job.requested_cores()
}

fn is_below_request(job: &Sample, resource: Resource, amount: f64) -> bool {
    job.requested(resource).is_none_or(|requested| amount < requested)
}

fn last_ran_as_submitted(job: &Sample) -> bool {
    job.has(Mark::RerunAsSubmitted) || job.has(Mark::Rescued)
}

/// A job that is stopped at its own request would have been stopped without us.
fn was_stopped_at_own_request(job: &Sample) -> bool {
    Resource::SPACES.into_iter().any(|resource| {
        resource.has_killed(job) && job.granted(resource).is_some_and(|mb| !is_below_request(job, resource, mb))
    })
}

/// A shorter time request can harm only a job that outlasts it.
fn last_ran_under_our_values(job: &Sample) -> bool {
    (lowers_space(job) || changes_cores(job) || job.overran_advice())
        && !last_ran_as_submitted(job)
        && !was_stopped_at_own_request(job)
}

fn lost_starts(jobs: &[&Sample], max_retry_share: f64) -> Option<String> {
    let run = |job: &&Sample| {
        let mut run = Run::new(job, lowers_space(job), false);
        for resource in Resource::SPACES.into_iter().filter(|resource| job.is_tuned(*resource)) {
            let is_killed = resource.has_killed(job) && !was_stopped_at_own_request(job);
            let lost_at_mb = lost_at(job, resource).filter(|mb| is_below_request(job, resource, *mb));
            run.is_bad |= run.is_edited && (is_killed || lost_at_mb.is_some());
            // A job that failed under our value, and then peaked below it, has a need that no reading shows.
            let is_peak = job.reading(resource) == ReadingKind::Peak;
            let stayed_below = lost_at_mb.zip(job.enforced(resource)).is_some_and(|(at_mb, used_mb)| used_mb <= at_mb);
            let is_hidden = job.has(Mark::RerunAsSubmitted) && is_peak && stayed_below;
            run.shows_its_need |= is_killed || (lost_at_mb.is_some() && !is_hidden);
        }
        run
    };
    // A task that fails at random also passes on a second try, with or without us.
    let as_submitted = jobs.iter().filter(|job| job.stage > Stage::Held && !last_ran_under_our_values(job));
    let own_failures = Tally::of(as_submitted.map(|job| !job.succeeded())).share();
    let planned_share = max_retry_share.max(MIN_PLANNED_SHARE) + own_failures * (1.0 - own_failures);
    let Stretch { edited, .. } =
        stretch::standing(&jobs.iter().map(run).collect::<Vec<_>>(), Baseline::Planned(planned_share))?;
    Some(format!("{edited} lost a start, where {:.0}% are planned", 100.0 * max_retry_share))
}

fn failures(jobs: &[&Sample], clock_s: u32) -> Option<String> {
    // A job that is held under our value is about to be rescued, and counts as a lost start.
    let is_pending = |job: &Sample| job.stage == Stage::Held && Resource::SPACES.iter().any(|it| it.has_killed(job));
    let ended = || jobs.iter().filter(|job| !is_pending(job));
    // Failures end sooner than successes. Where a task has its own, a wave's first ends would all seem to be ours.
    let fails_by_itself = ended().any(|job| !job.succeeded() && !last_ran_under_our_values(job));
    let usual_s = quantile_of(ended().filter(|job| job.succeeded()).filter_map(|job| job.wall_s()), 900);
    let min_age_s = if fails_by_itself { usual_s.unwrap_or(0.0) } else { 0.0 };
    let runs = ended().map(|job| Run::new(job, last_ran_under_our_values(job), !job.succeeded()));
    let is_old_enough = |run: &Run| !run.is_edited || f64::from(clock_s.saturating_sub(run.start_s)) >= min_age_s;
    let Stretch { edited, others, .. } =
        stretch::standing(&runs.filter(is_old_enough).collect::<Vec<_>>(), Baseline::Others)?;
    Some(format!("{edited} failed, against {others} others"))
}

/// A job that we gave fewer cores is meant to run longer, so it is left out.
fn slow_runs(jobs: &[&Sample]) -> Option<String> {
    let successes = || jobs.iter().filter(|job| job.succeeded() && !changes_cores(job));
    let is_edited = |job: &Sample| lowers_space(job) && !last_ran_as_submitted(job);
    let mut others_s: HashMap<SubmittedRequest, Vec<f64>> = HashMap::default();
    for job in successes().rev().filter(|job| !is_edited(job)) {
        let walls_s = others_s.entry(SubmittedRequest::of(job)).or_default();
        walls_s.extend(job.wall_s().filter(|_| walls_s.len() < *JOBS_FOR_MEDIAN.end()));
    }
    others_s.retain(|_, walls_s| JOBS_FOR_MEDIAN.contains(&walls_s.len()));
    let limit_of = |(request, mut walls_s): (_, Vec<f64>)| {
        Some((request, SLOW_FACTOR * quantile(&mut walls_s, 500)? + SLOW_MARGIN_S))
    };
    let limits_s: HashMap<SubmittedRequest, f64> = others_s.into_iter().filter_map(limit_of).collect();
    let run =
        |job: &&Sample| Some(Run::new(job, is_edited(job), job.wall_s()? > *limits_s.get(&SubmittedRequest::of(job))?));
    let Stretch { edited, others, .. } =
        stretch::standing(&successes().filter_map(run).collect::<Vec<_>>(), Baseline::Others)?;
    Some(format!("{edited} took over {SLOW_FACTOR} times the usual time, against {others} others"))
}
