//! A task's identity: the system that runs it and its name there.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter, EnumString, IntoStaticStr};

use super::launcher::{BEFORE_SCRIPT, Launcher};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[derive(Display, EnumIter, EnumString, IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum System {
    Wmagent,
    Crab,
    Htcondor,
    Dirac,
    Generic,
    /// Jobs of several tasks, filed together under `records.family`.
    Family,
    Slurm,
    Nextflow,
    /// PBS Pro, OpenPBS or Torque.
    Pbs,
}

impl System {
    /// Whether the system ends a job that outgrows its memory and never gives it more, so that no ladder can be climbed.
    pub fn is_kill_final(self) -> bool {
        matches!(self, Self::Wmagent | Self::Crab | Self::Dirac | Self::Slurm | Self::Pbs)
    }

    /// Whether the time that a job's owner states is one at which the system always kills it.
    pub fn has_time_limit(self) -> bool {
        matches!(self, Self::Crab | Self::Slurm | Self::Nextflow | Self::Pbs)
    }
}

/// `system/task`, which is also the key on the updates topic.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct TaskKey(Arc<str>);

impl TaskKey {
    pub fn new(system: System, task: &str) -> Self {
        Self([system.into(), "/", task].concat().into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn system(&self) -> System {
        self.parts().0.parse().expect("a key starts with a system")
    }

    pub fn task(&self) -> &str {
        self.parts().1
    }

    /// `htcondor/ann/-/python3` for `htcondor/ann/-/python3 fit.py`. Controls and overrides on it hold for each script.
    pub fn without_script(&self) -> Option<Self> {
        let (launcher, script) = self.task().rsplit('/').next()?.split_once(BEFORE_SCRIPT)?;
        let name = &self.0[..self.0.len() - script.len() - BEFORE_SCRIPT.len_utf8()];
        (self.system() == System::Htcondor && Launcher::named(launcher).is_some()).then(|| Self(name.into()))
    }

    fn parts(&self) -> (&str, &str) {
        // A system's name is too short for a vector search to pay.
        let slash = self.0.bytes().position(|byte| byte == b'/').expect("a key holds a slash");
        (&self.0[..slash], &self.0[slash + 1..])
    }
}

impl FromStr for TaskKey {
    type Err = String;

    fn from_str(key: &str) -> Result<Self, String> {
        match key.split_once('/') {
            Some((system, _)) if system.parse::<System>().is_ok() => Ok(Self(key.into())),
            _ => Err(format!("{key:?} is not of the form system/task")),
        }
    }
}

impl TryFrom<String> for TaskKey {
    type Error = String;

    fn try_from(key: String) -> Result<Self, String> {
        key.parse()
    }
}

impl std::borrow::Borrow<str> for TaskKey {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for TaskKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
