//! A Slurm job's GPUs, from the `gres/gpu*` entries of its resources and of its steps' use.

use super::{Job, count, positive};
use crate::model::amounts::{GpuAmounts, ReadingKind, ReadingKinds};
use crate::records::syntax::units;

#[derive(Clone, Copy, Debug, Default)]
pub struct Gpus {
    pub count: Option<f64>,
    /// The highest value, in percent of one GPU. This and the memory are summed over the GPUs.
    pub busy_percent: Option<f64>,
    pub memory_mb: Option<f64>,
}

impl Gpus {
    /// `gres/gpu=2` is often followed by the same again by type, `gres/gpu:a100=2`, which may also stand alone.
    pub fn of_entries<'t>(entries: impl Iterator<Item = (&'t str, &'t str)>) -> Self {
        let (mut gpus, mut num_by_type) = (Self::default(), 0.0);
        for (name, value) in entries {
            match name.strip_prefix("gres/gpu") {
                Some("") => gpus.count = count(value),
                Some("util") => gpus.busy_percent = count(value),
                Some("mem") => gpus.memory_mb = units::size_mb(value),
                Some(kind) if kind.starts_with(':') => num_by_type += count(value).unwrap_or(0.0),
                _ => {}
            }
        }
        Self { count: positive(gpus.count).or(positive(Some(num_by_type))), ..gpus }
    }
}

impl Job {
    pub(super) fn gpu_amounts(&self, readings: &mut ReadingKinds) -> GpuAmounts<Option<f64>> {
        let (requested, granted) = (self.requested.gpus.count, self.allocated.gpus.count);
        let Some(num_gpus) = granted.or(requested) else { return GpuAmounts::default() };
        let mut gpus = GpuAmounts { requested: requested.or(granted), granted, ..GpuAmounts::default() };
        if self.has_unwatched_nodes() {
            return gpus;
        }
        // Steps may run side by side on different cards, so their sum is the most that the job can have used.
        let percents = self.steps.iter().filter_map(|step| step.gpus.busy_percent);
        gpus.busy = percents.reduce(|sum, percent| sum + percent).map(|percent| (percent / 100.0).min(num_gpus));
        readings.gpus_busy = ReadingKind::Sampled;
        let peaks_mb = self.steps.iter().filter_map(|step| step.gpus.memory_mb);
        if num_gpus > 1.0 {
            (gpus.memory_used_mb, readings.gpu_memory) = (peaks_mb.reduce(|sum, mb| sum + mb), ReadingKind::Capped);
        } else {
            gpus.memory_used_mb = peaks_mb.reduce(f64::max);
        }
        gpus
    }
}
