//! Need against input size: whether it follows it, and the ranges that are worth sizing apart.
//!
//! No curve is fitted. Each range is sized from its own jobs, so a need may grow in any way.

use crate::model::resource::Resource;
use crate::model::segment::InputRange;
use crate::policy::evidence::Evidence;
use crate::policy::steps::{quantile_of, smallest_that_matters};

/// In standard deviations of the rank correlation of unrelated values.
const MIN_SIGNIFICANCE: f64 = 3.0;
/// Ranges are worth having if a need grows by this factor from the first to the last.
const MIN_GROWTH: f64 = 1.25;
/// Two neighbours are worth telling apart if it grows by this one.
const MIN_GROWTH_TO_NEXT: f64 = 1.05;
/// Each range is an autocluster.
const MAX_RANGES: usize = 8;
/// A range holds an eighth of the jobs, within these limits, or more.
const MIN_JOBS_A_RANGE: usize = 5;
const ENOUGH_JOBS_A_RANGE: usize = 50;
/// A range takes no jobs from across a gap of this factor to make up its number.
const GAP_FACTOR: f64 = 4.0;
/// A range that has too few jobs of its own for some value is filled up to this many.
const JOBS_WITH_NEIGHBOURS: usize = 250;
/// Ranges begin on a coarse grid, so that their edges stay where they are. Each ends on a finer
/// one, just above its largest job, so that it reaches to no size that it has not seen.
const COARSE_STEPS_A_DOUBLING: f64 = 4.0;
const FINE_STEPS_A_DOUBLING: f64 = 8.0;

/// The needs of the successes that state an input size.
pub struct Needs {
    pub resource: Resource,
    /// By rising size.
    jobs: Vec<Point>,
}

#[derive(Clone, Copy)]
struct Point {
    size: f64,
    need: f64,
}

impl Needs {
    /// `None` unless most jobs state a size, and the need clearly grows with it.
    pub fn that_follow_the_input(evidence: &[Evidence], resource: Resource) -> Option<Self> {
        let exact = evidence.iter().filter(|evidence| evidence.is_exact());
        let floor = smallest_that_matters(resource);
        let point = |it: &Evidence| Some(Point { size: it.job.input_size.get()?, need: it.amount.max(floor) });
        let mut jobs: Vec<Point> = exact.clone().filter_map(point).collect();
        let first_size = jobs.first()?.size;
        let is_varied = jobs.iter().any(|job| job.size != first_size);
        if !is_varied || jobs.len() < 2 * MIN_JOBS_A_RANGE || 2 * jobs.len() < exact.count() {
            return None;
        }
        jobs.sort_unstable_by(|a, b| a.size.total_cmp(&b.size));
        let significance = rank_correlation(&jobs) * (jobs.len() as f64 - 1.0).sqrt();
        (significance >= MIN_SIGNIFICANCE).then_some(Self { resource, jobs })
    }

    fn within(&self, range: InputRange) -> &[Point] {
        let index_after = |size: f64| self.jobs.partition_point(|job| job.size <= size);
        &self.jobs[index_after(range.above)..range.up_to.map_or(self.jobs.len(), index_after)]
    }

    /// What most jobs of the range stay within. Requests are sized for the tail, not for the median.
    fn level(&self, range: InputRange) -> Option<f64> {
        quantile_of(self.within(range).iter().map(|job| job.need), 900)
    }

    /// What the jobs in `range` say, and beside them the nearest other jobs, each scaled from the
    /// level of its own range to this one's. In the order of `evidence`.
    pub fn with_neighbours<'j>(
        &self,
        range: InputRange,
        all: &[InputRange],
        evidence: &[Evidence<'j>],
    ) -> Vec<Evidence<'j>> {
        let (Some(level), Some(up_to)) = (self.level(range), range.up_to) else { return Vec::new() };
        let distance = |size: f64| (range.above / size).max(size / up_to).max(1.0);
        let mut distances: Vec<f64> = self.jobs.iter().map(|job| distance(job.size)).collect();
        let farthest = JOBS_WITH_NEIGHBOURS.min(distances.len()) - 1;
        let max_distance = *distances.select_nth_unstable_by(farthest, f64::total_cmp).1;

        let factors: Vec<Option<f64>> = all.iter().map(|other| Some(level / self.level(*other)?)).collect();
        let restated = |evidence: &Evidence<'j>| {
            let size = evidence.job.input_size.get().filter(|size| distance(*size) <= max_distance)?;
            Some(evidence.scaled(factors[all.iter().position(|other| other.contains(size))?]?))
        };
        evidence.iter().filter_map(restated).collect()
    }
}

pub fn evidence_within<'j>(range: InputRange, evidence: &[Evidence<'j>]) -> Vec<Evidence<'j>> {
    evidence.iter().filter(|it| it.job.input_size.get().is_some_and(|size| range.contains(size))).copied().collect()
}

/// Ranges that cover every size. The last is open, and lies past the sizes seen, where needs may
/// grow faster than any line. There are none if one range would do.
pub fn ranges(needs: &[Needs]) -> Vec<InputRange> {
    let Some(fewest) = needs.iter().min_by_key(|needs| needs.jobs.len()) else { return Vec::new() };
    let mut spans: Vec<Span> = narrowest_ranges(&fewest.jobs).into_iter().map(|range| Span::of(range, needs)).collect();
    while let Some(lower) = pair_to_merge(&spans) {
        let range = InputRange { up_to: spans.remove(lower + 1).range.up_to, ..spans[lower].range };
        spans[lower] = Span::of(range, needs);
    }
    let [first, .., last] = spans.as_slice() else { return Vec::new() };
    if first.growth_to(last) < MIN_GROWTH {
        return Vec::new();
    }
    let beyond = last.range.up_to.map(|above| InputRange { above, up_to: None });
    spans.iter().map(|span| span.range).chain(beyond).collect()
}

/// From the top down, because large inputs are the rare ones.
fn narrowest_ranges(jobs: &[Point]) -> Vec<InputRange> {
    let min_jobs = (jobs.len() / 8).clamp(MIN_JOBS_A_RANGE, ENOUGH_JOBS_A_RANGE);
    let mut ends = Vec::new();
    let mut rest = jobs;
    while rest.len() >= min_jobs {
        ends.push(edge_at_or_above(rest[rest.len() - 1].size, FINE_STEPS_A_DOUBLING));
        let is_above_a_gap = |index: &usize| *index > 0 && rest[*index].size > GAP_FACTOR * rest[*index - 1].size;
        let first = rest.len() - min_jobs;
        let first = (first..=rest.len() - MIN_JOBS_A_RANGE).rev().find(is_above_a_gap).unwrap_or(first);
        let lowest_cell = edge_at_or_above(rest[first].size, COARSE_STEPS_A_DOUBLING);
        rest = &rest[..rest.partition_point(|job| edge_at_or_above(job.size, COARSE_STEPS_A_DOUBLING) < lowest_cell)];
    }
    ends.reverse();
    let starts = std::iter::once(0.0).chain(ends.iter().copied());
    starts.zip(&ends).map(|(above, up_to)| InputRange { above, up_to: Some(*up_to) }).collect()
}

/// With four steps to each doubling, the edges are 4, 5, 6, 7, 8, 10, 12 and so on, in both directions.
fn edge_at_or_above(size: f64, steps_a_doubling: f64) -> f64 {
    let step = size.log2().floor().exp2() / steps_a_doubling;
    (size / step).ceil() * step
}

/// A range, and the level in it of each need that follows the input.
struct Span {
    range: InputRange,
    num_jobs: usize,
    levels: Vec<f64>,
}

impl Span {
    fn of(range: InputRange, needs: &[Needs]) -> Self {
        let levels = needs.iter().map(|needs| needs.level(range).unwrap_or(f64::INFINITY)).collect();
        Self { range, num_jobs: needs[0].within(range).len(), levels }
    }

    /// The most that any need grows from this range to the next.
    fn growth_to(&self, next: &Self) -> f64 {
        self.levels.iter().zip(&next.levels).map(|(own, next)| next / own).fold(0.0, f64::max)
    }
}

/// The lower of the two neighbours that are most alike or, while there are too many ranges, that
/// save least by being apart.
fn pair_to_merge(spans: &[Span]) -> Option<usize> {
    let least = |cost: &dyn Fn(&Span, &Span) -> f64| {
        spans.windows(2).map(|pair| cost(&pair[0], &pair[1])).enumerate().min_by(|a, b| a.1.total_cmp(&b.1))
    };
    let (most_alike, growth) = least(&Span::growth_to)?;
    if growth < MIN_GROWTH_TO_NEXT {
        return Some(most_alike);
    }
    // Between the share and the amount that is saved, so that neither small nor large jobs get every range.
    let saving =
        |lower: &Span, upper: &Span| lower.num_jobs as f64 * lower.growth_to(upper).ln() * lower.levels[0].sqrt();
    least(&saving).filter(|_| spans.len() > MAX_RANGES).map(|(lower, _)| lower)
}

/// Spearman's, from -1 to 1. `jobs` are sorted by size.
fn rank_correlation(jobs: &[Point]) -> f64 {
    let mut by_need: Vec<(f64, f64)> = jobs.iter().map(|job| job.need).zip(ranks(jobs, |job| job.size)).collect();
    by_need.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let (mut covariance, mut size_variance, mut need_variance) = (0.0, 0.0, 0.0);
    for ((_, size_rank), need_rank) in by_need.iter().zip(ranks(&by_need, |(need, _)| *need)) {
        covariance += size_rank * need_rank;
        size_variance += size_rank * size_rank;
        need_variance += need_rank * need_rank;
    }
    covariance / (size_variance * need_variance).sqrt().max(f64::MIN_POSITIVE)
}

/// Equal values share the middle of their ranks, and the middle of all is 0.
fn ranks<T>(sorted: &[T], value: impl Fn(&T) -> f64) -> Vec<f64> {
    let mut ranks = Vec::with_capacity(sorted.len());
    for equal in sorted.chunk_by(|a, b| value(a) == value(b)) {
        let rank = (2 * ranks.len() + equal.len()) as f64 - sorted.len() as f64;
        ranks.resize(ranks.len() + equal.len(), rank);
    }
    ranks
}
