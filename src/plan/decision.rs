//! What one job should ask for, and why.

use std::collections::BTreeSet;

use strum::IntoEnumIterator;

use super::job::{CoreRange, Job};
use super::selection::{JobAdvice, NoAdvice};
use super::site_time::SiteTimePlan;
use super::{Note, WallPlan};
use crate::model::resource::{PerResource, Resource};
use crate::model::update::Update;

#[derive(Debug)]
pub struct Decision {
    pub plan: Plan,
    /// The evidence that the plan was made from, or why there is none.
    pub advice: Result<JobAdvice, NoAdvice>,
}

/// A part that is `None` stays as it was submitted.
#[derive(Debug, Default)]
pub struct Plan {
    pub wall: Option<WallPlan>,
    pub site_times: Vec<SiteTimePlan>,
    pub memory: Option<SpacePlan>,
    pub disk: Option<SpacePlan>,
    pub cores: Option<CoreRange>,
    pub soft_margin_percent: Option<u32>,
    /// Why the advice on a resource is not applied, or not all of it.
    pub notes: PerResource<Option<Note>>,
    /// What the advice would take off the memory request, if the note on memory did not stand in its way.
    pub held_back_mb: u32,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SpacePlan {
    /// The job's only attempt: a raise, or a lower limit whose kill is final.
    Single { mb: u32 },
    /// Less than the job asked for. After any bad end, it runs again as submitted.
    FirstTry { mb: u32 },
    /// Two or more amounts, each a larger slot than the last, ending no lower than the job would have got by itself.
    /// A kill at the limit climbs it. After any other bad end below its own request, the job runs again as submitted.
    Ladder { rungs_mb: Vec<u32> },
}

impl Decision {
    pub(super) fn as_submitted(advice: Result<JobAdvice, NoAdvice>) -> Self {
        Self { plan: Plan::default(), advice }
    }
}

impl Plan {
    pub fn space(&self, resource: Resource) -> Option<&SpacePlan> {
        match resource {
            Resource::Memory => self.memory.as_ref(),
            Resource::Disk => self.disk.as_ref(),
            _ => None,
        }
    }

    pub fn changes(&self, resource: Resource) -> bool {
        match resource {
            Resource::WallTime => self.wall.is_some() || !self.site_times.is_empty(),
            Resource::Cores => self.cores.is_some(),
            space => self.space(space).is_some(),
        }
    }

    /// Whether the job's owner could notice it.
    pub fn changes_more_than_matching_time(&self) -> bool {
        self.memory.is_some() || self.disk.is_some() || self.cores.is_some() || !self.site_times.is_empty()
    }

    /// Whether the job starts under a lower limit, and so is owed a run as submitted if that ends badly.
    pub fn is_trial(&self, job: &Job) -> bool {
        let is_tried = |resource| self.space(resource).is_some_and(|space| space.is_trial(job.own_mb(resource)));
        Resource::SPACES.into_iter().any(is_tried) || self.site_times.iter().any(|time| time.is_trial)
    }

    /// When the plan is to be undone, unless it is renewed. A lower limit whose kill is final lasts only while the
    /// evidence for it is fresh.
    pub fn expires_s(&self, job: &Job, update: &Update) -> i64 {
        let is_final = |resource| match self.space(resource) {
            Some(SpacePlan::Single { mb }) => job.own_mb(resource).is_some_and(|own_mb| *mb < own_mb),
            _ => resource == Resource::WallTime && self.site_times.iter().any(|time| !time.is_trial),
        };
        let needs_fresh_evidence =
            Resource::iter().any(|resource| is_final(resource) && !update.is_part_pinned(resource));
        update.expires_at.timestamp().min(if needs_fresh_evidence { update.fresh_until_s() } else { i64::MAX })
    }

    pub fn distinct_notes(&self) -> BTreeSet<Note> {
        Resource::iter().filter_map(|resource| self.notes[resource]).collect()
    }

    /// How much less the job asks for at its first start, in each resource's unit.
    pub fn freed(&self, job: &Job) -> PerResource<i64> {
        PerResource::from_fn(|resource| {
            let amounts = match resource {
                Resource::WallTime => (job.wall.minutes.zip(self.wall.map(|wall| wall.request.first)))
                    .or(self.site_times.first().map(|time| (time.own_minutes, time.minutes))),
                Resource::Cores => self.cores.as_ref().map(|range| (job.cores.count.into(), range.most().into())),
                space => job.own_mb(space).zip(self.space(space).map(SpacePlan::first_mb)),
            };
            amounts.map_or(0, |(before, after)| i64::from(before) - i64::from(after))
        })
    }

    /// Such as "135 min, ladder 3950 4250 8000 MB".
    pub fn summary(&self) -> String {
        let parts = [
            self.wall.as_ref().map(|wall| format!("{} min", wall.request.first)),
            self.site_times.first().map(|time| format!("{} {} min", time.name, time.minutes)),
            self.memory.as_ref().map(SpacePlan::summary),
            self.disk.as_ref().map(|disk| format!("disk {}", disk.summary())),
            self.cores.as_ref().map(|range| format!("{} to {} cores", range.fewest(), range.most())),
            self.soft_margin_percent.map(|percent| format!("soft margin {percent}%")),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
    }

    /// Keeps the note of a step that withheld its advice. Of several for one resource, the last stands.
    pub(super) fn accept<T>(&mut self, resource: Resource, step: Result<Option<T>, Note>) -> Option<T> {
        step.unwrap_or_else(|note| {
            self.notes[resource] = Some(note);
            None
        })
    }
}

impl SpacePlan {
    pub fn first_mb(&self) -> u32 {
        match self {
            Self::Single { mb } | Self::FirstTry { mb } => *mb,
            Self::Ladder { rungs_mb } => rungs_mb[0],
        }
    }

    /// What each attempt asks for, for a job that is killed at one limit after the other.
    pub fn attempts_mb(&self, own_mb: Option<u32>) -> Vec<u32> {
        match self {
            Self::Single { mb } => vec![*mb],
            Self::FirstTry { mb } => std::iter::once(*mb).chain(own_mb).collect(),
            Self::Ladder { rungs_mb } => rungs_mb.clone(),
        }
    }

    pub fn is_trial(&self, own_mb: Option<u32>) -> bool {
        !matches!(self, Self::Single { .. }) && Some(self.first_mb()) < own_mb
    }

    fn summary(&self) -> String {
        match self {
            Self::Single { mb } => format!("{mb} MB"),
            Self::FirstTry { mb } => format!("{mb} MB at first"),
            Self::Ladder { rungs_mb } => {
                let rungs: Vec<String> = rungs_mb.iter().map(u32::to_string).collect();
                format!("ladder {} MB", rungs.join(" "))
            }
        }
    }
}
