//! A fast lane for well-formed JSON records, which expects their fields in the order of the records before.
//!
//! Skipping the unwanted fields is most of the router's work, and serde_json alone costs more than
//! all the rest. The visitor in `json.rs` stays the authority: whatever is unusual or wrong is
//! declined here and goes to it, and a property test holds the two to the same results.

use std::cell::RefCell;
use std::ops::Range;

use wide::u8x16;

use super::heads::{HeadId, Heads};
use super::json_key::Key;
use crate::records::attr::{Names, Slot};
use crate::records::record::{Record, Value};

/// Deeper than real records, and well within the limit that the slow lane enforces.
pub const MAX_DEPTH: u8 = 8;

thread_local! {
    static HEADS: RefCell<Heads> = RefCell::default();
}

pub fn record<'a>(text: &'a str, names: &Names) -> Option<Record<'a>> {
    let (skimmer, mut record) = (Skimmer { text }, Record::new(names));
    let end = HEADS.with_borrow_mut(|heads| {
        heads.prepare_for(names);
        skimmer.fields(skimmer.skip_space(0), 0, names, heads, &mut record)
    })?;
    (skimmer.skip_space(end) == text.len()).then_some(record)
}

/// Each method takes the place at which something starts, and returns the place after it.
#[derive(Clone, Copy)]
struct Skimmer<'a> {
    text: &'a str,
}

/// What follows the start of an object, or a value in it.
enum Next<'a> {
    Field { name: &'a [u8], value_at: usize },
    End { after: usize },
}

impl<'a> Skimmer<'a> {
    /// An object whose fields are the record's.
    fn fields(
        self,
        start: usize,
        depth: u8,
        names: &Names,
        heads: &mut Heads,
        record: &mut Record<'a>,
    ) -> Option<usize> {
        let (mut at, mut previous) = (start, (depth < MAX_DEPTH).then(|| HeadId::before_object(depth))?);
        loop {
            (previous, at) = self.expected_fields(heads, (previous, at), record);
            let (name, value_at) = match self.next_in_object(at, at == start)? {
                Next::Field { name, value_at } => (name, value_at),
                Next::End { after } => return Some(after),
            };
            let (id, key) = heads.learn(previous, &self.bytes()[at..value_at], || Key::of(name, names));
            at = match key {
                Key::Envelope => self.fields(value_at, depth + 1, names, heads, record)?,
                Key::Wanted(_) | Key::Unwanted => self.keep(key, value_at..self.value(value_at, depth)?, record)?,
            };
            previous = id;
        }
    }

    /// As many fields as come in the usual order and have plain values. This loop is most of the work.
    #[inline(never)]
    fn expected_fields(self, heads: &Heads, from: (HeadId, usize), record: &mut Record<'a>) -> (HeadId, usize) {
        heads.follow(self.bytes(), from, |key, at| self.keep(key, at..self.scalar(at)?, record))
    }

    /// `None` for an envelope, whose value must be looked into.
    #[inline(always)]
    fn keep(self, key: Key, value: Range<usize>, record: &mut Record<'a>) -> Option<usize> {
        match key {
            Key::Unwanted => {}
            Key::Wanted(slot) => record.set(Slot(slot.into()), Value::Json(self.text.get(value.clone())?)),
            Key::Envelope => return None,
        }
        Some(value.end)
    }

    #[inline(never)]
    fn next_in_object(self, at: usize, is_at_start: bool) -> Option<Next<'a>> {
        let mut at = self.skip_space(if is_at_start { self.expect(at, b'{')? } else { at });
        if self.byte(at) == b'}' {
            return Some(Next::End { after: at + 1 });
        }
        if !is_at_start {
            at = self.skip_space(self.expect(at, b',')?);
        }
        let name_at = self.expect(at, b'"')?;
        let name_end = self.plain_text(name_at);
        let value_at = self.skip_space(self.expect(self.skip_space(self.expect(name_end, b'"')?), b':')?);
        Some(Next::Field { name: &self.bytes()[name_at..name_end], value_at })
    }

    /// An object within a value.
    fn object(self, start: usize, depth: u8) -> Option<usize> {
        let mut at = (depth < MAX_DEPTH).then_some(start)?;
        loop {
            match self.next_in_object(at, at == start)? {
                Next::Field { value_at, .. } => at = self.value(value_at, depth)?,
                Next::End { after } => return Some(after),
            }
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

    fn value(self, at: usize, depth: u8) -> Option<usize> {
        match self.byte(at) {
            b'[' => self.array(at, depth + 1),
            b'{' => self.object(at, depth + 1),
            _ => self.scalar(at),
        }
    }

    #[inline(always)]
    fn scalar(self, at: usize) -> Option<usize> {
        match self.byte(at) {
            b'"' => self.string(at + 1),
            b'0'..=b'9' => self.number(at),
            b'f' => self.word(at, b"false"),
            b't' => self.word(at, b"true"),
            b'n' => self.word(at, b"null"),
            b'-' => self.number(at + 1),
            _ => None,
        }
    }

    #[inline(always)]
    fn word<const N: usize>(self, at: usize, word: &[u8; N]) -> Option<usize> {
        (self.bytes().get(at..)?.first_chunk() == Some(word)).then_some(at + N)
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
                b'u' if self.bytes().get(at + 1..at + 5)?.iter().all(u8::is_ascii_hexdigit) => 5,
                _ => return None,
            };
        }
    }

    /// Up to the next quote, backslash or control character.
    #[inline(always)]
    fn plain_text(self, mut at: usize) -> usize {
        while let Some(chunk) = self.bytes().get(at..).and_then(<[u8]>::first_chunk) {
            let chunk = u8x16::from_array(*chunk);
            let is_control = chunk.min(u8x16::splat(0x1f)).simd_eq(chunk);
            let is_stop = chunk.simd_eq(u8x16::splat(b'"')) | chunk.simd_eq(u8x16::splat(b'\\')) | is_control;
            match is_stop.to_bitmask() {
                0 => at += 16,
                stops => return at + stops.trailing_zeros() as usize,
            }
        }
        while !matches!(self.byte(at), b'"' | b'\\' | ..=0x1f) {
            at += 1;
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
        self.bytes().get(at).copied().unwrap_or(0)
    }

    #[inline(always)]
    fn bytes(self) -> &'a [u8] {
        self.text.as_bytes()
    }
}
