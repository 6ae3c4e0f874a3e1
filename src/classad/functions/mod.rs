//! The functions that need only the values of their arguments.
//!
//! No argument is unknown, though a member of a list may be. HTCondor's functions differ in what they make of an
//! undefined argument, and each of these does as its original does.

mod conversions;
mod lists;
mod numbers;
mod patterns;
mod pcre;
mod string_lists;
mod strings;
mod versions;

use std::cmp::Ordering;

pub use self::conversions::to_string;
use self::string_lists::Case;
use super::Value;
use super::operators::{BinaryOperator, Comparison, compare_ignoring_case};

/// A longer string that a function would build is unknown.
const MAX_STRING_BYTES: usize = 64 * 1024;

pub type Function = fn(&[Value]) -> Value;

pub enum Cost {
    Plain,
    /// It compiles and runs a regular expression.
    Pattern,
}

/// `None` for one that we lack. That is not an error, since a pool may add functions of its own.
pub fn named(lower_case_name: &str) -> Option<(Function, Cost)> {
    let plain = plain_function(lower_case_name).map(|function| (function, Cost::Plain));
    plain.or_else(|| pattern_function(lower_case_name).map(|function| (function, Cost::Pattern)))
}

pub fn reads_clock(lower_case_name: &str, num_arguments: usize) -> bool {
    match lower_case_name {
        "time" | "currenttime" | "daytime" | "timezoneoffset" => true,
        "abstime" | "formattime" => num_arguments == 0,
        _ => false,
    }
}

fn plain_function(name: &str) -> Option<Function> {
    Some(match name {
        "isundefined" => |args| of_one(args, |value| Value::Bool(matches!(value, Value::Undefined))),
        "iserror" => |args| of_one(args, |value| Value::Bool(matches!(value, Value::Error))),
        "isboolean" => |args| of_one(args, |value| Value::Bool(matches!(value, Value::Bool(_)))),
        "isinteger" => |args| of_one(args, |value| Value::Bool(matches!(value, Value::Integer(_)))),
        "isreal" => |args| of_one(args, |value| Value::Bool(matches!(value, Value::Real(_)))),
        "isstring" => |args| of_one(args, |value| Value::Bool(matches!(value, Value::String(_)))),
        "islist" => |args| of_one(args, |value| Value::Bool(matches!(value, Value::List(_)))),
        "isclassad" => |args| of_one(args, |value| Value::Bool(matches!(value, Value::Record(_)))),
        // Whatever makes a time is unknown, so a known value is not one.
        "isabstime" | "isreltime" => |args| of_one(args, |_| Value::Bool(false)),

        "bool" => |args| of_one(args, conversions::to_bool),
        "int" => |args| of_one(args, conversions::to_integer),
        "real" => |args| of_one(args, conversions::to_real),
        "string" => |args| of_one(args, conversions::to_string),

        "floor" => |args| of_one(args, |value| numbers::rounded(value, f64::floor)),
        "ceil" | "ceiling" => |args| of_one(args, |value| numbers::rounded(value, f64::ceil)),
        "round" => |args| of_one(args, |value| numbers::rounded(value, f64::round_ties_even)),
        "pow" => numbers::pow,
        "quantize" => numbers::quantize,

        "size" => |args| of_one(args, lists::size),
        "sum" => |args| lists::of_numbers(args, lists::sum),
        "avg" => |args| lists::of_numbers(args, lists::average),
        "min" => |args| lists::of_numbers(args, |numbers| lists::extreme(numbers, Comparison::Less)),
        "max" => |args| lists::of_numbers(args, |numbers| lists::extreme(numbers, Comparison::Greater)),
        "member" => |args| lists::member(args, BinaryOperator::Comparison(Comparison::Equal)),
        "identicalmember" => |args| lists::member(args, BinaryOperator::Is),

        "strcat" => strings::strcat,
        "join" => strings::join,
        "substr" => strings::substr,
        "toupper" => |args| of_one(args, |value| strings::changed(value, str::to_ascii_uppercase)),
        "tolower" => |args| of_one(args, |value| strings::changed(value, str::to_ascii_lowercase)),
        "strcmp" => |args| strings::of_two(args, |left, right| Value::Integer(left.cmp(right) as i64)),
        "stricmp" => {
            |args| strings::of_two(args, |left, right| Value::Integer(compare_ignoring_case(left, right) as i64))
        }
        "split" => strings::split,
        "splitusername" => |args| strings::split_at_sign(args, |whole| (whole, "")),
        "splitslotname" => |args| strings::split_at_sign(args, |whole| ("", whole)),

        "versioncmp" => |args| strings::of_two(args, |left, right| Value::Integer(versions::difference(left, right))),
        "versioneq" => |args| versions::compare(args, Ordering::is_eq),
        "versionlt" => |args| versions::compare(args, Ordering::is_lt),
        "versionle" => |args| versions::compare(args, Ordering::is_le),
        "versiongt" => |args| versions::compare(args, Ordering::is_gt),
        "versionge" => |args| versions::compare(args, Ordering::is_ge),
        "version_in_range" => versions::in_range,

        "stringlistsize" => |args| string_lists::of_items(args, |items| Value::Integer(items.len() as i64)),
        "stringlistsum" => |args| string_lists::of_items(args, string_lists::sum),
        "stringlistavg" => |args| string_lists::of_items(args, string_lists::average),
        "stringlistmin" => |args| string_lists::of_items(args, string_lists::min),
        "stringlistmax" => |args| string_lists::of_items(args, string_lists::max),
        "stringlistmember" => |args| string_lists::member(args, Case::Matters),
        "stringlistimember" => |args| string_lists::member(args, Case::Ignored),
        "stringlistsubsetmatch" => |args| string_lists::subset(args, Case::Matters),
        "stringlistisubsetmatch" => |args| string_lists::subset(args, Case::Ignored),
        "stringlistsintersect" => string_lists::intersect,
        _ => return None,
    })
}

fn pattern_function(name: &str) -> Option<Function> {
    Some(match name {
        "regexp" => patterns::regexp,
        "regexpmember" => patterns::regexp_member,
        "stringlist_regexpmember" => patterns::string_list_regexp_member,
        "regexps" => |args| patterns::substitute(args, ""),
        "replace" => |args| patterns::substitute(args, "f"),
        "replaceall" => |args| patterns::substitute(args, "fg"),
        _ => return None,
    })
}

fn of_one(arguments: &[Value], function: fn(&Value) -> Value) -> Value {
    match arguments {
        [argument] => function(argument),
        _ => Value::Error,
    }
}

/// `None` unless every argument is a string.
fn all_strings(arguments: &[Value]) -> Option<Vec<&str>> {
    arguments.iter().map(Value::as_str).collect()
}

/// Error if any argument is one, or else undefined if any is.
fn error_or_undefined(arguments: &[Value]) -> Option<Value> {
    [Value::Error, Value::Undefined].into_iter().find(|value| arguments.contains(value))
}
