//! The configuration, composed of the settings that each folder owns. `config/jobsizer.toml` explains each key.

mod load;

use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

pub use self::load::{Given, given, load};
use crate::apply::settings::ApplyConfig;
use crate::engine::settings::{EngineSettings, Families, PublishConfig};
use crate::kafka::service::ServiceSetup;
use crate::kafka::settings::{KafkaConfig, KafkaSetup, ServiceConfig, TopicsConfig};
use crate::local::settings::LocalConfig;
use crate::policy::settings::Policies;
use crate::records::Reader;
use crate::records::settings::RecordsConfig;
use crate::runtime::settings::LogConfig;
use crate::size::Sizing;
use crate::window::settings::WindowConfig;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub kafka: KafkaConfig,
    pub topics: TopicsConfig,
    pub service: ServiceConfig,
    pub records: RecordsConfig,
    pub window: WindowConfig,
    pub policy: Policies,
    pub publish: PublishConfig,
    pub apply: ApplyConfig,
    pub local: LocalConfig,
    pub log: LogConfig,
    /// The file that the settings were read from.
    #[serde(skip)]
    pub file: Option<PathBuf>,
    /// The command line's `--set` options, which also hold over the settings in a state folder.
    #[serde(skip)]
    pub set_options: Vec<String>,
}

impl Config {
    pub fn engine(&self) -> EngineSettings {
        let families = Families { kin: self.records.kin, named: !self.records.family.is_empty() };
        EngineSettings {
            window: self.window,
            policies: self.policy.clone(),
            publish: self.publish,
            families,
            rules: self.apply.rules(),
            input_unit: self.records.input_unit().to_owned(),
        }
    }

    /// All that a command reads, and so may not write: `files`, and the configuration's own file.
    pub fn inputs_with(&self, files: &[PathBuf]) -> Vec<PathBuf> {
        files.iter().chain(&self.file).cloned().collect()
    }

    pub fn reader(&self) -> Result<Reader> {
        Reader::new(&self.records, self.window.max_age)
    }

    pub fn kafka_setup(&self) -> KafkaSetup {
        let least_retention = self.engine().least_retention();
        KafkaSetup { kafka: self.kafka.clone(), topics: self.topics.clone(), least_retention }
    }

    pub fn service_setup(&self) -> Result<ServiceSetup> {
        Ok(ServiceSetup {
            setup: self.kafka_setup(),
            service: self.service.clone(),
            reader: self.reader()?,
            engine: self.engine(),
            sizing: self.sizing()?,
        })
    }

    pub fn sizing(&self) -> Result<Sizing> {
        let mut sizing = Sizing::new(&self.records, &self.apply)?;
        sizing.has_no_age_limit = self.window.max_age.is_none();
        Ok(sizing)
    }

    fn check(&self) -> Result<()> {
        self.topics.check()?;
        self.window.check()?;
        self.publish.check()?;
        self.apply.check()?;
        self.local.check()?;
        self.reader().map(drop)
    }
}
