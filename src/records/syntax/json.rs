//! One JSON object to a [`Record`], in a single pass that skips unwanted fields.

use std::borrow::Cow;
use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::records::MAX_DEPTH;
use crate::records::attr::{Names, Slot};
use crate::records::reason::{Fault, Rejection};
use crate::records::record::{Record, Value};

/// Parses `text` and hands the record to `then`, which may not keep it.
pub fn parse<T>(text: &str, names: &Names, then: impl FnOnce(&Record) -> T) -> Result<T, Rejection> {
    if let Some(record) = super::skim::record(text, names) {
        return Ok(then(&record));
    }
    if is_too_deep(text) {
        return Err(Rejection::new(Fault::TooDeep, format!("nested deeper than {MAX_DEPTH} levels")));
    }
    let error = match visit(text, names) {
        Ok(record) => return Ok(then(&record)),
        Err(error) => error,
    };
    match quote_non_numbers(text) {
        Cow::Owned(mended) => visit(&mended, names).map(|record| then(&record)).map_err(malformed),
        Cow::Borrowed(_) => Err(malformed(error)),
    }
}

fn malformed(error: serde_json::Error) -> Rejection {
    // serde's message for a wrong type would quote the value.
    let problem = if error.is_data() { "not an object".to_owned() } else { error.to_string() };
    Rejection::new(Fault::Malformed, format!("invalid JSON: {problem}"))
}

pub(super) fn visit<'a>(text: &'a str, names: &Names) -> serde_json::Result<Record<'a>> {
    let mut record = Record::new(names);
    let mut deserializer = serde_json::Deserializer::from_str(text);
    deserializer.deserialize_map(Fields { names, record: &mut record })?;
    deserializer.end()?;
    Ok(record)
}

struct Fields<'r, 'a> {
    names: &'r Names,
    record: &'r mut Record<'a>,
}

impl<'a> Visitor<'a> for Fields<'_, 'a> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<M: MapAccess<'a>>(self, mut map: M) -> Result<(), M::Error> {
        while let Some(key) = map.next_key_seed(KeyOf(self.names))? {
            match key {
                // Kept raw, because serde_json would fail the whole record on 1e309.
                Key::Wanted(slot) => self.record.set(slot, Value::Json(map.next_value::<&RawValue>()?.get())),
                Key::Envelope => map.next_value_seed(Envelope(Fields { names: self.names, record: self.record }))?,
                Key::Unwanted => drop(map.next_value::<IgnoredAny>()?),
            }
        }
        Ok(())
    }
}

/// MONIT's `data` or OpenSearch's `_source`. One that is not an object is just an unwanted field.
struct Envelope<'r, 'a>(Fields<'r, 'a>);

impl<'a> DeserializeSeed<'a> for Envelope<'_, 'a> {
    type Value = ();

    fn deserialize<D: Deserializer<'a>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

macro_rules! ignore_scalars {
    ($($visit:ident: $scalar:ty),*) => {
        $(fn $visit<E>(self, _: $scalar) -> Result<(), E> { Ok(()) })*
    };
}

impl<'a> Visitor<'a> for Envelope<'_, 'a> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("any value")
    }

    fn visit_map<M: MapAccess<'a>>(self, map: M) -> Result<(), M::Error> {
        self.0.visit_map(map)
    }

    fn visit_seq<S: serde::de::SeqAccess<'a>>(self, items: S) -> Result<(), S::Error> {
        IgnoredAny.visit_seq(items).map(drop)
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }

    ignore_scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);
}

pub(super) enum Key {
    Wanted(Slot),
    Envelope,
    Unwanted,
}

impl Key {
    #[inline(always)]
    pub(super) fn of(name: &[u8], names: &Names) -> Self {
        match names.find(name) {
            Some(slot) => Self::Wanted(slot),
            None if name == b"data" || name == b"_source" => Self::Envelope,
            None => Self::Unwanted,
        }
    }
}

struct KeyOf<'r>(&'r Names);

impl<'a> DeserializeSeed<'a> for KeyOf<'_> {
    type Value = Key;

    #[inline]
    fn deserialize<D: Deserializer<'a>>(self, deserializer: D) -> Result<Key, D::Error> {
        deserializer.deserialize_str(self)
    }
}

impl Visitor<'_> for KeyOf<'_> {
    type Value = Key;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a name")
    }

    #[inline]
    fn visit_str<E>(self, name: &str) -> Result<Key, E> {
        Ok(Key::of(name.as_bytes(), self.0))
    }
}

/// Follows JSON text byte by byte, far enough to tell structure from the inside of strings.
#[derive(Default)]
pub struct Nesting {
    pub depth: usize,
    pub in_string: bool,
    is_escaped: bool,
}

impl Nesting {
    pub fn step(&mut self, byte: u8) {
        match byte {
            _ if self.is_escaped => self.is_escaped = false,
            b'"' => self.in_string = !self.in_string,
            b'\\' if self.in_string => self.is_escaped = true,
            _ if self.in_string => {}
            b'{' | b'[' => self.depth += 1,
            b'}' | b']' => self.depth = self.depth.saturating_sub(1),
            _ => {}
        }
    }
}

fn is_too_deep(text: &str) -> bool {
    // Few records have enough brackets in all to need the slow, exact look.
    if memchr::memchr2_iter(b'{', b'[', text.as_bytes()).nth(MAX_DEPTH).is_none() {
        return false;
    }
    let mut nesting = Nesting::default();
    text.bytes().any(|byte| {
        nesting.step(byte);
        nesting.depth > MAX_DEPTH
    })
}

/// Python writes bare `NaN` and `Infinity`, which JSON forbids. In quotes they cost one field.
fn quote_non_numbers(text: &str) -> Cow<'_, str> {
    let mut mended = String::new();
    let mut copied_to = 0;
    let mut nesting = Nesting::default();
    for (at, byte) in text.bytes().enumerate() {
        nesting.step(byte);
        let starts_here = |word: &&str| text.as_bytes()[at..].starts_with(word.as_bytes());
        if !nesting.in_string
            && at >= copied_to
            && let Some(word) = ["NaN", "Infinity", "-Infinity"].into_iter().find(starts_here)
        {
            mended.extend([&text[copied_to..at], "\"NaN\""]);
            copied_to = at + word.len();
        }
    }
    if copied_to == 0 { text.into() } else { (mended + &text[copied_to..]).into() }
}
