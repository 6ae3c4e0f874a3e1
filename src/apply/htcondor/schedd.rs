//! The calls to HTCondor's tools. None goes through a shell, and none can hang its caller.

use std::io::{self, Read};
use std::process::{Command, Output, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

use super::ledger::Change;
use crate::runtime::stop::Stop;

/// How soon a request to stop is noticed.
const STOP_LATENCY: Duration = Duration::from_millis(50);

/// What became of the jobs of one edit or release. The rest had changed since they were read.
pub struct Outcome {
    pub num_done: usize,
    pub num_refused: usize,
    pub complaint: String,
}

/// A tool is killed once it has run for `timeout`, or when the program is asked to stop.
#[derive(Clone, Debug)]
pub struct Tools {
    timeout: Duration,
    stop: Stop,
}

impl Tools {
    pub fn new(timeout: Duration, stop: Stop) -> Self {
        Self { timeout, stop }
    }

    /// For a question that is not worth a long wait.
    pub fn within(&self, timeout: Duration) -> Self {
        Self::new(timeout.min(self.timeout), self.stop.clone())
    }

    /// The jobs as JSON.
    pub fn query<'a>(&self, constraint: &str, attributes: impl Iterator<Item = &'a str>) -> Result<String> {
        let attributes = attributes.collect::<Vec<_>>().join(",");
        self.stdout_of("condor_q", &["-allusers", "-constraint", constraint, "-json", "-attributes", &attributes])
    }

    /// One transaction, so the originals are saved if and only if the values change.
    pub(super) fn edit(&self, constraint: &str, changes: &[Change], num_jobs: usize) -> Result<Outcome> {
        let assignment = |change: &Change| format!("{}={}", change.name, change.to.as_deref().unwrap_or("undefined"));
        let assignments: Vec<String> = changes.iter().map(assignment).collect();
        let mut arguments = vec!["-constraint", constraint];
        arguments.extend(assignments.iter().map(String::as_str));
        let output = self.run("condor_qedit", &arguments)?;
        let num_done = if output.status.success() { count_edited(&output.stdout).unwrap_or(0) } else { 0 };
        // "No job matches" and "permission denied" look the same, and other users' jobs are passed over
        // in silence. An edited job no longer matches, so any that still does was refused.
        let num_refused = if num_done < num_jobs { self.count(constraint)? } else { 0 };
        Ok(Outcome { num_done, num_refused, complaint: first_line(&output.stderr) })
    }

    /// Counts only the refusals: as with an edit, the jobs that still match afterwards.
    pub(super) fn release(&self, constraint: &str, reason: &str) -> Result<Outcome> {
        let output = self.run("condor_release", &["-reason", reason, "-constraint", constraint])?;
        Ok(Outcome { num_done: 0, num_refused: self.count(constraint)?, complaint: first_line(&output.stderr) })
    }

    /// `None` if it is not defined.
    pub fn setting(&self, name: &str) -> Result<Option<String>> {
        let output = self.run("condor_config_val", &[name])?;
        let value = String::from_utf8_lossy(&output.stdout).trim().to_owned();
        Ok((output.status.success() && !value.is_empty()).then_some(value))
    }

    /// Of a tool that must succeed.
    pub fn stdout_of(&self, tool: &str, arguments: &[&str]) -> Result<String> {
        let output = self.run(tool, arguments)?;
        ensure!(output.status.success(), "{tool} failed ({}): {}", output.status, first_line(&output.stderr));
        Ok(String::from_utf8(output.stdout).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into()))
    }

    fn count(&self, constraint: &str) -> Result<usize> {
        Ok(self.stdout_of("condor_q", &["-allusers", "-constraint", constraint, "-af", "ProcId"])?.lines().count())
    }

    fn run(&self, tool: &str, arguments: &[&str]) -> Result<Output> {
        let mut command = Command::new(tool);
        command.args(arguments).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child =
            command.spawn().with_context(|| format!("cannot run {tool}; HTCondor's tools must be on the PATH"))?;
        let (stdout, stderr) = child.stdout.take().zip(child.stderr.take()).expect("both are piped");
        let (output_tx, output_rx) = mpsc::channel();
        thread::spawn(move || {
            let stderr = thread::spawn(move || read_all(stderr));
            let _ = output_tx.send((read_all(stdout), stderr.join().expect("reading does not panic")));
        });

        let start = Instant::now();
        let mut streams = None;
        while !self.stop.is_requested() && start.elapsed() < self.timeout {
            match output_rx.recv_timeout(STOP_LATENCY) {
                Ok(both) => streams = Some(both),
                Err(RecvTimeoutError::Timeout) => continue,
                // The tool has closed its output, and is about to end.
                Err(RecvTimeoutError::Disconnected) => thread::sleep(Duration::from_millis(1)),
            }
            if let Some(status) = child.try_wait()? {
                let (stdout, stderr) = streams.with_context(|| format!("cannot read the output of {tool}"))?;
                return Ok(Output { status, stdout: stdout?, stderr: stderr? });
            }
        }
        child.kill()?;
        child.wait()?;
        ensure!(!self.stop.is_requested(), "{tool} was cut short, because jobsizer is stopping");
        bail!("{tool} gave no answer in {}; see apply.tool_timeout", humantime::format_duration(self.timeout))
    }
}

fn read_all(mut stream: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    stream.read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// From `Set attribute "X" for N matching jobs.`
fn count_edited(stdout: &[u8]) -> Option<usize> {
    str::from_utf8(stdout).ok()?.split_once("\" for ")?.1.split(' ').next()?.parse().ok()
}

/// The tools may go on to quote the whole constraint.
fn first_line(stderr: &[u8]) -> String {
    String::from_utf8_lossy(stderr).trim().lines().next().unwrap_or_default().chars().take(200).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tool_that_hangs_is_ended_by_the_time_limit_or_by_a_stop() {
        let stop = Stop::default();
        let tools = Tools::new(Duration::from_secs(3600), stop.clone());
        assert_eq!(tools.stdout_of("echo", &["a b"]).unwrap(), "a b\n");
        let late = tools.within(Duration::from_millis(100)).stdout_of("sleep", &["3600"]).unwrap_err();
        assert_eq!(late.to_string(), "sleep gave no answer in 100ms; see apply.tool_timeout");
        stop.request();
        assert!(tools.stdout_of("sleep", &["3600"]).unwrap_err().to_string().contains("stopping"));
    }
}
