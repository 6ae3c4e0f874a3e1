//! A task's resources, each with its plot and its reason.

use super::{Group, TaskReport};
use crate::model::resource::Resource;
use crate::model::sizes::Sizes;
use crate::plan::recommendation::Basis;
use crate::policy::Abstention;
use crate::policy::steps::efficiencies;
use crate::report::changes::RESOURCES;
use crate::report::document::{Block, Panel};
use crate::report::plots::{Efficiency, Histogram, Marker, Plot};
use crate::report::wording::{amount, attempts, capitalised, count, number, share, with_separators};

impl TaskReport {
    /// Those with something to draw come first.
    pub(super) fn panels(&self, group: &Group, resources: &[Resource]) -> Vec<Panel> {
        let mut resources: Vec<Resource> = resources.iter().copied().filter(|resource| group.has(*resource)).collect();
        resources.sort_by_key(|resource| group.measured[*resource].is_empty());
        let others = resources.iter().filter(|resource| **resource != Resource::Gpus);
        let gpus = self.gpu_panel(group).filter(|_| resources.contains(&Resource::Gpus));
        gpus.into_iter().chain(others.map(|resource| self.panel(group, *resource))).collect()
    }

    /// The policy keeps them for the first group only.
    pub(super) fn steps(&self) -> Vec<Block> {
        let group = &self.groups[0];
        let panel = |resource: Resource| {
            let steps: Vec<String> = self.trail.steps(resource).map(with_separators).collect();
            (!steps.is_empty() && group.has(resource) && !self.is_overruled(resource))
                .then(|| Panel { title: capitalised(resource.entry().noun), blocks: vec![Block::Steps(steps)] })
        };
        let panels: Vec<Panel> = RESOURCES.into_iter().filter_map(panel).collect();
        if panels.is_empty() {
            return Vec::new();
        }
        let whose = (self.groups.len() > 1).then(|| Block::Note(format!("For {}.", group.in_words())));
        [Block::Heading("How each value was found".into())]
            .into_iter()
            .chain(whose)
            .chain([Block::Panels(panels)])
            .collect()
    }

    /// Whether the policy's steps led to a value that then was set aside.
    fn is_overruled(&self, resource: Resource) -> bool {
        let why_none = self.update.sizes.why_none(resource);
        self.update.is_part_pinned(resource)
            || matches!(why_none, Some(Abstention::Excluded | Abstention::WorseWhenEdited))
    }

    /// Each amount is followed by its own reason: that of a first attempt is not that of a single request.
    fn panel(&self, group: &Group, resource: Resource) -> Panel {
        let measured = &group.measured[resource];
        let first_attempt = group.why_first_attempt().filter(|_| resource == Resource::Memory);
        let reason = match group.request.value(resource).filter(|_| first_attempt.is_some()) {
            Some(single) => format!("Without retries, {}. {}", amount(resource, single), self.reason(group, resource)),
            None => self.reason(group, resource),
        };
        let paragraphs = [
            measured.sentence(resource).filter(|_| resource != Resource::Cores || group.requested.cores > Some(1)),
            first_attempt,
            Some(reason),
            group.restatement(resource),
        ];
        let plot = (!measured.is_empty()).then(|| Block::Plot(group.plot(resource)));
        let blocks = plot.into_iter().chain(paragraphs.into_iter().flatten().map(Block::Paragraph)).collect();
        Panel { title: format!("{}: {}", capitalised(resource.entry().noun), group.headline(resource)), blocks }
    }
}

impl Group {
    /// With what is borrowed from kin.
    fn sizes(&self) -> Option<&Sizes> {
        self.request.advice.as_ref().ok().map(|advice| &advice.update.sizes)
    }

    fn has_advice(&self, resource: Resource) -> bool {
        self.sizes().is_some_and(|sizes| sizes.has(resource))
    }

    /// Most sources know nothing of disk.
    fn has(&self, resource: Resource) -> bool {
        resource != Resource::Disk || !self.measured[resource].is_empty() || self.has_advice(resource)
    }

    fn why_first_attempt(&self) -> Option<String> {
        let (first_mb, later_mb) = self.request.memory_attempts_mb.split_first()?;
        let measured = &self.measured[Resource::Memory];
        let num_jobs = measured.succeeded.len();
        let first = amount(Resource::Memory, *first_mb);
        let mut text = match num_jobs {
            0 => format!("The first attempt gets {first}."),
            _ => format!(
                "A first attempt of {first} is enough for {} of them.",
                share(measured.num_within(*first_mb), num_jobs)
            ),
        };
        text += &format!(" A job that outgrows it is retried with {}.", attempts(later_mb));
        let num_beyond = num_jobs - measured.num_within(*later_mb.last()?);
        if num_beyond > 0 {
            text += &format!(" {} used more than the last of these.", count(num_beyond, "job"));
        }
        Some(text)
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
                if self.request.changes(resource) || resource == Resource::Cores && self.has_advice(resource) =>
            {
                value
            }
            Basis::Kept if self.has_advice(resource) && self.request.notes[resource].is_some() => {
                format!("keep {value}")
            }
            Basis::Kept => format!("no advice, keep {value}"),
        }
    }

    /// The plot and the reason are about the estimate on the cores that jobs ran on, and the headline may not be.
    pub(super) fn restatement(&self, resource: Resource) -> Option<String> {
        let request = &self.request;
        let restated = amount(resource, request.value(resource)?);
        let cores = request.submitted.amount(Resource::Cores).zip(request.value(Resource::Cores));
        let (own, cores) = cores.unwrap_or((1, 1));
        let (on_own, on_new) = (count(own as usize, "core"), count(cores as usize, "core"));
        let is_limit = request.time_kills && request.amounts[resource].is_some_and(|wall| wall.basis == Basis::Advised);
        let is_range_unused = self.sizes()?.cores.is_some_and(|range| u32::from(range.max) < cores);
        match resource {
            Resource::WallTime if request.changes(Resource::Gpus) => {
                Some(format!("On fewer GPUs a job may be slower, so allow {restated}."))
            }
            Resource::WallTime if is_limit => {
                let on_fewer =
                    if cores < own { format!(", and room for a slower run on {on_new}") } else { String::new() };
                let verb = if request.changes(resource) { "ask for" } else { "keep" };
                Some(format!(
                    "That is an estimate, which a few jobs pass. This time kills, so it needs a margin over the longest \
                     run{on_fewer}: {verb} {restated}."
                ))
            }
            Resource::WallTime if cores < own => Some(format!("That is on {on_own}. On {on_new}, allow {restated}.")),
            Resource::Memory if cores > own => Some(format!("That is on {on_own}. On {on_new}, allow {restated}.")),
            Resource::Cores if is_range_unused && request.notes[resource].is_none() && !self.asks_for_more => {
                Some("On fewer cores, jobs might outlast the time that they ask for, so the cores stay.".into())
            }
            _ => None,
        }
    }

    fn plot(&self, resource: Resource) -> Plot {
        let request = &self.request;
        if resource == Resource::Cores {
            let measured = efficiencies(self.jobs.iter().filter(|job| job.succeeded()), 1);
            return Plot::Efficiency(Efficiency { measured, advised: self.sizes().and_then(|sizes| sizes.cores) });
        }
        // The markers are the amounts that the text gives.
        let advised = request.amounts[resource].filter(|amount| amount.basis != Basis::Kept).map(|amount| amount.value);
        let first_attempt = request.memory_attempts_mb.first().copied();
        let first_attempt = first_attempt.filter(|first| resource == Resource::Memory && Some(*first) != advised);
        let advised_label = match request.value(Resource::Cores) {
            _ if first_attempt.is_some() => "without retries".into(),
            Some(cores) if resource == Resource::WallTime && request.changes(Resource::Cores) => {
                format!("on {}:", count(cores as usize, "core"))
            }
            _ => "advised".into(),
        };
        let markers = [
            ("requested", "requested".into(), self.requested.amount(resource)),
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
