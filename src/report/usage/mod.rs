//! `jobsizer report`: who reserves what and does not use it, and what to ask them to change.

mod asks;
mod document;
mod export;
mod harm;
mod ledger;
mod recent;
mod totals;
mod trend;

use std::collections::BTreeMap;

use foldhash::HashMap;
use rayon::prelude::*;

use self::asks::{Adviser, TaskAsk};
pub use self::ledger::{Ledger, Scope};
use self::totals::Totals;
use self::trend::Trend;
use crate::account::Account;
use crate::engine::view::EngineView;
use crate::model::task::TaskKey;
use crate::report::paste::TimeRequests;

/// The text and the page have this many of the rows that leave most unused, unless all are asked for.
const MAX_ROWS: usize = 20;
const LEAST_ASKS_A_ROW: usize = 3;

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
    /// Whether no row and no ask is left out.
    shows_all: bool,
    total: Totals,
    /// The worst first.
    rows: Vec<Row>,
    /// The tasks that our values harmed, the worst first.
    harmed: Vec<(TaskKey, Account)>,
    trend: Trend,
}

struct Row {
    /// `None` for the jobs whose records name no owner, or no group.
    name: Option<String>,
    totals: Totals,
    num_tasks: usize,
    asks: Vec<TaskAsk>,
    /// Whether it has as many asks as it may, and tasks that were not looked at.
    is_cut_short: bool,
}

impl Usage {
    /// `None` if no job is in the ledger. `engine` holds the families of its jobs.
    pub fn new(ledger: Ledger, shows_all: bool, engine: EngineView, times: &TimeRequests) -> Option<Self> {
        let by = ledger.grouping();
        let mut tasks_by_name: HashMap<Option<&str>, BTreeMap<&TaskKey, Totals>> = HashMap::default();
        for (task, totals) in &ledger.tasks {
            let name = match by {
                Grouping::Owner => task.owner.as_deref(),
                Grouping::Group => task.group.as_deref(),
                Grouping::Task => Some(task.key.as_str()),
            };
            tasks_by_name.entry(name).or_default().entry(&task.key).or_default().merge(totals);
        }
        let max_asks = if shows_all { usize::MAX } else { LEAST_ASKS_A_ROW.max(MAX_ROWS / tasks_by_name.len().max(1)) };
        let adviser = Adviser::new(&ledger, engine, times);
        let named_tasks: Vec<_> = tasks_by_name.into_iter().collect();
        let mut rows: Vec<Row> =
            named_tasks.into_par_iter().map(|(name, tasks)| adviser.row(name, tasks, max_asks)).collect();
        rows.sort_by(|a, b| a.totals.worse_first(&b.totals).then_with(|| a.name.cmp(&b.name)));

        let total = Totals::sum(rows.iter().map(|row| &row.totals));
        let (harmed, trend) = (harm::harmed_tasks(&ledger), Trend::of(&ledger.days)?);
        Some(Self { scope: ledger.scope.clone(), by, shows_all, total, rows, harmed, trend })
    }
}
