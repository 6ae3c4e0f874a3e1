//! Follows a history file through its rotations, or a folder with a file for each job.

use std::collections::BTreeMap;
use std::fs::{self, File, Metadata};
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

const CHUNK_BYTES: u64 = 8 << 20;
/// The end of a record holds its banner, which no other record has.
const FINGERPRINT_BYTES: u64 = 512;
/// A file for one job has no mark at its end, so it counts as whole once it has been left alone.
const QUIET: Duration = Duration::from_secs(1);

/// How far each file has been read, by inode: rotation renames files.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Positions(BTreeMap<u64, Position>);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Position {
    offset: u64,
    /// Of the bytes before `offset`. Tells a new file from the old one whose inode it took.
    fingerprint: u64,
    modified: SystemTime,
}

impl Positions {
    /// Starting over is always safe, because repeats change nothing.
    pub fn load(path: &Path) -> Self {
        fs::read(path).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default()
    }

    pub fn save(&self, path: &Path) -> Result<()> {
        let save = || -> Result<()> {
            let mut file = tempfile::NamedTempFile::new_in(folder_of(path))?;
            file.write_all(&serde_json::to_vec(self)?)?;
            Ok(file.persist(path).map(drop)?)
        };
        save().with_context(|| format!("state file {}", path.display()))
    }

    /// Hands `take` whatever whole records are new, and says whether there were any.
    pub fn read_new(&mut self, paths: &[PathBuf], mut take: impl FnMut(&Path, &[u8]) -> Result<()>) -> Result<bool> {
        let mut next = BTreeMap::new();
        for followed in paths {
            for (path, metadata) in files_of(followed).with_context(|| followed.display().to_string())? {
                let known = self.0.get(&metadata.ino()).copied();
                if let Some(known) = known
                    .filter(|known| known.offset == metadata.len() && metadata.modified().ok() == Some(known.modified))
                {
                    next.insert(metadata.ino(), known);
                    continue;
                }
                match File::open(&path) {
                    // The name may have passed to another file since it was listed.
                    Ok(file) => {
                        let inode = file.metadata()?.ino();
                        let position =
                            read_file(&file, self.0.get(&inode), followed.is_dir(), |bytes| take(&path, bytes));
                        next.insert(inode, position.with_context(|| path.display().to_string())?);
                    }
                    Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                    Err(error) => return Err(error).with_context(|| path.display().to_string()),
                }
            }
        }
        Ok(std::mem::replace(&mut self.0, next) != self.0)
    }
}

/// Refuses what cannot be followed, before anything is sent.
pub fn check(paths: &[PathBuf]) -> Result<()> {
    for path in paths {
        let is_static =
            path == Path::new("-") || path.extension().is_some_and(|extension| extension == "gz" || extension == "csv");
        ensure!(
            !is_static,
            "{}: --follow takes a history file, a JSON-lines file or a folder of job ads",
            path.display()
        );
        // A schedd writes its history file when the first job ends.
        ensure!(folder_of(path).is_dir(), "{}: no such folder", folder_of(path).display());
        if !path.exists() {
            tracing::warn!(path = %path.display(), "waiting for the file to appear");
        }
    }
    Ok(())
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// A folder's files, or a file and its rotations (`history.20261220T140500`).
fn files_of(followed: &Path) -> io::Result<Vec<(PathBuf, Metadata)>> {
    let (folder, stem) = if followed.is_dir() { (followed, None) } else { (folder_of(followed), followed.file_name()) };
    let is_wanted = |name: &str| {
        let is_rotation = |rest: &str| {
            rest.is_empty()
                || rest == ".old"
                || rest.strip_prefix(['.', '-']).is_some_and(|stamp| stamp.starts_with(|c: char| c.is_ascii_digit()))
        };
        let is_related = stem.is_none_or(|stem| name.strip_prefix(&*stem.to_string_lossy()).is_some_and(is_rotation));
        is_related && !name.starts_with('.') && !name.ends_with(".tmp") && !name.ends_with(".gz")
    };
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if is_wanted(&entry.file_name().to_string_lossy())
            && let Ok(metadata) = entry.path().metadata()
            && metadata.is_file()
        {
            files.push((entry.path(), metadata));
        }
    }
    Ok(files)
}

fn read_file(
    file: &File,
    known: Option<&Position>,
    is_one_job: bool,
    mut take: impl FnMut(&[u8]) -> Result<()>,
) -> Result<Position> {
    let metadata = file.metadata()?;
    let modified = metadata.modified()?;
    let read = |from: u64, to: u64| {
        let mut bytes = vec![0; (to - from) as usize];
        file.read_exact_at(&mut bytes, from).map(|()| bytes)
    };
    let fingerprint = |offset: u64| read(offset.saturating_sub(FINGERPRINT_BYTES), offset).map(|bytes| xxh3_64(&bytes));
    let mut offset =
        known.filter(|known| fingerprint(known.offset).ok() == Some(known.fingerprint)).map_or(0, |known| known.offset);
    let is_whole = is_one_job && !modified.elapsed().is_ok_and(|age| age < QUIET);
    while offset < metadata.len() {
        let end = metadata.len().min(offset + CHUNK_BYTES);
        let bytes = read(offset, end)?;
        let num_whole = match whole_records(&bytes) {
            _ if is_whole && end == metadata.len() => bytes.len(),
            0 if end < metadata.len() => bytes.len(),
            0 => break,
            num_whole => num_whole,
        };
        take(&bytes[..num_whole])?;
        offset += num_whole as u64;
    }
    Ok(Position { offset, fingerprint: fingerprint(offset)?, modified })
}

/// The length up to the last line that ends a record: a banner, a blank line or a JSON object.
fn whole_records(bytes: &[u8]) -> usize {
    let mut end = bytes.len();
    for line in bytes.split_inclusive(|byte| *byte == b'\n').rev() {
        if line.ends_with(b"\n") && (line.starts_with(b"***") || line.starts_with(b"{") || line.trim_ascii().is_empty())
        {
            break;
        }
        end -= line.len();
    }
    end
}

#[cfg(test)]
mod tests {
    use super::*;

    fn new_text(positions: &mut Positions, path: &Path) -> String {
        let mut chunks = Vec::new();
        let keep = |_: &Path, bytes: &[u8]| {
            chunks.push(String::from_utf8_lossy(bytes).into_owned());
            Ok(())
        };
        positions.read_new(&[path.to_owned()], keep).unwrap();
        chunks.sort();
        chunks.concat()
    }

    #[test]
    fn each_record_is_taken_once_and_whole_through_rotation_and_a_restart() {
        let folder = tempfile::tempdir().unwrap();
        let (history, state) = (folder.path().join("history"), folder.path().join("state"));
        let append = |text: &str| {
            File::options().append(true).create(true).open(&history).unwrap().write_all(text.as_bytes()).unwrap()
        };
        let mut positions = Positions::default();

        append("A = 1\n*** 1\nA = 2\n***");
        assert_eq!(new_text(&mut positions, &history), "A = 1\n*** 1\n");
        positions.save(&state).unwrap();

        append(" 2\n");
        fs::rename(&history, folder.path().join("history.20261220T140500")).unwrap();
        append("A = 3\n*** 3\n");
        let mut positions = Positions::load(&state);
        assert_eq!(new_text(&mut positions, &history), "A = 2\n*** 2\nA = 3\n*** 3\n");
        assert_eq!(new_text(&mut positions, &history), "");

        fs::write(&history, "A = 4\n*** 4\nA = 5\n*** 5\n").unwrap();
        assert_eq!(new_text(&mut positions, &history), "A = 4\n*** 4\nA = 5\n*** 5\n");
    }
}
