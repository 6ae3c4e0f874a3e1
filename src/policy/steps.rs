//! The small steps that policies are built from.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use crate::model::resource::Resource;
use crate::model::rounding::round_up;
use crate::model::sample::Sample;

/// The nearest-rank quantile, given in thousandths. Reorders `values`.
pub fn quantile(values: &mut [f64], per_mille: usize) -> Option<f64> {
    quantile_by(values, per_mille, f64::total_cmp)
}

pub fn quantile_by<T: Copy>(values: &mut [T], per_mille: usize, order: impl Fn(&T, &T) -> Ordering) -> Option<T> {
    let index = (values.len() * per_mille).div_ceil(1000).checked_sub(1)?;
    Some(*values.select_nth_unstable_by(index, order).1)
}

pub fn quantile_of(values: impl Iterator<Item = f64>, per_mille: usize) -> Option<f64> {
    quantile(&mut values.collect::<Vec<_>>(), per_mille)
}

pub fn mean(values: impl Iterator<Item = f64>) -> Option<f64> {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    (count > 0.0).then(|| sum / count)
}

/// One measurement of each job, by the cores that it ran on.
pub fn by_cores<'s>(
    samples: impl Iterator<Item = &'s Sample>,
    measure: impl Fn(&Sample) -> Option<f64>,
    unstated_cores: Option<u16>,
) -> BTreeMap<u16, Vec<f64>> {
    let mut groups: BTreeMap<u16, Vec<f64>> = BTreeMap::new();
    for sample in samples {
        let cores = sample.cores().or(unstated_cores);
        if let Some((cores, value)) = cores.zip(measure(sample)) {
            groups.entry(cores).or_default().push(value);
        }
    }
    groups
}

/// The median of one measurement over the jobs of one core count.
pub struct MedianOnCores {
    pub cores: u16,
    pub num_jobs: usize,
    pub value: f64,
}

/// From each job's cores and value. By rising cores, for the counts that have at least `min_jobs`.
pub fn medians_by_cores(values: impl Iterator<Item = (u16, f64)>, min_jobs: usize) -> Vec<MedianOnCores> {
    let mut groups: BTreeMap<u16, Vec<f64>> = BTreeMap::new();
    for (cores, value) in values {
        groups.entry(cores).or_default().push(value);
    }
    groups.retain(|_, values| values.len() >= min_jobs);
    let median = |(cores, mut values): (u16, Vec<f64>)| {
        Some(MedianOnCores { cores, num_jobs: values.len(), value: quantile(&mut values, 500)? })
    };
    groups.into_iter().filter_map(median).collect()
}

/// The median of the cores that jobs kept busy.
pub fn median_cores_burnt<'s>(samples: impl Iterator<Item = &'s Sample>, min_jobs: usize) -> Vec<MedianOnCores> {
    medians_by_cores(samples.filter_map(|sample| sample.cores().zip(sample.cores_burnt())), min_jobs)
}

/// The median efficiency on each core count that has at least `min_jobs`, by rising cores.
pub fn efficiencies<'s>(samples: impl Iterator<Item = &'s Sample>, min_jobs: usize) -> Vec<(u16, f64)> {
    let medians = median_cores_burnt(samples, min_jobs).into_iter();
    medians.map(|burnt| (burnt.cores, burnt.value / f64::from(burnt.cores))).collect()
}

/// No advice is for less than about this, so differences below it change nothing.
pub fn smallest_that_matters(resource: Resource) -> f64 {
    match resource {
        Resource::WallTime | Resource::Cores | Resource::Gpus => 1.0,
        Resource::Memory | Resource::Disk => 50.0,
    }
}

/// Unified's rule of thumb: 60% of a request grows with the cores.
pub fn static_slope_mb(memory_mb: u32, cores: u16) -> u32 {
    let per_core_mb = f64::from(memory_mb) / f64::from(cores);
    round_up((0.6 * per_core_mb).floor().max(10.0).min(per_core_mb.floor()), 100)
}
