//! How a job's last run ended, from its status, its exit codes and the reasons on its ad.

use super::{COMPLETED, HELD, IDLE, REMOVED, RUNNING, TRANSFERRING_OUTPUT, first, last_status, was_running};
use crate::model::sample::{Mark, Outcome, Stage};
use crate::model::task::System;
use crate::records::attr::Attr::{self, *};
use crate::records::draft::Draft;
use crate::records::reason::{Fault, Rejection, Skip, Unused};
use crate::records::record::{Record, is_one_of};
use crate::records::sources::Source;
use crate::records::sources::stop_cause::{StopCause, removal_by_person};

/// CMS's codes: the wrapper's, the wrapper's modulo 256, and CMSSW's own.
const CMS_MEMORY_KILLS: [i64; 5] = [50660, 50661, 228, 8030, 8031];
const CMS_TIME_KILLS: [i64; 4] = [50664, 232, 8032, 71304];
/// What the spider writes for an ad that has no exit code.
const SPIDER_NO_EXIT_CODE: f64 = 50666.0;
/// The hold codes of the policies that the schedd evaluates: the job's own, and the system's.
const SCHEDD_POLICIES: [f64; 2] = [3.0, 26.0];
/// Such a policy sees the figures that are on the ad. If it names memory, and the job had used less
/// than this share of its memory, it is about something else, such as asking for too much.
const LEAST_SHARE_AT_A_KILL: f64 = 0.25;

/// Where an ad keeps one hold or eviction.
pub struct Stop {
    code: Attr,
    subcode: Attr,
    reason: Attr,
}

const HOLD: Stop = Stop { code: HoldReasonCode, subcode: HoldReasonSubCode, reason: HoldReason };
/// It outlives a release, and any number of later runs.
pub const LAST_HOLD: Stop = Stop { code: LastHoldReasonCode, subcode: LastHoldReasonSubCode, reason: LastHoldReason };
const EVICTION: Stop = Stop { code: VacateReasonCode, subcode: VacateReasonSubCode, reason: VacateReason };

impl Stop {
    pub fn code(&self, ad: &Record) -> Option<i64> {
        ad.finite(self.code).map(|code| code as i64)
    }

    /// `None` unless there was such a stop, and at a limit.
    pub fn kill(&self, ad: &Record) -> Option<Outcome> {
        self.cause(ad)?.kill()
    }

    pub fn cause(&self, ad: &Record) -> Option<StopCause> {
        let (code, subcode) = (ad.finite(self.code)?, ad.finite(self.subcode).unwrap_or(0.0));
        Some(StopCause::of(code as i64, subcode as i64, &ad.text(self.reason).unwrap_or_default()))
    }
}

/// Returns the code of the hold or the eviction that stopped the last run at a limit.
pub fn set(draft: &mut Draft, ad: &Record, source: Source, system: System) -> Result<Option<i64>, Unused> {
    let status = status(ad)?;
    let has_run = || first(ad, &[NumJobStarts, LastRemoteWallClockTime, RemoteWallClockTime, WallClockHr]).is_some();
    match status {
        RUNNING | TRANSFERRING_OUTPUT => {
            draft.set_running();
            return Ok(None);
        }
        REMOVED | COMPLETED => {}
        HELD if has_run() && ad.finite(NumJobStarts) != Some(0.0) => {}
        _ => return Err(Skip::NotRunning.into()),
    }
    let verdict = ad.text(CRAB_PostJobStatus).unwrap_or_default();
    let is_passed = is_one_of(&verdict, &["finished"]);
    let is_failed = is_one_of(&verdict, &["failed", "toRetry", "cooloff"]);
    draft.stage = match status {
        HELD => Stage::Held,
        _ if is_passed || is_failed => Stage::Verdict,
        _ => Stage::Finished,
    };

    let own_code = ad.number(ExitCode).filter(|code| source != Source::Spider || *code != SPIDER_NO_EXIT_CODE);
    // The post-job's code replaces the one that the payload chirped.
    let crab_code = ad.number(JobExitCode).or_else(|| ad.number(Chirp_CRAB3_Job_ExitCode));
    let wmagent_code = ad.number(Chirp_WMCore_cmsRun_ExitCode).filter(|code| *code > 0.0);
    let codes = [own_code, crab_code, wmagent_code, ad.number(CondorExitCode)];
    let success_code = ad.finite(JobSuccessExitCode).unwrap_or(0.0);
    let exited_well = own_code == Some(success_code)
        && codes.iter().flatten().all(|code| *code == success_code || *code == 0.0)
        && ad.truth(ExitBySignal) != Ok(Some(true));
    // A job that was left in the queue is removed after it has completed, and CRAB's post-job
    // removes a job once it has judged it.
    let has_completed = status == COMPLETED || (status == REMOVED && (is_passed || last_status(ad) == Some(COMPLETED)));

    let has_code = |kills: &[i64]| {
        system != System::Htcondor && codes.iter().flatten().any(|code| kills.contains(&(*code as i64)))
    };
    let mut stop_code = None;
    draft.outcome = if exited_well && has_completed && !is_failed {
        Outcome::Succeeded
    } else if has_code(&CMS_MEMORY_KILLS) {
        Outcome::MemoryKilled
    } else if has_code(&CMS_TIME_KILLS) {
        Outcome::TimeKilled
    } else if status == COMPLETED {
        Outcome::Failed
    } else {
        let (outcome, code) = kill_of_last_run(draft, ad).unwrap_or((Outcome::Failed, None));
        stop_code = code;
        outcome
    };
    draft
        .mark_if(Mark::StoppedByPerson, draft.outcome == Outcome::Failed && !has_completed && is_by_person(ad, status));
    Ok(stop_code)
}

/// Whoever removes a job that a policy has held did not stop its run.
fn is_by_person(ad: &Record, status: u8) -> bool {
    let is_persons = |stop: Stop| stop.code(ad).is_some_and(|code| StopCause::of(code, 0, "") == StopCause::Person);
    match (status, last_status(ad)) {
        (HELD, _) => is_persons(HOLD),
        (_, Some(HELD)) => is_persons(LAST_HOLD),
        _ => ad.text(RemoveReason).is_some_and(|reason| removal_by_person(&reason).is_some()),
    }
}

fn status(ad: &Record) -> Result<u8, Rejection> {
    if let Some(status) = ad.finite(JobStatus) {
        return Ok(status as u8);
    }
    match ad.text(Status).map(|status| status.to_ascii_lowercase()).as_deref() {
        Some("running") => Ok(RUNNING),
        Some("removed") => Ok(REMOVED),
        Some("completed") => Ok(COMPLETED),
        Some("held") => Ok(HELD),
        Some(_) => Ok(IDLE),
        None if ad.has(JobStatus) => Err(Rejection::of_field(Fault::BadField, "JobStatus", "is not a number")),
        None => Err(Rejection::missing("JobStatus")),
    }
}

/// The limit at which the last run of a held or removed job was stopped, and the code of that stop.
fn kill_of_last_run(draft: &Draft, ad: &Record) -> Option<(Outcome, Option<i64>)> {
    let allowed_mb = [RequestMemory, MemoryProvisioned].iter().filter_map(|attr| first(ad, &[*attr])).reduce(f64::min);
    let is_far_below = (draft.amounts.memory.enforced.or(draft.amounts.memory.used).zip(allowed_mb))
        .is_some_and(|(peak_mb, allowed_mb)| peak_mb > 0.0 && peak_mb < LEAST_SHARE_AT_A_KILL * allowed_mb);
    let is_credible = |kill: &Outcome| *kill != Outcome::MemoryKilled || !is_far_below;
    let kill_by = |stop: &Stop| {
        let is_by_schedd = ad.finite(stop.code).is_some_and(|code| SCHEDD_POLICIES.contains(&code));
        stop.kill(ad).filter(|kill| !is_by_schedd || is_credible(kill)).map(|kill| (kill, stop.code(ad)))
    };

    let removal = || StopCause::named_in(&ad.text(RemoveReason)?)?.kill().filter(is_credible).map(|kill| (kill, None));
    (kill_by(&HOLD))
        .or_else(|| kill_by(&LAST_HOLD).filter(|_| has_last_hold_ended_last_run(draft, ad)))
        .or_else(|| kill_by(&EVICTION).filter(|_| has_eviction_ended_last_run(ad)))
        .or_else(removal)
}

fn has_last_hold_ended_last_run(draft: &Draft, ad: &Record) -> bool {
    let was_held_when_removed = draft.stage != Stage::Held && last_status(ad) == Some(HELD);
    let has_run_only_once = ad.finite(NumJobStarts).is_none_or(|starts| starts <= 1.0) && !was_running(ad);
    was_held_when_removed || has_run_only_once
}

fn has_eviction_ended_last_run(ad: &Record) -> bool {
    match ad.finite(LastVacateTime).zip(ad.finite(JobCurrentStartDate)) {
        Some((evicted_s, started_s)) => evicted_s >= started_s,
        None => !was_running(ad),
    }
}
