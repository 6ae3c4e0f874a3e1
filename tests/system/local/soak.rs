//! The promise, on a mixed queue: the same generated jobs run on two pools, opted out on one and under `local` on the
//! other, where jobsizer is killed for part of the run. `SOAK_SEED=2` draws other jobs.

use std::collections::BTreeMap;
use std::fs;

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::*;
use crate::harness::wait_until;

const NUM_JOBS: usize = 240;
const OWN_MB: u32 = 1024;
/// The holds of a job's own `on_exit_hold`, which are its end.
const HAS_ENDED_ON_HOLD: &str = "JobStatus == 5 && HoldReasonSubCode == 77";

/// Three machines: for any job, for GPU jobs and with little memory, and for large requests. A job waits at a gate
/// until the test opens it. The hold of a `Vague` job names two limits, and has no subcode.
const SITE: &str = r#"
OVER = (MemoryUsage =!= undefined && MemoryUsage > Memory)
PREEMPT = $(OVER)
WANT_HOLD = $(OVER)
WANT_SUSPEND = false
WANT_HOLD_REASON = TARGET.Vague =?= true ? "Job exceeded its memory or disk" : "memory usage exceeded request_memory"
WANT_HOLD_SUBCODE = TARGET.Vague =?= true ? 0 : 102
START = TARGET.Gate =?= undefined
# Otherwise only the first 20 jobs are offered to the negotiator, and those may all wait at a gate.
SCHEDD_ENABLE_PER_USER_MATCH_LIMITS = false
MACHINE_RESOURCE_GPUs = GPU-0, GPU-1
SLOT_TYPE_1 = cpus=20, memory=20480, gpus=0, disk=30%, swap=30%
SLOT_TYPE_2 = cpus=16, memory=2048, gpus=2, disk=30%, swap=30%
SLOT_TYPE_3 = cpus=4, memory=4096, gpus=0, disk=30%, swap=30%
NUM_SLOTS_TYPE_2 = 1
NUM_SLOTS_TYPE_3 = 1
SLOT_TYPE_2_PARTITIONABLE = true
SLOT_TYPE_3_PARTITIONABLE = true
SLOT_TYPE_2_START = $(START) && TARGET.RequestGPUs > 0
SLOT_TYPE_3_START = $(START) && TARGET.RequestMemory >= 1024
SLOT_TYPE_3_HiMem = true
STARTD_ATTRS = $(STARTD_ATTRS) HiMem
SYSTEM_PERIODIC_HOLD = JobStatus == 2 && time() - JobCurrentStartExecutingDate > 72 * 3600
PID_SNAPSHOT_INTERVAL = 2
PROCD_MAX_SNAPSHOT_INTERVAL = 5
UPDATE_INTERVAL = 10
DAGMAN_USE_STRICT = 0
DAGMAN_USER_LOG_SCAN_INTERVAL = 1
DAGMAN_MAX_SUBMITS_PER_INTERVAL = 100
"#;

// What a job does, as the arguments of `soak.pl`. One that counts its tries needs all of its request, so that it
// counts the same ones in both pools.
const FITS: &str = "";
const GROWS: &str = "grow=150";
const NEEDS_HEAP: &str = "heap=900";
const FAILS: &str = "exit=3";
const CRASHES: &str = "signal=9";
const FAILS_ONCE: &str = "heap=900 flaky=1";
const FAILS_TWICE: &str = "heap=900 flaky=2";
const ANY: &[&str] = &[FITS, FITS, GROWS, NEEDS_HEAP, FAILS];
const RETRIED: &[&str] = &[FITS, GROWS, FAILS, FAILS_ONCE, FAILS_TWICE];

/// The jobs of one kind are one task.
struct Kind {
    name: &'static str,
    /// Its share of the jobs, beside one for each behaviour.
    weight: u32,
    lines: &'static str,
    behaviours: &'static [&'static str],
    /// `None` where either is right.
    is_lowered: Option<bool>,
}

const fn kind(
    name: &'static str,
    weight: u32,
    is_lowered: Option<bool>,
    behaviours: &'static [&'static str],
    lines: &'static str,
) -> Kind {
    Kind { name, weight, lines, behaviours, is_lowered }
}

const LOWERED: Option<bool> = Some(true);
const LEFT_ALONE: Option<bool> = Some(false);
const CHECKPOINTED: &[&str] = &["steps=3", "steps=2 grow=150", "steps=2 heap=900", "steps=2 exit=3"];
const DAG: &str = "dag";
const HUGE_POLICY: &str = "huge-policy";
const KINDS: [Kind; 20] = [
    kind("steady", 30, LOWERED, &[FITS], ""),
    kind("mixed", 6, LOWERED, &[FITS, GROWS, NEEDS_HEAP, FAILS, CRASHES], ""),
    kind("own-figure", 6, LOWERED, &[FITS], "+MemoryMB = 4000"),
    kind("vague-hold", 3, LOWERED, ANY, "+Vague = true"),
    kind(
        "expression",
        3,
        LOWERED,
        ANY,
        "request_memory = MemoryUsage =?= undefined ? 1024 : max({1024, 2 * MemoryUsage})",
    ),
    kind("time-policy", 3, LOWERED, ANY, "periodic_remove = RemoteWallClockTime > 7 * 86400"),
    kind("max-retries", 2, LOWERED, RETRIED, "max_retries = 1"),
    kind("own-ladder", 2, LOWERED, ANY, "retry_request_memory = 2048"),
    kind("exit-hold", 3, LOWERED, ANY, "on_exit_hold = ExitCode =!= 0\non_exit_hold_subcode = 77"),
    kind("checkpoints", 2, LOWERED, CHECKPOINTED, "checkpoint_exit_code = 85\ntransfer_checkpoint_files = $(id).data"),
    kind(DAG, 3, LOWERED, RETRIED, ""),
    // The schedd may look at the policy of a job that has just completed, and would then remove it.
    kind("negation", 1, LEFT_ALONE, ANY, "periodic_remove = !(JobStatus < 3 || JobStatus == 4 || JobStatus > 5)"),
    kind("one-start", 1, LEFT_ALONE, ANY, "requirements = NumJobStarts == 0"),
    kind("in-place", 1, LEFT_ALONE, ANY, "should_transfer_files = NO\ntransfer_input_files ="),
    kind("if-needed", 1, LEFT_ALONE, ANY, "should_transfer_files = IF_NEEDED"),
    kind("interactive", 0, LEFT_ALONE, &[FITS, GROWS], "+InteractiveJob = true"),
    kind("large-machine", 1, LEFT_ALONE, &[FITS, GROWS], "requirements = TARGET.HiMem"),
    kind(
        "on-the-schedd",
        0,
        LEFT_ALONE,
        &[FITS],
        "universe = local\nshould_transfer_files = NO\ntransfer_input_files =",
    ),
    kind("gpu", 1, None, &[FITS, GROWS], "request_gpus = 1\nrequest_cpus = 8"),
    kind(HUGE_POLICY, 0, None, &[GROWS], ""),
];

struct Job {
    id: String,
    kind: &'static Kind,
    behaviour: &'static str,
    /// The first gate opens while jobsizer is down, and the second once it is back.
    gate: u8,
}

/// Each behaviour of each kind comes once behind the first gate, and the rest are drawn.
fn draw(seed: u64) -> Vec<Job> {
    let mut random = StdRng::seed_from_u64(seed);
    let mut drawn: Vec<(&Kind, &str, u8)> = Vec::new();
    for kind in &KINDS {
        let distinct: std::collections::BTreeSet<&str> = kind.behaviours.iter().copied().collect();
        drawn.extend(distinct.into_iter().map(|behaviour| (kind, behaviour, 1)));
    }
    while drawn.len() < NUM_JOBS {
        let kind = KINDS.choose_weighted(&mut random, |kind| kind.weight).unwrap();
        drawn.push((kind, kind.behaviours.choose(&mut random).unwrap(), if random.random_bool(0.25) { 1 } else { 2 }));
    }
    let job = |(n, (kind, behaviour, gate)): (usize, (&'static Kind, _, _))| Job {
        id: format!("{}-{n}", kind.name),
        kind,
        behaviour,
        gate,
    };
    drawn.into_iter().enumerate().map(job).collect()
}

/// A pool whose history has jobs of 30 MB for every kind, and whose queue has `jobs`.
fn pool_with(jobs: &[Job], is_opted_out: bool) -> Pool {
    let pool = Pool::start(SITE, &[("POOL_CPUS", "40"), ("POOL_MEMORY_MB", "26624")]);
    let (work, owner) = (pool.dir.join("work"), pool_user(&pool));
    fs::write(pool.dir.join("job"), include_str!("soak.pl")).unwrap();
    let inputs: Vec<String> = jobs.iter().map(|job| format!("{}.data", job.id)).collect();
    pool.tool("touch", &inputs.iter().map(String::as_str).collect::<Vec<_>>());

    for (kind, first_id) in KINDS.iter().zip((0..).step_by(60)) {
        let mut past = past_jobs(&owner, kind.name, first_id..first_id + 60, 30);
        past.iter_mut().for_each(|ad| ad["RequestMemory"] = OWN_MB.into());
        past.iter_mut().for_each(|ad| ad["RequestGPUs"] = u8::from(kind.name == "gpu").into());
        add_to_history(&pool, &past);

        let mut lines = format!(
            "executable = ../job\narguments = {} $(id) $(behaviour)\nbatch_name = {}\nrequest_memory = {OWN_MB}\n\
             should_transfer_files = YES\ntransfer_input_files = $(id).data\noutput = $(id).out\n\
             +SoakId = \"$(id)\"\n+Gate = $(gate)\n+JobSizerOptOut = {is_opted_out}\n{}\n",
            work.display(),
            kind.name,
            kind.lines
        );
        if kind.name == HUGE_POLICY {
            lines += &format!("periodic_remove = Tag =?= \"{}\"\n", "x".repeat(140_000));
        }
        let jobs = jobs.iter().filter(|job| job.kind.name == kind.name);
        if kind.name == DAG {
            // A retry passes no gate.
            fs::write(work.join("node.sub"), lines + "+Gate = $(retry) == 0 ? $(gate) : undefined\nqueue\n").unwrap();
            let node = |Job { id, behaviour, gate, .. }: &Job| {
                let values = format!("id=\"{id}\" behaviour=\"{behaviour} node=1\" gate=\"{gate}\" retry=\"$(RETRY)\"");
                format!("JOB {id} node.sub\nVARS {id} {values}\nRETRY {id} 1\n")
            };
            fs::write(work.join("flow.dag"), jobs.map(node).collect::<String>()).unwrap();
            pool.tool("condor_submit_dag", &["-batch-name", DAG, "-append", "+SoakId = \"flow\"", "flow.dag"]);
        } else {
            let rows: String = jobs.map(|job| format!("{}, {}, {}\n", job.id, job.gate, job.behaviour)).collect();
            fs::write(work.join("submit"), format!("{lines}queue id, gate, behaviour from (\n{rows})\n")).unwrap();
            pool.tool("condor_submit", &["submit"]);
        }
    }
    let num_nodes = jobs.iter().filter(|job| job.kind.name == DAG).count();
    wait_until("the DAG's nodes", || queued(&pool, "DAGManJobId > 0").len() == num_nodes);
    pool
}

fn queued(pool: &Pool, constraint: &str) -> Vec<String> {
    let shown = ["SoakId", "JobStatus", "NumJobStarts", "RequestMemory", "HoldReason"];
    let jobs = pool.tool("condor_q", &[&["-constraint", constraint, "-af"][..], &shown].concat());
    jobs.lines().map(str::to_owned).collect()
}

/// Opens a gate, and waits until only the jobs that match `may_stay` are left. Each job that ends renews the deadline.
fn run_gate(pool: &Pool, gate: u8, may_stay: &str) {
    pool.tool("condor_qedit", &["-constraint", &format!("Gate =?= {gate}"), "Gate", "undefined"]);
    pool.tool("condor_reschedule", &[]);
    let is_left = format!("(({may_stay}) || {HAS_ENDED_ON_HOLD}) =!= true");
    let mut num_left = usize::MAX;
    while num_left > 0 {
        num_left = eventually("a job to end", || {
            std::thread::sleep(std::time::Duration::from_secs(1));
            let left = queued(pool, &is_left);
            if left.len() < num_left { Ok(left.len()) } else { Err(left) }
        });
    }
}

/// For each job, what its owner gets: how it ended, once for each try of a DAG's; its output; and its data.
fn results(pool: &Pool) -> BTreeMap<String, String> {
    let shown =
        ["-constraint", "SoakId =!= undefined", "-af", "SoakId", "JobStatus", "ExitBySignal ? -ExitSignal : ExitCode"];
    let ends = pool.tool("condor_q", &shown) + &pool.tool("condor_history", &shown);
    let mut results: BTreeMap<String, String> = BTreeMap::new();
    for (id, end) in ends.lines().map(|line| line.split_once(' ').unwrap()) {
        *results.entry(id.to_owned()).or_default() += &format!("status and exit code {end}; ");
    }
    for (id, result) in &mut results {
        let read = |ending| fs::read_to_string(pool.dir.join(format!("work/{id}.{ending}"))).unwrap_or_default();
        *result += &format!("output {:?}; data {:?}", read("out"), read("data"));
    }
    results
}

/// The memory of the slot of each start, by job.
fn slots_mb(pool: &Pool) -> BTreeMap<String, Vec<u32>> {
    let mut slots: BTreeMap<String, Vec<u32>> = BTreeMap::new();
    for line in fs::read_to_string(pool.dir.join("work/starts")).unwrap().lines() {
        let (id, mb) = line.split_once(' ').unwrap();
        slots.entry(id.to_owned()).or_default().push(mb.parse().unwrap());
    }
    slots
}

fn run_opted_out(jobs: &[Job]) -> Pool {
    let pool = pool_with(jobs, true);
    run_gate(&pool, 1, "Gate == 2 || JobUniverse == 7");
    run_gate(&pool, 2, "false");
    pool
}

fn run_under_local(jobs: &[Job]) -> Pool {
    let pool = pool_with(jobs, false);
    let local = start(&pool, &["--mode", "edit"]);
    let lowered: Vec<String> =
        KINDS.iter().filter(|kind| kind.is_lowered == LOWERED).map(|kind| format!("{:?}", kind.name)).collect();
    let lowered = lowered.join(", ");
    let awaits_edit = format!("JobUniverse == 5 && member(JobBatchName, {{{lowered}}}) && RequestMemory >= {OWN_MB}");
    wait_for_queue(&pool, &awaits_edit, &["SoakId"], &[]);
    // That is a SIGKILL.
    drop(local);
    run_gate(&pool, 1, "Gate == 2 || JobUniverse == 7");

    let mut local = start(&pool, &["--mode", "edit"]);
    run_gate(&pool, 2, "false");
    local.stop();
    pool
}

#[test]
fn every_job_ends_as_it_does_when_opted_out_and_less_memory_is_reserved() {
    let jobs = draw(std::env::var("SOAK_SEED").map_or(1, |seed| seed.parse().unwrap()));
    let (opted_out, sized) = std::thread::scope(|threads| {
        let opted_out = threads.spawn(|| run_opted_out(&jobs));
        let sized = run_under_local(&jobs);
        (opted_out.join().unwrap(), sized)
    });

    let (expected, found, slots) = (results(&opted_out), results(&sized), slots_mb(&sized));
    assert_eq!((expected.len(), found.len()), (NUM_JOBS + 1, NUM_JOBS + 1), "each job, and the DAG");
    let mut faults = Vec::new();
    for (id, expected) in expected.iter().filter(|(id, expected)| found[*id] != **expected) {
        let behaviour = jobs.iter().find(|job| job.id == *id).map(|job| job.behaviour);
        faults.push(format!(
            "{id} {behaviour:?} in {:?}\n  opted out: {expected}\n  sized: {}",
            slots.get(id),
            found[id]
        ));
    }
    for job in &jobs {
        let (id, slots_mb) = (&job.id, slots.get(&job.id).cloned().unwrap_or_default());
        let was_lowered = slots_mb.iter().any(|mb| *mb < OWN_MB);
        // Behind the second gate, the advice may have been withdrawn.
        let should_be_lowered = job.kind.is_lowered.filter(|is_lowered| job.gate == 1 || !is_lowered);
        if should_be_lowered == Some(!was_lowered) {
            faults.push(format!("{id} ran in slots of {slots_mb:?} MB"));
        }
        if job.behaviour == FITS && !expected[id].starts_with("status and exit code 4 0; output \"") {
            faults.push(format!("{id} does not end well even when it is opted out: {}", expected[id]));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));

    // Every start takes a second or so, and one that was lost counts too.
    let [before, after] =
        [slots_mb(&opted_out), slots].map(|slots| slots.into_values().flatten().collect::<Vec<u32>>());
    let [before_mb, after_mb] = [&before, &after].map(|starts| starts.iter().sum::<u32>());
    println!("opted out: {} starts, {before_mb} MB; sized: {} starts, {after_mb} MB", before.len(), after.len());
    assert!(after_mb < before_mb / 10 * 9, "{after_mb} MB were reserved, against {before_mb}");
}
