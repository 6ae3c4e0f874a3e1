//! The update message, schema 1. `docs/update.schema.json` describes it.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize, Serializer};
use xxhash_rust::xxh3::xxh3_64;

use super::resource::Resource;
use super::sizes::{Requested, Sizes};
use super::task::{System, TaskKey};

pub const SCHEMA: u32 = 1;
/// The `policy` of an update that an operator has pinned.
pub const PINNED: &str = "pin";

/// Fields that a later release adds are ignored when an update is read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Update {
    pub schema: u32,
    pub system: System,
    pub task: String,
    pub revision: String,
    #[serde(default)]
    pub policy: String,
    pub as_of: DateTime<Utc>,
    pub expires_at: DateTime<Utc>,
    #[serde(default)]
    pub requested: Requested,
    #[serde(flatten)]
    pub sizes: Sizes,
    #[serde(default)]
    pub jobs: JobCounts,
    #[serde(default)]
    pub percentiles: Percentiles,
    #[serde(default)]
    pub reasons: Reasons,
    #[serde(default)]
    pub warnings: Vec<String>,
}

impl Update {
    pub fn key(&self) -> TaskKey {
        TaskKey::new(self.system, &self.task)
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("an update always serialises")
    }

    pub fn set_sizes(&mut self, sizes: Sizes) {
        self.revision = revision(&sizes);
        self.sizes = sizes;
    }
}

/// A hash of the advised values, without the figures that only describe them.
pub fn revision(sizes: &Sizes) -> String {
    let wall_time = sizes.wall_time.map(|wall| (wall.estimated_minutes, wall.at_cores, wall.cpu_work_hs06_s));
    let cores = sizes.cores.map(|cores| (cores.min, cores.max));
    let memory = sizes.memory.as_ref().map(|memory| {
        (memory.request_mb, memory.at_cores, memory.per_core_mb, memory.per_core_measured, &memory.ladder_mb)
    });
    let bytes = postcard::to_stdvec(&(wall_time, cores, memory)).expect("numbers always serialise");
    format!("{:08x}", xxh3_64(&bytes) as u32)
}

pub fn time_of(epoch_s: i64) -> DateTime<Utc> {
    DateTime::from_timestamp(epoch_s, 0).unwrap_or(DateTime::<Utc>::MAX_UTC)
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct JobCounts {
    pub succeeded: u32,
    pub failed: u32,
    pub memory_killed: u32,
    pub time_killed: u32,
    pub running: u32,
    /// Those of `time_killed` that used no CPU.
    pub stuck: u32,
}

/// Of successful jobs, as measured.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Percentiles {
    pub wall_s: Option<Spread>,
    pub memory_mb: Option<Spread>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Spread {
    pub p50: Figure,
    pub p95: Figure,
    pub p99: Figure,
    pub max: Figure,
}

/// A measurement to two decimals or, from 1,000 on, to none. Written without a needless `.0`.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
pub struct Figure(pub f64);

impl Figure {
    pub fn new(value: f64) -> Self {
        Self(if value < 1000.0 { (value * 100.0).round() / 100.0 } else { value.round() })
    }
}

impl Serialize for Figure {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if self.0.fract() == 0.0 { serializer.serialize_u64(self.0 as u64) } else { serializer.serialize_f64(self.0) }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Reasons {
    pub wall_time: String,
    pub cores: String,
    pub memory: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub disk: String,
}

impl Reasons {
    pub fn from_fn(reason_of: impl Fn(Resource) -> String) -> Self {
        Self {
            wall_time: reason_of(Resource::WallTime),
            cores: reason_of(Resource::Cores),
            memory: reason_of(Resource::Memory),
            disk: reason_of(Resource::Disk),
        }
    }

    pub fn of(&self, resource: Resource) -> &str {
        match resource {
            Resource::WallTime => &self.wall_time,
            Resource::Cores => &self.cores,
            Resource::Memory => &self.memory,
            Resource::Disk => &self.disk,
        }
    }
}
