//! A member of a consumer group, which learns of rebalances between two polls.

use std::sync::Mutex;

use anyhow::Result;
use prometheus::IntGauge;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext, Rebalance};
use rdkafka::{ClientContext, Offset, Statistics};

use super::client::{self, ClientRole, Logs, forward_logs};
use crate::kafka::settings::KafkaConfig;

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
    lag: IntGauge,
    changes: Mutex<Vec<Change>>,
}

/// A regular expression among `topics` never matches one of the topics in `except`.
pub fn join(
    kafka: &KafkaConfig,
    group: &str,
    topics: &[String],
    except: &[&str],
    start: Start,
    lag: IntGauge,
) -> Result<Member> {
    let hidden: Vec<String> = except.iter().map(|topic| format!("^{}$", topic.replace('.', "[.]"))).collect();
    let hidden = hidden.join(",");
    let settings = [
        ("topic.blacklist", hidden.as_str()),
        ("group.id", group),
        ("statistics.interval.ms", "2000"),
        ("auto.commit.interval.ms", "1000"),
        (if start == Start::Resume { "enable.auto.commit" } else { "enable.partition.eof" }, "true"),
    ];
    let context = Membership { logs: Logs::new(kafka), start, lag, changes: Mutex::default() };
    let member: Member = client::create(kafka, ClientRole::Consumer, &settings, context)?;
    member.subscribe(&topics.iter().map(String::as_str).collect::<Vec<_>>())?;
    Ok(member)
}

impl Membership {
    /// A poll that has rebalanced returns no message, so changes can be taken up after it.
    pub fn take_changes(&self) -> Vec<Change> {
        std::mem::take(&mut self.changes.lock().expect("nothing panics under this lock"))
    }
}

impl ClientContext for Membership {
    forward_logs!();

    fn stats(&self, statistics: Statistics) {
        let partitions = statistics.topics.values().flat_map(|topic| topic.partitions.values());
        let lags = partitions
            .filter(|partition| partition.desired && partition.fetch_state != "none" && partition.hi_offset >= 0)
            .map(|partition| {
                let resumed_at = if self.start == Start::Resume { partition.committed_offset } else { 0 };
                let position =
                    [partition.app_offset, resumed_at, partition.lo_offset, 0].into_iter().max().unwrap_or(0);
                (partition.hi_offset - position).max(0)
            });
        self.lag.set(lags.sum());
    }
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
