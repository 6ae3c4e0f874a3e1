//! What a record's GPU figures are worth, whatever its source. A figure that could blame a job falsely is not measured.

use super::draft::TINY;
use super::reason::Dropped;
use crate::model::amounts::{GpuAmounts, ReadingKind, ReadingKinds};
use crate::model::gpu_cards::{IDLE_CARD_MB, NO_WORK_GPUS};

/// Busy time and elapsed time are measured a moment apart.
const BUSY_SLACK: f64 = 1.05;
/// A few times the largest card. More than this for each GPU is in another unit.
const MAX_CARD_MB: f64 = 1_048_576.0;
/// HTCondor's starter reports this often, so a shorter job may have only the figures from its start.
const REPORT_INTERVAL_S: f64 = 300.0;

/// Fills in the use of a job whose counts are in `checked`. Returns what was impossible.
pub fn check_use(
    checked: &mut GpuAmounts,
    given: GpuAmounts<Option<f64>>,
    kinds: ReadingKinds,
    wall_s: Option<f64>,
) -> Option<Dropped> {
    let num_gpus = checked.granted.get().or(checked.requested.get())?.ceil();
    let given_busy = given.busy.filter(|_| kinds.gpus_busy != ReadingKind::NotMeasured);
    let given_mb = given.memory_used_mb.filter(|_| kinds.gpu_memory != ReadingKind::NotMeasured);
    let mut busy = given_busy.filter(|busy| (0.0..=num_gpus * BUSY_SLACK).contains(busy));
    let mut memory_mb = given_mb.filter(|mb| (0.0..=num_gpus * MAX_CARD_MB).contains(mb));
    let is_impossible = busy.is_some() != given_busy.is_some() || memory_mb.is_some() != given_mb.is_some();

    if busy == Some(0.0) {
        // A card that reports nothing gives 0 for both. One that reports only memory, as a MIG slice may, gives 0
        // beside a program's data. So a zero is believed only beside the little that an idle card holds.
        let looks_idle = memory_mb.is_some_and(|mb| mb > 0.0 && mb <= IDLE_CARD_MB);
        let is_short = wall_s.is_none_or(|wall_s| wall_s < REPORT_INTERVAL_S);
        if is_short || !looks_idle {
            busy = None;
        }
        if is_short && looks_idle {
            memory_mb = None;
        }
    }
    // Of several cards, HTCondor may give the peak of the last and not of the fullest. If the work was on another,
    // that is the peak of an idle card.
    if num_gpus > 1.0 && busy.is_none_or(|busy| busy > NO_WORK_GPUS) {
        memory_mb = memory_mb.filter(|mb| *mb > IDLE_CARD_MB);
    }
    checked.busy = busy.map(|busy| busy.clamp(TINY, num_gpus)).into();
    checked.memory_used_mb = memory_mb.into();
    is_impossible.then_some(Dropped::Gpus)
}
