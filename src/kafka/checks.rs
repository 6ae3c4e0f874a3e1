//! Checks that the topics cannot lose or split data.

use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow, bail, ensure};
use rdkafka::{Message, Offset};

use super::cluster::Cluster;
use super::settings::KafkaSetup;
use super::tail::Tail;
use super::topics::Layout;
use super::unfit::Unfit;
use super::{headers, wire};

/// Of the newest observations in each partition. Some are tombstones, which do not say how they were placed.
const NUM_CHECKED: i64 = 32;

impl Cluster {
    /// Fails with [`Unfit`] if a cleanup policy would lose data.
    pub fn check_cleanup(&self, setup: &KafkaSetup) -> Result<()> {
        let topics = &setup.topics;
        let needs =
            [(&topics.observations, Some(setup.least_retention)), (&topics.updates, None), (&topics.controls, None)];
        let described = self.describe(&needs.map(|(topic, _)| topic.as_str()))?;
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
    pub fn check_contents(&self, setup: &KafkaSetup, layout: Layout) -> Result<()> {
        let topics = &setup.topics;
        let mut observations =
            Tail::open_at(&self.kafka, &topics.observations, 0..layout.observations, Offset::OffsetTail(NUM_CHECKED))?;
        let mut updates = Tail::open_at(&self.kafka, &topics.updates, 0..layout.updates, Offset::OffsetTail(1))?;
        observations.catch_up(|message| wire::decode(message, layout.observations).map(drop))?;
        updates.catch_up(|message| check_update_partitions(message, layout.updates))
    }
}

/// Fails with [`Unfit`] if a topic has gone, or its keys have moved, since `layout` was read. `counts` are those of now.
pub fn check_unchanged(counts: &BTreeMap<String, i32>, setup: &KafkaSetup, layout: Layout) -> Result<()> {
    let topics = &setup.topics;
    // What a sizer remembers of a topic is no longer true of one that is created in its place.
    let count = |topic: &String| {
        counts.get(topic).copied().with_context(|| {
            Unfit(format!(
                "topic {topic} has been deleted, or hidden from this user. Start again, and it is created anew"
            ))
        })
    };
    let (observations, updates, _) = (count(&topics.observations)?, count(&topics.updates)?, count(&topics.controls)?);
    ensure!(
        observations == layout.observations,
        Unfit::observation_partitions_changed(&topics.observations, layout.observations, observations)
    );
    ensure!(updates == layout.updates, Unfit::update_partitions_changed(&topics.updates, layout.updates, updates));
    Ok(())
}

pub fn check_update_partitions(message: &impl Message, num_partitions: i32) -> Result<()> {
    match headers::num_partitions(message) {
        Some(old) if old != num_partitions => {
            bail!(Unfit::update_partitions_changed(message.topic(), old, num_partitions))
        }
        _ => Ok(()),
    }
}
