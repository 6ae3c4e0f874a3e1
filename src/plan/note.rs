//! Why advice, or a part of it, is not applied to a job.

use strum::{EnumIter, EnumMessage, EnumProperty, IntoStaticStr};

/// The name is the label of a metric, and a reason in the answer of `size`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[derive(EnumIter, EnumMessage, EnumProperty, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Note {
    #[strum(message = "left alone: the owner has set JobSizerOptOut")]
    OptedOut,
    #[strum(message = "left alone: only vanilla and container jobs in batch use are edited")]
    UnknownKind,
    #[strum(message = "left alone: the task is outside the canary", props(setting = "apply.canary_percent"))]
    OutsideCanary,
    #[strum(message = "left alone: a user has edited a value that jobsizer set")]
    UserEdited,
    #[strum(message = "left alone: rescued once, after a value that jobsizer set was too small")]
    Rescued,
    #[strum(message = "left alone: a value could not be saved and restored exactly")]
    Unportable,
    #[strum(
        message = "a request is left alone because the schedd lets nobody change what its edit needs",
        props(setting = "IMMUTABLE_JOB_ATTRS")
    )]
    Immutable,
    #[strum(message = "nothing is lowered for a retry, or a job that asks for more than its task did")]
    Raised,
    #[strum(message = "a request is left alone because a policy that stops the job reads it")]
    ReadByPolicy,
    #[strum(message = "a request is left alone because its value cannot be worked out")]
    Expression,
    #[strum(message = "advice outside the bounds in [apply] is not applied", props(setting = "apply.min_* and max_*"))]
    OutOfBounds,
    #[strum(message = "needs resubmission with more memory: WMAgent fixes the kill threshold at submission")]
    NeedsResubmission,
    #[strum(message = "not lowered until newer advice comes: several jobs of the task needed a rescue")]
    Paused,
    #[strum(
        message = "no limit is lowered: the job has no sandbox, so a second run would repeat what the first had done",
        props(setting = "apply.rerun_in_place")
    )]
    WorksInPlace,
    #[strum(message = "no limit is lowered: the job's own policy or requirements may not let it start again")]
    NotRestartable,
    #[strum(message = "no limit is lowered: a kill could be final", props(setting = "apply.lower_final_limits"))]
    FinalKill,
    #[strum(message = "no limit is lowered: a kill could be final, and the task has no recent evidence of its own")]
    NoOwnEvidence,
    #[strum(message = "disk is not lowered: the advice is no more than the job's input")]
    BelowInput,
    #[strum(message = "a request is left alone because slots that take the job now would refuse it")]
    WouldLoseSlots,
    #[strum(message = "nothing is lowered: the job's slots are static, so a lower request would free nothing")]
    StaticSlots,
    #[strum(
        message = "warning: the advice is more than any slot of the pool can give, so the largest slot is the limit"
    )]
    LargerThanAnySlot,
    #[strum(
        message = "warning: memory and disk stay as submitted, because no slot that fits the job is known",
        props(setting = "apply.largest_slot_memory_mb")
    )]
    NoSlotKnown,
    #[strum(
        message = "no time is written, because no slot of the pool reads MaxWallTimeMins",
        props(setting = "apply.write_unread_time")
    )]
    TimeUnread,
}

impl Note {
    /// It is the same for every task, so it is said once.
    pub fn is_of_the_pool(self) -> bool {
        self == Self::TimeUnread
    }

    /// With the setting that would lift it, where there is one.
    pub fn sentence(self) -> String {
        let message = self.get_message().expect("every note has a message");
        self.get_str("setting").map_or_else(|| message.to_owned(), |setting| format!("{message}; see {setting}"))
    }
}

/// A value to set; or nothing to do; or advice that is not applied, and why.
pub(super) type Step<T> = Result<Option<T>, Note>;

pub(super) fn require(condition: bool, otherwise: Note) -> Result<(), Note> {
    if condition { Ok(()) } else { Err(otherwise) }
}
