//! A list as replicas send it to each other, and as `/api/tasks` gives it.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use strum::IntoEnumIterator;

use crate::account::{Account, Stops};
use crate::engine::summary::Summary;
use crate::model::resource::{PerResource, Resource};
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
pub struct ByResource(BTreeMap<String, f64>);

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Totals {
    /// Those that have ended.
    pub jobs: usize,
    pub held: usize,
    /// Those of `held` that are held at a limit.
    pub held_for: ByResource,
    pub killed: ByResource,
    pub retried: u32,
    pub account: Account,
    /// GB-hours, core-hours, GPU-hours, or hours of wall time.
    pub unused: ByResource,
    /// Those that were reserved, whether or not their use was measured.
    #[serde(skip_serializing_if = "is_zero")]
    pub gpu_hours: f64,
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
    /// Whether jobs with another request or input have other advice.
    pub segmented: bool,
    pub frozen: bool,
    pub excluded: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub update: Option<Update>,
}

fn is_zero(hours: &f64) -> bool {
    *hours == 0.0
}

/// Two of the unused amounts, with 0 for one that is not known.
#[derive(Default, Serialize, Deserialize)]
struct Waste {
    memory_gb_hours: f64,
    wall_hours: f64,
}

/// What tasks are sorted by.
#[derive(Clone, Copy)]
pub struct Rank<'k> {
    pub key: &'k str,
    pub memory_gb_hours: f64,
    pub wall_hours: f64,
    pub disk_gb_hours: f64,
    pub core_hours: f64,
    pub gpu_hours: f64,
    pub reserved_gpu_hours: f64,
    pub num_stopped: usize,
    pub num_harmed: u32,
    pub num_jobs: usize,
}

impl<'k> Rank<'k> {
    pub fn of(key: &'k TaskKey, summary: &Summary) -> Self {
        let sums = &summary.sums;
        let unused = |resource| sums.unused(resource).unwrap_or(0.0);
        Self {
            key: key.as_str(),
            memory_gb_hours: unused(Resource::Memory),
            wall_hours: unused(Resource::WallTime),
            disk_gb_hours: unused(Resource::Disk),
            core_hours: unused(Resource::Cores),
            gpu_hours: unused(Resource::Gpus),
            reserved_gpu_hours: sums.gpu_hours.into(),
            num_stopped: sums.stops.num_all(),
            num_harmed: sums.account.harmed,
            num_jobs: sums.num_jobs(),
        }
    }
}

impl ByResource {
    fn from_fn(amount_of: impl Fn(Resource) -> Option<f64>) -> Self {
        let mut amounts = Self::default();
        Resource::iter().for_each(|resource| amounts.add(resource, amount_of(resource)));
        amounts
    }

    pub fn get(&self, resource: Resource) -> Option<f64> {
        self.0.get(<&str>::from(resource)).copied()
    }

    fn add(&mut self, resource: Resource, amount: Option<f64>) {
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
        self.add_stops(&sums.stops);
        self.account += sums.account;
        self.gpu_hours += f64::from(sums.gpu_hours);
        Resource::iter().for_each(|resource| self.unused.add(resource, sums.unused(resource)));
        let (from, to) =
            sums.period_s.map(|(first_s, last_s)| (time_of(first_s.into()), time_of(last_s.into()))).unzip();
        self.cover(from, to);
    }

    pub fn merge(&mut self, other: &Self) {
        self.jobs += other.jobs;
        self.add_stops(&other.stops());
        self.account += other.account;
        self.gpu_hours += other.gpu_hours;
        Resource::iter().for_each(|resource| self.unused.add(resource, other.unused.get(resource)));
        self.cover(other.from, other.to);
    }

    fn add_stops(&mut self, stops: &Stops) {
        self.held += stops.num_held();
        self.retried += stops.retried;
        for resource in Resource::iter().filter(|resource| resource.entry().kill.is_some()) {
            self.killed.add(resource, Some(stops.killed[resource].into()));
            self.held_for.add(resource, Some(stops.held_at_limit[resource].into()));
        }
    }

    fn cover(&mut self, from: Option<DateTime<Utc>>, to: Option<DateTime<Utc>>) {
        (self.from, self.to) = (self.from.into_iter().chain(from).min(), self.to.max(to));
    }

    pub fn stops(&self) -> Stops {
        let counts = |counts: &ByResource| PerResource::from_fn(|resource| counts.get(resource).unwrap_or(0.0) as u32);
        let (killed, held_at_limit) = (counts(&self.killed), counts(&self.held_for));
        let at_limits = Stops { killed, held_at_limit, held_otherwise: 0, retried: self.retried };
        Stops { held_otherwise: self.held.saturating_sub(at_limits.num_held()) as u32, ..at_limits }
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
            requested: ByResource::from_fn(|resource| summary.submitted[resource].get()),
            advised: ByResource::from_fn(|resource| summary.advised[resource].get()),
            first_attempt_mb: summary.first_attempt_mb.get(),
            segmented: summary.has_segments,
            frozen: summary.is_frozen,
            excluded: summary.is_excluded,
            update: None,
        }
    }

    pub fn rank(&self) -> Rank<'_> {
        Rank {
            key: &self.key,
            memory_gb_hours: self.waste.memory_gb_hours,
            wall_hours: self.waste.wall_hours,
            disk_gb_hours: self.totals.unused.get(Resource::Disk).unwrap_or(0.0),
            core_hours: self.totals.unused.get(Resource::Cores).unwrap_or(0.0),
            gpu_hours: self.totals.unused.get(Resource::Gpus).unwrap_or(0.0),
            reserved_gpu_hours: self.totals.gpu_hours,
            num_stopped: self.totals.stops().num_all(),
            num_harmed: self.totals.account.harmed,
            num_jobs: self.totals.jobs + self.totals.held,
        }
    }
}
