//! The wanted attributes of one record, still as text. A value is interpreted only when it is
//! asked for, so that a bad one costs nothing but itself.

use std::borrow::Cow;

use super::attr::{Names, Slot};
use super::sources::converted::ConvertedJob;
use super::syntax::classad::{self, Literal};

const EXPRESSION_START: &str = r#""\/Expr("#;
const EXPRESSION_END: &str = r#")\/""#;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value<'a> {
    Json(&'a str),
    ClassAd(&'a str),
    /// A table's cell. It means what a JSON string with this text would.
    Cell(&'a str),
    Job(&'a ConvertedJob),
}

impl<'a> Value<'a> {
    /// In the notation of its record. A whole job has none.
    pub fn as_written(self) -> &'a str {
        match self {
            Self::Json(text) | Self::ClassAd(text) | Self::Cell(text) => text,
            Self::Job(_) => "",
        }
    }

    pub fn literal(self) -> Literal<'a> {
        match self {
            Self::ClassAd(text) => classad::literal(text),
            Self::Cell(text) => text_or_expression(text.into()),
            Self::Job(job) => Literal::Expression(job.to_json().into()),
            Self::Json("null") => Literal::Undefined,
            Self::Json("true") => Literal::Bool(true),
            Self::Json("false") => Literal::Bool(false),
            Self::Json(raw) if let Some(expression) = plain_expression(raw) => Literal::Expression(expression.into()),
            Self::Json(raw) if raw.starts_with('"') => json_string(raw),
            Self::Json(raw) if raw.starts_with(['[', '{']) => Literal::Expression(raw.into()),
            Self::Json(raw) => Literal::Number(raw),
        }
    }

    /// The first three arms only save time: nearly every value that is asked for a number has one of those forms.
    fn number(self) -> Option<f64> {
        match self {
            Self::Json(raw) | Self::Cell(raw) | Self::ClassAd(raw) if let Ok(whole) = raw.parse::<u32>() => {
                Some(whole.into())
            }
            Self::Json(raw) if raw.starts_with(|first: char| first.is_ascii_digit()) => raw.parse().ok(),
            Self::Json(raw) if raw.starts_with(EXPRESSION_START) && raw.ends_with(EXPRESSION_END) => None,
            _ => {
                let text = self.text()?;
                let text = text.trim();
                text.parse().ok().or_else(|| (!is_blank(text)).then_some(f64::NAN))
            }
        }
    }

    /// Whether it is anything but `undefined` or `null`.
    pub fn is_defined(self) -> bool {
        match self {
            Self::Json(raw) => raw != "null",
            other => other.literal() != Literal::Undefined,
        }
    }

    fn text(self) -> Option<Cow<'a, str>> {
        match self.literal() {
            Literal::Text(text) if !text.is_empty() => Some(text),
            Literal::Number(text) => Some(text.into()),
            _ => None,
        }
    }
}

/// An expression as HTCondor writes it in JSON, if it holds no escape of its own.
fn plain_expression(raw: &str) -> Option<&str> {
    raw.strip_prefix(EXPRESSION_START)?.strip_suffix(EXPRESSION_END).filter(|text| !text.contains('\\'))
}

fn json_string(raw: &str) -> Literal<'_> {
    let text: Cow<str> = if raw.contains('\\') {
        // Only half of a surrogate pair fails here. The mark is what any other bad text becomes.
        serde_json::from_str::<String>(raw).unwrap_or_else(|_| "\u{fffd}".into()).into()
    } else {
        raw[1..raw.len() - 1].into()
    };
    text_or_expression(text)
}

fn text_or_expression(text: Cow<'_, str>) -> Literal<'_> {
    match text.strip_prefix("/Expr(").and_then(|rest| rest.strip_suffix(")/")) {
        Some(expression) => Literal::Expression(expression.to_owned().into()),
        None => Literal::Text(text),
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Record<'a> {
    values: Vec<Option<Value<'a>>>,
    /// The text of a JSON object or a job ad, with the attributes that are not wanted too.
    pub whole: Option<Value<'a>>,
}

impl<'a> Record<'a> {
    pub fn new(names: &Names) -> Self {
        Self { values: vec![None; names.iter().len()], whole: None }
    }

    /// Of a repeated attribute the last value counts, as in HTCondor.
    pub fn set(&mut self, slot: Slot, value: Value<'a>) {
        self.values[slot.0] = Some(value);
    }

    #[inline]
    pub fn value(&self, slot: impl Into<Slot>) -> Option<Value<'a>> {
        self.values[slot.into().0]
    }

    #[inline]
    pub fn has(&self, slot: impl Into<Slot>) -> bool {
        self.value(slot).is_some()
    }

    /// A string, or a number as it was written. Never empty.
    #[inline]
    pub fn text(&self, slot: impl Into<Slot>) -> Option<Cow<'a, str>> {
        self.value(slot)?.text()
    }

    /// `4`, `4.0` and `"4"` are equal. No value and an unevaluated expression give `None`; text
    /// that is not a number gives NaN, which no range check lets through.
    #[inline]
    pub fn number(&self, slot: impl Into<Slot>) -> Option<f64> {
        self.value(slot)?.number()
    }

    #[inline]
    pub fn finite(&self, slot: impl Into<Slot>) -> Option<f64> {
        self.number(slot).filter(|number| number.is_finite())
    }

    /// For the many attributes that hold 0 until they are known.
    pub fn nonzero(&self, slot: impl Into<Slot>) -> Option<f64> {
        self.number(slot).filter(|number| *number != 0.0)
    }

    /// `Err` if there is a value and it is neither true nor false.
    pub fn truth(&self, slot: impl Into<Slot>) -> Result<Option<bool>, ()> {
        let text = match self.value(slot).map(Value::literal) {
            None | Some(Literal::Undefined) => return Ok(None),
            Some(Literal::Bool(truth)) => return Ok(Some(truth)),
            Some(Literal::Expression(_)) => return Err(()),
            Some(Literal::Number(text)) => text.into(),
            Some(Literal::Text(text)) => text,
        };
        let text = text.trim();
        match text.parse::<f64>() {
            Ok(1.0) => Ok(Some(true)),
            Ok(0.0) => Ok(Some(false)),
            _ if is_one_of(text, &["true", "yes", "t", "y"]) => Ok(Some(true)),
            _ if is_one_of(text, &["false", "no", "f", "n"]) => Ok(Some(false)),
            _ if is_blank(text) => Ok(None),
            _ => Err(()),
        }
    }

    /// Whether it is one of these strings, in any case.
    pub fn is_any(&self, slot: impl Into<Slot>, words: &[&str]) -> bool {
        self.text(slot).is_some_and(|text| is_one_of(&text, words))
    }
}

pub fn is_one_of(text: &str, words: &[&str]) -> bool {
    words.iter().any(|word| word.eq_ignore_ascii_case(text))
}

/// The ways in which exports and spreadsheets write "no value".
pub fn is_blank(text: &str) -> bool {
    is_one_of(text, &["", "-", "na", "n/a", "#n/a", "null", "none", "undefined", "\\N"])
}
