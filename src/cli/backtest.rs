use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use serde_json::Value;
use strum::IntoEnumIterator;

use super::output::Output;
use crate::backtest::effects::{self, Census, Effect};
use crate::backtest::{self, Collector};
use crate::config::Config;
use crate::engine::settings::EngineSettings;
use crate::files;
use crate::files::summary::Summary;
use crate::policy::settings::PolicyName;
use crate::report::backtest::Backtest;
use crate::report::task::TaskReport;
use crate::report::wording;
use crate::runtime::memory::MemoryLimit;

/// Replays your history, and scores each policy against what the jobs really used
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  jobsizer backtest history --html report.html\n  jobsizer backtest jobs.csv.gz --policy auto --no-retry"
)]
pub struct Args {
    /// Job records in any form
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Score this policy alone
    #[arg(long, value_name = "NAME", value_parser = super::policy_name())]
    policy: Option<PolicyName>,
    /// Score the single request in place of the ladder, for pools where a memory kill is final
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
}

impl Args {
    pub fn run(self, config: &Config) -> Result<()> {
        let [decisions, html] = Output::open_all([&self.decisions, &self.html], &self.files, config)?;
        let mut collector = Collector::new(decisions.is_some());
        let summary = collect(&mut collector, &self.files, config)?;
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
        let result = Backtest {
            files: self.files.iter().map(|path| name_of(path)).collect(),
            reading: super::reading_in_words(&summary),
            num_rejected: summary.num_rejected(),
            policy: chosen,
            is_retried: !self.no_retry,
            overrides: overrides(config)?,
            census: Census::of(&as_requested),
            tasks: effects::by_task(&as_requested, &as_advised),
            total,
            rules,
        };

        if let Some(output) = decisions {
            output.write(|out| backtest::write_decisions(&as_advised, out))?;
        }
        if let Some(output) = html {
            output.write_text(
                &result.document_with_plots(|key| TaskReport::new(&history.task(key, &settings), |_| None)).to_page(),
            )?;
        }
        if self.json {
            let rules = result.rules.iter().map(|(name, tally)| backtest::score(name.into(), tally));
            for row in [backtest::score("as requested", &result.total.before)].into_iter().chain(rules) {
                super::print(serde_json::to_string(&row)?)?;
            }
        } else {
            super::print(result.document())?;
        }
        summary.finish()
    }
}

/// Stops at the first record that there would be no memory to replay.
fn collect(collector: &mut Collector, paths: &[PathBuf], config: &Config) -> Result<Summary> {
    // The history is replayed as of its own time, so a window's age counts from the task's clock.
    let mut ageless = config.clone();
    ageless.window.max_age = None;
    let limit = MemoryLimit::tightest();
    files::observe(paths, &ageless.reader()?, |observation| {
        let is_repeat = collector.add(observation);
        if let Some(limit) = limit.filter(|limit| collector.bytes_needed() > limit.bytes) {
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
    Ok(found)
}
