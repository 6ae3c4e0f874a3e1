//! What `report` says that the edits gained and cost.

use serde_json::{Value, json};

use crate::harness::*;

fn report(records: &[Value]) -> Value {
    let [report] = run(&["report", "-", "--json"], json_lines(records)).lines().try_into().unwrap();
    report
}

fn account(totals: &Value) -> Value {
    json!([totals["edited"], totals["memory_freed_gb_hours"], totals["starts_lost"], totals["core_hours_lost"]])
}

fn lowered_to(mb: u32, slot_mb: u32) -> Value {
    json!({"RequestMemory": mb, "JobSizerOriginalRequestMemory": 4096, "MemoryProvisioned": slot_mb})
}

fn killed_for_memory() -> Value {
    json!({"JobStatus": 3, "ExitCode": null, "LastJobStatus": 5, "LastHoldReasonCode": 34, "LastHoldReasonSubCode": 102})
}

#[test]
fn memory_is_freed_only_if_the_slot_was_smaller() {
    let jobs = [
        all_with(&series(0, 100, 3600, 512), lowered_to(1000, 1024)),
        all_with(&series(100, 100, 3600, 512), lowered_to(1000, 4096)),
    ];
    let report = report(&jobs.concat());
    assert_eq!(account(&report["total"]), json!([200, 300.0, 0, 0.0]));
    assert_eq!(account(&report["rows"][0]), account(&report["total"]));
    // What was not freed is still unused: 100 x 0.5 and 100 x 3.5.
    assert_eq!(report["total"]["memory_unused_gb_hours"], 400.0);
}

#[test]
fn kills_under_our_own_value_are_ours_and_do_not_double_the_request() {
    let text_with = |request: Value| {
        let killed = all_with(&all_with(&series(0, 28, 900, 110), killed_for_memory()), request);
        run(&["report", "-"], json_lines(&killed)).stdout
    };
    let ours = text_with(lowered_to(100, 128));
    assert!(!ours.contains("8,192") && !ours.contains("twice"), "{ours}");
    for phrase in [
        "That took 0.88 GB-hours more memory than it freed",
        "cost 28 starts and 28 core-hours",
        "0 rescued from a hold",
        "28 jobs were killed for memory, 28 of them at a limit that jobsizer had set.",
    ] {
        assert!(ours.contains(phrase), "{phrase}: {ours}");
    }
    let (opening, _) = ours.split_once("28 jobs ran for").unwrap();
    assert!(opening.contains("htcondor/user1/-/payload"), "{opening}");
    let own = text_with(json!({"RequestMemory": 100}));
    assert!(own.contains("(up from 100)") && !own.contains("jobsizer had set"), "{own}");
}

#[test]
fn a_start_that_was_lost_on_trial_costs_its_slot_and_its_cores() {
    let rerun = json!({
        "JobSizerMemory": 1000, "JobSizerApplied": "RequestMemory=x", "NumJobStarts": 2, "NumJobCompletions": 2,
        "RemoteWallClockTime": 5400,
    });
    let report = report(&[with(&with(&ad(1, 0, 3600, 3000), lowered_to(4096, 4096)), rerun)]);
    assert_eq!(account(&report["total"]), json!([1, -0.5, 1, 2.0]));
    assert_eq!((&report["total"]["edited_rerun"], &report["harmed_tasks"][0]["harmed"]), (&json!(1), &json!(1)));
}

#[test]
fn a_job_that_is_held_at_our_limit_and_then_removed_is_harmed_once() {
    let job = with(&ad(1, 0, 900, 110), lowered_to(100, 128));
    let held = with(&job, json!({"JobStatus": 5, "ExitCode": null, "HoldReasonCode": 34, "HoldReasonSubCode": 102}));
    let removed = with(&job, killed_for_memory());
    let counts = |records: &[Value]| {
        let total = &report(records)["total"];
        json!([total["harmed"], total["edited_held"], total["edited_killed"]])
    };
    assert_eq!(counts(&[held.clone(), held.clone()]), json!([1, 1, 0]));
    assert_eq!(counts(&[held.clone(), removed.clone()]), json!([1, 0, 1]));
    assert_eq!(counts(&[removed, held]), json!([1, 0, 1]));
}
