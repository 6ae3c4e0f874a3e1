//! What a table of job ads needs, and what can stand in for a column that it lacks.

use foldhash::HashMap;
use xxhash_rust::xxh3::xxh3_64;

use crate::records::Reader;
use crate::records::attr::{Attr, Slot};
use crate::records::row::Cells;
use crate::records::sources::columns::{Columns, Gaps};

pub const EXPORT: &str = "condor_history -long";

/// A table with two of these describes job ads, even if it has no id.
pub const OWN_TITLES: [&str; 6] =
    ["ClusterId", "RequestMemory", "MemoryUsage", "ResidentSetSize", "RemoteWallClockTime", "CompletionDate"];

const DATES: [&str; 4] = ["CompletionDate", "EnteredCurrentStatus", "ServerTime", "RecordTime"];

pub fn gaps(columns: &Columns) -> Gaps {
    let memories = ["ResidentSetSize_RAW", "ResidentSetSize", "MemoryUsage", "MemoryMB"];
    let wall_times = ["LastRemoteWallClockTime", "CommittedTime", "RemoteWallClockTime", "WallClockHr", "ServerTime"];
    Gaps::of(
        columns,
        // Without an exit code, no finished job would count as a success.
        &[(&["ExitCode", "ServerTime", "RecordTime"], "ExitCode")],
        &[
            (&DATES, Gaps::NO_DATES),
            (
                &["Cmd", "WMAgent_SubTaskName", "CRAB_ReqName", "CRAB_Workflow"],
                "Cmd (different programs count as one task)",
            ),
            (&memories, "MemoryUsage (no advice on memory)"),
            (&wall_times, "RemoteWallClockTime (no advice on time)"),
        ],
    )
}

pub struct StandIns {
    columns: Columns,
    written_s: f64,
    /// The place of `Cmd`, if tasks are named by it.
    executable: Option<Slot>,
    /// How often each row has come, by its hash, in a table without ids.
    num_seen: HashMap<u64, u32>,
}

impl StandIns {
    pub fn new(columns: Columns, written_s: f64, reader: &Reader) -> Self {
        Self { columns, written_s, executable: reader.names().find("Cmd"), num_seen: HashMap::default() }
    }

    /// Attributes and values for one row.
    pub fn of(&mut self, cells: &[String]) -> Cells {
        let row = self.columns.name(cells);
        let mut attributes = Vec::new();
        // `-af:j` prints both numbers under the title `ID`.
        if let Some((cluster, process)) = row.text("ID").and_then(|id| id.split_once('.')) {
            attributes
                .extend([(Attr::ClusterId.into(), cluster.to_owned()), (Attr::ProcId.into(), process.to_owned())]);
        } else if !row.has("GlobalJobId") && self.columns.count(&["ClusterId", "ProcId"]) < 2 {
            // The same job gets the same id in another export with these columns.
            let hash = xxh3_64(cells.join("\n").as_bytes());
            let count = self.num_seen.entry(hash).and_modify(|count| *count += 1).or_insert(1);
            attributes.push((Attr::GlobalJobId.into(), format!("-#{hash:x}#{count}")));
        }
        if !self.columns.has_any(&["JobStatus", "Status"]) {
            // A job in the history has completed, or else was removed.
            attributes
                .push((Attr::JobStatus.into(), if row.text("ExitCode").is_some() { "4" } else { "3" }.to_owned()));
        }
        if !self.columns.has_any(&DATES) {
            let number = |title| row.text(title)?.parse::<f64>().ok();
            let end_s = number("JobCurrentStartDate")
                .zip(number("RemoteWallClockTime"))
                .map(|(start_s, wall_s)| start_s + wall_s);
            attributes.push((
                Attr::EnteredCurrentStatus.into(),
                end_s.map_or(self.written_s, |end_s| end_s.min(self.written_s)).to_string(),
            ));
        }
        if !self.columns.has_any(&["Owner", "JobBatchName", "Cmd"]) {
            attributes.extend(self.executable.map(|slot| (slot, "-".to_owned())));
        }
        attributes
    }
}
