//! DIRAC job attributes joined with job parameters, as `exporters/dirac_export.py` writes them.

use std::ops::Range;

use serde_json::value::RawValue;

use super::generic::epoch_s;
use super::stop_cause::StopCause;
use crate::model::amounts::ReadingKind;
use crate::model::sample::{Mark, Outcome, Stage};
use crate::records::attr::Attr::{self, *};
use crate::records::draft::{Draft, Required};
use crate::records::reason::{Rejection, Skip, Unused};
use crate::records::record::{Record, Value, is_one_of};
use crate::records::syntax::dates::{self, DateOrder};

pub const REQUIRED: Required = Required { job_id: "JobID", end: "EndExecTime" };

const TIME_KILLS: &[&str] = &[
    "Job has reached the CPU limit of the queue",
    "Job has exceeded maximum wall clock time",
    "Job has exceeded maximum CPU time limit",
];
const SUCCESSES: &[&str] =
    &["Execution Complete", "Requests done", "Application Finished Successfully", "Pending Requests"];
/// `MaxRAM` is in GB before DIRAC 9 and in MB from then on. Within this range it may be either.
const RAM_IN_EITHER_UNIT: Range<f64> = 50.0..128.0;
/// The watchdog reads the memory seconds after the start, and then at this interval.
const READING_INTERVAL_S: f64 = 1800.0;
const START_UP_S: f64 = 300.0;
/// Fewer readings than this, after the start-up, give no peak.
const MIN_READINGS: usize = 2;
/// DIRAC does not report a memory kill. A failure this near `MaxRAM` is taken for one.
const AT_THE_LIMIT: f64 = 0.9;

/// The job group, unless it is a default: all zeros, or the name of the VO.
pub fn task_name(record: &Record) -> Result<String, Skip> {
    let job_group = record.text(JobGroup).ok_or(Skip::NoTask)?;
    // Before DIRAC 9 a job has no VO attribute, but groups are named VO_role.
    let is_vo = record.text(VO).is_some_and(|vo| vo.eq_ignore_ascii_case(&job_group))
        || record.text(OwnerGroup).is_some_and(|owners| owners.split('_').next() == Some(&job_group));
    if is_vo || job_group.bytes().all(|byte| byte == b'0') || is_one_of(&job_group, &["unknown", "NoGroup"]) {
        return Err(Skip::NoTask);
    }
    // A transformation's id is padded to eight digits, unless an export made a number of it.
    Ok(job_group.parse::<u64>().map_or_else(|_| job_group.to_string(), |id| format!("{id:08}")))
}

pub fn draft<'a>(record: &Record<'a>, order: DateOrder) -> Result<Draft<'a>, Unused> {
    let time = |attr: Attr| epoch_s(record, attr.into(), attr.name(), order);
    let mut draft = Draft {
        job_id: record.text(JobID),
        site: record.text(Site),
        owner: record.text(Owner),
        group: record.text(OwnerGroup),
        start_s: time(StartExecTime)?,
        ..Draft::default()
    };
    set_outcome(&mut draft, record)?;
    let seen_s = if draft.stage == Stage::Running { time(HeartBeatTime)? } else { time(EndExecTime)? };
    draft.end_s = seen_s.or(time(LastUpdateTime)?);
    draft.mark_if(Mark::Retry, record.finite(RescheduleCounter) > Some(0.0));

    // The wrapper multiplies wall time by NumberOfProcessors. A job with a range has none, and
    // nothing records the cores that it was granted.
    let processors = record.number(NumberOfProcessors);
    let multiplier = processors.unwrap_or(1.0);
    let has_range = [MinNumberOfProcessors, MaxNumberOfProcessors].iter().any(|attr| record.finite(*attr) > Some(1.0));
    draft.amounts.cores.granted = processors.or((!has_range).then_some(1.0));
    draft.amounts.cores.requested = draft.amounts.cores.granted;

    draft.amounts.cores.cpu_s = record.number(TotalCpuTimeS).or(record.number(TotalCPUTime));
    draft.hs06 = (record.nonzero(CPUNormalizationFactor))
        .or_else(|| Some(record.nonzero(NormCpuTimeS)? / draft.amounts.cores.cpu_s?));
    let scaled_s = record.nonzero(ScaledCpuTimeS).or(record.nonzero(ScaledCPUTime));
    let processor_s =
        (record.number(WallClockTimeS).or(record.number(WallClockTime))).or_else(|| Some(scaled_s? / draft.hs06?));
    draft.amounts.time.used_s = match processor_s {
        Some(processor_s) => Some(processor_s / multiplier),
        None => time(EndExecTime)?.zip(draft.start_s).map(|(end_s, start_s)| end_s - start_s),
    };
    if draft.amounts.time.used_s.is_none() && draft.start_s.is_none() {
        return Err(Skip::NeverStarted.into());
    }

    set_memory(&mut draft, record);
    Ok(draft)
}

fn set_outcome(draft: &mut Draft, record: &Record) -> Result<(), Unused> {
    let status = record.text(Status).ok_or_else(|| Rejection::missing("Status"))?;
    let minor = record.text(MinorStatus).unwrap_or_default();
    let failure = if is_one_of(&minor, TIME_KILLS) {
        Outcome::TimeKilled
    } else if StopCause::named_in(&minor) == Some(StopCause::Memory) {
        // DIRAC itself has no such status, but a community's extension may.
        Outcome::MemoryKilled
    } else {
        Outcome::Failed
    };
    (draft.stage, draft.outcome) = match status.to_ascii_lowercase().as_str() {
        "running" => (Stage::Running, Outcome::Running),
        "done" => (Stage::Verdict, Outcome::Succeeded),
        "failed" | "killed" => (Stage::Verdict, failure),
        "completed" | "completing" if is_one_of(&minor, SUCCESSES) => (Stage::Finished, Outcome::Succeeded),
        "completed" | "stalled" => (Stage::Finished, failure),
        _ => return Err(Skip::NotRunning.into()),
    };
    Ok(())
}

fn set_memory(draft: &mut Draft, record: &Record) {
    let readings = memory_readings(record);
    draft.amounts.memory.used = readings.iter().map(|reading| reading.mb).reduce(f64::max);
    if !readings.is_empty() && !covers_the_run(&readings, draft) {
        draft.readings.memory = ReadingKind::Sampled;
    }

    let Some(ram) = record.nonzero(MaxRAM).or(record.nonzero(MinRAM)) else { return };
    // MB is the safe reading of a number that may be either: too small a request lowers no job.
    let is_in_gb = record.nonzero(MinRAM).is_none()
        && (ram < RAM_IN_EITHER_UNIT.start
            || (RAM_IN_EITHER_UNIT.contains(&ram) && draft.amounts.memory.used > Some(2.0 * ram)));
    draft.amounts.memory.requested = Some(if is_in_gb { ram * 1000.0 } else { ram });
    draft.amounts.memory.granted = draft.amounts.memory.requested;

    // Only the `MaxRAM` of DIRAC 9 is a limit.
    let is_limited = !is_in_gb && record.nonzero(MaxRAM).is_some();
    let is_at_limit =
        draft.amounts.memory.used.is_some_and(|used_mb| (AT_THE_LIMIT * ram..2.0 * ram).contains(&used_mb));
    let was_killed_by_person = record.text(Status).is_some_and(|status| is_one_of(&status, &["killed"]));
    if draft.outcome == Outcome::Failed && is_limited && is_at_limit && !was_killed_by_person {
        draft.outcome = Outcome::MemoryKilled;
    }
}

struct MemoryReading {
    mb: f64,
    at_s: Option<f64>,
}

/// The parameter `MemoryUsed(MB)` is the last reading minus the first, so it is never read.
fn memory_readings(record: &Record) -> Vec<MemoryReading> {
    let Some(Value::Json(rows)) = record.value(HeartBeatData) else {
        return Vec::new();
    };
    let rows: Vec<Vec<&RawValue>> = serde_json::from_str(rows).unwrap_or_default();
    let reading = |row: &Vec<&RawValue>| {
        let cell = |index: usize| Some(row.get(index)?.get().trim_matches('"').trim());
        let mb = cell(1).filter(|_| cell(0) == Some("MemoryUsed"))?.parse().ok().filter(|mb: &f64| !mb.is_nan())?;
        Some(MemoryReading { mb, at_s: cell(2).and_then(|time| dates::to_epoch_s(time, DateOrder::Auto).ok()) })
    };
    rows.iter().filter_map(reading).collect()
}

/// Whether there are enough readings after the start-up, and they go on until near the end.
fn covers_the_run(readings: &[MemoryReading], draft: &Draft) -> bool {
    let Some(end_s) = draft.end_s else { return false };
    let start_s = draft.start_s.unwrap_or(end_s - draft.amounts.time.used_s.unwrap_or(0.0));
    let later_s = || readings.iter().filter_map(|reading| reading.at_s).filter(|at_s| *at_s > start_s + START_UP_S);
    later_s().count() >= MIN_READINGS && later_s().any(|at_s| at_s >= end_s - 2.0 * READING_INTERVAL_S)
}
