//! How fast a pool drains one queue untouched, tuned by hand, and under `local`.
//!
//! The four pools of a workload run side by side, so that they meet the same load. The jobs sleep.

use std::fs;
use std::time::{Duration, Instant};

use crate::harness::Pool;
use crate::{ENFORCE_MEMORY, start_local};

const NUM_JOBS: usize = 128;
const JOB_SECONDS: u32 = 8;
/// For a warm start, this many of the task's jobs finish before the queue is submitted.
const NUM_EARLIER_JOBS: usize = 12;
/// The pool has room for 4 jobs as they are submitted, and cores for 16.
const REQUEST_MB: u32 = 1024;
const POOL_SHAPE: [(&str, &str); 2] = [("POOL_CPUS", "16"), ("POOL_MEMORY_MB", "4096")];
const POLL: Duration = Duration::from_secs(1);
/// A queue in which every job has been on hold for this long will never drain.
const STUCK_AFTER: Duration = Duration::from_secs(30);
const TARGET: f64 = 0.8;

struct Workload {
    name: &'static str,
    /// What the job at each place in the queue holds.
    job_mb: fn(usize) -> u32,
    /// The request of someone who knows every peak: the smallest slot that all the jobs fit.
    by_hand_mb: u32,
}

const WORKLOADS: [Workload; 3] = [
    Workload { name: "uniform", job_mb: |_| 40, by_hand_mb: 128 },
    Workload {
        name: "long-tail",
        job_mb: |index| match index {
            _ if index % 32 == 20 => 330,
            _ if index % 10 == 5 => 180,
            _ => 40,
        },
        by_hand_mb: 384,
    },
    Workload { name: "growing", job_mb: |index| if index < NUM_JOBS / 2 { 30 } else { 300 }, by_hand_mb: 384 },
];

#[derive(Clone, Copy, PartialEq)]
enum Tuning {
    ByHand,
    Untouched,
    LocalWarm,
    LocalCold,
}

impl Tuning {
    const ALL: [Self; 4] = [Self::ByHand, Self::Untouched, Self::LocalWarm, Self::LocalCold];

    fn name(self) -> &'static str {
        match self {
            Self::ByHand => "by hand",
            Self::Untouched => "untouched",
            Self::LocalWarm => "local, after 12 jobs",
            Self::LocalCold => "local, cold",
        }
    }
}

struct Drain {
    seconds: f64,
    num_starts_lost: usize,
    /// At some time, however briefly.
    num_held: usize,
    num_left_on_hold: usize,
    num_removed_or_failed: usize,
}

pub fn report(wanted: &str) {
    let workloads: Vec<&Workload> = WORKLOADS.iter().filter(|workload| workload.name.contains(wanted)).collect();
    if workloads.is_empty() {
        return;
    }
    println!("{NUM_JOBS} jobs of {JOB_SECONDS} s that ask for {REQUEST_MB} MB, on 16 cores and 4,096 MB\n");
    println!(
        "| Workload | Tuning | Time, s | Of the hand-tuned rate | Starts lost | Held | Left on hold | Removed or failed |"
    );
    println!("|---|---|---|---|---|---|---|---|");
    let mut misses = Vec::new();
    for workload in workloads {
        let drains = std::thread::scope(|scope| {
            Tuning::ALL.map(|tuning| scope.spawn(move || drain(workload, tuning))).map(|run| run.join().unwrap())
        });
        for (tuning, drain) in Tuning::ALL.into_iter().zip(&drains) {
            let share = drains[0].seconds / drain.seconds;
            let Drain { seconds, num_starts_lost, num_held, num_left_on_hold, num_removed_or_failed } = drain;
            let (workload, percent) = (workload.name, 100.0 * share);
            println!(
                "| {workload} | {} | {seconds:.0} | {percent:.0}% | {num_starts_lost} | {num_held} | {num_left_on_hold} | {num_removed_or_failed} |",
                tuning.name()
            );
            if num_left_on_hold + num_removed_or_failed > 0 || (tuning == Tuning::LocalWarm && share < TARGET) {
                misses.push(format!("{workload} ({})", tuning.name()));
            }
        }
    }
    let verdict = if misses.is_empty() { "met".into() } else { format!("MISSED by {}", misses.join(", ")) };
    println!("\nTarget, {:.0}% of the hand-tuned rate after 12 jobs and no job lost: {verdict}", 100.0 * TARGET);
}

fn drain(workload: &Workload, tuning: Tuning) -> Drain {
    let pool = Pool::start(ENFORCE_MEMORY, &POOL_SHAPE);
    let _local = matches!(tuning, Tuning::LocalWarm | Tuning::LocalCold).then(|| start_local(&pool));
    let request_mb = if tuning == Tuning::ByHand { workload.by_hand_mb } else { REQUEST_MB };
    if tuning == Tuning::LocalWarm {
        submit(&pool, workload, request_mb, NUM_EARLIER_JOBS);
        wait_for_the_end(&pool);
    }

    let start = Instant::now();
    let cluster = submit(&pool, workload, request_mb, NUM_JOBS);
    let num_left_on_hold = wait_for_the_end(&pool);
    let seconds = start.elapsed().as_secs_f64();
    let fields = [&cluster, "-af", "NumJobStarts", "NumHolds ?: 0", "int(JobStatus == 4 && ExitCode =?= 0)"];
    let ended = pool.tool("condor_history", &fields);
    let column =
        |index: usize| ended.lines().map(move |line| line.split(' ').nth(index).unwrap().parse::<usize>().unwrap());
    Drain {
        seconds,
        num_starts_lost: column(0).map(|starts| starts.saturating_sub(1)).sum::<usize>() + num_left_on_hold,
        num_held: column(1).filter(|holds| *holds > 0).count() + num_left_on_hold,
        num_left_on_hold,
        num_removed_or_failed: NUM_JOBS - num_left_on_hold - column(2).sum::<usize>(),
    }
}

/// The first `num_jobs` of the workload, as one cluster. Returns its number.
fn submit(pool: &Pool, workload: &Workload, request_mb: u32, num_jobs: usize) -> String {
    let sizes: Vec<String> = (0..num_jobs).map(|index| (workload.job_mb)(index).to_string()).collect();
    let text = format!(
        "executable = ../job\narguments = $(mb) {JOB_SECONDS}\nrequest_memory = {request_mb}\nqueue mb in ({})\n",
        sizes.join(" ")
    );
    fs::write(pool.dir.join("submit"), text).unwrap();
    pool.tool("condor_submit", &["-terse", "../submit"]).split('.').next().unwrap().to_owned()
}

/// Returns the number of jobs that are left on hold.
fn wait_for_the_end(pool: &Pool) -> usize {
    let mut last_sign_of_life = Instant::now();
    loop {
        let statuses = pool.tool("condor_q", &["-af", "JobStatus"]);
        if statuses.lines().any(|status| status != "5") {
            last_sign_of_life = Instant::now();
        }
        if statuses.is_empty() || last_sign_of_life.elapsed() > STUCK_AFTER {
            return statuses.lines().count();
        }
        std::thread::sleep(POLL);
    }
}
