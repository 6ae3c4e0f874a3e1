//! Rounding: ours, which keeps distinct values few, and the schedd's.

/// Measurements are kept as `f32`, so a whole number may come back a hair above itself.
const ROUNDING_SLACK: f64 = 1.0 - 1e-7;

pub fn ceil_u32(value: f64) -> u32 {
    round_up(value, 1)
}

pub fn round_up(value: f64, step: u32) -> u32 {
    // `ceil` is a library call on plain x86-64, and this runs several times for each job.
    let steps = value * ROUNDING_SLACK / f64::from(step);
    let whole_steps = steps as u32;
    let has_remainder = f64::from(whole_steps) < steps;
    whole_steps.saturating_add(has_remainder.into()).saturating_mul(step)
}

/// Few distinct values mean few HTCondor autoclusters.
pub fn wall_step_minutes(minutes: f64) -> u32 {
    match minutes {
        ..=10.0 => 1,
        ..=180.0 => 5,
        ..=720.0 => 15,
        _ => 30,
    }
}

/// The configured step, which grows tenfold each time it falls below a 400th of the value.
pub fn space_step_mb(value_mb: f64, base_step_mb: u32) -> u32 {
    let mut step_mb = base_step_mb;
    while value_mb > 400.0 * f64::from(step_mb) && step_mb < u32::MAX / 10 {
        step_mb *= 10;
    }
    step_mb
}

/// The whole numbers from `lowest` up to, and without, `next`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bucket {
    pub lowest: u32,
    pub next: u32,
}

impl Bucket {
    /// There are four buckets to each doubling. A snapshot keeps only the buckets of what it
    /// measures, so most snapshots of a job are the same observation.
    pub fn of(value: u32) -> Self {
        let width = 1 << value.max(4).ilog2().saturating_sub(2);
        let lowest = value - value % width;
        Self { lowest, next: lowest.saturating_add(width) }
    }
}

/// What the schedd makes of a resident set size: it rounds the KiB up to a quarter of a power of
/// ten (`SCHEDD_ROUND_ATTR_ResidentSetSize = 25%`), and `MemoryUsage` rounds that up to a MiB.
pub fn as_schedd_rounds_mb(rss_mb: f64) -> f64 {
    let rss_kib = (rss_mb * 1024.0).round().max(1.0);
    let mut step_kib = 2.5;
    while rss_kib >= 20.0 * step_kib {
        step_kib *= 10.0;
    }
    ((rss_kib / step_kib).ceil() * step_kib / 1024.0).ceil()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_matches_what_real_schedds_reported() {
        let pairs = [(55_436, 75_000), (226_412, 250_000), (883_844, 1_000_000), (7_340_032, 7_500_000)];
        for (raw_kib, rounded_kib) in pairs {
            let usage_mb = as_schedd_rounds_mb(f64::from(raw_kib) / 1024.0);
            assert_eq!(usage_mb, f64::from((rounded_kib + 1023) / 1024));
        }
    }

    #[test]
    fn a_value_lies_in_its_bucket_and_loses_under_a_fifth() {
        for value in (1..200_000).step_by(7) {
            let bucket = Bucket::of(value);
            assert!(bucket.lowest <= value && value < bucket.next && bucket.lowest * 5 > value * 4);
            assert_eq!(Bucket::of(bucket.lowest), bucket);
        }
    }
}
