//! Job records to observations on their task's partition. It keeps no state that matters.

use std::time::Duration;

use anyhow::Result;
use rdkafka::Message;
use rdkafka::consumer::Consumer;
use rdkafka::message::BorrowedMessage;

use super::input::Input;
use super::rejects::Rejects;
use super::shared::Shared;
use crate::kafka::observations::ObservationWriter;
use crate::kafka::outbox::Outbox;
use crate::kafka::topics::Layout;
use crate::kafka::wire::{Body, FiledJob};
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
    let mut input = Input::join(shared)?;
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
    let mut checkpoints = Timer::every(CHECKPOINT_EVERY);
    let member = input.member.clone();
    pulse.start(&member, &router.outbox);
    let mut last_message_ms = 0;
    while !shared.stop.is_requested() {
        match member.poll(POLL_WAIT) {
            Some(Ok(message)) => {
                let now_ms = clock::now_ms();
                router.route(&message, now_ms)?;
                input.note(&message);
                // A backlog brings a hundred messages in a millisecond, and the timer would read a clock for each.
                if std::mem::replace(&mut last_message_ms, now_ms) == now_ms {
                    continue;
                }
            }
            Some(Err(error)) => member.context().logs.survive(error)?,
            None => {
                input.take_up_partitions()?;
                router.write_kin()?;
            }
        }
        if checkpoints.is_due() {
            input.count_losses()?;
            router.checkpoint(&mut input)?;
            input.rejoin_if_replaced()?;
            checkpoints.restart();
            pulse.beat();
        }
    }
    router.checkpoint(&mut input)?;
    router.rejects.finish();
    Ok(())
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
    /// An offset is stored only after Kafka has acknowledged everything before it.
    fn checkpoint(&mut self, input: &mut Input) -> Result<()> {
        self.write_kin()?;
        self.outbox.wait_for_acknowledgement()?;
        input.store_offsets()
    }

    fn route(&mut self, message: &BorrowedMessage, now_ms: i64) -> Result<()> {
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
        observation.kin_filings().for_each(|(family, sample)| self.kin.add(family, sample));
        for (key, sample) in observation.own_filings() {
            let job = FiledJob { task_key: key.as_str(), sample };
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
                let job = FiledJob { task_key: family.as_str(), sample };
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
