//! Memory: the safe single request, the retry ladder, and the slope per core.

use std::collections::BTreeMap;

use super::{Settled, ladder};
use crate::model::resource::Resource;
use crate::model::rounding::as_schedd_rounds_mb;
use crate::model::rounding::{ceil_u32, round_up, space_step_mb};
use crate::model::sample::{Mark, Outcome, Sample};
use crate::model::sizes::Space;
use crate::policy::steps::{mean, medians_by_cores, quantile_by, static_slope_mb};
use crate::policy::{Part, Task, Trail};

/// A killed job needed more than it was allowed: this is the one step up from there.
const KILL_RAISE: f64 = 1.5;
/// Peaks are sampled, so the true ones are a little higher.
const REQUEST_PADDING: f64 = 0.05;
/// Few enough that a change for the worse shows after three jobs.
const RECENT_JOBS: usize = 200;
/// A core count with fewer jobs than this has no say in the slope.
const MIN_JOBS_A_COUNT: usize = 5;

/// One job's demand, at the core count that the advice is for.
struct Need {
    /// The enforced peak or, for a killed job, just over what it was allowed.
    mb: f64,
    is_killed: bool,
    is_rounded: bool,
    wall_s: Option<f64>,
}

impl Need {
    /// The figure that the kill would look at, were the peak larger by the share `padding`.
    fn enforced_mb(&self, padding: f64) -> f64 {
        let padded_mb = self.mb * (1.0 + padding);
        if self.is_rounded { as_schedd_rounds_mb(padded_mb) } else { padded_mb }
    }

    /// What to ask for. Padding alone never lifts it above a request that the job kept to.
    fn asked_mb(&self, padding: f64, task: &Task) -> u32 {
        let wanted_mb = if self.is_killed { (self.mb - 1.0) * KILL_RAISE } else { self.enforced_mb(padding) };
        let rounded_mb = rounded_mb(wanted_mb, task);
        match task.requested.memory_mb {
            Some(request_mb) if rounded_mb > request_mb && ceil_u32(self.enforced_mb(0.0)) <= request_mb => request_mb,
            _ => rounded_mb,
        }
    }
}

fn rounded_mb(mb: f64, task: &Task) -> u32 {
    round_up(mb.max(1.0), space_step_mb(mb, task.config.memory_step_mb))
}

pub fn advise(task: &Task, with_peaks: &[&Sample], settled: Settled, trail: &mut Trail) -> Part<Space> {
    let measured_slope_mb = measured_slope_mb(task, with_peaks);
    let largest_mb = || with_peaks.iter().filter_map(|sample| sample.used_mb.get()).reduce(f64::max).map(ceil_u32);
    let per_core_mb = measured_slope_mb
        .or_else(|| Some(static_slope_mb(task.requested.memory_mb.or_else(largest_mb)?, task.at_cores?)));
    let needs = needs(task, with_peaks, per_core_mb.unwrap_or(0), measured_slope_mb.is_some());
    let num_killed = needs.len() - with_peaks.len();
    let needed = task.config.needs(task.config.min_ladder_jobs);
    if needs.len() < needed {
        return Part::too_few(needs.len(), needed, "with a memory peak or kill");
    }
    trail.note(
        Resource::Memory,
        format_args!(
            "{} peaks, and {num_killed} kills that each count as {KILL_RAISE} times what was allowed",
            with_peaks.len()
        ),
    );
    if let Some(slope_mb) = per_core_mb {
        let how = if measured_slope_mb.is_some() { "measured across core counts" } else { "by Unified's formula" };
        trail.note(Resource::Memory, format_args!("{slope_mb} MB a core, {how}"));
    }

    let reserve = task.jobs.reserve.iter().filter(|sample| sample.succeeded() && sample.used_mb.get().is_some());
    let num_settled = with_peaks.iter().copied().chain(reserve).filter(|sample| settled.contains(sample)).count();
    let (request, mut reason) = single_request(task, &needs, num_settled, trail);
    let mut ladder_mb = ladder_mb(task, &needs, trail);
    if num_killed > 0 {
        reason += &format!("; {num_killed} killed for memory");
    }

    let limit_mb = task.config.max_memory_mb.unwrap_or(u32::MAX);
    if request.map_or(ladder_mb[0], |(request_mb, _)| request_mb) > limit_mb {
        reason += &format!("; held at the pool's limit of {limit_mb} MB, which jobs may not fit");
    }
    ladder_mb.iter_mut().for_each(|rung_mb| *rung_mb = limit_mb.min(*rung_mb));
    ladder_mb.dedup();
    ladder_mb.shrink_to_fit();
    let request_mb = request.map(|(request_mb, _)| request_mb.min(limit_mb));
    let padding_mb = request_mb.zip(request).map(|(request_mb, (_, covered_mb))| request_mb.saturating_sub(covered_mb));
    let per_core_measured = measured_slope_mb.is_some();
    Part::given(
        Space { request_mb, padding_mb, at_cores: task.at_cores, per_core_mb, per_core_measured, ladder_mb },
        reason,
    )
}

/// The least-squares slope of the median peak against cores.
fn measured_slope_mb(task: &Task, with_peaks: &[&Sample]) -> Option<u32> {
    let min_jobs = task.config.needs(MIN_JOBS_A_COUNT);
    let medians = medians_by_cores(with_peaks.iter().copied(), |sample| sample.enforced_mb.get(), min_jobs);
    let points: Vec<(f64, f64)> = medians.map(|(cores, _, peak_mb)| (cores.into(), peak_mb)).collect();
    let mean_cores = mean(points.iter().map(|(cores, _)| *cores)).filter(|_| points.len() > 1)?;
    let covariance: f64 = points.iter().map(|(cores, peak_mb)| (cores - mean_cores) * peak_mb).sum();
    let variance: f64 = points.iter().map(|(cores, _)| (cores - mean_cores).powi(2)).sum();
    let step_mb = task.config.memory_step_mb;
    Some(((covariance / variance / f64::from(step_mb)).round() as u32).saturating_mul(step_mb))
}

/// In the order in which the jobs ended.
fn needs(task: &Task, with_peaks: &[&Sample], slope_mb: u32, is_slope_measured: bool) -> Vec<Need> {
    let mut samples: Vec<&Sample> =
        task.jobs.finished.iter().filter(|sample| sample.outcome == Outcome::MemoryKilled).collect();
    samples.extend(with_peaks);
    samples.sort_by_key(|sample| sample.end_s);
    let need = |sample: &Sample| {
        let is_killed = !sample.succeeded();
        let allowed_mb = || sample.granted_mb.get().or(sample.enforced_mb.get()).map(|allowed_mb| allowed_mb + 1.0);
        let mb = if is_killed { allowed_mb()? } else { sample.enforced_mb.get()? };
        let added_cores = task.at_cores.zip(sample.cores.get()).map_or(0.0, |(at, own)| f64::from(at) - f64::from(own));
        // A rule of thumb may add memory, and never takes any away.
        let added_mb = f64::from(slope_mb) * if is_slope_measured { added_cores } else { added_cores.max(0.0) };
        let is_rounded = !is_killed && sample.has(Mark::KillIsRounded);
        Some(Need { mb: (mb + added_mb).max(1.0), is_killed, is_rounded, wall_s: sample.wall_s.get() })
    };
    samples.into_iter().filter_map(need).collect()
}

/// The request, and the peak that it was made to cover.
fn single_request(task: &Task, needs: &[Need], num_settled: usize, trail: &mut Trail) -> (Option<(u32, u32)>, String) {
    let ranks: Vec<(u32, u32)> =
        needs.iter().map(|need| (need.asked_mb(REQUEST_PADDING, task), ceil_u32(need.enforced_mb(0.0)))).collect();
    let at =
        |ranks: &[(u32, u32)], per_mille| quantile_by(&mut ranks.to_vec(), per_mille, Ord::cmp).unwrap_or_default();
    let high = at(&ranks, 995).max(at(&ranks[ranks.len().saturating_sub(RECENT_JOBS)..], 990));
    let highest = at(&ranks, 999).max(high);
    trail.note(
        Resource::Memory,
        format_args!(
            "99.5% of jobs need at most {} MB and 99.9% at most {} MB, as the kill counts it",
            high.1, highest.1
        ),
    );
    trail.note(
        Resource::Memory,
        format_args!(
            "with peaks padded by {:.0}%, kills raised, and rounding: {} and {} MB",
            100.0 * REQUEST_PADDING,
            high.0,
            highest.0
        ),
    );

    let needed = task.config.needs(task.config.min_request_jobs);
    match task.requested.memory_mb {
        // Raising is safer than leaving things as they are, so it needs no more evidence.
        Some(request_mb) if high.0 > request_mb => {
            (Some(high), format!("raised: jobs need {} MB or more, and ask for {request_mb}", high.1))
        }
        _ if num_settled < needed => (
            None,
            format!(
                "a ladder from {} jobs; too few settled jobs for a single request: {num_settled}, {needed} needed",
                needs.len()
            ),
        ),
        // One wild peak does not raise the request of a whole task.
        Some(request_mb) if highest.0 > request_mb => (
            Some((request_mb, high.1)),
            format!("held at the request, which at most 0.5% of {} jobs exceed", needs.len()),
        ),
        _ => (Some(highest), format!("{} jobs peak at {} MB, plus padding", needs.len(), highest.1)),
    }
}

fn ladder_mb(task: &Task, needs: &[Need], trail: &mut Trail) -> Vec<u32> {
    let padding = 0.01 + 0.5 / needs.len() as f64;
    let mean_wall_s = mean(needs.iter().filter_map(|need| need.wall_s)).unwrap_or(1.0);
    let mut time_s_by_mb: BTreeMap<u32, f64> = BTreeMap::new();
    for need in needs {
        *time_s_by_mb.entry(need.asked_mb(padding, task)).or_default() += need.wall_s.unwrap_or(mean_wall_s);
    }
    // Half an imaginary job beyond the largest, as in the Jeffreys prior for an event not yet seen,
    // keeps a small sample from hiding the tail.
    let largest_mb = *time_s_by_mb.keys().next_back().expect("there is a need");
    let beyond_mb = |rung_mb: u32| {
        let next_mb = rounded_mb(f64::from(rung_mb) * 2.0, task);
        task.requested
            .memory_mb
            .filter(|request_mb| *request_mb > rung_mb)
            .map_or(next_mb, |request_mb| request_mb.min(next_mb))
    };
    *time_s_by_mb.entry(beyond_mb(largest_mb)).or_default() += 0.5 * mean_wall_s;
    let mut ladder_mb = ladder::cheapest(&time_s_by_mb.into_iter().collect::<Vec<_>>());
    trail.note(
        Resource::Memory,
        format_args!("with peaks padded by {:.1}%, the cheapest attempts are {ladder_mb:?}; later ones double, up to the request", 100.0 * padding),
    );
    // From there the rungs keep growing, so that a job is never worse off than with its request.
    while let Some(&top_mb) = ladder_mb.last().filter(|top_mb| Some(**top_mb) < task.requested.memory_mb) {
        ladder_mb.push(beyond_mb(top_mb));
    }
    ladder_mb
}
