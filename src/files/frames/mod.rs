//! Splits input into records, each of which is then parsed by itself.

mod classad;
mod event_log;
mod guarded;
mod json;
mod pbs;

use std::io::{self, BufRead, Read};

use anyhow::Result;

pub use self::classad::ClassAdFrames;
pub use self::event_log::EventLogFrames;
pub use self::guarded::GuardedFrames;
pub use self::json::JsonFrames;
pub use self::pbs::PbsFrames;
use crate::records::MAX_RECORD_BYTES;
use crate::records::reason::Rejection;
use crate::records::row::Row;

/// One byte more than a record may have, so that the reader refuses it.
pub const KEPT_BYTES: usize = MAX_RECORD_BYTES + 1;

pub trait Frames {
    /// Appends the text of the next record to `out`, or returns the record as a row.
    fn next(&mut self, out: &mut Vec<u8>) -> Result<Option<Frame>>;
}

pub enum Content {
    /// It was appended.
    Text,
    Row(Row),
}

pub struct Frame {
    /// Where the record starts.
    pub line: u64,
    pub content: Result<Content, Rejection>,
    /// Asking for the next record may wait for input.
    pub is_last_buffered: bool,
}

impl Frame {
    pub fn at(line: u64) -> Self {
        Self { line, content: Ok(Content::Text), is_last_buffered: false }
    }

    pub fn of_row(line: u64, row: Result<Row, Rejection>) -> Self {
        Self { content: row.map(Content::Row), ..Self::at(line) }
    }

    pub fn refused(line: u64, rejection: Rejection) -> Self {
        Self { content: Err(rejection), ..Self::at(line) }
    }
}

/// A file that cannot be read at all, as one bad record.
pub struct Refusal(Option<Frame>);

impl Refusal {
    pub fn new(line: u64, rejection: Rejection) -> Self {
        Self(Some(Frame::refused(line, rejection)))
    }
}

impl Frames for Refusal {
    fn next(&mut self, _: &mut Vec<u8>) -> Result<Option<Frame>> {
        Ok(self.0.take())
    }
}

/// Appends a line to `out`, or as much of it as is kept. `false` at the end of input.
fn read_line(input: &mut impl BufRead, out: &mut Vec<u8>) -> io::Result<bool> {
    let num_read = input.by_ref().take(KEPT_BYTES as u64).read_until(b'\n', out)?;
    if num_read == KEPT_BYTES && out.last() != Some(&b'\n') {
        input.skip_until(b'\n')?;
    }
    Ok(num_read > 0)
}
