//! The report for programs and spreadsheets. What was not measured is null or empty, never 0.

use std::io::Write;

use anyhow::Result;
use serde_json::{Map, Value, json};

use super::asks::TaskAsk;
use super::totals::Totals;
use super::{Row, Usage};
use crate::account::{Account, Reservation};
use crate::model::resource::Resource;
use crate::model::task::TaskKey;
use crate::model::update::time_of;
use crate::model::words::as_spreadsheet_text;
use crate::report::changes::RESOURCES;

impl Usage {
    pub fn to_json(&self) -> Value {
        let with = |totals: &Totals, more: Value| {
            let fields =
                usage_fields(totals).into_iter().chain(outcome_fields(totals)).chain(self.later_fields(totals));
            Value::Object(fields.chain(more.as_object().cloned().unwrap_or_default()).collect())
        };
        let row = |row: &Row| {
            with(
                &row.totals,
                json!({ "name": row.name, "tasks": row.num_tasks, "asks": row.asks.iter().map(ask_as_json).collect::<Value>() }),
            )
        };
        let trend = self.trend.periods.iter().map(|period| {
            usage_fields(&period.totals)
                .into_iter()
                .chain(self.gpu_fields(&period.totals))
                .chain([("from".to_owned(), json!(period.first_day))])
                .collect::<Map<_, _>>()
        });
        let harmed = |(key, account): &(TaskKey, Account)| {
            Value::Object(account_fields(account).into_iter().chain([("task".to_owned(), json!(key))]).collect())
        };
        json!({
            "by": self.by.to_string(),
            "from": self.total.period_s.map(|(first_s, _)| time_of(first_s.into())),
            "to": self.total.period_s.map(|(_, last_s)| time_of(last_s.into())),
            "total": with(&self.total, json!({})),
            "rows": self.rows.iter().map(row).collect::<Value>(),
            "harmed_tasks": self.harmed.iter().map(harmed).collect::<Value>(),
            "trend_step": self.trend.step.to_string(),
            "trend": trend.collect::<Value>(),
        })
    }

    pub fn write_csv(&self, out: impl Write) -> Result<()> {
        let fields = |totals: &Totals| usage_fields(totals).into_iter().chain(outcome_fields(totals));
        let mut csv = csv::Writer::from_writer(out);
        let names = fields(&self.total).map(|(name, _)| name);
        // Columns are only ever added at the end, so that a spreadsheet's formulas keep their places.
        let later_names = self.later_fields(&self.total).map(|(name, _)| name);
        csv.write_record([self.by.to_string()].into_iter().chain(names).chain(["ask".to_owned()]).chain(later_names))?;
        for row in &self.rows {
            let name = as_spreadsheet_text(row.name.as_deref().unwrap_or_default());
            let cell = |(_, value): (String, Value)| if value.is_null() { String::new() } else { value.to_string() };
            let (figures, later) = (fields(&row.totals).map(cell), self.later_fields(&row.totals).map(cell));
            // A key starts with its system, so this is never a formula.
            let asks = row.asks.iter().map(|task| format!("{}: {}", task.key, in_words(task)));
            csv.write_record(
                [name].into_iter().chain(figures).chain([asks.collect::<Vec<_>>().join(" ")]).chain(later),
            )?;
        }
        Ok(csv.flush()?)
    }

    fn later_fields(&self, totals: &Totals) -> impl Iterator<Item = (String, Value)> {
        account_fields(&totals.account).into_iter().chain(self.gpu_fields(totals))
    }

    /// Only in a report on jobs of which some had GPUs. The reserved hours count those that are not measured too.
    fn gpu_fields(&self, totals: &Totals) -> Vec<(String, Value)> {
        if self.total.gpu_hours == 0.0 {
            return Vec::new();
        }
        let measured = totals.measured(Resource::Gpus);
        let hours = [
            ("reserved", Some(totals.gpu_hours)),
            ("used", measured.map(|sums| sums.used)),
            ("unused", measured.map(|sums| sums.unused)),
        ];
        hours.map(|(what, hours)| (format!("gpus_{what}_gpu_hours"), json!(hours.map(rounded)))).into()
    }
}

fn in_words(task: &TaskAsk) -> String {
    let by_input = task.ask.by_input.iter().map(|item| format!("{item}."));
    task.ask.paragraphs.iter().cloned().chain(by_input).collect::<Vec<_>>().join(" ")
}

/// `submit` is empty for a task that is only explained.
fn ask_as_json(task: &TaskAsk) -> Value {
    json!({ "task": task.key, "change": in_words(task), "submit": task.ask.lines })
}

fn rounded(value: f64) -> f64 {
    (value * 1000.0).round() / 1000.0
}

fn account_fields(account: &Account) -> [(String, Value); 13] {
    let fields = [
        ("edited", json!(account.edited)),
        ("memory_freed_gb_hours", json!(rounded(account.memory_freed_gb_hours()))),
        ("wall_time_given_back_hours", json!(rounded(account.wall_given_back_hours))),
        ("starts_lost", json!(account.starts_lost)),
        ("core_hours_lost", json!(rounded(account.core_hours_lost))),
        ("harmed", json!(account.harmed)),
        ("edited_rerun", json!(account.rerun)),
        ("edited_rescued", json!(account.rescued)),
        ("edited_evicted", json!(account.evicted)),
        ("edited_killed", json!(account.killed)),
        ("edited_held", json!(account.held)),
        ("edited_failed", json!(account.failed)),
        ("edited_climbed", json!(account.climbed)),
    ];
    fields.map(|(name, value)| (name.to_owned(), value))
}

fn usage_fields(totals: &Totals) -> Vec<(String, Value)> {
    let mut fields =
        vec![("jobs".to_owned(), json!(totals.num_jobs)), ("core_hours".to_owned(), json!(rounded(totals.core_hours)))];
    for resource in RESOURCES.into_iter().filter(|resource| *resource != Resource::Gpus) {
        let (name, unit) = (<&str>::from(resource), Reservation::unit_of(resource).to_lowercase().replace('-', "_"));
        let sums = totals.measured(resource).map(|sums| [sums.reserved, sums.used, sums.unused]);
        for (index, what) in ["reserved", "used", "unused"].into_iter().enumerate() {
            fields.push((format!("{name}_{what}_{unit}"), json!(sums.map(|sums| rounded(sums[index])))));
        }
    }
    fields
}

fn outcome_fields(totals: &Totals) -> [(String, Value); 6] {
    let stops = &totals.stops;
    let counts = [
        ("failed", totals.num_failed),
        ("memory_killed", stops.killed[Resource::Memory] as usize),
        ("time_killed", stops.killed[Resource::WallTime] as usize),
        ("disk_killed", stops.killed[Resource::Disk] as usize),
        ("held", stops.num_held()),
        ("retried", stops.retried as usize),
    ];
    counts.map(|(name, count)| (name.to_owned(), json!(count)))
}
