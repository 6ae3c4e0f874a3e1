//! Apache Kafka, started by the script `tests/system/kafka`, and plain clients of it.

use std::path::PathBuf;
use std::process::Command;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use pollster::block_on;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::KafkaError;
use rdkafka::message::{OwnedMessage, ToBytes};
use rdkafka::producer::{FutureProducer, FutureRecord};
use rdkafka::{ClientConfig, Offset, TopicPartitionList};

use super::scripts::{Reaper, stdout_of};
use super::{DEADLINE, eventually};

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/system/kafka");
pub(super) const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Cluster {
    /// `HOST:PORT`, separated by commas.
    pub brokers: String,
    pub dir: PathBuf,
    _reaper: Reaper,
}

impl Cluster {
    /// The one broker of all tests that do it no harm. It also has a SASL_SSL listener.
    pub fn shared() -> &'static Self {
        static SHARED: OnceLock<Cluster> = OnceLock::new();
        SHARED.get_or_init(|| Self::start(&[("KAFKA_SECURE", "1")]))
    }

    /// A cluster of the caller's own. `shape` holds the script's environment variables.
    pub fn start(shape: &[(&str, &str)]) -> Self {
        let dir = tempfile::Builder::new().prefix("jobsizer-kafka-").tempdir().unwrap().keep();
        let cleanup = r#"for node in "$1"/node-*; do "$0" kill "$1" "${node##*-}"; done; rm -rf "$1""#;
        let _reaper = Reaper::start(cleanup, SCRIPT, &dir);
        let brokers = stdout_of(Command::new(SCRIPT).arg("start").arg(&dir).envs(shape.iter().copied()));
        Self { brokers: brokers.trim().to_owned(), dir, _reaper }
    }

    /// Starts the nodes that are down, and waits for them.
    pub fn restart(&self) {
        stdout_of(Command::new(SCRIPT).arg("start").arg(&self.dir));
    }

    /// Nodes are counted from 1.
    pub fn kill(&self, node: i32) {
        stdout_of(Command::new(SCRIPT).arg("kill").arg(&self.dir).arg(node.to_string()));
    }

    pub fn signal(&self, node: i32, signal: Signal) {
        kill(Pid::from_raw(self.file(&format!("node-{node}/pid")).parse().unwrap()), signal).unwrap();
    }

    /// The text of one of the files that the script leaves, such as `password`.
    pub fn file(&self, name: &str) -> String {
        std::fs::read_to_string(self.dir.join(name)).unwrap().trim().to_owned()
    }

    /// Runs one of Kafka's own tools against this cluster, and returns its output.
    pub fn tool(&self, name: &str, args: &[&str]) -> String {
        stdout_of(Command::new(SCRIPT).args(["tool", name, "--bootstrap-server", &self.brokers]).args(args))
    }

    /// Returns once Kafka has acknowledged every record. The iterator may take its time.
    pub fn send<'a, K, P>(&self, records: impl IntoIterator<Item = FutureRecord<'a, K, P>>)
    where
        K: ToBytes + ?Sized + 'a,
        P: ToBytes + ?Sized + 'a,
    {
        let mut settings = self.settings();
        settings.set("enable.idempotence", "true").set("queue.buffering.max.messages", "0");
        settings.set("partitioner", "murmur2_random").set("reconnect.backoff.max.ms", "1000");
        let producer: FutureProducer = settings.set("compression.type", "lz4").create().unwrap();
        let deliveries: Vec<_> = records
            .into_iter()
            .map(|record| producer.send_result(record).map_err(|(error, _)| error).unwrap())
            .collect();
        block_on(async {
            for delivery in deliveries {
                delivery.await.unwrap().unwrap();
            }
        });
    }

    /// Everything that the topic holds, in order within each partition. Waits for it to exist.
    pub fn read(&self, topic: &str) -> Vec<OwnedMessage> {
        let mut settings = self.settings();
        settings.set("group.id", "tests").set("enable.auto.commit", "false").set("enable.partition.eof", "true");
        settings.set("fetch.wait.max.ms", "10").set("fetch.queue.backoff.ms", "10");
        let consumer: BaseConsumer = settings.create().unwrap();
        let mut behind: Vec<i32> = (0..count_partitions(&consumer, topic)).collect();
        let mut list = TopicPartitionList::new();
        behind.iter().for_each(|partition| list.add_partition_offset(topic, *partition, Offset::Beginning).unwrap());
        consumer.assign(&list).unwrap();
        let (start, mut messages) = (Instant::now(), Vec::new());
        while !behind.is_empty() {
            match consumer.poll(Duration::from_millis(100)) {
                Some(Ok(message)) => messages.push(message.detach()),
                Some(Err(KafkaError::PartitionEOF(partition))) => behind.retain(|other| *other != partition),
                other => assert!(start.elapsed() < DEADLINE, "cannot read {topic}: {other:?}"),
            }
        }
        messages
    }

    pub(super) fn settings(&self) -> ClientConfig {
        let mut settings = ClientConfig::new();
        settings.set("bootstrap.servers", &self.brokers).set("allow.auto.create.topics", "false");
        settings
    }
}

pub(super) fn count_partitions(consumer: &BaseConsumer, topic: &str) -> i32 {
    eventually(&format!("topic {topic}"), || {
        let metadata = consumer.fetch_metadata(Some(topic), REQUEST_TIMEOUT).map_err(|error| error.to_string())?;
        match metadata.topics()[0].partitions().len() {
            0 => Err(format!("{:?}", metadata.topics()[0].error())),
            count => Ok(count as i32),
        }
    })
}
