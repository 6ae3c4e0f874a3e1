//! Which policies would mind a lost start. The task's longest run takes 135 minutes.

use super::*;

fn is_lowered(more: &str) -> bool {
    let case = Case::new(PLAIN, &format!("QDate = 0\nLimit = 86400\nStarts = NumJobStarts\n{more}"));
    case.with(|case| case.apply().lower_final_limits = false).swept().show(["RequestMemory"]) != ["8000"]
}

#[test]
fn a_periodic_policy_is_harmless_only_if_lost_starts_cannot_make_it_fire() {
    let harmless = [
        "false",
        "JobStatus == 2 && time() - EnteredCurrentStatus > 60",
        "JobStatus == 2 && time() - JobCurrentStartExecutingDate > 72 * 3600",
        "JobStatus == 1 && time() - QDate > 30 * 86400",
        "RemoteWallClockTime > 7 * 86400",
        "RemoteWallClockTime > Limit",
        "(JobStatus is 5) && ((CurrentTime - EnteredCurrentStatus) > (7 * 24 * 60 * 60))",
        "NumJobStarts > 10 || JobRunCount >= 4",
        "Owner == \"NumJobStarts\" && DiskUsage > 1e7",
        "MemoryUsage > 20000",
        "JobStatus == 2 && time() - EnteredCurrentStatus > (MaxRuntime ?: Limit)",
    ];
    let harmful = [
        "!(JobStatus == 1 || JobStatus == 2)",
        "JobStatus > 4",
        "JobStatus == 5 && time() - EnteredCurrentStatus > 600 / 60",
        "NumJobMatches > 1",
        "NumJobStarts >= 3",
        "2 * NumJobStarts > 3",
        "Starts > 1",
        "eval(\"NumJobStarts\") > 1",
        "RemoteWallClockTime > 6 * 3600",
        "JobStatus == 1 && time() - JobCurrentStartDate > 60",
        "JobStatus == 1 && time() - EnteredCurrentStatus > 3600",
        "time() - QDate > 86400",
        "NumVacatesByReason.StartdHeldJob > 0",
        "NumCountersToCome > 0",
        "userMap(\"Banned\", Owner) =?= NumJobStarts",
        "MemoryUsage > 100 || NumJobStarts > 1",
    ];
    harmless.iter().for_each(|policy| assert!(is_lowered(&format!("PeriodicRemove = {policy}")), "{policy}"));
    harmful.iter().for_each(|policy| assert!(!is_lowered(&format!("PeriodicRemove = {policy}")), "{policy}"));
}

#[test]
fn a_job_whose_own_retries_a_lost_start_would_use_up_is_left_alone() {
    let cases = [
        ("JobMaxRetries = 3\nOnExitRemove = NumJobCompletions > JobMaxRetries || ExitCode =?= 0", true),
        ("OnExitHold = ExitCode != 0", true),
        ("OnExitRemove = ExitCode == 0 || NumJobStarts > 5", false),
        ("OnExitRemove = ExitCode == 0 || NumJobCompletions > 5", false),
        ("PeriodicRelease = NumJobStarts < 5", true),
        ("PeriodicRelease = NumHolds < 2", false),
        ("TimerRemove = 86400", false),
        ("TimerRemove = 100 * 86400", true),
    ];
    cases.iter().for_each(|(lines, expected)| assert_eq!(is_lowered(lines), *expected, "{lines}"));
}

#[test]
fn a_policy_that_is_too_long_to_read_leaves_its_job_alone() {
    assert!(!is_lowered(&format!("PeriodicRemove = Tag =?= \"{}\"", "x".repeat(140_000))));
}

#[test]
fn time_that_a_machine_stops_jobs_on_is_left_alone() {
    let stops_on = Reads::of([parsed("TotalJobRunTime > 60 * TARGET.MaxWallTimeMins")], &Ad::default());
    let mut case = Case::new(CRAB, "");
    case.schedd.site.machines.answers.values_mut().for_each(|limits| limits.stops_on = stops_on.clone());
    assert_eq!(case.swept().outcome(), ("4250 MB", &[Note::ReadByPolicy][..]));
}
