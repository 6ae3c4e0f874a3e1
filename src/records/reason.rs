//! Why a record, or one measurement in it, is left out. The names are metric labels.

use strum::{Display, EnumIter, IntoStaticStr};

/// A sound record that sizing has no use for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumIter, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Skip {
    /// Idle, waiting, or held before it has run.
    NotRunning,
    NeverStarted,
    /// A DAG manager, or a CRAB probe or tail job.
    NotPayload,
    /// A DIRAC job in the default job group.
    NoTask,
    /// Older than `window.max_age`.
    Expired,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumIter, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Fault {
    Empty,
    TooLarge,
    TooDeep,
    Malformed,
    UnknownFormat,
    EpochHistory,
    MissingField,
    BadField,
    BadName,
    FromTheFuture,
    /// A value that could mean two things, such as an unknown outcome. A command that reads files stops at it.
    Ambiguous,
    /// Reading it made jobsizer panic, which is a bug.
    ReaderFailed,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rejection {
    pub fault: Fault,
    pub field: Option<&'static str>,
    /// Never quotes a name or free text from the record: records hold personal data.
    pub detail: String,
}

impl Rejection {
    pub fn new(fault: Fault, detail: impl Into<String>) -> Self {
        Self { fault, field: None, detail: detail.into() }
    }

    pub fn of_field(fault: Fault, field: &'static str, problem: &str) -> Self {
        Self { fault, field: Some(field), detail: format!("{field} {problem}") }
    }

    pub fn missing(field: &'static str) -> Self {
        Self::of_field(Fault::MissingField, field, "is missing")
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Unused {
    Skipped(Skip),
    Rejected(Rejection),
}

impl From<Skip> for Unused {
    fn from(skip: Skip) -> Self {
        Self::Skipped(skip)
    }
}

impl From<Rejection> for Unused {
    fn from(rejection: Rejection) -> Self {
        Self::Rejected(rejection)
    }
}

/// A measurement that was impossible or unreadable, in a record that is otherwise used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumIter, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Dropped {
    StartTime,
    WallTime,
    CpuTime,
    Cores,
    Memory,
    Request,
    Benchmark,
    Disk,
    InputSize,
    Gpus,
}
