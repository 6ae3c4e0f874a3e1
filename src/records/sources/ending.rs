//! How a job ended, and the words that batch systems have for it.

use serde::{Deserialize, Serialize};

use crate::model::sample::Outcome;
use crate::records::reason::Skip;

/// The names are values of `records.outcomes`, and are sent to Kafka.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Succeeded,
    #[default]
    Failed,
    TimeKilled,
    MemoryKilled,
    DiskKilled,
    Running,
    Waiting,
    NeverStarted,
    NotPayload,
}

/// In lower case, with nothing between words. The short ones are Slurm's.
#[rustfmt::skip]
const WORDS: [(Ending, &[&str]); 8] = [
    (Ending::Succeeded, &[
        "completed", "complete", "succeeded", "success", "successful", "done", "ok", "finished", "passed", "pass",
        "cached", "cd",
    ]),
    (Ending::Failed, &[
        "failed", "fail", "failure", "error", "errored", "exit", "aborted", "cancelled", "canceled", "killed", "removed",
        "deleted", "crashed", "terminated", "evicted", "preempted", "requeued", "requeuehold", "requeuefed", "resizing",
        "specialexit", "nodefail", "bootfail", "deadline", "lost", "f", "ca", "nf", "bf", "dl", "pr", "rq", "rs",
    ]),
    (Ending::TimeKilled, &[
        "timeout", "timedout", "timelimit", "timekilled", "walltime", "walltimeexceeded", "timeexceeded",
        "deadlineexceeded", "termrunlimit", "to",
    ]),
    (Ending::MemoryKilled, &[
        "outofmemory", "oom", "oomkill", "oomkilled", "memorykilled", "memorylimit", "memoryexceeded", "termmemlimit",
    ]),
    (Ending::DiskKilled, &["diskkilled", "outofdisk", "disklimit", "diskexceeded"]),
    (Ending::Running, &["running", "run", "completing", "stageout", "r", "cg"]),
    (Ending::Waiting, &[
        "pending", "pend", "queued", "idle", "held", "waiting", "submitted", "new", "suspended", "stopped",
        "configuring", "pd",
    ]),
    (Ending::NeverStarted, &["revoked", "skipped"]),
];

impl Ending {
    /// Also `CANCELLED by 1000`, and `OUT_OF_ME+` where a narrow column has cut the word.
    pub fn of_word(text: &str) -> Option<Self> {
        let word = text.split(" by").next()?.replace([' ', '_', '-'], "").to_ascii_lowercase();
        let is_match = |known: &&str| word.strip_suffix('+').map_or(*known == word, |start| known.starts_with(start));
        let mut matching = WORDS.iter().filter(|(_, words)| words.iter().any(is_match)).map(|(ending, _)| *ending);
        matching.next().filter(|_| matching.next().is_none())
    }

    pub fn outcome(self) -> Result<Outcome, Skip> {
        match self {
            Self::Succeeded => Ok(Outcome::Succeeded),
            Self::Failed => Ok(Outcome::Failed),
            Self::TimeKilled => Ok(Outcome::TimeKilled),
            Self::MemoryKilled => Ok(Outcome::MemoryKilled),
            Self::DiskKilled => Ok(Outcome::DiskKilled),
            Self::Running => Ok(Outcome::Running),
            Self::Waiting => Err(Skip::NotRunning),
            Self::NeverStarted => Err(Skip::NeverStarted),
            Self::NotPayload => Err(Skip::NotPayload),
        }
    }
}
