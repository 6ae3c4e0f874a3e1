//! `doctor` only reads: it creates no topic, writes no message, commits no offset and edits no job.

use std::net::TcpStream;
use std::path::Path;

use anyhow::{Result, bail, ensure};
use rdkafka::{Message, Offset};

use crate::apply::htcondor::checks;
use crate::config::Config;
use crate::files::Origin;
use crate::files::summary::Summary;
use crate::kafka::cluster::Cluster;
use crate::kafka::settings::KafkaConfig;
use crate::kafka::tail::Tail;
use crate::kafka::topics::{self, Purpose};
use crate::records::sources::time_requests;
use crate::runtime::clock;

const SAMPLE_A_PARTITION: i64 = 100;
/// A few bad records are routine.
const MAX_REJECTED_SHARE: f64 = 0.05;

const EXAMPLES: &str = "\
Examples:
  jobsizer doctor --htcondor
  jobsizer doctor --config /etc/jobsizer/jobsizer.toml";

/// Checks the configuration, and this schedd or the brokers, topics and input, and says what to fix
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Check this schedd and its pool in place of Kafka. That is the default where HTCondor is installed and no broker is known
    #[arg(long)]
    htcondor: bool,
}

impl Args {
    pub fn run(self, config: Config) -> Result<()> {
        let mut findings = Findings::default();
        findings.report("configuration", Ok("valid".into()))?;
        if self.htcondor || (checks::are_tools_installed() && !has_kafka(&config.kafka)) {
            for check in checks::run(&config.apply, &time_requests::table(&config.records.time_requests)?) {
                findings.report(check.subject, check.result)?;
            }
        } else {
            check_kafka(config, &mut findings)?;
        }
        ensure!(findings.num_problems == 0, "{} to fix", findings.num_problems);
        Ok(())
    }
}

/// Whether a broker was named, or one listens at the default address on this machine.
pub(super) fn has_kafka(kafka: &KafkaConfig) -> bool {
    kafka.brokers != KafkaConfig::default().brokers || TcpStream::connect(&kafka.brokers).is_ok()
}

#[derive(Default)]
struct Findings {
    num_problems: usize,
}

impl Findings {
    fn report(&mut self, subject: &str, result: Result<String>) -> Result<bool> {
        self.num_problems += usize::from(result.is_err());
        match &result {
            Ok(found) => super::print(format!("ok    {subject}: {found}")),
            Err(error) => super::print(format!("FAIL  {subject}: {error:#}")),
        }
        .and(Ok(result.is_ok()))
    }
}

fn check_kafka(mut config: Config, findings: &mut Findings) -> Result<()> {
    config.window.use_service_age();
    let setup = config.kafka_setup();
    let cluster = Cluster::connect(&config.kafka)?;
    let counts = match cluster.partition_counts() {
        Ok(counts) => counts,
        Err(error) => {
            let remedy = "check kafka.brokers, and the TLS and SASL settings in kafka.properties";
            findings.report("brokers", Err(anyhow::anyhow!("{error:#}; {remedy}")))?;
            bail!("1 problem");
        }
    };
    findings.report("brokers", Ok(format!("{} answer", config.kafka.brokers)))?;

    for (topic, purpose) in topics::all(&setup) {
        let result = match counts.get(topic) {
            Some(num_partitions) => check_topic(&config, topic, *num_partitions, purpose),
            None => Err(anyhow::anyhow!("missing, or hidden from this user; `jobsizer run` creates it if it may")),
        };
        findings.report(&format!("topic {topic}"), result)?;
    }
    if let Ok(layout) = cluster.layout(&setup) {
        findings
            .report("cleanup policies", cluster.check_cleanup(&setup).map(|()| "nothing needed is deleted".into()))?;
        findings.report(
            "partition counts and versions",
            cluster.check_contents(&setup, layout).map(|()| "as they were written".into()),
        )?;
        let num_in_force = crate::kafka::controls::read_all(&setup)
            .map(|controls| controls.iter().filter(|control| control.is_in_force(clock::now_s())).count());
        findings.report("controls", num_in_force.map(|count| format!("{count} in force")))?;
    }
    Ok(())
}

fn check_topic(config: &Config, topic: &str, num_partitions: i32, purpose: Purpose) -> Result<String> {
    let reader = config.reader()?;
    let mut summary = Summary::default();
    let mut num_read = 0;
    Tail::open_at(&config.kafka, topic, 0..num_partitions, Offset::OffsetTail(SAMPLE_A_PARTITION))?.catch_up(
        |message| {
            if purpose == Purpose::Input {
                let place = format!("{topic}:{}", message.partition());
                let reading = reader.read_message(message.payload().unwrap_or_default(), clock::now_s());
                summary.count(Origin { path: Path::new(&place), line: message.offset() as u64 }, &reading, false);
                num_read += 1;
            }
            Ok(())
        },
    )?;
    let readable = format!("readable, partitions: {num_partitions}");
    match purpose {
        Purpose::Input if num_read == 0 => Ok(format!("{readable}; it is empty, and `jobsizer feed` can fill it")),
        Purpose::Input
            if summary.num_used() == 0 || summary.num_rejected() as f64 > MAX_REJECTED_SHARE * f64::from(num_read) =>
        {
            bail!(
                "too little of the latest input is usable; mend its producer, or map its names in [records.attributes]. {summary}"
            )
        }
        Purpose::Input => Ok(format!("{readable}; the latest {summary}")),
        _ => Ok(readable),
    }
}
