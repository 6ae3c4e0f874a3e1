//! Advice from the updates topic, for the agent and the renderers.

use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use anyhow::Result;
use prometheus::IntGauge;
use rdkafka::{Message, Offset};

use super::cluster::Cluster;
use super::settings::KafkaConfig;
use super::tail::Tail;
use crate::apply::advice::{AdviceSource, KnownAdvice, parse_update};
use crate::model::task::TaskKey;
use crate::runtime::clock::{self, Timer};
use crate::runtime::stop::Stop;

const WAIT: Duration = Duration::from_millis(200);
const OPENING_WAIT: Duration = Duration::from_millis(50);
const RETRY_AFTER: Duration = Duration::from_secs(1);
const PROBE_EVERY: Duration = Duration::from_secs(10);

/// The whole topic, once.
pub fn read(kafka: &KafkaConfig, topic: &str) -> Result<KnownAdvice> {
    let mut advice = KnownAdvice::complete_and_empty();
    Tail::open(kafka, topic)?.catch_up(|message| {
        take(&mut advice, message);
        Ok(())
    })?;
    Ok(advice)
}

/// A message that cannot be read still replaces the one before it, so it withdraws.
fn take(advice: &mut KnownAdvice, message: &impl Message) {
    match message.payload().map(parse_update) {
        Some(Ok(update)) => return advice.insert(update),
        Some(Err(error)) => {
            advice.refuse(&format!("partition {}, offset {}", message.partition(), message.offset()), &error)
        }
        None => {}
    }
    if let Some(key) = message.key().and_then(|key| str::from_utf8(key).ok()?.parse::<TaskKey>().ok()) {
        advice.withdraw(key);
    }
}

/// Follows the topic. Kafka being down is no error: nothing is known until it is back.
pub struct AdviceTopic {
    kafka: KafkaConfig,
    topic: String,
    reread_after: Duration,
    open: Option<OpenTopic>,
    /// Opening waits for the brokers, and the agent must go on rescuing jobs meanwhile.
    opening: Option<JoinHandle<Result<OpenTopic>>>,
    opened_s: i64,
    advice: KnownAdvice,
    /// Stands in while the topic is being read.
    nothing_known: KnownAdvice,
    is_failing: bool,
    /// Whether the advice has changed since the agent last waited for that.
    has_news: bool,
    /// When the advice was last known to be current.
    fresh_s: IntGauge,
    /// A consumer that is cut off looks like one whose topic is quiet, so the brokers are asked.
    probing: Option<JoinHandle<Result<Probe>>>,
    probes: Timer,
}

/// What the brokers say of the topic.
struct Probe {
    asked_s: i64,
    topic_id: Option<String>,
    num_unread: i64,
}

struct OpenTopic {
    tail: Tail,
    cluster: Arc<Cluster>,
    id: Option<String>,
}

impl OpenTopic {
    fn open(kafka: &KafkaConfig, topic: &str) -> Result<Self> {
        let cluster = Cluster::connect(kafka)?;
        let num_partitions = cluster.count_partitions(topic)?;
        let id = cluster.topic_ids([topic])?.remove(topic);
        let tail = Tail::open_at(kafka, topic, 0..num_partitions, Offset::Beginning)?;
        Ok(Self { tail, cluster: Arc::new(cluster), id })
    }

    fn start_probe(&self, topic: String) -> JoinHandle<Result<Probe>> {
        let (cluster, lag, asked_s) = (self.cluster.clone(), self.tail.lag_probe(), clock::now_s());
        thread::spawn(move || {
            Ok(Probe { asked_s, topic_id: cluster.topic_ids([topic.as_str()])?.remove(&topic), num_unread: lag()? })
        })
    }
}

impl AdviceTopic {
    pub fn new(kafka: &KafkaConfig, topic: &str, reread_after: Duration, fresh_s: IntGauge) -> Self {
        Self {
            kafka: kafka.clone(),
            topic: topic.to_owned(),
            reread_after,
            open: None,
            opening: None,
            opened_s: 0,
            advice: KnownAdvice::default(),
            nothing_known: KnownAdvice::default(),
            is_failing: false,
            fresh_s,
            probing: None,
            probes: Timer::every(PROBE_EVERY),
            has_news: false,
        }
    }

    fn take_news(&mut self, wait: Duration, stop: &Stop) {
        match self.follow(wait, stop) {
            Ok(has_news) => self.has_news |= has_news,
            Err(error) => {
                if !self.is_failing {
                    tracing::warn!("{error:#}; until that passes, only expired advice is undone");
                }
                self.is_failing = true;
                self.close();
            }
        }
    }

    /// Returns whether there is news.
    fn follow(&mut self, wait: Duration, stop: &Stop) -> Result<bool> {
        // Tombstones do not last, so a reader that was cut off could miss one for ever. The wall
        // clock, unlike a monotonic one, also counts the time that this machine was suspended.
        if self.open.is_some() && clock::now_s().abs_diff(self.opened_s) > self.reread_after.as_secs() {
            self.close();
        }
        self.probe();
        if self.open.is_none() {
            self.try_to_open()?;
        }
        let Some(OpenTopic { tail, .. }) = &mut self.open else {
            stop.sleep(OPENING_WAIT);
            return Ok(false);
        };
        let num_messages = tail.poll(wait, |message| {
            take(&mut self.advice, message);
            Ok(())
        })?;
        let was_complete = std::mem::replace(&mut self.advice.is_complete, tail.has_caught_up());
        self.is_failing = false;
        let has_news = self.advice.is_complete && (num_messages > 0 || !was_complete);
        if has_news {
            self.fresh_s.set(clock::now_s());
        }
        Ok(has_news)
    }

    /// Starts to ask the brokers, or takes their answer.
    fn probe(&mut self) {
        let Some(open) = self.open.as_ref().filter(|_| self.advice.is_complete) else { return };
        if self.probing.is_none() && self.probes.is_due() {
            self.probing = Some(open.start_probe(self.topic.clone()));
        }
        let Some(probing) = self.probing.take_if(|probing| probing.is_finished()) else { return };
        match probing.join().expect("a probe does not panic") {
            Ok(probe) if probe.topic_id != open.id => {
                tracing::warn!(topic = self.topic, "the topic was deleted or made again; reading it anew");
                self.close();
            }
            Ok(Probe { asked_s, num_unread: 0, .. }) => self.fresh_s.set(asked_s),
            Ok(_) => {}
            Err(error) => tracing::debug!("cannot tell whether the advice is current: {error:#}"),
        }
    }

    /// Starts to open the topic, or takes the result of that.
    fn try_to_open(&mut self) -> Result<()> {
        if let Some(opening) = self.opening.take_if(|opening| opening.is_finished()) {
            self.open = Some(opening.join().expect("opening does not panic")?);
            self.opened_s = clock::now_s();
        } else if self.opening.is_none() {
            let (kafka, topic) = (self.kafka.clone(), self.topic.clone());
            let rest = if self.is_failing { RETRY_AFTER } else { Duration::ZERO };
            self.opening = Some(thread::spawn(move || {
                thread::sleep(rest);
                OpenTopic::open(&kafka, &topic)
            }));
        }
        Ok(())
    }

    fn close(&mut self) {
        self.advice = KnownAdvice::default();
        // A client may wait for an absent broker as it ends.
        let open = self.open.take();
        thread::spawn(move || drop(open));
        self.probing = None;
    }
}

impl AdviceSource for AdviceTopic {
    fn latest(&mut self) -> &KnownAdvice {
        if self.open.is_some() {
            self.take_news(Duration::ZERO, &Stop::default());
        }
        // Half of a replay holds values that have since been replaced.
        if self.advice.is_complete { &self.advice } else { &self.nothing_known }
    }

    fn wait_for_news(&mut self, stop: &Stop) -> bool {
        self.take_news(WAIT, stop);
        std::mem::take(&mut self.has_news)
    }
}

#[cfg(test)]
mod tests {
    use rdkafka::Timestamp;
    use rdkafka::message::OwnedMessage;

    use super::*;
    use crate::testing::{UPDATE_V1, update};

    #[test]
    fn a_tombstone_and_an_unknown_schema_both_withdraw() {
        let key = update().key();
        let message = |payload: Option<&str>| {
            let key = Some(key.as_str().into());
            OwnedMessage::new(payload.map(Into::into), key, "updates".into(), Timestamp::NotAvailable, 0, 0, None)
        };
        for later in [None, Some(UPDATE_V1.replace("\"schema\":1", "\"schema\":2"))] {
            let mut advice = KnownAdvice::default();
            take(&mut advice, &message(Some(UPDATE_V1)));
            assert!(advice.get(&key, 0).is_some());
            take(&mut advice, &message(later.as_deref()));
            assert!(advice.get(&key, 0).is_none() && advice.why_none(&key, 0).contains("withdrawn"));
        }
    }
}
