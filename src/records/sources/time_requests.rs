//! The attributes by which sites, other than CMS's, have jobs ask for time.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

/// CERN's names for lengths of time, with their minutes, shortest first.
pub const FLAVOURS: [(&str, u32); 7] = [
    ("espresso", 20),
    ("microcentury", 60),
    ("longlunch", 120),
    ("workday", 480),
    ("tomorrow", 1440),
    ("testmatch", 4320),
    ("nextweek", 10_080),
];

/// Each of these kills. A job with `MaxRuntime` has no use for its `JobFlavour`.
const KNOWN: [(&str, TimeUnit); 5] = [
    ("MaxRuntime", TimeUnit::Seconds),
    ("JobFlavour", TimeUnit::Flavour),
    ("AllowedExecuteDuration", TimeUnit::Seconds),
    ("AllowedJobDuration", TimeUnit::Seconds),
    ("JOB_EXPECTED_MAX_LIFETIME", TimeUnit::Seconds),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum TimeUnit {
    #[serde(rename = "s", alias = "seconds")]
    Seconds,
    #[serde(rename = "min", alias = "minutes")]
    Minutes,
    #[serde(rename = "h", alias = "hours")]
    Hours,
    /// One of the [`FLAVOURS`].
    #[serde(rename = "flavour")]
    Flavour,
}

impl TimeUnit {
    /// `value` is a literal, without the quotes of a string.
    pub fn to_minutes(self, value: &str) -> Option<f64> {
        let number = || value.trim().parse::<f64>().ok().filter(|number| number.is_finite() && *number > 0.0);
        match self {
            Self::Seconds => Some(number()? / 60.0),
            Self::Minutes => number(),
            Self::Hours => Some(number()? * 60.0),
            Self::Flavour => {
                let (_, minutes) = FLAVOURS.iter().find(|(name, _)| name.eq_ignore_ascii_case(value))?;
                Some(f64::from(*minutes))
            }
        }
    }
}

/// An entry of `records.time_requests`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SiteTimeRequest {
    pub unit: TimeUnit,
    #[serde(default = "kills_unless_said_otherwise")]
    pub kills: bool,
}

fn kills_unless_said_otherwise() -> bool {
    true
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TimeRequest {
    pub attribute: String,
    pub unit: TimeUnit,
    /// Whether a job that passes it is stopped.
    pub kills: bool,
}

/// Those that the site names, then the known ones that it does not.
pub fn table(named: &BTreeMap<String, SiteTimeRequest>) -> Result<Vec<TimeRequest>> {
    let mut table = Vec::new();
    for (attribute, request) in named {
        let is_name = attribute.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
            && attribute.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        ensure!(is_name, "records.time_requests: {attribute:?} is not the name of a job attribute");
        table.push(TimeRequest { attribute: attribute.clone(), unit: request.unit, kills: request.kills });
    }
    for (attribute, unit) in KNOWN {
        if !named.keys().any(|name| name.eq_ignore_ascii_case(attribute)) {
            table.push(TimeRequest { attribute: attribute.into(), unit, kills: true });
        }
    }
    Ok(table)
}
