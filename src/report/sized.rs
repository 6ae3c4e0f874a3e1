//! The answer of `size` for one job, in words.

use strum::IntoEnumIterator;

use super::document::{Block, Document};
use super::wording::{amount, attempts, capitalised, with_separators};
use crate::model::resource::Resource;
use crate::size::Sized;

pub fn document(job: &Sized) -> Document {
    let line = |resource: Resource| {
        let reason = with_separators(&job.reasons.get(<&str>::from(resource))?.text);
        let size = size_in_words(job, resource).unwrap_or_else(|| "as submitted".into());
        let sentences = format!("{}: {size}. {}", capitalised(resource.entry().noun), capitalised(&reason));
        Some(if reason.is_empty() { sentences } else { sentences + "." })
    };
    let title =
        format!("{} of {}/{}", job.job.as_ref().map_or("A job".into(), |id| format!("Job {id}")), job.system, job.task);
    Document { title, blocks: vec![Block::Items(Resource::iter().filter_map(line).collect())] }
}

fn size_in_words(job: &Sized, resource: Resource) -> Option<String> {
    let sizes = &job.sizes;
    match resource {
        Resource::WallTime => sizes.wall_minutes.map(|minutes| amount(resource, minutes)),
        Resource::Cores => sizes.cores.as_ref().map(|cores| format!("{} to {}", cores.min, cores.max)),
        Resource::Memory => sizes.memory_mb.as_deref().map(attempts),
        Resource::Disk => sizes.disk_mb.map(|mb| amount(resource, mb)),
        Resource::Gpus => {
            let cards = sizes.gpu_memory_mb.map(|mb| format!("cards of at least {}", amount(Resource::Memory, mb)));
            sizes.gpus.map(|count| count.to_string()).into_iter().chain(cards).reduce(|a, b| format!("{a}, on {b}"))
        }
    }
}
