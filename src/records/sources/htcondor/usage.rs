//! The CPU time, disk and memory that a job used.

use super::first;
use crate::model::rounding::as_schedd_rounds_mb;
use crate::model::sample::{Mark, Outcome};
use crate::model::task::System;
use crate::records::attr::Attr::{self, *};
use crate::records::draft::Draft;
use crate::records::record::Record;
use crate::records::sources::Source;

/// WMAgent's watchdog divides KiB by 1,000.
const WATCHDOG_MB_PER_MB: f64 = 1.024;

pub fn set_cpu_and_disk(draft: &mut Draft, ad: &Record) {
    let seconds = ad.number(RemoteUserCpu).map(|user_s| user_s + ad.number(RemoteSysCpu).unwrap_or(0.0));
    draft.cpu_s = seconds.or_else(|| ad.number(CpuTimeHr).map(|hours| hours * 3600.0));
    draft.disk_used_mb = ad.nonzero(DiskUsage_RAW).or_else(|| ad.nonzero(DiskUsage)).map(|kib| kib / 1024.0);
}

/// Virtual size is never read: it says nothing about the memory that a job needs.
pub fn set_memory(draft: &mut Draft, ad: &Record, source: Source, system: System) {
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
    draft.enforced_mb = match system {
        System::Wmagent if !has_policy_on_usage(ad) => draft.used_mb.map(|used_mb| used_mb * WATCHDOG_MB_PER_MB),
        _ => rss_mb,
    };
}

/// The schedd evaluates a policy on the rounded RSS, and the shadow of a running job on the raw
/// one. A job that outlived a rounded figure above what it was granted shows that only the latter
/// applies to it. So rounding may stop a lowering, and never raises a request.
pub fn mark_rounded_kill(draft: &mut Draft, ad: &Record, system: System) {
    if system != System::Crab && !has_policy_on_usage(ad) {
        return;
    }
    let has_outlived_it = (draft.enforced_mb.filter(|rss_mb| rss_mb.is_finite()).zip(draft.granted_mb))
        .is_some_and(|(rss_mb, granted_mb)| as_schedd_rounds_mb(rss_mb.min(f32::MAX.into())) > granted_mb);
    draft.mark_if(Mark::KillIsRounded, !has_outlived_it || draft.outcome == Outcome::MemoryKilled);
}

fn has_policy_on_usage(ad: &Record) -> bool {
    [PeriodicRemove, PeriodicHold].iter().any(|attr| ad.mentions(*attr, "memoryusage"))
}
