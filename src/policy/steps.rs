//! The small steps that policies are built from.

use std::cmp::Ordering;
use std::collections::BTreeMap;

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
        let cores = sample.cores.get().or(unstated_cores);
        if let Some((cores, value)) = cores.zip(measure(sample)) {
            groups.entry(cores).or_default().push(value);
        }
    }
    groups
}

/// The median of one measurement on each core count that has at least `min_jobs`, as
/// `(cores, jobs, median)` by rising cores.
pub fn medians_by_cores<'s>(
    samples: impl Iterator<Item = &'s Sample>,
    measure: impl Fn(&Sample) -> Option<f64>,
    min_jobs: usize,
) -> impl Iterator<Item = (u16, usize, f64)> {
    let enough = by_cores(samples, measure, None).into_iter().filter(move |(_, values)| values.len() >= min_jobs);
    enough.filter_map(|(cores, mut values)| Some((cores, values.len(), quantile(&mut values, 500)?)))
}

/// The median efficiency on each core count that has at least `min_jobs`, by rising cores.
pub fn efficiencies<'s>(samples: impl Iterator<Item = &'s Sample>, min_jobs: usize) -> Vec<(u16, f64)> {
    let medians = medians_by_cores(samples, Sample::cores_burnt, min_jobs);
    medians.map(|(cores, _, burnt)| (cores, burnt / f64::from(cores))).collect()
}

/// Unified's rule of thumb: 60% of a request grows with the cores.
pub fn static_slope_mb(memory_mb: u32, cores: u16) -> u32 {
    let per_core_mb = f64::from(memory_mb) / f64::from(cores);
    round_up((0.6 * per_core_mb).floor().max(10.0).min(per_core_mb.floor()), 100)
}
