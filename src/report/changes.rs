//! What a request changes, in words.

use super::wording::{amount, attempts, listed, number};
use crate::model::request::{Basis, Request};
use crate::model::resource::Resource;

/// The order in which every report speaks of the resources.
pub const RESOURCES: [Resource; 4] = [Resource::Memory, Resource::WallTime, Resource::Cores, Resource::Disk];

/// "2,500 MB of memory", "4 cores".
pub fn amount_of(resource: Resource, value: u32) -> String {
    match resource {
        Resource::Cores => amount(resource, value),
        _ => format!("{} of {}", amount(resource, value), resource.entry().noun),
    }
}

/// "Ask for 4 cores (down from 8) and ...", or `None` if nothing changes.
pub fn sentences(request: &Request) -> Option<String> {
    let changes: Vec<String> = RESOURCES.into_iter().filter_map(|resource| change(request, resource)).collect();
    let first_attempt = (!changes.is_empty()).then(|| format!("Ask for {}.", listed(&changes)));
    first_attempt.into_iter().chain(retries(request)).reduce(|first, retries| format!("{first} {retries}"))
}

fn change(request: &Request, resource: Resource) -> Option<String> {
    let (wanted, basis) = (request.first_attempt(resource)?, request.amounts[resource]?.basis);
    let comparison = match request.submitted.amount(resource) {
        Some(submitted) if submitted == wanted => return None,
        Some(submitted) if basis == Basis::Doubled => format!(" (twice the {}, as a trial)", number(submitted)),
        Some(submitted) if submitted > wanted => format!(" (down from {})", number(submitted)),
        Some(submitted) => format!(" (up from {})", number(submitted)),
        None => String::new(),
    };
    Some(amount_of(resource, wanted) + &comparison)
}

fn retries(request: &Request) -> Option<String> {
    let (_, later_mb) = request.memory_attempts_mb.split_first().filter(|_| request.changes(Resource::Memory))?;
    let single = amount(Resource::Memory, request.value(Resource::Memory)?);
    Some(format!(
        "Retry a job that outgrows its memory with {}. If jobs cannot be retried, ask for {single} from the start.",
        attempts(later_mb)
    ))
}
