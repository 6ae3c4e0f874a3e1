use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::{Result, ensure};
use rdkafka::Offset;
use strum::IntoEnumIterator;

use crate::advice::Advisor;
use crate::advice::controls::Controls;
use crate::config::{Config, PolicyName};
use crate::files;
use crate::kafka::tail::Tail;
use crate::kafka::{cluster, partition_of, wire};
use crate::records::task::{System, TaskKey};
use crate::report::task::TaskReport;
use crate::runtime::clock;
use crate::window::Window;

/// Shows a task's jobs, what was left out, and each step to each number
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  jobsizer explain 'user1/scan/payload' history\n  jobsizer explain 'crab/261220_132805:user1_crab_DYJets' --brokers kafka1:9092"
)]
pub struct Args {
    /// The task's name, or system/name
    task: String,
    /// Job records in any form; without any, the task is read from Kafka
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The policy to explain, whatever the configuration says
    #[arg(long, value_name = "NAME")]
    policy: Option<PolicyName>,
}

/// Every key that a user may mean by a name.
fn candidates(name: &str) -> BTreeSet<TaskKey> {
    System::iter().map(|system| TaskKey::new(system, name)).chain(name.parse()).collect()
}

impl Args {
    pub fn run(self, mut config: Config) -> Result<()> {
        config.policy = config.policy.named(self.policy);
        let keys = candidates(&self.task);
        let (windows, controls, summary) = if self.files.is_empty() {
            config.window.use_service_age();
            let controls = super::controls::read(&config)?;
            (from_kafka(&config, &keys, &controls)?, controls, None)
        } else {
            let (windows, summary) = files::windows(&self.files, &config, |key| keys.contains(key))?;
            (windows, Controls::default(), Some(summary))
        };
        let (advisor, now_s) = (Advisor::new(&config), clock::now_s());
        for (key, window) in &windows {
            let effects = controls.effects(key, now_s);
            super::print(TaskReport::new(|trail| advisor.assess(key, window, &effects, Some(now_s), trail)))?;
            if let Some(reason) = effects.frozen {
                super::print(format!(
                    "The published advice may differ: it is {}",
                    crate::advice::by_operator("frozen", reason)
                ))?;
            }
        }
        summary.map_or(Ok(()), |summary| summary.finish())?;
        ensure!(
            !windows.is_empty(),
            "no task is named {:?}; `jobsizer advise` and the status page list the names",
            self.task
        );
        Ok(())
    }
}

fn from_kafka(config: &Config, keys: &BTreeSet<TaskKey>, controls: &Controls) -> Result<Vec<(TaskKey, Window)>> {
    let topic = &config.topics.observations;
    let num_partitions = cluster::count_partitions(&config.kafka, topic)?;
    let pinned = controls.pins(clock::now_s()).filter(|(key, is_in_force)| *is_in_force && keys.contains(*key));
    let mut windows: BTreeMap<TaskKey, Window> = pinned.map(|(key, _)| (key.clone(), Window::default())).collect();
    let partitions = keys.iter().map(|key| partition_of(key.as_str(), num_partitions));
    Tail::open_at(&config.kafka, topic, partitions, Offset::Beginning)?.catch_up(|message| {
        if let Some(decoded) = wire::decode(message, num_partitions)?
            && let Some(key) = keys.get(decoded.task_key)
        {
            windows.entry(key.clone()).or_default().insert(decoded.sample, &config.window);
        }
        Ok(())
    })?;
    Ok(windows.into_iter().collect())
}
