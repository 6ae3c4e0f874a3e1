//! The schedd agent: reconciles idle jobs with the advice. `docs/agent.md` is its manual.
//!
//! It keeps no state of its own. Each sweep works out what every job should look like from the
//! job's originals and the advice, and writes the difference.

mod ad;
pub mod book;
mod constraint;
pub mod job_router;
pub mod ledger;
pub mod limits;
mod metrics;
pub mod plan;
mod queue;
mod report;
pub mod schedd;
pub mod sizing;
mod source;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result};
use axum::Router;

use self::book::Book;
use self::metrics::Metrics;
use self::plan::{Edit, Plan, Planner, Purpose, Site};
use self::queue::JobId;
pub use self::report::Tally;
use self::source::Source;
use crate::config::Config;
use crate::records::Reader;
use crate::records::attr::Attr;
use crate::runtime::clock;
use crate::runtime::http::Port;
use crate::runtime::stop::Stop;

/// Bounds on following what policies read. A job whose policy needs more is taken to read everything.
const MAX_QUERIES: usize = 5;
const MAX_POLICY_ATTRIBUTES: usize = 500;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Mode {
    /// Show what would change
    DryRun,
    /// Mark jobs with their advice, and leave their requests as submitted
    Tag,
    /// Edit the requests
    Edit,
}

pub struct Agent<'c> {
    config: &'c Config,
    mode: Mode,
    reader: Reader,
    stop: Stop,
    metrics: Arc<Metrics>,
    /// Remembered so that, as a rule, one query is enough.
    policy_attributes: BTreeSet<String>,
    /// What the last sweep said that still holds, and need not be said again.
    said: BTreeSet<String>,
}

impl<'c> Agent<'c> {
    pub fn new(config: &'c Config, mode: Mode, stop: Stop) -> Result<Self> {
        let (reader, metrics) = (Reader::new(&config.records, None)?, Arc::new(Metrics::new()?));
        Ok(Self { config, mode, reader, stop, metrics, policy_attributes: BTreeSet::new(), said: BTreeSet::new() })
    }

    /// Sweeps on news and on a timer, until it is asked to stop.
    pub fn run(&mut self, updates: Option<PathBuf>) -> Result<()> {
        let config = &self.config.apply;
        let mut has_news = updates.is_some();
        let mut source = Source::open(self.config, updates)?;
        self.serve()?;
        let mut last_sweep: Option<Instant> = None;
        let started = Instant::now();
        while !self.stop.is_requested() {
            let is_due = match last_sweep {
                // Without Kafka there is no news, and there may be expired advice to undo.
                None => has_news || started.elapsed() >= config.min_interval.min(config.interval),
                Some(last) => last.elapsed() >= config.interval || (has_news && last.elapsed() >= config.min_interval),
            };
            if is_due {
                self.sweep_and_count(source.book());
                (last_sweep, has_news) = (Some(Instant::now()), false);
            }
            has_news |= source.wait(&self.stop);
        }
        Ok(())
    }

    pub fn sweep(&mut self, book: &Book) -> Result<Tally> {
        let site = if book.in_force(clock::now_s()).next().is_some() { schedd::site()? } else { Site::default() };
        let plan = self.plan(&format!("JobStatus == {}", plan::IDLE), book, &site)?;
        self.carry_out(&plan)
    }

    /// Held jobs too: once the agent is stopped, nothing would restore them on release.
    pub fn undo(&mut self) -> Result<Tally> {
        let mut nothing = Book::default();
        nothing.is_complete = true;
        let constraint = format!("{} =!= undefined && JobStatus != 3 && JobStatus != 4", ledger::REVISION);
        let plan = self.plan(&constraint, &nothing, &Site::default())?;
        self.carry_out(&plan)
    }

    fn serve(&self) -> Result<()> {
        let address = &self.config.apply.listen;
        if address.is_empty() {
            return Ok(());
        }
        let metrics = self.metrics.clone();
        Port::open(address, "apply.listen")?.serve(Router::new(), move || metrics.catalogue.to_text())
    }

    /// A schedd that is restarting is no reason to stop.
    fn sweep_and_count(&mut self, book: &Book) {
        let start = Instant::now();
        let result = self.sweep(book);
        match &result {
            Ok(tally) if !tally.is_dry_run && tally.edited + tally.restored + tally.refused > 0 => {
                tracing::info!("{tally}")
            }
            Ok(tally) => tracing::debug!("{tally}"),
            Err(error) => tracing::warn!("sweep failed: {error:#}"),
        }
        if result.is_ok() {
            self.metrics.last_sweep.set(clock::now_s());
        }
        self.metrics.sweep_duration.set(start.elapsed().as_secs_f64());
        let is_ok = result.is_ok_and(|tally| tally.refused == 0);
        self.metrics.sweeps.with_label_values(&[if is_ok { "ok" } else { "failed" }]).inc();
    }

    fn plan(&mut self, constraint: &str, book: &Book, site: &Site) -> Result<Plan> {
        let may_share = !self.reader.naming_attributes().any(|name| queue::NUMBERS.map(Attr::name).contains(&name));
        let mut num_queries = 0;
        loop {
            let fetched = &plan::attributes(&self.reader) | &self.policy_attributes;
            let queue = queue::parse(&schedd::query(constraint, fetched.iter().map(String::as_str))?, may_share)
                .context("condor_q")?;
            num_queries += 1;
            let (config, now_s) = (&self.config.apply, clock::now_s());
            let planner =
                Planner { config, mode: self.mode, reader: &self.reader, book, site, fetched: &fetched, now_s };
            let plan = planner.plan(&queue);
            self.policy_attributes = plan.policy_attributes.iter().take(MAX_POLICY_ATTRIBUTES).cloned().collect();
            if self.policy_attributes.is_subset(&fetched) || num_queries == MAX_QUERIES {
                self.metrics.describe(book, &plan, now_s);
                return Ok(plan);
            }
        }
    }

    fn carry_out(&mut self, plan: &Plan) -> Result<Tally> {
        let is_dry_run = self.mode == Mode::DryRun;
        let mut tally = Tally { is_dry_run, seen: plan.num_jobs, running: plan.num_running, ..Tally::default() };
        let mut lasting = report::note_lines(plan);
        for (edit, tasks) in &plan.edits {
            let lines = tasks.iter().map(|(task, jobs)| report::edit_line(task, jobs.len(), edit));
            let mut jobs: Vec<JobId> = tasks.values().flatten().copied().collect();
            jobs.sort_unstable();
            let num_done = if is_dry_run { jobs.len() } else { self.edit(edit, &jobs, &mut tally)? };
            *(if edit.purpose == Purpose::Restore { &mut tally.restored } else { &mut tally.edited }) += num_done;
            if is_dry_run {
                lasting.extend(lines);
            } else if num_done > 0 {
                lines.for_each(say);
            }
        }
        lasting.difference(&self.said).for_each(say);
        self.said = lasting;
        Ok(tally)
    }

    /// Returns the number of jobs that were changed.
    fn edit(&self, edit: &Edit, jobs: &[JobId], tally: &mut Tally) -> Result<usize> {
        let (config, metrics) = (&self.config.apply, &self.metrics);
        let mut num_done = 0;
        for jobs in jobs.chunks(config.max_jobs_per_edit) {
            if !self.stop.sleep(config.pause) {
                break;
            }
            let outcome = schedd::edit(&constraint::of(edit, jobs), &edit.changes, jobs.len())?;
            if outcome.num_refused > 0 && tally.refused == 0 {
                tracing::warn!(
                    jobs = outcome.num_refused,
                    said = outcome.complaint,
                    "the schedd refused an edit; the agent must run as the jobs' owner or a queue super user"
                );
            }
            let num_missed = jobs.len().saturating_sub(outcome.num_edited + outcome.num_refused);
            let done = if edit.purpose == Purpose::Restore { &metrics.restored } else { &metrics.edited };
            done.inc_by(outcome.num_edited as u64);
            metrics.refused.inc_by(outcome.num_refused as u64);
            metrics.missed.inc_by(num_missed as u64);
            num_done += outcome.num_edited;
            tally.refused += outcome.num_refused;
            tally.missed += num_missed;
        }
        Ok(num_done)
    }
}

/// A reader that has gone must not end an undo half-way, so a failure to print is ignored.
fn say(line: impl std::fmt::Display) {
    let _ = writeln!(io::stdout(), "{line}");
}
