//! A job that would have ended well as submitted ends well, with the same result. Unless a test says otherwise, no agent
//! runs after the edit: the job's own ad sees to that.

use super::*;

/// As a JVM does, it takes the size of its heap from its slot, and fails by itself past that. It adds a row to `rows`.
const CAPPED: &str = r#"#!/bin/sh
echo row >>rows
slot_mb=$(sed -n 's/^Memory = //p' "$_CONDOR_MACHINE_AD")
[ "$slot_mb" -ge "$1" ] || { [ "$2" = signal ] && kill -KILL $$; exit 1; }
[ "$2" != fails ]
"#;
const LADDER: &str = r#"{"memory": {"ladder_mb": [100]}}"#;

impl Pool {
    /// Asks for 1,024 MB, and waits.
    fn submit_capped(&self, folder: &str, lines: &str) -> String {
        let (script, folder) = (self.dir.join("capped/job"), self.dir.join("work").join(folder));
        fs::create_dir_all(self.dir.join("capped")).unwrap();
        fs::write(&script, CAPPED).unwrap();
        fs::set_permissions(&script, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
        self.tool("mkdir", &[folder.to_str().unwrap()]);
        self.tool("touch", &[folder.join("rows").to_str().unwrap()]);
        let files = format!("initialdir = {}\ntransfer_input_files = rows\nlog = log", folder.display());
        self.submit(&format!("executable = {}\n{files}\nrequest_memory = 1024\n{WAIT}\n{lines}", script.display()), 1)
    }

    fn count_in(&self, file: &str, text: &str) -> usize {
        fs::read_to_string(self.dir.join("work").join(file)).unwrap().matches(text).count()
    }

    fn advise_every_job(&self, parts: &str) {
        self.write_updates(&[update(&self.plain_key("-"), serde_json::from_str(parts).unwrap())]);
    }
}

fn a_job_that_fails_under_our_value_runs_again_as_submitted(suite: &str) {
    let pool = Pool::start(ENFORCE_MEMORY, &[("CONDOR_SUITE", suite)]);
    let jobs = [
        ("fits", "arguments = 50", "4 0 1 128"),
        ("exit", "arguments = 300", "4 0 2 1024"),
        ("signal", "arguments = 300 signal", "4 0 2 1024"),
        ("on_exit_hold", "arguments = 300\non_exit_hold = ExitCode =!= 0", "4 0 2 1024"),
        (
            "expression",
            "arguments = 300\nrequest_memory = isUndefined(MemoryUsage) ? 1024 : 2 * MemoryUsage",
            "4 0 2 1024",
        ),
        ("submitted_on_hold", "arguments = 300\nhold = true", "4 0 2 1024"),
        // Its trial, its own run, and its one retry.
        ("max_retries", "arguments = 300 fails\nmax_retries = 1", "4 1 3 1024"),
        ("in_place", "arguments = 300\nshould_transfer_files = IF_NEEDED", "4 0 1 1024"),
        ("undone", "arguments = 300", "4 0 1 1024"),
    ];
    let clusters = jobs.map(|(folder, lines, _)| pool.submit_capped(folder, lines));
    let killed = pool.submit(&format!("request_memory = 1024\narguments = 200 8\n{WAIT}"), 1);
    pool.tool("condor_release", &[&clusters[5]]);
    pool.advise_every_job(LADDER);
    pool.jobsizer(&[&EDIT[..], &[MEMORY]].concat());
    pool.tool("condor_qedit", &[&clusters[8], "JobSizerOptOut", "true"]);
    let output = pool.edit_and_start(&[MEMORY]);
    assert!(output.contains("restore 1 job") && !output.contains(": edit") && !output.contains("renew"), "{output}");

    for ((folder, _, expected), cluster) in jobs.iter().zip(&clusters) {
        assert_eq!(pool.history(cluster, &format!("{ENDED} MemoryProvisioned")), *expected, "{folder}");
        assert_eq!(pool.count_in(&format!("{folder}/log"), "Job terminated."), 1, "{folder}");
        if expected.starts_with("4 0") {
            assert_eq!(pool.count_in(&format!("{folder}/rows"), "row"), 1, "{folder}");
        }
    }
    assert_eq!(pool.history(&killed, &format!("{ENDED} MemoryProvisioned")), "4 0 2 1024");
    assert_eq!(pool.history(&clusters[0], "RequestMemory"), "100");

    // The records say that 128 MB was too little.
    let updates = pool.jobsizer(&["advise", "--json", "spool/history", "--set=records.kin=false"]);
    let update: Value = serde_json::from_str(updates.lines().next().unwrap()).unwrap();
    assert_eq!(update["requested"]["memory_mb"], 1024, "{update}");
    assert!(update["memory"].is_null() || update["memory"]["ladder_mb"][0].as_u64() > Some(128), "{update}");
}

#[test]
fn on_htcondor_25_a_job_that_fails_under_our_value_runs_again_as_submitted() {
    a_job_that_fails_under_our_value_runs_again_as_submitted("forky");
}

#[test]
fn on_htcondor_23_a_job_that_fails_under_our_value_runs_again_as_submitted() {
    a_job_that_fails_under_our_value_runs_again_as_submitted("trixie");
}

#[test]
fn a_hold_is_released_whatever_its_reason_says_and_a_job_that_would_mind_one_is_left_alone() {
    let pool = Pool::start(
        "OVER = (MemoryUsage =!= undefined && MemoryUsage > Memory)\nPREEMPT = $(OVER)\nWANT_SUSPEND = false\n\
         WANT_HOLD = $(OVER)\nWANT_HOLD_REASON = \"Job exceeded its requested memory or disk\"\n\
         SYSTEM_PERIODIC_HOLD = JobStatus == 2 && time() - JobCurrentStartExecutingDate > 72 * 3600\n\
         SYSTEM_PERIODIC_REMOVE = JobStatus == 1 && time() - QDate > 30 * 86400",
        &[],
    );
    let too_long = format!("periodic_remove = Tag =?= \"{}\"", "x".repeat(140_000));
    let jobs = [
        ("", "4 0 2"),
        ("periodic_remove = RemoteWallClockTime > 7 * 86400", "4 0 2"),
        ("periodic_hold = JobStatus == 2 && MemoryUsage > RequestMemory", "4 0 2"),
        ("periodic_remove = !(JobStatus == 1 || JobStatus == 2 || JobStatus == 4)", "4 0 1"),
        ("+InteractiveJob = true\narguments = 1 0", "1 undefined 0"),
        (&too_long, "4 0 1"),
    ];
    let clusters =
        jobs.map(|(lines, _)| pool.submit(&format!("request_memory = 1024\narguments = 150 8\n{WAIT}\n{lines}"), 1));
    pool.advise_every_job(LADDER);
    pool.jobsizer(&[&EDIT[..], &[MEMORY]].concat());
    assert_eq!(pool.show(&clusters[4], "RequestMemory"), "1024");
    pool.tool("condor_rm", &[&clusters[4]]);
    pool.start_waiting_jobs();
    for (index, ((_, expected), cluster)) in jobs.iter().zip(&clusters).enumerate().filter(|(index, _)| *index != 4) {
        assert_eq!(pool.history(cluster, ENDED), *expected, "job {index}");
    }
}

#[test]
fn a_job_keeps_the_machines_that_it_needs_and_time_that_they_kill_on_is_left_alone() {
    let pool = Pool::start(
        "MACHINE_RESOURCE_GPUs = GPU-0\nSLOT_TYPE_1 = cpus=8, memory=8192, gpus=0, disk=30%, swap=30%\n\
         SLOT_TYPE_2 = cpus=8, memory=2048, gpus=1, disk=30%, swap=30%\nNUM_SLOTS_TYPE_2 = 1\n\
         SLOT_TYPE_3 = cpus=8, memory=4096, gpus=0, disk=30%, swap=30%\nNUM_SLOTS_TYPE_3 = 1\n\
         SLOT_TYPE_2_PARTITIONABLE = true\nSLOT_TYPE_3_PARTITIONABLE = true\n\
         SLOT_TYPE_2_START = TARGET.RequestGPUs > 0\nSLOT_TYPE_3_START = TARGET.RequestMemory >= 1024\n\
         SLOT_TYPE_3_HiMem = true\nSTARTD_ATTRS = $(STARTD_ATTRS) HiMem\n\
         PREEMPT = MemoryUsage > Memory || TotalJobRunTime > 60 * TARGET.MaxWallTimeMins",
        &[("POOL_CPUS", "24"), ("POOL_MEMORY_MB", "14336")],
    );
    eventually("three slots", || {
        Some(pool.tool("condor_status", &["-af", "Name"])).filter(|slots| slots.lines().count() < 3).map_or(Ok(()), Err)
    });
    let submit =
        |lines: &str| pool.submit(&format!("request_memory = 1024\n+MaxWallTimeMins = 600\n{WAIT}\n{lines}"), 1);
    let clusters = ["", "requirements = MY.Go && TARGET.HiMem", "request_gpus = 1\nrequest_cpus = 8"].map(submit);
    let memory = json!({"request_mb": 100, "ladder_mb": [100], "at_cores": 1, "per_core_mb": 700});
    let on_a_gpu = json!({"requested": {"gpus": 1}, "wall_time": {"estimated_minutes": 60}, "memory": memory});
    pool.advise_every_job(&json!({"memory": memory, "segments": [on_a_gpu]}).to_string());
    let output = pool.edit_and_start(&[MEMORY]);
    assert!(output.contains("1 job: a request is left alone because slots that take the job now"), "{output}");
    let ended = clusters.map(|cluster| pool.history(&cluster, &format!("{ENDED} MemoryProvisioned MaxWallTimeMins")));
    assert_eq!(ended, ["4 0 1 128 600", "4 0 1 1024 600", "4 0 1 1024 600"]);
}

#[test]
fn no_ladder_rests_on_a_machine_that_has_never_answered_and_a_warning_says_so() {
    let pool = Pool::start(ENFORCE_MEMORY, &[]);
    let wrapper = pool.dir.join("work/condor_config_val");
    let script = "#!/bin/sh\nPATH=${PATH#*:}\ncase $* in *-startd*) [ -e silent ] && exit 1 ;; esac\nexec condor_config_val \"$@\"\n";
    fs::write(&wrapper, script).unwrap();
    fs::set_permissions(&wrapper, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    fs::write(pool.dir.join("silent"), "").unwrap();
    let cluster = pool.submit(&format!("request_memory = 1024\n{IDLE}"), 1);
    pool.advise_every_job(LADDER);
    let path = format!("{}:{}", pool.dir.join("work").display(), pool.tool("printenv", &["PATH"]).trim());
    let output = pool.command(&[&EDIT[..], &[MEMORY]].concat()).env("PATH", path).output().unwrap();
    let log = String::from_utf8_lossy(&output.stderr);
    assert!(log.contains("cannot ask what it enforces"), "{log}");
    assert_eq!(pool.show(&cluster, "RequestMemory"), "1024");
}

#[test]
fn a_job_that_fits_the_pool_after_its_edit_does_not_wait_for_the_next_timed_negotiation() {
    for suite in ["forky", "trixie"] {
        let config = format!("{ENFORCE_MEMORY}\nNEGOTIATOR_INTERVAL = 3600\nSCHEDD_INTERVAL = 3600");
        let pool = Pool::start(&config, &[("CONDOR_SUITE", suite), ("POOL_MEMORY_MB", "512")]);
        let cluster = pool.submit("request_memory = 1024", 1);
        pool.wait_for(&cluster, "isUndefined(LastRejMatchReason)", "false");
        pool.advise_every_job(LADDER);
        let _agent = pool.start_agent(&["--updates=updates.jsonl", MEMORY]);
        assert_eq!(pool.history(&cluster, &format!("{ENDED} MemoryProvisioned")), "4 0 1 128", "{suite}");
    }
}

/// Claims are kept for the next job here, as they are by default.
#[test]
fn lowered_jobs_leave_the_large_claims_of_their_siblings_and_a_factorys_jobs_wait_for_their_edit() {
    let pool = Pool::start(&format!("{ENFORCE_MEMORY}\nCLAIM_WORKLIFE = 1200"), &[("POOL_MEMORY_MB", "2048")]);
    let queued = pool.submit("request_memory = 1024\narguments = 1 6", 8);
    eventually("two large claims", || {
        Some(pool.show(&queued, "JobStatus")).filter(|states| states.matches('2').count() < 2).map_or(Ok(()), Err)
    });
    pool.advise_every_job(LADDER);
    let _agent = pool.start_agent(&["--updates", "updates.jsonl", MEMORY]);
    pool.wait_for(&queued, "JobStatus", "");
    let slots = pool.history(&queued, "JobSizerMemory MemoryProvisioned");
    assert!(slots.contains("100 128") && !slots.contains("100 1024"), "{slots}");

    let factory = pool.submit("request_memory = 1024\narguments = 1 1\nmax_materialize = 2", 10);
    let slots = eventually("the factory's jobs to end", || {
        Some(pool.history(&factory, "MemoryProvisioned"))
            .filter(|slots| slots.lines().count() == 10)
            .ok_or("not yet".to_owned())
    });
    assert!(slots.matches("1024").count() <= 2, "{slots}");
}

#[test]
fn a_pool_that_cuts_large_slots_still_takes_a_lowered_job_even_if_its_machines_do_not_say_so() {
    let pool = Pool::start(
        "MODIFY_REQUEST_EXPR_REQUESTMEMORY = RequestMemory < 10 ? 128 : quantize(RequestMemory, {1024})",
        &[],
    );
    let cluster = pool.submit(&format!("request_memory = 4096\n{WAIT}"), 2);
    pool.advise_every_job(r#"{"memory": {"request_mb": 100}}"#);
    pool.edit_and_start(&[MEMORY]);
    assert_eq!(pool.history(&format!("{cluster}.1"), &format!("{ENDED} MemoryProvisioned")), "4 0 1 1024");
}
