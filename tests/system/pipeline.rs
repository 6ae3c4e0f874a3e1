//! Records in, updates out.

use crate::harness::{Pipeline, sample_history, wait_until};

#[test]
fn a_schedds_history_becomes_updates_that_kafkas_own_consumer_reads() {
    let pipeline = Pipeline::new("history").with("policy.min_jobs", "10");
    let mut service = pipeline.start();
    pipeline.write("history.jsonl", &sample_history());
    pipeline.run(&["feed", "history.jsonl"]);
    pipeline.produce(&["not a record"]);
    service.wait_for_metric("jobsizer_records_total", 72.0);
    wait_until("updates", || pipeline.updates().keys().any(|key| key.starts_with("crab/")));
    let key = pipeline.updates().into_keys().next().unwrap();
    pipeline.wait_for_update(&key, |update| update["schema"] == 1);
    let topic = pipeline.topic("updates");
    let shown = pipeline.cluster.tool("console-consumer", &["--topic", &topic, "--from-beginning", "--max-messages=1"]);
    assert!(shown.contains("\"schema\":1"), "{shown}");
    service.stop();
}
