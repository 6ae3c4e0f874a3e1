//! Writes to the observation topic.

use anyhow::Result;

use super::outbox::{Outbox, Outgoing};
use super::partition_of;
use super::wire::{Body, Encoded};

pub struct ObservationWriter<'a> {
    topic: &'a str,
    num_partitions: i32,
    encoded: Encoded,
}

impl<'a> ObservationWriter<'a> {
    pub fn new(topic: &'a str, num_partitions: i32) -> Self {
        Self { topic, num_partitions, encoded: Encoded::default() }
    }

    /// A job goes to its task's partition. A tick goes to every one, so that each sizer has every watermark.
    pub fn write(&mut self, outbox: &Outbox, body: &Body, timestamp_ms: Option<i64>) -> Result<()> {
        self.encoded.set(body, self.num_partitions);
        self.send(outbox, body, Some(&self.encoded.value), timestamp_ms)
    }

    /// Lets compaction remove a message. Whatever has made it needless must be in the topic first.
    pub fn delete(&mut self, outbox: &Outbox, body: &Body) -> Result<()> {
        self.encoded.set(body, self.num_partitions);
        self.send(outbox, body, None, None)
    }

    fn send(&self, outbox: &Outbox, body: &Body, payload: Option<&[u8]>, timestamp: Option<i64>) -> Result<()> {
        let partitions = match body {
            Body::Job(job) => {
                let partition = partition_of(job.task_key, self.num_partitions);
                partition..partition + 1
            }
            Body::Tick(_) => 0..self.num_partitions,
        };
        for partition in partitions {
            let addressed = Outgoing::to(self.topic).key(&self.encoded.key).partition(partition);
            outbox.send(Outgoing { payload, timestamp, ..addressed })?;
        }
        Ok(())
    }
}
