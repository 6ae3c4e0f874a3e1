use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use serde_json::Value;
use strum::IntoEnumIterator;

use super::backtest_pool::PoolArgs;
use super::output::Output;
use crate::backtest::effects::{self, Census, Effect};
use crate::backtest::pool::Forecast;
use crate::backtest::score::Tally;
use crate::backtest::{self, Collector, Row};
use crate::config::Config;
use crate::engine::Engine;
use crate::engine::settings::EngineSettings;
use crate::files;
use crate::files::summary::Summary;
use crate::model::task::TaskKey;
use crate::policy::Trail;
use crate::policy::settings::PolicyName;
use crate::report::backtest::Backtest;
use crate::report::task::TaskReport;
use crate::report::wording;
use crate::runtime::memory::MemoryLimit;

/// The agent's settings that a replay follows.
const APPLY_KEYS: [&str; 6] = [
    "rerun_in_place",
    "time_limit_margin_percent",
    "min_wall_minutes",
    "max_wall_minutes",
    "min_memory_mb",
    "max_memory_mb",
];

/// Replays your history, and scores each policy against what the jobs really used
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  jobsizer backtest history --html report.html\n  jobsizer backtest history --machines 40 --machine-cores 32 --machine-memory-mb 64000\n  jobsizer backtest jobs.csv.gz --policy auto --no-retry"
)]
pub struct Args {
    /// Job records in any form
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Score this policy alone
    #[arg(long, value_name = "NAME", value_parser = super::policy_name())]
    policy: Option<PolicyName>,
    /// Score the single request in place of the ladder, as where a memory kill is final and apply.lower_final_limits is on
    #[arg(long)]
    no_retry: bool,
    /// Write the advice in force when each job started, under --policy or the configured one
    #[arg(long, value_name = "OUT.csv")]
    decisions: Option<PathBuf>,
    /// Write one self-contained page, with plots
    #[arg(long, value_name = "OUT.html")]
    html: Option<PathBuf>,
    /// One policy's scores a line, in place of the tables
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    pool: PoolArgs,
}

impl Args {
    pub fn run(self, config: &Config) -> Result<()> {
        let inputs: Vec<PathBuf> = self.files.iter().chain(&self.pool.pool).cloned().collect();
        let [decisions, html] = Output::open_all([&self.decisions, &self.html], &inputs, config)?;
        let pool = self.pool.pool()?;
        let mut collector = Collector::new(decisions.is_some());
        let summary = collect(&mut collector, &self.files, pool.is_some(), config)?;
        if summary.num_used() == 0 {
            return summary.finish();
        }
        let history = collector.finish();

        let settings_for = |name| EngineSettings { policies: config.policy.named(name), ..config.engine() };
        let (settings, chosen) = (settings_for(self.policy), self.policy.unwrap_or(config.policy.pool().name));
        let (as_requested, as_advised) = (history.replay(None, false), history.replay(Some(&settings), !self.no_retry));
        let total = Effect::of_all(&as_requested, &as_advised);
        let mut rules = vec![(chosen, total.after)];
        for name in PolicyName::iter().filter(|name| self.policy.is_none() && *name != chosen) {
            rules.push((name, backtest::tally(&history.replay(Some(&settings_for(Some(name))), !self.no_retry))));
        }
        let policies: Vec<_> = rules
            .iter()
            .map(|(name, _)| (*name, settings_for(if *name == chosen { self.policy } else { Some(*name) })))
            .collect();
        let result = Backtest {
            files: self.files.iter().map(|path| name_of(path)).collect(),
            reading: super::reading_in_words(&summary),
            num_rejected: summary.num_rejected(),
            policy: chosen,
            is_retried: !self.no_retry,
            overrides: overrides(config)?,
            census: Census::of(&as_requested),
            tasks: effects::by_task(&as_requested, &as_advised),
            left_alone: effects::left_alone(&as_advised),
            total,
            rules,
            forecast: pool.map(|pool| Forecast::of(&history, pool, &policies, !self.no_retry)),
        };

        if let Some(output) = decisions {
            output.write(|out| backtest::write_decisions(&as_advised, out))?;
        }
        if let Some(output) = html {
            let report_of = |key: &TaskKey| task_report(&history.engine_with(key, &settings), key, !self.no_retry);
            output.write_text(&result.document_with_plots(report_of).to_page())?;
        }
        if self.json {
            for row in json_rows(&result) {
                super::print(serde_json::to_string(&row)?)?;
            }
        } else {
            super::print(result.document())?;
        }
        summary.finish()
    }
}

fn task_report(engine: &Engine, key: &TaskKey, is_retried: bool) -> TaskReport {
    let copy_of = |key: &TaskKey| engine.view().task(key, None).found();
    let task = copy_of(key).expect("the task has been observed");
    let update_of = |family: &TaskKey| Some(copy_of(family)?.assess(&mut Trail::default()).update);
    TaskReport::as_replayed(&task, update_of, &backtest::rules_when_switched_on(task.rules()), is_retried)
}

/// The line for perfect requests is only a yardstick for the forecast, and has no other scores.
fn json_rows(result: &Backtest) -> Vec<Row> {
    let forecast = result.forecast.as_ref();
    let mut rows = vec![backtest::score("as requested", &result.total.before, forecast.map(|it| it.as_requested))];
    for (index, (name, tally)) in result.rules.iter().enumerate() {
        rows.push(backtest::score(name.into(), tally, forecast.map(|it| it.policies[index].1)));
    }
    rows.extend(forecast.map(|it| backtest::score("perfect", &Tally::default(), Some(it.perfect))));
    rows
}

/// Stops at the first record that there would be no memory to replay.
fn collect(collector: &mut Collector, paths: &[PathBuf], has_pool: bool, config: &Config) -> Result<Summary> {
    // The history is replayed as of its own time, so a window's age counts from the task's clock.
    let mut ageless = config.clone();
    ageless.window.max_age = None;
    let limit = MemoryLimit::tightest();
    files::observe(paths, &ageless.reader()?, |observation| {
        let is_repeat = collector.add(observation);
        if let Some(limit) = limit.filter(|limit| collector.bytes_needed(has_pool) > limit.bytes) {
            bail!(
                "the history is too long for {limit}, which is enough for its first {}; \
                 split it by owner or by date, or allow more memory",
                wording::count(collector.num_records() - 1, "record")
            );
        }
        Ok(is_repeat)
    })
}

fn name_of(path: &Path) -> String {
    match path.file_name().unwrap_or(path.as_os_str()).to_string_lossy() {
        name if name == "-" => "Standard input".into(),
        name => name.into(),
    }
}

/// The settings that bear on advice and differ from their defaults, as `key = value`.
fn overrides(config: &Config) -> Result<Vec<String>> {
    fn collect(key: &str, value: &Value, default: &Value, found: &mut Vec<String>) {
        match value.as_object() {
            _ if value == default => {}
            Some(table) => {
                table.iter().for_each(|(name, value)| collect(&format!("{key}.{name}"), value, &default[name], found))
            }
            None => found.push(format!("{key} = {value}")),
        }
    }
    let (values, defaults, mut found) =
        (serde_json::to_value(config)?, serde_json::to_value(Config::default())?, Vec::new());
    for section in ["records", "window", "policy"] {
        collect(section, &values[section], &defaults[section], &mut found);
    }
    for key in APPLY_KEYS {
        collect(&format!("apply.{key}"), &values["apply"][key], &defaults["apply"][key], &mut found);
    }
    Ok(found)
}
