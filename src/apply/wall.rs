//! The time that a job is matched on.

use super::job::CoreRange;
use super::plan::Planner;
use super::rules::{self, Decision, Note, require, slowest_on};
use crate::model::scaling::wall_ratio;

#[derive(Clone, Copy, Debug)]
pub struct WallPlan {
    pub request: GrowingMinutes,
    /// For a job that works out its own time from them.
    pub core_minutes: Option<GrowingMinutes>,
}

/// A time that grows by `first` with each start, up to `cap`. So a job that lost its pilot asks for
/// more before any sweep sees it.
#[derive(Clone, Copy, Debug)]
pub struct GrowingMinutes {
    pub first: u32,
    pub cap: u32,
}

/// How long a job takes on a given number of cores.
#[derive(Clone, Copy, Debug)]
pub struct RunTime {
    pub minutes: u32,
    pub at_cores: u16,
}

impl RunTime {
    pub fn slowest_on(self, cores: u16) -> u32 {
        u32::try_from(slowest_on(cores, self.minutes.into(), self.at_cores)).unwrap_or(u32::MAX)
    }
}

impl Planner<'_> {
    pub fn advised_wall(&self) -> Decision<RunTime> {
        let Some(wall) = rules::usable_wall_time(self.update, self.config)? else { return Ok(None) };
        let at_cores = wall.at_cores.unwrap_or(self.job.cores.count).max(1);
        Ok(Some(RunTime { minutes: wall.estimated_minutes, at_cores }))
    }

    pub fn own_run_time(&self) -> Option<RunTime> {
        Some(RunTime { minutes: self.job.wall.minutes?, at_cores: self.job.cores.count })
    }

    pub fn wall(&self, advised: Option<RunTime>, range: &CoreRange, is_resized: bool) -> Decision<WallPlan> {
        let own = &self.job.wall;
        let max_minutes = self.config.max_wall_minutes;
        // A new core range needs a time to match, with or without advice on time.
        let fallback = if is_resized { self.own_run_time() } else { None };
        let Some(run_time) = advised.or(fallback) else { return Ok(None) };
        require(own.is_worth_writing, Note::TimeUnread)?;
        require(!own.is_expression, Note::Expression)?;
        require(!own.is_read_by_policy, Note::ReadByPolicy)?;

        let cores = if own.has_formula { self.job.cores.count } else { range.fewest() };
        // No job runs past its kill limit, so a longer pilot would be of no use to it.
        let needed_minutes = run_time.slowest_on(cores).min(own.limit_minutes.unwrap_or(u32::MAX));
        require(is_resized || needed_minutes <= max_minutes, Note::OutOfBounds)?;
        require(!own.is_divided_by_cores || self.stays_matchable(run_time, range.most()), Note::OutOfBounds)?;

        let minutes = needed_minutes.min(max_minutes);
        let keeps_its_time = own.minutes.is_some_and(|own_minutes| minutes >= own_minutes);
        require(keeps_its_time || rules::may_lower(self.job, self.update), Note::Raised)?;
        if own.minutes == Some(minutes) && !is_resized {
            return Ok(None);
        }

        let request =
            GrowingMinutes { first: minutes, cap: own.minutes.unwrap_or(u32::MAX).clamp(minutes, max_minutes) };
        let core_minutes = own.has_formula.then(|| {
            let first = self.core_minutes(run_time, range.most());
            let cap_a_core = request.cap.min(max_minutes.saturating_sub(own.startup_minutes));
            GrowingMinutes { first, cap: first.max(cap_a_core.saturating_mul(cores.into())) }
        });
        Ok(Some(WallPlan { request, core_minutes }))
    }

    /// A job's formula divides this by the cores, as if scaling were perfect. It is not, so the
    /// figure has to be that of the most cores.
    fn core_minutes(&self, run_time: RunTime, max_cores: u16) -> u32 {
        let RunTime { minutes, at_cores } = run_time;
        let most = max_cores.max(at_cores);
        let fraction = self.update.sizes.cores.and_then(|cores| cores.serial_fraction);
        let fraction = fraction.filter(|fraction| (0.0..=1.0).contains(fraction)).unwrap_or(1.0);
        let ratio = if most == at_cores { 1.0 } else { wall_ratio(fraction.into(), at_cores, most) };
        (f64::from(minutes) * f64::from(most) * ratio).ceil() as u32
    }

    /// Whether the job's formula still asks for a time that pilots have, on the job's own cores.
    pub fn stays_matchable(&self, run_time: RunTime, max_cores: u16) -> bool {
        let asked_minutes = self.core_minutes(run_time, max_cores) / u32::from(self.job.cores.count.min(max_cores));
        asked_minutes.saturating_add(self.job.wall.startup_minutes) <= self.config.max_wall_minutes
    }
}
