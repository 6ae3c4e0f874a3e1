//! One job: what did it ask for, what was or would it be given, and why?

use super::changes::{self, RESOURCES};
use super::document::{Block, Cell, Document, Table};
use super::paste;
use super::task::borrowed_reason;
use super::wording::{self, attempts, capitalised, listed, number, with_separators};
use crate::model::resource::Resource;
use crate::model::sample::{Mark, Outcome, Sample, Stage};
use crate::model::update::Update;
use crate::plan::recommendation::{Basis, Recommendation};
use crate::plan::selection::JobAdvice;
use crate::records::sources::time_requests::TimeRequest;
use crate::records::submission::Submission;

pub struct JobReport {
    pub job: Submission,
    pub recommendation: Recommendation,
    /// What the task's own jobs give, even if that is no advice.
    pub of_task: Option<Update>,
    /// What the agent would do to it now. Only for a job that is idle on this schedd.
    pub dry_run: Vec<String>,
    pub input_unit: String,
}

impl JobReport {
    pub fn document(&self, title: &str, time: &TimeRequest) -> Document {
        let input = self
            .job
            .input_size
            .map(|size| format!(" Its input is {} {}.", number(size), self.input_unit))
            .unwrap_or_default();
        let mut blocks = vec![
            Block::Paragraph(format!("It {}, and belongs to the task {}.{input}", self.state(), self.job.key)),
            Block::Answer(self.answer()),
            Block::Table(self.table()),
        ];
        if !self.dry_run.is_empty() {
            let lines = self.dry_run.iter().flat_map(|text| text.lines()).map(str::to_owned).collect();
            blocks.push(Block::Paste { caption: "With these settings, the agent would do this now".into(), lines });
        }
        let reasons = self.reasons();
        if !reasons.is_empty() {
            blocks.extend([Block::Heading("Why".into()), Block::Items(reasons)]);
            blocks.push(Block::Note(
                "The advice is as of now, not as of the job's start. To see every step, explain the task.".into(),
            ));
        }
        let mut document = Document::new(format!("Job {title}"), blocks);
        document.blocks.extend(paste::blocks(&self.job.key, &self.recommendation, time));
        document
    }

    fn asks_for_more(&self) -> bool {
        self.recommendation.advice.as_ref().is_ok_and(|advice| !advice.update.requested.covers(&self.job.requested))
    }

    fn state(&self) -> String {
        const HELD: u8 = 5;
        const REMOVED: u8 = 3;
        let Some(run) = &self.job.run else {
            return match self.job.status {
                Some(HELD) => "is held".into(),
                Some(REMOVED) => "was removed before it ran".into(),
                _ => "waits in the queue".into(),
            };
        };
        let limit = RESOURCES
            .into_iter()
            .find(|resource| resource.has_killed(run))
            .map(|resource| format!(" for {}", resource.entry().noun));
        let date = wording::date(run.end_s);
        match (run.stage, run.outcome, limit) {
            (Stage::Running, _, _) => "is running".into(),
            (Stage::Held, _, limit) => format!("was held{} on {date}", limit.unwrap_or_default()),
            (_, _, Some(limit)) => format!("was killed{limit} on {date}"),
            (_, Outcome::Succeeded, None) => format!("succeeded on {date}"),
            (_, _, None) => format!("failed or was removed on {date}"),
        }
    }

    fn answer(&self) -> String {
        let given = match (&self.job.applied, &self.job.run) {
            (_, Some(run)) if run.has(Mark::Rescued) => {
                "It was held under a value of jobsizer's, and got its own request back.".into()
            }
            (Some(applied), _) => format!("jobsizer has set {}.", applied_in_brief(applied)),
            (None, _) if self.job.is_opted_out => {
                "Its owner has opted out with JobSizerOptOut, so jobsizer leaves it alone.".into()
            }
            (None, _) => "Its request is as it was submitted.".into(),
        };
        let advised = match (changes::sentences(&self.recommendation), &self.recommendation.advice) {
            (Some(sentences), _) => format!("For such a job, the advice is this. {sentences}"),
            (None, Err(why)) => format!("There is no advice for it: {why}."),
            (None, Ok(_)) if self.asks_for_more() => "There is no advice for it: it asks for more than the jobs that the advice is from, and may have a reason.".into(),
            (None, Ok(_)) => "The advice would not change it.".into(),
        };
        format!("{given} {advised}")
    }

    fn table(&self) -> Table {
        let request = &self.recommendation;
        let row = |resource: Resource| {
            let title = changes::column_title(resource);
            let advised = request.amounts[resource].and_then(|amount| match amount {
                _ if resource == Resource::Memory && !request.memory_attempts_mb.is_empty() => {
                    Some(attempts(&request.memory_attempts_mb))
                }
                amount if amount.basis == Basis::Kept && !request.changes(resource) => None,
                amount => Some(number(amount.value)),
            });
            let run = self.job.run.as_ref();
            let values = [
                self.job.requested.amount(resource).map(number),
                run.and_then(|run| given(run, resource)).map(number),
                run.and_then(|job| job.used(resource)).map(number),
                advised,
            ];
            values
                .iter()
                .any(Option::is_some)
                .then(|| [title.into()].into_iter().chain(values.map(Cell::from)).collect())
        };
        Table::new(&["", "asked for", "ran with", "used", "advised"], 1, RESOURCES.into_iter().filter_map(row))
            .without_empty_columns()
    }

    fn reasons(&self) -> Vec<String> {
        let advice = self.recommendation.advice.as_ref().ok();
        let reason = |resource: Resource| {
            // Where no kin helps either, the task's own reason says more.
            let is_advised = |advice: &&JobAdvice| {
                advice.update.sizes.has(resource) || self.of_task.as_ref().is_none_or(|own| own.sizes.has(resource))
            };
            let text = match advice.filter(is_advised) {
                Some(advice) => borrowed_reason(advice, resource)
                    .unwrap_or_else(|| with_separators(advice.update.reasons.of(resource))),
                None => with_separators(self.of_task.as_ref()?.reasons.of(resource)),
            };
            let is_asked_for = self.job.requested.resources().any(|own| own == resource);
            let is_relevant = is_asked_for
                && !text.is_empty()
                && (resource != Resource::Disk || self.job.requested.disk_mb.is_some());
            let is_retried = resource == Resource::Memory && !self.recommendation.memory_attempts_mb.is_empty();
            let when = if is_retried { " Without retries: " } else { " " };
            let note = changes::why_not_followed(&self.recommendation, resource).map(|note| format!("{when}{note}"));
            is_relevant.then(|| format!("{}: {text}.{}", capitalised(resource.entry().noun), note.unwrap_or_default()))
        };
        RESOURCES.into_iter().filter_map(reason).collect()
    }
}

/// The agent's record holds whole expressions, with control characters between their statements. Only a plain number
/// is of use to a reader.
fn applied_in_brief(applied: &str) -> String {
    let entry = |entry: &str| match entry.split_once('=') {
        Some((name, value)) if value.parse::<f64>().is_err() => name.to_owned(),
        _ => entry.to_owned(),
    };
    listed(&applied.split(' ').filter(|entry| !entry.is_empty()).map(entry).collect::<Vec<_>>())
}

fn given(run: &Sample, resource: Resource) -> Option<f64> {
    match resource {
        Resource::WallTime => run.amounts.time.tuned_min.get().or(run.amounts.time.requested_min.get()),
        _ => run.granted(resource),
    }
}
