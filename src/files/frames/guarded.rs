//! Tables and event logs are interpreted while they are split, so a bad record can make that panic too.

use anyhow::Result;

use super::{Frame, Frames};
use crate::records::guard::guarded;

/// Past this, the splitter is taken to be stuck on one record, and the rest of its file is given up.
const MAX_FAILURES_IN_A_ROW: u32 = 10_000;

pub struct GuardedFrames<'a> {
    inner: Box<dyn Frames + 'a>,
    last_line: u64,
    num_failures_in_a_row: u32,
}

impl<'a> GuardedFrames<'a> {
    pub fn new(inner: Box<dyn Frames + 'a>) -> Self {
        Self { inner, last_line: 0, num_failures_in_a_row: 0 }
    }
}

impl Frames for GuardedFrames<'_> {
    fn next(&mut self, out: &mut Vec<u8>) -> Result<Option<Frame>> {
        if self.num_failures_in_a_row == MAX_FAILURES_IN_A_ROW {
            return Ok(None);
        }
        let start = out.len();
        let frame = match guarded(|| self.inner.next(out)) {
            Ok(frame) => {
                self.num_failures_in_a_row = 0;
                frame?
            }
            Err(mut rejection) => {
                out.truncate(start);
                self.num_failures_in_a_row += 1;
                if self.num_failures_in_a_row == MAX_FAILURES_IN_A_ROW {
                    tracing::warn!(line = self.last_line, "the rest of a file is not read: {}", rejection.detail);
                }
                rejection.detail.insert_str(0, "at this line or soon after it, ");
                Some(Frame::refused(self.last_line + 1, rejection))
            }
        };
        self.last_line = frame.as_ref().map_or(self.last_line, |frame| frame.line);
        Ok(frame)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::records::reason::Fault;

    /// Gives its lines, and panics on those that `fails_on` names.
    struct Brittle {
        lines: std::ops::Range<u64>,
        fails_on: fn(u64) -> bool,
    }

    impl Frames for Brittle {
        fn next(&mut self, out: &mut Vec<u8>) -> Result<Option<Frame>> {
            let Some(line) = self.lines.next() else { return Ok(None) };
            out.push(line as u8);
            assert!(!(self.fails_on)(line));
            Ok(Some(Frame::at(line)))
        }
    }

    fn faults_and_bytes(inner: Brittle) -> (Vec<Option<Fault>>, Vec<u8>) {
        let (mut frames, mut bytes) = (GuardedFrames::new(Box::new(inner)), Vec::new());
        let frames = std::iter::from_fn(|| frames.next(&mut bytes).unwrap());
        (frames.map(|frame| frame.content.err().map(|rejection| rejection.fault)).collect(), bytes)
    }

    #[test]
    fn a_panic_costs_one_record_and_a_splitter_that_is_stuck_ends() {
        let once = faults_and_bytes(Brittle { lines: 1..4, fails_on: |line| line == 2 });
        assert_eq!(once, (vec![None, Some(Fault::ReaderFailed), None], vec![1, 3]));
        let (faults, _) = faults_and_bytes(Brittle { lines: 1..u64::MAX, fails_on: |_| true });
        assert_eq!(faults.len(), MAX_FAILURES_IN_A_ROW as usize);
    }
}
