//! Functions of strings. Most take a number or a boolean for its text.

use super::super::tokens::is_space;
use super::conversions::to_string;
use super::string_lists::are_usable_delimiters;
use super::{MAX_STRING_BYTES, Value};

pub fn changed(value: &Value, change: fn(&str) -> String) -> Value {
    match to_string(value) {
        Value::String(text) => Value::string(&change(&text)),
        no_text => no_text,
    }
}

/// Calls `function` with the texts of the two arguments.
pub fn of_two(arguments: &[Value], function: impl Fn(&str, &str) -> Value) -> Value {
    let [left, right] = arguments else { return Value::Error };
    match (to_string(left), to_string(right)) {
        (Value::String(left), Value::String(right)) => function(&left, &right),
        (Value::Undefined, _) | (_, Value::Undefined) => Value::Undefined,
        (Value::Error, _) | (_, Value::Error) => Value::Error,
        _ => Value::Unknown,
    }
}

/// The first argument that is undefined or an error is the result.
pub fn strcat(arguments: &[Value]) -> Value {
    let mut joined = String::new();
    for argument in arguments {
        match to_string(argument) {
            Value::String(text) if joined.len() + text.len() <= MAX_STRING_BYTES => joined.push_str(&text),
            Value::String(_) => return Value::Unknown,
            no_text => return no_text,
        }
    }
    Value::string(&joined)
}

/// Undefined parts are left out. The result is undefined if there is nothing else.
pub fn join(arguments: &[Value]) -> Value {
    let (separator, parts) = match arguments {
        [] => return Value::string(""),
        [Value::List(members)] => (Value::string(""), &members[..]),
        [separator, Value::List(members)] => (to_string(separator), &members[..]),
        [separator, parts @ ..] => (to_string(separator), parts),
    };
    let mut has_undefined = separator == Value::Undefined;
    let separator = match &separator {
        Value::String(text) => text,
        Value::Undefined => "",
        _ => return separator,
    };
    let mut joined: Option<String> = None;
    for part in parts {
        match to_string(part) {
            Value::String(text) => {
                let joined = joined.get_or_insert_default();
                // Empty parts at the start get no separator.
                joined.extend([if joined.is_empty() { "" } else { separator }, &text]);
                if joined.len() > MAX_STRING_BYTES {
                    return Value::Unknown;
                }
            }
            Value::Undefined => has_undefined = true,
            no_text => return no_text,
        }
    }
    match joined {
        None if has_undefined => Value::Undefined,
        _ => Value::string(&joined.unwrap_or_default()),
    }
}

/// Counts bytes. A negative offset counts from the end, and a negative length leaves that many off the end.
pub fn substr(arguments: &[Value]) -> Value {
    let (text, offset, length) = match arguments {
        [_, _] | [_, _, _] if arguments.contains(&Value::Undefined) => return Value::Undefined,
        [Value::String(text), Value::Integer(offset)] => (text, *offset, text.len() as i64),
        [Value::String(text), Value::Integer(offset), Value::Integer(length)] => (text, *offset, *length),
        _ => return Value::Error,
    };
    // HTCondor keeps only the low 32 bits of each.
    if i32::try_from(offset).is_err() || i32::try_from(length).is_err() {
        return Value::Unknown;
    }
    let size = text.len() as i64;
    let start = if offset < 0 { size + offset } else { offset }.clamp(0, size);
    let end = if length < 0 { size + length } else { start + length }.clamp(start, size);
    Value::from_bytes(&text.as_bytes()[start as usize..end as usize])
}

/// An empty item is kept only where a delimiter repeats the last one that was not a space: "a,,b" has three items.
pub fn split(arguments: &[Value]) -> Value {
    let (mut rest, delimiters): (&str, &str) = match arguments {
        [Value::String(text)] => (text, ", \t"),
        [Value::String(text), Value::String(delimiters)] => (text, delimiters),
        _ => return Value::Error,
    };
    if !are_usable_delimiters(delimiters) {
        return Value::Unknown;
    }
    let mut items = Vec::new();
    let mut last_visible_delimiter = None;
    while let Some((index, delimiter)) = rest.char_indices().find(|(_, character)| delimiters.contains(*character)) {
        if index > 0 || last_visible_delimiter == Some(delimiter) {
            items.push(Value::string(&rest[..index]));
        }
        if !is_space(delimiter) {
            last_visible_delimiter = Some(delimiter);
        }
        rest = &rest[index + 1..];
    }
    if !rest.is_empty() {
        items.push(Value::string(rest));
    }
    Value::List(items.into())
}

/// The parts before and after the first `@`. `without_sign` makes them of a name that has none.
pub fn split_at_sign(arguments: &[Value], without_sign: fn(&str) -> (&str, &str)) -> Value {
    let [Value::String(name)] = arguments else { return Value::Error };
    let (before, after) = name.split_once('@').unwrap_or_else(|| without_sign(name));
    Value::List([Value::string(before), Value::string(after)].into())
}
