//! A job as its source describes it, and the checks that turn it into a [`Sample`].

use std::borrow::Cow;

use xxhash_rust::xxh3::xxh3_64;

use super::reason::{Dropped, Fault, Rejection, Unused};
use crate::model::rounding::Bucket;
use crate::model::sample::{Mark, Outcome, Sample, Stage};
use crate::model::values::{Count, Measure, NameHash};

/// 1973. Anything earlier is a sentinel, a duration or a spreadsheet's day number.
pub const EARLIEST_EPOCH_S: f64 = 1e8;
const MAX_WALL_S: f64 = 366.0 * 86_400.0;
const MAX_CORES: f64 = u16::MAX as f64;
/// No machine lets a job burn more than this beyond the cores that it was given.
const MAX_EXTRA_CORES: f64 = 1024.0;
const MAX_HS06_PER_CORE: f64 = 600.0;
const MAX_REQUEST: f64 = 1e9;
/// A site may map a number of bytes or events to it.
const MAX_INPUT_SIZE: f64 = 1e18;
/// Stands for a CPU time or an input size of 0, which is a measurement too.
const TINY: f64 = 1e-3;
const MAX_ACCOUNT_BYTES: usize = 256;

/// Values are in the units of their names, and not yet checked: any may be NaN or absurd.
/// [`Sample`] says what each means.
#[derive(Debug, Default)]
pub struct Draft<'a> {
    pub job_id: Option<Cow<'a, str>>,
    /// For a job that has two records with two ids: a name that is the same in both.
    pub shared_id: Option<String>,
    pub site: Option<Cow<'a, str>>,
    /// The name of the schedd or cluster.
    pub source: Option<Cow<'a, str>>,
    pub owner: Option<Cow<'a, str>>,
    /// The accounting group.
    pub group: Option<Cow<'a, str>>,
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
    /// The entry of [`time_requests::table`](super::sources::time_requests::table) that it was read from.
    pub time_request: Option<u8>,
    pub requested_cores: Option<f64>,
    pub advised_wall_min: Option<f64>,
    pub hs06: Option<f64>,
    pub num_lost_attempts: u8,
    pub lost_at_mb: Option<f64>,
    pub disk_used_mb: Option<f64>,
    pub disk_granted_mb: Option<f64>,
    pub disk_requested_mb: Option<f64>,
    pub disk_lost_at_mb: Option<f64>,
    pub input_size: Option<f64>,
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
        let job_id = self.job_id.as_deref().ok_or_else(|| Rejection::missing(required.job_id))?;
        let end_s = self.end_s.ok_or_else(|| Rejection::missing(required.end))?;
        if end_s.is_nan() || end_s < EARLIEST_EPOCH_S {
            let problem = "is not a date, or a time since 1970 in seconds or milliseconds";
            return Err(Rejection::of_field(Fault::BadField, required.end, problem).into());
        }

        let mut checks = Checks::default();
        let start_s = checks.within(self.start_s, EARLIEST_EPOCH_S.max(end_s - MAX_WALL_S), end_s, Dropped::StartTime);
        let mut sample = self.check_what_is_fixed_at_the_start(&mut checks);
        sample.job = xxh3_64(self.shared_id.as_deref().unwrap_or(job_id).as_bytes());
        if self.stage == Stage::Running {
            let start_s = start_s
                .or_else(|| self.wall_s.filter(|age_s| (0.0..MAX_WALL_S).contains(age_s)).map(|age_s| end_s - age_s));
            let start_s = start_s.ok_or_else(|| Rejection::missing("the start of a running job"))?;
            // A job that has only just started has no readings yet, and that is no fault.
            self.check_usage(&mut sample, Some(end_s - start_s), max_memory_mb, &mut Checks::default());
            return Ok((as_snapshot(sample, start_s, end_s - start_s), checks.dropped));
        }

        sample.wall_s = checks.measure(self.wall_s, MAX_WALL_S, Dropped::WallTime);
        let wall_s = sample.wall_s.get();
        sample.end_s = end_s.ceil() as u32;
        sample.start_s = start_s.unwrap_or(end_s - wall_s.unwrap_or(0.0)) as u32;
        self.check_usage(&mut sample, wall_s, max_memory_mb, &mut checks);
        let hs06 = checks.measure(self.hs06, MAX_HS06_PER_CORE, Dropped::Benchmark).get();
        sample.centi_hs06 = Count::rounded_up(hs06.map(|hs06| (hs06 * 100.0).round()));
        Ok((sample, checks.dropped))
    }

    fn check_what_is_fixed_at_the_start(&self, checks: &mut Checks) -> Sample {
        let input_size = checks.within(self.input_size, 0.0, MAX_INPUT_SIZE, Dropped::InputSize);
        Sample {
            stage: self.stage,
            outcome: self.outcome,
            marks: self.marks,
            cores: Count::rounded_up(checks.within(self.cores, 1.0, MAX_CORES, Dropped::Cores)),
            requested_cores: Count::rounded_up(checks.within(self.requested_cores, 1.0, MAX_CORES, Dropped::Cores)),
            requested_mb: checks.request(self.requested_mb),
            requested_wall_min: checks.request(self.requested_wall_min),
            granted_mb: checks.request(self.granted_mb),
            advised_wall_min: Count::rounded_up(self.advised_wall_min),
            site: self.site.as_deref().and_then(NameHash::of_site),
            source: self.source.as_deref().map(NameHash::of),
            num_lost_attempts: self.num_lost_attempts,
            lost_at_mb: checks.request(self.lost_at_mb),
            disk_granted_mb: checks.request(self.disk_granted_mb),
            disk_requested_mb: checks.request(self.disk_requested_mb),
            disk_lost_at_mb: checks.request(self.disk_lost_at_mb),
            input_size: input_size.map(|size| size.max(TINY)).into(),
            ..Sample::default()
        }
    }

    fn check_usage(&self, sample: &mut Sample, wall_s: Option<f64>, max_memory_mb: f64, checks: &mut Checks) {
        let cores = sample.cores.get().map_or(1.0, f64::from);
        let max_cpu_s = wall_s.unwrap_or(MAX_WALL_S).max(1.0) * (cores + MAX_EXTRA_CORES);
        // No CPU time at all tells a stuck job from a busy one.
        let cpu_s = checks.within(self.cpu_s, 0.0, max_cpu_s, Dropped::CpuTime);
        sample.cpu_s = cpu_s.map(|cpu_s| cpu_s.max(TINY)).into();
        sample.used_mb = checks.measure(self.used_mb, max_memory_mb, Dropped::Memory);
        if sample.used_mb.get().is_some() {
            let mut or_used = |value: Option<f64>| {
                let measure = checks.measure(value, 2.0 * max_memory_mb, Dropped::Memory);
                measure.get().map_or(sample.used_mb, |_| measure)
            };
            (sample.enforced_mb, sample.usage_mb) = (or_used(self.enforced_mb), or_used(self.usage_mb));
        }
        sample.disk_used_mb = checks.measure(self.disk_used_mb, MAX_REQUEST, Dropped::Disk);
    }
}

/// An owner or a group, unless it cannot be the name of one.
pub fn account_name(name: Option<Cow<str>>) -> Option<String> {
    name.filter(|name| name.len() <= MAX_ACCOUNT_BYTES && !name.contains(char::is_control)).map(Cow::into_owned)
}

/// Rounds down all that changes during a run, so that most snapshots of a job are the same.
fn as_snapshot(sample: Sample, start_s: f64, age_s: f64) -> Sample {
    let coarse = |amount: Measure| Measure::from(amount.get().map(|amount| Bucket::of(amount as u32).lowest.into()));
    let coarse_age_s = Bucket::of(age_s as u32).lowest;
    // A running job's CPU time is 0 until the first report of it, so 0 tells nothing.
    let cores_burnt = sample.cpu_s.get().filter(|cpu_s| *cpu_s > 2.0 * TINY).map(|cpu_s| cpu_s / age_s);
    Sample {
        start_s: start_s as u32,
        end_s: (start_s as u32).saturating_add(coarse_age_s),
        wall_s: Measure::new(coarse_age_s.into()),
        cpu_s: cores_burnt.map(|cores| f64::from(coarse_age_s) * cores.log2().floor().exp2()).into(),
        used_mb: coarse(sample.used_mb),
        enforced_mb: coarse(sample.enforced_mb),
        usage_mb: Measure::MISSING,
        disk_used_mb: coarse(sample.disk_used_mb),
        ..sample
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

    fn request(&mut self, value: Option<f64>) -> Measure {
        self.measure(value, MAX_REQUEST, Dropped::Request)
    }
}
