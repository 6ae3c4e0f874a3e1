//! A member of a consumer group, which learns of rebalances between two polls.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext, Rebalance};
use rdkafka::{ClientContext, Offset, TopicPartitionList};

use super::client::{self, ClientRole, Logs, forward_logs};
use crate::kafka::settings::KafkaConfig;

/// Observations are small and compress well: a fetch of a megabyte would hold tens of thousands, and
/// librdkafka spends some hundreds of bytes on each. It wants no fetch limit below the message limit.
const FETCHES_OF_OBSERVATIONS: &[(&str, &str)] =
    &[("fetch.max.bytes", "131072"), ("message.max.bytes", "131072"), ("queued.min.messages", "8000")];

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

pub struct Membership {
    pub logs: Logs,
    start: Start,
    changes: Mutex<Vec<Change>>,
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
    let context = Membership { logs: Logs::new(kafka), start, changes: Mutex::default() };
    let member: Member = client::create(kafka, ClientRole::Consumer, &settings, context)?;
    subscribe(&member, topics)?;
    Ok(Arc::new(member))
}

pub fn subscribe(member: &Member, topics: &[String]) -> Result<()> {
    Ok(member.subscribe(&topics.iter().map(String::as_str).collect::<Vec<_>>())?)
}

/// The messages that a member has yet to read in its partitions. It asks the brokers, and needs no
/// poll, so another thread can call it.
pub fn lag(member: &Member) -> Result<i64> {
    const TIMEOUT: Duration = Duration::from_secs(2);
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
    if member.context().start == Start::Resume {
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
}

impl ClientContext for Membership {
    forward_logs!();
}

impl ConsumerContext for Membership {
    fn pre_rebalance(&self, _: &Member, rebalance: &Rebalance<'_>) {
        let numbers =
            |list: &rdkafka::TopicPartitionList| list.elements().iter().map(|element| element.partition()).collect();
        let change = match rebalance {
            Rebalance::Assign(list) => {
                for mut element in list.elements().into_iter().filter(|_| self.start == Start::Replay) {
                    element.set_offset(Offset::Beginning).expect("the beginning is a valid offset");
                }
                Change::Gained(numbers(list))
            }
            Rebalance::Revoke(list) => Change::Lost(numbers(list)),
            Rebalance::Error(_) => return,
        };
        self.changes.lock().expect("nothing panics under this lock").push(change);
    }
}
