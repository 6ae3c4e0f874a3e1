//! What a sweep found and did, in words.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::io::Write;

use strum::IntoEnumIterator;

use super::findings::{Findings, LeftAlone};
use super::scheduler::{Edit, Purpose};
use crate::model::resource::Resource;
use crate::model::words::counted;
use crate::plan::Note;
use crate::runtime::logging::Throttle;

/// Counts of jobs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub is_dry_run: bool,
    /// Some advice was taken back before all the edits were made.
    pub is_called_off: bool,
    pub seen: usize,
    pub edited: usize,
    pub restored: usize,
    pub rescued: usize,
    pub refused: usize,
    pub missed: usize,
    pub running: usize,
}

impl Tally {
    pub(super) fn done(&mut self, purpose: Purpose) -> &mut usize {
        match purpose {
            Purpose::Rescue(_) => &mut self.rescued,
            Purpose::Restore => &mut self.restored,
            Purpose::Advise => &mut self.edited,
        }
    }

    pub(super) fn has_acted(&self) -> bool {
        self.edited + self.restored + self.rescued + self.refused > 0
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (seen, edited, restored) = (counted(self.seen, "job"), self.edited, self.restored);
        match self.is_dry_run {
            true => write!(f, "dry run over {seen}: would edit {edited} and restore {restored}")?,
            false => write!(f, "{seen}: {edited} edited, {restored} restored")?,
        }
        let others = [
            (self.rescued, if self.is_dry_run { "to rescue" } else { "rescued" }),
            (self.refused, "refused"),
            (self.missed, "started or changed meanwhile"),
            (self.running, "running and left as they are"),
        ];
        others.iter().filter(|(count, _)| *count > 0).try_for_each(|(count, what)| write!(f, ", {count} {what}"))
    }
}

/// Something that stays true from one sweep to the next.
pub struct Line {
    /// The same for two lines that say the same but for a count.
    subject: String,
    pub text: String,
}

/// The agent's output. It says each lasting thing once, for as long as it lasts.
pub struct Announcements {
    output: Box<dyn Write + Send>,
    said: BTreeSet<String>,
    warnings: BTreeMap<String, Throttle>,
}

impl Announcements {
    pub fn to(output: impl Write + Send + 'static) -> Self {
        Self { output: Box::new(output), said: BTreeSet::new(), warnings: BTreeMap::new() }
    }

    /// A reader that has gone must not end an undo half-way, so a failure to print is ignored.
    pub fn say(&mut self, line: &str) {
        let _ = writeln!(self.output, "{line}");
    }

    pub fn say_what_is_new(&mut self, lines: Vec<Line>) {
        let said = std::mem::replace(&mut self.said, lines.iter().map(|line| line.subject.clone()).collect());
        lines.iter().filter(|line| !said.contains(&line.subject)).for_each(|line| self.say(&line.text));
    }

    pub fn warn(&mut self, what: &str, error: &anyhow::Error) {
        if self.warnings.entry(what.to_owned()).or_default().allows() {
            tracing::warn!("{what} failed: {error:#}");
        }
    }
}

pub fn edit_line(task: &str, num_jobs: usize, edit: &Edit) -> String {
    let shown = edit.changes.iter().filter_map(|change| change.shown.as_deref());
    let changes: String = shown.map(|change| format!("\n  {}", one_line(change))).collect();
    let verb = match edit.purpose {
        Purpose::Rescue(_) => "rescue",
        Purpose::Restore => "restore",
        Purpose::Advise if changes.is_empty() => "renew",
        Purpose::Advise => "edit",
    };
    let advice = if edit.advice.is_empty() { String::new() } else { format!(" ({})", edit.advice) };
    format!("{task}: {verb} {}{advice}{changes}", counted(num_jobs, "job"))
}

/// The notes and, for a dry run, the edits. If it `has_advice` to weigh, a dry run also gives the
/// evidence, the tasks that get nothing, and the total.
pub fn lasting_lines(findings: &Findings, is_dry_run: bool, has_advice: bool) -> Vec<Line> {
    let whole = |text: String| Line { subject: text.clone(), text };
    let mut lines = Vec::new();
    if is_dry_run {
        lines.extend(planned_edits(findings).map(whole));
    }
    for (name, task) in &findings.tasks {
        let mut remark = |remark: String, LeftAlone { num_jobs, held_back_mb }| {
            let held_back = if held_back_mb > 0 { format!(" ({held_back_mb} MB held back)") } else { String::new() };
            let text = format!("{name}: {}: {remark}{held_back}", counted(num_jobs, "job"));
            lines.push(Line { subject: format!("{name}: {remark}"), text });
        };
        for (note, left_alone) in task.notes.iter().filter(|(note, _)| !note.is_of_the_pool()) {
            remark(note.sentence(), *left_alone);
        }
        if is_dry_run && has_advice {
            for (why, num_jobs) in &task.unadvised {
                remark(format!("no change: {}", one_line(why)), LeftAlone { num_jobs: *num_jobs, held_back_mb: 0 });
            }
        }
    }
    let of_the_pool = Note::iter().filter(|note| note.is_of_the_pool() && findings.left_alone(*note).num_jobs > 0);
    lines.extend(of_the_pool.map(|note| whole(note.sentence())));
    if is_dry_run && has_advice {
        lines.push(whole(total(findings)));
    }
    lines
}

fn planned_edits(findings: &Findings) -> impl Iterator<Item = String> {
    let mut lines = BTreeSet::new();
    for (edit, tasks) in &findings.edits {
        for (task, jobs) in tasks {
            let evidence = findings.tasks[task].evidence[edit].iter().filter(|_| edit.purpose == Purpose::Advise);
            let evidence: String = evidence.map(|reason| format!("\n  evidence on {}", one_line(reason))).collect();
            lines.insert(edit_line(task, jobs.len(), edit) + &evidence);
        }
    }
    lines.into_iter()
}

fn total(findings: &Findings) -> String {
    if findings.edits.is_empty() {
        return match findings.num_idle {
            0 => "nothing to do: no job is idle".into(),
            count => format!("nothing to do: no change is needed for {}", counted(count, "idle job")),
        };
    }
    let amounts = Resource::iter().filter(|resource| findings.freed[*resource] != 0).map(|resource| {
        let (freed, entry) = (findings.freed[resource], resource.entry());
        format!("{} {} {} {}", freed.abs(), entry.unit, if freed > 0 { "less" } else { "more" }, entry.noun)
    });
    let amounts: Vec<String> = amounts.collect();
    let jobs = format!("in all, {} would change", counted(findings.num_planned(), "job"));
    if amounts.is_empty() { jobs } else { format!("{jobs}, and ask for {}", amounts.join(" and ")) }
}

fn one_line(text: &str) -> String {
    text.replace(char::is_control, "; ")
}
