//! A task in a few sentences, for a report on many: what to change, and what is known of waste that has no advice.

use super::warnings::remedies;
use super::{Group, TaskReport};
use crate::account::Reservation;
use crate::model::resource::Resource;
use crate::report::changes;
use crate::report::document::Block;
use crate::report::paste::Dialect;
use crate::report::wording::{amount, capitalised};

/// A group's waste is explained if it is this share of its task's.
const NOTABLE_SHARE: f64 = 0.1;

pub struct Ask {
    /// A paragraph for each group of jobs that has something to change or to explain.
    pub paragraphs: Vec<String>,
    /// For each size of input, where needs follow it.
    pub by_input: Vec<String>,
    pub pastes: Vec<Block>,
    /// Those for the first group that changes, and an input of any size.
    pub lines: Vec<String>,
    /// Whether any job is to ask for something else.
    pub is_change: bool,
}

impl TaskReport {
    /// `wasted` are the resources of which the task leaves so much unused that a reader will ask why. The group that
    /// leaves most of the first comes first.
    pub fn ask(&self, wasted: &[Resource]) -> Ask {
        let mut groups: Vec<&Group> = self.groups.iter().collect();
        if let Some(&main) = wasted.first() {
            groups.sort_by(|a, b| unused(b, main).total_cmp(&unused(a, main)));
        }
        let key = self.update.key();
        let first = groups.iter().find(|group| group.request.changes_anything());
        let is_change = groups.iter().any(|group| group.changes_anything());
        let paragraphs = groups.iter().filter_map(|group| self.paragraph(group, wasted));
        let warnings = self.gpu_warnings();
        Ask {
            lines: first
                .map(|group| Dialect::of(key.system()).lines(&key, &group.request, &self.time))
                .unwrap_or_default(),
            paragraphs: warnings.chain(paragraphs).chain(self.why_no_agent_acts().filter(|_| is_change)).collect(),
            by_input: groups.iter().take(1).flat_map(|group| self.input_items(group)).collect(),
            pastes: groups.iter().flat_map(|group| self.lines_to_paste(group)).collect(),
            is_change,
        }
    }

    fn paragraph(&self, group: &Group, wasted: &[Resource]) -> Option<String> {
        let mut sentences = Vec::new();
        if !group.by_input.is_empty() {
            sentences.push("Needs follow the input, so each size has its own values.".to_owned());
            sentences
                .extend(changes::sentences(&group.request).map(|text| format!("For an input of any size: {text}")));
        } else {
            sentences.extend(changes::sentences(&group.request));
        }
        if group.request.changes_anything() && group.request.borrowing().is_some() {
            sentences.push("Some of this is borrowed from its kin.".into());
        }
        // A raise says it all.
        let is_not_raised = |resource: &Resource| group.request.value(*resource) <= group.requested.amount(*resource);
        sentences.extend(remedies(group, &changes::RESOURCES.into_iter().filter(is_not_raised).collect::<Vec<_>>()));
        let is_unanswered = |resource: &Resource| {
            let of_task: f64 = self.groups.iter().map(|group| unused(group, *resource)).sum();
            let mut requests = group.by_input.iter().map(|sized| &sized.request).chain([&group.request]);
            unused(group, *resource) >= NOTABLE_SHARE * of_task && !requests.any(|request| request.changes(*resource))
        };
        sentences.extend(
            wasted.iter().copied().filter(is_unanswered).filter_map(|resource| self.what_is_known(group, resource)),
        );
        if group.asks_for_more && !sentences.is_empty() && !group.changes_anything() {
            // It is the same for every resource.
            sentences.push(self.reason(group, Resource::Memory));
        }
        let whose = if self.groups.len() > 1 { format!("For {}: ", group.in_words()) } else { String::new() };
        (!sentences.is_empty()).then(|| whose + &sentences.join(" "))
    }

    /// Of a resource whose request stays.
    fn what_is_known(&self, group: &Group, resource: Resource) -> Option<String> {
        // Nobody can ask for less than one core or GPU.
        let requested = amount(resource, group.requested.amount(resource).filter(|requested| *requested > 1)?);
        let stays = format!("{}: the request stays at {requested}.", capitalised(resource.entry().noun));
        let sentences = [
            Some(stays),
            group.measured[resource].sentence(resource),
            (!group.asks_for_more).then(|| self.reason(group, resource)),
            group.restatement(resource).filter(|_| resource == Resource::Cores),
        ];
        Some(sentences.into_iter().flatten().collect::<Vec<_>>().join(" "))
    }
}

fn unused(group: &Group, resource: Resource) -> f64 {
    group.jobs.iter().filter_map(|job| Reservation::of(job, resource)).map(|reservation| reservation.unused).sum()
}
