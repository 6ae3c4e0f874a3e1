//! What each kind of reading may do to the advice, and what follows when edited jobs do worse.

use serde_json::{Value, json};

use crate::harness::*;

/// The jobs first ran with the agent's 100 MB, and then as submitted.
fn rerun_as_submitted(jobs: &[Value]) -> Vec<Value> {
    all_with(jobs, json!({"NumJobStarts": 2, "JobSizerRescuedMemory": 100}))
}

#[test]
fn jobs_that_fail_under_our_value_end_the_advice_and_the_borrowing() {
    let ours =
        json!({"ExitCode": 1, "RequestMemory": 100, "JobSizerOriginalRequestMemory": 8000, "JobSizerRevision": "1"});
    let history = [series(0, 6, 600, 40), all_with(&series(6, 9, 600, 30), ours)].concat();
    let update = advise(&history);
    assert_eq!(json!([update["memory"], update["withheld"]["memory"]]), json!([null, "worse_when_edited"]));

    let other_task = all_with(&series(100, 300, 600, 40), json!({"Cmd": "/bin/other"}));
    assert_eq!(decision(&[history, other_task, series(500, 1, 600, 40)].concat(), &[]), (None, vec![]));
}

#[test]
fn a_job_that_succeeds_only_as_submitted_needed_more_than_our_value() {
    let first_mb =
        |reruns: &[Value]| advise(&[&series(0, 6, 600, 40), reruns].concat())["memory"]["ladder_mb"][0].clone();
    let reruns = rerun_as_submitted(&series(6, 2, 600, 40));
    assert!(first_mb(&reruns).as_i64() >= Some(150));
    assert_eq!(first_mb(&all_with(&reruns, json!({"ExitCode": 1}))), first_mb(&[]), "they failed both ways");
}

#[test]
fn efficient_jobs_keep_more_cores_than_the_cap() {
    let wide = all_with(&series(0, 50, 3600, 500), json!({"RequestCpus": 64, "RemoteUserCpu": 0.97 * 64.0 * 3600.0}));
    assert_eq!(advise(&wide)["cores"]["max"], 64);
    assert_eq!(advise_with(&wide, &["policy.efficiencies=[[1, 1.0], [64, 0.97]]"])["cores"]["max"], 64);
}

#[test]
fn a_rule_of_thumb_for_more_cores_raises_no_request() {
    let on_one = all_with(&series(0, 3, 600, 34), json!({"RequestCpus": 1, "RequestMemory": 1000}));
    let on_eight = all_with(
        &series(300, 30, 600, 34),
        json!({"RequestCpus": 8, "RequestMemory": 1000, "ResidentSetSize_RAW": null}),
    );
    let failed_wide =
        all_with(&series(330, 10, 600, 900), json!({"RequestCpus": 2, "RequestMemory": 1000, "ExitCode": 1}));
    let few_wide = all_with(&series(340, 5, 600, 34), json!({"RequestCpus": 8, "RequestMemory": 1000}));
    let update = advise(&[on_one, on_eight, failed_wide, few_wide].concat());
    assert_eq!(json!([update["requested"]["cores"], update["memory"]["per_core_measured"]]), json!([8, false]));
    assert!(request_mb(&update).is_none_or(|mb| mb <= 1000), "{update}");
}
