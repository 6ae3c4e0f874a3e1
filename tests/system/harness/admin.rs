//! What a cluster's administrator does to topics.

use std::collections::BTreeMap;

use pollster::block_on;
use rdkafka::admin::{
    AdminClient, AdminOptions, AlterConfig, ConfigSource, NewPartitions, NewTopic, ResourceSpecifier, TopicReplication,
};
use rdkafka::client::DefaultClientContext;
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use rdkafka::{Message, Offset, TopicPartitionList};

use super::cluster::{REQUEST_TIMEOUT, count_partitions};
use super::{Cluster, DEADLINE, eventually, wait_until};

impl Cluster {
    /// With one partition, on the given nodes.
    pub fn create_topic(&self, topic: &str, nodes: &[i32], settings: &[(&str, &str)]) {
        let assignment = [nodes];
        let new =
            NewTopic { config: settings.to_vec(), ..NewTopic::new(topic, 1, TopicReplication::Variable(&assignment)) };
        block_on(self.admin().create_topics([&new], &options())).unwrap().remove(0).unwrap();
        self.wait_for_partitions(topic, 1);
    }

    pub fn delete_topic(&self, topic: &str) {
        block_on(self.admin().delete_topics(&[topic], &options())).unwrap().remove(0).unwrap();
        wait_until("the topic to go", || !self.has_topic(topic));
    }

    pub fn has_topic(&self, topic: &str) -> bool {
        let metadata = self.admin().inner().fetch_metadata(None, DEADLINE).unwrap();
        metadata.topics().iter().any(|found| found.name() == topic)
    }

    pub fn set_partitions(&self, topic: &str, count: usize) {
        let wanted = NewPartitions::new(topic, count);
        block_on(self.admin().create_partitions([&wanted], &options())).unwrap().remove(0).unwrap();
        self.wait_for_partitions(topic, count);
    }

    /// Changes some of a topic's settings, and keeps the others.
    pub fn configure(&self, topic: &str, changes: &[(&str, &str)]) {
        let (admin, resource) = (self.admin(), ResourceSpecifier::Topic(topic));
        let options = options().request_timeout(Some(REQUEST_TIMEOUT));
        eventually(&format!("new settings of {topic}"), || {
            let described = block_on(admin.describe_configs([&resource], &options))?.remove(0)?.entries;
            let own = described.iter().filter(|entry| entry.source == ConfigSource::DynamicTopic);
            let old: BTreeMap<_, _> = own.filter_map(|entry| Some((&*entry.name, entry.value.as_deref()?))).collect();
            anyhow::ensure!(!old.is_empty(), "the topic has no settings");
            if changes.iter().all(|(name, value)| old.get(name) == Some(value)) {
                return Ok(());
            }
            let entries = old.into_iter().chain(changes.iter().copied()).collect();
            let answer = block_on(admin.alter_configs([&AlterConfig { specifier: resource, entries }], &options));
            anyhow::bail!("asked for, with the answer {answer:?}")
        });
    }

    /// Returns once compaction has removed more messages from the topic. Only closed segments are
    /// compacted, and only a write closes one, so `write` is called meanwhile.
    pub fn compact(&self, topic: &str, mut write: impl FnMut()) {
        let num_removed = || {
            let messages = self.read(topic);
            let ends: BTreeMap<_, _> = messages.iter().map(|last| (last.partition(), last.offset() + 1)).collect();
            ends.values().sum::<i64>() - messages.len() as i64
        };
        let before = num_removed();
        self.configure(topic, &[("segment.ms", "500"), ("min.cleanable.dirty.ratio", "0.0")]);
        wait_until("compaction", || {
            write();
            num_removed() > before
        });
        self.configure(topic, &[("segment.ms", "21600000"), ("min.cleanable.dirty.ratio", "0.5")]);
    }

    /// The sum of a group's committed offsets in a topic.
    pub fn committed(&self, group: &str, topic: &str) -> i64 {
        let consumer: BaseConsumer = self.settings().set("group.id", group).create().unwrap();
        let mut list = TopicPartitionList::new();
        list.add_partition_range(topic, 0, count_partitions(&consumer, topic) - 1);
        let committed = eventually("committed offsets", || consumer.committed_offsets(list.clone(), REQUEST_TIMEOUT));
        committed.elements().iter().map(|element| element.offset().to_raw().unwrap().max(0)).sum()
    }

    /// The group must have no member.
    pub fn commit(&self, group: &str, topic: &str, partition: i32, offset: i64, metadata: &str) {
        let consumer: BaseConsumer = self.settings().set("group.id", group).create().unwrap();
        let mut list = TopicPartitionList::new();
        let mut element = list.add_partition(topic, partition);
        element.set_offset(Offset::Offset(offset)).unwrap();
        element.set_metadata(metadata);
        eventually("the commit", || consumer.commit(&list, CommitMode::Sync));
    }

    pub fn commit_to_the_end(&self, group: &str, topic: &str) {
        let ends: BTreeMap<_, _> = self.read(topic).iter().map(|last| (last.partition(), last.offset() + 1)).collect();
        ends.into_iter().for_each(|(partition, end)| self.commit(group, topic, partition, end, ""));
    }

    /// As retention does, in partition 0.
    pub fn delete_records_before(&self, topic: &str, offset: i64) {
        let mut list = TopicPartitionList::new();
        list.add_partition_offset(topic, 0, Offset::Offset(offset)).unwrap();
        block_on(self.admin().delete_records(&list, &options())).unwrap().elements()[0].error().unwrap();
    }

    /// Each message in a transaction of its own, whose marker takes the next offset.
    pub fn send_in_transactions(&self, topic: &str, messages: &[impl ToString]) {
        let producer: BaseProducer = self.settings().set("transactional.id", topic).create().unwrap();
        producer.init_transactions(DEADLINE).unwrap();
        for message in messages.iter().map(ToString::to_string) {
            producer.begin_transaction().unwrap();
            producer.send(BaseRecord::<(), _>::to(topic).payload(&message)).unwrap();
            producer.commit_transaction(DEADLINE).unwrap();
        }
    }

    fn wait_for_partitions(&self, topic: &str, count: usize) {
        let consumer: BaseConsumer = self.settings().create().unwrap();
        wait_until("the new partitions", || count_partitions(&consumer, topic) == count as i32);
    }

    fn admin(&self) -> AdminClient<DefaultClientContext> {
        self.settings().create().unwrap()
    }
}

fn options() -> AdminOptions {
    AdminOptions::new().request_timeout(Some(DEADLINE))
}
