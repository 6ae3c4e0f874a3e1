//! Where records begin and end in JSON, without parsing them.

use std::io::{self, BufRead};
use std::sync::LazyLock;

use anyhow::Result;
use memchr::memmem::Finder;

use super::{Frame, Frames, KEPT_BYTES, read_line};
use crate::records::syntax::json::Nesting;

/// The fields with which a document of `sacct --json` may begin.
const DOCUMENT_STARTS: [&[u8]; 4] = [b"\"meta\"", b"\"jobs\"", b"\"errors\"", b"\"warnings\""];
static BACK_TO_BACK: LazyLock<Finder> = LazyLock::new(|| Finder::new(b"}{"));

/// Objects one to a line, pretty-printed, back to back, in an array, or in a document's `jobs`.
pub struct JsonFrames<R> {
    input: R,
    line: u64,
    in_array: bool,
    /// The array is the `jobs` of a document.
    in_document: bool,
    /// The last record filled one line exactly, so the next probably does.
    is_one_a_line: bool,
}

impl<R: BufRead> JsonFrames<R> {
    pub fn new(input: R) -> Self {
        Self { input, line: 1, in_array: false, in_document: false, is_one_a_line: false }
    }

    /// Moves to the next record, and returns its first byte.
    fn skip_separators(&mut self) -> io::Result<Option<u8>> {
        while let Some(&byte) = self.input.fill_buf()?.first() {
            match byte {
                b'\n' => self.line += 1,
                b'[' if !self.in_array => self.in_array = true,
                b']' if self.in_document => {
                    self.skip_rest_of_document()?;
                    continue;
                }
                b']' => self.in_array = false,
                // The last three are a byte-order mark, where files were joined.
                b' ' | b'\t' | b'\r' | b',' | 0x1a | 0xef | 0xbb | 0xbf => {}
                _ => return Ok(Some(byte)),
            }
            self.input.consume(1);
        }
        Ok(None)
    }

    /// From the bracket that closes `jobs` to the brace that closes the document.
    fn skip_rest_of_document(&mut self) -> io::Result<()> {
        (self.in_array, self.in_document, self.is_one_a_line) = (false, false, false);
        let mut nesting = Nesting::default();
        nesting.depth = 2;
        while nesting.depth > 0
            && let Some(&byte) = self.input.fill_buf()?.first()
        {
            nesting.step(byte);
            self.line += u64::from(byte == b'\n');
            self.input.consume(1);
        }
        Ok(())
    }

    /// The fast way. `None` unless the next line looks like one whole object.
    fn whole_line(&mut self, out: &mut Vec<u8>) -> io::Result<Option<bool>> {
        let buffer = self.input.fill_buf()?;
        let Some(end) = memchr::memchr(b'\n', buffer) else {
            return Ok(None);
        };
        let line = buffer[..end].trim_ascii_end();
        if !line.ends_with(b"}") || BACK_TO_BACK.find(line).is_some() {
            return Ok(None);
        }
        out.extend_from_slice(line);
        let is_last_buffered = end + 1 == buffer.len();
        self.input.consume(end);
        Ok(Some(is_last_buffered))
    }

    /// Follows the brackets. A broken record ends where the next one evidently begins.
    fn object(&mut self, out: &mut Vec<u8>) -> io::Result<Object> {
        let (start, limit, first_line) = (out.len(), out.len() + KEPT_BYTES, self.line);
        let mut nesting = Nesting::default();
        let (mut previous, mut last_visible) = (0, 0);
        loop {
            let buffer = self.input.fill_buf()?;
            let mut is_at_list = false;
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
                is_at_list = byte == b'[' && nesting.depth == 2 && !nesting.in_string;
                (nesting.depth == 0 || is_at_list).then_some(at + 1)
            });
            let num_used = end.unwrap_or(buffer.len());
            out.extend_from_slice(&buffer[..num_used.min(limit - out.len())]);
            let (is_done, rest) = (end.is_some() || buffer.is_empty(), &buffer[num_used..]);
            self.is_one_a_line = self.line == first_line && (rest.starts_with(b"\n") || rest.starts_with(b"\r\n"));
            let is_last_buffered = rest.trim_ascii_start().is_empty();
            self.input.consume(num_used);
            if is_at_list && opens_jobs(&out[start..]) {
                out.truncate(start);
                (self.in_array, self.in_document, self.is_one_a_line) = (true, true, false);
                return Ok(Object::Document);
            }
            if is_done && !is_at_list {
                return Ok(Object::Record { is_last_buffered });
            }
        }
    }
}

enum Object {
    Record {
        is_last_buffered: bool,
    },
    /// Its records come next.
    Document,
}

/// Whether `start` is the start of a document, up to and with `"jobs": [`.
fn opens_jobs(start: &[u8]) -> bool {
    let name = start.strip_suffix(b"[").and_then(|rest| rest.trim_ascii_end().strip_suffix(b":"));
    name.is_some_and(|name| name.trim_ascii_end().ends_with(b"\"jobs\""))
        && DOCUMENT_STARTS.iter().any(|first| start[1..].trim_ascii_start().starts_with(first))
}

impl<R: BufRead> Frames for JsonFrames<R> {
    fn next(&mut self, out: &mut Vec<u8>) -> Result<Option<Frame>> {
        while let Some(first) = self.skip_separators()? {
            let line = self.line;
            if first != b'{' {
                read_line(&mut self.input, out)?;
                self.line += 1;
                return Ok(Some(Frame::at(line)));
            }
            if self.is_one_a_line
                && let Some(is_last_buffered) = self.whole_line(out)?
            {
                return Ok(Some(Frame { is_last_buffered, ..Frame::at(line) }));
            }
            if let Object::Record { is_last_buffered } = self.object(out)? {
                return Ok(Some(Frame { is_last_buffered, ..Frame::at(line) }));
            }
        }
        Ok(None)
    }
}
