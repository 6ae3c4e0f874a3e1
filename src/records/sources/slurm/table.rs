//! The rows of `sacct`, with any choice of columns.

use super::{Job, Resources, Step, count, positive};
use crate::records::reason::Rejection;
use crate::records::sources::columns::{Columns, Gaps, NamedCells};
use crate::records::sources::ending::Ending;
use crate::records::syntax::units::{self, TwoParts};

/// sacct quotes nothing, and these may hold its separator.
pub const FREE_TEXT_TITLES: [&str; 5] = ["JobName", "Constraints", "Comment", "AdminComment", "SubmitLine"];

const IDS: [&str; 2] = ["JobID", "JobIDRaw"];
const CORES: [&str; 2] = ["AllocCPUS", "NCPUS"];
const OWN_TITLES: [&str; 16] = [
    "JobName",
    "State",
    "Elapsed",
    "ElapsedRaw",
    "MaxRSS",
    "AveRSS",
    "ReqMem",
    "Timelimit",
    "TimelimitRaw",
    "TotalCPU",
    "AllocCPUS",
    "NCPUS",
    "NNodes",
    "Partition",
    "AllocTRES",
    "ReqTRES",
];
/// A step's row leaves these empty.
const JOB_ONLY_TITLES: [&str; 5] = ["User", "Partition", "Timelimit", "TimelimitRaw", "QOS"];
/// The steps that Slurm makes itself, which have one task on a node.
const OWN_STEPS: [&str; 3] = ["batch", "extern", "interactive"];

pub fn is_sacct(columns: &Columns) -> bool {
    columns.count(&OWN_TITLES) >= if columns.has_any(&IDS) { 1 } else { 3 }
}

pub fn gaps(columns: &Columns) -> Gaps {
    let has_both_times = columns.count(&["Start", "End"]) == 2;
    let has_core_time = columns.has_any(&CORES) && columns.has_any(&["CPUTime", "CPUTimeRAW"]);
    let elapsed: &[&str] = if has_both_times || has_core_time { &IDS } else { &["Elapsed", "ElapsedRaw"] };
    let elapsed_or_memory = [elapsed, &["MaxRSS"]].concat();
    Gaps::of(
        columns,
        // An exit code does not show a kill: a job that ran out of time has 0:0.
        &[(&IDS, "JobID"), (&["State"], "State"), (&elapsed_or_memory, "Elapsed")],
        &[
            (&["JobName"], "JobName (different programs count as one task)"),
            (elapsed, "Elapsed (no advice on time)"),
            (&["End", "Start", "Submit"], Gaps::NO_DATES),
            (&["MaxRSS", "TRESUsageInMax", "TRESUsageInTot"], "MaxRSS (no advice on memory)"),
            (&["TotalCPU", "UserCPU"], "TotalCPU (no advice on cores)"),
            (&["ReqMem", "ReqTRES", "AllocTRES"], "ReqMem (what was requested is unknown)"),
            (&["Timelimit", "TimelimitRaw"], "Timelimit (what was requested is unknown)"),
        ],
    )
}

/// Whether each cell with a fixed form has it. In a row whose cells have shifted, some do not.
pub fn is_sound(cells: NamedCells) -> bool {
    let amounts = ["JobID", "JobIDRaw", "Elapsed", "ElapsedRaw", "AllocCPUS", "NCPUS", "ExitCode"];
    let is_amount = |title: &&str| {
        !cells.has(title) || cells.name(title).is_some_and(|cell| cell.starts_with(|c: char| c.is_ascii_digit()))
    };
    amounts.iter().all(is_amount)
        && ["Submit", "Start", "End"].iter().all(|title| cells.time_s(title).is_ok())
        && cells.text("State").and_then(Ending::of_word).is_some()
}

pub enum Row {
    Job(Box<Job>),
    /// `job_id` is `None` where a narrow column has cut it: the step is then the last job's.
    Step {
        job_id: Option<String>,
        step: Step,
    },
}

pub fn row(columns: &Columns, cells: NamedCells) -> Result<Row, Rejection> {
    let ids = || IDS.iter().filter_map(|title| cells.text(title));
    // `1000.ba+` is cut too, but not in the job's own part.
    let is_cut = |id: &str| id.ends_with('+') && !id.contains('.');
    let id = ids().find(|id| !is_cut(id)).or(ids().next()).ok_or_else(|| Rejection::missing("JobID"))?;
    let has_own_name = cells.name("JobName").is_some_and(|name| OWN_STEPS.contains(&name));
    if let Some((job_id, step_id)) = ids().find_map(|id| id.split_once('.')) {
        let is_launched = step_id.starts_with(|c: char| c.is_ascii_digit()) || (step_id == "+" && !has_own_name);
        // Its id may come from another column than its job's did.
        let job_id = (!ids().any(is_cut)).then(|| job_id.to_owned());
        return Ok(Row::Step { job_id, step: step(cells, is_launched)? });
    }
    let is_step = match columns.has_any(&JOB_ONLY_TITLES) {
        true => JOB_ONLY_TITLES.iter().all(|title| cells.name(title).is_none()),
        false => has_own_name || cells.text("NTasks").or(cells.text("MaxRSS")).is_some(),
    };
    if is_cut(id) && is_step {
        return Ok(Row::Step { job_id: None, step: step(cells, !has_own_name)? });
    }
    Ok(Row::Job(Box::new(job(id, cells)?)))
}

fn job(id: &str, cells: NamedCells) -> Result<Job, Rejection> {
    let resources = |title| cells.text(title).map(Resources::parse).unwrap_or_default();
    let (mut requested, mut allocated) = (resources("ReqTRES"), resources("AllocTRES"));
    allocated.cores = CORES.iter().find_map(|title| cells.amount(title, count)).or(allocated.cores);
    allocated.nodes =
        ["NNodes", "AllocNodes"].iter().find_map(|title| positive(cells.amount(title, count))).or(allocated.nodes);
    requested.cores = cells.amount("ReqCPUS", count).or(requested.cores);
    let (cores, nodes) = (positive(allocated.cores).or(requested.cores), allocated.nodes.or(requested.nodes));
    let stated_mb = cells.text("ReqMem").and_then(|text| requested_mb(text, cores, nodes));
    requested.memory_mb = positive(stated_mb).or(requested.memory_mb);

    let (start_s, end_s) = (cells.time_s("Start")?, cells.time_s("End")?);
    // `CPUTime` is not what the job used, but its cores times the elapsed time.
    let core_time_s = cells.amount("CPUTimeRAW", units::decimal).or(cells.amount("CPUTime", seconds));
    let from_core_time_s = core_time_s.zip(positive(allocated.cores)).map(|(core_time_s, cores)| core_time_s / cores);
    let own_usage = step(cells, false)?;
    // With no step to say how it ended, a job that failed may have been cancelled by Slurm.
    let is_cancelled = cells.text("State").and_then(Ending::of_word) == Some(Ending::Failed);
    let only_step = Step { cpu_s: None, is_cancelled, ..own_usage };
    let name = |title| cells.name(title).map(str::to_owned);
    Ok(Job {
        id: id.to_owned(),
        name: name("JobName"),
        comment: name("Comment"),
        user: name("User").or(name("UID")),
        account: name("Account"),
        cluster: name("Cluster"),
        state: name("State").ok_or_else(|| Rejection::missing("State"))?,
        submit_s: cells.time_s("Submit").ok().flatten(),
        // With no other date, the submission is the nearest there is to the start.
        start_s: if end_s.is_none() { start_s.or(cells.time_s("Submit")?) } else { start_s },
        end_s,
        elapsed_s: cells.amount("ElapsedRaw", units::decimal).or(cells.amount("Elapsed", seconds)).or(from_core_time_s),
        cpu_s: own_usage.cpu_s,
        limit_min: cells
            .text("TimelimitRaw")
            .and_then(units::decimal)
            .or_else(|| Some(seconds(cells.text("Timelimit")?)? / 60.0)),
        requested,
        allocated,
        // Older releases, and people's own scripts, put the peak in the job's row.
        steps: positive(own_usage.max_rss_mb).map(|_| only_step).into_iter().collect(),
    })
}

fn step(cells: NamedCells, is_launched: bool) -> Result<Step, Rejection> {
    let used = |title| cells.text(title).map(Resources::parse).unwrap_or_default();
    let total = used("TRESUsageInTot");
    let tasks = positive(cells.amount("NTasks", count));
    let average_mb = positive(cells.amount("AveRSS", megabytes));
    let user_and_system_s =
        || Some(cells.amount("UserCPU", seconds)? + cells.amount("SystemCPU", seconds).unwrap_or(0.0));
    Ok(Step {
        is_launched,
        is_out_of_memory: cells.text("State").and_then(Ending::of_word) == Some(Ending::MemoryKilled),
        is_cancelled: cells.text("State").is_some_and(|state| state.to_ascii_uppercase().starts_with("CANCELLED")),
        start_s: cells.time_s("Start")?,
        end_s: cells.time_s("End")?,
        cpu_s: cells.amount("TotalCPU", seconds).or_else(user_and_system_s),
        cores: CORES.iter().find_map(|title| cells.amount(title, count)),
        nodes: cells.amount("NNodes", count),
        tasks,
        max_rss_mb: cells.amount("MaxRSS", megabytes).or_else(|| used("TRESUsageInMax").memory_mb),
        gpus: total.gpus,
        total_rss_mb: total
            .memory_mb
            .or(average_mb.zip(tasks.filter(|tasks| *tasks > 1.0)).map(|(mb, tasks)| mb * tasks)),
    })
}

/// For the whole job. Before 21.08, `4Gc` is for each core and `4Gn` for each node.
fn requested_mb(text: &str, cores: Option<f64>, nodes: Option<f64>) -> Option<f64> {
    let (amount, times) = match (text.strip_suffix('c'), text.strip_suffix('n')) {
        (Some(amount), _) => (amount, cores?),
        (_, Some(amount)) => (amount, nodes.unwrap_or(1.0)),
        _ => (text, 1.0),
    };
    Some(units::size_mb(amount)? * times)
}

/// The default width cuts the seconds off `14-00:00:00`.
fn seconds(cell: &str) -> Option<f64> {
    let whole = cell.strip_suffix('+').filter(|cut| cut.contains('-')).and_then(|cut| cut.rsplit_once(':'));
    units::duration_s(whole.map_or(cell, |(whole, _)| whole), TwoParts::MinutesAndSeconds).ok()
}

/// With `--noconvert` it may be bytes, which come in whole pages. Any other bare number has lost its unit.
fn megabytes(cell: &str) -> Option<f64> {
    units::size_mb(cell).or_else(|| Some(units::decimal(cell).filter(|bytes| bytes % 1024.0 == 0.0)? / 1_048_576.0))
}
