//! Cores: the range over which a task stays efficient and still fits its time limit.

use super::scaling::Scaling;
use crate::model::resource::Resource;
use crate::model::sample::Mark;
use crate::model::scaling::{efficiency, wall_ratio};
use crate::model::sizes::Cores;
use crate::policy::{Abstention, Part, Task, Trail};

/// Helper threads and rounding put honest jobs a little over 100%.
const BURN_TOLERANCE: f64 = 1.1;
/// Serial code keeps nearly one core busy. A job that stays below this mostly waits.
const MIN_CORES_OF_WORK: f64 = 0.5;
/// A job with more cores than this spans machines, and its CPU time says nothing about threads.
const MAX_CORES_A_MACHINE: u16 = 128;

pub fn advise(task: &Task, scaling: &Scaling, tail_minutes: Option<f64>, trail: &mut Trail) -> Part<Cores> {
    let serial_fraction = scaling.fraction_of_all_jobs().map(|fraction| (fraction * 1000.0).round() as f32 / 1000.0);
    if let Some((min, max)) = task.config.core_range {
        return Part::given(Cores { min, max, serial_fraction }, "the range is set in the configuration");
    }
    if task.jobs.finished.iter().any(|job| job.has_ranks()) {
        return Part::withheld(
            Abstention::NotParallel,
            "jobs run several ranks or on several nodes, and keep that shape",
        );
    }
    let burnt = overburn(task, scaling);
    let (mut max, mut reason) = match efficient_max(task, scaling, burnt) {
        Ok(found) => found,
        Err(part) => return part,
    };
    let mut min = task.at_cores.map_or(1, |cores| cores.div_ceil(2)).min(max);
    trail.note(
        Resource::Cores,
        format_args!("efficiency and the caps allow up to {max}; half of the request, within that, is {min}"),
    );

    if let Some(burnt) = burnt {
        min = min.max((burnt - (BURN_TOLERANCE - 1.0)).ceil() as u16);
        reason += &format!("; jobs burn {burnt:.1} cores, more than they were given");
    }
    if let (Some(tail_minutes), Some(fraction), Some(at_cores)) = (tail_minutes, scaling.serial_fraction, task.at_cores)
    {
        let is_kill_limit = task.jobs.finished.last().is_some_and(|sample| sample.has(Mark::WallIsLimit));
        let own_limit = task.requested.wall_minutes.filter(|_| is_kill_limit);
        let limit_minutes = own_limit.unwrap_or(u32::MAX).min(task.config.max_wall_minutes);
        let fits = |cores: &u16| tail_minutes * wall_ratio(fraction, at_cores, *cores) <= limit_minutes.into();
        let Some(enough) = (1..=MAX_CORES_A_MACHINE).find(fits) else {
            return Part::withheld(
                Abstention::TooLong,
                format!("does not fit the limit of {limit_minutes} min on any number of cores"),
            );
        };
        trail.note(
            Resource::Cores,
            format_args!("the fewest cores that fit the limit of {limit_minutes} min: {enough}"),
        );
        if enough > min {
            min = enough;
            reason += &format!("; {enough} are needed to fit {limit_minutes} min");
        }
    }
    max = max.max(min);
    Part::given(Cores { min, max, serial_fraction }, reason)
}

/// The cores that jobs keep busy, if that is more than they were given.
fn overburn(task: &Task, scaling: &Scaling) -> Option<f64> {
    let needed = task.config.needs(task.config.min_core_jobs);
    let over = scaling.points.iter().filter(|point| point.num_jobs >= needed && point.efficiency() > BURN_TOLERANCE);
    over.map(|point| point.cores_burnt).reduce(f64::max)
}

fn efficient_max(task: &Task, scaling: &Scaling, burnt: Option<f64>) -> Result<(u16, String), Part<Cores>> {
    let config = task.config;
    let percent = 100.0 * config.min_efficiency;
    // A cap keeps a range from growing. Only a lack of efficiency takes away cores that jobs ask for.
    let cap_or_request = |cap: u16| cap.max(task.at_cores.unwrap_or(1));
    if let Some(fewest) = config.efficiencies.iter().map(|(cores, _)| *cores).min() {
        let efficient = config.efficiencies.iter().filter(|(_, efficiency)| *efficiency >= config.min_efficiency);
        let max = efficient.map(|(cores, _)| *cores).max().unwrap_or(fewest).min(cap_or_request(config.max_cores));
        return Ok((
            max,
            format!("{max} is the most cores that kept {percent:.0}% efficiency in the configured validation"),
        ));
    }

    let num_jobs: usize = scaling.points.iter().map(|point| point.num_jobs).sum();
    let needed = config.needs(config.min_core_jobs);
    let (Some(largest), true) = (scaling.points.last(), num_jobs >= needed) else {
        return Err(Part::too_few(num_jobs, needed, "successes with CPU time and cores"));
    };
    let withheld = |reason: &str| Err(Part::withheld(Abstention::NotParallel, reason));
    if largest.cores > MAX_CORES_A_MACHINE {
        return withheld("jobs this wide span machines, so their CPU time says nothing about threads");
    }
    let parallel = || scaling.points.iter().filter(|point| point.cores > 1);
    match scaling.serial_fraction {
        None if burnt.is_some() => Ok((1, "all jobs were given one core".into())),
        None => withheld("all jobs ran on one core, which says nothing about how they scale"),
        Some(_) if burnt.is_none() && parallel().all(|point| point.cores_burnt < MIN_CORES_OF_WORK) => {
            withheld("jobs use less than half a core's worth of CPU: they wait for something else")
        }
        Some(fraction) => {
            let cap = cap_or_request(config.max_cores.min(2 * largest.cores));
            let max = (1..=cap).rev().find(|cores| efficiency(fraction, *cores) >= config.min_efficiency).unwrap_or(1);
            let why = if max == cap { ", which is the cap" } else { "" };
            Ok((
                max,
                format!(
                    "serial fraction {fraction:.3} from {num_jobs} jobs: the most that keep {percent:.0}% efficiency is {max}{why}"
                ),
            ))
        }
    }
}
