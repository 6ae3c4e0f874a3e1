//! A site's own time request. It is only ever lowered, and only where the operator has named it.

use super::job::SiteTime;
use super::plan::Planner;
use super::rules::{self, Decision, Note, require};
use super::wall::RunTime;
use crate::model::resource::Resource;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SiteTimePlan {
    pub name: String,
    pub own_minutes: u32,
    pub minutes: u32,
    pub kills: bool,
}

impl Planner<'_> {
    pub fn site_time(&self, own: &SiteTime, estimate: Option<RunTime>, cores: u16) -> Decision<SiteTimePlan> {
        let Some(estimate) = estimate.filter(|_| own.is_chosen) else { return Ok(None) };
        if own.kills && self.is_borrowed[Resource::WallTime] {
            // Only the task's own jobs can tell its longest run.
            return Ok(None);
        }
        let run_time = if own.kills { self.with_margin(estimate) } else { estimate };
        let needed_minutes = run_time.slowest_on(cores);
        let first_choice = own.choices_minutes.iter().copied().find(|minutes| *minutes >= needed_minutes);
        let minutes = first_choice.unwrap_or(needed_minutes);
        if minutes >= own.minutes {
            return Ok(None);
        }
        require(rules::may_take_space(self.job, self.update), Note::Raised)?;
        require(!own.kills || self.job.may_lose_a_start, Note::NotRestartable)?;
        require(Some(minutes) > self.too_small[Resource::WallTime], Note::Paused)?;
        Ok(Some(SiteTimePlan { name: own.name.clone(), own_minutes: own.minutes, minutes, kills: own.kills }))
    }

    /// Some jobs are meant to overrun the estimate, so a limit that kills starts from the longest run.
    fn with_margin(&self, estimate: RunTime) -> RunTime {
        let longest_minutes = self.update.percentiles.wall_s.map_or(0.0, |wall_s| wall_s.max.0 / 60.0);
        let factor = 1.0 + f64::from(self.config.time_limit_margin_percent) / 100.0;
        RunTime { minutes: (longest_minutes.max(estimate.minutes.into()) * factor).ceil() as u32, ..estimate }
    }
}
