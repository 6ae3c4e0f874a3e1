//! One job: what did it ask for, what was or would it be given, and why?

use super::changes::{self, RESOURCES};
use super::document::{Block, Cell, Document, Table};
use super::paste;
use super::task::borrowed_reason;
use super::wording::{self, attempts, capitalised, number, with_separators};
use crate::model::request::{Basis, Request};
use crate::model::resource::Resource;
use crate::model::sample::{Mark, Outcome, Sample, Stage};
use crate::model::selection::{JobAdvice, NoAdvice};
use crate::model::update::Update;
use crate::records::sources::time_requests::TimeRequest;
use crate::records::submission::Submission;

pub struct JobReport {
    pub job: Submission,
    pub advice: Result<JobAdvice, NoAdvice>,
    /// What the task's own jobs give, even if that is no advice.
    pub of_task: Option<Update>,
    /// What the agent would do to it now. Only for a job that is idle on this schedd.
    pub dry_run: Vec<String>,
}

impl JobReport {
    pub fn document(&self, title: &str, time: &TimeRequest) -> Document {
        let request = self.request();
        let input = self.job.input_size.map(|size| format!(" Its input size is {}.", number(size))).unwrap_or_default();
        let mut blocks = vec![
            Block::Paragraph(format!("It {}, and belongs to the task {}.{input}", self.state(), self.job.key)),
            Block::Answer(self.answer(request.as_ref())),
            Block::Table(self.table(request.as_ref())),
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
        let is_limit = self.job.run.is_some_and(|run| run.has(Mark::WallIsLimit));
        let time = TimeRequest { kills: time.kills || is_limit, ..time.clone() };
        document.blocks.extend(request.iter().flat_map(|request| paste::blocks(&self.job.key, request, &time)));
        document
    }

    /// The advice is stated for a request that covers the job's, and the changes are to be from the job's own.
    fn request(&self) -> Option<Request> {
        let update = &self.advice.as_ref().ok().filter(|_| !self.asks_for_more())?.update;
        Some(Request::of(&Update { requested: self.job.requested, ..update.clone() }))
    }

    fn asks_for_more(&self) -> bool {
        self.advice.as_ref().is_ok_and(|advice| !advice.update.requested.covers(&self.job.requested))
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

    fn answer(&self, request: Option<&Request>) -> String {
        let given = match (&self.job.applied, &self.job.run) {
            (_, Some(run)) if run.has(Mark::Rescued) => {
                "It was held under a value of jobsizer's, and got its own request back.".into()
            }
            (Some(applied), _) => format!("jobsizer has set {applied}."),
            (None, _) if self.job.is_opted_out => {
                "Its owner has opted out with JobSizerOptOut, so jobsizer leaves it alone.".into()
            }
            (None, _) => "Its request is as it was submitted.".into(),
        };
        let advised = match (&self.advice, request.and_then(changes::sentences)) {
            (Err(why), _) => format!("There is no advice for it: {why}."),
            _ if self.asks_for_more() => "There is no advice for it: it asks for more than the jobs that the advice is from, and may have a reason.".into(),
            (Ok(_), Some(sentences)) => format!("For such a job, the advice is this. {sentences}"),
            (Ok(_), None) => "The advice would not change it.".into(),
        };
        format!("{given} {advised}")
    }

    fn table(&self, request: Option<&Request>) -> Table {
        let row = |resource: Resource| {
            let entry = resource.entry();
            let title =
                if resource == Resource::Cores { "cores".into() } else { format!("{}, {}", entry.noun, entry.unit) };
            let advised = request.and_then(|request| match request.amounts[resource]? {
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
                run.and_then(entry.used).map(number),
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
        let advice = self.advice.as_ref().ok();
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
            let is_relevant = !text.is_empty() && (resource != Resource::Disk || self.job.requested.disk_mb.is_some());
            is_relevant.then(|| format!("{}: {text}.", capitalised(resource.entry().noun)))
        };
        RESOURCES.into_iter().filter_map(reason).collect()
    }
}

fn given(run: &Sample, resource: Resource) -> Option<f64> {
    match resource {
        Resource::WallTime => run.advised_wall_min.get().map(f64::from).or(run.requested_wall_min.get()),
        _ => (resource.entry().granted)(run),
    }
}
