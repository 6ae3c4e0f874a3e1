//! A topic that would lose or split data stops the service, and the remedy that it gives works.

use std::collections::BTreeMap;

use rdkafka::Message;
use rdkafka::producer::FutureRecord;
use serde_json::Value;

use crate::harness::{Pipeline, Process, jobs, wait_until};

/// Of eight tasks, and so of one family of kin.
fn records() -> Vec<Value> {
    (0..8).flat_map(|task| jobs(&format!("task-{task}"), 0..60, 600)).collect()
}

/// A service that has read [`records`], and has nothing more to write.
fn settled(pipeline: &Pipeline) -> Process {
    let service = pipeline.start();
    pipeline.produce(&records());
    service.wait_for_advice(&pipeline.advise(&records()));
    pipeline.wait_for_a_whole_pass();
    let group = pipeline.topic("router");
    wait_until("a commit", || pipeline.cluster.committed(&group, &pipeline.topic("jobs")) == records().len() as i64);
    service
}

#[track_caller]
fn assert_stops(mut service: Process, remedy: &str) {
    assert_eq!(service.wait_for_exit().code(), Some(1));
    assert!(service.log().contains(remedy), "{}", service.log());
}

/// The service stops with `remedy`, will not start again, and writes nothing from here on.
#[track_caller]
fn assert_refused(pipeline: &Pipeline, service: Process, remedy: &str) -> String {
    let sizes = || ["observations", "updates"].map(|topic| pipeline.cluster.read(&pipeline.topic(topic)).len());
    let before = sizes();
    assert_stops(service, remedy);
    pipeline.produce(&records()[..1]);
    let log = pipeline.fail(&["run"]);
    assert!(log.contains(remedy), "{log}");
    assert_eq!(sizes(), before);
    log
}

#[test]
fn more_observation_partitions_stop_the_service_and_repartition_is_the_way_on() {
    let pipeline = Pipeline::new("grown");
    let service = settled(&pipeline);
    let published = pipeline.updates();
    pipeline.cluster.set_partitions("grown.observations", 5);
    assert_refused(&pipeline, service, "jobsizer repartition --from grown.observations");

    let pipeline = pipeline.with("topics.observations", "grown.observations.7").with("topics.partitions", "7");
    for _ in 0..2 {
        let said = pipeline.run(&["repartition", "--from", "grown.observations"]);
        assert!(said.contains("copied 960 observations to the 7 partitions"), "{said}");
    }
    let service = pipeline.start();
    assert_eq!(service.metric("jobsizer_partitions"), 7.0);
    service.wait_for_advice(&pipeline.advise(&records()));
    pipeline.wait_for_a_whole_pass();
    let tasks = |updates: BTreeMap<_, _>| updates.into_iter().filter(|(key, _)| key != "generic/marker");
    assert!(tasks(pipeline.updates()).eq(tasks(published)), "agents see no change");

    // The updates topic has kept its three partitions, and is still followed.
    pipeline.run(&["exclude", "task-3"]);
    pipeline.wait_for_withdrawal("generic/task-3");
}

#[test]
fn more_update_partitions_stop_the_service_and_a_deleted_topic_is_filled_again() {
    let pipeline = Pipeline::new("spread");
    let service = settled(&pipeline);
    pipeline.cluster.set_partitions("spread.updates", 5);
    assert_refused(&pipeline, service, "Delete the topic");

    pipeline.cluster.delete_topic("spread.updates");
    let service = pipeline.start();
    wait_until("every task, their kin and the marker", || pipeline.updates().len() == 10);

    pipeline.cluster.delete_topic("spread.updates");
    assert_stops(service, "topic spread.updates has been deleted");
}

#[test]
fn a_wrong_cleanup_policy_stops_the_service_with_a_command_that_mends_it() {
    let pipeline = Pipeline::new("cleanup");
    let service = settled(&pipeline);
    pipeline.cluster.configure("cleanup.observations", &[("retention.ms", "604800000")]);
    let log = assert_refused(&pipeline, service, "retention.ms=604800000");

    let remedy =
        log.split_once(&format!("kafka-configs.sh --bootstrap-server {}", pipeline.cluster.brokers)).unwrap().1;
    let args: Vec<&str> =
        remedy.lines().next().unwrap().split_whitespace().map(|word| word.trim_matches('\'')).collect();
    pipeline.cluster.tool("configs", &args);
    pipeline.start().wait_for_advice(&pipeline.advise(&records()));

    pipeline.cluster.configure("cleanup.controls", &[("cleanup.policy", "delete")]);
    assert!(pipeline.fail(&["run"]).contains("cleanup.controls --add-config 'cleanup.policy=compact'"));
}

#[test]
fn an_observation_of_a_newer_version_stops_the_service() {
    let pipeline = Pipeline::new("newer");
    let service = settled(&pipeline);
    let known = pipeline.cluster.read("newer.observations").remove(0);
    let send = |value: &[u8]| {
        let record = FutureRecord::to("newer.observations").key(known.key().unwrap());
        pipeline.cluster.send([record.payload(value).partition(known.partition())]);
    };
    let next_version = known.payload().unwrap()[0] + 1;
    send(&[&[next_version], &known.payload().unwrap()[1..]].concat());
    assert_refused(&pipeline, service, "Upgrade the sizers first");

    // No longer the last of its partition, it is met during the replay.
    send(known.payload().unwrap());
    let published = pipeline.updates();
    assert!(pipeline.fail(&["run"]).contains(&format!("an observation of version {next_version}")));
    assert_eq!(pipeline.updates(), published);
}

#[test]
fn a_control_of_a_newer_version_stops_the_service() {
    let pipeline = Pipeline::new("unknown");
    let service = settled(&pipeline);
    pipeline.cluster.send([FutureRecord::to("unknown.controls").key("cap/*").payload(r#"{"version":2}"#)]);
    assert_stops(service, "upgrade jobsizer");
    assert!(pipeline.fail(&["doctor"]).contains("FAIL  controls: the controls topic holds a control of version 2"));
}
