//! The `[records]` section.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::sources::ending::Ending;
use super::sources::time_requests::SiteTimeRequest;
use super::syntax::dates::DateOrder;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DecimalMark {
    #[default]
    Auto,
    Point,
    Comma,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RecordsConfig {
    pub task: String,
    pub dirac_task: String,
    pub family: String,
    pub kin: bool,
    #[serde(with = "humantime_serde")]
    pub max_future: Duration,
    pub max_memory_mb: u64,
    pub date_order: DateOrder,
    pub decimal_mark: DecimalMark,
    pub outcomes: BTreeMap<String, Ending>,
    pub attributes: BTreeMap<String, Mapped>,
    pub time_requests: BTreeMap<String, SiteTimeRequest>,
}

impl Default for RecordsConfig {
    fn default() -> Self {
        Self {
            task: "{Owner}/{JobBatchName}/{Cmd:program}".into(),
            dirac_task: String::new(),
            family: String::new(),
            kin: true,
            max_future: Duration::from_hours(1),
            max_memory_mb: 1 << 20,
            date_order: DateOrder::Auto,
            decimal_mark: DecimalMark::Auto,
            outcomes: BTreeMap::new(),
            attributes: BTreeMap::new(),
            time_requests: BTreeMap::new(),
        }
    }
}

impl RecordsConfig {
    /// MB, unless a site maps a figure without a unit, such as a number of events, to the input's size.
    pub fn input_unit(&self) -> &str {
        let mapped = self.attributes.iter().find(|(field, _)| field.eq_ignore_ascii_case("input_mb"));
        match mapped.map(|(_, mapped)| mapped.name_and_unit()) {
            Some((name, None)) => name,
            _ => "MB",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, deny_unknown_fields, expecting = "expected a name, or { from = NAME, unit = UNIT }")]
pub enum Mapped {
    Name(String),
    WithUnit { from: String, unit: Option<String> },
}

impl Mapped {
    pub fn name_and_unit(&self) -> (&str, Option<&str>) {
        match self {
            Self::Name(name) => (name, None),
            Self::WithUnit { from, unit } => (from, unit.as_deref()),
        }
    }
}
