//! The words of the language: numbers, strings, names, and the space between them.

use winnow::ascii::{digit1, multispace0};
use winnow::combinator::{alt, opt, repeat};
use winnow::error::EmptyError;
use winnow::prelude::*;
use winnow::token::{any, one_of, take_till, take_until, take_while};

use super::Value;

/// How strings are quoted. Nothing else differs between the two.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syntax {
    /// Of command lines, submit files, configuration and `-long` output. Only `\"` is an escape.
    Old,
    /// Of the text inside `"\/Expr(...)\/"` in `-json` output, and of the argument of `eval`. It has C's escapes.
    New,
}

pub type Parsed<T> = Result<T, EmptyError>;

/// C's `isspace`, which unlike Rust's includes the vertical tab.
pub fn is_space(character: char) -> bool {
    character.is_ascii_whitespace() || character == '\x0b'
}

/// Any white space and comments.
pub fn space(text: &mut &str) -> Parsed<()> {
    let line_comment = ("//", take_till(0.., '\n')).void();
    let block_comment = ("/*", take_until(0.., "*/"), "*/").void();
    repeat(0.., alt((take_while(1.., is_space).void(), line_comment, block_comment))).parse_next(text)
}

/// A name or a keyword, as it is spelled.
pub fn word<'t>(text: &mut &'t str) -> Parsed<&'t str> {
    let first = one_of(('a'..='z', 'A'..='Z', '_'));
    (first, take_while(0.., ('a'..='z', 'A'..='Z', '0'..='9', '_'))).take().parse_next(text)
}

/// The value of `true`, `false`, `undefined` or `error`.
pub fn constant(word: &str) -> Option<Value> {
    let constants = [
        ("true", Value::Bool(true)),
        ("false", Value::Bool(false)),
        ("undefined", Value::Undefined),
        ("error", Value::Error),
    ];
    constants.into_iter().find(|(name, _)| word.eq_ignore_ascii_case(name)).map(|(_, value)| value)
}

/// `?:`, which may have a space in the middle.
pub fn short_conditional(text: &mut &str) -> Parsed<()> {
    ('?', multispace0, ':').void().parse_next(text)
}

pub fn number_or_string(text: &mut &str, syntax: Syntax) -> Parsed<Value> {
    let string = |text: &mut &str| quoted(text, '"', syntax).map(|bytes| Value::from_bytes(&bytes));
    alt((string, number)).parse_next(text)
}

/// Such as `e-3`.
pub fn exponent(text: &mut &str) -> Parsed<()> {
    (one_of(['e', 'E']), opt(one_of(['+', '-'])), digit1).void().parse_next(text)
}

/// With its minus sign. HTCondor refuses `1.`, `010` and `0x10`.
pub fn number(text: &mut &str) -> Parsed<Value> {
    let digits = alt(((digit1, opt(('.', digit1))).void(), ('.', digit1).void()));
    let spelling = (opt('-'), digits, opt(exponent)).take().parse_next(text)?;
    if spelling.contains(['.', 'e', 'E']) {
        return spelling.parse().map(Value::Real).map_err(|_| EmptyError);
    }
    let magnitude = spelling.trim_start_matches('-');
    let has_leading_zero = magnitude.len() > 1 && magnitude.starts_with('0');
    if has_leading_zero || text.starts_with('.') {
        return Err(EmptyError);
    }
    Ok(spelling.parse().map_or(Value::Unknown, Value::Integer))
}

/// The bytes between two `quote`s: a string in double quotes, or a name in single ones.
pub fn quoted(text: &mut &str, quote: char, syntax: Syntax) -> Parsed<Vec<u8>> {
    one_of(quote).parse_next(text)?;
    match syntax {
        Syntax::Old => rest_of_old_string(text, quote),
        Syntax::New => rest_of_new_string(text, quote),
    }
}

fn rest_of_old_string(text: &mut &str, mut quote: char) -> Parsed<Vec<u8>> {
    let mut bytes = Vec::new();
    loop {
        let part = take_till(0.., [quote, '\0']).parse_next(text)?;
        quote.parse_next(text)?;
        // At the end of a line, `\"` is a backslash and the closing quote, as in "C:\".
        let ends_line = text.is_empty() || text.starts_with('\n');
        let Some(before_escape) = part.strip_suffix('\\').filter(|_| !ends_line) else {
            bytes.extend(part.bytes());
            return Ok(bytes);
        };
        bytes.extend(before_escape.bytes());
        bytes.push(quote as u8);
    }
}

fn rest_of_new_string(text: &mut &str, mut quote: char) -> Parsed<Vec<u8>> {
    let mut spelling = String::new();
    loop {
        let piece = alt((take_till(1.., [quote, '\\', '\0']).void(), ('\\', any).void()));
        spelling += repeat::<_, _, (), _, _>(0.., piece).take().parse_next(text)?;
        quote.parse_next(text)?;
        // Strings side by side are one string. They are joined before their escapes are read.
        if opt((multispace0, quote)).parse_next(text)?.is_none() {
            return unescaped(&spelling);
        }
    }
}

fn unescaped(mut spelling: &str) -> Parsed<Vec<u8>> {
    let mut bytes = Vec::new();
    while let Some((plain, after_backslash)) = spelling.split_once('\\') {
        bytes.extend(plain.bytes());
        spelling = after_backslash;
        push_escaped(&mut spelling, &mut bytes)?;
    }
    bytes.extend(spelling.bytes());
    Ok(bytes)
}

/// Reads what follows a backslash.
fn push_escaped(text: &mut &str, bytes: &mut Vec<u8>) -> Parsed<()> {
    let max_digits = if text.starts_with(['0', '1', '2', '3']) { 3 } else { 2 };
    if let Some(octal) = opt(take_while(1..=max_digits, '0'..='7')).parse_next(text)? {
        bytes.push(u8::from_str_radix(octal, 8).ok().filter(|byte| *byte != 0).ok_or(EmptyError)?);
        return Ok(());
    }
    let character = match any.parse_next(text)? {
        '\0' => return Err(EmptyError),
        'a' => '\x07',
        'b' => '\x08',
        'f' => '\x0c',
        'n' => '\n',
        'r' => '\r',
        't' => '\t',
        'v' => '\x0b',
        other => other,
    };
    bytes.extend(character.encode_utf8(&mut [0; 4]).bytes());
    Ok(())
}
