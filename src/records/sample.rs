//! What one record says about one job, in 64 bytes.
//!
//! The order of the fields and of the enums' variants is the observation format: see
//! `kafka::wire` before changing either.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

/// A later stage beats an earlier one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Stage {
    Running,
    #[default]
    Finished,
    Verdict,
}

/// Between two records of the same stage, the later variant stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Outcome {
    Running,
    #[default]
    Succeeded,
    Failed,
    TimeKilled,
    MemoryKilled,
}

/// Yes-or-no facts about a job.
#[derive(Clone, Copy, Debug)]
pub enum Mark {
    /// A retry or resubmission: someone may have raised its request on purpose.
    Retry = 1,
    /// The job is killed when it passes its requested wall time.
    WallIsLimit = 2,
    /// The memory kill looks at `enforced_mb` after the schedd has rounded it up.
    KillIsRounded = 4,
    /// Part of a CRAB task with automatic splitting.
    AutoSplit = 8,
    /// It ran with memory that jobsizer advised.
    MemoryTuned = 16,
}

/// A positive, finite measurement or none at all, in four bytes.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Measure(#[serde(with = "postcard::fixint::le")] u32);

impl Measure {
    pub fn new(value: f64) -> Self {
        let value = value as f32;
        // Positive floats order as their bits do.
        Self(if value > 0.0 && value.is_finite() { value.to_bits() } else { 0 })
    }

    pub fn get(self) -> Option<f64> {
        (self.0 != 0).then(|| f32::from_bits(self.0).into())
    }
}

impl std::fmt::Debug for Measure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.get().fmt(f)
    }
}

/// Integer fields hold 0 where the record has no value. Times are epoch seconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Sample {
    /// When the last run ended. For a running job, its start plus its bucketed age.
    pub end_s: u32,
    pub start_s: u32,
    /// A hash of the job's id.
    #[serde(with = "postcard::fixint::le")]
    pub job: u64,
    pub stage: Stage,
    pub outcome: Outcome,
    pub marks: u16,
    /// The last run alone. For a running job, its bucketed age.
    pub wall_s: Measure,
    pub cpu_s: Measure,
    pub cores: u16,
    /// The peak that the job needed: PSS where it is known, else unrounded RSS.
    pub used_mb: Measure,
    /// The peak of the figure that the memory kill looks at, before any rounding.
    pub enforced_mb: Measure,
    /// HTCondor's rounded `MemoryUsage`, which Unified's rule reads.
    pub usage_mb: Measure,
    /// The memory that the last run was allowed.
    pub granted_mb: Measure,
    pub requested_mb: Measure,
    pub requested_wall_min: Measure,
    pub requested_cores: u16,
    /// jobsizer's estimate, if the job ran under one.
    pub advised_wall_min: u16,
    /// The machine's HS06 per core, in hundredths.
    pub centi_hs06: u16,
    /// See [`site_hash`].
    #[serde(with = "postcard::fixint::le")]
    pub site: u32,
}

const _: () = assert!(size_of::<Sample>() == 64);

impl Sample {
    pub fn has(&self, mark: Mark) -> bool {
        self.marks & mark as u16 != 0
    }

    pub fn succeeded(&self) -> bool {
        self.outcome == Outcome::Succeeded
    }

    pub fn hs06(&self) -> Option<f64> {
        (self.centi_hs06 != 0).then(|| f64::from(self.centi_hs06) / 100.0)
    }

    /// The cores that the job kept busy, on average.
    pub fn cores_burnt(&self) -> Option<f64> {
        Some(self.cpu_s.get()? / self.wall_s.get()?)
    }

    pub fn overran_advice(&self) -> bool {
        let advised_s = f64::from(self.advised_wall_min) * 60.0;
        advised_s > 0.0 && self.wall_s.get().is_some_and(|wall_s| wall_s > advised_s)
    }

    /// Settles a conflict between two records of one job, whichever came first.
    pub fn precedence(&self, other: &Self) -> Ordering {
        self.stage.cmp(&other.stage).then_with(|| self.cmp(other))
    }
}

/// Sites are compared without regard to case. 0 stands for no site.
pub fn site_hash(site: &str) -> u32 {
    if site.is_empty() { 0 } else { xxh3_64(site.to_ascii_lowercase().as_bytes()) as u32 | 1 }
}

/// The bucket that holds a running job's age, as `(lowest, next bucket's lowest)`. There are four
/// to each doubling, so most snapshots of a job are the same observation and compact to one.
pub fn age_bucket_s(age_s: u32) -> (u32, u32) {
    let width_s = 1 << age_s.max(4).ilog2().saturating_sub(2);
    let lowest_s = age_s - age_s % width_s;
    (lowest_s, lowest_s.saturating_add(width_s))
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
    fn an_age_lies_in_its_bucket_and_loses_under_a_fifth() {
        for age_s in (1..200_000).step_by(7) {
            let (lowest_s, next_s) = age_bucket_s(age_s);
            assert!(lowest_s <= age_s && age_s < next_s && lowest_s * 5 > age_s * 4);
            assert_eq!(age_bucket_s(lowest_s), (lowest_s, next_s));
        }
    }
}
