//! `explain`, `render submit` and `advise`'s table: what a person is told to request.

use serde_json::{Value, json};

use crate::harness::*;

fn explain(records: &[Value]) -> String {
    let result = run(&["explain", "user1/-/payload", "-"], json_lines(records));
    assert_eq!(result.code, 0, "{}", result.stderr);
    result.stdout
}

/// The lines that are not comments, for an update with these fields.
fn submit_lines(fields: Value, flags: &[&str]) -> Vec<String> {
    let update = json!({
        "schema": 1, "system": "htcondor", "task": "t", "revision": "r",
        "as_of": "2026-01-01T00:00:00Z", "expires_at": "2100-01-01T00:00:00Z",
        "requested": {"wall_minutes": 960, "cores": 8, "memory_mb": 16000},
        "wall_time": {"estimated_minutes": 255, "at_cores": 8},
    });
    let result =
        run(&[&["render", "submit", "t", "--updates", "-"], flags].concat(), with(&update, fields).to_string());
    assert_eq!(result.code, 0, "{}", result.stderr);
    result.stdout.lines().filter(|line| !line.starts_with('#')).map(str::to_owned).collect()
}

#[test]
fn time_and_memory_are_restated_for_the_cores_that_are_advised() {
    let memory = json!({"request_mb": 12450, "at_cores": 8, "per_core_mb": 1000, "ladder_mb": [10000, 12000]});
    let on =
        |min: u16, max: u16| submit_lines(json!({"cores": {"min": min, "max": max}, "memory": memory}), &[]).join("; ");
    assert_eq!(
        on(4, 4),
        "request_cpus = 4; request_memory = 10000; retry_request_memory = 12000, 16000; +MaxWallTimeMins = 510"
    );
    assert_eq!(
        on(10, 12),
        "request_cpus = 10; request_memory = 12000; retry_request_memory = 14000, 18000; +MaxWallTimeMins = 255"
    );
    // On two cores it could take 1,020 min, and the owner allows 960.
    assert!(on(1, 2).starts_with("request_cpus = 8; ") && on(1, 2).ends_with("= 255"));
}

#[test]
fn where_a_kill_is_final_there_is_one_memory_request() {
    let fields = json!({"system": "crab", "memory": {"request_mb": 3000, "ladder_mb": [2000, 3000]}, "disk": {"request_mb": 500}});
    assert_eq!(submit_lines(fields, &[])[1..3], ["request_memory = 3000", "request_disk = 500M"]);
}

#[test]
fn a_time_that_kills_is_in_the_sites_unit_and_above_the_longest_job() {
    let longest = json!({"percentiles": {"wall_s": {"p50": 6000, "p95": 9000, "p99": 12000, "max": 18000}}});
    let last_line = |flags: &[&str]| submit_lines(longest.clone(), flags).pop().unwrap();
    assert_eq!(last_line(&["--time-attribute", "MaxRuntime"]), "+MaxRuntime = 22500");
    assert_eq!(last_line(&["--time-attribute", "jobflavour"]), "+JobFlavour = \"workday\"");
    assert_eq!(last_line(&["--set", "records.time_requests.Hours={unit=\"h\",kills=false}"]), "+Hours = 5");
    let of_cern = all_with(&baseline(), json!({"MaxWallTimeMins": null, "MaxRuntime": 72_000}));
    assert!(run(&["report", "-"], json_lines(&of_cern)).stdout.trim_end().ends_with("+MaxRuntime = 9000"));
}

#[test]
fn explain_advise_and_render_give_one_set() {
    // At 40% efficiency, four cores are too many.
    let on_too_many =
        |job: &Value| with(job, json!({"RemoteUserCpu": job["LastRemoteWallClockTime"].as_f64().unwrap() * 1.8}));
    let jobs: Vec<Value> = baseline().iter().map(on_too_many).collect();
    let rendered = run(&["render", "submit", "--updates", "-"], advise(&jobs).to_string()).stdout;
    assert!(rendered.contains("request_cpus = 2\n") && rendered.ends_with("+MaxWallTimeMins = 255\n"), "{rendered}");
    let text = explain(&jobs);
    assert!(text.ends_with(&rendered.lines().skip(1).map(|line| format!("  {line}\n")).collect::<String>()), "{text}");
    let table = run(&["advise", "-"], json_lines(&jobs)).stdout;
    assert!(table.contains("1,200 -> 255") && table.contains("4 -> 2"), "{table}");
}

#[test]
fn a_task_whose_jobs_are_all_killed_is_told_what_to_raise() {
    let killed = json!({"JobStatus": 3, "ExitCode": null, "RemoveReason": "Removed due to wall clock limit", "MaxWallTimeMins": 60});
    let text = explain(&all_with(&series(0, 43, 3600, 1000), killed));
    assert!(
        text.contains(
            "43 of 43 jobs (100%) were killed or held for wall time, at up to 60 min. Raise the wall time to "
        ),
        "{text}"
    );
    assert!(text.contains("43 stopped") && !text.to_lowercase().contains("too few jobs"), "{text}");
}

#[test]
fn missing_advice_has_its_real_cause_and_what_would_change_it() {
    let text = explain(&all_with(&baseline(), json!({"RequestCpus": null})));
    assert!(text.contains("The records do not give the cores that jobs ran on. More jobs will not help"), "{text}");
    assert!(explain(&series(0, 3, 600, 1000)).contains("Advice comes when more jobs have succeeded."));
}

#[test]
fn our_words_have_meanings_numbers_have_separators_and_nothing_is_said_twice() {
    let stuck = json!({"JobStatus": 3, "ExitCode": null, "RemoveReason": "Removed due to wall clock limit", "RemoteUserCpu": 0});
    for jobs in [series(0, 1, 600, 12_000), series(0, 30, 600, 12_000), baseline_and(extras(1, 72_000, stuck))] {
        let text = explain(&jobs);
        let prose = text.split("Lines to paste").next().unwrap();
        for word in ["ladder", "settled", "slack", "tail", "stuck"] {
            assert!(
                !prose.contains(&format!(" {word}")) || prose.contains(&format!("\n  {word}: ")),
                "{word} in {text}"
            );
        }
        let words: Vec<&str> =
            prose.split_whitespace().map(|word| word.trim_matches([',', '.', ';', ':', '(', ')'])).collect();
        assert!(!words.iter().any(|word| word.len() > 4 && word.parse::<u32>().is_ok()), "{text}");
        assert!(
            !words.windows(2).any(|pair| pair[0] == "1" && ["jobs", "cores", "peaks", "kills"].contains(&pair[1])),
            "{text}"
        );
        assert!(prose.matches("no CPU").count() <= 2, "{text}");
    }
}
