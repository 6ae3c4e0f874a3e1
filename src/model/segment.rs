//! Advice for some of a task's jobs: those of one request, one range of input size, or both.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::sizes::{Requested, Sizes};

/// It stands by itself: a part that is null here is not taken from elsewhere in the update.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Segment {
    /// It is for jobs that ask for no more than this.
    pub requested: Requested,
    /// `None` for a job of any input, or of an unknown one.
    pub input_size: Option<InputRange>,
    /// How many jobs of its own it has seen end.
    #[serde(default)]
    pub jobs: u32,
    #[serde(flatten)]
    pub sizes: Sizes,
}

impl Segment {
    pub fn shares_jobs_with(&self, other: &Self) -> bool {
        let shares_sizes = match (self.input_size, other.input_size) {
            (Some(own), Some(its)) => own.above < its.typical_size() && its.above < own.typical_size(),
            (own, its) => own == its,
        };
        shares_sizes && self.requested == other.requested
    }
}

/// The sizes over `above`, and up to `up_to` inclusive. The first range also holds a size of 0.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct InputRange {
    pub above: f64,
    pub up_to: Option<f64>,
}

impl InputRange {
    /// A size that it holds.
    pub fn typical_size(&self) -> f64 {
        self.up_to.unwrap_or(f64::MAX)
    }

    pub fn contains(&self, size: f64) -> bool {
        (size > self.above || self.above == 0.0) && self.up_to.is_none_or(|up_to| size <= up_to)
    }
}

impl fmt::Display for InputRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.up_to {
            Some(up_to) if self.above == 0.0 => write!(f, "up to {up_to}"),
            Some(up_to) => write!(f, "over {} and up to {up_to}", self.above),
            None => write!(f, "over {}", self.above),
        }
    }
}
