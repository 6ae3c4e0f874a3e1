//! The report for programs and spreadsheets. What was not measured is null or empty, never 0.

use std::io::Write;

use anyhow::Result;
use serde_json::{Map, Value, json};

use super::totals::{Totals, unit_of};
use super::{Ask, Row, Usage};
use crate::model::resource::Resource;
use crate::model::update::time_of;
use crate::model::words::as_spreadsheet_text;
use crate::report::changes::{self, RESOURCES};
use crate::report::paste::{self, TimeRequests};

impl Usage {
    pub fn to_json(&self, time: &TimeRequests) -> Value {
        let with = |totals: &Totals, more: Value| {
            let fields = usage_fields(totals).into_iter().chain(outcome_fields(totals));
            Value::Object(fields.chain(more.as_object().cloned().unwrap_or_default()).collect())
        };
        let ask = |ask: &Ask| json!({ "task": ask.key, "change": changes::sentences(&ask.request), "submit": paste::Dialect::of(ask.key.system()).lines(&ask.key, &ask.request, time.of(&ask.key)) });
        let row = |row: &Row| {
            with(&row.totals, json!({ "name": row.name, "asks": row.asks.iter().map(ask).collect::<Value>() }))
        };
        let trend = self.trend.iter().map(|(first_day, totals)| {
            usage_fields(totals).into_iter().chain([("from".to_owned(), json!(first_day))]).collect::<Map<_, _>>()
        });
        json!({
            "by": self.by.to_string(),
            "from": self.total.period_s.map(|(first_s, _)| time_of(first_s.into())),
            "to": self.total.period_s.map(|(_, last_s)| time_of(last_s.into())),
            "total": with(&self.total, json!({})),
            "rows": self.rows.iter().map(row).collect::<Value>(),
            "trend_step": self.trend_step.to_string(),
            "trend": trend.collect::<Value>(),
        })
    }

    pub fn write_csv(&self, out: impl Write) -> Result<()> {
        let fields = |totals: &Totals| usage_fields(totals).into_iter().chain(outcome_fields(totals));
        let mut csv = csv::Writer::from_writer(out);
        let names = fields(&self.total).map(|(name, _)| name);
        csv.write_record([self.by.to_string()].into_iter().chain(names).chain(["ask".to_owned()]))?;
        for row in &self.rows {
            let name = as_spreadsheet_text(row.name.as_deref().unwrap_or_default());
            let figures =
                fields(&row.totals).map(|(_, value)| if value.is_null() { String::new() } else { value.to_string() });
            // A key starts with its system, so this is never a formula.
            let asks =
                row.asks.iter().filter_map(|ask| Some(format!("{}: {}", ask.key, changes::sentences(&ask.request)?)));
            csv.write_record([name].into_iter().chain(figures).chain([asks.collect::<Vec<_>>().join(" ")]))?;
        }
        Ok(csv.flush()?)
    }
}

fn usage_fields(totals: &Totals) -> Vec<(String, Value)> {
    let rounded = |value: f64| (value * 1000.0).round() / 1000.0;
    let mut fields =
        vec![("jobs".to_owned(), json!(totals.num_jobs)), ("core_hours".to_owned(), json!(rounded(totals.core_hours)))];
    for resource in RESOURCES {
        let (name, unit) = (<&str>::from(resource), unit_of(resource).to_lowercase().replace('-', "_"));
        let sums = totals.measured(resource).map(|sums| [sums.reserved, sums.used, sums.unused]);
        for (index, what) in ["reserved", "used", "unused"].into_iter().enumerate() {
            fields.push((format!("{name}_{what}_{unit}"), json!(sums.map(|sums| rounded(sums[index])))));
        }
    }
    fields
}

fn outcome_fields(totals: &Totals) -> [(String, Value); 6] {
    let counts = [
        ("failed", totals.num_failed),
        ("memory_killed", totals.num_killed[Resource::Memory]),
        ("time_killed", totals.num_killed[Resource::WallTime]),
        ("disk_killed", totals.num_killed[Resource::Disk]),
        ("held", totals.num_held),
        ("retried", totals.num_retried),
    ];
    counts.map(|(name, count)| (name.to_owned(), json!(count)))
}
