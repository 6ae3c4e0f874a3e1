//! What is true of the schedd and its pool as a whole, and keeping that fresh.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::machines::Machines;
use super::policies::SystemPolicy;
use super::schedd::{Tools, release_in, setting_in, settings_in};
use super::survey::{SlotKind, Survey};
use crate::apply::settings::ApplyConfig;
use crate::model::resource::Resource;
use crate::plan::pool::Slot;

/// The first release with `TransformOnEvict`. The long-term releases 24.0 and 25.0 do not have it.
const RETRY_RELEASE: (u32, u32) = (25, 2);
const READ_SETTINGS_EVERY: Duration = Duration::from_secs(30);
/// The collector of a large pool has more to do than answer every schedd's agent each minute.
const SURVEY_EVERY: Duration = Duration::from_secs(300);
/// All the names of a query have to fit into one argument.
const MAX_SLOT_ATTRIBUTES: usize = 500;

#[derive(Debug, Default)]
pub struct Site {
    pub schedd: ScheddSettings,
    pub survey: Survey,
    pub machines: Machines,
    /// The attributes of slots that jobs' requirements have read since the last survey but one, in lower case.
    wanted_of_slots: BTreeSet<String>,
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
    /// The attributes that nobody may change, in lower case.
    pub immutable: BTreeSet<String>,
    /// `SCHEDD_SEND_RESCHEDULE`.
    pub may_ask_for_negotiation: bool,
}

impl ScheddSettings {
    pub fn read(tools: &Tools) -> Result<Self> {
        let dump = |pattern| tools.stdout_of("condor_config_val", &["-dump", "-expand", pattern]);
        let version = tools.stdout_of("condor_config_val", &["CONDOR_VERSION"])?.trim().to_owned();
        let settings = settings_in(&dump("SCHEDD_ROUND_ATTR_Request|IMMUTABLE_JOB_ATTRS|SCHEDD_SEND_RESCHEDULE")?);
        let immutable = setting_in(&settings, "IMMUTABLE_JOB_ATTRS").unwrap_or_default().split([',', ' ']);
        Ok(Self {
            policy: SystemPolicy::from_settings(&settings_in(&dump("SYSTEM_PERIODIC")?)),
            can_install_retry: release_in(&version) >= Some(RETRY_RELEASE),
            memory_rounding: setting_in(&settings, "SCHEDD_ROUND_ATTR_RequestMemory").map(str::to_owned),
            disk_rounding: setting_in(&settings, "SCHEDD_ROUND_ATTR_RequestDisk").map(str::to_owned),
            immutable: immutable.filter(|name| !name.is_empty()).map(str::to_ascii_lowercase).collect(),
            may_ask_for_negotiation: setting_in(&settings, "SCHEDD_SEND_RESCHEDULE")
                .is_none_or(|value| value.eq_ignore_ascii_case("true")),
            version,
        })
    }
}

impl Site {
    /// Reads again whatever has grown old. Without `needs_pool`, the collector is not asked.
    pub fn refresh(&mut self, tools: &Tools, needs_pool: bool) -> Result<()> {
        let is_due = |last: Option<Instant>, period| last.is_none_or(|last| last.elapsed() >= period);
        if is_due(self.settings_read_at, READ_SETTINGS_EVERY) {
            self.schedd = ScheddSettings::read(tools)?;
            self.settings_read_at = Some(Instant::now());
        }
        if needs_pool && is_due(self.surveyed_at, self.rest_after_survey()) {
            self.survey_slots(tools);
            self.machines.ask(tools, &self.survey.sample);
            self.wanted_of_slots.clear();
            self.surveyed_at = Some(Instant::now());
        }
        Ok(())
    }

    /// Machines that have never answered are asked again soon, and then ever more rarely: a firewall may hide them for good.
    fn rest_after_survey(&self) -> Duration {
        if self.survey.slots.is_empty() {
            READ_SETTINGS_EVERY
        } else if self.machines.answers.is_empty() {
            READ_SETTINGS_EVERY.saturating_mul(self.machines.num_silent_rounds.max(1)).min(SURVEY_EVERY)
        } else {
            SURVEY_EVERY
        }
    }

    /// Surveys the slots again if `looked_up` holds an attribute that was not fetched. Returns whether it did.
    pub fn fetch_of_slots(&mut self, tools: &Tools, looked_up: BTreeSet<String>) -> bool {
        let room = MAX_SLOT_ATTRIBUTES.saturating_sub(self.wanted_of_slots.len());
        let new: Vec<String> = looked_up.difference(&self.wanted_of_slots).take(room).cloned().collect();
        let is_any_missing = new.iter().any(|name| !self.survey.projection.has(name));
        self.wanted_of_slots.extend(new);
        if is_any_missing {
            self.survey_slots(tools);
        }
        is_any_missing
    }

    fn survey_slots(&mut self, tools: &Tools) {
        match Survey::take(tools, &self.wanted_of_slots) {
            Ok(survey) => self.survey = survey,
            Err(error) => {
                tracing::warn!("cannot ask the collector for the slots, so its last answer stands: {error:#}")
            }
        }
    }

    /// The most of `resource` in any of `slots` that meets a job's other `needs`, unless the operator has stated it.
    pub fn most<'s>(
        &self,
        resource: Resource,
        needs: Slot,
        slots: impl Iterator<Item = &'s SlotKind>,
        config: &ApplyConfig,
    ) -> Option<u32> {
        let stated = self.largest_request(config.largest_slot(), true).amount(resource);
        if stated > 0 {
            return Some(stated);
        }
        let sizes = slots.map(|slot| self.largest_request(slot.size, slot.is_partitionable));
        sizes.filter(|size| size.meets_other_needs(resource, needs)).map(|size| size.amount(resource)).max()
    }

    /// The same over the whole pool.
    pub fn most_anywhere(&self, resource: Resource, needs: Slot, config: &ApplyConfig) -> Option<u32> {
        self.most(resource, needs, self.survey.slots.iter(), config)
    }

    /// The largest request that still fits the slot once the schedd and the slot have rounded it up.
    fn largest_request(&self, slot: Slot, is_partitionable: bool) -> Slot {
        let step_mb = self.machines.memory_step_mb();
        let has_steps = is_partitionable && slot.memory_mb >= step_mb;
        let memory_mb = if has_steps { slot.memory_mb - slot.memory_mb % step_mb } else { slot.memory_mb };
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
    fn machines_that_have_never_answered_are_asked_again_soon_and_then_rarely() {
        let mut site = Site::default();
        site.survey.slots.push(SlotKind::of(Default::default(), 1));
        let rests_s = [1, 2, 50].map(|num_silent_rounds| {
            site.machines.num_silent_rounds = num_silent_rounds;
            site.rest_after_survey().as_secs()
        });
        assert_eq!(rests_s, [30, 60, 300]);
        site.machines.num_silent_rounds = 1;
        site.machines.answers.insert("a".into(), Default::default());
        assert_eq!(site.rest_after_survey(), SURVEY_EVERY);
    }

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
