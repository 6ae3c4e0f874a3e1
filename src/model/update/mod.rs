//! The update message, schema 1. `docs/update.schema.json` describes it.

mod written;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize, Serializer};
use strum::IntoEnumIterator;
use xxhash_rust::xxh3::xxh3_64;

use super::abstention::Abstention;
use super::by_part;
use super::kin::Relation;
use super::largest::Largest;
use super::resource::{PerResource, Resource};
use super::segment::Segment;
use super::sizes::{Requested, Sizes, Space};
use super::task::{System, TaskKey};

pub const SCHEMA: u32 = 1;
/// The `policy` of an update that an operator has pinned. Ask [`Update::is_pinned`].
pub const PINNED: &str = "pin";

/// Fields that a later release adds are ignored when an update is read. `written.rs` has the few ways in
/// which the JSON differs from this.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(remote = "Self")]
pub struct Update {
    pub schema: u32,
    pub system: System,
    pub task: String,
    pub revision: String,
    #[serde(default)]
    pub policy: String,
    /// For each part that an operator has pinned, `Some(true)`. Ask [`Update::is_part_pinned`].
    #[serde(default, with = "by_part", skip_serializing_if = "by_part::is_empty")]
    pub pinned: PerResource<Option<bool>>,
    pub as_of: DateTime<Utc>,
    /// Ask [`Update::is_fresh`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fresh_until: Option<DateTime<Utc>>,
    pub expires_at: DateTime<Utc>,
    #[serde(default)]
    pub requested: Requested,
    #[serde(flatten)]
    pub sizes: Sizes,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub segments: Vec<Segment>,
    /// The most that any job of the task has shown that it needs, of each resource that the task could borrow.
    #[serde(default, with = "by_part", skip_serializing_if = "by_part::is_empty")]
    pub borrow_at_least: PerResource<Option<u32>>,
    /// Only on a family from `records.family`. Ask [`Update::barred_patterns`].
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub not_for: Vec<String>,
    /// Only on a family of kin.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kin: Option<Kinship>,
    #[serde(default)]
    pub jobs: JobCounts,
    #[serde(default)]
    pub percentiles: Percentiles,
    /// Only on a task.
    #[serde(default, skip_serializing_if = "Largest::is_empty")]
    pub largest: Largest,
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

    /// Whether it advises nothing for any job.
    pub fn is_empty(&self) -> bool {
        self.sizes.is_empty() && self.segments.iter().all(|segment| segment.sizes.is_empty())
    }

    /// Whether a job could be given something else for it than without it: it has advice, or it limits borrowing.
    pub fn is_worth_publishing(&self) -> bool {
        let is_withheld_for = |why| Resource::iter().any(|resource| self.sizes.why_none(resource) == Some(why));
        if !self.is_empty() || is_withheld_for(Abstention::WorseWhenEdited) {
            return true;
        }
        let has_kills = Resource::iter().any(|resource| self.jobs.num_kills(resource) > 0);
        let limits_borrowing =
            has_kills || is_withheld_for(Abstention::TailUnknown) || !by_part::is_empty(&self.borrow_at_least);
        limits_borrowing && self.system != System::Family && !is_withheld_for(Abstention::Excluded)
    }

    pub fn is_pinned(&self) -> bool {
        Resource::iter().any(|resource| self.is_part_pinned(resource))
    }

    pub fn is_part_pinned(&self, resource: Resource) -> bool {
        self.pinned[resource] == Some(true)
    }

    /// Whether a job has succeeded lately enough for the measured parts to lower a limit whose kill is final.
    pub fn is_fresh(&self, now_s: i64) -> bool {
        now_s < self.fresh_until_s()
    }

    /// An earlier release wrote no such time, and let its advice expire instead.
    pub fn fresh_until_s(&self) -> i64 {
        self.fresh_until.unwrap_or(self.expires_at).timestamp()
    }

    /// Of a family: the patterns, as in a control, of the tasks that must not borrow from it.
    pub fn barred_patterns(&self) -> &[String] {
        self.kin.as_ref().map_or(&self.not_for, |kin| &kin.not_for)
    }

    pub fn without_segments(&self) -> Self {
        Self {
            task: self.task.clone(),
            revision: self.revision.clone(),
            policy: self.policy.clone(),
            sizes: self.sizes.clone(),
            segments: Vec::new(),
            largest: Largest::default(),
            not_for: self.not_for.clone(),
            kin: self.kin.clone(),
            reasons: self.reasons.clone(),
            warnings: self.warnings.clone(),
            ..*self
        }
    }

    /// Gives every job, of whatever segment, that part of `sizes`.
    pub fn override_part(&mut self, resource: Resource, sizes: &Sizes) {
        self.sizes.copy_part(resource, sizes);
        self.segments.iter_mut().for_each(|segment| segment.sizes.copy_part(resource, sizes));
    }

    /// Sets the revision from the advised values.
    pub fn revise(&mut self) {
        self.revision = revision(&self.sizes, &self.segments);
    }
}

/// A hash of the advised values, without the figures that only describe them.
pub fn revision(sizes: &Sizes, segments: &[Segment]) -> String {
    let mut bytes = Vec::new();
    push_values(&mut bytes, sizes);
    for segment in segments {
        push_numbers(&mut bytes, &(segment.requested, segment.input_size));
        push_values(&mut bytes, &segment.sizes);
    }
    format!("{:08x}", xxh3_64(&bytes) as u32)
}

fn push_values(bytes: &mut Vec<u8>, sizes: &Sizes) {
    fn values_of(space: &Space) -> impl Serialize {
        (space.request_mb, space.at_cores, space.per_core_mb, space.per_core_measured, &space.ladder_mb)
    }
    let wall_time = sizes.wall_time.map(|wall| (wall.estimated_minutes, wall.at_cores, wall.cpu_work_hs06_s));
    let cores = sizes.cores.map(|cores| (cores.min, cores.max));
    push_numbers(bytes, &(wall_time, cores, sizes.memory.as_ref().map(values_of)));
    if let Some(disk) = &sizes.disk {
        push_numbers(bytes, &values_of(disk));
    }
    if let Some(gpus) = &sizes.gpus {
        push_numbers(bytes, gpus);
    }
}

fn push_numbers(bytes: &mut Vec<u8>, numbers: &impl Serialize) {
    postcard::to_io(numbers, bytes).expect("numbers always serialise");
}

/// Whose evidence a family of kin holds, and who may not borrow it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Kinship {
    pub relation: Relation,
    /// The tasks whose jobs are in the window.
    pub members: u32,
    /// Patterns, as in a control, of the tasks that operators have excluded, reset, frozen or given settings of their own.
    #[serde(default)]
    pub not_for: Vec<String>,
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
    /// Those of `time_killed` that used far less CPU than the successes.
    pub stuck: u32,
    #[serde(skip_serializing_if = "is_zero")]
    pub disk_killed: u32,
    /// Jobs on hold. Those that are held at a limit count as killed too.
    #[serde(skip_serializing_if = "is_zero")]
    pub held: u32,
    /// Runs that were stopped at a memory or disk limit, and followed by another.
    #[serde(skip_serializing_if = "is_zero")]
    pub lost_attempts: u32,
    /// This and the next two are those of the kills that were at a limit of jobsizer's, below the job's own request.
    #[serde(skip_serializing_if = "is_zero")]
    pub tuned_memory_killed: u32,
    #[serde(skip_serializing_if = "is_zero")]
    pub tuned_time_killed: u32,
    #[serde(skip_serializing_if = "is_zero")]
    pub tuned_disk_killed: u32,
    /// This and the next are those of the other kills that were not at `requested`: of jobs that asked for something
    /// else, or at another time limit.
    #[serde(skip_serializing_if = "is_zero")]
    pub memory_killed_elsewhere: u32,
    #[serde(skip_serializing_if = "is_zero")]
    pub time_killed_elsewhere: u32,
}

fn is_zero(count: &u32) -> bool {
    *count == 0
}

impl JobCounts {
    /// Jobs that more of the resource would have saved.
    pub fn num_kills(&self, resource: Resource) -> u32 {
        match resource {
            Resource::WallTime => self.time_killed.saturating_sub(self.stuck),
            Resource::Cores | Resource::Gpus => 0,
            Resource::Memory => self.memory_killed,
            Resource::Disk => self.disk_killed,
        }
    }

    pub fn num_kills_at_our_limit(&self, resource: Resource) -> u32 {
        match resource {
            Resource::WallTime => self.tuned_time_killed,
            Resource::Cores | Resource::Gpus => 0,
            Resource::Memory => self.tuned_memory_killed,
            Resource::Disk => self.tuned_disk_killed,
        }
    }

    /// Only these show that the update's `requested` is too little.
    pub fn num_kills_at_own_request(&self, resource: Resource) -> u32 {
        let num_elsewhere = match resource {
            Resource::WallTime => self.time_killed_elsewhere,
            Resource::Memory => self.memory_killed_elsewhere,
            _ => 0,
        };
        self.num_kills(resource).saturating_sub(self.num_kills_at_our_limit(resource)).saturating_sub(num_elsewhere)
    }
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
    #[serde(skip_serializing_if = "String::is_empty")]
    pub gpus: String,
}

impl Reasons {
    pub fn from_fn(reason_of: impl Fn(Resource) -> String) -> Self {
        Self {
            wall_time: reason_of(Resource::WallTime),
            cores: reason_of(Resource::Cores),
            memory: reason_of(Resource::Memory),
            disk: reason_of(Resource::Disk),
            gpus: reason_of(Resource::Gpus),
        }
    }

    pub fn of_mut(&mut self, resource: Resource) -> &mut String {
        match resource {
            Resource::WallTime => &mut self.wall_time,
            Resource::Cores => &mut self.cores,
            Resource::Memory => &mut self.memory,
            Resource::Disk => &mut self.disk,
            Resource::Gpus => &mut self.gpus,
        }
    }

    pub fn of(&self, resource: Resource) -> &str {
        match resource {
            Resource::WallTime => &self.wall_time,
            Resource::Cores => &self.cores,
            Resource::Memory => &self.memory,
            Resource::Disk => &self.disk,
            Resource::Gpus => &self.gpus,
        }
    }
}
