//! The `[publish]` section, and the other settings that the engine works by.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use crate::plan::Rules;
use crate::policy::settings::Policies;
use crate::window::settings::WindowConfig;

#[derive(Clone, Debug, Default)]
pub struct EngineSettings {
    pub window: WindowConfig,
    pub policies: Policies,
    pub publish: PublishConfig,
    pub families: Families,
    /// For what lists and pages recommend. They have no bearing on an update.
    pub rules: Rules,
    /// What pages write after the size of an input.
    pub input_unit: String,
}

/// Which families jobs are filed under. A task that has none need not say what it may borrow.
#[derive(Clone, Copy, Debug, Default)]
pub struct Families {
    pub kin: bool,
    pub named: bool,
}

impl EngineSettings {
    fn max_age(&self) -> Duration {
        const A_CENTURY: Duration = Duration::from_hours(36_500 * 24);
        self.window.max_age.unwrap_or(WindowConfig::SERVICE_MAX_AGE).min(A_CENTURY)
    }

    /// How long after a task's newest record its advice expires. Unless it is set, advice lasts as long as the
    /// jobs behind it count, so that a task which recurs weekly or monthly finds it again.
    pub fn ttl(&self) -> Duration {
        self.publish.ttl.unwrap_or(self.max_age().max(self.publish.fresh_for))
    }

    /// How long observations must be stored. No older one counts, so a replay gives the same advice.
    pub fn least_retention(&self) -> Duration {
        (self.max_age() + Duration::from_hours(24)).max(self.ttl())
    }

    pub fn ttl_s(&self) -> i64 {
        self.ttl().as_secs() as i64
    }

    pub fn fresh_for_s(&self) -> i64 {
        self.publish.fresh_for.min(self.ttl()).as_secs() as i64
    }

    /// How often an engine's owner is to call [`Engine::check_ages`](super::Engine::check_ages).
    pub fn age_check_interval(&self) -> Duration {
        Duration::from_secs((self.fresh_for_s() / 20).clamp(1, 10) as u64)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PublishConfig {
    #[serde(with = "humantime_serde")]
    pub ttl: Option<Duration>,
    #[serde(with = "humantime_serde")]
    pub fresh_for: Duration,
    #[serde(with = "humantime_serde")]
    pub interval: Duration,
    pub damping: f64,
}

impl Default for PublishConfig {
    fn default() -> Self {
        Self { ttl: None, fresh_for: Duration::from_hours(72), interval: Duration::from_secs(1), damping: 0.1 }
    }
}

impl PublishConfig {
    pub fn check(&self) -> Result<()> {
        ensure!((0.0..1.0).contains(&self.damping), "publish.damping is a share below 1, such as 0.1");
        let is_sane = |time: Duration| (1..=u32::MAX.into()).contains(&time.as_secs());
        ensure!(self.ttl.is_none_or(is_sane), "publish.ttl must be between 1 second and 136 years");
        ensure!(is_sane(self.fresh_for), "publish.fresh_for must be between 1 second and 136 years");
        Ok(())
    }
}
