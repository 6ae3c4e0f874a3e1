//! Advice that is too small, or too large, costs no job its life.

use std::net::TcpListener;

use super::*;

const OVER_100_MB: &str = "request_memory = 2000\narguments = 200 6";

#[test]
fn with_kafka_down_only_jobs_that_were_held_under_our_value_are_released() {
    let pool = Pool::start(&format!("{ENFORCE_MEMORY}\n{NO_RELEASE_BY_ITSELF}"), &[]);
    let submit = |more: &str| pool.submit(&format!("{OVER_100_MB}\n{WAIT}\n{more}"), 1);
    let rescued = ["", "periodic_release = HoldReasonCode == 12"].map(submit);
    let too_large = submit("request_memory = 140\narguments = 300 6");
    let no_output = submit("arguments = 1 0\nshould_transfer_files = yes\ntransfer_output_files = missing");
    let by_person = submit("");
    pool.write_updates(&[update(&pool.plain_key("-"), json!({"memory": {"request_mb": 100}}))]);
    pool.jobsizer(&[&EDIT[..], &[MEMORY, NO_CLIMB]].concat());
    pool.tool("condor_hold", &[&by_person, "-reason", "memory usage exceeded request_memory"]);

    let silent_broker = TcpListener::bind("127.0.0.1:0").unwrap();
    let brokers = silent_broker.local_addr().unwrap().to_string();
    let mut agent = pool.start_agent(&["--brokers", &brokers, MEMORY, "--set=apply.interval=1h"]);
    agent.wait_for_metric("jobsizer_agent_sweeps_total", 1.0);
    pool.start_waiting_jobs();

    for cluster in &rescued {
        let ended = "JobStatus ExitCode NumJobStarts<=3 RequestMemory JobSizerRescuedMemory";
        assert_eq!(pool.history(cluster, ended), "4 0 true 2000 100");
    }
    assert!(pool.history(&rescued[0], "JobSizerNote").starts_with("jobsizer had lowered memory to 100 MB"));
    pool.wait_for(&too_large, "JobStatus NumHolds RequestMemory", "5 2 140");
    agent.wait_for_metric("jobsizer_agent_rescues_total{resource=\"memory\"}", 4.0);
    pool.wait_for(&no_output, "JobStatus NumHolds", "5 2");
    agent.stop();

    pool.jobsizer(&["apply", "--undo"]);
    let held = [&too_large, &no_output, &by_person].map(|cluster| pool.show(cluster, "JobStatus NumHolds"));
    assert_eq!(held, ["5 2", "5 2", "5 1"]);
}

#[test]
fn an_undo_rescues_too_and_a_few_rescues_stop_the_lowering() {
    let pool = Pool::start(&format!("{ENFORCE_MEMORY}\n{NO_RELEASE_BY_ITSELF}"), &[]);
    let first = pool.submit(&format!("{OVER_100_MB}\n{WAIT}"), 3);
    pool.write_updates(&[update(&pool.plain_key("-"), json!({"memory": {"request_mb": 100}}))]);
    pool.edit_and_start(&[MEMORY, NO_CLIMB]);
    pool.wait_for(&first, "JobStatus", "5\n5\n5");
    pool.tool("condor_qedit", &[&first, "Go", "false"]);
    assert!(pool.jobsizer(&["apply", "--undo"]).contains(": rescue 3 jobs (100 MB was too little)"));
    assert_eq!(pool.show(&first, "JobStatus RequestMemory"), ["1 2000"; 3].join("\n"));

    let later = pool.submit(&format!("{OVER_100_MB}\n{WAIT}"), 1);
    assert!(pool.edit_and_start(&[MEMORY]).contains("1 job: not lowered until newer advice comes"));
    assert_eq!(pool.history(&later, ENDED), "4 0 1");
    assert_eq!(pool.history(&format!("{first}.2"), ENDED), "4 0 2");
}

#[test]
fn a_ladder_costs_two_starts_at_most_and_none_where_a_policy_would_mind() {
    let pool = Pool::start(ENFORCE_MEMORY, &[]);
    let climber = pool.submit(&format!("request_memory = 2000\narguments = 530 6\nmax_retries = 2\n{WAIT}"), 1);
    let policies = [
        "periodic_remove = NumJobMatches > 1",
        "periodic_remove = JobStatus == 1 && RemoteWallClockTime > 0",
        "periodic_remove = JobStatus == 1 && time() - JobCurrentStartDate > 0",
        "periodic_remove = NumVacatesByReason.StartdHeldJob > 0",
        "requirements = MY.Go && NumJobStarts == 0",
    ];
    let others = policies.map(|policy| pool.submit(&format!("{OVER_100_MB}\n{WAIT}\n{policy}"), 1));
    let memory = json!({"memory": {"request_mb": 100, "ladder_mb": [100, 200, 300, 400, 500]}});
    pool.write_updates(&[update(&pool.plain_key("-"), memory)]);
    let output = pool.edit_and_start(&ALL_SWITCHES);
    assert!(output.contains("5 jobs: no limit is lowered: the job's own policy"), "{output}");

    assert_eq!(pool.history(&climber, ENDED), "4 0 3");
    for (cluster, policy) in others.iter().zip(policies) {
        assert_eq!(pool.history(cluster, ENDED), "4 0 1", "{policy}");
    }
}

#[test]
fn nothing_is_asked_for_that_no_slot_can_give() {
    let pool = Pool::start(ENFORCE_MEMORY, &[("POOL_MEMORY_MB", "8192")]);
    let submit = |name: &str| pool.submit(&format!("batch_name = {name}\nrequest_memory = 6000\n{WAIT}"), 1);
    let [raised, climbed] = ["raised", "climbed"].map(submit);
    pool.write_updates(&[
        update(&pool.plain_key("raised"), json!({"memory": {"request_mb": 9000}})),
        update(&pool.plain_key("climbed"), json!({"memory": {"ladder_mb": [5000, 9000]}})),
    ]);

    // While larger pilots were expected, a job climbed to a rung that they alone could give.
    pool.jobsizer(&[&EDIT[..], &ALL_SWITCHES, &["--set=apply.largest_slot_memory_mb=16000"]].concat());
    assert_eq!(pool.show(&raised, "RequestMemory"), "9000");
    pool.tool("condor_qedit", &[&climbed, "RequestMemory=9000", "JobSizerClimbedTo=9000", "NumJobStarts=1"]);
    pool.jobsizer(&["apply", "--undo"]);
    assert_eq!(pool.show(&climbed, "RequestMemory"), "8192");

    let output = pool.edit_and_start(&ALL_SWITCHES);
    assert!(output.contains("raised/job: 1 job: warning: the advice is more than any slot"), "{output}");
    for cluster in [raised, climbed] {
        assert_eq!(pool.history(&cluster, "JobStatus ExitCode MemoryProvisioned"), "4 0 8192");
    }
}

#[test]
fn the_schedds_rounding_is_no_users_edit() {
    let pool = Pool::start(&format!("{ENFORCE_MEMORY}\nSCHEDD_ROUND_ATTR_RequestMemory = 25%"), &[]);
    let waiting = [4000, 3900].map(|mb| pool.submit(&format!("batch_name = single\nrequest_memory = {mb}\n{IDLE}"), 1));
    let submitted = pool.requests();
    let climber = pool.submit(&format!("{OVER_100_MB}\n{WAIT}"), 1);
    pool.write_updates(&[
        update(&pool.plain_key("single"), json!({"memory": {"request_mb": 110}})),
        update(&pool.plain_key("-"), json!({"memory": {"ladder_mb": [110, 410]}})),
    ]);
    pool.edit_and_start(&ALL_SWITCHES);
    assert_eq!(waiting.map(|cluster| pool.show(&cluster, "RequestMemory")), ["110"; 2]);
    eventually("the climber to end", || {
        let output = pool.jobsizer(&[&EDIT[..], &ALL_SWITCHES].concat());
        assert_eq!(output, "");
        Some(pool.show(&climber, "JobStatus")).filter(|status| !status.is_empty()).map_or(Ok(()), Err)
    });
    assert_eq!(pool.history(&climber, &format!("{ENDED} RequestMemory")), "4 0 2 410");
    pool.jobsizer(&["apply", "--undo"]);
    assert_eq!(pool.requests(), submitted);
}
