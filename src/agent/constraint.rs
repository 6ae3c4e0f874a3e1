//! The constraint of one edit: these jobs, if they are still as they were seen.
//!
//! Jobs are named by number, so no task's name ever becomes part of an expression.
//!
//! The schedd tries the constraint on every job in its queue, once for each attribute of the edit.
//! Each time it first walks the whole expression, even the parts that it will not evaluate, but
//! does not enter nested ads or strings. So the search stands in the one and the guard in the other.

use super::ad::{JobId, quote};
use super::ledger::Change;
use super::plan::Edit;

/// Keeps a constraint well under Linux's 128 KiB for one argument.
const MAX_RUNS: usize = 600;

/// Jobs of one cluster with consecutive numbers.
type Run<'j> = &'j [JobId];

/// Constraints that together cover `jobs`, which are sorted, each with the number of its jobs.
pub fn batches(edit: &Edit, jobs: &[JobId], max_jobs: usize) -> Vec<(String, usize)> {
    // In a nested ad, `unparse` would not find the job's attributes.
    let guard = format!("eval({})", quote(&guard(edit)));
    let mut batches = Vec::new();
    for jobs in jobs.chunks(max_jobs) {
        let runs: Vec<Run> =
            jobs.chunk_by(|one, next| one.cluster == next.cluster && one.process + 1 == next.process).collect();
        for runs in runs.chunks(MAX_RUNS) {
            let (first, last) = (runs[0][0].cluster, runs[runs.len() - 1][0].cluster);
            let shortcut = if first == last { format!("ClusterId == {first} && ") } else { String::new() };
            let constraint = format!("{shortcut}[found = {}].found && {guard}", search(runs));
            batches.push((constraint, runs.iter().map(|run| run.len()).sum()));
        }
    }
    batches
}

/// A binary search for the job among the runs. The dots name the outermost ad: in `condor_q`,
/// a nested one does not see the job otherwise.
fn search(runs: &[Run]) -> String {
    let (left, right) = runs.split_at(runs.len() / 2);
    let JobId { cluster, process } = right[0][0];
    let Some(last_left) = left.last() else {
        let last = process as usize + right[0].len() - 1;
        return format!(".ClusterId == {cluster} && .ProcId >= {process} && .ProcId <= {last}");
    };
    let is_left = match last_left[0].cluster == cluster {
        true => format!(".ClusterId < {cluster} || .ClusterId == {cluster} && .ProcId < {process}"),
        false => format!(".ClusterId < {cluster}"),
    };
    format!("({is_left} ? {} : {})", search(left), search(right))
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
    let unchanged: String = unchanged.collect();
    format!("JobStatus == {} && (NumJobStarts ?: 0) == {}{unchanged}", edit.status, edit.num_starts)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::agent::plan::Purpose;

    const EDIT: Edit =
        Edit { purpose: Purpose::Advise, status: 1, num_starts: 0, changes: Vec::new(), advice: String::new() };

    #[test]
    fn a_gap_in_the_numbers_is_left_out() {
        let jobs = [(7, 0), (7, 1), (7, 3)].map(|(cluster, process)| JobId { cluster, process });
        let expected = "ClusterId == 7 && [found = (.ClusterId < 7 || .ClusterId == 7 && .ProcId < 3 \
            ? .ClusterId == 7 && .ProcId >= 0 && .ProcId <= 1 : .ClusterId == 7 && .ProcId >= 3 && .ProcId <= 3)].found \
            && eval(\"JobStatus == 1 && (NumJobStarts ?: 0) == 0\")";
        assert_eq!(batches(&EDIT, &jobs, 10), [(expected.to_owned(), 3)]);
    }

    #[test]
    fn scattered_jobs_are_split_into_constraints_that_fit_an_argument() {
        let jobs: Vec<JobId> = (0..7000).map(|n| JobId { cluster: 2_000_000_000, process: 100_000 + 2 * n }).collect();
        let batches = batches(&EDIT, &jobs, 5000);
        assert_eq!(batches.iter().map(|(_, num_jobs)| num_jobs).sum::<usize>(), 7000);
        assert!(batches.iter().all(|(constraint, _)| constraint.len() < 96 << 10));
    }
}
