//! The agent on a real schedd with a large queue: `cargo bench --bench agent [-- JOBS]`.
//!
//! The same jobs are queued twice, in few tasks and in many. It fails if the many take over three times as long.

#[path = "../tests/system/harness/mod.rs"]
#[allow(dead_code, unused_imports)]
mod harness;

use std::fs;
use std::process::{Command, ExitCode};
use std::time::Instant;

use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use serde_json::json;

use self::harness::{Pool, stdout_of};

const USUAL_NUM_JOBS: usize = 50_000;
const FEW_TASKS: usize = 20;
const MANY_TASKS: usize = 2000;
const MOST_RATIO: f64 = 3.0;
/// A schedd takes no more in one submission, by default.
const JOBS_A_SUBMISSION: usize = 10_000;

fn main() -> ExitCode {
    let num_jobs = std::env::args().find_map(|argument| argument.parse().ok()).unwrap_or(USUAL_NUM_JOBS);
    println!("{num_jobs} idle jobs; CPU is that of the agent and the tools that it runs");
    let [few_s, many_s] = [FEW_TASKS, MANY_TASKS].map(|num_tasks| measure(num_jobs, num_tasks));
    let [edit, undo] = [0, 1].map(|step| many_s[step] / few_s[step]);
    println!("\n{MANY_TASKS} tasks take {edit:.2} times as long to edit as {FEW_TASKS}, and {undo:.2} times to undo");
    println!("The target is {MOST_RATIO} at most");
    if edit.max(undo) <= MOST_RATIO { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// Returns the seconds that the edit of every job took, and those of its undo.
fn measure(num_jobs: usize, num_tasks: usize) -> [f64; 2] {
    println!("\n{num_tasks} tasks, which take turns job by job");
    // A schedd alone with its queue, writing it to disk as it would in production.
    let pool = Pool::start(
        "CONDOR_FSYNC = true\nSCHEDD_INTERVAL = 300\nPERIODIC_EXPR_INTERVAL = 60\nNEGOTIATOR_INTERVAL = 60\n\
         use POLICY : Hold_If_Memory_Exceeded",
        &[],
    );
    let lines = format!(
        "turn = $(Process) % {num_tasks}\nbatch_name = task-$INT(turn)\n+MaxWallTimeMins = 2500\nrequest_memory = 8000\n\
         requirements = false\nperiodic_remove = JobStatus == 2 && time() - EnteredCurrentStatus > 86400"
    );
    for first in (0..num_jobs).step_by(JOBS_A_SUBMISSION) {
        pool.submit(&lines, JOBS_A_SUBMISSION.min(num_jobs - first));
    }
    let owner = pool.tool("id", &["-un"]);
    // No two tasks have the same advice.
    let update = |task: usize| {
        let update = json!({
            "schema": 1, "system": "htcondor", "task": format!("{}/task-{task}/job", owner.trim()),
            "revision": format!("{task:08x}"), "as_of": "2026-01-01T00:00:00Z", "expires_at": "2100-01-01T00:00:00Z",
            "wall_time": {"estimated_minutes": 60 + task}, "memory": {"ladder_mb": [1000 + task, 4000 + task]},
        });
        format!("{update}\n")
    };
    fs::write(pool.dir.join("updates.jsonl"), (0..num_tasks).map(update).collect::<String>()).unwrap();

    let time = |label: &str, args: &[&str], num_edited_after: usize| {
        let mut command = pool.attach(Command::new(env!("CARGO_BIN_EXE_jobsizer")));
        let (start, cpu_before_s) = (Instant::now(), children_cpu_s());
        let output = stdout_of(command.current_dir(&pool.dir).args(args));
        let (elapsed_s, cpu_s) = (start.elapsed().as_secs_f64(), children_cpu_s() - cpu_before_s);
        let has_own_advice =
            format!("MaxWallTimeMins == 60 + ProcId % {num_tasks} && RequestMemory == 1000 + ProcId % {num_tasks}");
        let edited = pool.tool("condor_q", &["-constraint", &has_own_advice, "-af", "ProcId"]);
        assert_eq!(edited.lines().count(), num_edited_after);
        println!("{label:<16}{elapsed_s:>7.2} s{cpu_s:>7.2} s of CPU    load average {}", load_average());
        (elapsed_s, output)
    };
    let edit = ["apply", "--once", "--mode=edit", "--updates=updates.jsonl", "--set=apply.memory=true"];
    let (edit_s, _) = time("edit", &edit, num_jobs);
    assert_eq!(time("nothing to do", &edit, num_jobs).1, "");
    [edit_s, time("undo", &["apply", "--undo"], 0).0]
}

fn children_cpu_s() -> f64 {
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN).unwrap();
    (usage.user_time() + usage.system_time()).num_milliseconds() as f64 / 1000.0
}

fn load_average() -> String {
    fs::read_to_string("/proc/loadavg").unwrap().split(' ').next().unwrap().to_owned()
}
