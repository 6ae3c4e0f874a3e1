//! What the engine tells its owner to count.

use strum::IntoEnumIterator;

use super::damping::Cause;
use crate::model::resource::Resource;
use crate::model::sample::Sample;
use crate::policy::Abstention;

#[derive(Clone, Debug, PartialEq)]
pub enum Fact {
    /// A job that ran under advice has ended.
    TunedJobEnded(Sample),
    TasksEvicted(usize),
    /// An evaluation that a fresh observation caused left a part of the advice null.
    Abstained(Resource, Abstention),
    /// Such an evaluation gave a warning.
    Warned,
    /// With the time at which the first observation behind it was written, if one caused it.
    Published {
        cause: Cause,
        changed_at_ms: Option<i64>,
    },
}

impl Fact {
    pub(super) fn of_ended_job(job: &Sample) -> Option<Self> {
        Resource::iter().any(|resource| (resource.entry().is_tuned)(job)).then_some(Self::TunedJobEnded(*job))
    }
}
