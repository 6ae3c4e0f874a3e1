//! The time that a job is matched on, or killed at.

use super::Note;
use super::job::CoreRange;
use super::note::{Step, require};
use super::planner::Planner;
use super::scaling::slowest_on;
use crate::model::resource::Resource;
use crate::model::rounding::ceil_u32;
use crate::model::scaling::wall_ratio;

#[derive(Clone, Copy, Debug)]
pub struct WallPlan {
    pub request: GrowingMinutes,
    /// For a job that works out its own time from them.
    pub core_minutes: Option<GrowingMinutes>,
}

/// A time that grows by `first` with each start, up to `cap`. A job that was evicted under a time below
/// its own asks for its own again.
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
    /// 0 where it is not known, so that fewer cores are slower in proportion.
    pub serial_fraction: f64,
}

impl RunTime {
    /// Fewer cores are at worst slower in proportion, and no slower than one core, on which serial code loses nothing.
    pub fn slowest_on(self, cores: u16) -> u32 {
        let in_proportion = u32::try_from(slowest_on(cores, self.minutes.into(), self.at_cores)).unwrap_or(u32::MAX);
        in_proportion.min(ceil_u32(f64::from(self.minutes) * wall_ratio(self.serial_fraction, self.at_cores, 1)))
    }
}

impl Planner<'_> {
    pub fn advised_wall(&self) -> Step<RunTime> {
        if !self.rules.edits[Resource::WallTime] {
            return Ok(None);
        }
        let Some(wall) = self.update.sizes.wall_time else { return Ok(None) };
        self.require_in_bounds(Resource::WallTime, wall.estimated_minutes.into())?;
        let at_cores = wall.at_cores.unwrap_or(self.job.cores.count).max(1);
        Ok(Some(RunTime { minutes: wall.estimated_minutes, at_cores, serial_fraction: self.serial_fraction() }))
    }

    pub fn own_run_time(&self) -> Option<RunTime> {
        Some(RunTime {
            minutes: self.job.wall.minutes?,
            at_cores: self.job.cores.count,
            serial_fraction: self.serial_fraction(),
        })
    }

    /// A job that works out its own time divides it by the cores, however it really scales.
    fn serial_fraction(&self) -> f64 {
        let has_own_formula = self.job.wall.has_formula || self.job.wall.is_divided_by_cores;
        if has_own_formula { 0.0 } else { self.advised_serial_fraction().unwrap_or(0.0) }
    }

    fn advised_serial_fraction(&self) -> Option<f64> {
        self.update.sizes.cores?.serial_fraction.filter(|fraction| (0.0..=1.0).contains(fraction)).map(f64::from)
    }

    pub fn wall(&self, advised: Option<RunTime>, range: &CoreRange, is_resized: bool) -> Step<WallPlan> {
        let own = &self.job.wall;
        let max_minutes = self.rules.most(Resource::WallTime);
        // A new core range needs a time to match, with or without advice on time.
        let fallback = if is_resized { self.own_run_time() } else { None };
        let Some(run_time) = advised.or(fallback) else { return Ok(None) };
        if self.job.time_kills {
            return self.time_limit(run_time, range.fewest());
        }
        require(own.is_worth_writing, Note::TimeUnread)?;
        require(!own.is_expression, Note::Expression)?;
        require(!own.is_read_by_policy, Note::ReadByPolicy)?;

        let cores = if own.has_formula { self.job.cores.count } else { range.fewest() };
        // No job runs past its kill limit, so a longer pilot would be of no use to it.
        let needed_minutes = run_time.slowest_on(cores).min(own.limit_minutes.unwrap_or(u32::MAX));
        let most_minutes = max_minutes.max(self.job.requested.wall_minutes.unwrap_or(0));
        require(is_resized || needed_minutes <= most_minutes, Note::OutOfBounds)?;
        require(!own.is_divided_by_cores || self.stays_matchable(run_time, range.most()), Note::OutOfBounds)?;

        let minutes = needed_minutes.min(most_minutes);
        let keeps_its_time = own.minutes.is_some_and(|own_minutes| minutes >= own_minutes);
        require(keeps_its_time || self.may_lower(), Note::Raised)?;
        if own.minutes == Some(minutes) && !is_resized {
            return Ok(None);
        }

        self.pool.admits(Resource::WallTime, minutes)?;
        let request =
            GrowingMinutes { first: minutes, cap: own.minutes.unwrap_or(u32::MAX).min(max_minutes).max(minutes) };
        let core_minutes = own.has_formula.then(|| {
            let first = self.core_minutes(run_time, range.most());
            let cap_a_core = request.cap.min(max_minutes.saturating_sub(own.startup_minutes));
            GrowingMinutes { first, cap: first.max(cap_a_core.saturating_mul(cores.into())) }
        });
        Ok(Some(WallPlan { request, core_minutes }))
    }

    /// A limit that is above the estimate is only ever lowered, and never into the margin.
    fn time_limit(&self, estimate: RunTime, cores: u16) -> Step<WallPlan> {
        let minutes = self.with_margin(estimate).slowest_on(cores);
        match self.job.wall.minutes {
            Some(own_minutes) if own_minutes < estimate.slowest_on(cores) => {}
            Some(own_minutes) if own_minutes <= minutes => return Ok(None),
            _ => {
                require(self.may_lower(), Note::Raised)?;
                require(self.rules.lower_final_limits, Note::FinalKill)?;
                self.require_own_evidence(Resource::WallTime)?;
            }
        }
        Ok(Some(WallPlan { request: GrowingMinutes { first: minutes, cap: minutes }, core_minutes: None }))
    }

    /// A job's formula divides this by the cores, as if scaling were perfect. It is not, so the
    /// figure has to be that of the most cores.
    fn core_minutes(&self, run_time: RunTime, max_cores: u16) -> u32 {
        let RunTime { minutes, at_cores, .. } = run_time;
        let most = max_cores.max(at_cores);
        let fraction = self.advised_serial_fraction().unwrap_or(1.0);
        let ratio = if most == at_cores { 1.0 } else { wall_ratio(fraction, at_cores, most) };
        (f64::from(minutes) * f64::from(most) * ratio).ceil() as u32
    }

    /// Whether the job's formula still asks for a time that pilots have, on the job's own cores.
    pub fn stays_matchable(&self, run_time: RunTime, max_cores: u16) -> bool {
        let asked_minutes = self.core_minutes(run_time, max_cores) / u32::from(self.job.cores.count.min(max_cores));
        asked_minutes.saturating_add(self.job.wall.startup_minutes) <= self.rules.most(Resource::WallTime)
    }
}

#[test]
fn fewer_cores_are_no_slower_than_in_proportion_nor_than_one_core() {
    let on = |serial_fraction, cores| RunTime { minutes: 60, at_cores: 32, serial_fraction }.slowest_on(cores);
    assert_eq!([on(1.0, 1), on(0.0, 1), on(0.0, 64)], [60, 1920, 60]);
    // A serial fraction of 3/31 keeps 8 of 32 cores busy.
    assert_eq!([on(3.0 / 31.0, 16), on(3.0 / 31.0, 2)], [120, 480]);
}
