//! The cores, memory and disk that a job asked for, and what its last run was granted.

use super::attempts::first_rung_mb;
use super::trial::Trial;
use super::{expressions, first, is_defined, original, original_request};
use crate::model::sample::{Mark, Outcome};
use crate::records::attr::Attr::{self, *};
use crate::records::draft::Draft;
use crate::records::record::Record;
use crate::records::sources::Source;
use crate::records::sources::htcondor_slots::was_killed_at_slot;

/// What an ad says of memory or of disk. Amounts are in MB.
struct Request {
    /// The attribute in which the agent saves the original.
    saved: Attr,
    /// What the ad asks for now, which may not be what it ran under.
    live: Option<f64>,
    /// The saved original, or else the live request before any rounding by the schedd.
    submitted: Option<f64>,
    provisioned: Option<f64>,
    /// The value of the agent's under which the job was held.
    rescued: Option<f64>,
    /// The first amount of its trial.
    tried: Option<f64>,
    peak: Option<f64>,
    was_killed: bool,
    /// Of the hold or the eviction.
    stop_code: Option<i64>,
}

struct Grant {
    granted_mb: Option<f64>,
    requested_mb: Option<f64>,
    is_tuned: bool,
}

impl Request {
    fn grant(&self, ad: &Record) -> Grant {
        let granted_mb = self.granted_mb(ad);
        let is_saved = is_defined(ad, self.saved);
        let was_raised_since = self.was_killed && granted_mb.is_some() && granted_mb < self.live;
        // The attribute of an edit that was undone is still there, as `undefined`.
        let was_restored_since = was_raised_since && ad.has(self.saved);
        let is_tuned = is_saved || was_restored_since || self.rescued.or(self.tried).is_some();
        Grant {
            granted_mb,
            requested_mb: if was_raised_since && !is_tuned { granted_mb } else { self.submitted },
            is_tuned,
        }
    }

    /// The first value of the agent's that the job ran under, if the ad still has it.
    fn tuned_mb(&self, ad: &Record, first_rung_mb: Option<f64>) -> Option<f64> {
        self.tried.or(if is_defined(ad, self.saved) { first_rung_mb.or(self.live) } else { self.rescued })
    }

    /// A request may be edited after the run, and a slot may be far larger than the request, with
    /// a policy that keeps the job to the latter. So it is the smaller of the two, as a rule.
    fn granted_mb(&self, ad: &Record) -> Option<f64> {
        let Some(slot_mb) = self.provisioned else {
            let has_run_only_before_rescue = self.was_killed && ad.finite(NumJobStarts) <= Some(1.0);
            return self.rescued.filter(|_| has_run_only_before_rescue).or(self.live);
        };
        let has_filled_slot = self.was_killed && was_killed_at_slot(self.stop_code, self.live, slot_mb, self.peak);
        Some(self.live.filter(|_| !has_filled_slot).map_or(slot_mb, |live_mb| live_mb.min(slot_mb)))
    }
}

pub fn set_cores(draft: &mut Draft, ad: &Record, source: Source) {
    // A literal request is what the job was told to use; the slot that it got may be larger.
    let literal_cores = first(ad, &[RequestCpus]).filter(|_| source == Source::Spider || !ad.has(OriginalCpus));
    let is_resized = is_defined(ad, JobSizerOriginalRequestCpus) && source != Source::Spider;
    draft.amounts.cores.granted = (literal_cores.filter(|_| !is_resized))
        .or_else(|| first(ad, &[CpusProvisioned, MATCH_EXP_JOB_GLIDEIN_Cpus, RequestCpus, OriginalCpus]));
    draft.amounts.cores.requested = first(ad, &[OriginalCpus])
        .or_else(|| original_request(ad, JobSizerOriginalRequestCpus, &[RequestCpus, CpusProvisioned]));
    draft.amounts.cores.provisioned = first(ad, &[CpusProvisioned, MATCH_EXP_JOB_GLIDEIN_Cpus]);
    draft.amounts.cores.tuned = draft.amounts.cores.granted.filter(|_| is_defined(ad, JobSizerOriginalRequestCpus));
}

/// WMAgent's request is an expression of `OriginalMemory`.
pub fn set_memory(draft: &mut Draft, ad: &Record, stop_code: Option<i64>) {
    let from_inputs_mb = || {
        let base_mb = first(ad, &[OriginalMemory])?;
        let added_cores =
            draft.amounts.cores.granted.zip(draft.amounts.cores.requested).map_or(0.0, |(got, asked)| got - asked);
        // The agent may have made the slope an expression, and then only the slot tells.
        let is_slope_needed = added_cores != 0.0 && is_defined(ad, ExtraMemory);
        Some(base_mb + if is_slope_needed { added_cores * ad.finite(ExtraMemory)? } else { 0.0 })
    };
    let has_inputs = ad.has(OriginalMemory);
    let (saved, submitted_in): (Attr, &[Attr]) = if has_inputs {
        (JobSizerOriginalOriginalMemory, &[OriginalMemory])
    } else {
        (JobSizerOriginalRequestMemory, &[RequestMemory_RAW, RequestMemory, RequestMemory_Eval, MemoryProvisioned])
    };
    // After a run, an expression may come to something else.
    let is_first_run = !has_inputs && ad.finite(NumJobStarts) <= Some(1.0);
    let evaluated_mb = || is_first_run.then(|| expressions::request(ad, RequestMemory)).flatten();
    let (trial, submitted) = (Trial::of(ad), original_request(ad, saved, submitted_in));
    let on_ad_mb = || first(ad, &[RequestMemory, RequestMemory_Eval]).or_else(from_inputs_mb).or_else(evaluated_mb);
    let request = Request {
        saved,
        live: trial.and_then(|trial| trial.last_memory_mb(submitted)).or_else(on_ad_mb),
        submitted,
        tried: trial.and_then(|trial| trial.memory_mb),
        provisioned: first(ad, &[MemoryProvisioned]),
        rescued: first(ad, &[JobSizerRescuedMemory]),
        peak: draft.amounts.memory.enforced.or(draft.amounts.memory.used),
        was_killed: draft.outcome == Outcome::MemoryKilled,
        stop_code,
    };
    let grant = request.grant(ad);
    (draft.amounts.memory.granted, draft.amounts.memory.provisioned) = (grant.granted_mb, request.provisioned);
    draft.amounts.memory.tuned = request.tuned_mb(ad, first_rung_mb(ad));
    // A grant is for the cores that the job got, and WMAgent's request for those that it asked for.
    let is_resized = has_inputs && draft.amounts.cores.granted != draft.amounts.cores.requested;
    draft.amounts.memory.requested = if is_resized { request.submitted } else { grant.requested_mb };
    draft.mark_if(Mark::MemoryTuned, grant.is_tuned || is_defined(ad, JobSizerOriginalRequestMemory));
}

/// By default `RequestDisk` is an expression, of `DiskUsage` or of the input. That is no request.
pub fn set_disk(draft: &mut Draft, ad: &Record, stop_code: Option<i64>) {
    let in_mb = |kib: Option<f64>| kib.map(|kib| kib / 1024.0);
    let live: &[Attr] = if is_evaluated_default_disk(ad) { &[] } else { &[RequestDisk] };
    let submitted_in = if ad.has(RequestDisk_RAW) { &[RequestDisk_RAW] } else { live };
    let (trial, submitted) = (Trial::of(ad), in_mb(original(ad, JobSizerOriginalRequestDisk, submitted_in)));
    let request = Request {
        saved: JobSizerOriginalRequestDisk,
        live: trial.and_then(|trial| trial.last_disk_mb(submitted)).or_else(|| in_mb(first(ad, live))),
        submitted,
        tried: trial.and_then(|trial| trial.disk_mb),
        provisioned: in_mb(first(ad, &[DiskProvisioned])),
        rescued: in_mb(first(ad, &[JobSizerRescuedDisk])),
        peak: draft.amounts.disk.used,
        was_killed: draft.outcome == Outcome::DiskKilled,
        stop_code,
    };
    let grant = request.grant(ad);
    (draft.amounts.disk.granted, draft.amounts.disk.requested) = (grant.granted_mb, grant.requested_mb);
    (draft.amounts.disk.tuned, draft.amounts.disk.provisioned) = (request.tuned_mb(ad, None), request.provisioned);
    draft.mark_if(Mark::DiskTuned, grant.is_tuned);
}

pub fn set_gpus(draft: &mut Draft, ad: &Record) {
    let cards = &mut draft.amounts.gpus;
    cards.requested = first(ad, &[RequestGPUs]);
    // A static slot comes with its GPUs, whether or not the job asked for any.
    cards.granted = cards.requested.and_then(|_| first(ad, &[GPUsProvisioned, RequestGPUs]));
    cards.memory_requested_mb = first(ad, &[GPUsMinMemory]);
}

/// The spider and condor_adstash evaluate expressions, such as `MemoryUsage`. The default is
/// `DiskUsage`, or in later releases `MAX({1024, (TransferInputSizeMB + 1) * 1.25}) * 1024`.
fn is_evaluated_default_disk(ad: &Record) -> bool {
    let Some(request_kib) = ad.finite(RequestDisk).filter(|_| ad.finite(MemoryUsage).is_some()) else {
        return false;
    };
    let from_input_kib = ad.finite(TransferInputSizeMB).map(|mb| ((mb + 1.0) * 1.25).max(1024.0) * 1024.0);
    [ad.finite(DiskUsage), from_input_kib].contains(&Some(request_kib))
}
