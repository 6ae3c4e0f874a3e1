//! Constraints: the jobs of a listing; and those of one edit, if they are still as they were seen.
//!
//! Jobs are named by number, so no task's name ever becomes part of an expression.
//!
//! The schedd tries the constraint on every job in its queue, once for each attribute of the edit.
//! Each time it first walks the whole expression, even the parts that it will not evaluate, but
//! does not enter nested ads or strings. So the jobs stand in the one and the guard in the other.

use std::collections::BTreeSet;

use super::ad::quote;
use super::ledger::{APPLIED, IS_ON, RESCUED_AT, RESCUED_HOLD, original_name};
use super::queue::{HELD, IDLE};
use crate::apply::scheduler::{Change, Edit, Hold, JobId, Listing};

/// A job's `EnteredCurrentStatus` is set a little before the queue shows it; for a hold, by the shadow.
const HOLD_SLACK_S: i64 = 30;
const IDLE_SLACK_S: i64 = 1;
const HAS_NOT_ENDED: &str = "JobStatus != 3 && JobStatus != 4";

/// `highest_cluster` is the highest that has been listed.
pub fn of_listing(listing: Listing, highest_cluster: u32) -> String {
    match listing {
        Listing::Whole => format!(
            "JobStatus == {IDLE} || JobStatus == {HELD} && {APPLIED} =!= undefined || {RESCUED_AT} =!= undefined && {HAS_NOT_ENDED}"
        ),
        Listing::One(job) => is_among(&[job]),
        Listing::Stopped { since_s } => was_stopped(since_s),
        Listing::StoppedOrNew { since_s } => {
            format!("{} || {}", was_stopped(since_s), is_new(since_s, highest_cluster))
        }
        Listing::Undo => {
            format!("({IS_ON} || JobStatus == {HELD} && {RESCUED_HOLD} =?= (NumHolds ?: -1)) && {HAS_NOT_ENDED}")
        }
    }
}

/// An edited job that has lately been held, or has come back to the queue.
fn was_stopped(since_s: i64) -> String {
    let [memory, disk] = ["RequestMemory", "RequestDisk"].map(original_name);
    let is_back =
        format!("JobStatus == {IDLE} && NumJobStarts > 0 && ({memory} ?: ({disk} ?: NumHolds)) =!= undefined");
    let since_s = since_s - HOLD_SLACK_S;
    format!("{APPLIED} =!= undefined && EnteredCurrentStatus >= {since_s} && (JobStatus == {HELD} || {is_back})")
}

/// A large submission is dated long before it shows, and a factory adds jobs to an old cluster, which may start at once.
fn is_new(since_s: i64, highest_cluster: u32) -> String {
    let since_s = since_s - IDLE_SLACK_S;
    format!(
        "JobStatus == {IDLE} && (ClusterId > {highest_cluster} || EnteredCurrentStatus >= {since_s}) || JobMaterializeDate >= {since_s}"
    )
}

/// An edited job that is idle, and fits one of `rooms`, each of which is cores and MB.
pub fn waits_and_fits(rooms: &[(u32, u32)]) -> String {
    let is_outdone =
        |room: &(u32, u32)| rooms.iter().any(|other| other != room && other.0 >= room.0 && other.1 >= room.1);
    let largest: BTreeSet<&(u32, u32)> = rooms.iter().filter(|room| !is_outdone(room)).collect();
    let fits: Vec<String> =
        largest.iter().map(|(cores, mb)| format!("RequestCpus <= {cores} && RequestMemory <= {mb}")).collect();
    format!("JobStatus == {IDLE} && {APPLIED} =!= undefined && ({})", fits.join(" || "))
}

/// `jobs` are sorted.
pub fn of(edit: &Edit, jobs: &[JobId]) -> String {
    format!("{} && eval({})", is_among(jobs), quote(&guard(edit)))
}

/// Those of `jobs` that lack the values of `edit`.
pub fn unedited(edit: &Edit, jobs: &[JobId]) -> String {
    let has_values: Vec<String> =
        edit.changes.iter().map(|change| has_text(&change.name, change.to.as_deref())).collect();
    format!("{} && !eval({})", is_among(jobs), quote(&has_values.join(" && ")))
}

/// Those of `jobs` that are still in `hold`, and have been given their own requests back during it.
pub fn to_release(hold: Hold, jobs: &[JobId]) -> String {
    format!("{} && JobStatus == {HELD}{} && {RESCUED_HOLD} =?= {}", is_among(jobs), is_in(hold), hold.number)
}

fn is_in(hold: Hold) -> String {
    format!(" && HoldReasonCode =?= {} && (NumHolds ?: 0) == {}", hold.code, hold.number)
}

fn is_among(jobs: &[JobId]) -> String {
    let (first, last) = (jobs[0], jobs[jobs.len() - 1]);
    if first.cluster == last.cluster && (last.process - first.process) as usize == jobs.len() - 1 {
        return format!("ClusterId == {} && ProcId >= {} && ProcId <= {}", first.cluster, first.process, last.process);
    }
    // An ad as a set: looking a name up in it is several times quicker than any search by comparisons.
    let names: Vec<String> = jobs.iter().map(|job| format!("j{}_{}=1", job.cluster, job.process)).collect();
    format!(r#"[{}][strcat("j", ClusterId, "_", ProcId)] =?= 1"#, names.join(";"))
}

/// Compare and swap.
fn guard(edit: &Edit) -> String {
    let is_unchanged = |change: &Change| match &change.saved_as {
        Some(saved_name) => format!(" && unparse({}) =?= unparse({saved_name})", change.name),
        None => format!(" && {}", has_text(&change.name, change.from.as_deref())),
    };
    let compared = edit.changes.iter().filter(|change| edit.compares(change));
    let unchanged: String = compared.map(is_unchanged).chain(edit.release.map(is_in)).collect();
    format!("JobStatus == {} && (NumJobStarts ?: 0) == {}{unchanged}", edit.status, edit.num_starts)
}

/// The schedd itself spells both sides, so its way of spelling does not matter.
fn has_text(name: &str, text: Option<&str>) -> String {
    match text {
        Some(text) => format!("unparse({name}) =?= [seen = {text}; text = unparse(seen)].text"),
        None => format!("isUndefined({name})"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::apply::settings::ApplyConfig;

    #[test]
    fn a_gap_in_the_numbers_is_left_out() {
        let jobs = [0, 1, 3].map(|process| JobId { cluster: 7, process });
        assert_eq!(is_among(&jobs[..2]), "ClusterId == 7 && ProcId >= 0 && ProcId <= 1");
        assert_eq!(is_among(&jobs), r#"[j7_0=1;j7_1=1;j7_3=1][strcat("j", ClusterId, "_", ProcId)] =?= 1"#);
    }

    #[test]
    fn a_room_that_another_would_hold_is_left_out() {
        let fits = "(RequestCpus <= 1 && RequestMemory <= 900 || RequestCpus <= 4 && RequestMemory <= 200)";
        assert!(waits_and_fits(&[(4, 200), (1, 100), (1, 900), (4, 200)]).ends_with(fits));
    }

    #[test]
    fn the_largest_edit_leaves_room_for_its_guard_in_one_argument() {
        let job = |n| JobId { cluster: 2_000_000_000, process: 1_000_000 + 2 * n as u32 };
        assert!(is_among(&(0..ApplyConfig::MAX_JOBS_PER_EDIT).map(job).collect::<Vec<_>>()).len() < 96 << 10);
    }
}
