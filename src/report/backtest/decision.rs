//! The top of the report: on what, in which mode, what is saved, and what it costs.

use super::Backtest;
use crate::backtest::effects::Effect;
use crate::model::resource::Resource;
use crate::report::document::{Block, Figure};
use crate::report::wording::{self, count, listed, measure, number, percent, share, was_or_were, whole};

const MAX_FILES_NAMED: usize = 3;

impl Backtest {
    pub(super) fn decision(&self) -> Vec<Block> {
        let mut blocks = vec![Block::Paragraph(self.setting())];
        let is_unchanged = self.total.after.num_tuned + self.total.after.num_with_memory_advice == 0;
        if !self.has_scores() {
            blocks.push(Block::Answer("Nothing could be scored: no successful job's record gives both a request and a use. What is missing is listed below.".into()));
        } else if is_unchanged && !self.left_alone.is_empty() {
            blocks.push(Block::Answer("The advice would have changed no job.".into()));
        } else if is_unchanged {
            blocks.push(Block::Answer("The advice would have changed no job: no task had enough ended jobs, or room to spare, when its next one started.".into()));
        } else {
            blocks.extend([
                Block::Answer(savings(&self.total)),
                Block::Answer(self.costs(&self.total)),
                Block::Figures(self.figures()),
            ]);
        }
        blocks.extend(self.blind_spots().into_iter().map(Block::Warning));
        blocks
    }

    fn setting(&self) -> String {
        let mut files: Vec<String> = self.files.iter().take(MAX_FILES_NAMED).cloned().collect();
        if self.files.len() > MAX_FILES_NAMED {
            files.push(count(self.files.len() - MAX_FILES_NAMED, "other file"));
        }
        let period =
            self.census.period_s.map(|(first_s, last_s)| format!(", which ended {}", wording::period(first_s, last_s)));
        let retries = match self.is_retried {
            true => "a job that outgrows its memory is run again with more (--no-retry scores the other case)",
            false => "--no-retry, so a job that outgrows its memory is lost",
        };
        let settings = match self.overrides.is_empty() {
            true => "default settings".into(),
            false => self.overrides.join(", "),
        };
        let (jobs, tasks) = (count(self.census.num_jobs, "job"), count(self.tasks.len(), "task"));
        format!(
            "{}: {jobs} of {tasks}{}. Policy {}; {settings}; {retries}.",
            listed(&files),
            period.unwrap_or_default(),
            self.policy
        )
    }

    /// What was scored for one task, in the words of the whole.
    pub(super) fn outcome(&self, effect: &Effect) -> String {
        format!("{} {}", savings(effect), self.costs(effect))
    }

    fn costs(&self, effect: &Effect) -> String {
        let after = &effect.after;
        let fate = if self.is_retried { "and been run again" } else { "and been lost" };
        let killed = (after.num_killed_by_advice > 0).then(|| {
            format!("{} would have outgrown the advised memory {fate}", count(after.num_killed_by_advice, "job"))
        });
        let overran = (after.num_overran > 0).then(|| {
            format!(
                "{} would have run past the advised time, which loses a job if its slot ends first",
                count(after.num_overran, "job")
            )
        });
        let costs: Vec<String> = killed.into_iter().chain(overran).collect();
        if costs.is_empty() {
            "It would have cost no job anything.".into()
        } else {
            format!("The cost: {}.", costs.join("; "))
        }
    }

    fn figures(&self) -> Vec<Figure> {
        let (before, after, saved) = (&self.total.before, &self.total.after, self.total.saved_gb_hours());
        let mut figures = Vec::new();
        if after.num_with_memory_advice > 0 {
            let (change, was) = (number(saved.abs()), number(before.wasted_gb_hours()));
            let label =
                format!("{} memory wasted: {change} of {was} GB-hours", if saved >= 0.0 { "less" } else { "more" });
            figures.push(Figure::new(percent(saved.abs(), before.wasted_gb_hours()), label).alarming_if(saved < 0.0));
            let (num_killed, what) = (after.num_killed_by_advice, self.killed_title());
            let label = format!(
                "{what}: {} of {}",
                share(num_killed, after.num_with_peaks),
                count(after.num_with_peaks, "job")
            );
            figures.push(Figure::new(whole(num_killed), label).alarming_if(num_killed > 0));
        }
        if after.num_tuned > 0 {
            let label = "of the time that was requested and not needed is given back";
            figures.push(Figure::new(percent(after.recovered_min, after.slack_min), label));
            let aim = after.overrun_aim_pct().map(|aim_pct| format!("; the aim is {aim_pct}%")).unwrap_or_default();
            let label = format!(
                "overran: {} of the {} with less time{aim}",
                share(after.num_overran, after.num_tuned),
                count(after.num_tuned, "job")
            );
            figures.push(Figure::new(whole(after.num_overran), label).alarming_if(after.num_overran > 0));
        }
        figures
    }

    /// What a reader must know before trusting the figures.
    fn blind_spots(&self) -> Vec<String> {
        let killed = [Resource::Memory, Resource::WallTime, Resource::Disk].into_iter().filter_map(|resource| {
            let num_killed = Some(self.census.num_killed[resource]).filter(|num_killed| *num_killed > 0)?;
            Some(format!("{} {} killed for {}", whole(num_killed), was_or_were(num_killed), resource.entry().noun))
        });
        let killed: Vec<String> = killed.collect();
        let kills = (!killed.is_empty()).then(|| {
            let (all, after) = (count(self.census.num_jobs, "job"), &self.total.after);
            let mut text = format!("Of the {all}, {} as they really ran.", listed(&killed));
            text += " What those needed is unknown, so no figure above includes them.";
            if after.num_killed_in_history > 0 {
                let num_raised = whole(after.num_killed_in_history - after.num_killed_again);
                text += &format!(" Of those killed for memory, {num_raised} would have started with more.");
            }
            text
        });
        let num_rejected = self.num_rejected as usize;
        let rejects = (num_rejected > 0).then(|| {
            format!(
                "{} {} rejected, and so left out of every figure here.",
                count(num_rejected, "record"),
                was_or_were(num_rejected)
            )
        });
        let left_alone = self.left_alone.iter().map(|(note, num_jobs)| {
            format!("The memory of {} would have stayed as submitted ({}).", count(*num_jobs, "job"), note.sentence())
        });
        kills.into_iter().chain(rejects).chain(left_alone).collect()
    }
}

fn savings(effect: &Effect) -> String {
    let (before, after, saved) = (&effect.before, &effect.after, effect.saved_gb_hours());
    let memory = (after.num_with_memory_advice > 0).then(|| match saved >= 0.0 {
        true => format!("saved {} of memory", measure(saved, "GB-hours")),
        false => format!("wasted {} of memory more than the requests did", measure(-saved, "GB-hours")),
    });
    let time = (after.num_tuned > 0).then(|| {
        format!(
            "taken {} off the time requests of {}",
            measure(after.recovered_hours(), "hours"),
            count(after.num_tuned, "job")
        )
    });
    let num_rescued = (before.num_killed + after.num_killed_by_advice).saturating_sub(after.num_killed);
    let rescued = (num_rescued > 0)
        .then(|| format!("given enough memory at once to {} that asked for too little", count(num_rescued, "job")));
    format!("The advice would have {}.", listed(&[memory, time, rescued].into_iter().flatten().collect::<Vec<_>>()))
}
