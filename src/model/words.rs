//! Counts in words.

use std::fmt::Display;

/// "1 job", "2 jobs".
pub fn counted<N: Display + PartialEq + From<u8>>(count: N, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1.into() { "" } else { "s" })
}
