//! The `[local]` section.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use crate::apply::settings::Mode;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LocalConfig {
    pub mode: Mode,
    pub state: PathBuf,
    pub listen: String,
    #[serde(with = "humantime_serde")]
    pub snapshots: Duration,
    pub max_journal_mb: u32,
}

impl Default for LocalConfig {
    fn default() -> Self {
        Self {
            mode: Mode::DryRun,
            state: "/var/lib/jobsizer/local".into(),
            listen: "127.0.0.1:9464".into(),
            snapshots: Duration::from_secs(10),
            max_journal_mb: 500,
        }
    }
}

impl LocalConfig {
    pub fn check(&self) -> Result<()> {
        ensure!(self.snapshots.as_secs() > 0, "local.snapshots must be at least 1 second");
        ensure!(self.max_journal_mb > 0, "local.max_journal_mb must be at least 1");
        ensure!(!self.state.as_os_str().is_empty(), "local.state names no folder");
        Ok(())
    }

    /// As it is written on the command line.
    pub fn mode_name(&self) -> String {
        self.mode.to_possible_value().expect("no mode is hidden").get_name().to_owned()
    }
}
