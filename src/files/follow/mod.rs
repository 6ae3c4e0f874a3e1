//! Follows a file through its rotations, or a folder of files. Each record is taken, or a gap is reported.

mod holder;
mod listing;
mod lull;
mod progress;
mod reading;
mod state;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Result, anyhow, ensure};

use self::holder::{Holder, MAX_OPEN_FILES, Sighting, Sightings};
use self::listing::{Listed, Listing, Role, Stamp};
use self::lull::Lull;
use self::progress::Progress;
use self::reading::{Contents, LONG_PATIENCE, Taken};
use self::state::Position;
pub use self::state::{Destination, Positions, State};
use super::outputs::{folder_of, is_same_place};
use super::{Batch, Sink};
use crate::records::Reader;
use crate::records::record::Record;

pub struct Follower {
    followed: Vec<PathBuf>,
    /// A file of the caller's own, which may lie among the followed ones.
    own_file: Option<PathBuf>,
    holder: Holder,
    positions: Positions,
    /// The files that may yet grow, or whose end has not been read.
    open: Sightings,
    taken: BTreeMap<u64, Taken>,
    /// What could not be read at the last look, and has been reported.
    unreadable: BTreeSet<PathBuf>,
    /// Only while every file has been read to its end.
    lull: Option<Lull>,
    num_missing_paths: usize,
}

/// What one call of [`Follower::read_new`] found.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Look {
    /// The positions have changed.
    pub has_moved: bool,
    /// Places where records may have been lost. Each has been logged.
    pub num_gaps: u64,
    /// Followed paths that do not exist, or cannot be read.
    pub num_missing_paths: usize,
}

impl Follower {
    /// Refuses what cannot be followed, before anything is sent.
    pub fn new(followed: &[PathBuf]) -> Result<Self> {
        for path in followed {
            let is_static = path == Path::new("-") || path.extension().is_some_and(|extension| extension == "gz");
            ensure!(
                !is_static,
                "{}: --follow takes a history file, another file that grows, or a folder",
                path.display()
            );
            // A schedd writes its history file when the first job ends.
            ensure!(folder_of(path).is_dir(), "{}: no such folder", folder_of(path).display());
            if !path.exists() {
                tracing::warn!(path = %path.display(), "waiting for the file to appear");
            }
        }
        Ok(Self {
            followed: followed.to_vec(),
            own_file: None,
            holder: Holder::start(followed.to_vec())?,
            positions: Positions::default(),
            open: Sightings::new(),
            taken: BTreeMap::new(),
            unreadable: BTreeSet::new(),
            lull: None,
            num_missing_paths: 0,
        })
    }

    /// Never reads `path`, which the caller writes. Fails if it holds records: it is followed, or a rotation.
    pub fn leave_out(&mut self, path: &Path) -> Result<()> {
        if State::load(path).is_none() {
            let listed = Listing::of(&self.followed).files.into_iter().map(|listed| listed.path);
            super::refuse_to_overwrite(path, &listed.chain(self.followed.clone()).collect::<Vec<_>>())?;
        }
        self.own_file = Some(path.to_owned());
        Ok(())
    }

    /// Goes on from `positions`. The default ones start over.
    pub fn resume(&mut self, positions: Positions) {
        self.positions = positions;
        self.taken.clear();
        self.lull = None;
    }

    pub fn positions(&self) -> &Positions {
        &self.positions
    }

    /// As [`scan`](super::scan), for the records that are new. Only an error of `sink` is returned, after which the
    /// follower starts over. A file that cannot be read is a gap, and is tried again.
    pub fn read_new<T: Send>(
        &mut self,
        reader: &Reader,
        map: impl Fn(&Record) -> T + Sync,
        mut sink: impl Sink<T>,
    ) -> Result<Look> {
        if self.lull.as_ref().is_some_and(Lull::lasts) && self.holder.is_empty() {
            return Ok(Look { num_missing_paths: self.num_missing_paths, ..Look::default() });
        }
        self.lull = None;
        let started = Instant::now();
        // Sightings first: each is then in the listing too, unless its file has gone.
        let sightings = self.holder.take();
        let listing = Listing::of(&self.followed);
        let (lull, num_absent) = (Lull::after(&listing), listing.num_missing_paths);
        let mut progress = Progress::after(std::mem::take(&mut self.positions), std::mem::take(&mut self.unreadable));
        for Sighting { mut listed, file } in self.find_files(sightings, listing, &mut progress) {
            let mut sink_error = None;
            let emit = |batch: Batch| {
                batch.deliver(batch.parse(reader, &map), &mut sink).map_err(|error| {
                    sink_error = Some(error);
                    anyhow!("the sink failed")
                })
            };
            let result = self.read_file(&mut listed, file, &mut progress, reader, emit);
            if let Some(error) = sink_error {
                return Err(error);
            }
            if let Err(error) = result {
                progress.keep_position(listed.inode);
                // An archive may be only half written.
                if !error.downcast_ref().is_some_and(super::is_truncation) || listed.stamp.age() >= LONG_PATIENCE {
                    progress.report_unreadable(listed.path, &format!("{error:#}"));
                }
            }
        }
        progress.report_lost_files();
        self.taken.retain(|inode, _| progress.positions.contains_key(inode));
        self.unreadable = progress.unreadable;
        let has_moved = progress.earlier != progress.positions;
        self.positions.0 = progress.positions;
        self.num_missing_paths = num_absent + self.followed.iter().filter(|path| self.is_unreadable(path)).count();
        let has_read_all = self.positions.0.values().all(|position| position.finished_length.is_some())
            && self.open.values().all(|open| open.listed.role == Role::Live)
            && self.taken.values().all(|taken| taken.next_reading.is_none_or(|time| time < started));
        self.lull = lull.filter(|_| has_read_all);
        Ok(Look { has_moved, num_gaps: progress.num_gaps, num_missing_paths: self.num_missing_paths })
    }

    fn is_unreadable(&self, followed: &Path) -> bool {
        self.unreadable.iter().any(|path| path.file_name() == followed.file_name() && is_same_place(path, followed))
    }

    /// Those that are listed now, and those that have been renamed or deleted since they were seen. Oldest first.
    fn find_files(&mut self, mut found: Sightings, listing: Listing, progress: &mut Progress) -> Vec<Sighting> {
        found.append(&mut self.open);
        for sighting in found.values_mut().filter(|sighting| sighting.listed.role == Role::Live) {
            sighting.listed.role = Role::Rotated;
        }
        for listed in listing.files {
            let earlier = found.remove(&listed.inode);
            // A link may point at a file that is named as a rotation is.
            let is_live = earlier.as_ref().is_some_and(|earlier| earlier.listed.role == Role::Live);
            let role = if is_live { Role::Live } else { listed.role };
            let file = earlier.and_then(|earlier| earlier.file);
            found.insert(listed.inode, Sighting { listed: Listed { role, ..listed }, file });
        }
        for (folder, error) in listing.unreadable_folders {
            progress.report_unreadable(folder, &error);
        }
        for (inode, position) in &progress.earlier {
            if !found.contains_key(inode) {
                found.extend(renamed_file(*inode, position).map(|sighting| (*inode, sighting)));
            }
        }
        let is_own = |path: &Path| {
            self.own_file.as_ref().is_some_and(|own| own.file_name() == path.file_name() && is_same_place(own, path))
        };
        let mut found: Vec<Sighting> = found.into_values().filter(|sighting| !is_own(&sighting.listed.path)).collect();
        // An archive comes after its original, whose position it may then take over.
        found.sort_by_key(|Sighting { listed, .. }| {
            (listed.stamp.modified, listed.path.extension().is_some_and(|end| end == "gz"))
        });
        found
    }

    fn read_file(
        &mut self,
        listed: &mut Listed,
        file: Option<File>,
        progress: &mut Progress,
        reader: &Reader,
        emit: impl FnMut(Batch) -> Result<()>,
    ) -> Result<()> {
        let inode = listed.inode;
        if let Some(file) = &file {
            listed.stamp = Stamp::of(&file.metadata()?);
        }
        let known = progress.earlier.get(&inode).cloned();
        let is_live = listed.role == Role::Live;
        let is_unchanged = known.as_ref().is_some_and(|known| known.has_finished(listed.stamp));
        if is_unchanged && !is_live && file.is_none() {
            progress.keep_finished_position(listed);
            return Ok(());
        }
        let file = match file.map_or_else(|| holder::open(listed), Ok) {
            Ok(file) => file,
            // If it was only renamed, the next look finds it.
            Err(error) if error.kind() == ErrorKind::NotFound => {
                if listing::find_renamed(&listed.path, inode).is_some() {
                    progress.keep_position(inode);
                } else if known.is_none() {
                    progress.report_gap(listed.path.display(), "the file was deleted before it could be read");
                }
                return Ok(());
            }
            Err(error) => return Err(error.into()),
        };

        let next_reading = self.taken.get(&inode).and_then(|taken| taken.next_reading);
        if is_unchanged {
            progress.keep_finished_position(listed);
        } else if next_reading.is_some_and(|time| Instant::now() < time) {
            progress.keep_position(inode);
        } else {
            let contents = Contents::of(listed, &file)?;
            let offset = progress.find_offset(listed, &contents);
            let position = contents.read_from(offset, self.taken.entry(inode).or_default(), reader, emit)?;
            progress.positions.insert(inode, position);
        }

        let has_finished = progress.positions.get(&inode).is_some_and(|position| position.has_finished(listed.stamp));
        // A writer may not have noticed a rotation yet.
        let may_grow = listed.role == Role::Rotated && listed.stamp.age() < LONG_PATIENCE;
        if is_live || ((may_grow || !has_finished) && self.open.len() < MAX_OPEN_FILES) {
            self.open.insert(inode, Sighting { listed: listed.clone(), file: Some(file) });
        }
        Ok(())
    }
}

/// A file that was still growing, under a name that no rotation has.
fn renamed_file(inode: u64, position: &Position) -> Option<Sighting> {
    let listed = listing::find_renamed(Path::new(position.growing_at.as_ref()?), inode)?;
    let file = holder::open(&listed).ok()?;
    let is_same = position.offset > 0 && Contents::of(&listed, &file).ok()?.continues(position);
    is_same.then_some(Sighting { listed, file: Some(file) })
}
