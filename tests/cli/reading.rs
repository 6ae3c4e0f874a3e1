//! What one record is taken to mean.

use serde_json::{Value, json};

use crate::harness::*;

fn one(changes: Value) -> Value {
    advise(&[with(&ad(1, 0, 7200, 4000), changes)])
}

fn outcome(update: &Value) -> &str {
    let counts = update["jobs"].as_object().unwrap();
    counts.iter().find(|(name, count)| *name != "stuck" && **count == 1).unwrap().0
}

fn maxima(update: &Value) -> Value {
    json!([update["percentiles"]["wall_s"]["max"], update["percentiles"]["memory_mb"]["max"]])
}

#[test]
fn the_spider_and_adstash_give_the_last_run_and_the_unrounded_memory() {
    let document = include_str!("../samples/spider-wmagent-resized-restarted.json");
    let enveloped = format!(r#"{{"metadata": {{"timestamp": 1}}, "data": {document}}}"#);
    for input in [document, &enveloped, include_str!("../samples/adstash-wmagent-resized-restarted.json")] {
        let update = &run(&["advise", "-", "--json"], input).lines()[0];
        assert_eq!((maxima(update), &update["as_of"]), (json!([14_400, 7168]), &json!("2023-11-15T03:46:40Z")));
        let requested = ["wall_minutes", "cores", "memory_mb"].map(|name| &update["requested"][name]);
        assert_eq!(json!(requested), json!([480, 4, 8000]));
    }
    assert_eq!(outcome(&run(&["advise", "spider-wmagent-pss-kill.json", "--json"], "").lines()[0]), "memory_killed");
}

#[test]
fn page_cache_is_not_memory_used_but_a_request_covers_what_the_kill_counts() {
    let jobs = all_with(
        &series(0, 200, 7200, 7990),
        json!({"ProportionalSetSizeKb_RAW": 3900 * 1024, "RequestMemory": 12_000}),
    );
    let (plain, crab) = (advise(&jobs), advise(&all_with(&jobs, json!({"CRAB_ReqName": "t"}))));
    assert_eq!((maxima(&plain), maxima(&crab)), (json!([7200, 3900]), json!([7200, 3900])));
    // 7,990 MB is 8,181,760 KiB, which the schedd rounds up to 10,000,000 KiB, or 9,766 MB.
    assert_eq!((request_mb(&plain), request_mb(&crab)), (Some(8400), Some(9800)));
    // WMAgent's watchdog reads PSS.
    assert_eq!(request_mb(&advise(&all_with(&jobs, json!({"WMAgent_SubTaskName": "/t"})))), Some(4200));
}

#[test]
fn an_impossible_reading_costs_only_itself() {
    let clean = advise(&baseline());
    for peak_kib in ["1610612736", "18446744073709551615", "1e309", "\"NaN\"", "NaN", "-Infinity", "-5", "[1]"] {
        let extra = json_lines(&extras(3, 6600, json!({"ResidentSetSize_RAW": "PEAK", "ImageSize": 9_000_000})));
        let update =
            &run(&["advise", "-", "--json"], json_lines(&baseline()) + &extra.replace("\"PEAK\"", peak_kib)).lines()[0];
        assert_eq!((sizes(update), &update["jobs"]["succeeded"]), (sizes(&clean), &json!(203)), "{peak_kib}");
    }
}

#[test]
fn absent_memory_is_not_zero() {
    let update = advise(&[series(0, 195, 7200, 0), series(195, 3, 7200, 4000)].concat());
    assert_eq!((minutes(&update).is_some(), &update["memory"]), (true, &Value::Null));
    assert_eq!(update["percentiles"]["memory_mb"]["p50"], 4000);
}

#[test]
fn sentinel_times_move_no_clock() {
    let clean = advise(&baseline());
    let cases = [
        json!({"JobCurrentStartDate": -1}),
        json!({"JobCurrentStartDate": 0}),
        json!({"LastRemoteWallClockTime": 1_665_011_894}),
        json!({"CompletionDate": 4_070_908_800_i64}),
        json!({"EnteredCurrentStatus": 0}),
    ];
    for changes in cases {
        let update = advise_with(&baseline_and(extras(3, 6600, changes.clone())), &["window.max_age=100y"]);
        assert_eq!((sizes(&update), &update["as_of"]), (sizes(&clean), &clean["as_of"]), "{changes}");
    }
}

#[test]
fn impossible_durations_do_not_count_toward_the_minimum() {
    for wall_s in [json!(-448), json!(0), json!(null), json!("soon")] {
        let jobs = [series(0, 10, 600, 100), extras(50, 600, json!({"LastRemoteWallClockTime": wall_s}))].concat();
        let update = advise(&jobs);
        assert!(reason(&update, "wall_time").contains("10 successes") && !update["memory"].is_null(), "{update}");
    }
}

#[test]
fn only_the_last_run_is_a_wall_time() {
    let restarted = json!({"NumJobStarts": 3, "RemoteWallClockTime": 36_000});
    assert_eq!(maxima(&one(restarted.clone())), json!([7200, 4000]));
    let mut only_total = restarted;
    only_total["LastRemoteWallClockTime"] = Value::Null;
    assert_eq!(maxima(&one(only_total)), json!([null, 4000]));
    assert_eq!(
        maxima(&one(json!({"LastRemoteWallClockTime": null, "RemoteWallClockTime": 7000}))),
        json!([7000, 4000])
    );
}

#[test]
fn a_shift_of_unit_is_named_and_does_not_collapse_the_advice() {
    let update = advise(&baseline_and(all_with(&series(200, 200, 6600, 1), json!({"ResidentSetSize_RAW": 3800}))));
    assert_eq!(update["memory"], advise(&baseline())["memory"]);
    assert!(update["warnings"][0].as_str().unwrap().contains("memory fell about 10"), "{update}");
    let update = advise(&baseline_and(series(210, 2000, 110, 3800)));
    assert!(minutes(&update) >= Some(120) && reason(&update, "wall_time").contains("wall time fell"), "{update}");
}

#[test]
fn a_failure_is_never_a_success() {
    let (wmagent, crab) = ("WMAgent_SubTaskName", "CRAB_ReqName");
    let cases = [
        (json!({"JobStatus": 3, "ExitCode": null}), "failed"),
        (json!({"JobStatus": 3}), "failed"),
        (json!({"ExitCode": null, "ExitBySignal": true}), "failed"),
        (json!({wmagent: "/t", "Chirp_WMCore_cmsRun_ExitCode": 8021}), "failed"),
        (json!({wmagent: "/t", "ExitCode": 228}), "memory_killed"),
        (json!({wmagent: "/t", "ExitCode": 232}), "time_killed"),
        (json!({wmagent: "/t", "ExitCode": 137}), "failed"),
        (json!({"ExitCode": 228}), "failed"),
        (json!({crab: "t", "JobExitCode": 60307}), "failed"),
        (json!({crab: "t", "JobStatus": 3, "ExitCode": 50666, "MemoryMB": 1, "JobExitCode": 50660}), "memory_killed"),
        (
            json!({crab: "t", "JobStatus": 3, "ExitCode": null, "RemoveReason": "Removed due to wall clock limit"}),
            "time_killed",
        ),
        (
            json!({"JobStatus": 3, "ExitCode": null, "LastHoldReasonCode": 34, "LastHoldReasonSubCode": 102}),
            "memory_killed",
        ),
        (json!({"JobStatus": 3, "ExitCode": null, "RemoveReason": "via condor_rm (by user memory)"}), "failed"),
        (json!({crab: "t", "JobStatus": 3, "CRAB_PostJobStatus": "FINISHED"}), "succeeded"),
    ];
    for (changes, expected) in cases {
        assert_eq!(outcome(&one(changes.clone())), expected, "{changes}");
    }
}

#[test]
fn numbers_may_be_written_any_way_and_an_expression_is_unknown() {
    for cores in [json!(4), json!(4.0), json!("4")] {
        assert_eq!(one(json!({"RequestCpus": null, "requestcpus": cores}))["requested"]["cores"], 4);
    }
    for expression in ["/Expr(a + b)/", "a + b"] {
        assert_eq!(one(json!({"RequestCpus": expression}))["requested"]["cores"], Value::Null);
        assert_eq!(one(json!({"RequestCpus": expression, "CpusProvisioned": 3}))["requested"]["cores"], 3);
    }
}

#[test]
fn resends_are_one_job_and_the_later_verdict_stands() {
    let job = with(&ad(1, 0, 7200, 4000), json!({"CRAB_ReqName": "t"}));
    assert_eq!(advise(&vec![job.clone(); 25]), advise(std::slice::from_ref(&job)));
    let jobs = advise(&[snapshot(&job, 600), job.clone(), snapshot(&job, 7000)])["jobs"].clone();
    assert_eq!((&jobs["succeeded"], &jobs["running"]), (&json!(1), &json!(0)));
    let verdict = with(&job, json!({"CRAB_PostJobStatus": "failed", "JobExitCode": 60307}));
    for records in [[job.clone(), verdict.clone()], [verdict.clone(), job.clone()]] {
        assert_eq!(outcome(&advise(&records)), "failed");
    }
}

#[test]
fn only_payload_jobs_are_read() {
    let crab = |changes| with(&with(&ad(1, 0, 60, 100), json!({"CRAB_Workflow": "t"})), changes);
    let others =
        [json!({"CRAB_Id": "0-1"}), json!({"CRAB_Id": "2-7"}), json!({"JobUniverse": 7}), json!({"JobStatus": 1})];
    let result = run(&["advise", "-"], json_lines(&others.map(crab)));
    assert_eq!(result.code, 1);
    assert!(
        result.stderr.contains("3 skipped (not_payload), first at -:1")
            && result.stderr.contains("1 skipped (not_running)")
    );
}

#[test]
fn the_request_is_that_of_the_latest_first_attempt() {
    let retry = with(&ad(2, 9000, 60, 100), json!({"CRAB_Retry": 1, "RequestMemory": 12_000}));
    let tuned = with(&ad(3, 500, 60, 100), json!({"RequestMemory": 150, "JobSizerOriginalRequestMemory": 7000}));
    assert_eq!(advise(&[ad(1, 0, 60, 100), retry, tuned])["requested"]["memory_mb"], 7000);
}

#[test]
fn dirac_jobs_are_read_under_their_own_names() {
    let job = json!({
        "JobID": 7, "JobGroup": "00012345", "VO": "lhcb", "Status": "Done", "MinorStatus": "Execution Complete",
        "EndExecTime": "2026-06-01 12:00:00", "WallClockTime(s)": "28800.0", "NumberOfProcessors": "8",
        "CPUNormalizationFactor": "15.5", "MemoryUsed(MB)": 12,
    });
    let update = advise(std::slice::from_ref(&job));
    assert_eq!(
        (&update["system"], &update["task"], maxima(&update)),
        (&json!("dirac"), &json!("00012345"), json!([3600, null]))
    );

    let beats = json!([
        ["MemoryUsed", "900.5", "t"],
        ["Vsize", "9e6", "t"],
        ["MemoryUsed", "nan", "t"],
        ["MemoryUsed", 700, "t"]
    ]);
    let old = with(&job, json!({"WallClockTime(s)": null, "ScaledCPUTime": "446400", "HeartBeatData": beats}));
    assert_eq!(maxima(&advise(&[old])), json!([3600, 900.5]));
    let killed = with(&job, json!({"Status": "Failed", "MinorStatus": "Job has reached the CPU limit of the queue"}));
    assert_eq!(outcome(&advise(&[killed])), "time_killed");
    for group in ["lhcb", "00000000"] {
        assert!(
            run(&["advise", "-"], with(&job, json!({"JobGroup": group})).to_string())
                .stderr
                .contains("1 skipped (no_task)")
        );
    }
}

#[test]
fn a_site_maps_its_own_names_and_units() {
    let settings = [
        "records.attributes.job_id=Nr",
        "records.attributes.end_time=Done",
        "records.attributes.wall_s={ from = 'Hours', unit = 'h' }",
        "records.attributes.peak_mem_mb={ from = 'MaxRSS', unit = 'KiB' }",
        "records.task={Project}/{Step}",
    ];
    let own = json!({"Nr": 1, "Done": "2026-06-01", "Hours": 1.5, "MaxRSS": 2_048_000, "Project": "p", "Step": "s"});
    for record in [own.clone(), with(&ad(1, 0, 60, 100), own)] {
        let update = advise_with(&[record], &settings);
        assert_eq!((&update["task"], maxima(&update)), (&json!("p/s"), json!([5400, 2000])));
    }
}

#[test]
fn a_family_is_sized_like_a_task() {
    let jobs: Vec<Value> =
        (0..6).map(|id| with(&ad(1, 0, 60, 900), json!({"CRAB_ReqName": format!("t{id}"), "Release": "r1"}))).collect();
    let updates = run(&["advise", "-", "--json", "--set", "records.family={Release}"], json_lines(&jobs)).lines();
    let sized: Vec<_> = updates
        .iter()
        .filter(|update| !update["memory"].is_null())
        .map(|update| json!([update["system"], update["task"]]))
        .collect();
    assert_eq!((updates.len(), sized), (7, vec![json!(["family", "crab/r1"])]));
}
