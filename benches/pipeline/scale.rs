//! A million tasks: memory, the status page, and the replay after a restart.

use std::time::Instant;

use anyhow::{Result, ensure};

use crate::Results;
use crate::kafka::Kafka;
use crate::service::Service;
use crate::workload::{Workload, task_name};

const TOPIC: &str = "scale";
const NUM_TASKS: u64 = 1_000_000;
const JOBS_A_TASK: u64 = 20;
const NUM_RECORDS: u64 = NUM_TASKS * JOBS_A_TASK;
/// The tasks that run at the same time.
const NUM_ACTIVE: u64 = 5000;

pub fn measure(kafka: &Kafka, results: &mut Results) -> Result<()> {
    let mut workload = Workload::new();
    let task_of = |job: u64| job / (NUM_ACTIVE * JOBS_A_TASK) * NUM_ACTIVE + job % NUM_ACTIVE;
    kafka.create(TOPIC)?;
    kafka.send(TOPIC, (0..NUM_RECORDS).map(|job| workload.generic(task_of(job), job)))?;

    let first = Service::start(kafka, TOPIC)?;
    first.wait_until_done(NUM_RECORDS)?;
    let mut peak_mb = first.process.peak_mb()?;
    for (what, path) in [("the status page", "/"), ("a search", "/?q=0012345")] {
        let start = Instant::now();
        first.get(path)?;
        results.note(&format!("{what} with 1,000,000 tasks, in seconds"), start.elapsed().as_secs_f64());
    }
    let observation_bytes: u64 = walkdir::WalkDir::new(kafka.folder.path())
        .into_iter()
        .flatten()
        .filter(|entry| {
            entry.path().to_string_lossy().contains("scale.observations")
                && entry.path().extension() == Some("log".as_ref())
        })
        .filter_map(|entry| Some(entry.metadata().ok()?.len()))
        .sum();
    results.note("bytes on the broker's disk for an observation", observation_bytes as f64 / NUM_RECORDS as f64);
    drop(first);

    let start = Instant::now();
    let second = Service::start(kafka, TOPIC)?;
    second.wait_until_ready()?;
    results.target(
        "replay, from start to ready, in observations a second",
        NUM_RECORDS as f64 / start.elapsed().as_secs_f64(),
        500_000.0..,
    );
    second.wait_until_done(NUM_RECORDS)?;
    ensure!(
        second.metric("jobsizer_samples") == NUM_RECORDS as f64
            && second.num_succeeded("generic", &task_name(0))? == Some(JOBS_A_TASK),
        "jobs were lost"
    );
    peak_mb = peak_mb.max(second.process.peak_mb()?);
    results.target("1,000,000 tasks of 20 jobs, peak GB (10^9 bytes)", peak_mb * 1_048_576.0 / 1e9, ..2.0);
    Ok(())
}
