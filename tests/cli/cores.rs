//! The default policy's core range.

use serde_json::{Value, json};

use crate::harness::*;

fn burning(cores: i64, cores_burnt: f64) -> Vec<Value> {
    all_with(&series(0, 50, 1000, 100), json!({"RequestCpus": cores, "RemoteUserCpu": 1000.0 * cores_burnt}))
}

fn range(update: &Value) -> Option<(i64, i64)> {
    update["cores"]["min"].as_i64().zip(update["cores"]["max"].as_i64())
}

#[test]
fn the_range_keeps_the_efficiency_within_the_caps() {
    // 80% on 4 cores is f = 1/12, which gives 70.6% on 6 cores and 66.7% on 7.
    assert_eq!(advise(&baseline())["cores"], json!({"min": 2, "max": 6, "serial_fraction": 0.083}));
    let cases = [
        (4, 4.0, Some((2, 8))),
        (12, 11.9, Some((6, 15))),
        (8, 1.6, Some((1, 1))),
        (4, 0.9, Some((1, 1))),
        (4, 0.3, None),
        (512, 500.0, None),
    ];
    for (cores, burnt, expected) in cases {
        assert_eq!(range(&advise(&burning(cores, burnt))), expected, "{burnt} of {cores}");
    }
}

#[test]
fn jobs_that_burn_more_than_they_asked_for_get_a_higher_minimum() {
    assert_eq!([3.5, 1.01, 19.5].map(|burnt| range(&advise(&burning(1, burnt)))), [Some((4, 4)), None, Some((20, 20))]);
}

#[test]
fn the_kill_limit_comes_before_efficiency() {
    // f = 1/3: 120 min on 4 cores are 133 on 3, though 2 cores are the most that are efficient.
    let jobs = all_with(&series(0, 50, 7200, 100), json!({"RemoteUserCpu": 14_400, "MaxWallTimeMins": 125}));
    assert_eq!(range(&advise(&jobs)), Some((2, 2)));
    assert_eq!(range(&advise(&all_with(&jobs, json!({"CRAB_ReqName": "t"})))), Some((4, 4)));
}

#[test]
fn a_validation_takes_precedence_and_the_range_on_the_job_does_not() {
    let jobs = all_with(&baseline(), json!({"WMAgent_SubTaskName": "/r/GenSim", "MinCores": 2.0, "MaxCores": 4}));
    let with_override =
        |keys: &str| range(&advise_with(&jobs, &[&format!("policy.override=[{{ task = '*/GenSim', {keys} }}]")]));
    assert_eq!(range(&advise(&jobs)), Some((2, 6)));
    assert_eq!(with_override("core_range = [3, 20]"), Some((3, 20)));
    assert_eq!(with_override("efficiencies = [[1, 0.98], [4, 0.9], [8, 0.75], [16, 0.5]]"), Some((2, 8)));
}

#[test]
fn time_and_memory_are_restated_for_the_requested_cores() {
    // f = 0.1 and 1,000 min of work: 550, 325 and 212.5 min. Memory is 2,000 MB and 500 a core.
    let job = |id: i64| {
        let (cores, wall_s) = [(2, 33_000), (4, 19_500), (8, 12_750)][id as usize % 3];
        let changes =
            json!({"RequestCpus": "/Expr(x)/", "OriginalCpus": 4, "CpusProvisioned": cores, "RemoteUserCpu": 60_000});
        with(&ad(id, id * 3000, wall_s, 2000 + 500 * cores), changes)
    };
    let update = advise(&(0..300).map(job).collect::<Vec<_>>());
    assert_eq!(
        (minutes(&update), request_mb(&update), &update["memory"]["per_core_mb"]),
        (Some(345), Some(4200), &json!(500))
    );
    assert_eq!(update["cores"]["serial_fraction"], 0.1);
}
