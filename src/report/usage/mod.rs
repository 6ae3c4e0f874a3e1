//! `jobsizer report`: who reserves what and does not use it, and what to ask them to change.

mod asks;
mod document;
mod export;
mod ledger;
mod recent;
mod totals;

use std::collections::BTreeMap;

use chrono::{Datelike, Days, NaiveDate};
use foldhash::HashMap;
use rayon::prelude::*;

pub use self::ledger::{Ledger, Scope};
use self::totals::Totals;
use crate::engine::view::EngineView;
use crate::model::request::Request;
use crate::model::task::TaskKey;
use crate::model::update::Update;
use crate::policy::Trail;
use crate::report::task::with_borrowed_parts;

/// So that memory follows the tasks and not the jobs, advice rests on this many of a task's newest.
pub const MAX_JOBS_FOR_ADVICE: usize = 2000;
const MAX_ASKS_A_ROW: usize = 3;
const MAX_TREND_PERIODS: i64 = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "lowercase")]
pub enum Grouping {
    Owner,
    Group,
    Task,
}

pub struct Usage {
    scope: Scope,
    by: Grouping,
    total: Totals,
    /// The worst first.
    rows: Vec<Row>,
    trend_step: Step,
    /// By the first day of each period, with none left out.
    trend: Vec<(NaiveDate, Totals)>,
}

struct Row {
    /// `None` for the jobs whose records name no owner, or no group.
    name: Option<String>,
    totals: Totals,
    asks: Vec<Ask>,
}

/// A task that should ask for something else.
struct Ask {
    key: TaskKey,
    totals: Totals,
    request: Request,
    caveat: Option<&'static str>,
}

#[derive(Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
enum Step {
    Day,
    Week,
    Month,
    Year,
}

impl Usage {
    /// `None` if no job is in the ledger. Without `by`, an owner's report is by task, and a pool's by owner.
    pub fn new(ledger: Ledger, by: Option<Grouping>, engine: EngineView) -> Option<Self> {
        let has_owners = ledger.accounts.keys().any(|account| account.owner.is_some());
        let by =
            by.unwrap_or(if has_owners && ledger.scope.owner.is_none() { Grouping::Owner } else { Grouping::Task });
        let mut tasks_by_name: HashMap<Option<&str>, BTreeMap<&TaskKey, Totals>> = HashMap::default();
        for (account, totals) in &ledger.accounts {
            let name = match by {
                Grouping::Owner => account.owner.as_deref(),
                Grouping::Group => account.group.as_deref(),
                Grouping::Task => Some(account.key.as_str()),
            };
            tasks_by_name.entry(name).or_default().entry(&account.key).or_default().merge(totals);
        }
        let named_tasks: Vec<_> = tasks_by_name.into_iter().collect();
        let mut rows: Vec<Row> =
            named_tasks.into_par_iter().map(|(name, tasks)| Row::new(name, tasks, engine)).collect();
        rows.sort_by(|a, b| a.totals.worse_first(&b.totals).then_with(|| a.name.cmp(&b.name)));

        let (trend_step, trend) = trend(&ledger.days)?;
        let total = Totals::sum(rows.iter().map(|row| &row.totals));
        Some(Self { scope: ledger.scope, by, total, rows, trend_step, trend })
    }
}

impl Row {
    /// Asks about the task that loses the most jobs, if any does, then about those that waste most.
    fn new(name: Option<&str>, tasks: BTreeMap<&TaskKey, Totals>, engine: EngineView) -> Self {
        let totals = Totals::sum(tasks.values());
        let mut tasks: Vec<(&TaskKey, Totals)> = tasks.into_iter().collect();
        tasks.sort_by(|(_, a), (_, b)| a.worse_first(b));
        let most_stopped = (0..tasks.len()).rev().max_by_key(|index| tasks[*index].1.num_stopped()).unwrap_or(0);
        tasks[..=most_stopped].rotate_right(1);
        let update_of = |key: &TaskKey| Some(engine.task(key, None).found()?.assess(&mut Trail::default()).update);
        let ask = |(key, totals): (&TaskKey, Totals)| {
            let own = update_of(key)?;
            let borrowed = with_borrowed_parts(&own, update_of).map(|advice| advice.update.sizes);
            let caveat = match (&borrowed, own.segments.is_empty()) {
                (_, false) => Some("Some of its jobs, by request or input size, have other values: explain the task."),
                (Some(_), true) => Some("Some of this is borrowed from its kin."),
                (None, true) => None,
            };
            let request = Request::of(&Update { sizes: borrowed.unwrap_or_else(|| own.sizes.clone()), ..own });
            request.changes_anything().then(|| Ask { key: key.clone(), totals, request, caveat })
        };
        Self {
            name: name.map(str::to_owned),
            totals,
            asks: tasks.into_iter().filter_map(ask).take(MAX_ASKS_A_ROW).collect(),
        }
    }
}

fn trend(days: &BTreeMap<NaiveDate, Totals>) -> Option<(Step, Vec<(NaiveDate, Totals)>)> {
    let (first, last) = (*days.first_key_value()?.0, *days.last_key_value()?.0);
    let step = match (last - first).num_days() / MAX_TREND_PERIODS {
        0 => Step::Day,
        1..7 => Step::Week,
        7..30 => Step::Month,
        _ => Step::Year,
    };
    let mut periods: BTreeMap<NaiveDate, Totals> = BTreeMap::new();
    for day in first.iter_days().take_while(|day| *day <= last) {
        let num_days_in = match step {
            Step::Day => 0,
            Step::Week => day.weekday().num_days_from_monday(),
            Step::Month => day.day0(),
            Step::Year => day.ordinal0(),
        };
        let period = periods.entry(day - Days::new(num_days_in.into())).or_default();
        days.get(&day).inspect(|totals| period.merge(totals));
    }
    Some((step, periods.into_iter().collect()))
}
