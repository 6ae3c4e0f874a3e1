//! A task's resources, each with its plot and its reason.

use super::TaskReport;
use crate::model::request::Basis;
use crate::model::resource::Resource;
use crate::policy::steps::efficiencies;
use crate::report::changes::RESOURCES;
use crate::report::document::{Block, Panel};
use crate::report::plots::{Efficiency, Histogram, Marker, Plot};
use crate::report::wording::{amount, capitalised, count, number, with_separators};

impl TaskReport {
    /// Those with something to draw come first.
    pub(super) fn panels(&self) -> Vec<Panel> {
        let mut resources: Vec<Resource> = self.resources().collect();
        resources.sort_by_key(|resource| self.measured[*resource].is_empty());
        resources.into_iter().map(|resource| self.panel(resource)).collect()
    }

    pub(super) fn steps(&self) -> Vec<Panel> {
        let panel = |resource: Resource| {
            let steps: Vec<String> = self.trail.steps(resource).map(with_separators).collect();
            (!steps.is_empty())
                .then(|| Panel { title: capitalised(resource.entry().noun), blocks: vec![Block::Steps(steps)] })
        };
        self.resources().filter_map(panel).collect()
    }

    /// Most sources know nothing of disk.
    fn resources(&self) -> impl Iterator<Item = Resource> {
        let has_disk = !self.measured[Resource::Disk].is_empty() || self.update.sizes.disk.is_some();
        RESOURCES.into_iter().filter(move |resource| *resource != Resource::Disk || has_disk)
    }

    fn panel(&self, resource: Resource) -> Panel {
        let mut blocks = Vec::new();
        if !self.measured[resource].is_empty() {
            blocks.push(Block::Plot(self.plot(resource)));
        }
        let measured = self.measured[resource].sentence(resource).filter(|_| resource != Resource::Cores);
        blocks.extend(measured.map(Block::Paragraph));
        blocks.push(Block::Paragraph(self.reason(resource)));
        blocks.extend(self.restatement(resource).map(Block::Paragraph));
        Panel { title: format!("{}: {}", capitalised(resource.entry().noun), self.headline(resource)), blocks }
    }

    fn headline(&self, resource: Resource) -> String {
        let Some(wanted) = self.request.amounts[resource] else { return "no advice".into() };
        let value = if resource == Resource::Cores { number(wanted.value) } else { amount(resource, wanted.value) };
        let first_attempt = self.request.first_attempt(resource).filter(|first| *first != wanted.value);
        let value = match first_attempt {
            Some(first) => format!("{}, and more on retries", amount(resource, first)),
            None => value,
        };
        match wanted.basis {
            Basis::Advised if resource == Resource::WallTime => {
                let cores =
                    self.request.value(Resource::Cores).map(|cores| format!(" on {}", count(cores as usize, "core")));
                value + &cores.unwrap_or_default()
            }
            Basis::Advised => value,
            Basis::Doubled => format!("try {value}"),
            Basis::Kept
                if self.request.changes(resource) || resource == Resource::Cores && self.update.sizes.has(resource) =>
            {
                value
            }
            Basis::Kept => format!("no advice, keep {value}"),
        }
    }

    /// The plot and the reason are about the cores that jobs ran on, and the headline may not be.
    fn restatement(&self, resource: Resource) -> Option<String> {
        let (own, cores) = (self.request.submitted.amount(Resource::Cores)?, self.request.value(Resource::Cores)?);
        let is_range_unused = self.update.sizes.cores.is_some_and(|range| u32::from(range.max) < cores);
        let (on_own, on_new) = (count(own as usize, "core"), count(cores as usize, "core"));
        let restated = amount(resource, self.request.value(resource)?);
        match resource {
            Resource::WallTime if cores < own => Some(format!("That is on {on_own}. On {on_new}, allow {restated}.")),
            Resource::Memory if cores > own => Some(format!("That is on {on_own}. On {on_new}, allow {restated}.")),
            Resource::Cores if is_range_unused => {
                Some("On so few, jobs might outlast the time that they ask for, so the cores stay.".into())
            }
            _ => None,
        }
    }

    fn plot(&self, resource: Resource) -> Plot {
        let sizes = &self.update.sizes;
        let advised = match resource {
            Resource::Cores => {
                return Plot::Efficiency(Efficiency {
                    measured: efficiencies(self.jobs.successes(), 1),
                    advised: sizes.cores,
                });
            }
            Resource::WallTime => sizes.wall_time.map(|wall| wall.estimated_minutes),
            space => sizes.space(space).and_then(|space| space.request_mb),
        };
        let is_retried = resource == Resource::Memory && !self.request.memory_attempts_mb.is_empty();
        let first_attempt = sizes.space(resource).and_then(|space| space.ladder_mb.first().copied());
        let first_attempt = first_attempt.filter(|first| is_retried && Some(*first) != advised);
        let advised_label = match self.request.submitted.cores {
            Some(own) if self.restatement(resource).is_some() => format!("on {}:", count(own.into(), "core")),
            _ if first_attempt.is_some() => "without retries".into(),
            _ => "advised".into(),
        };
        let markers = [
            ("requested", "requested".into(), self.update.requested.amount(resource)),
            ("advised", advised_label, advised),
            ("rung", "first attempt".into(), first_attempt),
        ];
        let mut markers: Vec<Marker> =
            markers.into_iter().filter_map(|(class, label, at)| Some(Marker { class, label, at: at? })).collect();
        // Labels mostly stand left of their lines, so in this order no line crosses one.
        markers.sort_by_key(|marker| std::cmp::Reverse(marker.at));
        let measured = &self.measured[resource];
        let (succeeded, stopped) = (measured.succeeded.clone(), [measured.stopped.as_slice(), &measured.lost].concat());
        Plot::Histogram(Histogram { unit: resource.entry().unit, succeeded, stopped, markers })
    }
}
