//! A member of a consumer group, which learns of rebalances between two polls.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext, Rebalance};
use rdkafka::{ClientContext, Offset, TopicPartitionList};

use super::client::{self, ClientRole, Logs, forward_logs};
use super::topic_ids::TopicIds;
use crate::kafka::settings::KafkaConfig;

/// Observations are small and compress well: a fetch of a megabyte would hold tens of thousands, and
/// librdkafka spends some hundreds of bytes on each. It wants no fetch limit below the message limit.
const FETCHES_OF_OBSERVATIONS: &[(&str, &str)] =
    &[("fetch.max.bytes", "131072"), ("message.max.bytes", "131072"), ("queued.min.messages", "8000")];

const TIMEOUT: Duration = Duration::from_secs(2);

pub type Member = BaseConsumer<Membership>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Start {
    /// At the group's offsets, which are committed some time after they are stored.
    Resume,
    /// At the beginning of each partition, with a mark when its end is reached.
    Replay,
}

pub enum Change {
    Gained(Vec<i32>),
    Lost(Vec<i32>),
}

/// Where a member that resumes takes up a partition that it was given.
pub enum Resumption {
    At {
        topic: String,
        partition: i32,
        /// `None` if the group has never read it.
        offset: Option<i64>,
        /// Of the topic that the offset is in, if that is known.
        topic_id: Option<String>,
        /// The group's offset is in an earlier topic of this name.
        starts_over: bool,
    },
    /// The group's offsets could not be checked, so the member must join again.
    Unchecked,
}

pub struct Membership {
    pub logs: Logs,
    start: Start,
    changes: Mutex<Vec<Change>>,
    resumptions: Mutex<Vec<Resumption>>,
    topic_ids: Mutex<TopicIds>,
    has_left: AtomicBool,
}

/// A regular expression among `topics` never matches one of the topics in `except`.
pub fn join(kafka: &KafkaConfig, group: &str, topics: &[String], except: &[&str], start: Start) -> Result<Arc<Member>> {
    let hidden: Vec<String> = except.iter().map(|topic| format!("^{}$", topic.replace('.', "[.]"))).collect();
    let hidden = hidden.join(",");
    let mut settings = vec![
        ("topic.blacklist", hidden.as_str()),
        ("group.id", group),
        // An input that is created later, or again, is found this soon.
        ("topic.metadata.refresh.interval.ms", if start == Start::Resume { "10000" } else { "300000" }),
        ("auto.commit.interval.ms", "1000"),
        (if start == Start::Resume { "enable.auto.commit" } else { "enable.partition.eof" }, "true"),
    ];
    if start == Start::Replay {
        settings.extend(FETCHES_OF_OBSERVATIONS);
    }
    let context = Membership {
        logs: Logs::new(kafka),
        start,
        changes: Mutex::default(),
        resumptions: Mutex::default(),
        topic_ids: Mutex::default(),
        has_left: AtomicBool::new(false),
    };
    let member: Member = client::create(kafka, ClientRole::Consumer, &settings, context)?;
    subscribe(&member, topics)?;
    Ok(Arc::new(member))
}

/// Starts to give up every partition, in order to take them up anew. Polls carry that out.
pub fn leave(member: &Member) {
    member.unsubscribe();
    member.context().has_left.store(true, Ordering::Relaxed);
}

/// Joins again once [`leave`] has taken effect. During a rebalance librdkafka puts off leaving, and
/// a new subscription would then cancel it, so that the member kept its partitions as they were.
pub fn rejoin_if_left(member: &Member, topics: &[String]) -> Result<()> {
    let has_left = &member.context().has_left;
    if has_left.load(Ordering::Relaxed) && member.assignment()?.count() == 0 {
        has_left.store(false, Ordering::Relaxed);
        subscribe(member, topics)?;
    }
    Ok(())
}

fn subscribe(member: &Member, topics: &[String]) -> Result<()> {
    Ok(member.subscribe(&topics.iter().map(String::as_str).collect::<Vec<_>>())?)
}

/// The messages that a member has yet to read in its partitions. It asks the brokers, and needs no
/// poll, so another thread can call it.
pub fn lag(member: &Member) -> Result<i64> {
    lag_of(member, member.context().start)
}

pub(super) fn lag_of(member: &BaseConsumer<impl ConsumerContext>, start: Start) -> Result<i64> {
    let positions = member.position()?;
    if positions.count() == 0 {
        return Ok(0);
    }
    let all_at = |offset: Offset| -> Result<TopicPartitionList> {
        let mut list = positions.clone();
        list.set_all_offsets(offset)?;
        Ok(list)
    };
    let ends = member.offsets_for_times(all_at(Offset::End)?, TIMEOUT)?;
    let mut read_until = vec![positions.clone(), member.offsets_for_times(all_at(Offset::Beginning)?, TIMEOUT)?];
    if start == Start::Resume {
        read_until.push(member.committed_offsets(all_at(Offset::Invalid)?, TIMEOUT)?);
    }
    let lags = ends.elements().into_iter().map(|end| {
        let offset_in =
            |list: &TopicPartitionList| list.find_partition(end.topic(), end.partition())?.offset().to_raw();
        let position = read_until.iter().filter_map(offset_in).fold(0, i64::max);
        (end.offset().to_raw().unwrap_or(0) - position).max(0)
    });
    Ok(lags.sum())
}

impl Membership {
    /// A poll that has rebalanced returns no message, so changes can be taken up after it.
    pub fn take_changes(&self) -> Vec<Change> {
        std::mem::take(&mut self.changes.lock().expect("nothing panics under this lock"))
    }

    pub fn take_resumptions(&self) -> Vec<Resumption> {
        std::mem::take(&mut self.resumptions.lock().expect("nothing panics under this lock"))
    }

    /// What the ids in the group's committed offsets are checked against.
    pub fn set_topic_ids(&self, ids: TopicIds) {
        *self.topic_ids.lock().expect("nothing panics under this lock") = ids;
    }

    /// Moves to its beginning each partition whose committed offset is in an earlier topic of its name.
    fn resume(&self, member: &Member, assigned: &TopicPartitionList) -> Vec<Resumption> {
        let Ok(committed) = member.committed_offsets(assigned.clone(), 2 * TIMEOUT) else {
            return vec![Resumption::Unchecked];
        };
        let ids = self.topic_ids.lock().expect("nothing panics under this lock");
        let mut resumptions = Vec::new();
        for mut element in assigned.elements() {
            let (topic, partition) = (element.topic().to_owned(), element.partition());
            let Some(commit) = committed.find_partition(&topic, partition).filter(|commit| commit.error().is_ok())
            else {
                return vec![Resumption::Unchecked];
            };
            let committed_id = Some(commit.metadata().to_owned()).filter(|id| !id.is_empty());
            let topic_id = ids.get(&topic).cloned().or(committed_id.clone());
            let starts_over = committed_id.is_some() && committed_id != topic_id;
            let mut offset = commit.offset().to_raw().filter(|offset| *offset >= 0);
            if starts_over {
                element.set_offset(Offset::Beginning).expect("the beginning is a valid offset");
                offset = Some(0);
            }
            resumptions.push(Resumption::At { topic, partition, offset, topic_id, starts_over });
        }
        resumptions
    }
}

impl ClientContext for Membership {
    forward_logs!();
}

impl ConsumerContext for Membership {
    fn pre_rebalance(&self, member: &Member, rebalance: &Rebalance<'_>) {
        let numbers =
            |list: &rdkafka::TopicPartitionList| list.elements().iter().map(|element| element.partition()).collect();
        let change = match rebalance {
            Rebalance::Assign(list) => {
                for mut element in list.elements().into_iter().filter(|_| self.start == Start::Replay) {
                    element.set_offset(Offset::Beginning).expect("the beginning is a valid offset");
                }
                if self.start == Start::Resume && list.count() > 0 {
                    let resumptions = self.resume(member, list);
                    self.resumptions.lock().expect("nothing panics under this lock").extend(resumptions);
                }
                Change::Gained(numbers(list))
            }
            Rebalance::Revoke(list) => Change::Lost(numbers(list)),
            Rebalance::Error(_) => return,
        };
        self.changes.lock().expect("nothing panics under this lock").push(change);
    }
}

#[cfg(test)]
mod tests {
    use std::time::Instant;

    use rdkafka::mocking::MockCluster;

    use super::*;

    #[test]
    fn a_member_that_leaves_during_a_rebalance_still_takes_its_partitions_up_anew() {
        let (cluster, topics) = (MockCluster::new(1).unwrap(), ["first".to_owned(), "second".to_owned()]);
        topics.iter().for_each(|topic| cluster.create_topic(topic, 1, 1).unwrap());
        let mut kafka = KafkaConfig { brokers: cluster.bootstrap_servers(), ..KafkaConfig::default() };
        // The embedded broker makes a rebalance last nearly a whole session.
        kafka.properties.0.insert("session.timeout.ms".into(), "5000".into());
        let member = join(&kafka, "group", &topics[..1], &[], Start::Resume).unwrap();
        let wait_until_first_is_taken_up = || {
            let is_first = |it: &Resumption| matches!(it, Resumption::At { topic, .. } if topic == "first");
            let start = Instant::now();
            while !member.context().take_resumptions().iter().any(is_first) {
                assert!(start.elapsed() < Duration::from_secs(60), "the partition is never taken up");
                rejoin_if_left(&member, &topics).unwrap();
                member.poll(Duration::from_millis(20));
            }
        };
        wait_until_first_is_taken_up();
        subscribe(&member, &topics).unwrap();
        leave(&member);
        wait_until_first_is_taken_up();
    }
}
