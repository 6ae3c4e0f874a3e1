//! What a job's ad says of its trial: its first run, or its first two, under a lower limit of the agent's.
//!
//! The requests of such a job are expressions whose values have moved on by the time that it is in the history. The
//! amounts that it was given, and HTCondor's counters, tell what each run had.

use super::attempts::num_earlier_exits;
use super::outcome::LAST_HOLD;
use super::{first, is_defined};
use crate::model::sample::{Mark, Outcome};
use crate::records::attr::Attr::*;
use crate::records::draft::Draft;
use crate::records::record::Record;
use crate::records::sources::htcondor_slots::earlier_slot_mb;
use crate::records::sources::stop_cause::StopCause;

#[derive(Clone, Copy)]
pub struct Trial {
    /// The first amounts, where they were lowered.
    pub memory_mb: Option<f64>,
    pub disk_mb: Option<f64>,
    /// The rung that a kill has moved the job up to.
    climbed_to_mb: Option<f64>,
    num_starts: f64,
    /// 1, or 2 if it climbed to a rung that was still below its own request.
    num_runs: f64,
}

impl Trial {
    /// `None` for a job that was never on trial and has climbed no ladder of the agent's.
    pub fn of(ad: &Record) -> Option<Self> {
        let (memory_mb, climbed_to_mb) = (first(ad, &[JobSizerMemory]), first(ad, &[JobSizerClimbedTo]));
        let disk_mb = first(ad, &[JobSizerDisk]).map(|kib| kib / 1024.0);
        memory_mb.or(disk_mb).or(climbed_to_mb)?;
        // The amounts are written ahead of the edit, which may then not be made.
        if is_defined(ad, JobSizerRevision) && !is_defined(ad, JobSizerApplied) {
            return None;
        }
        let is_kept_on_second_rung = is_defined(ad, JobSizerApplied) || is_defined(ad, JobSizerRescuedMemory);
        let num_runs = 1.0 + first(ad, &[JobSizerSecondTrials]).filter(|_| is_kept_on_second_rung).unwrap_or(0.0);
        Some(Self { memory_mb, disk_mb, climbed_to_mb, num_starts: ad.finite(NumJobStarts).unwrap_or(0.0), num_runs })
    }

    fn is_over(&self) -> bool {
        self.num_starts > self.num_runs
    }

    /// What the last run asked for, if the agent had a say in that.
    pub fn last_memory_mb(&self, own_mb: Option<f64>) -> Option<f64> {
        match self.num_starts {
            ..=1.0 => self.memory_mb,
            _ if self.is_over() => self.climbed_to_mb.into_iter().chain(own_mb).reduce(f64::max),
            _ => self.climbed_to_mb,
        }
    }

    pub fn last_disk_mb(&self, own_mb: Option<f64>) -> Option<f64> {
        if self.is_over() { self.disk_mb.and(own_mb) } else { self.disk_mb }
    }

    /// Says what the earlier runs show. A kill shows that its slot was too small. So does any other failure, once the
    /// job has done well as submitted. A plain eviction or a person's hold shows nothing.
    pub fn set_lost_runs(&self, draft: &mut Draft, ad: &Record) {
        let is_over = self.is_over();
        let hold = LAST_HOLD.cause(ad).filter(|cause| is_over && *cause != StopCause::Person);
        let has_failed = is_over && num_earlier_exits(ad) > 0.0 && ad.truth(JobSizerKilledOnTrial) != Ok(Some(true));
        let is_cured = (has_failed || hold == Some(StopCause::Other)) && draft.outcome == Outcome::Succeeded;

        let killed_at_mb = first(ad, &[JobSizerKilledAt]).filter(|_| self.num_starts > 1.0);
        // A kill on the second rung has moved the job on, and has said itself what was too small.
        let second_rung_mb =
            self.climbed_to_mb.filter(|mb| draft.amounts.memory.requested.is_some_and(|own_mb| *mb < own_mb));
        let last_tried_mb = second_rung_mb.or(self.memory_mb);
        let failed_at_mb = last_tried_mb.filter(|_| is_cured || hold == Some(StopCause::Memory));
        let failed_at_mb = failed_at_mb.map(|mb| earlier_slot_mb(mb, draft.amounts.memory.provisioned));
        draft.amounts.memory.lost_at = killed_at_mb.into_iter().chain(failed_at_mb).reduce(f64::max);
        draft.amounts.disk.lost_at = self.disk_mb.filter(|_| is_cured || hold == Some(StopCause::Disk));

        let is_lowered = self.memory_mb.or(self.disk_mb).is_some();
        let has_ended_badly = is_lowered && is_over && (has_failed || hold.is_some() || killed_at_mb.is_some());
        let num_second_tries = self.num_runs.min(self.num_starts).max(1.0) - 1.0;
        draft.num_lost_tuned_starts = num_second_tries as u8 + u8::from(has_ended_badly);
        draft.num_lost_attempts = draft.num_lost_attempts.max(killed_at_mb.is_some().into());
        draft.mark_if(Mark::RerunAsSubmitted, has_ended_badly);
        draft.mark_if(Mark::LastRunTuned, !is_over);
    }
}
