//! `jobsizer run`, with its default settings, on topics named after one measurement.

use std::path::Path;
use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::clients::NUM_PARTITIONS;
use crate::harness::{Cluster, DEADLINE, Pipeline, Process, url_encoded, wait_until};

/// Seldom enough that asking costs the service nothing to speak of.
const ASK_EVERY: Duration = Duration::from_millis(250);

/// With its input topic created.
pub fn pipeline<'c>(cluster: &'c Cluster, name: &str) -> Pipeline<'c> {
    let pipeline = Pipeline::on(cluster, name).with("topics.partitions", &NUM_PARTITIONS.to_string());
    crate::clients::create(cluster, &pipeline.topic("jobs"));
    pipeline.with("publish.interval", "1s")
}

pub fn num_succeeded(service: &Process, system: &str, task: &str) -> Option<u64> {
    let (_, update) = service.get(&format!("/api/advice/{system}/{}", url_encoded(task)));
    serde_json::from_str::<Value>(&update).ok()?["jobs"]["succeeded"].as_u64()
}

/// Waits for as long as `count` keeps rising toward `wanted`.
pub fn wait_for_count(what: &str, wanted: u64, mut count: impl FnMut() -> u64) {
    let (mut last, mut rose_at) = (0, Instant::now());
    while last < wanted {
        sleep(ASK_EVERY);
        let now = count();
        if now > last {
            (last, rose_at) = (now, Instant::now());
        }
        assert!(rose_at.elapsed() < DEADLINE, "{what} stand at {last} of {wanted}");
    }
}

/// Returns once all the records are in their windows, and a whole pass has published nothing.
pub fn wait_until_done(service: &Process, num_records: u64) {
    wait_for_count("records", num_records, || service.metric("jobsizer_records_total") as u64);
    let num_written = service.metric("jobsizer_observations_written_total") as u64;
    wait_for_count("observations", num_written, || service.metric("jobsizer_observations_read_total") as u64);
    wait_until("the last update", || {
        let before = service.metric("jobsizer_updates_total");
        sleep(Duration::from_secs(2));
        service.metric("jobsizer_updates_total") == before
    });
}

/// Starts the service again, and returns it with the seconds that it took to be ready.
pub fn replay(pipeline: &Pipeline) -> (Process, f64) {
    let start = Instant::now();
    let service = pipeline.spawn(&["run"]);
    wait_for_replay(&service);
    (service, start.elapsed().as_secs_f64())
}

pub fn wait_for_replay(service: &Process) {
    let start = Instant::now();
    while service.get("/readyz").0 != 200 {
        assert!(start.elapsed() < 5 * DEADLINE, "the replay does not end");
        sleep(ASK_EVERY / 10);
    }
}

/// What the observation topic takes on the broker's disk.
pub fn observation_bytes(pipeline: &Pipeline) -> u64 {
    let files = walkdir::WalkDir::new(&pipeline.cluster.dir).into_iter().flatten();
    let is_segment = |path: &Path| {
        path.to_string_lossy().contains(&pipeline.topic("observations")) && path.extension() == Some("log".as_ref())
    };
    files.filter(|file| is_segment(file.path())).filter_map(|file| Some(file.metadata().ok()?.len())).sum()
}
