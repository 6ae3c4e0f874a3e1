//! One decision for each job. Whatever edits, prints or scores a job's sizes calls [`decide`], and only formats the
//! answer. [`recommendation`] makes the same plan for an owner who changes the job by hand. This folder is pure, and
//! knows no scheduler. `docs/agent.md` states the promise that it keeps.

mod cores;
mod decision;
mod gpus;
pub mod history;
pub mod job;
mod note;
mod planner;
pub mod pool;
pub mod recommendation;
pub mod rescues;
mod rules;
pub mod scaling;
pub mod selection;
pub mod sentence;
mod site_time;
mod space;
mod wall;

use std::borrow::Borrow;

pub use self::decision::{Decision, Plan, SpacePlan};
use self::job::Job;
pub use self::note::Note;
use self::planner::Planner;
use self::pool::Pool;
pub use self::rules::{MAX_STARTS, Rules};
pub use self::wall::{GrowingMinutes, WallPlan};
use crate::model::task::TaskKey;
use crate::model::update::Update;

/// `advice` gives the update of a task or a family unless it has expired, even one that advises nothing.
/// Without `now_s`, as in a replay, no evidence counts as old.
pub fn decide<U: Borrow<Update>>(
    job: &Job,
    advice: impl FnMut(&TaskKey) -> Option<U>,
    pool: &dyn Pool,
    rules: &Rules,
    now_s: Option<i64>,
) -> Decision {
    let advice = match selection::advice_for_job(&job.facts(), advice) {
        Ok(advice) => advice,
        Err(why) => return Decision::as_submitted(Err(why)),
    };
    let plan = Planner { job, advice: &advice, update: &advice.update, rules, pool, now_s }.plan();
    Decision { plan, advice: Ok(advice) }
}
