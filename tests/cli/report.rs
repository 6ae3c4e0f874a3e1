//! `report`.

use std::fs;

use serde_json::{Value, json};

use crate::harness::*;

const DAY_S: i64 = 86_400;

/// Over six days: a wastes most, b asks for little and is killed, and c has few jobs.
fn pool() -> Vec<Value> {
    let of = |owner: &str, group: &str, memory_mb: i64, jobs: Vec<Value>| {
        let disk = json!({"RequestDisk": 2048 * 1024, "DiskUsage": 512 * 1024, "DiskUsage_RAW": 512 * 1024});
        all_with(&all_with(&jobs, json!({"Owner": owner, "AcctGroup": group, "RequestMemory": memory_mb})), disk)
    };
    let killed = all_with(
        &series(200, 20, 1800, 1000),
        json!({"JobStatus": 3, "ExitCode": null, "RemoveReason": "Removed due to memory use"}),
    );
    [
        of("a", "physics", 8000, series(0, 100, 3600, 2000)),
        of("b", "physics", 1000, [series(100, 100, 1800, 900), killed].concat()),
        of("c", "biology", 4000, series(400, 2, 7200, 1000)),
    ]
    .concat()
}

fn report(records: &[Value], flags: &[&str]) -> Value {
    let [report] = run(&[&["report", "-", "--json"], flags].concat(), json_lines(records)).lines().try_into().unwrap();
    report
}

fn column(report: &Value, field: &str) -> Value {
    report["rows"].as_array().unwrap().iter().map(|row| row[field].clone()).collect()
}

fn written(flag: &str, records: &[Value], flags: &[&str]) -> String {
    let file = tempfile::NamedTempFile::new().unwrap();
    let result = run(&[&["report", "-", flag, file.path().to_str().unwrap()], flags].concat(), json_lines(records));
    assert_eq!(result.code, 0, "{}", result.stderr);
    fs::read_to_string(file).unwrap()
}

#[test]
fn the_sums_are_what_one_works_out_by_hand() {
    let report = report(&pool(), &[]);
    assert_eq!(column(&report, "name"), json!(["a", "c", "b"]));
    assert_eq!(column(&report, "jobs"), json!([100, 2, 120]));
    assert_eq!(column(&report, "core_hours"), json!([400.0, 16.0, 240.0]));
    // 100 x 6,000, 2 x 2 x 3,000 and 100 x 100 / 2 MB-hours.
    assert_eq!(column(&report, "memory_unused_gb_hours"), json!([585.938, 11.719, 4.883]));
    assert_eq!(column(&report, "disk_unused_gb_hours"), json!([150.0, 6.0, 90.0]));
    assert_eq!(column(&report, "cores_unused_core_hours"), json!([80.0, 3.2, 48.0]));
    assert_eq!(column(&report, "memory_killed"), json!([0, 0, 20]));
    let trend = report["trend"].as_array().unwrap();
    assert_eq!(trend.iter().map(|day| day["jobs"].as_i64().unwrap()).sum::<i64>(), 222);
    assert!(
        trend.iter().any(|day| day["jobs"] == 0 && day["memory_used_gb_hours"].is_null()),
        "a day without jobs has its place"
    );
    assert_eq!(column(&self::report(&pool(), &["--by", "group"]), "jobs"), json!([220, 2]));
}

#[test]
fn it_says_who_wastes_most_who_is_killed_and_what_each_should_change() {
    let text = run(&["report", "-"], json_lines(&pool())).stdout;
    let zeros = "jobsizer edited 0 of 222 jobs. That freed 0 GB-hours of memory, gave back 0 hours of requested time, \
                 and cost 0 starts and 0 core-hours.";
    assert_eq!(text.lines().nth(2), Some(zeros));
    let answer = text.lines().nth(4).unwrap();
    assert!(answer.contains("222 jobs ran for 656 core-hours") && answer.ends_with("97%, is from a."), "{answer}");
    assert!(text.contains("20 jobs were killed for memory. b has the most that were killed or held: 20."), "{text}");
    let (_, asks) = text.split_once("What to change").unwrap();
    assert!(
        asks.contains("a: htcondor/a/-/payload")
            && asks.contains("(down from 1,200)")
            && asks.contains("b: htcondor/b/-/payload"),
        "{asks}"
    );
    assert!(asks.contains("request_memory = ") && asks.contains("+MaxWallTimeMins = "), "{asks}");
}

#[test]
fn it_covers_the_whole_history_whatever_the_window_holds_and_in_any_order_or_repeated() {
    let expected = report(&pool(), &[]);
    let twice_backwards: Vec<Value> = [pool(), pool()].concat().into_iter().rev().collect();
    let found = report(&twice_backwards, &["--set", "window.max_jobs=10", "--set", "window.max_age=1h"]);
    assert_eq!((&found["total"], &found["trend"]), (&expected["total"], &expected["trend"]));
}

#[test]
fn a_held_job_counts_as_held_until_its_end_is_read() {
    let ended = ad(1, 0, 600, 1000);
    let held = with(&ended, json!({"JobStatus": 5, "ExitCode": null, "HoldReasonCode": 34, "HoldReasonSubCode": 102}));
    let counts = |records: &[&Value]| {
        let total = &report(&records.iter().copied().cloned().collect::<Vec<_>>(), &[])["total"];
        json!([total["jobs"], total["held"], total["memory_killed"]])
    };
    assert_eq!(counts(&[&held, &held]), json!([0, 1, 0]));
    assert_eq!([counts(&[&held, &ended]), counts(&[&ended, &held])], [json!([1, 0, 0]), json!([1, 0, 0])]);
}

#[test]
fn since_and_until_take_whole_days() {
    // The days are those of 28, 29 and 30 May 2026.
    let jobs: Vec<Value> = (0..3).map(|day| ad(day, day * DAY_S, 600, 1000)).collect();
    let num_jobs = |flags: &[&str]| report(&jobs, flags)["total"]["jobs"].clone();
    assert_eq!(num_jobs(&["--since", "2026-05-29"]), 2);
    assert_eq!(num_jobs(&["--since", "29.5.2026", "--until", "2026-05-29"]), 1);
    assert_eq!(num_jobs(&["--until", "2026-05-29 00:00"]), 1);
    for (flag, date, cause) in
        [("--since", "2026", "not a date"), ("--until", "01/02/2026", "two ways"), ("--since", "2030-01-01", "no job")]
    {
        let result = run(&["report", "-", flag, date], json_lines(&jobs));
        assert!(result.code == 1 && result.stderr.contains(cause), "{}", result.stderr);
    }
}

#[test]
fn an_owners_page_holds_nothing_of_anyone_else() {
    let page = written("--html", &pool(), &["--owner", "b"]);
    assert!(page.contains("htcondor/b/-/payload") && page.contains("120 jobs") && page.contains("request_memory"));
    assert!(!page.contains("htcondor/a/") && !page.contains("htcondor/c/") && !page.contains("222 "));
}

#[test]
fn names_stay_text_and_what_is_not_measured_is_not_zero() {
    let named =
        |owner: &str| all_with(&baseline(), json!({"Owner": owner, "CRAB_ReqName": "t", "ResidentSetSize_RAW": null}));
    let page = written("--html", &named("<script>alert(1)</script>"), &[]);
    assert!(page.contains("&lt;script&gt;") && !page.contains("<script") && !page.contains("src="));
    let sheet = written("--csv", &named("=SUM(A1,\"x\")"), &[]);
    let mut reader = csv::Reader::from_reader(sheet.as_bytes());
    let memory = reader.headers().unwrap().iter().position(|name| name == "memory_unused_gb_hours").unwrap();
    let row = reader.records().next().unwrap().unwrap();
    assert_eq!((&row[0], &row[memory]), ("'=SUM(A1,\"x\")", ""));
    assert!(!run(&["report", "-"], json_lines(&named("a\u{1b}[2Jb"))).stdout.contains('\u{1b}'));
}

#[test]
fn without_a_file_or_a_schedd_it_says_what_to_do() {
    let result = run(&["report"], "");
    assert!(result.code == 1 && result.stderr.contains("condor_history -long"), "{}", result.stderr);
}
