//! One JSON object to a [`Record`], in a single pass that skips unwanted fields.

use std::borrow::Cow;
use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::json_key::Key;
use super::skim;
use crate::records::MAX_DEPTH;
use crate::records::attr::{Names, Slot};
use crate::records::reason::{Fault, Rejection};
use crate::records::record::{Record, Value};

/// Parses `text` and hands the record to `then`, which may not keep it.
pub fn parse<'t, T>(text: &'t str, names: &Names, then: impl FnOnce(&Record) -> T) -> Result<T, Rejection> {
    let with_whole = |mut record: Record<'t>| {
        record.whole = Some(Value::Json(text));
        record
    };
    if let Some(record) = skim::record(text, names) {
        return Ok(then(&with_whole(record)));
    }
    if is_too_deep(text) {
        return Err(Rejection::new(Fault::TooDeep, format!("nested deeper than {MAX_DEPTH} levels")));
    }
    let error = match visit(text, names) {
        Ok(record) => return Ok(then(&with_whole(record))),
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

fn visit<'a>(text: &'a str, names: &Names) -> serde_json::Result<Record<'a>> {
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
                Key::Wanted(slot) => {
                    self.record.set(Slot(slot.into()), Value::Json(map.next_value::<&RawValue>()?.get()))
                }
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

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const RECORD: &str = r#" {"task": "a\"\u00e9\\é b/\/ and some more", "x": [1, -0.5e+3, {"cores": null}, [], {}], "WALL_S":10,
        "data": {"ok": true, "a long name that is not wanted": false, "cores": [0]}, "task":"t"} "#;

    #[test]
    fn real_records_take_the_fast_lane() {
        let documents = [RECORD, include_str!("../../../tests/samples/spider-wmagent-pss-kill.json")];
        let names = Names::default();
        for text in include_str!("../../../tests/samples/condor_history.jsonl").lines().chain(documents) {
            assert_eq!(skim::record(text, &names), Some(visit(text, &names).unwrap()));
        }
    }

    #[test]
    fn what_earlier_records_taught_the_fast_lane_changes_no_result() {
        let (usual, mut wider) = (Names::default(), Names::default());
        wider.add("x");
        let long_name = "n".repeat(60);
        let many_names: String = (0..9000).map(|number| format!(r#""a{number}":1,"#)).collect();
        let texts = [
            r#"{"x": 1,"task":"a"}"#.to_owned(),
            r#"{"x":   2,"task":  "b"}"#.to_owned(),
            r#"{"x": 1{"x": 1}"#.to_owned(),
            r#","task":"a"}"#.to_owned(),
            format!(r#"{{"{long_name}":1,"task":"a"}}"#),
            format!(r#"{{{many_names}"task":"a"}}"#),
        ];
        for (first, second) in texts.iter().flat_map(|first| texts.iter().map(move |second| (first, second))) {
            for (text, names) in [(first, &usual), (second, &usual), (second, &wider)] {
                assert_eq!(skim::record(text, names), visit(text, names).ok());
            }
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 5000, ..crate::testing::seeded() })]

        #[test]
        fn whatever_the_fast_lane_accepts_serde_json_reads_the_same(
            edits in prop::collection::vec((0..RECORD.len(), 0..3_usize, r#"[\[\]{}",:\\ \n\x00\x1f0-1.eEu+tné-]{0,2}"#), 1..3),
        ) {
            static NAMES: std::sync::LazyLock<Names> = std::sync::LazyLock::new(Names::default);
            let mut text = RECORD.to_owned();
            for (at, num_removed, inserted) in edits {
                text.replace_range(text.floor_char_boundary(at)..text.floor_char_boundary(at + num_removed), &inserted);
            }
            prop_assert!(skim::record(RECORD, &NAMES).is_some());
            if let Some(fast) = skim::record(&text, &NAMES) {
                prop_assert_eq!(Some(fast), visit(&text, &NAMES).ok());
            }
        }
    }
}
