//! The `[kafka]`, `[topics]` and `[service]` sections.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use serde::{Deserialize, Serialize};

/// All that is needed to find, create and check the topics.
#[derive(Clone, Debug)]
pub struct KafkaSetup {
    pub kafka: KafkaConfig,
    pub topics: TopicsConfig,
    /// How long an observation may still be needed.
    pub least_retention: Duration,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct KafkaConfig {
    pub brokers: String,
    pub group: String,
    pub properties: Properties,
}

impl Default for KafkaConfig {
    fn default() -> Self {
        Self { brokers: "localhost:9092".into(), group: "jobsizer".into(), properties: Properties::default() }
    }
}

/// librdkafka's own settings, some of which are secrets.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Properties(pub BTreeMap<String, String>);

impl std::fmt::Debug for Properties {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TopicsConfig {
    pub inputs: Vec<String>,
    pub observations: String,
    pub updates: String,
    pub controls: String,
    pub rejects: String,
    pub partitions: u16,
    pub replication: u16,
    pub reject_body_bytes: usize,
}

impl TopicsConfig {
    /// The inputs that are not regular expressions.
    pub fn named_inputs(&self) -> impl Iterator<Item = &str> {
        self.inputs.iter().map(String::as_str).filter(|name| !name.starts_with('^'))
    }

    pub fn check(&self) -> Result<()> {
        ensure!(!self.inputs.is_empty(), "topics.inputs is empty");
        ensure!(self.partitions > 0, "topics.partitions must be at least 1");
        let mut names: Vec<_> = self.inputs.iter().map(String::as_str).chain(self.own()).collect();
        names.sort();
        if let Some(pair) = names.windows(2).find(|pair| pair[0] == pair[1]) {
            bail!("topic {} is named twice in [topics]", pair[0]);
        }
        Ok(())
    }

    /// The topics that jobsizer writes.
    pub fn own(&self) -> [&str; 4] {
        [&self.observations, &self.updates, &self.controls, &self.rejects]
    }
}

impl Default for TopicsConfig {
    fn default() -> Self {
        Self {
            inputs: vec!["jobsizer.jobs".into()],
            observations: "jobsizer.observations".into(),
            updates: "jobsizer.updates".into(),
            controls: "jobsizer.controls".into(),
            rejects: "jobsizer.rejects".into(),
            partitions: 12,
            replication: 0,
            reject_body_bytes: 0,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    #[default]
    All,
    Router,
    Sizer,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ServiceConfig {
    pub listen: String,
    pub advertise: String,
    pub role: Role,
}

impl Default for ServiceConfig {
    fn default() -> Self {
        Self { listen: "127.0.0.1:9464".into(), advertise: String::new(), role: Role::All }
    }
}
