//! One job and its advice, to the sizes that the job should have. No I/O, no clock, no scheduler.

use std::collections::BTreeSet;

use super::job::{CoreRange, Job};
use super::rules::{Decision, Note};
use super::settings::ApplyConfig;
pub use super::wall::{GrowingMinutes, WallPlan};
use crate::model::task::System;
use crate::model::update::Update;

/// A part that is `None` stays as it was submitted.
#[derive(Debug, Default)]
pub struct Plan {
    pub wall: Option<WallPlan>,
    pub memory: Option<SpacePlan>,
    pub cores: Option<CoreRange>,
    pub soft_margin_percent: Option<u32>,
    pub notes: BTreeSet<Note>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SpacePlan {
    Single {
        mb: u32,
    },
    /// Two or more amounts, rising, and ending no lower than the job would have got by itself.
    Ladder {
        rungs_mb: Vec<u32>,
    },
}

/// What each step of the plan reads.
pub(super) struct Planner<'a> {
    pub job: &'a Job,
    pub update: &'a Update,
    pub config: &'a ApplyConfig,
}

pub fn plan(job: &Job, update: &Update, config: &ApplyConfig) -> Plan {
    let planner = Planner { job, update, config };
    let mut plan = Plan::default();
    if update.system == System::Family {
        // Tasks of a family differ too much for anything that a retry does not make safe.
        plan.memory = plan.accept(planner.ladder());
        return plan;
    }

    let advised_wall = plan.accept(planner.advised_wall());
    plan.cores = plan.accept(planner.new_core_range(advised_wall));
    let is_resized = plan.cores.is_some();
    let range = plan.cores.clone().unwrap_or_else(|| job.cores.range.clone());
    plan.wall = plan.accept(planner.wall(advised_wall, &range, is_resized));
    if !is_resized {
        plan.memory = plan.accept(planner.ladder());
    }
    if plan.memory.is_none() {
        plan.memory = plan.accept(planner.single_request(&range));
    }
    if config.memory && config.soft_margin_percent > 0 && update.sizes.memory.is_some() {
        plan.soft_margin_percent = Some(config.soft_margin_percent);
    }
    plan
}

impl Plan {
    pub fn withheld(note: Note) -> Self {
        Self { notes: [note].into(), ..Self::default() }
    }

    /// Such as "135 min, ladder 3950 4250 8000 MB".
    pub fn summary(&self) -> String {
        let parts = [
            self.wall.as_ref().map(|wall| format!("{} min", wall.request.first)),
            self.memory.as_ref().map(SpacePlan::summary),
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
    fn summary(&self) -> String {
        match self {
            Self::Single { mb } => format!("{mb} MB"),
            Self::Ladder { rungs_mb } => {
                let rungs: Vec<String> = rungs_mb.iter().map(u32::to_string).collect();
                format!("ladder {} MB", rungs.join(" "))
            }
        }
    }
}
