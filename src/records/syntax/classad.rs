//! ClassAds in the long form: one `Name = value` a line, in the old ClassAd syntax.
//!
//! This file depends on nothing else in the crate, so that the fuzz target can include it.

use std::borrow::Cow;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Literal<'a> {
    Undefined,
    Bool(bool),
    /// As it was written.
    Number(&'a str),
    Text(Cow<'a, str>),
    /// Anything that would need evaluating, and lists and nested ads.
    Expression(Cow<'a, str>),
}

/// Splits a line into the attribute's name and the text of its value.
pub fn assignment(line: &str) -> Option<(&str, &str)> {
    let (name, value) = line.split_once('=')?;
    let name = name.trim();
    let is_name = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.'));
    is_name.then(|| (name, value.trim()))
}

pub fn literal(value: &str) -> Literal<'_> {
    let is = |word: &str| value.eq_ignore_ascii_case(word);
    let starts_as_number = value.starts_with(|c: char| c.is_ascii_digit() || "+-.".contains(c));
    if let Some(text) = string(value) {
        Literal::Text(text)
    } else if starts_as_number && value.parse::<f64>().is_ok() {
        Literal::Number(value)
    } else if is("true") || is("false") {
        Literal::Bool(is("true"))
    } else if is("undefined") || value.is_empty() {
        Literal::Undefined
    } else {
        Literal::Expression(value.into())
    }
}

/// In the old syntax `\"` is the only escape; any other backslash, a final one too, is itself.
fn string(value: &str) -> Option<Cow<'_, str>> {
    let inner = value.strip_prefix('"')?.strip_suffix('"')?;
    if !inner.contains('"') {
        return Some(inner.into());
    }
    let is_one_string = inner.match_indices('"').all(|(at, _)| inner[..at].ends_with('\\'));
    is_one_string.then(|| inner.replace("\\\"", "\"").into())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn expressions_are_never_mistaken_for_literals() {
        for value in [r#""a" + "b""#, "1 + 1", "Infinity", "nan", "{ 1,2 }", "[ A = 1 ]", "\""] {
            assert_eq!(literal(value), Literal::Expression(value.into()));
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn a_string_reads_back_as_it_was_written(
            name in "[A-Za-z_][A-Za-z0-9_]{0,20}",
            text in r#"[a-c\\"=$() é]{0,12}"#,
        ) {
            let line = format!("{name} = \"{}\"\r", text.replace('"', "\\\""));
            let (read_name, value) = assignment(&line).unwrap();
            prop_assert_eq!(read_name, name);
            prop_assert_eq!(literal(value), Literal::Text(text.into()));
        }

        #[test]
        fn a_number_keeps_its_value(number in proptest::num::f64::NORMAL, whole in any::<i64>()) {
            for text in [format!("{number:E}"), number.to_string(), whole.to_string()] {
                prop_assert_eq!(literal(&text), Literal::Number(&text));
            }
        }

        #[test]
        fn any_line_is_refused_or_split_at_its_first_equals_sign(line in "[a= \"\\\\é1]{0,10}") {
            if let Some((name, value)) = assignment(&line) {
                prop_assert!(!name.contains(['=', ' ']) && line.trim_end().ends_with(value));
                literal(value);
            }
        }
    }
}
