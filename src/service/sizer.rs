//! Observations to updates. The observation topic is its state: it replays each partition that it
//! is given, and publishes nothing for one until it has caught up.

use std::sync::atomic::Ordering;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use anyhow::Result;
use rdkafka::consumer::{CommitMode, Consumer};
use rdkafka::error::KafkaError;
use rdkafka::message::BorrowedMessage;
use rdkafka::{Message, Offset, TopicPartitionList};

use super::shard::Shard;
use super::tasks::{Publication, Tasks};
use super::{Query, Shared};
use crate::kafka::client::REQUEST_TIMEOUT;
use crate::kafka::member::{self, Change, Member, Start};
use crate::kafka::outbox::{Letter, Outbox};
use crate::kafka::tail::Tail;
use crate::kafka::topics::Layout;
use crate::kafka::{checks, headers, partition_of, wire};
use crate::runtime::clock::{self, Timer};

/// Reading and evaluating take turns of this length, so that neither starves the other.
const TURN: Duration = Duration::from_millis(50);
const COMMIT_EVERY: Duration = Duration::from_secs(2);
/// While the brokers are slow, tasks wait in the queue, where they cost nothing more.
const MAX_UNACKNOWLEDGED: usize = 4000;

pub fn run(shared: &Shared, layout: Layout, query_rx: &Receiver<Query>) -> Result<()> {
    let (config, metrics) = (&shared.config, &shared.metrics);
    let topic = std::slice::from_ref(&config.topics.observations);
    let mut sizer = Sizer {
        shared,
        layout,
        observations: member::join(
            &config.kafka,
            &shared.sizer_group(),
            topic,
            &[],
            Start::Replay,
            metrics.lag.with_label_values(&["sizer"]),
        )?,
        controls: Tail::open_at(&config.kafka, &config.topics.controls, 0..layout.controls, Offset::Beginning)?,
        updates: None,
        outbox: Outbox::new(&config.kafka, shared.stop.clone())?,
        tasks: Tasks::new(config, layout.observations, metrics.clone()),
    };
    let mut commits = Timer::every(COMMIT_EVERY);
    let mut passes = Timer::every(config.publish.interval);
    let mut sweeps = Timer::every((config.publish.ttl / 20).clamp(Duration::from_secs(1), Duration::from_secs(10)));
    while !shared.stop.is_requested() {
        sizer.read_observations()?;
        let is_informed = sizer.follow_controls()? & sizer.follow_updates()?;
        sizer.report(is_informed);
        query_rx.try_iter().for_each(|query| query(&sizer.tasks));
        if commits.is_due() {
            sizer.commit();
        }
        if !is_informed || shared.is_held.load(Ordering::Relaxed) {
            continue;
        }
        if let Some(now_s) = shared.expiry_clock_s().filter(|_| sweeps.is_due()) {
            sizer.tasks.sweep(now_s);
        }
        if passes.is_due() {
            sizer.tasks.start_pass(clock::now_s());
        }
        sizer.publish()?;
    }
    sizer.commit();
    sizer.outbox.wait_for_acknowledgement()
}

struct Sizer<'a> {
    shared: &'a Shared,
    layout: Layout,
    observations: Member,
    controls: Tail,
    /// `None` until the first assignment.
    updates: Option<Tail>,
    outbox: Outbox,
    tasks: Tasks,
}

impl Sizer<'_> {
    fn read_observations(&mut self) -> Result<()> {
        let start = Instant::now();
        let has_other_work =
            self.updates.as_ref().is_some_and(|updates| !updates.has_caught_up()) || self.can_publish();
        let mut wait = if has_other_work { Duration::from_millis(1) } else { TURN };
        for count in 1.. {
            match self.observations.poll(std::mem::take(&mut wait)) {
                Some(Ok(message)) => observe(&mut self.tasks, &message, self.layout, self.shared)?,
                Some(Err(KafkaError::PartitionEOF(partition))) => {
                    self.tasks.shards.entry(partition).and_modify(|shard| shard.replay_until = None);
                }
                Some(Err(error)) => self.observations.context().logs.survive(error)?,
                None => break,
            }
            if count % 512 == 0 && start.elapsed() > TURN {
                break;
            }
        }
        self.observations.context().take_changes().into_iter().try_for_each(|change| self.rebalance(change))
    }

    fn rebalance(&mut self, change: Change) -> Result<()> {
        let config = &self.shared.config;
        let partitions = match change {
            Change::Gained(partitions) if !partitions.is_empty() || self.updates.is_none() => partitions,
            Change::Gained(_) => return Ok(()),
            Change::Lost(partitions) => {
                tracing::info!(?partitions, "giving up partitions");
                partitions.into_iter().for_each(|partition| self.tasks.drop_shard(partition));
                return Ok(());
            }
        };
        tracing::info!(?partitions, "replaying partitions");
        self.shared.metrics.ready.set(0);
        let topic = &config.topics.observations;
        let offsets_at = |offset: Offset| -> Result<TopicPartitionList> {
            let mut list = TopicPartitionList::new();
            partitions.iter().try_for_each(|partition| list.add_partition_offset(topic, *partition, offset))?;
            Ok(list)
        };
        // Neither answer is needed for correctness: the mark at a partition's end also ends a replay.
        let (ends, committed) = match partitions.is_empty() {
            true => (None, None),
            false => (
                self.observations.offsets_for_times(offsets_at(Offset::End)?, REQUEST_TIMEOUT / 5).ok(),
                self.observations.committed_offsets(offsets_at(Offset::Invalid)?, REQUEST_TIMEOUT / 5).ok(),
            ),
        };
        for &partition in &partitions {
            let offset_in = |list: &Option<TopicPartitionList>| {
                list.as_ref()?.find_partition(topic, partition)?.offset().to_raw().filter(|offset| *offset >= 0)
            };
            // Without an answer, take the past as counted: a month's kills counted again would raise an alarm.
            let counted_until = offset_in(if committed.is_some() { &committed } else { &ends }).unwrap_or(0);
            self.tasks.drop_shard(partition);
            self.tasks.shards.insert(partition, Shard::replaying(offset_in(&ends).unwrap_or(i64::MAX), counted_until));
        }
        // From the start again, because the new tasks' updates were passed over the first time.
        self.updates =
            Some(Tail::open_at(&config.kafka, &config.topics.updates, 0..self.layout.updates, Offset::Beginning)?);
        self.commit();
        Ok(())
    }

    fn follow_controls(&mut self) -> Result<bool> {
        let (controls, metrics) = (&mut self.tasks.controls, &self.shared.metrics);
        let num_read = self.controls.poll(Duration::ZERO, |message| {
            metrics.unreadable.inc_by((!controls.follow(message.key(), message.payload())?).into());
            Ok(())
        })?;
        if num_read > 0 {
            self.tasks.enqueue_all();
        }
        Ok(self.controls.has_caught_up())
    }

    fn follow_updates(&mut self) -> Result<bool> {
        let Some(updates) = &mut self.updates else {
            return Ok(false);
        };
        updates.poll(Duration::ZERO, |message| {
            checks::check_update_partitions(message, self.layout.updates)?;

            if let Some(Ok(key)) = message.key_view::<str>() {
                self.tasks.follow(key, message.payload(), headers::number(message));
            }
            Ok(())
        })?;
        Ok(updates.has_caught_up())
    }

    fn can_publish(&self) -> bool {
        self.tasks.has_due() && self.outbox.num_unacknowledged() < MAX_UNACKNOWLEDGED
    }

    fn publish(&mut self) -> Result<()> {
        let (start, now_s) = (Instant::now(), self.shared.expiry_clock_s());
        // A replay comes first: until it ends, its tasks get no updates at all.
        let turn = if self.shared.metrics.replay_partitions.get() > 0 { TURN / 20 } else { TURN };
        while self.can_publish() && start.elapsed() < turn {
            let Some(Publication { key, update, number }) = self.tasks.evaluate_next(now_s) else { continue };
            let headers = headers::new(self.layout.updates, number);
            let json = update.map(|update| update.to_json());
            let letter = Letter::to(&self.shared.config.topics.updates).key(key.as_str().as_bytes()).headers(headers);
            let partition = Some(partition_of(key.as_str(), self.layout.updates));
            self.outbox.send(Letter { payload: json.as_ref().map(String::as_bytes), partition, ..letter })?;
        }
        self.outbox.check()
    }

    /// The offsets feed lag monitors, and their metadata tells other replicas whom to ask.
    fn commit(&self) {
        let mut list = TopicPartitionList::new();
        for (partition, shard) in &self.tasks.shards {
            let mut element = list.add_partition(&self.shared.config.topics.observations, *partition);
            element
                .set_offset(Offset::Offset(shard.next_offset.max(shard.counted_until)))
                .expect("the offset is not negative");
            element.set_metadata(&self.shared.address);
        }
        if list.count() > 0
            && let Err(error) = self.observations.commit(&list, CommitMode::Async)
        {
            tracing::debug!(%error, "cannot commit");
        }
    }

    fn report(&self, is_informed: bool) {
        let (metrics, shards) = (&self.shared.metrics, &self.tasks.shards);
        let replaying = || shards.values().filter_map(|shard| Some((shard.next_offset, shard.replay_until?)));
        metrics.partitions.set(shards.len() as i64);
        metrics.replay_partitions.set(replaying().count() as i64);
        metrics
            .replay_remaining
            .set(replaying().filter(|(_, end)| *end < i64::MAX).map(|(next, end)| (end - next).max(0)).sum());
        let is_ready = is_informed && replaying().next().is_none();
        if is_ready && metrics.ready.get() == 0 {
            tracing::info!(partitions = shards.len(), tasks = metrics.tasks.get(), "caught up");
        }
        metrics.ready.set(is_ready.into());
    }
}

fn observe(tasks: &mut Tasks, message: &BorrowedMessage, layout: Layout, shared: &Shared) -> Result<()> {
    let (partition, offset) = (message.partition(), message.offset());
    let timestamp_ms = || message.timestamp().to_millis().unwrap_or(0);
    let decoded = wire::decode(message, layout.observations)?;
    if !decoded
        .is_some_and(|decoded| tasks.observe(partition, offset, decoded.task_key, decoded.sample, timestamp_ms()))
    {
        shared.metrics.unreadable.inc();
    }
    if let Some(shard) = tasks.shards.get_mut(&partition) {
        shard.next_offset = offset + 1;
        shard.replay_until.take_if(|end| offset + 1 >= *end);
    }
    shared.metrics.observations_read.inc();
    Ok(())
}
