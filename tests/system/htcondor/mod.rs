//! The agent and the routes, on a real HTCondor pool. Each test has a pool of its own, because a
//! sweep takes in the whole queue.

mod classad;
mod edits;
mod following;
mod harm;
mod loops;
mod one_schedd;
mod promise;
mod router;
mod runs;
mod submit_lines;

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::harness::{Pool, Process, eventually, stdout_of};

/// Keeps a job in the queue.
const IDLE: &str = "requirements = false";
/// Keeps a job from starting before it is edited.
const WAIT: &str = "+Go = false\nrequirements = MY.Go";
const ENDED: &str = "JobStatus ExitCode NumJobStarts";
const ENFORCE_MEMORY: &str = "use POLICY : Hold_If_Memory_Exceeded";
const MEMORY: &str = "--set=apply.memory=true";
const FINAL: &str = "--set=apply.lower_final_limits=true";
/// Together, these leave a job that is killed at its limit on hold, until an agent rescues it.
const NO_CLIMB: &str = "--set=apply.install_retry=false";
const NO_RELEASE_BY_ITSELF: &str = "SYSTEM_MAX_RELEASES = 0";
const EDIT: [&str; 6] = ["apply", "--once", "--mode", "edit", "--updates", "updates.jsonl"];
const ALL_SWITCHES: [&str; 3] = ["--set=apply.memory=true", "--set=apply.cores=true", FINAL];
/// Pairs that differ only in case, or in what careless quoting would make of the first.
const AWKWARD_NAMES: [(&str, &str); 7] = [
    ("Task", "task"),
    (r#"say "hi""#, "say hi"),
    (r"back\slash", r"back\\slash"),
    (r#"both\"x"#, r#"both"x"#),
    (r"end\", "end"),
    ("cost$(X)", "cost"),
    ("Größe", "größe"),
];

/// A job as CRAB submits it, with the whole of its removal policy.
fn crab_job(task: &str, memory_mb: u32) -> String {
    let task = task.replace('"', "\\\"").replace('$', "$(DOLLAR)");
    format!(
        "+CRAB_ReqName = \"{task}\"\n+CRAB_Id = \"$(ProcId)\"\nrequest_memory = {memory_mb}\n\
         +MaxWallTimeMins = 1250\n+MaxWallTimeMinsRun = 1250\n+EstimatedWallTimeMins = 1250\n+CRAB_TaskEndTime = 4000000000\n\
         periodic_remove = (JobStatus =?= 5 && time() - EnteredCurrentStatus > 7*60) \
         || (JobStatus =?= 1 && time() - EnteredCurrentStatus > 7*24*60*60) \
         || (JobStatus =?= 2 && ((MemoryUsage =!= undefined && MemoryUsage > RequestMemory) \
             || MaxWallTimeMinsRun*60 < time() - EnteredCurrentStatus || DiskUsage > 20000000)) \
         || time() > CRAB_TaskEndTime || (JobStatus =?= 1 && time() > x509UserProxyExpiration + 86400)\n"
    )
}

/// A job of 2 cores, 1,000 MB and 480 min, whose requests are expressions as WMAgent's are.
fn wmagent_job(task: &str, is_resizable: bool) -> String {
    format!(
        "+WMAgent_SubTaskName = \"{task}\"\n+WMCore_ResizeJob = {is_resizable}\n\
         +OriginalCpus = 2\n+MinCores = 1.0\n+MaxCores = 2\n+OriginalMemory = 1000\n+ExtraMemory = 500\n\
         +OriginalMaxWallTimeMins = 480\n+EstimatedSingleCoreMins = 960\n+JOB_GLIDEIN_Cpus = \"$$(Cpus:0)\"\n\
         +MaxWallTimeMins = WMCore_ResizeJob ? (EstimatedSingleCoreMins / RequestCpus + 15) : OriginalMaxWallTimeMins\n\
         +ResizedCpus = max({{MinCores, min({{MaxCores, Cpus}})}})\n\
         +JobCpus = JobStatus == 1 || JobStatus == 5 ? OriginalCpus : int(MATCH_EXP_JOB_GLIDEIN_Cpus ?: OriginalCpus)\n\
         request_cpus = WMCore_ResizeJob ? (isUndefined(Cpus) ? JobCpus : ResizedCpus) : OriginalCpus\n\
         request_memory = OriginalMemory + ExtraMemory * (WMCore_ResizeJob ? RequestCpus - OriginalCpus : 0)\n"
    )
}

/// An update for `system/task` that advises 60 min and whatever `parts` holds.
fn update(key: &str, parts: Value) -> Value {
    let (system, task) = key.split_once('/').unwrap();
    let mut update = json!({
        "schema": 1, "system": system, "task": task, "revision": "r1",
        "as_of": "2026-01-01T00:00:00Z", "expires_at": "2100-01-01T00:00:00Z",
        "wall_time": {"estimated_minutes": 60},
    });
    update.as_object_mut().unwrap().extend(parts.as_object().unwrap().clone());
    update
}

impl Pool {
    fn write_updates(&self, updates: &[Value]) {
        let lines: String = updates.iter().map(|update| format!("{update}\n")).collect();
        fs::write(self.dir.join("updates.jsonl"), lines).unwrap();
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut command = self.attach(Command::new(env!("CARGO_BIN_EXE_jobsizer")));
        command.current_dir(&self.dir).args(args);
        command
    }

    /// Runs `jobsizer`, which must succeed, and returns its output.
    #[track_caller]
    fn jobsizer(&self, args: &[&str]) -> String {
        stdout_of(&mut self.command(args))
    }

    /// An agent that edits, and keeps running.
    fn start_agent(&self, args: &[&str]) -> Process {
        let always = ["apply", "--mode", "edit", "--set=apply.listen=127.0.0.1:0", "--set=apply.min_interval=200ms"];
        Process::spawn(self.command(&[&always, args].concat()), &self.dir.join("agent"))
    }

    /// Those that were submitted with [`WAIT`].
    fn start_waiting_jobs(&self) {
        self.tool("condor_qedit", &["-constraint", "true", "Go", "true"]);
        self.tool("condor_reschedule", &[]);
    }

    #[track_caller]
    fn edit_and_start(&self, switches: &[&str]) -> String {
        let output = self.jobsizer(&[&EDIT, switches].concat());
        self.start_waiting_jobs();
        output
    }

    /// The key of a plain job with this batch name.
    fn plain_key(&self, batch_name: &str) -> String {
        format!("htcondor/{}/{batch_name}/job", self.tool("id", &["-un"]).trim())
    }

    /// Evaluates `expressions`, which are separated by spaces, for each job of a cluster.
    #[track_caller]
    fn show(&self, cluster: &str, expressions: &str) -> String {
        let args: Vec<&str> = [cluster, "-af"].into_iter().chain(expressions.split(' ')).collect();
        self.tool("condor_q", &args).trim().to_owned()
    }

    #[track_caller]
    fn wait_for(&self, cluster: &str, expressions: &str, wanted: &str) {
        eventually(&format!("{expressions} of {cluster} to be {wanted}"), || {
            Some(self.show(cluster, expressions)).filter(|shown| shown != wanted).map_or(Ok(()), Err)
        });
    }

    /// As [`Pool::show`], once the job has left the queue.
    #[track_caller]
    fn history(&self, job: &str, expressions: &str) -> String {
        let args: Vec<&str> = [job, "-af"].into_iter().chain(expressions.split(' ')).collect();
        eventually(&format!("job {job} to end"), || match self.tool("condor_history", &args).trim() {
            "" => Err(self.show(job, "JobStatus NumJobStarts RequestMemory LastRejMatchReason HoldReason")),
            shown => Ok(shown.to_owned()),
        })
    }

    /// The text of every defined attribute that a user or jobsizer sets and sizing cares about, but for the note that
    /// an undo leaves.
    fn requests(&self) -> Vec<String> {
        const GIVEN_BACK: &str = "It has since given the job its own requests back.\"";
        let is_request = |line: &&str| {
            let starts = [
                "Request",
                "Max",
                "Min",
                "Estimated",
                "Original",
                "Extra",
                "WMCore",
                "Transform",
                "Retry",
                "JobSizer",
                "Requirements",
                "OnExit",
                "Periodic",
                "JobMaxRetries",
                "JobSuccess",
            ];
            starts.iter().any(|start| line.starts_with(start))
                && !line.ends_with(" = undefined")
                && !line.ends_with(GIVEN_BACK)
        };
        self.tool("condor_q", &["-long"]).lines().filter(is_request).map(str::to_owned).collect()
    }
}
