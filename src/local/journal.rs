//! The finished and held jobs, kept so that they outlive the rotation of the schedd's history.
//!
//! It is a folder of gzipped files of JSON lines, each line a record as `feed` sends it. Only the
//! newest file grows. No position in the history is kept. Each start reads the journal and then the
//! whole history, and adds only what the journal lacks, so whatever a crash, a full disk or a damaged
//! file has kept out of it comes back from the history.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result};
use xxhash_rust::xxh3::xxh3_64;

use super::journal_file::{self, JournalFile, Verified};
use crate::records::settings::RecordsConfig;

pub const FOLDER: &str = "jobs";
/// Beside [`FOLDER`], so that a command which is given that folder does not read them.
const DAMAGED_FOLDER: &str = "damaged";
/// Of the text, before it is gzipped.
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
    num_damaged: u64,
}

struct GrowingFile {
    file: File,
    path: PathBuf,
    num_bytes: u64,
    num_text_bytes: u64,
    opened: Instant,
}

/// A record holds only the attributes that named its task when it was read. Under another
/// `records.task` it would fall into the wrong task, so each file's name says which it was.
fn naming_of(records: &RecordsConfig) -> String {
    let mapped = records.attributes.get("task").map_or("", |mapped| mapped.name_and_unit().0);
    // A record without its script still falls into the task that it had.
    let template = records.task.replace(":program}", ":file}");
    format!("{:08x}", xxh3_64(format!("{template}\n{mapped}").as_bytes()) as u32)
}

/// The files of the state folder's journal that these settings can read, oldest first.
pub fn files(state: &Path, records: &RecordsConfig) -> Result<Vec<JournalFile>> {
    let (folder, naming) = (state.join(FOLDER), naming_of(records));
    let mut files = JournalFile::list(&folder).with_context(|| format!("cannot read {}", folder.display()))?;
    files.retain(|file| file.naming == naming);
    Ok(files)
}

impl Journal {
    /// It starts a file of its own, because a crash may have cut the last one.
    pub fn new(state: &Path, records: &RecordsConfig, bounds: Bounds) -> Self {
        let (folder, naming) = (state.join(FOLDER), naming_of(records));
        Self { folder, naming, bounds, waiting: Vec::new(), growing: None, num_damaged: 0 }
    }

    /// The lines of a file that its checksums vouch for. A damaged file is set aside.
    pub fn read(&mut self, file: &JournalFile) -> Result<Vec<u8>> {
        let Verified { lines, is_damaged } = file.read().with_context(|| file.path.display().to_string())?;
        if is_damaged && let Err(error) = self.set_aside(file, &lines) {
            tracing::warn!(file = %file.path.display(), "cannot set it aside: {error}");
        }
        Ok(lines)
    }

    /// How many files were found damaged since the last call.
    pub fn take_num_damaged(&mut self) -> u64 {
        std::mem::take(&mut self.num_damaged)
    }

    /// Returns `false` if there is no room for it in memory.
    pub fn add(&mut self, json: &str) -> bool {
        let has_room = self.waiting.len() < MAX_WAITING_BYTES;
        if has_room {
            self.waiting.extend(json.as_bytes());
            self.waiting.push(b'\n');
        }
        has_room
    }

    pub fn num_waiting_bytes(&self) -> usize {
        self.waiting.len()
    }

    /// Whether one more file could push the oldest out.
    pub fn is_full(&self) -> io::Result<bool> {
        let sizes = JournalFile::list(&self.folder)?.into_iter().map(|file| Ok(file.path.metadata()?.len()));
        Ok(sizes.sum::<io::Result<u64>>()? + self.max_file_bytes() > self.bounds.max_bytes)
    }

    /// After a failure the lines go on waiting, and no part of them stays in the file.
    pub fn write(&mut self) -> Result<()> {
        if self.waiting.is_empty() {
            return Ok(());
        }
        let packed = journal_file::pack(&self.waiting)?;
        let mut growing = match self.growing.take() {
            Some(growing) => growing,
            None => self.start_file().with_context(|| format!("cannot write in {}", self.folder.display()))?,
        };
        if let Err(error) = growing.file.write_all(&packed) {
            let error = anyhow::Error::from(error).context(format!("cannot write {}", growing.path.display()));
            self.growing = growing.file.set_len(growing.num_bytes).is_ok().then_some(growing);
            return Err(error);
        }
        growing.num_bytes += packed.len() as u64;
        growing.num_text_bytes += std::mem::take(&mut self.waiting).len() as u64;
        if growing.num_text_bytes < self.max_file_bytes() {
            self.growing = Some(growing);
            return Ok(());
        }
        self.tidy(SystemTime::now()).map(drop)
    }

    /// Deletes what is beyond the bounds, and closes what has stopped growing. Returns the size in bytes.
    pub fn tidy(&mut self, now: SystemTime) -> Result<u64> {
        self.growing.take_if(|growing| growing.opened.elapsed() > MAX_FILE_AGE);
        let mut tidy = || {
            // Deleting comes first too, because on a full disk it may make the room to close a file.
            self.delete_beyond_bounds(now)?;
            for file in self.resting_files()?.iter().filter(|file| !file.is_closed()) {
                match file.read()? {
                    Verified { lines, is_damaged: true } => self.set_aside(file, &lines)?,
                    Verified { lines, is_damaged: false } => {
                        file.write_closed(&lines, file.path.metadata()?.modified()?)?;
                        // A crash here leaves both files, and repeated records change nothing.
                        fs::remove_file(&file.path)?;
                    }
                }
            }
            self.delete_beyond_bounds(now)
        };
        tidy().with_context(|| format!("cannot tidy {}", self.folder.display()))
    }

    fn max_file_bytes(&self) -> u64 {
        MAX_FILE_BYTES.min(self.bounds.max_bytes / 4)
    }

    fn start_file(&self) -> io::Result<GrowingFile> {
        let number = JournalFile::list(&self.folder)?.last().map_or(1, |newest| newest.number + 1);
        let path = JournalFile::growing(&self.folder, number, &self.naming).path;
        let file = File::options().append(true).create_new(true).mode(0o644).open(&path)?;
        Ok(GrowingFile { file, path, num_bytes: 0, num_text_bytes: 0, opened: Instant::now() })
    }

    /// All but the one that this process is writing.
    fn resting_files(&self) -> io::Result<Vec<JournalFile>> {
        let mut files = JournalFile::list(&self.folder)?;
        files.retain(|file| self.growing.as_ref().is_none_or(|growing| growing.path != file.path));
        Ok(files)
    }

    /// The lines before the damage, which have checksums of their own, stay in the journal.
    fn set_aside(&mut self, file: &JournalFile, sound_lines: &[u8]) -> io::Result<()> {
        let folder = self.folder.with_file_name(DAMAGED_FOLDER);
        tracing::warn!(
            file = %file.path.display(),
            "gap: this file of the journal is damaged, and goes to {}; its jobs come back if the history still has them",
            folder.display()
        );
        self.num_damaged += 1;
        let modified = file.path.metadata()?.modified()?;
        fs::create_dir_all(&folder)?;
        fs::rename(&file.path, folder.join(file.path.file_name().unwrap_or_default()))?;
        file.write_closed(sound_lines, modified)
    }

    /// Returns the bytes that are left.
    ///
    /// The clock alone never makes a file old. Its age is the sum of the steps from each file's date to
    /// the next one's, and no step counts for more than a day. A clock that jumps 40 days so adds one.
    fn delete_beyond_bounds(&self, now: SystemTime) -> io::Result<u64> {
        let mut kept_bytes = self.growing.as_ref().map_or(0, |growing| growing.num_bytes);
        let (mut is_full, mut age, mut later) = (false, Duration::ZERO, now);
        for (index, file) in self.resting_files()?.iter().rev().enumerate() {
            let metadata = file.path.metadata()?;
            let modified = metadata.modified()?;
            age += later.duration_since(modified).unwrap_or_default().min(MAX_FILE_AGE);
            later = modified;
            let is_old = age.min(now.duration_since(modified).unwrap_or_default()) > self.bounds.max_age;
            is_full |= index > 0 && kept_bytes + metadata.len() > self.bounds.max_bytes;
            if is_full || is_old {
                fs::remove_file(&file.path)?;
            } else {
                kept_bytes += metadata.len();
            }
        }
        Ok(kept_bytes)
    }
}
