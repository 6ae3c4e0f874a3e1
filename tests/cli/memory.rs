//! The default policy's memory.

use serde_json::{Value, json};

use crate::harness::*;

fn kills(first: i64, count: i64, allowed_mb: i64) -> Vec<Value> {
    let changes = json!({"JobStatus": 3, "ExitCode": null, "RemoveReason": "Removed due to memory use", "RequestMemory": allowed_mb, "JobSizerOriginalRequestMemory": 2000});
    all_with(&series(first, count, 600, allowed_mb - 100), changes)
}

#[test]
fn the_baseline_gets_its_peak_and_five_percent() {
    let expected = json!({"request_mb": 4200, "padding_mb": 200, "at_cores": 4, "per_core_mb": 1200, "per_core_measured": false, "ladder_mb": [4050, 8000]});
    assert_eq!(advise(&baseline())["memory"], expected);
}

#[test]
fn a_ladder_comes_long_before_a_single_request() {
    let update = advise(&series(0, 10, 600, 1000));
    // Padded by 1% + 50%/10, then doubled, and then the request: three starts at most.
    assert_eq!((request_mb(&update), &update["memory"]["ladder_mb"]), (None, &json!([1100, 2200, 8000])));
    let together: Vec<Value> = (0..500).map(|id| ad(id, 0, 600 + id, 1000)).collect();
    assert_eq!(request_mb(&advise(&together)), None, "none is settled");
}

#[test]
fn padding_alone_never_lifts_a_request() {
    assert_eq!(request_mb(&advise(&all_with(&baseline(), json!({"RequestMemory": 4010})))), Some(4010));
    assert_eq!(request_mb(&advise(&all_with(&baseline(), json!({"RequestMemory": 3900})))), Some(4200));
}

#[test]
fn one_wild_peak_does_not_raise_a_whole_task() {
    assert_eq!(
        request_mb(&advise(&baseline_and(extras(1, 6600, json!({"ResidentSetSize_RAW": 90_000 * 1024}))))),
        Some(8000)
    );
}

#[test]
fn any_number_of_kills_at_one_request_is_one_step_up() {
    for count in [30, 1000] {
        let update = advise(&kills(0, count, 2000));
        assert_eq!((request_mb(&update), &update["memory"]["ladder_mb"][0]), (Some(3000), &json!(3000)));
    }
}

#[test]
fn raises_settle_at_the_limit_and_say_so() {
    let (mut jobs, mut requests_mb, mut update) = (Vec::new(), vec![2000], Value::Null);
    for round in 0..50 {
        jobs.extend(kills(round * 10, 10, *requests_mb.last().unwrap()));
        update = advise_with(&jobs, &["policy.max_memory_mb=8000"]);
        requests_mb.push(request_mb(&update).unwrap());
    }
    requests_mb.dedup();
    assert_eq!(requests_mb, [2000, 3000, 4500, 6750, 8000]);
    assert!(update["memory"]["ladder_mb"].as_array().unwrap().iter().all(|rung| rung.as_i64() <= Some(8000)));
    assert!(reason(&update, "memory").contains("limit of 8000 MB"));
}

#[test]
fn kills_under_our_own_advice_raise_it_but_not_past_the_request() {
    let killed = all_with(&kills(200, 3, 6000), json!({"JobSizerOriginalRequestMemory": 8000}));
    assert_eq!(request_mb(&advise(&baseline_and(killed))), Some(8000));
}
