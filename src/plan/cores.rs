//! The core counts that a job may run on, and the memory that follows them.

use super::Note;
use super::job::{CoreRange, Resizing};
use super::note::{Step, require};
use super::planner::Planner;
use super::pool::Slot;
use super::wall::RunTime;
use crate::model::resource::Resource;
use crate::model::sizes::Cores;

impl Planner<'_> {
    pub(super) fn new_core_range(&self, advised_wall: Option<RunTime>) -> Step<CoreRange> {
        let (job, rules) = (self.job, self.rules);
        let Some(advised) = self.update.sizes.cores.filter(|_| rules.edits[Resource::Cores]) else { return Ok(None) };
        let Some(resizing) = job.cores.resizing else { return Ok(None) };
        require((1..=advised.max).contains(&advised.min), Note::OutOfBounds)?;
        self.require_in_bounds(Resource::Cores, advised.max.into())?;
        require(self.may_lower(), Note::Raised)?;
        let own_mb = job.memory.mb.ok_or(Note::Expression)?;
        require(!job.wall.is_expression && !job.memory.is_expression, Note::Expression)?;
        let is_read = job.wall.is_read_by_policy || job.memory.is_read_by_policy || job.cores.is_read_by_policy;
        require(!is_read, Note::ReadByPolicy)?;
        // A retry of the job's own would replace the memory formula by a number.
        require(!job.memory.has_own_retry, Note::Expression)?;

        let run_time =
            advised_wall.or(self.own_run_time()).unwrap_or(RunTime { minutes: 0, at_cores: 1, serial_fraction: 0.0 });
        let fewest = self.fewest_cores(advised, resizing, run_time)?;
        if resizing == Resizing::ByOwnFormulas {
            require(self.stays_matchable(run_time, advised.max), Note::OutOfBounds)?;
        }

        let slope_mb = self.slope_mb(resizing, own_mb);
        let mut range = CoreRange { counts: fewest..=advised.max, added_core_mb: slope_mb, removed_core_mb: slope_mb };
        let has_enough_on_fewer_cores = self.needed_memory_mb(&range).is_some_and(|mb| mb <= own_mb.into());
        // Less memory on fewer cores is a lower limit, and nothing reruns a job that it kills.
        let may_take_memory = rules.edits[Resource::Memory]
            && rules.lower_final_limits
            && self.require_own_evidence(Resource::Memory).is_ok();
        if !(may_take_memory && self.measured_slope_mb().is_some() && has_enough_on_fewer_cores) {
            range.removed_core_mb = 0;
        }
        let largest_mb = i64::from(own_mb) + range.extra_mb(job.cores.count, advised.max);
        require(largest_mb <= rules.most(Resource::Memory).max(own_mb).into(), Note::OutOfBounds)?;
        if fewest > job.cores.count {
            let memory_mb = own_mb + range.extra_mb(job.cores.count, fewest) as u32;
            let needs = Slot { cores: fewest.into(), memory_mb, ..self.own_needs() };
            for resource in [Resource::Cores, Resource::Memory] {
                self.pool.most(resource, Slot::default()).ok_or(Note::NoSlotKnown)?;
                let is_within = self.pool.most(resource, needs).is_some_and(|most| needs.amount(resource) <= most);
                require(is_within, Note::LargerThanAnySlot)?;
            }
        }
        self.pool.admits(Resource::Cores, fewest.into())?;
        Ok(Some(range))
    }

    /// On fewer cores a job runs longer. One with formulas of its own has a limit that is far off;
    /// another job's policy may be near.
    fn fewest_cores(&self, advised: Cores, resizing: Resizing, run_time: RunTime) -> Result<u16, Note> {
        let may_shrink = resizing == Resizing::ByOwnFormulas || !self.job.has_policy;
        let from = if may_shrink { advised.min } else { advised.min.max(self.job.cores.count) };
        let fewest =
            (from..=advised.max).find(|cores| run_time.slowest_on(*cores) <= self.rules.most(Resource::WallTime));
        fewest.ok_or(if may_shrink { Note::OutOfBounds } else { Note::ReadByPolicy })
    }

    fn measured_slope_mb(&self) -> Option<u32> {
        self.update.sizes.memory.as_ref().filter(|memory| memory.per_core_measured)?.per_core_mb
    }

    /// The memory for each added core: as measured, or else the most generous guess.
    fn slope_mb(&self, resizing: Resizing, own_mb: u32) -> u32 {
        if let Some(measured_mb) = self.measured_slope_mb() {
            return measured_mb;
        }
        let guessed_mb = self.update.sizes.memory.as_ref().and_then(|memory| memory.per_core_mb);
        let own_slope_mb = Some(self.job.cores.range.added_core_mb);
        let own_slope_mb = own_slope_mb.filter(|mb| *mb > 0 && resizing == Resizing::ByOwnFormulas);
        guessed_mb.max(own_slope_mb).unwrap_or(own_mb.div_ceil(self.job.cores.count.into()))
    }
}
