//! `jobsizer local`: the engine, the agent and the status page in one process beside a schedd,
//! with plain files for state. `docs/local.md` is its manual.

mod intake;
mod journal;
mod journal_file;
mod journal_index;
mod metrics;
mod pages;
mod permissions;
pub mod published;
mod queue;
mod replace;
pub mod settings;
mod sizer;
pub mod state;
#[cfg(test)]
mod tests;

use std::fs::File;
use std::io::ErrorKind;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

use anyhow::{Context, Result, bail};

use self::metrics::{Metrics, Readiness};
use self::pages::OneProcess;
use self::published::{AdviceChannel, News};
use self::queue::QueueWatch;
use self::settings::LocalConfig;
use self::sizer::{Ending, Sizer, Surroundings};
use self::state::StateFolder;
use crate::apply::htcondor::Agent;
use crate::apply::htcondor::schedd::Tools;
use crate::apply::settings::{ApplyConfig, Mode};
use crate::engine::settings::EngineSettings;
use crate::records::Reader;
use crate::report::paste;
use crate::runtime::http::Port;
use crate::runtime::stop::{Stop, Stopped};
use crate::size::Sizing;
use crate::web;
use crate::web::backend::{Inbox, Questions};

pub struct LocalSetup {
    pub local: LocalConfig,
    pub apply: ApplyConfig,
    pub engine: EngineSettings,
    pub reader: Reader,
    /// The agent's, which skips no job for its age.
    pub queue_reader: Reader,
    /// All of the above as a configuration file, for the commands that read the state.
    pub settings_toml: String,
}

/// Returns after a request to stop, or when any part fails.
pub fn run(setup: LocalSetup, stop: Stop) -> Result<()> {
    let tools = Tools::new(setup.apply.tool_timeout, stop.clone());
    let history = find_history(&tools)?;
    let (state, _lock) = StateFolder::take(&setup.local.state)?;
    if let Err(error) = state.save_settings(&setup.settings_toml) {
        tracing::warn!("{error:#}");
    }
    let mut agent = Agent::new(setup.apply.clone(), setup.queue_reader.clone(), setup.local.mode, stop.clone())?;
    let metrics = Arc::new(Metrics::new(&setup)?);
    let (questions, inbox) = Questions::channel();
    if !setup.local.listen.is_empty() {
        let time_request = paste::site_time_request(setup.reader.config())?;
        let sizing = Sizing::new(setup.reader.config(), &setup.apply)?;
        let routes = web::routes(Arc::new(OneProcess { questions, metrics: metrics.clone(), time_request }), sizing);
        let (own, agents) = (metrics.clone(), agent.metrics_page());
        Port::open(&setup.local.listen, "local.listen")?.serve(routes, move || own.to_text() + &agents())?;
    }

    tracing::info!(mode = %setup.local.mode_name(), history = %history.display(), state = %state.path().display(), "starting");
    let (news_tx, news_rx) = mpsc::channel();
    let (snapshot_tx, snapshot_rx) = mpsc::sync_channel(1);
    let around = Surroundings { setup: &setup, state: &state, history: &history, metrics: &metrics, stop: &stop };
    let mut queue = QueueWatch::new(tools, &setup.reader, setup.local.snapshots);
    std::thread::scope(|scope| {
        let _stopper = StopOnDrop(&stop);
        // Held jobs must not wait for the history. Until the agent has all of the advice, it keeps its
        // edits. A dry run has nothing to rescue, and would only print a plan without advice.
        scope.spawn(|| {
            let _stopper = StopOnDrop(&stop);
            let must_wait = || setup.local.mode == Mode::DryRun && metrics.readiness() != Readiness::Ready;
            while must_wait() && stop.sleep(Duration::from_millis(50)) {}
            agent.run(&mut AdviceChannel::new(news_rx), &stop);
        });
        let first_snapshot = queue.snapshot();
        scope.spawn(move || {
            let _stopper = StopOnDrop(around.stop);
            queue.run(&snapshot_tx, around.stop);
        });
        let result = keep_sizing(around, first_snapshot, snapshot_rx, &news_tx, &inbox);
        result.or_else(|error| if error.is::<Stopped>() { Ok(()) } else { Err(error) })
    })
}

fn keep_sizing(
    around: Surroundings,
    mut first_snapshot: Option<String>,
    snapshots: Receiver<String>,
    agent: &Sender<News>,
    inbox: &Inbox,
) -> Result<()> {
    loop {
        let mut sizer = Sizer::restore(around, agent.clone())?;
        sizer.catch_up(first_snapshot.take())?;
        match sizer.run(&snapshots, inbox) {
            Ending::Stopped => return Ok(()),
            Ending::ClockWasSetBack => {
                tracing::warn!("the clock was set back; reading the journal and the history again")
            }
        }
    }
}

/// When one thread ends, for whatever reason, all are asked to.
struct StopOnDrop<'s>(&'s Stop);

impl Drop for StopOnDrop<'_> {
    fn drop(&mut self) {
        self.0.request();
    }
}

fn find_history(tools: &Tools) -> Result<PathBuf> {
    let mut values = ["SCHEDD.HISTORY", "HISTORY", "PER_JOB_HISTORY_DIR"].into_iter().map(|name| tools.setting(name));
    let path = values.find_map(Result::transpose).transpose().context("run this on the schedd's host")?;
    let path = path.context("this schedd keeps no history: set HISTORY = $(SPOOL)/history in its configuration")?;
    // It is not there before the first job has ended.
    if File::open(&path).is_err_and(|error| error.kind() == ErrorKind::PermissionDenied) {
        bail!("this user may not read the history, {path}; run `jobsizer local` as HTCondor's user");
    }
    Ok(path.into())
}
