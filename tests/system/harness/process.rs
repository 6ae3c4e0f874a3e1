//! A running program, which does not outlive its test.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::OnceLock;

use nix::sys::prctl::set_pdeathsig;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;

use super::{DEADLINE, eventually, url_encoded};

pub struct Process {
    child: Child,
    stem: PathBuf,
    address: OnceLock<String>,
}

impl Process {
    /// Its output goes to `stem.out`, and its log to `stem.log`. It dies with the calling thread.
    pub fn spawn(mut command: Command, stem: &Path) -> Self {
        let file = |extension| File::create(stem.with_extension(extension)).unwrap();
        command.stdin(Stdio::null()).stdout(file("out")).stderr(file("log"));
        // SAFETY: the closure makes one system call, and touches no memory.
        unsafe { command.pre_exec(|| Ok(set_pdeathsig(Signal::SIGKILL)?)) };
        Self { child: command.spawn().unwrap(), stem: stem.to_owned(), address: OnceLock::new() }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn stdout(&self) -> String {
        fs::read_to_string(self.stem.with_extension("out")).unwrap()
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.stem.with_extension("log")).unwrap()).into()
    }

    /// Returns the first line of the log that holds `text`.
    #[track_caller]
    pub fn wait_for_log(&self, text: &str) -> String {
        eventually(&format!("{text:?} in the log"), || {
            let log = self.log();
            let mut whole_lines = log.split_inclusive('\n').filter(|line| line.ends_with('\n'));
            whole_lines.find(|line| line.contains(text)).map(|line| line.trim_end().to_owned()).ok_or("not there")
        })
    }

    pub fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.id() as i32), signal).unwrap();
    }

    #[track_caller]
    pub fn wait_for_exit(&mut self) -> ExitStatus {
        eventually("the process to end", || self.child.try_wait().unwrap().ok_or("it is still running"))
    }

    /// Sends SIGTERM, and requires a clean exit.
    #[track_caller]
    pub fn stop(&mut self) {
        self.signal(Signal::SIGTERM);
        let status = self.wait_for_exit();
        assert!(status.success(), "{status}");
    }

    /// Where it listens, which it says in its log.
    pub fn address(&self) -> &str {
        self.address.get_or_init(|| self.wait_for_log("listening").rsplit_once("address=").unwrap().1.to_owned())
    }

    /// The status and the body.
    #[track_caller]
    pub fn get(&self, path: &str) -> (u16, String) {
        let settings = ureq::Agent::config_builder().proxy(None).http_status_as_error(false);
        let agent: ureq::Agent = settings.timeout_global(Some(DEADLINE)).build().into();
        let mut response = agent.get(format!("http://{}{path}", self.address())).call().unwrap();
        (response.status().as_u16(), response.body_mut().read_to_string().unwrap())
    }

    /// Waits until the API gives exactly these updates: counts, percentiles and reasons too.
    #[track_caller]
    pub fn wait_for_advice(&self, expected: &BTreeMap<String, Value>) {
        assert!(!expected.is_empty());
        for (key, update) in expected {
            let (system, task) = key.split_once('/').unwrap();
            eventually(&format!("the advice {update}"), || {
                let (_, body) = self.get(&format!("/api/advice/{system}/{}", url_encoded(task)));
                if serde_json::from_str::<Value>(&body).is_ok_and(|found| found == *update) {
                    Ok(())
                } else {
                    Err(body)
                }
            });
        }
    }

    /// The sum of the series that start with `series`: a metric's name, or a name and labels.
    #[track_caller]
    pub fn metric(&self, series: &str) -> f64 {
        let page = self.get("/metrics").1;
        let is_wanted = |line: &&str| line.strip_prefix(series).is_some_and(|rest| rest.starts_with([' ', '{', ',']));
        let values = page.lines().filter(is_wanted).map(|line| line.rsplit(' ').next().unwrap().parse().unwrap());
        values.reduce(|sum: f64, value| sum + value).unwrap_or_else(|| panic!("no series {series} in:\n{page}"))
    }

    #[track_caller]
    pub fn wait_for_metric(&self, series: &str, wanted: f64) {
        eventually(&format!("{series} to be {wanted}"), || {
            let value = self.metric(series);
            if value == wanted { Ok(()) } else { Err(value) }
        });
    }

    #[track_caller]
    pub fn wait_until_ready(&self) {
        eventually("/readyz", || match self.get("/readyz") {
            (200, _) => Ok(()),
            other => Err(other),
        });
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        drop(self.child.kill());
        drop(self.child.wait());
        if std::thread::panicking() {
            let log = self.log();
            let lines: Vec<&str> = log.lines().collect();
            let tail = lines[lines.len().saturating_sub(30)..].join("\n");
            eprintln!("--- the end of {}.log\n{tail}", self.stem.display());
        }
    }
}
