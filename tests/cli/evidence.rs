//! What jobs that did not succeed say about their task, and which jobs are a fair sample.

use serde_json::{Value, json};

use crate::harness::*;

fn first_rung_mb(update: &Value) -> Option<i64> {
    update["memory"]["ladder_mb"][0].as_i64()
}

#[test]
fn failures_and_running_jobs_within_what_successes_use_change_nothing() {
    let others = extras(60, 6600, json!({}));
    let held = json!({"JobStatus": 5, "ExitCode": null, "HoldReasonCode": 13, "ServerTime": EPOCH_S + 90_000});
    let running =
        series(300, 20, 600, 3900).into_iter().map(|job| with(&job, json!({"JobCurrentStartDate": EPOCH_S + 244_000})));
    let running = running.map(|job| snapshot(&job, 245_000)).collect();
    for others in [all_with(&others, json!({"ExitCode": 1})), all_with(&others, held), running] {
        assert_eq!(sizes(&advise(&baseline_and(others))), sizes(&advise(&baseline())));
    }
}

#[test]
fn a_failure_of_any_cause_needed_at_least_what_it_used() {
    let larger = advise(&baseline_and(extras(20, 6600, json!({"ExitCode": 137, "ResidentSetSize_RAW": 6000 * 1024}))));
    assert_eq!((request_mb(&larger), first_rung_mb(&larger)), (Some(6300), Some(6100)));
    let a_little_longer = advise(&baseline_and(extras(20, 9000, json!({"ExitCode": 1}))));
    assert!(minutes(&a_little_longer) >= Some(150));
    let far_longer = advise(&baseline_and(extras(20, 30_000, json!({"ExitCode": 1}))));
    assert!(minutes(&far_longer).is_none() && reason(&far_longer, "wall_time").contains("20 others"));
}

#[test]
fn running_siblings_that_use_more_memory_raise_it_to_the_top_of_their_bucket() {
    let running = (0..100).map(|id| snapshot(&ad(1000 + id, 240_000, 6000, 7000), 246_000));
    let update = advise(&baseline_and(running.collect()));
    assert!(first_rung_mb(&update) >= Some(7168) && request_mb(&update) >= Some(7168), "{update}");
}

#[test]
fn an_attempt_that_was_lost_counts_even_if_the_next_run_never_showed_that_peak() {
    let rescued = json!({"JobSizerRescuedMemory": 4200, "NumJobStarts": 2});
    assert_eq!(request_mb(&advise(&baseline_and(extras(3, 6600, rescued.clone())))), Some(6300));
    assert_eq!(advise(&baseline_and(extras(40, 6600, rescued)))["withheld"]["memory"], "worse_when_edited");
}

#[test]
fn a_kill_at_a_limit_that_no_record_names_needed_more_than_any_success() {
    let job = |id: i64, outcome: Value| {
        with(&json!({"task": "a", "job_id": id, "end_time": EPOCH_S + id * 600, "wall_s": 300}), outcome)
    };
    let successes: Vec<Value> =
        (0..400).map(|id| job(id, json!({"status": "COMPLETED", "peak_mem_mb": 1600 + id}))).collect();
    for last_sample_mb in [json!(null), json!(3)] {
        let kill = json!({"status": "OUT_OF_MEMORY", "peak_mem_mb": last_sample_mb});
        let kills = (0..40).map(|id| with(&job(id * 10, kill.clone()), json!({"job_id": 1000 + id})));
        let update = advise(&successes.iter().cloned().chain(kills).collect::<Vec<_>>());
        assert!(request_mb(&update) >= Some(3000), "{update}");
    }
}

#[test]
fn a_job_is_stuck_only_beside_successes_that_are_far_busier() {
    let killed = json!({"JobStatus": 3, "ExitCode": null, "RemoveReason": "wall clock limit", "RemoteUserCpu": 1440});
    let waiting = all_with(&baseline(), json!({"RemoteUserCpu": 130}));
    let update = advise(&[waiting, extras(30, 72_000, killed)].concat());
    assert_eq!((minutes(&update), &update["jobs"]["stuck"]), (None, &json!(0)));

    let hung = extras(30, 0, json!({"RemoteUserCpu": 600})).iter().map(|job| snapshot(job, 246_000)).collect();
    assert_eq!(minutes(&advise(&baseline_and(hung))), Some(125));
}

#[test]
fn a_few_stragglers_raise_the_estimate_and_do_not_withdraw_it() {
    let stragglers = (0..6).map(|id| snapshot(&ad(1000 + id, 232_000, 14_000, 3800), 246_000));
    let estimate = minutes(&advise(&baseline_and(stragglers.collect())));
    assert!(estimate.is_some_and(|minutes| (350..=390).contains(&minutes)), "{estimate:?}");
}

#[test]
fn a_few_records_from_a_fast_clock_or_a_whole_fast_schedd_settle_nothing() {
    let first_finishers: Vec<Value> = (0..300).map(|id| ad(id, 0, 200 + id, 1000)).collect();
    let ahead = |count| (0..count).map(|id| ad(1000 + id, 900, 400, 1000)).collect::<Vec<_>>();
    let on_another_schedd =
        |job: &Value| with(job, json!({"GlobalJobId": format!("fast{}", job["GlobalJobId"].as_str().unwrap())}));
    for ahead in [ahead(5), ahead(50).iter().map(on_another_schedd).collect()] {
        let update = advise(&[first_finishers.clone(), ahead].concat());
        assert_eq!((minutes(&update), request_mb(&update)), (None, None));
    }
}

#[test]
fn older_jobs_that_make_up_the_number_count_with_their_peaks() {
    let old = (0..600).map(|id| ad(20_000 + id, 36 * id, 18_000, 7000));
    let wave = (0..1000).map(|id| ad(id, 100_000, 60 + id % 480, 500));
    let update = advise_with(&old.chain(wave).collect::<Vec<_>>(), &["window.max_jobs=1000"]);
    assert_eq!(request_mb(&update), Some(7350));
}

#[test]
fn a_task_that_grows_gets_a_higher_first_attempt_after_a_few_jobs_however_long_its_past() {
    let grown = [series(0, 2000, 600, 60), series(2000, 12, 600, 600)].concat();
    assert_eq!(first_rung_mb(&advise(&grown)), Some(650));
}

#[test]
fn a_ladder_plans_to_lose_no_more_first_attempts_than_is_allowed() {
    let one_in_seven: Vec<Value> =
        (0..210).map(|id| ad(id, id * 1200, 600, if id % 7 == 0 { 4000 } else { 470 })).collect();
    assert_eq!(first_rung_mb(&advise(&one_in_seven)), Some(4050));
    assert_eq!(first_rung_mb(&advise_with(&one_in_seven, &["policy.max_retry_share=0.2"])), Some(500));
}

#[test]
fn disk_is_sized_as_memory_is_and_a_hold_for_it_is_a_kill_of_its_own() {
    let jobs = all_with(&baseline(), json!({"RequestDisk": 10_000 * 1024, "DiskUsage": 1000 * 1024}));
    let update = advise(&jobs);
    assert_eq!(json!([update["requested"]["disk_mb"], update["disk"]["request_mb"]]), json!([10_000, 1050]));

    let held = json!({
        "JobStatus": 5, "ExitCode": null, "HoldReasonCode": 21, "HoldReasonSubCode": 104,
        "RequestDisk": 10_000 * 1024, "DiskUsage": 10_001 * 1024,
    });
    let update = advise(&[jobs, extras(5, 600, held)].concat());
    assert_eq!(
        json!([update["disk"]["request_mb"], update["jobs"]["disk_killed"], request_mb(&update)]),
        json!([15_000, 5, 4200])
    );
}

#[test]
fn three_quick_jobs_are_no_shift_of_unit() {
    assert_eq!(advise(&[series(-3, 3, 20, 3800), baseline()].concat())["warnings"], json!([]));
}
