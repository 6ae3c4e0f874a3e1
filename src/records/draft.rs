//! A job as its source describes it, and the checks that turn it into a [`Sample`].

use std::borrow::Cow;

use xxhash_rust::xxh3::xxh3_64;

use super::reason::{Dropped, Fault, Rejection, Unused};
use crate::model::amounts::{Amounts, CoreAmounts, ReadingKind, ReadingKinds, SpaceAmounts};
use crate::model::rounding::Bucket;
use crate::model::sample::{Mark, Outcome, Sample, Stage};
use crate::model::values::{Count, Measure, NameHash};

/// 1973. Anything earlier is a sentinel, a duration or a spreadsheet's day number.
pub const EARLIEST_EPOCH_S: f64 = 1e8;
const MAX_WALL_S: f64 = 366.0 * 86_400.0;
const MAX_CORES: f64 = u16::MAX as f64;
/// No machine lets a job burn more than this beyond the cores that it was given.
const MAX_EXTRA_CORES: f64 = 1024.0;
const MAX_GPUS: f64 = 65_535.0;
const MAX_HS06_PER_CORE: f64 = 600.0;
const MAX_REQUEST: f64 = 1e9;
/// A site may map a number of bytes or events to it.
const MAX_INPUT_SIZE: f64 = 1e18;
/// Stands for a CPU time, a GPU's use or an input size of 0, which is a measurement too.
pub(super) const TINY: f64 = 1e-3;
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
    pub submit_s: Option<f64>,
    pub amounts: Amounts<Option<f64>>,
    pub readings: ReadingKinds,
    /// The entry of [`time_requests::table`](super::sources::time_requests::table) that its time request was read from.
    pub time_request: Option<u8>,
    pub hs06: Option<f64>,
    pub num_lost_attempts: u8,
    pub num_lost_tuned_starts: u8,
    pub input_size: Option<f64>,
}

/// What a source calls the fields that no record can do without.
pub struct Required {
    pub job_id: &'static str,
    pub end: &'static str,
}

impl Draft<'_> {
    pub fn has(&self, mark: Mark) -> bool {
        self.marks & mark as u16 != 0
    }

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
        // A submit time is only a help, so a wrong one is not worth a count.
        let submit_s = self.submit_s.filter(|submit_s| (EARLIEST_EPOCH_S..=end_s).contains(submit_s));
        sample.submit_s = submit_s.map_or(0, |submit_s| submit_s as u32);
        if self.stage == Stage::Running {
            let start_s = start_s.or_else(|| {
                self.amounts.time.used_s.filter(|age_s| (0.0..MAX_WALL_S).contains(age_s)).map(|age_s| end_s - age_s)
            });
            let start_s = start_s.ok_or_else(|| Rejection::missing("the start of a running job"))?;
            // A job that has only just started has no readings yet, and that is no fault.
            self.check_usage(&mut sample, Some(end_s - start_s), max_memory_mb, &mut Checks::default());
            return Ok((as_snapshot(sample, start_s, end_s - start_s), checks.dropped));
        }

        sample.amounts.time.used_s = checks.measure(self.amounts.time.used_s, MAX_WALL_S, Dropped::WallTime);
        let wall_s = sample.wall_s();
        sample.end_s = end_s.ceil() as u32;
        sample.start_s = start_s.unwrap_or(end_s - wall_s.unwrap_or(0.0)) as u32;
        self.check_usage(&mut sample, wall_s, max_memory_mb, &mut checks);
        let hs06 = checks.measure(self.hs06, MAX_HS06_PER_CORE, Dropped::Benchmark).get();
        sample.centi_hs06 = Count::rounded_up(hs06.map(|hs06| (hs06 * 100.0).round()));
        Ok((sample, checks.dropped))
    }

    /// For a job that has not run: a sample with no times and no use.
    pub fn check_requests(&self) -> Sample {
        self.check_what_is_fixed_at_the_start(&mut Checks::default())
    }

    fn check_what_is_fixed_at_the_start(&self, checks: &mut Checks) -> Sample {
        let input_size = checks.within(self.input_size, 0.0, MAX_INPUT_SIZE, Dropped::InputSize);
        let Amounts { time, cores, memory, disk, gpus, shape, .. } = self.amounts;
        let mut amounts = Amounts {
            cores: checks.cores(cores),
            memory: checks.space(memory),
            disk: checks.space(disk),
            ..Amounts::default()
        };
        amounts.time.requested_min = checks.request(time.requested_min);
        amounts.time.tuned_min = time.tuned_min.map(f64::ceil).into();
        amounts.time.lost_s = time.lost_s.filter(|lost_s| *lost_s <= MAX_WALL_S).into();
        let if_several = |count: Option<f64>| count.filter(|count| (2.0..MAX_REQUEST).contains(count)).into();
        (amounts.shape.nodes, amounts.shape.ranks) = (if_several(shape.nodes), if_several(shape.ranks));
        // A job without GPUs says 0 of each, and that is no fault.
        let mut count = |gpus| checks.within(gpus, 0.0, MAX_GPUS, Dropped::Gpus).into();
        (amounts.gpus.requested, amounts.gpus.granted) = (count(gpus.requested), count(gpus.granted));
        amounts.gpus.memory_requested_mb = gpus.memory_requested_mb.into();
        Sample {
            stage: self.stage,
            outcome: self.outcome,
            marks: self.marks,
            amounts,
            readings: self.readings,
            site: self.site.as_deref().and_then(NameHash::of_site),
            source: self.source.as_deref().map(NameHash::of),
            num_lost_attempts: self.num_lost_attempts,
            num_lost_tuned_starts: self.num_lost_tuned_starts,
            input_size: input_size.map(|size| size.max(TINY)).into(),
            ..Sample::default()
        }
    }

    fn check_usage(&self, sample: &mut Sample, wall_s: Option<f64>, max_memory_mb: f64, checks: &mut Checks) {
        let (given, kinds) = (&self.amounts, self.readings);
        let if_measured = |value: Option<f64>, kind: ReadingKind| value.filter(|_| kind != ReadingKind::NotMeasured);
        let max_cpu_s =
            wall_s.unwrap_or(MAX_WALL_S).max(1.0) * (sample.cores().map_or(1.0, f64::from) + MAX_EXTRA_CORES);
        let Amounts { cores, memory, disk, gpus, rounded_memory_mb, .. } = &mut sample.amounts;
        // No CPU time at all tells a stuck job from a busy one.
        let cpu_s = checks.within(given.cores.cpu_s, 0.0, max_cpu_s, Dropped::CpuTime);
        cores.cpu_s = cpu_s.map(|cpu_s| cpu_s.max(TINY)).into();

        memory.used = checks.measure(if_measured(given.memory.used, kinds.memory), max_memory_mb, Dropped::Memory);
        if memory.used.get().is_some() {
            let mut if_different = |value: Option<f64>| {
                let measure = checks.measure(value, 2.0 * max_memory_mb, Dropped::Memory);
                if measure == memory.used { Measure::MISSING } else { measure }
            };
            (memory.enforced, *rounded_memory_mb) =
                (if_different(given.memory.enforced), if_different(given.rounded_memory_mb));
        }
        disk.used = checks.measure(if_measured(given.disk.used, kinds.disk), MAX_REQUEST, Dropped::Disk);

        if let Some(what) = super::gpus::check_use(gpus, given.gpus, kinds, wall_s) {
            checks.note(what);
        }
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
    let cores_burnt = sample.cpu_s().filter(|cpu_s| *cpu_s > 2.0 * TINY).map(|cpu_s| cpu_s / age_s);
    let mut amounts = sample.amounts;
    amounts.time.used_s = Measure::new(coarse_age_s.into());
    amounts.cores.cpu_s = cores_burnt.map(|cores| f64::from(coarse_age_s) * cores.log2().floor().exp2()).into();
    for space in [&mut amounts.memory, &mut amounts.disk] {
        (space.used, space.enforced) = (coarse(space.used), coarse(space.enforced));
        if space.enforced == space.used {
            space.enforced = Measure::MISSING;
        }
    }
    amounts.gpus.memory_used_mb = coarse(amounts.gpus.memory_used_mb);
    (amounts.rounded_memory_mb, amounts.gpus.busy) = (Measure::MISSING, Measure::MISSING);
    Sample { start_s: start_s as u32, end_s: (start_s as u32).saturating_add(coarse_age_s), amounts, ..sample }
}

#[derive(Default)]
struct Checks {
    dropped: Vec<Dropped>,
}

impl Checks {
    fn within(&mut self, value: Option<f64>, min: f64, max: f64, what: Dropped) -> Option<f64> {
        let is_possible = (min..=max).contains(&value?);
        if !is_possible {
            self.note(what);
        }
        value.filter(|_| is_possible)
    }

    fn note(&mut self, what: Dropped) {
        if !self.dropped.contains(&what) {
            self.dropped.push(what);
        }
    }

    fn measure(&mut self, value: Option<f64>, max: f64, what: Dropped) -> Measure {
        self.within(value, 1e-6, max, what).into()
    }

    fn request(&mut self, value: Option<f64>) -> Measure {
        self.measure(value, MAX_REQUEST, Dropped::Request)
    }

    /// Without the CPU time.
    fn cores(&mut self, cores: CoreAmounts<Option<f64>>) -> CoreAmounts {
        let counts = [cores.requested, cores.tuned, cores.granted, cores.provisioned];
        let [requested, tuned, granted, provisioned] =
            counts.map(|count| self.within(count, 1.0, MAX_CORES, Dropped::Cores).map(f64::ceil).into());
        CoreAmounts { requested, tuned, granted, provisioned, cpu_s: Measure::MISSING }
    }

    /// Without the use.
    fn space(&mut self, space: SpaceAmounts<Option<f64>>) -> SpaceAmounts {
        let limits = [space.requested, space.tuned, space.granted, space.provisioned, space.lost_at];
        let [requested, tuned, granted, provisioned, lost_at] = limits.map(|limit| self.request(limit));
        SpaceAmounts { requested, tuned, granted, provisioned, lost_at, ..SpaceAmounts::default() }
    }
}
