use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use crate::apply::htcondor::schedd;
use crate::config::Config;
use crate::files::follow::{self, Positions};
use crate::files::summary::Summary;
use crate::files::{self, project};
use crate::kafka::cluster::Cluster;
use crate::kafka::outbox::{Interrupted, Outbox, Outgoing};
use crate::kafka::topics::Purpose;
use crate::records::Reader;
use crate::records::sources::htcondor::SNAPSHOT_CONSTRAINT;
use crate::runtime::clock::Timer;
use crate::runtime::stop::Stop;

const LOOK_EVERY: Duration = Duration::from_secs(1);

const EXAMPLES: &str = "\
Examples:
  jobsizer feed history.jsonl --brokers kafka1:9092
  jobsizer feed --follow \"$(condor_config_val HISTORY)\" --snapshots 12m --state feed.state";

/// Publishes job records to the input topic, with only the attributes that sizing needs
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Job records in any form; with --follow, a history file or a per-job history folder
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Keep reading as the files grow and rotate
    #[arg(long)]
    follow: bool,
    /// Also send the running and the held jobs from condor_q this often, such as 12m
    #[arg(long, requires = "follow", value_name = "INTERVAL", value_parser = humantime::parse_duration)]
    snapshots: Option<Duration>,
    /// Remember what was sent here; without it, a restart sends everything again, which is harmless
    #[arg(long, requires = "follow", value_name = "FILE")]
    state: Option<PathBuf>,
}

struct Feeder<'a> {
    reader: Reader,
    outbox: Outbox,
    topic: &'a str,
    summary: Summary,
}

impl Args {
    pub fn run(self, config: &Config) -> Result<()> {
        let topic = config.topics.named_inputs().next().context("topics.inputs names no topic to write to")?;
        if self.follow { follow::check(&self.files) } else { files::expand(&self.files).map(drop) }?;
        let stop = if self.follow { Stop::on_signal()? } else { Stop::default() };
        let cluster = Cluster::connect(&config.kafka)?;
        while let Err(error) = cluster.create_missing(&config.kafka_setup(), |purpose| purpose == Purpose::Input) {
            ensure!(self.follow, "{error:#}");
            tracing::warn!("{error:#}; trying again");
            if !stop.sleep(LOOK_EVERY) {
                return Ok(());
            }
        }
        drop(cluster);

        let (reader, outbox) = (config.reader()?, Outbox::new(&config.kafka, stop.clone())?);
        let mut feeder = Feeder { reader, outbox, topic, summary: Summary::default() };
        if self.follow {
            let result = self.follow(&mut feeder, &stop);
            eprintln!("{}", feeder.summary);
            return result.or_else(|error| if error.is::<Interrupted>() { Ok(()) } else { Err(error) });
        }
        let sink = feeder.summary.forward(|json| feeder.outbox.send(Outgoing::to(topic).payload(json.as_bytes())));
        files::scan(&self.files, &feeder.reader, project(&feeder.reader), sink)?;
        feeder.outbox.wait_for_acknowledgement()?;
        feeder.summary.finish()
    }

    fn follow(&self, feeder: &mut Feeder, stop: &Stop) -> Result<()> {
        let mut positions = self.state.as_deref().map(Positions::load).unwrap_or_default();
        let mut snapshots = self.snapshots.map(Timer::every);
        loop {
            let has_moved = positions.read_new(&self.files, |path, bytes| feeder.send(path, bytes))?;
            // A position is saved only once Kafka has everything before it.
            feeder.outbox.wait_for_acknowledgement()?;
            if let Some(state) = self.state.as_deref().filter(|_| has_moved) {
                positions.save(state)?;
            }
            if snapshots.as_mut().is_some_and(Timer::is_due) {
                match schedd::query(SNAPSHOT_CONSTRAINT, feeder.reader.job_ad_attributes()) {
                    Ok(json) => feeder.send(Path::new("condor_q"), json.as_bytes())?,
                    Err(error) => tracing::warn!("no snapshots this time: {error:#}"),
                }
            }
            if !stop.sleep(LOOK_EVERY) {
                return feeder.outbox.wait_for_acknowledgement();
            }
        }
    }
}

impl Feeder<'_> {
    fn send(&mut self, origin: &Path, bytes: &[u8]) -> Result<()> {
        let num_rejected = self.summary.num_rejected();
        let sink = self.summary.forward(|json| self.outbox.send(Outgoing::to(self.topic).payload(json.as_bytes())));
        files::scan_bytes(origin, bytes, &self.reader, project(&self.reader), sink)?;
        if self.summary.num_rejected() > num_rejected {
            tracing::warn!(from = %origin.display(), count = self.summary.num_rejected() - num_rejected, "bad records; `jobsizer advise` on the file says why");
        }
        Ok(())
    }
}
