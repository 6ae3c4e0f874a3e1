//! Job records to observations on their task's partition. It keeps no state that matters.

use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::Result;
use rdkafka::consumer::Consumer;
use rdkafka::message::BorrowedMessage;
use rdkafka::{Message, Offset, TopicPartitionList};

use super::rejects::Rejects;
use super::shared::Shared;
use crate::kafka::member::{self, Member, Start};
use crate::kafka::observations::ObservationWriter;
use crate::kafka::outbox::Outbox;
use crate::kafka::topics::Layout;
use crate::kafka::wire::{Body, FiledJob};
use crate::model::kin::is_kin;
use crate::records::reason::Unused;
use crate::records::{Observation, Reader};
use crate::runtime::clock::{self, Timer};
use crate::window::kin_batch::KinBatch;
use crate::window::watermark::{Tick, TickArrival, Watermarks};

const CHECKPOINT_EVERY: Duration = Duration::from_secs(1);
const POLL_WAIT: Duration = Duration::from_millis(100);
/// An observation takes its record's Kafka timestamp, for the latency metric. Retention counts
/// from that timestamp too, so it may not be much older than the observation.
const MAX_BACKDATING_MS: i64 = 3_600_000;

pub fn run(shared: &Shared, layout: Layout, reader: &Reader) -> Result<()> {
    let (setup, topics, pulse) = (&shared.setup, &shared.setup.topics, &shared.health.router);
    let group = format!("{}.router", setup.kafka.group);
    let input = member::join(
        &setup.kafka,
        &group,
        &topics.inputs,
        // Reading its own rejects, the router would reject them again without end.
        &topics.own(),
        Start::Resume,
    )?;
    let mut router = Router {
        shared,
        layout,
        reader,
        outbox: Outbox::new(&setup.kafka, shared.stop.clone())?,
        writer: ObservationWriter::new(&topics.observations, layout.observations),
        kin: KinBatch::default(),
        announced: Watermarks::default(),
        rejects: Rejects::new(shared),
    };
    let mut progress = Progress::default();
    let mut checkpoints = Timer::every(CHECKPOINT_EVERY);
    pulse.start(&input, &router.outbox);
    while !shared.stop.is_requested() {
        match input.poll(POLL_WAIT) {
            Some(Ok(message)) => {
                router.route(&message)?;
                progress.note(&message);
            }
            Some(Err(error)) => input.context().logs.survive(error)?,
            None => router.write_kin()?,
        }
        if checkpoints.is_due() {
            router.write_kin()?;
            progress.checkpoint(&input, &router.outbox)?;
            input.context().take_changes();
            // The old position would skip the first records of a topic that is created in its place.
            if shared.health.has_lost_input.swap(false, Ordering::Relaxed) {
                input.unsubscribe();
                member::subscribe(&input, &topics.inputs)?;
            }
            checkpoints.restart();
            pulse.beat();
        }
    }
    router.write_kin()?;
    progress.checkpoint(&input, &router.outbox)?;
    router.rejects.finish();
    Ok(())
}

/// The last offset routed in each input partition since the last checkpoint.
#[derive(Default)]
struct Progress(Vec<(String, i32, i64)>);

impl Progress {
    fn note(&mut self, message: &BorrowedMessage) {
        // Messages come in runs from one partition, which is therefore the last entry.
        let found = self
            .0
            .iter()
            .rposition(|(topic, partition, _)| *partition == message.partition() && topic == message.topic());
        let (topic, partition, _) = found
            .map_or_else(|| (message.topic().to_owned(), message.partition(), 0), |index| self.0.swap_remove(index));
        self.0.push((topic, partition, message.offset()));
    }

    /// An offset is stored only after Kafka has acknowledged everything before it. A crash at any
    /// point therefore repeats records, which changes nothing, and never skips one.
    fn checkpoint(&mut self, input: &Member, outbox: &Outbox) -> Result<()> {
        outbox.wait_for_acknowledgement()?;
        for (topic, partition, offset) in self.0.drain(..) {
            let mut list = TopicPartitionList::new();
            list.add_partition_offset(&topic, partition, Offset::Offset(offset + 1))?;
            if let Err(error) = input.store_offsets(&list) {
                tracing::debug!(topic, partition, %error, "the partition has moved; its new owner repeats these records");
            }
        }
        Ok(())
    }
}

struct Router<'a> {
    shared: &'a Shared,
    layout: Layout,
    reader: &'a Reader,
    outbox: Outbox,
    writer: ObservationWriter<'a>,
    /// Written before each checkpoint and each tick, and whenever the input is idle.
    kin: KinBatch,
    /// The ticks that this process has written. Forgetting them only repeats some.
    announced: Watermarks,
    rejects: Rejects<'a>,
}

impl Router<'_> {
    fn route(&mut self, message: &BorrowedMessage) -> Result<()> {
        let now_ms = clock::now_ms();
        let reading = self.reader.read_message(message.payload().unwrap_or_default(), now_ms / 1000);
        match &reading.result {
            Ok(observation) => {
                let timestamp_ms = message.timestamp().to_millis().unwrap_or(now_ms);
                self.write(observation, timestamp_ms.clamp(now_ms - MAX_BACKDATING_MS, now_ms))?;
            }
            Err(Unused::Rejected(rejection)) => self.rejects.note(message, rejection)?,
            Err(Unused::Skipped(_)) => {}
        }
        self.shared.metrics.records.count(&reading);
        Ok(())
    }

    fn write(&mut self, observation: &Observation, timestamp_ms: i64) -> Result<()> {
        // The first filing is the task's own, and it alone names the owner and the group.
        let (mut owner, mut group) = (observation.owner.as_deref(), observation.group.as_deref());
        for (key, sample) in observation.filings() {
            if is_kin(key.as_str()) {
                self.kin.add(key, sample);
                continue;
            }
            let job = FiledJob { task_key: key.as_str(), sample, owner: owner.take(), group: group.take() };
            self.writer.write(&self.outbox, &Body::Job(job), Some(timestamp_ms))?;
            self.shared.metrics.observations_written.inc();
        }
        if self.kin.is_full() {
            self.write_kin()?;
        }
        Tick::of(&observation.sample).map_or(Ok(()), |tick| self.announce(tick))
    }

    fn write_kin(&mut self) -> Result<()> {
        for (family, jobs) in std::mem::take(&mut self.kin).into_families() {
            for sample in jobs {
                let job = FiledJob { task_key: family.as_str(), sample, owner: None, group: None };
                self.writer.write(&self.outbox, &Body::Job(job), None)?;
                self.shared.metrics.observations_written.inc();
            }
        }
        Ok(())
    }

    /// The newest ticks of all routers together are among the newest of each, so it needs to write no others.
    fn announce(&mut self, tick: Tick) -> Result<()> {
        let TickArrival::Kept { displaced } = self.announced.insert(tick) else { return Ok(()) };
        self.write_kin()?;
        self.writer.write(&self.outbox, &Body::Tick(tick), None)?;
        self.shared.metrics.ticks_written.inc_by(self.layout.observations as u64);
        displaced.map_or(Ok(()), |displaced| self.writer.delete(&self.outbox, &Body::Tick(displaced)))
    }
}
