//! Records per CPU-second and peak memory: jobsizer, Kafka Streams and the floor, on one backlog.

use std::collections::HashMap;
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, ensure};
use rdkafka::Message;
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::harness::{Cluster, Pipeline, Process, stdout_of};
use crate::workload::{Workload, task_name};
use crate::{Results, clients, cost, service};

pub const FLOOR_MODE: &str = "be-the-floor";

const NUM_TASKS: u64 = 1000;
const NUM_JOBS: u64 = 800_000;
/// Every tenth job is sent twice.
const NUM_RECORDS: u64 = NUM_JOBS + NUM_JOBS / 10;
const NUM_WARM_UP_JOBS: u64 = 300_000;

struct Cost {
    records_per_cpu_s: f64,
    peak_mb: f64,
}

pub fn measure(cluster: &Cluster, results: &mut Results) -> Result<()> {
    let mut workload = Workload::new();
    results.note("bytes in a record", workload.ad(0, 0).len() as f64);
    let pipeline = service::pipeline(cluster, "throughput");
    clients::send(
        cluster,
        &pipeline.topic("jobs"),
        (0..NUM_JOBS)
            .flat_map(|job| std::iter::repeat_n(workload.ad(job % NUM_TASKS, job), if job % 10 == 0 { 2 } else { 1 })),
    )?;
    // Otherwise the first contender pays for a cold page cache, and for the writing of five gigabytes.
    stdout_of(&mut Command::new("sync"));
    floor(&pipeline)?;

    let (floor, own, streams) = (floor(&pipeline)?, jobsizer(&pipeline)?, streams(&pipeline)?);
    for (name, cost) in [("floor", &floor), ("jobsizer", &own), ("Kafka Streams", &streams)] {
        results.note(&format!("{name}: records per CPU-second"), cost.records_per_cpu_s);
        results.note(&format!("{name}: peak MB"), cost.peak_mb);
    }
    results.target(
        "records per CPU-second, times Kafka Streams'",
        own.records_per_cpu_s / streams.records_per_cpu_s,
        2.7..,
    );
    results.target(
        "records per CPU-second, share of the floor's",
        own.records_per_cpu_s / floor.records_per_cpu_s,
        0.65..,
    );
    results.target("peak memory, share of Kafka Streams'", own.peak_mb / streams.peak_mb, ..=0.2);
    Ok(())
}

/// Start-up included.
fn whole_run(process: &Process) -> Result<Cost> {
    let records_per_cpu_s = NUM_RECORDS as f64 / cost::cpu_s(process.id())?;
    Ok(Cost { records_per_cpu_s, peak_mb: cost::peak_mb(process.id())? })
}

fn jobsizer(pipeline: &Pipeline) -> Result<Cost> {
    let service = pipeline.spawn(&["run"]);
    service::wait_until_done(&service, NUM_RECORDS);
    let cost = whole_run(&service)?;
    ensure!(service.metric("jobsizer_updates_total") >= NUM_TASKS as f64, "jobsizer did not publish every task");
    for task in (0..NUM_TASKS).step_by(10) {
        let num_succeeded = service::num_succeeded(&service, "wmagent", &task_name(task));
        ensure!(num_succeeded == Some(NUM_JOBS / NUM_TASKS), "jobsizer miscounted task {task}");
    }
    Ok(cost)
}

/// Measured from the moment that its output shows the warm-up done. Output lags the work, so
/// some measured records were paid for during the warm-up.
fn streams(pipeline: &Pipeline) -> Result<Cost> {
    const OUTPUT: &str = "streams.updates";
    let (source, target) =
        (concat!(env!("CARGO_MANIFEST_DIR"), "/benches/streams"), concat!(env!("CARGO_TARGET_TMPDIR"), "/streams"));
    stdout_of(Command::new("mvn").args(["-B", "-q", "-f", source, "package", &format!("-Dpeer.target={target}")]));
    let brokers = &pipeline.cluster.brokers;
    clients::create(pipeline.cluster, OUTPUT);
    let updates = clients::consumer(brokers, OUTPUT)?;
    let mut java = Command::new("java");
    java.args([&format!("@{source}/jvm.options"), "-jar", &format!("{target}/peer.jar")]);
    java.args([brokers, "streams", &pipeline.topic("jobs"), OUTPUT]).arg(pipeline.dir.join("state"));
    let process = Process::spawn(java, &pipeline.dir.join("streams"));

    let mut counts: HashMap<String, u64> = HashMap::new();
    let mut num_counted = || {
        while let Some(message) = updates.poll(Duration::from_millis(20)) {
            let update: Value = serde_json::from_slice(message.unwrap().payload().unwrap()).unwrap();
            counts.insert(update["task"].to_string(), update["jobs"]["succeeded"].as_u64().unwrap());
        }
        counts.values().sum()
    };
    service::wait_for_count("the peer's jobs", NUM_WARM_UP_JOBS, &mut num_counted);
    let (num_warm_jobs, warm_cpu_s) = (num_counted(), cost::cpu_s(process.id())?);
    service::wait_for_count("the peer's jobs", NUM_JOBS, &mut num_counted);
    ensure!(counts.values().all(|count| *count == NUM_JOBS / NUM_TASKS), "Kafka Streams miscounted");
    let num_records = (NUM_JOBS - num_warm_jobs) as f64 * NUM_RECORDS as f64 / NUM_JOBS as f64;
    let records_per_cpu_s = num_records / (cost::cpu_s(process.id())? - warm_cpu_s);
    Ok(Cost { records_per_cpu_s, peak_mb: cost::peak_mb(process.id())? })
}

fn floor(pipeline: &Pipeline) -> Result<Cost> {
    let mut command = Command::new(std::env::current_exe()?);
    command.args([FLOOR_MODE, &pipeline.cluster.brokers, &pipeline.topic("jobs")]);
    let process = Process::spawn(command, &pipeline.dir.join("floor"));
    process.wait_for_log("done");
    whole_run(&process)
}

/// A bare consumer that only skips over each record's JSON.
pub fn be_the_floor(brokers: &str, topic: &str) -> Result<()> {
    let consumer = clients::consumer(brokers, topic)?;
    for message in consumer.iter().take(NUM_RECORDS as usize) {
        serde_json::from_str::<IgnoredAny>(str::from_utf8(message?.payload().unwrap_or_default())?)?;
    }
    eprintln!("done");
    // Stays until it has been measured.
    loop {
        std::thread::park();
    }
}
