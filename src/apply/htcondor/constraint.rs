//! The constraint of one edit: these jobs, if they are still as they were seen.
//!
//! Jobs are named by number, so no task's name ever becomes part of an expression.
//!
//! The schedd tries the constraint on every job in its queue, once for each attribute of the edit.
//! Each time it first walks the whole expression, even the parts that it will not evaluate, but
//! does not enter nested ads or strings. So the jobs stand in the one and the guard in the other.

use super::ad::quote;
use super::edit::{Edit, HELD, Hold};
use super::ledger::{Change, RESCUED_HOLD};
use super::queue::JobId;

/// `jobs` are sorted.
pub fn of(edit: &Edit, jobs: &[JobId]) -> String {
    format!("{} && eval({})", is_among(jobs), quote(&guard(edit)))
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

/// Compare and swap. The schedd itself spells both sides, so its way of spelling does not matter.
/// Only the agent writes its record, so that is compared only where nothing else changes.
fn guard(edit: &Edit) -> String {
    let is_renewal = edit.changes.iter().all(Change::is_bookkeeping);
    let compared = edit.changes.iter().filter(|change| is_renewal || !change.is_bookkeeping());
    let unchanged = compared.map(|change| match &change.from {
        Some(text) => format!(" && unparse({}) =?= [seen = {text}; text = unparse(seen)].text", change.name),
        None => format!(" && isUndefined({})", change.name),
    });
    let unchanged: String = unchanged.chain(edit.release.map(is_in)).collect();
    format!("JobStatus == {} && (NumJobStarts ?: 0) == {}{unchanged}", edit.status, edit.num_starts)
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
    fn the_largest_edit_leaves_room_for_its_guard_in_one_argument() {
        let job = |n| JobId { cluster: 2_000_000_000, process: 1_000_000 + 2 * n as u32 };
        assert!(is_among(&(0..ApplyConfig::MAX_JOBS_PER_EDIT).map(job).collect::<Vec<_>>()).len() < 96 << 10);
    }
}
