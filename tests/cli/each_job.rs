//! Advice for each job: by its request, by its input, and from its kin.

use serde_json::{Value, json};

use crate::harness::*;

const NO_RETRY: &[&str] = &["--no-retry"];

fn asking(memory_mb: i64, jobs: &[Value]) -> Vec<Value> {
    all_with(jobs, json!({"RequestMemory": memory_mb}))
}

/// A job that starts after those of the other helpers have ended.
fn next_job(changes: Value) -> Vec<Value> {
    vec![with(&ad(99_999, 1_500_000, 600, 100), changes)]
}

#[test]
fn a_raised_request_is_not_lowered_until_it_has_evidence_of_its_own() {
    let small = asking(2000, &series(0, 300, 600, 500));
    let started = snapshot(&asking(16_000, &series(300, 1, 600, 12_000))[0], 360_060);
    let failed = all_with(&asking(16_000, &series(301, 10, 5, 10)), json!({"ExitCode": 1}));
    let history = [small, vec![started], failed].concat();
    let update = advise(&history);
    assert_eq!((&update["requested"]["memory_mb"], &update["segments"]), (&json!(2000), &Value::Null));
    assert_eq!(decision(&[history.clone(), next_job(json!({"RequestMemory": 16_000}))].concat(), &[]), (None, vec![]));

    let with_evidence =
        [history, asking(16_000, &series(320, 6, 600, 12_000)), next_job(json!({"RequestMemory": 16_000}))];
    assert_eq!(decision(&with_evidence.concat(), &[]).1, [13_150, 16_000]);
}

#[test]
fn two_kinds_of_job_each_get_their_own_and_the_top_level_is_for_the_smaller() {
    let history = [asking(2000, &series(0, 400, 550, 550)), asking(32_000, &series(400, 400, 550, 12_000))].concat();
    let alternating: Vec<Value> = (0..800)
        .map(|id| with(&history[id as usize % 2 * 400], json!({"GlobalJobId": format!("schedd#{id}.0#1"), "JobCurrentStartDate": EPOCH_S + id * 600, "EnteredCurrentStatus": EPOCH_S + id * 600 + 550})))
        .collect();
    let update = advise(&alternating);
    assert_eq!(json!([update["requested"]["memory_mb"], request_mb(&update)]), json!([2000, 600]));
    let given_mb = |memory_mb: i64| {
        decision(&[alternating.clone(), next_job(json!({"RequestMemory": memory_mb}))].concat(), NO_RETRY).1
    };
    assert_eq!([2000, 32_000, 20_000, 32_001].map(given_mb), [vec![600], vec![12_600], vec![12_600], vec![]]);
}

#[test]
fn the_top_level_covers_jobs_that_ask_for_less_and_use_more() {
    let update = advise(&[asking(3000, &series(0, 20, 600, 2500)), series(20, 300, 600, 500)].concat());
    assert_eq!(json!([update["requested"]["memory_mb"], request_mb(&update)]), json!([8000, 2650]));
}

#[test]
fn jobs_that_each_ask_for_something_else_are_sized_from_those_that_asked_for_most() {
    let jobs: Vec<Value> =
        (0..100).map(|id| with(&ad(id, id * 1200, 600, 470), json!({"RequestMemory": 4000 + id}))).collect();
    let update = advise(&jobs);
    assert_eq!(json!([update["requested"]["memory_mb"], update["memory"]["ladder_mb"][0]]), json!([4080, 500]));
}

fn with_inputs(need_mb: impl Fn(i64) -> i64) -> Vec<Value> {
    let job = |id: i64| {
        let input_mb = 10 + id * 37 % 991;
        with(&ad(id, id * 1200, 600, need_mb(input_mb) + id % 7), json!({"TransferInputSizeMB": input_mb}))
    };
    (0..1000).map(job).collect()
}

#[test]
fn a_need_that_follows_the_input_is_sized_by_ranges_and_gets_only_a_ladder_beyond_the_sizes_seen() {
    let need_mb = |input_mb: i64| 200 + input_mb * input_mb / 200;
    let history = with_inputs(need_mb);
    let update = advise(&history);
    let segments = update["segments"].as_array().unwrap();
    assert!(segments.len() <= 23, "16 ranges, 6 beyond them, and one for an unknown input");
    // A reader of the top-level fields alone would give them to an input of any size.
    assert_eq!(
        json!([update["memory"], update["withheld"]["memory"], minutes(&update)]),
        json!([null, "depends_on_input", 15])
    );
    let for_unknown_input = segments.iter().find(|segment| segment["input_size"].is_null()).unwrap();
    assert!(request_mb(for_unknown_input) > Some(need_mb(1000)));
    for flags in [&[], NO_RETRY] {
        let given = |input_mb: i64| {
            decision(&[history.clone(), next_job(json!({"TransferInputSizeMB": input_mb}))].concat(), flags)
        };
        for input_mb in [0, 300, 1000] {
            let first_mb = given(input_mb).1[0];
            assert!((need_mb(input_mb)..2 * need_mb(input_mb) + 100).contains(&first_mb), "{first_mb} for {input_mb}");
        }
        assert_eq!(given(2000), (Some(15), vec![]), "the time does not follow the input, so it still holds");
        let first_mb = given(1100).1.first().copied();
        let is_as_expected = if flags == NO_RETRY { first_mb.is_none() } else { first_mb > Some(need_mb(1100)) };
        assert!(is_as_expected, "{first_mb:?} just beyond the sizes seen");
    }
}

#[test]
fn an_input_that_explains_nothing_costs_nothing() {
    let history = with_inputs(|_| 1000);
    assert_eq!(advise(&history), advise(&all_with(&history, json!({"TransferInputSizeMB": null}))));
}

#[test]
fn a_few_large_inputs_among_many_small_ones_get_a_range_of_their_own() {
    let job = |id: i64| {
        let (input_mb, need_mb) = if id % 30 == 0 { (5000, 6000) } else { (10, 470) };
        with(&ad(id, id * 1200, 600, need_mb), json!({"TransferInputSizeMB": input_mb}))
    };
    let update = advise(&(0..600).map(job).collect::<Vec<_>>());
    let ranges = update["segments"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|it| !it["input_size"].is_null())
        .map(|it| json!([it["input_size"]["up_to"], it["memory"]["ladder_mb"][0]]));
    assert_eq!(json!(ranges.collect::<Vec<_>>()), json!([[10.0, 500], [5120.0, 6200], [6144.0, 7350], [null, null]]));
}

fn runs(name: impl Fn(i64) -> String, jobs_a_run: i64, memory_mb: impl Fn(i64) -> i64) -> Vec<Value> {
    let job = |id: i64| {
        with(&ad(id, id * 1200, 6000, memory_mb(id / jobs_a_run)), json!({"JobBatchName": name(id / jobs_a_run)}))
    };
    (0..300).map(job).collect()
}

#[test]
fn the_next_run_and_the_next_numbered_batch_start_with_their_kins_sizes() {
    type NameOfRun = fn(i64) -> String;
    let kinds: [(NameOfRun, i64); 4] = [
        (|run| format!("flow.dag+{run}"), 300),
        (|run| format!("Pool-{run}"), 1),
        (|run| format!("batch{run}"), 10),
        (|run| format!("fit_{:08x}", 0xabcd_0000 + run), 10),
    ];
    for (name, jobs_a_run) in kinds {
        let history = [runs(name, jobs_a_run, |_| 1000), next_job(json!({"JobBatchName": name(777)}))].concat();
        let (minutes, attempts_mb) = decision(&history, &[]);
        assert!(
            minutes == Some(105) && matches!(attempts_mb[..], [1000..=1100, .., 8000]),
            "{}: {attempts_mb:?}",
            name(777)
        );
        assert_eq!(decision(&history, &["--set=records.kin=false"]), (None, vec![]));
    }
}

#[test]
fn a_limit_whose_kill_is_final_is_never_lowered_on_kin() {
    let history =
        [runs(|run| format!("flow.dag+{run}"), 300, |_| 1000), next_job(json!({"JobBatchName": "flow.dag+777"}))];
    assert_eq!(decision(&history.concat(), NO_RETRY), (Some(105), vec![]));
}

#[test]
fn near_kin_lend_nothing_where_they_disagree_or_the_job_asks_for_more_or_opts_out() {
    let dag = |run| format!("flow.dag+{run}");
    let given = |history: Vec<Value>, changes: Value| {
        decision(&[history, vec![with(&next_job(json!({"JobBatchName": dag(777)}))[0], changes)]].concat(), NO_RETRY)
    };
    assert_eq!(given(runs(dag, 50, |run| 500 + run * 1000), json!({})), (Some(105), vec![]));
    for changes in [json!({"RequestMemory": 9000}), json!({"JobSizerOptOut": true}), json!({"Owner": "user2"})] {
        assert_eq!(given(runs(dag, 50, |_| 1000), changes), (None, vec![]));
    }
    let step1 = runs(|_| "step1".into(), 300, |_| 1000);
    assert_eq!(given(step1, json!({"JobBatchName": "step2"})), (None, vec![]), "it may be another program");
}

#[test]
fn far_kin_lend_only_a_ladder_in_shares_of_the_request_and_only_where_jobs_are_retried() {
    let given = |memory_mb: i64, flags| {
        let new_task = next_job(json!({"Cmd": "/bin/other", "RequestMemory": memory_mb}));
        decision(&[series(0, 300, 600, 1970), new_task].concat(), flags)
    };
    assert_eq!(given(4000, &[]), (None, vec![1000, 2000, 4000]));
    assert_eq!([given(4000, NO_RETRY), given(8001, &[])], [(None, vec![]), (None, vec![])]);
}

#[test]
fn a_family_says_whose_evidence_it_holds() {
    let history = runs(|run| format!("flow.dag+{run}"), 100, |_| 1000);
    let updates = run(&["advise", "-", "--json"], json_lines(&history)).lines_with_kin();
    let families: Vec<Value> =
        updates[3..].iter().map(|it| json!([it["system"], it["task"], it["kin"]["members"]])).collect();
    let expected =
        [json!(["family", "far/htcondor/user1", 3]), json!(["family", "near/htcondor/user1/flow.dag+#/payload", 3])];
    assert_eq!(families, expected);
}

#[test]
fn one_wave_settles_once_its_schedds_history_has_gone_on_for_longer_than_its_jobs_may_run() {
    let wave: Vec<Value> = (0..1000).map(|id| ad(id, id / 10, 3300 + id % 300, 1000)).collect();
    let given = |num_hours: i64| {
        let others =
            (0..num_hours).map(|hour| with(&ad(2000 + hour, hour * 3600, 600, 100), json!({"Owner": "user2"})));
        decision(&[wave.clone(), others.collect(), next_job(json!({}))].concat(), NO_RETRY)
    };
    assert_eq!([given(20), given(40)], [(None, vec![]), (Some(65), vec![1050])]);
}

#[test]
fn where_a_kill_is_final_the_replay_learns_only_that_a_job_was_killed() {
    let history = [series(0, 250, 600, 1000), series(250, 3, 600, 7000), next_job(json!({}))].concat();
    assert_eq!(decision(&history, NO_RETRY).1, [3600], "kills at 1,050, 1,600 and 2,400, and never the peak");
}
