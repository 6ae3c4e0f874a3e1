//! Advice that is stated for one core count, restated for another.

use crate::model::sizes::Space;

/// What `mb`, as advised, comes to on `cores`. More cores get a guess where no slope was measured; fewer lose nothing.
pub fn memory_on(cores: u16, mb: u32, memory: &Space, own_cores: u16) -> i64 {
    let at_cores = memory.at_cores.unwrap_or(own_cores).max(1);
    let added_cores = i64::from(cores) - i64::from(at_cores);
    let slope_mb = match memory.per_core_mb {
        Some(slope_mb) if added_cores > 0 || memory.per_core_measured => slope_mb,
        None if added_cores > 0 => mb.div_ceil(at_cores.into()),
        _ => 0,
    };
    i64::from(mb) + i64::from(slope_mb) * added_cores
}

/// The longest that `minutes` on `at_cores` can become on `cores`.
pub fn slowest_on(cores: u16, minutes: u64, at_cores: u16) -> u64 {
    minutes.saturating_mul(at_cores.max(cores).into()).div_ceil(cores.max(1).into())
}
