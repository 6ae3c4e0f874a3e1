//! One workload on one pool, and the files that it leaves.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::JOBSIZER;
use crate::harness::stdout_of;
use crate::workload::Workload;

pub const KEPT_IN: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/pool");

#[derive(Clone, Copy, PartialEq, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Tuning {
    ByHand,
    Untouched,
    /// Under `local`, which knows nothing of the task.
    Cold,
    /// Under `local`, after a dozen of the task's jobs have finished.
    Warm,
}

#[derive(Clone, Copy)]
pub struct Run {
    pub workload: &'static Workload,
    pub tuning: Tuning,
}

#[derive(Serialize, Deserialize)]
pub struct Drain {
    /// From the first submission to the last completion.
    pub seconds: f64,
    pub num_starts_lost: usize,
    /// Those that failed, were removed, or were still queued when the benchmark gave up.
    pub num_jobs_lost: usize,
}

impl Run {
    pub fn name(self) -> String {
        format!("{}, {}", self.workload.name, self.tuning)
    }

    pub fn is_edited(self) -> bool {
        matches!(self.tuning, Tuning::Cold | Tuning::Warm)
    }

    pub fn folder(self) -> PathBuf {
        Path::new(KEPT_IN).join(format!("{}-{}", self.workload.name, self.tuning))
    }

    pub fn keep(self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.folder().join(name), contents).unwrap();
    }

    pub fn kept(self, name: &str) -> String {
        let path = self.folder().join(name);
        fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
    }

    pub fn drain(self) -> Drain {
        serde_json::from_str(&self.kept("drain.json")).unwrap()
    }

    /// Runs the program among the kept files, and returns the JSON values that it prints.
    pub fn jobsizer(self, arguments: &[&str]) -> Vec<Value> {
        let output = stdout_of(Command::new(JOBSIZER).current_dir(self.folder()).args(arguments));
        serde_json::Deserializer::from_str(&output).into_iter().map(Result::unwrap).collect()
    }
}
