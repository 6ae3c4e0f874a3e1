//! What the reports and the status page say of the traces, against sums taken from the files here.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use super::*;

const PROGRAM: &str = env!("CARGO_BIN_EXE_jobsizer");

fn path_of(trace: &str) -> String {
    data(&format!("traces/{trace}.csv.gz"))
}

fn text_of(arguments: &[&str]) -> String {
    String::from_utf8(Command::new(PROGRAM).args(arguments).output().unwrap().stdout).unwrap()
}

/// The tasks of the status page's list.
fn listed(trace: &str, query: &str) -> Vec<Value> {
    let mut command = Command::new(PROGRAM);
    command.args(["demo", &path_of(trace), "--serve", "--listen", "127.0.0.1:0"]);
    let mut demo = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let mut log = BufReader::new(demo.stderr.take().unwrap()).lines().map(Result::unwrap);
    let home = log.find_map(|line| Some(line.split_once("is at ")?.1.split_once(' ')?.0.to_owned())).unwrap();
    let agent: ureq::Agent = ureq::Agent::config_builder().proxy(None).build().into();
    let body = agent
        .get(format!("{home}api/tasks?brief=true&{query}"))
        .call()
        .and_then(|mut answer| answer.body_mut().read_to_string());
    demo.kill().unwrap();
    demo.wait().unwrap();
    serde_json::from_str::<Value>(&body.unwrap()).unwrap()["tasks"].as_array().unwrap().clone()
}

#[test]
fn unused_memory_is_the_files_even_for_tasks_that_outgrow_a_window() {
    let mut unused_gb_hours: BTreeMap<String, f64> = BTreeMap::new();
    for row in rows("lobster-cms").1 {
        let [wall_s, peak_mb, requested_mb] = [4, 7, 8].map(|column| row[column].parse::<f64>().unwrap());
        *unused_gb_hours.entry(format!("generic/{}", row[0])).or_default() +=
            (requested_mb - peak_mb).max(0.0) / 1024.0 * wall_s / 3600.0;
    }
    let is_right =
        |key: &Value, figure: &Value| (unused_gb_hours[key.as_str().unwrap()] - figure.as_f64().unwrap()).abs() < 0.5;
    let tasks = listed("lobster-cms", "sort=memory");
    assert_eq!((tasks.len(), &tasks[0]["key"]), (3, &"generic/ttZ_mAODv2".into()));
    assert!(tasks.iter().all(|task| is_right(&task["key"], &task["totals"]["unused"]["memory"])), "{tasks:?}");
    let report = json_from(PROGRAM, &["report", &path_of("lobster-cms"), "--json"]).remove(0);
    let report_rows = report["rows"].as_array().unwrap();
    assert!(
        report_rows.len() == 3 && report_rows.iter().all(|row| is_right(&row["name"], &row["memory_unused_gb_hours"])),
        "{report}"
    );
}

#[test]
fn a_task_that_loses_every_job_is_on_the_first_page_of_kills_with_a_raise() {
    let tasks = listed("kth-sp2", "sort=kills");
    let doomed = tasks
        .iter()
        .find(|task| task["totals"]["jobs"] == 43 && task["totals"]["killed"]["wall_time"] == 43.0)
        .unwrap();
    assert!(doomed["advised"]["wall_time"].as_f64() > doomed["requested"]["wall_time"].as_f64(), "{doomed}");
}

#[test]
fn three_short_jobs_raise_no_alarm_about_units() {
    let text = text_of(&["explain", "u184/c1/w899", &path_of("kth-sp2")]);
    assert!(text.contains("132 succeeded") && !text.to_lowercase().contains("unit shift"), "{text}");
}

#[test]
fn the_backtest_lays_every_overrun_at_a_tasks_door() {
    let text = text_of(&["backtest", &path_of("lobster-cms"), "--policy=crab"]);
    let count_in = |cell: &str| cell.split(' ').next().unwrap().replace(',', "").parse::<u32>().unwrap_or(0);
    let hurt = text.split_once("Who is hurt").unwrap().1.split_once("Who gains").unwrap().0;
    let overruns_of =
        |line: &str| count_in(line.split("   ").filter(|cell| !cell.trim().is_empty()).nth(2).unwrap().trim());
    let of_tasks: u32 = hurt.lines().filter(|line| line.starts_with("generic/")).map(overruns_of).sum();
    assert!(of_tasks > 0 && of_tasks == count_in(text.split_once("The cost: ").unwrap().1), "{text}");
}
