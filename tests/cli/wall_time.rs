//! The default policy's wall time.

use serde_json::{Value, json};

use crate::harness::*;

fn time_kills(count: i64, cpu_s: f64) -> Vec<Value> {
    extras(
        count,
        72_000,
        json!({"JobStatus": 3, "ExitCode": null, "RemoveReason": "Removed due to wall clock limit", "RemoteUserCpu": cpu_s}),
    )
}

#[test]
fn the_baseline_gets_a_little_more_than_its_longest_job() {
    let update = advise(&all_with(&baseline(), json!({"BenchmarkJobHS06": 15.5})));
    assert_eq!(update["wall_time"], json!({"estimated_minutes": 125, "at_cores": 4, "cpu_work_hs06_s": 125 * 930}));
}

#[test]
fn quick_failures_are_no_evidence() {
    let failures =
        [extras(250, 300, json!({"ExitCode": 1})), all_with(&series(-300, 250, 1200, 50), json!({"ExitCode": 1}))]
            .concat();
    assert_eq!(sizes(&advise(&[failures.clone(), series(0, 3, 36_000, 4000)].concat())), json!([null, null, null]));
    assert_eq!(sizes(&advise(&baseline_and(failures))), sizes(&advise(&baseline())));
}

#[test]
fn hung_jobs_are_reported_and_busy_ones_that_are_killed_withdraw_the_advice() {
    let hung = advise(&baseline_and(time_kills(30, 120.0)));
    assert_eq!((sizes(&hung), &hung["jobs"]["stuck"]), (sizes(&advise(&baseline())), &json!(30)));
    assert!(reason(&hung, "wall_time").contains("stuck"));
    let busy = advise(&baseline_and(time_kills(30, 72_000.0 * 3.6)));
    assert!(minutes(&busy).is_none() && reason(&busy, "wall_time").contains("tail is unknown"));
}

/// The estimate after each of `stages` completions, of 1,000 jobs that started together.
fn burst_estimates(walls_s: &[i64], stages: &[usize], seen_s: impl Fn(i64) -> Option<i64>) -> Vec<Option<i64>> {
    let records = stages.iter().flat_map(|&num_finished| {
        let jobs = (0..).zip(walls_s).map(move |(id, wall_s)| {
            with(
                &ad(id, 0, *wall_s, 100),
                json!({"JobBatchName": format!("{num_finished:04}"), "MaxWallTimeMins": 2700}),
            )
        });
        let seen_s = seen_s(walls_s[num_finished - 1]);
        jobs.enumerate().filter_map(
            move |(index, job)| if index < num_finished { Some(job) } else { Some(snapshot(&job, seen_s?)) },
        )
    });
    run(&["advise", "-", "--json"], json_lines(&records.collect::<Vec<_>>())).lines().iter().map(minutes).collect()
}

#[test]
fn early_finishers_never_give_an_estimate_that_does_not_hold() {
    let stages = [20, 100, 300, 700, 900, 950, 985, 990, 995, 999, 1000];
    let true_p99_minutes = 240.0 * (0.5_f64 * 2.326).exp();
    for seed in 0..4 {
        let mut walls_s = log_normal_s(seed, 1000, 240.0 * 60.0, 0.5);
        walls_s.sort_unstable();
        let renewed = burst_estimates(&walls_s, &stages, Some);
        assert!(renewed[..stages.len() - 1].iter().any(Option::is_some), "{renewed:?}");
        assert!(renewed.iter().flatten().all(|minutes| *minutes as f64 <= 1.5 * true_p99_minutes), "{renewed:?}");
        let (none, one_early) =
            (burst_estimates(&walls_s, &stages, |_| None), burst_estimates(&walls_s, &stages, |_| Some(1800)));
        for minutes in [renewed, none, one_early].into_iter().flatten().flatten() {
            assert!(minutes * 60 >= walls_s[950], "seed {seed}: {minutes}");
        }
    }
}

#[test]
fn a_window_smaller_than_the_running_jobs_still_holds_settled_ones() {
    let jobs: Vec<Value> = (0..4000).map(|id| ad(id, id * 10, 6000 + id * 37 % 1200, 100)).collect();
    let update = advise_with(&jobs, &["window.max_jobs=100"]);
    assert!(update["jobs"]["succeeded"] == 100 && (120..=140).contains(&minutes(&update).unwrap()), "{update}");
}

#[test]
fn running_jobs_are_lower_bounds_and_silent_ones_only_up_to_what_they_reported() {
    let others = extras(30, 0, json!({}));
    let seen_at = |seen_s| advise(&baseline_and(others.iter().map(|job| snapshot(job, seen_s)).collect()));
    assert_eq!(sizes(&seen_at(62_000)), sizes(&advise(&baseline())));
    assert_eq!((minutes(&seen_at(246_000)), &seen_at(246_000)["jobs"]["running"]), (None, &json!(30)));
}

#[test]
fn the_estimate_follows_drift_both_ways() {
    assert!(minutes(&advise(&[series(0, 2000, 3600, 100), series(2000, 5, 9000, 100)].concat())) >= Some(150));
    assert!(minutes(&advise(&[series(0, 2000, 9000, 100), series(2010, 1100, 3600, 100)].concat())) <= Some(70));
}

#[test]
fn overruns_of_tuned_jobs_raise_the_estimate_at_once() {
    let tuned =
        (0..100).map(|index| ad(1000 + index, 240_000 + index, if index % 5 == 0 { 12_000 } else { 6600 }, 3800));
    let tuned =
        all_with(&tuned.collect::<Vec<_>>(), json!({"MaxWallTimeMins": 125, "JobSizerOriginalMaxWallTimeMins": 1200}));
    assert!(minutes(&advise(&baseline_and(tuned))) >= Some(200));
}

#[test]
fn advice_does_not_feed_on_itself() {
    for system in [json!({}), json!({"CRAB_ReqName": "t"})] {
        let jobs = all_with(&baseline(), system);
        let first = advise(&jobs);
        let mut update = first.clone();
        for _ in 0..10 {
            update = advise(&all_with(
                &jobs,
                json!({"MaxWallTimeMins": minutes(&update), "RequestMemory": request_mb(&update)}),
            ));
            assert_eq!((minutes(&update), request_mb(&update)), (minutes(&first), request_mb(&first)));
        }
    }
}

#[test]
fn a_request_is_raised_unless_it_is_the_kill_limit() {
    let jobs = all_with(&baseline(), json!({"MaxWallTimeMins": 60}));
    assert_eq!(minutes(&advise(&jobs)), Some(125));
    assert_eq!(minutes(&advise(&all_with(&jobs, json!({"CRAB_ReqName": "t"})))), Some(60));
    assert_eq!(minutes(&advise_with(&jobs, &["policy.max_wall_minutes=122"])), Some(122));
}

#[test]
fn long_tasks_and_automatic_splitting_are_left_alone_with_a_reason() {
    let automatic = all_with(&baseline(), json!({"CRAB_ReqName": "t", "CRAB_SplitAlgo": "Automatic"}));
    for (jobs, why) in [
        (series(0, 400, 3400 * 60, 100), "does not fit"),
        (series(0, 400, 1500 * 60, 100), "left alone"),
        (automatic.clone(), "automatic"),
    ] {
        let update = advise(&jobs);
        assert!(minutes(&update).is_none() && reason(&update, "wall_time").contains(why), "{update}");
    }
    assert_eq!(minutes(&advise_with(&automatic, &["policy.tune_automatic_splitting=true"])), Some(125));
}

#[test]
fn explain_shows_the_histograms_what_was_left_out_and_the_steps() {
    let input = json_lines(&baseline_and(time_kills(2, 0.0)));
    let result = run(&["explain", "user1/-/payload", "-"], &input);
    for expected in
        ["2 stuck", "Wall time: 125 min on 4 cores", "█", "rounds up to 125", "4,200 MB", "median efficiency 80%"]
    {
        assert!(result.stdout.contains(expected), "{expected} in {}", result.stdout);
    }
    assert_eq!(run(&["explain", "other", "-"], &input).code, 1);
}
