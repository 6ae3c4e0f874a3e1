//! An operator's control: one message of the controls topic.

use std::fmt;

use anyhow::{Context, Result, ensure};
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

use super::resource::Resource;
use super::task::TaskKey;

const VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Control {
    pub version: u32,
    #[serde(flatten)]
    pub directive: Directive,
    pub issued_at: DateTime<Utc>,
    pub reason: String,
    /// A reversal is a message too, not a tombstone, so that `status` can show it.
    #[serde(default)]
    pub lifted: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "control", rename_all = "snake_case")]
pub enum Directive {
    Pin(Pin),
    ExcludeTasks {
        pattern: String,
    },
    ExcludeSite {
        site: String,
    },
    /// Jobs that started before `before` no longer count.
    Reset {
        pattern: String,
        before: DateTime<Utc>,
    },
    Freeze {
        pattern: String,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pin {
    pub task: TaskKey,
    pub expires_at: DateTime<Utc>,
    pub wall_minutes: Option<u32>,
    pub memory_mb: Option<u32>,
    pub cores: Option<(u16, u16)>,
}

impl Pin {
    pub fn fixes(&self, resource: Resource) -> bool {
        match resource {
            Resource::WallTime => self.wall_minutes.is_some(),
            Resource::Cores => self.cores.is_some(),
            Resource::Memory => self.memory_mb.is_some(),
            Resource::Disk | Resource::Gpus => false,
        }
    }
}

impl Control {
    pub fn new(directive: Directive, reason: String, issued_at: DateTime<Utc>, lifted: bool) -> Self {
        Self { version: VERSION, directive, issued_at, reason, lifted }
    }

    /// `Ok(None)` for bytes that are no control at all. A newer version is an error, because to
    /// ignore it would be to act against an operator's word.
    pub fn from_json(bytes: &[u8]) -> Result<Option<Self>> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        let Ok(Versioned { version }) = serde_json::from_slice(bytes) else {
            return Ok(None);
        };
        ensure!(
            version <= VERSION,
            "the controls topic holds a control of version {version}, and this release reads {VERSION}: upgrade jobsizer"
        );
        Ok(serde_json::from_slice(bytes).ok())
    }

    pub fn to_json(&self) -> Result<String> {
        serde_json::to_string(self).context("a control serialises")
    }

    /// `control/target`. A later control with the same key replaces this one.
    pub fn key(&self) -> String {
        match &self.directive {
            Directive::Pin(pin) => format!("pin/{}", pin.task),
            Directive::ExcludeTasks { pattern } => format!("exclude_tasks/{pattern}"),
            Directive::ExcludeSite { site } => format!("exclude_site/{}", site.to_ascii_lowercase()),
            Directive::Reset { pattern, .. } => format!("reset/{pattern}"),
            Directive::Freeze { pattern } => format!("freeze/{pattern}"),
        }
    }

    /// `None` unless `key` is the [key](Self::key) of a pin. A tombstone has nothing else to go by.
    pub fn task_of_pin_key(key: &str) -> Option<TaskKey> {
        key.strip_prefix("pin/")?.parse().ok()
    }

    pub fn pinned_task(&self) -> Option<&TaskKey> {
        match &self.directive {
            Directive::Pin(pin) => Some(&pin.task),
            _ => None,
        }
    }

    /// The pattern of the tasks that it is for, if it has one.
    pub fn pattern(&self) -> Option<&str> {
        match &self.directive {
            Directive::ExcludeTasks { pattern } | Directive::Reset { pattern, .. } | Directive::Freeze { pattern } => {
                Some(pattern)
            }
            Directive::Pin(_) | Directive::ExcludeSite { .. } => None,
        }
    }

    pub fn is_in_force(&self, now_s: i64) -> bool {
        !self.lifted && !matches!(&self.directive, Directive::Pin(pin) if pin.expires_at.timestamp() <= now_s)
    }
}

impl fmt::Display for Control {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.lifted {
            f.write_str("undone: ")?;
        }
        match &self.directive {
            Directive::Pin(pin) => {
                let wall = pin.wall_minutes.map(|minutes| format!("{minutes} min"));
                let memory = pin.memory_mb.map(|mb| format!("{mb} MB"));
                let cores = pin.cores.map(|(min, max)| format!("{min} to {max} cores"));
                let values: Vec<String> = [wall, memory, cores].into_iter().flatten().collect();
                write!(f, "pin {} at {} until {}", pin.task, values.join(", "), pin.expires_at)?
            }
            Directive::ExcludeTasks { pattern } => write!(f, "exclude {pattern}")?,
            Directive::ExcludeSite { site } => write!(f, "exclude site {site}")?,
            Directive::Reset { pattern, before } => write!(f, "reset {pattern} before {before}")?,
            Directive::Freeze { pattern } => write!(f, "freeze {pattern}")?,
        }
        if self.reason.is_empty() { Ok(()) } else { write!(f, " ({})", self.reason) }
    }
}

/// A pattern may match the task's name alone, or `system/task`. One that matches an interpreter holds for its scripts.
pub fn matches(pattern: &WildMatch, key: &TaskKey) -> bool {
    let matches_name = |key: &TaskKey| pattern.matches(key.task()) || pattern.matches(key.as_str());
    matches_name(key) || key.without_script().is_some_and(|interpreter| matches_name(&interpreter))
}

/// The reason that an update gives for a part that an operator has decided.
pub fn by_operator(verb: &str, reason: &str) -> String {
    format!("{verb} by an operator{}{reason}", if reason.is_empty() { "" } else { ": " })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn controls_of_version_1_are_read_and_written_unchanged() {
        for line in include_str!("../../tests/golden/controls-v1.jsonl").lines() {
            assert_eq!(Control::from_json(line.as_bytes()).unwrap().unwrap().to_json().unwrap(), line);
        }
        assert!(Control::from_json(br#"{"version":2}"#).is_err());
    }
}
