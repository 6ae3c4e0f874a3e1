//! Where records begin and end in JSON and in long-form ClassAds, without parsing them.

use std::io::{self, BufRead, Read};

use anyhow::Result;

use super::{Frame, Frames};
use crate::records::MAX_RECORD_BYTES;
use crate::records::syntax::json::Nesting;

/// One byte more than a record may have, so that the reader refuses it.
const KEPT_BYTES: usize = MAX_RECORD_BYTES + 1;

/// Appends a line to `out`, or as much of it as `max_bytes` allows. `false` at the end of input.
pub fn read_line(input: &mut impl BufRead, end: u8, max_bytes: usize, out: &mut Vec<u8>) -> io::Result<bool> {
    let num_read = input.by_ref().take(max_bytes as u64).read_until(end, out)?;
    let is_cut = num_read == max_bytes && (num_read == 0 || out.last() != Some(&end));
    Ok(num_read + if is_cut { input.skip_until(end)? } else { 0 } > 0)
}

/// Objects one to a line, pretty-printed, back to back, or in an array.
pub struct JsonFrames<R> {
    input: R,
    line: u64,
    in_array: bool,
    /// The last record filled one line exactly, so the next probably does.
    is_one_a_line: bool,
}

impl<R: BufRead> JsonFrames<R> {
    pub fn new(input: R) -> Self {
        Self { input, line: 1, in_array: false, is_one_a_line: false }
    }

    /// Moves to the next record, and returns its first byte.
    fn skip_separators(&mut self) -> io::Result<Option<u8>> {
        while let Some(&byte) = self.input.fill_buf()?.first() {
            match byte {
                b'\n' => self.line += 1,
                b'[' if !self.in_array => self.in_array = true,
                b']' => self.in_array = false,
                // The last three are a byte-order mark, where files were joined.
                b' ' | b'\t' | b'\r' | b',' | 0x1a | 0xef | 0xbb | 0xbf => {}
                _ => return Ok(Some(byte)),
            }
            self.input.consume(1);
        }
        Ok(None)
    }

    /// The fast way. `None` unless the next line looks like one whole object.
    fn whole_line(&mut self, out: &mut Vec<u8>) -> io::Result<Option<bool>> {
        let buffer = self.input.fill_buf()?;
        let Some(end) = memchr::memchr(b'\n', buffer) else {
            return Ok(None);
        };
        let line = buffer[..end].trim_ascii_end();
        if !line.ends_with(b"}") || memchr::memmem::find(line, b"}{").is_some() {
            return Ok(None);
        }
        out.extend_from_slice(line);
        let is_last_buffered = end + 1 == buffer.len();
        self.input.consume(end);
        Ok(Some(is_last_buffered))
    }

    /// Follows the brackets. A broken record ends where the next one evidently begins.
    fn object(&mut self, out: &mut Vec<u8>) -> io::Result<bool> {
        let (limit, first_line) = (out.len() + KEPT_BYTES, self.line);
        let mut nesting = Nesting::default();
        let (mut previous, mut last_visible) = (0, 0);
        loop {
            let buffer = self.input.fill_buf()?;
            let end = buffer.iter().enumerate().find_map(|(at, &byte)| {
                let starts_line = previous == b'\n' && byte == b'{';
                let is_next_record = starts_line
                    && (self.line == first_line + 1 && last_visible != b'{' || !b":[,".contains(&last_visible));
                if is_next_record || (byte == b'\n' && nesting.in_string) {
                    return Some(at);
                }
                nesting.step(byte);
                self.line += u64::from(byte == b'\n');
                previous = byte;
                last_visible = if byte.is_ascii_whitespace() { last_visible } else { byte };
                (nesting.depth == 0).then_some(at + 1)
            });
            let num_used = end.unwrap_or(buffer.len());
            out.extend_from_slice(&buffer[..num_used.min(limit - out.len())]);
            let (is_done, rest) = (end.is_some() || buffer.is_empty(), &buffer[num_used..]);
            self.is_one_a_line = self.line == first_line && (rest.starts_with(b"\n") || rest.starts_with(b"\r\n"));
            let is_last_buffered = rest.trim_ascii_start().is_empty();
            self.input.consume(num_used);
            if is_done {
                return Ok(is_last_buffered);
            }
        }
    }
}

impl<R: BufRead> Frames for JsonFrames<R> {
    fn next(&mut self, out: &mut Vec<u8>) -> Result<Option<Frame>> {
        let Some(first) = self.skip_separators()? else {
            return Ok(None);
        };
        let line = self.line;
        let is_last_buffered = if first != b'{' {
            read_line(&mut self.input, b'\n', KEPT_BYTES, out)?;
            self.line += 1;
            false
        } else if self.is_one_a_line
            && let Some(is_last_buffered) = self.whole_line(out)?
        {
            is_last_buffered
        } else {
            self.object(out)?
        };
        Ok(Some(Frame { line, refused: None, is_last_buffered }))
    }
}

/// Ads that end at a blank line or at a history file's `***` banner.
pub struct ClassAdFrames<R> {
    input: R,
    line: u64,
}

impl<R: BufRead> ClassAdFrames<R> {
    pub fn new(input: R) -> Self {
        Self { input, line: 0 }
    }
}

impl<R: BufRead> Frames for ClassAdFrames<R> {
    fn next(&mut self, out: &mut Vec<u8>) -> Result<Option<Frame>> {
        let start = out.len();
        let mut first_line = None;
        loop {
            let line_start = out.len();
            if !read_line(&mut self.input, b'\n', KEPT_BYTES, out)? {
                break;
            }
            self.line += 1;
            let text = out[line_start..].trim_ascii();
            // `-- Schedd: ...` heads the output of condor_q.
            let is_separator = text.is_empty() || text.starts_with(b"***") || text.starts_with(b"--");
            if is_separator || text.starts_with(b"#") {
                out.truncate(line_start);
                if is_separator && first_line.is_some() {
                    break;
                }
            } else {
                first_line.get_or_insert(self.line);
                out.truncate(start + KEPT_BYTES);
            }
        }
        Ok(first_line.map(|line| Frame { line, refused: None, is_last_buffered: false }))
    }
}
