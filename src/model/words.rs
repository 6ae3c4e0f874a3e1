//! Counts in words, and names as text.

use std::fmt::Display;

/// "1 job", "2 jobs".
pub fn counted<N: Display + PartialEq + From<u8>>(count: N, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1.into() { "" } else { "s" })
}

/// The apostrophe keeps a spreadsheet from running a name as a formula.
pub fn as_spreadsheet_text(name: &str) -> String {
    let is_formula = name.starts_with(['\t', '\r']) || name.trim_start().starts_with(['=', '+', '-', '@']);
    if is_formula && name.parse::<f64>().is_err() { format!("'{name}") } else { name.to_owned() }
}
