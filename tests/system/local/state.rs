//! The advice is that of `advise`, whatever happens to the process, the history and the disk.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;

use nix::sys::signal::Signal;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::*;
use crate::harness::wait_until;

fn advise(pool: &Pool, ads: &[Value]) -> BTreeMap<String, Value> {
    fs::write(pool.dir.join("all.jsonl"), ads.iter().map(|ad| format!("{ad}\n")).collect::<String>()).unwrap();
    let lines = stdout_of(&mut command(pool, BINARY, &["advise", "--json", "all.jsonl"]));
    let updates = lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let key = |update: &Value| format!("{}/{}", update["system"].as_str().unwrap(), update["task"].as_str().unwrap());
    updates.map(|update| (key(&update), update)).collect()
}

/// The first rung that stands published for a task, or null.
fn published_mb(pool: &Pool, key: &str) -> Value {
    let status: Value = serde_json::from_str(&operate(pool, &["status", "--json", "--recent", "99"])).unwrap();
    let change = status["recent_updates"].as_array().unwrap().iter().find(|change| change["key"] == key);
    change.map_or(Value::Null, |change| change["update"]["memory"]["ladder_mb"][0].clone())
}

fn journal(pool: &Pool) -> Vec<std::path::PathBuf> {
    fs::read_dir(pool.dir.join("state/jobs")).unwrap().map(|entry| entry.unwrap().path()).collect()
}

#[test]
fn the_advice_is_that_of_advise_through_a_full_disk_a_crash_and_the_loss_of_the_history() {
    let pool = Pool::start("", &[]);
    let mut all = [past_jobs("ann", "fit", 0..200, 300), past_jobs("bob", "sim", 200..230, 900)].concat();
    // Ids that do not compress.
    let mut random = StdRng::seed_from_u64(1);
    for job in &mut all {
        let id: String = (0..25).map(|_| format!("{:x}", random.random::<u64>())).collect();
        job["GlobalJobId"] = format!("past#{id}.0#1").into();
    }
    add_to_history(&pool, &all);

    // No file may grow past 32 KiB, which the journal needs to, and the log does not.
    let limited = [&["-c", r#"trap "" XFSZ; ulimit -S -f 32; exec "$0" "$@""#, BINARY][..], &LOCAL].concat();
    let mut local = start_with(&pool, command(&pool, "bash", &limited));
    local.wait_for_log("cannot write");
    local.wait_for_advice(&advise(&pool, &all));
    assert!(local.metric("jobsizer_local_file_failures_total") > 0.0);
    let second = command(&pool, BINARY, &LOCAL).output().unwrap();
    assert!(String::from_utf8_lossy(&second.stderr).contains("another `jobsizer local` is running"), "{second:?}");
    stdout_of(&mut command(&pool, "prlimit", &["--pid", &local.id().to_string(), "--fsize=unlimited:"]));

    fs::rename(pool.dir.join("spool/history"), pool.dir.join("spool/history.20260101T000000")).unwrap();
    all.extend(past_jobs("bob", "sim", 230..260, 1200));
    add_to_history(&pool, &all[230..]);
    let expected = advise(&pool, &all);
    local.wait_for_advice(&expected);
    let explained = stdout_of(&mut command(&pool, BINARY, &["explain", "bob/sim/job", "all.jsonl"]));
    wait_until("the journal to have every job", || operate(&pool, &["explain", "bob/sim/job"]) == explained);

    local.signal(Signal::SIGKILL);
    local.wait_for_exit();
    fs::remove_file(pool.dir.join("spool/history.20260101T000000")).unwrap();
    let files_before = journal(&pool).len();
    let mut local = start(&pool, &[]);
    local.wait_for_advice(&expected);
    assert!(local.get("/").1.contains("bob/sim/job"));
    local.stop();
    assert_eq!(journal(&pool).len(), files_before, "the history that was read again added nothing");
}

#[test]
fn controls_take_effect_at_once_and_a_freeze_outlasts_a_restart() {
    const KEY: &str = "htcondor/ann/fit/job";
    let pool = Pool::start("", &[]);
    add_to_history(&pool, &past_jobs("ann", "fit", 0..40, 300));
    let mut local = start(&pool, &[]);
    let first_mb = published_mb(&pool, KEY);
    assert!(first_mb.as_i64().is_some_and(|mb| (300..500).contains(&mb)), "{first_mb}");

    operate(&pool, &["pin", KEY, "--memory-mb", "777"]);
    wait_until("the pin", || published_mb(&pool, KEY) == 777);
    operate(&pool, &["pin", KEY, "--undo"]);
    wait_until("the pin's end", || published_mb(&pool, KEY) == first_mb);

    operate(&pool, &["freeze"]);
    local.stop();
    add_to_history(&pool, &past_jobs("ann", "fit", 40..400, 1200));
    let _local = start(&pool, &[]);
    assert_eq!(published_mb(&pool, KEY), first_mb);
    operate(&pool, &["freeze", "--undo"]);
    wait_until("the raise", || published_mb(&pool, KEY).as_i64() > Some(1200));
    operate(&pool, &["exclude", "ann/*"]);
    wait_until("the withdrawal", || published_mb(&pool, KEY).is_null());
}

#[test]
fn a_clock_that_is_forty_days_ahead_loses_nothing_and_the_advice_returns_with_the_right_time() {
    const KEY: &str = "htcondor/ann/fit/job";
    let pool = Pool::start("", &[]);
    let jobs = past_jobs("ann", "fit", 0..40, 300);
    add_to_history(&pool, &jobs);
    start(&pool, &[]).stop();
    fs::write(pool.dir.join("spool/history"), "").unwrap();

    let set_clock = |offset: &str| {
        fs::write(pool.dir.join("clock.new"), offset).unwrap();
        fs::rename(pool.dir.join("clock.new"), pool.dir.join("clock")).unwrap();
    };
    set_clock("+40d");
    let mut ahead = command(&pool, BINARY, &LOCAL);
    ahead
        .env("LD_PRELOAD", "/usr/$LIB/faketime/libfaketimeMT.so.1")
        .env("FAKETIME_TIMESTAMP_FILE", pool.dir.join("clock"));
    ahead.envs(["FAKETIME_NO_CACHE", "FAKETIME_DONT_FAKE_MONOTONIC", "NO_FAKE_STAT"].map(|name| (name, "1")));
    let local = start_with(&pool, ahead);
    assert!(published_mb(&pool, KEY).is_null(), "this test needs libfaketime");

    // The second jump comes while the process runs.
    for _ in 0..2 {
        set_clock("+40d");
        wait_until("the advice to expire", || published_mb(&pool, KEY).is_null());
        set_clock("+0");
        wait_until("the advice to return", || published_mb(&pool, KEY).is_number());
        local.wait_for_advice(&advise(&pool, &jobs));
    }
}

#[test]
fn a_cut_control_is_reported_with_its_remedy_and_the_process_goes_on_after_that() {
    let pool = Pool::start("", &[]);
    start(&pool, &[]).stop();
    fs::write(pool.dir.join("state/controls.jsonl"), r#"{"version":1,"control":"fre"#).unwrap();
    fs::set_permissions(pool.dir.join("state/controls.jsonl"), fs::Permissions::from_mode(0o644)).unwrap();
    let local = Process::spawn(command(&pool, BINARY, &LOCAL), &pool.dir.join("local"));
    let complaint = local.wait_for_log("is not a whole control");
    assert_eq!(local.get("/readyz").0, 503);
    stdout_of(&mut command(&pool, "sh", &["-c", complaint.split('`').nth(1).unwrap()]));
    local.wait_until_ready();
}

#[test]
fn a_state_folder_or_a_control_of_another_user_is_refused() {
    let pool = Pool::start("", &[]);
    start(&pool, &[]).stop();
    operate(&pool, &["freeze"]);
    for path in ["state/controls.jsonl", "state"] {
        stdout_of(&mut command(&pool, "chown", &["daemon", path]));
        let refused = command(&pool, BINARY, &LOCAL).output().unwrap();
        assert!(
            String::from_utf8_lossy(&refused.stderr).contains(&format!("{path} belongs to user 1,")),
            "{refused:?}"
        );
    }
}
