//! The published rules, against what their own code computes.

use serde_json::{Value, json};

use crate::harness::*;

fn cases(rule: &str) -> Vec<(Value, Value)> {
    let vectors: Value = serde_json::from_str(include_str!("../samples/rule-vectors.json")).unwrap();
    vectors[rule]["cases"].as_array().unwrap().iter().map(|case| (case["in"].clone(), case["out"].clone())).collect()
}

fn jobs(first: i64, count: &Value, changes: Value) -> Vec<Value> {
    all_with(&series(first, count.as_i64().unwrap(), 600, 100), changes)
}

#[test]
fn unified_resizes() {
    for (given, expected) in cases("unified_auto_resize") {
        let job = jobs(0, &json!(1), json!({"RequestCpus": given["cores"], "RequestMemory": given["memory_mb"]}));
        let update = advise_with(&job, &["policy.name=unified"]);
        let found = [&update["cores"]["min"], &update["cores"]["max"], &update["memory"]["per_core_mb"]];
        assert_eq!(found, [&expected["minCores"], &expected["maxCores"], &expected["memoryPerThread"]], "{given}");
    }
}

#[test]
fn unified_tunes_memory_and_its_slope() {
    for (given, expected) in cases("unified_memory_tuning") {
        let groups = given["successful_jobs"].as_array().unwrap().iter().zip(0..).flat_map(|(group, index)| {
            let changes = json!({"OriginalCpus": given["original_cores"], "CpusProvisioned": group["cores"], "MemoryUsage": group["memory_usage_mb"], "RequestMemory": null});
            jobs(index * 500, &group["count"], changes)
        });
        let memory = advise_with(&groups.collect::<Vec<_>>(), &["policy.name=unified"])["memory"].clone();
        assert_eq!(
            [&memory["request_mb"], &memory["per_core_mb"]],
            [&expected["OriginalMemory"], &expected["ExtraMemory"]],
            "{given}"
        );
    }
}

#[test]
fn unified_tunes_time_from_failed_jobs_too() {
    for (given, expected) in cases("unified_time_tuning") {
        let (cores, count) = (given["original_cores"].as_i64().unwrap(), given["jobs"].as_i64().unwrap());
        let lasting = |name: &str| json!({"RequestCpus": cores, "ExitCode": 1, "LastRemoteWallClockTime": given[name].as_f64().unwrap() * 3600.0 / cores as f64});
        let slowest = jobs(0, &json!(count / 30), lasting("p99_committed_core_hr"));
        let all = [slowest, jobs(count, &json!(count - count / 30), lasting("p95_committed_core_hr"))].concat();
        let found = minutes(&advise_with(&all, &["policy.name=unified"])).map(|minutes| minutes * cores);
        assert_eq!(found, expected["EstimatedSingleCoreMins"].as_i64(), "{given}");
    }
}

#[test]
fn crab_takes_the_p95_up_to_the_users_limit() {
    for (given, expected) in cases("crab_time_tuner_wiki") {
        let changes = json!({"LastRemoteWallClockTime": given["p95_hours"].as_f64().unwrap() * 3600.0, "MaxWallTimeMins": given["user_mins"]});
        let update = advise_with(&jobs(0, &given["finished_jobs"], changes), &["policy.name=crab"]);
        assert_eq!(
            minutes(&update),
            expected["estimate_mins"].as_f64().map(|minutes| minutes.ceil() as i64),
            "{given}"
        );
    }
    let ramp: Vec<Value> = (1..=100).map(|id| ad(id, 0, id * 60, 100)).collect();
    assert_eq!(minutes(&advise_with(&ramp, &["policy.name=crab"])), Some(95));
}

#[test]
fn pdmv_chooses_threads_and_memory() {
    for (given, expected) in cases("pdmv_thread_choice") {
        let runs = given["cpu_efficiency_by_threads"].as_object().unwrap().iter().map(|(threads, efficiency)| {
            let threads: i64 = threads.parse().unwrap();
            with(&ad(threads, 0, 1000, 100), json!({"RequestCpus": threads, "RemoteUserCpu": 1000.0 * threads as f64 * efficiency.as_f64().unwrap()}))
        });
        // No job record holds the filter efficiency. For a tiny one, PdmV's threshold is the best less 0.05.
        let threshold =
            if given["filter_efficiency"] == 1 { "policy.min_efficiency=0.7" } else { "policy.min_efficiency=0.93" };
        assert_eq!(
            advise_with(&runs.collect::<Vec<_>>(), &["policy.name=pdmv", threshold])["cores"]["max"],
            expected["threads_2025"],
            "{given}"
        );
    }
    for (given, expected) in cases("pdmv_memory_margin") {
        let update = advise_with(&series(0, 1, 600, given["peak_rss_mb"].as_i64().unwrap()), &["policy.name=pdmv"]);
        assert_eq!(request_mb(&update), expected["memory_mb"].as_i64(), "{given}");
    }
}

#[test]
fn wmagent_allows_half_to_all_of_the_cores() {
    for (cores, min) in [(1, 1), (4, 2), (5, 3), (8, 4)] {
        let update = advise_with(&jobs(0, &json!(1), json!({"RequestCpus": cores})), &["policy.name=wmagent"]);
        assert_eq!(
            json!([update["cores"]["min"], update["cores"]["max"], update["memory"]["per_core_mb"]]),
            json!([min, cores, 500])
        );
    }
}

#[test]
fn tovar_and_the_plain_ladder_pick_their_first_attempts() {
    // Waste: 100 x 75 + 1000 x 72 hours exceeds 1000 x 75. Throughput: 308 / 147 exceeds 38 / 75.
    let jobs = [series(0, 30, 360, 90), series(30, 8, 32_400, 990)].concat();
    let ladder = |policy: &str| advise_with(&jobs, &[policy])["memory"]["ladder_mb"].clone();
    assert_eq!(ladder("policy.name=tovar"), json!([1000]));
    assert_eq!(ladder("policy.name=tovar-throughput"), json!([100, 1000]));
    assert_eq!(ladder("policy.name=ladder"), json!([280, 780, 1280, 1780]));
}

#[test]
fn the_spiders_exit_codes_mean_what_the_raw_ad_means() {
    for (given, expected) in cases("spider_exit_code") {
        let task = if given["CMS_Type"] == "Analysis" { "CRAB_Workflow" } else { "WMAgent_SubTaskName" };
        let raw = with(&with(&ad(1, 0, 600, 100), json!({task: "t", "ExitCode": null})), given);
        let document = with(&with(&raw, json!({"MemoryMB": 100})), expected.clone());
        let counts = advise(&[document])["jobs"].clone();
        assert_eq!((&counts, counts["succeeded"] == 1), (&advise(&[raw])["jobs"], expected["JobFailed"] == 0));
    }
}
