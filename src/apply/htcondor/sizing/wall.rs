//! The time that a job is matched on.

use super::{Note, Shape, Sizer, WALL_ATTRIBUTES, WMAGENT_STARTUP_MINUTES, growing, slowest_on};
use crate::apply::htcondor::ledger::ESTIMATE;
use crate::model::scaling::wall_ratio;

impl Sizer<'_> {
    pub(super) fn is_wall_literal(&self) -> bool {
        self.wall_minutes.is_some() || self.job.ad.get("MaxWallTimeMins").is_none()
    }

    /// Minutes, and the cores that they are for.
    pub(super) fn advised_wall(&mut self) -> Option<(u32, u16)> {
        let wall = self.update.sizes.wall_time.filter(|_| self.config.wall_time)?;
        let bounds = self.config.min_wall_minutes..=self.config.max_wall_minutes;
        self.require(bounds.contains(&wall.estimated_minutes), Note::OutOfBounds)?;
        Some((wall.estimated_minutes, wall.at_cores.unwrap_or(self.cores).max(1)))
    }

    pub(super) fn set_wall(&mut self, shape: &Shape, is_resized: bool) -> Option<()> {
        // A new core range needs a time to match, with or without advice on time.
        let own = self.wall_minutes.filter(|_| is_resized).zip(Some(self.cores));
        let (advised_minutes, at_cores) = self.advised_wall().or(own)?;
        self.require(self.is_wall_literal(), Note::Expression)?;
        self.require(!self.job.limits.may_read(&WALL_ATTRIBUTES), Note::ReadByPolicy)?;

        let cores = if self.has_wall_inputs { self.cores } else { *shape.cores.start() };
        let minutes = u32::try_from(slowest_on(cores, advised_minutes.into(), at_cores)).unwrap_or(u32::MAX);
        // No job runs past its kill limit, so a longer pilot would be of no use to it.
        let minutes = minutes.min(self.job.ad.amount("MaxWallTimeMinsRun").unwrap_or(u32::MAX));
        let max_minutes = self.config.max_wall_minutes;
        self.require(is_resized || minutes <= max_minutes, Note::OutOfBounds)?;
        let is_divided = self.has_wall_inputs && self.job.ad.is_true("WMCore_ResizeJob");
        let stays_matchable = self.stays_matchable(advised_minutes, at_cores, *shape.cores.end());
        self.require(!is_divided || stays_matchable, Note::OutOfBounds)?;
        let minutes = minutes.min(max_minutes);
        self.require(self.may_lower || self.wall_minutes.is_some_and(|own| minutes >= own), Note::Raised)?;
        if self.wall_minutes == Some(minutes) && !is_resized {
            return None;
        }

        let cap_minutes = self.wall_minutes.unwrap_or(u32::MAX).clamp(minutes, max_minutes);
        let name = if self.has_wall_inputs { "OriginalMaxWallTimeMins" } else { "MaxWallTimeMins" };
        self.set(name, if minutes < cap_minutes { growing(minutes, cap_minutes) } else { minutes.to_string() });
        self.set(ESTIMATE, minutes);
        if self.has_wall_inputs {
            let core_minutes = self.core_minutes(advised_minutes, at_cores, *shape.cores.end());
            let cap = cap_minutes.min(max_minutes.saturating_sub(WMAGENT_STARTUP_MINUTES));
            self.set(
                "EstimatedSingleCoreMins",
                growing(core_minutes, core_minutes.max(cap.saturating_mul(cores.into()))),
            );
        }
        self.sized.summary.push(format!("{minutes} min"));
        Some(())
    }

    /// WMAgent divides this by the cores, as if scaling were perfect. It is not, so the figure has
    /// to be that of the most cores.
    fn core_minutes(&self, minutes: u32, at_cores: u16, max_cores: u16) -> u32 {
        let most = max_cores.max(at_cores);
        let fraction = self.update.sizes.cores.and_then(|cores| cores.serial_fraction);
        let fraction = fraction.filter(|fraction| (0.0..=1.0).contains(fraction)).unwrap_or(1.0);
        let ratio = if most == at_cores { 1.0 } else { wall_ratio(fraction.into(), at_cores, most) };
        (f64::from(minutes) * f64::from(most) * ratio).ceil() as u32
    }

    /// Whether WMAgent's expression still asks for a time that pilots have, on the job's own cores.
    pub(super) fn stays_matchable(&self, minutes: u32, at_cores: u16, max_cores: u16) -> bool {
        let asked_minutes = self.core_minutes(minutes, at_cores, max_cores) / u32::from(self.cores.min(max_cores));
        asked_minutes.saturating_add(WMAGENT_STARTUP_MINUTES) <= self.config.max_wall_minutes
    }
}
