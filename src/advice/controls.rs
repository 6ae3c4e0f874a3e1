//! Operators' controls: the messages of the controls topic, and their effect on a task.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

use crate::records::sample::site_hash;
use crate::records::task::TaskKey;
use crate::window::Filter;

const VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Control {
    pub version: u32,
    #[serde(flatten)]
    pub kind: Kind,
    pub issued_at: DateTime<Utc>,
    pub reason: String,
    /// A reversal is a message too, not a tombstone, so that `status` can show it.
    #[serde(default)]
    pub lifted: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "control", rename_all = "snake_case")]
pub enum Kind {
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

impl Control {
    pub fn new(kind: Kind, reason: String, issued_at: DateTime<Utc>, lifted: bool) -> Self {
        Self { version: VERSION, kind, issued_at, reason, lifted }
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
        match &self.kind {
            Kind::Pin(pin) => format!("pin/{}", pin.task),
            Kind::ExcludeTasks { pattern } => format!("exclude_tasks/{pattern}"),
            Kind::ExcludeSite { site } => format!("exclude_site/{}", site.to_ascii_lowercase()),
            Kind::Reset { pattern, .. } => format!("reset/{pattern}"),
            Kind::Freeze { pattern } => format!("freeze/{pattern}"),
        }
    }

    pub fn is_in_force(&self, now_s: i64) -> bool {
        !self.lifted && !matches!(&self.kind, Kind::Pin(pin) if pin.expires_at.timestamp() <= now_s)
    }
}

/// A pattern may match the task's name alone, or `system/task`.
pub fn matches(pattern: &WildMatch, key: &TaskKey) -> bool {
    pattern.matches(key.task()) || pattern.matches(key.as_str())
}

/// The latest control of each key.
#[derive(Clone, Debug, Default)]
pub struct Controls {
    pins: BTreeMap<TaskKey, Control>,
    others: BTreeMap<String, (WildMatch, Control)>,
}

/// What the controls in force mean for one task.
#[derive(Debug, Default)]
pub struct Effects<'c> {
    pub filter: Filter,
    pub pin: Option<(&'c Pin, &'c str)>,
    /// The operator's reason, if the task is excluded.
    pub excluded: Option<&'c str>,
    pub frozen: Option<&'c str>,
}

impl Controls {
    /// Takes in a message of the controls topic. Returns `false` if it is no control.
    pub fn follow(&mut self, key: Option<&[u8]>, payload: Option<&[u8]>) -> Result<bool> {
        match payload {
            Some(bytes) => Ok(Control::from_json(bytes)?.map(|control| self.insert(control)).is_some()),
            None => Ok(key.map(|key| self.remove(&String::from_utf8_lossy(key))).is_some()),
        }
    }

    pub fn insert(&mut self, control: Control) {
        let pattern = match &control.kind {
            Kind::Pin(pin) => return drop(self.pins.insert(pin.task.clone(), control)),
            Kind::ExcludeSite { .. } => "*",
            Kind::ExcludeTasks { pattern } | Kind::Reset { pattern, .. } | Kind::Freeze { pattern } => pattern,
        };
        self.others.insert(control.key(), (WildMatch::new(pattern), control));
    }

    fn remove(&mut self, key: &str) {
        self.others.remove(key);
        if let Some(task) = key.strip_prefix("pin/") {
            self.pins.remove(task);
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &Control> {
        self.pins.values().chain(self.others.values().map(|(_, control)| control))
    }

    /// Each task that has been pinned, and whether it still is.
    pub fn pins(&self, now_s: i64) -> impl Iterator<Item = (&TaskKey, bool)> {
        self.pins.iter().map(move |(key, control)| (key, control.is_in_force(now_s)))
    }

    pub fn effects(&self, key: &TaskKey, now_s: i64) -> Effects<'_> {
        let mut effects = Effects::default();
        let others = self.others.values().filter(|(pattern, control)| !control.lifted && matches(pattern, key));
        for control in others.map(|(_, control)| control).chain(self.pins.get(key).filter(|pin| pin.is_in_force(now_s)))
        {
            match &control.kind {
                Kind::Pin(pin) => effects.pin = Some((pin, &control.reason)),
                Kind::ExcludeTasks { .. } => effects.excluded = Some(&control.reason),
                Kind::ExcludeSite { site } => effects.filter.sites.push(site_hash(site)),
                Kind::Reset { before, .. } => {
                    let before_s = before.timestamp().clamp(0, u32::MAX.into()) as u32;
                    effects.filter.started_before_s = effects.filter.started_before_s.max(before_s);
                }
                Kind::Freeze { .. } => effects.frozen = Some(&control.reason),
            }
        }
        effects
    }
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
