mod job;
mod origin;

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use strum::IntoEnumIterator;

use self::origin::Origin;
use super::deployment::{Deployment, StateArg};
use crate::config::Config;
use crate::model::kin::kin_of;
use crate::model::task::{System, TaskKey};
use crate::policy::settings::PolicyName;
use crate::report::task::TaskReport;

const EXAMPLES: &str = "\
Examples:
  jobsizer explain 'user1/scan/payload' history
  jobsizer explain 1234.5                          A queued or finished job of this schedd
  jobsizer explain 'crab/261220_132805:user1_crab_DYJets' --brokers kafka1:9092";

/// What a task or one job should ask for, and each step to each number
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The task's name, system/name, or a job's number
    #[arg(value_name = "TASK|JOB")]
    task: String,
    /// Job records in any form; without any, the task is read from `jobsizer local` or from Kafka
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The policy to explain, whatever the configuration says
    #[arg(long, value_name = "NAME", value_parser = super::policy_name())]
    policy: Option<PolicyName>,
    /// Give a task's answer and lines for a job with this much input, where needs follow it
    #[arg(long, value_name = "SIZE")]
    input_size: Option<f64>,
    #[command(flatten)]
    state: StateArg,
}

/// Every key that a user may mean by a name.
fn candidates(name: &str) -> BTreeSet<TaskKey> {
    System::iter().map(|system| TaskKey::new(system, name)).chain(name.parse()).collect()
}

impl Args {
    pub fn run(self, config: Config) -> Result<()> {
        ensure!(self.input_size.is_none_or(|size| size >= 0.0), "--input-size is a number, 0 or more");
        let Deployment { mut config, state } =
            if self.files.is_empty() { self.state.deployment(&config)? } else { Deployment { config, state: None } };
        config.policy = config.policy.named(self.policy);
        if self.files.is_empty() {
            config.window.use_service_age();
        }
        let mut origin = match state {
            Some(state) => Origin::State(state),
            None if self.files.is_empty() => Origin::Kafka,
            None => Origin::Files(self.files),
        };
        if !job::may_be_id(&self.task) {
            return explain_task(&self.task, self.input_size, &origin, &config);
        }

        let _copy_of_input = origin.make_rereadable()?;
        match job::find(&self.task, &origin, &config)? {
            jobs if jobs.is_empty() => explain_task(&self.task, self.input_size, &origin, &config),
            jobs => job::explain(&self.task, jobs, origin, &config),
        }
    }
}

fn explain_task(name: &str, input_size: Option<f64>, origin: &Origin, config: &Config) -> Result<()> {
    let keys = candidates(name);
    let known = origin.load(&keys.iter().flat_map(kin_of).chain(keys.iter().cloned()).collect(), config)?;
    let mut documents = Vec::new();
    for task in keys.iter().filter_map(|key| known.task(key)) {
        let report = TaskReport::new(&task, |family| known.update(family), known.times.of(&task.key));
        documents.push(report.with_input_size(input_size).document().to_string());
    }
    if !documents.is_empty() {
        super::print(documents.join("\n\n"))?;
    }
    known.finish()?;
    let what = if job::may_be_id(name) { "job or task" } else { "task" };
    ensure!(!documents.is_empty(), "no {what} is named {name:?}; `jobsizer advise` and the status page list the tasks");
    Ok(())
}
