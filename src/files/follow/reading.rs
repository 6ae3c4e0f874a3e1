//! Reads what is new in one file.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek};
use std::os::unix::fs::FileExt;
use std::time::{Duration, Instant};

use anyhow::Result;
use flate2::bufread::MultiGzDecoder;
use foldhash::HashSet;
use serde::de::IgnoredAny;
use xxhash_rust::xxh3::xxh3_64;

use super::listing::{Listed, Role};
use super::state::Position;
use crate::files::form::{Form, HEAD_BYTES};
use crate::files::open::{GZIP_MAGIC, text_of};
use crate::files::{Batch, split, split_as};
use crate::records::Reader;

const CHUNK_BYTES: u64 = 8 << 20;
/// The end of a record holds its banner, which no other record has.
const FINGERPRINT_BYTES: u64 = 512;
/// A last record with no mark at its end counts as whole once its file has been left alone this long.
const PATIENCE: Duration = Duration::from_secs(5);
/// The same, where the writer is likely to have only paused: in a history file, or in the middle of a line.
pub const LONG_PATIENCE: Duration = Duration::from_secs(30);
/// Reading a file from its start again may take this share of the time, and no more.
const REST_A_REREADING: u32 = 10;

/// What has been taken from a file whose records cannot be told apart without its start.
#[derive(Default)]
pub struct Taken {
    hashes: HashSet<u64>,
    pub next_reading: Option<Instant>,
}

/// A file as it is now, unpacked if it is gzipped.
pub struct Contents<'a> {
    listed: &'a Listed,
    file: File,
    length: u64,
}

impl<'a> Contents<'a> {
    pub fn of(listed: &'a Listed, file: &File) -> io::Result<Self> {
        let mut contents = Self { listed, file: file.try_clone()?, length: listed.stamp.length };
        if contents.read(0, GZIP_MAGIC.len() as u64)? == GZIP_MAGIC {
            contents.file.rewind()?;
            let mut unpacked = tempfile::tempfile()?;
            contents.length = io::copy(&mut MultiGzDecoder::new(BufReader::new(&contents.file)), &mut unpacked)?;
            contents.file = unpacked;
        }
        Ok(contents)
    }

    /// Whether these are the bytes that were read up to `position`, in this file or in its original.
    pub fn continues(&self, position: &Position) -> bool {
        position.offset <= self.length && self.fingerprint(position.offset).ok() == Some(position.fingerprint)
    }

    /// Emits the records after `offset` that have not been taken.
    pub fn read_from(
        &self,
        offset: u64,
        taken: &mut Taken,
        reader: &Reader,
        emit: impl FnMut(Batch) -> Result<()>,
    ) -> Result<Position> {
        let appended_form = self.appended_form(reader)?;
        let is_growing = appended_form.is_some() && self.listed.role == Role::Live;
        let ends_cleanly = matches!(self.read(self.length.saturating_sub(1), 1)?[..], [b'\n' | b'"' | b'}' | b']']);
        let is_settled = self.listed.stamp.age() >= if ends_cleanly && !is_growing { PATIENCE } else { LONG_PATIENCE };
        let offset = match appended_form {
            Some(form) => self.read_appended(offset, &form, is_settled, reader, emit)?,
            None => self.read_again(taken, is_settled, reader, emit).map(|()| 0)?,
        };
        Ok(Position {
            offset,
            fingerprint: self.fingerprint(offset)?,
            modified: self.listed.stamp.modified,
            finished_length: (is_settled || offset == self.length).then_some(self.listed.stamp.length),
            growing_at: is_growing.then(|| self.listed.path.display().to_string()),
        })
    }

    /// The form, if it is one that can be read from any record on: job ads, or JSON with one record a line.
    fn appended_form(&self, reader: &Reader) -> io::Result<Option<Form>> {
        let head = self.read(0, HEAD_BYTES)?;
        let first_line = head.trim_ascii_start().split(|byte| *byte == b'\n').next().unwrap_or_default();
        Ok(match Form::of(&head, reader) {
            Form::Json if head.is_empty() || is_json_object(first_line) => Some(Form::Json),
            Form::ClassAd => Some(Form::ClassAd),
            _ => None,
        })
    }

    /// Returns the end of the last marked record. An unmarked one after it is read again if the file grows.
    fn read_appended(
        &self,
        mut offset: u64,
        form: &Form,
        is_settled: bool,
        reader: &Reader,
        mut emit: impl FnMut(Batch) -> Result<()>,
    ) -> Result<u64> {
        let mut take = |bytes: &[u8]| split_as(form.clone(), &self.listed.path, bytes, reader, &mut emit);
        let mut chunk_bytes = CHUNK_BYTES;
        while offset < self.length {
            let bytes = self.read(offset, chunk_bytes)?;
            let num_whole = length_of_whole_records(&bytes, form);
            if num_whole > 0 {
                take(&bytes[..num_whole])?;
                offset += num_whole as u64;
            } else if offset + chunk_bytes < self.length {
                // Ads with nothing between them, or one huge record: a cut at any byte would be misread.
                chunk_bytes *= 2;
            } else {
                if is_settled {
                    take(&bytes)?;
                }
                break;
            }
        }
        Ok(offset)
    }

    /// Reads a table, an event log or a JSON document from its start. The last record waits until the file has settled.
    fn read_again(
        &self,
        taken: &mut Taken,
        is_settled: bool,
        reader: &Reader,
        mut emit: impl FnMut(Batch) -> Result<()>,
    ) -> Result<()> {
        let (start, mut time_emitting) = (Instant::now(), Duration::ZERO);
        let mut hashes = HashSet::default();
        let mut emit_new = |mut batch: Batch| {
            batch.retain(|hash| hashes.insert(hash) && !taken.hashes.contains(&hash));
            let before = Instant::now();
            let result = emit(batch);
            time_emitting += before.elapsed();
            result
        };
        let mut file = self.file.try_clone()?;
        file.rewind()?;
        let mut last: Option<Batch> = None;
        let result = split(&self.listed.path, text_of(file.take(self.length))?, reader, |batch| {
            if batch.records.is_empty() { Ok(()) } else { last.replace(batch).map_or(Ok(()), &mut emit_new) }
        });
        if let Some(mut batch) = last {
            batch.records.truncate(batch.records.len() - usize::from(!is_settled));
            emit_new(batch)?;
        }
        let rest = start.elapsed().saturating_sub(time_emitting) * REST_A_REREADING;
        *taken = Taken { hashes, next_reading: (rest > Duration::from_secs(1)).then(|| Instant::now() + rest) };
        result
    }

    fn fingerprint(&self, offset: u64) -> io::Result<u64> {
        let start = offset.saturating_sub(FINGERPRINT_BYTES);
        Ok(xxh3_64(&self.read(start, offset - start)?))
    }

    /// As many as there are, up to `max_bytes`.
    fn read(&self, start: u64, max_bytes: u64) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; max_bytes.min(self.length - start) as usize];
        self.file.read_exact_at(&mut bytes, start)?;
        Ok(bytes)
    }
}

fn is_json_object(line: &[u8]) -> bool {
    line.starts_with(b"{") && serde_json::from_slice::<IgnoredAny>(line).is_ok()
}

/// The length up to the last line that ends a record: a banner or a blank line, or any line of JSON.
fn length_of_whole_records(bytes: &[u8], form: &Form) -> usize {
    let ends_record = |line: &&[u8]| match form {
        Form::ClassAd => line.ends_with(b"\n") && (line.starts_with(b"***") || line.trim_ascii().is_empty()),
        _ => line.ends_with(b"\n") || is_json_object(line),
    };
    let unfinished = bytes.split_inclusive(|byte| *byte == b'\n').rev().take_while(|line| !ends_record(line));
    bytes.len() - unfinished.map(<[u8]>::len).sum::<usize>()
}
