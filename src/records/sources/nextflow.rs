//! Nextflow's trace file, as people read it or raw. Each attempt is a row, and a job of its own.

use foldhash::HashSet;

use super::columns::{Columns, Gaps, NamedCells};
use super::converted::ConvertedJob;
use super::ending::Ending;
use crate::model::amounts::Amounts;
use crate::records::reason::{Fault, Rejection};
use crate::records::syntax::units::{self, TwoParts};

pub const EXPORT: &str =
    "trace.fields = 'hash,process,name,status,exit,attempt,start,complete,realtime,%cpu,peak_rss,cpus,memory,time'";
/// The cells that Nextflow writes with their line breaks.
pub const MULTILINE_TITLES: [&str; 2] = ["script", "env"];

const OWN_TITLES: [&str; 8] = ["task_id", "hash", "native_id", "realtime", "%cpu", "peak_rss", "peak_vmem", "rchar"];
/// SIGKILL, with which the kernel ends a task that outgrows its memory.
const EXIT_KILLED: f64 = 137.0;
/// SIGUSR2, which Nextflow has the batch system send just before the time limit.
const EXIT_OUT_OF_TIME: f64 = 140.0;
/// A task that was killed after this share of its time was killed for that.
const AT_THE_TIME_LIMIT: f64 = 0.95;

pub fn is_trace(columns: &Columns) -> bool {
    columns.count(&OWN_TITLES) >= 2
        || (columns.has_any(&["realtime", "peak_rss"]) && columns.has_any(&["process", "name"]))
}

pub fn gaps(columns: &Columns) -> Gaps {
    Gaps::of(
        columns,
        &[
            (&["process", "name"], "name"),
            (&["status", "exit"], "status"),
            (&["realtime", "duration", "complete"], "realtime"),
        ],
        &[
            (&["complete", "start", "submit"], Gaps::NO_DATES),
            (&["peak_rss", "rss"], "peak_rss (no advice on memory)"),
            (&["memory"], "memory (what was requested is unknown)"),
            (&["time"], "time (what was requested is unknown)"),
            (&["cpus"], "cpus (no advice on cores)"),
        ],
    )
}

pub struct Trace {
    /// The end of each job in a trace without dates.
    undated_end_s: f64,
    /// Tells a retry where there is no column `attempt`.
    failed_names: HashSet<String>,
}

impl Trace {
    pub fn new(undated_end_s: f64) -> Self {
        Self { undated_end_s, failed_names: HashSet::default() }
    }

    pub fn job(&mut self, row: NamedCells) -> Result<ConvertedJob, Rejection> {
        let name = row.text("name");
        let without_tag = name.map(|name| name.split_once('(').map_or(name, |(process, _)| process.trim_end()));
        let process = row.text("process").or(without_tag).ok_or_else(|| Rejection::missing("name"))?;

        let (submit_s, start_s, complete_s) = (row.time_s("submit")?, row.time_s("start")?, row.time_s("complete")?);
        // `duration` includes the wait in the queue, so it comes last.
        let duration_s = row.amount("duration", seconds);
        let between_s = complete_s.zip(start_s).map(|(complete_s, start_s)| complete_s - start_s);
        let wall_s = row.amount("realtime", seconds).or(between_s).or(duration_s);
        let after = |time_s: Option<f64>, span_s: Option<f64>| Some(time_s? + span_s.filter(|span_s| *span_s >= 0.0)?);
        let end_s = complete_s.or(after(submit_s, duration_s)).or(after(start_s.or(submit_s), wall_s));

        let limit_s = row.amount("time", seconds);
        let ending = ending(row, wall_s, limit_s)?;
        let has_failed_before = name.is_some_and(|name| self.failed_names.remove(name));
        if ending != Ending::Succeeded {
            self.failed_names.extend(name.map(str::to_owned));
        }
        let cores_burnt =
            row.amount("%cpu", |cell| units::decimal(cell.trim_end_matches('%'))).map(|percent| percent / 100.0);
        let mut amounts = Amounts::default();
        (amounts.time.used_s, amounts.time.requested_min) = (wall_s, limit_s.map(|limit_s| limit_s / 60.0));
        amounts.cores.cpu_s = cores_burnt.zip(wall_s).map(|(cores, wall_s)| cores * wall_s.max(0.0));
        amounts.cores.granted = row.amount("cpus", units::decimal);
        amounts.memory.used = row.amount("peak_rss", megabytes).or(row.amount("rss", megabytes));
        amounts.memory.requested = row.amount("memory", megabytes);
        Ok(ConvertedJob {
            task: process.to_owned(),
            job_id: id(row),
            ending,
            is_retry: row.amount("attempt", units::decimal).map_or(has_failed_before, |attempt| attempt > 1.0),
            end_s: Some(end_s.unwrap_or(self.undated_end_s)),
            submit_s,
            // From here to its end the task held its slot, and staged its files.
            start_s: start_s.filter(|_| between_s >= wall_s && wall_s.is_some()),
            amounts,
            ..ConvertedJob::default()
        })
    }
}

/// A resumed run lists a cached task with the hash and the figures of its real run, so it counts once.
fn id(row: NamedCells) -> String {
    let others =
        ["task_id", "native_id", "workdir", "name", "tag", "attempt", "submit", "start", "realtime", "peak_rss"];
    row.text("hash")
        .map_or_else(|| others.iter().filter_map(|title| row.text(title)).collect::<Vec<_>>().join(" "), str::to_owned)
}

fn ending(row: NamedCells, wall_s: Option<f64>, limit_s: Option<f64>) -> Result<Ending, Rejection> {
    let exit = row.amount("exit", units::decimal);
    let ending = match row.text("status") {
        Some(status) => Ending::of_word(status)
            .ok_or_else(|| Rejection::of_field(Fault::BadField, "status", "is not one of Nextflow's"))?,
        None if exit == Some(0.0) => Ending::Succeeded,
        None => Ending::Failed,
    };
    // Nextflow kills the other tasks itself when one fails.
    let is_aborted = row.text("status").is_some_and(|status| status.eq_ignore_ascii_case("aborted"));
    let is_out_of_time =
        wall_s.zip(limit_s).is_some_and(|(wall_s, limit_s)| limit_s > 0.0 && wall_s >= AT_THE_TIME_LIMIT * limit_s);
    Ok(match ending {
        Ending::Succeeded | Ending::Failed if wall_s.is_none() && (exit.is_none() || ending == Ending::Succeeded) => {
            Ending::NeverStarted
        }
        Ending::Failed if is_aborted => Ending::Failed,
        Ending::Failed if is_out_of_time || exit == Some(EXIT_OUT_OF_TIME) => Ending::TimeKilled,
        Ending::Failed if exit == Some(EXIT_KILLED) => Ending::MemoryKilled,
        other => other,
    })
}

/// A raw trace has milliseconds.
fn seconds(cell: &str) -> Option<f64> {
    units::decimal(cell).map(|ms| ms / 1000.0).or_else(|| units::duration_s(cell, TwoParts::Unknown).ok())
}

/// A raw trace has bytes.
fn megabytes(cell: &str) -> Option<f64> {
    units::decimal(cell).map(|bytes| bytes / 1_048_576.0).or_else(|| units::size_mb(cell))
}
