//! What a few machines say of their limits. A slot's ad does not tell.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;

use super::ad::{Ad, quote};
use super::evaluation::{Reads, Supposed, parsed, value_of};
use super::schedd::{Tools, release_in, setting_in, settings_in};
use crate::classad::Attributes;
use crate::model::resource::{PerResource, Resource};
use crate::plan::pool::USUAL_SLOT_STEP_MB;

const NUM_MACHINES_ASKED: usize = 3;
const MACHINE_TIMEOUT: Duration = Duration::from_secs(5);
/// The settings by which a machine stops a job that it runs. They may have a prefix, such as `SLOT_TYPE_1_`.
const STOPPING: [&str; 5] = ["PREEMPT", "WANT_HOLD", "SUSPEND", "KILL", "MAXJOBRETIREMENTTIME"];
const OTHER_SETTINGS: [&str; 5] = [
    "BASE_CGROUP",
    "CGROUP_MEMORY_LIMIT_POLICY",
    "DISABLE_SWAP_FOR_JOB",
    "STARTD_ENFORCE_DISK_LIMITS",
    "MODIFY_REQUEST_EXPR_REQUESTMEMORY",
];
/// From this release on, a job at its cgroup's limit is killed unless it is told to swap.
const NO_SWAP_RELEASE: (u32, u32) = (24, 7);

/// One machine's answer.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Limits {
    /// How a job that outgrows its request is stopped.
    pub enforcement: PerResource<Option<&'static str>>,
    /// A job at its memory limit goes on in swap.
    pub swaps: bool,
    /// What its policies read that stop a running job.
    pub stops_on: Reads,
    /// The smallest slot that it cuts.
    pub memory_step_mb: Option<u32>,
}

#[derive(Debug, Default)]
pub struct Machines {
    /// The latest answer of each machine that was asked last time.
    pub answers: BTreeMap<String, Limits>,
    /// The machines that gave no answer last time.
    pub silent: Vec<String>,
    /// How often in a row there was such a machine.
    pub num_silent_rounds: u32,
}

impl Machines {
    /// A machine that does not answer, as a pilot behind a firewall may not, keeps its last answer. If none has ever
    /// answered, the answers of machines that have gone are better than none.
    pub fn ask(&mut self, tools: &Tools, sample: &[Ad]) {
        self.ask_with(sample, |machine, slot| ask_one(&tools.within(MACHINE_TIMEOUT), machine, slot));
    }

    fn ask_with(&mut self, sample: &[Ad], ask: impl Fn(&str, &Ad) -> Result<Limits>) {
        let slots: BTreeMap<&str, &Ad> =
            sample.iter().filter_map(|slot| Some((slot.string("Machine")?, slot))).collect();
        let (mut answers, was_silent) = (BTreeMap::new(), std::mem::take(&mut self.silent));
        for (machine, slot) in slots.into_iter().take(NUM_MACHINES_ASKED) {
            let answer = ask(machine, slot).map_err(|error| {
                let instead = if self.answers.is_empty() { "no ladder rests on it" } else { "the last answer stands" };
                if !was_silent.iter().any(|name| name == machine) {
                    tracing::warn!(machine, "cannot ask what it enforces, so {instead}: {error:#}");
                }
                self.silent.push(machine.to_owned());
            });
            let answer = answer.ok().or_else(|| self.answers.get(machine).cloned());
            answers.extend(answer.map(|answer| (machine.to_owned(), answer)));
        }
        self.num_silent_rounds = if self.silent.is_empty() { 0 } else { self.num_silent_rounds + 1 };
        if !answers.is_empty() {
            self.answers = answers;
        }
    }

    /// How a job that outgrows its request is stopped, if that is so on every machine that has answered.
    pub fn enforcement(&self, resource: Resource) -> Option<&'static str> {
        let ways: Option<Vec<&'static str>> =
            self.answers.values().map(|limits| limits.enforcement[resource]).collect();
        ways?.first().copied()
    }

    pub fn may_stop_on(&self, names: &[&str]) -> bool {
        self.answers.values().any(|limits| limits.stops_on.may_include(names))
    }

    pub fn memory_step_mb(&self) -> u32 {
        self.answers.values().filter_map(|limits| limits.memory_step_mb).max().unwrap_or(USUAL_SLOT_STEP_MB)
    }
}

fn ask_one(tools: &Tools, machine: &str, slot: &Ad) -> Result<Limits> {
    let (address, pattern) =
        (slot.string("MyAddress").unwrap_or_default(), [STOPPING, OTHER_SETTINGS].concat().join("|"));
    let dump = tools.stdout_of("condor_config_val", &["-address", address, "-startd", "-dump", "-expand", &pattern])?;
    // Only daemons that run as root can put a job in a cgroup, unless a pilot has been given one.
    let constraint = format!("Machine == {}", quote(machine));
    let uids = tools.stdout_of("condor_status", &["-master", "-constraint", &constraint, "-af", "RealUid"])?;
    Ok(limits_in(&settings_in(&dump), slot, uids.lines().any(|uid| uid == "0")))
}

fn limits_in(settings: &[(String, String)], slot: &Ad, is_root: bool) -> Limits {
    let setting = |name| setting_in(settings, name).unwrap_or_default().to_ascii_lowercase();
    let reads = |names: &[&str]| {
        let is_named = |key: &str| names.iter().any(|name| key.strip_suffix(name).is_some_and(is_slot_prefix));
        let policies = settings.iter().filter(|(key, text)| is_named(key) && !text.is_empty());
        Reads::of(policies.map(|(_, text)| parsed(text)), slot)
    };
    let evicts_on = reads(&["PREEMPT", "WANT_HOLD"]);
    let has_cgroup_limit = is_root
        && !setting("BASE_CGROUP").is_empty()
        && ["hard", "custom"].contains(&setting("CGROUP_MEMORY_LIMIT_POLICY").as_str());
    let may_swap = match setting("DISABLE_SWAP_FOR_JOB").as_str() {
        "" => release_in(slot.string("CondorVersion").unwrap_or_default()) < Some(NO_SWAP_RELEASE),
        chosen => chosen != "true",
    };
    let swaps = has_cgroup_limit && may_swap && has_swap(slot);
    let enforcement = PerResource::from_fn(|resource| match resource {
        // The limit caps what a policy would see.
        Resource::Memory if swaps => None,
        Resource::Memory if evicts_on.includes(&["MemoryUsage", "ResidentSetSize"]) => Some("the machine's policy"),
        Resource::Memory if has_cgroup_limit => Some("a cgroup limit"),
        Resource::Disk if evicts_on.includes(&["DiskUsage"]) => Some("the machine's policy"),
        Resource::Disk if is_root && setting("STARTD_ENFORCE_DISK_LIMITS") == "true" => Some("a volume for each job"),
        _ => None,
    });
    let mut stops_on = reads(&STOPPING);
    stops_on.extend(&Reads::of([slot.lookup("maxjobretirementtime")], slot));
    Limits {
        enforcement,
        swaps,
        stops_on,
        memory_step_mb: smallest_slot_mb(&setting("MODIFY_REQUEST_EXPR_REQUESTMEMORY")),
    }
}

fn is_slot_prefix(prefix: &str) -> bool {
    prefix.is_empty() || prefix.ends_with('.') || prefix.starts_with("SLOT")
}

/// A machine's virtual memory is its memory and its free swap, in KiB.
fn has_swap(slot: &Ad) -> bool {
    const ROUNDING_MB: f64 = 16.0;
    let amounts = slot.number("TotalVirtualMemory").zip(slot.number("DetectedMemory"));
    amounts.is_none_or(|(virtual_kib, real_mb)| virtual_kib / 1024.0 > real_mb + ROUNDING_MB)
}

/// What the machine makes of a request for 1 MB.
fn smallest_slot_mb(expression: &str) -> Option<u32> {
    let nothing = Ad::default();
    let job = Supposed::over(&nothing).with_numbers([("RequestMemory", 1)]);
    value_of(&parsed(expression), &job, 0).as_number().filter(|mb| *mb >= 1.0).map(|mb| mb as u32)
}

#[cfg(test)]
mod tests {
    use super::*;

    const CGROUP: &str = "# Parameters\nBASE_CGROUP = htcondor\nCGROUP_MEMORY_LIMIT_POLICY = hard\nWANT_HOLD = False";

    fn limits(dump: &str, release: &str, swap_mb: u32, is_root: bool) -> Limits {
        let slot = serde_json::json!({
            "CondorVersion": format!("$CondorVersion: {release} 2026-01-01 $"), "DetectedMemory": 4096,
            "TotalVirtualMemory": (4096 + swap_mb) * 1024, "Allowed": "/Expr(60 * TARGET.MaxWallTimeMins)/",
        });
        let slot = Ad::from_json(&slot.to_string().replace("/Expr", "\\/Expr")).unwrap();
        limits_in(&settings_in(dump), &slot, is_root)
    }

    #[test]
    fn a_cgroup_limit_counts_only_where_it_can_be_set() {
        let memory = |dump: &str, is_root| limits(dump, "25.14.1", 0, is_root).enforcement[Resource::Memory];
        assert_eq!([memory(CGROUP, true), memory(CGROUP, false)], [Some("a cgroup limit"), None]);
        assert_eq!(
            [memory(&CGROUP.replace("hard", "none"), true), memory(&CGROUP.replace("htcondor", ""), true)],
            [None; 2]
        );
        assert!(memory("WANT_HOLD = JobUniverse != 13 && MemoryUsage > Memory", false).is_some());
        assert!(memory("WANT_HOLD = Owner == \"MemoryUsage\"", false).is_none());
    }

    #[test]
    fn a_limit_at_which_a_job_swaps_is_not_enforced() {
        let is_enforced =
            |dump: &str, release, swap_mb| limits(dump, release, swap_mb, true).enforcement[Resource::Memory].is_some();
        assert_eq!([is_enforced(CGROUP, "23.9.6", 1024), is_enforced(CGROUP, "23.9.6", 0)], [false, true]);
        assert!(is_enforced(CGROUP, "25.14.1", 1024));
        assert!(is_enforced(&format!("{CGROUP}\nDISABLE_SWAP_FOR_JOB = true"), "23.9.6", 1024));
        assert!(!is_enforced(&format!("{CGROUP}\nDISABLE_SWAP_FOR_JOB = false"), "25.14.1", 1024));
    }

    #[test]
    fn what_a_machine_stops_jobs_for_is_followed_through_its_own_attributes() {
        let stops_on_time = |dump| limits(dump, "25.14.1", 0, false).stops_on.may_include(&["MaxWallTimeMins"]);
        assert!(stops_on_time("SLOT_TYPE_1_PREEMPT = TotalJobRunTime > Allowed"));
        assert!(!stops_on_time("PREEMPT = false\nPREEMPTION_REQUIREMENTS = TotalJobRunTime > Allowed"));
    }

    #[test]
    fn a_machine_that_falls_silent_keeps_its_last_answer() {
        let (mut machines, sample) = (Machines::default(), [Ad::from_json(r#"{"Machine": "a"}"#).unwrap()]);
        machines.ask_with(&sample, |_, _| Ok(limits(CGROUP, "25.14.1", 0, true)));
        machines.ask_with(&sample, |_, _| anyhow::bail!("no answer"));
        assert_eq!((machines.enforcement(Resource::Memory), machines.num_silent_rounds), (Some("a cgroup limit"), 1));
        assert_eq!(machines.silent, ["a"]);
    }

    #[test]
    fn the_smallest_slot_follows_the_machines_own_rounding() {
        assert_eq!(smallest_slot_mb("quantize(RequestMemory, {1024})"), Some(1024));
        assert_eq!(smallest_slot_mb(""), None);
    }
}
