//! A job reads the same in the queue as in the history.

use super::*;
use crate::records::submission::Submission;

fn expression(text: &str) -> Value {
    format!("/Expr({text})/").into()
}

/// The job before its first run, with only the attributes that are asked of `condor_q`.
fn queued(changes: Value) -> Submission {
    let changes = [json!({"ClusterId": 7, "ProcId": 0, "JobUniverse": 5, "ShouldTransferFiles": "YES"}), changes];
    let reader = Reader::new(&RecordsConfig::default(), None).unwrap();
    let mut waiting = ad(&[&changes[..], &[json!({"JobStatus": 1, "NumJobStarts": 0})]].concat());
    waiting.as_object_mut().unwrap().retain(|name, _| reader.queued_job_attributes().any(|wanted| wanted == name));
    let job = reader.queued_job(&waiting.to_string()).unwrap();

    // What a run adds must not change it. Only a request that is unknown gives way to the slot's size.
    let after_run = [&changes[..], &[json!({"MemoryUsage": 1500, "MemoryProvisioned": null})]].concat();
    observe(&after_run);
    let read = |ad: &crate::records::record::Record| reader.submission_of(ad, u32::MAX.into());
    let ended = reader.parse_json(ad(&after_run).to_string().as_bytes(), read).unwrap().unwrap();
    assert_eq!(Submission { job_id: job.job_id.clone(), status: job.status, run: None, ..ended }, job);
    job
}

#[test]
fn a_request_that_is_an_expression_is_what_it_came_to_before_the_first_run() {
    let memory_mb = |text| queued(json!({"RequestMemory": expression(text), "RequestCpus": 4})).requested.memory_mb;
    assert_eq!(memory_mb("ifThenElse(MemoryUsage =?= undefined, 1024, max({1024, 2 * MemoryUsage}))"), Some(1024));
    assert_eq!(memory_mb("500 * RequestCpus * (NumJobStarts + 1)"), Some(2000));
    for unknown in
        ["MemoryUsage ?: (ImageSize + 1023) / 1024", "OwnSize ?: 100", "TARGET.Memory", "1 +", "-5", "time()"]
    {
        assert_eq!(memory_mb(unknown), None, "{unknown}");
    }
}

#[test]
fn an_edited_job_asks_for_what_it_was_submitted_with() {
    let job = queued(json!({
        "RequestMemory": 100, "JobSizerOriginalRequestMemory": expression("MemoryUsage ?: 512 * RequestCpus"),
        "RequestCpus": 1, "JobSizerOriginalRequestCpus": 2, "MaxRuntime": 60, "JobSizerOriginalMaxRuntime": 6000,
        "RequestDisk": 1024, "JobSizerOriginalRequestDisk": 4096,
    }));
    let asked = job.requested;
    assert_eq!(
        (asked.memory_mb, asked.cores, asked.wall_minutes, asked.disk_mb),
        (Some(1024), Some(2), Some(100), Some(4))
    );
}

#[test]
fn the_time_at_which_a_job_is_removed_is_its_request() {
    let job =
        queued(json!({"CRAB_ReqName": "t", "MaxWallTimeMins": 1250, "MaxWallTimeMinsRun": 1000, "CRAB_Retry": 1}));
    assert_eq!((job.requested.wall_minutes, job.is_retry), (Some(1000), true));
}

#[test]
fn anything_but_a_plain_no_opts_out() {
    let opts_out = |value: &Value| queued(json!({"JobSizerOptOut": value})).is_opted_out;
    assert!([json!(true), json!("please"), json!(2), expression("Owner == x")].iter().all(opts_out));
    assert!(![json!(false), json!("No"), json!(0), json!(null)].iter().any(opts_out));
}

#[test]
fn a_job_without_a_sandbox_works_in_place_unless_it_expects_to_run_again() {
    let in_place =
        |name: &str, value: Value| queued(json!({"ShouldTransferFiles": "IF_NEEDED", name: value})).works_in_place;
    assert!(in_place("JobMaxRetries", json!(0)) && in_place("ShouldTransferFiles", json!("NO")));
    assert!(!in_place("ShouldTransferFiles", json!("YES")) && !in_place("JobMaxRetries", json!(3)));
    assert!(!in_place("JobSizerRerunnable", json!(true)) && !in_place("TransformOnEvict", json!("RequestMemory")));
    let on_our_ladder = json!({
        "ShouldTransferFiles": "NO", "TransformOnEvict": "RequestMemory", "JobSizerApplied": "TransformOnEvict=RequestMemory",
    });
    assert!(queued(on_our_ladder).works_in_place);
}

#[test]
fn only_vanilla_jobs_in_batch_use_are_of_a_known_kind() {
    let others = [json!({"JobUniverse": 9}), json!({"JobUniverse": 11}), json!({"InteractiveJob": true})];
    assert!(queued(json!({})).is_known_kind && !others.into_iter().any(|job| queued(job).is_known_kind));
}

#[test]
fn scripts_of_one_interpreter_are_different_tasks_and_no_other_argument_is_sent() {
    let task = |changes| queued(changes).key;
    let big = json!({"Cmd": "/usr/bin/python3", "Arguments": "/home/ann/big.py --token hunter2"});
    assert_eq!(task(big.clone()).task(), "ann/-/python3 big.py");
    assert_eq!(task(json!({"Cmd": "/usr/bin/python3", "Args": "small.py 1"})).task(), "ann/-/python3 small.py");
    assert_eq!(task(json!({"Args": "small.py"})).task(), "ann/-/fit");
    assert_eq!(task(big.clone()).without_script(), Some(task(json!({"Cmd": "python3"}))));
    assert_eq!(task(json!({"Cmd": "my fit.py"})).without_script(), None);

    let reader = Reader::new(&RecordsConfig::default(), None).unwrap();
    let sent = reader.parse_json(ad(&[big]).to_string().as_bytes(), |ad| reader.project(ad)).unwrap();
    assert!(sent.contains("big.py") && !sent.contains("hunter2") && !sent.contains("/home"), "{sent}");
}
