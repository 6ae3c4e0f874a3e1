//! The calls to HTCondor's tools. None goes through a shell.

use std::process::{Command, Output, Stdio};

use anyhow::{Context, Result, ensure};

use super::ledger::Change;
use super::policies;
use super::sweep::Site;

/// The oldest release on which `TransformOnEvict` has been seen to work.
const RETRY_VERSION: (u32, u32) = (25, 14);

/// What became of the jobs of one edit. The rest had changed since they were read.
pub struct Outcome {
    pub num_edited: usize,
    pub num_refused: usize,
    pub complaint: String,
}

pub fn site() -> Result<Site> {
    let dump = stdout_of("condor_config_val", &["-dump", "-expand", "SYSTEM_PERIODIC"])?;
    let version = stdout_of("condor_config_val", &["CONDOR_VERSION"])?;
    let mut numbers = version.trim().split('.').map(|number| number.parse().unwrap_or(0));
    let can_install_retry = numbers.next().zip(numbers.next()) >= Some(RETRY_VERSION);
    Ok(Site { system_policy: policies::system_policy(&dump), can_install_retry })
}

/// The jobs as JSON.
pub fn query<'a>(constraint: &str, attributes: impl Iterator<Item = &'a str>) -> Result<String> {
    let attributes = attributes.collect::<Vec<_>>().join(",");
    stdout_of("condor_q", &["-allusers", "-constraint", constraint, "-json", "-attributes", &attributes])
}

/// One transaction, so the originals are saved if and only if the values change.
pub fn edit(constraint: &str, changes: &[Change], num_jobs: usize) -> Result<Outcome> {
    let assignment = |change: &Change| format!("{}={}", change.name, change.to.as_deref().unwrap_or("undefined"));
    let assignments: Vec<String> = changes.iter().map(assignment).collect();
    let arguments: Vec<&str> =
        ["-constraint", constraint].into_iter().chain(assignments.iter().map(String::as_str)).collect();
    let output = run("condor_qedit", &arguments)?;
    let num_edited = if output.status.success() { count_edited(&output.stdout).unwrap_or(0) } else { 0 };
    if num_edited >= num_jobs {
        return Ok(Outcome { num_edited, num_refused: 0, complaint: String::new() });
    }
    // "No job matches" and "permission denied" look the same, and other users' jobs are passed over
    // in silence. An edited job no longer matches, so any that still does was refused.
    let left = stdout_of("condor_q", &["-allusers", "-constraint", constraint, "-af", "ProcId"])?;
    Ok(Outcome { num_edited, num_refused: left.lines().count(), complaint: first_line(&output.stderr) })
}

/// From `Set attribute "X" for N matching jobs.`
fn count_edited(stdout: &[u8]) -> Option<usize> {
    str::from_utf8(stdout).ok()?.split_once("\" for ")?.1.split(' ').next()?.parse().ok()
}

fn stdout_of(tool: &str, arguments: &[&str]) -> Result<String> {
    let output = run(tool, arguments)?;
    ensure!(output.status.success(), "{tool} failed ({}): {}", output.status, first_line(&output.stderr));
    Ok(String::from_utf8(output.stdout).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into()))
}

fn run(tool: &str, arguments: &[&str]) -> Result<Output> {
    let output = Command::new(tool).args(arguments).stdin(Stdio::null()).output();
    output.with_context(|| format!("cannot run {tool}; HTCondor's tools must be on the PATH"))
}

/// The tools may go on to quote the whole constraint.
fn first_line(stderr: &[u8]) -> String {
    String::from_utf8_lossy(stderr).trim().lines().next().unwrap_or_default().chars().take(200).collect()
}
