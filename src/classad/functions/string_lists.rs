//! Lists that are written as one string, such as "T1_US_FNAL, T2_CH_CERN". A last argument may give the delimiters.

use std::collections::BTreeSet;

use super::super::tokens::is_space;
use super::conversions::{leading_real, truncated};
use super::{Value, all_strings, error_or_undefined};

pub const DEFAULT_DELIMITERS: &str = ", ";
/// The default of the functions that test membership.
const MEMBER_DELIMITERS: &str = ", \t\r\n";
/// Each is compared with every byte of the list.
const MAX_DELIMITERS: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Case {
    Matters,
    Ignored,
}

/// HTCondor splits at bytes, which could cut a character in two.
pub fn are_usable_delimiters(delimiters: &str) -> bool {
    delimiters.is_ascii() && delimiters.len() <= MAX_DELIMITERS
}

/// Without the space around each, and without empty ones. `None` if unknown.
pub fn items<'t>(list: &'t str, delimiters: &str) -> Option<Vec<&'t str>> {
    let items = list.split(|character| delimiters.contains(character)).map(|item| item.trim_matches(is_space));
    are_usable_delimiters(delimiters).then(|| items.filter(|item| !item.is_empty()).collect())
}

pub fn of_items(arguments: &[Value], function: fn(&[&str]) -> Value) -> Value {
    let (list, delimiters) = match all_strings(arguments).as_deref() {
        Some(&[list]) => (list, DEFAULT_DELIMITERS),
        Some(&[list, delimiters]) => (list, delimiters),
        _ => return Value::Error,
    };
    items(list, delimiters).map_or(Value::Unknown, |items| function(&items))
}

pub fn sum(items: &[&str]) -> Value {
    summary(items, Value::Real(0.0), |numbers| Some(total(numbers)))
}

pub fn average(items: &[&str]) -> Value {
    summary(items, Value::Real(0.0), |numbers| Some(total(numbers) / numbers.len() as f64))
}

pub fn min(items: &[&str]) -> Value {
    summary(items, Value::Undefined, |numbers| numbers.iter().copied().reduce(f64::min))
}

pub fn max(items: &[&str]) -> Value {
    // HTCondor starts its search at the smallest positive float, and answers that if nothing is larger.
    let is_found = |max: &f64| *max > f64::from(f32::MIN_POSITIVE);
    summary(items, Value::Undefined, |numbers| numbers.iter().copied().reduce(f64::max).filter(is_found))
}

fn total(numbers: &[f64]) -> f64 {
    numbers.iter().fold(0.0, |total, number| total + number)
}

/// The result is an integer if every item is written as one, so the average of "1,2" is 1.
fn summary(items: &[&str], if_empty: Value, summarize: impl Fn(&[f64]) -> Option<f64>) -> Value {
    if items.is_empty() {
        return if_empty;
    }
    let mut numbers = Vec::new();
    for item in items {
        match leading_real(item) {
            // C libraries differ on an item that only starts as a number, such as "1e".
            Value::Real(number) if item.parse() == Ok(number) && number.abs() < f64::from(f32::MAX) => {
                numbers.push(number)
            }
            Value::Error => return Value::Error,
            _ => return Value::Unknown,
        }
    }
    let are_integers = items.iter().all(|item| item.bytes().all(|byte| matches!(byte, b'+' | b'-' | b'0'..=b'9')));
    summarize(&numbers).map_or(Value::Unknown, if are_integers { truncated } else { Value::Real })
}

pub fn member(arguments: &[Value], case: Case) -> Value {
    test_against_list(arguments, case, |item, list, delimiters| Some(items(list, delimiters)?.contains(&item)))
}

pub fn subset(arguments: &[Value], case: Case) -> Value {
    test_against_list(arguments, case, |subset, list, delimiters| {
        let known = BTreeSet::from_iter(items(list, delimiters)?);
        let wanted = items(subset, delimiters)?;
        // "" is a subset of every list, but "," is a subset of none.
        Some(subset.is_empty() || (!wanted.is_empty() && wanted.iter().all(|item| known.contains(item))))
    })
}

/// One undefined string counts as empty. Two make the result undefined.
fn test_against_list(arguments: &[Value], case: Case, test: fn(&str, &str, &str) -> Option<bool>) -> Value {
    let are_texts = arguments.iter().all(|argument| matches!(argument, Value::String(_) | Value::Undefined));
    if !are_texts || !(2..=3).contains(&arguments.len()) {
        return Value::Error;
    }
    if let [Value::Undefined, Value::Undefined, ..] = arguments {
        return Value::Undefined;
    }
    let [left, list] = [0, 1].map(|index| arguments[index].as_str().unwrap_or_default());
    let delimiters = arguments.get(2).and_then(Value::as_str).unwrap_or(MEMBER_DELIMITERS);
    let result = match case {
        Case::Matters => test(left, list, delimiters),
        // A delimiter keeps its case.
        Case::Ignored if delimiters.bytes().any(|byte| byte.is_ascii_alphabetic()) => None,
        Case::Ignored => test(&left.to_ascii_lowercase(), &list.to_ascii_lowercase(), delimiters),
    };
    result.map_or(Value::Unknown, Value::Bool)
}

/// Unlike the others, it keeps the space around an item.
pub fn intersect(arguments: &[Value]) -> Value {
    if let (2..=3, Some(result)) = (arguments.len(), error_or_undefined(arguments)) {
        return result;
    }
    let (left, right, delimiters) = match all_strings(arguments).as_deref() {
        Some(&[left, right] | &[left, right, ""]) => (left, right, DEFAULT_DELIMITERS),
        Some(&[left, right, delimiters]) => (left, right, delimiters),
        _ => return Value::Error,
    };
    if !are_usable_delimiters(delimiters) {
        return Value::Unknown;
    }
    let is_delimiter = |character| delimiters.contains(character);
    let left = BTreeSet::from_iter(left.split(is_delimiter));
    Value::Bool(right.split(is_delimiter).any(|item| !item.is_empty() && left.contains(item)))
}
