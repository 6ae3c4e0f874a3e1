//! One job and its advice, to the sizes that the job should have. No I/O, no clock, no scheduler.

use std::collections::BTreeSet;

use super::job::{CoreRange, Job};
use super::pool::{Pool, Slot};
use super::rules::{Decision, MAX_STARTS, Note};
use super::settings::ApplyConfig;
use super::site_time::SiteTimePlan;
pub use super::wall::{GrowingMinutes, WallPlan};
use crate::model::resource::{PerResource, Resource};
use crate::model::update::Update;

/// A part that is `None` stays as it was submitted.
#[derive(Debug, Default)]
pub struct Plan {
    pub wall: Option<WallPlan>,
    pub site_times: Vec<SiteTimePlan>,
    pub memory: Option<SpacePlan>,
    pub disk: Option<SpacePlan>,
    pub cores: Option<CoreRange>,
    pub soft_margin_percent: Option<u32>,
    pub notes: BTreeSet<Note>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SpacePlan {
    Single {
        mb: u32,
    },
    /// The first rung of a ladder. If it is too little, the rescue gives the job its own request back.
    FirstTry {
        mb: u32,
    },
    /// Two or more amounts, rising, and ending no lower than the job would have got by itself.
    Ladder {
        rungs_mb: Vec<u32>,
    },
}

/// All that the plan for one job depends on.
pub struct Planner<'a> {
    pub job: &'a Job,
    pub update: &'a Update,
    /// The parts of `update` that are from the evidence of the task's kin.
    pub is_borrowed: PerResource<bool>,
    pub config: &'a ApplyConfig,
    pub pool: &'a Pool,
    /// What rescues have shown to be too little for this task. Nothing is lowered that far.
    pub too_small: PerResource<Option<u32>>,
}

impl Planner<'_> {
    pub fn plan(&self) -> Plan {
        let mut plan = Plan::default();
        self.plan_cores_and_time(&mut plan);
        let range = plan.cores.clone().unwrap_or_else(|| self.job.cores.range.clone());
        let mut needs = self.own_needs();
        if plan.cores.is_some() && range.fewest() > self.job.cores.count {
            needs.cores = range.fewest().into();
            needs.memory_mb += range.extra_mb(self.job.cores.count, range.fewest()) as u32;
        }

        plan.disk = self.plan_space(Resource::Disk, needs, &range, &mut plan);
        needs.disk_mb = needs.disk_mb.max(plan.disk.as_ref().map_or(0, SpacePlan::first_mb));
        plan.memory = self.plan_space(Resource::Memory, needs, &range, &mut plan);

        let has_margin = self.config.memory && self.config.soft_margin_percent > 0;
        if has_margin && self.update.sizes.memory.is_some() && !self.is_borrowed[Resource::Memory] {
            plan.soft_margin_percent = Some(self.config.soft_margin_percent);
        }
        plan
    }

    /// What the job needs of a slot, as it was submitted.
    pub(super) fn own_needs(&self) -> Slot {
        let own = self.job.requested;
        Slot {
            cores: self.job.cores.count.into(),
            memory_mb: own.memory_mb.unwrap_or(0),
            disk_mb: own.disk_mb.unwrap_or(0),
        }
    }

    fn plan_cores_and_time(&self, plan: &mut Plan) {
        let advised_wall = plan.accept(self.advised_wall());
        plan.cores = plan.accept(self.new_core_range(advised_wall));
        let range = plan.cores.clone().unwrap_or_else(|| self.job.cores.range.clone());
        plan.wall = plan.accept(self.wall(advised_wall, &range, plan.cores.is_some()));
        for own in &self.job.site_times {
            let time = plan.accept(self.site_time(own, advised_wall, range.fewest()));
            plan.site_times.extend(time);
        }
    }

    fn plan_space(&self, resource: Resource, needs: Slot, range: &CoreRange, plan: &mut Plan) -> Option<SpacePlan> {
        let space = self.space(resource, needs)?;
        plan.notes.extend(space.shortfall());
        // A resized job's memory is a formula, which a retry would replace by a number.
        if resource == Resource::Disk || plan.cores.is_none() {
            // However many limits are lowered, there is at most one rescue, and it costs one start.
            let may_need_rescue = plan.disk.is_some() || plan.site_times.iter().any(|time| time.kills);
            let ladder = plan.accept(space.ladder(MAX_STARTS - 1 - usize::from(may_need_rescue)));
            if ladder.is_some() {
                return ladder;
            }
        }
        plan.accept(space.single_request(range))
    }
}

impl Plan {
    pub fn space(&self, resource: Resource) -> Option<&SpacePlan> {
        match resource {
            Resource::Memory => self.memory.as_ref(),
            Resource::Disk => self.disk.as_ref(),
            Resource::WallTime | Resource::Cores => None,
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

    /// How much less the job asks for at its first start, in each resource's unit.
    pub fn freed(&self, job: &Job) -> PerResource<i64> {
        let own = job.requested;
        PerResource::from_fn(|resource| {
            let amounts = match resource {
                Resource::WallTime => (job.wall.minutes.zip(self.wall.map(|wall| wall.request.first)))
                    .or(self.site_times.first().map(|time| (time.own_minutes, time.minutes))),
                Resource::Cores => own.amount(resource).zip(self.cores.as_ref().map(|range| range.most().into())),
                space => own.amount(space).zip(self.space(space).map(SpacePlan::first_mb)),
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

    /// Keeps the note of a step that withheld its advice.
    fn accept<T>(&mut self, decision: Decision<T>) -> Option<T> {
        decision.unwrap_or_else(|note| {
            self.notes.insert(note);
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
