//! GPUs: how many a task keeps busy, and how much memory a card must have. `docs/gpus.md` explains it.

use super::settings::PolicyName;
use super::steps::quantile_of;
use super::{Abstention, Advice, Part, Subject};
use crate::model::amounts::ReadingKind;
use crate::model::gpu_cards::{Card, IDLE_CARD_MB, NO_WORK_GPUS};
use crate::model::kin::KeyKind;
use crate::model::resource::Resource;
use crate::model::rounding::{ceil_u32, round_up};
use crate::model::sample::Sample;
use crate::model::sizes::{Gpus, Requested};
use crate::model::words::counted;

/// A job that keeps one GPU busy may be measured at a little more.
const BUSY_TOLERANCE_GPUS: f64 = 0.05;
/// GPUs that are busy for less of the time than this are worth a look for the cause.
const MOSTLY_IDLE_SHARE: f64 = 0.5;
/// Cores that are busy for this share of the time can do no more.
const SATURATED_SHARE: f64 = 0.9;
/// Jobs that keep fewer cores busy than this mostly wait.
const MIN_CORES_OF_WORK: f64 = 0.5;
const MEMORY_MARGIN: f64 = 1.1;
const MEMORY_STEP_MB: u32 = 100;
/// Jobs that take all of a card end up within this share of one another.
const SAME_PEAK_SHARE: f64 = 0.02;

/// Adds the GPU part for each request that has GPUs. The others cost nothing, and get no such part.
pub(super) fn advise(subject: &Subject, advice: &mut Advice) {
    if let Some(class) = GpuClass::of(subject, advice.requested) {
        advice.parts.gpus = Some(class.part());
        advice.gpu_warnings.extend(class.warning());
    }
    for segment in &mut advice.segments {
        let Some(class) = GpuClass::of(subject, segment.requested) else { continue };
        let value = class.part().value;
        (segment.sizes.gpus, segment.sizes.withheld[Resource::Gpus]) = (value.ok(), value.err());
        let warning = class.warning().filter(|warning| !advice.gpu_warnings.contains(warning));
        advice.gpu_warnings.extend(warning);
    }
    advice.warnings.extend_from_slice(&advice.gpu_warnings);
}

/// The jobs of one request.
struct GpuClass<'a> {
    subject: &'a Subject<'a>,
    requested: Requested,
    num_held: u16,
    /// However they ended, and those that still run. Only successes can lower a value, and any job can raise it.
    jobs: Vec<&'a Sample>,
}

impl<'a> GpuClass<'a> {
    /// Where few jobs have made exactly this request, all that asked for as many GPUs count.
    fn of(subject: &'a Subject<'a>, requested: Requested) -> Option<Self> {
        let (num_held, window) = (requested.gpus?, subject.jobs);
        let all = window.finished.iter().chain(&window.reserve).chain(&window.running).chain(&window.silent);
        let jobs = all.filter(|job| job.requested_gpus() == Some(num_held)).collect();
        let mut class = Self { subject, requested, num_held, jobs };
        let asks_for_no_more = |job: &&Sample| requested.covers(&Requested::of(job));
        if class.successes().filter(asks_for_no_more).count() >= class.num_needed() {
            class.jobs.retain(asks_for_no_more);
        }
        Some(class)
    }

    fn successes(&self) -> impl Iterator<Item = &'a Sample> {
        self.jobs.iter().copied().filter(|job| job.succeeded())
    }

    fn num_needed(&self) -> usize {
        self.subject.config.needs(self.subject.config.min_core_jobs)
    }

    fn is_sized(&self) -> bool {
        self.subject.config.name == PolicyName::Auto && KeyKind::of(self.subject.key) == KeyKind::Task
    }

    /// How many successes have a figure, if that is `needed` and at least half of them.
    fn num_measured(&self, figure: fn(&Sample) -> Option<f64>, needed: usize) -> Option<usize> {
        let num_measured = self.successes().filter_map(figure).count();
        (num_measured >= needed && 2 * num_measured >= self.successes().count()).then_some(num_measured)
    }

    fn part(&self) -> Part<Gpus> {
        if !self.is_sized() {
            return Part::withheld(Abstention::NotInPolicy, "only the policy auto sizes GPUs, from a task's own jobs");
        }
        let num_successes = self.successes().count();
        if num_successes < self.num_needed() {
            let what = format!("successes on {}", counted(self.num_held, "GPU"));
            return Part::too_few(num_successes, self.num_needed(), &what);
        }
        let (count, count_reason) = self.count();
        let (min_memory_mb, memory_reason) = self.min_memory_mb(count.unwrap_or(self.num_held));
        let reason = format!("{count_reason}; {memory_reason}");
        match (count, min_memory_mb) {
            (None, None) if self.most_busy().is_none() => Part::withheld(Abstention::NotMeasured, reason),
            _ => Part::given(Gpus { count, min_memory_mb }, reason),
        }
    }

    /// What 99 in 100 jobs stay within. A card's figure counts its other users too, so the very highest may be theirs.
    fn most_busy(&self) -> Option<f64> {
        self.num_measured(busy, self.num_needed())?;
        let of_successes = quantile_of(self.successes().filter_map(busy), 990)?;
        Some(of_successes.max(quantile_of(self.jobs.iter().copied().filter_map(busy), 990)?))
    }

    /// A program that works on all its GPUs still leaves each idle for a part of the time. So the count is lowered
    /// only where half of them would do.
    fn count(&self) -> (Option<u16>, String) {
        let Some(most_busy) = self.most_busy() else {
            return (
                None,
                "busy time is not measured: most records give none, a doubtful 0 or an impossible value".into(),
            );
        };
        let seen = format!("jobs keep up to {most_busy:.2} of {} busy", counted(self.num_held, "GPU"));
        let enough = (most_busy - BUSY_TOLERANCE_GPUS).ceil().max(1.0) as u16;
        let outgrows_them = |job: &&Sample| {
            let mb_a_card = peak_mb(job).filter(|_| is_summed(job)).map(|mb| mb / f64::from(enough));
            mb_a_card.is_some_and(|mb| Card::smallest_that_holds(mb).is_none())
        };
        if enough > self.num_held / 2 {
            (None, seen)
        } else if self.jobs.iter().any(outgrows_them) {
            (None, format!("{seen}, and hold more data than {enough} could"))
        } else {
            (Some(enough), format!("{seen}, so {enough} would do"))
        }
    }

    fn min_memory_mb(&self, num_gpus: u16) -> (Option<u32>, String) {
        let none = |why: &str| (None, format!("GPU memory is not measured: {why}"));
        let fullest = self.jobs.iter().filter_map(|job| Some((peak_mb(job)?, job.succeeded())));
        let fullest = fullest.max_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
        let Some((num_peaks, (largest_mb, has_succeeded))) = self.num_measured(peak_mb, self.num_needed()).zip(fullest)
        else {
            return none("most records give no peak, or only that of an idle card");
        };
        if self.num_never_working().is_some() {
            return none("the peaks are those of an idle card");
        }
        if num_gpus > 1 && self.successes().any(is_summed) {
            return none("the records give only the sum over a job's cards");
        }
        if self.peaks_are_card_sizes(largest_mb) {
            return none("each peak is about the size of a card, which some frameworks take whole at the start");
        }
        if !has_succeeded && Card::filled_by(largest_mb).is_some() {
            return none("a job has filled its card and not succeeded, so it may need a larger one");
        }
        let seen = format!("the largest of {num_peaks} GPU memory peaks is {largest_mb:.0} MB");
        let with_margin_mb = round_up(largest_mb * MEMORY_MARGIN, MEMORY_STEP_MB);
        // A job that asks for more than the pool's cards have never starts. The pool is known to have only the card
        // that held this peak, and what jobs have asked for.
        let card_mb = Card::smallest_that_holds(largest_mb).map_or(largest_mb, Card::matched_mb).max(largest_mb);
        let known_mb = ceil_u32(card_mb).max(self.requested.gpu_memory_mb.unwrap_or(0));
        if with_margin_mb <= known_mb {
            return (Some(with_margin_mb), format!("{seen}, and {:.0}% is added", 100.0 * (MEMORY_MARGIN - 1.0)));
        }
        (Some(known_mb), format!("{seen}, and a full margin might rule out the card that it ran on"))
    }

    /// Whether most jobs fill a card, and those on the largest all fill it alike.
    fn peaks_are_card_sizes(&self, largest_mb: f64) -> bool {
        let peaks_mb = || self.successes().filter_map(peak_mb);
        let Some(card) = Card::filled_by(largest_mb) else { return false };
        let usual_mb = quantile_of(peaks_mb().filter(|mb| Card::filled_by(*mb) == Some(card)), 500);
        let num_full = peaks_mb().filter_map(Card::filled_by).count();
        2 * num_full >= peaks_mb().count() && usual_mb.is_some_and(|mb| mb >= (1.0 - SAME_PEAK_SHARE) * largest_mb)
    }

    /// The measured successes, if no job has shown any work or any data on a GPU.
    fn num_never_working(&self) -> Option<usize> {
        let has_worked = |job: &&Sample| busy(job) > Some(NO_WORK_GPUS) || peak_mb(job) > Some(IDLE_CARD_MB);
        let config = self.subject.config;
        self.num_measured(busy, config.needs(config.min_ladder_jobs)).filter(|_| !self.jobs.iter().any(has_worked))
    }

    fn warning(&self) -> Option<String> {
        if !self.is_sized() {
            return None;
        }
        if let Some(num_jobs) = self.num_never_working() {
            let jobs = counted(num_jobs, "measured job");
            return Some(format!("{jobs} never used a GPU: check that the program finds one, or ask for none"));
        }
        self.likelier_cause_of_idling()
    }

    /// For GPUs that would still be mostly idle at the advised count.
    fn likelier_cause_of_idling(&self) -> Option<String> {
        let mean_busy = |job: &Sample| job.used(Resource::Gpus);
        self.num_measured(mean_busy, self.num_needed())?;
        let median = |figure: &dyn Fn(&Sample) -> Option<f64>| quantile_of(self.successes().filter_map(figure), 500);
        let usual_busy = median(&mean_busy)?;
        if usual_busy >= MOSTLY_IDLE_SHARE * f64::from(self.count().0.unwrap_or(self.num_held)) {
            return None;
        }
        let idle = format!("jobs keep only {usual_busy:.2} of {} busy", counted(self.num_held, "GPU"));
        let cores_burnt = median(&Sample::cores_burnt)?;
        if median(&|job| Some(job.cores_burnt()? / f64::from(job.cores()?))) >= Some(SATURATED_SHARE) {
            return Some(format!("{idle}, and all their cores: too few cores are the likelier cause"));
        }
        (cores_burnt < MIN_CORES_OF_WORK)
            .then(|| format!("{idle}, and {cores_burnt:.2} cores: they wait, so slow input is the likelier cause"))
    }
}

/// The mean or, from Slurm, the highest value. Either shows how many GPUs are enough.
fn busy(job: &Sample) -> Option<f64> {
    job.amounts.gpus.busy.get()
}

fn peak_mb(job: &Sample) -> Option<f64> {
    job.amounts.gpus.memory_used_mb.get()
}

fn is_summed(job: &Sample) -> bool {
    job.readings.gpu_memory == ReadingKind::Capped
}
