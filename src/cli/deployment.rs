//! What an operator's command works against: Kafka, or the state folder of `jobsizer local`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result};
use rdkafka::{Message, Offset};

use crate::config::{self, Config};
use crate::kafka;
use crate::kafka::cluster::Cluster;
use crate::kafka::settings::KafkaConfig;
use crate::kafka::tail::Tail;
use crate::local::published::Change;
use crate::local::state::StateFolder;
use crate::model::control::Control;
use crate::model::kin::KinFamily;
use crate::model::update::time_of;

/// A change of a task comes with changes of its kin, which are not shown.
const CHANGES_READ_PER_CHANGE_SHOWN: i64 = 4;

#[derive(clap::Args)]
pub struct StateArg {
    /// The folder of `jobsizer local`, in place of Kafka [default: local.state, if it exists and no broker is set]
    #[arg(long, value_name = "DIR")]
    state: Option<PathBuf>,
}

pub struct Deployment {
    /// With a state folder, the settings that its process last started with, and `--set` over them.
    pub config: Config,
    pub state: Option<StateFolder>,
}

impl StateArg {
    pub fn deployment(&self, config: &Config) -> Result<Deployment> {
        let has_broker = config.kafka.brokers != KafkaConfig::default().brokers;
        let usual = Some(&config.local.state).filter(|path| !has_broker && StateFolder::may_be_at(path));
        let Some(path) = self.state.as_ref().or(usual) else {
            return Ok(Deployment { config: config.clone(), state: None });
        };
        let state = StateFolder::open(path)?;
        let config = config::load(Some(&state.settings_file()), &[], &config.set_options).context(
            "cannot use the settings in the state folder, which `jobsizer local` writes again at each start",
        )?;
        Ok(Deployment { config, state: Some(state) })
    }
}

impl Deployment {
    /// The latest of each key, whether it is in force or not.
    pub fn controls(&self) -> Result<Vec<Control>> {
        match &self.state {
            Some(state) => state.controls(),
            None => Ok(kafka::controls::read_all(&self.config.kafka_setup())?.iter().cloned().collect()),
        }
    }

    /// A control may be issued before the service has ever run.
    pub fn prepare_for_controls(&self) -> Result<()> {
        match &self.state {
            Some(_) => Ok(()),
            None => kafka::controls::create_topic(&self.config.kafka_setup()),
        }
    }

    pub fn add_control(&self, control: &Control) -> Result<()> {
        match &self.state {
            Some(state) => state.add_control(control),
            None => kafka::controls::write(&self.config.kafka_setup(), control),
        }
    }

    /// Each task's latest change, in the order of their keys.
    pub fn advice(&self) -> Result<Vec<Change>> {
        if let Some(state) = &self.state {
            return Ok(state.advice()?.into_iter().filter(is_about_a_task).collect());
        }
        let mut latest = BTreeMap::new();
        self.read_updates_topic(Offset::Beginning, |change| drop(latest.insert(change.key.clone(), change)))?;
        Ok(latest.into_values().filter(is_about_a_task).collect())
    }

    /// Newest first.
    pub fn recent_changes(&self, count: u16) -> Result<Vec<Change>> {
        let mut changes = Vec::new();
        match &self.state {
            Some(state) => changes = state.advice()?,
            None => {
                let from = Offset::OffsetTail(i64::from(count.max(1)) * CHANGES_READ_PER_CHANGE_SHOWN);
                self.read_updates_topic(from, |change| changes.push(change))?
            }
        }
        changes.retain(is_about_a_task);
        changes.sort_by_key(|change| change.at);
        Ok(changes.into_iter().rev().take(count.into()).collect())
    }

    fn read_updates_topic(&self, from: Offset, mut take: impl FnMut(Change)) -> Result<()> {
        let (kafka, topic) = (&self.config.kafka, &self.config.topics.updates);
        let Some(num_partitions) = Cluster::connect(kafka)?.partition_counts()?.remove(topic) else {
            return Ok(());
        };
        Tail::open_at(kafka, topic, 0..num_partitions, from)?.catch_up(|message| {
            take(Change {
                at: time_of(message.timestamp().to_millis().unwrap_or(0) / 1000),
                key: String::from_utf8_lossy(message.key().unwrap_or_default()).into(),
                update: message.payload().and_then(|json| serde_json::from_slice(json).ok()),
            });
            Ok(())
        })
    }
}

fn is_about_a_task(change: &Change) -> bool {
    KinFamily::of(&change.key).is_none()
}
