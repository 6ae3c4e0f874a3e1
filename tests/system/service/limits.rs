//! Lopsided input.

use rdkafka::producer::FutureRecord;
use serde_json::json;

use crate::harness::{Pipeline, jobs, wait_until};

#[test]
fn a_huge_task_that_never_pauses_does_not_starve_a_small_one() {
    let pipeline = Pipeline::new("huge").with("topics.partitions", "1").with("window.max_jobs", "2000");
    let service = pipeline.start();
    let mut num_huge = 0;
    let mut flood = |count: i64| {
        pipeline.produce(&jobs("huge", num_huge..num_huge + count, 600));
        num_huge += count;
    };
    flood(50_000);
    pipeline.produce(&jobs("small", 0..60, 600));
    wait_until("the small task's advice", || {
        flood(2000);
        pipeline.updates().contains_key("generic/small")
    });
    service.wait_for_metric("jobsizer_observations_read_total", (num_huge + 60) as f64);
    assert!(service.get("/api/advice/generic/huge").1.contains(r#""succeeded":2000,"#));
    assert!(service.metric("jobsizer_samples") < 5000.0, "the window and its reserve are all that is held");
}

#[test]
fn a_flood_of_one_job_tasks_stays_within_the_limit_and_spares_an_active_task() {
    let pipeline = Pipeline::new("flood").with("window.max_tasks", "500");
    let mut service = pipeline.start();
    let active = jobs("active", 0..60, 600);
    pipeline.produce(&active);
    let advised = pipeline.advise(&active);
    service.wait_for_advice(&advised);
    let num_series = |page: String| page.lines().filter(|line| !line.starts_with('#')).count();
    let before = num_series(service.get("/metrics").1);

    // Every one of them is newer than the active task, and is filed under their one family of kin too.
    pipeline.produce(&(0..20_000).flat_map(|task| jobs(&format!("once-{task}"), 999..1000, 60)).collect::<Vec<_>>());
    // How many of the family's are worth storing depends on how the router's batches fall.
    wait_until("the router's checkpoint", || pipeline.cluster.committed("flood.router", "flood.jobs") == 20_060);
    let num_written = service.metric("jobsizer_observations_written_total");
    assert!((21_060.0..=40_060.0).contains(&num_written), "{num_written}");
    service.wait_for_metric("jobsizer_observations_read_total", num_written);
    assert_eq!(num_series(service.get("/metrics").1), before);
    assert!(service.metric("jobsizer_tasks") <= 500.0);
    wait_until("the evictions to be counted", || service.metric("jobsizer_tasks_evicted_total") >= 19_501.0);
    service.wait_for_advice(&advised);

    service.stop();
    let service = pipeline.start();
    assert_eq!(
        service.metric("jobsizer_observations_read_total"),
        num_written,
        "it is not ready before its replay ends"
    );
    assert!(service.metric("jobsizer_tasks") <= 500.0);
    service.wait_for_advice(&advised);
    pipeline.wait_for_a_whole_pass();
    assert!(pipeline.updates().contains_key("generic/active"));
}

#[test]
fn among_ten_thousand_resets_and_five_thousand_tasks_a_control_still_takes_effect_and_stalls_nothing() {
    let pipeline = Pipeline::new("resets");
    let mut service = pipeline.start();
    let mut records: Vec<_> = (0..5000).flat_map(|task| jobs(&format!("t{task}x"), 0..1, 600)).collect();
    records.extend([jobs("alice", 0..60, 600), jobs("bob", 0..60, 600)].concat());
    pipeline.produce(&records);
    service.wait_for_metric("jobsizer_records_total", records.len() as f64);

    // The last of them, and no other, leaves a task with advice without its jobs.
    let patterns =
        (0..10_000).map(|number| if number % 2 == 0 { format!("t{number}x*") } else { format!("*{number}x") });
    let reset = |pattern: String| {
        let now = chrono::Utc::now();
        let control = json!({"version": 1, "control": "reset", "pattern": pattern, "before": now, "issued_at": now, "reason": ""});
        (format!("reset/{pattern}"), control.to_string())
    };
    let (resets, topic) = (Vec::from_iter(patterns.chain(["*lic?".into()]).map(reset)), pipeline.topic("controls"));
    pipeline.wait_for_update("generic/alice", |_| true);
    pipeline.cluster.send(resets.iter().map(|(key, json)| FutureRecord::to(&topic).key(key).payload(json)));
    pipeline.wait_for_withdrawal("generic/alice");
    assert!(!service.log().contains("has not moved"));

    service.stop();
    let service = pipeline.start();
    pipeline.wait_for_a_whole_pass();
    let updates_before = service.metric("jobsizer_updates_total");
    pipeline.run(&["exclude", "bo?"]);
    pipeline.wait_for_withdrawal("generic/bob");
    service.wait_for_metric("jobsizer_updates_total", updates_before + 1.0);
    assert!(!service.log().contains("has not moved"));
}
