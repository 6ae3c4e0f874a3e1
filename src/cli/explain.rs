use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use rdkafka::Offset;
use strum::IntoEnumIterator;

use super::deployment::{Deployment, StateArg};
use crate::config::Config;
use crate::engine::view::TaskCopy;
use crate::engine::{Delivery, Engine};
use crate::files;
use crate::kafka::settings::KafkaSetup;
use crate::kafka::tail::Tail;
use crate::kafka::wire::{self, Body};
use crate::kafka::{cluster, controls, partition_of};
use crate::model::task::{System, TaskKey};
use crate::policy::settings::PolicyName;
use crate::report::paste;
use crate::report::task::TaskReport;
use crate::runtime::clock;

/// Shows a task's jobs, what was left out, and each step to each number
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  jobsizer explain 'user1/scan/payload' history\n  jobsizer explain 'crab/261220_132805:user1_crab_DYJets' --brokers kafka1:9092"
)]
pub struct Args {
    /// The task's name, or system/name
    task: String,
    /// Job records in any form; without any, the task is read from `jobsizer local` or from Kafka
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The policy to explain, whatever the configuration says
    #[arg(long, value_name = "NAME", value_parser = super::policy_name())]
    policy: Option<PolicyName>,
    #[command(flatten)]
    state: StateArg,
}

/// Every key that a user may mean by a name.
fn candidates(name: &str) -> BTreeSet<TaskKey> {
    System::iter().map(|system| TaskKey::new(system, name)).chain(name.parse()).collect()
}

impl Args {
    pub fn run(self, config: Config) -> Result<()> {
        let Deployment { mut config, state } =
            if self.files.is_empty() { self.state.deployment(&config)? } else { Deployment { config, state: None } };
        config.policy = config.policy.named(self.policy);
        let keys = candidates(&self.task);
        if self.files.is_empty() {
            config.window.use_service_age();
        }
        let mut engine = Engine::whole(&config.engine());
        let mut summary = None;
        if let Some(state) = state {
            state.fill(&mut engine, &config.reader()?, |key| keys.contains(key))?;
        } else if self.files.is_empty() {
            fill_from_kafka(&mut engine, &config.kafka_setup(), &keys)?;
        } else {
            summary = Some(files::fill(&mut engine, &self.files, &config.reader()?, |key| keys.contains(key))?);
        }
        let now_s = Some(clock::now_s());
        let tasks: Vec<TaskCopy> = keys.iter().filter_map(|key| engine.view().task(key, now_s).found()).collect();
        for task in &tasks {
            super::print(TaskReport::new(task).document(&paste::site_time_request(&config.records)?))?;
        }
        summary.map_or(Ok(()), |summary| summary.finish())?;
        ensure!(
            !tasks.is_empty(),
            "no task is named {:?}; `jobsizer advise` and the status page list the names",
            self.task
        );
        Ok(())
    }
}

fn fill_from_kafka(engine: &mut Engine, setup: &KafkaSetup, keys: &BTreeSet<TaskKey>) -> Result<()> {
    for control in controls::read_all(setup)?.iter() {
        engine.set_control(control.clone());
    }
    let topic = &setup.topics.observations;
    let num_partitions = cluster::count_partitions(&setup.kafka, topic)?;
    let partitions = keys.iter().map(|key| partition_of(key.as_str(), num_partitions));
    Tail::open_at(&setup.kafka, topic, partitions, Offset::Beginning)?.catch_up(|message| {
        match wire::decode(message, num_partitions)? {
            Some(Body::Job(job)) if keys.contains(job.task_key) => {
                let taken = engine.observe(Engine::ONLY_SHARD, job.task_key, job.sample, Delivery::Replayed);
                taken.expect("the key is a task's, and the engine owns every task");
            }
            Some(Body::Tick(tick)) => drop(engine.observe_tick(Engine::ONLY_SHARD, tick)),
            _ => {}
        }
        Ok(())
    })
}
