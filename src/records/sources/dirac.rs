//! DIRAC job attributes joined with job parameters, as `exporters/dirac_export.py` writes them.

use serde_json::value::RawValue;

use super::generic::epoch_s;
use crate::model::sample::{Mark, Outcome, Stage};
use crate::records::attr::Attr::{self, *};
use crate::records::draft::{Draft, Required};
use crate::records::reason::{Rejection, Skip, Unused};
use crate::records::record::{Record, Value, is_one_of};
use crate::records::syntax::dates::DateOrder;

pub const REQUIRED: Required = Required { job_id: "JobID", end: "EndExecTime" };

const TIME_KILLS: &[&str] = &[
    "Job has reached the CPU limit of the queue",
    "Job has exceeded maximum wall clock time",
    "Job has exceeded maximum CPU time limit",
];
const SUCCESSES: &[&str] =
    &["Execution Complete", "Requests done", "Application Finished Successfully", "Pending Requests"];
/// `MaxRAM` is in GB before DIRAC 9 and in MB from then on. No job asks for this few MB.
const RAM_IS_GB_BELOW: f64 = 128.0;

/// The job group, unless it is a default: all zeros, or the name of the VO.
pub fn task_name(record: &Record) -> Result<String, Skip> {
    let group = record.text(JobGroup).ok_or(Skip::NoTask)?;
    // Before DIRAC 9 a job has no VO attribute, but groups are named VO_role.
    let is_vo = record.text(VO).is_some_and(|vo| vo.eq_ignore_ascii_case(&group))
        || record.text(OwnerGroup).is_some_and(|owners| owners.split('_').next() == Some(&group));
    if is_vo || group.bytes().all(|byte| byte == b'0') || is_one_of(&group, &["unknown", "NoGroup"]) {
        return Err(Skip::NoTask);
    }
    // A transformation's id is padded to eight digits, unless an export made a number of it.
    Ok(group.parse::<u64>().map_or_else(|_| group.to_string(), |id| format!("{id:08}")))
}

pub fn draft<'a>(record: &Record<'a>, order: DateOrder) -> Result<Draft<'a>, Unused> {
    let time = |attr: Attr| epoch_s(record, attr.into(), attr.name(), order);
    let mut draft = Draft {
        job_id: record.text(JobID),
        site: record.text(Site),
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
    draft.cores = processors.or((!has_range).then_some(1.0));
    draft.requested_cores = draft.cores;

    draft.cpu_s = record.number(TotalCpuTimeS).or(record.number(TotalCPUTime));
    draft.hs06 =
        (record.nonzero(CPUNormalizationFactor)).or_else(|| Some(record.nonzero(NormCpuTimeS)? / draft.cpu_s?));
    let scaled_s = record.nonzero(ScaledCpuTimeS).or(record.nonzero(ScaledCPUTime));
    let processor_s =
        (record.number(WallClockTimeS).or(record.number(WallClockTime))).or_else(|| Some(scaled_s? / draft.hs06?));
    draft.wall_s = match processor_s {
        Some(processor_s) => Some(processor_s / multiplier),
        None => time(EndExecTime)?.zip(draft.start_s).map(|(end_s, start_s)| end_s - start_s),
    };
    if draft.wall_s.is_none() && draft.start_s.is_none() {
        return Err(Skip::NeverStarted.into());
    }

    draft.used_mb = heartbeat_peak_mb(record);
    let ram = record.nonzero(MaxRAM).or(record.nonzero(MinRAM));
    draft.requested_mb = ram.map(|ram| if ram < RAM_IS_GB_BELOW { ram * 1000.0 } else { ram });
    draft.granted_mb = draft.requested_mb;
    Ok(draft)
}

fn set_outcome(draft: &mut Draft, record: &Record) -> Result<(), Unused> {
    let status = record.text(Status).ok_or_else(|| Rejection::missing("Status"))?;
    let minor = record.text(MinorStatus).unwrap_or_default();
    let failure = if is_one_of(&minor, TIME_KILLS) { Outcome::TimeKilled } else { Outcome::Failed };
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

/// The parameter `MemoryUsed(MB)` is the last reading minus the first, so it is never read.
fn heartbeat_peak_mb(record: &Record) -> Option<f64> {
    let Value::Json(rows) = record.value(HeartBeatData)? else {
        return None;
    };
    let rows: Vec<Vec<&RawValue>> = serde_json::from_str(rows).ok()?;
    let readings_mb = rows.iter().filter_map(|row| match row.as_slice() {
        [name, value, ..] if name.get() == "\"MemoryUsed\"" => value.get().trim_matches('"').trim().parse().ok(),
        _ => None,
    });
    readings_mb.reduce(f64::max)
}
