//! A queued job's attributes as ClassAd text.

use std::collections::BTreeMap;

use anyhow::Result;
use serde_json::value::RawValue;

use crate::records::sources::time_requests::TimeRequest;

/// Longer than any request; short enough that an edit fits on a command line.
const MAX_VALUE_BYTES: usize = 2048;

#[derive(Clone, Debug)]
pub struct Assignment {
    pub name: String,
    /// In ClassAd syntax.
    pub text: String,
}

/// Names ignore case. An attribute that is `undefined` is absent.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Ad(BTreeMap<String, String>);

impl Ad {
    pub fn from_json(json: &str) -> Result<Self> {
        let values: BTreeMap<String, &RawValue> = serde_json::from_str(json)?;
        let mut ad = Self::default();
        for (name, value) in values {
            ad.set(&name, classad_text(value.get())?);
        }
        Ok(ad)
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(&name.to_ascii_lowercase()).map(String::as_str)
    }

    pub fn set(&mut self, name: &str, text: Option<String>) {
        match text {
            Some(text) => self.0.insert(name.to_ascii_lowercase(), text),
            None => self.0.remove(&name.to_ascii_lowercase()),
        };
    }

    /// `None` for anything but a literal number.
    pub fn number(&self, name: &str) -> Option<f64> {
        self.get(name)?.parse().ok().filter(|number: &f64| number.is_finite())
    }

    /// A positive literal, rounded up.
    pub fn amount(&self, name: &str) -> Option<u32> {
        self.number(name).filter(|number| *number > 0.0).map(|number| number.ceil() as u32)
    }

    /// A literal string, without its quotes.
    pub fn string(&self, name: &str) -> Option<&str> {
        self.get(name)?.strip_prefix('"')?.strip_suffix('"')
    }

    /// A literal time request.
    pub fn minutes(&self, time: &TimeRequest) -> Option<f64> {
        time.unit.to_minutes(self.get(&time.attribute)?.trim_matches('"'))
    }

    pub fn status(&self) -> u8 {
        self.number("JobStatus").unwrap_or(0.0) as u8
    }

    /// In lower case.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    pub fn is_true(&self, name: &str) -> bool {
        self.get(name) == Some("true")
    }

    pub fn mentions(&self, name: &str, other: &str) -> bool {
        self.get(name).is_some_and(|text| words(text).any(|word| word.eq_ignore_ascii_case(other)))
    }
}

fn classad_text(json: &str) -> Result<Option<String>> {
    Ok(match json.as_bytes().first() {
        Some(b'n') => None,
        Some(b'"') => {
            let text: String = serde_json::from_str(json).unwrap_or_else(|_| json.to_owned());
            let expression = text.strip_prefix("/Expr(").and_then(|rest| rest.strip_suffix(")/"));
            Some(expression.filter(|_| json.starts_with(r#""\/"#)).map_or_else(|| quote(&text), str::to_owned))
        }
        // Lists and nested ads are only searched, never written back: the line break sees to that.
        Some(b'[' | b'{') => Some(format!("{json}\n")),
        Some(_) => Some(json.to_owned()),
        None => anyhow::bail!("an empty value"),
    })
}

/// A string in the old ClassAd syntax, which command lines use.
pub fn quote(text: &str) -> String {
    format!("\"{}\"", text.replace('"', "\\\""))
}

/// Whether the text means the same in both ClassAd syntaxes and stays whole inside a constraint.
pub fn is_portable(text: &str) -> bool {
    text.len() <= MAX_VALUE_BYTES && !text.contains(['\\', '\n', '\r', '\0', char::REPLACEMENT_CHARACTER])
}

/// The names and numbers in an expression, without those of functions. Strings are searched too,
/// because `eval` can run them.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    let is_separator = |c: char| !c.is_ascii_alphanumeric() && c != '_';
    text.split_inclusive(is_separator)
        .filter(|piece| !piece.ends_with('('))
        .map(move |piece| piece.trim_end_matches(is_separator))
        .filter(|word| !word.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strings_and_expressions_are_told_apart() {
        let ad = Ad::from_json(r#"{"A": "\/Expr(B * 4)\/", "B": "/Expr(1)/", "C": null, "D": 2.5}"#).unwrap();
        assert_eq!([ad.get("a"), ad.get("b"), ad.get("c")], [Some("B * 4"), Some("\"/Expr(1)/\""), None]);
        assert_eq!([ad.amount("A"), ad.amount("D")], [None, Some(3)]);
    }
}
