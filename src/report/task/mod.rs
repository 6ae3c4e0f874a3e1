//! One task, for `explain` and the status page: what should its jobs ask for, and why?

mod causes;
mod kin;
mod measured;
mod panels;
mod segments;

pub use self::causes::what_supplies;
pub use self::kin::{borrowed_reason, with_borrowed_parts};
use self::measured::Measured;
use super::changes::{self, RESOURCES};
use super::document::{Block, Document, Panel};
use super::paste;
use super::wording::{self, amount, capitalised, count, listed, share, was_or_were, whole, with_separators};
use crate::engine::advisor::Assessment;
use crate::engine::controls::Effects;
use crate::engine::view::TaskCopy;
use crate::model::control::by_operator;
use crate::model::request::{Basis, Request};
use crate::model::resource::{PerResource, Resource};
use crate::model::sample::{Mark, Outcome, Sample, Stage};
use crate::model::selection::JobAdvice;
use crate::model::task::TaskKey;
use crate::model::update::Update;
use crate::policy::{Abstention, Trail};
use crate::records::sources::time_requests::TimeRequest;
use crate::window::Jobs;

pub struct TaskReport {
    /// With what it borrows from its kin.
    update: Update,
    borrowing: Option<JobAdvice>,
    request: Request,
    jobs: Jobs,
    measured: PerResource<Measured>,
    abstentions: PerResource<Option<Abstention>>,
    effects: Effects,
    trail: Trail,
}

impl TaskReport {
    pub fn new(task: &TaskCopy, update_of_family: impl Fn(&TaskKey) -> Option<Update>) -> Self {
        let mut trail = Trail::recording();
        let Assessment { jobs, advice, mut update } = task.assess(&mut trail);
        let borrowing = with_borrowed_parts(&update, update_of_family).filter(|_| task.effects.excluded.is_none());
        if let Some(borrowing) = &borrowing {
            update.sizes = borrowing.update.sizes.clone();
        }
        let mut abstentions = PerResource::default();
        advice.parts.abstentions().for_each(|(resource, why)| abstentions[resource] = Some(why));
        let measured = PerResource::from_fn(|resource| Measured::of(resource, &jobs));
        Self {
            request: Request::of(&update),
            update,
            borrowing,
            jobs,
            measured,
            abstentions,
            effects: task.effects.clone(),
            trail,
        }
    }

    pub fn document(&self, time: &TimeRequest) -> Document {
        let mut blocks = self.overview(self.panels());
        blocks.extend(self.segment_blocks());
        let steps = self.steps();
        if !steps.is_empty() {
            blocks.extend([Block::Heading("How each value was found".into()), Block::Panels(steps)]);
        }
        blocks.extend(self.left_out());
        let mut document = Document::new(self.update.key().to_string(), blocks);
        document.blocks.extend(self.lines_to_paste(time));
        document
    }

    /// For a report on many tasks: only what has a plot.
    pub fn in_brief(&self) -> Vec<Block> {
        let mut panels = self.panels();
        panels.retain(|panel| matches!(panel.blocks.first(), Some(Block::Plot(_))));
        self.overview(panels).into_iter().chain(self.segment_blocks()).collect()
    }

    /// The answer, and the jobs that it rests on.
    fn overview(&self, panels: Vec<Panel>) -> Vec<Block> {
        let answer = self.segments_notice().into_iter().chain([self.answer()]).collect::<Vec<_>>().join(" ");
        let mut blocks = vec![Block::Answer(answer)];
        blocks.extend(self.warnings().into_iter().map(Block::Warning));
        blocks.push(Block::Note(self.counts()));
        blocks.push(Block::Panels(panels));
        blocks
    }

    fn answer(&self) -> String {
        if let Some(reason) = &self.effects.excluded {
            return format!("This task gets no advice: it is {}.", by_operator("excluded", reason));
        }
        let is_advised = [Resource::Memory, Resource::WallTime]
            .into_iter()
            .filter_map(|resource| self.request.amounts[resource])
            .any(|amount| amount.basis == Basis::Advised);
        match changes::sentences(&self.request) {
            Some(sentences) => sentences,
            None if !is_advised => {
                "There is no advice yet, so keep the request as it is. Each part below says why.".into()
            }
            None => "Keep the request as it is: the advice is the same.".into(),
        }
    }

    fn warnings(&self) -> Vec<String> {
        let frozen = self.effects.frozen.iter().map(|freeze| {
            format!(
                "This task is {}. Its jobs get what was published before, which may differ from this.",
                by_operator("frozen", &freeze.reason)
            )
        });
        let stops = RESOURCES.into_iter().filter_map(|resource| {
            let measured = &self.measured[resource];
            let (num_stopped, highest) = (measured.stopped.len(), measured.stopped.iter().copied().reduce(f64::max)?);
            let of_all = format!("{} of {}", whole(num_stopped), count(self.jobs.finished.len(), "job"));
            let (noun, limit) = (resource.entry().noun, amount(resource, highest));
            let remedy = match self.request.value(resource).filter(|value| f64::from(*value) > highest) {
                Some(value) if Some(value) > self.request.submitted.amount(resource) => {
                    let is_retried = self.request.first_attempt(resource) < Some(value);
                    format!(
                        " Raise the {noun} to {}{}.",
                        amount(resource, value),
                        if is_retried { ", at once or on a retry" } else { "" }
                    )
                }
                Some(_) => String::new(),
                None => format!(" To finish, such a job needs more {noun} than that."),
            };
            let percent = share(num_stopped, self.jobs.finished.len());
            Some(format!(
                "{of_all} ({percent}) {} killed or held for {noun}, at up to {limit}.{remedy}",
                was_or_were(num_stopped)
            ))
        });
        let of_policy =
            self.update.warnings.iter().map(|warning| format!("{}.", capitalised(&with_separators(warning))));
        frozen.chain(stops).chain(of_policy).collect()
    }

    fn counts(&self) -> String {
        let finished = &self.jobs.finished;
        let (Some(first), Some(last)) = (finished.first(), finished.last()) else {
            return format!(
                "No job has ended, and {} running. Policy {}.",
                whole(self.jobs.running.len()),
                self.update.policy
            );
        };
        let ended_as =
            |outcome| finished.iter().filter(|job| job.outcome == outcome && job.stage != Stage::Held).count();
        let counts = [
            (ended_as(Outcome::Succeeded), "succeeded"),
            (ended_as(Outcome::Failed), "failed"),
            (ended_as(Outcome::MemoryKilled), "killed for memory"),
            (ended_as(Outcome::TimeKilled), "killed for time"),
            (ended_as(Outcome::DiskKilled), "killed for disk"),
            (finished.iter().filter(|job| job.stage == Stage::Held).count(), "held"),
            (self.jobs.running.len(), "still running"),
        ];
        let counts: Vec<String> = counts
            .iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, what)| format!("{} {what}", whole(*count)))
            .collect();
        let which = if self.jobs.reserve.is_empty() { "Jobs" } else { "The newest jobs," };
        let retried = match finished.iter().filter(|job| job.num_lost_attempts > 0).count() {
            0 => String::new(),
            num_jobs => {
                format!(" {} {} stopped at a limit and run again.", count(num_jobs, "job"), was_or_were(num_jobs))
            }
        };
        format!(
            "{which} {}: {}.{retried} Policy {}.",
            wording::period(first.end_s, last.end_s),
            listed(&counts),
            self.update.policy
        )
    }

    fn left_out(&self) -> Option<Block> {
        let lacking = |has: fn(&Sample) -> bool| match self.jobs.successes().any(has) {
            true => self.jobs.successes().filter(|job| !has(job)).count(),
            // The part itself says that no record has the value.
            false => 0,
        };
        let is_stuck_said = self.update.warnings.iter().any(|warning| warning.contains("stuck"));
        let left_out = [
            (if is_stuck_said { 0 } else { self.update.jobs.stuck as usize }, "stuck, using next to no CPU"),
            (lacking(|job| job.wall_s.get().is_some()), "succeeded with no usable wall time"),
            (lacking(|job| job.used_mb.get().is_some()), "succeeded with no usable memory peak"),
            (self.jobs.silent.len(), "seen running and not heard of since"),
            (self.jobs.num_excluded, "excluded or reset by an operator"),
        ];
        let phrases: Vec<String> = left_out
            .iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, why)| format!("{} {why}", whole(*count)))
            .collect();
        (!phrases.is_empty()).then(|| Block::Note(format!("Left out: {}.", phrases.join("; "))))
    }

    fn lines_to_paste(&self, time: &TimeRequest) -> Vec<Block> {
        let is_limit = self.jobs.finished.last().is_some_and(|job| job.has(Mark::WallIsLimit));
        let time = TimeRequest { kills: time.kills || is_limit, ..time.clone() };
        let mut blocks = paste::blocks(&self.update.key(), &self.request, &time);
        if !blocks.is_empty() {
            blocks.insert(0, Block::Heading("Lines to paste".into()));
        }
        blocks
    }
}
