//! `doctor` only reads: it creates no topic, writes no message, commits no offset and edits no job. The
//! exception is `--probe`, which runs a job of its own.

use std::net::TcpStream;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use rdkafka::{Message, Offset};

use crate::apply::htcondor::checks::{self, Answer, Check};
use crate::config::{Config, Given};
use crate::files::Origin;
use crate::files::summary::Summary;
use crate::kafka::cluster::Cluster;
use crate::kafka::settings::KafkaConfig;
use crate::kafka::tail::Tail;
use crate::kafka::topics::{self, Purpose};
use crate::runtime::clock;

const SAMPLE_A_PARTITION: i64 = 100;
/// A few bad records are routine.
const MAX_REJECTED_SHARE: f64 = 0.05;
/// As for the alert `JobsizerInputStale`.
const MAX_INPUT_SILENCE_S: i64 = 3600;
const FEED_REMEDY: &str =
    "check that its producer runs, and that the path which `jobsizer feed --follow` was given exists";

const EXAMPLES: &str = "\
Examples:
  jobsizer doctor --htcondor
  jobsizer doctor --htcondor --probe
  jobsizer doctor --config /etc/jobsizer/jobsizer.toml";

/// Checks the configuration, and this schedd or the brokers, topics and input, and says what to fix
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Check this schedd, its pool and its way to the advice, in place of the topics. That is the default where HTCondor is installed and no broker is known
    #[arg(long)]
    htcondor: bool,
    /// Also submit a small job, lower its memory as the agent would, overrun that, and report what the pool did. Run it as a user who may submit jobs
    #[arg(long)]
    probe: bool,
    /// How long to wait for that job
    #[arg(long, value_name = "TIME", default_value = "10m", requires = "probe", value_parser = time_limit)]
    probe_time_limit: Duration,
}

impl Args {
    pub fn run(self, config: Config, mut given: Given) -> Result<()> {
        let mut findings = Findings::default();
        findings.report("configuration", Ok("valid".into()))?;
        if self.htcondor || self.probe || (checks::are_tools_installed() && !has_kafka(&config.kafka)) {
            // A schedd with brokers is run by `apply`, and one without by `local`.
            let has_brokers = config.kafka.brokers != KafkaConfig::default().brokers;
            if !has_brokers {
                super::local::lay_over_local_defaults(&mut given.table)?;
            }
            let probe_time_limit = self.probe.then_some(self.probe_time_limit);
            checks::run(&given.to_config()?.apply, &config.records, probe_time_limit, |check| findings.show(check))?;
            if has_brokers {
                let advice = crate::kafka::advice::read(&config.kafka, &config.topics.updates);
                let num_tasks = advice.map(|advice| advice.in_force(clock::now_s()).count());
                findings
                    .report("advice", num_tasks.map(|count| format!("readable from this host, in force: {count}")))?;
            }
        } else {
            check_kafka(config, &mut findings)?;
        }
        ensure!(findings.num_problems == 0, "{} to fix", findings.num_problems);
        Ok(())
    }
}

fn time_limit(text: &str) -> Result<Duration> {
    let limit = humantime::parse_duration(text)?;
    ensure!(limit <= Duration::from_secs(86_400), "it is at most a day");
    Ok(limit)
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
    fn show(&mut self, Check { subject, result }: Check) -> Result<()> {
        match result {
            Ok(Answer::Warning(text)) => super::print(format!("warn  {subject}: {text}")),
            Ok(Answer::Fine(text)) => self.report(subject, Ok(text)).map(drop),
            Err(error) => self.report(subject, Err(error)).map(drop),
        }
    }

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
    let (mut num_read, mut newest_ms) = (0, None);
    Tail::open_at(&config.kafka, topic, 0..num_partitions, Offset::OffsetTail(SAMPLE_A_PARTITION))?.catch_up(
        |message| {
            if purpose == Purpose::Input {
                let place = format!("{topic}:{}", message.partition());
                let reading = reader.read_message(message.payload().unwrap_or_default(), clock::now_s());
                summary.count(Origin { path: Path::new(&place), line: message.offset() as u64 }, &reading, false);
                num_read += 1;
                newest_ms = newest_ms.max(message.timestamp().to_millis());
            }
            Ok(())
        },
    )?;
    let readable = format!("readable, partitions: {num_partitions}");
    let silence_s = newest_ms.map_or(0, |newest_ms| clock::now_s() - newest_ms / 1000);
    match purpose {
        Purpose::Input if num_read == 0 => bail!("it holds no job record; {FEED_REMEDY}"),
        Purpose::Input if silence_s > MAX_INPUT_SILENCE_S => {
            bail!("no job record has come for {} minutes; if jobs have ended since, {FEED_REMEDY}", silence_s / 60)
        }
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
