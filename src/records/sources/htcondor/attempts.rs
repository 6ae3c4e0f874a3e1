//! A job's earlier runs: those that were stopped at a memory or disk limit, and those that were lost under our values.

use super::outcome::LAST_HOLD;
use super::trial::Trial;
use super::{COMPLETED, IDLE, first, is_defined};
use crate::model::amounts::Amounts;
use crate::model::sample::{Mark, Outcome, Stage};
use crate::records::attr::Attr::{self, *};
use crate::records::draft::Draft;
use crate::records::record::{Record, Value};
use crate::records::sources::htcondor_slots::{earlier_slot_mb, is_by_node};

const RESCUES: [Attr; 3] = [JobSizerRescuedMemory, JobSizerRescuedDisk, JobSizerRescuedTime];
/// The names under which HTCondor counts stops with the codes 21 and 34.
const STOPS_BY_EXECUTE_NODE: [&str; 2] = ["startdheldjob", "joboutofresources"];

/// A resubmission, or a job that runs again after it was stopped at a limit.
pub fn is_retry(ad: &Record) -> bool {
    is_resubmitted(ad) || is_rescued(ad) || may_have_been_raised(ad)
}

fn is_resubmitted(ad: &Record) -> bool {
    first(ad, &[CRAB_Retry, CMS_JobRetryCount]).is_some()
}

fn is_rescued(ad: &Record) -> bool {
    first(ad, &RESCUES).is_some()
}

fn may_have_been_raised(ad: &Record) -> bool {
    let has_restarted = ad.finite(NumJobStarts) > Some(1.0);
    let was_escalated = is_defined(ad, TransformOnEvict) && (ad.has(RetryRequestMemoryIndex) || has_restarted);
    let is_released = has_restarted || ad.finite(JobStatus) == Some(IDLE.into());
    was_escalated || (is_released && LAST_HOLD.kill(ad).is_some())
}

pub fn set(draft: &mut Draft, ad: &Record) {
    let is_rescued = is_rescued(ad);
    draft.mark_if(Mark::Rescued, is_rescued);
    // After the agent's ladder or rescue, what the job asked for is still known.
    let trial = Trial::of(ad);
    let is_request_known = is_rescued || trial.is_some() || is_defined(ad, JobSizerOriginalRequestMemory);
    draft.mark_if(Mark::Retry, is_resubmitted(ad) || (!is_request_known && may_have_been_raised(ad)));

    let num_earlier_runs = ad.finite(NumJobStarts).map_or(0, |starts| (starts - 1.0) as usize);
    draft.mark_if(Mark::Restarted, num_earlier_runs > 0);
    if num_earlier_runs > 0 {
        set_lost_attempts(draft, ad, num_earlier_runs);
    }
    match trial {
        Some(trial) => trial.set_lost_runs(draft, ad),
        None => set_what_tuning_did(draft, ad, num_earlier_runs),
    }
    if let Some(earlier_run_s) = mean_earlier_run_s(draft, ad, num_earlier_runs) {
        let is_evicted_late =
            num_evictions(draft, ad, num_earlier_runs) > 0 && is_between_our_time_and_own(draft, earlier_run_s);
        draft.mark_if(Mark::EvictedPastTunedTime, is_evicted_late);
        // After its first eviction the job asks for its own time, so no later one is ours.
        draft.num_lost_tuned_starts = draft.num_lost_tuned_starts.saturating_add(is_evicted_late.into());
        draft.amounts.time.lost_s = Some(earlier_run_s * f64::from(draft.num_lost_tuned_starts));
    }
}

/// The runs before the last one that came to an exit.
pub fn num_earlier_exits(ad: &Record) -> f64 {
    let has_exited_last = ad.finite(JobStatus) == Some(COMPLETED.into());
    ad.finite(NumJobCompletions).unwrap_or(0.0) - f64::from(u8::from(has_exited_last))
}

/// For a job whose requests were edited as plain numbers.
fn set_what_tuning_did(draft: &mut Draft, ad: &Record, num_earlier_runs: usize) {
    let Amounts { time, memory, disk, .. } = draft.amounts;
    let spaces = [(Mark::MemoryTuned, memory), (Mark::DiskTuned, disk)];
    let is_still_tuned = spaces.iter().any(|(mark, space)| {
        let was_raised = space.tuned > space.requested;
        draft.has(*mark) && (space.granted < space.requested || was_raised)
    });
    let was_rerun = is_rescued(ad) && num_earlier_runs > 0;
    draft.mark_if(Mark::RerunAsSubmitted, was_rerun);
    draft.mark_if(
        Mark::LastRunTuned,
        !was_rerun && (is_still_tuned || time.tuned_min.or(draft.amounts.cores.tuned).is_some()),
    );

    let num_at_limits = if spaces.iter().any(|(mark, _)| draft.has(*mark)) { draft.num_lost_attempts } else { 0 };
    draft.num_lost_tuned_starts = num_at_limits.max(was_rerun.into());
}

/// The ad has only the sum of all runs, and that of a running job leaves out the present one.
fn mean_earlier_run_s(draft: &Draft, ad: &Record, num_earlier_runs: usize) -> Option<f64> {
    let last_run_s = if draft.stage == Stage::Running { 0.0 } else { draft.amounts.time.used_s? };
    let earlier_runs_s = ad.finite(RemoteWallClockTime)? - last_run_s;
    (num_earlier_runs > 0).then(|| earlier_runs_s / num_earlier_runs as f64)
}

/// The earlier runs that no exit, hold or kill accounts for. A pilot that vanishes leaves no other sign on the ad.
fn num_evictions(draft: &Draft, ad: &Record, num_earlier_runs: usize) -> usize {
    let num_stops = draft.num_lost_attempts.max(is_defined(ad, LastHoldReasonCode).into());
    let num_explained = (num_earlier_exits(ad) as usize).saturating_add(num_stops.into());
    num_earlier_runs.saturating_sub(num_explained.max(draft.num_lost_tuned_starts.into()))
}

/// A pilot takes a job only if it has the requested time left. So with its own request, the job would have been spared
/// an eviction after such a run. One that came sooner or later than that could have come anyway.
fn is_between_our_time_and_own(draft: &Draft, run_s: f64) -> bool {
    let (time, minutes) = (draft.amounts.time, run_s / 60.0);
    time.tuned_min.is_some_and(|ours| minutes >= ours) && time.requested_min.is_none_or(|own| minutes < own)
}

fn set_lost_attempts(draft: &mut Draft, ad: &Record, num_earlier_runs: usize) {
    let ladder = Ladder::of(ad);
    let granted_mb = draft.amounts.memory.granted.unwrap_or(0.0);
    let num_climbed = ladder.later_rungs_mb.iter().filter(|rung_mb| **rung_mb <= granted_mb).count();
    let rung_below_mb = match num_climbed {
        0 => None,
        1 => ladder.first_rung_mb,
        _ => Some(ladder.later_rungs_mb[num_climbed - 2]),
    };
    let rescued_mb = first(ad, &[JobSizerRescuedMemory]);
    // Only a node's own kill moves a job up a ladder, and a node kills at the size of the slot.
    let slot_mb = |request_mb| earlier_slot_mb(request_mb, draft.amounts.memory.provisioned);
    let held_at_mb = if LAST_HOLD.code(ad).is_some_and(is_by_node) { rescued_mb.map(slot_mb) } else { rescued_mb };
    draft.amounts.memory.lost_at = rung_below_mb.map(slot_mb).into_iter().chain(held_at_mb).reduce(f64::max);
    draft.amounts.disk.lost_at = first(ad, &[JobSizerRescuedDisk]).map(|kib| kib / 1024.0);

    let is_for_space = |outcome: Outcome| matches!(outcome, Outcome::MemoryKilled | Outcome::DiskKilled);
    let is_last_run_lost = is_for_space(draft.outcome);
    // A job that left in a hold has that hold as its last one.
    let is_last_hold_earlier = !is_last_run_lost || is_defined(ad, HoldReasonCode);
    let was_released = is_last_hold_earlier && LAST_HOLD.kill(ad).is_some_and(is_for_space);
    let num_rescues = rescued_mb.iter().chain(&draft.amounts.disk.lost_at).count();
    let num_known = num_climbed + num_rescues.max(was_released.into());

    // An execute node has other reasons too, so its count needs another sign that these were limits.
    let has_sign = num_known > 0 || is_last_run_lost || ad.has(TransformOnEvict);
    let num_counted = if has_sign { num_stops_by_execute_node(ad).saturating_sub(is_last_run_lost.into()) } else { 0 };
    draft.num_lost_attempts = num_known.max(num_counted).min(num_earlier_runs).try_into().unwrap_or(u8::MAX);
}

/// The requests that HTCondor gives a job in turn: the agent's, or those of `retry_request_memory`.
struct Ladder {
    /// HTCondor overwrites it, so it is known only where the agent noted it.
    first_rung_mb: Option<f64>,
    later_rungs_mb: Vec<f64>,
}

impl Ladder {
    fn of(ad: &Record) -> Self {
        let body = ad.text(TransformBody_RequestMemory).unwrap_or_default();
        let later_rungs_mb = if body.contains("RetryRequestMemory") {
            let list = source_text(ad, RetryRequestMemory);
            list.split(|c: char| !c.is_ascii_digit()).filter_map(|mb| mb.parse().ok()).collect()
        } else {
            // `RequestMemory < 256 ? 256 : ...`, or `SET RequestMemory 256`
            let after_each = |mark| body.split(mark).skip(1).filter_map(leading_number);
            after_each("? ").chain(after_each("SET RequestMemory ")).collect()
        };
        Self { first_rung_mb: first_rung_mb(ad), later_rungs_mb }
    }
}

/// The memory that the agent gave the job for its first run.
pub fn first_rung_mb(ad: &Record) -> Option<f64> {
    ad.text(JobSizerApplied)?.split(' ').find_map(|entry| entry.strip_prefix("RequestMemory=")?.parse().ok())
}

/// Whether the job was submitted with `retry_request_memory` or `retry_request_disk`.
pub fn has_own_ladder(ad: &Record) -> bool {
    let is_agents = |applied: &str| applied.split(' ').any(|entry| entry.starts_with("TransformOnEvict="));
    let is_edited = ad.text(JobSizerApplied).is_some_and(|applied| is_agents(&applied));
    is_defined(ad, if is_edited { JobSizerOriginalTransformOnEvict } else { TransformOnEvict })
}

fn num_stops_by_execute_node(ad: &Record) -> usize {
    let count_in = |attr: Attr| {
        // `[ StartdHeldJob = 2 ]`, or `{"StartdHeldJob": 2}`
        let counts = source_text(ad, attr).to_ascii_lowercase();
        let count_of =
            |name: &&str| leading_number(counts.split_once(name)?.1.trim_start_matches(['"', ':', '=', ' ']));
        STOPS_BY_EXECUTE_NODE.iter().filter_map(count_of).sum::<f64>() as usize
    };
    // An eviction that ends in a hold is in both. HTCondor 23 has only the second.
    count_in(NumVacatesByReason).max(count_in(NumHoldsByReason))
}

/// A list or a nested ad, as it was written.
fn source_text<'a>(ad: &Record<'a>, attr: Attr) -> &'a str {
    ad.value(attr).map_or("", Value::as_written)
}

fn leading_number(text: &str) -> Option<f64> {
    text.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}
