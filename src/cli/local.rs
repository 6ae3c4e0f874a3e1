use std::path::PathBuf;

use anyhow::{Result, ensure};
use toml::Table;

use crate::apply::htcondor::Agent;
use crate::apply::settings::{ApplyConfig, Mode};
use crate::config::{self, Config, Given};
use crate::local::state::StateFolder;
use crate::local::{self, LocalSetup};
use crate::records::Reader;
use crate::runtime::stop::Stop;

const EXAMPLES: &str = "\
Examples:
  jobsizer local                Show what would change, and serve the status page
  jobsizer local --mode edit    Keep the idle jobs in step with the advice
  jobsizer local --undo         Give every job its own requests back";

/// Sizes the jobs of this schedd from its own history, in one process, with no Kafka
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// What to do to jobs [default: dry-run; with --undo, edit]
    #[arg(long)]
    mode: Option<Mode>,
    /// Where to keep job records, advice and controls [default: /var/lib/jobsizer/local]
    #[arg(long, value_name = "DIR")]
    state: Option<PathBuf>,
    /// Where to serve the status page and /metrics [default: 127.0.0.1:9464]
    #[arg(long, value_name = "ADDR")]
    listen: Option<String>,
    /// Give idle and held jobs their own requests back, and end
    #[arg(long)]
    undo: bool,
}

impl Args {
    pub fn run(self, mut given: Given) -> Result<()> {
        let mut local = given.to_config()?.local;
        let usual_mode = if self.undo { Mode::Edit } else { local.mode };
        local.mode = self.mode.unwrap_or(usual_mode);
        local.state = self.state.unwrap_or(local.state);
        local.listen = self.listen.unwrap_or(local.listen);
        given.table.insert("local".into(), Table::try_from(local)?.into());
        // It is not used, and may hold a password.
        given.table.remove("kafka");
        lay_over_local_defaults(&mut given.table)?;

        let mut config = given.to_config()?;
        if self.undo {
            return undo(config);
        }
        if !config.apply.memory {
            tracing::warn!("apply.memory is off, so no job's memory will be edited; most of the gain comes from that");
        }
        config.window.use_service_age();
        let setup = LocalSetup {
            engine: config.engine(),
            reader: config.reader()?,
            queue_reader: Reader::new(&config.records, None)?,
            settings_toml: toml::to_string(&given.table)?,
            local: config.local,
            apply: config.apply,
        };
        local::run(setup, Stop::on_signal()?)?;
        tracing::info!("stopped");
        Ok(())
    }
}

/// Under `local`, the agent edits more resources by default than under `apply`.
pub(super) fn lay_over_local_defaults(given: &mut Table) -> Result<()> {
    let usual = Table::try_from(ApplyConfig::default())?;
    let mut apply = Table::try_from(ApplyConfig::for_local())?;
    apply.retain(|key, value| usual.get(key) != Some(value));
    if let Some(toml::Value::Table(chosen)) = given.remove("apply") {
        apply.extend(chosen);
    }
    given.insert("apply".into(), apply.into());
    Ok(())
}

fn undo(config: Config) -> Result<()> {
    let Config { local, apply, records, .. } = config;
    if let Ok(state) = StateFolder::open(&local.state)
        && state.has_process()
    {
        let running = config::load(Some(&state.settings_file()), &[], &[])?.local.mode;
        ensure!(
            running == Mode::DryRun || local.mode == Mode::DryRun,
            "`jobsizer local` is running on {}, and would edit the jobs again: stop it first",
            local.state.display()
        );
    }
    super::apply::finish(Agent::new(apply, Reader::new(&records, None)?, local.mode, Stop::default())?.undo()?)
}
