//! The settings that `jobsizer local` turns on, and what an administrator of one schedd is told.

use super::*;

const AS_LOCAL: [&str; 2] = [MEMORY, "--set=apply.disk=true"];
const FROM_FILE: [&str; 3] = ["--updates", "updates.jsonl", "--set=apply.interval=1h"];

#[test]
fn on_htcondor_23_new_jobs_are_edited_between_sweeps_and_a_rescue_is_their_retry() {
    let pool = Pool::start(ENFORCE_MEMORY, &[("CONDOR_SUITE", "trixie")]);
    assert!(pool.tool("condor_version", &[]).contains("Version: 23."));
    pool.write_updates(&[update(
        &pool.plain_key("-"),
        json!({"memory": {"request_mb": 400, "ladder_mb": [100, 400]}}),
    )]);
    let agent = pool.start_agent(&[&AS_LOCAL[..], &FROM_FILE].concat());
    agent.wait_for_metric("jobsizer_agent_sweeps_total", 1.0);

    let submit = |more: &str| pool.submit(&format!("request_memory = 2000\n{WAIT}\n{more}"), 1);
    let [opted_out, small, large] = ["+JobSizerOptOut = true", "arguments = 10 2", "arguments = 200 6"].map(submit);
    pool.wait_for(&large, "RequestMemory", "100");
    assert!(pool.show(&small, "JobSizerNote").starts_with(
        "jobsizer lowered memory from 2000 to 100 MB (if that is too little, the job runs again with 2000 MB) and"
    ));
    assert_eq!(agent.metric("jobsizer_agent_sweeps_total"), 1.0);
    pool.start_waiting_jobs();
    let ended = [opted_out, small, large].map(|cluster| pool.history(&cluster, &format!("{ENDED} RequestMemory")));
    assert_eq!(ended, ["4 0 1 2000", "4 0 1 100", "4 0 2 2000"]);
}

#[test]
fn jobs_held_for_our_disk_our_time_or_by_the_schedds_memory_policy_are_rescued() {
    let policies = "use POLICY : Hold_If_Disk_Exceeded\nSYSTEM_PERIODIC_HOLD = JobStatus == 2 && \
        (MemoryUsage > RequestMemory || DiskUsage > 9000000 || time() - EnteredCurrentStatus > MaxRuntime)";
    let pool = Pool::start(&format!("{policies}\n{NO_RELEASE_BY_ITSELF}"), &[]);
    fs::write(pool.dir.join("work/input"), vec![0; 30 << 20]).unwrap();
    fs::write(pool.dir.join("work/fill.sh"), "head -c 60M /dev/zero >scratch; sleep 20; rm scratch").unwrap();
    let on_disk = "batch_name = disk\nrequest_disk = 1G\nshould_transfer_files = yes\nexecutable = /bin/sh\ntransfer_executable = false\n+JobSizerScript = \"fill.sh\"";
    let submit = |lines: &str| pool.submit(&format!("+MaxRuntime = 7200\n{lines}\n{WAIT}"), 1);
    let fills_disk = submit(&format!("{on_disk}\ntransfer_input_files = fill.sh\narguments = fill.sh"));
    let large_input = submit(&format!("{on_disk}\ntransfer_input_files = input\narguments = /dev/null"));
    let fills_memory = submit("batch_name = memory\nrequest_memory = 2000\narguments = 200 12");
    let slow = submit("batch_name = time\n+AllowedExecuteDuration = 7200\narguments = 1 70");
    pool.write_updates(&[
        update(&pool.plain_key("disk").replace("/job", "/sh fill.sh"), json!({"disk": {"request_mb": 20}})),
        update(&pool.plain_key("memory"), json!({"memory": {"ladder_mb": [100]}})),
        update(&pool.plain_key("time"), json!({"wall_time": {"estimated_minutes": 1}})),
    ]);
    let time = ["--set=apply.time_limits=[\"AllowedExecuteDuration\"]", "--set=apply.time_limit_margin_percent=0"];
    let agent = pool.start_agent(&[&AS_LOCAL[..], &FROM_FILE, &time].concat());
    agent.wait_for_metric("jobsizer_agent_sweeps_total", 1.0);
    let undo = pool.jobsizer(&["apply", "--undo", "--mode", "dry-run"]);
    assert!(undo.contains("RequestDisk: 20480 -> 1048576\n") && undo.contains("Duration: 60 -> 7200\n"), "{undo}");
    pool.start_waiting_jobs();

    assert_eq!(pool.history(&large_input, &format!("{ENDED} RequestDisk")), "4 0 1 1048576");
    assert_eq!(pool.history(&fills_disk, &format!("{ENDED} RequestDisk JobSizerRescuedDisk")), "4 0 2 1048576 20480");
    assert_eq!(pool.history(&fills_memory, &format!("{ENDED} JobSizerRescuedMemory")), "4 0 2 100");
    pool.wait_for(
        &slow,
        "JobStatus NumJobStarts AllowedExecuteDuration MaxRuntime JobSizerRescuedTime",
        "2 2 7200 7200 1",
    );
}

#[test]
fn a_dry_run_and_doctor_say_what_this_pool_has_to_gain() {
    let pool = Pool::start("START = TARGET.MaxRuntime =!= 0", &[]);
    let advice = json!({"memory": {"request_mb": 400, "ladder_mb": [100, 400]}, "reasons": {"memory": "300 jobs needed 350 MB"}});
    let none_yet = json!({"wall_time": null, "reasons": {"memory": "only 2 jobs"}});
    pool.write_updates(&[update(&pool.plain_key("known"), advice), update(&pool.plain_key("young"), none_yet)]);
    let dry_run = || pool.jobsizer(&[&["apply", "--once"], &AS_LOCAL[..], &FROM_FILE].concat());
    assert_eq!(dry_run(), "nothing to do: no job is idle\n");

    for name in ["known", "young", "unknown"] {
        pool.submit(&format!("batch_name = {name}\nrequest_memory = 2000\n{IDLE}"), 2);
    }
    let report = dry_run();
    let parts = [
        "known/job: edit 2 jobs (400 MB at first)\n  RequestMemory: 2000 -> 400\n  evidence on memory: 300 jobs needed 350 MB\n",
        "young/job: 2 jobs: no change: the task has no advice; memory: only 2 jobs\n",
        "unknown/job: 2 jobs: no change: the task has no advice: too few",
        "no time is written, because no slot of the pool reads MaxWallTimeMins; see apply.write_unread_time\n",
        "in all, 2 jobs would change, and ask for 3200 MB less memory\n",
    ];
    parts.iter().for_each(|part| assert!(report.contains(part), "{report}"));

    let findings = pool.jobsizer(&["doctor", "--htcondor"]);
    let parts = [
        "is a queue super user",
        "at most 32768 MB",
        "memory limit: not enforced (1 machine",
        "slots read MaxRuntime\n",
    ];
    parts.iter().for_each(|part| assert!(findings.contains(part), "{findings}"));
    let without_tools = pool.command(&["doctor", "--htcondor"]).env("PATH", "").output().unwrap();
    assert!(!without_tools.status.success());
    assert!(String::from_utf8_lossy(&without_tools.stdout).contains("not on the PATH: condor_q"));
}
