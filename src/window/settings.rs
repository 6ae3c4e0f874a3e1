//! The `[window]` section.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

/// A family of kin only bridges the time until a task has evidence of its own.
pub(super) const MAX_JOBS_OF_KIN: usize = 1000;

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
    /// Five weeks and a day: the longest gap between the runs of a monthly task.
    pub const SERVICE_MAX_AGE: Duration = Duration::from_secs(36 * 86_400);

    pub fn check(&self) -> Result<()> {
        let limits = [("max_jobs", self.max_jobs), ("max_running", self.max_running), ("max_tasks", self.max_tasks)];
        for (key, value) in limits {
            ensure!(value > 0, "window.{key} must be at least 1");
        }
        Ok(())
    }

    pub fn of_kin(self) -> Self {
        Self { max_jobs: self.max_jobs.min(MAX_JOBS_OF_KIN), ..self }
    }

    pub fn use_service_age(&mut self) {
        self.max_age.get_or_insert(Self::SERVICE_MAX_AGE);
    }
}

impl Default for WindowConfig {
    fn default() -> Self {
        Self { max_jobs: 10_000, max_running: 10_000, max_tasks: 1_000_000, max_age: None }
    }
}
