//! One task, for `explain`, the status page and the reports: what should its jobs ask for, and why?

mod ask;
mod causes;
mod gpus;
mod groups;
mod inputs;
mod kin;
mod measured;
mod panels;
mod warnings;

pub use self::ask::Ask;
pub use self::causes::what_supplies;
use self::groups::{Group, InputAdvice};
pub use self::kin::borrowed_reason;
use super::document::{Block, Document, Panel};
use super::paste::{self, Dialect};
use super::wording::{self, capitalised, listed, whole};
use super::{account, changes};
use crate::account::Stops;
use crate::engine::advisor::Assessment;
use crate::engine::controls::Effects;
use crate::engine::summary::{Sums, time_kills};
use crate::engine::view::TaskCopy;
use crate::model::control::by_operator;
use crate::model::kin::kin_of;
use crate::model::resource::{PerResource, Resource};
use crate::model::sample::{Outcome, Sample, Stage};
use crate::model::sizes::Requested;
use crate::model::task::TaskKey;
use crate::model::update::Update;
use crate::plan::Rules;
use crate::plan::job::{Job, Overrun};
use crate::plan::recommendation::{Basis, Recommendation, recommend};
use crate::policy::{Abstention, Trail};
use crate::records::sources::time_requests::TimeRequest;
use crate::window::Jobs;

pub struct TaskReport {
    /// From the task's own jobs.
    update: Update,
    /// There is at least one.
    groups: Vec<Group>,
    time: TimeRequest,
    input_unit: String,
    /// Of the one job that the reader has in mind.
    input_size: Option<f64>,
    jobs: Jobs,
    /// As in the list of tasks. They may be of more jobs than `jobs`.
    sums: Sums,
    effects: Effects,
    trail: Trail,
    gpu_warnings: Vec<String>,
}

/// Who acts on the advice.
#[derive(Clone, Copy)]
enum Actor<'r> {
    Owner,
    Agent { rules: &'r Rules, is_retried: bool },
}

impl TaskReport {
    /// For the task's owner, who changes its jobs by hand.
    pub fn new(task: &TaskCopy, update_of_family: impl Fn(&TaskKey) -> Option<Update>, time: &TimeRequest) -> Self {
        Self::for_actor(Actor::Owner, task, update_of_family, time)
    }

    /// What the agent of a backtest would give the task's next job.
    pub fn as_replayed(
        task: &TaskCopy,
        update_of_family: impl Fn(&TaskKey) -> Option<Update>,
        rules: &Rules,
        is_retried: bool,
    ) -> Self {
        Self::for_actor(Actor::Agent { rules, is_retried }, task, update_of_family, &paste::default_time_request())
    }

    fn for_actor(
        actor: Actor,
        task: &TaskCopy,
        update_of_family: impl Fn(&TaskKey) -> Option<Update>,
        time: &TimeRequest,
    ) -> Self {
        let mut trail = Trail::recording();
        let Assessment { jobs, update, advice } = task.assess(&mut trail);
        let kin = if task.effects.excluded.is_none() { kin_of(&task.key) } else { Vec::new() };
        let of_kin: Vec<Update> = kin.iter().filter_map(update_of_family).collect();
        let lookup = |key: &TaskKey| of_kin.iter().chain([&update]).find(|known| known.key() == *key);
        let recommend = |requested: Requested, input_size, newest: Option<&Sample>| {
            let mut job = Job::plain(task.key.clone(), None, requested, input_size);
            let Actor::Agent { rules, is_retried } = actor else {
                return recommend(&Job { time_kills: time.kills || time_kills(&jobs), ..job }, lookup, task.rules());
            };
            if let Some(newest) = newest {
                let Job { is_opted_out, is_known_kind, may_run_twice, time_kills, .. } =
                    Job::of_run(task.key.clone(), None, newest);
                job = Job { is_opted_out, is_known_kind, may_run_twice, time_kills, ..job };
            }
            if !is_retried {
                job.memory.overrun = Overrun::Final;
            }
            Recommendation::as_edited(&job, lookup, rules)
        };
        Self {
            groups: groups::of(&update, &jobs, recommend),
            time: time.clone(),
            gpu_warnings: advice.gpu_warnings,
            input_unit: task.input_unit().to_owned(),
            input_size: None,
            sums: task.sums(&jobs),
            effects: task.effects.clone(),
            update,
            jobs,
            trail,
        }
    }

    /// The answer and the lines to paste are then for a job with that much input, where needs follow it.
    pub fn with_input_size(self, input_size: Option<f64>) -> Self {
        Self { input_size, ..self }
    }

    pub fn document(&self) -> Document {
        let mut blocks = self.answers();
        blocks.extend(self.warnings().into_iter().map(Block::Warning));
        blocks.extend(self.account());
        blocks.push(Block::Note(self.counts()));
        for group in &self.groups {
            blocks.extend(self.group_title(group).map(Block::Heading));
            blocks.extend(self.group_blocks(group, self.panels(group, &changes::RESOURCES)));
        }
        blocks.extend(self.steps());
        blocks.extend(self.left_out());
        let mut document = Document::new(self.update.key().to_string(), blocks);
        let pastes: Vec<Block> = self.groups.iter().flat_map(|group| self.lines_to_paste(group)).collect();
        if !pastes.is_empty() {
            document.blocks.push(Block::Heading("Lines to paste".into()));
            document.blocks.extend(self.how_to_get_other_lines());
            document.blocks.extend(pastes);
        }
        document
    }

    /// For a backtest, which scores only time and memory: what the next job would get, and the plots of the group
    /// that has the most jobs.
    pub fn in_brief(&self) -> Vec<Block> {
        let group = self.groups.iter().rev().max_by_key(|group| group.jobs.len()).expect("there is a group");
        let mut panels = self.panels(group, &[Resource::Memory, Resource::WallTime]);
        panels.retain(|panel| matches!(panel.blocks.first(), Some(Block::Plot(_))));
        let mut blocks =
            vec![Block::Paragraph(format!("At the end of the history, the advice is this. {}", self.answer(group)))];
        blocks.extend(self.group_blocks(group, panels));
        blocks
    }

    fn group_title(&self, group: &Group) -> Option<String> {
        (self.groups.len() > 1).then(|| capitalised(&group.in_words()))
    }

    /// Where each size of input has its own values, those come first.
    fn group_blocks(&self, group: &Group, panels: Vec<Panel>) -> Vec<Block> {
        let (sizes, panels) = (self.input_blocks(group), Block::Panels(panels));
        if group.by_input.is_empty() {
            return [panels].into_iter().chain(sizes).collect();
        }
        let note = Block::Note("For a job whose input is not known, the values have to suit every size:".into());
        sizes.into_iter().chain([note, panels]).collect()
    }

    fn answers(&self) -> Vec<Block> {
        match &self.effects.excluded {
            Some(reason) => {
                vec![Block::Answer(format!("This task gets no advice: it is {}.", by_operator("excluded", reason)))]
            }
            None => self.groups.iter().map(|group| Block::Answer(self.answer(group))).collect(),
        }
    }

    /// The advice for a group, after the jobs that it is for.
    fn answer(&self, group: &Group) -> String {
        let whose = if self.groups.len() > 1 { format!("For {}: ", group.in_words()) } else { String::new() };
        let Some(sized) = group.input_advice(self.input_size) else { return whose + &what_to_ask_for(&group.request) };
        let of_size = format!("For {}: {}", self.input_in_words(sized.range), what_to_ask_for(&sized.request));
        match self.input_size {
            Some(_) => whose + &of_size,
            None => format!(
                "{whose}Needs follow the input, so each size has its own values, below. This size is the most common. {of_size}"
            ),
        }
    }

    fn account(&self) -> Vec<Block> {
        let of_task = &self.sums.account;
        if !account::has_edits(of_task) {
            return Vec::new();
        }
        let (gain, harm) = (account::gain_and_cost(of_task, self.sums.num_ended as usize), account::harm(of_task));
        vec![Block::Paragraph(gain), if of_task.harmed > 0 { Block::Warning(harm) } else { Block::Paragraph(harm) }]
    }

    fn counts(&self) -> String {
        let finished = &self.jobs.finished;
        let (Some(first), Some(last)) = (finished.first(), finished.last()) else {
            let num_running = whole(self.jobs.running.len());
            return format!("No job has ended, and {num_running} running. Policy {}.", self.update.policy);
        };
        let ended_as =
            |outcome| finished.iter().filter(|job| job.outcome == outcome && job.stage != Stage::Held).count();
        let counts = [
            (ended_as(Outcome::Succeeded), "succeeded"),
            (ended_as(Outcome::Failed), "failed"),
            (ended_as(Outcome::MemoryKilled), "killed for memory"),
            (ended_as(Outcome::TimeKilled), "killed for time"),
            (ended_as(Outcome::DiskKilled), "killed for disk"),
            (Stops::sum(finished).num_held(), "held"),
            (self.jobs.running.len(), "still running"),
        ];
        let happened = counts.iter().filter(|(count, _)| *count > 0);
        let counts: Vec<String> = happened.map(|(count, what)| format!("{} {what}", whole(*count))).collect();
        let which = match self.sums.num_jobs() {
            num_jobs if num_jobs > finished.len() => {
                format!("The plots are of the newest {} of {} jobs,", whole(finished.len()), whole(num_jobs))
            }
            _ => "Jobs".into(),
        };
        let period = wording::period(first.end_s, last.end_s);
        format!("{which} {period}: {}. Policy {}.", listed(&counts), self.update.policy)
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
            (lacking(|job| job.wall_s().is_some()), "succeeded with no usable wall time"),
            (lacking(|job| job.amounts.memory.used.get().is_some()), "succeeded with no usable memory peak"),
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

    /// Lines that are for only some of the task's jobs begin with a comment that says which, so that it is pasted too.
    fn lines_to_paste(&self, group: &Group) -> Vec<Block> {
        let key = self.update.key();
        let whose = (self.groups.len() > 1).then(|| format!("For {}.", group.in_words()));
        let lines = |request: &Recommendation, input: Option<String>| {
            let scope = whose.iter().cloned().chain(input.map(|input| format!("For a job with {input}.")));
            let mark = Dialect::of(key.system()).comment_mark();
            let comments: Vec<String> = scope.map(|sentence| format!("{mark} {sentence}")).collect();
            // A block of Nextflow selects the whole process, whatever its comment says.
            let is_one_of_several = whose.is_some() && Dialect::of(key.system()) != Dialect::Nextflow;
            let alone = is_one_of_several.then(|| request.for_its_request_alone());
            let mut blocks = paste::blocks(&key, alone.as_ref().unwrap_or(request), &self.time);
            for block in &mut blocks {
                if let Block::Paste { lines, .. } = block {
                    lines.splice(..0, comments.clone());
                }
            }
            blocks
        };
        let Some(InputAdvice { range, request, .. }) = group.input_advice(self.input_size) else {
            return lines(&group.request, None);
        };
        let mut blocks = lines(request, Some(self.input_in_words(*range)));
        if self.input_size.is_none() {
            blocks.extend(lines(&group.request, Some("an input of any size".into())));
        }
        blocks
    }

    fn how_to_get_other_lines(&self) -> Option<Block> {
        let note =
            "For another size of input, take the values from the table, or give jobsizer explain its --input-size.";
        self.groups.iter().any(|group| !group.by_input.is_empty()).then(|| Block::Note(note.into()))
    }
}

fn what_to_ask_for(request: &Recommendation) -> String {
    let amounts = [Resource::Memory, Resource::WallTime].into_iter().filter_map(|resource| request.amounts[resource]);
    let is_advised = amounts.into_iter().any(|amount| amount.basis == Basis::Advised);
    let is_worse = request.advice.as_ref().is_err_and(|why| why.why(Resource::Memory) == Abstention::WorseWhenEdited);
    let is_not_followed = request.advice.is_ok() && request.notes != PerResource::default();
    changes::sentences(request).unwrap_or_else(|| {
        let sentence = match (is_advised, is_not_followed) {
            _ if is_worse => {
                "Keep the request as it is: jobs did worse when jobsizer edited them, so it gives no advice."
            }
            (true, _) => "Keep the request as it is: the advice is the same.",
            (false, true) => "Keep the request as it is. Each part below says why.",
            (false, false) => "There is no advice yet, so keep the request as it is. Each part below says why.",
        };
        sentence.into()
    })
}
