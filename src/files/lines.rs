//! Numbered lines of text, with any of the three line ends, and a look at those ahead.

use std::collections::VecDeque;
use std::io::{self, BufRead};

use super::frames::KEPT_BYTES;

pub struct Lines<R> {
    input: R,
    /// Lines that have been read and not yet taken, without their ends.
    ahead: VecDeque<Vec<u8>>,
    /// The number of the next line to be taken.
    number: u64,
    is_after_cr: bool,
    /// Kept for [`Self::finish`], so that the lines before it are not lost.
    error: Option<io::Error>,
}

impl<R: BufRead> Lines<R> {
    pub fn new(input: R) -> Self {
        Self { input, ahead: VecDeque::new(), number: 1, is_after_cr: false, error: None }
    }

    pub fn number(&self) -> u64 {
        self.number
    }

    /// The line `index` places ahead. One that is over the limit of a record is cut just past it.
    pub fn peek(&mut self, index: usize) -> Option<&[u8]> {
        while self.ahead.len() <= index && self.error.is_none() {
            match self.read() {
                Ok(Some(line)) => self.ahead.push_back(line),
                Ok(None) => break,
                Err(error) => self.error = Some(error),
            }
        }
        self.ahead.get(index).map(Vec::as_slice)
    }

    pub fn take(&mut self) -> Option<Vec<u8>> {
        self.peek(0)?;
        self.number += 1;
        self.ahead.pop_front()
    }

    pub fn skip(&mut self, num_lines: usize) {
        for _ in 0..num_lines {
            self.take();
        }
    }

    /// After the last line: fails if the input did.
    pub fn finish(&mut self) -> io::Result<()> {
        self.error.take().map_or(Ok(()), Err)
    }

    fn read(&mut self) -> io::Result<Option<Vec<u8>>> {
        if std::mem::take(&mut self.is_after_cr) && self.input.fill_buf()?.starts_with(b"\n") {
            self.input.consume(1);
        }
        let mut line = Vec::new();
        loop {
            let buffer = self.input.fill_buf()?;
            if buffer.is_empty() {
                // DOS ends a file with Ctrl-Z.
                line.pop_if(|byte| *byte == 0x1a);
                return Ok(Some(line).filter(|line| !line.is_empty()));
            }
            let end = memchr::memchr2(b'\n', b'\r', buffer);
            let text = &buffer[..end.unwrap_or(buffer.len())];
            line.extend_from_slice(&text[..text.len().min(KEPT_BYTES - line.len())]);
            self.is_after_cr = buffer.get(text.len()) == Some(&b'\r');
            let num_used = text.len() + usize::from(end.is_some());
            self.input.consume(num_used);
            if end.is_some() {
                return Ok(Some(line));
            }
        }
    }
}
