//! What a reader of a task's page must not miss: controls, jobs that were stopped, and jobs that no agent will edit.

use super::{Group, TaskReport};
use crate::account::{self, Stops};
use crate::model::control::by_operator;
use crate::model::resource::Resource;
use crate::model::sample::{Mark, Sample};
use crate::report::changes::RESOURCES;
use crate::report::stops;
use crate::report::wording::{amount, capitalised, count, whole, with_separators};

impl TaskReport {
    pub(super) fn warnings(&self) -> Vec<String> {
        let frozen = self.effects.frozen.iter().map(|freeze| {
            format!(
                "This task is {}. Its jobs get what was published before, which may differ from this.",
                by_operator("frozen", &freeze.reason)
            )
        });
        let of_policy =
            self.update.warnings.iter().map(|warning| format!("{}.", capitalised(&with_separators(warning))));
        frozen.chain(self.stops()).chain(of_policy).chain(self.why_no_agent_acts()).collect()
    }

    /// The counts are those of the list, even where they reach further back than the jobs behind the advice.
    fn stops(&self) -> Option<String> {
        let all = stops::sentence(&self.sums.stops, self.sums.account.num_killed_or_held())?;
        let mut sentences = vec![format!("Of {}, {all}", count(self.sums.num_jobs(), "job"))];
        let num_recent = Stops::sum(&self.jobs.finished).num_all();
        if num_recent < self.sums.stops.num_all() {
            let newest = count(self.jobs.finished.len(), "job");
            let how_many = if num_recent == 0 { "none".into() } else { whole(num_recent) };
            sentences.push(format!("The newest {newest} have {how_many} of these stops."));
        }
        for group in &self.groups {
            let remedies = remedies(group, &RESOURCES);
            if !remedies.is_empty() && self.groups.len() > 1 {
                sentences.push(format!("Among {}:", group.in_words()));
            }
            sentences.extend(remedies);
        }
        Some(sentences.join(" "))
    }

    pub(super) fn why_no_agent_acts(&self) -> Option<String> {
        let newest = self.jobs.finished.last()?;
        let has_retries = self.groups.iter().any(|group| !group.request.memory_attempts_mb.is_empty());
        if newest.has(Mark::OptedOut) {
            return Some(
                "Its newest job has set JobSizerOptOut, so no agent edits it. The advice is for its owner.".into(),
            );
        }
        (newest.has(Mark::WorksInPlace) && has_retries).then(|| {
            "Its newest job has no sandbox, so a retry would start among the files that the killed attempt left. \
             If that does harm, use the amount for jobs that cannot be retried. An agent lowers no limit of such a job \
             unless apply.rerun_in_place is on."
                .into()
        })
    }
}

/// For each of `resources` whose limit stopped some of the group's jobs: where it stood, and what to do.
pub(super) fn remedies(group: &Group, resources: &[Resource]) -> Vec<String> {
    let remedy = |&resource: &Resource| {
        let highest = group.measured[resource].stopped.iter().copied().reduce(f64::max)?;
        let (noun, limit) = (resource.entry().noun, amount(resource, highest));
        Some(format!("The {noun} ran out at up to {limit}.{}", what_helps(group, resource, highest)))
    };
    resources.iter().filter_map(remedy).collect()
}

/// Only a limit that killed is worth raising.
fn what_helps(group: &Group, resource: Resource, highest: f64) -> String {
    let (request, noun) = (&group.request, resource.entry().noun);
    let (wanted, submitted) = (request.value(resource), request.submitted.amount(resource));
    if let Some(wanted) = wanted.filter(|wanted| f64::from(*wanted) > highest && Some(*wanted) > submitted) {
        let when = if request.first_attempt(resource) < Some(wanted) { ", at once or on a retry" } else { "" };
        return format!(" Raise the {noun} to {}{when}.", amount(resource, wanted));
    }
    let is_not_ours = |job: &&Sample| resource.has_killed(job) && account::killed_at_our_limit(job).is_none();
    let own_kills: Vec<&Sample> = group.jobs.iter().filter(is_not_ours).collect();
    let is_at = |request: u32| own_kills.iter().any(|job| account::is_kill_at(job, resource, request.into()));
    match submitted.map(|submitted| (amount(resource, submitted), is_at(submitted))) {
        Some((own, _)) if own_kills.is_empty() => format!(" That was jobsizer's limit, and not their own {own}."),
        Some((own, false)) => {
            format!(" That is another limit than the {own} of the request, so it is no cause to raise that.")
        }
        _ if wanted.is_some_and(|wanted| f64::from(wanted) > highest) => String::new(),
        _ => format!(" To finish, such a job needs more {noun} than that."),
    }
}
