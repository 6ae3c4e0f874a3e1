//! A task's own evidence outweighs its kin's, however little of it there is.

use serde_json::{Value, json};

use crate::harness::*;

fn of_run(run: i64, jobs: &[Value]) -> Vec<Value> {
    all_with(jobs, json!({"JobBatchName": format!("flow.dag+{run}")}))
}

/// Run 123 had jobs of 10 min and 500 MB. Run 124 has had `its_jobs`, and starts one more.
fn second_run(its_jobs: &[Value]) -> Vec<Value> {
    [of_run(123, &series(0, 300, 600, 500)), of_run(124, its_jobs), of_run(124, &series(400, 1, 600, 500))].concat()
}

const WITH_KINS_SIZES: (Option<i64>, Option<i64>) = (Some(15), Some(550));

/// The minutes and the first attempt.
fn given(history: &[Value], flags: &[&str]) -> (Option<i64>, Option<i64>) {
    let (minutes, attempts_mb) = decision(history, flags);
    (minutes, attempts_mb.first().copied())
}

#[test]
fn a_new_run_borrows_while_its_own_jobs_agree() {
    assert_eq!(given(&second_run(&[]), &[]), WITH_KINS_SIZES);
    assert_eq!(given(&second_run(&series(390, 3, 600, 500)), &[]), WITH_KINS_SIZES);
}

#[test]
fn one_job_of_its_own_outweighs_the_kin_however_it_has_ended() {
    let killed = json!({"JobStatus": 3, "ExitCode": null, "LastJobStatus": 5, "LastHoldReasonCode": 34, "LastHoldReasonSubCode": 102});
    let job = ad(390, 390 * 1200, 7200, 3000);
    let endings = [with(&job, killed), with(&job, json!({"ExitCode": 1})), snapshot(&job, 390 * 1200 + 7200), job];
    for own in endings {
        for flags in [&[][..], &["--no-retry"]] {
            let (minutes, first_mb) = given(&second_run(std::slice::from_ref(&own)), flags);
            assert!(minutes.is_none() && first_mb.is_none_or(|mb| mb >= 3000), "{minutes:?}, {first_mb:?} after {own}");
        }
    }
}

#[test]
fn a_run_whose_long_jobs_still_run_borrows_no_time_from_a_family_that_is_only_itself() {
    let short = (0..300).map(|id| ad(id, id * 95, 600 + id % 60, 500));
    let long = (1000..1100).map(|id| snapshot(&ad(id, 500, 29_000, 500), 29_500));
    let history = of_run(123, &short.chain(long).collect::<Vec<_>>());
    assert_eq!(advise(&history)["withheld"]["wall_time"], "tail_unknown");
    assert_eq!(given(&[history, of_run(123, &[ad(2000, 29_600, 600, 500)])].concat(), &[]).0, None);
}

#[test]
fn an_override_holds_against_borrowing_whether_or_not_its_task_has_had_a_job() {
    let config = tempfile::NamedTempFile::new().unwrap();
    let given_under = |pattern: &str, its_jobs: &[Value]| {
        std::fs::write(&config, format!("[[policy.override]]\ntask = '{pattern}'\nmin_wall_jobs = 500\n")).unwrap();
        given(&second_run(its_jobs), &["--config", config.path().to_str().unwrap()])
    };
    for pattern in ["user1/flow.dag+124/payload", "*124*", "user1/*"] {
        assert_eq!(given_under(pattern, &[]).0, None, "{pattern}");
        assert_eq!(given_under(pattern, &series(350, 30, 600, 500)).0, None, "{pattern}");
    }
    assert_eq!(given_under("user1/flow.dag+125/payload", &[]), WITH_KINS_SIZES);
}

#[test]
fn an_override_holds_against_a_named_family_too() {
    let config = tempfile::NamedTempFile::new().unwrap();
    let first_mb_under = |overrides: &str| {
        std::fs::write(&config, format!("[records]\nkin = false\nfamily = '{{Owner}}'\n{overrides}")).unwrap();
        given(&second_run(&[]), &["--config", config.path().to_str().unwrap()]).1
    };
    let strict = "[[policy.override]]\ntask = '*124*'\nmin_ladder_jobs = 500\n";
    assert_eq!([first_mb_under(""), first_mb_under(strict)], [Some(550), None]);
}
