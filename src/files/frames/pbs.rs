//! The jobs of an accounting log of PBS Pro or Torque.

use std::io::BufRead;

use anyhow::Result;

use super::{Frame, Frames};
use crate::files::lines::Lines;
use crate::records::attr::Attr;
use crate::records::reason::{Fault, Rejection};
use crate::records::row::{Cells, Row};
use crate::records::sources::pbs::Entry;
use crate::records::{MAX_RECORD_BYTES, too_large};

pub struct PbsFrames<R>(Lines<R>);

impl<R: BufRead> PbsFrames<R> {
    pub fn new(input: R) -> Self {
        Self(Lines::new(input))
    }
}

impl<R: BufRead> Frames for PbsFrames<R> {
    fn next(&mut self, _: &mut Vec<u8>) -> Result<Option<Frame>> {
        loop {
            let line = self.0.number();
            let Some(bytes) = self.0.take() else {
                self.0.finish()?;
                return Ok(None);
            };
            let text = String::from_utf8_lossy(&bytes);
            // Files that were joined may each start with a byte-order mark.
            let job = match Entry::of(text.trim_start_matches('\u{feff}')) {
                None if text.trim().is_empty() => continue,
                None => Err(Rejection::new(Fault::Malformed, "not a line of the form date;type;id;fields")),
                Some(entry) if !entry.ends_a_run() => continue,
                Some(_) if bytes.len() > MAX_RECORD_BYTES => Err(too_large()),
                Some(entry) => entry.job(),
            };
            return Ok(Some(Frame::of_row(line, job.map(|job| Row::of_job(Attr::jobsizer_pbs, job, Cells::new())))));
        }
    }
}
