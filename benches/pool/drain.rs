//! Drains one queue on a real pool, and keeps what the pool has recorded.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::time::{Duration, Instant};

use crate::harness::{Pool, now_s, wait_until};
use crate::run::{Drain, Run, Tuning};
use crate::workload::{JOB_SECONDS, NUM_JOBS, POOL_MEMORY_MB};
use crate::{ENFORCE_MEMORY, start_local};

const NUM_EARLIER_JOBS: usize = 12;
const POLL: Duration = Duration::from_secs(5);
const GIVE_UP_AFTER: Duration = Duration::from_secs(780);
/// A submission starts a negotiation at once if the last one was over 20 s ago. The timed one comes after 60.
const NEGOTIATOR_AT_REST: std::ops::Range<u64> = 22..45;

/// Holds some MB for some seconds. Each second, it writes down what the ad of its slot says, for `account.rs`.
const JOB: &str = r#"#!/usr/bin/perl
($mb, $seconds, $own_mb, $folder) = @ARGV;
open $ad, "<", $ENV{_CONDOR_MACHINE_AD} or die;
($slot_mb) = map { /^Memory = (\d+)/ } <$ad>;
($start, $end) = ((stat $ad)[9], time + $seconds);
open $log, ">", "$folder/$start-$$" or die;
sub note { sysseek $log, 0, 0; syswrite $log, sprintf "%d %d %4d %d\n", $own_mb, $slot_mb, time - $start, @_ }
vec($held, $mb * 2**20, 8) = 1;
note(0), sleep 1 while time < $end;
note(1);
"#;

pub fn drain(run: Run) {
    let (cores, memory_mb) = (run.workload.pool_cores.to_string(), POOL_MEMORY_MB.to_string());
    let shape = [("POOL_TIMING", "stock"), ("POOL_CPUS", &cores), ("POOL_MEMORY_MB", &memory_mb)];
    let pool = Pool::start(ENFORCE_MEMORY, &shape);
    fs::write(pool.dir.join("job"), JOB).unwrap();
    fs::create_dir(pool.dir.join("starts")).unwrap();
    fs::set_permissions(pool.dir.join("starts"), fs::Permissions::from_mode(0o777)).unwrap();
    drop(fs::remove_dir_all(run.folder()));
    fs::create_dir_all(run.folder()).unwrap();
    run.keep("slots", pool.tool("condor_status", &["-long"]));

    let _local = run.is_edited().then(|| start_local(&pool));
    if run.tuning == Tuning::Warm {
        submit(&pool, run, NUM_EARLIER_JOBS);
        wait_for_the_end(&pool);
        wait_until_the_schedd_is_at_rest(&pool);
    }
    wait_until("the negotiator to rest", || {
        let last_cycle = pool.dir.join("log/NegotiatorLog").metadata().unwrap().modified().unwrap();
        last_cycle.elapsed().is_ok_and(|rest| NEGOTIATOR_AT_REST.contains(&rest.as_secs()))
    });
    if let Some(life_s) = run.workload.pilot_life_s {
        start_pilots(&pool, life_s);
    }
    let first_cluster = submit(&pool, run, NUM_JOBS);
    wait_for_the_end(&pool);

    run.keep("drain.json", serde_json::to_string(&measure(&pool, &first_cluster)).unwrap());
    let starts = fs::read_dir(pool.dir.join("starts")).unwrap();
    run.keep("starts", starts.map(|file| fs::read_to_string(file.unwrap().path()).unwrap()).collect::<String>());
    let logs = ["log/NegotiatorLog", "log/SchedLog", "log/StartLog", "local.log", "local.out"];
    for path in ["spool/history"].into_iter().chain(logs).map(|name| pool.dir.join(name)).filter(|path| path.exists()) {
        fs::copy(&path, run.folder().join(path.file_name().unwrap())).unwrap();
    }
}

/// From now on, the machine acts as one pilot after another. Each takes only the jobs whose time fits the rest of its
/// life, and evicts those that outlast it.
fn start_pilots(pool: &Pool, life_s: u32) {
    let first_s = now_s();
    let config = format!(
        "GLIDEIN_ToDie = (time() + {life_s} - (time() - {first_s}) % {life_s})\n\
         PREEMPT = ($(PREEMPT)) || JobStart < GLIDEIN_ToDie - {life_s}\n"
    );
    fs::write(pool.dir.join("config.d/20-pilots"), config).unwrap();
    pool.tool("condor_reconfig", &["-startd"]);
    wait_until("the first pilot", || {
        pool.tool("condor_status", &["-af:r", "GLIDEIN_ToDie"]).contains(&first_s.to_string())
    });
}

/// The first `num_jobs` of the workload, with a task and an accounting group for each user. Returns the cluster.
///
/// They go in one transaction: HTCondor 25 may take five minutes to notice a second user while the first has idle jobs.
fn submit(pool: &Pool, run: Run, num_jobs: usize) -> String {
    let mut rows = String::new();
    for user in run.workload.users {
        let request = if run.tuning == Tuning::ByHand { user.by_hand } else { user.submitted };
        let minutes = request.wall_minutes.map_or("undefined".into(), |minutes| minutes.to_string());
        for index in 0..num_jobs / run.workload.users.len() {
            rows += &format!("{} {} {} {minutes}\n", user.name, (user.job_mb)(index), request.memory_mb);
        }
    }
    let lines = format!(
        "executable = ../job\nbatch_name = $(user)\naccounting_group = $(user)\nshould_transfer_files = YES\n\
         arguments = $(mb) {JOB_SECONDS} $(own_mb) {}/starts\nrequest_memory = $(own_mb)\n+MaxWallTimeMins = $(minutes)\n\
         queue user, mb, own_mb, minutes from (\n{rows})\n",
        pool.dir.display()
    );
    fs::write(pool.dir.join("submit"), lines).unwrap();
    pool.tool("condor_submit", &["-terse", "../submit"]).split('.').next().unwrap().to_owned()
}

fn wait_for_the_end(pool: &Pool) {
    let start = Instant::now();
    while start.elapsed() < GIVE_UP_AFTER && !pool.tool("condor_q", &["-af", "ProcId"]).is_empty() {
        std::thread::sleep(POLL);
    }
}

/// HTCondor 25 asks for a negotiation only if its last count, up to five minutes ago, found no idle job. The other
/// pools are new, and so in that state.
fn wait_until_the_schedd_is_at_rest(pool: &Pool) {
    while pool.tool("condor_status", &["-submitters", "-af", "IdleJobs"]).lines().any(|count| count != "0") {
        std::thread::sleep(POLL);
    }
}

fn measure(pool: &Pool, first_cluster: &str) -> Drain {
    let constraint = format!("ClusterId >= {first_cluster} && JobStatus == 4 && ExitCode =?= 0");
    let column = |name| -> Vec<usize> {
        let values = pool.tool("condor_history", &["-constraint", &constraint, "-af", name]);
        values.lines().map(|value| value.parse().unwrap()).collect()
    };
    let (submitted, completed) = (column("QDate"), column("CompletionDate"));
    Drain {
        seconds: (completed.iter().max().unwrap() - submitted.iter().min().unwrap()) as f64,
        num_starts_lost: column("NumJobStarts").iter().map(|starts| starts - 1).sum(),
        num_jobs_lost: NUM_JOBS - completed.len(),
    }
}
