//! Lopsided input.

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

    // Every one of them is newer than the active task.
    pipeline.produce(&(0..20_000).flat_map(|task| jobs(&format!("once-{task}"), 999..1000, 60)).collect::<Vec<_>>());
    service.wait_for_metric("jobsizer_observations_read_total", 20_060.0);
    assert_eq!(num_series(service.get("/metrics").1), before);
    assert!(service.metric("jobsizer_tasks") <= 500.0 && service.metric("jobsizer_tasks_evicted_total") >= 19_501.0);
    service.wait_for_advice(&advised);

    service.stop();
    let service = pipeline.start();
    assert_eq!(service.metric("jobsizer_observations_read_total"), 20_060.0, "it is not ready before its replay ends");
    assert!(service.metric("jobsizer_tasks") <= 500.0);
    service.wait_for_advice(&advised);
    pipeline.wait_for_a_whole_pass();
    assert!(pipeline.updates().contains_key("generic/active"));
}
