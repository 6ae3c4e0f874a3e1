//! The notations that records arrive in. Nothing here knows what an attribute means.

pub mod classad;
pub mod dates;
pub mod event_log;
mod heads;
pub mod json;
mod json_key;
mod skim;
pub mod units;
