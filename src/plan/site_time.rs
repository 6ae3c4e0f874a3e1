//! A site's own time request. It is only ever lowered, and only where the operator has named it.

use super::Note;
use super::job::{Overrun, SiteTime};
use super::note::{Step, require};
use super::planner::Planner;
use super::wall::RunTime;
use crate::model::resource::Resource;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SiteTimePlan {
    pub name: String,
    pub own_minutes: u32,
    pub minutes: u32,
    /// It stops the job, which then runs again as submitted.
    pub is_trial: bool,
}

impl Planner<'_> {
    pub fn site_time(&self, own: &SiteTime, estimate: Option<RunTime>, cores: u16) -> Step<SiteTimePlan> {
        let Some(estimate) = estimate.filter(|_| own.is_chosen) else { return Ok(None) };
        let run_time = if own.overrun.is_some() { self.with_margin(estimate) } else { estimate };
        let needed_minutes = run_time.slowest_on(cores);
        let first_choice = own.choices_minutes.iter().copied().find(|minutes| *minutes >= needed_minutes);
        let minutes = first_choice.unwrap_or(needed_minutes);
        if minutes >= own.minutes {
            return Ok(None);
        }
        require(self.may_lower(), Note::Raised)?;
        let mut is_trial = false;
        if let Some(usual) = own.overrun {
            // Naming the request is the operator's choice, even where its kill is final. Kin cannot tell the longest run.
            self.require_own_evidence(Resource::WallTime)?;
            is_trial = self.overrun(usual)? != Overrun::Final;
        }
        self.require_not_paused(Resource::WallTime, minutes)?;
        Ok(Some(SiteTimePlan { name: own.name.clone(), own_minutes: own.minutes, minutes, is_trial }))
    }

    /// Some jobs are meant to overrun the estimate, so a limit that kills starts from the longest run.
    pub fn with_margin(&self, estimate: RunTime) -> RunTime {
        let longest_minutes = self.longest_run_minutes().unwrap_or(estimate.minutes);
        let factor = 1.0 + f64::from(self.rules.time_limit_margin_percent) / 100.0;
        RunTime { minutes: (f64::from(longest_minutes) * factor).ceil() as u32, ..estimate }
    }
}
