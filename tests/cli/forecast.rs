//! `backtest` on a pool.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use serde_json::{Value, json};

use crate::harness::*;

const SMALL_POOL: [&str; 6] = ["--machines", "1", "--machine-cores", "16", "--machine-memory-mb", "4096"];
const SLOT_AD: &str = r#"[{"PartitionableSlot": true, "TotalSlotCpus": 16, "TotalSlotMemory": 4096}]"#;

/// Jobs of ten minutes that ask for 1,024 MB and use 40. They were submitted at once, and ran four at a time.
fn queue(num_jobs: i64) -> Vec<Value> {
    let job = |id: i64| {
        json!({"task": "fit", "job_id": id, "submit_time": EPOCH_S, "end_time": EPOCH_S + 600 * (1 + id / 4), "wall_s": 600,
            "cores": 1, "peak_mem_mb": 40, "req_mem_mb": 1024, "req_wall_min": 1200})
    };
    (0..num_jobs).map(job).collect()
}

fn backtest(jobs: &[Value], flags: &[&str]) -> Run {
    run(&[&["backtest", "-", "--policy", "auto"], flags].concat(), json_lines(jobs))
}

/// As requested, with advice, and with perfect requests.
fn scores(jobs: &[Value], flags: &[&str], name: &str) -> Vec<f64> {
    let lines = backtest(jobs, &[flags, &["--json"]].concat()).lines();
    assert_eq!(lines.iter().map(|line| &line["policy"]).collect::<Vec<_>>(), ["as requested", "auto", "perfect"]);
    lines.iter().map(|line| line["pool"][name].as_f64().unwrap()).collect()
}

fn in_one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn a_pool_that_is_bound_by_memory_drains_nearly_four_times_as_fast() {
    // 240 waves of 4, and 60 of 16. The advice comes just after the third wave of 4 has started, and the other 948 jobs
    // take 60 more.
    assert_eq!(scores(&queue(960), &SMALL_POOL, "makespan_s"), [144_000.0, 37_800.0, 36_000.0]);
    // Twelve cores idle until the last wave has started, or the fourth.
    assert_eq!(scores(&queue(960), &SMALL_POOL, "idle_core_hours"), [478.0, 6.0, 0.0]);
}

#[test]
fn the_report_leads_with_the_gain_or_says_that_there_is_none() {
    let report = |memory_mb| {
        let text = backtest(&queue(96), &[&SMALL_POOL[..5], &[memory_mb]].concat()).stdout;
        in_one_line(text.split_once("Standard input").unwrap().0)
    };
    // The mean wave is the 11.5th after the first, or else (4 x 1 + 4 x 2 + 16 x 25 + 4 x 8) / 96.
    let gain = "On 1 machine with 16 cores and 4 GB, the same work would have waited 60% less, 46.3 min a job in \
        place of 115 min, and been done in 90 min in place of 4 h. No more starts would have been lost.";
    assert!(report("4096").contains(gain), "{}", report("4096"));
    assert!(report("16384").contains("nothing to gain: the pool was not short of what jobsizer frees"));
}

#[test]
fn a_shorter_time_fills_pilots_that_a_long_request_leaves_empty() {
    let jobs = all_with(&queue(960), json!({"req_mem_mb": 128}));
    let pilots = [&SMALL_POOL[..], &["--machine-lifetime", "21h"]].concat();
    // As requested, six waves start in the first hour of each of ten lives.
    assert_eq!(scores(&jobs, &pilots, "makespan_s"), [9.0 * 21.0 * 3600.0 + 3600.0, 36_000.0, 36_000.0]);
}

#[test]
fn jobs_that_grow_lose_starts_and_the_report_says_so() {
    let mut jobs = queue(96);
    jobs[90]["peak_mem_mb"] = json!(500);
    // The ladder's first two rungs get slots of 128 and 256 MB.
    assert_eq!(scores(&jobs, &SMALL_POOL, "starts_lost"), [0.0, 2.0, 0.0]);
    assert!(in_one_line(&backtest(&jobs, &SMALL_POOL).stdout).contains("costs 2 lost starts and 0.33 core-hours"));
}

#[test]
fn what_the_forecast_cannot_know_is_said() {
    let mut jobs = all_with(&queue(8), json!({"submit_time": null}));
    jobs[0]["cores"] = json!(17);
    let text = in_one_line(&backtest(&jobs, &SMALL_POOL).stdout);
    assert!(text.contains("1 job was left out of the forecast") && text.contains("submit_time) of 7 jobs"), "{text}");
    assert!(backtest(&jobs[..1], &SMALL_POOL).stdout.contains("1 job was left out"));
}

#[test]
fn the_pool_comes_from_a_file_or_on_a_schedd_from_its_collector() {
    let folder = tempfile::tempdir().unwrap();
    let file = |name: &str, text: &str| {
        let path = folder.path().join(name);
        std::fs::write(&path, text).unwrap();
        path.to_str().unwrap().to_owned()
    };
    let expected = backtest(&queue(24), &[&SMALL_POOL[..], &["--json"]].concat()).stdout;
    assert_eq!(backtest(&queue(24), &["--pool", &file("slots", SLOT_AD), "--json"]).stdout, expected);

    let history = file("history", &json_lines(&queue(24)));
    let on_a_host_with = |daemons: &str| {
        for (tool, output) in [("condor_config_val", daemons), ("condor_status", SLOT_AD)] {
            let path = file(tool, &format!("#!/bin/sh\necho '{output}'\n"));
            std::fs::set_permissions(path, std::fs::Permissions::from_mode(0o755)).unwrap();
        }
        let mut command = Command::new(env!("CARGO_BIN_EXE_jobsizer"));
        command.args(["backtest", &history, "--policy", "auto", "--json"]).env_clear().env("PATH", folder.path());
        String::from_utf8(command.output().unwrap().stdout).unwrap()
    };
    assert_eq!(on_a_host_with("MASTER, SCHEDD"), expected);
    assert!(!on_a_host_with("MASTER, STARTD").contains("pool"));
}

#[test]
fn half_a_pool_is_refused() {
    let none = ["--machines", "0", "--machine-cores", "1", "--machine-memory-mb", "1"];
    let flags: [&[&str]; 5] =
        [&SMALL_POOL[..4], &SMALL_POOL[2..], &none, &["--machine-lifetime", "48h"], &["--pool", "no-such-file"]];
    for flags in flags {
        let run = backtest(&queue(1), flags);
        assert!(run.code != 0 && run.stdout.is_empty() && run.stderr.contains(flags[0]), "{flags:?}: {}", run.stderr);
    }
}
