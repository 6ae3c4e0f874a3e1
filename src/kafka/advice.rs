//! Advice from the updates topic, for the agent and the renderers.

use std::thread::{self, JoinHandle};
use std::time::Duration;

use anyhow::Result;
use rdkafka::Message;

use super::settings::KafkaConfig;
use super::tail::Tail;
use crate::apply::advice::{AdviceSource, KnownAdvice, parse_update};
use crate::model::task::TaskKey;
use crate::runtime::clock;
use crate::runtime::stop::Stop;

const WAIT: Duration = Duration::from_millis(200);
const OPENING_WAIT: Duration = Duration::from_millis(50);
const RETRY_AFTER: Duration = Duration::from_secs(1);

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
    tail: Option<Tail>,
    /// Opening waits for the brokers, and the agent must go on rescuing jobs meanwhile.
    opening: Option<JoinHandle<Result<Tail>>>,
    opened_s: i64,
    advice: KnownAdvice,
    /// Stands in while the topic is being read.
    nothing_known: KnownAdvice,
    is_failing: bool,
}

impl AdviceTopic {
    pub fn new(kafka: &KafkaConfig, topic: &str, reread_after: Duration) -> Self {
        Self {
            kafka: kafka.clone(),
            topic: topic.to_owned(),
            reread_after,
            tail: None,
            opening: None,
            opened_s: 0,
            advice: KnownAdvice::default(),
            nothing_known: KnownAdvice::default(),
            is_failing: false,
        }
    }

    /// Returns whether there is news.
    fn follow(&mut self, stop: &Stop) -> Result<bool> {
        // Tombstones do not last, so a reader that was cut off could miss one for ever. The wall
        // clock, unlike a monotonic one, also counts the time that this machine was suspended.
        if self.tail.is_some() && clock::now_s().abs_diff(self.opened_s) > self.reread_after.as_secs() {
            self.close();
        }
        if self.tail.is_none() {
            self.try_to_open()?;
        }
        let Some(tail) = &mut self.tail else {
            stop.sleep(OPENING_WAIT);
            return Ok(false);
        };
        let num_messages = tail.poll(WAIT, |message| {
            take(&mut self.advice, message);
            Ok(())
        })?;
        let was_complete = std::mem::replace(&mut self.advice.is_complete, tail.has_caught_up());
        self.is_failing = false;
        Ok(self.advice.is_complete && (num_messages > 0 || !was_complete))
    }

    /// Starts to open the topic, or takes the result of that.
    fn try_to_open(&mut self) -> Result<()> {
        if let Some(opening) = self.opening.take_if(|opening| opening.is_finished()) {
            self.tail = Some(opening.join().expect("opening does not panic")?);
            self.opened_s = clock::now_s();
        } else if self.opening.is_none() {
            let (kafka, topic) = (self.kafka.clone(), self.topic.clone());
            let rest = if self.is_failing { RETRY_AFTER } else { Duration::ZERO };
            self.opening = Some(thread::spawn(move || {
                thread::sleep(rest);
                Tail::open(&kafka, &topic)
            }));
        }
        Ok(())
    }

    fn close(&mut self) {
        self.advice = KnownAdvice::default();
        // A client may wait for an absent broker as it ends.
        let tail = self.tail.take();
        thread::spawn(move || drop(tail));
    }
}

impl AdviceSource for AdviceTopic {
    fn current(&mut self) -> &KnownAdvice {
        // Half of a replay holds values that have since been replaced.
        if self.advice.is_complete { &self.advice } else { &self.nothing_known }
    }

    fn wait_for_news(&mut self, stop: &Stop) -> bool {
        let news = self.follow(stop);
        if let Err(error) = &news {
            if !self.is_failing {
                tracing::warn!("{error:#}; until that passes, only expired advice is undone");
            }
            self.is_failing = true;
            self.close();
        }
        news.unwrap_or(false)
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
