//! Figures in exports that do not mean what they seem to, and files that are hard to recognise.

use serde_json::{Value, json};

use crate::generated::*;
use crate::harness::*;

fn num_memory_kills(runs: impl IntoIterator<Item = SlurmRun>) -> Value {
    update_of(&sacct(runs))["jobs"]["memory_killed"].clone()
}

#[test]
fn a_limit_that_the_page_cache_fills_kills_nothing_and_is_not_raised() {
    for memory_mb in [4030, 4094, 4096] {
        let state = |id: i64| json!({"State": if id % 50 == 0 { "FAILED" } else { "COMPLETED" }});
        let update =
            update_of(&sacct((0..300).map(|id| SlurmRun::nth(id, 6000, memory_mb).job(state(id)).batch(state(id)))));
        assert_eq!((&update["jobs"]["memory_killed"], &update["jobs"]["failed"]), (&json!(0), &json!(6)));
        assert_eq!(update["withheld"]["memory"], "no_peaks");
    }
}

#[test]
fn a_step_that_slurm_cancelled_over_the_limit_is_a_kill_however_far_over() {
    let cancelled = json!({"State": "CANCELLED by 0"});
    let ended =
        |state: &str, memory_mb: i64| SlurmRun::nth(0, 60, memory_mb).job(json!({"State": state, "ReqMem": "100M"}));
    for memory_mb in [101, 170, 600] {
        assert_eq!(num_memory_kills([ended("FAILED", memory_mb).batch(cancelled.clone())]), 1);
    }
    // The script went on after its step was cancelled.
    assert_eq!(num_memory_kills([ended("COMPLETED", 10).step("0", with(&cancelled, json!({"MaxRSS": "400M"})))]), 1);
    // Where no limit is enforced, jobs fail and are cancelled above it for other reasons.
    assert_eq!(num_memory_kills([ended("FAILED", 150).batch(json!({"State": "FAILED"}))]), 0);
    assert_eq!(num_memory_kills([ended("CANCELLED by 1000", 600).batch(cancelled.clone())]), 0);
    assert_eq!(num_memory_kills([ended("FAILED", 100).batch(cancelled)]), 0);
}

#[test]
fn a_raise_passes_the_limit_that_memory_for_each_thread_came_to() {
    for allocated in ["cpu=2,mem=8G,node=1", ""] {
        let killed = json!({"State": "OUT_OF_MEMORY", "ReqCPUS": 1, "AllocCPUS": 2, "AllocTRES": allocated});
        let update = update_of(&sacct((0..6).map(|id| SlurmRun::nth(id, 600, 8190).job(killed.clone()))));
        assert_eq!(request_mb(&update), Some(12_300), "{allocated}");
    }
}

#[test]
fn jobs_with_ranks_keep_their_cores() {
    let wide = |id: i64, nodes: i64, busy_cores: i64| {
        let job = json!({"AllocCPUS": 16 * nodes, "NNodes": nodes, "TotalCPU": clock(busy_cores * 6000)});
        SlurmRun::nth(id, 6000, 1000).job(job)
    };
    let started_by_ssh = sacct((0..250).map(|id| wide(id, 4, 16)));
    let on_one_node = sacct((0..250).map(|id| wide(id, 1, 11).step("0", json!({"NTasks": 16, "MaxRSS": "100M"}))));
    for history in [&started_by_ssh, &on_one_node] {
        assert_eq!(update_of(history)["withheld"]["cores"], "not_parallel");
    }
    // Nothing is known of three of the four nodes.
    assert_eq!(request_mb(&update_of(&started_by_ssh)), None);
    let total = total_of(&started_by_ssh);
    assert_eq!(total["core_hours"].as_f64().unwrap().round(), 26_667.0);
    assert_eq!(total["cores_unused_core_hours"], Value::Null);
    assert!(update_of(&sacct((0..250).map(|id| wide(id, 1, 1))))["cores"]["max"].as_i64() < Some(3));
}

#[test]
fn generic_ids_that_come_round_again_are_warned_of_and_their_earlier_runs_stay_among_the_largest() {
    let round = |first_end_s: i64, peak_mb: i64| {
        (0..30).map(move |id| {
            let end_s = EPOCH_S + first_end_s + 60 * id;
            json!({"task": "t", "job_id": id, "end_time": end_s, "wall_s": 600, "peak_mem_mb": peak_mb, "req_mem_mb": 8000})
        })
    };
    let update = advise(&round(0, 3000).chain(round(90_000, 500)).collect::<Vec<_>>());
    assert_eq!(
        json!([update["jobs"]["succeeded"], update["largest"]["successes"]["needed"]["memory_mb"]]),
        json!([30, 3000])
    );
    assert!(update["warnings"][0].as_str().unwrap().contains("the id of 30 successful runs"), "{update}");
    // Two records of one run may differ a little in their times.
    assert_eq!(advise(&round(0, 3000).chain(round(5, 500)).collect::<Vec<_>>())["warnings"], json!([]));
}

#[test]
fn two_jobs_with_one_id_are_two_and_one_job_in_two_exports_is_one() {
    let first = || (0..200).map(|id| SlurmRun::nth(id, 6000, 3500));
    let second = || (0..200).map(|id| SlurmRun::new(id, 130_000 + 600 * id, 6000, 1700));
    let rows: Vec<Value> = first().chain(second()).chain(first()).flat_map(|run| run.0).collect();
    let mut sorted = rows.clone();
    sorted.sort_by_key(|row| row["JobID"].to_string());
    let without = |titles: Value| all_with(&rows, titles);
    for rows in [&rows, &sorted, &without(json!({"Submit": null})), &without(json!({"Submit": null, "Start": null}))] {
        let update = update_of(&table(rows, "|"));
        assert_eq!(update["jobs"]["succeeded"], 400);
        assert_eq!(update["percentiles"]["memory_mb"], json!({"p50": 1700, "p95": 3500, "p99": 3500, "max": 3500}));
    }
}

fn event(code: u16, at_s: i64, text: &str) -> String {
    format!("{code:03} (7.000.000) {} {text}\n...\n", date(at_s, "%F %T"))
}

#[test]
fn an_event_log_has_each_job_once() {
    let submitted = |at_s| event(0, at_s, "Job submitted from host: <192.0.2.1:9618>\n    DAG Node: fit1");
    let started = |at_s| event(1, at_s, "Job executing on host: <192.0.2.2:9618>");
    let ended = |at_s| event(5, at_s, "Job terminated.\n\t(1) Normal termination (return value 0)");
    let job = |at_s| submitted(at_s) + &started(at_s + 10) + &ended(at_s + 70);
    for (what, log, num_jobs) in [
        ("its end is written twice", job(0) + &ended(70) + &ended(300), 1),
        ("it runs again after its end", job(0) + &started(100) + &ended(160), 1),
        ("the log is there twice", job(0) + &job(0), 1),
        ("its id comes round again", job(0) + &job(9000), 2),
    ] {
        let update = update_of(&log);
        assert_eq!(
            (&update["jobs"]["succeeded"], &update["percentiles"]["wall_s"]["max"]),
            (&json!(num_jobs), &json!(60)),
            "{what}"
        );
        assert_eq!(total_of(&log)["jobs"], num_jobs, "{what}");
    }
}

#[test]
fn grouped_thousands_in_a_table_of_job_ads_are_read_or_asked_about() {
    let history = |wall: &str, request: &str| {
        format!("Cmd\tExitCode\tRemoteWallClockTime\tRequestMemory\nfit\t0\t{wall}\t{request}\n")
    };
    for (wall, request) in [("6600.0", "2000"), ("6.600,0", "2.000"), ("6,600.0", "2,000"), ("6 600", "2 000")] {
        let update = update_of(&history(wall, request));
        assert_eq!(
            (&update["percentiles"]["wall_s"]["max"], &update["requested"]["memory_mb"]),
            (&json!(6600), &json!(2000))
        );
    }
    for wall in ["6600", "6600.0"] {
        let asked = run(&["advise", "-"], history(wall, "2.000"));
        assert!(asked.code == 1 && asked.stderr.contains("records.decimal_mark"), "{}", asked.stderr);
    }
    let answered = run(&["advise", "-", "--json", "--set", "records.decimal_mark=comma"], history("6600", "2.000"));
    assert_eq!(answered.lines()[0]["requested"]["memory_mb"], 2000);
}

#[test]
fn a_first_line_of_any_length_hides_no_job_ads() {
    let job = ad(1, 0, 600, 100);
    let long_form: String =
        job.as_object().unwrap().iter().map(|(name, value)| format!("{name} = {value}\n")).collect();
    for num_bytes in [65_520, 70_000, 900_000] {
        let history = format!("Args = \"{}\"\n{long_form}", "a ".repeat(num_bytes / 2));
        assert_eq!(update_of(&history)["jobs"]["succeeded"], 1, "{num_bytes}");
    }
}

#[test]
fn a_table_that_no_reader_knows_is_refused_with_the_way_to_map_it() {
    let row = format!("fit,7,COMPLETED,600,{EPOCH_S},main");
    for titles in
        ["name,job_id,state,elapsed,finished,partition", "Name,Job ID,State,Took,Finished,Queue", "a,b,c,d,e,f"]
    {
        let history = format!("{titles}\n{row}\n");
        let refused = run(&["advise", "-"], &history);
        assert!(
            refused.code == 1 && refused.stderr.contains("--set records.attributes.task=COLUMN"),
            "{}",
            refused.stderr
        );
        assert!(!refused.stderr.contains("lacks JobID"), "{}", refused.stderr);

        let fields = ["task", "job_id", "status", "wall_s", "end_time"].into_iter().zip(titles.split(','));
        let flags: Vec<String> =
            fields.map(|(field, title)| format!("--set=records.attributes.{field}={title}")).collect();
        let arguments: Vec<&str> =
            ["advise", "-", "--json"].into_iter().chain(flags.iter().map(String::as_str)).collect();
        assert_eq!(run(&arguments, &history).lines()[0]["percentiles"]["wall_s"]["max"], 600, "{titles}");
    }
}

#[test]
fn a_dirac_job_in_the_group_that_bears_its_vos_name_is_skipped() {
    let job = json!({"JobID": 1, "JobGroup": "vo.example.org", "VO": "vo.example.org", "Status": "Done", "EndExecTime": date(0, "%F %T")});
    assert!(run(&["advise", "-"], job.to_string()).stderr.contains("1 skipped (no_task)"));
}

#[test]
fn a_name_that_holds_saccts_separator_is_read_in_any_column_and_after_a_spreadsheet() {
    let columns = [
        ("JobID", "7"),
        ("JobName", "a|b"),
        ("User", "u1"),
        ("State", "COMPLETED"),
        ("Elapsed", "01:00"),
        ("MaxRSS", ""),
    ];
    for first in 0..columns.len() {
        let (titles, cells): (Vec<&str>, Vec<&str>) =
            columns.iter().cycle().skip(first).take(columns.len()).copied().unzip();
        let history = format!("{}\n{}\n", titles.join("|"), cells.join("|"));
        for history in [history.replace('|', "\t"), history.replace('\n', "|\n"), history] {
            assert_eq!(update_of(&history)["task"], "u1/a|b", "{history}");
        }
    }
    // Its columns were moved while the name took two of them, so nothing shows which cell is which.
    let refused = run(&["advise", "-"], "Elapsed|State|User|JobName|JobID\nCOMPLETED|u1|b|a|7|\n");
    assert!(refused.stderr.contains("the row has 6 cells and the header 5"), "{}", refused.stderr);
}
