//! The exports of Slurm, Nextflow and HTCondor's tools, and the outcomes and units of the generic record.

use serde_json::{Value, json};

use crate::harness::*;

fn advise_text(text: &str, settings: &[&str]) -> Run {
    let settings = settings.iter().flat_map(|setting| ["--set", setting]);
    run(&["advise", "-", "--json"].into_iter().chain(settings).collect::<Vec<_>>(), text)
}

#[track_caller]
fn task<'u>(updates: &'u [Value], name: &str) -> &'u Value {
    updates.iter().find(|update| update["task"] == name).unwrap_or_else(|| panic!("no {name} in {updates:?}"))
}

#[track_caller]
fn only(text: &str, settings: &[&str]) -> Value {
    let mut tasks = advise_text(text, settings).lines().into_iter().filter(|update| update["system"] != "family");
    let first = tasks.next().unwrap();
    assert_eq!(tasks.next(), None);
    first
}

/// Succeeded, failed, killed for memory, killed for time, running.
fn counts<'u>(updates: impl IntoIterator<Item = &'u Value>) -> [i64; 5] {
    let tasks: Vec<&Value> = updates.into_iter().filter(|update| update["system"] != "family").collect();
    let total = |name: &str| tasks.iter().map(|update| update["jobs"][name].as_i64().unwrap()).sum();
    ["succeeded", "failed", "memory_killed", "time_killed", "running"].map(total)
}

/// The longest success in seconds, and the largest in MB.
fn maxima(update: &Value) -> Value {
    json!([update["percentiles"]["wall_s"]["max"], update["percentiles"]["memory_mb"]["max"]])
}

fn requests(update: &Value) -> Value {
    json!(["wall_minutes", "cores", "memory_mb"].map(|name| &update["requested"][name]))
}

#[test]
fn every_form_of_a_real_slurm_gives_the_same_jobs() {
    for form in ["sacct.txt", "sacct-table.txt", "sacct.json.gz"] {
        let updates = run(&["advise", "--json", &format!("slurm/{form}")], "").lines();
        assert_eq!(counts(&updates), [9, 2, 2, 1, 1], "{form}");
        assert_eq!(requests(task(&updates, "nobody/fit")), json!([1563, 1, 300]));
        assert_eq!(requests(task(&updates, "nobody/percore")), json!([10, 2, 400]));
        assert_eq!(requests(task(&updates, "nobody/unlimited")), json!([null, 1, 100]));
        assert_eq!(maxima(task(&updates, "nobody/requeued"))[0], 12);
        assert_eq!(task(&updates, "nobody/a long name, with|pipe")["system"], "slurm");
    }
    let together = run(&["advise", "--json", "slurm/sacct.txt", "slurm/sacct.json.gz"], "").lines();
    assert_eq!(counts(&together), [9, 2, 2, 1, 1]);
    assert_eq!(counts(&run(&["advise", "--json", "slurm/sacct-long.txt.gz"], "").lines()), [9, 2, 2, 1, 1]);
    // The completion plugin knows no steps, so it misses one kill. The running job had been cancelled by then.
    assert_eq!(counts(&run(&["advise", "--json", "slurm/jobcomp.jsonl.gz"], "").lines()), [10, 3, 1, 1, 0]);
}

#[test]
fn converted_jobs_go_through_kafka_unchanged() {
    for file in ["slurm/jobcomp.jsonl.gz", "slurm/sacct.txt", "event_logs/jobs.log"] {
        let settings = ["--json", file, "--set", "window.max_age=36500d", "--set", "policy.min_jobs=1"];
        let [direct, sent] = ["advise", "demo"].map(|command| run(&[&[command], &settings[..]].concat(), "").lines());
        assert!(!sent.is_empty(), "{file}");
        for update in sent.iter().filter(|update| update["system"] != "family") {
            assert_eq!(update["jobs"], task(&direct, update["task"].as_str().unwrap())["jobs"], "{file}");
        }
    }
}

#[test]
fn a_converted_job_that_was_sent_to_kafka_still_opens() {
    let update = only(include_str!("../golden/converted-job-v1.json"), &[]);
    assert_eq!(
        (&update["task"], maxima(&update), requests(&update)),
        (&json!("u1/fit"), json!([6000, 1800]), json!([1440, 2, 4096]))
    );
}

#[test]
fn a_missing_column_of_sacct_gives_the_command_that_has_it() {
    let refused = run(&["advise", "slurm/sacct-default.txt"], "");
    assert!(refused.code == 1 && refused.stderr.contains("lacks Elapsed") && refused.stderr.contains("sacct -a -D -P"));
    let no_state = advise_text("JobID|JobName|Elapsed|ExitCode\n1|a|01:00:00|0:0\n", &[]);
    assert!(no_state.code == 1 && no_state.stderr.contains("lacks State"));
    let no_steps = advise_text("JobID|JobName|Elapsed|State|MaxRSS|\n1|a|01:00:00|COMPLETED||\n", &[]);
    assert!(no_steps.code == 0 && no_steps.stderr.contains("leave out -X") && no_steps.stderr.contains("lacks dates"));
}

#[test]
fn slurms_memory_is_that_of_a_node() {
    let header = "JobID|JobName|State|Start|End|AllocCPUS|NNodes|NTasks|ReqMem|MaxRSS\n";
    let row = |id: &str, hours: [u8; 2], rest: &str| {
        format!("{id}|a|COMPLETED|2026-01-02T0{}:00:00|2026-01-02T0{}:00:00|{rest}\n", hours[0], hours[1])
    };
    let read = |request: &str, steps: &[String]| {
        let update = only(&format!("{header}{}{}", row("7", [1, 3], &format!("8|2||{request}|")), steps.concat()), &[]);
        json!([requests(&update)[2], maxima(&update)[1]])
    };
    let step = |id, hours| row(id, hours, "8|2|8||102400K");
    for request in ["1Gc", "4096Mn", "8G"] {
        assert_eq!(read(request, &[step("7.0", [1, 3])]), json!([4096, 400]), "{request}");
    }
    assert_eq!(read("8G", &[step("7.0", [1, 2]), step("7.1", [2, 3])]), json!([4096, 400]));
    assert_eq!(read("8G", &[step("7.0", [1, 3]), step("7.1", [2, 3])]), json!([4096, 800]));
    assert_eq!(read("0n", &[row("7.batch", [1, 3], "8|1|1||231092")]), json!([null, null]));
}

#[test]
fn what_narrow_columns_have_cut_is_still_told_apart() {
    let table = "\
$ sacct -o JobID,JobName,State,Elapsed,Timelimit,MaxRSS
       JobID    JobName      State    Elapsed  Timelimit     MaxRSS
------------ ---------- ---------- ---------- ---------- ----------
12345678_10+        fit  COMPLETED 1-02:03:04 14-00:00:+
12345678_10+      batch  COMPLETED 1-02:03:04               204800K
12345678_10+        fit OUT_OF_ME+   00:10:00 14-00:00:+
12345678_10+      batch OUT_OF_ME+   00:10:00               409600K
12345678_11         fit CANCELLED+   00:10:00 14-00:00:+
12345678_11+      batch  CANCELLED   00:10:00               102400K
12345678_[1+        fit    PENDING   00:00:00 14-00:00:+
";
    let update = only(table, &[]);
    assert_eq!(
        (counts([&update]), maxima(&update), &requests(&update)[0]),
        ([1, 1, 1, 0, 0], json!([93_784, 200]), &json!(20_160))
    );
}

#[test]
fn a_separator_in_free_text_is_put_back_where_the_other_cells_show_its_place() {
    let table = "JobID|JobName|State|Constraints|Elapsed\n1|a|COMPLETED|p100|v100|01:00:00\n";
    assert_eq!(maxima(&only(table, &[]))[0], 3600);
}

#[test]
fn sacct_is_read_with_any_delimiter_and_without_times() {
    for mark in [";|;", "@", "\t", ","] {
        let table = "JobID|JobName|MaxRSS|State\n7|fit||COMPLETED\n7.batch|batch|2G|COMPLETED\n".replace('|', mark);
        assert_eq!(maxima(&only(&table, &[])), json!([null, 2048]), "{mark}");
    }
}

#[test]
fn jobs_of_workflow_managers_are_named_by_their_programs() {
    let table = "JobID|JobName|State|Elapsed|Comment
1|0f0f0f0f-0f0f-0f0f-0f0f-0f0f0f0f0f0f|COMPLETED|01:00|rule_align_wildcards_s1
2|nf-SORT_(s1)|COMPLETED|01:00|\n3|nf-SORT_(s2)|COMPLETED|01:00|\n";
    let updates = advise_text(table, &[]).lines();
    assert_eq!(["rule_align", "nf-SORT"].map(|name| counts([task(&updates, name)])[0]), [1, 2]);
}

#[test]
fn the_new_shape_of_saccts_json_is_read() {
    let number = |number: i64| json!({"set": true, "infinite": false, "number": number});
    let unset = json!({"set": false, "infinite": false, "number": 0});
    let job = |id: i64, state: &str| {
        let used = json!([{"type": "mem", "count": 300 << 20}]);
        json!({
            "job_id": id, "name": "fit", "user": "u1", "array": {"job_id": 0, "task_id": unset}, "state": {"current": [state]},
            "time": {"start": EPOCH_S, "end": EPOCH_S + 600, "elapsed": 600, "limit": number(60)},
            "tres": {"requested": [{"type": "cpu", "count": 4}, {"type": "mem", "count": 6144}], "allocated": []},
            "steps": [{"step": {"name": "batch"}, "state": [state], "tasks": {"count": 1}, "tres": {"requested": {"max": used}}}],
        })
    };
    let document =
        |jobs: [Value; 2]| json!({"jobs": jobs, "meta": {"command": ["sacct", "]"]}, "warnings": []}).to_string();
    let two_days =
        [document([job(1, "COMPLETED"), job(2, "TIMEOUT")]), document([job(3, "OUT_OF_MEMORY"), job(4, "NODE_FAIL")])];
    let result = advise_text(&two_days.join("\n"), &[]);
    let update = task(&result.lines(), "u1/fit").clone();
    assert_eq!(
        (counts([&update]), maxima(&update), requests(&update)),
        ([1, 1, 1, 1, 0], json!([600, 300]), json!([60, 4, 6144]))
    );
    assert!(result.stderr.contains("4 records read: 4 used"), "{}", result.stderr);
}

#[test]
fn a_site_keeps_its_mapping_of_sacct_and_may_name_slurms_tasks() {
    let table = "JobID|JobName|Account|State|End|ElapsedRaw\n1|a|physics|TIMEOUT|2026-01-02T03:00:00|60\n";
    let mapping =
        ["records.attributes.task=JobName", "records.attributes.end_time=End", "records.attributes.wall_s=ElapsedRaw"];
    let mapped = only(table, &mapping);
    assert_eq!(
        (&mapped["system"], &mapped["task"], counts([&mapped])),
        (&json!("generic"), &json!("a"), [0, 0, 0, 1, 0])
    );
    assert_eq!(only(table, &["records.task={Account}/{JobName}"])["task"], "physics/a");
}

#[test]
fn a_time_without_a_zone_is_local_in_saccts_table() {
    let as_of = |zone: &str| {
        let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_jobsizer"));
        command.args([
            "advise",
            "--json",
            "--set",
            "records.max_future=1d",
            concat!(env!("CARGO_MANIFEST_DIR"), "/tests/samples/slurm/sacct.txt"),
        ]);
        let stdout = String::from_utf8(command.env_clear().env("TZ", zone).output().unwrap().stdout).unwrap();
        let updates: Vec<Value> = stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        task(&updates, "nobody/fit")["as_of"].as_str().unwrap()[..13].to_owned()
    };
    assert_eq!([as_of("UTC0"), as_of("JST-9")], ["2026-12-26T09", "2026-12-26T00"]);
}

#[test]
fn a_trace_of_nextflow_reads_the_same_raw() {
    let header = "hash\tname\tstatus\texit\tsubmit\tduration\trealtime\t%cpu\tpeak_rss\tcpus\tmemory\ttime\n";
    let readable = "\
ab/01\tRNA:ALIGN (s (1))\tCOMPLETED\t0\t2026-01-02 03:00:00.000\t2h\t1h 50m 3s\t97.1%\t1.5 GB\t2\t4 GB\t1d
ab/01\tRNA:ALIGN (s (1))\tCACHED\t0\t2026-01-02 03:00:00.000\t2h\t1h 50m 3s\t97.1%\t1.5 GB\t2\t4 GB\t1d
ab/02\tRNA:ALIGN (s2)\tFAILED\t137\t2026-01-02 03:00:00.000\t1m\t30.5s\t-\t-\t2\t4 GB\t1d
ab/03\tRNA:ALIGN (s2)\tCOMPLETED\t0\t2026-01-02 04:00:00.000\t1m\t943ms\t50.0%\t20 MB\t2\t8 GB\t1d
ab/04\tRNA:ALIGN (s3)\tFAILED\t140\t2026-01-02 03:00:00.000\t1d\t23h 59m\t-\t-\t2\t4 GB\t1d
ab/05\tRNA:ALIGN (s4)\tFAILED\t1\t2026-01-02 03:00:00.000\t1m\t1s\t-\t-\t2\t4 GB\t1d
ab/06\tRNA:ALIGN (s5)\tABORTED\t-\t2026-01-02 03:00:00.000\t-\t-\t-\t-\t2\t4 GB\t1d
";
    let raw_values = [
        ("2026-01-02 03:00:00.000", "1767322800000"),
        ("2026-01-02 04:00:00.000", "1767326400000"),
        ("1h 50m 3s", "6603000"),
        ("23h 59m", "86340000"),
        ("\t2h", "\t7200000"),
        ("\t1m", "\t60000"),
        ("\t1d", "\t86400000"),
        ("30.5s", "30500"),
        ("943ms", "943"),
        ("\t1s", "\t1000"),
        ("%", ""),
        ("1.5 GB", "1610612736"),
        ("20 MB", "20971520"),
        ("4 GB", "4294967296"),
        ("8 GB", "8589934592"),
    ];
    let raw = raw_values.iter().fold(readable.to_owned(), |text, (readable, raw)| text.replace(readable, raw));
    for rows in [readable, &raw] {
        let update = only(&format!("{header}{rows}"), &[]);
        assert_eq!((&update["system"], &update["task"]), (&json!("nextflow"), &json!("RNA:ALIGN")));
        assert_eq!(
            (counts([&update]), maxima(&update), requests(&update)),
            ([2, 1, 1, 1, 0], json!([6603, 1536]), json!([1440, 2, 4096]))
        );
    }
}

#[test]
fn a_trace_that_went_through_a_spreadsheet_is_read() {
    let trace = "Hash;Name;Status;Exit;Submit;Realtime;Peak RSS\r\n\
                 a;A\u{a0}(1);FAILED;1.37E+02;02/01/2026 03:00;1m;-\r\nb;A (2);COMPLETED;0;22/01/2026 03:00;30,5s;1,5 GB\r\n";
    let update = only(trace, &[]);
    assert_eq!((counts([&update]), maxima(&update)), ([1, 0, 1, 0, 0], json!([30.5, 1536])));
}

#[test]
fn a_script_in_a_trace_may_span_lines() {
    let script = "\n    run --a\n\n    run \"b\n";
    let in_the_middle =
        format!("hash\tname\tscript\tstatus\trealtime\n1\tA\t{script}\tCOMPLETED\t1m\n2\tA\t{script}\tFAILED\t2m\n");
    let at_the_end =
        format!("hash\tname\tstatus\trealtime\tscript\n1\tA\tCOMPLETED\t1m\t{script}\n2\tA\tFAILED\t2m\t{script}\n");
    for trace in [in_the_middle, at_the_end] {
        assert!(advise_text(&trace, &[]).stderr.contains("2 records read: 2 used"), "{trace}");
    }
}

#[test]
fn advice_is_given_in_the_terms_of_slurm_and_nextflow() {
    let lines = |target: &str, header: &str, row: &dyn Fn(i64, i64) -> String| {
        let now_s = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs() as i64;
        let table = header.to_owned() + &(0..300).map(|id| row(id, now_s - (300 - id) * 1200)).collect::<String>();
        let rendered = run(&["render", target, "--updates", "-"], advise_text(&table, &[]).stdout).stdout;
        let explained = run(&["explain", "fit", "-"], &table).stdout;
        assert!(rendered.lines().skip(1).all(|line| explained.contains(line.trim())), "{rendered}\n{explained}");
        rendered
    };
    let job = |id, end_s| format!("{id}|fit|COMPLETED|{end_s}|01:00:00|1-00:00:00|16G|1000M\n");
    let sbatch = lines("slurm", "JobID|JobName|State|End|Elapsed|Timelimit|ReqMem|MaxRSS\n", &job);
    assert!(sbatch.contains("\n#SBATCH --mem=1") && sbatch.contains("\n#SBATCH --time=0-02:10:00"), "{sbatch}");

    let job = |id, end_s: i64| format!("{id}\tfit (s{id})\tCOMPLETED\t{}\t1h\t1d\t16 GB\t1000 MB\n", end_s * 1000);
    let config = lines("nextflow", "hash\tname\tstatus\tcomplete\trealtime\ttime\tmemory\tpeak_rss\n", &job);
    assert!(
        config.contains("withName: 'fit' {") && config.contains("'16384 MB', '32768 MB'][Math.min(task."),
        "{config}"
    );
}

#[test]
fn a_real_event_log_agrees_with_the_history() {
    let logged = run(&["advise", "--json", "event_logs/jobs.log"], "").lines();
    let history = run(&["advise", "--json", "event_logs/history.jsonl.gz"], "").lines();
    let (logged, history) = (task(&logged, "jobs"), task(&history, "nobody/-/job.py"));
    // Two held jobs and a running one had not reached the history.
    assert_eq!([counts([logged]), counts([history])], [[5, 2, 1, 1, 1], [5, 2, 0, 0, 0]]);
    assert_eq!((maxima(logged), requests(logged)), (json!([15, 318]), json!([null, 1, 200])));

    let nodes = run(&["advise", "--json", "event_logs/flow.dag.nodes.log"], "").lines();
    assert_eq!(["flow.dag/align", "flow.dag/merge"].map(|name| counts([task(&nodes, name)])[0]), [2, 1]);
}

#[test]
fn an_old_event_log_has_no_years_and_may_hold_a_job_without_evicting_it() {
    let log = "\
000 (7.000.000) 12/31 23:00:00 Job submitted from host: <10.0.0.1:9618>\n    DAG Node: fit3\n...
000 (8.000.000) 12/31 23:00:00 Job submitted from host: <10.0.0.1:9618>\n    DAG Node: fit4\n...
001 (7.000.000) 12/31 23:30:00 Job executing on host: <10.0.0.2:9618>\n...
001 (8.000.000) 12/31 23:30:00 Job executing on host: <10.0.0.2:9618>\n...
007 (8.000.000) 12/31 23:40:00 Shadow exception!\n\tError from slot1\n...
012 (8.000.000) 12/31 23:40:00 Job was held.\n\tError from slot1\n\tCode 34 Subcode 0\n...
005 (7.000.000) 01/01 00:30:00 Job terminated.\n\t(1) Normal termination (return value 0)
\tPartitionable Resources :    Usage  Request Allocated
\t   Cpus                 :                 2         2
\t   Memory (MB)          :      900     2000      2048\n...
009 (8.000.000) 01/05 09:00:00 Job was aborted by the user.\n\tvia condor_rm (by user u1)\n...
";
    let result = advise_text(log, &["records.max_future=7d"]);
    let update = task(&result.lines(), "jobs/fit").clone();
    assert_eq!(
        (counts([&update]), maxima(&update), requests(&update)),
        ([1, 0, 1, 0, 0], json!([3600, 900]), json!([null, 2, 2000]))
    );
}

#[test]
fn a_table_of_condor_history_is_read_with_any_columns() {
    let real = run(&["advise", "--json", "event_logs/history-af-jh.txt"], "").lines();
    assert_eq!(counts([task(&real, "nobody/-/job.py")]), [5, 3, 0, 0, 0]);

    let few =
        "JobBatchName ExitCode RemoteWallClockTime MemoryUsage\nmy fit 0 600.0 30\nmy fit undefined 9.0 undefined\n";
    let update = only(few, &[]);
    assert_eq!(
        (&update["task"], counts([&update]), maxima(&update)),
        (&json!("-/my fit/-"), [1, 1, 0, 0, 0], json!([600, 30]))
    );
    for (table, remedy) in [
        ("ClusterId ProcId JobStatus MemoryUsage\n1 0 4 30\n", "lacks ExitCode"),
        ("JobBatchName Args ExitCode JobStatus\na b c 0 4\n", "export with -af:th"),
    ] {
        assert!(advise_text(table, &[]).stderr.contains(remedy), "{table}");
    }
}

/// Generic records with one more column.
fn with_column(title: &str, cells: &[&str]) -> String {
    let rows = cells.iter().enumerate().map(|(id, cell)| format!("t,{id},{EPOCH_S},60,{cell}\n"));
    format!("task,job_id,end_time,wall_s,{title}\n{}", rows.collect::<String>())
}

#[test]
fn outcomes_are_read_as_words_and_as_exit_codes() {
    let words = ["COMPLETED", "done", "CANCELLED by 7", "Out of memory", "TIMEOUT", "running", "PENDING"];
    for title in ["status", "State", "Job State", "outcome"] {
        assert_eq!(counts([&only(&with_column(title, &words), &[])]), [2, 1, 1, 1, 1], "{title}");
    }
    let codes = ["0", "0:0", "1", "0:9", "137", ""];
    for title in ["exit_code", "ExitCode", "Exit Status", "rc"] {
        assert_eq!(counts([&only(&with_column(title, &codes), &[])]), [2, 4, 0, 0, 0], "{title}");
        let mapped_as_ok = format!("records.attributes.ok={title}");
        assert_eq!(counts([&only(&with_column(title, &codes), &[&mapped_as_ok])]), [2, 4, 0, 0, 0], "{title}");
    }
    assert_eq!(counts([&only(&with_column("status,exit_code", &["done,0", "done,2"]), &[])]), [1, 1, 0, 0, 0]);
    assert_eq!(counts([&only(&with_column("ok,state", &["1,Ohio", "0,TIMEOUT"]), &[])]), [1, 0, 0, 1, 0]);
}

#[test]
fn an_outcome_that_is_not_understood_stops_the_command_until_it_is_explained() {
    let cases: [(&str, &[&str], &str, [i64; 5]); 4] = [
        ("status", &["done", "Z"], "records.outcomes.Z=time_killed", [1, 0, 0, 1, 0]),
        ("status", &["0", "1"], "records.attributes.exit_code=status", [1, 1, 0, 0, 0]),
        ("Final exit", &["0", "1"], "records.attributes.exit_code=Final exit", [1, 1, 0, 0, 0]),
        ("result", &["0.5", "0.7"], "records.attributes.status=", [2, 0, 0, 0, 0]),
    ];
    for (title, cells, answer, expected) in cases {
        let asked = advise_text(&with_column(title, cells), &[]);
        assert!(
            asked.code == 1 && asked.stdout.is_empty() && asked.stderr.contains("looks like an outcome"),
            "{}",
            asked.stderr
        );
        assert_eq!(counts([&only(&with_column(title, cells), &[answer])]), expected, "{answer}");
    }
}

#[test]
fn a_column_of_cpus_is_a_count() {
    let table = with_column("cpus", &["8"]);
    assert!(advise_text(&table, &[]).stderr.contains(r#"ignoring CSV columns ["cpus"]"#));
    assert_eq!(only(&table, &["records.attributes.cores=cpus"])["requested"]["cores"], 8);
}

#[test]
fn a_value_may_carry_its_own_unit() {
    let table = |took: &str, rss: &str| {
        format!("task;job_id;end_time;Took;RSS;req_wall_min\nt;1;{EPOCH_S};{took};{rss};1-00:00:00\n")
    };
    let mapping = ["records.attributes.wall_s={ from = 'Took', unit = 'h' }", "records.attributes.peak_mem_mb=RSS"];
    for (took, rss) in [("1.5", "1536"), ("1h 30m", "1,5 GB"), ("01:30:00", "1572864K"), ("1:30", "1.536,0 MiB")] {
        let update = only(&table(took, rss), &mapping);
        assert_eq!((maxima(&update), &requests(&update)[0]), (json!([5400, 1536]), &json!(1440)), "{took} {rss}");
    }
    let mixed = format!("task;job_id;end_time;wall_s;peak_mem_mb;req_mem_mb\nt;1;{EPOCH_S};60;1.5 GB;4.000\n");
    assert!(advise_text(&mixed, &[]).stderr.contains("set records.decimal_mark"));
    let asked = advise_text(&table("1:30", "1"), &["records.attributes.wall_s=Took"]);
    assert!(asked.code == 1 && asked.stderr.contains("wall_s is 1:30, which is ambiguous"), "{}", asked.stderr);
}
