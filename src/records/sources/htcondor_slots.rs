//! What HTCondor's execute nodes measure and enforce. A job's ad and its event log both report it.
//!
//! The resident size is read 8 s after the start, and then every 300 s. The image size is the highest of more
//! frequent readings: of the job's memory under cgroups, and otherwise of its virtual size. No record says which.

use crate::model::amounts::{Amounts, ReadingKind};

const FIRST_SAMPLE_S: f64 = 8.0;
const SAMPLE_EVERY_S: f64 = 300.0;
/// With fewer samples after the start-up, all of a task's jobs may have missed the same phase.
const ENOUGH_SAMPLES: f64 = 3.0;
/// Slots are cut in steps of this, so requests of 50 and of 100 MB get the same limit.
const MEMORY_STEP_MB: f64 = 128.0;
/// An image size of at most this many times the resident size, plus [`LIBRARIES_MB`], costs little to believe.
const NEAR: f64 = 1.25;
const LIBRARIES_MB: f64 = 32.0;
/// An image size under this is still that of the executable, or of a job that has not begun its work.
const LEAST_IMAGE_MB: f64 = 1.0;
/// A job that was stopped this near the size of its slot had the use of all of it.
const FULL_SLOT: f64 = 0.9;
/// A cgroup holds a job that swaps, or that fills the page cache, at this share of its slot.
const AT_THE_CAP: std::ops::RangeInclusive<f64> = 0.995..=1.0;

/// The hold and eviction codes of a node's policy, and of a limit that the kernel enforces.
const BY_NODES_POLICY: i64 = 21;
const BY_KERNEL: i64 = 34;

fn in_whole_steps(mb: f64) -> f64 {
    (mb / MEMORY_STEP_MB).ceil() * MEMORY_STEP_MB
}

/// Whether a job that was killed at `request` had the use of all of `slot`. `code` is its hold's or eviction's.
///
/// A slot may be far larger than the request, with a policy that keeps the job to the latter.
pub fn was_killed_at_slot(code: Option<i64>, request: Option<f64>, slot: f64, peak: Option<f64>) -> bool {
    let is_cut_to_request = request.is_some_and(|request| slot <= in_whole_steps(request));
    code == Some(BY_KERNEL) || (code == Some(BY_NODES_POLICY) && is_cut_to_request) || peak >= Some(FULL_SLOT * slot)
}

pub fn is_by_node(code: i64) -> bool {
    code == BY_KERNEL || code == BY_NODES_POLICY
}

/// The slot of an earlier run, which no ad keeps. The last run's slot shows whether the pool cuts in steps.
pub fn earlier_slot_mb(request_mb: f64, last_slot_mb: Option<f64>) -> f64 {
    let slot_mb = in_whole_steps(request_mb);
    let is_in_steps = last_slot_mb.is_some_and(|last_mb| last_mb == in_whole_steps(last_mb) && last_mb > slot_mb);
    if is_in_steps { slot_mb } else { request_mb }
}

/// Says what the memory of a run that has ended is worth, and puts the image size in its place where that says more.
pub fn judge_memory(amounts: &mut Amounts<Option<f64>>, image_mb: Option<f64>) -> ReadingKind {
    let memory = &mut amounts.memory;
    let Some(resident_mb) = memory.enforced.or(memory.used).filter(|mb| *mb >= 0.0) else { return ReadingKind::Peak };
    let later_samples = amounts.time.used_s.map(|wall_s| (wall_s - FIRST_SAMPLE_S) / SAMPLE_EVERY_S);
    let has_fewer_than = |num_samples: f64| later_samples.is_some_and(|later| later < num_samples);

    // Past the slot it can only be a virtual size. Past the request it may be, and must not raise that.
    let asked_mb = memory.requested.into_iter().chain(memory.granted).reduce(f64::max).map(in_whole_steps);
    let slot_mb = memory.provisioned.or(asked_mb);
    let possible_mb = image_mb.filter(|mb| *mb >= LEAST_IMAGE_MB && Some(*mb) <= slot_mb);
    let is_near = possible_mb.is_some_and(|mb| mb <= NEAR * resident_mb + LIBRARIES_MB);
    let believed_mb = possible_mb.filter(|mb| Some(*mb) <= asked_mb && (is_near || has_fewer_than(ENOUGH_SAMPLES)));

    let peak_mb = believed_mb.map_or(resident_mb, |mb| mb.max(resident_mb));
    if peak_mb > resident_mb {
        (memory.used, memory.enforced) = (Some(peak_mb), None);
    }
    let may_have_missed_peak = match believed_mb {
        Some(_) => resident_mb == 0.0,
        None => has_fewer_than(1.0) || (possible_mb.is_some() && !is_near),
    };
    if memory.provisioned.is_some_and(|slot_mb| AT_THE_CAP.contains(&(peak_mb / slot_mb))) {
        ReadingKind::Capped
    } else if may_have_missed_peak {
        ReadingKind::Sampled
    } else {
        ReadingKind::Peak
    }
}
