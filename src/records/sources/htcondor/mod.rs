//! HTCondor job ads: plain, WMAgent's and CRAB's; raw, through condor_adstash or the CMS spider.

mod attempts;
mod expressions;
mod kind;
mod outcome;
mod requests;
#[cfg(test)]
mod tests;
pub mod times;
mod trial;
mod usage;

use std::borrow::Cow;

pub use self::attempts::is_retry;
use self::times::TimeSlots;
use super::Source;
use crate::model::sample::Mark;
use crate::model::task::System;
use crate::records::attr::Attr::{self, *};
use crate::records::attr::Slot;
use crate::records::draft::{Draft, Required};
use crate::records::reason::{Fault, Rejection, Unused};
use crate::records::record::{Record, Value};

pub const REQUIRED: Required = Required { job_id: "GlobalJobId", end: "CompletionDate" };
/// Free text, which may name a person or a machine. Only the limit that it names is read.
pub const REASONS: [Attr; 4] = [RemoveReason, HoldReason, LastHoldReason, VacateReason];

/// The scheduler and local universes, where DAG managers run.
const SCHEDD_UNIVERSES: [f64; 2] = [7.0, 12.0];

// The values of `JobStatus`.
const IDLE: u8 = 1;
const RUNNING: u8 = 2;
const REMOVED: u8 = 3;
const COMPLETED: u8 = 4;
const HELD: u8 = 5;
const TRANSFERRING_OUTPUT: u8 = 6;
const SUSPENDED: u8 = 7;

/// The queued jobs that are evidence: those that run, and those that are held after a run.
pub const SNAPSHOT_CONSTRAINT: &str = "JobStatus == 2 || (JobStatus == 5 && NumJobStarts > 0)";

/// What [`draft_of_requests`], [`cms_task`] and [`is_payload`] need of a queued job, beside the sites' time requests.
#[rustfmt::skip]
pub const QUEUED_ATTRIBUTES: &[Attr] = &[
    // Which job, and of which task
    ClusterId, ProcId, JobStatus, WMAgent_SubTaskName, CRAB_ReqName, CRAB_Workflow, CRAB_Id,
    // What it asks for
    RequestCpus, RequestMemory, RequestMemory_RAW, RequestDisk, RequestDisk_RAW, RequestGPUs, GPUsMinMemory,
    MaxWallTimeMins, MaxWallTimeMinsRun, OriginalCpus, OriginalMemory, OriginalMaxWallTimeMins, TransferInputSizeMB,
    // What the agent has done to it
    JobSizerOriginalRequestCpus, JobSizerOriginalRequestMemory, JobSizerOriginalRequestDisk,
    JobSizerOriginalMaxWallTimeMins, JobSizerOriginalOriginalMemory, JobSizerOriginalOriginalMaxWallTimeMins,
    JobSizerApplied,
    JobSizerOriginalTransformOnEvict, JobSizerOriginalJobMaxRetries, JobSizerRescuedMemory, JobSizerRescuedDisk, JobSizerRescuedTime,
    // Its kind
    JobUniverse, InteractiveJob, JobSizerOptOut, ShouldTransferFiles, JobMaxRetries, JobSizerRerunnable,
    // Whether it is a retry
    CRAB_Retry, CMS_JobRetryCount, NumJobStarts, TransformOnEvict, RetryRequestMemoryIndex, LastHoldReasonCode,
    LastHoldReasonSubCode, LastHoldReason,
];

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

pub fn draft<'a>(
    ad: &Record<'a>,
    source: Source,
    system: System,
    time_requests: &[TimeSlots],
) -> Result<Draft<'a>, Unused> {
    if ad.has(EpochWriteDate) || (ad.has(RunInstanceID) && !ad.has(ServerTime) && ad.finite(JobStatus) == Some(2.0)) {
        let detail = "this is epoch history, whose totals lag one run behind; use the job history (condor_history without -epochs)";
        return Err(Rejection::new(Fault::EpochHistory, detail).into());
    }
    // Each step reads what those before it have set.
    let mut draft = Draft::default();
    set_identity(&mut draft, ad);
    usage::set_cpu_and_disk(&mut draft, ad);
    usage::set_gpus(&mut draft, ad);
    usage::set_memory(&mut draft, ad, source, system);
    requests::set_cores(&mut draft, ad, source);
    let stop_code = outcome::set(&mut draft, ad, source, system)?;
    times::set_run(&mut draft, ad)?;
    times::set_request(&mut draft, ad, system, time_requests);
    requests::set_memory(&mut draft, ad, stop_code);
    requests::set_disk(&mut draft, ad, stop_code);
    requests::set_gpus(&mut draft, ad);
    usage::mark_rounded_kill(&mut draft, ad, system);
    usage::judge_readings(&mut draft, ad, system);
    attempts::set(&mut draft, ad);

    let slot_hs06 = || Some(ad.nonzero(MachineAttrMJF_JOB_HS06_JOB0)? / draft.amounts.cores.granted?);
    draft.hs06 = (ad.nonzero(BenchmarkJobHS06).or_else(|| slot_hs06().filter(|score| score.is_finite())))
        .or_else(|| first(ad, &[BenchmarkJobDB12, MachineAttrDIRACBenchmark0]));
    let sites = [MATCH_EXP_JOB_GLIDEIN_CMSSite, MATCH_GLIDEIN_CMSSite, Site, MATCH_GLIDEIN_Site];
    draft.site = sites.iter().find_map(|attr| ad.text(*attr).filter(|site| site != "Unknown"));
    draft.input_size = ad.number(TransferInputSizeMB);
    draft.mark_if(Mark::AutoSplit, ad.is_any(CRAB_SplitAlgo, &["Automatic"]));
    kind::set(&mut draft, ad, system);
    Ok(draft)
}

/// What a job asks for, which is known before it has run.
pub fn draft_of_requests<'a>(
    ad: &Record<'a>,
    source: Source,
    system: System,
    time_requests: &[TimeSlots],
) -> Draft<'a> {
    let mut draft = Draft { input_size: ad.number(TransferInputSizeMB), ..Draft::default() };
    set_identity(&mut draft, ad);
    requests::set_cores(&mut draft, ad, source);
    times::set_request(&mut draft, ad, system, time_requests);
    requests::set_memory(&mut draft, ad, None);
    requests::set_disk(&mut draft, ad, None);
    requests::set_gpus(&mut draft, ad);
    kind::set(&mut draft, ad, system);
    draft.mark_if(Mark::Retry, is_retry(ad));
    draft
}

fn set_identity<'a>(draft: &mut Draft<'a>, ad: &Record<'a>) {
    let local_id = || Some(format!("{}.{}", ad.finite(ClusterId)?, ad.finite(ProcId)?));
    // `schedd#cluster.proc#date`
    let global_id = ad.text(GlobalJobId);
    draft.source = global_id.clone().and_then(|id| cut(id, |id| Some(id.split_once('#')?.0)));

    // The job router's copy of a job and its original both reach a history, and name each other.
    let own_id = || local_id().or_else(|| Some(global_id.as_ref()?.split('#').nth(1)?.to_owned()));
    draft.shared_id = match (ad.text(RoutedToJobId), ad.text(RoutedFromJobId)) {
        (Some(copy), _) => own_id().map(|original| format!("{original}>{copy}")),
        (None, Some(original)) => own_id().map(|copy| format!("{original}>{copy}")),
        (None, None) => None,
    };
    draft.job_id = global_id.or_else(|| Some(format!("{}#{}", local_id()?, ad.finite(QDate).unwrap_or(0.0)).into()));

    draft.submit_s = times::time(ad, QDate);
    draft.owner = ad.text(Owner);
    // `AccountingGroup` is `group.user`.
    let without_user =
        || cut(ad.text(AccountingGroup)?, |name| name.rsplit_once('.').map_or(name, |parts| parts.0).into());
    draft.group = ad.text(AcctGroup).or_else(without_user);
}

/// A part of `text`, which stays borrowed if `text` is.
fn cut<'a>(text: Cow<'a, str>, part: impl Fn(&str) -> Option<&str>) -> Option<Cow<'a, str>> {
    match text {
        Cow::Borrowed(text) => part(text).map(Cow::Borrowed),
        Cow::Owned(text) => part(&text).map(|part| part.to_owned().into()),
    }
}

/// `condor_qedit` cannot delete, so what the agent has undone stays on the ad as `undefined`.
fn is_defined(ad: &Record, attr: impl Into<Slot>) -> bool {
    ad.value(attr).is_some_and(Value::is_defined)
}

/// The first of `attrs` that is a positive number.
#[inline]
fn first(ad: &Record, attrs: &[Attr]) -> Option<f64> {
    attrs.iter().find_map(|attr| ad.finite(*attr).filter(|number| *number > 0.0))
}

/// Whatever the agent has edited is read from the saved original alone, or advice would feed on itself.
fn original(ad: &Record, saved: Attr, live: &[Attr]) -> Option<f64> {
    if is_defined(ad, saved) { first(ad, &[saved]) } else { first(ad, live) }
}

/// As [`original`], for a request that may be an expression.
fn original_request(ad: &Record, saved: Attr, live: &[Attr]) -> Option<f64> {
    let attrs = if is_defined(ad, saved) { &[saved] } else { live };
    attrs.iter().find_map(|attr| expressions::request(ad, *attr))
}

/// The status before the present one.
fn last_status(ad: &Record) -> Option<u8> {
    ad.finite(LastJobStatus).map(|status| status as u8)
}

/// Whether the job came to its present status straight from a run.
fn was_running(ad: &Record) -> bool {
    matches!(last_status(ad), Some(RUNNING | TRANSFERRING_OUTPUT | SUSPENDED))
}
