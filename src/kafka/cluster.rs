//! Asks the brokers about their topics, and creates the missing ones.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::CString;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use pollster::block_on;
use rdkafka::admin::{AdminClient, AdminOptions, ConfigResourceResult, NewTopic, ResourceSpecifier, TopicReplication};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::RDKafkaErrorCode;

use super::client::{self, ClientRole, Logs, REQUEST_TIMEOUT};
use super::settings::KafkaSetup;
use super::topic_ids::{self, TopicIds};
use super::topics::{self, Layout, Purpose};
use crate::kafka::settings::KafkaConfig;

const QUICK_TIMEOUT: Duration = Duration::from_secs(2);

pub fn count_partitions(kafka: &KafkaConfig, topic: &str) -> Result<i32> {
    Cluster::connect(kafka)?.count_partitions(topic)
}

pub struct Cluster {
    pub(super) kafka: KafkaConfig,
    /// Unlike an admin client, a consumer can be polled for the reason why a connection failed.
    observer: BaseConsumer<Logs>,
}

impl Cluster {
    pub fn connect(kafka: &KafkaConfig) -> Result<Self> {
        Ok(Self { kafka: kafka.clone(), observer: client::create(kafka, ClientRole::Admin, &[], Logs::new(kafka))? })
    }

    pub fn count_partitions(&self, topic: &str) -> Result<i32> {
        let found = self.partition_counts()?.remove(topic);
        found.with_context(|| format!("topic {topic} is not at {}: `jobsizer run` creates it", self.kafka.brokers))
    }

    /// Of every topic that this client may see.
    pub fn partition_counts(&self) -> Result<BTreeMap<String, i32>> {
        let start = Instant::now();
        loop {
            let metadata = self.observer.fetch_metadata(None, start.elapsed().max(Duration::from_secs(1)));
            while self.observer.poll(Duration::from_millis(1)).is_some() {}
            match metadata {
                Ok(metadata) => {
                    let topics = metadata.topics().iter().filter(|topic| !topic.partitions().is_empty());
                    return Ok(topics
                        .map(|topic| (topic.name().to_owned(), topic.partitions().len() as i32))
                        .collect());
                }
                Err(error) if start.elapsed() > REQUEST_TIMEOUT / 2 => {
                    bail!("cannot reach Kafka at {}: {error}", self.kafka.brokers)
                }
                Err(_) => std::thread::sleep(Duration::from_millis(100)),
            }
        }
    }

    /// The cluster's id, and the number of messages that `topic` has ever been given. Fails within seconds.
    pub fn id_and_topic_length(&self, topic: &str) -> Result<(String, u64)> {
        while self.observer.poll(Duration::ZERO).is_some() {}
        let metadata = self.observer.fetch_metadata(Some(topic), QUICK_TIMEOUT)?;
        let partitions = metadata.topics().first().map(|found| found.partitions()).unwrap_or_default();
        anyhow::ensure!(!partitions.is_empty(), "topic {topic} does not exist");
        let mut length = 0;
        for partition in partitions {
            length += self.observer.fetch_watermarks(topic, partition.id(), QUICK_TIMEOUT)?.1 as u64;
        }
        Ok((self.observer.client().fetch_cluster_id(QUICK_TIMEOUT).unwrap_or_default(), length))
    }

    /// Of those of `topics` that exist and have an id. Fails within seconds.
    pub fn topic_ids<'t>(&self, topics: impl IntoIterator<Item = &'t str>) -> Result<TopicIds> {
        let topics = BTreeSet::from_iter(topics);
        while self.observer.poll(Duration::ZERO).is_some() {}
        let metadata = self.observer.fetch_metadata(topics.first().copied(), QUICK_TIMEOUT)?;
        // The broker that has just answered is likely to answer again. A bootstrap address has no number.
        let numbers = || metadata.brokers().iter().map(|broker| broker.id());
        let broker = numbers().find(|id| *id == metadata.orig_broker_id()).or(numbers().next()).context("no broker")?;
        let names: Vec<CString> = topics.into_iter().map(CString::new).collect::<Result<_, _>>()?;
        topic_ids::describe(self.observer.client(), broker, &names, QUICK_TIMEOUT)
    }

    /// Creates the missing topics of these purposes, and returns once they can be used.
    pub fn create_missing(&self, setup: &KafkaSetup, is_wanted: impl Fn(Purpose) -> bool) -> Result<()> {
        let existing = self.partition_counts()?;
        let missing: Vec<_> = topics::all(setup)
            .into_iter()
            .filter(|(name, purpose)| is_wanted(*purpose) && !existing.contains_key(*name))
            .collect();
        if missing.is_empty() {
            return Ok(());
        }
        let replication = if setup.topics.replication == 0 { -1 } else { setup.topics.replication.into() };
        let settings: Vec<_> = missing.iter().map(|(_, purpose)| topics::settings_to_create(setup, *purpose)).collect();
        let new_topics = missing.iter().zip(&settings).map(|((name, purpose), settings)| {
            let num_partitions = topics::partitions_to_create(setup, *purpose);
            let topic = NewTopic::new(name, num_partitions, TopicReplication::Fixed(replication));
            settings.iter().fold(topic, |topic, (key, value)| topic.set(key, value))
        });
        let new_topics: Vec<NewTopic> = new_topics.collect();
        for result in block_on(self.admin()?.create_topics(&new_topics, &admin_options()))? {
            match result {
                Ok(topic) => tracing::info!(topic, "created"),
                Err((_, RDKafkaErrorCode::TopicAlreadyExists)) => {}
                Err((topic, code)) => {
                    bail!("cannot create topic {topic}: {code}; create it by hand, or allow jobsizer to")
                }
            }
        }
        for _ in 0..100 {
            let existing = self.partition_counts()?;
            if missing.iter().all(|(name, _)| existing.contains_key(*name)) {
                return Ok(());
            }
            std::thread::sleep(Duration::from_millis(100));
        }
        bail!("the topics that were just created are not visible yet")
    }

    pub fn layout(&self, setup: &KafkaSetup) -> Result<Layout> {
        let counts = self.partition_counts()?;
        let count =
            |topic: &String| counts.get(topic).copied().with_context(|| format!("topic {topic} does not exist"));
        let topics = &setup.topics;
        Ok(Layout {
            observations: count(&topics.observations)?,
            updates: count(&topics.updates)?,
            controls: count(&topics.controls)?,
        })
    }

    /// The settings of each topic, in the same order.
    pub(super) fn describe(&self, topics: &[&str]) -> Result<Vec<ConfigResourceResult>> {
        let resources: Vec<_> = topics.iter().map(|topic| ResourceSpecifier::Topic(topic)).collect();
        Ok(block_on(self.admin()?.describe_configs(&resources, &admin_options()))?)
    }

    fn admin(&self) -> Result<AdminClient<Logs>> {
        client::create(&self.kafka, ClientRole::Admin, &[], Logs::new(&self.kafka))
    }
}

fn admin_options() -> AdminOptions {
    AdminOptions::new().request_timeout(Some(REQUEST_TIMEOUT)).operation_timeout(Some(REQUEST_TIMEOUT))
}
