//! The core counts that a job may run on, and the memory that follows them.

use super::{MEMORY_ATTRIBUTES, Note, RESIZABLE, Shape, Sizer, WALL_ATTRIBUTES, slowest_on};
use crate::apply::htcondor::ledger::RETRY;
use crate::model::task::System;

impl Sizer<'_> {
    pub(super) fn own_shape(&self) -> Shape {
        let ad = self.job.ad;
        let bound = |name| {
            let cores = ad.number(name).filter(|_| ad.is_true("WMCore_ResizeJob"));
            cores.map_or(self.cores, |cores| (cores as u16).max(1))
        };
        let slope_mb = ad.amount("ExtraMemory").unwrap_or(0);
        let cores = bound("MinCores").min(self.cores)..=bound("MaxCores").max(self.cores);
        Shape { cores, added_core_mb: slope_mb, removed_core_mb: slope_mb }
    }

    pub(super) fn new_shape(&mut self) -> Option<Shape> {
        let (ad, limits, advised) = (self.job.ad, self.job.limits, self.update.sizes.cores?);
        let is_wmagent = self.has_memory_inputs && ad.mentions("RequestCpus", "WMCore_ResizeJob");
        let is_resizable = match is_wmagent {
            true => ad.is_true("WMCore_ResizeJob") || self.config.resize_wmagent,
            false => ad.is_true(RESIZABLE) && self.job.system == System::Htcondor && !self.has_memory_inputs,
        };
        is_resizable.then_some(())?;
        let is_in_bounds = (1..=advised.max).contains(&advised.min) && advised.max <= self.config.max_cores;
        self.require(is_in_bounds, Note::OutOfBounds)?;
        self.require(self.may_take_memory(), Note::Raised)?;
        self.require(self.memory_mb.is_some() && self.is_wall_literal(), Note::Expression)?;
        let is_read = limits.may_read(&WALL_ATTRIBUTES)
            || limits.may_read(&MEMORY_ATTRIBUTES)
            || limits.may_read(&["RequestCpus"]);
        self.require(!is_read, Note::ReadByPolicy)?;
        // A retry of the job's own would replace the memory expression by a number.
        self.require(ad.get(RETRY).is_none(), Note::Expression)?;

        // On fewer cores a job runs longer. WMAgent's own time limit is far off; another may not be.
        let may_shrink = is_wmagent || !limits.has_policy();
        let (minutes, at_cores) = self.advised_wall().or(self.wall_minutes.zip(Some(self.cores))).unwrap_or((0, 1));
        let fits = |cores: &u16| slowest_on(*cores, minutes.into(), at_cores) <= self.config.max_wall_minutes.into();
        let fewest = if may_shrink { advised.min } else { advised.min.max(self.cores) };
        let min = (fewest..=advised.max).find(fits);
        self.require(min.is_some(), if may_shrink { Note::OutOfBounds } else { Note::ReadByPolicy })?;
        self.require(!is_wmagent || self.stays_matchable(minutes, at_cores, advised.max), Note::OutOfBounds)?;

        let (own_mb, memory) = (self.memory_mb?, self.update.sizes.memory.as_ref());
        let own_slope_mb = ad.amount("ExtraMemory").filter(|_| is_wmagent);
        let slope_mb = memory.and_then(|memory| memory.per_core_mb);
        let is_measured = memory.is_some_and(|memory| memory.per_core_measured) && slope_mb.is_some();
        let added_core_mb = if is_measured { slope_mb } else { slope_mb.max(own_slope_mb) };
        let added_core_mb = added_core_mb.unwrap_or(own_mb.div_ceil(self.cores.into()));
        let mut shape = Shape { cores: min?..=advised.max, added_core_mb, removed_core_mb: added_core_mb };
        let is_covered = self.needed_mb(&shape).is_some_and(|mb| mb <= own_mb.into());
        if !(is_measured && self.config.memory && is_covered) {
            shape.removed_core_mb = 0;
        }
        let largest_mb = i64::from(own_mb) + self.extra_mb(&shape, advised.max);
        self.require(largest_mb <= self.config.max_memory_mb.into(), Note::OutOfBounds)?;
        Some(shape)
    }

    pub(super) fn extra_mb(&self, shape: &Shape, cores: u16) -> i64 {
        let slope_mb = if cores > self.cores { shape.added_core_mb } else { shape.removed_core_mb };
        i64::from(slope_mb) * (i64::from(cores) - i64::from(self.cores))
    }

    pub(super) fn set_memory_and_cores(&mut self, request_mb: Option<u32>, resized: Option<&Shape>) {
        self.sized.summary.extend(request_mb.map(|mb| format!("{mb} MB")));
        if let Some(mb) = request_mb.filter(|_| self.has_memory_inputs || resized.is_none()) {
            self.set(if self.has_memory_inputs { "OriginalMemory" } else { "RequestMemory" }, mb);
        }
        let (Some(shape), Some(base_mb)) = (resized, request_mb.or(self.memory_mb)) else { return };
        let (own, min, max, slope_mb) = (self.cores, *shape.cores.start(), *shape.cores.end(), shape.added_core_mb);
        let slope = match shape.removed_core_mb == slope_mb || min >= own {
            true => slope_mb.to_string(),
            false => format!("(RequestCpus > {own} ? {slope_mb} : 0)"),
        };
        if self.has_memory_inputs {
            self.set("WMCore_ResizeJob", true);
            self.set("MinCores", min);
            self.set("MaxCores", max);
            self.set("ExtraMemory", slope);
        } else {
            // Without the memory in this count, a job would wait for its largest size.
            let affordable = format!("{own} + int(floor(real(TARGET.Memory - {base_mb}) / {}))", slope_mb.max(1));
            let in_slot = format!("max({{{min}, min({{{max}, TARGET.Cpus, {affordable}}})}})");
            self.set("RequestCpus", format!("isUndefined(TARGET.Cpus) ? {} : {in_slot}", own.clamp(min, max)));
            self.set("RequestMemory", format!("{base_mb} + {slope} * (RequestCpus - {own})"));
        }
        self.sized.summary.push(format!("{min} to {max} cores"));
    }
}
