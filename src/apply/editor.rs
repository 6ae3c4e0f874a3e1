//! Makes the edits of one listing, in pieces that the scheduler can bear, and counts what became of the jobs.
//!
//! An edit that checks its jobs first costs the scheduler a scan of its whole queue. One for each task would cost jobs
//! times tasks. So where tasks differ only in inert values, those are written first, by job number and without a scan,
//! and one checked edit then brings them into force for the jobs of all these tasks. The scan is made once for each
//! attribute, so a few jobs in a long queue are edited in the same two steps.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;

use super::findings::Findings;
use super::metrics::Metrics;
use super::report::{self, Announcements, Tally};
use super::scheduler::{Change, Clock, Edit, JobId, Outcome, Purpose, Scheduler};
use super::settings::ApplyConfig;

/// Jobs whose inert values are written wait no longer than this for the edit that brings them into force.
const LONGEST_ANNOTATION: Duration = Duration::from_secs(5);
/// Roughly how many jobs a scan passes in the time of one more call, and of writing to one job by its number.
const JOBS_SCANNED_A_CALL: usize = 2000;
const JOBS_SCANNED_A_WRITE: usize = 50;

/// Some jobs of one task that need the same edit. There are no more than one call can take.
#[derive(Clone, Copy)]
pub struct Piece<'f> {
    task: &'f str,
    edit: &'f Edit,
    jobs: &'f [JobId],
}

/// Pieces whose edits differ only in their inert changes.
pub struct Group<'f> {
    pub shared: Edit,
    pub pieces: Vec<Piece<'f>>,
}

/// In the order in which they are to be made.
pub fn groups(findings: &Findings, max_jobs: usize) -> Vec<Group<'_>> {
    let mut pieces_by_edit: BTreeMap<Edit, Vec<Piece>> = BTreeMap::new();
    for (edit, tasks) in &findings.edits {
        let pieces = pieces_by_edit.entry(edit.after_inert_changes()).or_default();
        for (task, jobs) in tasks {
            pieces.extend(jobs.chunks(max_jobs).map(|jobs| Piece { task, edit, jobs }));
        }
    }
    pieces_by_edit.into_iter().map(|(shared, pieces)| Group { shared, pieces }).collect()
}

pub struct Editor<'a, S, C> {
    pub scheduler: &'a mut S,
    pub clock: &'a C,
    pub config: &'a ApplyConfig,
    pub metrics: &'a Metrics,
    pub announcements: &'a mut Announcements,
    pub tally: &'a mut Tally,
    /// As of the last sweep.
    pub num_idle: usize,
}

impl<S: Scheduler, C: Clock> Editor<'_, S, C> {
    /// Makes the first few of `pieces`, which all need `shared`, and returns the rest. Once `is_called_off`, it
    /// changes no more requests, and returns none.
    pub fn make_some<'p, 'f>(
        &mut self,
        shared: &Edit,
        pieces: &'p [Piece<'f>],
        is_called_off: &mut dyn FnMut() -> bool,
    ) -> Result<&'p [Piece<'f>]> {
        if !self.clock.sleep(self.config.pause) || is_called_off() {
            return Ok(&[]);
        }
        let mut num_jobs = 0;
        let fits = |piece: &&Piece| {
            num_jobs += piece.jobs.len();
            num_jobs <= self.config.max_jobs_per_edit
        };
        let batch = &pieces[..pieces.iter().take_while(fits).count()];
        if batch.iter().all(|piece| piece.edit == batch[0].edit) && !self.is_scan_costly_for(batch) {
            self.make_at_once(batch)?;
            return Ok(&pieces[batch.len()..]);
        }

        let start = self.clock.elapsed();
        let (mut annotated, mut num_taken) = (Vec::new(), 0);
        for alike in batch.chunk_by(|a, b| a.edit == b.edit) {
            if !self.clock.sleep(Duration::ZERO) || is_called_off() {
                self.take_back_annotations(&annotated, &jobs_of(&annotated))?;
                return Ok(&[]);
            }
            let changes = alike[0].edit.inert_changes();
            if changes.is_empty() || self.scheduler.annotate(&changes, &jobs_of(alike))? {
                annotated.extend(alike);
            } else {
                // One of the jobs has left the queue, or is not ours to edit. A checked edit can tell which.
                self.make_at_once(alike)?;
            }
            num_taken += alike.len();
            if self.clock.elapsed() - start >= LONGEST_ANNOTATION {
                break;
            }
        }
        self.bring_into_force(shared, &annotated)?;
        Ok(&pieces[num_taken..])
    }

    /// Mending is done in one step whatever that costs.
    fn is_scan_costly_for(&self, pieces: &[Piece]) -> bool {
        let num_jobs: usize = pieces.iter().map(|piece| piece.jobs.len()).sum();
        pieces[0].edit.purpose == Purpose::Advise
            && self.num_idle > JOBS_SCANNED_A_CALL + JOBS_SCANNED_A_WRITE * num_jobs
    }

    /// For pieces with the same edit.
    fn make_at_once(&mut self, pieces: &[Piece]) -> Result<()> {
        let changes = pieces[0].edit.changes.iter().map(|change| Change { saved_as: None, ..change.clone() });
        let edit = Edit { changes: changes.collect(), ..pieces[0].edit.clone() };
        self.edit_and_release(&edit, pieces).map(drop)
    }

    fn bring_into_force(&mut self, shared: &Edit, pieces: &[Piece]) -> Result<()> {
        if pieces.is_empty() {
            return Ok(());
        }
        let jobs = jobs_of(pieces);
        if self.edit_and_release(shared, pieces)? < jobs.len() && !shared.changes.is_empty() {
            let unedited = self.scheduler.unedited(shared, &jobs)?;
            self.take_back_annotations(pieces, &unedited)?;
        }
        Ok(())
    }

    /// A job that was not edited after all must not say that it was. `jobs` are sorted.
    fn take_back_annotations(&mut self, pieces: &[Piece], jobs: &[JobId]) -> Result<()> {
        let mut jobs_by_changes: BTreeMap<Vec<Change>, Vec<JobId>> = BTreeMap::new();
        for piece in pieces {
            let reversed = piece.edit.inert_changes().iter().map(Change::reversed).collect();
            let concerned = piece.jobs.iter().filter(|job| jobs.binary_search(job).is_ok());
            jobs_by_changes.entry(reversed).or_default().extend(concerned);
        }
        for (changes, jobs) in jobs_by_changes {
            if !changes.is_empty() && !jobs.is_empty() {
                self.scheduler.annotate(&changes, &jobs)?;
            }
        }
        Ok(())
    }

    /// Returns how many jobs were changed. Only a job whose edit went through has the mark that its release asks for.
    fn edit_and_release(&mut self, edit: &Edit, pieces: &[Piece]) -> Result<usize> {
        let jobs = jobs_of(pieces);
        let mut outcome = if edit.changes.is_empty() {
            Outcome { num_done: jobs.len(), ..Outcome::default() }
        } else {
            self.scheduler.edit(edit, &jobs)?
        };
        if let Some(hold) = edit.release
            && outcome.num_done > 0
        {
            // The job's own ad may have released it meanwhile, which is as good.
            let released = self.scheduler.release(hold, &jobs)?;
            if released.num_refused > 0 {
                outcome.num_done = outcome.num_done.saturating_sub(released.num_refused);
                outcome.num_refused += released.num_refused;
                outcome.complaint = released.complaint;
            }
        }
        self.count(edit.purpose, jobs.len(), &outcome);
        if outcome.num_done > 0 {
            for piece in pieces {
                self.announcements.say(&report::edit_line(piece.task, piece.jobs.len(), piece.edit));
            }
        }
        Ok(outcome.num_done)
    }

    fn count(&mut self, purpose: Purpose, num_jobs: usize, outcome: &Outcome) {
        if outcome.num_refused > 0 && self.tally.refused == 0 {
            tracing::warn!(
                jobs = outcome.num_refused,
                said = outcome.complaint,
                "the schedd refused an edit; the agent must run as the jobs' owner or a queue super user"
            );
        }
        let num_missed = num_jobs.saturating_sub(outcome.num_done + outcome.num_refused);
        self.metrics.done(purpose).inc_by(outcome.num_done as u64);
        self.metrics.refused.inc_by(outcome.num_refused as u64);
        self.metrics.missed.inc_by(num_missed as u64);
        *self.tally.done(purpose) += outcome.num_done;
        self.tally.refused += outcome.num_refused;
        self.tally.missed += num_missed;
    }
}

/// Sorted.
fn jobs_of(pieces: &[Piece]) -> Vec<JobId> {
    let mut jobs: Vec<JobId> = pieces.iter().flat_map(|piece| piece.jobs).copied().collect();
    jobs.sort_unstable();
    jobs
}
