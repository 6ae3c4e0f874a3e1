//! What the policies that can stop a job names, directly or through other attributes.

use std::collections::BTreeSet;

use super::ad::{Ad, words};

/// The attributes by which a job is removed, held or evicted.
pub const POLICIES: [&str; 9] = [
    "PeriodicRemove",
    "PeriodicHold",
    "PeriodicVacate",
    "OnExitHold",
    "OnExitRemove",
    "TimerRemove",
    "AllowedExecuteDuration",
    "AllowedJobDuration",
    "MaxWallTimeMinsRun",
];

/// Keywords, and measurements that HTCondor or CRAB writes: none can lead to a request.
pub const LEAVES: [&str; 27] = [
    "true",
    "false",
    "undefined",
    "error",
    "is",
    "isnt",
    "my",
    "target",
    "currenttime",
    "jobstatus",
    "enteredcurrentstatus",
    "jobcurrentstartdate",
    "jobstartdate",
    "qdate",
    "remotewallclocktime",
    "memoryusage",
    "residentsetsize",
    "diskusage",
    "imagesize",
    "exitcode",
    "exitbysignal",
    "holdreasoncode",
    "holdreasonsubcode",
    "numholds",
    "numjobcompletions",
    "crab_taskendtime",
    "x509userproxyexpiration",
];

/// All names are in lower case.
#[derive(Debug, Default)]
pub struct PolicyReads {
    names: BTreeSet<String>,
    /// Those of `read` that were not asked of the schedd, and so might lead anywhere.
    pub unknown: BTreeSet<String>,
    has_policy: bool,
}

impl PolicyReads {
    /// `system_policy` is the text of the schedd's own policies; `fetched` is what `ad` would hold
    /// if the job had it.
    pub fn of(ad: &Ad, system_policy: &str, fetched: &BTreeSet<String>) -> Self {
        let own = POLICIES.iter().filter_map(|name| ad.get(name));
        let mut texts: Vec<&str> = own.chain([system_policy]).collect();
        let has_policy = texts.iter().any(|text| !["", "true", "false"].contains(text));
        let mut reads = Self { has_policy, ..Self::default() };
        while let Some(text) = texts.pop() {
            for name in words(text).filter(|word| !word.starts_with(|c: char| c.is_ascii_digit())) {
                let name = name.to_ascii_lowercase();
                if !reads.names.insert(name.clone()) || LEAVES.contains(&name.as_str()) {
                    continue;
                }
                if fetched.contains(&name) {
                    texts.extend(ad.get(&name));
                } else {
                    reads.unknown.insert(name);
                }
            }
        }
        reads
    }

    pub fn may_read(&self, names: &[&str]) -> bool {
        !self.unknown.is_empty() || names.iter().any(|name| self.names.contains(&name.to_ascii_lowercase()))
    }

    pub fn has_policy(&self) -> bool {
        self.has_policy
    }

    pub fn into_names(self) -> impl Iterator<Item = String> {
        self.names.into_iter().filter(|name| !LEAVES.contains(&name.as_str()))
    }
}

/// The expressions in the output of `condor_config_val -dump SYSTEM_PERIODIC` that can stop a job.
pub fn system_policy(dump: &str) -> String {
    let expressions = dump.lines().filter(|line| !line.starts_with(['#', '@'])).filter_map(|line| {
        // Any other line continues a value of several lines.
        let Some((name, value)) = line.split_once('=').filter(|_| line.to_uppercase().contains("SYSTEM_PERIODIC"))
        else {
            return Some(line);
        };
        let name = name.trim_end_matches([' ', '@']).to_uppercase();
        let is_harmless = name.contains("PERIODIC_RELEASE")
            || ["_NAMES", "_REASON", "_SUBCODE"].iter().any(|end| name.ends_with(end));
        (!is_harmless).then_some(value)
    });
    expressions.collect::<Vec<_>>().join(" ").trim().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_system_policies_that_stop_jobs_count() {
        let dump = "# Parameters with names that match SYSTEM_PERIODIC:\nSYSTEM_PERIODIC_HOLD_REASON = \"Why\"\n\
            SYSTEM_PERIODIC_RELEASE = A\nSYSTEM_PERIODIC_REMOVE_NAMES = Long\nSYSTEM_PERIODIC_REMOVE_Long = B == 1\n|| C\n";
        assert_eq!(system_policy(dump), "B == 1 || C");
    }
}
