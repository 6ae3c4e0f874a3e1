//! Kills, holds and retries, in the words that every page uses for them.

use super::changes::RESOURCES;
use super::document::Cell;
use super::wording::{count, listed, share, was_or_were, whole};
use crate::account::Stops;

pub const TITLES: [&str; 2] = ["killed or held", "run again"];

/// "20 jobs were killed for memory and 2 jobs were held for disk, 5 of them at a limit that jobsizer had set."
/// `None` if no job was stopped.
pub fn sentence(stops: &Stops, num_ours: u32) -> Option<String> {
    let clause =
        |(num_jobs, what): (usize, String)| format!("{} {} {what}", count(num_jobs, "job"), was_or_were(num_jobs));
    let at_limits = Stops { held_otherwise: 0, ..*stops };
    let ours = match num_ours as usize {
        0 => String::new(),
        _ if at_limits.num_killed_or_held() == 1 => ", at a limit that jobsizer had set".into(),
        num_ours => format!(", {} of them at a limit that jobsizer had set", whole(num_ours)),
    };
    let clauses: Vec<String> = causes(&at_limits).map(clause).collect();
    let killed_or_held = (!clauses.is_empty()).then(|| format!("{}{ours}.", listed(&clauses)));
    let others = [
        (stops.held_otherwise, "held for something other than a limit."),
        (stops.retried, "stopped at a limit and run again."),
    ];
    let others = others.into_iter().filter(|(num_jobs, _)| *num_jobs > 0);
    let others = others.map(|(num_jobs, what)| clause((num_jobs as usize, what.into())));
    killed_or_held.into_iter().chain(others).reduce(|first, second| format!("{first} {second}"))
}

/// Under [`TITLES`]. `num_jobs` have ended or are held.
pub fn cells(stops: &Stops, num_ours: u32, num_jobs: usize) -> [Cell; 2] {
    let num_lost = stops.num_killed_or_held();
    let cause = |(num_jobs, what): (usize, String)| {
        if num_jobs == num_lost { what } else { format!("{} {what}", whole(num_jobs)) }
    };
    let mut lost = Cell::from(whole(num_lost));
    if num_lost > 0 {
        let causes = causes(stops).map(cause).collect::<Vec<_>>().join(", ");
        let ours = if num_ours > 0 { format!("; {} by jobsizer", whole(num_ours as usize)) } else { String::new() };
        lost = lost.with_remark(format!("{}: {causes}{ours}", share(num_lost, num_jobs))).alarming_if(true);
    }
    let retried = match stops.retried as usize {
        0 => "0".into(),
        num_retried => Cell::from(whole(num_retried)).with_remark(share(num_retried, num_jobs)),
    };
    [lost, retried]
}

/// Those that happened, with their number of jobs.
fn causes(stops: &Stops) -> impl Iterator<Item = (usize, String)> {
    let killed = RESOURCES.map(|resource| (stops.killed[resource], format!("killed for {}", resource.entry().noun)));
    let held = RESOURCES.map(|resource| (stops.held_at_limit[resource], format!("held for {}", resource.entry().noun)));
    let all = killed.into_iter().chain(held).chain([(stops.held_otherwise, "held at no limit".to_owned())]);
    all.filter(|(num_jobs, _)| *num_jobs > 0).map(|(num_jobs, what)| (num_jobs as usize, what))
}
