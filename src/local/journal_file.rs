//! One file of the journal: its name, and the lines in it that a checksum vouches for.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use flate2::Compression;
use flate2::bufread::GzDecoder;
use flate2::write::GzEncoder;

use super::replace::replace;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    /// One gzip member for each write, so that each has a checksum. A crash may cut the last.
    Growing,
    /// One gzip member, which is smaller.
    Closed,
    /// Text with no checksum, which an earlier release left as its newest file.
    Plain,
}

impl Kind {
    fn ending(self) -> &'static str {
        match self {
            Self::Growing => "growing.jsonl.gz",
            Self::Closed => "jsonl.gz",
            Self::Plain => "jsonl",
        }
    }
}

/// Such as `000012-1a2b3c4d.jsonl.gz`.
#[derive(Debug)]
pub struct JournalFile {
    pub number: u64,
    /// A hash of the settings that named its jobs' tasks.
    pub naming: String,
    pub path: PathBuf,
    kind: Kind,
}

pub struct Verified {
    /// Whole lines, from before any damage.
    pub lines: Vec<u8>,
    pub is_damaged: bool,
}

impl JournalFile {
    pub fn growing(folder: &Path, number: u64, naming: &str) -> Self {
        let path = folder.join(name_of(number, naming, Kind::Growing));
        Self { number, naming: naming.to_owned(), path, kind: Kind::Growing }
    }

    /// Oldest first. Files with other names are none of ours.
    pub fn list(folder: &Path) -> io::Result<Vec<Self>> {
        let mut files = Vec::new();
        for found in fs::read_dir(folder)? {
            files.extend(Self::named(found?.path()));
        }
        files.sort_by_key(|file| file.number);
        Ok(files)
    }

    fn named(path: PathBuf) -> Option<Self> {
        let (stem, ending) = path.file_name()?.to_str()?.split_once('.')?;
        let kind = [Kind::Growing, Kind::Closed, Kind::Plain].into_iter().find(|kind| kind.ending() == ending)?;
        let (number, naming) = stem.split_once('-')?;
        Some(Self { number: number.parse().ok()?, naming: naming.to_owned(), kind, path })
    }

    pub fn is_closed(&self) -> bool {
        self.kind == Kind::Closed
    }

    pub fn read(&self) -> io::Result<Verified> {
        let mut bytes = fs::read(&self.path)?;
        if self.kind == Kind::Plain {
            bytes.truncate(memchr::memrchr(b'\n', &bytes).map_or(0, |last| last + 1));
            return Ok(Verified { lines: bytes, is_damaged: false });
        }
        let (mut rest, mut lines) = (bytes.as_slice(), Vec::new());
        while !rest.is_empty() {
            let num_verified = lines.len();
            if let Err(error) = GzDecoder::new(&mut rest).read_to_end(&mut lines) {
                lines.truncate(num_verified);
                let was_cut_by_a_crash = self.kind == Kind::Growing && error.kind() == ErrorKind::UnexpectedEof;
                return Ok(Verified { lines, is_damaged: !was_cut_by_a_crash });
            }
        }
        Ok(Verified { lines, is_damaged: bytes.is_empty() && self.is_closed() })
    }

    /// Writes the closed file of this number. It keeps the date of the last job's arrival.
    pub fn write_closed(&self, lines: &[u8], modified: SystemTime) -> io::Result<()> {
        if lines.is_empty() {
            return Ok(());
        }
        let path = self.path.with_file_name(name_of(self.number, &self.naming, Kind::Closed));
        replace(&path, |out| out.write_all(&gzip(lines, Compression::default())?))?;
        File::open(path)?.set_modified(modified)
    }
}

/// What to append to a growing file.
pub fn pack(lines: &[u8]) -> io::Result<Vec<u8>> {
    gzip(lines, Compression::fast())
}

fn gzip(lines: &[u8], level: Compression) -> io::Result<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::new(), level);
    encoder.write_all(lines)?;
    encoder.finish()
}

fn name_of(number: u64, naming: &str, kind: Kind) -> String {
    format!("{number:06}-{naming}.{}", kind.ending())
}
