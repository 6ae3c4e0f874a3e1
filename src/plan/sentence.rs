//! What the owner of a job is told: what was changed, from what, and why.
//!
//! No sentence holds a task's name or any other text of a user's, so it can be written anywhere.

use strum::IntoEnumIterator;

use super::job::Job;
use super::selection::{JobAdvice, Origin};
use super::{Plan, SpacePlan};
use crate::model::resource::Resource;
use crate::model::words::counted;

pub fn of_edit(plan: &Plan, job: &Job, advice: &JobAdvice) -> String {
    let mut changes = Vec::new();
    for resource in Resource::SPACES {
        let own_mb = job.own_mb(resource);
        if let (Some(space), Some(own_mb)) = (plan.space(resource), own_mb) {
            changes.push(space_change(resource, own_mb, space));
        }
    }
    if let Some(wall) = &plan.wall {
        changes.push(match job.wall.minutes {
            Some(own_minutes) => change("the time for matching", own_minutes, wall.request.first, "min"),
            None => format!("set the time for matching to {} min", wall.request.first),
        });
    }
    changes.extend(plan.site_times.iter().map(|time| change(&time.name, time.own_minutes, time.minutes, "min")));
    if let Some(range) = &plan.cores {
        changes.push(format!(
            "changed cores from {} to a range of {} to {}",
            job.cores.count,
            range.fewest(),
            range.most()
        ));
    }
    let last = changes.pop().unwrap_or_else(|| "set a soft margin on memory".into());
    let list = if changes.is_empty() { last } else { format!("{} and {last}", changes.join(", ")) };
    format!("jobsizer {list}, because {}.", grounds(plan, advice))
}

pub fn of_rescue(resource: Resource, amount: u32) -> String {
    let entry = resource.entry();
    format!(
        "jobsizer had lowered {} to {amount} {}, which was too little, so it gave this job its own requests back to run again.",
        entry.noun, entry.unit
    )
}

fn change(what: &str, from: u32, to: u32, unit: &str) -> String {
    format!("{} {what} from {from} to {to} {unit}", if to < from { "lowered" } else { "raised" })
}

fn space_change(resource: Resource, own_mb: u32, space: &SpacePlan) -> String {
    let noun = resource.entry().noun;
    let first = match space.first_mb() {
        mb if mb == own_mb => format!("kept {noun} at {mb} MB"),
        mb => change(noun, own_mb, mb, "MB"),
    };
    match space {
        SpacePlan::Single { .. } => first,
        SpacePlan::FirstTry { .. } => format!("{first} (if that is too little, the job runs again with {own_mb} MB)"),
        SpacePlan::Ladder { rungs_mb } => {
            let later: Vec<String> = rungs_mb[1..].iter().map(u32::to_string).collect();
            format!("{first} (if that is too little, the job runs again with {} MB)", later.join(", then "))
        }
    }
}

fn grounds(plan: &Plan, advice: &JobAdvice) -> String {
    let has_origin =
        |origin| Resource::iter().any(|resource| plan.changes(resource) && advice.origin(resource) == Ok(origin));
    if has_origin(Origin::Pin) {
        return "an operator chose that for its task".into();
    }
    if has_origin(Origin::Kin) {
        return "of what the jobs of similar tasks needed".into();
    }
    if has_origin(Origin::Segment) {
        return "of what its task's earlier jobs with a like request and input needed".into();
    }
    let update = &advice.update;
    let memory = update.percentiles.memory_mb.filter(|_| plan.memory.is_some());
    let has_time = plan.wall.is_some() || !plan.site_times.is_empty();
    let wall = update.percentiles.wall_s.filter(|_| has_time);
    let facts = [
        memory.map(|mb| format!("used at most {} MB", mb.max.0.ceil())),
        wall.map(|seconds| format!("ran for at most {} min", (seconds.max.0 / 60.0).ceil())),
    ];
    let facts: Vec<String> = facts.into_iter().flatten().collect();
    let mut grounds = match facts.is_empty() {
        true => "of what earlier jobs of its task needed".to_owned(),
        false => format!("{} of its task {}", counted(update.jobs.succeeded, "finished job"), facts.join(" and ")),
    };
    if plan.memory.is_some() && update.jobs.memory_killed > 0 {
        grounds += &format!(", and {} ran out of memory", counted(update.jobs.memory_killed, "job"));
    }
    grounds
}
