//! The `[apply]` section: the schedd agent.

use std::ops::RangeInclusive;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use crate::model::resource::{PerResource, Resource};
use crate::plan::Rules;
use crate::plan::pool::Slot;
use crate::records::sources::time_requests::TimeRequest;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Mode {
    /// Show what would change
    DryRun,
    /// Mark jobs with their advice, and leave their requests as submitted
    Tag,
    /// Edit the requests
    Edit,
}

/// Whether the pool stops a job that outgrows its memory or disk.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Enforcement {
    Assume,
    /// Ask a few of its machines.
    Detect,
    None,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ApplyConfig {
    pub wall_time: bool,
    pub memory: bool,
    pub disk: bool,
    pub cores: bool,
    pub time_limits: Vec<String>,
    pub time_limit_margin_percent: u32,
    pub write_unread_time: bool,
    pub install_retry: bool,
    pub rescue_as_retry: bool,
    pub lower_final_limits: bool,
    pub rerun_in_place: bool,
    pub enforcement: Enforcement,
    pub max_rescues: usize,
    pub note_every_edit: bool,
    pub resize_wmagent: bool,
    pub soft_margin_percent: u32,
    pub canary_percent: u8,
    pub min_wall_minutes: u32,
    pub max_wall_minutes: u32,
    pub min_memory_mb: u32,
    pub max_memory_mb: u32,
    pub min_disk_mb: u32,
    pub max_disk_mb: u32,
    pub max_cores: u16,
    pub largest_slot_memory_mb: u32,
    pub largest_slot_disk_mb: u32,
    pub largest_slot_cores: u32,
    #[serde(with = "humantime_serde")]
    pub interval: Duration,
    #[serde(with = "humantime_serde")]
    pub min_interval: Duration,
    #[serde(with = "humantime_serde")]
    pub watch_interval: Duration,
    pub sweep_new_jobs: bool,
    #[serde(with = "humantime_serde")]
    pub tool_timeout: Duration,
    #[serde(with = "humantime_serde")]
    pub pause: Duration,
    pub max_jobs_per_edit: usize,
    #[serde(with = "humantime_serde")]
    pub reread: Duration,
    pub listen: String,
}

impl Default for ApplyConfig {
    fn default() -> Self {
        let rules = Rules::default();
        Self {
            wall_time: rules.edits[Resource::WallTime],
            memory: rules.edits[Resource::Memory],
            disk: rules.edits[Resource::Disk],
            cores: rules.edits[Resource::Cores],
            time_limits: Vec::new(),
            time_limit_margin_percent: rules.time_limit_margin_percent,
            write_unread_time: false,
            install_retry: true,
            rescue_as_retry: rules.rescue_as_retry,
            lower_final_limits: rules.lower_final_limits,
            rerun_in_place: rules.rerun_in_place,
            enforcement: Enforcement::Detect,
            max_rescues: rules.max_rescues,
            note_every_edit: true,
            resize_wmagent: false,
            soft_margin_percent: rules.soft_margin_percent,
            canary_percent: rules.canary_percent,
            min_wall_minutes: rules.least(Resource::WallTime),
            max_wall_minutes: rules.most(Resource::WallTime),
            min_memory_mb: rules.least(Resource::Memory),
            max_memory_mb: rules.most(Resource::Memory),
            min_disk_mb: rules.least(Resource::Disk),
            max_disk_mb: rules.most(Resource::Disk),
            max_cores: rules.most(Resource::Cores) as u16,
            largest_slot_memory_mb: 0,
            largest_slot_disk_mb: 0,
            largest_slot_cores: 0,
            interval: Duration::from_secs(60),
            min_interval: Duration::from_secs(1),
            watch_interval: Duration::from_millis(500),
            sweep_new_jobs: true,
            tool_timeout: Duration::from_secs(120),
            pause: Duration::from_millis(50),
            max_jobs_per_edit: Self::MAX_JOBS_PER_EDIT,
            reread: Duration::from_secs(3600),
            listen: "127.0.0.1:9465".into(),
        }
    }
}

impl ApplyConfig {
    /// An edit names its jobs in one argument, which Linux limits to 128 KiB.
    pub const MAX_JOBS_PER_EDIT: usize = 4000;

    /// The defaults of `jobsizer local`, which differ only in the resources that it edits.
    pub fn for_local() -> Self {
        Self { memory: true, disk: true, ..Self::default() }
    }

    pub fn rules(&self) -> Rules {
        Rules {
            edits: PerResource::from_fn(|resource| self.edits(resource)),
            bounds: PerResource::from_fn(|resource| self.bounds(resource)),
            canary_percent: self.canary_percent,
            lower_final_limits: self.lower_final_limits,
            rerun_in_place: self.rerun_in_place,
            rescue_as_retry: self.rescue_as_retry,
            time_limit_margin_percent: self.time_limit_margin_percent,
            soft_margin_percent: self.soft_margin_percent,
            max_rescues: self.max_rescues,
        }
    }

    /// What the operator says of the largest slot. A part that is 0 was not stated.
    pub fn largest_slot(&self) -> Slot {
        Slot {
            cores: self.largest_slot_cores,
            memory_mb: self.largest_slot_memory_mb,
            disk_mb: self.largest_slot_disk_mb,
        }
    }

    pub fn edits(&self, resource: Resource) -> bool {
        match resource {
            Resource::WallTime => self.wall_time,
            Resource::Cores => self.cores,
            Resource::Memory => self.memory,
            Resource::Disk => self.disk,
            Resource::Gpus => false,
        }
    }

    /// The advice that is applied, in the resource's unit.
    pub fn bounds(&self, resource: Resource) -> RangeInclusive<u32> {
        match resource {
            Resource::WallTime => self.min_wall_minutes..=self.max_wall_minutes,
            Resource::Cores => 1..=self.max_cores.into(),
            Resource::Memory => self.min_memory_mb..=self.max_memory_mb,
            Resource::Disk => self.min_disk_mb..=self.max_disk_mb,
            Resource::Gpus => 1..=u32::MAX,
        }
    }

    /// Whether any limit that stops a job is edited.
    pub fn may_cost_a_start(&self) -> bool {
        self.memory || self.disk || !self.time_limits.is_empty()
    }

    pub fn edits_time_limit(&self, attribute: &str) -> bool {
        self.time_limits.iter().any(|name| name.eq_ignore_ascii_case(attribute))
    }

    /// `known` are the time requests that the readers know.
    pub fn check_time_limits(&self, known: &[TimeRequest]) -> Result<()> {
        for name in &self.time_limits {
            ensure!(
                known.iter().any(|time| time.attribute.eq_ignore_ascii_case(name)),
                "apply.time_limits: the unit of {name:?} is not known; describe it in records.time_requests"
            );
        }
        Ok(())
    }

    pub fn check(&self) -> Result<()> {
        ensure!(self.canary_percent <= 100, "apply.canary_percent is at most 100");
        ensure!(self.soft_margin_percent <= 100, "apply.soft_margin_percent is at most 100");
        ensure!(
            (1..=self.max_wall_minutes).contains(&self.min_wall_minutes),
            "apply.min_wall_minutes must be between 1 and apply.max_wall_minutes"
        );
        ensure!(
            (1..=self.max_memory_mb).contains(&self.min_memory_mb),
            "apply.min_memory_mb must be between 1 and apply.max_memory_mb"
        );
        ensure!(
            (1..=self.max_disk_mb).contains(&self.min_disk_mb),
            "apply.min_disk_mb must be between 1 and apply.max_disk_mb"
        );
        ensure!((1..=100).contains(&self.max_rescues), "apply.max_rescues must be between 1 and 100");
        ensure!(!self.tool_timeout.is_zero(), "apply.tool_timeout must be more than 0");
        ensure!(self.max_cores > 0, "apply.max_cores must be at least 1");
        ensure!(
            (1..=Self::MAX_JOBS_PER_EDIT).contains(&self.max_jobs_per_edit),
            "apply.max_jobs_per_edit must be between 1 and {}",
            Self::MAX_JOBS_PER_EDIT
        );
        ensure!(!self.interval.is_zero(), "apply.interval must be more than 0");
        ensure!(self.reread.as_secs() > 0, "apply.reread must be at least 1 second");
        Ok(())
    }
}
