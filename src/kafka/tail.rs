//! Reads a topic without a group, and knows when it has caught up.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::KafkaError;
use rdkafka::message::BorrowedMessage;
use rdkafka::{Offset, TopicPartitionList};

use super::client::{self, ClientRole, Logs, REQUEST_TIMEOUT};
use super::cluster::count_partitions;
use super::member::{self, Start};
use crate::kafka::settings::KafkaConfig;

/// The longest that one call of [`Tail::poll`] keeps its caller from other work.
const SLICE: Duration = Duration::from_millis(100);

pub struct Tail {
    consumer: Arc<BaseConsumer<Logs>>,
    topic: String,
    behind: BTreeSet<i32>,
}

impl Tail {
    /// Every partition, from its beginning. Fails if the brokers or the topic are not there.
    pub fn open(kafka: &KafkaConfig, topic: &str) -> Result<Self> {
        let num_partitions = count_partitions(kafka, topic)?;
        Self::open_at(kafka, topic, 0..num_partitions, Offset::Beginning)
    }

    /// Needs no answer from the brokers.
    pub fn open_at(
        kafka: &KafkaConfig,
        topic: &str,
        partitions: impl Iterator<Item = i32>,
        offset: Offset,
    ) -> Result<Self> {
        // librdkafka wants a group's name even where it joins none.
        let group = format!("{}.reader", kafka.group);
        let settings = [("group.id", group.as_str()), ("enable.partition.eof", "true")];
        let consumer: BaseConsumer<Logs> = client::create(kafka, ClientRole::Consumer, &settings, Logs::new(kafka))?;
        let mut list = TopicPartitionList::new();
        let behind: BTreeSet<i32> = partitions.collect();
        for partition in &behind {
            list.add_partition_offset(topic, *partition, offset)?;
        }
        consumer.assign(&list)?;
        Ok(Self { consumer: Arc::new(consumer), topic: topic.to_owned(), behind })
    }

    /// Whether the end of every partition has been seen once.
    pub fn has_caught_up(&self) -> bool {
        self.behind.is_empty()
    }

    /// Asks the brokers how many messages are unread. It waits for them, so it is for another thread.
    pub fn lag_probe(&self) -> impl Fn() -> Result<i64> + Send + use<> {
        let consumer = self.consumer.clone();
        move || member::lag_of(&consumer, Start::Replay)
    }

    /// Waits up to `wait` for a message, then hands over what has arrived. Returns how many.
    pub fn poll(&mut self, mut wait: Duration, mut take: impl FnMut(&BorrowedMessage) -> Result<()>) -> Result<usize> {
        let start = Instant::now();
        let mut num_messages = 0;
        while let Some(event) = self.consumer.poll(std::mem::take(&mut wait)) {
            match event {
                Ok(message) => {
                    take(&message)?;
                    num_messages += 1;
                }
                Err(KafkaError::PartitionEOF(partition)) => drop(self.behind.remove(&partition)),
                Err(error) => {
                    self.consumer.context().survive(error).with_context(|| format!("topic {}", self.topic))?
                }
            }
            if num_messages % 256 == 0 && start.elapsed() > SLICE {
                break;
            }
        }
        Ok(num_messages)
    }

    /// Reads to the end, and fails if the brokers stop answering.
    pub fn catch_up(&mut self, mut take: impl FnMut(&BorrowedMessage) -> Result<()>) -> Result<()> {
        let mut last_progress = Instant::now();
        while !self.has_caught_up() {
            if self.poll(SLICE, &mut take)? > 0 {
                last_progress = Instant::now();
            }
            ensure!(
                last_progress.elapsed() < 2 * REQUEST_TIMEOUT,
                "cannot read topic {}: check the brokers, and the right to read it",
                self.topic
            );
        }
        Ok(())
    }
}
