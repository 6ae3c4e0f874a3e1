//! What snapshots cost: the same jobs with twenty snapshots each, and with none.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use crate::harness::{Cluster, Pipeline, Process};
use crate::workload::{Workload, task_name};
use crate::{Results, clients, cost, service};

const NUM_TASKS: u64 = 200;
const NUM_JOBS: u64 = 200_000;
/// The jobs that run at the same time.
const JOBS_A_WAVE: u64 = 5000;
const SNAPSHOT_EVERY_S: u64 = 720;
/// Long enough for a segment to close and be cleaned twice: once for tombstones, and once without.
const CLEANER_QUIET: Duration = Duration::from_secs(20);

struct Cost {
    peak_mb: f64,
    broker_bytes: f64,
    replay_s: f64,
}

pub fn measure(cluster: &Cluster, results: &mut Results) -> Result<()> {
    let (without, with) = (cost(cluster, "no-snapshots", 0)?, cost(cluster, "with-snapshots", 20)?);
    for (name, cost) in [("no snapshots", &without), ("20 snapshots a job", &with)] {
        results.note(&format!("{name}: peak MB"), cost.peak_mb);
        results.note(&format!("{name}: broker bytes for each job"), cost.broker_bytes / NUM_JOBS as f64);
        results.note(&format!("{name}: replay in seconds"), cost.replay_s);
    }
    results.target("snapshots, times the memory", with.peak_mb / without.peak_mb, ..=1.2);
    results.target("snapshots, times the broker's bytes", with.broker_bytes / without.broker_bytes, ..=2.0);
    results.target("snapshots, times the replay", with.replay_s / without.replay_s, ..=2.0);
    Ok(())
}

fn cost(cluster: &Cluster, name: &str, snapshots_a_job: u64) -> Result<Cost> {
    let (workload, pipeline) = (Workload::new(), service::pipeline(cluster, name));
    let mut first = pipeline.start();
    let wave = |first_job: u64| {
        let ages_s = (1..=snapshots_a_job).map(|round| Some(round * SNAPSHOT_EVERY_S)).chain([None]);
        let (jobs, workload) = (first_job..first_job + JOBS_A_WAVE, &workload);
        ages_s.flat_map(move |age_s| jobs.clone().map(move |job| workload.long_job(job % NUM_TASKS, job, age_s)))
    };
    clients::send(cluster, &pipeline.topic("jobs"), (0..NUM_JOBS).step_by(JOBS_A_WAVE as usize).flat_map(wave))?;
    service::wait_until_done(&first, NUM_JOBS * (snapshots_a_job + 1));
    let peak_mb = cost::peak_mb(first.id())?;
    check_counts(&first)?;

    let broker_bytes = bytes_after_clean_up(&pipeline, &workload)? as f64;
    first.stop();
    let (second, replay_s) = service::replay(&pipeline);
    check_counts(&second)?;
    Ok(Cost { peak_mb, broker_bytes, replay_s })
}

fn check_counts(service: &Process) -> Result<()> {
    ensure!(service::num_succeeded(service, "wmagent", &task_name(0)) == Some(NUM_JOBS / NUM_TASKS), "jobs were lost");
    Ok(())
}

/// Has the broker do at once what it does by itself within hours. A segment is cleaned only after
/// a later message has closed it, so a few jobs are sent again and again.
fn bytes_after_clean_up(pipeline: &Pipeline, workload: &Workload) -> Result<u64> {
    let (topic, settings) =
        (pipeline.topic("observations"), "segment.ms=5000,delete.retention.ms=0,min.cleanable.dirty.ratio=0");
    pipeline
        .cluster
        .tool("configs", &["--alter", "--entity-type", "topics", "--entity-name", &topic, "--add-config", settings]);
    let (mut least_bytes, mut shrank_at) = (u64::MAX, Instant::now());
    while shrank_at.elapsed() < CLEANER_QUIET {
        clients::send(pipeline.cluster, &pipeline.topic("jobs"), (0..40).map(|job| workload.long_job(job, job, None)))?;
        std::thread::sleep(Duration::from_secs(3));
        let bytes = service::observation_bytes(pipeline);
        if bytes < least_bytes - least_bytes / 100 {
            (least_bytes, shrank_at) = (bytes, Instant::now());
        }
    }
    Ok(least_bytes)
}
