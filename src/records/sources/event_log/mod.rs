//! HTCondor's job event log, DAGMan's node log included: the events of each job become one job.

mod gpus;
mod job;
mod naming;

use std::collections::{BTreeMap, VecDeque};
use std::path::Path;

use chrono::{DateTime, Datelike};
use foldhash::HashMap;

use self::job::{Job, Submission};
use super::converted::ConvertedJob;
use super::ending::Ending;
use crate::records::reason::{Fault, Rejection};
use crate::records::syntax::dates::{self, DateOrder};
use crate::records::syntax::event_log::{self as syntax, Heading};

/// A clock in another zone is at most this far ahead.
const MAX_AHEAD_S: f64 = 86_400.0;
/// An event is repeated soon, if at all.
const MAX_ENDED_JOBS: usize = 100_000;

struct Event<'a> {
    code: u16,
    time_s: f64,
    /// With the heading.
    lines: &'a [String],
}

impl<'a> Event<'a> {
    fn find<T>(&self, read: impl Fn(&'a str) -> Option<T>) -> Option<T> {
        self.lines.iter().find_map(|line| read(line))
    }
}

/// A job, and the line of its first event.
pub struct Found {
    pub line: u64,
    pub job: ConvertedJob,
}

pub struct EventLog {
    name: String,
    is_of_manager: bool,
    /// When the file was last written.
    written_s: f64,
    last_event_s: Option<f64>,
    /// By cluster and process.
    queued: BTreeMap<(u64, u64), Job>,
    /// The jobs that ended last. After a crash, HTCondor may write a job's end again, or run the job again.
    ended: HashMap<(u64, u64), Submission>,
    /// Their ids, the oldest first.
    ended_ids: VecDeque<(u64, u64)>,
}

impl EventLog {
    pub fn new(path: &Path, written_s: f64) -> Self {
        let (name, is_of_manager) = (naming::of_log(path), naming::is_of_manager(path));
        let (queued, ended, ended_ids) = Default::default();
        Self { name, is_of_manager, written_s, last_event_s: None, queued, ended, ended_ids }
    }

    /// Takes the lines of one event, and returns the job if it has left the queue with it.
    pub fn take_in(&mut self, line: u64, lines: &[String]) -> Result<Option<Found>, Rejection> {
        let heading = lines.first().and_then(|first| syntax::heading(first));
        let heading = heading
            .ok_or_else(|| Rejection::new(Fault::Malformed, "an event does not start with its number and its job"))?;
        if !job::is_read(heading.code) {
            return Ok(None);
        }
        let time_s =
            self.time_s(&heading).ok_or_else(|| Rejection::new(Fault::BadField, "an event's date cannot be read"))?;
        self.last_event_s = Some(time_s);

        let id = (heading.cluster, heading.process);
        let is_last = matches!(heading.code, job::TERMINATED | job::ABORTED);
        // A job that was left in the queue is removed after it has ended, and an update of its size may come late.
        let can_be_first = match heading.code {
            job::TERMINATED => !self.ended.contains_key(&id),
            code => matches!(code, job::SUBMITTED | job::EXECUTING),
        };
        if !can_be_first && !self.queued.contains_key(&id) {
            return Ok(None);
        }
        // The id has come round again, and the log never showed the end of the job that had it.
        let is_replaced = |job: &Job| heading.code == job::SUBMITTED && job.was_submitted_before(time_s);
        let replaced = if self.queued.get(&id).is_some_and(is_replaced) { self.queued.remove(&id) } else { None };
        let submission = || self.ended.get(&id).cloned().unwrap_or_default();
        let job = self.queued.entry(id).or_insert_with(|| Job::first_seen_at(line, submission()));
        job.take_in(&Event { code: heading.code, time_s, lines });
        let ended = if is_last { self.queued.remove(&id) } else { None };
        if let Some(job) = &ended {
            self.remember(id, job.submission.clone());
        }
        Ok(ended.or(replaced.filter(Job::has_ended_a_run)).map(|job| self.found(id, &job, None)))
    }

    fn remember(&mut self, id: (u64, u64), submission: Submission) {
        if self.ended.insert(id, submission).is_none() {
            self.ended_ids.push_back(id);
        }
        if self.ended_ids.len() > MAX_ENDED_JOBS
            && let Some(oldest) = self.ended_ids.pop_front()
        {
            self.ended.remove(&oldest);
        }
    }

    /// After the last event: one of the jobs that are still in the queue.
    pub fn take_queued(&mut self) -> Option<Found> {
        let (id, job) = self.queued.pop_first()?;
        Some(self.found(id, &job, self.last_event_s))
    }

    fn found(&self, (cluster, process): (u64, u64), job: &Job, seen_s: Option<f64>) -> Found {
        let mut converted = job.convert(seen_s);
        converted.job_id = format!("{}#{cluster}.{process}", converted.cluster.as_deref().unwrap_or("-"));
        converted.task =
            job.submission.node.as_ref().map_or(self.name.clone(), |node| naming::of_node(&self.name, node));
        if self.is_of_manager {
            converted.ending = Ending::NotPayload;
        }
        Found { line: job.line, job: converted }
    }

    /// A date with no year is the one nearest to the last event or, for the first, the latest before the file was written.
    fn time_s(&self, heading: &Heading) -> Option<f64> {
        let read =
            |date: &str| dates::local_to_epoch_s(&format!("{date} {}", heading.time), DateOrder::MonthFirst).ok();
        let Some((month, day)) = heading.date.split_once('/').filter(|(_, day)| !day.contains('/')) else {
            return read(heading.date);
        };
        let near_s = self.last_event_s.unwrap_or(self.written_s);
        let year = DateTime::from_timestamp(near_s as i64, 0)?.year();
        let in_year = |year: i32| read(&format!("{year}-{month}-{day}"));
        match self.last_event_s {
            Some(last_s) => {
                (year - 1..=year + 1).filter_map(in_year).min_by_key(|time_s| (time_s - last_s).abs() as u64)
            }
            // The 29th of February may be years back.
            None => {
                (year - 8..=year + 1).rev().filter_map(in_year).find(|time_s| *time_s <= self.written_s + MAX_AHEAD_S)
            }
        }
    }
}
