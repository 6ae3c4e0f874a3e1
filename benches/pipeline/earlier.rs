//! This build against an earlier one, whose binary `EARLIER_JOBSIZER` names: `advise`, and the replay after a restart.

use std::ffi::OsStr;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Result, ensure};

use crate::harness::{Cluster, Pipeline, Process};
use crate::workload::Workload;
use crate::{Results, clients, cost, files, service};

pub const VARIABLE: &str = "EARLIER_JOBSIZER";
const OWN: &str = env!("CARGO_BIN_EXE_jobsizer");
const NUM_JOBS: u64 = 400_000;
const NUM_ROUNDS: usize = 3;
/// Windows that overflow, that do not, and that hold just enough for advice.
const NUMS_OF_TASKS: [u64; 3] = [10, 1000, 20_000];

fn jobs(num_tasks: u64) -> impl Iterator<Item = String> {
    let mut workload = Workload::new();
    (0..NUM_JOBS).map(move |job| workload.generic(job / 20 % num_tasks, job))
}

/// The least cost of each of the two, which take turns.
fn least_of_rounds(mut cost_of: impl FnMut(usize) -> Result<f64>) -> Result<[f64; 2]> {
    let mut least = [f64::INFINITY; 2];
    for contender in (0..2).cycle().take(2 * NUM_ROUNDS) {
        least[contender] = least[contender].min(cost_of(contender)?);
    }
    Ok(least)
}

pub fn measure_advise(earlier: &OsStr, results: &mut Results) -> Result<()> {
    for num_tasks in NUMS_OF_TASKS {
        let file = files::file(jobs(num_tasks))?;
        let [own_s, earlier_s] =
            least_of_rounds(|contender| advise_cpu_s([OWN.as_ref(), earlier][contender], file.path()))?;
        results.note(&format!("advise on {num_tasks} tasks: records per CPU-second"), NUM_JOBS as f64 / own_s);
        results.target(
            &format!("advise on {num_tasks} tasks: CPU, times the earlier build's"),
            own_s / earlier_s,
            ..=1.5,
        );
    }
    Ok(())
}

fn advise_cpu_s(program: &OsStr, file: &Path) -> Result<f64> {
    let (before_s, mut command) = (cost::cpu_of_ended_children_s()?, Command::new(program));
    command.args(["advise", "--json"]).arg(file).stdout(Stdio::null()).stderr(Stdio::null());
    ensure!(command.status()?.success(), "{command:?} failed");
    Ok(cost::cpu_of_ended_children_s()? - before_s)
}

/// Each build replays what it has itself written for the same jobs.
pub fn measure_replay(earlier: &OsStr, cluster: &Cluster, results: &mut Results) -> Result<()> {
    let num_tasks = NUMS_OF_TASKS[2];
    let contenders = [("replay-own", OWN.as_ref()), ("replay-earlier", earlier)]
        .map(|(name, program)| (service::pipeline(cluster, name), program));
    let mut nums_of_observations = Vec::new();
    for (pipeline, program) in &contenders {
        clients::send(cluster, &pipeline.topic("jobs"), jobs(num_tasks))?;
        let mut first = spawn(pipeline, program);
        service::wait_until_done(&first, NUM_JOBS);
        nums_of_observations.push(first.metric("jobsizer_observations_written_total"));
        first.stop();
    }
    let [own_s, earlier_s] = least_of_rounds(|contender| {
        let mut process = spawn(&contenders[contender].0, contenders[contender].1);
        service::wait_for_replay(&process);
        let cpu_s = cost::cpu_s(process.id())?;
        ensure!(process.metric("jobsizer_tasks") == num_tasks as f64, "tasks were lost");
        process.stop();
        Ok(cpu_s)
    })?;
    let (own_rate, earlier_rate) = (nums_of_observations[0] / own_s, nums_of_observations[1] / earlier_s);
    results.note("replay: observations per CPU-second", own_rate);
    results.target("replay: observations per CPU-second, times the earlier build's", own_rate / earlier_rate, 1.0..);
    results.note("replay: jobs per CPU-second, times the earlier build's", earlier_s / own_s);
    Ok(())
}

fn spawn(pipeline: &Pipeline, program: &OsStr) -> Process {
    let mut command = Command::new(program);
    command.args(pipeline.command(&["run"]).get_args());
    pipeline.spawn_command(command)
}
