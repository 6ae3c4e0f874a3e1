//! What `doctor` tells the administrator of one schedd, and what its probe finds.

use std::fs;

use nix::sys::signal::Signal;
use nix::unistd::Pid;

use super::*;
use crate::harness::wait_until;

const IDLE: &str = "request_memory = 2000\nrequirements = false";
const PROBE: [&str; 3] = ["doctor", "--htcondor", "--probe"];

/// Whether it succeeded, and what it printed.
fn outcome(mut command: Command) -> (bool, String) {
    let output = command.output().unwrap();
    (output.status.success(), String::from_utf8(output.stdout).unwrap())
}

fn doctor(pool: &Pool, args: &[&str]) -> (bool, String) {
    outcome(command(pool, BINARY, &[&["doctor", "--htcondor"], args].concat()))
}

#[track_caller]
fn assert_says((is_success, report): (bool, String), should_succeed: bool, parts: &[&str]) {
    assert!(is_success == should_succeed && parts.iter().all(|part| report.contains(part)), "{report}");
}

fn reconfigure(pool: &Pool, config: &str) {
    fs::write(pool.dir.join("config.d/20-later"), config).unwrap();
    pool.tool("condor_reconfig", &[]);
}

/// As the pool's user, with its files in `work/tmp`.
fn probe(pool: &Pool, args: &[&str]) -> Command {
    // The build's folder may be closed to other users.
    fs::copy(BINARY, pool.dir.join("jobsizer")).unwrap();
    pool.tool("mkdir", &["-p", "tmp"]);
    let ids =
        [("--reuid", "-u"), ("--regid", "-g")].map(|(flag, id)| format!("{flag}={}", pool.tool("id", &[id]).trim()));
    let mut command = command(pool, "setpriv", &[&ids[0], &ids[1], "--clear-groups", "./jobsizer"]);
    command.args(PROBE).args(args).env("TMPDIR", pool.dir.join("work/tmp"));
    command
}

#[track_caller]
fn assert_nothing_is_left(pool: &Pool) {
    assert_eq!(pool.tool("condor_q", &["-allusers", "-af", "ClusterId"]) + &pool.tool("ls", &["tmp"]), "");
}

#[test]
fn it_gives_the_share_of_the_queue_that_could_be_edited_and_what_keeps_the_rest_out() {
    let pool = Pool::start(ENFORCE_MEMORY, &[]);
    assert_says(doctor(&pool, &[]), true, &["warn  queue: no job is idle", "ok    machines: 1 asked"]);
    let kinds =
        [("", 3), ("request_memory = 300", 1), ("should_transfer_files = NO", 3), ("+JobSizerOptOut = true", 2)];
    for (lines, num_jobs) in kinds.into_iter().chain([("request_memory = 100", 1)]) {
        pool.submit(&format!("{IDLE}\n{lines}"), num_jobs);
    }
    let parts = [
        "ok    queue: with advice, the memory of 4 of 10 idle jobs (40%) could be lowered\n",
        " 3 jobs: no limit is lowered: the job has no sandbox",
        "see apply.rerun_in_place\n",
        " 2 jobs: left alone: the owner has set JobSizerOptOut\n",
        " 1 job: nothing to lower",
    ];
    assert_says(doctor(&pool, &[]), true, &parts);
    assert_says(doctor(&pool, &["--set=apply.rerun_in_place=true"]), true, &["7 of 10 idle jobs (70%)"]);
    wait_for_queue(&pool, "true", &["JobSizerRevision"], &["undefined"]);

    reconfigure(&pool, "SYSTEM_PERIODIC_REMOVE = NumJobStarts > 1");
    let parts = [
        "warn  schedd's policies",
        "warn  queue: with advice, the memory of 0 of",
        "5 jobs: no limit is lowered: a kill",
    ];
    assert_says(doctor(&pool, &[]), true, &parts);
    assert_says(doctor(&pool, &["--set=apply.lower_final_limits=true"]), true, &["ok    queue", "4 of 10"]);

    reconfigure(&pool, "IMMUTABLE_JOB_ATTRS = RequestMemory");
    let parts = [
        "FAIL  immutable attributes: no job's RequestMemory",
        "warn  queue",
        "5 jobs: a request is left alone because the schedd",
    ];
    assert_says(doctor(&pool, &[]), false, &parts);
}

#[test]
fn it_warns_of_a_machine_that_does_not_answer() {
    let pool = Pool::start(ENFORCE_MEMORY, &[]);
    let log = fs::read_to_string(pool.dir.join("log/StartLog")).unwrap();
    let startd =
        Pid::from_raw(log.split_once("** PID = ").unwrap().1.split_whitespace().next().unwrap().parse().unwrap());
    nix::sys::signal::kill(startd, Signal::SIGSTOP).unwrap();
    let report = doctor(&pool, &[]);
    nix::sys::signal::kill(startd, Signal::SIGCONT).unwrap();
    assert_says(report, true, &["warn  machines: no answer from ", "so no ladder is used", "warn  memory limit"]);
}

#[test]
fn the_probe_sees_a_kill_and_a_climb_beside_a_running_agent() {
    let pool = Pool::start(ENFORCE_MEMORY, &[]);
    let _local = start(&pool, &["--mode", "edit"]);
    let story = "ok    probe: job 1.0, lowered from 512 to 128 MB and using 256, was killed at the limit; \
        climbed to its own request; ended well\n";
    assert_says(outcome(probe(&pool, &[])), true, &[story]);
    assert_nothing_is_left(&pool);
}

#[test]
fn on_htcondor_23_the_probe_sees_a_hold_and_a_release() {
    let pool = Pool::start(ENFORCE_MEMORY, &[("CONDOR_SUITE", "trixie")]);
    let parts =
        ["from 25.2.1, and not in 24.0 or 25.0", "was held (", "was released; was rerun as submitted; ended well\n"];
    assert_says(outcome(probe(&pool, &[])), true, &parts);
    assert_nothing_is_left(&pool);
}

#[test]
fn where_nothing_is_enforced_the_probe_fails_by_itself_and_sees_a_rerun() {
    let pool = Pool::start("", &[]);
    let parts =
        ["warn  probe", "found the limit not enforced, and failed on purpose; was rerun as submitted; ended well"];
    assert_says(outcome(probe(&pool, &[])), true, &parts);
    assert_nothing_is_left(&pool);
}

#[test]
fn a_probe_that_cannot_run_says_why_and_leaves_nothing() {
    let pool = Pool::start("START = TARGET.JobBatchName =!= \"jobsizer-probe\"", &[]);
    assert_says(
        outcome(probe(&pool, &["--probe-time-limit", "2s"])),
        false,
        &["never started; it had not ended after 2s"],
    );
    assert_nothing_is_left(&pool);

    let mut interrupted = Process::spawn(probe(&pool, &[]), &pool.dir.join("probe"));
    interrupted.wait_for_log("waiting up to 10m");
    interrupted.signal(Signal::SIGINT);
    assert_says((interrupted.wait_for_exit().success(), interrupted.stdout()), false, &["probe: stopped on request"]);
    assert_nothing_is_left(&pool);

    reconfigure(&pool, "SYSTEM_PERIODIC_REMOVE = NumJobStarts > 1");
    assert_says(outcome(probe(&pool, &[])), false, &["the agent would not lower", "apply.lower_final_limits"]);
    assert_nothing_is_left(&pool);

    reconfigure(&pool, "SUBMIT_REQUIREMENT_NAMES = Nobody\nSUBMIT_REQUIREMENT_Nobody = false");
    wait_until("the schedd to refuse the job", || {
        outcome(probe(&pool, &["--probe-time-limit", "1s"])).1.contains("sudo -u USER")
    });
    assert_eq!(stdout_of(Command::new("id").arg("-u")).trim(), "0", "only root can try it as root");
    assert_says(outcome(command(&pool, BINARY, &PROBE)), false, &["takes no job from root", "sudo -u USER"]);
    assert_nothing_is_left(&pool);
}
