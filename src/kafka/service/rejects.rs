//! Notes on bad records. They have a producer of their own, which never waits and gives up on a
//! note, so that neither a bad record nor a missing rejects topic can hold up the good ones.

use std::borrow::Cow;
use std::time::Duration;

use anyhow::Result;
use prometheus::IntCounter;
use rdkafka::error::KafkaError;
use rdkafka::message::BorrowedMessage;
use rdkafka::producer::{DeliveryResult, Producer, ProducerContext, ThreadedProducer};
use rdkafka::{ClientContext, Message};
use serde::Serialize;

use super::shared::Shared;
use crate::kafka::client::{self, ClientRole, Logs, forward_logs};
use crate::kafka::outbox::Outgoing;
use crate::records::reason::Rejection;
use crate::runtime::logging::Throttle;

/// Escaping may make a body six times as long, and the message must fit the brokers' limit.
const MAX_BODY_BYTES: usize = 100_000;
const LAST_WAIT: Duration = Duration::from_secs(2);
const SETTINGS: &[(&str, &str)] = &[
    ("message.timeout.ms", "15000"),
    // An idempotent producer that gives up on a message may fail for good. One request at a time keeps the order.
    ("enable.idempotence", "false"),
    ("max.in.flight.requests.per.connection", "1"),
    ("queue.buffering.max.messages", "100000"),
];

pub struct Rejects<'a> {
    shared: &'a Shared,
    /// Made for the first bad record.
    producer: Option<ThreadedProducer<Losses>>,
    throttle: Throttle,
}

#[derive(Serialize)]
struct Reject<'a> {
    schema: u32,
    topic: &'a str,
    partition: i32,
    offset: i64,
    reason: &'static str,
    field: Option<&'static str>,
    detail: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    body: Option<Cow<'a, str>>,
}

impl<'a> Rejects<'a> {
    pub fn new(shared: &'a Shared) -> Self {
        Self { shared, producer: None, throttle: Throttle::default() }
    }

    pub fn note(&mut self, message: &BorrowedMessage, rejection: &Rejection) -> Result<()> {
        let topics = &self.shared.setup.topics;
        let max_bytes = topics.reject_body_bytes.min(MAX_BODY_BYTES);
        let body = message.payload().filter(|_| max_bytes > 0);
        let reject = Reject {
            schema: 1,
            topic: message.topic(),
            partition: message.partition(),
            offset: message.offset(),
            reason: rejection.fault.into(),
            field: rejection.field,
            detail: &rejection.detail,
            body: body.map(|body| String::from_utf8_lossy(&body[..body.len().min(max_bytes)])),
        };
        if self.throttle.allows() {
            let Reject { topic, partition, offset, reason, detail, .. } = reject;
            tracing::warn!(topic, partition, offset, reason, "rejected: {detail}");
        }
        let (producer, json) = (self.producer()?, serde_json::to_vec(&reject)?);
        if let Err((error, _)) = producer.send(Outgoing::to(&topics.rejects).payload(&json)) {
            producer.context().count(&topics.rejects, &error);
        }
        Ok(())
    }

    /// Gives the last notes a moment to arrive.
    pub fn finish(self) {
        if let Some(Err(error)) = self.producer.map(|producer| producer.flush(LAST_WAIT)) {
            tracing::warn!("the last notes on bad records were not written: {error}");
        }
    }

    fn producer(&mut self) -> Result<&ThreadedProducer<Losses>> {
        let kafka = &self.shared.setup.kafka;
        match &mut self.producer {
            Some(producer) => Ok(producer),
            none => {
                let num_lost = self.shared.metrics.rejects_lost.clone();
                let losses = Losses { logs: Logs::new(kafka), num_lost, throttle: Throttle::default() };
                Ok(none.insert(client::create(kafka, ClientRole::Producer, SETTINGS, losses)?))
            }
        }
    }
}

struct Losses {
    logs: Logs,
    num_lost: IntCounter,
    throttle: Throttle,
}

impl Losses {
    fn count(&self, topic: &str, error: &KafkaError) {
        if self.throttle.allows() {
            tracing::warn!("cannot note a bad record in topic {topic}: {error}; routing goes on");
        }
        self.num_lost.inc();
    }
}

impl ClientContext for Losses {
    forward_logs!();
}

impl ProducerContext for Losses {
    type DeliveryOpaque = ();

    fn delivery(&self, result: &DeliveryResult<'_>, (): ()) {
        if let Err((error, message)) = result {
            self.count(message.topic(), error);
        }
    }
}
