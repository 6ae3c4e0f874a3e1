//! Who is hurt, and who gains.

use super::Backtest;
use crate::backtest::effects::Effect;
use crate::model::task::TaskKey;
use crate::report::document::{Block, Cell, Table};
use crate::report::wording::{count, number, share, whole};

const MAX_ROWS: usize = 10;
/// Of the hurt tasks, and of those that gain.
const NUM_PLOTTED: usize = 3;
/// Less than this is rounding.
const LEAST_GB_HOURS: f64 = 0.005;

impl Backtest {
    /// For the jobs that fit their own memory and not the advice's. Every table has the same word for them.
    pub(super) fn killed_title(&self) -> &'static str {
        if self.is_retried { "run again for memory" } else { "lost for memory" }
    }

    pub(super) fn hurt_tasks(&self) -> Vec<Block> {
        let hurt = self.hurt();
        if hurt.is_empty() {
            return Vec::new();
        }
        let header = ["task, and why", "jobs", "overran", self.killed_title(), "more memory wasted, GB-hours"];
        let cells = |(key, effect): &&(TaskKey, Effect)| {
            let lost = Some(-effect.saved_gb_hours()).filter(|lost| *lost > LEAST_GB_HOURS);
            let first = [Cell::from(key.to_string()).with_remark(why_hurt(effect)), whole(effect.num_jobs).into()];
            let harms = [
                harmed(effect.after.num_overran, effect),
                harmed(effect.after.num_killed_by_advice, effect),
                lost.map(number).into(),
            ];
            first.into_iter().chain(harms).collect()
        };
        let table = Table::new(&header, 1, hurt.iter().take(MAX_ROWS).map(cells)).without_empty_columns();
        let note =
            format!("{}The command jobsizer exclude keeps advice from a task.", how_many(hurt.len(), "that are hurt"));
        vec![Block::Heading("Who is hurt".into()), Block::Table(table), Block::Note(note)]
    }

    pub(super) fn gaining_tasks(&self) -> Vec<Block> {
        let gaining = self.gaining();
        if gaining.is_empty() {
            return Vec::new();
        }
        let header =
            ["task", "jobs", "memory saved, GB-hours", "time requests cut, hours", "overran", self.killed_title()];
        let cells = |(key, effect): &&(TaskKey, Effect)| {
            let after = &effect.after;
            vec![
                key.to_string().into(),
                whole(effect.num_jobs).into(),
                (after.num_with_memory_advice > 0).then(|| number(effect.saved_gb_hours())).into(),
                (after.num_tuned > 0).then(|| number(after.recovered_hours())).into(),
                harmed(after.num_overran, effect),
                harmed(after.num_killed_by_advice, effect),
            ]
        };
        let table = Table::new(&header, 1, gaining.iter().take(MAX_ROWS).map(cells)).without_empty_columns();
        let note = format!(
            "{}A shorter time request improves matching, because jobs fit slots with less time left. It saves no CPU.",
            how_many(gaining.len(), "that gain")
        );
        vec![Block::Heading("Who gains".into()), Block::Table(table), Block::Note(note)]
    }

    pub(super) fn notable_tasks(&self) -> Vec<&(TaskKey, Effect)> {
        let mut tasks: Vec<&(TaskKey, Effect)> = Vec::new();
        for task in self.hurt().into_iter().take(NUM_PLOTTED).chain(self.gaining().into_iter().take(NUM_PLOTTED)) {
            if !tasks.iter().any(|(key, _)| *key == task.0) {
                tasks.push(task);
            }
        }
        tasks
    }

    /// By their shares of all overruns, of all lost attempts, and of all the memory that was wasted.
    fn hurt(&self) -> Vec<&(TaskKey, Effect)> {
        let (before, after) = (&self.total.before, &self.total.after);
        self.ranked(|effect| {
            part(effect.after.num_overran as f64, after.num_overran as f64)
                + part(effect.after.num_killed_by_advice as f64, after.num_killed_by_advice as f64)
                + part(-effect.saved_gb_hours() - LEAST_GB_HOURS, before.wasted_gb_hours())
        })
    }

    /// By their shares of all the memory and time that could have been saved.
    fn gaining(&self) -> Vec<&(TaskKey, Effect)> {
        let before = &self.total.before;
        self.ranked(|effect| {
            part(effect.saved_gb_hours() - LEAST_GB_HOURS, before.wasted_gb_hours())
                + part(effect.after.recovered_min, before.slack_min)
        })
    }

    fn ranked(&self, weight: impl Fn(&Effect) -> f64) -> Vec<&(TaskKey, Effect)> {
        let mut ranked: Vec<_> = self.tasks.iter().filter(|(_, effect)| weight(effect) > 0.0).collect();
        ranked.sort_by(|(_, a), (_, b)| weight(b).total_cmp(&weight(a)));
        ranked
    }
}

fn harmed(num_jobs: usize, effect: &Effect) -> Cell {
    match num_jobs {
        0 => Cell::default(),
        _ => Cell::from(whole(num_jobs)).with_remark(share(num_jobs, effect.num_jobs)).alarming_if(true),
    }
}

fn part(amount: f64, all: f64) -> f64 {
    amount.max(0.0) / all.max(LEAST_GB_HOURS)
}

fn how_many(num_tasks: usize, which: &str) -> String {
    if num_tasks > MAX_ROWS {
        format!("The first {MAX_ROWS} of the {} {which}. ", count(num_tasks, "task"))
    } else {
        String::new()
    }
}

fn why_hurt(effect: &Effect) -> String {
    let after = &effect.after;
    let overran = after
        .worst_overrun
        .map(|miss| format!("A job took {} min where {} were advised.", number(miss.needed), number(miss.advised)));
    let killed = after.worst_kill.map(|miss| {
        format!("A job needed {} MB where {} were tried first.", number(miss.needed), number(miss.advised))
    });
    let wasted = (effect.saved_gb_hours() < -LEAST_GB_HOURS).then(|| match after.num_killed_by_advice {
        0 => "The advice is above a request that was enough for most jobs.".to_owned(),
        _ => "Lost attempts and raised requests cost more than is saved.".to_owned(),
    });
    [overran, killed, wasted].into_iter().flatten().collect::<Vec<_>>().join(" ")
}
