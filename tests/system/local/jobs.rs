//! Real jobs under `jobsizer local`, with no settings.

use std::collections::BTreeSet;
use std::fs;

use super::*;

const EDIT: [&str; 2] = ["--mode", "edit"];

/// Runs a program as another Unix user.
fn as_user(pool: &Pool, user: &str, args: &[&str]) -> Command {
    let group = stdout_of(Command::new("id").args(["-g", user]));
    let ids = [format!("--reuid={user}"), format!("--regid={}", group.trim())];
    command(pool, "setpriv", &[&[ids[0].as_str(), &ids[1], "--clear-groups", "--pdeathsig=KILL"], args].concat())
}

#[test]
fn a_queue_super_user_edits_and_restores_the_jobs_of_two_other_users() {
    assert_eq!(stdout_of(Command::new("id").arg("-u")).trim(), "0", "only root can act as several users");
    let users = ["daemon", "bin"];
    let config = "ALLOW_WRITE = $(ALLOW_WRITE), daemon@*/127.0.0.1, bin@*/127.0.0.1, games@*/127.0.0.1\n\
        QUEUE_SUPER_USERS = $(QUEUE_SUPER_USERS), games";
    let pool = Pool::start(&format!("{ENFORCE_MEMORY}\n{config}"), &[]);
    // The build's folder may be closed to other users.
    fs::copy(BINARY, pool.dir.join("jobsizer")).unwrap();
    // Even a super user needs a record in the schedd, which only a submission makes by itself.
    let doctor = |user| {
        String::from_utf8(as_user(&pool, user, &["./jobsizer", "doctor", "--htcondor"]).output().unwrap().stdout)
            .unwrap()
    };
    assert!(doctor("games").contains("run `condor_qusers -add games@example.org`"), "{}", doctor("games"));
    pool.tool("condor_qusers", &["-add", "games@example.org"]);
    assert!(doctor("games").contains("ok    right to edit") && doctor("bin").contains("may edit only its own jobs"));
    add_to_history(&pool, &[past_jobs(users[0], "b", 0..40, 60), past_jobs(users[1], "b", 40..80, 460)].concat());
    stdout_of(&mut command(&pool, "install", &["-d", "-o", "games", "state"]));
    let mut local = start_with(&pool, as_user(&pool, "games", &[&["./jobsizer"][..], &LOCAL, &EDIT].concat()));

    let job = "executable = job\nbatch_name = b\nrequest_memory = 2000\nshould_transfer_files = YES\nrequirements = false\nqueue 3\n";
    fs::write(pool.dir.join("submit"), job).unwrap();
    for user in users {
        stdout_of(&mut as_user(&pool, user, &["condor_submit", "submit"]));
    }
    wait_for_queue(&pool, "true", &["Owner", "RequestMemory"], &["bin 500", "daemon 100"]);
    // Root's control reaches a process that is not root.
    operate(&pool, &["exclude", "bin/*"]);
    wait_for_queue(&pool, "true", &["Owner", "RequestMemory"], &["bin 2000", "daemon 100"]);

    let mut undo = as_user(&pool, "games", &["./jobsizer", "local", "--state", "state", "--undo"]);
    assert!(String::from_utf8_lossy(&undo.output().unwrap().stderr).contains("stop it first"));
    local.stop();
    stdout_of(&mut undo);
    wait_for_queue(&pool, "true", &["Owner", "RequestMemory"], &["bin 2000", "daemon 2000"]);
}

#[test]
fn a_dry_run_says_what_it_would_change_and_changes_nothing() {
    let pool = Pool::start(ENFORCE_MEMORY, &[]);
    add_to_history(&pool, &past_jobs(&pool_user(&pool), "b", 0..40, 60));
    pool.submit("batch_name = b\nrequest_memory = 2000\nrequirements = false", 2);
    let local = start(&pool, &[]);
    eventually("the plan", || Some(local.stdout()).filter(|plan| !plan.contains("/b/job")).map_or(Ok(()), Err));
    wait_for_queue(&pool, "true", &["RequestMemory", "JobSizerRevision"], &["2000 undefined"]);
}

/// Jobs wait for this, so that none starts before the test has seen its size.
const WAIT: &str = "+Go = false\nrequirements = MY.Go";

fn let_go(pool: &Pool) {
    pool.tool("condor_qedit", &["-constraint", "true", "Go", "true"]);
    pool.tool("condor_reschedule", &[]);
}

/// `expressions` for each job of a cluster, once all have left the queue.
fn ended(pool: &Pool, cluster: &str, expressions: &[&str]) -> Vec<String> {
    wait_for_queue(pool, &format!("ClusterId == {cluster}"), &["JobStatus", "HoldReason"], &[]);
    pool.tool("condor_history", &[&[cluster, "-af"], expressions].concat()).lines().map(str::to_owned).collect()
}

fn jobs_that_have_grown_finish_and_later_ones_start_with_enough(suite: &str) {
    let pool = Pool::start(ENFORCE_MEMORY, &[("CONDOR_SUITE", suite)]);
    add_to_history(&pool, &past_jobs(&pool_user(&pool), "b", 0..12, 30));
    let mut local = start(&pool, &EDIT);
    let grown = format!("batch_name = b\nrequest_memory = 2000\narguments = 200 12\n{WAIT}");
    let cluster = pool.submit(&grown, 3);
    wait_for_queue(&pool, "true", &["RequestMemory < 128"], &["true"]);
    let_go(&pool);
    let ends = ended(&pool, &cluster, &["JobStatus", "ExitCode", "NumJobStarts == 2 || NumJobStarts == 3"]);
    assert_eq!(ends, ["4 0 true"; 3]);

    pool.submit(&grown, 1);
    wait_for_queue(&pool, "true", &["RequestMemory > 200 && RequestMemory < 1000"], &["true"]);
    local.stop();
}

#[test]
fn jobs_that_have_grown_climb_the_ladder() {
    jobs_that_have_grown_finish_and_later_ones_start_with_enough("forky");
}

#[test]
fn on_htcondor_23_the_rescue_stands_in_for_the_ladder() {
    jobs_that_have_grown_finish_and_later_ones_start_with_enough("trixie");
}

#[test]
fn the_second_run_of_a_dag_starts_with_the_sizes_of_the_first() {
    const NODES: &str = "JobUniverse == 5";
    // A strict DAGMan refuses to keep its log under /tmp.
    let pool = Pool::start(&format!("{ENFORCE_MEMORY}\nDAGMAN_USER_LOG_SCAN_INTERVAL = 1\nDAGMAN_USE_STRICT = 0"), &[]);
    let _local = start(&pool, &EDIT);
    let node = format!(
        "executable = ../job\narguments = 30 4\nrequest_memory = 2000\nshould_transfer_files = YES\n{WAIT}\nqueue 12\n"
    );
    fs::write(pool.dir.join("work/node.sub"), node).unwrap();
    fs::write(pool.dir.join("work/flow.dag"), "JOB A node.sub\n").unwrap();
    let run = |is_lowered: &str| {
        pool.tool("condor_submit_dag", &["-force", "flow.dag"]);
        wait_for_queue(&pool, NODES, &["RequestMemory < 200"], &[is_lowered]);
        let_go(&pool);
        wait_for_queue(&pool, "true", &["JobStatus", "HoldReason"], &[]);
    };
    run("false");
    run("true");

    let ends = pool.tool("condor_history", &["-constraint", NODES, "-af", "JobBatchName", "ExitCode", "NumJobStarts"]);
    let distinct: BTreeSet<&str> = ends.lines().collect();
    assert_eq!(Vec::from_iter(distinct), ["flow.dag+1 0 1", "flow.dag+3 0 1"]);
}

#[test]
fn each_job_of_a_cluster_gets_the_size_of_its_own_input() {
    let pool = Pool::start(ENFORCE_MEMORY, &[]);
    let owner = pool_user(&pool);
    let need_mb = |input_mb: i64| 20 + 6 * input_mb;
    let past = (0..400).map(|id| {
        let input_mb = 1 + id * 37 % 60;
        let mut job = past_jobs(&owner, "b", id..id + 1, need_mb(input_mb)).remove(0);
        job["TransferInputSizeMB"] = input_mb.into();
        job
    });
    add_to_history(&pool, &past.collect::<Vec<_>>());
    let _local = start(&pool, &EDIT);

    let inputs_mb = [2, 3, 4, 5, 50, 51, 52];
    for input_mb in inputs_mb {
        File::create(pool.dir.join(format!("work/in{input_mb}"))).unwrap().set_len((input_mb as u64) << 20).unwrap();
    }
    let rows: String = inputs_mb.iter().map(|input_mb| format!("{input_mb}, {}\n", need_mb(*input_mb) - 10)).collect();
    let text = format!(
        "executable = ../job\nbatch_name = b\nrequest_memory = 2000\nshould_transfer_files = yes\n\
         transfer_input_files = in$(size)\narguments = $(mb) 4\n{WAIT}\nqueue size, mb from (\n{rows})\n"
    );
    fs::write(pool.dir.join("submit"), text).unwrap();
    pool.tool("condor_submit", &["../submit"]);
    let class = ["TransferInputSizeMB > 20", "RequestMemory < 2000", "RequestMemory > 256"];
    wait_for_queue(&pool, "true", &class, &["false true false", "true true true"]);
    let requests = pool.tool("condor_q", &["-af", "RequestMemory", "MaxWallTimeMins"]);
    assert!(requests.lines().collect::<BTreeSet<_>>().len() <= 4, "each distinct pair is an autocluster: {requests}");
    let_go(&pool);
    assert_eq!(ended(&pool, "1", &["ExitCode", "NumJobStarts"]), ["0 1"; 7]);
}
