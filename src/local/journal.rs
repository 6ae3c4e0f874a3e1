//! The finished and held jobs, kept so that they outlive the rotation of the schedd's history.
//!
//! It is a folder of files of JSON lines, each line a record as `feed` sends it. Only the newest
//! file grows; the others are gzipped. No position in the history is kept. Each start reads the
//! journal and then the whole history, and only what is news to the engine is added, so whatever a
//! crash or a full disk has kept out of the journal comes back from the history.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use flate2::Compression;
use flate2::write::GzEncoder;
use xxhash_rust::xxh3::xxh3_64;

use super::state::replace;
use crate::records::settings::RecordsConfig;

pub const FOLDER: &str = "jobs";
const MAX_FILE_BYTES: u64 = 16 << 20;
const MAX_FILE_AGE: Duration = Duration::from_hours(24);
/// While the disk is full, this much waits in memory.
const MAX_WAITING_BYTES: usize = 64 << 20;

#[derive(Clone, Copy)]
pub struct Bounds {
    pub max_bytes: u64,
    pub max_age: Duration,
}

pub struct Journal {
    folder: PathBuf,
    naming: String,
    bounds: Bounds,
    /// Whole lines that are not yet written.
    waiting: Vec<u8>,
    growing: Option<GrowingFile>,
}

struct GrowingFile {
    file: File,
    path: PathBuf,
    num_bytes: u64,
    opened: Instant,
}

/// `000012-1a2b3c4d.jsonl`, or the same with `.gz`.
struct Entry {
    number: u64,
    naming: String,
    path: PathBuf,
}

/// A record holds only the attributes that named its task when it was read. Under another
/// `records.task` it would fall into the wrong task, so each file's name says which it was.
fn naming_of(records: &RecordsConfig) -> String {
    let mapped = records.attributes.get("task").map_or("", |mapped| mapped.name_and_unit().0);
    format!("{:08x}", xxh3_64(format!("{}\n{mapped}", records.task).as_bytes()) as u32)
}

/// Oldest first. Files with other names are none of ours.
fn entries(folder: &Path) -> io::Result<Vec<Entry>> {
    let parse = |path: PathBuf| {
        let name = path.file_name()?.to_str()?;
        let (number, naming) = name.strip_suffix(".gz").unwrap_or(name).strip_suffix(".jsonl")?.split_once('-')?;
        Some(Entry { number: number.parse().ok()?, naming: naming.to_owned(), path })
    };
    let mut entries = Vec::new();
    for found in fs::read_dir(folder)? {
        entries.extend(parse(found?.path()));
    }
    entries.sort_by_key(|entry| entry.number);
    Ok(entries)
}

/// The files of the state folder's journal that these settings can read.
pub fn files(state: &Path, records: &RecordsConfig) -> Result<Vec<PathBuf>> {
    let (folder, naming) = (state.join(FOLDER), naming_of(records));
    let entries = entries(&folder).with_context(|| format!("cannot read {}", folder.display()))?;
    let paths = entries.into_iter().filter(|entry| entry.naming == naming).map(|entry| entry.path);
    Ok(paths.filter(|path| path.metadata().is_ok_and(|file| file.len() > 0)).collect())
}

impl Journal {
    /// It starts a file of its own, because a crash may have cut the last one in mid-line.
    pub fn new(state: &Path, records: &RecordsConfig, bounds: Bounds) -> Self {
        Self { folder: state.join(FOLDER), naming: naming_of(records), bounds, waiting: Vec::new(), growing: None }
    }

    pub fn add(&mut self, json: &str) {
        if self.waiting.len() < MAX_WAITING_BYTES {
            self.waiting.extend(json.as_bytes());
            self.waiting.push(b'\n');
        }
    }

    pub fn num_waiting_bytes(&self) -> usize {
        self.waiting.len()
    }

    /// After a failure the lines go on waiting, and no part of them stays in the file.
    pub fn write(&mut self) -> Result<()> {
        if self.waiting.is_empty() {
            return Ok(());
        }
        let mut growing = match self.growing.take() {
            Some(growing) => growing,
            None => self.start_file().with_context(|| format!("cannot write in {}", self.folder.display()))?,
        };
        if let Err(error) = growing.file.write_all(&self.waiting) {
            let error = anyhow::Error::from(error).context(format!("cannot write {}", growing.path.display()));
            self.growing = growing.file.set_len(growing.num_bytes).is_ok().then_some(growing);
            return Err(error);
        }
        growing.num_bytes += std::mem::take(&mut self.waiting).len() as u64;
        if growing.num_bytes < MAX_FILE_BYTES.min(self.bounds.max_bytes / 4) {
            self.growing = Some(growing);
            return Ok(());
        }
        self.tidy().map(drop)
    }

    /// Deletes what is beyond the bounds, and compresses what has stopped growing. Returns the size in bytes.
    pub fn tidy(&mut self) -> Result<u64> {
        self.growing.take_if(|growing| growing.opened.elapsed() > MAX_FILE_AGE);
        let tidy = || {
            // Deleting comes first too, because on a full disk it may make the room to compress.
            self.delete_beyond_bounds()?;
            for entry in self.closed_entries()? {
                if entry.path.extension().is_some_and(|extension| extension != "gz") {
                    compress(&entry.path)?;
                }
            }
            self.delete_beyond_bounds()
        };
        tidy().with_context(|| format!("cannot tidy {}", self.folder.display()))
    }

    fn start_file(&self) -> io::Result<GrowingFile> {
        let number = entries(&self.folder)?.last().map_or(1, |newest| newest.number + 1);
        let path = self.folder.join(format!("{number:06}-{}.jsonl", self.naming));
        let file = File::options().append(true).create_new(true).open(&path)?;
        Ok(GrowingFile { file, path, num_bytes: 0, opened: Instant::now() })
    }

    fn closed_entries(&self) -> io::Result<Vec<Entry>> {
        let mut entries = entries(&self.folder)?;
        entries.retain(|entry| self.growing.as_ref().is_none_or(|growing| growing.path != entry.path));
        Ok(entries)
    }

    /// Returns the bytes that are left.
    fn delete_beyond_bounds(&self) -> io::Result<u64> {
        let mut kept_bytes = self.growing.as_ref().map_or(0, |growing| growing.num_bytes);
        let mut is_full = false;
        for (index, entry) in self.closed_entries()?.iter().rev().enumerate() {
            let file = entry.path.metadata()?;
            is_full |= index > 0 && kept_bytes + file.len() > self.bounds.max_bytes;
            if is_full || file.modified()?.elapsed().is_ok_and(|age| age > self.bounds.max_age) {
                fs::remove_file(&entry.path)?;
            } else {
                kept_bytes += file.len();
            }
        }
        Ok(kept_bytes)
    }
}

/// A crash half-way leaves both files, and repeated records change nothing.
fn compress(path: &Path) -> io::Result<()> {
    let text = fs::read(path)?;
    let whole_lines = &text[..memchr::memrchr(b'\n', &text).map_or(0, |last| last + 1)];
    if !whole_lines.is_empty() {
        replace(&path.with_added_extension("gz"), |out| {
            let mut gzip = GzEncoder::new(out, Compression::default());
            gzip.write_all(whole_lines)?;
            gzip.try_finish()
        })?;
    }
    fs::remove_file(path)
}
