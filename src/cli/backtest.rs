use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};
use strum::IntoEnumIterator;

use crate::backtest::{self, History};
use crate::config::Config;
use crate::engine::settings::EngineSettings;
use crate::policy::settings::PolicyName;
use crate::report::task::TaskReport;
use crate::{files, report};

const NUM_TASKS_SHOWN: usize = 10;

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
        // The history is replayed as of its own time, so a window's age counts from the task's clock.
        let (mut history, mut ageless) = (History::default(), config.clone());
        ageless.window.max_age = None;
        let summary = files::observe(&self.files, &ageless.reader()?, |observation| history.add(observation))?;
        if summary.num_used() == 0 {
            return summary.finish();
        }

        let settings_for = |name| EngineSettings { policies: config.policy.named(name), ..config.engine() };
        let (settings, chosen) = (settings_for(self.policy), self.policy.unwrap_or(config.policy.pool().name));
        let (as_requested, as_advised) = (history.replay(None, false), history.replay(Some(&settings), !self.no_retry));
        let mut rows =
            vec![backtest::score("as requested", &as_requested), backtest::score(chosen.into(), &as_advised)];
        for name in PolicyName::iter().filter(|name| self.policy.is_none() && *name != chosen) {
            rows.push(backtest::score(name.into(), &history.replay(Some(&settings_for(Some(name))), !self.no_retry)));
        }
        let gains = backtest::largest_gains(&as_requested, &as_advised, NUM_TASKS_SHOWN);

        let create = |path: &PathBuf| File::create(path).with_context(|| path.display().to_string());
        if let Some(path) = &self.decisions {
            backtest::write_decisions(&as_advised, create(path)?)?;
        }
        if let Some(path) = &self.html {
            let tasks: Vec<TaskReport> =
                gains.iter().map(|gain| TaskReport::new(&history.task(&gain.key, &settings))).collect();
            create(path)?.write_all(report::backtest::page(&rows, &gains, &tasks).into_string().as_bytes())?;
        }
        match self.json {
            true => rows.iter().try_for_each(|row| super::print(serde_json::to_string(row)?))?,
            false => super::print(report::backtest::text(&rows, &gains))?,
        }
        summary.finish()
    }
}
