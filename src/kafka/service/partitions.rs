//! The observation partitions that a sizer owns: one shard of the engine each, and how far each is read.

use std::collections::BTreeMap;

use anyhow::Result;
use rdkafka::Message;
use rdkafka::message::BorrowedMessage;

use super::shared::Shared;
use crate::engine::settings::EngineSettings;
use crate::engine::{Delivery, Engine, Placement};
use crate::kafka::partition_of;
use crate::kafka::topics::Layout;
use crate::kafka::wire::{self, Body};

pub struct OwnedPartitions {
    pub engine: Engine,
    pub progress: BTreeMap<i32, Progress>,
}

pub struct Progress {
    pub next_offset: i64,
    /// Earlier observations were counted in some owner's metrics already.
    pub counted_until: i64,
    is_replaying: bool,
    /// Where the partition ended when it was assigned, if the broker said.
    replay_end: Option<i64>,
}

impl Progress {
    pub fn offsets_to_replay(&self) -> i64 {
        self.replay_end.map_or(0, |end| (end - self.next_offset).max(0))
    }
}

impl OwnedPartitions {
    pub fn new(settings: &EngineSettings, layout: Layout) -> Self {
        let placement = Placement { num_shards: layout.observations, shard_of: partition_of };
        // Random, so that no other replica's numbers are mistaken for ours.
        let last_publication_number = u64::from(rand::random::<u32>()) << 31;
        Self { engine: Engine::sharded(settings, placement, last_publication_number), progress: BTreeMap::new() }
    }

    pub fn start_replay(&mut self, partition: i32, replay_end: Option<i64>, counted_until: i64) {
        self.engine.add_shard(partition);
        self.progress.insert(partition, Progress { next_offset: 0, counted_until, is_replaying: true, replay_end });
    }

    pub fn finish_replay(&mut self, partition: i32) {
        self.engine.finish_replay(partition);
        self.progress.entry(partition).and_modify(|progress| progress.is_replaying = false);
    }

    pub fn give_up(&mut self, partition: i32) {
        self.engine.drop_shard(partition);
        self.progress.remove(&partition);
    }

    pub fn replaying(&self) -> impl Iterator<Item = &Progress> {
        self.progress.values().filter(|progress| progress.is_replaying)
    }

    pub fn observe(&mut self, message: &BorrowedMessage, layout: Layout, shared: &Shared) -> Result<()> {
        let (partition, offset, metrics) = (message.partition(), message.offset(), &shared.metrics);
        let decoded = wire::decode(message, layout.observations)?;
        let Some(progress) = self.progress.get_mut(&partition) else { return Ok(()) };
        progress.next_offset = offset + 1;
        let ends_replay = progress.is_replaying && progress.replay_end.is_some_and(|end| offset + 1 >= end);
        let delivery = match offset >= progress.counted_until {
            true => Delivery::Fresh { written_at_ms: message.timestamp().to_millis().unwrap_or(0) },
            false => Delivery::Replayed,
        };

        match decoded {
            Some(Body::Job(job)) => {
                let received_s = || message.timestamp().to_millis().unwrap_or(0) / 1000;
                metrics.records.saw_stored_record_of(job.sample.end_s, received_s);
                if self.engine.observe(partition, job.task_key, job.sample, delivery).is_err() {
                    metrics.unreadable.inc();
                }
                metrics.observations_read.inc();
            }
            Some(Body::Tick(tick)) => {
                self.engine.observe_tick(partition, tick);
                metrics.ticks_read.inc();
            }
            None if message.payload().is_none() => {}
            None => {
                metrics.unreadable.inc();
                metrics.observations_read.inc();
            }
        }
        if ends_replay {
            self.finish_replay(partition);
        }
        Ok(())
    }
}
