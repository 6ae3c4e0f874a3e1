//! The sizing rules that others have published, as they are, to run and to compare against.

mod crab;
mod pdmv;
mod tovar;
mod unified;

use super::steps::mean;
use super::{Abstention, Part, Parts, Task};
use crate::model::rounding::round_up;
use crate::model::sizes::{Cores, Space};
use crate::policy::settings::PolicyName;

/// WMAgent's default `ExtraMemory`.
const WMAGENT_PER_CORE_MB: u32 = 500;
const MAX_PLAIN_RUNGS: usize = 10;

pub(super) fn advise(name: PolicyName, task: &Task) -> Parts {
    let mut advice = Parts::withheld(Abstention::NotInPolicy, &format!("the {name} rule does not size this"));
    match name {
        PolicyName::Auto => unreachable!("auto is not a published rule"),
        PolicyName::Crab => advice.wall_time = crab::wall_time(task),
        PolicyName::Unified => {
            (advice.wall_time, advice.cores, advice.memory) =
                (unified::wall_time(task), unified::cores(task), unified::memory(task));
        }
        PolicyName::Wmagent => (advice.cores, advice.memory) = wmagent(task),
        PolicyName::Pdmv => (advice.cores, advice.memory) = pdmv::advise(task),
        PolicyName::Tovar => advice.memory = tovar::memory(task, tovar::Goal::MinimumWaste),
        PolicyName::TovarThroughput => advice.memory = tovar::memory(task, tovar::Goal::MaximumThroughput),
        PolicyName::Ladder => advice.memory = plain_ladder(task),
    }
    advice
}

/// Memory for a rule with one value and no retries.
fn single(task: &Task, request_mb: u32, peak_mb: f64) -> Space {
    let padding_mb = Some(request_mb.saturating_sub(peak_mb.ceil() as u32));
    Space {
        request_mb: Some(request_mb),
        padding_mb,
        at_cores: task.at_cores,
        ladder_mb: vec![request_mb],
        ..Space::default()
    }
}

/// Memory for a rule that leaves the request alone, and only says how it follows the cores.
fn slope_only(task: &Task, per_core_mb: u32) -> Space {
    let ladder_mb = task.requested.memory_mb.into_iter().collect();
    Space { at_cores: task.at_cores, per_core_mb: Some(per_core_mb), ladder_mb, ..Space::default() }
}

fn peaks_mb(task: &Task) -> Vec<f64> {
    task.jobs.successes().filter_map(|sample| sample.amounts.memory.used.get()).collect()
}

/// WMAgent's own minimum is half of the cores as a real number, which a slot can only exceed.
fn wmagent(task: &Task) -> (Part<Cores>, Part<Space>) {
    let Some(cores) = task.at_cores else {
        return (Part::too_few(0, 1, "with a core count"), Part::too_few(0, 1, "with a core count"));
    };
    let range = Cores { min: cores.div_ceil(2), max: cores, serial_fraction: None };
    let memory = slope_only(task, WMAGENT_PER_CORE_MB);
    (
        Part::given(range, "half to all of the requested cores"),
        Part::given(memory, format!("the request, and {WMAGENT_PER_CORE_MB} MB a core")),
    )
}

fn plain_ladder(task: &Task) -> Part<Space> {
    let (peaks_mb, config) = (peaks_mb(task), task.config);
    let needed = config.needs(config.min_ladder_jobs);
    let Some(mean_mb) = mean(peaks_mb.iter().copied()).filter(|_| peaks_mb.len() >= needed) else {
        return Part::too_few(peaks_mb.len(), needed, "successes with a memory peak");
    };
    let largest_mb = peaks_mb.iter().copied().fold(0.0, f64::max);
    // The last rung is the first one that is a whole delta above every peak seen.
    let next = |rung_mb: &u32| {
        (f64::from(*rung_mb) < largest_mb + f64::from(config.ladder_delta_mb))
            .then(|| rung_mb.saturating_add(config.ladder_delta_mb))
    };
    let ladder_mb = std::iter::successors(Some(round_up(mean_mb, 1)), next).take(MAX_PLAIN_RUNGS).collect();
    let reason = format!("the mean of {} peaks, plus {} MB for each retry", peaks_mb.len(), config.ladder_delta_mb);
    Part::given(Space { at_cores: task.at_cores, ladder_mb, ..Space::default() }, reason)
}
