//! The schedd agent: reconciles idle jobs with the advice.
//!
//! It keeps no state of its own. Each sweep works out what every job should look like from the
//! job's originals and the advice, and writes the difference.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result};

use super::metrics::Metrics;
use super::queue::{self, JobId};
use super::report::{self, Tally};
use super::sweep::{self, Edit, Purpose, Site, Sweep, Sweeper};
use super::{constraint, ledger, schedd};
use crate::apply::advice::{AdviceSource, KnownAdvice};
use crate::apply::settings::{ApplyConfig, Mode};
use crate::records::Reader;
use crate::records::attr::Attr;
use crate::runtime::clock;
use crate::runtime::stop::Stop;

/// Bounds on following what policies read. A job whose policy needs more is taken to read everything.
const MAX_QUERIES: usize = 5;
const MAX_POLICY_ATTRIBUTES: usize = 500;

pub struct Agent {
    config: ApplyConfig,
    mode: Mode,
    reader: Reader,
    stop: Stop,
    metrics: Arc<Metrics>,
    /// Remembered so that, as a rule, one query is enough.
    policy_attributes: BTreeSet<String>,
    /// What the last sweep said that still holds, and need not be said again.
    said: BTreeSet<String>,
}

impl Agent {
    /// `reader` must name tasks as the source of the advice does.
    pub fn new(config: ApplyConfig, reader: Reader, mode: Mode, stop: Stop) -> Result<Self> {
        let metrics = Arc::new(Metrics::new()?);
        Ok(Self { config, mode, reader, stop, metrics, policy_attributes: BTreeSet::new(), said: BTreeSet::new() })
    }

    /// Gives the agent's metrics as text, on any thread.
    pub fn metrics_page(&self) -> impl Fn() -> String + Clone + Send + Sync + use<> {
        let metrics = self.metrics.clone();
        move || metrics.catalogue.to_text()
    }

    /// Sweeps on news and on a timer, until it is asked to stop.
    pub fn run(&mut self, source: &mut dyn AdviceSource) {
        let config = self.config.clone();
        let mut has_news = false;
        let mut last_sweep: Option<Instant> = None;
        let started = Instant::now();
        while !self.stop.is_requested() {
            let is_due = match last_sweep {
                // Without Kafka there is no news, and there may be expired advice to undo.
                None => has_news || started.elapsed() >= config.min_interval.min(config.interval),
                Some(last) => last.elapsed() >= config.interval || (has_news && last.elapsed() >= config.min_interval),
            };
            if is_due {
                self.sweep_and_count(source.current());
                (last_sweep, has_news) = (Some(Instant::now()), false);
            }
            has_news |= source.wait_for_news(&self.stop);
        }
    }

    pub fn sweep(&mut self, advice: &KnownAdvice) -> Result<Tally> {
        let site = if advice.in_force(clock::now_s()).next().is_some() { schedd::site()? } else { Site::default() };
        let plan = self.plan(&format!("JobStatus == {}", sweep::IDLE), advice, &site)?;
        self.carry_out(&plan)
    }

    /// Held jobs too: once the agent is stopped, nothing would restore them on release.
    pub fn undo(&mut self) -> Result<Tally> {
        let constraint = format!("{} =!= undefined && JobStatus != 3 && JobStatus != 4", ledger::REVISION);
        let plan = self.plan(&constraint, &KnownAdvice::complete_and_empty(), &Site::default())?;
        self.carry_out(&plan)
    }

    /// A schedd that is restarting is no reason to stop.
    fn sweep_and_count(&mut self, advice: &KnownAdvice) {
        let start = Instant::now();
        let result = self.sweep(advice);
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

    fn plan(&mut self, constraint: &str, advice: &KnownAdvice, site: &Site) -> Result<Sweep> {
        let may_share = !self.reader.naming_attributes().any(|name| queue::NUMBERS.map(Attr::name).contains(&name));
        let mut num_queries = 0;
        loop {
            let fetched = &sweep::attributes(&self.reader) | &self.policy_attributes;
            let queue = queue::parse(&schedd::query(constraint, fetched.iter().map(String::as_str))?, may_share)
                .context("condor_q")?;
            num_queries += 1;
            let (config, now_s) = (&self.config, clock::now_s());
            let sweeper =
                Sweeper { config, mode: self.mode, reader: &self.reader, advice, site, fetched: &fetched, now_s };
            let plan = sweeper.plan(&queue);
            self.policy_attributes = plan.policy_attributes.iter().take(MAX_POLICY_ATTRIBUTES).cloned().collect();
            if self.policy_attributes.is_subset(&fetched) || num_queries == MAX_QUERIES {
                self.metrics.describe(advice, &plan, now_s);
                return Ok(plan);
            }
        }
    }

    fn carry_out(&mut self, plan: &Sweep) -> Result<Tally> {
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
        let (config, metrics) = (&self.config, &self.metrics);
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
