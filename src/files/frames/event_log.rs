//! The jobs of an event log.

use std::io::BufRead;
use std::path::Path;

use anyhow::Result;

use super::{Frame, Frames};
use crate::files::lines::Lines;
use crate::files::open::written_s;
use crate::records::attr::Attr;
use crate::records::reason::{Fault, Rejection};
use crate::records::row::{Cells, Row};
use crate::records::sources::event_log::{EventLog, Found};
use crate::records::syntax::event_log::heading;
use crate::records::{MAX_RECORD_BYTES, too_large};

pub struct EventLogFrames<R> {
    lines: Lines<R>,
    log: EventLog,
}

struct EventText {
    line: u64,
    lines: Result<Vec<String>, Rejection>,
}

impl<R: BufRead> EventLogFrames<R> {
    pub fn new(path: &Path, input: R) -> Self {
        Self { lines: Lines::new(input), log: EventLog::new(path, written_s(path)) }
    }

    /// Up to `...` or the next heading.
    fn next_event(&mut self) -> Option<EventText> {
        let (mut line, mut lines, mut num_bytes) = (self.lines.number(), Vec::new(), 0);
        loop {
            let Some(text) = self.lines.peek(0).map(|text| String::from_utf8_lossy(text).into_owned()) else {
                let cut = Rejection::new(Fault::Malformed, "the log ends in the middle of an event");
                return (!lines.is_empty()).then_some(EventText { line, lines: Err(cut) });
            };
            let is_end = text.trim() == "...";
            if !lines.is_empty() && (is_end || heading(&text).is_some()) {
                return Some(EventText {
                    line,
                    lines: if num_bytes <= MAX_RECORD_BYTES { Ok(lines) } else { Err(too_large()) },
                });
            }
            self.lines.skip(1);
            if lines.is_empty() && (is_end || text.trim().is_empty()) {
                line += 1;
            } else if num_bytes <= MAX_RECORD_BYTES {
                num_bytes += text.len() + 1;
                lines.push(text);
            }
        }
    }
}

impl<R: BufRead> Frames for EventLogFrames<R> {
    fn next(&mut self, _: &mut Vec<u8>) -> Result<Option<Frame>> {
        let frame =
            |Found { line, job }| Frame::of_row(line, Ok(Row::of_job(Attr::jobsizer_event_log, job, Cells::new())));
        while let Some(EventText { line, lines }) = self.next_event() {
            match lines.and_then(|lines| self.log.take_in(line, &lines)) {
                Ok(Some(found)) => return Ok(Some(frame(found))),
                Ok(None) => {}
                Err(rejection) => return Ok(Some(Frame::refused(line, rejection))),
            }
        }
        if let Some(found) = self.log.take_queued() {
            return Ok(Some(frame(found)));
        }
        self.lines.finish()?;
        Ok(None)
    }
}
