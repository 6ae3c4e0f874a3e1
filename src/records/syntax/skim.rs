//! A fast lane for well-formed JSON records, which finds the ends of all strings in one vector pass.
//!
//! Skipping the unwanted fields is most of the router's work, and serde_json alone costs as much as
//! all the rest. `sonic-rs`'s lazy iterators, built for any x86-64 processor, take over three times as
//! long as this on job ads. The visitor in `json.rs` stays the authority: whatever is unusual or wrong
//! is declined here and goes to it, and a property test holds the two to the same results.

use wide::u8x16;

use super::json_key::Key;
use crate::records::attr::Names;
use crate::records::record::{Record, Value};

/// Deeper than real records, and well within the limit that the slow lane enforces.
const MAX_DEPTH: u8 = 8;

pub fn record<'a>(text: &'a str, names: &Names) -> Option<Record<'a>> {
    let stops = stops(text.as_bytes());
    let (skimmer, mut record) =
        (Skimmer { text, bytes: text.as_bytes(), stops: stops.as_flattened() }, Record::new(names));
    let end = skimmer.fields(skimmer.skip_space(0), 0, names, &mut record)?;
    (skimmer.skip_space(end) == text.len()).then_some(record)
}

/// A bit for each byte, set where a string cannot simply go on: at a quote, a backslash or a
/// control character, and past the end.
fn stops(bytes: &[u8]) -> Vec<[u8; 2]> {
    let bits = |chunk: &[u8; 16]| {
        let chunk = u8x16::from_array(*chunk);
        let is_control = chunk.min(u8x16::splat(0x1f)).simd_eq(chunk);
        let is_stop = chunk.simd_eq(u8x16::splat(b'"')) | chunk.simd_eq(u8x16::splat(b'\\')) | is_control;
        (is_stop.to_bitmask() as u16).to_le_bytes()
    };
    let (chunks, rest) = bytes.as_chunks();
    let mut last = [0; 16];
    last[..rest.len()].copy_from_slice(rest);
    let mut stops = Vec::with_capacity(chunks.len() + 5);
    stops.extend(chunks.iter().map(bits));
    stops.push(bits(&last));
    stops.extend([[0xff; 2]; 4]);
    stops
}

/// Each method takes the place at which something starts, and returns the place after it.
#[derive(Clone, Copy)]
struct Skimmer<'a, 's> {
    text: &'a str,
    bytes: &'a [u8],
    stops: &'s [u8],
}

impl<'a> Skimmer<'a, '_> {
    fn fields(self, at: usize, depth: u8, names: &Names, record: &mut Record<'a>) -> Option<usize> {
        self.object(at, depth, |name, start| match Key::of(name, names) {
            Key::Unwanted => self.value(start, depth),
            Key::Envelope => self.fields(start, depth + 1, names, record),
            Key::Wanted(slot) => {
                let end = self.value(start, depth)?;
                record.set(slot, Value::Json(self.text.get(start..end)?));
                Some(end)
            }
        })
    }

    /// Most records have no space between their fields, so that is tried first.
    #[inline(always)]
    fn object(self, at: usize, depth: u8, mut value: impl FnMut(&[u8], usize) -> Option<usize>) -> Option<usize> {
        let mut at = self.skip_space(self.expect(at, b'{').filter(|_| depth < MAX_DEPTH)?);
        if self.byte(at) == b'}' {
            return Some(at + 1);
        }
        let mut start = self.expect(at, b'"')?;
        loop {
            let end = self.plain_text(start);
            at = match self.bytes.get(end..end + 3)? {
                [b'"', b':', first] if *first > b' ' => end + 2,
                _ => self.skip_space(self.expect(self.skip_space(self.expect(end, b'"')?), b':')?),
            };
            at = value(self.bytes.get(start..end)?, at)?;
            start = if self.bytes.get(at..at + 2) == Some(b",\"") {
                at + 2
            } else {
                at = self.skip_space(at);
                if self.byte(at) != b',' {
                    return self.expect(at, b'}');
                }
                self.expect(self.skip_space(at + 1), b'"')?
            };
        }
    }

    fn array(self, at: usize, depth: u8) -> Option<usize> {
        let mut at = self.skip_space(self.expect(at, b'[').filter(|_| depth < MAX_DEPTH)?);
        if self.byte(at) == b']' {
            return Some(at + 1);
        }
        loop {
            at = self.skip_space(self.value(at, depth)?);
            if self.byte(at) != b',' {
                return self.expect(at, b']');
            }
            at = self.skip_space(at + 1);
        }
    }

    #[inline(always)]
    fn value(self, at: usize, depth: u8) -> Option<usize> {
        match self.byte(at) {
            b'"' => self.string(at + 1),
            b'0'..=b'9' => self.number(at),
            b'f' => self.word(at, b"false"),
            b't' => self.word(at, b"true"),
            b'n' => self.word(at, b"null"),
            b'-' => self.number(at + 1),
            _ => self.nested(at, depth + 1),
        }
    }

    #[inline(always)]
    fn word<const N: usize>(self, at: usize, word: &[u8; N]) -> Option<usize> {
        (self.bytes.get(at..)?.first_chunk() == Some(word)).then_some(at + N)
    }

    #[inline(never)]
    fn nested(self, at: usize, depth: u8) -> Option<usize> {
        match self.byte(at) {
            b'[' => self.array(at, depth),
            _ => self.object(at, depth, |_, at| self.value(at, depth)),
        }
    }

    #[inline(always)]
    fn string(self, mut at: usize) -> Option<usize> {
        loop {
            at = self.plain_text(at);
            if self.byte(at) == b'"' {
                return Some(at + 1);
            }
            at = self.expect(at, b'\\')?;
            at += match self.byte(at) {
                b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't' => 1,
                b'u' if self.bytes.get(at + 1..at + 5)?.iter().all(u8::is_ascii_hexdigit) => 5,
                _ => return None,
            };
        }
    }

    /// Up to the next quote, backslash or control character.
    #[inline(always)]
    fn plain_text(self, mut at: usize) -> usize {
        while let Some(word) = self.stops.get(at / 8..).and_then(<[u8]>::first_chunk) {
            let ahead = u64::from_le_bytes(*word) >> (at % 8);
            if ahead != 0 {
                return at + ahead.trailing_zeros() as usize;
            }
            at += 56;
        }
        at
    }

    #[inline(always)]
    fn number(self, at: usize) -> Option<usize> {
        let mut at = if self.byte(at) == b'0' { at + 1 } else { self.digits(at)? };
        if self.byte(at) == b'.' {
            at = self.digits(at + 1)?;
        }
        if matches!(self.byte(at), b'e' | b'E') {
            at = self.digits(at + 1 + usize::from(matches!(self.byte(at + 1), b'+' | b'-')))?;
        }
        Some(at)
    }

    #[inline(always)]
    fn digits(self, start: usize) -> Option<usize> {
        let mut at = start;
        while self.byte(at).is_ascii_digit() {
            at += 1;
        }
        (at > start).then_some(at)
    }

    #[inline(always)]
    fn skip_space(self, mut at: usize) -> usize {
        while self.byte(at) <= b' ' && matches!(self.byte(at), b' ' | b'\n' | b'\r' | b'\t') {
            at += 1;
        }
        at
    }

    #[inline(always)]
    fn expect(self, at: usize, wanted: u8) -> Option<usize> {
        (self.byte(at) == wanted).then_some(at + 1)
    }

    /// Past the end it is 0, which nothing accepts.
    #[inline(always)]
    fn byte(self, at: usize) -> u8 {
        self.bytes.get(at).copied().unwrap_or(0)
    }
}
