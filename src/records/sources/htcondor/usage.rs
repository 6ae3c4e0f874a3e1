//! The CPU time, disk and memory that a job used.

use super::expressions::may_read;
use super::{first, is_defined, kind};
use crate::model::amounts::ReadingKind;
use crate::model::rounding::as_schedd_rounds_mb;
use crate::model::sample::{Mark, Outcome, Stage};
use crate::model::task::System;
use crate::records::attr::Attr::{self, *};
use crate::records::draft::Draft;
use crate::records::record::Record;
use crate::records::sources::Source;
use crate::records::sources::htcondor_slots;

/// WMAgent's watchdog divides KiB by 1,000.
const WATCHDOG_MB_PER_MB: f64 = 1.024;

pub fn set_cpu_and_disk(draft: &mut Draft, ad: &Record) {
    let seconds = ad.number(RemoteUserCpu).map(|user_s| user_s + ad.number(RemoteSysCpu).unwrap_or(0.0));
    draft.amounts.cores.cpu_s = seconds.or_else(|| ad.number(CpuTimeHr).map(|hours| hours * 3600.0));
    draft.amounts.disk.used = ad.nonzero(DiskUsage_RAW).or_else(|| ad.nonzero(DiskUsage)).map(|kib| kib / 1024.0);
}

pub fn set_gpus(draft: &mut Draft, ad: &Record) {
    draft.amounts.gpus.busy = ad.number(GPUsAverageUsage).or_else(|| ad.number(GPUsUsage));
    draft.amounts.gpus.memory_used_mb = ad.number(GPUsMemoryUsage);
}

pub fn set_memory(draft: &mut Draft, ad: &Record, source: Source, system: System) {
    let from_kib = |attr: Attr| ad.number(attr).map(|kib| kib / 1024.0);
    // The spider's ResidentSetSize is the raw value; everywhere else it is the rounded one.
    let raw_rss_mb = match source {
        Source::Spider => ad.number(MemoryMB).or_else(|| from_kib(ResidentSetSize)),
        _ => from_kib(ResidentSetSize_RAW),
    };
    let rounded_rss_mb = from_kib(ResidentSetSize).filter(|_| source != Source::Spider);
    draft.amounts.rounded_memory_mb = ad.number(MemoryUsage).or(rounded_rss_mb.map(f64::ceil));
    let rss_mb = raw_rss_mb.or(rounded_rss_mb).or(draft.amounts.rounded_memory_mb);
    let pss_mb = first(ad, &[ProportionalSetSizeKb_RAW, ProportionalSetSizeKb]).map(|kib| kib / 1024.0);
    // PSS cannot exceed RSS, but it may have been rounded up past it.
    draft.amounts.memory.used = match (pss_mb, rss_mb) {
        (Some(pss_mb), Some(rss_mb)) if rss_mb > 0.0 => Some(pss_mb.min(rss_mb)),
        _ => pss_mb.or(rss_mb),
    };
    draft.amounts.memory.enforced = match system {
        System::Wmagent if !has_policy_on_usage(ad) => {
            draft.amounts.memory.used.map(|used_mb| used_mb * WATCHDOG_MB_PER_MB)
        }
        _ => rss_mb,
    };
}

/// It needs the run's time, and what the job asked for and was given.
pub fn judge_readings(draft: &mut Draft, ad: &Record, system: System) {
    // Without file transfer, `DiskUsage` stays at what was estimated at submission.
    if kind::may_lack_sandbox(ad) && !is_defined(ad, TransferInFinished) {
        draft.readings.disk = ReadingKind::NotMeasured;
    }
    // CMS's jobs are killed on the very figures that are on the ad, whatever those have missed.
    if system == System::Htcondor && draft.stage != Stage::Running {
        let image_mb = first(ad, &[ImageSize_RAW, ImageSize]).map(|kib| kib / 1024.0);
        draft.readings.memory = htcondor_slots::judge_memory(&mut draft.amounts, image_mb);
    }
}

/// The schedd evaluates a policy on the rounded RSS, and the shadow of a running job on the raw
/// one. A job that outlived a rounded figure above what it was granted shows that only the latter
/// applies to it. So rounding may stop a lowering, and never raises a request.
pub fn mark_rounded_kill(draft: &mut Draft, ad: &Record, system: System) {
    if system != System::Crab && !has_policy_on_usage(ad) {
        return;
    }
    let has_outlived_it =
        (draft.amounts.memory.enforced.filter(|rss_mb| rss_mb.is_finite()).zip(draft.amounts.memory.granted))
            .is_some_and(|(rss_mb, granted_mb)| as_schedd_rounds_mb(rss_mb.min(f32::MAX.into())) > granted_mb);
    draft.mark_if(Mark::KillIsRounded, !has_outlived_it || draft.outcome == Outcome::MemoryKilled);
}

fn has_policy_on_usage(ad: &Record) -> bool {
    [PeriodicRemove, PeriodicHold].iter().any(|attr| may_read(ad, *attr, &[MemoryUsage]))
}
