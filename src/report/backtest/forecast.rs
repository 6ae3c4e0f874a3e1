//! What the advice would have done to the pool's queue.

use super::Backtest;
use crate::backtest::pool::{CYCLE_S, Forecast, Pool, PoolScore};
use crate::report::document::{Block, Cell, Table};
use crate::report::wording::{count, number, percent, was_or_were, whole};

/// The model cannot tell a smaller change in the mean wait from chance.
const LEAST_CHANGE: f64 = 0.05;

impl Backtest {
    /// The report's first sentence, and what a reader must know before trusting it.
    pub(super) fn forecast_in_brief(&self) -> Vec<Block> {
        let Some(forecast) = &self.forecast else { return Vec::new() };
        let answer = (forecast.num_jobs > 0).then(|| Block::Answer(sentence(forecast)));
        answer.into_iter().chain(warnings(forecast).map(Block::Warning)).collect()
    }

    pub(super) fn forecast_in_full(&self) -> Vec<Block> {
        let Some(forecast) = self.forecast.as_ref().filter(|forecast| forecast.num_jobs > 0) else { return Vec::new() };
        let row = |title: Cell, score: &PoolScore| {
            let times = [duration(score.makespan_s as f64), duration(score.mean_wait_s)];
            let figures = times.into_iter().chain([number(score.idle_core_hours), whole(score.starts_lost)]);
            [title].into_iter().chain(figures.map(Cell::from)).collect()
        };
        let perfect = Cell::from("perfect").with_remark("Each job asks for just what it will use");
        let rows = [row("as requested".into(), &forecast.as_requested)]
            .into_iter()
            .chain(forecast.policies.iter().map(|(name, score)| row(name.to_string().into(), score)))
            .chain([row(perfect, &forecast.perfect)]);
        let header = ["policy", "time to drain", "mean wait", "core-hours idle while jobs waited", "starts lost"];
        let note = "A model of an HTCondor pool with its default intervals, in which these jobs are the only ones and \
            any machine takes any job. It leaves out priorities, requirements, disk, GPUs, and jobs that wait for \
            others. A start that is lost to memory is charged the job's whole run. Jobs start in another order than \
            they really did, and so with other advice: the starts lost here need not equal the reruns of the replay.";
        vec![
            Block::Heading("The forecast for the pool".into()),
            Block::Table(Table::new(&header, 1, rows)),
            Block::Note(note.into()),
        ]
    }
}

/// For the first of the policies.
fn sentence(forecast: &Forecast) -> String {
    let (before, after, pool) = (&forecast.as_requested, &forecast.policies[0].1, pool_in_words(&forecast.pool));
    let (from, to) = (duration(before.mean_wait_s), duration(after.mean_wait_s));
    let change = percent((after.mean_wait_s - before.mean_wait_s).abs(), before.mean_wait_s);
    let drained = match [after, before].map(|score| duration(score.makespan_s as f64)) {
        [after, before] if after == before => String::new(),
        [after, before] => format!(", and been done in {after} in place of {before}"),
    };
    let cost = match after.starts_lost.saturating_sub(before.starts_lost) {
        0 => "No more starts would have been lost.".into(),
        num_lost => format!(
            "That costs {} and {} core-hours more than before.",
            count(num_lost, "lost start"),
            number((after.core_hours_lost - before.core_hours_lost).max(0.0))
        ),
    };
    if waits_less(after, before) {
        format!(
            "On {pool}, the same work would have waited {change} less, {to} a job in place of {from}{drained}. {cost}"
        )
    } else if waits_less(before, after) {
        format!("On {pool}, the advice would have made jobs wait longer, {to} each in place of {from}{drained}. {cost}")
    } else if waits_less(&forecast.perfect, before) {
        let best = duration(forecast.perfect.mean_wait_s);
        format!(
            "On {pool}, there is nothing to gain from the advice: a job waits {from} as requested, and {to} with it. \
             Only perfect requests would cut that to {best}."
        )
    } else {
        format!(
            "On {pool}, there is nothing to gain: the pool was not short of what jobsizer frees. \
             A job waits {from} as requested, and {} even with perfect requests.",
            duration(forecast.perfect.mean_wait_s)
        )
    }
}

fn waits_less(score: &PoolScore, other: &PoolScore) -> bool {
    other.mean_wait_s - score.mean_wait_s >= (LEAST_CHANGE * other.mean_wait_s).max(CYCLE_S as f64)
}

fn warnings(forecast: &Forecast) -> impl Iterator<Item = String> {
    let (num_too_large, num_undated) = (forecast.gaps.num_too_large, forecast.gaps.num_without_submit_time);
    let too_large = (num_too_large > 0).then(|| {
        let (jobs, was) = (count(num_too_large, "job"), was_or_were(num_too_large));
        let or_time = if forecast.pool.lifetime_s.is_some() { ", or lives long enough" } else { "" };
        format!("{jobs} {was} left out of the forecast: no machine has the cores and the memory{or_time}.")
    });
    let undated = (num_undated > 0).then(|| {
        format!(
            "The forecast lacks the submit time (QDate, or submit_time) of {}, and takes the start for it. \
             That hides the wait, and so the gain.",
            count(num_undated, "job")
        )
    });
    too_large.into_iter().chain(undated)
}

/// "3 machines with 48 cores and 192 GB in all".
fn pool_in_words(pool: &Pool) -> String {
    let noun = match pool.lifetime_s {
        Some(_) => "pilot",
        None if pool.machines.iter().all(|machine| machine.is_partitionable) => "machine",
        None => "slot",
    };
    let life = pool.lifetime_s.map(|life_s| format!(" of {}", duration(life_s.into()))).unwrap_or_default();
    let (cores, gb) = (count(pool.cores() as usize, "core"), number(pool.memory_mb() as f64 / 1024.0));
    let in_all = if pool.machines.len() > 1 { " in all" } else { "" };
    format!("{}{life} with {cores} and {gb} GB{in_all}", count(pool.machines.len(), noun))
}

/// "45 s", "12.5 min", "36 h", "4.2 days".
fn duration(seconds: f64) -> String {
    match seconds {
        ..120.0 => format!("{} s", number(seconds.round())),
        ..7200.0 => format!("{} min", number(seconds / 60.0)),
        ..259_200.0 => format!("{} h", number(seconds / 3600.0)),
        _ => format!("{} days", number(seconds / 86_400.0)),
    }
}
