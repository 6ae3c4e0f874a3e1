//! The schedd agent: rescues the jobs that its values stopped, and reconciles idle jobs with the advice.
//!
//! All that it needs to undo or mend is on the jobs. Each sweep works out what every job should look
//! like from the job's originals and the advice, and writes the difference.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::edit::{Edit, HELD, IDLE, Purpose};
use super::editor::Editor;
use super::findings::Findings;
use super::ledger::{self, APPLIED, RESCUED_AT, RESCUED_HOLD};
use super::metrics::Metrics;
use super::queue::{self, JobId};
use super::report::{self, Tally, Voice};
use super::schedd::Tools;
use super::site::Site;
use super::sweep::{self, Scope, Sweeper};
use super::watch::{REST_FACTOR, Watch};
use crate::apply::advice::{AdviceSource, KnownAdvice};
use crate::apply::rescues::Rescues;
use crate::apply::settings::{ApplyConfig, Mode};
use crate::records::Reader;
use crate::records::attr::Attr;
use crate::records::sources::time_requests::{self, TimeRequest};
use crate::runtime::clock;
use crate::runtime::stop::Stop;

/// Bounds on following what policies read. A job whose policy needs more is taken to read everything.
const MAX_QUERIES: usize = 5;
const MAX_POLICY_ATTRIBUTES: usize = 500;
/// A long sweep breaks off this often to rescue.
const RESCUE_DURING_SWEEP_EVERY: Duration = Duration::from_secs(5);

pub struct Agent {
    config: ApplyConfig,
    mode: Mode,
    reader: Reader,
    times: Vec<TimeRequest>,
    stop: Stop,
    tools: Tools,
    metrics: Arc<Metrics>,
    site: Site,
    rescues: Rescues,
    /// Only for an agent that keeps running, and edits.
    watch: Option<Watch>,
    /// Remembered so that, as a rule, one query is enough.
    policy_attributes: BTreeSet<String>,
    /// What the latest plan's queries took.
    query_time: Duration,
    voice: Voice,
}

impl Agent {
    /// `reader` must name tasks as the source of the advice does.
    pub fn new(config: ApplyConfig, reader: Reader, mode: Mode, stop: Stop) -> Result<Self> {
        let times = time_requests::table(&reader.config().time_requests)?;
        config.check_time_limits(&times)?;
        Ok(Self {
            tools: Tools::new(config.tool_timeout, stop.clone()),
            metrics: Arc::new(Metrics::new()?),
            config,
            mode,
            reader,
            times,
            stop,
            site: Site::default(),
            rescues: Rescues::default(),
            watch: None,
            policy_attributes: BTreeSet::new(),
            query_time: Duration::ZERO,
            voice: Voice::default(),
        })
    }

    /// Gives the agent's metrics as text, on any thread.
    pub fn metrics_page(&self) -> impl Fn() -> String + Clone + Send + Sync + use<> {
        let metrics = self.metrics.clone();
        move || metrics.catalogue.to_text()
    }

    /// Sweeps on news and on a timer, and watches the queue in between, until it is asked to stop.
    pub fn run(&mut self, source: &mut dyn AdviceSource) {
        if self.mode != Mode::DryRun {
            let queue_log = self.tools.setting("JOB_QUEUE_LOG").ok().flatten().map(PathBuf::from);
            self.watch = Some(Watch::new(self.config.watch_interval, queue_log, clock::now_s()));
        }
        let mut has_news = false;
        // Without Kafka there is no news, and there may be expired advice to undo.
        let mut next_on_timer = Instant::now() + self.config.min_interval.min(self.config.interval);
        let mut next_on_news = Instant::now();
        let mut has_swept = false;
        while !self.stop.is_requested() {
            if Instant::now() >= next_on_timer || (has_news && Instant::now() >= next_on_news) {
                self.sweep_and_count(source.current());
                let rest = if self.config.sweep_new_jobs { self.query_time * REST_FACTOR } else { Duration::ZERO };
                next_on_news = Instant::now() + self.config.min_interval.max(rest);
                next_on_timer = Instant::now() + self.config.interval;
                (has_news, has_swept) = (false, true);
            } else if has_swept {
                // After a rescue, the task's idle jobs may need their own requests back too.
                let tally = self.look(source);
                has_news |= tally.rescued + tally.restored > 0;
            }
            has_news |= source.wait_for_news(&self.stop);
        }
    }

    pub fn sweep(&mut self, advice: &KnownAdvice) -> Result<Tally> {
        let now_s = clock::now_s();
        self.refresh_site(advice)?;
        self.rescues.forget_old(now_s);
        let constraint = format!(
            "JobStatus == {IDLE} || JobStatus == {HELD} && {APPLIED} =!= undefined || {RESCUED_AT} =!= undefined && JobStatus != 3 && JobStatus != 4"
        );
        let findings = self.plan(&constraint, advice, Scope::Reconcile)?;
        self.metrics.describe(advice, &findings, &self.site.pool, now_s);
        self.voice.say_what_is_new(report::lasting_lines(&findings, self.mode == Mode::DryRun, true));
        self.carry_out(&findings, true)
    }

    /// What a sweep would do to one job, and why, in the words of a dry run.
    pub fn preview(&mut self, cluster: u32, process: u32, advice: &KnownAdvice) -> Result<Vec<String>> {
        self.site.refresh(&self.tools, &self.config, self.config.needs_pool())?;
        let findings =
            self.plan(&format!("ClusterId == {cluster} && ProcId == {process}"), advice, Scope::Reconcile)?;
        let lines = report::lasting_lines(&findings, true, true).into_iter().map(|line| line.text);
        // The last line is the total.
        Ok(lines.collect::<Vec<_>>().split_last().map(|(_, lines)| lines.to_vec()).unwrap_or_default())
    }

    /// Held jobs too: once the agent is stopped, nothing would restore them on release.
    pub fn undo(&mut self) -> Result<Tally> {
        self.site.refresh(&self.tools, &self.config, true)?;
        let constraint = format!(
            "({} || JobStatus == {HELD} && {RESCUED_HOLD} =?= (NumHolds ?: -1)) && JobStatus != 3 && JobStatus != 4",
            ledger::is_on_constraint(&self.times)
        );
        let findings = self.plan(&constraint, &KnownAdvice::complete_and_empty(), Scope::Undo)?;
        self.voice.say_what_is_new(report::lasting_lines(&findings, self.mode == Mode::DryRun, false));
        self.carry_out(&findings, false)
    }

    /// A schedd that is restarting is no reason to stop.
    fn sweep_and_count(&mut self, advice: &KnownAdvice) {
        let start = Instant::now();
        let result = self.sweep(advice);
        self.log("sweep", &result);
        if result.is_ok() {
            self.metrics.last_sweep.set(clock::now_s());
        }
        self.metrics.sweep_duration.set(start.elapsed().as_secs_f64());
        let is_ok = result.is_ok_and(|tally| tally.refused == 0);
        self.metrics.sweeps.with_label_values(&[if is_ok { "ok" } else { "failed" }]).inc();
    }

    /// Deals with the jobs that were just held or submitted, if a look at the queue is due.
    fn look(&mut self, source: &mut dyn AdviceSource) -> Tally {
        let Some(watch) = &self.watch else { return Tally::default() };
        let Some(look) = watch.begin(clock::now_s()) else { return Tally::default() };
        let findings = match self.config.sweep_new_jobs {
            true => {
                let constraint = format!("{} || {}", watch.stopped_jobs(), watch.new_jobs());
                let advice = source.current();
                self.refresh_site(advice).and_then(|()| self.plan(&constraint, advice, Scope::Reconcile))
            }
            false => self.plan(&watch.stopped_jobs(), &KnownAdvice::default(), Scope::RescueOnly),
        };
        let query_time = self.query_time;
        let result = findings.and_then(|findings| self.carry_out(&findings, true));
        self.log("look at the queue", &result);
        if let Some(watch) = &mut self.watch {
            watch.end(look, result.is_ok(), query_time);
        }
        result.unwrap_or_default()
    }

    fn refresh_site(&mut self, advice: &KnownAdvice) -> Result<()> {
        let has_advice = advice.in_force(clock::now_s()).next().is_some();
        self.site.refresh(&self.tools, &self.config, has_advice && self.config.needs_pool())
    }

    fn log(&mut self, what: &str, result: &Result<Tally>) {
        match result {
            Ok(tally) if !tally.is_dry_run && tally.has_acted() => tracing::info!("{tally}"),
            Ok(tally) => tracing::debug!("{tally}"),
            Err(_) if self.stop.is_requested() => {}
            Err(error) => self.voice.warn(what, error),
        }
    }

    fn plan(&mut self, constraint: &str, advice: &KnownAdvice, scope: Scope) -> Result<Findings> {
        let may_share = !self.reader.naming_attributes().any(|name| queue::NUMBERS.map(Attr::name).contains(&name));
        self.query_time = Duration::ZERO;
        if self.policy_attributes.len() >= MAX_POLICY_ATTRIBUTES {
            self.policy_attributes.clear();
        }
        let mut num_queries = 0;
        loop {
            let fetched = &sweep::attributes(&self.reader, &self.times, &self.config, advice) | &self.policy_attributes;
            let start = Instant::now();
            let json = self.tools.query(constraint, fetched.iter().map(String::as_str));
            self.query_time += start.elapsed();
            self.metrics.query_seconds.inc_by(start.elapsed().as_secs_f64());
            num_queries += 1;

            let queue = queue::parse(&json?, may_share).context("condor_q")?;
            let Self { config, mode, reader, times, site, rescues, .. } = self;
            let now_s = clock::now_s();
            let sweeper = Sweeper { config, mode: *mode, scope, reader, times, advice, site, fetched: &fetched, now_s };
            let findings = sweeper.plan(&queue, rescues);

            let room = MAX_POLICY_ATTRIBUTES - self.policy_attributes.len();
            let missing: Vec<String> = findings.policy_attributes.difference(&fetched).take(room).cloned().collect();
            if missing.is_empty() || num_queries == MAX_QUERIES {
                if let Some(watch) = self.watch.as_mut().filter(|_| scope == Scope::Reconcile) {
                    watch.saw_cluster(findings.highest_cluster);
                }
                return Ok(findings);
            }
            self.policy_attributes.extend(missing);
        }
    }

    /// With `may_break_off`, a long run of edits gives way to rescues.
    fn carry_out(&mut self, findings: &Findings, may_break_off: bool) -> Result<Tally> {
        let is_dry_run = self.mode == Mode::DryRun;
        let mut tally =
            Tally { is_dry_run, seen: findings.num_jobs, running: findings.num_running, ..Tally::default() };
        let mut last_rescue = Instant::now();
        for (edit, tasks) in &findings.edits {
            let mut jobs: Vec<JobId> = tasks.values().flatten().copied().collect();
            jobs.sort_unstable();
            if is_dry_run {
                *tally.done(edit.purpose) += jobs.len();
                continue;
            }
            if may_break_off && edit.purpose >= Purpose::Restore && last_rescue.elapsed() >= RESCUE_DURING_SWEEP_EVERY {
                tally.rescued += self.rescue_now()?;
                last_rescue = Instant::now();
            }
            if self.edit(edit, &jobs, &mut tally)? > 0 {
                tasks.iter().for_each(|(task, jobs)| report::say(report::edit_line(task, jobs.len(), edit)));
            }
        }
        Ok(tally)
    }

    /// Returns the number of jobs that were rescued.
    fn rescue_now(&mut self) -> Result<usize> {
        let Some(constraint) = self.watch.as_ref().map(Watch::stopped_jobs) else { return Ok(0) };
        let sweeps_query_time = self.query_time;
        let findings = self.plan(&constraint, &KnownAdvice::default(), Scope::RescueOnly)?;
        self.query_time = sweeps_query_time;
        Ok(self.carry_out(&findings, false)?.rescued)
    }

    fn edit(&self, edit: &Edit, jobs: &[JobId], tally: &mut Tally) -> Result<usize> {
        Editor { tools: &self.tools, config: &self.config, metrics: &self.metrics, stop: &self.stop }
            .make(edit, jobs, tally)
    }
}
