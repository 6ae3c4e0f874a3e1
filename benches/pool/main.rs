//! `jobsizer local --mode edit`, with no settings, on real pools with HTCondor's own intervals and claims.
//!
//! `cargo bench --bench pool [-- WORD]` runs everything, or the workload or the part (`cost`) of that name. With
//! `kept`, it starts no pool, and judges the runs that were kept last time.

mod account;
mod cost;
mod drain;
mod forecast;
mod gain;
#[path = "../../tests/system/harness/mod.rs"]
#[allow(dead_code, unused_imports)]
mod harness;
mod run;
mod workload;

use std::process::{Command, ExitCode};
use std::sync::Mutex;
use std::time::Duration;

use self::harness::{Pool, Process};
use self::run::{Run, Tuning};
use self::workload::{JOB_SECONDS, WORKLOADS, Workload};

const JOBSIZER: &str = env!("CARGO_BIN_EXE_jobsizer");
const ENFORCE_MEMORY: &str = "use POLICY : Hold_If_Memory_Exceeded";
/// A wave of 16 starts takes a core for some seconds. More pools, or waves that coincide, would slow every start.
const MAX_BUSY_POOLS: u32 = 4;
const BETWEEN_POOLS: Duration = Duration::from_secs((JOB_SECONDS / MAX_BUSY_POOLS) as u64);

fn main() -> ExitCode {
    let words: Vec<String> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let (kept, names): (Vec<&str>, Vec<&str>) = words.iter().map(String::as_str).partition(|word| *word == "kept");
    let is_wanted = |name: &str| names.is_empty() || names.contains(&name);
    let workloads: Vec<&Workload> = WORKLOADS.iter().filter(|workload| is_wanted(workload.name)).collect();
    assert!(!workloads.is_empty() || is_wanted("cost"), "there is no workload or part called {names:?}");

    if kept.is_empty() {
        drain_all(workloads.iter().flat_map(|workload| workload.runs()).collect());
        if is_wanted("cost") {
            cost::report();
        }
    }
    if workloads.is_empty() {
        return ExitCode::SUCCESS;
    }
    let misses = [gain::report(&workloads), forecast::report(&workloads), account::report(&workloads)].concat();
    println!("\nThe runs are kept in {}", run::KEPT_IN);
    misses.iter().for_each(|miss| println!("MISSED: {miss}"));
    if misses.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// An untouched pool starts few jobs at a time, so those all run at once. The others take turns.
fn drain_all(runs: Vec<Run>) {
    let (untouched, mut busy): (Vec<Run>, Vec<Run>) = runs.into_iter().partition(|run| run.tuning == Tuning::Untouched);
    // The longest go first, and they are taken from the end.
    busy.sort_by_key(|run| (run.is_edited(), run.tuning == Tuning::Warm));
    let busy = Mutex::new(busy);
    let next_busy = || busy.lock().unwrap().pop();
    std::thread::scope(|scope| {
        for run in untouched {
            scope.spawn(move || drain::drain(run));
        }
        for _ in 0..MAX_BUSY_POOLS {
            scope.spawn(|| std::iter::from_fn(next_busy).for_each(drain::drain));
            std::thread::sleep(BETWEEN_POOLS);
        }
    });
}

fn start_local(pool: &Pool) -> Process {
    let mut command = pool.attach(Command::new(JOBSIZER));
    command.current_dir(&pool.dir).args(["local", "--mode", "edit", "--state", "state", "--listen", "127.0.0.1:0"]);
    let local = Process::spawn(command, &pool.dir.join("local"));
    local.wait_until_ready();
    local
}
