//! `doctor --probe`: one small job, lowered as the agent would lower it, that then needs more than it was given.
//!
//! The job is opted out once it is lowered, so an agent that runs here leaves it alone. What the probe sees is
//! therefore what a job's own ad achieves while jobsizer is down.

use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::Answer;
use super::probe_log::Story;
use super::supposing::{self, Supposing};
use crate::apply::htcondor::describe::OPT_OUT;
use crate::apply::htcondor::ledger::{APPLIED, REVISION};
use crate::apply::htcondor::site::Site;
use crate::apply::scheduler::{JobId, Listing, Purpose};
use crate::model::resource::Resource;
use crate::runtime::clock;
use crate::runtime::stop::Stop;

/// The job is lowered to the pool's smallest slot. It asks for, and uses, this much more than that.
const OWN_EXTRA_MB: u32 = 384;
const USED_EXTRA_MB: u32 = 128;
/// A machine first reads a job's memory 8 s after its start. A policy of the schedd's acts at its next turn after that.
const FIRST_READING_S: u64 = 20;
const USUAL_POLICY_INTERVAL_S: u64 = 60;
const POLL_EVERY: Duration = Duration::from_millis(500);
const REMOVAL_TIMEOUT: Duration = Duration::from_secs(60);

/// The job's exit codes in a slot that is too small, if nothing has stopped it.
pub const EXIT_UNHINDERED: i64 = 71;
pub const EXIT_SWAPPED: i64 = 72;

const AS_A_USER: &str = "run the probe as a user who may submit jobs: sudo -u USER jobsizer doctor --probe";

pub struct Probe<'a> {
    pub supposing: &'a Supposing<'a>,
    pub site: &'a Site,
    pub time_limit: Duration,
    pub stop: Stop,
}

impl Probe<'_> {
    pub fn run(&self) -> Result<Answer> {
        ensure!(!rustix::process::geteuid().is_root(), "HTCondor takes no job from root; {AS_A_USER}");
        let folder = tempfile::Builder::new().prefix("jobsizer-probe-").tempdir().context("no folder for the job")?;
        // The job is found by this, even if `condor_submit` is cut short before it gives the job's number.
        let name = folder.path().file_name().unwrap_or_default().to_string_lossy();
        let is_ours = format!("JobSizerProbe =?= \"{name}\"");
        let answer = self.submit(folder.path(), &name).and_then(|job| {
            self.lower(job)?;
            self.watch(job, &folder.path().join("events"))
        });
        self.remove(&is_ours).with_context(|| format!("its job may be left; try condor_rm -constraint '{is_ours}'"))?;
        answer
    }

    fn lowered_mb(&self) -> u32 {
        self.site.machines.memory_step_mb().max(self.supposing.config.min_memory_mb)
    }

    fn own_mb(&self) -> u32 {
        self.lowered_mb() + OWN_EXTRA_MB
    }

    fn used_mb(&self) -> u32 {
        self.lowered_mb() + USED_EXTRA_MB
    }

    /// The job cannot start until it has been lowered.
    fn submit(&self, folder: &Path, name: &str) -> Result<JobId> {
        let tools = self.supposing.tools;
        let interval_s = tools.setting("PERIODIC_EXPR_INTERVAL")?.and_then(|text| text.parse().ok());
        let hold_s = FIRST_READING_S + interval_s.unwrap_or(USUAL_POLICY_INTERVAL_S);
        fs::write(folder.join("probe.sh"), script(self.used_mb(), hold_s))?;
        let lines = format!(
            "initialdir = {folder}\nexecutable = {folder}/probe.sh\nlog = events\nbatch_name = jobsizer-probe\n\
             should_transfer_files = YES\ntransfer_output_files = \"\"\nnotification = never\n\
             request_memory = {own_mb}\nrequest_disk = 10M\nrequirements = MY.JobSizerProbeMayStart\n\
             +JobSizerProbeMayStart = false\n+JobSizerProbe = \"{name}\"\nqueue\n",
            folder = folder.display(),
            own_mb = self.own_mb(),
        );
        let file = folder.join("submit");
        fs::write(&file, lines)?;
        let numbers = tools.stdout_of("condor_submit", &["-terse", &file.to_string_lossy()]);
        let numbers = numbers.map_err(|error| anyhow!("{error:#}; {AS_A_USER}"))?;
        let cluster = numbers.split('.').next().and_then(|cluster| cluster.trim().parse().ok());
        Ok(JobId { cluster: cluster.context("condor_submit gave no job number")?, process: 0 })
    }

    fn lower(&self, job: JobId) -> Result<()> {
        let findings = self.supposing.sweep(Listing::One(job), Resource::Memory, |_| self.lowered_mb())?;
        let Some(edit) = findings.edits.keys().find(|edit| edit.purpose == Purpose::Advise) else {
            let reasons: Vec<String> = supposing::reasons(&findings, 1).into_iter().map(|(_, why)| why).collect();
            bail!("the agent would not lower even a plain job: {}", reasons.join("; "));
        };
        let values = edit.changes.iter().filter(|change| ![APPLIED, REVISION].contains(&change.name.as_str()));
        let values = values.map(|change| format!("{}={}", change.name, change.to.as_deref().unwrap_or("undefined")));
        let mut arguments = vec![job.cluster.to_string() + ".0"];
        arguments.extend(values.chain([
            // Without these, an agent sees no edit to undo.
            format!("{APPLIED}=undefined"),
            format!("{REVISION}=undefined"),
            format!("{OPT_OUT}=true"),
            // In case this process is killed.
            format!("TimerRemove={}", clock::now_s() + (self.time_limit + REMOVAL_TIMEOUT).as_secs() as i64),
            "JobSizerProbeMayStart=true".into(),
        ]));
        let tools = self.supposing.tools;
        tools.stdout_of("condor_qedit", &arguments.iter().map(String::as_str).collect::<Vec<_>>())?;
        // If this is refused, the next negotiation comes by itself.
        let _ = tools.stdout_of("condor_reschedule", &[]);
        Ok(())
    }

    fn watch(&self, job: JobId, event_log: &Path) -> Result<Answer> {
        let (cluster, start) = (job.cluster, Instant::now());
        let limit = humantime::format_duration(self.time_limit);
        tracing::info!("waiting up to {limit} for the probe's job, {cluster}.0");
        let read = || fs::read(event_log).map(|bytes| Story::of(&String::from_utf8_lossy(&bytes)));
        while !read()?.has_ended() && start.elapsed() < self.time_limit {
            ensure!(self.stop.sleep(POLL_EVERY), "stopped on request");
        }
        let (story, own_mb, lowered_mb, used_mb) = (read()?, self.own_mb(), self.lowered_mb(), self.used_mb());
        let text = format!("job {cluster}.0, lowered from {own_mb} to {lowered_mb} MB and using {used_mb}, {story}");
        ensure!(story.has_ended(), "{text}; it had not ended after {limit}, so see --probe-time-limit");
        ensure!(story.has_ended_well(), "{text}; do not let jobsizer edit memory on this pool");
        Ok(if story.was_stopped_at_limit() { Answer::Fine(text) } else { Answer::Warning(text) })
    }

    /// Waits until the job has gone, because its shadow writes into the folder.
    fn remove(&self, is_ours: &str) -> Result<()> {
        let (tools, start) = (self.supposing.tools, Instant::now());
        loop {
            // It fails where no job is left.
            let _ = tools.stdout_of("condor_rm", &["-constraint", is_ours]);
            if tools.stdout_of("condor_q", &["-allusers", "-constraint", is_ours, "-af", "ProcId"])?.trim().is_empty() {
                return Ok(());
            }
            ensure!(start.elapsed() < REMOVAL_TIMEOUT, "the schedd has not removed it");
            std::thread::sleep(POLL_EVERY);
        }
    }
}

/// In a slot that is large enough, it ends well at once. In a smaller one it holds `used_mb` for `hold_s`, in `tail`,
/// and then fails as a program does whose heap is too small.
fn script(used_mb: u32, hold_s: u64) -> String {
    format!(
        r#"#!/bin/sh
[ "$(sed -n 's/^Memory = //p' "$_CONDOR_MACHINE_AD")" -gt {used_mb} ] && exit 0
{{ head -c {used_mb}M /dev/zero; sleep {hold_s}; cat "/proc/$(cat pid)/status" >status; }} |
    sh -c 'echo $$ >pid; exec tail -n 1 >/dev/null' || exit
grep -Eq '^VmSwap:[[:space:]]*[0-9]{{5}}' status && exit {EXIT_SWAPPED}
exit {EXIT_UNHINDERED}
"#
    )
}
