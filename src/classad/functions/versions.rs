//! Comparing text in which runs of digits count as numbers: "8.10" comes after "8.9".

use std::cmp::Ordering;

use super::conversions::to_string;
use super::{Value, strings};

pub fn compare(arguments: &[Value], holds: fn(Ordering) -> bool) -> Value {
    strings::of_two(arguments, |left, right| Value::Bool(holds(difference(left, right).cmp(&0))))
}

/// Both bounds are included. An undefined version is an error.
pub fn in_range(arguments: &[Value]) -> Value {
    let [version, min, max] = arguments else { return Value::Error };
    match [version, min, max].map(to_string) {
        [Value::String(version), Value::String(min), Value::String(max)] => {
            Value::Bool(difference(&min, &version) <= 0 && difference(&version, &max) <= 0)
        }
        [_, Value::Undefined, _] | [_, _, Value::Undefined] => Value::Undefined,
        texts if texts.contains(&Value::Unknown) => Value::Unknown,
        _ => Value::Error,
    }
}

/// Negative if `left` comes first. Its size is also the one that `versioncmp` gives.
pub fn difference(left: &str, right: &str) -> i64 {
    let (left, right) = (left.as_bytes(), right.as_bytes());
    let num_shared = left.iter().zip(right).take_while(|(left, right)| left == right).count();
    let first_different = |text: &[u8]| text.get(num_shared).map_or(0, |byte| i64::from(byte.cast_signed()));
    let of_bytes = first_different(left) - first_different(right);

    // The numbers in which the difference lies may start in the shared part.
    let start = num_shared - left[..num_shared].iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
    let (left, right) = (Digits::at_start_of(&left[start..]), Digits::at_start_of(&right[start..]));
    if left.count == 0 || right.count == 0 {
        of_bytes
    } else if left.num_leading_zeros != right.num_leading_zeros {
        right.num_leading_zeros - left.num_leading_zeros
    } else if left.num_leading_zeros == 0 && left.count != right.count {
        left.count - right.count
    } else {
        of_bytes
    }
}

struct Digits {
    count: i64,
    /// The last digit is never a leading zero.
    num_leading_zeros: i64,
}

impl Digits {
    fn at_start_of(text: &[u8]) -> Self {
        let count = text.iter().take_while(|byte| byte.is_ascii_digit()).count() as i64;
        let num_zeros = text.iter().take_while(|byte| **byte == b'0').count() as i64;
        Self { count, num_leading_zeros: num_zeros.min(count - 1) }
    }
}
