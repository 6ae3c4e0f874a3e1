//! One look at the followed files: what has become of each earlier position, and where there are gaps.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use super::listing::{Listed, Role};
use super::reading::Contents;
use super::state::{Position, Positions};

#[derive(Default)]
pub struct Progress {
    /// Those of the last look.
    pub earlier: BTreeMap<u64, Position>,
    pub positions: BTreeMap<u64, Position>,
    /// The inodes whose earlier position was found again: in the same file, or in a copy.
    continued: BTreeSet<u64>,
    has_new_rotation: bool,
    reported_unreadable: BTreeSet<PathBuf>,
    pub unreadable: BTreeSet<PathBuf>,
    pub num_gaps: u64,
}

impl Progress {
    pub fn after(earlier: Positions, reported_unreadable: BTreeSet<PathBuf>) -> Self {
        Self { earlier: earlier.0, reported_unreadable, ..Self::default() }
    }

    /// Where to go on: at the file's own position or, in a new rotation, at that of the file which it copies.
    pub fn find_offset(&mut self, listed: &Listed, contents: &Contents) -> u64 {
        if let Some(own) = self.earlier.get(&listed.inode).filter(|own| contents.continues(own)) {
            self.continued.insert(listed.inode);
            return own.offset;
        }
        if listed.role == Role::InFolder {
            return 0;
        }
        self.has_new_rotation |= listed.role == Role::Rotated;
        let mut offset = 0;
        for (inode, position) in self.earlier.iter().chain(&self.positions) {
            if position.offset > 0 && contents.continues(position) {
                self.continued.insert(*inode);
                offset = offset.max(position.offset);
            }
        }
        offset
    }

    pub fn keep_position(&mut self, inode: u64) {
        self.positions.extend(self.earlier.get(&inode).map(|position| (inode, position.clone())));
        self.continued.insert(inode);
    }

    pub fn keep_finished_position(&mut self, listed: &Listed) {
        self.keep_position(listed.inode);
        if let Some(position) = self.positions.get_mut(&listed.inode).filter(|_| listed.role != Role::Live) {
            position.growing_at = None;
        }
    }

    pub fn report_gap(&mut self, file: impl std::fmt::Display, cause: &str) {
        tracing::warn!(%file, "gap: {cause}");
        self.num_gaps += 1;
    }

    pub fn report_unreadable(&mut self, path: PathBuf, error: &str) {
        if !self.reported_unreadable.contains(&path) {
            self.report_gap(path.display(), &format!("it cannot be read, and is tried again: {error}"));
        }
        self.unreadable.insert(path);
    }

    /// Files that are gone or were emptied while they could still have had records that were not read.
    pub fn report_lost_files(&mut self) {
        let mut gaps = Vec::new();
        for (inode, position) in &self.earlier {
            // Nothing shows which file an empty one has become, but any new rotation may be it.
            if self.continued.contains(inode) || (position.offset == 0 && self.has_new_rotation) {
                continue;
            }
            if let Some(path) = &position.growing_at {
                gaps.push((
                    path.clone(),
                    "the file was deleted or emptied, and what was added since the last look is lost",
                ));
            } else if position.finished_length.is_none() {
                gaps.push((format!("inode {inode}"), "the file was deleted before its end could be read"));
            }
        }
        for (file, cause) in gaps {
            self.report_gap(file, cause);
        }
    }
}
