//! `bool`, `int`, `real` and `string`.

use winnow::ascii::{Caseless, digit0, digit1};
use winnow::combinator::{alt, opt};
use winnow::prelude::*;
use winnow::token::one_of;

use super::super::tokens::{self, Parsed};
use super::Value;

pub fn to_bool(value: &Value) -> Value {
    match value {
        Value::String(text) if text.eq_ignore_ascii_case("true") => Value::Bool(true),
        Value::String(text) if text.eq_ignore_ascii_case("false") => Value::Bool(false),
        Value::String(_) | Value::Undefined => Value::Undefined,
        Value::Error | Value::List(_) | Value::Record(_) => Value::Error,
        _ => value.is_true().map_or(Value::Unknown, Value::Bool),
    }
}

pub fn to_integer(value: &Value) -> Value {
    match (value, to_real(value)) {
        (Value::Integer(_), _) => value.clone(),
        (_, Value::Real(real)) => truncated(real),
        (_, no_number) => no_number,
    }
}

/// Rounds toward zero. Unknown if no integer is that large.
pub fn truncated(real: f64) -> Value {
    if real.abs() < i64::MAX as f64 { Value::Integer(real as i64) } else { Value::Unknown }
}

pub fn to_real(value: &Value) -> Value {
    match value {
        Value::Bool(truth) => Value::Real(f64::from(*truth)),
        Value::Integer(integer) => Value::Real(*integer as f64),
        Value::String(text) => leading_real(text),
        Value::List(_) | Value::Record(_) => Value::Error,
        Value::Unknown | Value::Undefined | Value::Error | Value::Real(_) => value.clone(),
    }
}

/// As C's `strtod` reads it: "2.5 GB" is 2.5. Hexadecimal is unknown.
pub fn leading_real(text: &str) -> Value {
    let mut rest = text.trim_start_matches(tokens::is_space);
    match decimal(&mut rest) {
        Ok("0" | "+0" | "-0") if rest.starts_with(['x', 'X']) => Value::Unknown,
        Ok(spelling) => spelling.parse().map_or(Value::Unknown, Value::Real),
        Err(_) => Value::Error,
    }
}

fn decimal<'t>(text: &mut &'t str) -> Parsed<&'t str> {
    let digits = alt(((digit1, opt(('.', digit0))).void(), ('.', digit1).void()));
    let magnitude = alt(((digits, opt(tokens::exponent)).void(), Caseless("inf").void(), Caseless("nan").void()));
    (opt(one_of(['+', '-'])), magnitude).take().parse_next(text)
}

/// The text of a list or an ad is unknown: HTCondor prints their expressions, not their values.
pub fn to_string(value: &Value) -> Value {
    match value {
        Value::Bool(truth) => Value::string(&truth.to_string()),
        Value::Integer(integer) => Value::string(&integer.to_string()),
        Value::Real(real) if real.is_finite() => Value::string(&scientific(*real)),
        Value::Real(_) | Value::List(_) | Value::Record(_) => Value::Unknown,
        Value::Unknown | Value::Undefined | Value::Error | Value::String(_) => value.clone(),
    }
}

/// 2.5 is `2.500000000000000E+00`, but zero is `0.0`.
fn scientific(real: f64) -> String {
    if real == 0.0 {
        return format!("{real:.1}");
    }
    let text = format!("{real:.15E}");
    let (digits, exponent) = text.split_once('E').expect("a finite number is printed with an exponent");
    let (sign, exponent) = exponent.strip_prefix('-').map_or(('+', exponent), |magnitude| ('-', magnitude));
    format!("{digits}E{sign}{exponent:0>2}")
}
