//! HTCondor job ads: plain, WMAgent's and CRAB's; raw, through condor_adstash or the CMS spider.

use super::{Source, htcondor_outcome};
use crate::model::sample::{Mark, Stage};
use crate::model::task::System;
use crate::records::attr::Attr::{self, *};
use crate::records::draft::{Draft, Required};
use crate::records::reason::{Fault, Rejection, Skip, Unused};
use crate::records::record::Record;
use crate::records::syntax::classad::Literal;
use crate::records::syntax::dates::{self, DateOrder};

pub const REQUIRED: Required = Required { job_id: "GlobalJobId", end: "CompletionDate" };

/// The scheduler and local universes, where DAG managers run.
const SCHEDD_UNIVERSES: [f64; 2] = [7.0, 12.0];
/// WMAgent's watchdog divides KiB by 1,000.
const WATCHDOG_MB_PER_MB: f64 = 1.024;
/// Wall-clock totals and dates are written a moment apart.
const CLOCK_SLACK_S: f64 = 60.0;

/// The task of a CMS job. `None` for a plain one, whose task is a template.
pub fn cms_task(ad: &Record) -> Option<(System, String)> {
    let named = |system, attr| ad.text(attr).filter(|name| name != "UNKNOWN").map(|name| (system, name.into_owned()));
    (named(System::Wmagent, WMAgent_SubTaskName))
        .or_else(|| named(System::Crab, CRAB_ReqName))
        .or_else(|| named(System::Crab, CRAB_Workflow))
}

/// CRAB numbers its probe jobs `0-N` and its tail jobs `k-N`.
pub fn is_payload(ad: &Record) -> bool {
    let is_manager = ad.finite(JobUniverse).is_some_and(|universe| SCHEDD_UNIVERSES.contains(&universe));
    !is_manager && !ad.text(CRAB_Id).is_some_and(|id| id.contains('-'))
}

/// A resubmission, or a job whose memory was raised after a kill.
pub fn is_retry(ad: &Record) -> bool {
    let is_counted = [CRAB_Retry, CMS_JobRetryCount].iter().any(|attr| ad.finite(*attr) > Some(0.0));
    let was_escalated =
        is_defined(ad, TransformOnEvict) && (ad.has(RetryRequestMemoryIndex) || ad.finite(NumJobStarts) > Some(1.0));
    let was_released = htcondor_outcome::is_memory_stop(ad, LastHoldReasonCode, LastHoldReasonSubCode)
        && ad.finite(NumJobStarts) > Some(1.0);
    is_counted || was_escalated || was_released
}

pub fn draft<'a>(ad: &Record<'a>, source: Source, system: System) -> Result<Draft<'a>, Unused> {
    if ad.has(EpochWriteDate) || (ad.has(RunInstanceID) && !ad.has(ServerTime) && ad.finite(JobStatus) == Some(2.0)) {
        let detail = "this is epoch history, whose totals lag one run behind; use the job history (condor_history without -epochs)";
        return Err(Rejection::new(Fault::EpochHistory, detail).into());
    }
    let mut draft = Draft { job_id: ad.text(GlobalJobId).or_else(|| local_id(ad).map(Into::into)), ..Draft::default() };
    (draft.stage, draft.outcome) = htcondor_outcome::of(ad, source, system)?;
    set_times(&mut draft, ad)?;
    set_requests(&mut draft, ad, source);
    set_memory(&mut draft, ad, source, system);

    let seconds = ad.number(RemoteUserCpu).map(|user_s| user_s + ad.number(RemoteSysCpu).unwrap_or(0.0));
    draft.cpu_s = seconds.or_else(|| ad.number(CpuTimeHr).map(|hours| hours * 3600.0));
    let slot_hs06 = || Some(ad.nonzero(MachineAttrMJF_JOB_HS06_JOB0)? / draft.cores?);
    draft.hs06 = (ad.nonzero(BenchmarkJobHS06).or_else(|| slot_hs06().filter(|score| score.is_finite())))
        .or_else(|| first(ad, &[BenchmarkJobDB12, MachineAttrDIRACBenchmark0]));
    let sites = [MATCH_EXP_JOB_GLIDEIN_CMSSite, MATCH_GLIDEIN_CMSSite, Site, MATCH_GLIDEIN_Site];
    draft.site = sites.iter().find_map(|attr| ad.text(*attr).filter(|site| site != "Unknown"));
    draft.mark_if(Mark::Retry, is_retry(ad));
    draft.mark_if(Mark::AutoSplit, ad.mentions(CRAB_SplitAlgo, "automatic"));
    let is_limited = ad.has(MaxWallTimeMinsRun) || ad.mentions(PeriodicRemove, "maxwalltimemins");
    draft.mark_if(Mark::WallIsLimit, system == System::Crab || is_limited);
    Ok(draft)
}

fn local_id(ad: &Record) -> Option<String> {
    Some(format!("{}.{}#{}", ad.finite(ClusterId)?, ad.finite(ProcId)?, ad.finite(QDate).unwrap_or(0.0)))
}

/// `condor_qedit` cannot delete, so what the agent has undone stays on the ad as `undefined`.
fn is_defined(ad: &Record, attr: Attr) -> bool {
    ad.value(attr).is_some_and(|value| value.literal() != Literal::Undefined)
}

/// The first of `attrs` that is a positive number.
fn first(ad: &Record, attrs: &[Attr]) -> Option<f64> {
    attrs.iter().find_map(|attr| ad.finite(*attr).filter(|number| *number > 0.0))
}

fn set_times(draft: &mut Draft, ad: &Record) -> Result<(), Unused> {
    let time = |attr: Attr| dates::to_epoch_s(&ad.text(attr)?, DateOrder::Auto).ok().filter(|epoch_s| *epoch_s > 0.0);
    let starts = ad.finite(NumJobStarts);
    let all_runs_s = ad.number(RemoteWallClockTime).or_else(|| ad.number(WallClockHr).map(|hours| hours * 3600.0));
    draft.start_s = time(JobCurrentStartDate);

    if draft.stage == Stage::Running {
        draft.start_s = draft.start_s.or_else(|| time(EnteredCurrentStatus));
        let seen_s = time(ServerTime).or_else(|| time(RecordTime));
        draft.end_s = Some(seen_s.ok_or_else(|| Rejection::missing("ServerTime"))?);
        // The spider stamps a whole pass with the time that it began, before some jobs started.
        draft.end_s = draft.end_s.map(|seen_s| seen_s.max(draft.start_s.unwrap_or(0.0)));
        draft.wall_s = all_runs_s.filter(|_| starts <= Some(1.0));
        return Ok(());
    }

    // RecordTime comes last: it differs between the resends of a removed job.
    draft.end_s = [CompletionDate, EnteredCurrentStatus, RecordTime].into_iter().find_map(time);
    let last_run_s = (ad.nonzero(LastRemoteWallClockTime).or_else(|| ad.nonzero(CommittedTime)))
        .or_else(|| ad.nonzero(CommittedWallClockHr).map(|hours| hours * 3600.0));
    if starts == Some(0.0) && last_run_s.is_none() && all_runs_s.is_none_or(|total_s| total_s == 0.0) {
        return Err(Skip::NeverStarted.into());
    }
    let was_restarted = match (starts, draft.start_s.zip(draft.end_s)) {
        (Some(starts), _) => starts > 1.0,
        (None, Some((start_s, end_s))) => all_runs_s > Some(end_s - start_s + CLOCK_SLACK_S),
        (None, None) => false,
    };
    draft.wall_s = last_run_s.or(if was_restarted { Some(f64::NAN) } else { all_runs_s });
    Ok(())
}

/// WMAgent's requests are expressions of its `Original*` attributes. Whatever the agent has
/// edited is read from the saved original alone, or advice would feed on itself.
fn set_requests(draft: &mut Draft, ad: &Record, source: Source) {
    let original =
        |saved: Attr, live: &[Attr]| if is_defined(ad, saved) { first(ad, &[saved]) } else { first(ad, live) };

    // A literal request is what the job was told to use; the slot that it got may be larger.
    let literal_cores = first(ad, &[RequestCpus]).filter(|_| source == Source::Spider || !ad.has(OriginalCpus));
    let is_resized = is_defined(ad, JobSizerOriginalRequestCpus) && source != Source::Spider;
    draft.cores = (literal_cores.filter(|_| !is_resized))
        .or_else(|| first(ad, &[CpusProvisioned, MATCH_EXP_JOB_GLIDEIN_Cpus, RequestCpus, OriginalCpus]));
    draft.requested_cores =
        first(ad, &[OriginalCpus]).or_else(|| original(JobSizerOriginalRequestCpus, &[RequestCpus, CpusProvisioned]));

    let memory_attrs = [RequestMemory, RequestMemory_Eval, MemoryProvisioned];
    let from_inputs_mb = first(ad, &[OriginalMemory]).and_then(|base_mb| {
        let added_cores = draft.cores.zip(draft.requested_cores).map_or(0.0, |(got, asked)| got - asked);
        // The agent may have made the slope an expression, and then only the slot tells.
        let is_slope_needed = added_cores != 0.0 && is_defined(ad, ExtraMemory);
        Some(base_mb + if is_slope_needed { added_cores * ad.finite(ExtraMemory)? } else { 0.0 })
    });
    draft.granted_mb = (first(ad, &memory_attrs[..2]).or(from_inputs_mb)).or_else(|| first(ad, &memory_attrs));
    draft.requested_mb = if ad.has(OriginalMemory) {
        original(JobSizerOriginalOriginalMemory, &[OriginalMemory])
    } else {
        original(JobSizerOriginalRequestMemory, &memory_attrs)
    };
    let saved_memories = [JobSizerOriginalRequestMemory, JobSizerOriginalOriginalMemory];
    draft.mark_if(Mark::MemoryTuned, saved_memories.iter().any(|attr| is_defined(ad, *attr)));

    draft.requested_wall_min = if ad.has(OriginalMaxWallTimeMins) {
        original(JobSizerOriginalOriginalMaxWallTimeMins, &[OriginalMaxWallTimeMins])
    } else {
        first(ad, &[MaxWallTimeMinsRun]).or_else(|| original(JobSizerOriginalMaxWallTimeMins, &[MaxWallTimeMins]))
    };
    let saved_walls = [
        JobSizerOriginalMaxWallTimeMins,
        JobSizerOriginalOriginalMaxWallTimeMins,
        JobSizerOriginalEstimatedSingleCoreMins,
    ];
    if saved_walls.iter().any(|attr| is_defined(ad, *attr)) {
        // WMAgent's estimate is for the cores that it asked for, and its expression allows for fewer.
        let counts = draft.requested_cores.zip(draft.cores).filter(|_| ad.has(OriginalCpus));
        let stretch = counts.map_or(1.0, |(asked, got)| (asked / got).max(1.0));
        let estimate_min = first(ad, &[EstimatedWallTimeMins, MaxWallTimeMins, OriginalMaxWallTimeMins]);
        draft.advised_wall_min = estimate_min.map(|minutes| minutes * stretch);
    }
}

/// Virtual size is never read: it says nothing about the memory that a job needs.
fn set_memory(draft: &mut Draft, ad: &Record, source: Source, system: System) {
    let from_kib = |attr: Attr| ad.number(attr).map(|kib| kib / 1024.0);
    // The spider's ResidentSetSize is the raw value; everywhere else it is the rounded one.
    let raw_rss_mb = match source {
        Source::Spider => ad.number(MemoryMB).or_else(|| from_kib(ResidentSetSize)),
        _ => from_kib(ResidentSetSize_RAW),
    };
    let rounded_rss_mb = from_kib(ResidentSetSize).filter(|_| source != Source::Spider);
    draft.usage_mb = ad.number(MemoryUsage).or(rounded_rss_mb.map(f64::ceil));
    let rss_mb = raw_rss_mb.or(rounded_rss_mb).or(draft.usage_mb);
    let pss_mb = first(ad, &[ProportionalSetSizeKb_RAW, ProportionalSetSizeKb]).map(|kib| kib / 1024.0);
    // PSS cannot exceed RSS, but it may have been rounded up past it.
    draft.used_mb = match (pss_mb, rss_mb) {
        (Some(pss_mb), Some(rss_mb)) if rss_mb > 0.0 => Some(pss_mb.min(rss_mb)),
        _ => pss_mb.or(rss_mb),
    };

    let is_rounded =
        system == System::Crab || [PeriodicRemove, PeriodicHold].iter().any(|attr| ad.mentions(*attr, "memoryusage"));
    draft.mark_if(Mark::KillIsRounded, is_rounded);
    draft.enforced_mb = match system {
        _ if is_rounded => rss_mb,
        System::Wmagent => draft.used_mb.map(|used_mb| used_mb * WATCHDOG_MB_PER_MB),
        _ => None,
    };
}
