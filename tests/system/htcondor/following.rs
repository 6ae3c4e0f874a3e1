//! The agent between a real Kafka and a real schedd.

use std::net::TcpListener;

use rdkafka::Message;
use rdkafka::producer::FutureRecord;

use super::*;
use crate::harness::{Pipeline, sample_history, wait_until};

fn agent_pipeline(name: &str) -> Pipeline<'static> {
    Pipeline::new(name)
        .with("apply.listen", "127.0.0.1:0")
        .with("apply.interval", "2s")
        .with("apply.min_interval", "200ms")
}

#[test]
fn jobs_too_long_for_the_pilot_run_once_their_siblings_history_has_gone_round() {
    let pool = Pool::start("", &[("POOL_LIFE_SECS", "7200")]);
    let history = sample_history();
    let task = history.iter().find_map(|ad| ad["CRAB_ReqName"].as_str()).unwrap();
    let cluster = pool.submit(&format!("{}arguments = 1 3", crab_job(task, 400)), 3);
    pool.wait_for(&format!("{cluster}.0"), "JobStatus LastRejMatchReason", "1 no match found");

    let pipeline = agent_pipeline("agent-loop").with("policy.min_jobs", "10");
    let mut agent = pipeline.spawn_command(pool.attach(pipeline.command(&["apply", "--mode", "edit"])));
    let _service = pipeline.start();
    pipeline.write("history.jsonl", &history);
    pipeline.run(&["feed", "history.jsonl"]);
    for process in 0..3 {
        let ended = "JobStatus ExitCode NumJobStarts NumShadowStarts MaxWallTimeMinsRun EstimatedWallTimeMins<120";
        assert_eq!(pool.history(&format!("{cluster}.{process}"), ended), "4 0 1 1 1250 true");
    }

    let later = pool.submit(&format!("{}{IDLE}", crab_job(task, 400)), 1);
    pool.wait_for(&later, "MaxWallTimeMins<120", "true");
    pipeline.run(&["exclude", &format!("crab/{task}")]);
    pool.wait_for(&later, "MaxWallTimeMins JobSizerRevision", "1250 undefined");
    agent.wait_for_metric("jobsizer_agent_jobs_restored_total", 1.0);
    assert!(agent.metric("jobsizer_agent_jobs_edited_total") >= 4.0);
    assert!(agent.metric("jobsizer_agent_last_sweep_timestamp_seconds") > 0.0);
    assert_eq!(agent.metric("jobsizer_agent_edits_refused_total"), 0.0);
    agent.stop();
}

#[test]
fn without_kafka_expired_advice_is_undone_and_the_rest_is_kept() {
    let pool = Pool::start("", &[]);
    let [fresh, stale] = ["fresh", "stale"].map(|task| pool.submit(&format!("{}{IDLE}", crab_job(task, 400)), 1));
    pool.write_updates(&[
        update("crab/fresh", json!({})),
        update("crab/stale", json!({"expires_at": "2020-01-01T00:00:00Z"})),
    ]);
    let silent_broker = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = silent_broker.local_addr().unwrap().to_string();
    let pipeline = agent_pipeline("agent-alone").with("kafka.brokers", &address);
    let minutes = || [&fresh, &stale].map(|cluster| pool.show(cluster, "MaxWallTimeMins"));

    pool.jobsizer(&EDIT);
    assert_eq!(minutes(), ["60", "60"]);
    let mut once = pipeline.spawn_command(pool.attach(pipeline.command(&["apply", "--mode", "edit", "--once"])));
    assert_eq!(once.wait_for_exit().code(), Some(1));
    assert_eq!(minutes(), ["60", "1250"]);

    pool.jobsizer(&EDIT);
    let mut agent = pipeline.spawn_command(pool.attach(pipeline.command(&["apply", "--mode", "edit"])));
    agent.wait_for_metric("jobsizer_agent_jobs_restored_total", 1.0);
    assert_eq!(minutes(), ["60", "1250"]);
    assert_eq!(agent.metric("jobsizer_agent_caught_up"), 0.0);
    agent.stop();
}

#[test]
fn advice_that_left_the_topic_without_a_tombstone_being_seen_is_undone() {
    let pool = Pool::start("", &[]);
    let cluster = pool.submit(&format!("{}{IDLE}", crab_job("t", 400)), 1);
    let pipeline = agent_pipeline("agent-reread").with("apply.reread", "5s");
    let (topic, advice) = (pipeline.topic("updates"), update("crab/t", json!({})).to_string());
    pipeline.cluster.tool("topics", &["--create", "--topic", &topic]);
    pipeline.cluster.send([FutureRecord::to(&topic).key(&b"crab/t"[..]).payload(advice.as_bytes())]);
    let _agent = pipeline.spawn_command(pool.attach(pipeline.command(&["apply", "--mode", "edit"])));
    pool.wait_for(&cluster, "MaxWallTimeMins", "60");

    pipeline.cluster.tool("topics", &["--delete", "--topic", &topic]);
    pipeline.cluster.tool("topics", &["--create", "--topic", &topic]);
    pool.wait_for(&cluster, "MaxWallTimeMins", "1250");
}

#[test]
fn feed_sends_snapshots_of_the_jobs_that_are_running() {
    let pool = Pool::start("", &[]);
    let cluster = pool.submit(&format!("{}arguments = 1 3600", crab_job("t", 400)), 1);
    pool.wait_for(&cluster, "JobStatus NumJobStarts", "2 1");
    let pipeline = Pipeline::new("agent-snapshots");
    let history = pool.dir.join("per_job_history");
    let command = pipeline.command(&["feed", "--follow", history.to_str().unwrap(), "--snapshots", "1s"]);
    let _feed = pipeline.spawn_command(pool.attach(command));
    wait_until("a snapshot", || !pipeline.cluster.read(&pipeline.topic("jobs")).is_empty());

    let messages = pipeline.cluster.read(&pipeline.topic("jobs"));
    pipeline.write("snapshot.json", &[serde_json::from_slice(messages[0].payload().unwrap()).unwrap()]);
    let update: Value = serde_json::from_str(&pipeline.run(&["advise", "--json", "snapshot.json"])).unwrap();
    assert_eq!((&update["task"], &update["jobs"]["running"]), (&json!("t"), &json!(1)));
}
