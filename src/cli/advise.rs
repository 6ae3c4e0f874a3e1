use std::path::PathBuf;

use anyhow::Result;
use rayon::prelude::*;

use crate::advice::Advisor;
use crate::config::{Config, PolicyName};
use crate::files;

/// Advice for every task in the files, without Kafka
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  jobsizer advise /var/lib/condor/spool/history\n  condor_history -jsonl | jobsizer advise - --json"
)]
pub struct Args {
    /// Job records in any form: a file, gzipped or not, a folder, or - for standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// One update a line, in place of the table
    #[arg(long)]
    json: bool,
    /// The policy for every task, whatever the configuration says
    #[arg(long, value_name = "NAME")]
    policy: Option<PolicyName>,
}

impl Args {
    pub fn run(self, mut config: Config) -> Result<()> {
        /// JSON is written as it is made, so that a million tasks cost no more than their windows.
        const TASKS_AT_ONCE: usize = 4096;
        config.policy = config.policy.named(self.policy);
        let (windows, summary) = files::windows(&self.files, &config, |_| true)?;
        let advisor = Advisor::new(&config);
        for tasks in windows.chunks(if self.json { TASKS_AT_ONCE } else { usize::MAX }) {
            let updates: Vec<_> = tasks.par_iter().map(|(key, window)| advisor.update(key, window)).collect();
            super::print_updates(&updates, self.json)?;
        }
        summary.finish()
    }
}
