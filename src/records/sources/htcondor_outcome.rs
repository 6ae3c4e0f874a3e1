//! How an HTCondor job ended, from its status, its exit codes and the reasons on its ad.

use super::Source;
use crate::model::sample::{Outcome, Stage};
use crate::model::task::System;
use crate::records::attr::Attr::{self, *};
use crate::records::reason::{Fault, Rejection, Skip, Unused};
use crate::records::record::{Record, is_one_of};

/// CMS's codes: the wrapper's, the wrapper's modulo 256, and CMSSW's own.
const CMS_MEMORY_KILLS: [i64; 5] = [50660, 50661, 228, 8030, 8031];
const CMS_TIME_KILLS: [i64; 4] = [50664, 232, 8032, 71304];
/// What the spider writes for an ad that has no exit code.
const SPIDER_NO_EXIT_CODE: f64 = 50666.0;
const HOLD_BY_STARTD_POLICY: f64 = 21.0;
const HOLD_OUT_OF_RESOURCES: f64 = 34.0;
const SUBCODE_MEMORY: f64 = 102.0;
/// `allowed_job_duration` and `allowed_execute_duration`.
const HOLDS_FOR_DURATION: [f64; 2] = [46.0, 47.0];

pub fn of(ad: &Record, source: Source, system: System) -> Result<(Stage, Outcome), Unused> {
    let is_removed = match status(ad)? {
        2 | 6 => return Ok((Stage::Running, Outcome::Running)),
        3 => true,
        4 => false,
        _ => return Err(Skip::NotRunning.into()),
    };
    let verdict = ad.text(CRAB_PostJobStatus).unwrap_or_default();
    let is_passed = is_one_of(&verdict, &["finished"]);
    let is_failed = is_one_of(&verdict, &["failed", "toRetry", "cooloff"]);
    let stage = if is_passed || is_failed { Stage::Verdict } else { Stage::Finished };

    let own_code = ad.number(ExitCode).filter(|code| source != Source::Spider || *code != SPIDER_NO_EXIT_CODE);
    // The post-job's code replaces the one that the payload chirped.
    let crab_code = ad.number(JobExitCode).or_else(|| ad.number(Chirp_CRAB3_Job_ExitCode));
    let wmagent_code = ad.number(Chirp_WMCore_cmsRun_ExitCode).filter(|code| *code > 0.0);
    let codes = [own_code, crab_code, wmagent_code, ad.number(CondorExitCode)];
    let exited_well = own_code.is_some()
        && codes.iter().flatten().all(|code| *code == 0.0)
        && ad.truth(ExitBySignal) != Ok(Some(true));
    // CRAB's post-job removes a job from the queue once it has judged it.
    if exited_well && !is_failed && (!is_removed || is_passed) {
        return Ok((stage, Outcome::Succeeded));
    }

    let has_code = |kills: &[i64]| {
        system != System::Htcondor && codes.iter().flatten().any(|code| kills.contains(&(*code as i64)))
    };
    let outcome = if has_code(&CMS_MEMORY_KILLS) {
        Outcome::MemoryKilled
    } else if has_code(&CMS_TIME_KILLS) {
        Outcome::TimeKilled
    } else if is_removed {
        removal_cause(ad).or_else(|| hold_cause(ad)).unwrap_or(Outcome::Failed)
    } else {
        Outcome::Failed
    };
    Ok((stage, outcome))
}

fn status(ad: &Record) -> Result<u8, Rejection> {
    if let Some(status) = ad.finite(JobStatus) {
        return Ok(status as u8);
    }
    match ad.text(Status).map(|status| status.to_ascii_lowercase()).as_deref() {
        Some("running") => Ok(2),
        Some("removed") => Ok(3),
        Some("completed") => Ok(4),
        Some(_) => Ok(1),
        None if ad.has(JobStatus) => Err(Rejection::of_field(Fault::BadField, "JobStatus", "is not a number")),
        None => Err(Rejection::missing("JobStatus")),
    }
}

/// Only free text says why a job was removed. HTCondor's own text quotes the whole policy, which
/// tells nothing when that policy has a clause for each limit.
pub fn removal_cause(ad: &Record) -> Option<Outcome> {
    let says = |words: &[&str]| words.iter().any(|word| ad.mentions(RemoveReason, word));
    if says(&["via condor_rm"]) {
        return None;
    }
    let time_words = ["wall clock", "wallclock", "wall time", "walltime", "runtime", "run time"];
    match (says(&["memory", "residentsetsize"]), says(&time_words)) {
        (true, false) => Some(Outcome::MemoryKilled),
        (false, true) => Some(Outcome::TimeKilled),
        _ => None,
    }
}

fn hold_cause(ad: &Record) -> Option<Outcome> {
    let stops = [
        (HoldReasonCode, HoldReasonSubCode),
        (LastHoldReasonCode, LastHoldReasonSubCode),
        (VacateReasonCode, VacateReasonSubCode),
    ];
    stops.into_iter().find_map(|(code, subcode)| {
        let is_duration = ad.finite(code).is_some_and(|code| HOLDS_FOR_DURATION.contains(&code));
        (is_memory_stop(ad, code, subcode).then_some(Outcome::MemoryKilled))
            .or(is_duration.then_some(Outcome::TimeKilled))
    })
}

/// Before HTCondor had subcodes for it, code 34 meant memory alone.
pub fn is_memory_stop(ad: &Record, code: Attr, subcode: Attr) -> bool {
    matches!(
        (ad.finite(code), ad.finite(subcode)),
        (Some(HOLD_BY_STARTD_POLICY), Some(SUBCODE_MEMORY))
            | (Some(HOLD_OUT_OF_RESOURCES), None | Some(0.0 | SUBCODE_MEMORY))
    )
}
