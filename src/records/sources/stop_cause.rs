//! Why HTCondor held, evicted or removed a job.

use crate::model::sample::Outcome;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StopCause {
    Memory,
    Disk,
    Time,
    /// `condor_hold`, or a job that was submitted on hold.
    Person,
    Other,
}

const BY_REQUEST: i64 = 1;
const BY_JOB_POLICY: i64 = 3;
const SUBMITTED_ON_HOLD: i64 = 15;
const BY_STARTD_POLICY: i64 = 21;
const BY_SYSTEM_POLICY: i64 = 26;
const OUT_OF_RESOURCES: i64 = 34;
const JOB_DURATION_EXCEEDED: i64 = 46;
const EXECUTE_DURATION_EXCEEDED: i64 = 47;
const SUBCODE_MEMORY: i64 = 102;
const SUBCODE_DISK: i64 = 104;

const MEMORY_WORDS: &[&str] = &["memory", "residentsetsize", " oom", " rss", " ram "];
const DISK_WORDS: &[&str] = &["disk", "scratch"];
const TIME_WORDS: &[&str] = &[
    "wall clock",
    "wallclock",
    "wall time",
    "walltime",
    "runtime",
    "run time",
    "running time",
    "time limit",
    "lifetime",
    "too long",
];
/// These hold one of the words above, and are no limit of a job's.
const LOOKALIKES: &[&str] = &["container runtime", "runtime error", "proxy lifetime", "disk quota"];

/// How `RemoveReason` starts for `condor_rm`, and for the nodes of a DAG that was removed.
const REMOVALS_BY_PERSON: [&str; 2] = ["via condor_rm", "removed because <OtherJobRemoveRequirements"];

/// Which of [`REMOVALS_BY_PERSON`] it is. The rest of such a reason names the person.
pub fn removal_by_person(reason: &str) -> Option<&'static str> {
    REMOVALS_BY_PERSON.into_iter().find(|start| reason.starts_with(start))
}

impl StopCause {
    /// The cause of a hold or an eviction, from `HoldReasonCode`, `HoldReasonSubCode` and
    /// `HoldReason`, or from their `LastHold` or `Vacate` namesakes. A missing subcode is 0.
    pub fn of(code: i64, subcode: i64, reason: &str) -> Self {
        match (code, subcode) {
            (BY_REQUEST | SUBMITTED_ON_HOLD, _) => Self::Person,
            (JOB_DURATION_EXCEEDED | EXECUTE_DURATION_EXCEEDED, _) => Self::Time,
            (BY_STARTD_POLICY | OUT_OF_RESOURCES, SUBCODE_MEMORY) => Self::Memory,
            (BY_STARTD_POLICY | OUT_OF_RESOURCES, SUBCODE_DISK) => Self::Disk,
            // Up to 24.0 an execute node gives no subcode, for memory or for disk.
            (OUT_OF_RESOURCES, 0) => Self::named_in(reason).unwrap_or(Self::Memory),
            // The author of a policy chooses its subcodes, so only its text tells.
            (BY_JOB_POLICY | BY_SYSTEM_POLICY | BY_STARTD_POLICY | OUT_OF_RESOURCES, _) => {
                Self::named_in(reason).unwrap_or(Self::Other)
            }
            // Such as a failed transfer, whose text may well speak of a full disk.
            _ => Self::Other,
        }
    }

    /// The one limit that a reason names. HTCondor's own text quotes the whole policy, which tells
    /// nothing when that policy has a clause for each limit.
    pub fn named_in(reason: &str) -> Option<Self> {
        let reason = reason.to_ascii_lowercase();
        if reason.contains("via condor_") {
            return None;
        }
        // "Error from slot1@bigmemory3: ..." begins with the name of a machine.
        let after_machine = reason.strip_prefix("error from ").and_then(|rest| rest.split_once(": "));
        let mut text = format!(" {} ", after_machine.map_or(reason.as_str(), |(_, text)| text));
        for lookalike in LOOKALIKES {
            if text.contains(lookalike) {
                text = text.replace(lookalike, "");
            }
        }
        let says = |words: &[&str]| words.iter().any(|word| text.contains(word));
        match (says(MEMORY_WORDS), says(DISK_WORDS), says(TIME_WORDS)) {
            (true, false, false) => Some(Self::Memory),
            (false, true, false) => Some(Self::Disk),
            (false, false, true) => Some(Self::Time),
            _ => None,
        }
    }

    /// A reason that names this limit, and no person or machine.
    pub fn plain_reason(self) -> Option<&'static str> {
        match self {
            Self::Memory => Some("memory use"),
            Self::Disk => Some("disk use"),
            Self::Time => Some("wall clock limit"),
            Self::Person | Self::Other => None,
        }
    }

    /// `None` unless the job was stopped at a limit.
    pub fn kill(self) -> Option<Outcome> {
        match self {
            Self::Memory => Some(Outcome::MemoryKilled),
            Self::Disk => Some(Outcome::DiskKilled),
            Self::Time => Some(Outcome::TimeKilled),
            Self::Person | Self::Other => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::StopCause::{self, *};

    #[test]
    fn codes_name_the_cause_and_a_policys_text_does_where_they_cannot() {
        let cases = [
            (34, 102, "", Memory),
            (34, 0, "Job has gone over memory limit of 2048 megabytes.", Memory),
            (34, 0, "", Memory),
            (34, 0, "Error from slot1@bigmemory3: Job has exceeded its disk limit", Disk),
            (34, 104, "", Disk),
            (21, 102, "", Memory),
            (21, 103, "disk usage exceeded request_disk", Disk),
            (21, 101, "Error from slot1@bigmemory3: cpu usage exceeded request_cpus", Other),
            (26, 102, "Too many restarts", Other),
            (26, 8, "SYSTEM_PERIODIC_HOLD Run Time/limit 28815/28800", Time),
            (26, 0, "Job used more RAM than it requested", Memory),
            (26, 0, "The proxy lifetime is too short", Other),
            (3, 0, "The job attribute PeriodicHold expression 'MemoryUsage > 9 || DiskUsage > 9' is TRUE", Other),
            (47, 0, "", Time),
            (1, 0, "uses too much memory (by user admin)", Person),
            (12, 122, "Transfer output files failure: No space left on disk", Other),
        ];
        for (code, subcode, reason, expected) in cases {
            assert_eq!(StopCause::of(code, subcode, reason), expected, "{code}/{subcode} {reason}");
            let plain = StopCause::named_in(reason).and_then(StopCause::plain_reason).unwrap_or_default();
            assert_eq!(StopCause::of(code, subcode, plain), expected, "{code}/{subcode} {plain}");
        }
    }
}
