//! `jobsizer local`, on a real HTCondor pool.

mod doctor;
mod gpus;
mod jobs;
mod soak;
mod start;
mod state;

use std::fs::File;
use std::io::Write;
use std::process::Command;

use serde_json::{Value, json};

use crate::harness::{Pool, Process, eventually, now_s, stdout_of};

const BINARY: &str = env!("CARGO_BIN_EXE_jobsizer");
const ENFORCE_MEMORY: &str = "use POLICY : Hold_If_Memory_Exceeded";
const LOCAL: [&str; 5] = ["local", "--state", "state", "--listen", "127.0.0.1:0"];

fn command(pool: &Pool, program: &str, args: &[&str]) -> Command {
    let mut command = pool.attach(Command::new(program));
    command.current_dir(&pool.dir).args(args);
    command
}

/// Runs a command against the state folder. It must succeed.
#[track_caller]
fn operate(pool: &Pool, args: &[&str]) -> String {
    stdout_of(&mut command(pool, BINARY, &[args, &["--state", "state"]].concat()))
}

fn start(pool: &Pool, args: &[&str]) -> Process {
    start_with(pool, command(pool, BINARY, &[&LOCAL, args].concat()))
}

fn start_with(pool: &Pool, command: Command) -> Process {
    let process = Process::spawn(command, &pool.dir.join("local"));
    process.wait_until_ready();
    process
}

/// Generated successes of the last day, which asked for 2,000 MB, took 12 s and used about `mb`.
fn past_jobs(owner: &str, batch: &str, ids: std::ops::Range<i64>, mb: i64) -> Vec<Value> {
    let job = |id: i64| {
        let start_s = now_s() - 80_000 + id % 1000 * 60;
        json!({
            "GlobalJobId": format!("past#{id}.0#1"), "Owner": owner, "JobBatchName": batch, "Cmd": "/bin/job",
            "JobStatus": 4, "ExitCode": 0, "NumJobStarts": 1, "JobCurrentStartDate": start_s,
            "CompletionDate": start_s + 12, "LastRemoteWallClockTime": 12, "RequestCpus": 1, "RequestMemory": 2000,
            "ResidentSetSize_RAW": (mb + id % 5) * 1024,
        })
    };
    ids.map(job).collect()
}

/// As the schedd writes them.
fn add_to_history(pool: &Pool, ads: &[Value]) {
    let mut text = String::new();
    for ad in ads {
        text.extend(ad.as_object().unwrap().iter().map(|(name, value)| format!("{name} = {value}\n")));
        text += "*** Offset = 0\n";
    }
    let path = pool.dir.join("spool/history");
    // The schedd must still be able to write to it.
    pool.tool("touch", &[path.to_str().unwrap()]);
    File::options().append(true).open(path).unwrap().write_all(text.as_bytes()).unwrap();
}

fn pool_user(pool: &Pool) -> String {
    pool.tool("id", &["-un"]).trim().to_owned()
}

/// Waits until `expressions`, for all the jobs that match, have just these distinct values.
#[track_caller]
fn wait_for_queue(pool: &Pool, constraint: &str, expressions: &[&str], wanted: &[&str]) {
    eventually(&format!("{expressions:?} to be {wanted:?}"), || {
        let shown = pool.tool("condor_q", &[&["-allusers", "-constraint", constraint, "-af"], expressions].concat());
        let mut values: Vec<&str> = shown.lines().collect();
        values.sort_unstable();
        values.dedup();
        if values == wanted { Ok(()) } else { Err(shown.clone()) }
    });
}
