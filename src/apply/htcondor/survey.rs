//! What the collector says of the pool's slots, and what a few machines say of their limits.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::value::RawValue;

use super::ad::{Ad, quote, words};
use super::schedd::Tools;
use crate::apply::pool::Slot;
use crate::model::resource::{PerResource, Resource};

const WHOLE_SLOTS: &str = "DynamicSlot =!= true";
/// So many slots are read whole, and so many machines are asked for their settings.
const NUM_SAMPLE_SLOTS: &str = "50";
const NUM_SAMPLE_MACHINES: usize = 3;
/// A rescue may be waiting.
const COLLECTOR_TIMEOUT: Duration = Duration::from_secs(15);
const MACHINE_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct SlotKind {
    pub size: Slot,
    pub is_partitionable: bool,
}

/// All names are in lower case.
#[derive(Debug, Default)]
pub struct Survey {
    pub slots: BTreeSet<SlotKind>,
    /// The attributes that slots have.
    pub slot_attributes: BTreeSet<String>,
    /// The attributes that slots read to choose a job, directly or through their other attributes.
    pub read_by_slots: BTreeSet<String>,
    /// How a job that outgrows its request is stopped, if that is so on every machine that answered.
    pub enforcement: PerResource<Option<&'static str>>,
    pub num_machines_asked: usize,
}

impl Survey {
    pub fn take(tools: &Tools, asks_machines: bool) -> Result<Self> {
        let collector = tools.within(COLLECTOR_TIMEOUT);
        let mut survey = Self::default();
        let sizes = "TotalSlotCpus,TotalSlotMemory,TotalSlotDisk,PartitionableSlot,Start";
        for slot in slot_ads(&collector, &["-attributes", sizes])? {
            let amount = |name| slot.number(name).unwrap_or(0.0);
            let size = Slot {
                cores: amount("TotalSlotCpus") as u32,
                memory_mb: amount("TotalSlotMemory") as u32,
                disk_mb: (amount("TotalSlotDisk") / 1024.0) as u32,
            };
            survey.slots.insert(SlotKind { size, is_partitionable: slot.is_true("PartitionableSlot") });
            survey.read_by_slots.extend(read_by(&slot));
        }
        let sample = slot_ads(&collector, &["-limit", NUM_SAMPLE_SLOTS])?;
        for slot in &sample {
            survey.slot_attributes.extend(slot.names().map(str::to_owned));
            survey.read_by_slots.extend(read_by(slot));
        }
        if asks_machines {
            survey.ask_machines(&tools.within(MACHINE_TIMEOUT), &sample);
        }
        Ok(survey)
    }

    pub fn is_read_by_slots(&self, name: &str) -> bool {
        self.read_by_slots.contains(&name.to_ascii_lowercase())
    }

    /// A slot's ad does not say whether its limits are enforced. A machine that does not answer, as a
    /// pilot behind a firewall may not, is passed over.
    fn ask_machines(&mut self, tools: &Tools, sample: &[Ad]) {
        let machines: BTreeMap<&str, &str> =
            sample.iter().filter_map(|slot| slot.string("MyAddress").zip(slot.string("Machine"))).collect();
        let mut answers = Vec::new();
        for (address, machine) in machines.into_iter().take(NUM_SAMPLE_MACHINES) {
            let pattern = "WANT_HOLD|BASE_CGROUP|CGROUP_MEMORY_LIMIT_POLICY|STARTD_ENFORCE_DISK_LIMITS";
            match tools.stdout_of("condor_config_val", &["-address", address, "-startd", "-dump", "-expand", pattern]) {
                Ok(dump) => answers.push(enforcement_in(&dump, runs_as_root(tools, machine))),
                Err(error) => tracing::debug!(machine, "cannot ask what it enforces: {error:#}"),
            }
        }
        self.num_machines_asked = answers.len();
        self.enforcement = PerResource::from_fn(|resource| {
            let ways: Option<Vec<&'static str>> = answers.iter().map(|answer| answer[resource]).collect();
            ways?.first().copied()
        });
    }
}

fn slot_ads(tools: &Tools, more: &[&str]) -> Result<Vec<Ad>> {
    let json = tools.stdout_of("condor_status", &[&["-constraint", WHOLE_SLOTS, "-json"], more].concat())?;
    if json.trim().is_empty() {
        return Ok(Vec::new());
    }
    let ads: Vec<&RawValue> = serde_json::from_str(&json).context("condor_status")?;
    ads.into_iter().map(|ad| Ad::from_json(ad.get())).collect()
}

fn read_by(slot: &Ad) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    let mut texts: Vec<&str> = ["Start", "Requirements", "Rank"].iter().filter_map(|name| slot.get(name)).collect();
    while let Some(text) = texts.pop() {
        for name in words(text) {
            if names.insert(name.to_ascii_lowercase()) {
                texts.extend(slot.get(name));
            }
        }
    }
    names
}

/// Only daemons that run as root can put a job in a cgroup.
fn runs_as_root(tools: &Tools, machine: &str) -> bool {
    let constraint = format!("Machine == {}", quote(machine));
    let uids = tools.stdout_of("condor_status", &["-master", "-constraint", &constraint, "-af", "RealUid"]);
    uids.is_ok_and(|uids| uids.lines().any(|uid| uid == "0"))
}

fn enforcement_in(dump: &str, is_root: bool) -> PerResource<Option<&'static str>> {
    let setting = |name| dumped(dump, name).unwrap_or_default().to_ascii_lowercase();
    let holds_on = |names: &[&str]| words(&setting("WANT_HOLD")).any(|word| names.contains(&word));
    let has_cgroup_limit = !setting("BASE_CGROUP").is_empty()
        && ["hard", "custom"].contains(&setting("CGROUP_MEMORY_LIMIT_POLICY").as_str());
    PerResource::from_fn(|resource| match resource {
        Resource::Memory if holds_on(&["memoryusage", "residentsetsize"]) => Some("the machine's WANT_HOLD policy"),
        Resource::Memory if is_root && has_cgroup_limit => Some("a cgroup limit"),
        Resource::Disk if holds_on(&["diskusage"]) => Some("the machine's WANT_HOLD policy"),
        Resource::Disk if is_root && setting("STARTD_ENFORCE_DISK_LIMITS") == "true" => Some("a volume for each job"),
        _ => None,
    })
}

/// One value in the output of `condor_config_val -dump`. `None` if it is missing or empty.
pub fn dumped<'a>(dump: &'a str, name: &str) -> Option<&'a str> {
    let settings = dump.lines().filter_map(|line| line.split_once('='));
    let mut named =
        settings.filter(|(key, _)| key.trim().rsplit('.').next().is_some_and(|key| key.eq_ignore_ascii_case(name)));
    named.next_back().map(|(_, value)| value.trim()).filter(|value| !value.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cgroup_limit_counts_only_where_it_can_be_set() {
        let memory = |dump: &str, is_root| enforcement_in(dump, is_root)[Resource::Memory];
        let cgroup = "# Parameters\nBASE_CGROUP = htcondor\nCGROUP_MEMORY_LIMIT_POLICY = hard\nWANT_HOLD = False";
        assert_eq!([memory(cgroup, true), memory(cgroup, false)], [Some("a cgroup limit"), None]);
        assert_eq!(
            [memory(&cgroup.replace("hard", "none"), true), memory(&cgroup.replace("htcondor", ""), true)],
            [None; 2]
        );
        assert!(memory("WANT_HOLD = JobUniverse != 13 && MemoryUsage > Memory", false).is_some());
    }

    #[test]
    fn what_a_slot_reads_is_followed_through_its_own_attributes() {
        let json = r#"{"Start": "\/Expr(FitsPilot)\/", "FitsPilot": "\/Expr(TARGET.MaxRuntime < 9)\/", "Other": "\/Expr(X)\/"}"#;
        let names = read_by(&Ad::from_json(json).unwrap());
        assert!(names.contains("maxruntime") && !names.contains("x"));
    }
}
