//! The agent's loop: it rescues the jobs that its values stopped, and keeps idle jobs in step with the advice.
//!
//! All that it needs to undo or mend is on the jobs. A *sweep* lists the whole queue, works out what every job should
//! look like from the job's originals and the advice, and writes the difference. Between sweeps, a *look* does the same
//! for the jobs that were just stopped or submitted.

use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use super::advice::{AdviceSource, KnownAdvice};
use super::editor::{self, Editor};
use super::findings::Findings;
use super::matchmaking::Matchmaking;
use super::metrics::Metrics;
use super::report::{self, Announcements, Tally};
use super::scheduler::{Clock, JobId, Listing, Purpose, Scheduler};
use super::settings::{ApplyConfig, Mode};
use crate::model::resource::PerResource;
use crate::runtime::stop::Stop;

/// The rest after a query, in multiples of the time that it took.
const REST_FACTOR: u32 = 10;
/// A slow query puts the timed sweep off by no more than this.
const LONGEST_REST: Duration = Duration::from_secs(300);
/// A long sweep breaks off this often to rescue.
const RESCUE_DURING_SWEEP_EVERY: Duration = Duration::from_secs(5);

pub struct Agent<S, C> {
    pub(super) scheduler: S,
    clock: C,
    config: ApplyConfig,
    mode: Mode,
    metrics: Arc<Metrics>,
    /// Only for an agent that keeps running.
    schedule: Option<Schedule>,
    /// As of the last listing of the whole queue.
    pub(super) num_idle: usize,
    matchmaking: Matchmaking,
    announcements: Announcements,
}

/// What is due when. Durations are readings of [`Clock::elapsed`].
struct Schedule {
    next_sweep: Duration,
    /// New advice starts no sweep before this.
    next_sweep_on_news: Duration,
    next_look: Duration,
    has_news: bool,
    has_swept: bool,
    /// From just before the last look that succeeded. After one that failed, the next covers its time too.
    seen_until_s: i64,
    seen_queue_version: Option<u128>,
}

impl<S: Scheduler, C: Clock> Agent<S, C> {
    pub fn over(
        scheduler: S,
        clock: C,
        config: ApplyConfig,
        mode: Mode,
        output: impl Write + Send + 'static,
    ) -> Result<Self> {
        let metrics = Arc::new(Metrics::new()?);
        let (matchmaking, announcements) = (Matchmaking::default(), Announcements::to(output));
        Ok(Self { scheduler, clock, config, mode, metrics, schedule: None, num_idle: 0, matchmaking, announcements })
    }

    /// Gives the agent's metrics as text, on any thread.
    pub fn metrics_page(&self) -> impl Fn() -> String + Clone + Send + Sync + use<S, C> {
        let metrics = self.metrics.clone();
        move || metrics.catalogue.to_text()
    }

    /// Sweeps on news and on a timer, and looks at the queue in between, until it is asked to stop.
    pub fn run(&mut self, source: &mut dyn AdviceSource, stop: &Stop) {
        while !stop.is_requested() {
            self.turn(source, stop);
        }
    }

    /// Does what is due, and then waits for news for a fraction of a second.
    pub(super) fn turn(&mut self, source: &mut dyn AdviceSource, stop: &Stop) {
        let now = self.clock.elapsed();
        let schedule = self.schedule();
        if now >= schedule.next_sweep || (schedule.has_news && now >= schedule.next_sweep_on_news) {
            self.sweep_and_count(source);
        } else if schedule.has_swept && now >= schedule.next_look && self.mode != Mode::DryRun {
            self.look(source);
        }
        if self.matchmaking.is_due(self.clock.elapsed()) {
            self.ask_for_matches();
        }
        let has_news = source.wait_for_news(stop);
        self.schedule().has_news |= has_news;
    }

    pub fn sweep(&mut self, advice: &KnownAdvice) -> Result<Tally> {
        let findings = self.list_whole_queue(advice)?;
        let tally = self.carry_out(&findings, &mut || false)?;
        if self.matchmaking.is_seeking(self.clock.elapsed()) {
            self.ask_for_matches();
        }
        Ok(tally)
    }

    /// What a sweep would do to one job, and why, in the words of a dry run.
    pub fn preview(&mut self, cluster: u32, process: u32, advice: &KnownAdvice) -> Result<Vec<String>> {
        let findings = self.list(Listing::One(JobId { cluster, process }), advice)?;
        let lines = report::lasting_lines(&findings, true, true).into_iter().map(|line| line.text);
        // The last line is the total.
        Ok(lines.collect::<Vec<_>>().split_last().map(|(_, lines)| lines.to_vec()).unwrap_or_default())
    }

    /// Held jobs too: once the agent is stopped, nothing would restore them on release.
    pub fn undo(&mut self) -> Result<Tally> {
        let findings = self.list(Listing::Undo, &KnownAdvice::complete_and_empty())?;
        self.announcements.say_what_is_new(report::lasting_lines(&findings, self.mode == Mode::DryRun, false));
        self.carry_out(&findings, &mut || false)
    }

    fn schedule(&mut self) -> &mut Schedule {
        let now = self.clock.elapsed();
        self.schedule.get_or_insert_with(|| Schedule {
            // Without Kafka there is no news, and there may be expired advice to undo.
            next_sweep: now + self.config.min_interval.min(self.config.interval),
            next_sweep_on_news: now,
            next_look: now,
            has_news: false,
            has_swept: false,
            seen_until_s: self.clock.now_s(),
            seen_queue_version: None,
        })
    }

    /// A schedd that is restarting is no reason to stop.
    fn sweep_and_count(&mut self, source: &mut dyn AdviceSource) {
        let start = self.clock.elapsed();
        let findings = self.list_whole_queue(source.current());
        let query_time = findings.as_ref().map_or(Duration::ZERO, |findings| findings.query_time);
        let result = findings.and_then(|findings| self.carry_out_unless_retracted(&findings, source));
        self.log("sweep", &result);

        let now = self.clock.elapsed();
        let is_called_off = result.as_ref().is_ok_and(|tally| tally.is_called_off);
        if result.is_ok() && !is_called_off {
            self.metrics.last_sweep.set(self.clock.now_s());
        }
        self.metrics.sweep_duration.set((now - start).as_secs_f64());
        let is_ok = result.is_ok_and(|tally| tally.refused == 0);
        self.metrics.sweeps.with_label_values(&[if is_ok { "ok" } else { "failed" }]).inc();

        // What an operator has just taken back does not wait for the schedd's rest.
        let needs_rest = self.config.sweep_new_jobs && !is_called_off;
        let rest = self.config.min_interval.max(if needs_rest { query_time * REST_FACTOR } else { Duration::ZERO });
        let interval = self.config.interval.max((query_time * REST_FACTOR).min(LONGEST_REST));
        let schedule = self.schedule();
        (schedule.next_sweep, schedule.next_sweep_on_news) = (now + interval, now + rest);
        (schedule.has_news, schedule.has_swept) = (is_called_off, true);
    }

    /// There is no look while the queue stands still, and looks take a bounded share of the time.
    fn look(&mut self, source: &mut dyn AdviceSource) {
        let (version, start_s) = (self.scheduler.queue_version(), self.clock.now_s());
        if version.is_some() && version == self.schedule().seen_queue_version {
            return;
        }
        let since_s = self.schedule().seen_until_s.min(start_s);
        let listing =
            if self.config.sweep_new_jobs { Listing::StoppedOrNew { since_s } } else { Listing::Stopped { since_s } };
        let findings = self.list(listing, source.latest());
        if self.mode == Mode::Edit && findings.as_ref().is_ok_and(|findings| findings.num_back > 0) {
            self.matchmaking.note_change(self.clock.elapsed());
        }
        let query_time = findings.as_ref().map_or(Duration::ZERO, |findings| findings.query_time);
        let result = findings.and_then(|findings| self.carry_out_unless_retracted(&findings, source));
        self.log("look at the queue", &result);

        let next_look = self.clock.elapsed() + self.config.watch_interval.max(query_time * REST_FACTOR);
        let schedule = self.schedule();
        schedule.next_look = next_look;
        if let Ok(tally) = result {
            (schedule.seen_queue_version, schedule.seen_until_s) = (version, start_s);
            // After a rescue, the task's idle jobs may need their own requests back too.
            schedule.has_news |= tally.rescued + tally.restored > 0 || tally.is_called_off;
        }
    }

    fn list_whole_queue(&mut self, advice: &KnownAdvice) -> Result<Findings> {
        let findings = self.list(Listing::Whole, advice)?;
        self.num_idle = findings.num_idle;
        self.metrics.describe(advice, &findings, self.clock.now_s());
        self.announcements.say_what_is_new(report::lasting_lines(&findings, self.mode == Mode::DryRun, true));
        Ok(findings)
    }

    fn list(&mut self, listing: Listing, advice: &KnownAdvice) -> Result<Findings> {
        let findings = self.scheduler.list(listing, advice, self.clock.now_s())?;
        self.metrics.query_seconds.inc_by(findings.query_time.as_secs_f64());
        Ok(Findings { num_retractions: advice.num_retractions, ..findings })
    }

    /// Advice is no longer applied once any of it has been taken back, as by an operator's control.
    fn carry_out_unless_retracted(&mut self, findings: &Findings, source: &mut dyn AdviceSource) -> Result<Tally> {
        self.carry_out(findings, &mut || source.latest().num_retractions != findings.num_retractions)
    }

    fn carry_out(&mut self, findings: &Findings, is_retracted: &mut dyn FnMut() -> bool) -> Result<Tally> {
        let is_dry_run = self.mode == Mode::DryRun;
        let mut tally =
            Tally { is_dry_run, seen: findings.num_jobs, running: findings.num_running, ..Tally::default() };
        if is_dry_run {
            for (edit, tasks) in &findings.edits {
                *tally.done(edit.purpose) += tasks.values().map(Vec::len).sum::<usize>();
            }
            return Ok(tally);
        }
        if self.mode == Mode::Edit {
            self.scheduler.delay_new_jobs(&findings.factories, self.clock.now_s());
        }
        let (mut last_rescue, mut is_called_off) = (self.clock.elapsed(), false);
        for group in editor::groups(findings, self.config.max_jobs_per_edit) {
            let (purpose, mut pieces) = (group.shared.purpose, group.pieces.as_slice());
            while !pieces.is_empty() && !is_called_off {
                if purpose >= Purpose::Restore && self.clock.elapsed() - last_rescue >= RESCUE_DURING_SWEEP_EVERY {
                    self.rescue_now(&mut tally)?;
                    last_rescue = self.clock.elapsed();
                }
                pieces = self.editor(&mut tally).make_some(&group.shared, pieces, &mut || {
                    is_called_off = purpose == Purpose::Advise && is_retracted();
                    is_called_off
                })?;
            }
        }
        if self.mode == Mode::Edit && tally.edited > 0 && findings.freed != PerResource::default() {
            self.matchmaking.note_change(self.clock.elapsed());
        }
        Ok(Tally { is_called_off, ..tally })
    }

    fn ask_for_matches(&mut self) {
        let start = self.clock.elapsed();
        let pool_rest = self.scheduler.ask_for_matches();
        self.matchmaking.note_search(start, self.clock.elapsed(), pool_rest);
    }

    /// For an agent that keeps running, in the middle of other edits.
    fn rescue_now(&mut self, tally: &mut Tally) -> Result<()> {
        let Some(schedule) = &self.schedule else { return Ok(()) };
        let findings = self.list(Listing::Stopped { since_s: schedule.seen_until_s }, &KnownAdvice::default())?;
        for group in editor::groups(&findings, self.config.max_jobs_per_edit) {
            let mut pieces = group.pieces.as_slice();
            while !pieces.is_empty() {
                pieces = self.editor(tally).make_some(&group.shared, pieces, &mut || false)?;
            }
        }
        Ok(())
    }

    fn editor<'a>(&'a mut self, tally: &'a mut Tally) -> Editor<'a, S, C> {
        let Self { scheduler, clock, config, metrics, announcements, num_idle, .. } = self;
        Editor { scheduler, clock, config, metrics, announcements, tally, num_idle: *num_idle }
    }

    fn log(&mut self, what: &str, result: &Result<Tally>) {
        match result {
            Ok(tally) if !tally.is_dry_run && tally.has_acted() => tracing::info!("{tally}"),
            Ok(tally) => tracing::debug!("{tally}"),
            // A tool was cut short because the program is stopping.
            Err(_) if !self.clock.sleep(Duration::ZERO) => {}
            Err(error) => self.announcements.warn(what, error),
        }
    }
}
