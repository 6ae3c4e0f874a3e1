//! `backtest`.

use std::fs;
use std::process::Command;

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
    assert!(before != after && first(&before)[105].contains(",130,"), "{before}");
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
fn a_job_that_the_agent_would_leave_alone_is_scored_as_submitted() {
    let jobs = |changes| all_with(&series(0, 100, 600, 1000), changes);
    let last =
        |changes| written("--decisions", &jobs(changes)).lines().last().unwrap().split_once(',').unwrap().1.to_owned();
    assert!(last(json!({})).ends_with(";8000"));
    assert_eq!([last(json!({"JobSizerOptOut": true})), last(json!({"JobUniverse": 9}))], [",", ","]);
    assert_eq!(last(json!({"ShouldTransferFiles": "NO"})), "15,");
    assert!(text(&jobs(json!({"ShouldTransferFiles": "NO"})), &["--policy", "auto"]).contains("apply.rerun_in_place"));
    // A time that kills is twice the estimate of 15 min, which is above the longest run.
    assert!(last(json!({"MaxWallTimeMins": null, "MaxRuntime": 72_000})).starts_with("30,"));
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

fn text(jobs: &[Value], flags: &[&str]) -> String {
    run(&[&["backtest", "-"], flags].concat(), json_lines(jobs)).stdout
}

#[test]
fn no_output_replaces_an_input_and_a_bad_path_fails_before_anything_is_read() {
    let folder = tempfile::tempdir().unwrap();
    let [history, new, unwritable] =
        ["history", "new", "missing/out"].map(|name| folder.path().join(name).display().to_string());
    fs::write(&history, json_lines(&baseline())).unwrap();
    for (command, flag, other_flag) in
        [("backtest", "--html", "--decisions"), ("backtest", "--decisions", "--html"), ("report", "--csv", "--html")]
    {
        for outputs in [[&history, &new], [&unwritable, &new], [&new, &new]] {
            let result = run(&[command, &history, flag, outputs[0], other_flag, outputs[1]], "");
            assert!(result.code == 1 && !result.stderr.contains("records read"), "{}", result.stderr);
        }
    }
    assert_eq!(fs::read_to_string(&history).unwrap(), json_lines(&baseline()));
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
}

#[test]
fn a_glob_after_an_output_flag_does_not_cost_its_first_file() {
    let folder = tempfile::tempdir().unwrap();
    let [first, second] = ["history.1", "history.2"].map(|name| folder.path().join(name).display().to_string());
    [&first, &second].iter().for_each(|path| fs::write(path, json_lines(&baseline())).unwrap());
    for (command, flag) in
        [("backtest", "--html"), ("backtest", "--decisions"), ("report", "--html"), ("report", "--csv")]
    {
        assert_eq!(run(&[command, flag, &first, &second], "").code, 1);
        assert_eq!(fs::read_to_string(&first).unwrap(), json_lines(&baseline()));
        // A report of ours may be written again.
        let output = folder.path().join(format!("{command}{flag}")).display().to_string();
        assert_eq!([(); 2].map(|()| run(&[command, flag, &output, &second], "").code), [0, 0]);
    }
}

#[test]
fn the_decision_comes_first_with_its_mode_and_its_cost_in_jobs() {
    let jobs = [series(0, 21, 600, 1000), series(21, 1, 3600, 1000)].concat();
    let text = text(&jobs, &["--policy", "crab", "--no-retry", "--set", "policy.max_cores=12"]);
    let top: Vec<&str> = text.lines().filter(|line| !line.is_empty()).collect();
    for expected in [
        "Standard input: 22 jobs of 1 task",
        "from 28 May 2026 to 29 May 2026",
        "Policy crab",
        "policy.max_cores = 12",
        "--no-retry",
    ] {
        assert!(top[1].contains(expected), "{expected} in {text}");
    }
    assert_eq!(top[2], "The advice would have taken 19.8 hours off the time requests of 2 jobs.");
    assert!(top[3].starts_with("The cost: 1 job would have run past the advised time"), "{text}");
}

#[test]
fn a_task_that_only_loses_is_named_with_the_cause() {
    let loser = all_with(
        &[series(1000, 20, 600, 1000), series(1020, 1, 3600, 1000)].concat(),
        json!({"JobBatchName": "loser"}),
    );
    let text = text(&[series(0, 100, 600, 1000), loser].concat(), &["--policy", "crab"]);
    let (hurt, gains) = text.split_once("Who is hurt").unwrap().1.split_once("Who gains").unwrap();
    assert!(hurt.contains("/loser/") && hurt.contains("A job took 60 min where 10 were advised."), "{text}");
    assert!(!hurt.contains("user1/-/") && gains.contains("user1/-/") && !gains.contains("/loser/"), "{text}");
}

#[test]
fn kills_and_rejects_are_said_to_be_unscored() {
    let killed =
        extras(100, 600, json!({"JobStatus": 3, "ExitCode": null, "RemoveReason": "Removed due to memory use"}));
    let input = json_lines(&baseline_and(killed)) + &"{\"a\": 1}\n".repeat(50);
    let text = run(&["backtest", "-", "--policy", "auto"], input).stdout;
    for expected in [
        "! Of the 300 jobs, 100 were killed for memory",
        "! 50 records were rejected",
        "200 of 300 jobs succeeded",
        "Memory is scored on 200 jobs.",
    ] {
        assert!(text.contains(expected), "{expected} in {text}");
    }
}

#[test]
fn each_rule_has_a_line_the_best_is_marked_and_what_it_does_not_size_has_no_figure() {
    let text = text(&baseline(), &[]);
    let row = |name: &str| {
        text.lines()
            .find(|line| line.starts_with(name))
            .unwrap()
            .split("   ")
            .map(str::trim)
            .filter(|cell| !cell.is_empty())
            .collect::<Vec<_>>()
    };
    assert!(row("auto")[0].starts_with("auto: the default") && row("crab")[0] == "crab: best for time", "{text}");
    assert_eq!(row("crab")[1..4], ["-", "-", "-"]);
    assert_eq!(row("tovar")[4..], ["-", "-", "-"]);
    assert!(text.contains("the time that 95% of ended jobs fit") && !text.contains("slack"));
}

#[test]
fn what_is_missing_is_named_with_what_would_supply_it() {
    let text = text(&all_with(&baseline(), json!({"MaxWallTimeMins": null, "ResidentSetSize_RAW": null})), &[]);
    for expected in
        ["Nothing could be scored", "req_wall_min", "The use is missing for 200 jobs: it is read from peak_mem_mb"]
    {
        assert!(text.contains(expected), "{expected} in {text}");
    }
    assert!(!text.contains("policies compared") && !text.contains("Who gains"), "{text}");
}

#[test]
fn a_history_that_the_memory_cannot_hold_is_refused_with_the_limit_that_it_met() {
    let one_job_tasks = |count: i64| {
        let job = |id| json!({"task": format!("t{id}"), "job_id": id, "end_time": EPOCH_S, "wall_s": 60});
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, json_lines(&(0..count).map(job).collect::<Vec<_>>())).unwrap();
        let script = r#"ulimit -d 262144 && RAYON_NUM_THREADS=2 exec "$0" backtest --policy auto --json "$1""#;
        Command::new("sh").args(["-c", script, env!("CARGO_BIN_EXE_jobsizer")]).arg(file.path()).output().unwrap()
    };
    assert_eq!(one_job_tasks(100).status.code(), Some(0));

    let refused = one_job_tasks(30_000);
    let message = String::from_utf8(refused.stderr).unwrap();
    assert_eq!((refused.status.code(), refused.stdout.len()), (Some(1), 0), "{message}");
    assert!(message.contains("too long for the 256 MB of memory that ulimit -d allows"), "{message}");
}
