//! What the policies that can stop a job names, directly or through other attributes.

use std::collections::BTreeSet;

use super::ad::{Ad, words};
use super::restarts::RestartCheck;
use super::site::Site;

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

/// Those of them that only ever hold it.
const HOLDING: [&str; 4] = ["PeriodicHold", "OnExitHold", "AllowedExecuteDuration", "AllowedJobDuration"];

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

/// The text of the schedd's own policies.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SystemPolicy {
    pub holding: String,
    /// Those that remove or evict.
    pub ending: String,
}

/// What the job's policies and the schedd's come to for one job. All names are in lower case.
#[derive(Debug, Default)]
pub struct JobPolicies {
    pub all: PolicyReads,
    /// Those that remove or evict it.
    pub ending: PolicyReads,
    /// What its own policies and requirements read that a lost start may change.
    pub own_doubts: BTreeSet<String>,
    /// The same for the schedd's policies.
    pub system_doubts: BTreeSet<String>,
    looked_up: BTreeSet<String>,
}

impl JobPolicies {
    /// `fetched` is what `ad` would hold if the job had it. Doubts are only looked for if it `may_lose_a_start`.
    pub fn of(ad: &Ad, site: &Site, fetched: &BTreeSet<String>, may_lose_a_start: bool) -> Self {
        let SystemPolicy { holding, ending } = &site.schedd.policy;
        let own = POLICIES.iter().filter_map(|name| ad.get(name));
        let own_ending = POLICIES.iter().filter(|name| !HOLDING.contains(name)).filter_map(|name| ad.get(name));
        let mut policies = Self {
            all: PolicyReads::of(ad, own.clone().chain([holding.as_str(), ending]).collect(), fetched),
            ending: PolicyReads::of(ad, own_ending.chain([ending.as_str()]).collect(), fetched),
            ..Self::default()
        };
        if !may_lose_a_start {
            return policies;
        }

        let check = RestartCheck { ad, fetched, slot_attributes: &site.survey.slot_attributes };
        let requirements = ad.get("Requirements").map(|text| check.doubts(text, true));
        for doubts in own.map(|text| check.doubts(text, false)).chain(requirements) {
            policies.own_doubts.extend(doubts.attributes);
            policies.looked_up.extend(doubts.looked_up);
        }
        // A deadline, which a lost start brings nearer.
        policies.own_doubts.extend(ad.get("TimerRemove").map(|_| "timerremove".to_owned()));
        for doubts in [holding, ending].map(|text| check.doubts(text, false)) {
            policies.system_doubts.extend(doubts.attributes);
            policies.looked_up.extend(doubts.looked_up);
        }
        policies
    }

    /// The attributes that have to be fetched for all this to be right.
    pub fn into_names(self) -> BTreeSet<String> {
        self.all.into_names().chain(self.looked_up).collect()
    }
}

/// All names are in lower case.
#[derive(Debug, Default)]
pub struct PolicyReads {
    names: BTreeSet<String>,
    /// Those of `read` that were not asked of the schedd, and so might lead anywhere.
    unknown: BTreeSet<String>,
    has_policy: bool,
}

impl PolicyReads {
    /// Of the policies that can put the job on hold.
    pub fn holding(ad: &Ad, system: &SystemPolicy, fetched: &BTreeSet<String>) -> Self {
        Self::of(ad, HOLDING.iter().filter_map(|name| ad.get(name)).chain([system.holding.as_str()]).collect(), fetched)
    }

    fn of<'a>(ad: &'a Ad, mut texts: Vec<&'a str>, fetched: &BTreeSet<String>) -> Self {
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

    pub fn is_complete(&self) -> bool {
        self.unknown.is_empty()
    }

    pub fn has_policy(&self) -> bool {
        self.has_policy
    }

    pub fn into_names(self) -> impl Iterator<Item = String> {
        self.names.into_iter().filter(|name| !LEAVES.contains(&name.as_str()))
    }
}

impl SystemPolicy {
    /// From the output of `condor_config_val -dump SYSTEM_PERIODIC`.
    pub fn from_dump(dump: &str) -> Self {
        let mut policy = Self::default();
        let mut setting = String::new();
        for line in dump.lines().filter(|line| !line.starts_with(['#', '@']) && !line.trim().is_empty()) {
            // Any other line continues a value of several lines.
            let start = line.split_once('=').filter(|(name, _)| name.to_uppercase().contains("SYSTEM_PERIODIC"));
            if let Some((name, _)) = start {
                setting = name.trim_end_matches([' ', '@']).to_uppercase();
            }
            let is_harmless = setting.contains("PERIODIC_RELEASE")
                || ["_NAMES", "_REASON", "_SUBCODE"].iter().any(|end| setting.ends_with(end));
            let text = match start {
                // `NAME @=end` only names the line that ends the value.
                Some((name, _)) if name.ends_with('@') => "",
                Some((_, value)) => value.trim(),
                None => line.trim(),
            };
            if is_harmless || (text.is_empty() && start.is_none_or(|(name, _)| !name.ends_with('@'))) {
                continue;
            }
            let joined = if setting.contains("PERIODIC_HOLD") { &mut policy.holding } else { &mut policy.ending };
            if !joined.is_empty() {
                joined.push_str(if start.is_some() { " || " } else { " " });
            }
            joined.push_str(text);
        }
        policy
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_system_policies_that_stop_jobs_count() {
        let dump = "# Parameters with names that match SYSTEM_PERIODIC:\nSYSTEM_PERIODIC_HOLD_REASON = \"Why\"\n\
            SYSTEM_PERIODIC_RELEASE = A\nSYSTEM_PERIODIC_REMOVE_NAMES = Long\nSYSTEM_PERIODIC_REMOVE_Long = B == 1\n|| C\n\
            SYSTEM_PERIODIC_REMOVE @=end\nD\n@end\nSYSTEM_PERIODIC_VACATE = \nSYSTEM_PERIODIC_HOLD = E\n";
        assert_eq!(
            SystemPolicy::from_dump(dump),
            SystemPolicy { holding: "E".into(), ending: "B == 1 || C ||  D".into() }
        );
    }
}
