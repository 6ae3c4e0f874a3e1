//! A list as replicas send it to each other, and as `/api/tasks` gives it.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use strum::IntoEnumIterator;

use crate::engine::summary::{SUMMED, Summary};
use crate::model::resource::Resource;
use crate::model::task::TaskKey;
use crate::model::update::{Update, time_of};

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Listing {
    pub matched: usize,
    /// Whether every partition's owner answered.
    pub complete: bool,
    pub partitions: Vec<i32>,
    /// Over all the tasks that matched.
    pub totals: Totals,
    pub tasks: Vec<Row>,
}

/// Amounts by the name of their resource. One that is not known is absent.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct ByResource(BTreeMap<String, f32>);

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Totals {
    /// Those that have ended.
    pub jobs: usize,
    pub held: usize,
    pub killed: ByResource,
    /// GB-hours, or hours of wall time.
    pub unused: ByResource,
    pub from: Option<DateTime<Utc>>,
    pub to: Option<DateTime<Utc>>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Row {
    pub key: String,
    waste: Waste,
    pub totals: Totals,
    pub requested: ByResource,
    pub advised: ByResource,
    pub first_attempt_mb: Option<f64>,
    pub frozen: bool,
    pub excluded: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub update: Option<Update>,
}

/// Two of the unused amounts, with 0 for one that is not known.
#[derive(Default, Serialize, Deserialize)]
struct Waste {
    memory_gb_hours: f32,
    wall_hours: f32,
}

/// What tasks are sorted by.
#[derive(Clone, Copy)]
pub struct Rank<'k> {
    pub key: &'k str,
    pub memory_gb_hours: f32,
    pub wall_hours: f32,
    pub disk_gb_hours: f32,
    pub num_stopped: usize,
    pub num_jobs: usize,
}

impl<'k> Rank<'k> {
    pub fn of(key: &'k TaskKey, summary: &Summary) -> Self {
        let sums = &summary.sums;
        let num_killed: u32 = SUMMED.iter().map(|resource| sums.num_killed[*resource]).sum();
        let [memory_gb_hours, wall_hours, disk_gb_hours] =
            [Resource::Memory, Resource::WallTime, Resource::Disk].map(|resource| sums.unused(resource).unwrap_or(0.0));
        let (num_stopped, num_jobs) =
            ((num_killed + summary.num_held) as usize, (sums.num_ended + summary.num_held) as usize);
        Self { key: key.as_str(), memory_gb_hours, wall_hours, disk_gb_hours, num_stopped, num_jobs }
    }
}

impl ByResource {
    fn from_fn(amount_of: impl Fn(Resource) -> Option<f32>) -> Self {
        let mut amounts = Self::default();
        Resource::iter().for_each(|resource| amounts.add(resource, amount_of(resource)));
        amounts
    }

    pub fn get(&self, resource: Resource) -> Option<f32> {
        self.0.get(<&str>::from(resource)).copied()
    }

    fn add(&mut self, resource: Resource, amount: Option<f32>) {
        let (name, Some(amount)) = (<&str>::from(resource), amount) else { return };
        match self.0.get_mut(name) {
            Some(sum) => *sum += amount,
            None => drop(self.0.insert(name.into(), amount)),
        }
    }
}

impl Totals {
    pub fn add(&mut self, summary: &Summary) {
        let sums = &summary.sums;
        self.jobs += sums.num_ended as usize;
        self.held += summary.num_held as usize;
        for resource in SUMMED {
            self.killed.add(resource, Some(sums.num_killed[resource] as f32));
            self.unused.add(resource, sums.unused(resource));
        }
        let (from, to) =
            sums.period_s.map(|(first_s, last_s)| (time_of(first_s.into()), time_of(last_s.into()))).unzip();
        self.cover(from, to);
    }

    pub fn merge(&mut self, other: &Self) {
        self.jobs += other.jobs;
        self.held += other.held;
        for resource in SUMMED {
            self.killed.add(resource, other.killed.get(resource));
            self.unused.add(resource, other.unused.get(resource));
        }
        self.cover(other.from, other.to);
    }

    fn cover(&mut self, from: Option<DateTime<Utc>>, to: Option<DateTime<Utc>>) {
        (self.from, self.to) = (self.from.into_iter().chain(from).min(), self.to.max(to));
    }

    pub fn num_killed(&self, resource: Resource) -> usize {
        self.killed.get(resource).unwrap_or(0.0) as usize
    }

    pub fn num_stopped(&self) -> usize {
        self.held + SUMMED.iter().map(|resource| self.num_killed(*resource)).sum::<usize>()
    }
}

impl Row {
    pub fn of(key: &TaskKey, summary: &Summary) -> Self {
        let (rank, mut totals) = (Rank::of(key, summary), Totals::default());
        totals.add(summary);
        Self {
            key: key.to_string(),
            waste: Waste { memory_gb_hours: rank.memory_gb_hours, wall_hours: rank.wall_hours },
            totals,
            requested: ByResource::from_fn(|resource| Some(summary.submitted[resource].get()? as f32)),
            advised: ByResource::from_fn(|resource| Some(summary.advised[resource].get()? as f32)),
            first_attempt_mb: summary.first_attempt_mb.get(),
            frozen: summary.is_frozen,
            excluded: summary.is_excluded,
            update: None,
        }
    }

    /// A replica of the first release sends only the waste and the update.
    pub fn complete_from_update(&mut self) {
        let Some(update) = self.update.as_ref().filter(|_| self.key.is_empty()) else { return };
        self.key = update.key().to_string();
        self.totals.jobs = update.jobs.succeeded as usize;
        self.totals.unused.add(Resource::Memory, Some(self.waste.memory_gb_hours));
        self.totals.unused.add(Resource::WallTime, Some(self.waste.wall_hours));
    }

    pub fn rank(&self) -> Rank<'_> {
        Rank {
            key: &self.key,
            memory_gb_hours: self.waste.memory_gb_hours,
            wall_hours: self.waste.wall_hours,
            disk_gb_hours: self.totals.unused.get(Resource::Disk).unwrap_or(0.0),
            num_stopped: self.totals.num_stopped(),
            num_jobs: self.totals.jobs + self.totals.held,
        }
    }
}
