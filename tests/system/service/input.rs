//! How records get in, and what becomes of the bad ones.

use std::fs::{self, File};
use std::io::Write;

use rdkafka::Message;
use serde_json::{Value, json};

use crate::harness::{Pipeline, eventually, is_kin, jobs, now_s, sample_history, wait_until};

#[test]
fn a_schedds_history_becomes_updates_that_kafkas_own_consumer_reads() {
    let (pipeline, history) = (Pipeline::new("history"), sample_history());
    pipeline.write("history.jsonl", &history);
    pipeline.run(&["feed", "history.jsonl"]);
    let mut service = pipeline.start();

    let advised = pipeline.advise(&history);
    let tasks = advised.iter().filter(|(key, _)| !is_kin(key));
    let successes: Vec<_> = tasks.map(|(_, update)| (&update["system"], &update["jobs"]["succeeded"])).collect();
    assert_eq!(json!(successes), json!([["crab", 24], ["htcondor", 12], ["wmagent", 21]]));
    service.wait_for_advice(&advised);
    for key in advised.keys() {
        pipeline.wait_for_update(key, |update| update["memory"].is_object());
    }
    service.stop();

    let topic = pipeline.topic("updates");
    let count = format!("--max-messages={}", pipeline.cluster.read(&topic).len());
    let args = ["--topic", &topic, "--from-beginning", &count, "--formatter-property", "print.key=true"];
    let shown = pipeline.cluster.tool("console-consumer", &args);
    for (key, update) in pipeline.updates() {
        let mut values = shown.lines().filter_map(|line| line.strip_prefix(&format!("{key}\t")));
        assert_eq!(serde_json::from_str::<Value>(values.next_back().unwrap()).unwrap(), update);
    }
}

fn rejects(pipeline: &Pipeline, count: usize) -> Vec<Value> {
    eventually("the rejects", || {
        let messages = pipeline.cluster.read(&pipeline.topic("rejects"));
        let rejects: Vec<Value> =
            messages.iter().map(|message| serde_json::from_slice(message.payload().unwrap()).unwrap()).collect();
        if rejects.len() == count { Ok(rejects) } else { Err(rejects) }
    })
}

#[test]
fn bad_records_go_to_the_rejects_topic_without_their_bodies_and_the_partition_goes_on() {
    let pipeline = Pipeline::new("poison").with("topics.partitions", "1");
    let service = pipeline.start();
    let from_tomorrow = json!({"task": "alice", "job_id": "1", "end_time": now_s() + 86_400, "wall_s": 5});
    let bad = [
        ("malformed", r#"{"task": "alice"#.to_owned()),
        ("empty", String::new()),
        ("unknown_format", json!({"owner": "alice"}).to_string()),
        ("missing_field", json!({"task": "alice", "job_id": "1", "wall_s": 5}).to_string()),
        ("from_the_future", from_tomorrow.to_string()),
        ("bad_name", jobs("alice\n", 0..1, 600)[0].to_string()),
    ];
    pipeline.produce(&bad.each_ref().map(|(_, body)| body));
    pipeline.produce(&["alice"; 200]);
    let good = jobs("good", 0..60, 600);
    pipeline.produce(&good);

    service.wait_for_advice(&pipeline.advise(&good));
    let rejects = rejects(&pipeline, 206);
    for (offset, (reason, _)) in bad.iter().enumerate() {
        let found = ["topic", "partition", "offset", "reason"].map(|field| &rejects[offset][field]);
        assert_eq!(json!(found), json!(["poison.jobs", 0, offset, reason]));
    }
    assert_eq!(rejects[3]["field"], "end_time");
    assert_eq!(service.metric("jobsizer_rejections_total"), 206.0);
    let log = service.log();
    assert!(!json!(rejects).to_string().contains("alice") && !log.contains("alice"));
    assert!((1..100).contains(&log.matches("rejected").count()), "{log}");
}

#[test]
fn a_reject_holds_as_much_of_the_body_as_is_asked_for() {
    let pipeline = Pipeline::new("body").with("topics.reject_body_bytes", "5");
    let _service = pipeline.start();
    pipeline.produce(&["not a record"]);
    assert_eq!(rejects(&pipeline, 1)[0]["body"], "not a");
}

#[test]
fn a_pattern_of_inputs_never_matches_the_services_own_topics() {
    let pipeline = Pipeline::new("pattern").with("topics.inputs", r#"["^pattern[.].*"]"#);
    pipeline.cluster.create_topic(&pipeline.topic("jobs"), &[1], &[]);
    let service = pipeline.start();
    pipeline.produce(&["not a record"]);
    pipeline.produce(&jobs("a", 0..60, 600));
    pipeline.wait_for_update("generic/a", |_| true);
    pipeline.wait_for_a_whole_pass();
    assert_eq!(service.metric("jobsizer_records_total"), 61.0);
}

#[test]
fn a_followed_file_is_sent_whole_through_rotation_and_a_restart() {
    let pipeline = Pipeline::new("follow");
    let service = pipeline.start();
    let (records, history) = (jobs("a", 0..90, 600), pipeline.dir.join("history"));
    let text: String = records.iter().map(|record| format!("{record}\n")).collect();
    let append = |text: &str| {
        File::options().append(true).create(true).open(&history).unwrap().write_all(text.as_bytes()).unwrap();
    };
    let start_of = |index: usize| text.match_indices('{').nth(index).unwrap().0;
    let follow = ["feed", "--follow", "history", "--state", "state"];

    let mut feed = pipeline.spawn(&follow);
    append(&text[..start_of(20) + 9]);
    service.wait_for_advice(&pipeline.advise(&records[..20]));
    append(&text[start_of(20) + 9..start_of(40)]);
    fs::rename(&history, pipeline.dir.join("history.20261220T140500")).unwrap();
    append(&text[start_of(40)..start_of(60)]);
    service.wait_for_advice(&pipeline.advise(&records[..60]));
    feed.stop();

    let num_sent = || pipeline.cluster.read(&pipeline.topic("jobs")).len();
    let before = num_sent();
    append(&text[start_of(60)..start_of(70)]);
    fs::rename(&history, pipeline.dir.join("history.20261220T150500")).unwrap();
    append(&text[start_of(70)..]);
    let mut feed = pipeline.spawn(&follow);
    service.wait_for_advice(&pipeline.advise(&records));
    feed.stop();
    assert_eq!(num_sent() - before, 30, "only what was new is sent after the restart");
    assert_eq!(service.metric("jobsizer_rejections_total"), 0.0);

    drop(service);
    pipeline.cluster.tool("topics", &["--delete", "--topic", &pipeline.topic("jobs")]);
    let feed = pipeline.spawn(&follow);
    feed.wait_for_log("the topic is new or was wiped");
    wait_until("all records again", || num_sent() == records.len());
}

#[test]
fn a_family_is_sized_from_the_jobs_of_all_its_tasks() {
    let pipeline = Pipeline::new("family").with("records.family", "{release}");
    let service = pipeline.start();
    let mut records = [jobs("a", 0..3, 600), jobs("b", 3..6, 600)].concat();
    records.iter_mut().for_each(|record| record["release"] = "15_0".into());
    pipeline.write("jobs.jsonl", &records);
    pipeline.run(&["feed", "jobs.jsonl"]);

    wait_until("the family's jobs", || service.get("/api/advice/family/generic%2F15_0").1.contains(r#""succeeded":6"#));
    pipeline.wait_for_update("family/generic/15_0", |update| update["memory"]["ladder_mb"].is_array());
    let own = pipeline.wait_for_update("generic/a", |update| update["borrow_at_least"]["memory"] == 1050);
    assert!(own["memory"].is_null(), "three jobs are too few for a task's own advice");
}
