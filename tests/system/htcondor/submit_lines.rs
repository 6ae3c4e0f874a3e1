//! The lines that `render submit` prints are accepted as they are, and a job finishes under them.

use super::*;

#[test]
fn a_job_submitted_with_the_lines_is_retried_finishes_and_is_in_the_report() {
    let pool = Pool::start("use POLICY : Hold_If_Memory_Exceeded", &[]);
    let parts = json!({
        "requested": {"wall_minutes": 600, "cores": 4, "memory_mb": 1024, "disk_mb": 1000},
        "wall_time": {"estimated_minutes": 60, "at_cores": 4}, "cores": {"min": 1, "max": 2},
        "memory": {"request_mb": 512, "ladder_mb": [128, 384]}, "disk": {"request_mb": 20},
    });
    // The name is in a comment, where neither a macro nor a last backslash may have any effect.
    let key = pool.plain_key("p");
    pool.write_updates(&[update(&key, parts.clone()), update(r"crab/$(X) end\", parts)]);
    let lines = |task: &str, attribute: &str| {
        pool.jobsizer(&["render", "submit", task, "--updates", "updates.jsonl", "--time-attribute", attribute])
    };

    // Twice the estimate on half the cores, and twice that for a limit that kills.
    for (attribute, value) in [
        ("MaxRuntime", "14400"),
        ("JobFlavour", "workday"),
        ("AllowedExecuteDuration", "14400"),
        ("AllowedJobDuration", "14400"),
    ] {
        let cluster = pool.submit(&format!("{}hold = true", lines(r"$(X) end\", attribute)), 1);
        assert_eq!(
            pool.show(&cluster, &format!("RequestCpus RequestMemory RequestDisk {attribute}")),
            format!("2 512 20480 {value}")
        );
    }

    let cluster = pool.submit(&format!("batch_name = p\narguments = 180 12\n{}", lines(&key, "MaxWallTimeMins")), 1);
    let ended = "JobStatus ExitCode NumJobStarts CpusProvisioned MemoryProvisioned MaxWallTimeMins";
    assert_eq!(pool.history(&cluster, ended), "4 0 2 2 384 120");

    let finished = pool.jobsizer(&["explain", &format!("{cluster}.0")]);
    assert!(finished.contains("It succeeded") && finished.contains(&key), "{finished}");

    let report: Value = serde_json::from_str(&pool.jobsizer(&["report", "--json"])).unwrap();
    let row = &report["rows"][0];
    assert_eq!(json!([row["name"], row["jobs"], row["retried"]]), json!([pool.tool("id", &["-un"]).trim(), 1, 1]));
}

#[test]
fn explain_says_what_the_agent_would_do_to_a_queued_job_and_then_what_it_did() {
    let pool = Pool::start("", &[]);
    let job = format!("{}.0", pool.submit(&format!("{}{IDLE}", crab_job("t", 2000)), 1));
    let sibling = |id: i64| {
        let ad = json!({
            "GlobalJobId": format!("other#{id}.0#1"), "CRAB_ReqName": "t", "JobStatus": 4, "ExitCode": 0, "NumJobStarts": 1,
            "EnteredCurrentStatus": 1_780_000_000 + 1200 * id, "LastRemoteWallClockTime": 600,
            "RequestCpus": 1, "RequestMemory": 2000, "MaxWallTimeMins": 1250,
        });
        format!("{ad}\n")
    };
    fs::write(pool.dir.join("siblings"), (100..200).map(sibling).collect::<String>()).unwrap();
    let before = pool.jobsizer(&["explain", &job, "siblings"]);
    for expected in [
        "It waits in the queue, and belongs to the task crab/t.",
        "as it was submitted",
        "MaxWallTimeMins: 1250 -> 15\n",
    ] {
        assert!(before.contains(expected), "{expected} in {before}");
    }

    fs::write(pool.dir.join("updates.jsonl"), pool.jobsizer(&["advise", "--json", "siblings"])).unwrap();
    pool.jobsizer(&EDIT);
    let after = pool.jobsizer(&["explain", &job, "siblings"]);
    assert!(after.contains("jobsizer has set ") && after.contains("(down from 1,250)"), "{after}");
}
