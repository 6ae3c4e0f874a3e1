//! How far each file has been read, and the file in which `feed` keeps that.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::Path;
use std::time::SystemTime;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::listing::Stamp;
use crate::files::outputs::folder_of;

const VERSION: u32 = 2;

/// By inode, because rotation renames files.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Positions(pub(super) BTreeMap<u64, Position>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Position {
    /// Where the last record ends that is marked as whole. Always 0 in a form that is read from its start.
    pub offset: u64,
    /// Of the bytes before `offset`. Tells a new file from the old one whose inode it took, and finds a copy.
    pub fingerprint: u64,
    pub modified: SystemTime,
    /// The file's length, once all of it has been read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub finished_length: Option<u64>,
    /// Where the file was, if records were still being added to it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub growing_at: Option<String>,
}

impl Position {
    pub fn has_finished(&self, stamp: Stamp) -> bool {
        self.finished_length == Some(stamp.length) && self.modified == stamp.modified
    }
}

/// Where the records were sent.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Destination {
    pub cluster: String,
    pub topic: String,
    /// Differs for a topic that is made again under its name. Brokers before Kafka 2.8 give none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub topic_id: Option<String>,
    /// All that the topic has ever been given, by anyone. It only grows.
    pub num_records: u64,
}

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct State {
    /// Version 1 did not record it.
    pub destination: Option<Destination>,
    pub positions: Positions,
}

#[derive(Serialize, Deserialize)]
struct Versioned<S> {
    version: u32,
    state: S,
}

impl State {
    /// `None` if there is no such file, or it holds no state. Starting over is always safe, because repeats change nothing.
    pub fn load(path: &Path) -> Option<Self> {
        let bytes = fs::read(path).ok()?;
        if let Ok(Versioned { version: VERSION, state }) = serde_json::from_slice(&bytes) {
            return Some(state);
        }
        // Version 1 is the positions alone.
        let mut positions: Positions = serde_json::from_slice(&bytes).ok()?;
        for position in positions.0.values_mut() {
            position.finished_length = Some(position.offset);
        }
        Some(Self { destination: None, positions })
    }

    pub fn save(&self, path: &Path) -> Result<()> {
        let save = || -> Result<()> {
            let mut file = tempfile::NamedTempFile::new_in(folder_of(path))?;
            file.write_all(&serde_json::to_vec(&Versioned { version: VERSION, state: self })?)?;
            Ok(file.persist(path).map(drop)?)
        };
        save().with_context(|| format!("state file {}", path.display()))
    }
}

impl Destination {
    /// Whether this still holds what was sent to `earlier`. Of an unknown one, only an empty topic surely does not.
    pub fn continues(&self, earlier: Option<&Self>) -> bool {
        match earlier {
            Some(earlier) => {
                self.cluster == earlier.cluster
                    && self.topic == earlier.topic
                    && self.topic_id.as_ref().zip(earlier.topic_id.as_ref()).is_none_or(|(now, then)| now == then)
                    && self.num_records >= earlier.num_records
            }
            None => self.num_records > 0,
        }
    }
}
