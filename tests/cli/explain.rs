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
        "request_cpus = 4; if version >= 25.2.1; request_memory = 10000; retry_request_memory = 12000, 16000; \
         else; request_memory = 12450; endif; +MaxWallTimeMins = 510"
    );
    assert_eq!(
        on(10, 12),
        "request_cpus = 10; if version >= 25.2.1; request_memory = 12000; retry_request_memory = 14000, 18000; \
         else; request_memory = 14450; endif; +MaxWallTimeMins = 255"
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
    assert_eq!(last_line(&["--time-attribute", "MaxRuntime"]), "+MaxRuntime = 36000");
    assert_eq!(last_line(&["--time-attribute", "jobflavour"]), "+JobFlavour = \"tomorrow\"");
    assert_eq!(last_line(&["--set", "records.time_requests.Hours={unit=\"h\",kills=false}"]), "+Hours = 5");
    let of_cern = all_with(&baseline(), json!({"MaxWallTimeMins": null, "MaxRuntime": 72_000}));
    // Twice the estimate of 125 min, which is above the longest run, in the answer as in the lines.
    let page = explain(&of_cern);
    assert!(
        page.contains("250 min of wall time (down from 1,200)") && page.trim_end().ends_with("+MaxRuntime = 15000"),
        "{page}"
    );
    assert!(run(&["report", "-"], json_lines(&of_cern)).stdout.trim_end().ends_with("+MaxRuntime = 15000"));
}

#[test]
fn explain_advise_and_render_give_one_set() {
    // At 40% efficiency, four cores are too many.
    let on_too_many =
        |job: &Value| with(job, json!({"RemoteUserCpu": job["LastRemoteWallClockTime"].as_f64().unwrap() * 1.8}));
    let jobs: Vec<Value> = baseline().iter().map(on_too_many).collect();
    let rendered = run(&["render", "submit", "--updates", "-"], advise(&jobs).to_string()).stdout;
    let minutes = rendered.trim_end().rsplit_once("+MaxWallTimeMins = ").unwrap().1;
    // Of 120 min on four cores, 88 are serial.
    assert!(rendered.contains("request_cpus = 2\n") && (152..180).contains(&minutes.parse().unwrap()), "{rendered}");
    let text = explain(&jobs);
    assert!(text.ends_with(&rendered.lines().skip(1).map(|line| format!("  {line}\n")).collect::<String>()), "{text}");
    let table = run(&["advise", "-"], json_lines(&jobs)).stdout;
    assert!(table.contains(&format!("1,200 -> {minutes} ")) && table.contains("4 -> 2"), "{table}");
}

#[test]
fn a_task_whose_jobs_are_all_killed_is_told_what_to_raise() {
    let killed = json!({"JobStatus": 3, "ExitCode": null, "RemoveReason": "Removed due to wall clock limit", "MaxWallTimeMins": 60});
    let text = explain(&all_with(&series(0, 43, 3600, 1000), killed));
    assert!(
        text.contains(
            "43 jobs were killed for wall time. The wall time ran out at up to 60 min. Raise the wall time to "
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
        assert!(!prose.contains('[') && prose.matches("no CPU").count() <= 2, "{text}");
    }
}

/// Two runs of one workflow that have ended, and three jobs of a third.
fn runs_of_a_workflow() -> Vec<Value> {
    let run = |number: i64, num_jobs: i64| {
        all_with(&series(200 * number, num_jobs, 600, 1000), json!({"JobBatchName": format!("flow.dag+{number}")}))
    };
    [run(0, 150), run(1, 150), run(2, 3)].concat()
}

#[test]
fn borrowed_advice_says_whose_it_is_and_kin_are_not_listed_as_tasks() {
    let input = json_lines(&runs_of_a_workflow());
    let text = run(&["explain", "user1/flow.dag+2/payload", "-"], &input).stdout;
    assert!(
        text.contains("Borrowed from its kin, the tasks named user1/flow.dag+#/payload") && text.contains("\n  kin: "),
        "{text}"
    );
    assert!(text.ends_with("+MaxWallTimeMins = 15\n"), "{text}");
    assert!(!run(&["advise", "-"], &input).stdout.contains("family/"));
    let updates = run(&["advise", "-", "--json"], &input).stdout;
    assert!(
        updates.contains("near/") && !run(&["render", "submit", "--updates", "-"], updates).stdout.contains("family/")
    );
}

#[test]
fn the_lines_lower_no_limit_that_kills_on_the_evidence_of_kin() {
    let jobs = all_with(&runs_of_a_workflow(), json!({"MaxWallTimeMins": null, "MaxRuntime": 72_000}));
    let text = run(&["explain", "user1/flow.dag+2/payload", "-"], json_lines(&jobs)).stdout;
    assert!(text.ends_with("+MaxRuntime = 72000\n") && text.contains("ask for 8000 MB from the start"), "{text}");
    assert!(text.contains("from HTCondor 25.2.1, and not in the long-term releases 24.0 and 25.0"), "{text}");
}

/// Memory follows the input, from 10 to 1,000 MB of it.
fn jobs_by_input() -> Vec<Value> {
    let job = |id: i64| {
        let input_mb = 10 + id * 37 % 100 * 10;
        with(&ad(id, id * 1200, 600, 200 + 6 * input_mb + id % 7), json!({"TransferInputSizeMB": input_mb}))
    };
    (0..600).map(job).collect()
}

#[test]
fn need_is_shown_against_input_size_with_each_segment() {
    let (text, update) = (explain(&jobs_by_input()), advise(&jobs_by_input()));
    assert!(text.contains("Needs follow the input") && text.contains("Memory against input size"), "{text}");
    let num_rows = text.lines().filter(|line| line.starts_with("input ") && line.contains(" MB  ")).skip(1).count();
    let ranges = update["segments"].as_array().unwrap().iter().filter(|segment| !segment["input_size"].is_null());
    assert!(num_rows > 1 && num_rows == ranges.count(), "{text}");
    let first_mb = &update["segments"][0]["memory"]["ladder_mb"][0];
    let lines = run(&["render", "submit", "--updates", "-", "--input-size", "10"], update.to_string()).stdout;
    assert!(first_mb.as_i64() < Some(2000) && lines.contains(&format!("\nrequest_memory = {first_mb}\n")), "{lines}");
}

fn explain_job(id: &str, records: &[Value]) -> Run {
    run(&["explain", id, "-"], json_lines(records))
}

fn idle(id: i64, changes: Value) -> Value {
    let ad = json!({
        "GlobalJobId": format!("schedd#{id}.5#1"), "Owner": "user1", "Cmd": "/bin/payload", "JobStatus": 1,
        "RequestCpus": 4, "RequestMemory": 8000, "MaxWallTimeMins": 1200,
    });
    with(&ad, changes)
}

#[test]
fn a_finished_job_has_its_task_its_request_and_what_it_was_given() {
    let edits =
        json!({"RequestMemory": 4200, "JobSizerOriginalRequestMemory": 8000, "JobSizerApplied": "RequestMemory=4200"});
    let text = explain_job("10000.0", &baseline_and(extras(1, 6000, edits))).stdout;
    assert!(
        text.starts_with(
            "Job 10000.0\n\nIt succeeded on 29 May 2026, and belongs to the task htcondor/user1/-/payload."
        ),
        "{text}"
    );
    let memory = text.lines().find(|line| line.starts_with("memory, MB")).unwrap();
    assert_eq!(memory.split_whitespace().collect::<Vec<_>>()[2..5], ["8,000", "4,200", "3,800"]);
    assert!(text.contains("jobsizer has set RequestMemory=4200.") && text.contains("Wall time: "), "{text}");
}

#[test]
fn a_queued_job_gets_the_advice_for_its_own_input_or_its_kins() {
    let first_attempt_mb = |input_mb: i64| -> u32 {
        let text = explain_job(
            "7000.5",
            &[jobs_by_input(), vec![idle(7000, json!({"TransferInputSizeMB": input_mb}))]].concat(),
        )
        .stdout;
        assert!(text.contains("It waits in the queue"), "{text}");
        text.lines().find_map(|line| line.strip_prefix("  request_memory = ")).unwrap().parse().unwrap()
    };
    assert!(first_attempt_mb(20) < 2000 && first_attempt_mb(990) > 6000);
    let of_new_run = idle(7000, json!({"JobBatchName": "flow.dag+9"}));
    let text = explain_job("7000.5", &[runs_of_a_workflow(), vec![of_new_run]].concat()).stdout;
    assert!(text.contains("Wall time: borrowed from its kin"), "{text}");
}

#[test]
fn a_job_that_gets_nothing_is_told_why() {
    for (changes, why) in [
        (json!({"RequestMemory": 20_000}), "it asks for more than"),
        (json!({"Owner": "user2"}), "neither its task nor its kin have advice"),
        (json!({"JobSizerOptOut": true}), "Its owner has opted out"),
    ] {
        let text = explain_job("7000.5", &baseline_and(vec![idle(7000, changes)])).stdout;
        assert!(text.contains(why), "{why} in {text}");
    }
    let unknown = explain_job("7001.5", &baseline());
    assert!(unknown.code == 1 && unknown.stderr.contains("no job or task is named \"7001.5\""), "{}", unknown.stderr);
}

#[test]
fn a_task_that_is_named_like_a_job_is_still_a_task() {
    let text = explain_job("7.0", &all_with(&baseline(), json!({"CRAB_ReqName": "7.0"}))).stdout;
    assert!(text.starts_with("crab/7.0\n"), "{text}");
}

#[test]
fn no_sentence_puts_nearly_all_jobs_below_a_bar_that_is_drawn_above_them() {
    let text = run(&["explain", "user1/nightly-sim/payload", "history.gz"], "").stdout;
    assert!(
        text.contains("none over 335 MB") && text.contains(" stopped") && !text.contains("at most 257 MB"),
        "{text}"
    );
}
