//! The default policy on generated tasks: it picks its rule, keeps to its aim, and helps a task's first jobs.

use serde_json::{Value, json};

use crate::harness::*;

const NUM_JOBS: usize = 800;

/// Generic records of jobs that take turns on `num_slots` slots. Each is its wall time and its other fields.
fn on_slots(num_slots: i64, jobs: impl Iterator<Item = (i64, Value)>) -> String {
    let mut free_s: Vec<i64> = (0..num_slots).map(|slot| EPOCH_S + 60 * slot).collect();
    let record = |(id, (wall_s, fields)): (usize, (i64, Value))| {
        let slot_s = free_s.iter_mut().min().unwrap();
        *slot_s += wall_s + 2;
        let job = json!({"task": "t", "job_id": id, "end_time": *slot_s, "wall_s": wall_s, "req_wall_min": 1440, "req_mem_mb": 32_000});
        with(&job, fields)
    };
    json_lines(&jobs.enumerate().map(record).collect::<Vec<_>>())
}

fn scores(records: &str, flags: &[&str]) -> Value {
    run(&[&["backtest", "-", "--policy=auto", "--json"], flags].concat(), records).lines().remove(1)
}

/// Jobs of about an hour, times `scale` of their number.
fn scaled(sigma: f64, scale: impl Fn(usize) -> f64) -> String {
    let walls_s = log_normal_s(1, NUM_JOBS, 3600.0, sigma).into_iter().enumerate();
    on_slots(8, walls_s.map(|(id, wall_s)| ((wall_s as f64 * scale(id)) as i64, json!({}))))
}

#[test]
fn tasks_that_drift_jump_or_come_in_bursts_overrun_at_most_twice_the_aim() {
    let histories = [
        ("drift", scaled(0.05, |id| 5.0_f64.powf(id as f64 / NUM_JOBS as f64))),
        ("jump", scaled(0.2, |id| if id < NUM_JOBS / 2 { 1.0 } else { 3.0 })),
        ("bursts", scaled(0.2, |id| if id % 200 < 170 { 1.0 } else { 2.5 })),
    ];
    for (name, history) in histories {
        let wall = &scores(&history, &[])["wall"];
        assert!(
            wall["overrun_pct"].as_f64() <= Some(2.0) && wall["recovered_pct"].as_f64() >= Some(75.0),
            "{name}: {wall}"
        );
    }
}

#[test]
fn the_aim_is_a_setting_and_the_backtest_shows_it() {
    let history = scaled(0.6, |_| 1.0);
    let [strict, usual, loose] = ["0.002", "0.01", "0.1"].map(|share| {
        scores(&history, &["--set", &format!("policy.override=[{{ task = 't', max_overrun_share = {share} }}]")])
    });
    let figures = |name: &str| [&strict, &usual, &loose].map(|row| row["wall"][name].as_f64().unwrap());
    assert_eq!([&strict, &usual, &loose].map(|row| row["overrun_aim_pct"].as_f64().unwrap()), [0.2, 1.0, 10.0]);
    assert!(figures("recovered_pct").is_sorted_by(|a, b| a < b), "{:?}", figures("recovered_pct"));
    let [_, usual_pct, loose_pct] = figures("overrun_pct");
    assert!(usual_pct <= 1.0 && (1.0..=10.0).contains(&loose_pct), "{usual_pct}, {loose_pct}");
    assert!(run(&["advise", "-", "--set=policy.max_overrun_share=1"], history).stderr.contains("such as 0.01"));
}

#[test]
fn a_size_that_is_noise_costs_under_three_percent() {
    for (seed, sigma) in [(0, 0.1), (10, 0.4), (20, 0.8)] {
        let [walls_s, peaks_mb] = [1, 2].map(|offset| log_normal_s(seed + offset, 300, 1500.0, sigma));
        let sizes = log_normal_s(seed, 300, 1000.0, 1.5);
        let [with_sizes, without] = [true, false].map(|has_size| {
            let fields = |id: usize| json!({"peak_mem_mb": peaks_mb[id], "input_mb": has_size.then_some(sizes[id])});
            scores(&on_slots(8, (0..300).map(|id| (walls_s[id], fields(id)))), &[])
        });
        let ratio =
            |part: &str, name: &str| with_sizes[part][name].as_f64().unwrap() / without[part][name].as_f64().unwrap();
        assert!(
            ratio("memory", "waste_gbh") <= 1.03 && ratio("wall", "recovered_pct") >= 0.97,
            "{with_sizes} {without}"
        );
    }
}

#[test]
fn inputs_that_keep_growing_get_ladders_and_explain_names_the_rule_that_won() {
    let job = |id: i64| (600, json!({"input_mb": 100 + 20 * id, "peak_mem_mb": 300 + 40 * id}));
    let history = on_slots(1, (0..300).map(job));
    let memory = &scores(&history, &[])["memory"];
    // As requested, a fifth is used.
    assert!(memory["efficiency_pct"].as_f64() >= Some(70.0) && memory["killed_pct"].as_f64() <= Some(8.0), "{memory}");
    let page = run(&["explain", "t", "-"], history).stdout.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(page.contains("by input size wins over by request: it would have wasted"), "{page}");
}

#[test]
fn a_new_request_gets_the_whole_tasks_time_only_if_its_first_jobs_fitted_that() {
    let minutes_after = |wall_s: i64| {
        let raised = all_with(&series(300, 7, wall_s, 500), json!({"MaxWallTimeMins": 2400}));
        let next = with(&ad(999, 500_000, 600, 500), json!({"MaxWallTimeMins": 2400}));
        decision(&[series(0, 300, 600, 500), raised, vec![next]].concat(), &[]).0
    };
    // 10 min, and 0.3% of 2,400.
    assert_eq!([600, 6000].map(minutes_after), [Some(20), None]);
}

#[test]
fn jobs_that_asked_for_less_and_took_longer_raise_the_time_and_do_not_withdraw_it() {
    let lesser = all_with(&series(0, 60, 3000, 500), json!({"MaxWallTimeMins": 120}));
    assert_eq!(minutes(&advise(&[lesser, series(60, 200, 600, 500)].concat())), Some(55));
}

#[test]
fn running_siblings_start_a_ladder_once_they_are_under_way_unless_kin_know_better() {
    let of_run = |run: i64, job: &Value| with(job, json!({"JobBatchName": format!("flow.dag+{run}")}));
    let given = |earlier: &[Value], age_s: i64, flags: &[&str]| {
        let running = (500..506).map(|id| snapshot(&ad(id, 900_000, 9000, 900), 900_000 + age_s));
        let own = running.chain([ad(999, 900_001 + age_s, 9000, 900)]).map(|job| of_run(2, &job));
        decision(&earlier.iter().map(|job| of_run(1, job)).chain(own).collect::<Vec<_>>(), flags).1
    };
    // Twice the top of the bucket from 896 to 1,024 MB.
    assert_eq!(given(&[], 1800, &[]), [2050, 8000]);
    assert_eq!([given(&[], 300, &[]), given(&[], 1800, &["--no-retry"])], [[0; 0]; 2]);
    assert_eq!(given(&series(0, 300, 9000, 3000), 1800, &[])[0], 3050);
}

#[test]
fn an_owners_large_requests_are_judged_by_their_like_and_not_by_the_small_ones() {
    let small = all_with(&series(0, 200, 600, 1900), json!({"RequestMemory": 2000, "Cmd": "/bin/small"}));
    let large = all_with(&series(200, 10, 600, 10_000), json!({"RequestMemory": 100_000, "Cmd": "/bin/large"}));
    let first_mb = |memory_mb: i64| {
        let new_task = with(&ad(999, 900_000, 600, 100), json!({"RequestMemory": memory_mb, "Cmd": "/bin/new"}));
        decision(&[small.clone(), large.clone(), vec![new_task]].concat(), &[]).1.first().copied()
    };
    // 10,000 MB, padded by 1% + 50% / 10.
    assert_eq!([100_000, 50_000, 1000].map(first_mb), [Some(10_600), Some(5300), None]);
}

#[test]
fn no_serial_fraction_is_given_where_some_jobs_use_all_their_cores() {
    let fraction = |one_in: i64| {
        let job = |id: i64| {
            let cpu_s = if id % one_in == one_in - 1 { 30 * 600 } else { 600 };
            with(&ad(id, id * 1200, 600, 500), json!({"RequestCpus": 32, "RemoteUserCpu": cpu_s}))
        };
        advise(&(0..100).map(job).collect::<Vec<_>>())["cores"]["serial_fraction"].as_f64()
    };
    assert_eq!([1000, 10].map(fraction), [Some(1.0), None]);
}
