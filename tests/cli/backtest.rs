//! `backtest`.

use std::fs;

use serde_json::{Value, json};

use crate::harness::*;

/// The file that `flag` writes.
fn written(flag: &str, jobs: &[Value]) -> String {
    let file = tempfile::NamedTempFile::new().unwrap();
    assert_eq!(run(&["backtest", "-", flag, file.path().to_str().unwrap()], json_lines(jobs)).code, 0);
    fs::read_to_string(file).unwrap()
}

#[test]
fn later_outcomes_change_no_earlier_decision() {
    let changed = [baseline()[..100].to_vec(), series(100, 100, 30_000, 7000)].concat();
    let (before, after) = (written("--decisions", &baseline()), written("--decisions", &changed));
    // Job 100 ends 6,000 s after its start at the earliest, which is when job 105 starts.
    let first = |csv: &str| csv.lines().take(1 + 106).map(str::to_owned).collect::<Vec<_>>();
    assert_eq!(first(&before), first(&after));
    assert!(before != after && first(&before)[105].contains(",125,"), "{before}");
}

#[test]
fn the_scores_are_what_one_works_out_by_hand() {
    // Twenty jobs of 10 min teach CRAB's rule. Of the two that it then tunes, one overruns.
    let jobs = [series(0, 21, 600, 1000), series(21, 1, 3600, 9000)].concat();
    let rows = run(&["backtest", "-", "--policy", "crab", "--json"], json_lines(&jobs)).lines();
    // 1,190 of 21 x 1,190 + 1,140 min. (21 x 7,000 / 6 + 8,000 + 16,000 - 9,000) / 1,024 GB-hours.
    assert_eq!(rows[1]["wall"], json!({"jobs": 22, "tuned_pct": 9.09, "overrun_pct": 50.0, "recovered_pct": 4.55}));
    assert_eq!(json!([rows[0]["memory"]["waste_gbh"], rows[0]["memory"]["killed_pct"]]), json!([38.57, 4.55]));
}

#[test]
fn without_retries_only_the_single_request_is_scored() {
    let waste = |flags: &[&str]| {
        let rows = run(
            &[&["backtest", "-", "--policy", "auto", "--json"], flags].concat(),
            json_lines(&series(0, 100, 600, 1000)),
        )
        .lines();
        rows[1]["memory"]["waste_gbh"].as_f64().unwrap() / rows[0]["memory"]["waste_gbh"].as_f64().unwrap()
    };
    assert!(waste(&[]) < 0.1 && waste(&["--no-retry"]) == 1.0);
}

#[test]
fn the_table_has_every_policy_and_says_what_time_does_not_save() {
    let text = run(&["backtest", "-"], json_lines(&baseline())).stdout;
    for expected in [
        "as requested",
        "\nauto",
        "\ncrab",
        "\nunified",
        "\nwmagent",
        "\npdmv",
        "\ntovar",
        "saves no CPU",
        "user1/-/payload",
    ] {
        assert!(text.contains(expected), "{expected} in {text}");
    }
}

#[test]
fn names_stay_text_in_the_page_and_the_spreadsheet() {
    let page = written("--html", &all_with(&baseline(), json!({"JobBatchName": "<script>alert(1)</script>"})));
    assert!(
        page.contains("&lt;script&gt;") && page.contains("<svg") && !page.contains("<script") && !page.contains("src=")
    );
    let job = with(&ad(1, 0, 60, 100), json!({"GlobalJobId": "=SUM(A1,\"x\")"}));
    assert_eq!(written("--decisions", &[job]), "job_id,wall_min,memory_mb\n\"'=SUM(A1,\"\"x\"\")\",,\n");
}
