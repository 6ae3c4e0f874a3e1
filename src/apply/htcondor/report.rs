//! What a sweep found and did, in words.

use std::collections::BTreeSet;
use std::fmt;

use strum::EnumMessage;

use super::sweep::{Edit, Purpose, Sweep};
use crate::apply::rules::Note;
use crate::model::words::counted;

/// Counts of jobs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub is_dry_run: bool,
    pub seen: usize,
    pub edited: usize,
    pub restored: usize,
    pub refused: usize,
    pub missed: usize,
    pub running: usize,
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (seen, edited, restored) = (counted(self.seen, "job"), self.edited, self.restored);
        match self.is_dry_run {
            true => write!(f, "dry run over {seen}: would edit {edited} and restore {restored}")?,
            false => write!(f, "{seen}: {edited} edited, {restored} restored")?,
        }
        let others = [
            (self.refused, "refused"),
            (self.missed, "started or changed meanwhile"),
            (self.running, "running and left as they are"),
        ];
        others.iter().filter(|(count, _)| *count > 0).try_for_each(|(count, what)| write!(f, ", {count} {what}"))
    }
}

pub fn edit_line(task: &str, num_jobs: usize, edit: &Edit) -> String {
    let text = |value: &Option<String>| value.as_deref().unwrap_or("undefined").replace(char::is_control, "; ");
    let changes = edit.changes.iter().filter(|change| !change.is_bookkeeping());
    let changes: String =
        changes.map(|change| format!("\n  {}: {} -> {}", change.name, text(&change.from), text(&change.to))).collect();
    let verb = match edit.purpose {
        Purpose::Restore => "restore",
        Purpose::Advise if changes.is_empty() => "renew",
        Purpose::Advise => "edit",
    };
    let advice = if edit.advice.is_empty() { String::new() } else { format!(" ({})", edit.advice) };
    format!("{task}: {verb} {}{advice}{changes}", counted(num_jobs, "job"))
}

pub fn note_lines(sweep: &Sweep) -> BTreeSet<String> {
    let line = |((task, note), num_jobs): (&(String, Note), &usize)| {
        format!("{task}: {}: {}", counted(*num_jobs, "job"), note.get_message().expect("every note has a message"))
    };
    sweep.notes.iter().map(line).collect()
}
