//! From sending a record to reading the update that it causes, under a steady load, while eight
//! clients fetch the status page without pause.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use rdkafka::Message;

use crate::harness::Cluster;
use crate::workload::{Workload, task_name};
use crate::{Results, clients, service};

const RECORDS_A_SECOND: u64 = 5000;
const DURATION_S: u64 = 30;
const NUM_BROWSERS: usize = 8;
const NUM_BUSY_TASKS: u64 = 1000;
/// One record in this many is a probe: the fifth job of a task, which brings its first advice.
const PROBE_EVERY: u64 = 100;
const NUM_PROBES: u64 = RECORDS_A_SECOND * DURATION_S / PROBE_EVERY;

pub fn measure(cluster: &Cluster, results: &mut Results) -> Result<()> {
    let pipeline = service::pipeline(cluster, "latency");
    let (service, input, mut workload) = (pipeline.start(), pipeline.topic("jobs"), Workload::new());
    clients::send(cluster, &input, (0..4 * NUM_PROBES).map(|job| workload.ad(NUM_BUSY_TASKS + job % NUM_PROBES, job)))?;
    service::wait_until_done(&service, 4 * NUM_PROBES);

    let updates = clients::consumer(&cluster.brokers, &pipeline.topic("updates"))?;
    let start = Instant::now();
    let watcher = std::thread::spawn(move || {
        let mut first_seen: HashMap<Vec<u8>, Instant> = HashMap::new();
        while start.elapsed().as_secs() < DURATION_S + 10 {
            if let Some(Ok(message)) = updates.poll(Duration::from_millis(100)) {
                first_seen.entry(message.key().unwrap_or_default().to_vec()).or_insert_with(Instant::now);
            }
        }
        first_seen
    });
    // Latency counts from when a record was due, so a sender that falls behind hides nothing.
    let due = |index: u64| start + Duration::from_secs_f64(index as f64 / RECORDS_A_SECOND as f64);
    let records = (0..RECORDS_A_SECOND * DURATION_S).map(|index| {
        std::thread::sleep(due(index).saturating_duration_since(Instant::now()));
        let task = if index % PROBE_EVERY == 0 { NUM_BUSY_TASKS + index / PROBE_EVERY } else { index % NUM_BUSY_TASKS };
        workload.ad(task, 4 * NUM_PROBES + index)
    });
    let browse = || {
        while start.elapsed().as_secs() < DURATION_S {
            service.get("/");
        }
    };
    std::thread::scope(|scope| {
        (0..NUM_BROWSERS).for_each(|_| drop(scope.spawn(browse)));
        clients::send(cluster, &input, records)
    })?;

    let first_seen = watcher.join().expect("the watcher does not panic");
    let seen = |probe: u64| first_seen.get(format!("wmagent/{}", task_name(NUM_BUSY_TASKS + probe)).as_bytes());
    let mut latencies: Vec<Duration> =
        (0..NUM_PROBES).filter_map(|probe| Some(*seen(probe)? - due(probe * PROBE_EVERY))).collect();
    ensure!(latencies.len() as u64 == NUM_PROBES, "only {} of {NUM_PROBES} probes brought an update", latencies.len());
    latencies.sort();
    results.note("record to update at 5,000 a second, p50 in seconds", latencies[latencies.len() / 2].as_secs_f64());
    results.target(
        "record to update at 5,000 a second, p99 in seconds",
        latencies[latencies.len() * 99 / 100].as_secs_f64(),
        ..2.0,
    );
    Ok(())
}
