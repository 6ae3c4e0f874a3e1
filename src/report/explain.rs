//! One task, explained in a terminal.

use std::fmt::{self, Display, Formatter};

use super::table::or_dash;
use super::task::TaskReport;
use crate::model::resource::Resource;
use crate::window::histogram::Bins;

const NUM_BINS: usize = 12;
const BAR_WIDTH: usize = 40;

impl Display for TaskReport {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (update, requested) = (&self.update, self.update.requested);
        writeln!(f, "{}\n  policy {}, as of {}\n  {}", update.key(), update.policy, update.as_of, self.counts())?;
        let (wall, cores, memory) =
            (or_dash(requested.wall_minutes), or_dash(requested.cores), or_dash(requested.memory_mb));
        writeln!(f, "  requested: wall time {wall} min, cores {cores}, memory {memory} MB")?;
        writeln!(f, "\nLeft out{}", if self.left_out.is_empty() { ": nothing" } else { "" })?;
        for (count, why) in &self.left_out {
            writeln!(f, "  {count} {why}")?;
        }
        for section in self.parts() {
            writeln!(f, "\n{}: {}", section.title, section.advice)?;
            match section.resource {
                Resource::WallTime => histogram(f, &self.wall_minutes, "min")?,
                Resource::Memory => histogram(f, &self.memory_mb, "MB")?,
                Resource::Cores | Resource::Disk => {}
            }
            for (step, number) in section.steps.iter().chain([&section.reason]).zip(1..) {
                writeln!(f, "  {number}. {step}")?;
            }
        }
        Ok(())
    }
}

fn histogram(f: &mut Formatter<'_>, values: &[f64], unit: &str) -> fmt::Result {
    let Some(bins) = Bins::of(values, NUM_BINS) else {
        return Ok(());
    };
    let decimals = match bins.high - bins.low {
        ..2.0 => 2,
        ..50.0 => 1,
        _ => 0,
    };
    for (low, high, count) in bins.iter() {
        let bar = "█".repeat((count * BAR_WIDTH).div_ceil(bins.tallest()));
        writeln!(f, "  {low:>8.decimals$} - {high:>8.decimals$} {unit:<3} {count:>6} {bar}")?;
    }
    Ok(())
}
