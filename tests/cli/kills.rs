//! Which jobs were stopped at a limit, at what size, and how long they had really run.

use serde_json::{Value, json};

use crate::harness::*;

fn one(changes: &[Value]) -> Value {
    advise(&[changes.iter().fold(ad(1, 0, 7200, 7900), |job, change| with(&job, change.clone()))])
}

fn counts(update: &Value) -> Value {
    json!(["succeeded", "failed", "memory_killed", "time_killed"].map(|name| &update["jobs"][name]))
}

fn longest_s(update: &Value) -> i64 {
    update["percentiles"]["wall_s"]["max"].as_i64().unwrap()
}

fn removed() -> Value {
    json!({"JobStatus": 3, "ExitCode": null, "RemoveReason": "via condor_rm (by user user1)"})
}

fn held(code: i64, subcode: i64, reason: &str) -> Value {
    json!({
        "JobStatus": 5, "LastJobStatus": 2, "ExitCode": null, "ResidentSetSize_RAW": 7900 * 1024,
        "HoldReasonCode": code, "HoldReasonSubCode": subcode, "HoldReason": reason,
    })
}

#[test]
fn jobs_that_are_held_for_memory_raise_the_advice() {
    for hold in [held(34, 102, ""), held(21, 102, ""), held(26, 7, "Site policy: memory usage is above the request")] {
        let update = advise(&baseline_and(extras(20, 3000, hold.clone())));
        assert_eq!(update["jobs"]["memory_killed"], 20, "{hold}");
        assert!((8001..=16_000).contains(&request_mb(&update).unwrap()), "{update}");
    }
}

#[test]
fn a_hold_for_another_cause_is_no_memory_kill() {
    let too_little =
        with(&held(26, 0, "Asks for far more memory than it uses"), json!({"ResidentSetSize_RAW": 90_000}));
    let others =
        [held(1, 0, "too much memory"), held(34, 0, "Job has exceeded its disk limit"), held(12, 2, ""), too_little];
    for hold in others {
        assert_eq!(one(std::slice::from_ref(&hold))["jobs"]["memory_killed"], 0, "{hold}");
    }
    assert_eq!(counts(&one(&[held(47, 0, "")])), json!([0, 0, 0, 1]));
    let never_ran = with(&with(&ad(1, 0, 1, 1), held(15, 0, "")), json!({"NumJobStarts": 0}));
    assert!(run(&["advise", "-"], never_ran.to_string()).stderr.contains("1 skipped (not_running)"));
}

#[test]
fn an_earlier_hold_is_a_kill_only_if_the_job_never_ran_again() {
    let earlier = json!({"LastHoldReasonCode": 34, "LastHoldReasonSubCode": 102});
    for (last_status, starts, kills) in [(5, 1, 1), (5, 2, 1), (1, 1, 1), (1, 2, 0), (2, 2, 0)] {
        let left = json!({"LastJobStatus": last_status, "NumJobStarts": starts});
        assert_eq!(one(&[removed(), earlier.clone(), left.clone()])["jobs"]["memory_killed"], kills, "{left}");
    }
}

#[test]
fn a_request_that_was_edited_after_the_kill_is_not_where_the_job_died() {
    let edited = json!({"RequestMemory": 30_000, "MemoryProvisioned": 8000});
    let update = advise(&baseline_and(extras(20, 3000, with(&held(34, 102, ""), edited))));
    assert!((8001..=16_000).contains(&request_mb(&update).unwrap()), "{update}");
    assert_eq!(update["requested"]["memory_mb"], 8000);
}

#[test]
fn rounding_alone_raises_no_request() {
    // The schedd rounds 5,000 MB up to 7,325.
    let jobs = all_with(&series(0, 250, 7200, 5000), json!({"CRAB_ReqName": "t", "RequestMemory": 5500}));
    assert!((5000..=5500).contains(&request_mb(&advise(&jobs)).unwrap()));
}

#[test]
fn a_run_is_timed_whole_across_a_restart_of_the_schedd_and_across_checkpoints() {
    for ended in [json!({"CompletionDate": EPOCH_S + 7200}), json!({"LastJobStatus": 2})] {
        assert_eq!(longest_s(&one(&[ended, json!({"LastRemoteWallClockTime": 900, "CommittedTime": 900})])), 7200);
    }
    let three_runs = json!({"NumJobStarts": 3, "CommittedTime": 20_000, "RemoteWallClockTime": 25_000});
    assert_eq!(longest_s(&one(&[three_runs.clone(), json!({"SuccessCheckpointExitCode": 85})])), 20_000);
    assert_eq!(longest_s(&one(&[three_runs])), 7200, "each retry began afresh");
}

#[test]
fn a_success_may_be_removed_later_or_have_an_exit_code_of_its_own() {
    for changes in [json!({"JobStatus": 3, "LastJobStatus": 4}), json!({"ExitCode": 3, "JobSuccessExitCode": 3})] {
        assert_eq!(counts(&one(&[changes])), json!([1, 0, 0, 0]));
    }
    assert_eq!(counts(&one(&[json!({"JobStatus": 3, "LastJobStatus": 4, "ExitCode": 1})])), json!([0, 1, 0, 0]));
}

#[test]
fn a_routed_job_counts_once_whichever_of_its_records_are_read() {
    let original = with(&ad(1, 0, 600, 100), json!({"RoutedToJobId": "2.0"}));
    let copy = with(&ad(2, 0, 600, 100), json!({"RoutedFromJobId": "1.0"}));
    for records in [vec![original.clone()], vec![copy.clone()], vec![original, copy]] {
        assert_eq!(advise(&records)["jobs"]["succeeded"], 1);
    }
}

#[test]
fn a_sites_own_time_request_is_read() {
    let requests = [
        json!({"MaxRuntime": 28_800, "JobFlavour": "espresso"}),
        json!({"JobFlavour": "workday"}),
        json!({"AllowedExecuteDuration": 28_800, "AllowedJobDuration": 90_000}),
        json!({"JOB_EXPECTED_MAX_LIFETIME": "28800"}),
        json!({"Hours": 8}),
    ];
    for request in requests {
        let job = with(&with(&ad(1, 0, 600, 100), json!({"MaxWallTimeMins": null})), request.clone());
        let update = advise_with(&[job], &["records.time_requests.Hours={ unit = 'h' }"]);
        assert_eq!(update["requested"]["wall_minutes"], 480, "{request}");
    }
}

/// It ran from 10:00 to 11:10, and its memory was read as `mb` at each of `times`.
fn dirac_job(id: i64, mb: f64, times: &[&str]) -> Value {
    let day = format!("2026-{:02}-{:02}", 1 + id / 28, 1 + id % 28);
    let readings: Vec<Value> = times.iter().map(|time| json!(["MemoryUsed", mb, format!("{day} {time}")])).collect();
    json!({
        "JobID": id, "JobGroup": "42", "Status": "Done", "MinorStatus": "Execution Complete", "MaxRAM": "4000",
        "StartExecTime": format!("{day} 10:00:00"), "EndExecTime": format!("{day} 11:10:00"), "HeartBeatData": readings,
    })
}

#[test]
fn diracs_memory_is_lowered_only_on_readings_that_cover_the_run() {
    let first_rung = |times: &[&str]| {
        let jobs: Vec<Value> = (0..250).map(|id| dirac_job(id, 120.0, times)).collect();
        advise(&jobs)["memory"]["ladder_mb"][0].as_i64()
    };
    for times in [&["10:00:06"][..], &["10:00:06", "10:30:06"]] {
        assert!(first_rung(times).is_none_or(|mb| mb >= 4000), "{times:?}");
    }
    assert_eq!(first_rung(&["10:00:06", "10:30:06", "11:00:06"]), Some(150));
}

#[test]
fn a_dirac_job_that_fails_at_its_limit_was_killed_for_memory() {
    let failed = |mb: f64, status: &str| {
        let failure = json!({"Status": status, "MinorStatus": "Application Finished With Errors"});
        counts(&advise(&[with(&dirac_job(1, mb, &["10:30:06"]), failure)]))
    };
    assert_eq!(failed(3900.0, "Failed"), json!([0, 0, 1, 0]));
    assert_eq!([failed(1200.0, "Failed"), failed(3900.0, "Killed")], [json!([0, 1, 0, 0]), json!([0, 1, 0, 0])]);
}

#[test]
fn diracs_ram_is_in_gb_only_where_it_cannot_be_mb() {
    let requested =
        |mb: f64, ram: Value| advise(&[with(&dirac_job(1, mb, &["10:30:06"]), ram)])["requested"]["memory_mb"].clone();
    assert_eq!(requested(60.0, json!({"MaxRAM": "100"})), 100);
    assert_eq!(requested(20.0, json!({"MaxRAM": 40, "MinRAM": 40})), 40);
    assert_eq!(requested(60.0, json!({"MaxRAM": "4"})), 4000);
    assert_eq!(requested(30_000.0, json!({"MaxRAM": "64"})), 64_000);
}
