//! No record is lost in silence, and neither a record nor a control can stop the service.

use nix::sys::signal::Signal;
use rdkafka::producer::FutureRecord;
use serde_json::json;

use crate::harness::{Cluster, Pipeline, Process, eventually, jobs, wait_until};

const LOST: &str = "jobsizer_input_records_lost_total";

fn wait_for_commit(pipeline: &Pipeline, name: &str, offset: i64) {
    wait_until("the commit", || {
        pipeline.cluster.committed(&format!("{name}.router"), &pipeline.topic("jobs")) == offset
    });
}

#[test]
fn an_input_topic_that_is_made_again_at_once_is_read_from_its_start() {
    let pipeline = Pipeline::new("remade").with("topics.partitions", "1");
    let mut service = pipeline.start();
    let records = jobs("a", 0..400, 600);
    pipeline.produce(&records[..100]);
    wait_for_commit(&pipeline, "remade", 100);

    // The service never sees the topic missing, and its position is a valid one in the new topic.
    service.signal(Signal::SIGSTOP);
    pipeline.cluster.delete_topic("remade.jobs");
    pipeline.cluster.create_topic("remade.jobs", &[1], &[]);
    pipeline.produce(&records[100..]);
    service.signal(Signal::SIGCONT);
    service.wait_for_advice(&pipeline.advise(&records));
    service.wait_for_log("the input topic was made again");
    assert_eq!([service.metric("jobsizer_input_topics_replaced_total"), service.metric(LOST)], [1.0, 0.0]);
    wait_for_commit(&pipeline, "remade", 300);
    service.stop();

    // A router that dies before it has noticed leaves such an offset, with the earlier topic's id.
    let more = jobs("a", 400..450, 600);
    pipeline.produce(&more);
    pipeline.cluster.commit("remade.router", "remade.jobs", 0, 340, "0123456789abcdef0123456789abcdef");
    pipeline.start().wait_for_advice(&pipeline.advise(&[records, more].concat()));
}

#[test]
fn a_topic_of_the_state_that_is_made_again_at_once_stops_the_service() {
    let pipeline = Pipeline::new("remade-state");
    let mut service = pipeline.start();
    service.signal(Signal::SIGSTOP);
    pipeline.cluster.delete_topic("remade-state.controls");
    pipeline.cluster.create_topic("remade-state.controls", &[1], &[("cleanup.policy", "compact")]);
    service.signal(Signal::SIGCONT);
    assert_eq!(service.wait_for_exit().code(), Some(1));
    assert!(service.log().contains("remade-state.controls has been deleted and made again"), "{}", service.log());
}

#[test]
fn records_that_leave_the_input_unread_are_counted_once() {
    let pipeline = Pipeline::new("expired").with("topics.partitions", "1");
    let mut service = pipeline.start();
    pipeline.produce(&jobs("a", 0..10, 600));
    wait_for_commit(&pipeline, "expired", 10);
    service.stop();

    pipeline.produce(&jobs("a", 10..100, 600));
    pipeline.cluster.delete_records_before("expired.jobs", 70);
    let mut service = pipeline.start();
    service.wait_for_metric(LOST, 60.0);
    service.wait_for_log("records left the input before they were read");
    wait_for_commit(&pipeline, "expired", 100);
    service.stop();

    // No later record shows this gap.
    pipeline.produce(&jobs("a", 100..125, 600));
    pipeline.cluster.delete_records_before("expired.jobs", 125);
    let service = pipeline.start();
    service.wait_for_metric(LOST, 25.0);
    wait_for_commit(&pipeline, "expired", 125);

    // The markers of transactions take offsets too, and are no loss.
    pipeline.cluster.send_in_transactions("expired.jobs", &jobs("a", 125..128, 600));
    wait_for_commit(&pipeline, "expired", 131);
    pipeline.cluster.delete_records_before("expired.jobs", 131);
    pipeline.produce(&jobs("a", 128..129, 600));
    wait_for_commit(&pipeline, "expired", 132);
    assert_eq!([service.metric(LOST), service.metric("jobsizer_records_total")], [25.0, 4.0]);
}

#[test]
fn a_duration_that_overflows_stops_no_router() {
    let pipeline = Pipeline::new("overflow").with("topics.partitions", "1");
    let service = pipeline.start();
    let mut records = jobs("a", 0..61, 600);
    records[0]["wall_s"] = "18446744073709551615s 1000000000ns".into();
    pipeline.produce(&records);
    service.wait_for_advice(&pipeline.advise(&records));
    assert_eq!(service.metric("jobsizer_records_total"), 61.0);
}

#[test]
fn huge_controls_that_are_already_stored_stop_nothing() {
    let pipeline = Pipeline::new("huge");
    pipeline.start().stop();
    let controls = (0..9).map(|number| {
        let pattern = format!("generic/run-{number}{}", "x".repeat(120_000));
        let control = json!({"version": 1, "control": "exclude_tasks", "pattern": pattern, "issued_at": "2026-01-01T00:00:00Z", "reason": ""});
        (format!("exclude_tasks/{pattern}"), control.to_string())
    });
    let controls = Vec::from_iter(controls);
    pipeline.cluster.send(controls.iter().map(|(key, json)| FutureRecord::to("huge.controls").key(key).payload(json)));
    pipeline.produce(&(1..=4).flat_map(|run| jobs(&format!("run-{run}"), 0..60, 600)).collect::<Vec<_>>());

    let mut service = pipeline.start();
    pipeline.wait_for_update("generic/run-4", |update| update["memory"].is_object());
    pipeline.wait_for_a_whole_pass();
    service.stop();
    let pattern = controls[0].0.strip_prefix("exclude_tasks/").unwrap();
    assert!(pipeline.fail(&["exclude", pattern]).contains("at most 4096 bytes"));
    pipeline.run(&["exclude", pattern, "--undo"]);
}

#[track_caller]
fn wait_until_unready(process: &Process, why: &str) {
    eventually(why, || match process.get("/readyz") {
        (503, said) if said.contains(why) => Ok(()),
        other => Err(other),
    });
}

#[test]
fn a_feed_on_a_path_that_does_not_exist_says_so_and_doctor_fails() {
    let pipeline = Pipeline::new("no-path");
    pipeline.start().stop();
    let feed = pipeline.spawn(&["feed", "--follow", "histroy", "--listen", "127.0.0.1:0"]);
    wait_until_unready(&feed, "does not exist");
    assert_eq!(feed.metric("jobsizer_feed_missing_paths"), 1.0);
    assert_eq!(feed.metric(r#"jobsizer_feed_info{mode="history""#), 1.0);
    assert!(pipeline.fail(&["doctor"]).contains("FAIL  topic no-path.jobs: it holds no job record"));

    pipeline.write("histroy", &jobs("a", 0..60, 600));
    feed.wait_until_ready();
    wait_until("the records", || pipeline.cluster.read("no-path.jobs").len() == 60);
    pipeline.run(&["doctor"]);
}

#[test]
fn an_agent_and_an_idle_feed_that_are_cut_off_from_kafka_say_so_and_doctor_fails() {
    const FRESH: &str = "jobsizer_agent_advice_fresh_timestamp_seconds";
    let cluster = Cluster::start(&[]);
    let pipeline =
        Pipeline::on(&cluster, "cut-off").with("apply.listen", "127.0.0.1:0").with("apply.canary_percent", "25");
    pipeline.start().stop();
    pipeline.write("history", &[]);
    // There is no schedd here, and no tool of one is to be found.
    let without_tools = |args: &[&str]| {
        let mut command = pipeline.command(args);
        command.env("PATH", "");
        pipeline.spawn_command(command)
    };
    let doctor = || {
        let mut doctor = without_tools(&["doctor", "--htcondor"]);
        doctor.wait_for_exit();
        doctor.stdout()
    };
    let agent = without_tools(&["apply", "--mode", "tag"]);
    let feed = without_tools(&["feed", "--follow", "history", "--listen", "127.0.0.1:0"]);
    let info = format!(r#"jobsizer_agent_info{{mode="tag",version="{}"}}"#, env!("CARGO_PKG_VERSION"));
    assert_eq!([agent.metric(&info), agent.metric("jobsizer_agent_canary_ratio")], [1.0, 0.25]);
    let started_s = agent.metric(FRESH);
    wait_until("a quiet topic to count as current", || agent.metric(FRESH) > started_s + 5.0);
    assert!(doctor().contains("ok    advice"));

    cluster.kill(1);
    assert!(doctor().contains("FAIL  advice: cannot reach Kafka"));
    [&agent, &feed].into_iter().for_each(|process| wait_until_unready(process, "waiting for Kafka"));
    cluster.restart();
    [&agent, &feed].into_iter().for_each(Process::wait_until_ready);
}
