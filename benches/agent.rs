//! The agent on a real schedd with a large queue: `cargo bench --bench agent`.

#[path = "../tests/system/harness/mod.rs"]
#[allow(dead_code, unused_imports)]
mod harness;

use std::fs;
use std::process::Command;
use std::time::Instant;

use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use serde_json::json;

use self::harness::{Pool, stdout_of};

const NUM_TASKS: usize = 100;
const JOBS_A_TASK: usize = 500;
const NUM_JOBS: usize = NUM_TASKS * JOBS_A_TASK;
const IDLE_SWEEPS: usize = 3;

/// Where the jobs of a task stand in the queue.
#[derive(Clone, Copy)]
enum Queue {
    /// One cluster holds them all.
    Together,
    /// Each stands between jobs of other tasks, as when every job is submitted by itself.
    Scattered,
}

fn main() {
    println!("{NUM_JOBS} idle jobs of {NUM_TASKS} tasks; CPU is that of the agent and the tools that it runs");
    for (queue, title) in [(Queue::Together, "a cluster for each task"), (Queue::Scattered, "tasks interleaved")] {
        println!("\n{title}");
        measure(queue);
    }
}

fn measure(queue: Queue) {
    // A schedd alone with its queue, writing it to disk as it would in production.
    let pool = Pool::start(
        "CONDOR_FSYNC = true\nSCHEDD_INTERVAL = 300\nPERIODIC_EXPR_INTERVAL = 60\nNEGOTIATOR_INTERVAL = 60",
        &[],
    );
    let mut updates = String::new();
    for task in 0..NUM_TASKS {
        let number = match queue {
            Queue::Together => task.to_string(),
            Queue::Scattered => "$INT(turn)".into(),
        };
        let lines = format!(
            "turn = $(Process) % {NUM_TASKS}\n+WMAgent_SubTaskName = \"/request-{number}/step\"\n+MaxWallTimeMins = 1250\n+MaxWallTimeMinsRun = 1250\n\
             request_memory = 4000\nrequirements = false\n\
             periodic_remove = JobStatus == 2 && MaxWallTimeMinsRun * 60 < time() - EnteredCurrentStatus"
        );
        pool.submit(&lines, JOBS_A_TASK);
        // Every task's advice differs, so that no two can share an edit.
        let update = json!({
            "schema": 1, "system": "wmagent", "task": format!("/request-{task}/step"), "revision": format!("{task:08x}"),
            "as_of": "2026-01-01T00:00:00Z", "expires_at": "2100-01-01T00:00:00Z",
            "wall_time": {"estimated_minutes": 60 + task}, "memory": {"request_mb": 2000 + task},
        });
        updates += &format!("{update}\n");
    }
    fs::write(pool.dir.join("updates.jsonl"), updates).unwrap();

    let time = |label: &str, args: &[&str], num_edited_after: usize| {
        let mut command = pool.attach(Command::new(env!("CARGO_BIN_EXE_jobsizer")));
        let (start, cpu_before_s) = (Instant::now(), children_cpu_s());
        let output = stdout_of(command.current_dir(&pool.dir).args(args));
        let (elapsed_s, cpu_s) = (start.elapsed().as_secs_f64(), children_cpu_s() - cpu_before_s);
        let edited = pool.tool("condor_q", &["-constraint", "MaxWallTimeMins < 1250", "-af", "ProcId"]);
        assert_eq!(edited.lines().count(), num_edited_after);
        println!("{label:<16}{elapsed_s:>7.2} s{cpu_s:>7.2} s of CPU    load average {}", load_average());
        output
    };

    let edit = ["apply", "--once", "--mode=edit", "--updates=updates.jsonl"];
    time("reconcile", &edit, NUM_JOBS);
    for _ in 0..IDLE_SWEEPS {
        assert_eq!(time("nothing to do", &edit, NUM_JOBS), "");
    }
    time("undo", &["apply", "--undo"], 0);
    time("time and memory", &[&edit[..], &["--set=apply.memory=true"]].concat(), NUM_JOBS);
    assert_eq!(pool.tool("condor_q", &["-constraint", "RequestMemory == 4000", "-af", "ProcId"]), "");
}

fn children_cpu_s() -> f64 {
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN).unwrap();
    (usage.user_time() + usage.system_time()).num_milliseconds() as f64 / 1000.0
}

fn load_average() -> String {
    fs::read_to_string("/proc/loadavg").unwrap().split(' ').next().unwrap().to_owned()
}
