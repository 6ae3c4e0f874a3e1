//! The rules of Unified, CMS's production operator, in its last public revision (2023).

use std::collections::BTreeMap;

use super::{single, slope_only};
use crate::model::rounding::round_up;
use crate::model::sizes::{Cores, Space, WallTime};
use crate::policy::steps::{by_cores, quantile, static_slope_mb};
use crate::policy::{Abstention, Part, Task};

const MIN_MEMORY_JOBS: usize = 300;
const MIN_TIME_JOBS: usize = 301;
const MIN_RESIZED_CORES: u16 = 4;

pub fn cores(task: &Task) -> Part<Cores> {
    match task.at_cores.filter(|cores| *cores >= MIN_RESIZED_CORES) {
        Some(cores) => {
            // Unified's own minimum passes its maximum from 48 cores on.
            let max = cores.saturating_mul(2).saturating_add(2).min(15);
            let min = (cores / 3).max(3).min(max);
            Part::given(
                Cores { min, max, serial_fraction: None },
                "a third of the request to twice it and two, within 3 to 15",
            )
        }
        None => Part::withheld(
            Abstention::NotParallel,
            format!("only jobs of {MIN_RESIZED_CORES} cores or more are resized"),
        ),
    }
}

/// Failed jobs count too.
pub fn wall_time(task: &Task) -> Part<WallTime> {
    let cores = task.at_cores.unwrap_or(1);
    let core_seconds = task
        .jobs
        .finished
        .iter()
        .filter_map(|sample| Some(sample.wall_s()? * f64::from(sample.cores().unwrap_or(cores))));
    let mut core_seconds: Vec<f64> = core_seconds.collect();
    let (num_jobs, needed) = (core_seconds.len(), task.config.needs(MIN_TIME_JOBS));
    let Some((p95, p99)) =
        quantile(&mut core_seconds, 950).zip(quantile(&mut core_seconds, 990)).filter(|_| num_jobs >= needed)
    else {
        return Part::too_few(num_jobs, needed, "with a wall time");
    };
    let (name, tail) = if p99 > 2.0 * p95 { ("p99", p99) } else { ("p95", p95) };
    let single_core_minutes =
        round_up((tail / 60.0).trunc().clamp(30.0 * f64::from(cores), 1440.0 * f64::from(cores)), 60);
    let reason = format!("{name} of {num_jobs} jobs: {single_core_minutes} core-minutes");
    Part::given(task.wall_time(single_core_minutes / u32::from(cores)), reason)
}

pub fn memory(task: &Task) -> Part<Space> {
    let at_cores = task.at_cores.unwrap_or(1);
    let needed = task.config.needs(MIN_MEMORY_JOBS);
    let groups = by_cores(
        task.jobs.successes(),
        |sample| Some((sample.amounts.rounded_memory_mb.get().or(sample.amounts.memory.used.get())? * 1.2).trunc()),
        Some(at_cores),
    );
    let num_jobs = groups.get(&at_cores).map_or(0, Vec::len);
    let enough = groups.into_iter().filter(|(_, usages)| usages.len() >= needed);
    let p90s_mb: BTreeMap<u16, f64> =
        enough.map(|(cores, mut usages)| (cores, interpolated_p90(&mut usages))).collect();
    let static_slope_mb =
        task.requested.memory_mb.filter(|_| at_cores >= MIN_RESIZED_CORES).map(|mb| static_slope_mb(mb, at_cores));

    let Some(&p90_mb) = p90s_mb.get(&at_cores) else {
        let too_few = Part::too_few(num_jobs, needed, "successes with a memory peak");
        return static_slope_mb
            .map_or(too_few.clone(), |slope_mb| Part::given(slope_only(task, slope_mb), too_few.reason));
    };
    let base_mb = p90_mb.trunc() * 1.1;
    let request_mb = round_up(base_mb.min(20_000.0).max(1000.0 * f64::from(at_cores)), 1000);
    let measured_mb = measured_slope_mb(&p90s_mb, at_cores)
        .map(|slope_mb| round_up(slope_mb.min((base_mb / f64::from(at_cores)).floor()), 100));
    let memory = Space {
        per_core_mb: measured_mb.or(static_slope_mb),
        per_core_measured: measured_mb.is_some(),
        ..single(task, request_mb, p90_mb / 1.2)
    };
    Part::given(memory, format!("p90 of {num_jobs} jobs times 1.32, within 1,000 MB a core and 20,000 MB"))
}

/// The first value whose running count exceeds 90%, interpolated from the value before it.
fn interpolated_p90(values: &mut [f64]) -> f64 {
    let target = 0.9 * values.len() as f64;
    let (below, &mut value, above) = values.select_nth_unstable_by(target as usize, f64::total_cmp);
    let smaller = || below.iter().copied().filter(|other| *other < value);
    let Some(previous) = smaller().reduce(f64::max) else {
        return value;
    };
    let num_smaller = smaller().count();
    let num_equal = below.len() - num_smaller + 1 + above.iter().filter(|other| **other == value).count();
    previous + (value - previous) * (target - num_smaller as f64) / num_equal as f64
}

/// The mean of the slopes to the other core counts, weighted by their distance.
fn measured_slope_mb(p90s_mb: &BTreeMap<u16, f64>, at_cores: u16) -> Option<f64> {
    let (mut rise_mb, mut distance) = (0.0, 0.0);
    for (cores, p90_mb) in p90s_mb.iter().filter(|(cores, _)| **cores != at_cores) {
        let added_cores = f64::from(*cores) - f64::from(at_cores);
        rise_mb += (p90_mb - p90s_mb[&at_cores]) * added_cores.signum();
        distance += added_cores.abs();
    }
    Some((rise_mb / distance).trunc()).filter(|slope_mb| *slope_mb > 0.0)
}
