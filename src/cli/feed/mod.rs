mod following;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};

use crate::config::Config;
use crate::files::summary::Summary;
use crate::files::{self, project};
use crate::kafka::cluster::Cluster;
use crate::kafka::outbox::{Outbox, Outgoing};
use crate::kafka::topics::Purpose;
use crate::runtime::stop::Stop;

const EXAMPLES: &str = "\
Examples:
  jobsizer feed history.jsonl --brokers kafka1:9092
  jobsizer feed --follow \"$(condor_config_val HISTORY)\" --snapshots 12m --state feed.state";

/// Publishes job records to the input topic, with only the attributes that sizing needs
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Job records in any form; with --follow, a file that grows or a folder of files
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Keep reading as the files grow and rotate
    #[arg(long)]
    follow: bool,
    /// Also send the running jobs from condor_q this often, such as 12m
    #[arg(long, requires = "follow", value_name = "INTERVAL", value_parser = humantime::parse_duration)]
    snapshots: Option<Duration>,
    /// Remember what was sent here; without it, a restart sends everything again, which is harmless
    #[arg(long, requires = "follow", value_name = "FILE")]
    state: Option<PathBuf>,
    /// Serve /metrics and /healthz here, such as 127.0.0.1:9466
    #[arg(long, requires = "follow", value_name = "ADDR")]
    listen: Option<String>,
}

impl Args {
    pub fn run(self, config: &Config) -> Result<()> {
        let topic = config.topics.named_inputs().next().context("topics.inputs names no topic to write to")?;
        if self.follow {
            return following::run(&self, config, topic);
        }
        files::expand(&self.files)?;
        create_topic(&Cluster::connect(&config.kafka)?, config)?;
        let (reader, outbox) = (config.reader()?, Outbox::new(&config.kafka, Stop::default())?);
        let mut summary = Summary::default();
        let sink = summary.forward(|json| outbox.send(Outgoing::to(topic).payload(json.as_bytes())));
        files::scan(&self.files, &reader, project(&reader), sink)?;
        outbox.wait_for_acknowledgement()?;
        summary.finish()
    }
}

fn create_topic(cluster: &Cluster, config: &Config) -> Result<()> {
    cluster.create_missing(&config.kafka_setup(), |purpose| purpose == Purpose::Input)
}
