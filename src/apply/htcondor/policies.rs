//! The policies that can stop a job: its own, and the schedd's.

use super::evaluation::{Reads, View, parsed};
use crate::classad::{Attributes, Lookup};

/// The job's own that are evaluated while it waits or runs, and the schedd's have namesakes of.
pub const PERIODIC: [&str; 3] = ["PeriodicRemove", "PeriodicVacate", "PeriodicHold"];
/// The attributes by which a job is removed or evicted.
const ENDING: [&str; 5] = ["PeriodicRemove", "PeriodicVacate", "OnExitRemove", "TimerRemove", "MaxWallTimeMinsRun"];
/// Those that only ever hold it.
const HOLDING: [&str; 4] = ["PeriodicHold", "OnExitHold", "AllowedExecuteDuration", "AllowedJobDuration"];

pub fn attributes() -> impl Iterator<Item = &'static str> {
    ENDING.into_iter().chain(HOLDING)
}

/// One of the schedd's `SYSTEM_PERIODIC_*` expressions.
#[derive(Clone, Debug, PartialEq)]
pub struct SystemExpression {
    pub text: String,
    pub parsed: Lookup,
}

impl SystemExpression {
    pub fn new(text: &str) -> Self {
        Self { text: text.to_owned(), parsed: parsed(text) }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct SystemPolicy {
    pub holding: Vec<SystemExpression>,
    /// Those that remove or evict.
    pub ending: Vec<SystemExpression>,
}

impl SystemPolicy {
    /// From the settings whose names hold `SYSTEM_PERIODIC`.
    pub fn from_settings(settings: &[(String, String)]) -> Self {
        let mut policy = Self::default();
        for (name, text) in settings {
            let is_harmless = name.contains("PERIODIC_RELEASE")
                || ["_NAMES", "_REASON", "_SUBCODE"].iter().any(|end| name.ends_with(end));
            if !is_harmless && !text.is_empty() {
                let list = if name.contains("PERIODIC_HOLD") { &mut policy.holding } else { &mut policy.ending };
                list.push(SystemExpression::new(text));
            }
        }
        policy
    }

    pub fn all(&self) -> impl Iterator<Item = &Lookup> {
        self.holding.iter().chain(&self.ending).map(|expression| &expression.parsed)
    }
}

/// What the job's policies and the schedd's read of one job.
#[derive(Debug, Default)]
pub struct PolicyReads {
    pub all: Reads,
    /// Those that remove or evict it.
    pub ending: Reads,
    /// Whether any of them is more than a constant.
    pub has_policy: bool,
}

impl PolicyReads {
    pub fn of(job: View, system: &SystemPolicy) -> Self {
        let reads = |own: &[&str], systems: &[SystemExpression]| {
            let own = own.iter().map(|name| job.lookup(&name.to_ascii_lowercase()));
            Reads::of(own.chain(systems.iter().map(|expression| expression.parsed.clone())), &job)
        };
        let ending = reads(&ENDING, &system.ending);
        let mut all = reads(&HOLDING, &system.holding);
        all.extend(&ending);
        let systems = system.holding.iter().chain(&system.ending).map(|expression| expression.text.as_str());
        let mut texts = attributes().filter_map(|name| job.ad.get(name)).chain(systems);
        let has_policy = texts.any(|text| !["true", "false"].contains(&text.to_ascii_lowercase().as_str()));
        Self { all, ending, has_policy }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::apply::htcondor::schedd::settings_in;

    #[test]
    fn only_system_policies_that_stop_jobs_count() {
        let dump = "# Parameters with names that match SYSTEM_PERIODIC:\nSYSTEM_PERIODIC_HOLD_REASON = \"Why\"\n\
            SYSTEM_PERIODIC_RELEASE = A\nSYSTEM_PERIODIC_REMOVE_NAMES = Long\nSYSTEM_PERIODIC_REMOVE_Long = B == 1\n|| C\n\
            SYSTEM_PERIODIC_REMOVE @=end\nD == 2\n@end\nSYSTEM_PERIODIC_VACATE = \nSYSTEM_PERIODIC_HOLD = E\n";
        let expected = SystemPolicy {
            holding: vec![SystemExpression::new("E")],
            ending: ["B == 1 || C", "D == 2"].map(SystemExpression::new).into(),
        };
        assert_eq!(SystemPolicy::from_settings(&settings_in(dump)), expected);
    }
}
