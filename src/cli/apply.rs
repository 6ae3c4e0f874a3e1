use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, ensure};

use crate::apply::Tally;
use crate::apply::advice::{AdviceSource, KnownAdvice};
use crate::apply::advice_file::{self, AdviceFile};
use crate::apply::htcondor::Agent;
use crate::apply::settings::Mode;
use crate::config::Config;
use crate::kafka;
use crate::kafka::advice::AdviceTopic;
use crate::metrics::fleet;
use crate::model::words::counted;
use crate::records::Reader;
use crate::runtime::clock;
use crate::runtime::http::{self, Port};
use crate::runtime::metrics::Catalogue;
use crate::runtime::stop::Stop;

const EXAMPLES: &str = "\
Examples:
  jobsizer apply --once --brokers kafka1:9092         Show what would change
  jobsizer apply --mode edit --brokers kafka1:9092    Keep the idle jobs in step with the advice
  condor_history -long | jobsizer advise --json - | jobsizer apply --mode edit --once --updates -
  jobsizer apply --undo                               Restore every job; needs no Kafka";

/// The schedd agent: edits the requests of this schedd's idle jobs, and can undo that
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// What to do to jobs [default: dry-run; with --undo, edit]
    #[arg(long)]
    mode: Option<Mode>,
    /// Sweep the queue once, and end
    #[arg(long)]
    once: bool,
    /// Take the advice from the output of `advise --json`, in place of Kafka
    #[arg(long, value_name = "FILE")]
    updates: Option<PathBuf>,
    /// Give idle and held jobs their own requests back, and end
    #[arg(long)]
    undo: bool,
}

impl Args {
    pub fn run(self, config: &Config) -> Result<()> {
        let mode = self.mode.unwrap_or(if self.undo { Mode::Edit } else { Mode::DryRun });
        let agent = |stop| Agent::new(config.apply.clone(), Reader::new(&config.records, None)?, mode, stop);
        if self.undo {
            return finish(agent(Stop::default())?.undo()?);
        }
        if !self.once {
            let stop = Stop::on_signal()?;
            return keep_running(agent(stop.clone())?, mode, self.updates, config, &stop);
        }
        match read_advice(self.updates.as_deref(), config) {
            Ok(advice) => finish(agent(Stop::default())?.sweep(&advice)?),
            Err(error) if self.updates.is_some() => Err(error),
            Err(kafka_error) => {
                // Expired advice is undone even if Kafka is down. Kafka's is the error to report.
                let _ = agent(Stop::default())?.sweep(&KnownAdvice::default()).and_then(finish);
                Err(kafka_error)
            }
        }
    }
}

/// From the file if there is one, and else from Kafka.
pub fn read_advice(updates: Option<&Path>, config: &Config) -> Result<KnownAdvice> {
    match updates {
        Some(path) => advice_file::read(path, config.window.max_age),
        None => kafka::advice::read(&config.kafka, &config.topics.updates),
    }
}

fn keep_running(mut agent: Agent, mode: Mode, updates: Option<PathBuf>, config: &Config, stop: &Stop) -> Result<()> {
    let own = Arc::new(Catalogue::without_process());
    fleet::describe_agent(&own, mode, config.apply.canary_percent)?;
    let (mut source, fresh_s): (Box<dyn AdviceSource>, _) = match updates {
        Some(path) => (Box::new(AdviceFile::open(path, config.window.max_age)?), None),
        None => {
            let fresh_s = fleet::advice_freshness(&own)?;
            let topic = AdviceTopic::new(&config.kafka, &config.topics.updates, config.apply.reread, fresh_s.clone());
            (Box::new(topic), Some(fresh_s))
        }
    };
    if !config.apply.listen.is_empty() {
        let routes = http::readiness_route(move || {
            fresh_s.as_ref().map_or(Ok(()), |fresh_s| fleet::check_contact(fresh_s, clock::now_s()))
        });
        let agents = agent.metrics_page();
        Port::open(&config.apply.listen, "apply.listen")?.serve(routes, move || own.to_text() + &agents())?;
    }
    agent.run(source.as_mut(), stop);
    Ok(())
}

pub fn finish(tally: Tally) -> Result<()> {
    eprintln!("{tally}");
    ensure!(tally.refused == 0, "the schedd refused to edit {}", counted(tally.refused, "job"));
    Ok(())
}
