//! A job's earlier runs that were stopped at a memory or disk limit.

use super::outcome::LAST_HOLD;
use super::{IDLE, first, is_defined};
use crate::model::sample::{Mark, Outcome};
use crate::records::attr::Attr::{self, *};
use crate::records::draft::Draft;
use crate::records::record::{Record, Value};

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
    let is_request_known = is_rescued || is_defined(ad, JobSizerOriginalRequestMemory);
    draft.mark_if(Mark::Retry, is_resubmitted(ad) || (!is_request_known && may_have_been_raised(ad)));

    let num_earlier_runs = ad.finite(NumJobStarts).map_or(0, |starts| (starts - 1.0) as usize);
    if num_earlier_runs == 0 {
        return;
    }
    let ladder = Ladder::of(ad);
    let granted_mb = draft.granted_mb.unwrap_or(0.0);
    let num_climbed = ladder.later_rungs_mb.iter().filter(|rung_mb| **rung_mb <= granted_mb).count();
    let rung_below_mb = match num_climbed {
        0 => None,
        1 => ladder.first_rung_mb,
        _ => Some(ladder.later_rungs_mb[num_climbed - 2]),
    };
    let rescued_mb = first(ad, &[JobSizerRescuedMemory]);
    draft.lost_at_mb = rung_below_mb.into_iter().chain(rescued_mb).reduce(f64::max);
    draft.disk_lost_at_mb = first(ad, &[JobSizerRescuedDisk]).map(|kib| kib / 1024.0);

    let is_for_space = |outcome: Outcome| matches!(outcome, Outcome::MemoryKilled | Outcome::DiskKilled);
    let is_last_run_lost = is_for_space(draft.outcome);
    // A job that left in a hold has that hold as its last one.
    let is_last_hold_earlier = !is_last_run_lost || is_defined(ad, HoldReasonCode);
    let was_released = is_last_hold_earlier && LAST_HOLD.kill(ad).is_some_and(is_for_space);
    let num_rescues = rescued_mb.iter().chain(&draft.disk_lost_at_mb).count();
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
        let applied = ad.text(JobSizerApplied).unwrap_or_default();
        let first_rung_mb = applied.split(' ').find_map(|entry| entry.strip_prefix("RequestMemory=")?.parse().ok());
        let body = ad.text(TransformBody_RequestMemory).unwrap_or_default();
        let later_rungs_mb = if body.contains("RetryRequestMemory") {
            let list = source_text(ad, RetryRequestMemory);
            list.split(|c: char| !c.is_ascii_digit()).filter_map(|mb| mb.parse().ok()).collect()
        } else {
            // `RequestMemory < 256 ? 256 : ...`, or `SET RequestMemory 256`
            let after_each = |mark| body.split(mark).skip(1).filter_map(leading_number);
            after_each("? ").chain(after_each("SET RequestMemory ")).collect()
        };
        Self { first_rung_mb, later_rungs_mb }
    }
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
    ad.value(attr).map_or("", |(Value::Json(text) | Value::ClassAd(text))| text)
}

fn leading_number(text: &str) -> Option<f64> {
    text.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}
