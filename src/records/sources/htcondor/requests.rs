//! The cores, memory and disk that a job asked for, and what its last run was granted.

use super::{first, is_defined, original};
use crate::model::sample::{Mark, Outcome};
use crate::records::attr::Attr::{self, *};
use crate::records::draft::Draft;
use crate::records::record::Record;
use crate::records::sources::Source;

/// A job that was stopped this near the size of its slot had the use of all of it.
const FULL_SLOT: f64 = 0.9;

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
    peak: Option<f64>,
    was_killed: bool,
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
        let is_tuned = is_saved || was_restored_since || self.rescued.is_some();
        Grant {
            granted_mb,
            requested_mb: if was_raised_since && !is_tuned { granted_mb } else { self.submitted },
            is_tuned,
        }
    }

    /// A request may be edited after the run, and a slot may be far larger than the request, with
    /// a policy that keeps the job to the latter. So it is the smaller of the two, as a rule.
    fn granted_mb(&self, ad: &Record) -> Option<f64> {
        let Some(slot_mb) = self.provisioned else {
            let has_run_only_before_rescue = self.was_killed && ad.finite(NumJobStarts) <= Some(1.0);
            return self.rescued.filter(|_| has_run_only_before_rescue).or(self.live);
        };
        let has_filled_slot = self.was_killed && self.peak >= Some(FULL_SLOT * slot_mb);
        Some(self.live.filter(|_| !has_filled_slot).map_or(slot_mb, |live_mb| live_mb.min(slot_mb)))
    }
}

pub fn set_cores(draft: &mut Draft, ad: &Record, source: Source) {
    // A literal request is what the job was told to use; the slot that it got may be larger.
    let literal_cores = first(ad, &[RequestCpus]).filter(|_| source == Source::Spider || !ad.has(OriginalCpus));
    let is_resized = is_defined(ad, JobSizerOriginalRequestCpus) && source != Source::Spider;
    draft.cores = (literal_cores.filter(|_| !is_resized))
        .or_else(|| first(ad, &[CpusProvisioned, MATCH_EXP_JOB_GLIDEIN_Cpus, RequestCpus, OriginalCpus]));
    draft.requested_cores = first(ad, &[OriginalCpus])
        .or_else(|| original(ad, JobSizerOriginalRequestCpus, &[RequestCpus, CpusProvisioned]));
}

/// WMAgent's request is an expression of `OriginalMemory`.
pub fn set_memory(draft: &mut Draft, ad: &Record) {
    let from_inputs_mb = || {
        let base_mb = first(ad, &[OriginalMemory])?;
        let added_cores = draft.cores.zip(draft.requested_cores).map_or(0.0, |(got, asked)| got - asked);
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
    let request = Request {
        saved,
        live: first(ad, &[RequestMemory, RequestMemory_Eval]).or_else(from_inputs_mb),
        submitted: original(ad, saved, submitted_in),
        provisioned: first(ad, &[MemoryProvisioned]),
        rescued: first(ad, &[JobSizerRescuedMemory]),
        peak: draft.enforced_mb.or(draft.used_mb),
        was_killed: draft.outcome == Outcome::MemoryKilled,
    };
    let grant = request.grant(ad);
    draft.granted_mb = grant.granted_mb;
    // A grant is for the cores that the job got, and WMAgent's request for those that it asked for.
    let is_resized = has_inputs && draft.cores != draft.requested_cores;
    draft.requested_mb = if is_resized { request.submitted } else { grant.requested_mb };
    draft.mark_if(Mark::MemoryTuned, grant.is_tuned || is_defined(ad, JobSizerOriginalRequestMemory));
}

/// By default `RequestDisk` is an expression, of `DiskUsage` or of the input. That is no request.
pub fn set_disk(draft: &mut Draft, ad: &Record) {
    let in_mb = |kib: Option<f64>| kib.map(|kib| kib / 1024.0);
    let live: &[Attr] = if is_evaluated_default_disk(ad) { &[] } else { &[RequestDisk] };
    let submitted_in = if ad.has(RequestDisk_RAW) { &[RequestDisk_RAW] } else { live };
    let request = Request {
        saved: JobSizerOriginalRequestDisk,
        live: in_mb(first(ad, live)),
        submitted: in_mb(original(ad, JobSizerOriginalRequestDisk, submitted_in)),
        provisioned: in_mb(first(ad, &[DiskProvisioned])),
        rescued: in_mb(first(ad, &[JobSizerRescuedDisk])),
        peak: draft.disk_used_mb,
        was_killed: draft.outcome == Outcome::DiskKilled,
    };
    let grant = request.grant(ad);
    (draft.disk_granted_mb, draft.disk_requested_mb) = (grant.granted_mb, grant.requested_mb);
    draft.mark_if(Mark::DiskTuned, grant.is_tuned);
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
