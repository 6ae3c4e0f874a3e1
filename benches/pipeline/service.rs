//! `jobsizer run`, with its default settings, on topics named after one measurement.

use std::net::TcpListener;
use std::process::Command;
use std::time::Duration;

use anyhow::Result;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use crate::kafka::{Kafka, NUM_PARTITIONS};
use crate::process::{Process, wait_until};

pub struct Service {
    pub process: Process,
    address: String,
}

impl Service {
    /// It reads the topic `name`, and writes `name.updates`.
    pub fn start(kafka: &Kafka, name: &str) -> Result<Self> {
        let address = TcpListener::bind("127.0.0.1:0")?.local_addr()?.to_string();
        let mut command = Command::new(env!("CARGO_BIN_EXE_jobsizer"));
        command.args(["run", "--brokers", &kafka.brokers, "--listen", &address, "--set=log.level=warn"]);
        command.args([
            format!("--set=kafka.group={name}"),
            format!("--set=topics.inputs={name}"),
            format!("--set=topics.partitions={NUM_PARTITIONS}"),
        ]);
        command.args(
            ["observations", "updates", "controls", "rejects"]
                .map(|topic| format!("--set=topics.{topic}={name}.{topic}")),
        );
        Ok(Self { process: Process::start(&mut command)?, address })
    }

    pub fn get(&self, path: &str) -> Result<String> {
        let agent: ureq::Agent = ureq::Agent::config_builder().proxy(None).build().into();
        Ok(agent.get(format!("http://{}{path}", self.address)).call()?.body_mut().read_to_string()?)
    }

    pub fn num_succeeded(&self, system: &str, task: &str) -> Result<Option<u64>> {
        let update: Value = serde_json::from_str(
            &self.get(&format!("/api/advice/{system}/{}", utf8_percent_encode(task, NON_ALPHANUMERIC)))?,
        )?;
        Ok(update["jobs"]["succeeded"].as_u64())
    }

    /// The sum over a metric's series, or 0 while the service does not answer.
    pub fn metric(&self, name: &str) -> f64 {
        let text = self.get("/metrics").unwrap_or_default();
        text.lines().filter_map(|line| line.strip_prefix(name)?.rsplit_once(' ')?.1.parse::<f64>().ok()).sum()
    }

    pub fn wait_until_ready(&self) -> Result<()> {
        wait_until("readiness", || Ok(self.get("/readyz").is_ok()))
    }

    /// Returns once all the records are in their windows, and a whole pass has published nothing.
    pub fn wait_until_done(&self, num_records: u64) -> Result<()> {
        wait_until("the input to be read", || {
            Ok(self.metric("jobsizer_observations_read_total") >= num_records as f64)
        })?;
        wait_until("the last update", || {
            let before = self.metric("jobsizer_updates_total");
            std::thread::sleep(Duration::from_secs(2));
            Ok(self.metric("jobsizer_updates_total") == before)
        })
    }
}
