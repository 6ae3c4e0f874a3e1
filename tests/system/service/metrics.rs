//! What /metrics says.

use std::fs::{self, File};
use std::process::Command;

use serde_json::{Value, json};

use crate::harness::{Pipeline, now_s, sample_history, wait_until};

#[test]
fn promtool_accepts_the_metrics_and_no_label_names_a_task() {
    let pipeline = Pipeline::new("promtool");
    let service = pipeline.start();
    pipeline.produce(&sample_history());
    service.wait_for_metric(r#"jobsizer_records_total{outcome="used",source="htcondor"}"#, 68.0);
    service.wait_for_metric("jobsizer_skips_total", 3.0);
    // Each of the three tasks has one family of kin.
    service.wait_for_metric("jobsizer_samples", 2.0 * 68.0);
    service.wait_for_metric(r#"jobsizer_updates_total{cause="first"}"#, 6.0);
    service.wait_for_metric(r#"jobsizer_consumer_lag_records{role="router"}"#, 0.0);
    assert_eq!(service.metric("jobsizer_tasks"), 3.0);

    let (page, path) = (service.get("/metrics").1, pipeline.dir.join("metrics.txt"));
    assert!(!page.contains("user1") && !page.contains("pdmvserv"));
    fs::write(&path, page).unwrap();
    let checked = Command::new("promtool").args(["check", "metrics"]).stdin(File::open(path).unwrap()).output();
    let checked = checked.expect("promtool is on PATH (Debian package: prometheus)");
    assert!(checked.status.success(), "{}", String::from_utf8_lossy(&checked.stderr));
}

/// It asked for 600 minutes and 3,000 MB, and the agent gave it 60 and 1,000.
fn tuned_job(id: u32, wall_s: i64, removed_for: Option<&str>) -> Value {
    let end_s = now_s() - 600;
    json!({
        "GlobalJobId": format!("schedd#{id}.0#1"), "Owner": "user1", "Cmd": "/bin/payload", "NumJobStarts": 1,
        "JobCurrentStartDate": end_s - wall_s, "EnteredCurrentStatus": end_s, "RemoteWallClockTime": wall_s,
        "JobStatus": if removed_for.is_some() { 3 } else { 4 }, "RemoveReason": removed_for, "ExitCode": 0,
        "MaxWallTimeMins": 60, "EstimatedWallTimeMins": 60, "JobSizerOriginalMaxWallTimeMins": 600,
        "RequestMemory": 1000, "JobSizerOriginalRequestMemory": 3000, "ResidentSetSize_RAW": 900_000,
        "MemoryProvisioned": 1000,
    })
}

#[test]
fn harm_and_gain_count_each_tuned_job_once_through_resends_and_a_restart() {
    let pipeline = Pipeline::new("harm");
    let mut service = pipeline.start();
    let jobs = [
        tuned_job(1, 1800, None),
        tuned_job(2, 4000, None),
        tuned_job(3, 1000, Some("over its memory limit")),
        tuned_job(4, 5000, Some("over its wall time limit")),
    ];
    pipeline.produce(&[jobs.clone(), jobs].concat());
    // Each is filed under its owner too.
    service.wait_for_metric("jobsizer_observations_read_total", 16.0);
    for (series, expected) in [
        (r#"jobsizer_tuned_jobs_total{resource="wall_time"}"#, 4.0),
        (r#"jobsizer_tuned_jobs_total{resource="memory"}"#, 4.0),
        ("jobsizer_tuned_job_overruns_total", 2.0),
        (r#"jobsizer_tuned_job_kills_total{resource="wall_time"}"#, 1.0),
        (r#"jobsizer_tuned_job_kills_total{resource="memory"}"#, 1.0),
        ("jobsizer_lost_starts_total", 2.0),
        (r#"jobsizer_ended_jobs_total{treatment="edited"}"#, 4.0),
        (r#"jobsizer_tuned_job_bad_ends_total{cause="killed"}"#, 2.0),
    ] {
        service.wait_for_metric(series, expected);
    }
    for (series, expected) in [
        ("jobsizer_given_back_wall_seconds_total", 540.0 * 60.0),
        ("jobsizer_given_back_memory_byte_seconds_total", 2000.0 * 1_048_576.0 * (1800.0 + 4000.0)),
        ("jobsizer_spent_memory_byte_seconds_total", 1000.0 * 1_048_576.0 * (1000.0 + 5000.0)),
    ] {
        assert_eq!(service.metric(series).round(), expected, "{series}");
    }

    let topic = pipeline.topic("observations");
    wait_until("a commit", || {
        pipeline.cluster.committed("harm.sizer", &topic) == pipeline.cluster.read(&topic).len() as i64
    });
    service.stop();
    let service = pipeline.start();
    assert_eq!((service.metric("jobsizer_samples"), service.metric("jobsizer_tuned_jobs_total")), (8.0, 0.0));
}

#[test]
fn a_tuned_job_that_is_held_and_then_rescued_counts_as_one_kill() {
    let pipeline = Pipeline::new("held");
    let service = pipeline.start();
    let changed = |changes: Value| {
        let mut ad = tuned_job(1, 100, None);
        ad.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        ad
    };
    let held = changed(json!({
        "JobStatus": 5, "LastJobStatus": 2, "ExitCode": null, "HoldReasonCode": 34, "HoldReasonSubCode": 102,
        "JobCurrentStartDate": now_s() - 2000, "EnteredCurrentStatus": now_s() - 1900,
    }));
    let rescued = changed(json!({
        "NumJobStarts": 2, "RequestMemory": 3000, "MemoryProvisioned": 3000, "JobSizerOriginalRequestMemory": null, "JobSizerRescuedMemory": 1000,
        "LastHoldReasonCode": 34, "LastHoldReasonSubCode": 102, "ResidentSetSize_RAW": 2_000_000,
    }));
    pipeline.produce(&[&held, &held]);
    service.wait_for_metric(r#"jobsizer_tuned_job_holds_total{resource="memory"}"#, 1.0);
    pipeline.produce(&[rescued]);
    service.wait_for_metric("jobsizer_tuned_job_rescues_total", 1.0);
    for name in ["holds", "kills", "lost_attempts"] {
        assert_eq!(service.metric(&format!("jobsizer_tuned_job_{name}_total")), 1.0, "{name}");
    }
}
