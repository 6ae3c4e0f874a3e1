//! Between sweeps: cheap looks at the queue for jobs that were just held or submitted.
//!
//! A look costs the schedd one scan of its queue, and returns only what has changed. There is none
//! while the schedd's own log stands still, and looks take a bounded share of the time.

use std::path::PathBuf;
use std::time::{Duration, Instant, SystemTime};

use super::edit::{HELD, IDLE};
use super::ledger::{APPLIED, original_name};

/// The rest after a query, in multiples of the time that it took.
pub const REST_FACTOR: u32 = 10;
/// A job's `EnteredCurrentStatus` is set a little before the queue shows it; for a hold, by the shadow.
const HOLD_SLACK_S: i64 = 30;
const IDLE_SLACK_S: i64 = 1;

#[derive(Clone, Copy, PartialEq, Eq)]
struct LogState {
    length: u64,
    modified: SystemTime,
}

pub struct Watch {
    interval: Duration,
    /// `JOB_QUEUE_LOG`. Only its size and date are read.
    queue_log: Option<PathBuf>,
    /// From just before the last look that succeeded.
    seen_log: Option<LogState>,
    seen_until_s: i64,
    highest_cluster: u32,
    next_look: Instant,
}

/// A look that has begun.
pub struct Look {
    log: Option<LogState>,
    started_s: i64,
}

impl Watch {
    pub fn new(interval: Duration, queue_log: Option<PathBuf>, now_s: i64) -> Self {
        Self { interval, queue_log, seen_log: None, seen_until_s: now_s, highest_cluster: 0, next_look: Instant::now() }
    }

    /// `None` if no look is due, or nothing in the queue has changed.
    pub fn begin(&self, now_s: i64) -> Option<Look> {
        if Instant::now() < self.next_look {
            return None;
        }
        let metadata = self.queue_log.as_ref().and_then(|path| path.metadata().ok());
        let log = metadata.and_then(|found| Some(LogState { length: found.len(), modified: found.modified().ok()? }));
        (log.is_none() || log != self.seen_log).then_some(Look { log, started_s: now_s })
    }

    /// Edited jobs that have lately been held, or have come back to the queue.
    pub fn stopped_jobs(&self) -> String {
        let since_s = self.seen_until_s - HOLD_SLACK_S;
        let [memory, disk] = ["RequestMemory", "RequestDisk"].map(original_name);
        let is_back =
            format!("JobStatus == {IDLE} && NumJobStarts > 0 && ({memory} ?: ({disk} ?: NumHolds)) =!= undefined");
        format!("{APPLIED} =!= undefined && EnteredCurrentStatus >= {since_s} && (JobStatus == {HELD} || {is_back})")
    }

    /// A large submission is dated long before it shows, and a factory adds jobs to an old cluster.
    pub fn new_jobs(&self) -> String {
        let (cluster, since_s) = (self.highest_cluster, self.seen_until_s - IDLE_SLACK_S);
        format!(
            "JobStatus == {IDLE} && (ClusterId > {cluster} || EnteredCurrentStatus >= {since_s} || JobMaterializeDate >= {since_s})"
        )
    }

    pub fn saw_cluster(&mut self, cluster: u32) {
        self.highest_cluster = self.highest_cluster.max(cluster);
    }

    /// After a look that failed, the next one covers its time too.
    pub fn end(&mut self, look: Look, has_succeeded: bool, query_time: Duration) {
        if has_succeeded {
            self.seen_log = look.log;
            self.seen_until_s = look.started_s;
        }
        self.next_look = Instant::now() + self.interval.max(query_time * REST_FACTOR);
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn there_is_no_look_while_the_queue_stands_still_or_the_schedd_needs_a_rest() {
        let mut log = tempfile::NamedTempFile::new().unwrap();
        let mut watch = Watch::new(Duration::ZERO, Some(log.path().into()), 0);
        watch.end(watch.begin(100).unwrap(), true, Duration::ZERO);
        assert!(watch.begin(101).is_none());
        writeln!(log, "105").unwrap();
        watch.end(watch.begin(200).unwrap(), false, Duration::ZERO);
        assert!(watch.new_jobs().contains("EnteredCurrentStatus >= 99 "));
        watch.end(watch.begin(300).unwrap(), true, Duration::from_secs(3600));
        writeln!(log, "106").unwrap();
        assert!(watch.begin(301).is_none());
    }
}
