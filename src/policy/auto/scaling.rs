//! How a task's speed depends on its cores: Amdahl's law, fitted to measured efficiency.

use crate::model::resource::Resource;
use crate::model::sample::Sample;
use crate::model::scaling::wall_ratio;
use crate::policy::evidence::Evidence;
use crate::policy::steps::{median_cores_burnt, quantile_of};
use crate::policy::{Task, Trail};

/// Jobs of one kind differ by less than this in the cores that they keep busy.
const BUSIER_FACTOR: f64 = 1.25;

/// The jobs of one core count.
pub struct Point {
    pub cores: u16,
    pub num_jobs: usize,
    /// The median of CPU time over wall time.
    pub cores_burnt: f64,
}

impl Point {
    pub fn efficiency(&self) -> f64 {
        self.cores_burnt / f64::from(self.cores)
    }
}

pub struct Scaling {
    /// By rising core count.
    pub points: Vec<Point>,
    /// `None` if no job ran on more than one core.
    pub serial_fraction: Option<f64>,
    /// Whether some jobs keep far more cores busy than the median does, and so would be far slower on one.
    has_busier_jobs: bool,
}

impl Scaling {
    pub fn fit(task: &Task, successes: &[&Evidence], trail: &mut Trail) -> Self {
        let medians = median_cores_burnt(successes.iter().map(|success| success.job), 1).into_iter();
        let measured =
            medians.map(|burnt| Point { cores: burnt.cores, num_jobs: burnt.num_jobs, cores_burnt: burnt.value });
        let points: Vec<Point> = measured.collect();
        for point in &points {
            let percent = 100.0 * point.efficiency();
            trail.note(
                Resource::Cores,
                format_args!("{}-core jobs: median efficiency {percent:.0}% over {}", point.cores, point.num_jobs),
            );
        }
        let serial_fraction = match task.config.efficiencies.as_slice() {
            [] => serial_fraction(points.iter().map(|point| (point.cores, point.efficiency(), point.num_jobs as f64))),
            validated => serial_fraction(validated.iter().map(|(cores, efficiency)| (*cores, *efficiency, 1.0))),
        };
        let has_busier_jobs =
            task.config.efficiencies.is_empty() && points.iter().any(|it| has_busier_jobs(it, successes));
        if has_busier_jobs {
            trail.note(
                Resource::Cores,
                format_args!("some jobs keep far more cores busy, so time on fewer cores is not predicted"),
            );
        }
        Self { points, serial_fraction, has_busier_jobs }
    }

    /// The serial fraction, if it may be used to tell how long any job takes on other cores.
    pub fn fraction_of_all_jobs(&self) -> Option<f64> {
        self.serial_fraction.filter(|_| !self.has_busier_jobs)
    }

    /// How many times as long the job would have run on `at_cores`. Without a fit, the most that it could be.
    pub fn wall_ratio(&self, sample: &Sample, at_cores: Option<u16>) -> f64 {
        match (sample.cores(), at_cores) {
            (Some(own), Some(at)) if own != at => match self.serial_fraction {
                Some(serial_fraction) => wall_ratio(serial_fraction, own, at),
                None => wall_ratio(0.0, own, at).max(1.0),
            },
            _ => 1.0,
        }
    }
}

/// On one core a job takes its CPU time. This compares the tail of that with what the median job predicts.
fn has_busier_jobs(point: &Point, successes: &[&Evidence]) -> bool {
    let most_slowdown = BUSIER_FACTOR * point.cores_burnt.max(1.0);
    let jobs = || successes.iter().map(|success| success.job).filter(|job| job.cores() == Some(point.cores));
    let tail = |measure: fn(&Sample) -> Option<f64>| quantile_of(jobs().filter_map(measure), 995).unwrap_or(0.0);
    most_slowdown < point.cores.into() && tail(Sample::cpu_s) > most_slowdown * tail(Sample::wall_s)
}

/// The weighted mean of what each `(cores, efficiency, weight)` implies: f = (1/e - 1) / (c - 1).
fn serial_fraction(points: impl Iterator<Item = (u16, f64, f64)>) -> Option<f64> {
    let (mut sum, mut total_weight) = (0.0, 0.0);
    for (cores, efficiency, weight) in points.filter(|(cores, _, _)| *cores > 1) {
        sum += weight * ((1.0 / efficiency - 1.0) / f64::from(cores - 1)).clamp(0.0, 1.0);
        total_weight += weight;
    }
    (total_weight > 0.0).then(|| sum / total_weight)
}
