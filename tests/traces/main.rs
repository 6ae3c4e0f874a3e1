//! The quality of advice on real job logs, which are other people's data and not in this
//! repository. `docs/method.md` says how to run this.

mod lines;
mod pages;

use std::collections::BTreeMap;
use std::io::Read;
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;

/// A file below the folder that holds `traces/*.csv.gz` and the independent `tools/score.py`.
fn data(path: &str) -> String {
    let folder = std::env::var("TRACE_DATA").expect("set TRACE_DATA to the folder that holds traces/ and tools/");
    PathBuf::from(folder).join(path).to_str().unwrap().to_owned()
}

fn json_from(program: &str, arguments: &[&str]) -> Vec<Value> {
    let output = Command::new(program).args(arguments).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// The independent scores of the default policy, which the product's own must agree with.
fn scores(trace: &str, flags: &[&str]) -> Value {
    scores_of_file(&data(&format!("traces/{trace}.csv.gz")), flags)
}

fn scores_of_file(trace: &str, flags: &[&str]) -> Value {
    let decisions = tempfile::NamedTempFile::new().unwrap();
    let decisions = decisions.path().to_str().unwrap();
    let own = json_from(
        env!("CARGO_BIN_EXE_jobsizer"),
        &[&["backtest", trace, "--policy=auto", "--json", "--decisions", decisions], flags].concat(),
    );
    let independent = json_from("python3", &[&data("tools/score.py"), trace, decisions]).remove(0);
    for (part, figures) in independent.as_object().unwrap() {
        for (name, figure) in figures.as_object().into_iter().flatten() {
            // The independent scorer leaves out the jobs that the history itself killed.
            let name = if name == "killed_pct" { "successes_killed_pct" } else { name };
            assert!(
                (figure.as_f64().unwrap() - own[1][part][name].as_f64().unwrap()).abs() < 0.011,
                "{trace}: {part}.{name}"
            );
        }
    }
    independent
}

fn rows(trace: &str) -> (String, Vec<Vec<String>>) {
    let mut text = String::new();
    flate2::read::GzDecoder::new(std::fs::File::open(data(&format!("traces/{trace}.csv.gz"))).unwrap())
        .read_to_string(&mut text)
        .unwrap();
    let mut lines = text.lines();
    (lines.next().unwrap().to_owned(), lines.map(|line| line.split(',').map(str::to_owned).collect()).collect())
}

fn advise<'r>(header: &str, rows: impl Iterator<Item = &'r Vec<String>>, settings: &[String]) -> Value {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, rows.fold(format!("{header}\n"), |text, row| text + "t," + &row[1..].join(",") + "\n"))
        .unwrap();
    let settings = settings.iter().flat_map(|setting| ["--set", setting]);
    let arguments: Vec<&str> =
        ["advise", "--json", file.path().to_str().unwrap()].into_iter().chain(settings).collect();
    json_from(env!("CARGO_BIN_EXE_jobsizer"), &arguments).remove(0)
}

fn assert_wall_time(trace: &str, scores: &Value, max_overrun_pct: f64, min_recovered_pct: f64) {
    assert!(scores["wall"]["overrun_pct"].as_f64().unwrap() <= max_overrun_pct, "{trace}: {scores}");
    assert!(scores["wall"]["recovered_pct"].as_f64().unwrap() >= min_recovered_pct, "{trace}: {scores}");
}

fn assert_memory(trace: &str, scores: &Value, max_waste_gbh: f64, max_lost_pct: f64) {
    assert!(scores["memory"]["waste_gbh"].as_f64().unwrap() <= max_waste_gbh, "{trace}: {scores}");
    assert!(scores["memory"]["killed_pct"].as_f64().unwrap() <= max_lost_pct, "{trace}: {scores}");
}

#[test]
fn the_default_policy_meets_its_targets_for_time_and_memory_together() {
    let targets = [
        ("lobster-cms", 1.0, 83.0, 2780.0, 8.0),
        ("bioblast", 1.0, 91.0, 6.0, 8.0),
        ("lanl-cm5", 2.0, 4.0, 53_500.0, 11.0),
    ];
    for (trace, max_overrun_pct, min_recovered_pct, max_waste_gbh, max_lost_pct) in targets {
        let scores = scores(trace, &[]);
        assert_wall_time(trace, &scores, max_overrun_pct, min_recovered_pct);
        assert_memory(trace, &scores, max_waste_gbh, max_lost_pct);
    }
}

#[test]
fn it_abstains_where_a_tasks_jobs_have_little_in_common() {
    assert_wall_time("ctc-sp2", &scores("ctc-sp2", &[]), 2.0, 2.0);
    assert_wall_time("kth-sp2", &scores("kth-sp2", &[]), 2.5, 0.3);
}

/// The trace's scores, which must be no more than 3% worse than without its input sizes.
fn scores_with_input(trace: &str) -> Value {
    let (header, rows) = rows(trace);
    let column = header.split(',').position(|name| name == "input_mb").unwrap();
    let mut text = format!("{header}\n");
    for mut row in rows {
        row[column].clear();
        text += &(row.join(",") + "\n");
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    let (with, without) = (scores(trace, &[]), scores_of_file(file.path().to_str().unwrap(), &[]));
    let of_both = |part: &str, name: &str| with[part][name].as_f64().zip(without[part][name].as_f64());
    let wastes_no_more = of_both("memory", "waste_gbh").is_none_or(|(with, without)| with <= 1.03 * without);
    let recovers_no_less = of_both("wall", "recovered_pct").is_none_or(|(with, without)| with >= 0.97 * without);
    assert!(wastes_no_more && recovers_no_less, "{trace}: {with}, and without sizes {without}");
    with
}

#[test]
fn memory_follows_the_input() {
    assert_memory("galaxy-eu", &scores_with_input("galaxy-eu"), 76_000.0, 8.0);
}

#[test]
fn time_follows_the_input() {
    assert_wall_time("galaxy-bwa", &scores_with_input("galaxy-bwa"), 1.0, 93.5);
}

#[test]
fn a_workflow_whose_requests_and_inputs_change_is_sized_for_both() {
    let scores = scores_with_input("qsark-slurm");
    assert_wall_time("qsark-slurm", &scores, 1.0, 88.0);
    assert_memory("qsark-slurm", &scores, 92_500.0, 6.0);
}

#[test]
fn small_tasks_start_from_their_owners_history() {
    let scores = scores("mason", &[]);
    assert_wall_time("mason", &scores, 1.2, 43.0);
    assert_memory("mason", &scores, 1_150_000.0, 6.0);
}

#[test]
fn snapshots_every_twelve_minutes_keep_the_gain() {
    const EVERY_S: u64 = 720;
    let mut snapshots = String::from("task,job_id,start_time,end_time,req_wall_min,input_mb,running\n");
    for row in rows("galaxy-bwa").1 {
        let [start_s, end_s] = [&row[2], &row[3]].map(|time| time.parse::<f64>().unwrap() as u64);
        for seen_s in ((start_s + 1).next_multiple_of(EVERY_S)..end_s).step_by(EVERY_S as usize) {
            snapshots += &format!("{},{},{start_s},{seen_s},{},{},1\n", row[0], row[1], row[9], row[11]);
        }
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, snapshots).unwrap();
    assert_wall_time("galaxy-bwa", &scores("galaxy-bwa", &[file.path().to_str().unwrap()]), 1.0, 90.0);
}

#[test]
fn the_single_request_kills_almost_nothing_and_wastes_less_than_the_original() {
    for (trace, as_requested_gbh) in [("lobster-cms", 3157.0), ("bioblast", 62.8)] {
        let memory = &scores(trace, &["--no-retry"])["memory"];
        assert!(
            memory["killed_pct"].as_f64().unwrap() <= 0.5 && memory["waste_gbh"].as_f64().unwrap() < as_requested_gbh,
            "{memory}"
        );
    }
}

#[test]
fn one_core_count_predicts_the_efficiency_on_the_others() {
    let (header, rows) = rows("galaxy-scaling");
    let mut tasks: BTreeMap<&str, BTreeMap<u32, Vec<&Vec<String>>>> = BTreeMap::new();
    for row in &rows {
        tasks.entry(&row[0]).or_default().entry(row[6].parse().unwrap()).or_default().push(row);
    }
    assert_eq!(tasks.len(), 4);
    for (task, by_cores) in tasks {
        let update = advise(&header, by_cores.values().next().unwrap().iter().copied(), &["policy.min_jobs=3".into()]);
        let serial_fraction = update["cores"]["serial_fraction"].as_f64().unwrap();
        for (cores, jobs) in by_cores.into_iter().map(|(cores, jobs)| (f64::from(cores), jobs)) {
            let mut measured: Vec<f64> = jobs
                .iter()
                .map(|row| row[5].parse::<f64>().unwrap() / row[4].parse::<f64>().unwrap() / cores)
                .collect();
            measured.sort_by(f64::total_cmp);
            let median = (measured[measured.len() / 2] + measured[(measured.len() - 1) / 2]) / 2.0;
            assert!((1.0 / (1.0 + serial_fraction * (cores - 1.0)) - median).abs() <= 0.08, "{task} on {cores} cores");
        }
    }
}

#[test]
fn tovar_agrees_with_its_authors_program() {
    let traces: BTreeMap<&str, _> = ["bioblast", "lobster-cms"].map(|trace| (trace, rows(trace))).into();
    for line in include_str!("tovar-expected.csv").lines().skip(1) {
        let [trace, memory_step, time_step, task, count, largest, waste, throughput] =
            line.split(',').collect::<Vec<_>>()[..]
        else {
            panic!("{line}");
        };
        let (header, rows) = &traces[trace];
        for (policy, expected) in [("tovar", waste), ("tovar-throughput", throughput)] {
            let settings = [
                format!("policy.name={policy}"),
                format!("policy.memory_step_mb={memory_step}"),
                format!("policy.tovar_time_step_s={time_step}"),
                "window.max_jobs=100000".into(),
            ];
            let update = advise(header, rows.iter().filter(|row| task == "(all)" || row[0] == task), &settings);
            let found =
                [&update["jobs"]["succeeded"], &update["memory"]["request_mb"], &update["memory"]["ladder_mb"][0]];
            assert_eq!(found.map(Value::to_string), [count, largest, expected], "{policy}: {line}");
        }
    }
}
