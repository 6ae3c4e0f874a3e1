//! Plots: inline SVG for a page, and bars of blocks for a terminal.

mod axes;
mod scatter;
mod svg;
mod terminal;

pub use self::scatter::{Level, Point, Scatter};
use crate::model::sizes::Cores;

#[derive(Clone)]
pub enum Plot {
    Histogram(Histogram),
    Efficiency(Efficiency),
    Scatter(Scatter),
    Trend(Trend),
}

/// What jobs used. A stopped job stands at what it was stopped at.
#[derive(Clone)]
pub struct Histogram {
    pub unit: &'static str,
    pub succeeded: Vec<f64>,
    pub stopped: Vec<f64>,
    pub markers: Vec<Marker>,
}

/// A vertical line with a label. `class` is its colour in the style sheet.
#[derive(Clone)]
pub struct Marker {
    pub class: &'static str,
    pub label: String,
    pub at: u32,
}

#[derive(Clone)]
pub struct Efficiency {
    /// The median on each core count, by rising cores.
    pub measured: Vec<(u16, f64)>,
    pub advised: Option<Cores>,
}

/// Use against reservation, period by period.
#[derive(Clone)]
pub struct Trend {
    pub unit: &'static str,
    pub periods: Vec<TrendPeriod>,
}

#[derive(Clone)]
pub struct TrendPeriod {
    pub label: String,
    pub used: f64,
    pub unused: f64,
}

struct Bin {
    low: f64,
    high: f64,
    num_succeeded: usize,
    num_stopped: usize,
}

impl Bin {
    fn num_jobs(&self) -> usize {
        self.num_succeeded + self.num_stopped
    }
}

impl Histogram {
    /// The lowest and the highest value.
    fn range(&self) -> Option<(f64, f64)> {
        let values = || self.succeeded.iter().chain(&self.stopped).copied();
        values().reduce(f64::min).zip(values().reduce(f64::max))
    }

    /// Of equal width, from the lowest value to the highest.
    fn bins(&self, num_bins: usize) -> Vec<Bin> {
        let Some((low, high)) = self.range() else { return Vec::new() };
        let num_bins = if high > low { num_bins } else { 1 };
        let edge = |index: usize| low + (high - low) * index as f64 / num_bins as f64;
        let empty_bin = |index| Bin { low: edge(index), high: edge(index + 1), num_succeeded: 0, num_stopped: 0 };
        let mut bins: Vec<Bin> = (0..num_bins).map(empty_bin).collect();
        let index_of = |value: &f64| (((value - low) / (high - low) * num_bins as f64) as usize).min(num_bins - 1);
        self.succeeded.iter().for_each(|value| bins[index_of(value)].num_succeeded += 1);
        self.stopped.iter().for_each(|value| bins[index_of(value)].num_stopped += 1);
        bins
    }
}
