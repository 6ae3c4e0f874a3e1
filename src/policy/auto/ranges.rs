//! Ranges of input size, each sized from the jobs in and near it. Each range is an autocluster, so they are few.

use std::collections::BTreeMap;

use super::curve::{Curve, Point};
use crate::model::resource::Resource;
use crate::model::segment::InputRange;
use crate::policy::evidence::{Claim, Evidence, KILL_RAISE};
use crate::policy::steps::smallest_that_matters;

const MAX_RANGES: usize = 16;
/// There is at most one range for this many jobs.
const JOBS_A_RANGE: usize = 4;
/// A range is not split once no need grows by more than this across it.
const MIN_GROWTH: f64 = 1.08;
/// A range that has fewer successes is filled up with the nearest.
const JOBS_WITH_NEIGHBOURS: usize = 250;
/// Where the ranges beyond the sizes seen end, in cells: at about 1.2, 2, 4, 8 and 32 times the largest.
const CELLS_BEYOND: [u32; 5] = [2, 8, 16, 24, 40];

/// Sizes lie on a fixed grid, so that edges stay where they are. It has eight cells to each doubling: they end at
/// 8, 9, 10 and so on to 16, then at 18, 20 and so on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Cell(u32);

impl Cell {
    /// A cell's number is a float's exponent, followed by the first three bits of its fraction.
    const FINER_BITS: u32 = f64::MANTISSA_DIGITS - 1 - 3;

    fn of(size: f64) -> Self {
        Self(size.to_bits().div_ceil(1 << Self::FINER_BITS) as u32)
    }

    fn end(self) -> f64 {
        f64::from_bits(u64::from(self.0) << Self::FINER_BITS)
    }
}

/// One resource's evidence, and how it grows with the input.
pub struct Growth<'e, 'j> {
    pub resource: Resource,
    curve: Curve,
    jobs: Vec<SizedJob<'e, 'j>>,
    /// The cells that hold successes, rising, and how many each holds.
    cells: Vec<(Cell, usize)>,
}

struct SizedJob<'e, 'j> {
    evidence: &'e Evidence<'j>,
    cell: Cell,
    /// The curve at the job's size.
    fitted: f64,
}

impl<'e, 'j> Growth<'e, 'j> {
    pub fn fit(evidence: &'e [Evidence<'j>], resource: Resource) -> Option<Self> {
        let with_sizes = || evidence.iter().filter_map(|it| Some((it, it.job.input_size.get()?)));
        let point = |(it, size): (&Evidence, f64)| Point { size, need: it.amount.max(smallest_that_matters(resource)) };
        let mut points: Vec<Point> = with_sizes().filter(|(it, _)| it.is_of_success()).map(point).collect();
        points.sort_unstable_by(|a, b| a.size.total_cmp(&b.size));
        let curve = Curve::fit(&points)?;
        let job = |(evidence, size)| SizedJob { evidence, cell: Cell::of(size), fitted: curve.at(size) };
        let cells = points.chunk_by(|a, b| Cell::of(a.size) == Cell::of(b.size));
        let cells = cells.map(|jobs| (Cell::of(jobs[0].size), jobs.len())).collect();
        Some(Self { resource, jobs: with_sizes().map(job).collect(), cells, curve })
    }

    pub fn at(&self, size: f64) -> f64 {
        self.curve.at(size)
    }

    /// What each job says, as a multiple of the curve at its size.
    pub fn relative_evidence(&self) -> Vec<Evidence<'j>> {
        self.jobs.iter().map(|job| job.evidence.scaled(1.0 / job.fitted)).collect()
    }

    /// What the range's jobs needed, and what those near it would have needed at its largest size, in the order of
    /// the evidence. Only a measured need may raise a request. So the curve lifts no job above a request that it kept
    /// to, and no other job above the largest need.
    pub fn evidence_for(&self, range: SeenRange, requested: Option<u32>) -> Vec<Evidence<'j>> {
        let (lowest, highest) = self.neighbourhood(range);
        let at_end = self.at(range.last.end());
        let near = || self.jobs.iter().filter(|job| (lowest..=highest).contains(&job.cell));
        let largest = near().map(|job| job.evidence.amount).fold(requested.map_or(f64::MAX, f64::from), f64::max);
        let restated = |job: &SizedJob<'e, 'j>| {
            let step = if job.evidence.claim == Claim::MoreThan { KILL_RAISE } else { 1.0 };
            let room = requested.map(|requested| f64::from(requested) / step / job.evidence.amount);
            let factor = if (range.first..=range.last).contains(&job.cell) { 1.0 } else { at_end / job.fitted };
            job.evidence.scaled(factor.min(room.filter(|room| *room >= 1.0).unwrap_or(largest / job.evidence.amount)))
        };
        near().map(restated).collect()
    }

    /// The lowest and the highest cell. A kill or a running job beyond every success counts for the range at that end.
    fn neighbourhood(&self, range: SeenRange) -> (Cell, Cell) {
        let cells = &self.cells;
        let mut from = cells.partition_point(|(cell, _)| *cell < range.first);
        let mut to = cells.partition_point(|(cell, _)| *cell <= range.last);
        let mut num_jobs: usize = cells[from..to].iter().map(|(_, count)| count).sum();
        while num_jobs < JOBS_WITH_NEIGHBOURS && to - from < cells.len() {
            let below = from.checked_sub(1).map_or(u32::MAX, |index| range.first.0 - cells[index].0.0);
            let above = cells.get(to).map_or(u32::MAX, |(cell, _)| cell.0 - range.last.0);
            if below < above {
                from -= 1;
                num_jobs += cells[from].1;
            } else {
                num_jobs += cells[to].1;
                to += 1;
            }
        }
        let lowest = from.checked_sub(1).map_or(0, |index| cells[index].0.0 + 1);
        (Cell(lowest), cells.get(to).map_or(Cell(u32::MAX), |(cell, _)| Cell(cell.0 - 1)))
    }
}

/// Its first and its last cell hold successes, so it reaches to no size that has not been seen.
#[derive(Clone, Copy, Debug)]
pub struct SeenRange {
    first: Cell,
    last: Cell,
}

impl SeenRange {
    pub fn end(self) -> f64 {
        self.last.end()
    }

    /// Where the ranges beyond this one end.
    pub fn ends_beyond(self) -> impl Iterator<Item = f64> {
        CELLS_BEYOND.into_iter().map(move |cells| Cell(self.last.0 + cells).end())
    }
}

/// By rising size. The range that has most to save is halved, again and again.
pub fn seen(growths: &[Growth]) -> Vec<SeenRange> {
    let mut counts: BTreeMap<Cell, usize> = BTreeMap::new();
    for (cell, count) in growths.iter().flat_map(|growth| &growth.cells) {
        let most = counts.entry(*cell).or_default();
        *most = (*most).max(*count);
    }
    let cells: Vec<(Cell, usize)> = counts.into_iter().collect();
    let max_ranges = (num_jobs(&cells) / JOBS_A_RANGE).clamp(2, MAX_RANGES);
    let mut spans = vec![(&cells[..], saving(&cells, growths))];
    while spans.len() < max_ranges {
        let best = spans.iter().enumerate().max_by(|(_, a), (_, b)| a.1.total_cmp(&b.1));
        let Some((index, (span, _))) = best.filter(|(_, (_, saving))| *saving > 0.0) else { break };
        let halves = halves(span).map(|half| (half, saving(half, growths)));
        spans.splice(index..=index, halves);
    }
    let mut ranges: Vec<SeenRange> =
        spans.iter().map(|(span, _)| SeenRange { first: span[0].0, last: span[span.len() - 1].0 }).collect();
    // A round edge may cut through a stretch where no need grows.
    ranges.dedup_by(|upper, lower| {
        let is_level = growths.iter().all(|growth| growth.at(upper.end()) < MIN_GROWTH * growth.at(lower.end()));
        if is_level {
            lower.last = upper.last;
        }
        is_level
    });
    ranges
}

fn num_jobs(cells: &[(Cell, usize)]) -> usize {
    cells.iter().map(|(_, count)| count).sum()
}

/// Cuts at the roundest edge, which new jobs seldom move.
fn halves(span: &[(Cell, usize)]) -> [&[(Cell, usize)]; 2] {
    let (first, last) = (span[0].0.0, span[span.len() - 1].0.0);
    let edge = (first..last).max_by_key(|cell| cell.trailing_zeros()).expect("a span of one cell saves nothing");
    span.split_at(span.partition_point(|(cell, _)| cell.0 <= edge)).into()
}

/// What the span's jobs are given too much, as a share of what the whole task needs.
fn saving(span: &[(Cell, usize)], growths: &[Growth]) -> f64 {
    let of_resource = |growth: &Growth| {
        let at_end = growth.at(span[span.len() - 1].0.end());
        if at_end < MIN_GROWTH * growth.at(span[0].0.end()) {
            return 0.0;
        }
        let sum = |cells: &[(Cell, usize)], of_need: &dyn Fn(f64) -> f64| -> f64 {
            cells.iter().map(|(cell, count)| *count as f64 * of_need(growth.at(cell.end()))).sum()
        };
        // By the share of a request that is saved, small jobs would get every range; by the amount, large ones would.
        // The square root is half-way: to halve 400 MB counts twice as much as to halve 100.
        sum(span, &|need| at_end.sqrt() - need.sqrt()) / sum(&growth.cells, &f64::sqrt)
    };
    growths.iter().map(of_resource).sum()
}

/// The ranges that end at `ends` and cover every size, the open one too.
pub fn covering(ends: &[f64]) -> impl Iterator<Item = InputRange> {
    let starts = std::iter::once(0.0).chain(ends.iter().copied());
    starts.zip(ends.iter().copied().map(Some).chain([None])).map(|(above, up_to)| InputRange { above, up_to })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_size_lies_in_the_cell_that_ends_at_or_just_above_it() {
        assert_eq!([8.0, 8.1, 16.5, 5000.0, 0.3].map(|size| Cell::of(size).end()), [8.0, 9.0, 18.0, 5120.0, 0.3125]);
    }

    #[test]
    fn a_span_is_cut_at_a_power_of_two_where_it_holds_one() {
        let span = [11.0, 13.0, 16.0, 18.0].map(|size| (Cell::of(size), 1));
        assert_eq!(halves(&span), [&span[..3], &span[3..]]);
        assert_eq!(halves(&span[..3]), [&span[..1], &span[1..3]], "12 is half-way from 8 to 16");
    }
}
