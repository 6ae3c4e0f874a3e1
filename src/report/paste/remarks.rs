//! The comments that say why a line has its value, or is missing. Each dialect puts its own mark before them.

use crate::model::resource::Resource;
use crate::plan::history::{Attempts, Shared};
use crate::plan::recommendation::{Basis, Recommendation};
use crate::report::changes::need_in_words;
use crate::report::wording::amount;

/// The value for all of a task's jobs, if there is one. What has to be said of it is added to `lines`.
pub fn explained_value(
    request: &Recommendation,
    resource: Resource,
    attempts: Attempts,
    comment_mark: &str,
    lines: &mut Vec<String>,
) -> Option<u32> {
    let shared = request.shared(resource, attempts)?;
    lines.extend(remark(request, resource, shared).map(|remark| format!("{comment_mark} {remark}")));
    shared.value()
}

pub fn remark(request: &Recommendation, resource: Resource, shared: Shared) -> Option<String> {
    let (noun, own) = (resource.entry().noun, request.amounts[resource]?);
    let submitted = request.submitted.amount(resource);
    let for_the_usual_job = match submitted.filter(|submitted| *submitted != own.value) {
        Some(submitted) => {
            format!(" Jobs that ask for {} are advised {}.", amount(resource, submitted), amount(resource, own.value))
        }
        None => String::new(),
    };
    match shared {
        Shared::Same(value) if own.basis == Basis::Doubled => {
            let how = if submitted.is_some_and(|submitted| value > submitted.saturating_mul(2)) {
                "Raised"
            } else {
                "Doubled"
            };
            Some(format!("{how}, as a trial: jobs were killed for {noun}."))
        }
        Shared::Same(_) => None,
        Shared::Lifted { need, .. } => Some(format!(
            "This covers the largest success, which needed {}.{for_the_usual_job}",
            need_in_words(resource, need)
        )),
        Shared::LeftOut { need: Some(need) } => Some(format!(
            "No line for {noun}: a job that succeeded needed {}, more than the usual one asks for.{for_the_usual_job}",
            need_in_words(resource, need)
        )),
        Shared::LeftOut { need: None } if request.changes(resource) => {
            Some(format!("No line for {noun}: no one value is known to be safe for every job.{for_the_usual_job}"))
        }
        Shared::LeftOut { need: None } => None,
    }
}
