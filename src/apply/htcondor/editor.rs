//! Makes one edit on the schedd, in pieces that it can bear, and counts what became of the jobs.

use anyhow::Result;

use super::constraint;
use super::edit::{Edit, Purpose};
use super::metrics::Metrics;
use super::queue::JobId;
use super::report::Tally;
use super::schedd::{Outcome, Tools};
use crate::apply::settings::ApplyConfig;
use crate::runtime::stop::Stop;

const RELEASE_REASON: &str = "jobsizer gave the job its own requests back";

pub struct Editor<'a> {
    pub tools: &'a Tools,
    pub config: &'a ApplyConfig,
    pub metrics: &'a Metrics,
    pub stop: &'a Stop,
}

impl Editor<'_> {
    /// `jobs` are sorted. Returns how many of them were changed.
    pub fn make(&self, edit: &Edit, jobs: &[JobId], tally: &mut Tally) -> Result<usize> {
        let mut num_done = 0;
        for jobs in jobs.chunks(self.config.max_jobs_per_edit) {
            if !self.stop.sleep(self.config.pause) {
                break;
            }
            let outcome = self.edit_and_release(edit, jobs)?;
            self.count(edit.purpose, jobs.len(), &outcome, tally);
            num_done += outcome.num_done;
        }
        Ok(num_done)
    }

    /// Only a job whose edit went through has the mark that its release asks for.
    fn edit_and_release(&self, edit: &Edit, jobs: &[JobId]) -> Result<Outcome> {
        let edited = match edit.changes.is_empty() {
            true => Outcome { num_done: jobs.len(), num_refused: 0, complaint: String::new() },
            false => self.tools.edit(&constraint::of(edit, jobs), &edit.changes, jobs.len())?,
        };
        let Some(hold) = edit.release.filter(|_| edited.num_done > 0) else { return Ok(edited) };
        let released = self.tools.release(&constraint::to_release(hold, jobs), RELEASE_REASON)?;
        Ok(Outcome {
            // The job's own policy may have released it meanwhile, which is as good.
            num_done: edited.num_done.saturating_sub(released.num_refused),
            num_refused: edited.num_refused + released.num_refused,
            complaint: if released.num_refused > 0 { released.complaint } else { edited.complaint },
        })
    }

    fn count(&self, purpose: Purpose, num_jobs: usize, outcome: &Outcome, tally: &mut Tally) {
        if outcome.num_refused > 0 && tally.refused == 0 {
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
        *tally.done(purpose) += outcome.num_done;
        tally.refused += outcome.num_refused;
        tally.missed += num_missed;
    }
}
