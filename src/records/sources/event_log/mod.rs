//! HTCondor's job event log, DAGMan's node log included: the events of each job become one job.

mod job;
mod naming;

use std::collections::BTreeMap;
use std::path::Path;

use chrono::{DateTime, Datelike};

use self::job::Job;
use super::converted::ConvertedJob;
use super::ending::Ending;
use crate::records::reason::{Fault, Rejection};
use crate::records::syntax::dates::{self, DateOrder};
use crate::records::syntax::event_log::{self as syntax, Heading};

/// A clock in another zone is at most this far ahead.
const MAX_AHEAD_S: f64 = 86_400.0;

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
}

impl EventLog {
    pub fn new(path: &Path, written_s: f64) -> Self {
        let (name, is_of_manager) = (naming::of_log(path), naming::is_of_manager(path));
        Self { name, is_of_manager, written_s, last_event_s: None, queued: BTreeMap::new() }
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
        let can_be_first = matches!(heading.code, job::SUBMITTED | job::EXECUTING | job::TERMINATED);
        if !can_be_first && !self.queued.contains_key(&id) {
            return Ok(None);
        }
        let job = self.queued.entry(id).or_insert_with(|| Job::first_seen_at(line));
        job.take_in(&Event { code: heading.code, time_s, lines });
        let ended = if is_last { self.queued.remove(&id) } else { None };
        Ok(ended.map(|job| self.found(id, &job, None)))
    }

    /// After the last event: one of the jobs that are still in the queue.
    pub fn take_queued(&mut self) -> Option<Found> {
        let (id, job) = self.queued.pop_first()?;
        Some(self.found(id, &job, self.last_event_s))
    }

    fn found(&self, (cluster, process): (u64, u64), job: &Job, seen_s: Option<f64>) -> Found {
        let mut converted = job.convert(seen_s);
        converted.job_id = format!("{}#{cluster}.{process}", converted.cluster.as_deref().unwrap_or("-"));
        converted.task = job.node.as_ref().map_or(self.name.clone(), |node| naming::of_node(&self.name, node));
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
