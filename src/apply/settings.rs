//! The `[apply]` section: the schedd agent.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Mode {
    /// Show what would change
    DryRun,
    /// Mark jobs with their advice, and leave their requests as submitted
    Tag,
    /// Edit the requests
    Edit,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ApplyConfig {
    pub wall_time: bool,
    pub memory: bool,
    pub cores: bool,
    pub install_retry: bool,
    pub resize_wmagent: bool,
    pub soft_margin_percent: u32,
    pub canary_percent: u8,
    pub min_wall_minutes: u32,
    pub max_wall_minutes: u32,
    pub min_memory_mb: u32,
    pub max_memory_mb: u32,
    pub max_cores: u16,
    #[serde(with = "humantime_serde")]
    pub interval: Duration,
    #[serde(with = "humantime_serde")]
    pub min_interval: Duration,
    #[serde(with = "humantime_serde")]
    pub pause: Duration,
    pub max_jobs_per_edit: usize,
    #[serde(with = "humantime_serde")]
    pub reread: Duration,
    pub listen: String,
}

impl Default for ApplyConfig {
    fn default() -> Self {
        Self {
            wall_time: true,
            memory: false,
            cores: false,
            install_retry: false,
            resize_wmagent: false,
            soft_margin_percent: 0,
            canary_percent: 100,
            min_wall_minutes: 1,
            max_wall_minutes: 2760,
            min_memory_mb: 50,
            max_memory_mb: 131_072,
            max_cores: 64,
            interval: Duration::from_secs(60),
            min_interval: Duration::from_secs(5),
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
