//! What `local` costs a schedd with a long queue and steady submissions, and how soon it edits a new job.

use std::time::{Duration, Instant};

use crate::harness::{Pool, wait_until};
use crate::{ENFORCE_MEMORY, start_local};

const NUM_IDLE_JOBS: usize = 10_000;
/// Two of the agent's timed sweeps.
const PHASE: Duration = Duration::from_secs(120);
const SUBMIT_EVERY: Duration = Duration::from_secs(2);
const JOBS_A_SUBMISSION: usize = 5;
const NUM_TIMED_EDITS: usize = 9;
const JOB: &str = "request_memory = 1024\narguments = 40 20\nshould_transfer_files = YES";

pub fn report() {
    let pool = Pool::start(ENFORCE_MEMORY, &[("POOL_TIMING", "stock")]);
    pool.submit(JOB, 12);
    wait_until("a dozen jobs to end", || pool.tool("condor_q", &["-af", "ProcId"]).is_empty());
    submit_idle(&pool, NUM_IDLE_JOBS);

    let without = schedd_percent_while_submitting(&pool);
    let _local = start_local(&pool);
    let unedited = ["-constraint", "RequestMemory == 1024", "-af", "ProcId"];
    wait_until("the first sweep", || pool.tool("condor_q", &unedited).is_empty());
    let with = schedd_percent_while_submitting(&pool);
    let mut delays_s: Vec<f64> = (0..NUM_TIMED_EDITS).map(|_| seconds_to_edit(&pool)).collect();
    delays_s.sort_by(f64::total_cmp);

    println!("\n{NUM_IDLE_JOBS} idle jobs, and {JOBS_A_SUBMISSION} more every {} s", SUBMIT_EVERY.as_secs());
    println!("The schedd's CPU: {without:.1}% of a core without local, {with:.1}% with it");
    let (median_s, longest_s) = (delays_s[NUM_TIMED_EDITS / 2], delays_s[NUM_TIMED_EDITS - 1]);
    println!("From a submission to its edit: {median_s:.1} s at the median, {longest_s:.1} s at most");
}

fn submit_idle(pool: &Pool, num_jobs: usize) -> String {
    pool.submit(&format!("{JOB}\nrequirements = false"), num_jobs)
}

fn schedd_percent_while_submitting(pool: &Pool) -> f64 {
    let (start, cpu_before_s) = (Instant::now(), schedd_cpu_s(pool));
    while start.elapsed() < PHASE {
        submit_idle(pool, JOBS_A_SUBMISSION);
        std::thread::sleep(SUBMIT_EVERY);
    }
    100.0 * (schedd_cpu_s(pool) - cpu_before_s) / start.elapsed().as_secs_f64()
}

/// With that of its children, because it forks to answer a query.
fn schedd_cpu_s(pool: &Pool) -> f64 {
    let log = std::fs::read_to_string(pool.dir.join("log/SchedLog")).unwrap();
    let pid = log.split_once("(pid:").unwrap().1.split(')').next().unwrap().parse().unwrap();
    let stat = procfs::process::Process::new(pid).unwrap().stat().unwrap();
    ((stat.utime + stat.stime) as f64 + (stat.cutime + stat.cstime) as f64) / procfs::ticks_per_second() as f64
}

fn seconds_to_edit(pool: &Pool) -> f64 {
    std::thread::sleep(SUBMIT_EVERY);
    let job = submit_idle(pool, 1) + ".0";
    let start = Instant::now();
    wait_until("the edit", || pool.tool("condor_q", &[&job, "-af", "RequestMemory"]).trim() != "1024");
    start.elapsed().as_secs_f64()
}
