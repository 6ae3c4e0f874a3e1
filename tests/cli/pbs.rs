//! The accounting logs of PBS Pro and Torque.

use serde_json::{Value, json};

use crate::generated::total_of;
use crate::harness::*;

const PRO: &str = include_str!("../samples/pbs/pro.log");
const TORQUE: &str = include_str!("../samples/pbs/torque.log");

/// For each task: its name; its successes, failures and kills for memory and time; its request; its largest success.
fn tasks(log: &str) -> Value {
    let task = |update: &Value| {
        json!([
            format!("{}/{}", update["system"].as_str().unwrap(), update["task"].as_str().unwrap()),
            (["succeeded", "failed", "memory_killed", "time_killed"].map(|name| &update["jobs"][name])),
            (["wall_minutes", "cores", "memory_mb"].map(|name| &update["requested"][name])),
            (["wall_s", "memory_mb"].map(|name| &update["percentiles"][name]["max"])),
        ])
    };
    run(&["advise", "-", "--json"], log).lines().iter().map(task).collect()
}

#[test]
fn pbs_pros_log_gives_requests_use_and_kills() {
    let expected = json!([
        ["pbs/u1/fit", [2, 0, 0, 0], [2880, 4, 10_240], [3600, 1500]],
        ["pbs/u1/flow", [1, 0, 0, 0], [720, 32, 65_536], [3600, 20_480]],
        ["pbs/u2/scan", [0, 1, 1, 1], [60, 1, 2048], [null, null]],
    ]);
    assert_eq!(tasks(PRO), expected);
    assert_eq!(tasks(&PRO.repeat(2).replace('\n', "\r\n")), expected);

    // The run that was requeued takes its 20 minutes on 4 cores, and is no job.
    let total = total_of(PRO);
    assert_eq!((&total["jobs"], total["core_hours"].as_f64().map(f64::round)), (&json!(6), Some(42.0)));
    let by_group = run(&["report", "-", "--by=group", "--json"], PRO).lines().remove(0);
    let mut groups: Vec<&str> =
        by_group["rows"].as_array().unwrap().iter().map(|row| row["name"].as_str().unwrap()).collect();
    groups.sort_unstable();
    assert_eq!(groups, ["staff", "stars", "wave lab"]);
}

#[test]
fn torques_log_has_other_codes_units_and_kinds_of_memory() {
    let expected = json!([
        ["pbs/u1/fit", [2, 0, 0, 0], [2880, 4, 10_240], [3600, 1500]],
        ["pbs/u2/scan", [1, 0, 1, 2], [60, 1, 2048], [600, 1000]],
    ]);
    assert_eq!(tasks(TORQUE), expected);
}

#[test]
fn a_bad_line_of_a_log_loses_nothing_else() {
    let cut = &PRO.lines().nth(3).unwrap()[..330];
    let result = run(&["advise", "-"], format!("accounting of March\n{cut}\n{TORQUE}"));
    assert!(result.stderr.contains("9 records read: 6 used, 0 repeated, 1 skipped, 2 rejected"), "{}", result.stderr);
}

#[test]
fn a_log_goes_through_kafka_unchanged() {
    let arguments = ["--json", "pbs/torque.log", "--set=window.max_age=36500d", "--set=policy.min_jobs=1"];
    let [direct, sent] = ["advise", "demo"].map(|command| run(&[&[command], &arguments[..]].concat(), "").lines());
    let jobs = |updates: &[Value]| updates.iter().find(|update| update["task"] == "u2/scan").unwrap()["jobs"].clone();
    assert_eq!(jobs(&sent), jobs(&direct));
}
