use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::deployment::{Deployment, StateArg};
use crate::apply::advice::KnownAdvice;
use crate::config::Config;
use crate::files;
use crate::records::record::Record;
use crate::report::sized;
use crate::runtime::clock;
use crate::size::Answer;

const EXAMPLES: &str = "\
Examples:
  condor_q -json | jobsizer size -                  With the advice of `jobsizer local`, or of Kafka
  jobsizer size jobs.jsonl --updates advice.jsonl --json";

/// What each job should ask for, and why: the agent's decision, with no edit
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Job ads or job records in any form; - is standard input
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// Take the advice from the output of `advise --json`, in place of `jobsizer local` or Kafka
    #[arg(long, value_name = "FILE", conflicts_with = "state")]
    updates: Option<PathBuf>,
    /// One JSON object a job, in place of the text
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    state: StateArg,
}

impl Args {
    pub fn run(self, config: Config) -> Result<()> {
        let is_both_piped = self.updates.iter().chain(&self.files).filter(|path| path.as_os_str() == "-").count() > 1;
        ensure!(!is_both_piped, "standard input can give the jobs or the advice, but not both");
        let (config, advice) = self.advice(config)?;
        let (sizing, now_s) = (config.sizing()?, clock::now_s());
        let (mut out, mut num_sized, mut num_unsized) = (BufWriter::new(io::stdout().lock()), 0, 0);
        let ask = |record: &Record| sizing.question(record, now_s);
        files::scan(&self.files, &sizing.reader, ask, |origin: files::Origin, question| {
            let answer = sizing.answer(question, &advice, now_s);
            if self.json {
                writeln!(out, "{}", serde_json::to_string(&answer)?)?;
            }
            match answer {
                Answer::Sized(job) => {
                    num_sized += 1;
                    if !self.json {
                        writeln!(out, "{}\n", sized::document(&job))?;
                    }
                }
                Answer::Unsized { error } => {
                    num_unsized += 1;
                    eprintln!("{}:{}: {error}", origin.path.display(), origin.line);
                }
            }
            Ok(())
        })?;
        out.flush()?;
        ensure!(num_sized > 0 || num_unsized == 0, "no record is a job that can be sized");
        Ok(())
    }

    /// With the settings that go with it.
    fn advice(&self, config: Config) -> Result<(Config, KnownAdvice)> {
        let Deployment { config, state } =
            if self.updates.is_some() { Deployment { config, state: None } } else { self.state.deployment(&config)? };
        let advice = match state {
            Some(state) => state.advice()?.into_iter().filter_map(|change| change.update).collect(),
            None => super::apply::read_advice(self.updates.as_deref(), &config)?,
        };
        Ok((config, advice))
    }
}
