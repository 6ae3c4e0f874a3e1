//! When a job's last run started and ended, and the time that the job asked for.

use super::expressions::may_read;
use super::{first, is_defined, original, original_request, was_running};
use crate::model::sample::{Mark, Stage};
use crate::model::task::System;
use crate::records::attr::Attr::{
    self, CommittedTime, CommittedWallClockHr, CompletionDate, EnteredCurrentStatus, EstimatedWallTimeMins,
    JobCurrentStartDate, JobSizerApplied, JobSizerMinutes, JobSizerOriginalEstimatedSingleCoreMins,
    JobSizerOriginalMaxWallTimeMins, JobSizerOriginalOriginalMaxWallTimeMins, JobSizerRescuedTime,
    LastRemoteWallClockTime, LastVacateTime, MaxWallTimeMins, MaxWallTimeMinsRun, NumJobStarts, OriginalCpus,
    OriginalMaxWallTimeMins, PeriodicRemove, RecordTime, RemoteWallClockTime, ServerTime, SuccessCheckpointExitCode,
    SuccessCheckpointExitSignal, WallClockHr, WhenToTransferOutput,
};
use crate::records::attr::{Names, Slot};
use crate::records::draft::{Draft, EARLIEST_EPOCH_S};
use crate::records::reason::{Rejection, Skip, Unused};
use crate::records::record::Record;
use crate::records::sources::time_requests::{TimeRequest, TimeUnit};
use crate::records::syntax::dates::{self, DateOrder};

/// Wall-clock totals and dates are written a moment apart.
const CLOCK_SLACK_S: f64 = 60.0;

/// Where a record keeps one of the sites' time requests.
#[derive(Clone, Debug)]
pub struct TimeSlots {
    name: String,
    live: Slot,
    saved: Slot,
    unit: TimeUnit,
    kills: bool,
}

impl TimeSlots {
    pub fn add(request: &TimeRequest, names: &mut Names) -> Self {
        let saved = names.add(&format!("JobSizerOriginal{}", request.attribute));
        Self {
            name: request.attribute.clone(),
            live: names.add(&request.attribute),
            saved,
            unit: request.unit,
            kills: request.kills,
        }
    }

    pub fn slots(&self) -> [Slot; 2] {
        [self.live, self.saved]
    }

    fn minutes(&self, ad: &Record, slot: Slot) -> Option<f64> {
        self.unit.to_minutes(&ad.text(slot)?)
    }

    /// On trial, the request is `JobSizerOnTrial ? ours : own`, and the agent's record has that without its spaces.
    fn tuned_minutes(&self, ad: &Record) -> Option<f64> {
        let applied = ad.text(JobSizerApplied).unwrap_or_default();
        let entry =
            applied.split(' ').find_map(|entry| entry.strip_prefix(&self.name)?.strip_prefix("=JobSizerOnTrial?"));
        let tried = entry.and_then(|entry| self.unit.to_minutes(entry.split_once(':')?.0));
        tried.or_else(|| self.minutes(ad, self.live))
    }

    fn submitted_minutes(&self, ad: &Record) -> Option<f64> {
        self.minutes(ad, if is_defined(ad, self.saved) { self.saved } else { self.live })
    }
}

pub fn time(ad: &Record, attr: Attr) -> Option<f64> {
    dates::to_epoch_s(&ad.text(attr)?, DateOrder::Auto).ok().filter(|epoch_s| *epoch_s > 0.0)
}

pub fn set_run(draft: &mut Draft, ad: &Record) -> Result<(), Unused> {
    let starts = ad.finite(NumJobStarts);
    let all_runs_s = ad.number(RemoteWallClockTime).or_else(|| ad.number(WallClockHr).map(|hours| hours * 3600.0));
    draft.start_s = time(ad, JobCurrentStartDate);

    if draft.stage == Stage::Running {
        draft.start_s = draft.start_s.or_else(|| time(ad, EnteredCurrentStatus));
        let seen_s = time(ad, ServerTime).or_else(|| time(ad, RecordTime));
        draft.end_s = Some(seen_s.ok_or_else(|| Rejection::missing("ServerTime"))?);
        // The spider stamps a whole pass with the time that it began, before some jobs started.
        draft.end_s = draft.end_s.map(|seen_s| seen_s.max(draft.start_s.unwrap_or(0.0)));
        draft.amounts.time.used_s = all_runs_s.filter(|_| starts <= Some(1.0));
        return Ok(());
    }

    // RecordTime comes last: it differs between the resends of a removed job.
    let completed_s = time(ad, CompletionDate);
    draft.end_s = completed_s.or_else(|| time(ad, EnteredCurrentStatus)).or_else(|| time(ad, RecordTime));
    let committed_s =
        ad.nonzero(CommittedTime).or_else(|| ad.nonzero(CommittedWallClockHr).map(|hours| hours * 3600.0));
    let last_run_s = ad.nonzero(LastRemoteWallClockTime).or(committed_s);
    if starts == Some(0.0) && last_run_s.is_none() && all_runs_s.is_none_or(|total_s| total_s == 0.0) {
        return Err(Skip::NeverStarted.into());
    }
    let was_restarted = match (starts, draft.start_s.zip(draft.end_s)) {
        (Some(starts), _) => starts > 1.0,
        (None, Some((start_s, end_s))) => all_runs_s > Some(end_s - start_s + CLOCK_SLACK_S),
        (None, None) => false,
    };
    draft.amounts.time.used_s = last_run_s.or(if was_restarted { Some(f64::NAN) } else { all_runs_s });

    if let Some((start_s, wall_s)) = draft.start_s.zip(draft.amounts.time.used_s)
        && start_s >= EARLIEST_EPOCH_S
        && wall_s > 0.0
    {
        // After a restart of the schedd, its totals count from when it reconnected to the job.
        let span_s = completed_s.or_else(|| end_of_run_s(ad, start_s)).map_or(0.0, |end_s| end_s - start_s);
        let wall_s = if last_run_s.is_some() && span_s > wall_s + CLOCK_SLACK_S { span_s } else { wall_s };
        draft.amounts.time.used_s = Some(wall_s);
        if draft.stage == Stage::Held {
            // The job may be released and held again without a run in between.
            draft.end_s = Some(start_s + wall_s);
        }
    }
    if was_restarted && resumes_from_checkpoints(ad) {
        add_checkpointed_runs(draft, committed_s, all_runs_s);
    }
    Ok(())
}

/// `None` for a job that may have waited in the queue since.
fn end_of_run_s(ad: &Record, start_s: f64) -> Option<f64> {
    if was_running(ad) {
        return time(ad, EnteredCurrentStatus);
    }
    time(ad, LastVacateTime).filter(|evicted_s| *evicted_s >= start_s)
}

fn resumes_from_checkpoints(ad: &Record) -> bool {
    is_defined(ad, SuccessCheckpointExitCode)
        || is_defined(ad, SuccessCheckpointExitSignal)
        || ad.is_any(WhenToTransferOutput, &["ON_EXIT_OR_EVICT"])
}

/// The last run of such a job did only the rest of its work. `CommittedTime` has every part that
/// was kept. Where it has no more than the last run, the sum of all runs is the safe figure.
fn add_checkpointed_runs(draft: &mut Draft, committed_s: Option<f64>, all_runs_s: Option<f64>) {
    let Some(last_run_s) = draft.amounts.time.used_s.filter(|wall_s| *wall_s > 0.0) else { return };
    let is_longer = |total_s: &f64| *total_s > last_run_s;
    if let Some(whole_s) = committed_s.filter(is_longer).or(all_runs_s.filter(is_longer)) {
        draft.amounts.time.used_s = Some(whole_s);
        // The CPU time is the last run's too. This keeps the cores that the job burnt.
        draft.amounts.cores.cpu_s = draft.amounts.cores.cpu_s.map(|cpu_s| cpu_s * whole_s / last_run_s);
    }
}

pub fn set_request(draft: &mut Draft, ad: &Record, system: System, sites: &[TimeSlots]) {
    set_cms_request(draft, ad);
    let is_removed_at_it =
        || may_read(ad, PeriodicRemove, &[MaxWallTimeMins, MaxWallTimeMinsRun, OriginalMaxWallTimeMins]);
    draft.mark_if(Mark::WallIsLimit, system == System::Crab || ad.has(MaxWallTimeMinsRun) || is_removed_at_it());
    set_sites_request(draft, ad, sites);
    draft.amounts.time.tuned_min = first(ad, &[JobSizerRescuedTime]).or(draft.amounts.time.tuned_min);
}

/// WMAgent's request is an expression of `OriginalMaxWallTimeMins`. A CRAB job is removed at
/// `MaxWallTimeMinsRun`, so that is its request, whatever time it is matched on.
fn set_cms_request(draft: &mut Draft, ad: &Record) {
    draft.amounts.time.requested_min = if ad.has(OriginalMaxWallTimeMins) {
        original(ad, JobSizerOriginalOriginalMaxWallTimeMins, &[OriginalMaxWallTimeMins])
    } else {
        first(ad, &[MaxWallTimeMinsRun])
            .or_else(|| original_request(ad, JobSizerOriginalMaxWallTimeMins, &[MaxWallTimeMins]))
    };
    let saved_walls = [
        JobSizerOriginalMaxWallTimeMins,
        JobSizerOriginalOriginalMaxWallTimeMins,
        JobSizerOriginalEstimatedSingleCoreMins,
    ];
    // An undo leaves the minutes on a job that has run under them.
    if saved_walls.iter().chain(&[JobSizerMinutes]).any(|attr| is_defined(ad, *attr)) {
        // WMAgent's estimate is for the cores that it asked for, and its expression allows for fewer.
        let counts = draft.amounts.cores.requested.zip(draft.amounts.cores.granted).filter(|_| ad.has(OriginalCpus));
        let stretch = counts.map_or(1.0, |(asked, got)| (asked / got).max(1.0));
        let estimate_min =
            first(ad, &[JobSizerMinutes, EstimatedWallTimeMins, MaxWallTimeMins, OriginalMaxWallTimeMins]);
        draft.amounts.time.tuned_min = estimate_min.map(|minutes| minutes * stretch);
    }
}

/// Of several, the shortest counts. A flavour is only a default, which any other request overrides.
fn set_sites_request(draft: &mut Draft, ad: &Record, sites: &[TimeSlots]) {
    let submitted = sites.iter().enumerate().filter_map(|(index, site)| Some((index, site.submitted_minutes(ad)?)));
    let is_flavour = |index: usize| sites[index].unit == TimeUnit::Flavour;
    let shortest = submitted.min_by(|a, b| is_flavour(a.0).cmp(&is_flavour(b.0)).then(a.1.total_cmp(&b.1)));
    let Some((index, minutes)) = shortest else { return };
    let site = &sites[index];

    if draft.amounts.time.requested_min.is_none() {
        (draft.amounts.time.requested_min, draft.time_request) = (Some(minutes), index.try_into().ok());
    }
    draft.mark_if(Mark::WallIsLimit, site.kills && Some(minutes) <= draft.amounts.time.requested_min);
    if is_defined(ad, site.saved) {
        draft.amounts.time.tuned_min = draft.amounts.time.tuned_min.or_else(|| site.tuned_minutes(ad));
    }
}
