//! The account of jobsizer's edits, in the words that the status page and `report` both open with.

use super::document::Cell;
use super::wording::{count, listed, measure, was_or_were, whole};
use crate::account::Account;

pub const METHOD: &str = "Memory is freed where an edited job's slot was smaller than its own request, less what lost \
    starts held and raised requests added. A job is harmed if it lost a start, ended badly or is held, under a value \
    of jobsizer's.";

pub const TITLES: [&str; 2] = ["edited", "harmed by jobsizer"];

/// Whether jobsizer has had a hand in any of the jobs.
pub fn has_edits(account: &Account) -> bool {
    account.edited + account.held > 0
}

/// `num_jobs` is how many have ended, edited or not.
pub fn gain_and_cost(account: &Account, num_jobs: usize) -> String {
    let memory = match account.memory_freed_gb_hours() {
        freed if freed < 0.0 => format!("took {} more memory than it freed", measure(-freed, "GB-hours")),
        freed => format!("freed {} of memory", measure(freed, "GB-hours")),
    };
    let mut text = format!(
        "jobsizer edited {} of {}. That {memory}, gave back {} of requested time, and cost {} and {}.",
        whole(account.edited as usize),
        count(num_jobs, "job"),
        measure(account.wall_given_back_hours, "hours"),
        count(account.starts_lost as usize, "start"),
        measure(account.core_hours_lost, "core-hours"),
    );
    if account.slot_unknown > 0 {
        let jobs = count(account.slot_unknown as usize, "job");
        text += &format!(" No record gives the slot (MemoryProvisioned) of {jobs}, so what they freed is not counted.");
    }
    text
}

/// Names every kind of harm, even one that did not happen.
pub fn harm(account: &Account) -> String {
    let (num_harmed, kinds) = (account.harmed as usize, kinds_of_harm(account));
    let phrases = kinds.map(|(num_jobs, what)| format!("{} {what}", whole(num_jobs)));
    let jobs = count(num_harmed, "job");
    format!("{jobs} {} harmed under its values: {}.", was_or_were(num_harmed), listed(&phrases))
}

/// Only what happened: "2 run again as submitted, 1 rescued from a hold".
pub fn harm_in_brief(account: &Account) -> String {
    let happened = kinds_of_harm(account).into_iter().filter(|(num_jobs, _)| *num_jobs > 0);
    happened.map(|(num_jobs, what)| format!("{} {what}", whole(num_jobs))).collect::<Vec<_>>().join(", ")
}

/// How many of a row's jobs were edited, and how many harmed. They go under [`TITLES`].
pub fn cells(account: &Account) -> [Cell; 2] {
    if !has_edits(account) {
        return ["0".into(), "0".into()];
    }
    let freed = format!("{} freed", measure(account.memory_freed_gb_hours(), "GB-hours"));
    let starts = count(account.starts_lost as usize, "start");
    let lost = if account.starts_lost > 0 { format!("{starts} lost") } else { String::new() };
    let harmed = Cell::from(whole(account.harmed as usize)).with_remark(lost);
    [Cell::from(whole(account.edited as usize)).with_remark(freed), harmed.alarming_if(account.harmed > 0)]
}

fn kinds_of_harm(account: &Account) -> [(usize, &'static str); 7] {
    let kinds = [
        (account.climbed, "run again with more"),
        (account.rerun, "run again as submitted"),
        (account.rescued, "rescued from a hold"),
        (account.evicted, "evicted after the advised time"),
        (account.killed, "killed at jobsizer's limit"),
        (account.held, "held at jobsizer's limit"),
        (account.failed, "failed otherwise"),
    ];
    kinds.map(|(num_jobs, what)| (num_jobs as usize, what))
}
