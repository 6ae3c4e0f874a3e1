//! A million tasks: memory, the status page, and the replay after a restart.

use std::time::Instant;

use anyhow::{Result, ensure};

use crate::harness::Cluster;
use crate::workload::{Workload, task_name};
use crate::{Results, clients, cost, service};

const NUM_TASKS: u64 = 1_000_000;
const JOBS_A_TASK: u64 = 20;
const NUM_RECORDS: u64 = NUM_TASKS * JOBS_A_TASK;
/// The tasks that run at the same time.
const NUM_ACTIVE: u64 = 5000;

pub fn measure(cluster: &Cluster, results: &mut Results) -> Result<()> {
    let mut workload = Workload::new();
    let task_of = |job: u64| job / (NUM_ACTIVE * JOBS_A_TASK) * NUM_ACTIVE + job % NUM_ACTIVE;
    let pipeline = service::pipeline(cluster, "scale");
    clients::send(cluster, &pipeline.topic("jobs"), (0..NUM_RECORDS).map(|job| workload.generic(task_of(job), job)))?;

    let mut first = pipeline.start();
    service::wait_until_done(&first, NUM_RECORDS);
    let mut peak_mb = cost::peak_mb(first.id())?;
    for (what, path) in [("the status page", "/"), ("a search", "/?q=0012345")] {
        let start = Instant::now();
        ensure!(first.get(path).0 == 200, "{path} failed");
        results.note(&format!("{what} with 1,000,000 tasks, in seconds"), start.elapsed().as_secs_f64());
    }
    let num_observations = first.metric("jobsizer_observations_written_total");
    results.note("observations for each job, with its kin", num_observations / NUM_RECORDS as f64);
    let bytes = service::observation_bytes(&pipeline) as f64;
    results.note("bytes on the broker's disk for an observation", bytes / num_observations);
    first.stop();

    let (second, seconds) = service::replay(&pipeline);
    results.target("replay, from start to ready, in observations a second", num_observations / seconds, 500_000.0..);
    service::wait_until_done(&second, 0);
    ensure!(
        second.metric("jobsizer_tasks") == NUM_TASKS as f64
            && second.metric("jobsizer_samples") >= NUM_RECORDS as f64
            && service::num_succeeded(&second, "generic", &task_name(0)) == Some(JOBS_A_TASK),
        "jobs were lost"
    );
    peak_mb = peak_mb.max(cost::peak_mb(second.id())?);
    results.target("1,000,000 tasks of 20 jobs, peak GB (10^9 bytes)", peak_mb * 1_048_576.0 / 1e9, ..2.0);
    Ok(())
}
