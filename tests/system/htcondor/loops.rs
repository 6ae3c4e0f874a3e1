//! From a history to advice, to edits, to the records that come back, with memory enforced.

use std::collections::BTreeSet;

use super::*;
use crate::harness::{Pipeline, now_s};

/// Generated job ads of a plain task that asked for 2,000 MB, and ended a minute apart from a day ago on.
fn history(pool: &Pool, batch_name: &str, used_mb: impl Fn(i64) -> i64) -> Vec<Value> {
    let owner = pool.tool("id", &["-un"]);
    let job = |id: i64| {
        let end_s = now_s() - 86_400 + 60 * id;
        json!({
            "GlobalJobId": format!("schedd.example.org#9000.{id}#{batch_name}"), "Owner": owner.trim(), "JobBatchName": batch_name,
            "Cmd": "job", "JobUniverse": 5, "JobStatus": 4, "ExitCode": 0, "ExitBySignal": false, "NumJobStarts": 1,
            "JobCurrentStartDate": end_s - 10, "CompletionDate": end_s, "RemoteWallClockTime": 10, "RemoteUserCpu": 9,
            "RequestCpus": 1, "RequestMemory": 2000, "ResidentSetSize_RAW": used_mb(id) * 1024,
            "ImageSize_RAW": used_mb(id) * 1024,
        })
    };
    (0..300).map(job).collect()
}

fn pipeline(name: &str) -> Pipeline<'static> {
    Pipeline::new(name)
        .with("apply.listen", "127.0.0.1:0")
        .with("apply.interval", "2s")
        .with("apply.min_interval", "200ms")
        .with("apply.memory", "true")
}

impl Pool {
    /// From `ads` and the pool's own history. The updates are written for the agent, and the task's is returned.
    fn advise(&self, ads: &[Value], batch_name: &str) -> Value {
        let mut records: String = ads.iter().map(|ad| format!("{ad}\n")).collect();
        records += &self.tool("condor_history", &["-jsonl"]);
        fs::write(self.dir.join("records.jsonl"), records).unwrap();
        let updates = self.jobsizer(&["advise", "--json", "records.jsonl"]);
        fs::write(self.dir.join("updates.jsonl"), &updates).unwrap();
        let mut updates = updates.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        let key = self.plain_key(batch_name);
        updates.find(|update| update["task"] == key["htcondor/".len()..]).unwrap()
    }
}

#[test]
fn a_kill_counts_at_what_was_granted_and_a_larger_request_is_not_lowered_for_its_first_failure() {
    let pool = Pool::start(&format!("{ENFORCE_MEMORY}\n{NO_RELEASE_BY_ITSELF}"), &[]);
    let past = history(&pool, "t", |_| 60);
    let lowered_mb = pool.advise(&past, "t")["memory"]["request_mb"].as_u64().unwrap();
    assert!(lowered_mb <= 128, "{lowered_mb}");

    // With a fourth, the task would be left alone.
    let held = pool.submit(&format!("batch_name = t\nrequest_memory = 2000\narguments = 200 20\n{WAIT}"), 3);
    pool.edit_and_start(&[MEMORY, NO_CLIMB]);
    pool.wait_for(&held, "JobStatus", &["5"; 3].join("\n"));
    pool.tool("condor_qedit", &[&held, "Go", "false"]);
    pool.jobsizer(&["apply", "--undo"]);
    pool.tool("condor_rm", &[&held]);
    let larger = "batch_name = t\nrequest_memory = 4000";
    let ends_early = "arguments = 1 60\nperiodic_remove = JobStatus == 2 && time() - EnteredCurrentStatus > 3";
    let failed = pool.submit(&format!("{larger}\n{ends_early}"), 1);
    pool.history(&failed, ENDED);
    pool.wait_for(&held, "JobStatus", "");

    let update = pool.advise(&past, "t");
    let raised_mb = update["memory"]["request_mb"].as_u64().unwrap_or(0);
    assert!(update["jobs"]["memory_killed"] == 3 && (lowered_mb + 1..2000).contains(&raised_mb), "{update}");
    assert_eq!(update["jobs"]["failed"], 1, "{update}");
    let waiting = pool.submit(&format!("{larger}\n{IDLE}"), 1);
    pool.jobsizer(&[&EDIT[..], &ALL_SWITCHES].concat());
    assert_eq!(pool.show(&waiting, "RequestMemory"), "4000");
}

#[test]
fn a_task_that_grows_tenfold_loses_no_job_and_its_later_jobs_are_left_alone() {
    let pool = Pool::start(ENFORCE_MEMORY, &[]);
    let pipeline = pipeline("agent-growth");
    let service = pipeline.start();
    pipeline.write("history.jsonl", &history(&pool, "t", |_| 20));
    pipeline.run(&["feed", "history.jsonl"]);
    let own_history = pool.dir.join("spool/history");
    fs::write(&own_history, "").unwrap();
    let owner = std::os::unix::fs::MetadataExt::uid(&pool.dir.metadata().unwrap());
    std::os::unix::fs::chown(&own_history, Some(owner), None).unwrap();
    let feed = ["feed", "--follow", own_history.to_str().unwrap(), "--snapshots", "1s"];
    let _feed = pipeline.spawn_command(pool.attach(pipeline.command(&feed)));
    let agent = pipeline.spawn_command(pool.attach(pipeline.command(&["apply", "--mode", "edit"])));

    let submit =
        |num_jobs| pool.submit(&format!("batch_name = t\nrequest_memory = 2000\narguments = 200 6\n{WAIT}"), num_jobs);
    let grown = submit(8);
    pool.wait_for(&grown, "RequestMemory<=100", &["true"; 8].join("\n"));
    pool.start_waiting_jobs();
    let later = submit(1);
    for process in 0..8 {
        assert_eq!(pool.history(&format!("{grown}.{process}"), "JobStatus ExitCode NumJobStarts<=2"), "4 0 true");
    }
    assert!(agent.metric("jobsizer_agent_jobs_edited_total") >= 8.0);

    pipeline.wait_for_update(&pool.plain_key("t"), |update| update["withheld"]["memory"] == "worse_when_edited");
    assert!(service.metric("jobsizer_tuned_job_kills_total") > 0.0);
    pool.wait_for(&later, "RequestMemory", "2000");
    pool.start_waiting_jobs();
    assert_eq!(pool.history(&later, ENDED), "4 0 1");
}

#[test]
fn small_and_large_inputs_in_one_cluster_each_get_their_own_size() {
    let pool = Pool::start(ENFORCE_MEMORY, &[]);
    let input_mb = |id: i64| if id % 2 == 0 { 1 + id % 3 } else { 20 + id % 5 };
    let mut past = history(&pool, "t", |id| if id % 2 == 0 { 60 } else { 900 });
    past.iter_mut().zip(0..).for_each(|(ad, id)| ad["TransferInputSizeMB"] = input_mb(id).into());
    let pipeline = pipeline("agent-inputs");
    let _service = pipeline.start();
    pipeline.write("history.jsonl", &past);
    pipeline.run(&["feed", "history.jsonl"]);
    let _agent = pipeline.spawn_command(pool.attach(pipeline.command(&["apply", "--mode", "edit"])));

    let mut items = String::new();
    for id in 0..8 {
        // The executable counts too, and the sum is rounded up.
        fs::write(pool.dir.join(format!("work/input{id}")), vec![0; ((input_mb(id) as usize) << 20) - 4096]).unwrap();
        items += &format!("input{id} {}\n", if id % 2 == 0 { 40 } else { 200 });
    }
    let lines = format!(
        "executable = ../job\nbatch_name = t\nrequest_memory = 2000\nrequest_disk = 100M\nshould_transfer_files = yes\n\
         transfer_input_files = $(file)\narguments = $(mb) 4\n{WAIT}\nqueue file, mb from (\n{items})\n"
    );
    fs::write(pool.dir.join("submit"), lines).unwrap();
    let cluster = pool.tool("condor_submit", &["-terse", "../submit"]).split('.').next().unwrap().to_owned();

    assert_eq!(pool.show(&cluster, "TransferInputSizeMB"), "1\n21\n3\n23\n2\n20\n1\n22");
    let sizes = ["true false\nfalse true"; 4].join("\n");
    pool.wait_for(&cluster, "RequestMemory<200 RequestMemory>900&&RequestMemory<2000", &sizes);
    pool.tool("condor_reschedule", &[]);
    pool.wait_for(&cluster, "AutoClusterId>=0", &["true"; 8].join("\n"));
    assert_eq!(pool.show(&cluster, "AutoClusterId").lines().collect::<BTreeSet<_>>().len(), 2);
    pool.start_waiting_jobs();
    for process in 0..8 {
        assert_eq!(pool.history(&format!("{cluster}.{process}"), ENDED), "4 0 1");
    }
}

#[test]
fn the_second_run_of_a_dag_starts_with_the_sizes_of_the_first() {
    // A strict DAGMan refuses to keep its log under /tmp.
    let pool = Pool::start(&format!("{ENFORCE_MEMORY}\nDAGMAN_USER_LOG_SCAN_INTERVAL = 1\nDAGMAN_USE_STRICT = 0"), &[]);
    let pipeline = pipeline("agent-dag");
    let _service = pipeline.start();
    let _agent = pipeline.spawn_command(pool.attach(pipeline.command(&["apply", "--mode", "edit"])));
    let node = format!(
        "executable = ../job\narguments = 30 4\nrequest_memory = 2000\nshould_transfer_files = YES\n{WAIT}\nqueue 12\n"
    );
    fs::write(pool.dir.join("work/node.sub"), node).unwrap();
    fs::write(pool.dir.join("work/flow.dag"), "JOB A node.sub\n").unwrap();

    // Each run is two clusters: its manager, and its node.
    for (nodes, is_lowered) in [("2", "false"), ("4", "true")] {
        pool.tool("condor_submit_dag", &["-force", "flow.dag"]);
        pool.wait_for(nodes, "RequestMemory<200", &[is_lowered; 12].join("\n"));
        pool.start_waiting_jobs();
        pool.wait_for("-allusers", "JobStatus", "");
        assert_eq!(pool.history(nodes, ENDED), ["4 0 1"; 12].join("\n"));
        pipeline.run(&["feed", pool.dir.join("spool/history").to_str().unwrap()]);
    }
}
