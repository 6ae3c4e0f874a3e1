//! What is true of the schedd and its pool as a whole, and keeping that fresh.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::policies::SystemPolicy;
use super::schedd::Tools;
use super::survey::{self, Survey};
use crate::apply::pool::{Pool, Slot};
use crate::apply::settings::{ApplyConfig, Enforcement};
use crate::model::resource::PerResource;

/// The oldest release on which `TransformOnEvict` has been seen to work.
const RETRY_VERSION: (u32, u32) = (25, 14);
/// A partitionable slot rounds a memory request up to a multiple of this, by default.
const SLOT_GRAIN_MB: u32 = 128;
const READ_SETTINGS_EVERY: Duration = Duration::from_secs(30);
/// The collector of a large pool has more to do than answer every schedd's agent each minute.
const SURVEY_EVERY: Duration = Duration::from_secs(300);

#[derive(Debug, Default)]
pub struct Site {
    pub schedd: ScheddSettings,
    pub survey: Survey,
    pub pool: Pool,
    settings_read_at: Option<Instant>,
    surveyed_at: Option<Instant>,
}

#[derive(Debug, Default)]
pub struct ScheddSettings {
    pub version: String,
    pub policy: SystemPolicy,
    /// Whether this HTCondor runs `TransformOnEvict`. An older one ignores it without a word.
    pub can_install_retry: bool,
    /// `SCHEDD_ROUND_ATTR_RequestMemory` and `SCHEDD_ROUND_ATTR_RequestDisk`.
    pub memory_rounding: Option<String>,
    pub disk_rounding: Option<String>,
}

impl ScheddSettings {
    pub fn read(tools: &Tools) -> Result<Self> {
        let dump = |pattern| tools.stdout_of("condor_config_val", &["-dump", "-expand", pattern]);
        let version = tools.stdout_of("condor_config_val", &["CONDOR_VERSION"])?.trim().to_owned();
        let mut numbers = version.split('.').map(|number| number.parse().unwrap_or(0));
        let roundings = dump("SCHEDD_ROUND_ATTR_Request")?;
        Ok(Self {
            policy: SystemPolicy::from_dump(&dump("SYSTEM_PERIODIC")?),
            can_install_retry: numbers.next().zip(numbers.next()) >= Some(RETRY_VERSION),
            memory_rounding: survey::dumped(&roundings, "SCHEDD_ROUND_ATTR_RequestMemory").map(str::to_owned),
            disk_rounding: survey::dumped(&roundings, "SCHEDD_ROUND_ATTR_RequestDisk").map(str::to_owned),
            version,
        })
    }
}

impl Site {
    /// Reads again whatever has grown old. Without `needs_pool`, the collector is not asked.
    pub fn refresh(&mut self, tools: &Tools, config: &ApplyConfig, needs_pool: bool) -> Result<()> {
        let is_due = |last: Option<Instant>, period| last.is_none_or(|last| last.elapsed() >= period);
        if is_due(self.settings_read_at, READ_SETTINGS_EVERY) {
            self.schedd = ScheddSettings::read(tools)?;
            self.settings_read_at = Some(Instant::now());
        }
        let period = if self.survey.slots.is_empty() { READ_SETTINGS_EVERY } else { SURVEY_EVERY };
        if needs_pool && is_due(self.surveyed_at, period) {
            match Survey::take(tools, config.enforcement == Enforcement::Detect) {
                Ok(survey) => self.survey = survey,
                Err(error) => tracing::warn!("cannot ask the collector for the pool's slots: {error:#}"),
            }
            self.surveyed_at = Some(Instant::now());
        }
        self.pool = self.describe_pool(config);
        Ok(())
    }

    fn describe_pool(&self, config: &ApplyConfig) -> Pool {
        let stated = Slot {
            cores: config.largest_slot_cores,
            memory_mb: config.largest_slot_memory_mb,
            disk_mb: config.largest_slot_disk_mb,
        };
        let slots = self.survey.slots.iter().map(|slot| self.largest_request(slot.size, slot.is_partitionable));
        Pool {
            slots: slots.collect(),
            stated: self.largest_request(stated, true),
            enforces: PerResource::from_fn(|resource| match config.enforcement {
                Enforcement::Assume => true,
                Enforcement::Detect => self.survey.enforcement[resource].is_some(),
                Enforcement::None => false,
            }),
        }
    }

    /// The largest request that still fits the slot once the schedd and the slot have rounded it up.
    fn largest_request(&self, slot: Slot, is_partitionable: bool) -> Slot {
        let has_grain = is_partitionable && slot.memory_mb >= SLOT_GRAIN_MB;
        let memory_mb = if has_grain { slot.memory_mb - slot.memory_mb % SLOT_GRAIN_MB } else { slot.memory_mb };
        let disk_kib = round_down(u64::from(slot.disk_mb) * 1024, self.schedd.disk_rounding.as_deref());
        Slot {
            cores: slot.cores,
            memory_mb: round_down(memory_mb.into(), self.schedd.memory_rounding.as_deref()) as u32,
            disk_mb: (disk_kib / 1024) as u32,
        }
    }
}

/// To a value that `SCHEDD_ROUND_ATTR` leaves as it is. The setting is a number of digits, or a share
/// of the value's order of magnitude.
fn round_down(value: u64, rounding: Option<&str>) -> u64 {
    let Some(rounding) = rounding else { return value };
    let step = match rounding.strip_suffix('%') {
        Some(percent) => {
            let magnitude = ((value as f64 / 5.0).log10() + 1.0).floor();
            10f64.powf(magnitude) * percent.trim().parse().unwrap_or(0.0) / 100.0
        }
        None => 10f64.powi(rounding.parse().unwrap_or(0)),
    };
    if step >= 1.0 { ((value as f64 / step).floor() * step) as u64 } else { value }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_largest_request_is_one_that_no_rounding_takes_past_the_slot() {
        let largest = |memory_mb, rounding: Option<&str>| {
            let mut site = Site::default();
            site.schedd.memory_rounding = rounding.map(str::to_owned);
            site.largest_request(Slot { memory_mb, ..Slot::default() }, true).memory_mb
        };
        assert_eq!([largest(8192, None), largest(8000, None), largest(0, Some("25%"))], [8192, 7936, 0]);
        assert_eq!(
            [largest(8192, Some("25%")), largest(4096, Some("25%")), largest(8192, Some("2"))],
            [7500, 4000, 8100]
        );
    }
}
