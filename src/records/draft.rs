//! A job as its source describes it, and the checks that turn it into a [`Sample`].

use std::borrow::Cow;

use xxhash_rust::xxh3::xxh3_64;

use super::reason::{Dropped, Fault, Rejection, Unused};
use crate::model::rounding::Bucket;
use crate::model::sample::{Mark, Outcome, Sample, Stage};
use crate::model::values::{Count, Measure, NameHash};

/// 1973. Anything earlier is a sentinel, a duration or a spreadsheet's day number.
const EARLIEST_EPOCH_S: f64 = 1e8;
const MAX_WALL_S: f64 = 366.0 * 86_400.0;
const MAX_CORES: f64 = u16::MAX as f64;
/// No machine lets a job burn more than this beyond the cores that it was given.
const MAX_EXTRA_CORES: f64 = 1024.0;
const MAX_HS06_PER_CORE: f64 = 600.0;
const MAX_REQUEST: f64 = 1e9;

/// Values are in the units of their names, and not yet checked: any may be NaN or absurd.
#[derive(Debug, Default)]
pub struct Draft<'a> {
    pub job_id: Option<Cow<'a, str>>,
    pub site: Option<Cow<'a, str>>,
    pub stage: Stage,
    pub outcome: Outcome,
    pub marks: u16,
    pub start_s: Option<f64>,
    /// For a running job, when it was seen.
    pub end_s: Option<f64>,
    pub wall_s: Option<f64>,
    pub cpu_s: Option<f64>,
    pub cores: Option<f64>,
    pub used_mb: Option<f64>,
    pub enforced_mb: Option<f64>,
    pub usage_mb: Option<f64>,
    pub granted_mb: Option<f64>,
    pub requested_mb: Option<f64>,
    pub requested_wall_min: Option<f64>,
    pub requested_cores: Option<f64>,
    pub advised_wall_min: Option<f64>,
    pub hs06: Option<f64>,
}

/// What a source calls the fields that no record can do without.
pub struct Required {
    pub job_id: &'static str,
    pub end: &'static str,
}

impl Draft<'_> {
    pub fn mark_if(&mut self, mark: Mark, condition: bool) {
        self.marks |= if condition { mark as u16 } else { 0 };
    }

    pub fn set_running(&mut self) {
        (self.stage, self.outcome) = (Stage::Running, Outcome::Running);
    }

    pub fn check(&self, required: &Required, max_memory_mb: f64) -> Result<(Sample, Vec<Dropped>), Unused> {
        let job_id = self.job_id.as_ref().ok_or_else(|| Rejection::missing(required.job_id))?;
        let end_s = self.end_s.ok_or_else(|| Rejection::missing(required.end))?;
        if end_s.is_nan() || end_s < EARLIEST_EPOCH_S {
            let problem = "is not a date, or a time since 1970 in seconds or milliseconds";
            return Err(Rejection::of_field(Fault::BadField, required.end, problem).into());
        }

        let mut checks = Checks::default();
        let start_s = checks.within(self.start_s, EARLIEST_EPOCH_S.max(end_s - MAX_WALL_S), end_s, Dropped::StartTime);
        let cores = checks.within(self.cores, 1.0, MAX_CORES, Dropped::Cores).map(f64::ceil);
        let requested_cores = checks.within(self.requested_cores, 1.0, MAX_CORES, Dropped::Cores);
        let mut sample = Sample {
            job: xxh3_64(job_id.as_bytes()),
            stage: self.stage,
            outcome: self.outcome,
            marks: self.marks,
            cores: Count::rounded_up(cores),
            requested_cores: Count::rounded_up(requested_cores),
            requested_mb: checks.measure(self.requested_mb, MAX_REQUEST, Dropped::Request),
            requested_wall_min: checks.measure(self.requested_wall_min, MAX_REQUEST, Dropped::Request),
            advised_wall_min: Count::rounded_up(self.advised_wall_min),
            site: self.site.as_deref().and_then(NameHash::of_site),
            ..Sample::default()
        };

        if self.stage == Stage::Running {
            // Nothing that changes between two snapshots goes in, except the bucket.
            let start_s = start_s
                .or_else(|| self.wall_s.filter(|age_s| (0.0..MAX_WALL_S).contains(age_s)).map(|age_s| end_s - age_s));
            let start_s = start_s.ok_or_else(|| Rejection::missing("the start of a running job"))?;
            let age_s = Bucket::of((end_s - start_s) as u32).lowest;
            sample.start_s = start_s as u32;
            sample.end_s = sample.start_s.saturating_add(age_s);
            sample.wall_s = Measure::new(age_s.into());
            return Ok((sample, checks.dropped));
        }

        sample.wall_s = checks.measure(self.wall_s, MAX_WALL_S, Dropped::WallTime);
        let wall_s = sample.wall_s.get();
        sample.end_s = end_s.ceil() as u32;
        sample.start_s = start_s.unwrap_or(end_s - wall_s.unwrap_or(0.0)) as u32;
        let max_cpu_s = wall_s.unwrap_or(MAX_WALL_S).max(1.0) * (cores.unwrap_or(1.0) + MAX_EXTRA_CORES);
        // No CPU time at all is a measurement too: it tells a stuck job from a busy one.
        let cpu_s = checks.within(self.cpu_s, 0.0, max_cpu_s, Dropped::CpuTime);
        sample.cpu_s = Measure::new(cpu_s.map_or(0.0, |cpu_s| cpu_s.max(1e-3)));
        sample.used_mb = checks.measure(self.used_mb, max_memory_mb, Dropped::Memory);
        if sample.used_mb.get().is_some() {
            let mut or_used = |value: Option<f64>| {
                let measure = checks.measure(value, 2.0 * max_memory_mb, Dropped::Memory);
                measure.get().map_or(sample.used_mb, |_| measure)
            };
            (sample.enforced_mb, sample.usage_mb) = (or_used(self.enforced_mb), or_used(self.usage_mb));
        }
        sample.granted_mb = checks.measure(self.granted_mb, MAX_REQUEST, Dropped::Request);
        let hs06 = checks.measure(self.hs06, MAX_HS06_PER_CORE, Dropped::Benchmark).get();
        sample.centi_hs06 = Count::rounded_up(hs06.map(|hs06| (hs06 * 100.0).round()));
        Ok((sample, checks.dropped))
    }
}

#[derive(Default)]
struct Checks {
    dropped: Vec<Dropped>,
}

impl Checks {
    fn within(&mut self, value: Option<f64>, min: f64, max: f64, what: Dropped) -> Option<f64> {
        let is_possible = (min..=max).contains(&value?);
        if !is_possible && !self.dropped.contains(&what) {
            self.dropped.push(what);
        }
        value.filter(|_| is_possible)
    }

    fn measure(&mut self, value: Option<f64>, max: f64, what: Dropped) -> Measure {
        self.within(value, 1e-6, max, what).into()
    }
}
