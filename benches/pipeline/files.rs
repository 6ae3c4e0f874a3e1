//! `advise` on files: against Python, and against itself on ten times the input. `report` against `advise`.
//! `backtest` on a long history.

use std::io::{BufWriter, Write};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use tempfile::NamedTempFile;

use crate::workload::Workload;
use crate::{Results, cost};

const PYTHON_LOOP: &str = "import json, sys\nfor line in open(sys.argv[1]): json.loads(line)";

struct Cost {
    seconds: f64,
    peak_mb: f64,
}

pub fn measure(results: &mut Results) -> Result<()> {
    let mut workload = Workload::new();
    let ads = file((0..100_000).map(|job| workload.ad(job % 100, job)))?;
    let (own, python) =
        (advise(&ads)?, best_of_three(Command::new("python3").args(["-c", PYTHON_LOOP]).arg(ads.path()))?);
    results.note("advise: 6 KB records a second", 100_000.0 / own.seconds);
    results.target("advise, times as fast as a loop of json.loads", python.seconds / own.seconds, 6.0..);

    let mut cost = |num_tasks: u64, num_jobs: u64| {
        advise(&file((0..num_jobs).map(|job| workload.generic(job / 20 % num_tasks, job)))?)
    };
    let (base, more_records) = (cost(10, 400_000)?, cost(10, 4_000_000)?);
    results.target("ten times the records of 10 tasks, times the time", more_records.seconds / base.seconds, ..=11.0);
    results.target("ten times the records of 10 tasks, times the memory", more_records.peak_mb / base.peak_mb, ..=1.5);
    let (base, more_tasks) = (cost(20_000, 400_000)?, cost(200_000, 4_000_000)?);
    results.target("ten times the tasks of 20 jobs, times the time", more_tasks.seconds / base.seconds, ..=11.0);
    measure_report(&mut workload, results)
}

fn measure_report(workload: &mut Workload, results: &mut Results) -> Result<()> {
    let mut jobs = |num_jobs: u64| file((0..num_jobs).map(|job| workload.generic(job / 20 % 100, job)));
    let report = |file: &NamedTempFile| {
        best_of_three(Command::new(env!("CARGO_BIN_EXE_jobsizer")).arg("report").arg(file.path()))
    };
    let million = jobs(1_000_000)?;
    let (base, more_jobs) = (report(&million)?, report(&jobs(4_000_000)?)?);
    results.target(
        "report on a million jobs, times the time of advise",
        base.seconds / advise(&million)?.seconds,
        ..=2.0,
    );
    results.target(
        "report on four times the jobs of 100 tasks, times the memory",
        more_jobs.peak_mb / base.peak_mb,
        ..=1.2,
    );
    Ok(())
}

/// The worst case for memory: all tasks are kin, and fill their windows at the same time.
pub fn measure_backtest(results: &mut Results) -> Result<()> {
    let mut workload = Workload::new();
    let history = file((0..10_000_000).map(|job| workload.generic(job % 1000, job)))?;
    let mut command = Command::new(env!("CARGO_BIN_EXE_jobsizer"));
    let cost = best_of(1, command.args(["backtest", "--policy=auto", "--json"]).arg(history.path()))?;
    results.note("backtest of ten million jobs, in seconds", cost.seconds);
    results.target("backtest of ten million jobs, peak GB (10^9 bytes)", cost.peak_mb * 1_048_576.0 / 1e9, ..2.0);
    Ok(())
}

pub fn file(mut records: impl Iterator<Item = String>) -> Result<NamedTempFile> {
    let file = NamedTempFile::new()?;
    let mut out = BufWriter::new(file.as_file());
    records.try_for_each(|record| writeln!(out, "{record}"))?;
    out.flush()?;
    drop(out);
    file.as_file().sync_all()?;
    Ok(file)
}

fn advise(file: &NamedTempFile) -> Result<Cost> {
    best_of_three(Command::new(env!("CARGO_BIN_EXE_jobsizer")).args(["advise", "--json"]).arg(file.path()))
}

fn best_of_three(command: &mut Command) -> Result<Cost> {
    best_of(3, command)
}

fn best_of(num_runs: usize, command: &mut Command) -> Result<Cost> {
    let mut best = Cost { seconds: f64::INFINITY, peak_mb: 0.0 };
    for _ in 0..num_runs {
        let start = Instant::now();
        let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        while child.try_wait()?.is_none() {
            best.peak_mb = best.peak_mb.max(cost::peak_mb(child.id()).unwrap_or(0.0));
            std::thread::sleep(Duration::from_millis(5));
        }
        ensure!(child.wait()?.success(), "{command:?} failed");
        best.seconds = best.seconds.min(start.elapsed().as_secs_f64());
    }
    Ok(best)
}
