//! A job's or a slot's attributes, as ClassAd text and as expressions.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use anyhow::Result;
use serde_json::value::RawValue;

use crate::classad::{Attributes, Expression, Lookup, Syntax, Value};
use crate::records::sources::time_requests::TimeRequest;

/// Longer than any request; short enough that an edit fits on a command line.
const MAX_VALUE_BYTES: usize = 2048;

/// Names ignore case. An attribute that is `undefined` is absent.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Ad(BTreeMap<String, Arc<Attribute>>);

struct Attribute {
    text: String,
    syntax: Syntax,
    /// Most attributes are never evaluated. `None` for one that cannot be parsed.
    expression: OnceLock<Option<Expression>>,
}

impl PartialEq for Attribute {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl Eq for Attribute {}

impl std::fmt::Debug for Attribute {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.text)
    }
}

impl Ad {
    /// One ad, as HTCondor's tools write it with `-json`.
    pub fn from_json(json: &str) -> Result<Self> {
        let values: BTreeMap<String, &RawValue> = serde_json::from_str(json)?;
        let mut ad = Self::default();
        for (name, value) in values.into_iter().filter(|(_, value)| value.get() != "null") {
            let attribute = match plain_string(value.get()) {
                Some(text) => {
                    let literal = Expression::literal(Value::String(text.as_str().into()));
                    Attribute { text: quote(&text), syntax: Syntax::Old, expression: Some(literal).into() }
                }
                None => Attribute { text: new_syntax(value, 0)?, syntax: Syntax::New, expression: OnceLock::new() },
            };
            ad.0.insert(name.to_ascii_lowercase(), attribute.into());
        }
        Ok(ad)
    }

    /// One ad in the long form, as names with their texts.
    pub fn from_assignments<'t>(assignments: impl Iterator<Item = (&'t str, &'t str)>) -> Self {
        let mut ad = Self::default();
        for (name, text) in assignments {
            ad.set(name, Some(text.to_owned()).filter(|text| !text.eq_ignore_ascii_case("undefined")));
        }
        ad
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.attribute(name).map(|attribute| attribute.text.as_str())
    }

    /// `text` is in the old syntax, which command lines use.
    pub fn set(&mut self, name: &str, text: Option<String>) {
        match text {
            Some(text) => {
                let attribute = Attribute { text, syntax: Syntax::Old, expression: OnceLock::new() };
                self.0.insert(name.to_ascii_lowercase(), attribute.into())
            }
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

    /// A counter, which is absent until it first counts.
    pub fn count(&self, name: &str) -> u32 {
        self.amount(name).unwrap_or(0)
    }

    /// A literal string, without its quotes.
    pub fn string(&self, name: &str) -> Option<&str> {
        self.expression(name)?.as_literal()?.as_str()
    }

    /// A literal time request.
    pub fn minutes(&self, time: &TimeRequest) -> Option<f64> {
        time.unit.to_minutes(self.get(&time.attribute)?.trim_matches('"'))
    }

    pub fn status(&self) -> u8 {
        self.count("JobStatus") as u8
    }

    pub fn is_true(&self, name: &str) -> bool {
        self.get(name) == Some("true")
    }

    /// Whether the expression in `name` itself names the attribute `other`.
    pub fn refers_to(&self, name: &str, other: &str) -> bool {
        let references = self.expression(name).map(|expression| expression.references().attributes);
        references.is_some_and(|references| references.iter().any(|found| found.name.eq_ignore_ascii_case(other)))
    }

    /// Whether the two ads have the same value for `name`, however each spells it.
    pub fn has_same(&self, other: &Self, name: &str) -> bool {
        self.get(name) == other.get(name)
            || self.expression(name).is_some_and(|own| Some(own) == other.expression(name))
    }

    /// `None` if it is absent, or cannot be parsed.
    pub fn expression(&self, name: &str) -> Option<&Expression> {
        let attribute = self.attribute(name)?;
        attribute.expression.get_or_init(|| Expression::parse(&attribute.text, attribute.syntax).ok()).as_ref()
    }

    /// In lower case.
    #[cfg(test)]
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    fn attribute(&self, name: &str) -> Option<&Attribute> {
        self.0.get(&name.to_ascii_lowercase()).map(Arc::as_ref)
    }
}

impl Attributes for Ad {
    fn lookup(&self, lower_case_name: &str) -> Lookup {
        if !self.0.contains_key(lower_case_name) {
            return Lookup::Absent;
        }
        self.expression(lower_case_name).cloned().map_or(Lookup::Unknown, Lookup::Found)
    }
}

/// `None` for any other JSON value, and for an expression.
fn plain_string(json: &str) -> Option<String> {
    let is_plain = json.starts_with('"') && !json.starts_with(r#""\/Expr("#);
    // Only half of a surrogate pair fails here.
    is_plain.then(|| serde_json::from_str(json).unwrap_or_else(|_| char::REPLACEMENT_CHARACTER.into()))
}

/// A JSON value as ClassAd text. What is nested deeper than any real ad's becomes text that cannot be parsed.
fn new_syntax(json: &RawValue, depth: usize) -> Result<String> {
    const MAX_DEPTH: usize = 8;
    let json = json.get();
    Ok(match json.as_bytes().first() {
        _ if depth > MAX_DEPTH => char::REPLACEMENT_CHARACTER.into(),
        Some(b'n') => "undefined".into(),
        Some(b'"') => match plain_string(json) {
            Some(text) => quote(&text.replace('\\', "\\\\")),
            None => {
                let text: String = serde_json::from_str(json)?;
                text.trim_start_matches("/Expr(").strip_suffix(")/").unwrap_or(&text).to_owned()
            }
        },
        Some(b'[') => {
            let members: Vec<&RawValue> = serde_json::from_str(json)?;
            let members: Result<Vec<String>> = members.iter().map(|member| new_syntax(member, depth + 1)).collect();
            format!("{{{}}}", members?.join(", "))
        }
        Some(b'{') => {
            let members: BTreeMap<String, &RawValue> = serde_json::from_str(json)?;
            let assignment =
                |(name, value): (&String, &&RawValue)| Ok(format!("{name} = {}", new_syntax(value, depth + 1)?));
            format!("[{}]", members.iter().map(assignment).collect::<Result<Vec<_>>>()?.join("; "))
        }
        _ => json.to_owned(),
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

/// The whole numbers in a string that is no expression, such as the body of a retry.
pub fn numbers_in(text: &str) -> impl Iterator<Item = u32> {
    text.split(|c: char| !c.is_ascii_alphanumeric()).filter_map(|word| word.parse().ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strings_expressions_lists_and_nested_ads_are_told_apart() {
        let json = r#"{"A": "\/Expr(B * 4)\/", "B": "/Expr(1)/", "C": null, "D": 2.5, "E": [1, "x"], "F": {"G": 2}}"#;
        let ad = Ad::from_json(json).unwrap();
        assert_eq!([ad.get("a"), ad.get("b"), ad.get("c")], [Some("B * 4"), Some("\"/Expr(1)/\""), None]);
        assert_eq!([ad.amount("A"), ad.amount("D")], [None, Some(3)]);
        assert_eq!([ad.get("E"), ad.get("F")], [Some("{1, \"x\"}"), Some("[G = 2]")]);
        assert!(ad.refers_to("A", "b") && !ad.refers_to("B", "Expr"));
    }
}
