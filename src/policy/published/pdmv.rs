//! The rules by which CMS's PdmV group sizes a request from validation jobs (2025).

use super::single;
use crate::model::rounding::round_up;
use crate::model::sizes::{Cores, Space};
use crate::policy::steps::{self, by_cores};
use crate::policy::{Part, Task};

/// One job for each core count is all that a validation runs.
const MIN_JOBS: usize = 1;

pub fn advise(task: &Task) -> (Part<Cores>, Part<Space>) {
    let needed = task.config.needs(MIN_JOBS);
    let threads = threads(task, needed);
    let cores = match threads {
        Some(threads) => {
            let reason = format!(
                "the most cores with an efficiency above {}, or else the most efficient",
                task.config.min_efficiency
            );
            Part::given(Cores { min: threads, max: threads, serial_fraction: None }, reason)
        }
        None => Part::too_few(0, needed, "successes with CPU time and cores"),
    };

    let peaks = by_cores(task.jobs.successes(), |sample| sample.amounts.memory.used.get(), task.at_cores.or(Some(1)));
    let found = [threads, task.at_cores, Some(1)].into_iter().find_map(|cores| peaks.get_key_value(&cores?));
    let Some((&at_cores, peaks_mb)) = found.filter(|(_, peaks_mb)| peaks_mb.len() >= needed) else {
        return (
            cores,
            Part::too_few(found.map_or(0, |(_, peaks_mb)| peaks_mb.len()), needed, "successes with a memory peak"),
        );
    };
    let peak_mb = peaks_mb.iter().copied().fold(0.0, f64::max);
    let margin = match peak_mb {
        ..4000.0 => 1.6,
        ..6000.0 => 1.5,
        ..8000.0 => 1.4,
        ..10_000.0 => 1.3,
        _ => 1.2,
    };
    let memory = Space {
        at_cores: task.at_cores.and(Some(at_cores)),
        ..single(task, round_up(peak_mb * margin, 1000), peak_mb)
    };
    (cores, Part::given(memory, format!("the largest peak, {peak_mb:.0} MB, times {margin}")))
}

fn threads(task: &Task, needed: usize) -> Option<u16> {
    let mut efficiencies = task.config.efficiencies.clone();
    if efficiencies.is_empty() {
        efficiencies = steps::efficiencies(task.jobs.successes(), needed);
    }
    // The comparison is strict, so noise in the last digits must not decide it.
    let efficient = efficiencies.iter().filter(|(_, efficiency)| *efficiency > task.config.min_efficiency + 1e-6);
    let most_efficient = || efficiencies.iter().max_by(|a, b| a.1.total_cmp(&b.1));
    efficient.max_by_key(|(cores, _)| *cores).or_else(most_efficient).map(|(cores, _)| *cores)
}
