//! The controls and `status`, against a state folder: what they merge, and what they warn of.

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::harness::{Run, run};

const TASK: &str = "htcondor/user1/nightly-sim/payload";

/// The state of a `jobsizer local` that has published advice for `TASK`, and has stopped.
fn state_with(settings: &str) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let golden = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/golden/local-state-v1");
    for name in ["format", "advice.jsonl"] {
        std::fs::copy(format!("{golden}/{name}"), folder.path().join(name)).unwrap();
    }
    std::fs::write(folder.path().join("settings.toml"), settings).unwrap();
    // Whatever the umask is.
    assert!(std::process::Command::new("chmod").args(["-R", "go-w"]).arg(folder.path()).status().unwrap().success());
    folder
}

fn editing_state() -> TempDir {
    state_with("local.mode = 'edit'\napply.memory = true")
}

fn command(state: &TempDir, arguments: &[&str]) -> Run {
    let result = run(&[arguments, &["--state", state.path().to_str().unwrap()]].concat(), "");
    assert_eq!(result.code, 0, "{}", result.stderr);
    result
}

/// Without the one that says that the process is not running.
fn warnings(state: &TempDir, arguments: &[&str]) -> Vec<String> {
    let stderr = command(state, arguments).stderr;
    assert!(stderr.contains("`jobsizer local` is not running"), "{stderr}");
    let warnings = stderr.lines().filter_map(|line| line.strip_prefix("warning: "));
    warnings.filter(|line| !line.contains("is not running")).map(str::to_owned).collect()
}

fn status(state: &TempDir) -> Value {
    command(state, &["status", "--json"]).lines().remove(0)
}

#[test]
fn a_second_pin_keeps_the_first_ones_values_unless_it_replaces_them() {
    let state = editing_state();
    let pinned = || json!(["memory_mb", "cores", "reason"].map(|name| status(&state)["controls"][0][name].clone()));
    command(&state, &["pin", TASK, "--memory-mb", "4000", "--reason", "a leak"]);
    let second = command(&state, &["pin", TASK, "--cores", "1"]);
    assert!(
        second.stderr.contains("merged with") && second.stdout.contains("4000 MB, 1 to 1 cores"),
        "{}",
        second.stderr
    );
    assert_eq!(pinned(), json!([4000, [1, 1], "a leak"]));

    let third = command(&state, &["pin", TASK, "--cores", "2", "--replace"]);
    assert!(third.stderr.contains("this replaces") && third.stderr.contains("4000 MB"), "{}", third.stderr);
    assert_eq!(pinned(), json!([null, [2, 2], ""]));
    command(&state, &["pin", TASK, "--undo"]);
    command(&state, &["pin", TASK, "--memory-mb", "500"]);
    assert_eq!(pinned(), json!([500, null, ""]), "an undone pin is not revived");
}

#[test]
fn a_pin_that_will_not_be_applied_says_why() {
    let only_warning = |state: TempDir, arguments: &[&str]| {
        let [warning] = warnings(&state, &[&["pin", TASK], arguments].concat()).try_into().unwrap();
        warning
    };
    assert_eq!(warnings(&editing_state(), &["pin", TASK, "--memory-mb", "4000"]), [""; 0]);
    assert!(only_warning(editing_state(), &["--cores", "2"]).ends_with("apply.cores is off"));
    assert!(only_warning(editing_state(), &["--memory-mb", "4"]).contains("are 50 to 131072"));
    assert!(only_warning(state_with("apply.memory = true"), &["--memory-mb", "4000"]).contains("in dry-run mode"));
    let generic = warnings(&editing_state(), &["pin", "generic/t", "--memory-mb", "4000"]);
    assert!(generic.iter().any(|warning| warning.contains("no agent applies a pin to generic jobs")), "{generic:?}");
}

#[test]
fn a_set_option_holds_over_the_state_folders_settings_for_one_command() {
    let (state, pin) = (editing_state(), ["pin", TASK, "--cores", "2"]);
    assert_eq!(warnings(&state, &[&pin[..], &["--set", "apply.cores=true"]].concat()), [""; 0]);
    assert_eq!(warnings(&state, &pin).len(), 1);
}

#[test]
fn a_mistyped_task_or_pattern_is_named_with_the_nearest_task() {
    let state = editing_state();
    let mistyped = [
        &["pin", "htcondor/user1/nigthly-sim/payload", "--memory-mb", "4000"][..],
        &["exclude", "nightly-sim"],
        &["freeze", "user1/Nightly-sim/*"],
        &["reset", "htcondr/user1/nightly-sim/*"],
    ];
    for arguments in mistyped {
        let [warning] = warnings(&state, arguments).try_into().unwrap();
        assert!(warning.starts_with("no task that has had advice") && warning.contains(TASK), "{warning}");
    }
    for arguments in [&["exclude", "*nightly-sim*"][..], &["freeze"], &["exclude", "--site", "T2_XX"]] {
        assert_eq!(warnings(&state, arguments), [""; 0]);
    }
}

#[test]
fn a_reset_in_the_future_draws_a_warning() {
    let state = editing_state();
    assert!(warnings(&state, &["reset", TASK, "--before", "2099-01-01"])[0].contains("is in the future"));
    assert_eq!(warnings(&state, &["reset", TASK]), [""; 0]);
}

#[test]
fn status_lists_the_advice_that_a_freeze_keeps() {
    let state = editing_state();
    assert_eq!(status(&state)["frozen"], Value::Null);
    command(&state, &["freeze", "user1/*"]);
    let frozen = status(&state)["frozen"].clone();
    assert_eq!((frozen.as_array().unwrap().len(), &frozen[0]["key"]), (1, &json!(TASK)));
    assert!(command(&state, &["status"]).stdout.contains("Frozen: the advice of 1 task"));
}

#[test]
fn a_folder_that_holds_no_state_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let result = run(&["freeze", "--state", folder.path().to_str().unwrap()], "");
    assert!(result.code == 1 && result.stderr.contains("`jobsizer local` has not run there"), "{}", result.stderr);
}

#[test]
fn a_pattern_or_a_reason_past_its_limit_is_refused() {
    let (state, long) = (editing_state(), "x".repeat(120_000));
    let cases: [(&[&str], &str); 4] = [
        (&["exclude", &long], "at most 4096 bytes"),
        (&["exclude", "--site", &long], "at most 4096 bytes"),
        (&["reset", &long], "at most 4096 bytes"),
        (&["freeze", "--reason", &long], "at most 1000 bytes"),
    ];
    for (arguments, limit) in cases {
        let result = run(&[arguments, &["--state", state.path().to_str().unwrap()]].concat(), "");
        assert!(result.code == 1 && result.stderr.contains(limit), "{}", result.stderr);
    }
    assert_eq!(status(&state)["controls"], json!([]));
    command(&state, &["exclude", &long[..4096]]);
}
