//! The configuration. `config/jobsizer.toml` explains each key.

mod agent;
mod load;
mod policy;

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use self::agent::ApplyConfig;
pub use self::load::load;
pub use self::policy::{Policies, PolicyConfig, PolicyName};
use crate::records::syntax::dates::DateOrder;

const HOUR: Duration = Duration::from_secs(3600);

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
    pub log: LogConfig,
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

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DecimalMark {
    #[default]
    Auto,
    Point,
    Comma,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RecordsConfig {
    pub task: String,
    pub dirac_task: String,
    pub family: String,
    #[serde(with = "humantime_serde")]
    pub max_future: Duration,
    pub max_memory_mb: u64,
    pub date_order: DateOrder,
    pub decimal_mark: DecimalMark,
    pub attributes: BTreeMap<String, Mapped>,
}

impl Default for RecordsConfig {
    fn default() -> Self {
        Self {
            task: "{Owner}/{JobBatchName}/{Cmd:file}".into(),
            dirac_task: String::new(),
            family: String::new(),
            max_future: HOUR,
            max_memory_mb: 1 << 20,
            date_order: DateOrder::Auto,
            decimal_mark: DecimalMark::Auto,
            attributes: BTreeMap::new(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, deny_unknown_fields, expecting = "expected a name, or { from = NAME, unit = UNIT }")]
pub enum Mapped {
    Name(String),
    WithUnit { from: String, unit: Option<String> },
}

impl Mapped {
    pub fn name_and_unit(&self) -> (&str, Option<&str>) {
        match self {
            Self::Name(name) => (name, None),
            Self::WithUnit { from, unit } => (from, unit.as_deref()),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct WindowConfig {
    pub max_jobs: usize,
    pub max_running: usize,
    pub max_tasks: usize,
    /// Unset, nothing in a file expires, and the service uses [`WindowConfig::SERVICE_MAX_AGE`].
    #[serde(with = "humantime_serde")]
    pub max_age: Option<Duration>,
}

impl WindowConfig {
    pub const SERVICE_MAX_AGE: Duration = Duration::from_secs(30 * 86_400);

    pub fn use_service_age(&mut self) {
        self.max_age.get_or_insert(Self::SERVICE_MAX_AGE);
    }
}

impl Default for WindowConfig {
    fn default() -> Self {
        Self { max_jobs: 10_000, max_running: 10_000, max_tasks: 1_000_000, max_age: None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PublishConfig {
    #[serde(with = "humantime_serde")]
    pub ttl: Duration,
    #[serde(with = "humantime_serde")]
    pub interval: Duration,
    pub damping: f64,
}

impl Default for PublishConfig {
    fn default() -> Self {
        Self { ttl: 72 * HOUR, interval: Duration::from_secs(1), damping: 0.1 }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LogFormat {
    #[default]
    Text,
    Json,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LogLevel {
    Error,
    Warn,
    #[default]
    Info,
    Debug,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LogConfig {
    pub format: LogFormat,
    pub level: LogLevel,
}
