//! Functions that take a regular expression. A last argument may give its options.

use regex_lite::{Captures, Regex};

use super::string_lists::{DEFAULT_DELIMITERS, items};
use super::{MAX_STRING_BYTES, Value, all_strings, error_or_undefined, pcre};

/// Replacing every match can take time in the square of the length.
const MAX_BYTES_TO_REPLACE_IN: usize = 4096;

fn matches(regex: &Regex, text: &str) -> Value {
    pcre::widened(text).map_or(Value::Unknown, |text| Value::Bool(regex.is_match(&text)))
}

pub fn regexp(arguments: &[Value]) -> Value {
    if let (2..=3, Some(result)) = (arguments.len(), error_or_undefined(arguments)) {
        return result;
    }
    let (pattern, text, options) = match all_strings(arguments).as_deref() {
        Some(&[pattern, text]) => (pattern, text, ""),
        Some(&[pattern, text, options]) => (pattern, text, options),
        _ => return Value::Error,
    };
    pcre::compile(pattern, options).map_or(Value::Unknown, |regex| matches(&regex, text))
}

pub fn regexp_member(arguments: &[Value]) -> Value {
    if let (2..=3, Some(result)) = (arguments.len(), error_or_undefined(arguments)) {
        return result;
    }
    let (pattern, members, options) = match arguments {
        [Value::String(pattern), Value::List(members)] => (pattern, members, ""),
        [Value::String(pattern), Value::List(members), Value::String(options)] => (pattern, members, &**options),
        _ => return Value::Error,
    };
    let Some(regex) = pcre::compile(pattern, options) else { return Value::Unknown };
    let mut without_match = Value::Bool(false);
    for member in members.iter() {
        match member {
            Value::String(text) => match matches(&regex, text) {
                Value::Bool(false) => {}
                true_or_unknown => return true_or_unknown,
            },
            Value::Undefined => without_match = Value::Undefined,
            Value::Unknown => return Value::Unknown,
            _ => return Value::Error,
        }
    }
    without_match
}

/// Its options may be in upper case too. An empty list gives undefined.
pub fn string_list_regexp_member(arguments: &[Value]) -> Value {
    let (pattern, list, delimiters, options) = match all_strings(arguments).as_deref() {
        Some(&[pattern, list]) => (pattern, list, DEFAULT_DELIMITERS, ""),
        Some(&[pattern, list, delimiters]) => (pattern, list, delimiters, ""),
        Some(&[pattern, list, delimiters, options]) => (pattern, list, delimiters, options),
        _ => return Value::Error,
    };
    match (pcre::compile(pattern, &options.to_ascii_lowercase()), items(list, delimiters)) {
        (Some(_), Some(items)) if items.is_empty() => Value::Undefined,
        // An item never ends in a newline, so each match is known.
        (Some(regex), Some(items)) => Value::Bool(items.iter().any(|item| matches(&regex, item) == Value::Bool(true))),
        _ => Value::Unknown,
    }
}

/// The option `f` keeps the text around the matches, and `g` takes every match.
pub fn substitute(arguments: &[Value], implied_options: &str) -> Value {
    if let (3..=4, Some(result)) = (arguments.len(), error_or_undefined(arguments)) {
        return result;
    }
    let (pattern, text, template, options) = match all_strings(arguments).as_deref() {
        Some(&[pattern, text, template]) => (pattern, text, template, implied_options.to_owned()),
        Some(&[pattern, text, template, options]) => (pattern, text, template, format!("{options}{implied_options}")),
        _ => return Value::Error,
    };
    // The libraries can differ in what a repeated group captures.
    let repeats_a_group = [")*", ")+", "){"].iter().any(|ending| pattern.contains(ending));
    if repeats_a_group || text.len() > MAX_BYTES_TO_REPLACE_IN {
        return Value::Unknown;
    }
    let (Some(regex), Some(text)) = (pcre::compile(pattern, &options), pcre::widened(text)) else {
        return Value::Unknown;
    };
    let (keeps_rest, takes_all) = (options.contains('f'), options.contains('g'));
    let mut output = Vec::new();
    let mut end_of_last = 0;
    for captures in regex.captures_iter(&text).take(if takes_all { usize::MAX } else { 1 }) {
        let whole = captures.get(0).expect("group 0 is the match");
        // After an empty match, the libraries go on from different places. `regex-lite` skips one right after a match.
        let is_empty_at = |start| regex.find_at(&text, start).is_some_and(|found| found.is_empty());
        if takes_all && (whole.is_empty() || is_empty_at(whole.end())) {
            return Value::Unknown;
        }
        if keeps_rest {
            output.extend(pcre::narrowed(&text[end_of_last..whole.start()]));
        }
        if let Err(result) = expand(template, &captures, &mut output) {
            return result;
        }
        end_of_last = whole.end();
    }
    if keeps_rest {
        output.extend(pcre::narrowed(&text[end_of_last..]));
    }
    Value::from_bytes(&output)
}

/// Appends the template, with the text of a group for each of `\0` to `\9`. A failure is the function's result.
fn expand(template: &str, captures: &Captures, output: &mut Vec<u8>) -> Result<(), Value> {
    let last_matched_group = (0..captures.len()).rfind(|group| captures.get(*group).is_some()).unwrap_or(0);
    let mut bytes = template.bytes().peekable();
    while let Some(byte) = bytes.next() {
        match bytes.next_if(|next| byte == b'\\' && next.is_ascii_digit()).map(|digit| usize::from(digit - b'0')) {
            Some(group) if group > last_matched_group => return Err(Value::Error),
            Some(group) => output.extend(pcre::narrowed(captures.get(group).map_or("", |found| found.as_str()))),
            None => output.push(byte),
        }
        if output.len() > MAX_STRING_BYTES {
            return Err(Value::Unknown);
        }
    }
    Ok(())
}
