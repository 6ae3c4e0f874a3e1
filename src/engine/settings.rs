//! The `[publish]` section, and the other settings that the engine works by.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use crate::policy::settings::Policies;
use crate::window::settings::WindowConfig;

#[derive(Clone, Debug, Default)]
pub struct EngineSettings {
    pub window: WindowConfig,
    pub policies: Policies,
    pub publish: PublishConfig,
}

impl EngineSettings {
    /// A task's window reaches back from its own clock, which may be as old as its advice.
    pub fn least_retention(&self) -> Duration {
        const A_CENTURY: Duration = Duration::from_hours(36_500 * 24);
        self.window.max_age.unwrap_or(WindowConfig::SERVICE_MAX_AGE).min(A_CENTURY) + self.publish.ttl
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
        Self { ttl: Duration::from_hours(72), interval: Duration::from_secs(1), damping: 0.1 }
    }
}

impl PublishConfig {
    pub fn ttl_s(&self) -> i64 {
        self.ttl.as_secs() as i64
    }

    pub fn check(&self) -> Result<()> {
        ensure!((0.0..1.0).contains(&self.damping), "publish.damping is a share below 1, such as 0.1");
        ensure!(
            (1..=u32::MAX.into()).contains(&self.ttl.as_secs()),
            "publish.ttl must be between 1 second and 136 years"
        );
        Ok(())
    }
}
