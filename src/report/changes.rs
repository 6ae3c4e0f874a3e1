//! What a request changes, in words.

use super::wording::{amount, attempts, capitalised, listed, measure, number};
use crate::account::Reservation;
use crate::model::resource::Resource;
use crate::plan::recommendation::{Basis, Recommendation};

/// The order in which every report speaks of the resources.
pub const RESOURCES: [Resource; 5] =
    [Resource::Gpus, Resource::Memory, Resource::WallTime, Resource::Cores, Resource::Disk];

/// "2,500 MB of memory", "4 cores".
pub fn amount_of(resource: Resource, value: u32) -> String {
    match resource {
        Resource::Cores | Resource::Gpus => amount(resource, value),
        _ => format!("{} of {}", amount(resource, value), resource.entry().noun),
    }
}

/// "120 GB-hours of memory", "36 core-hours".
pub fn reserved_amount(resource: Resource, value: f64) -> String {
    let amount = measure(value, Reservation::unit_of(resource));
    if matches!(resource, Resource::Cores | Resource::Gpus) {
        amount
    } else {
        format!("{amount} of {}", resource.entry().noun)
    }
}

/// "Ask for 4 cores (down from 8) and ...", or `None` if nothing changes.
pub fn sentences(request: &Recommendation) -> Option<String> {
    let changes: Vec<String> = RESOURCES.into_iter().filter_map(|resource| change(request, resource)).collect();
    let first_attempt = (!changes.is_empty()).then(|| format!("Ask for {}.", listed(&changes)));
    first_attempt
        .into_iter()
        .chain(super::gpus::change(request))
        .chain(retries(request))
        .reduce(|text, next| format!("{text} {next}"))
}

/// "200 MB of memory (then 400, or 500 without retries) and 15 min of wall time", or `None` if nothing changes.
pub fn in_brief(request: &Recommendation) -> Option<String> {
    let change = |resource: Resource| {
        let first = amount_of(resource, request.first_attempt(resource).filter(|_| request.changes(resource))?);
        match request.memory_attempts_mb.split_first().filter(|_| resource == Resource::Memory) {
            Some((_, later_mb)) => Some(format!(
                "{first} (then {}; {} without retries)",
                attempts(later_mb),
                number(request.value(resource)?)
            )),
            None => Some(first),
        }
    };
    let changes: Vec<String> = RESOURCES.into_iter().filter_map(change).collect();
    (!changes.is_empty()).then(|| listed(&changes))
}

/// "memory, MB", "cores".
pub fn column_title(resource: Resource) -> String {
    let entry = resource.entry();
    if entry.noun == entry.unit { entry.noun.into() } else { format!("{}, {}", entry.noun, entry.unit) }
}

/// The least limit under which a job would have succeeded.
pub fn need_in_words(resource: Resource, need: u32) -> String {
    amount(resource, need) + if resource == Resource::WallTime { " with its staging and a warning signal" } else { "" }
}

/// Why a resource that has advice gets another value, or stays as it was submitted, for a job that gets one attempt.
pub fn why_not_followed(request: &Recommendation, resource: Resource) -> Option<String> {
    if let Some(need) = request.history.lifted_for[resource] {
        let is_raised = request.submitted.amount(resource).is_some_and(|own| request.value(resource) > Some(own));
        let job = if is_raised { "a job that was killed had reached" } else { "a job that succeeded needed" };
        return Some(format!(
            "One attempt gets more than the advice, because {job} {}.",
            need_in_words(resource, need)
        ));
    }
    let note = request.notes[resource]
        .filter(|_| request.advice.as_ref().is_ok_and(|advice| advice.update.sizes.has(resource)))?;
    Some(format!("{}.", capitalised(&note.sentence())))
}

fn change(request: &Recommendation, resource: Resource) -> Option<String> {
    let (wanted, single) = (request.first_attempt(resource)?, request.amounts[resource]?);
    let comparison = match request.submitted.amount(resource) {
        Some(submitted) if submitted == wanted => return None,
        Some(submitted) if single.basis == Basis::Doubled && wanted == submitted.saturating_mul(2) => {
            format!(" (twice the {}, as a trial)", number(submitted))
        }
        Some(submitted) if submitted > wanted => format!(" (down from {})", number(submitted)),
        Some(submitted) => format!(" (up from {})", number(submitted)),
        None => String::new(),
    };
    Some(amount_of(resource, wanted) + &comparison)
}

fn retries(request: &Recommendation) -> Option<String> {
    let (_, later_mb) = request.memory_attempts_mb.split_first().filter(|_| request.changes(Resource::Memory))?;
    let single = amount(Resource::Memory, request.value(Resource::Memory)?);
    let retry = format!("Retry a job that outgrows its memory with {}.", attempts(later_mb));
    if request.value(Resource::Memory) == request.first_attempt(Resource::Memory) {
        return Some(retry);
    }
    if request.value(Resource::Memory) == request.submitted.memory_mb {
        return Some(format!("{retry} If jobs cannot be retried, keep {single}."));
    }
    Some(format!("{retry} If jobs cannot be retried, ask for {single} from the start."))
}
