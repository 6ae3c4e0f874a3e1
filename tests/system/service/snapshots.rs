//! What snapshots of running jobs, and ticks, leave in the observation topic.

use std::collections::BTreeSet;

use rdkafka::Message;
use serde_json::{Value, json};

use crate::harness::{Pipeline, ads, eventually, jobs, snapshot_of_ad};

#[test]
fn after_the_brokers_clean_up_only_running_jobs_have_snapshots_and_a_replay_gives_the_same_advice() {
    let pipeline = Pipeline::new("snapshots").with("topics.partitions", "1");
    let mut service = pipeline.start();
    let (ended, running, generic) = (ads("scan", 0..200), ads("scan", 200..203), jobs("plain", 0..60, 600));
    let snapshots_at = |run_s: i64| -> Vec<Value> {
        let of_generic = generic.iter().map(|job| {
            let seen_s = job["end_time"].as_i64().unwrap() - job["wall_s"].as_i64().unwrap() + run_s;
            json!({"task": "plain", "job_id": job["job_id"], "running": 1, "wall_s": run_s, "end_time": seen_s})
        });
        ended.iter().chain(&running).map(|ad| snapshot_of_ad(ad, run_s)).chain(of_generic).collect()
    };
    // Some come out of order, and some only after their job's end.
    let records =
        [[100, 300, 200, 400].map(snapshots_at).concat(), ended.clone(), generic.clone(), snapshots_at(500)].concat();
    pipeline.produce(&records);
    let advised = pipeline.advise(&records);
    assert_eq!(advised["htcondor/ann/scan/fit"]["jobs"]["running"], 3);
    service.wait_for_advice(&advised);

    let topic = pipeline.topic("observations");
    let settings = [("segment.ms", "500"), ("min.cleanable.dirty.ratio", "0.0"), ("delete.retention.ms", "100")];
    pipeline.cluster.configure(&topic, &settings);
    // The schedd's ticks are its last eight. The generic jobs span fewer slots than that.
    let num_ticks = 8 + BTreeSet::from_iter(generic.iter().map(|job| job["end_time"].as_i64().unwrap() / 900)).len();
    eventually("the clean-up", || {
        // Only a write closes a segment. This one is of another task, and is left out of the count.
        pipeline.produce(&jobs("roller", 0..1, 600));
        let messages = pipeline.cluster.read(&topic);
        let count = |start: &str| messages.iter().filter(|it| it.key().unwrap().starts_with(start.as_bytes())).count();
        let counts = ["htcondor/", "generic/plain", "family/", "tick/"].map(count);
        if counts == [203, 60, 200, num_ticks] { Ok(()) } else { Err(counts) }
    });

    service.stop();
    pipeline.start().wait_for_advice(&advised);
}
