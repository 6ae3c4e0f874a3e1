//! Plain clients of the broker, made for volume.

use std::time::Duration;

use anyhow::Result;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::producer::{BaseRecord, DefaultProducerContext, Producer, ThreadedProducer};
use rdkafka::{ClientConfig, Offset, TopicPartitionList};

use crate::harness::Cluster;

/// Of every topic of every contender.
pub const NUM_PARTITIONS: i32 = 4;

pub fn create(cluster: &Cluster, topic: &str) {
    cluster.tool("topics", &["--create", "--topic", topic, "--partitions", &NUM_PARTITIONS.to_string()]);
}

/// Uncompressed and without keys.
pub fn send(cluster: &Cluster, topic: &str, records: impl Iterator<Item = String>) -> Result<()> {
    let mut settings = ClientConfig::new();
    settings
        .set("bootstrap.servers", &cluster.brokers)
        .set("enable.idempotence", "true")
        .set("queue.buffering.max.kbytes", "65536");
    let producer: ThreadedProducer<DefaultProducerContext> =
        settings.set("delivery.report.only.error", "true").create()?;
    for record in records {
        while producer.send(BaseRecord::<(), _>::to(topic).payload(&record)).is_err() {
            std::thread::sleep(Duration::from_millis(2));
        }
    }
    Ok(producer.flush(Duration::from_secs(120))?)
}

/// From the start of every partition.
pub fn consumer(brokers: &str, topic: &str) -> Result<BaseConsumer> {
    let mut settings = ClientConfig::new();
    settings.set("bootstrap.servers", brokers).set("group.id", "bench").set("enable.auto.commit", "false");
    // The same fetches as jobsizer makes, which are also the cheapest found for the floor.
    settings
        .set("fetch.queue.backoff.ms", "1")
        .set("fetch.max.bytes", "1048576")
        .set("queued.max.messages.kbytes", "2048");
    let consumer: BaseConsumer = settings.create()?;
    let mut list = TopicPartitionList::new();
    (0..NUM_PARTITIONS).try_for_each(|partition| list.add_partition_offset(topic, partition, Offset::Beginning))?;
    consumer.assign(&list)?;
    Ok(consumer)
}
