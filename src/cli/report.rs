use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use strum::VariantNames;

use super::output::Output;
use crate::config::Config;
use crate::engine::{Delivery, Engine};
use crate::files;
use crate::records::syntax::dates::{self, DateError, DateOrder};
use crate::report::paste::TimeRequests;
use crate::report::usage::{Grouping, Ledger, Scope, Usage};

const EXAMPLES: &str = "\
Examples:
  jobsizer report                                  On a schedd: its own history
  jobsizer report history --by group --since 2026-11-01 --csv groups.csv
  jobsizer report history --owner user1 --html user1.html";

/// Who reserves what and does not use it, and what to ask them to change
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Job records in any form; without any, the history of this machine's schedd
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// One row for each of these [default: owner; task for one owner, or where no record names an owner]
    #[arg(long, value_parser = PossibleValuesParser::new(Grouping::VARIANTS).try_map(|name| name.parse::<Grouping>()))]
    by: Option<Grouping>,
    /// Only this owner's jobs, so that the report can be sent to them
    #[arg(long, value_name = "NAME")]
    owner: Option<String>,
    /// Only this accounting group's jobs
    #[arg(long, value_name = "NAME")]
    group: Option<String>,
    /// Only jobs that ended on this day (UTC), at this time, or later
    #[arg(long, value_name = "DATE")]
    since: Option<String>,
    /// Only jobs that ended on this day (UTC) or earlier, or before this time
    #[arg(long, value_name = "DATE")]
    until: Option<String>,
    /// Every row, and every task that should change, in place of those that matter most
    #[arg(long)]
    all: bool,
    /// Write one self-contained page, with plots
    #[arg(long, value_name = "OUT.html")]
    html: Option<PathBuf>,
    /// Write every row, for a spreadsheet
    #[arg(long, value_name = "OUT.csv")]
    csv: Option<PathBuf>,
    /// One JSON object, in place of the text
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self, mut config: Config) -> Result<()> {
        let scope = self.scope(config.records.date_order)?;
        let inputs = if self.files.is_empty() { schedd_history()? } else { self.files.clone() };
        let [html, csv] = Output::open_all([&self.html, &self.csv], &inputs, &config)?;

        // A report covers the whole history, whatever age the service forgets at.
        config.window.max_age = None;
        let (mut engine, mut ledger) =
            (Engine::whole(&config.engine()).without_sums(), Ledger::new(scope.clone(), self.by, config.window));
        let mut time = TimeRequests::new(&config.records)?;
        let summary = files::observe(&inputs, &config.reader()?, |observation| {
            // The engine keeps only the families. Every job shows how far the history goes, whoever's it is.
            let is_in_scope = scope.contains(observation);
            let families = observation.filings().skip(1).filter(|_| is_in_scope);
            engine.observe_job(&observation.sample, families, Delivery::Replayed);
            if !is_in_scope {
                return Ok(false);
            }
            time.note(observation);
            Ok(ledger.add(observation))
        })?;
        summary.finish()?;
        let usage = Usage::new(ledger, self.all, engine.view(), &time)
            .context("no job has ended in that period, or for that owner or group")?;

        let document = usage.document(&super::reading_in_words(&summary));
        if let Some(output) = html {
            output.write_text(&document.to_page())?;
        }
        if let Some(output) = csv {
            output.write(|out| usage.write_csv(out))?;
        }
        if self.json { super::print(usage.to_json()) } else { super::print(document) }
    }

    fn scope(&self, order: DateOrder) -> Result<Scope> {
        let since_s = self.since.as_deref().map(|text| epoch_s("--since", text, order)).transpose()?;
        let until_s = self.until.as_deref().map(|text| end_of("--until", text, order)).transpose()?;
        ensure!(until_s.is_none() || since_s < until_s, "--since is later than --until");
        Ok(Scope { owner: self.owner.clone(), group: self.group.clone(), since_s, until_s })
    }
}

fn epoch_s(flag: &str, text: &str, order: DateOrder) -> Result<i64> {
    /// 1973. A smaller number, such as a year alone, is no time since 1970.
    const EARLIEST_EPOCH_S: f64 = 1e8;
    match dates::to_epoch_s(text, order) {
        Ok(epoch_s) if epoch_s >= EARLIEST_EPOCH_S => Ok(epoch_s as i64),
        Err(DateError::Ambiguous) => bail!("{flag} {text} reads two ways; write it as year-month-day"),
        _ => bail!("{flag} {text:?} is not a date such as 2026-11-30"),
    }
}

/// A day without a time lasts to its end.
fn end_of(flag: &str, text: &str, order: DateOrder) -> Result<i64> {
    const DAY_S: i64 = 86_400;
    let start_s = epoch_s(flag, text, order)?;
    Ok(if start_s % DAY_S == 0 && !text.contains(':') { start_s + DAY_S } else { start_s })
}

/// The schedd's history file, and those that it has rotated.
pub(super) fn schedd_history() -> Result<Vec<PathBuf>> {
    const REMEDY: &str = "name the files, or use `condor_history -long | jobsizer COMMAND -`";
    let output = Command::new("condor_config_val").arg("HISTORY").output();
    let output =
        output.with_context(|| format!("no FILE is named, and HTCondor's tools are not on the PATH; {REMEDY}"))?;
    let current = String::from_utf8_lossy(&output.stdout).trim().to_owned();
    let folder = Path::new(&current).parent().filter(|_| output.status.success());
    let entries = folder.and_then(|folder| folder.read_dir().ok()).into_iter().flatten().flatten();
    let is_history = |path: &PathBuf| {
        let suffix = path.to_str().and_then(|path| path.strip_prefix(&current));
        let is_rotation =
            |suffix: &str| suffix.strip_prefix('.').is_some_and(|time| time.starts_with(|c: char| c.is_ascii_digit()));
        suffix.is_some_and(|suffix| suffix.is_empty() || is_rotation(suffix))
    };
    let mut paths: Vec<PathBuf> = entries.map(|entry| entry.path()).filter(is_history).collect();
    ensure!(
        !paths.is_empty(),
        "no FILE is named, and this machine has no schedd's history (HISTORY is {current:?}); {REMEDY}"
    );
    paths.sort();
    Ok(paths)
}
