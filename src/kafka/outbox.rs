//! A producer that pushes back when the brokers are slow, and knows what they have acknowledged.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::producer::{BaseRecord, DeliveryResult, Producer, ProducerContext, ThreadedProducer};
use rdkafka::{ClientContext, Message};

use super::client::{self, ClientRole, Logs, forward_logs};
use crate::kafka::settings::KafkaConfig;
use crate::runtime::stop::Stop;

const RETRY_AFTER: Duration = Duration::from_millis(2);

pub type Outgoing<'a> = BaseRecord<'a, [u8], [u8]>;

pub struct Outbox {
    producer: ThreadedProducer<Failures>,
    stop: Stop,
    is_waiting: Arc<AtomicBool>,
}

struct Failures {
    logs: Logs,
    first: OnceLock<String>,
}

impl ClientContext for Failures {
    forward_logs!();
}

impl ProducerContext for Failures {
    type DeliveryOpaque = ();

    fn delivery(&self, result: &DeliveryResult<'_>, (): ()) {
        if let Err((error, message)) = result {
            self.first.get_or_init(|| format!("cannot write to topic {}: {error}", message.topic()));
        }
    }
}

/// The error of a wait that a request to stop cut short.
#[derive(Debug, thiserror::Error)]
#[error("stopped before Kafka had acknowledged everything")]
pub struct Interrupted;

impl Outbox {
    pub fn new(kafka: &KafkaConfig, stop: Stop) -> Result<Self> {
        let context = Failures { logs: Logs::new(kafka), first: OnceLock::new() };
        Ok(Self {
            producer: client::create(kafka, ClientRole::Producer, &[], context)?,
            stop,
            is_waiting: Arc::default(),
        })
    }

    /// True while a call waits for the brokers.
    pub fn waiting_flag(&self) -> Arc<AtomicBool> {
        self.is_waiting.clone()
    }

    /// Waits while the queue is full.
    pub fn send(&self, mut outgoing: Outgoing) -> Result<()> {
        loop {
            match self.producer.send(outgoing) {
                Ok(()) => break,
                Err((KafkaError::MessageProduction(RDKafkaErrorCode::QueueFull), returned)) => outgoing = returned,
                Err((error, returned)) => bail!("cannot write to topic {}: {error}", returned.topic),
            }
            self.is_waiting.store(true, Ordering::Relaxed);
            ensure!(self.stop.sleep(RETRY_AFTER), Interrupted);
        }
        self.is_waiting.store(false, Ordering::Relaxed);
        Ok(())
    }

    pub fn num_unacknowledged(&self) -> usize {
        self.producer.in_flight_count() as usize
    }

    /// Fails if any message so far was refused.
    pub fn check(&self) -> Result<()> {
        match self.producer.context().first.get() {
            Some(failure) => bail!("{failure}"),
            None => Ok(()),
        }
    }

    /// Returns once Kafka has acknowledged every message so far. rdkafka's own `flush` succeeds
    /// after a failed delivery too. A failure stays in the count until its callback has run, so
    /// the check cannot miss one.
    pub fn wait_for_acknowledgement(&self) -> Result<()> {
        // After a request to stop, a healthy broker still gets the time to answer.
        let mut patience = 1500;
        while self.num_unacknowledged() > 0 {
            patience -= i32::from(self.stop.is_requested());
            ensure!(patience > 0, Interrupted);
            self.is_waiting.store(true, Ordering::Relaxed);
            std::thread::sleep(RETRY_AFTER);
        }
        self.is_waiting.store(false, Ordering::Relaxed);
        self.check()
    }
}
