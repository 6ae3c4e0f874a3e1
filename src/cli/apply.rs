use std::path::PathBuf;

use anyhow::{Result, ensure};

use crate::apply::htcondor::book::Book;
use crate::apply::htcondor::{Agent, Mode, Tally};
use crate::config::Config;
use crate::model::words::counted;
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
        if self.undo {
            return finish(Agent::new(config, mode, Stop::default())?.undo()?);
        }
        if !self.once {
            return Agent::new(config, mode, Stop::on_signal()?)?.run(self.updates);
        }
        let book = match &self.updates {
            Some(path) => Ok(Book::from_files(path, config)?),
            None => Book::from_kafka(config),
        };
        // Expired advice is undone even if Kafka is down.
        let swept = Agent::new(config, mode, Stop::default())?.sweep(book.as_ref().unwrap_or(&Book::default()));
        let finished = swept.and_then(finish);
        book.and(finished)
    }
}

fn finish(tally: Tally) -> Result<()> {
    eprintln!("{tally}");
    ensure!(tally.refused == 0, "the schedd refused to edit {}", counted(tally.refused, "job"));
    Ok(())
}
