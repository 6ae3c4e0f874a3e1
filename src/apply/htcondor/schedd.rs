//! The calls to HTCondor's tools. None goes through a shell, and none can hang its caller.

use std::io::{self, Read};
use std::process::{Command, Output, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

use crate::apply::scheduler::{Change, JobId, Outcome};
use crate::runtime::stop::Stop;

/// How soon a request to stop is noticed.
const STOP_LATENCY: Duration = Duration::from_millis(50);

/// A tool is killed once it has run for `timeout`, or when the program is asked to stop.
#[derive(Clone, Debug)]
pub struct Tools {
    timeout: Duration,
    /// What to add to the news that a tool gave no answer in that time.
    remedy: &'static str,
    stop: Stop,
}

impl Tools {
    pub fn new(timeout: Duration, stop: Stop) -> Self {
        Self { timeout, remedy: "; see apply.tool_timeout", stop }
    }

    /// For a question that is not worth a long wait.
    pub fn within(&self, timeout: Duration) -> Self {
        if timeout < self.timeout { Self { timeout, remedy: "", ..self.clone() } } else { self.clone() }
    }

    /// The jobs as JSON.
    pub fn query<'a>(&self, constraint: &str, attributes: impl Iterator<Item = &'a str>) -> Result<String> {
        self.query_at_most(None, constraint, attributes)
    }

    pub(super) fn query_at_most<'a>(
        &self,
        max_jobs: Option<usize>,
        constraint: &str,
        attributes: impl Iterator<Item = &'a str>,
    ) -> Result<String> {
        let (attributes, limit) = (attributes.collect::<Vec<_>>().join(","), max_jobs.map(|max| max.to_string()));
        let mut arguments = vec!["-allusers", "-constraint", constraint, "-json", "-attributes", &attributes];
        arguments.extend(limit.iter().flat_map(|limit| ["-limit", limit]));
        self.stdout_of("condor_q", &arguments)
    }

    /// One transaction, so the originals are saved if and only if the values change.
    pub(super) fn edit(&self, constraint: &str, changes: &[Change], num_jobs: usize) -> Result<Outcome> {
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

    /// One transaction too. It needs no scan of the queue, and fails as a whole if one of the jobs has gone.
    pub(super) fn edit_by_number(&self, jobs: &[JobId], changes: &[Change]) -> Result<bool> {
        let numbers = jobs.iter().map(|job| format!("{}.{}", job.cluster, job.process));
        let arguments: Vec<String> = numbers.chain(changes.iter().map(assignment)).collect();
        Ok(self.run("condor_qedit", &arguments.iter().map(String::as_str).collect::<Vec<_>>())?.status.success())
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
        bail!("{tool} gave no answer in {}{}", humantime::format_duration(self.timeout), self.remedy)
    }
}

fn assignment(change: &Change) -> String {
    format!("{}={}", change.name, change.to.as_deref().unwrap_or("undefined"))
}

/// The names, in upper case, and the values in the output of `condor_config_val -dump`. A value may take several lines.
pub fn settings_in(dump: &str) -> Vec<(String, String)> {
    let mut settings: Vec<(String, String)> = Vec::new();
    // Between `NAME @=end` and `@end`, no line starts a setting.
    let mut is_in_block = false;
    for line in dump.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let is_name = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || "_.".contains(c));
        let start = line.split_once(" =").filter(|(name, value)| is_name(name) && !value.starts_with(['=', '?', '!']));
        match (start, line.split_once(" @="), settings.last_mut()) {
            _ if is_in_block && line.starts_with('@') => is_in_block = false,
            (_, Some((name, _)), _) if !is_in_block && is_name(name) => {
                settings.push((name.to_uppercase(), String::new()));
                is_in_block = true;
            }
            (Some((name, value)), ..) if !is_in_block => settings.push((name.to_uppercase(), value.trim().to_owned())),
            (.., Some((_, value))) => *value = format!("{value} {line}").trim().to_owned(),
            _ => {}
        }
    }
    settings
}

/// One of them, with or without a prefix such as `STARTD.`. `None` if it is missing or empty.
pub fn setting_in<'a>(settings: &'a [(String, String)], name: &str) -> Option<&'a str> {
    let is_named = |key: &str| key.rsplit('.').next().is_some_and(|key| key.eq_ignore_ascii_case(name));
    let (_, value) = settings.iter().rfind(|(key, _)| is_named(key))?;
    Some(value.as_str()).filter(|value| !value.is_empty())
}

/// The first two numbers of a version such as `25.14.1` or `$CondorVersion: 25.14.1 ...`.
pub fn release_in(version: &str) -> Option<(u32, u32)> {
    let mut numbers = version.split(|c: char| !c.is_ascii_digit()).filter_map(|number| number.parse().ok());
    numbers.next().zip(numbers.next())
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
        assert_eq!(late.to_string(), "sleep gave no answer in 100ms");
        let late = Tools::new(Duration::from_millis(100), stop.clone()).stdout_of("sleep", &["3600"]).unwrap_err();
        assert_eq!(late.to_string(), "sleep gave no answer in 100ms; see apply.tool_timeout");
        stop.request();
        assert!(tools.stdout_of("sleep", &["3600"]).unwrap_err().to_string().contains("stopping"));
    }
}
