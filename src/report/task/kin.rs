//! Whose evidence borrowed advice is.

use crate::model::kin::{KinFamily, Relation};
use crate::model::resource::Resource;
use crate::model::task::TaskKey;
use crate::plan::selection::JobAdvice;
use crate::report::wording::with_separators;

/// `None` for a part that is the task's own.
pub fn borrowed_reason(advice: &JobAdvice, resource: Resource) -> Option<String> {
    let lender = advice.lenders[resource].as_ref()?;
    let reason = advice.update.reasons.of(resource);
    let theirs = reason.strip_prefix(&format!("borrowed from {lender}: ")).unwrap_or(reason);
    Some(format!("borrowed from {}, for want of enough jobs of its own: {}", in_words(lender), with_separators(theirs)))
}

fn in_words(family: &TaskKey) -> String {
    match KinFamily::of(family.as_str()) {
        Some(KinFamily { relation: Relation::Near, pattern, .. }) => {
            format!("its kin, the tasks named {} with any number for #", pattern.replace('%', "#"))
        }
        Some(KinFamily { relation: Relation::Far, pattern, .. }) => format!("its kin, all the tasks of {pattern}"),
        None => format!("the family {}", family.task()),
    }
}
