//! Job records in files: any form, gzipped or not, streamed and parsed on all cores.

pub mod follow;
mod form;
mod frames;
mod lines;
mod observe;
mod open;
mod outputs;
pub mod summary;
mod table;
#[cfg(test)]
mod tests;

use std::io::{self, BufRead};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::sync_channel;

use anyhow::{Context, Result};
use indicatif::ProgressBar;
use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_64;

use self::form::Form;
use self::frames::{ClassAdFrames, Content, EventLogFrames, Frames, GuardedFrames, JsonFrames, PbsFrames, Refusal};
pub use self::observe::{fill, observe};
pub use self::open::{expand, open};
pub use self::outputs::refuse_to_overwrite;
use crate::records::guard::guarded;
use crate::records::reason::{Fault, Rejection};
use crate::records::record::Record;
use crate::records::row::Row;
use crate::records::{Reader, Reading};
use crate::runtime::clock;

const BATCH_BYTES: usize = 1 << 20;

#[derive(Clone, Copy, Debug)]
pub struct Origin<'a> {
    pub path: &'a Path,
    pub line: u64,
}

struct Batch {
    path: Arc<Path>,
    is_classad: bool,
    bytes: Vec<u8>,
    /// Each with the line at which it starts.
    records: Vec<(u64, Result<Item, Rejection>)>,
}

enum Item {
    /// Its place in the batch's bytes.
    Text(Range<usize>),
    Row(Row),
}

impl Batch {
    fn parse<T: Send>(&self, reader: &Reader, map: &(impl Fn(&Record) -> T + Sync)) -> Vec<Result<T, Rejection>> {
        let parse = |item: &Result<Item, Rejection>| match item.as_ref().map_err(Rejection::clone)? {
            Item::Text(range) if self.is_classad => reader.parse_classad(&self.bytes[range.clone()], map),
            Item::Text(range) => reader.parse_json(&self.bytes[range.clone()], map),
            Item::Row(row) => reader.with_row(row, map),
        };
        self.records.par_iter().with_min_len(16).map(|(_, item)| parse(item)).collect()
    }

    /// Keeps the records whose fingerprints pass. That of a refused one is its line.
    fn retain(&mut self, mut passes: impl FnMut(u64) -> bool) {
        self.records.retain(|(line, item)| {
            passes(match item {
                Ok(Item::Text(range)) => xxh3_64(&self.bytes[range.clone()]),
                Ok(Item::Row(row)) => row.fingerprint(),
                Err(_) => *line,
            })
        });
    }

    fn deliver<T>(&self, results: Vec<Result<T, Rejection>>, sink: &mut impl Sink<T>) -> Result<()> {
        let origins = self.records.iter().map(|(line, _)| Origin { path: &self.path, line: *line });
        origins.zip(results).try_for_each(|(origin, result)| sink(origin, result))
    }
}

pub trait Sink<T>: FnMut(Origin, Result<T, Rejection>) -> Result<()> {}
impl<T, F: FnMut(Origin, Result<T, Rejection>) -> Result<()>> Sink<T> for F {}

/// Calls `map` on each record of `paths`, in parallel, and `sink` on the results, in order.
pub fn scan<T: Send>(
    paths: &[PathBuf],
    reader: &Reader,
    map: impl Fn(&Record) -> T + Sync,
    mut sink: impl Sink<T>,
) -> Result<()> {
    let files = expand(paths)?;
    let progress = open::progress_bar(&files);
    let (batch_tx, batch_rx) = sync_channel(4);
    let framer = {
        let (reader, progress) = (reader.clone(), progress.clone());
        // Not scoped: if the sink fails, nothing should wait for a read from standard input.
        std::thread::spawn(move || {
            files.iter().try_for_each(|path| split_file(path, &reader, &progress, |batch| Ok(batch_tx.send(batch)?)))
        })
    };
    let result = batch_rx.iter().try_for_each(|batch: Batch| batch.deliver(batch.parse(reader, &map), &mut sink));
    progress.finish_and_clear();
    result?;
    framer.join().expect("the framer does not panic")
}

/// As [`scan`], for bytes that are already in memory.
pub fn scan_bytes<T: Send>(
    origin: &Path,
    bytes: &[u8],
    reader: &Reader,
    map: impl Fn(&Record) -> T + Sync,
    mut sink: impl Sink<T>,
) -> Result<()> {
    split(origin, bytes, reader, |batch| batch.deliver(batch.parse(reader, &map), &mut sink))
}

/// For [`scan`], to pass records on: what each says, and its JSON without what sizing does not read.
pub fn project(reader: &Reader) -> impl Fn(&Record) -> (Reading, String) + Sync {
    |record| (reader.read(record, clock::now_s()), reader.project(record))
}

fn split_file(
    path: &Path,
    reader: &Reader,
    progress: &ProgressBar,
    emit: impl FnMut(Batch) -> Result<()>,
) -> Result<()> {
    let split = open(path, progress).and_then(|input| split(path, input, reader, emit));
    split.with_context(|| path.display().to_string())
}

fn split(path: &Path, input: impl BufRead, reader: &Reader, emit: impl FnMut(Batch) -> Result<()>) -> Result<()> {
    let (form, input) = form::recognise(input, reader)?;
    split_as(form, path, input, reader, emit)
}

fn split_as(
    form: Form,
    path: &Path,
    input: impl BufRead,
    reader: &Reader,
    mut emit: impl FnMut(Batch) -> Result<()>,
) -> Result<()> {
    let path: Arc<Path> = path.into();
    let is_classad = form == Form::ClassAd;
    let new_batch = || Batch { path: path.clone(), is_classad, bytes: Vec::new(), records: Vec::new() };
    let mut batch = new_batch();
    let frames: Box<dyn Frames> = match form {
        Form::Json => Box::new(JsonFrames::new(input)),
        Form::ClassAd => Box::new(ClassAdFrames::new(input)),
        Form::Table(header) => guarded(|| table::frames(&path, input, header, reader))
            .unwrap_or_else(|rejection| Ok(Box::new(Refusal::new(1, rejection))))?,
        Form::EventLog => Box::new(EventLogFrames::new(&path, input)),
        Form::PbsLog => Box::new(PbsFrames::new(input)),
        Form::Unknown(hint) => Box::new(Refusal::new(1, Rejection::new(Fault::UnknownFormat, hint))),
    };
    let (mut frames, mut line, mut num_row_bytes) = (GuardedFrames::new(frames), 1, 0);
    loop {
        let start = batch.bytes.len();
        let frame = match frames.next(&mut batch.bytes) {
            Ok(Some(frame)) => frame,
            Ok(None) => return emit(batch),
            // A truncated archive loses its end, and nothing else. In a corrupt one, any value may be wrong.
            Err(error) if error.downcast_ref().is_some_and(is_truncation) => {
                let detail = format!("the rest of the file cannot be read: {error}");
                batch.records.push((line, Err(Rejection::new(Fault::Malformed, detail))));
                return emit(batch);
            }
            Err(error) => return Err(error),
        };
        line = frame.line;
        let item = frame.content.map(|content| match content {
            Content::Text => Item::Text(start..batch.bytes.len()),
            Content::Row(row) => {
                num_row_bytes += row.num_bytes();
                Item::Row(row)
            }
        });
        batch.records.push((line, item));
        if batch.bytes.len() + num_row_bytes >= BATCH_BYTES || batch.records.len() >= 4096 || frame.is_last_buffered {
            num_row_bytes = 0;
            let mut next = new_batch();
            next.bytes.reserve(batch.bytes.len());
            emit(std::mem::replace(&mut batch, next))?;
        }
    }
}

fn is_truncation(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::UnexpectedEof
}
