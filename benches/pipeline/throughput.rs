//! Records per CPU-second and peak memory: jobsizer, Kafka Streams and the floor, on one backlog.

use std::collections::HashMap;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rdkafka::Message;
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::Results;
use crate::kafka::{self, Kafka};
use crate::process::{Process, stdout_of, wait_until};
use crate::service::Service;
use crate::workload::{Workload, task_name};

pub const FLOOR_MODE: &str = "be-the-floor";
const TOPIC: &str = "throughput";
const NUM_TASKS: u64 = 1000;
const NUM_JOBS: u64 = 800_000;
/// Every tenth job is sent twice.
const NUM_RECORDS: u64 = NUM_JOBS + NUM_JOBS / 10;
const NUM_WARM_UP_JOBS: u64 = 300_000;

struct Cost {
    records_per_cpu_s: f64,
    peak_mb: f64,
}

pub fn measure(kafka: &Kafka, results: &mut Results) -> Result<()> {
    let mut workload = Workload::new();
    results.note("bytes in a record", workload.ad(0, 0).len() as f64);
    kafka.create(TOPIC)?;
    kafka.send(
        TOPIC,
        (0..NUM_JOBS)
            .flat_map(|job| std::iter::repeat_n(workload.ad(job % NUM_TASKS, job), if job % 10 == 0 { 2 } else { 1 })),
    )?;
    // Otherwise the first contender pays for a cold page cache, and for the writing of five gigabytes.
    stdout_of(&mut Command::new("sync"))?;
    floor(kafka)?;

    let (floor, own, streams) = (floor(kafka)?, jobsizer(kafka)?, streams(kafka)?);
    for (name, cost) in [("floor", &floor), ("jobsizer", &own), ("Kafka Streams", &streams)] {
        results.note(&format!("{name}: records per CPU-second"), cost.records_per_cpu_s);
        results.note(&format!("{name}: peak MB"), cost.peak_mb);
    }
    results.target(
        "records per CPU-second, times Kafka Streams'",
        own.records_per_cpu_s / streams.records_per_cpu_s,
        3.0..,
    );
    results.target(
        "records per CPU-second, share of the floor's",
        own.records_per_cpu_s / floor.records_per_cpu_s,
        0.6..,
    );
    results.target("peak memory, share of Kafka Streams'", own.peak_mb / streams.peak_mb, ..=0.2);
    Ok(())
}

/// Start-up included.
fn whole_run(process: &Process) -> Result<Cost> {
    Ok(Cost { records_per_cpu_s: NUM_RECORDS as f64 / process.cpu_s()?, peak_mb: process.peak_mb()? })
}

fn jobsizer(kafka: &Kafka) -> Result<Cost> {
    let service = Service::start(kafka, TOPIC)?;
    service.wait_until_done(NUM_RECORDS)?;
    let cost = whole_run(&service.process)?;
    ensure!(service.metric("jobsizer_updates_total") >= NUM_TASKS as f64, "jobsizer did not publish every task");
    for task in (0..NUM_TASKS).step_by(10) {
        ensure!(
            service.num_succeeded("wmagent", &task_name(task))? == Some(NUM_JOBS / NUM_TASKS),
            "jobsizer miscounted task {task}"
        );
    }
    Ok(cost)
}

/// Measured from the moment that its output shows the warm-up done. Output lags the work, so
/// some measured records were paid for during the warm-up.
fn streams(kafka: &Kafka) -> Result<Cost> {
    let (source, target) =
        (concat!(env!("CARGO_MANIFEST_DIR"), "/benches/streams"), concat!(env!("CARGO_TARGET_TMPDIR"), "/streams"));
    stdout_of(Command::new("mvn").args(["-B", "-q", "-f", source, "package", &format!("-Dpeer.target={target}")]))?;
    kafka.create("streams.updates")?;
    let updates = kafka::consumer(&kafka.brokers, "streams.updates")?;
    let arguments = [
        &format!("@{source}/jvm.options"),
        "-jar",
        &format!("{target}/peer.jar"),
        &kafka.brokers,
        "streams",
        TOPIC,
        "streams.updates",
    ];
    let process = Process::start(
        Command::new("java").args(arguments).arg(kafka.folder.path().join("streams")).stderr(Stdio::null()),
    )?;

    let mut counts: HashMap<String, u64> = HashMap::new();
    let mut warm: Option<(u64, f64)> = None;
    wait_until("Kafka Streams", || {
        while let Some(message) = updates.poll(Duration::from_millis(20)) {
            let update: Value = serde_json::from_slice(message?.payload().unwrap_or_default())?;
            counts.insert(update["task"].to_string(), update["jobs"]["succeeded"].as_u64().context("no count")?);
        }
        let num_jobs = counts.values().sum();
        if warm.is_none() && num_jobs >= NUM_WARM_UP_JOBS {
            warm = Some((num_jobs, process.cpu_s()?));
        }
        process.peak_mb().and(Ok(num_jobs >= NUM_JOBS))
    })?;
    ensure!(counts.values().all(|count| *count == NUM_JOBS / NUM_TASKS), "Kafka Streams miscounted");
    let (num_warm_jobs, warm_cpu_s) = warm.context("no warm-up")?;
    let num_records = (NUM_JOBS - num_warm_jobs) as f64 * NUM_RECORDS as f64 / NUM_JOBS as f64;
    Ok(Cost { records_per_cpu_s: num_records / (process.cpu_s()? - warm_cpu_s), peak_mb: process.peak_mb()? })
}

fn floor(kafka: &Kafka) -> Result<Cost> {
    let mut process = Process::start(
        Command::new(std::env::current_exe()?).args([FLOOR_MODE, &kafka.brokers, TOPIC]).stdout(Stdio::piped()),
    )?;
    BufReader::new(process.0.stdout.take().context("no output")?).lines().next().context("the floor failed")??;
    whole_run(&process)
}

/// A bare consumer that only skips over each record's JSON.
pub fn be_the_floor(brokers: &str, topic: &str) -> Result<()> {
    let consumer = kafka::consumer(brokers, topic)?;
    for message in consumer.iter().take(NUM_RECORDS as usize) {
        serde_json::from_str::<IgnoredAny>(str::from_utf8(message?.payload().unwrap_or_default())?)?;
    }
    println!("done");
    // Stays until it has been measured.
    loop {
        std::thread::park();
    }
}
