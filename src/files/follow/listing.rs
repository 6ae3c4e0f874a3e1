//! The files that belong to a followed path.

use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use walkdir::WalkDir;

use crate::files::outputs::folder_of;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The followed file itself, to which records are added.
    Live,
    /// What was the followed file once, or a copy of that.
    Rotated,
    /// A file in a followed folder.
    InFolder,
}

/// Changes whenever a file does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    pub length: u64,
    pub modified: SystemTime,
}

impl Stamp {
    pub fn of(metadata: &Metadata) -> Self {
        Self { length: metadata.len(), modified: metadata.modified().unwrap_or(SystemTime::UNIX_EPOCH) }
    }

    /// How long the file has been left alone. A file server's clock may be ahead of this one.
    pub fn age(&self) -> Duration {
        self.modified.elapsed().unwrap_or_else(|ahead| ahead.duration())
    }
}

#[derive(Clone, Debug)]
pub struct Listed {
    pub path: PathBuf,
    pub inode: u64,
    pub role: Role,
    pub stamp: Stamp,
}

#[derive(Default)]
pub struct Listing {
    pub files: Vec<Listed>,
    /// Those in which a followed file could appear.
    pub folders: Vec<(PathBuf, Stamp)>,
    pub unreadable_folders: Vec<(PathBuf, String)>,
    /// Followed paths that do not exist, and have left no rotation.
    pub num_missing_paths: usize,
    /// All that were looked at, wanted or not.
    pub num_entries: usize,
    pub duration: Duration,
}

impl Listing {
    pub fn of(followed: &[PathBuf]) -> Self {
        let (mut listing, start) = (Self::default(), Instant::now());
        for path in followed {
            if path.is_dir() {
                listing.add_folder(path);
                continue;
            }
            let num_files_before = listing.files.len();
            listing.add_rotations(path);
            // Behind a link, the rotations are beside its target, which may be missing for a moment.
            if let Ok(target) = path.canonicalize().or_else(|_| fs::read_link(path).map(|to| folder_of(path).join(to)))
                && path.is_symlink()
            {
                listing.add_rotations(&target);
            }
            listing.num_missing_paths += usize::from(listing.files.len() == num_files_before);
        }
        listing.duration = start.elapsed();
        listing
    }

    fn add_folder(&mut self, folder: &Path) {
        let is_wanted = |name: &[u8]| !name.starts_with(b".") && !name.ends_with(b".tmp");
        let walk = WalkDir::new(folder).follow_links(true).into_iter();
        for entry in walk.filter_entry(|entry| entry.depth() == 0 || is_wanted(entry.file_name().as_encoded_bytes())) {
            self.num_entries += 1;
            match entry {
                Ok(entry) if entry.file_type().is_dir() => self.note_folder(entry.path()),
                Ok(entry) => self.add(entry.into_path(), Role::InFolder),
                Err(error) if error.io_error().is_none_or(|error| error.kind() == io::ErrorKind::NotFound) => {}
                Err(error) => {
                    self.unreadable_folders.push((error.path().unwrap_or(folder).to_owned(), error.to_string()))
                }
            }
        }
    }

    fn add_rotations(&mut self, live: &Path) {
        self.note_folder(folder_of(live));
        let entries = match fs::read_dir(folder_of(live)) {
            Ok(entries) => entries,
            Err(error) => return self.unreadable_folders.push((folder_of(live).to_owned(), error.to_string())),
        };
        let live_name = live.file_name().unwrap_or_default().to_string_lossy();
        for entry in entries.flatten() {
            self.num_entries += 1;
            match entry.file_name().to_string_lossy().strip_prefix(&*live_name) {
                Some("") => self.add(entry.path(), Role::Live),
                Some(suffix) if is_rotation(suffix) => self.add(entry.path(), Role::Rotated),
                _ => {}
            }
        }
    }

    fn note_folder(&mut self, folder: &Path) {
        self.folders.extend(folder.metadata().map(|metadata| (folder.to_owned(), Stamp::of(&metadata))));
    }

    fn add(&mut self, path: PathBuf, role: Role) {
        if let Some(metadata) = path.metadata().ok().filter(Metadata::is_file) {
            self.files.push(Listed { path, inode: metadata.ino(), role, stamp: Stamp::of(&metadata) });
        }
    }
}

/// `.20261220T140500`, `-20261220`, `.1`, `.old` or `.bak`, gzipped or not.
fn is_rotation(suffix: &str) -> bool {
    let unpacked = suffix.strip_suffix(".gz").unwrap_or(suffix);
    let is_numbered =
        unpacked.strip_prefix(['.', '-']).is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
    ["", ".old", ".bak"].contains(&unpacked) || (is_numbered && !unpacked.ends_with(".tmp"))
}

/// The file beside `old_path` that has this inode, whatever it is called now.
pub fn find_renamed(old_path: &Path, inode: u64) -> Option<Listed> {
    let mut beside = Listing::default();
    for entry in fs::read_dir(folder_of(old_path)).ok()?.flatten() {
        beside.add(entry.path(), Role::Rotated);
    }
    beside.files.into_iter().find(|file| file.inode == inode)
}
