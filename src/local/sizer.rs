//! The thread that owns the engine: records and controls in, advice out, and all of it saved.

use std::path::Path;
use std::sync::mpsc::{Receiver, Sender};
use std::time::{Duration, Instant, SystemTime};

use anyhow::Result;

use super::LocalSetup;
use super::intake::Intake;
use super::journal::{self, Bounds, Journal};
use super::metrics::{Metrics, Readiness};
use super::published::{Change, News, Published};
use super::state::{self, StateFolder};
use crate::apply::settings::Mode;
use crate::engine::{Delivery, Engine, Publication};
use crate::files::follow::Follower;
use crate::files::{self, Origin, project};
use crate::model::control::Control;
use crate::model::update::{Update, time_of};
use crate::policy::Trail;
use crate::records::Reading;
use crate::records::reason::Rejection;
use crate::runtime::clock::{self, ClockWatch, Timer};
use crate::runtime::stop::{Stop, Stopped};
use crate::web::backend::Inbox;

/// The longest that a page waits for the engine, as a rule.
const TURN: Duration = Duration::from_millis(50);
const LOOK_EVERY: Duration = Duration::from_millis(500);
const TIDY_EVERY: Duration = Duration::from_hours(1);
const COMPLAIN_EVERY: Duration = Duration::from_mins(1);
/// The advice is saved whole, so the pause after a save is this many times as long as the save.
const PAUSE_PER_SAVE: u32 = 50;

type Projected = Result<(Reading, String), Rejection>;

pub struct Sizer<'a> {
    setup: &'a LocalSetup,
    state: &'a StateFolder,
    metrics: &'a Metrics,
    stop: &'a Stop,
    clock: ClockWatch,
    history: Follower,
    intake: Intake<'a>,
    controls: Vec<Control>,
    published: Published,
    next_save: Instant,
    complaints: Timer,
}

/// What outlasts a [`Sizer`], which is made anew when the clock is set back.
#[derive(Clone, Copy)]
pub struct Surroundings<'a> {
    pub setup: &'a LocalSetup,
    pub state: &'a StateFolder,
    pub history: &'a Path,
    pub metrics: &'a Metrics,
    pub stop: &'a Stop,
}

/// Why [`Sizer::run`] has returned.
#[derive(Debug, PartialEq, Eq)]
pub enum Ending {
    Stopped,
    /// While the clock was ahead, jobs were passed over as too old and advice expired. Only a new
    /// reading of the journal and the history brings them back.
    ClockWasSetBack,
}

impl<'a> Sizer<'a> {
    /// Reads the state folder. This and [`Sizer::catch_up`] fail with [`Stopped`] on a request to stop.
    pub fn restore(around: Surroundings<'a>, agent: Sender<News>) -> Result<Self> {
        let Surroundings { setup, state, history, metrics, stop } = around;
        let max_bytes = u64::from(setup.local.max_journal_mb) << 20;
        let bounds = Bounds { max_bytes, max_age: setup.engine.least_retention() };
        let journal = Journal::new(state.path(), setup.reader.config(), bounds);
        let mut sizer = Self {
            setup,
            state,
            metrics,
            stop,
            clock: ClockWatch::start(),
            history: Follower::new(&[history.to_owned()])?,
            intake: Intake::new(Engine::whole(&setup.engine), journal, metrics),
            controls: Vec::new(),
            published: Published::new(state.advice()?, agent),
            next_save: Instant::now(),
            complaints: Timer::every(COMPLAIN_EVERY),
        };
        sizer.wait_for_controls()?;
        sizer.replay_journal()?;
        // What stood published is what a freeze keeps, and what damping starts from.
        for change in sizer.published.iter() {
            if let Some(update) = &change.update {
                sizer.intake.engine.read_back(&change.key, Some(update.to_json().as_bytes()), None);
            }
        }
        Ok(sizer)
    }

    /// Reads the whole history, and gives the agent all of the advice.
    pub fn catch_up(&mut self, snapshot: Option<String>) -> Result<()> {
        // A month's kills, counted now, would raise an alarm.
        self.read_history(Delivery::Replayed)?;
        if let Some(json) = snapshot {
            self.take_snapshot(&json, Delivery::Replayed);
        }
        self.intake.engine.start_pass(clock::now_s());
        while self.intake.engine.has_due() {
            self.stop.check()?;
            self.publish();
        }
        self.save();
        self.tidy();
        self.metrics.sizing.follow(&mut self.intake.engine, clock::now_ms());
        self.metrics.set_readiness(Readiness::Ready);
        let updates = self.published.iter().filter_map(|change| change.update.as_ref());
        let with_advice = updates.filter(|update| update.kin.is_none() && !update.is_empty()).count();
        tracing::info!(tasks = self.intake.engine.view().num_tasks(), with_advice, "caught up");
        Ok(())
    }

    pub fn run(&mut self, snapshots: &Receiver<String>, inbox: &Inbox) -> Ending {
        let publish = self.setup.engine.publish;
        let mut looks = Timer::every(LOOK_EVERY);
        let mut passes = Timer::every(publish.interval);
        let mut age_checks = Timer::every(self.setup.engine.age_check_interval());
        let mut tidying = Timer::every(TIDY_EVERY);
        tidying.restart();
        let ending = loop {
            if self.stop.is_requested() {
                break Ending::Stopped;
            }
            if self.clock.was_set_back() {
                break Ending::ClockWasSetBack;
            }
            let fresh = Delivery::Fresh { written_at_ms: clock::now_ms() };
            let wait = if self.intake.engine.has_due() { Duration::ZERO } else { TURN };
            if let Ok(json) = snapshots.recv_timeout(wait) {
                self.take_snapshot(&json, fresh);
            }
            if looks.is_due() {
                let results = [self.read_controls(), self.read_history(fresh)];
                results.into_iter().for_each(|result| self.survive(result));
                self.save();
            }
            if age_checks.is_due() {
                self.intake.engine.check_ages(clock::now_s());
            }
            if passes.is_due() {
                self.intake.engine.start_pass(clock::now_s());
                self.explain_abstentions();
            }
            self.publish();
            if tidying.is_due() {
                self.tidy();
            }
            self.metrics.sizing.follow(&mut self.intake.engine, clock::now_ms());
            inbox.answer(self.intake.engine.view());
        };
        self.next_save = Instant::now();
        self.save();
        ending
    }

    /// No advice is given without an operator's controls. The agent goes on rescuing meanwhile.
    fn wait_for_controls(&mut self) -> Result<()> {
        while let Err(error) = self.read_controls() {
            self.metrics.set_readiness(Readiness::NoControls);
            self.survive(Err(error));
            self.stop.sleep(LOOK_EVERY);
            self.stop.check()?;
        }
        self.metrics.set_readiness(Readiness::Reading);
        Ok(())
    }

    fn replay_journal(&mut self) -> Result<()> {
        let reader = &self.setup.reader;
        let is_full = self.intake.journal.is_full()?;
        for (index, file) in journal::files(self.state.path(), reader.config())?.iter().enumerate() {
            let lines = self.intake.journal.read(file).unwrap_or_else(|error| {
                tracing::warn!("gap: the jobs in a file of the journal are left out: {error:#}");
                self.metrics.gaps.inc();
                Vec::new()
            });
            let mut newest_s = 0;
            state::read_jobs(&file.path, &lines, reader, |job| {
                newest_s = newest_s.max(job.sample.end_s);
                self.intake.replay(job);
                Ok(self.stop.check()?)
            })?;
            if is_full && index == 0 {
                self.intake.index.starts_at_s = newest_s;
            }
        }
        Ok(())
    }

    fn read_history(&mut self, delivery: Delivery) -> Result<()> {
        let reader = &self.setup.reader;
        let take = |origin: Origin, parsed: Projected| {
            let (reading, json) = parsed.unwrap_or_else(|rejection| (rejection.into(), String::new()));
            self.intake.take(origin, &reading, &json, delivery);
            Ok(self.stop.check()?)
        };
        let look = self.history.read_new(reader, project(reader), take)?;
        self.metrics.gaps.inc_by(look.num_gaps);
        self.metrics.missing_paths.set(look.num_missing_paths as i64);
        self.metrics.advice_fresh_s.set(clock::now_s());
        Ok(())
    }

    fn take_snapshot(&mut self, json: &str, delivery: Delivery) {
        let reader = &self.setup.reader;
        let mut lines = String::new();
        let take = |origin: Origin, parsed: Projected| {
            let (reading, json) = parsed.unwrap_or_else(|rejection| (rejection.into(), String::new()));
            self.intake.take(origin, &reading, &json, delivery);
            if reading.result.is_ok() {
                lines.extend([&json, "\n"]);
            }
            Ok(())
        };
        let result = files::scan_bytes(Path::new("condor_q"), json.as_bytes(), reader, project(reader), take);
        self.survive(result.and_then(|()| self.state.save_queue(&lines)));
    }

    /// After a failure, the controls that were in force stay so.
    fn read_controls(&mut self) -> Result<()> {
        let controls = self.state.controls()?;
        if controls == self.controls {
            return Ok(());
        }
        for gone in self.controls.iter().filter(|old| !controls.contains(old)) {
            self.intake.engine.remove_control(&gone.key());
        }
        for new in controls.iter().filter(|new| !self.controls.contains(new)) {
            tracing::info!("control: {new}");
            self.intake.engine.set_control(new.clone());
        }
        self.controls = controls;
        Ok(())
    }

    fn publish(&mut self) {
        let (start, now_s, engine) = (Instant::now(), clock::now_s(), &mut self.intake.engine);
        while engine.has_due() && start.elapsed() < TURN {
            let Some(Publication { key, update, number }) = engine.evaluate_next(Some(now_s)) else { continue };
            let json = update.as_ref().map(Update::to_json);
            engine.read_back(key.as_str(), json.as_ref().map(String::as_bytes), Some(number));
            self.published.set(Change { at: time_of(now_s), key: key.to_string(), update });
        }
    }

    /// A task without advice may publish nothing, and yet a dry run must say why it has none.
    fn explain_abstentions(&mut self) {
        let changed = std::mem::take(&mut self.intake.changed);
        if self.setup.local.mode != Mode::DryRun {
            return;
        }
        let (view, now_s) = (self.intake.engine.view(), clock::now_s());
        let unpublished = changed.iter().filter(|key| !self.published.has(key));
        for task in unpublished.filter_map(|key| view.task(key, Some(now_s)).found()) {
            let update = task.assess(&mut Trail::default()).update;
            if update.is_empty() || update.expires_at.timestamp() <= now_s {
                self.published.tell_agent(News::Abstained(Box::new(update)));
            }
        }
    }

    fn save(&mut self) {
        let written = self.intake.journal.write();
        self.survive(written);
        let start = Instant::now();
        if self.published.is_unsaved && start >= self.next_save {
            let saved = self.state.save_advice(self.published.iter());
            self.published.is_unsaved = saved.is_err();
            self.next_save = Instant::now() + start.elapsed() * PAUSE_PER_SAVE;
            self.survive(saved);
        }
    }

    /// Keeps the state and the agent's memory bounded.
    fn tidy(&mut self) {
        let size = self.intake.journal.tidy(SystemTime::now());
        let measured = size.map(|num_bytes| self.metrics.journal_bytes.set(num_bytes as i64));
        self.survive(measured);
        self.metrics.gaps.inc_by(self.intake.journal.take_num_damaged());
        self.intake.index.forget_before(clock::now_s() - self.setup.engine.least_retention().as_secs() as i64);
        self.published.prune(clock::now_s() - self.setup.engine.fresh_for_s());
        self.intake.changed.extend(self.intake.engine.view().tasks().map(|task| task.key.clone()));
        self.explain_abstentions();
    }

    /// A full disk, or a file that cannot be read for now, is no reason to leave held jobs unrescued.
    fn survive(&mut self, result: Result<()>) {
        let Err(error) = result else { return };
        if error.is::<Stopped>() {
            return;
        }
        self.metrics.failures.inc();
        if self.complaints.is_due() {
            tracing::warn!("{error:#}; trying again");
        }
    }
}
