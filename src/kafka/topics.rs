//! Creates the topics that are missing, and checks that the others cannot lose or split data.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, ResourceSpecifier, TopicReplication};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::RDKafkaErrorCode;
use rdkafka::message::Headers;
use rdkafka::{Message, Offset};

use super::client::{self, Kind, Logs, REQUEST_TIMEOUT};
use super::tail::Tail;
use super::wire;
use crate::config::{Config, KafkaConfig, WindowConfig};

/// On every update: the partition count under which its key was placed.
pub const PARTITIONS_HEADER: &str = "jobsizer-partitions";
const DAY: Duration = Duration::from_secs(86_400);

/// A fault that waiting will not cure. The message holds the remedy.
#[derive(Debug)]
pub struct Unfit(pub String);

impl std::fmt::Display for Unfit {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

/// The partition counts of the topics whose keys must stay where they are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    pub observations: i32,
    pub updates: i32,
    pub controls: i32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Input,
    Observations,
    Updates,
    Controls,
    Rejects,
}

pub fn all(config: &Config) -> Vec<(&str, Purpose)> {
    let topics = &config.topics;
    // An input that starts with ^ is a regular expression.
    let inputs = topics.inputs.iter().filter(|name| !name.starts_with('^')).map(|name| (name, Purpose::Input));
    let own = [
        (&topics.observations, Purpose::Observations),
        (&topics.updates, Purpose::Updates),
        (&topics.controls, Purpose::Controls),
        (&topics.rejects, Purpose::Rejects),
    ];
    inputs.chain(own).map(|(name, purpose)| (name.as_str(), purpose)).collect()
}

pub fn partitions_to_create(config: &Config, purpose: Purpose) -> i32 {
    if matches!(purpose, Purpose::Controls | Purpose::Rejects) { 1 } else { config.topics.partitions.into() }
}

pub fn count_partitions(kafka: &KafkaConfig, topic: &str) -> Result<i32> {
    let found = Cluster::connect(kafka)?.partition_counts()?.remove(topic);
    found.with_context(|| format!("topic {topic} is not at {}: `jobsizer run` creates it", kafka.brokers))
}

pub struct Cluster {
    kafka: KafkaConfig,
    /// Unlike an admin client, a consumer can be polled for the reason why a connection failed.
    observer: BaseConsumer<Logs>,
}

impl Cluster {
    pub fn connect(kafka: &KafkaConfig) -> Result<Self> {
        Ok(Self { kafka: kafka.clone(), observer: client::create(kafka, Kind::Admin, &[], Logs::new(kafka))? })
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

    /// Creates the missing topics of these purposes, and returns once they can be used.
    pub fn create_missing(&self, config: &Config, is_wanted: impl Fn(Purpose) -> bool) -> Result<()> {
        let existing = self.partition_counts()?;
        let missing: Vec<_> = all(config)
            .into_iter()
            .filter(|(name, purpose)| is_wanted(*purpose) && !existing.contains_key(*name))
            .collect();
        if missing.is_empty() {
            return Ok(());
        }
        let retention_ms = (least_retention(config) + 4 * DAY).as_millis().to_string();
        let replication = if config.topics.replication == 0 { -1 } else { config.topics.replication.into() };
        let new_topics: Vec<NewTopic> = (missing.iter())
            .map(|(name, purpose)| {
                let topic =
                    NewTopic::new(name, partitions_to_create(config, *purpose), TopicReplication::Fixed(replication));
                // The active segment is never compacted, so it must not stay active for long.
                let compacted = [("segment.ms", "21600000"), ("retention.bytes", "-1")];
                let config = match purpose {
                    Purpose::Input | Purpose::Rejects => vec![("cleanup.policy", "delete")],
                    Purpose::Observations => {
                        [[("cleanup.policy", "compact,delete"), ("retention.ms", &retention_ms)], compacted].concat()
                    }
                    Purpose::Updates | Purpose::Controls => [&[("cleanup.policy", "compact")][..], &compacted].concat(),
                };
                NewTopic { config, ..topic }
            })
            .collect();
        for result in block_on(self.admin()?.create_topics(&new_topics, &admin_options()))?? {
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

    pub fn layout(&self, config: &Config) -> Result<Layout> {
        let counts = self.partition_counts()?;
        let count =
            |topic: &String| counts.get(topic).copied().with_context(|| format!("topic {topic} does not exist"));
        let topics = &config.topics;
        Ok(Layout {
            observations: count(&topics.observations)?,
            updates: count(&topics.updates)?,
            controls: count(&topics.controls)?,
        })
    }

    /// Fails with [`Unfit`] if a topic has gone, or its keys have moved, since `layout` was read.
    pub fn check_unchanged(&self, config: &Config, layout: Layout) -> Result<()> {
        let (counts, topics) = (self.partition_counts()?, &config.topics);
        // What a sizer remembers of a topic is no longer true of one that is created in its place.
        let count = |topic: &String| {
            counts.get(topic).copied().with_context(|| {
                Unfit(format!(
                    "topic {topic} has been deleted, or hidden from this user. Start again, and it is created anew"
                ))
            })
        };
        let (observations, updates, _) =
            (count(&topics.observations)?, count(&topics.updates)?, count(&topics.controls)?);
        ensure!(
            observations == layout.observations,
            wire::changed_partition_count(&topics.observations, layout.observations, observations)
        );
        ensure!(updates == layout.updates, changed_update_partitions(&topics.updates, layout.updates, updates));
        Ok(())
    }

    /// Fails with [`Unfit`] if a cleanup policy would lose data.
    pub fn check_cleanup(&self, config: &Config) -> Result<()> {
        let topics = &config.topics;
        let needs =
            [(&topics.observations, Some(least_retention(config))), (&topics.updates, None), (&topics.controls, None)];
        let resources = needs.map(|(topic, _)| ResourceSpecifier::Topic(topic));
        let described = block_on(self.admin()?.describe_configs(&resources, &admin_options()))??;
        for ((topic, needed), settings) in needs.into_iter().zip(described) {
            let settings = settings.map_err(|code| anyhow!("cannot describe topic {topic}: {code}"))?;
            let setting = |name: &str| settings.get(name).and_then(|entry| entry.value.as_deref());
            let Some(policy) = setting("cleanup.policy") else {
                tracing::warn!(topic, "cannot check the cleanup policy: allow DescribeConfigs on the topic");
                continue;
            };
            let limit = |name: &str| setting(name).and_then(|value| value.parse::<u128>().ok());
            let is_kept = limit("retention.bytes").is_none()
                && limit("retention.ms")
                    .is_none_or(|kept_ms| needed.is_some_and(|needed| kept_ms >= needed.as_millis()));
            if !policy.contains("compact") || (policy.contains("delete") && !is_kept) {
                let remedy = needed.map_or("cleanup.policy=compact".into(), |needed| {
                    format!("cleanup.policy=[compact,delete],retention.bytes=-1,retention.ms={}", needed.as_millis())
                });
                let [ms, bytes] = ["retention.ms", "retention.bytes"].map(|name| setting(name).unwrap_or("unknown"));
                let brokers = &self.kafka.brokers;
                bail!(Unfit(format!(
                    "topic {topic} has cleanup.policy={policy}, retention.ms={ms} and retention.bytes={bytes}, \
                     and must be compacted and lose nothing that is still needed. \
                     Run: kafka-configs.sh --bootstrap-server {brokers} --alter --entity-type topics --entity-name {topic} --add-config '{remedy}'"
                )));
            }
        }
        Ok(())
    }

    /// Fails with [`Unfit`] if the topics were written under other partition counts. This runs
    /// before anything is written, so that a mistake damages nothing.
    pub fn check_contents(&self, config: &Config, layout: Layout) -> Result<()> {
        let topics = &config.topics;
        let mut observations =
            Tail::open_at(&self.kafka, &topics.observations, 0..layout.observations, Offset::OffsetTail(1))?;
        let mut updates = Tail::open_at(&self.kafka, &topics.updates, 0..layout.updates, Offset::OffsetTail(1))?;
        observations.catch_up(|message| wire::decode(message, layout.observations).map(drop))?;
        updates.catch_up(|message| check_update_partitions(message, layout.updates))
    }

    fn admin(&self) -> Result<AdminClient<Logs>> {
        client::create(&self.kafka, Kind::Admin, &[], Logs::new(&self.kafka))
    }
}

pub fn header<'m>(message: &'m impl Message, name: &str) -> Option<&'m [u8]> {
    message.headers()?.iter().find(|header| header.key == name)?.value
}

pub fn check_update_partitions(message: &impl Message, num_partitions: i32) -> Result<()> {
    let written_under =
        header(message, PARTITIONS_HEADER).and_then(|text| str::from_utf8(text).ok()?.parse::<i32>().ok());
    match written_under {
        Some(old) if old != num_partitions => bail!(changed_update_partitions(message.topic(), old, num_partitions)),
        _ => Ok(()),
    }
}

fn changed_update_partitions(topic: &str, old: i32, new: i32) -> Unfit {
    Unfit(format!(
        "topic {topic} has {new} partitions and was written with {old}, so agents could read a task's advice out of order. \
         Delete the topic, or name a new one in topics.updates: the sizers fill it again"
    ))
}

/// A task's window reaches back from its own clock, which may be as old as its advice.
fn least_retention(config: &Config) -> Duration {
    config.window.max_age.unwrap_or(WindowConfig::SERVICE_MAX_AGE).min(36_500 * DAY) + config.publish.ttl
}

fn admin_options() -> AdminOptions {
    AdminOptions::new().request_timeout(Some(REQUEST_TIMEOUT)).operation_timeout(Some(REQUEST_TIMEOUT))
}

fn block_on<T>(future: impl Future<Output = T>) -> Result<T> {
    Ok(tokio::runtime::Builder::new_current_thread().build()?.block_on(future))
}
