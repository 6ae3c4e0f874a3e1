//! How far the router has read its input, and what left the input before it got there.
//!
//! Each committed offset carries the id of its topic, so that it is never applied to another topic
//! of the same name.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::Result;
use rdkafka::consumer::{CommitMode, Consumer};
use rdkafka::message::BorrowedMessage;
use rdkafka::{Message, Offset, TopicPartitionList};

use super::shared::Shared;
use crate::kafka::member::{self, Member, Resumption, Start};
use crate::runtime::clock::Timer;

/// While nothing comes, the brokers are asked this often whether unread records have gone.
const IDLE_CHECK_EVERY: Duration = Duration::from_secs(5);
const TIMEOUT: Duration = Duration::from_secs(2);

pub struct Input<'a> {
    shared: &'a Shared,
    pub member: Arc<Member>,
    /// Messages come in runs from one partition, which is kept last.
    partitions: Vec<Partition>,
    has_read_since_checkpoint: bool,
    must_rejoin: bool,
    idle_checks: Timer,
}

struct Partition {
    topic: String,
    number: i32,
    topic_id: Option<String>,
    /// `None` until the group has read its first record.
    next_offset: Option<i64>,
    is_unstored: bool,
    /// Offsets that did not come. Most are markers of transactions, or were compacted away.
    gaps: Vec<Range<i64>>,
}

impl Partition {
    /// `offsets` have come, or need not.
    fn advance(&mut self, offsets: Range<i64>) {
        self.gaps.extend(self.next_offset.map(|expected| expected..offsets.start).filter(|gap| !gap.is_empty()));
        (self.next_offset, self.is_unstored) = (Some(offsets.end), true);
    }

    fn skip_to(&mut self, offset: i64) {
        if self.next_offset.is_some_and(|next| next < offset) {
            self.advance(offset..offset);
        }
    }

    fn offset_in(&self, list: &TopicPartitionList) -> Option<i64> {
        list.find_partition(&self.topic, self.number)?.offset().to_raw().filter(|offset| *offset >= 0)
    }

    fn to_commit(&self, offset: i64) -> Result<TopicPartitionList> {
        let mut list = TopicPartitionList::new();
        let mut element = list.add_partition(&self.topic, self.number);
        element.set_offset(Offset::Offset(offset))?;
        if let Some(id) = &self.topic_id {
            element.set_metadata(id);
        }
        Ok(list)
    }
}

impl<'a> Input<'a> {
    pub fn join(shared: &'a Shared) -> Result<Self> {
        let (kafka, topics) = (&shared.setup.kafka, &shared.setup.topics);
        // Reading its own rejects, the router would reject them again without end.
        let member =
            member::join(kafka, &format!("{}.router", kafka.group), &topics.inputs, &topics.own(), Start::Resume)?;
        member.context().set_topic_ids(shared.topic_ids());
        let idle_checks = Timer::every(IDLE_CHECK_EVERY);
        Ok(Self {
            shared,
            member,
            partitions: Vec::new(),
            has_read_since_checkpoint: false,
            must_rejoin: false,
            idle_checks,
        })
    }

    /// To be called after each poll that gave no message, since it may have rebalanced.
    pub fn take_up_partitions(&mut self) -> Result<()> {
        self.member.context().take_changes();
        for resumption in self.member.context().take_resumptions() {
            let Resumption::At { topic, partition: number, offset, topic_id, starts_over } = resumption else {
                self.must_rejoin = true;
                continue;
            };
            self.partitions.retain(|old| (old.number, &old.topic) != (number, &topic));
            let partition =
                Partition { topic, number, topic_id, next_offset: offset, is_unstored: false, gaps: Vec::new() };
            // librdkafka commits no stored offset that is below the committed one.
            if starts_over && let Err(error) = self.member.commit(&partition.to_commit(0)?, CommitMode::Async) {
                tracing::debug!(%error, "cannot commit");
            }
            self.partitions.push(partition);
        }
        Ok(())
    }

    /// The message has been routed.
    pub fn note(&mut self, message: &BorrowedMessage) {
        self.has_read_since_checkpoint = true;
        let is_its_own =
            |partition: &Partition| partition.number == message.partition() && partition.topic == message.topic();
        let Some(index) = self.partitions.iter().rposition(is_its_own) else { return };
        let last = self.partitions.len() - 1;
        self.partitions[index].advance(message.offset()..message.offset() + 1);
        if index != last {
            self.partitions.swap(index, last);
        }
    }

    /// Kafka must have acknowledged all that was written for the messages so far. A crash at any point
    /// then repeats records, which changes nothing, and never skips one.
    pub fn store_offsets(&mut self) -> Result<()> {
        for partition in self.partitions.iter_mut().filter(|partition| partition.is_unstored) {
            partition.is_unstored = false;
            let Some(offset) = partition.next_offset else { continue };
            if let Err(error) = self.member.store_offsets(&partition.to_commit(offset)?) {
                let (topic, partition) = (&partition.topic, partition.number);
                tracing::debug!(topic, partition, %error, "the partition has moved; its new owner repeats these records");
            }
        }
        Ok(())
    }

    /// Counts the records that were deleted unread. Gaps wait for the next call if the brokers do not answer.
    pub fn count_losses(&mut self) -> Result<()> {
        let positions = self.member.position()?;
        self.partitions.retain(|partition| positions.find_partition(&partition.topic, partition.number).is_some());
        // Only an idle consumer is sure not to hold records that the brokers have since deleted.
        let is_idle = !std::mem::take(&mut self.has_read_since_checkpoint) && self.idle_checks.is_due();
        if self.partitions.iter().all(|partition| partition.gaps.is_empty() && !is_idle) {
            return Ok(());
        }
        if is_idle {
            self.mend_commits(&positions)?;
        }
        let mut wanted = positions.clone();
        wanted.set_all_offsets(Offset::Beginning)?;
        let Ok(beginnings) = self.member.offsets_for_times(wanted, TIMEOUT) else { return Ok(()) };
        for partition in &mut self.partitions {
            let Some(first_kept) = partition.offset_in(&beginnings) else { continue };
            if is_idle {
                // The consumer's position is also past the markers of transactions.
                partition.skip_to(first_kept.max(partition.offset_in(&positions).unwrap_or(0)));
            }
            let num_lost: i64 = partition.gaps.drain(..).map(|gap| (gap.end.min(first_kept) - gap.start).max(0)).sum();
            if num_lost > 0 {
                let (topic, partition) = (&partition.topic, partition.number);
                tracing::warn!(
                    topic,
                    partition,
                    num_lost,
                    "gap: records left the input before they were read; send them again"
                );
                self.shared.metrics.input_lost.inc_by(num_lost as u64);
            }
        }
        Ok(())
    }

    /// librdkafka sends a stored offset only until it believes that the group has it. While records come, the next
    /// commit makes up for one that a rebalance or a broker's failure has lost. An idle input has no next commit.
    fn mend_commits(&mut self, assigned: &TopicPartitionList) -> Result<()> {
        self.must_rejoin |= self.partitions.len() < assigned.count();
        let Ok(committed) = self.member.committed_offsets(assigned.clone(), TIMEOUT) else { return Ok(()) };
        for partition in self.partitions.iter().filter(|partition| !partition.is_unstored) {
            if let Some(offset) = partition.next_offset.filter(|next| partition.offset_in(&committed) < Some(*next))
                && let Err(error) = self.member.commit(&partition.to_commit(offset)?, CommitMode::Async)
            {
                tracing::debug!(%error, "cannot commit");
            }
        }
        Ok(())
    }

    /// The old position would skip the first records of a topic that was made in another's place.
    pub fn rejoin_if_replaced(&mut self) -> Result<()> {
        let ids = self.shared.topic_ids();
        for partition in &mut self.partitions {
            if let Some(id) = ids.get(&partition.topic) {
                self.must_rejoin |= partition.topic_id.get_or_insert_with(|| id.clone()) != id;
            }
        }
        self.member.context().set_topic_ids(ids);
        let was_deleted = self.shared.health.has_lost_input.swap(false, Ordering::Relaxed);
        if std::mem::take(&mut self.must_rejoin) || was_deleted {
            self.partitions.clear();
            member::leave(&self.member);
        }
        member::rejoin_if_left(&self.member, &self.shared.setup.topics.inputs)
    }
}
