//! Each plot as lines of text.

use super::{Bin, Efficiency, Histogram, Plot, Trend};
use crate::report::wording::{count, number, percent, whole};

const NUM_BINS: usize = 12;
const BAR_WIDTH: f64 = 40.0;

impl Plot {
    pub fn lines(&self) -> Vec<String> {
        match self {
            Self::Histogram(plot) => plot.lines(),
            Self::Efficiency(plot) => plot.lines(),
            Self::Scatter(plot) => plot.lines(),
            Self::Trend(plot) => plot.lines(),
        }
    }
}

fn bar(block: &str, value: f64, longest: f64) -> String {
    block.repeat((BAR_WIDTH * value / longest).ceil() as usize)
}

impl Histogram {
    fn lines(&self) -> Vec<String> {
        let bins = self.bins(NUM_BINS);
        let tallest = bins.iter().map(Bin::num_jobs).max().unwrap_or(1) as f64;
        let line = |bin: &Bin| {
            let bars = bar("█", bin.num_succeeded as f64, tallest) + &bar("x", bin.num_stopped as f64, tallest);
            let stopped =
                if bin.num_stopped > 0 { format!(" {} stopped", whole(bin.num_stopped)) } else { String::new() };
            let (low, high, num_jobs) = (number(bin.low), number(bin.high), whole(bin.num_jobs()));
            format!("{low:>9} - {high:>9} {:<3} {num_jobs:>6} {bars}{stopped}", self.unit)
        };
        bins.iter().map(line).collect()
    }
}

impl Efficiency {
    fn lines(&self) -> Vec<String> {
        let best = self.measured.iter().map(|(_, efficiency)| *efficiency).fold(1.0, f64::max);
        let line = |&(cores, efficiency): &(u16, f64)| {
            format!(
                "{:>11} {:>6} busy {}",
                count(cores.into(), "core"),
                percent(efficiency, 1.0),
                bar("█", efficiency, best)
            )
        };
        self.measured.iter().map(line).collect()
    }
}

impl Trend {
    fn lines(&self) -> Vec<String> {
        let longest = self.periods.iter().map(|period| period.used + period.unused).fold(f64::MIN_POSITIVE, f64::max);
        let lines = self.periods.iter().map(|period| {
            let bars = bar("█", period.used, longest) + &bar("░", period.unused, longest);
            format!("{:>12} {:>11} {:>11} {bars}", period.label, number(period.used), number(period.unused))
        });
        std::iter::once(format!("{:>12} {:>11} {:>11}", self.unit, "█ used", "░ not used")).chain(lines).collect()
    }
}
