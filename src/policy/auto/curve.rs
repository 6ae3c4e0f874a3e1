//! A rising curve of need against input size.
//!
//! Jobs of a like size make a bin, and each bin a knot. The curve is straight between knots, so a need may grow in
//! any way. It is level below the first knot, and goes on straight beyond the last.

use crate::policy::steps::quantile_of;

/// Requests are sized for the tail, which may grow where the median does not.
const KNOT_PER_MILLE: usize = 900;
/// A bin holds an eighth of the jobs, within these limits, or more.
const MIN_JOBS_A_BIN: usize = 5;
const ENOUGH_JOBS_A_BIN: usize = 50;
/// A bin takes no jobs from across a gap of this factor to make up its number.
const GAP_FACTOR: f64 = 4.0;
/// A bin takes all jobs within this factor of its largest, up to an eighth of the jobs.
const LEAST_BIN_WIDTH: f64 = 1.2;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Point {
    pub size: f64,
    pub need: f64,
}

#[derive(Debug)]
pub struct Curve {
    /// At least two, by rising size.
    knots: Vec<Point>,
    last_slope: f64,
}

impl Curve {
    /// `jobs` are sorted by size. `None` if they make fewer than two bins.
    pub fn fit(jobs: &[Point]) -> Option<Self> {
        let bins = bins(jobs);
        // Size and need are taken at the same quantile, so a need that only depends on the size is met exactly.
        let knot = |bin: &&[Point]| {
            let size = bin[(bin.len() * KNOT_PER_MILLE).div_ceil(1000) - 1].size;
            Some(Point { size, need: quantile_of(bin.iter().map(|job| job.need), KNOT_PER_MILLE)? })
        };
        let mut knots: Vec<Point> = bins.iter().filter_map(knot).collect();
        level_out_falls(&mut knots, &bins.iter().map(|bin| bin.len()).collect::<Vec<_>>());
        let [first, .., last] = knots[..] else { return None };
        // Two knots that lie close together would give a slope that is mostly noise.
        let from = knots.iter().rfind(|knot| knot.size <= last.size / 2.0).unwrap_or(&first);
        Some(Self { last_slope: slope(*from, last), knots })
    }

    pub fn at(&self, size: f64) -> f64 {
        let next = self.knots.partition_point(|knot| knot.size < size);
        let Some(from) = next.checked_sub(1).map(|index| self.knots[index]) else { return self.knots[0].need };
        from.need + (size - from.size) * self.knots.get(next).map_or(self.last_slope, |to| slope(from, *to))
    }
}

fn slope(from: Point, to: Point) -> f64 {
    (to.need - from.need) / (to.size - from.size)
}

/// By rising size. They are cut from the top down, because large inputs are the rare ones.
fn bins(jobs: &[Point]) -> Vec<&[Point]> {
    let least = MIN_JOBS_A_BIN;
    let usual = (jobs.len() / 8).clamp(least, ENOUGH_JOBS_A_BIN);
    let (mut bins, mut rest) = (Vec::new(), jobs);
    while let Some(largest) = rest.last().filter(|_| rest.len() >= least) {
        let first_of = |size: f64| rest.partition_point(|job| job.size < size);
        let first = first_of(largest.size / LEAST_BIN_WIDTH).max(rest.len().saturating_sub(jobs.len() / 8));
        let first = first.min(rest.len().saturating_sub(usual));
        let is_above_a_gap = |index: &usize| *index > 0 && rest[*index].size > GAP_FACTOR * rest[*index - 1].size;
        let first = (first..=rest.len() - least).rev().find(is_above_a_gap).unwrap_or(first);
        // Jobs of one size share a bin, and too few for a bin of their own join the one above.
        let first = first_of(rest[first].size);
        let (below, bin) = rest.split_at(if first < least { 0 } else { first });
        bins.push(bin);
        rest = below;
    }
    bins.reverse();
    bins
}

/// Gives each run of knots that falls its weighted median: the pool-adjacent-violators algorithm. One batch of
/// unusual jobs would lift a mean.
fn level_out_falls(knots: &mut [Point], weights: &[usize]) {
    let own_needs: Vec<f64> = knots.iter().map(|knot| knot.need).collect();
    let mut run_starts: Vec<usize> = Vec::new();
    for last in 0..knots.len() {
        let (mut first, mut need) = (last, own_needs[last]);
        while let Some(before) = run_starts.pop_if(|before| knots[*before].need > need) {
            first = before;
            need = weighted_median(&own_needs[first..=last], &weights[first..=last]);
        }
        knots[first..=last].iter_mut().for_each(|knot| knot.need = need);
        run_starts.push(first);
    }
}

/// Of two middle values, the larger.
fn weighted_median(values: &[f64], weights: &[usize]) -> f64 {
    let mut pairs: Vec<(f64, usize)> = values.iter().copied().zip(weights.iter().copied()).collect();
    pairs.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let (total, mut passed) = (weights.iter().sum::<usize>(), 0);
    let is_past_half = |(_, weight): &&(f64, usize)| {
        passed += weight;
        2 * passed > total
    };
    pairs.iter().find(is_past_half).expect("the last is past half").0
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Five jobs of each size.
    fn curve(jobs: &[(f64, f64)]) -> Option<Curve> {
        Curve::fit(&jobs.iter().flat_map(|&(size, need)| [Point { size, need }; 5]).collect::<Vec<_>>())
    }

    #[test]
    fn it_is_level_below_the_first_knot_and_straight_between_knots_and_beyond() {
        let curve = curve(&[(10.0, 100.0), (20.0, 200.0), (40.0, 800.0)]).unwrap();
        // The last stretch rises by 600 over 20.
        assert_eq!([1.0, 15.0, 30.0, 40.0, 50.0].map(|size| curve.at(size)), [100.0, 150.0, 500.0, 800.0, 1100.0]);
    }

    #[test]
    fn one_batch_of_large_jobs_does_not_lift_the_sizes_above_it() {
        let curve = curve(&[(1.0, 100.0), (2.0, 9000.0), (4.0, 200.0), (8.0, 300.0), (16.0, 400.0)]).unwrap();
        // The median of 9,000, 200 and 300.
        assert_eq!([1.0, 2.0, 8.0, 16.0].map(|size| curve.at(size)), [100.0, 300.0, 300.0, 400.0]);
    }

    #[test]
    fn one_size_makes_no_curve() {
        assert!(curve(&[(10.0, 100.0), (10.0, 900.0)]).is_none() && curve(&[]).is_none());
    }
}
