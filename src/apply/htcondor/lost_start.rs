//! Whether a job can lose a start or two without being removed, held or stuck for it.
//!
//! Each policy is evaluated twice: on the job as it would be without us, and on the job at the same point after two lost
//! starts. It is harmless only if it surely does not fire in the second case, or fires in both.

use super::evaluation::{Supposed, View, truth_of, value_of};
use super::matching::Matching;
use super::policies::{PERIODIC, SystemPolicy};
use super::queue::{HELD, IDLE, RUNNING};
use crate::classad::{Attributes, Lookup, Value};
use crate::plan::MAX_STARTS;
use crate::plan::pool::LostStart;

const NUM_LOST: i64 = MAX_STARTS as i64 - 1;
/// A run is supposed to take this many times the longest one known, or a day where none is.
const RUN_TIME_FACTOR: i64 = 2;
const DAY_S: i64 = 86_400;
/// How long a job is supposed to wait for each further start.
const WAIT_S: i64 = DAY_S;
/// The schedd releases a job at its next look at the policies, which is every minute by default.
const HOLD_S: i64 = 300;
/// A job that counts its own retries is followed through this many of them.
const NUM_OWN_RUNS: i64 = 16;
const OUT_OF_RESOURCES: i64 = 34;

/// HTCondor changes dozens of attributes with each start, and adds more. One with such a name, whose course is not
/// modelled here, is unknown.
const CHANGING_STARTS: [&str; 9] =
    ["num", "last", "remote", "cumulative", "committed", "hold", "vacate", "machineattr", "match_"];
const CHANGING_ENDS: [&str; 5] = ["date", "status", "count", "servertime", "birthday"];
/// These have such names, and are fixed at submission.
const FIXED: [&str; 2] = ["qdate", "jobmaterializedate"];

pub struct Course<'a, 'm> {
    /// As it was submitted, and before its first start.
    pub job: View<'a>,
    pub system: &'a SystemPolicy,
    pub matching: &'m Matching<'a>,
    pub now_s: i64,
}

/// How the first lost run ended. A second one is evicted.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Loss {
    Evicted,
    Held,
    Failed,
}

const LOSSES: [Loss; 3] = [Loss::Evicted, Loss::Held, Loss::Failed];

/// A point in a job's life.
#[derive(Clone, Copy)]
struct Moment {
    status: u8,
    /// Runs of ours that were lost before this.
    num_lost: i64,
    loss: Loss,
    /// Runs as submitted that have ended.
    num_ended: i64,
    seconds_in_status: i64,
    /// The length of a whole run.
    run_s: i64,
}

/// A job that has been started, whose counters and dates are no longer those on its ad.
struct Started<'a>(&'a dyn Attributes);

impl Attributes for Started<'_> {
    fn lookup(&self, name: &str) -> Lookup {
        let is_changing = CHANGING_STARTS.iter().any(|start| name.starts_with(start))
            || CHANGING_ENDS.iter().any(|end| name.ends_with(end));
        if is_changing && !FIXED.contains(&name) { Lookup::Unknown } else { self.0.lookup(name) }
    }
}

impl Course<'_, '_> {
    pub fn after_lost_starts(&self, run_minutes: Option<u32>) -> LostStart {
        let run_s = run_minutes.map_or(DAY_S, |minutes| RUN_TIME_FACTOR * 60 * i64::from(minutes));
        let waiting = Moment {
            status: IDLE,
            num_lost: NUM_LOST,
            loss: Loss::Held,
            num_ended: 0,
            seconds_in_status: WAIT_S,
            run_s,
        };
        let own = |name: &str| self.job.lookup(&name.to_ascii_lowercase());
        let is_ended_by_owner = PERIODIC.iter().any(|name| self.may_fire_for_lost_starts(&own(name), waiting))
            || self.has_near_deadline(waiting)
            || LOSSES.into_iter().any(|loss| self.counts_lost_starts_as_retries(Moment { loss, ..waiting }))
            || !self
                .matching
                .takes_job_after_lost_starts(&waiting.of(&Started(&self.job), self.now_s), NUM_LOST as usize);
        if is_ended_by_owner {
            LostStart::EndedByOwner
        } else if self.system.all().any(|policy| self.may_fire_for_lost_starts(policy, waiting)) {
            LostStart::EndedBySite
        } else {
            LostStart::Harmless
        }
    }

    fn may_fire_for_lost_starts(&self, policy: &Lookup, waiting: Moment) -> bool {
        if truth_of(policy, &Unknowable, self.now_s) == Some(false) {
            return false;
        }
        // A policy may fire early and not late, so the job also loses one start, and loses its starts at once.
        let ways_to_lose = [(NUM_LOST, waiting.run_s), (NUM_LOST, 1), (1, waiting.run_s), (1, 1)];
        LOSSES.into_iter().any(|loss| {
            let lost = |(num_lost, run_s)| Moment { num_lost, run_s, loss, ..waiting };
            ways_to_lose.into_iter().any(|way| self.may_fire_after(policy, lost(way)))
        })
    }

    fn may_fire_after(&self, policy: &Lookup, waiting: Moment) -> bool {
        let running = |seconds_in_status| Moment { status: RUNNING, seconds_in_status, ..waiting };
        let just_back = Moment { seconds_in_status: 0, ..waiting };
        let held = Moment { status: HELD, seconds_in_status: HOLD_S, ..waiting };
        // Without us, the job would not wait again or be held at all.
        let is_extra_time_fatal =
            [just_back, waiting, held].into_iter().any(|moment| self.truth_at(policy, moment) != Some(false));
        is_extra_time_fatal
            || [running(1), running(waiting.run_s)].into_iter().any(|moment| {
                self.truth_at(policy, moment) != Some(false) && self.truth_at(policy, moment.without_us()) != Some(true)
            })
    }

    /// `TimerRemove` is the time at which the job is removed.
    fn has_near_deadline(&self, waiting: Moment) -> bool {
        let end = Moment { status: RUNNING, seconds_in_status: waiting.run_s, ..waiting };
        match value_of(&self.job.lookup("timerremove"), &self.job, self.now_s) {
            Value::Undefined => false,
            deadline => deadline.as_number().is_none_or(|deadline_s| deadline_s <= end.time_s(self.now_s) as f64),
        }
    }

    /// Whether the job would be given up sooner, or later, when its own runs fail.
    fn counts_lost_starts_as_retries(&self, waiting: Moment) -> bool {
        let differs = |policy: &Lookup, moment: Moment| {
            let truth = self.truth_at(policy, moment);
            truth.is_none() || truth != self.truth_at(policy, moment.without_us())
        };
        let after = |status, num_ended| Moment { status, num_ended, seconds_in_status: waiting.run_s, ..waiting };
        let at_exit = ["onexitremove", "onexithold"].map(|name| self.job.lookup(name));
        let mut at_exit = at_exit.iter().filter(|policy| truth_of(policy, &Unknowable, self.now_s).is_none());
        // Releases are for mishaps, so only the first of them has to be left to the job.
        at_exit.any(|policy| (1..=NUM_OWN_RUNS).any(|num_ended| differs(policy, after(RUNNING, num_ended))))
            || (self.job.ad.get("PeriodicRelease").is_some()
                && differs(&self.job.lookup("periodicrelease"), after(HELD, 1)))
    }

    fn truth_at(&self, policy: &Lookup, moment: Moment) -> Option<bool> {
        truth_of(policy, &moment.of(&Started(&self.job), self.now_s), moment.time_s(self.now_s))
    }
}

/// An ad of which nothing is known. Only a constant has a value in it.
struct Unknowable;

impl Attributes for Unknowable {
    fn lookup(&self, _: &str) -> Lookup {
        Lookup::Unknown
    }
}

impl Moment {
    fn without_us(self) -> Self {
        Self { num_lost: 0, ..self }
    }

    /// The last of `num_ended` runs is the one that is just ending, or was just held.
    fn num_earlier_runs(self) -> i64 {
        self.num_lost + (self.num_ended - 1).max(0)
    }

    fn time_s(self, now_s: i64) -> i64 {
        now_s + self.num_lost * WAIT_S + self.num_earlier_runs() * self.run_s + self.seconds_in_status
    }

    /// The job at this moment. It uses next to nothing, so that no policy on its use hides one on its starts.
    /// A run that has ended has failed. `JobMaxRetries` is raised for a failed trial.
    fn of(self, job: &dyn Attributes, now_s: i64) -> Supposed<'_> {
        let is_running = self.status == RUNNING;
        let num_starts = self.num_earlier_runs() + i64::from(is_running || self.num_ended > 0);
        let entered_s = self.time_s(now_s) - self.seconds_in_status;
        let started_s = if is_running { entered_s } else { entered_s - self.run_s };
        let ran_s = self.num_earlier_runs() * self.run_s + if is_running { self.seconds_in_status } else { 0 };
        let num_lost_by = |loss| i64::from(self.num_lost > 0 && self.loss == loss);
        let num_failed_trials = num_lost_by(Loss::Failed);
        // HTCondor counts a hold by a policy three times, and others once.
        let num_holds = num_lost_by(Loss::Held) * if self.num_lost > 1 { 3 } else { 1 }
            + i64::from(self.status == HELD && self.num_ended > 0);

        let starts = ["NumJobStarts", "NumShadowStarts", "NumJobMatches", "JobRunCount"].map(|name| (name, num_starts));
        let start_dates = ["JobCurrentStartDate", "JobCurrentStartExecutingDate", "ShadowBday", "LastMatchTime"];
        let run_times = ["RemoteWallClockTime", "CumulativeSlotTime", "CumulativeRemoteUserCpu"];
        let usage = ["MemoryUsage", "ResidentSetSize", "ResidentSetSize_RAW"].map(|name| (name, 1));
        let others = [
            ("JobStatus", self.status.into()),
            ("EnteredCurrentStatus", entered_s),
            ("ServerTime", self.time_s(now_s)),
            ("JobStartDate", now_s),
            ("RemoteUserCpu", if is_running { self.seconds_in_status } else { self.run_s }),
            ("RemoteSysCpu", 0),
            ("NumVacates", self.num_lost - num_failed_trials),
            ("NumHolds", num_holds),
            ("NumSystemHolds", num_holds),
            ("NumJobCompletions", num_failed_trials + self.num_ended),
        ];
        let mut job = Supposed::over(job)
            .with("JobMaxRetries", value_plus(job, "jobmaxretries", num_failed_trials, now_s))
            .with_numbers(starts.into_iter().chain(usage).chain(others))
            .with_numbers(start_dates.map(|name| (name, started_s)))
            .with_numbers(run_times.map(|name| (name, ran_s)));
        if self.num_ended > 0 {
            job = job.with("ExitBySignal", Value::Bool(false)).with_numbers([("ExitCode", 1)]);
        }
        match self.status {
            HELD => job.with_numbers([("HoldReasonCode", OUT_OF_RESOURCES), ("HoldReasonSubCode", 102)]),
            _ => job.with("HoldReasonCode", Value::Undefined).with("HoldReasonSubCode", Value::Undefined),
        }
    }
}

fn value_plus(job: &dyn Attributes, name: &str, addend: i64, now_s: i64) -> Value {
    match value_of(&job.lookup(name), job, now_s) {
        Value::Integer(number) => Value::Integer(number.saturating_add(addend)),
        other => other,
    }
}
