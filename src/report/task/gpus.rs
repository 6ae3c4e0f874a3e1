//! The panel on the GPUs of a group of jobs.

use super::{Group, TaskReport};
use crate::account::Reservation;
use crate::model::resource::Resource;
use crate::model::sample::Stage;
use crate::report::document::{Block, Panel};
use crate::report::gpus;
use crate::report::wording::{capitalised, number, with_separators};

impl TaskReport {
    /// An owner must hear of these even where no value changes.
    pub(super) fn gpu_warnings(&self) -> impl Iterator<Item = String> {
        self.gpu_warnings.iter().map(|warning| format!("{}.", capitalised(&with_separators(warning))))
    }

    /// `None` for jobs that ask for no GPU.
    pub(super) fn gpu_panel(&self, group: &Group) -> Option<Panel> {
        let request = &group.request;
        let count = request.value(Resource::Gpus)?;
        let keep = if request.changes(Resource::Gpus) { "" } else { "keep " };
        let card = request.gpus.min_memory_mb.map(|mb| format!(", with at least {} MB", number(mb)));

        let (mut reserved, mut measured) = (0.0, Reservation::default());
        for job in group.jobs.iter().filter(|job| job.stage > Stage::Held) {
            reserved += job.gpu_hours().unwrap_or(0.0);
            measured += Reservation::of(job, Resource::Gpus).unwrap_or_default();
        }
        let paragraphs = [
            gpus::hours(reserved, measured),
            Some(self.reason(group, Resource::Gpus)),
            request.changes_gpus().then(|| "No agent edits this: only the job's owner can.".into()),
        ];
        Some(Panel {
            title: format!("GPUs: {keep}{count}{}", card.unwrap_or_default()),
            blocks: paragraphs.into_iter().flatten().map(Block::Paragraph).collect(),
        })
    }
}
