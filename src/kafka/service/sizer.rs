//! Observations to updates. The observation topic is its state: it replays each partition that it
//! is given, and publishes nothing for one until it has caught up.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use anyhow::Result;
use rdkafka::consumer::{CommitMode, Consumer};
use rdkafka::error::KafkaError;
use rdkafka::{Message, Offset, TopicPartitionList};

use super::partitions::{OwnedPartitions, Progress};
use super::shared::Shared;
use crate::engine::Publication;
use crate::engine::facts::Fact;
use crate::engine::settings::EngineSettings;
use crate::kafka::client::REQUEST_TIMEOUT;
use crate::kafka::controls::{self, ControlMessage};
use crate::kafka::member::{self, Change, Member, Start};
use crate::kafka::observations::ObservationWriter;
use crate::kafka::outbox::{Outbox, Outgoing};
use crate::kafka::tail::Tail;
use crate::kafka::topics::Layout;
use crate::kafka::wire::{Body, FiledJob};
use crate::kafka::{checks, headers, partition_of};
use crate::runtime::clock::{self, ClockWatch, Timer};
use crate::runtime::logging::Throttle;
use crate::web::backend::Inbox;

/// Reading and evaluating take turns of this length, so that neither starves the other.
const TURN: Duration = Duration::from_millis(50);
const COMMIT_EVERY: Duration = Duration::from_secs(2);
/// While the brokers are slow, tasks wait in the queue, where they cost nothing more.
const MAX_UNACKNOWLEDGED: usize = 4000;
/// Brokers and producers take a million bytes by default, with what they add themselves.
const MAX_UPDATE_BYTES: usize = 900_000;

pub fn run(shared: &Shared, layout: Layout, settings: &EngineSettings, inbox: &Inbox) -> Result<()> {
    let (setup, pulse) = (&shared.setup, &shared.health.sizer);
    let topic = std::slice::from_ref(&setup.topics.observations);
    let mut sizer = Sizer {
        shared,
        layout,
        observations: member::join(&setup.kafka, &shared.sizer_group(), topic, &[], Start::Replay)?,
        controls: Tail::open_at(&setup.kafka, &setup.topics.controls, 0..layout.controls, Offset::Beginning)?,
        updates: None,
        outbox: Outbox::new(&setup.kafka, shared.stop.clone())?,
        writer: ObservationWriter::new(&setup.topics.observations, layout.observations),
        owned: OwnedPartitions::new(settings, layout),
        throttle: Throttle::default(),
    };
    let mut commits = Timer::every(COMMIT_EVERY);
    let mut passes = Timer::every(settings.publish.interval);
    let mut age_checks = Timer::every(settings.age_check_interval());
    let mut clock_watch = ClockWatch::start();
    pulse.start(&sizer.observations, &sizer.outbox);
    while !shared.stop.is_requested() {
        pulse.beat();
        if clock_watch.was_set_back() {
            tracing::warn!(
                "the clock was set back; replaying, to bring back the tasks and the advice that it made expire"
            );
            member::leave(&sizer.observations);
        }
        member::rejoin_if_left(&sizer.observations, topic)?;
        sizer.read_observations()?;
        let is_informed = sizer.follow_controls()? & sizer.follow_updates()?;
        sizer.act_on_facts()?;
        sizer.report(is_informed);
        inbox.answer(sizer.owned.engine.view());
        if commits.is_due() {
            sizer.commit();
        }
        if !is_informed || shared.is_paused.load(Ordering::Relaxed) {
            continue;
        }
        if let Some(now_s) = shared.expiry_clock_s().filter(|_| age_checks.is_due()) {
            sizer.owned.engine.check_ages(now_s);
        }
        if passes.is_due() {
            sizer.owned.engine.start_pass(clock::now_s());
        }
        sizer.publish()?;
    }
    sizer.commit();
    sizer.outbox.wait_for_acknowledgement()
}

struct Sizer<'a> {
    shared: &'a Shared,
    layout: Layout,
    observations: Arc<Member>,
    controls: Tail,
    /// `None` until the first assignment.
    updates: Option<Tail>,
    outbox: Outbox,
    writer: ObservationWriter<'a>,
    owned: OwnedPartitions,
    throttle: Throttle,
}

impl Sizer<'_> {
    fn read_observations(&mut self) -> Result<()> {
        let start = Instant::now();
        let has_other_work =
            self.updates.as_ref().is_some_and(|updates| !updates.has_caught_up()) || self.can_publish();
        let mut wait = if has_other_work { Duration::from_millis(1) } else { TURN };
        for count in 1.. {
            match self.observations.poll(std::mem::take(&mut wait)) {
                Some(Ok(message)) => self.owned.observe(&message, self.layout, self.shared)?,
                Some(Err(KafkaError::PartitionEOF(partition))) => self.owned.finish_replay(partition),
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
        let setup = &self.shared.setup;
        let partitions = match change {
            Change::Gained(partitions) if !partitions.is_empty() || self.updates.is_none() => partitions,
            Change::Gained(_) => return Ok(()),
            Change::Lost(partitions) => {
                tracing::info!(?partitions, "giving up partitions");
                partitions.into_iter().for_each(|partition| self.owned.give_up(partition));
                return Ok(());
            }
        };
        tracing::info!(?partitions, "replaying partitions");
        self.shared.health.has_caught_up.store(false, Ordering::Relaxed);
        let topic = &setup.topics.observations;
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
            self.owned.start_replay(partition, offset_in(&ends), counted_until);
        }
        // From the start again, because the new tasks' updates were passed over the first time.
        self.updates =
            Some(Tail::open_at(&setup.kafka, &setup.topics.updates, 0..self.layout.updates, Offset::Beginning)?);
        self.commit();
        Ok(())
    }

    fn follow_controls(&mut self) -> Result<bool> {
        let (engine, mut issued) = (&mut self.owned.engine, Vec::new());
        self.controls.poll(Duration::ZERO, |message| {
            match controls::decode(message)? {
                ControlMessage::Issued(control) => issued.push(control),
                ControlMessage::Deleted(key) => {
                    engine.set_controls(std::mem::take(&mut issued));
                    engine.remove_control(&key);
                }
                ControlMessage::Unreadable => self.shared.metrics.unreadable.inc(),
            }
            Ok(())
        })?;
        engine.set_controls(issued);
        Ok(self.controls.has_caught_up())
    }

    fn follow_updates(&mut self) -> Result<bool> {
        let Some(updates) = &mut self.updates else {
            return Ok(false);
        };
        updates.poll(Duration::ZERO, |message| {
            checks::check_update_partitions(message, self.layout.updates)?;

            if let Some(Ok(key)) = message.key_view::<str>() {
                self.owned.engine.read_back(key, message.payload(), headers::number(message));
            }
            Ok(())
        })?;
        Ok(updates.has_caught_up())
    }

    fn can_publish(&self) -> bool {
        self.owned.engine.has_due() && self.outbox.num_unacknowledged() < MAX_UNACKNOWLEDGED
    }

    fn publish(&mut self) -> Result<()> {
        let (start, now_s) = (Instant::now(), self.shared.expiry_clock_s());
        // A replay comes first: until it ends, its tasks get no updates at all.
        let turn = if self.owned.replaying().next().is_some() { TURN / 20 } else { TURN };
        while self.can_publish() && start.elapsed() < turn {
            let Some(Publication { key, update, number }) = self.owned.engine.evaluate_next(now_s) else { continue };
            let headers = headers::new(self.layout.updates, number);
            let mut json = update.map(|update| update.to_json());
            // Kafka would refuse it, and so stop the service at every start.
            if json.take_if(|json| json.len() > MAX_UPDATE_BYTES).is_some() && self.throttle.allows() {
                tracing::warn!(task = %key, "its advice is withdrawn, because the update is over {MAX_UPDATE_BYTES} bytes");
            }
            let outgoing =
                Outgoing::to(&self.shared.setup.topics.updates).key(key.as_str().as_bytes()).headers(headers);
            let partition = Some(partition_of(key.as_str(), self.layout.updates));
            self.outbox.send(Outgoing { payload: json.as_ref().map(String::as_bytes), partition, ..outgoing })?;
        }
        self.act_on_facts()?;
        self.outbox.check()
    }

    fn act_on_facts(&mut self) -> Result<()> {
        for fact in self.shared.metrics.sizing.take_facts(&mut self.owned.engine, clock::now_ms()) {
            // A snapshot without a source is of version 1, whose key is another. Retention removes it.
            if let Fact::SnapshotObsolete { key, snapshot } = fact
                && snapshot.source.is_some()
            {
                let job = FiledJob { task_key: key.as_str(), sample: snapshot };
                self.writer.delete(&self.outbox, &Body::Job(job))?;
            }
        }
        Ok(())
    }

    /// The offsets feed lag monitors, and their metadata tells other replicas whom to ask.
    fn commit(&self) {
        let mut list = TopicPartitionList::new();
        for (partition, progress) in &self.owned.progress {
            let mut element = list.add_partition(&self.shared.setup.topics.observations, *partition);
            element
                .set_offset(Offset::Offset(progress.next_offset.max(progress.counted_until)))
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
        let (metrics, owned) = (&self.shared.metrics, &self.owned);
        metrics.partitions.set(owned.progress.len() as i64);
        metrics.replay_partitions.set(owned.replaying().count() as i64);
        metrics.replay_remaining.set(owned.replaying().map(Progress::offsets_to_replay).sum());
        let is_ready = is_informed && owned.replaying().next().is_none();
        let was_ready = self.shared.health.has_caught_up.swap(is_ready, Ordering::Relaxed);
        if is_ready && !was_ready {
            tracing::info!(partitions = owned.progress.len(), tasks = owned.engine.view().num_tasks(), "caught up");
        }
    }
}
