//! Job records in files: any form, gzipped or not, streamed and parsed on all cores.

mod csv_cells;
mod csv_rows;
pub mod follow;
mod frames;
mod observe;
mod open;
pub mod summary;

use std::io::BufRead;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::sync_channel;

use anyhow::{Context, Result};
use indicatif::ProgressBar;
use rayon::prelude::*;

use self::csv_rows::CsvRows;
use self::frames::{ClassAdFrames, JsonFrames};
pub use self::observe::{fill, observe};
pub use self::open::{expand, open};
use crate::records::reason::{Fault, Rejection};
use crate::records::record::Record;
use crate::records::{Reader, Reading};
use crate::runtime::clock;

const BATCH_BYTES: usize = 1 << 20;

#[derive(Clone, Copy, Debug)]
pub struct Origin<'a> {
    pub path: &'a Path,
    pub line: u64,
}

/// Splits one form of input into records.
trait Frames {
    /// Appends the next record to `out`, and returns the line on which it starts.
    fn next(&mut self, out: &mut Vec<u8>) -> Result<Option<Frame>>;
}

struct Frame {
    line: u64,
    refused: Option<Rejection>,
    /// Asking for the next record may wait for input.
    is_last_buffered: bool,
}

struct Batch {
    path: Arc<Path>,
    is_classad: bool,
    bytes: Vec<u8>,
    records: Vec<(u64, Result<Range<usize>, Rejection>)>,
}

impl Batch {
    fn parse<T: Send>(&self, reader: &Reader, map: &(impl Fn(&Record) -> T + Sync)) -> Vec<Result<T, Rejection>> {
        let parse = |range: Range<usize>| match self.is_classad {
            true => reader.parse_classad(&self.bytes[range], map),
            false => reader.parse_json(&self.bytes[range], map),
        };
        self.records.par_iter().with_min_len(16).map(|(_, range)| range.clone().and_then(parse)).collect()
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

fn split(path: &Path, input: impl BufRead, reader: &Reader, mut emit: impl FnMut(Batch) -> Result<()>) -> Result<()> {
    let path: Arc<Path> = path.into();
    let new_batch = |is_classad| Batch { path: path.clone(), is_classad, bytes: Vec::new(), records: Vec::new() };
    let (form, input) = open::recognise(input, reader);
    let is_classad = form == open::Form::ClassAd;
    let mut batch = new_batch(is_classad);
    let mut frames: Box<dyn Frames> = match form {
        open::Form::Json => Box::new(JsonFrames::new(input)),
        open::Form::ClassAd => Box::new(ClassAdFrames::new(input)),
        open::Form::Csv(header) => Box::new(CsvRows::new(input, header, reader)?),
        open::Form::Unknown(hint) => {
            batch.records.push((1, Err(Rejection::new(Fault::UnknownFormat, hint))));
            return emit(batch);
        }
    };
    let mut line = 1;
    loop {
        let start = batch.bytes.len();
        let frame = match frames.next(&mut batch.bytes) {
            Ok(Some(frame)) => frame,
            Ok(None) => return emit(batch),
            // A truncated archive loses its end, and nothing else.
            Err(error) if error.is::<std::io::Error>() => {
                let detail = format!("the rest of the file cannot be read: {error}");
                batch.records.push((line, Err(Rejection::new(Fault::Malformed, detail))));
                return emit(batch);
            }
            Err(error) => return Err(error),
        };
        line = frame.line;
        batch.records.push((line, frame.refused.map_or(Ok(start..batch.bytes.len()), Err)));
        if batch.bytes.len() >= BATCH_BYTES || batch.records.len() >= 4096 || frame.is_last_buffered {
            let mut next = new_batch(is_classad);
            next.bytes.reserve(batch.bytes.len());
            emit(std::mem::replace(&mut batch, next))?;
        }
    }
}
