use std::path::PathBuf;

use anyhow::Result;
use rayon::prelude::*;

use crate::config::Config;
use crate::engine::Engine;
use crate::files;
use crate::model::kin::KeyKind;
use crate::policy::Trail;
use crate::policy::settings::PolicyName;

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
    #[arg(long, value_name = "NAME", value_parser = super::policy_name())]
    policy: Option<PolicyName>,
}

impl Args {
    pub fn run(self, mut config: Config) -> Result<()> {
        /// JSON is written as it is made, so that a million tasks cost no more than their windows.
        const TASKS_AT_ONCE: usize = 4096;
        config.policy = config.policy.named(self.policy);
        let mut engine = Engine::whole(&config.engine()).without_sums();
        let summary = files::fill(&mut engine, &self.files, &config.reader()?, |_| true)?;
        let mut keys: Vec<_> = engine.view().tasks().map(|task| task.key).collect();
        keys.sort_unstable_by_key(|key| (KeyKind::of(key).is_kin(), *key));
        for keys in keys.chunks(if self.json { TASKS_AT_ONCE } else { usize::MAX }) {
            let tasks = keys.par_iter().filter_map(|key| engine.view().task(key, None).found());
            let updates = tasks.map(|task| task.assess(&mut Trail::default()).update);
            let updates: Vec<_> =
                updates.filter(|update| update.kin.is_none() || update.is_worth_publishing()).collect();
            super::print_updates(&updates, self.json, &config.apply.rules())?;
        }
        summary.finish()
    }
}
