//! A memory ladder for a task whose first jobs still run, from what they have used so far.

use crate::model::resource::Resource;
use crate::model::rounding::{Bucket, round_up, space_step_mb};
use crate::model::sizes::Space;
use crate::model::words::counted;
use crate::policy::evidence::{Claim, Evidence, WindowPart};
use crate::policy::{Abstention, Part, Task};

/// A job has read its input by then, and HTCondor has sampled its memory twice more since its start.
const MIN_AGE_S: u32 = 600;
/// The jobs may still grow, so the first rung is this many times the most that any has used.
const ROOM_TO_GROW: f64 = 2.0;

/// A wrong guess costs a start, so it is made only where a job is retried, and where it halves the request.
pub fn ladder(task: &Task, resource: Resource, evidence: &[Evidence]) -> Option<Part<Space>> {
    let requested_mb = task.requested.amount(resource)?;
    if resource != Resource::Memory || task.is_kill_final || evidence.iter().any(|it| it.claim == Claim::MoreThan) {
        return None;
    }
    let is_under_way = |it: &&Evidence| {
        let asked_for_as_much = it.job.requested(resource).is_some_and(|mb| mb.ceil() >= requested_mb.into());
        it.part == WindowPart::Running && it.job.end_s - it.job.start_s >= MIN_AGE_S && asked_for_as_much
    };
    let num_under_way = evidence.iter().filter(is_under_way).count();
    // A snapshot keeps only the lower end of a coarse bucket.
    let most_mb = Bucket::of(evidence.iter().map(|it| it.amount as u32).max()?).next;
    let first_mb = ROOM_TO_GROW * f64::from(most_mb);
    let first_mb = round_up(first_mb, space_step_mb(first_mb, task.config.memory_step_mb));
    let is_within_limit = task.config.limit_mb(resource).is_none_or(|limit_mb| requested_mb <= limit_mb);
    if num_under_way < task.config.needs(task.config.min_ladder_jobs) || first_mb > requested_mb / 2 || !is_within_limit
    {
        return None;
    }
    let jobs = counted(num_under_way, "running job");
    let reason = format!("too few jobs have ended; a ladder from {jobs}, which have used under {most_mb} MB so far");
    let space = Space { ladder_mb: vec![first_mb, requested_mb], ..Space::default() };
    Some(Part { why_no_request: Some(Abstention::StillRunning), ..Part::given(space, reason) })
}
