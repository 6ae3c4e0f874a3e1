//! Which jobs are edited, and how edits are taken back.

use std::os::unix::fs::PermissionsExt;

use super::*;

#[test]
fn modes_do_what_they_say_a_repeat_does_nothing_and_undo_restores_every_text() {
    let pool = Pool::start("", &[]);
    let crab = pool.submit(&format!("{}{IDLE}", crab_job("c", 2000)), 2);
    pool.submit(&format!("{}{IDLE}", wmagent_job("/w", true)), 2);
    let odd_estimate = "+MaxWallTimeMins = 99.5\n+EstimatedWallTimeMins = ifThenElse(Owner == \"a b\", 0.1, (2))";
    for (name, lines) in
        [("retry", "retry_request_memory = 3000, 4000"), ("odd", odd_estimate), ("wide", "+JobSizerResizable = true")]
    {
        pool.submit(&format!("batch_name = {name}\nrequest_memory = 2000\n{lines}\n{IDLE}"), 2);
    }
    let parts = json!({"cores": {"min": 1, "max": 4}, "memory": {"request_mb": 700, "per_core_mb": 100, "ladder_mb": [500, 700]}});
    let keys = ["retry", "odd", "wide"].map(|name| pool.plain_key(name));
    let keys = keys.iter().map(String::as_str).chain(["crab/c", "wmagent//w"]);
    pool.write_updates(&keys.map(|key| update(key, parts.clone())).collect::<Vec<_>>());
    let apply = |more: &[&str]| {
        pool.jobsizer(&[&["apply", "--once", "--updates", "updates.jsonl"], &ALL_SWITCHES[..], more].concat())
    };
    let submitted = pool.requests();

    assert!(apply(&[]).contains("crab/c: edit 2 jobs (60 min, 700 MB)\n  MaxWallTimeMins: 1250 -> "));
    assert_eq!(pool.requests(), submitted);

    apply(&["--mode", "tag"]);
    assert_eq!(pool.show(&format!("{crab}.0"), "JobSizerAdvice"), "60 min, 700 MB");
    let (tags, others): (Vec<String>, Vec<String>) =
        pool.requests().into_iter().partition(|line| line.starts_with("JobSizer") && !line.contains("Resizable"));
    assert_eq!((tags.len(), &others), (30, &submitted));

    assert_eq!(apply(&["--mode", "edit"]).matches(": edit 2 jobs").count(), 5);
    let edited = pool.requests();
    assert_eq!(apply(&["--mode", "edit"]), "");
    assert_eq!(pool.jobsizer(&["apply", "--undo", "--mode", "dry-run"]).matches(": restore 2 jobs").count(), 5);
    assert_eq!(pool.requests(), edited);

    pool.tool("condor_hold", &[&format!("{crab}.1")]);
    pool.jobsizer(&["apply", "--undo"]);
    assert_eq!(pool.requests(), submitted);
}

#[test]
fn only_idle_payloads_of_exactly_that_name_are_edited() {
    let pool = Pool::start("", &[]);
    let submit = |task: &str, more: &str| pool.submit(&format!("{}{more}", crab_job(task, 100)), 1);
    let running = submit("Task", "arguments = 1 3600");
    let mut untouched = vec![
        submit("Task", "hold = true"),
        submit("Task", &format!("+CRAB_Id = \"0-1\"\n{IDLE}")),
        submit("Task", &format!("+Limit = 60 * MaxWallTimeMins\nperiodic_hold = RemoteWallClockTime > Limit\n{IDLE}")),
    ];
    let edited = AWKWARD_NAMES.map(|(name, _)| submit(name, IDLE));
    untouched.extend(AWKWARD_NAMES.map(|(_, lookalike)| submit(lookalike, IDLE)));
    pool.wait_for(&running, "JobStatus", "2");
    pool.write_updates(&AWKWARD_NAMES.map(|(name, _)| update(&format!("crab/{name}"), json!({}))));

    pool.jobsizer(&EDIT);
    for cluster in edited {
        assert_eq!(pool.show(&cluster, "MaxWallTimeMins MaxWallTimeMinsRun"), "60 1250", "cluster {cluster}");
    }
    for cluster in untouched.iter().chain([&running]) {
        assert_eq!(pool.show(cluster, "MaxWallTimeMins JobSizerRevision"), "1250 undefined", "cluster {cluster}");
    }
}

#[test]
fn time_grows_with_restarts_unless_the_schedds_own_policy_reads_it() {
    let policy = "SYSTEM_PERIODIC_REMOVE_NAMES = Late\nSYSTEM_PERIODIC_REMOVE_Late = RemoteWallClockTime > Allowed";
    let pool = Pool::start(policy, &[]);
    let free = pool.submit(&format!("+CRAB_ReqName = \"t\"\n+MaxWallTimeMins = 9000\n{IDLE}"), 1);
    let limited = pool.submit(&format!("{}+Allowed = 60 * MaxWallTimeMins\n{IDLE}", crab_job("t", 100)), 1);
    pool.write_updates(&[update("crab/t", json!({}))]);
    pool.jobsizer(&EDIT);
    assert_eq!(pool.show(&limited, "MaxWallTimeMins"), "1250");
    for (starts, minutes) in [("0", "60"), ("2", "180"), ("100", "2760")] {
        pool.tool("condor_qedit", &[&free, "NumJobStarts", starts]);
        assert_eq!(pool.show(&free, "MaxWallTimeMins"), minutes);
    }
}

#[test]
fn a_users_edit_wins_even_between_the_query_and_the_edit() {
    let pool = Pool::start("", &[]);
    let cluster = pool.submit(&format!("{}{IDLE}", crab_job("t", 100)), 4);
    pool.write_updates(&[update("crab/t", json!({}))]);
    // A condor_qedit that lets the user in first.
    let wrapper = pool.dir.join("work/condor_qedit");
    let script = format!(
        "#!/bin/sh\nPATH=${{PATH#*:}}\ncondor_qedit {cluster}.0 MaxWallTimeMins 1300 >&2\ncondor_hold {cluster}.1 >&2\nexec condor_qedit \"$@\"\n"
    );
    fs::write(&wrapper, script).unwrap();
    fs::set_permissions(&wrapper, fs::Permissions::from_mode(0o755)).unwrap();
    let path = format!("{}:{}", pool.dir.join("work").display(), pool.tool("printenv", &["PATH"]).trim());
    let raced = pool.command(&EDIT).env("PATH", path).output().unwrap();
    assert_eq!(
        String::from_utf8_lossy(&raced.stderr),
        "4 jobs: 2 edited, 0 restored, 2 started or changed meanwhile\n"
    );
    assert_eq!(pool.show(&cluster, "MaxWallTimeMins"), "1300\n1250\n60\n60");

    pool.tool("condor_rm", &[&format!("{cluster}.0"), &format!("{cluster}.1")]);
    pool.tool("condor_qedit", &[&format!("{cluster}.2"), "MaxWallTimeMins", "500"]);
    pool.jobsizer(&EDIT);
    pool.jobsizer(&EDIT);
    pool.wait_for(&cluster, "MaxWallTimeMins EstimatedWallTimeMins", "500 1250\n60 60");
    pool.jobsizer(&["apply", "--undo"]);
    assert_eq!(pool.show(&cluster, "MaxWallTimeMins"), "500\n1250");
}

#[test]
fn a_refused_edit_is_reported_and_changes_nothing() {
    let pool = Pool::start("IMMUTABLE_JOB_ATTRS = EstimatedSingleCoreMins", &[]);
    let [refused, _] = [(); 2].map(|()| pool.submit(&format!("{}{IDLE}", wmagent_job("/w", false)), 1));
    let allowed = pool.submit(&format!("{}{IDLE}", crab_job("c", 100)), 1);
    pool.write_updates(&[update("wmagent//w", json!({})), update("crab/c", json!({}))]);
    let output = pool.command(&EDIT).output().unwrap();
    let log = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.code() == Some(1) && log.contains("3 jobs: 1 edited, 0 restored, 2 refused"), "{log}");
    assert_eq!(pool.show(&format!("{refused}.0"), "EstimatedSingleCoreMins JobSizerRevision"), "960 undefined");
    assert_eq!(pool.show(&allowed, "MaxWallTimeMins"), "60");
}

#[test]
fn jobs_of_two_tasks_that_take_turns_in_two_clusters_each_get_their_own_advice() {
    let pool = Pool::start("", &[]);
    let lines = format!("turn = $(ProcId) % 2\n{}+CRAB_ReqName = \"t$INT(turn)\"\n{IDLE}", crab_job("t", 100));
    let clusters = [(); 2].map(|()| pool.submit(&lines, 4));
    pool.tool("condor_hold", &[&format!("{}.2", clusters[1])]);
    let longer = json!({"wall_time": {"estimated_minutes": 90}});
    pool.write_updates(&[update("crab/t0", json!({})), update("crab/t1", longer)]);
    pool.jobsizer(&EDIT);
    assert_eq!(clusters.map(|cluster| pool.show(&cluster, "MaxWallTimeMins")), ["60\n90\n60\n90", "60\n90\n1250\n90"]);
}

#[test]
fn a_family_lends_its_ladder_and_the_soft_margin_follows_the_request() {
    let pool = Pool::start(ENFORCE_MEMORY, &[]);
    let submit = |name: &str| {
        let lines = "+Release = \"v1\"\nrequest_memory = 2000\n+MaxWallTimeMins = 600\nretry_request_memory = 3000";
        pool.submit(&format!("batch_name = {name}\n{lines}\n{IDLE}"), 1)
    };
    let (new, known) = (submit("new"), submit("known"));
    let submitted = pool.requests();
    pool.write_updates(&[
        update("family/htcondor/v1", json!({"memory": {"ladder_mb": [500, 1000]}})),
        update(&pool.plain_key("known"), json!({"memory": {"request_mb": 700}})),
    ]);
    let settings = ["--set=records.family={Release}", "--set=apply.memory=true", "--set=apply.soft_margin_percent=20"];
    pool.jobsizer(&[&EDIT[..], &settings].concat());
    let shown = [new, known].map(|cluster| pool.show(&cluster, "MaxWallTimeMins RequestMemory JobSizerMemoryLimit"));
    assert_eq!(shown, ["600 500 undefined", "60 700 840"]);
    pool.jobsizer(&["apply", "--undo"]);
    assert_eq!(pool.requests(), submitted);
}
