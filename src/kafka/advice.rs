//! Advice from the updates topic, for the agent and the renderers.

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
            opened_s: 0,
            advice: KnownAdvice::default(),
            nothing_known: KnownAdvice::default(),
            is_failing: false,
        }
    }

    /// Returns whether there is news.
    fn follow(&mut self) -> Result<bool> {
        // Tombstones do not last, so a reader that was cut off could miss one for ever. The wall
        // clock, unlike a monotonic one, also counts the time that this machine was suspended.
        if clock::now_s().abs_diff(self.opened_s) > self.reread_after.as_secs() {
            self.tail = None;
        }
        let tail = match &mut self.tail {
            Some(tail) => tail,
            closed => {
                self.advice = KnownAdvice::default();
                let tail = Tail::open(&self.kafka, &self.topic)?;
                self.opened_s = clock::now_s();
                closed.insert(tail)
            }
        };
        let num_messages = tail.poll(WAIT, |message| {
            take(&mut self.advice, message);
            Ok(())
        })?;
        let was_complete = std::mem::replace(&mut self.advice.is_complete, tail.has_caught_up());
        Ok(self.advice.is_complete && (num_messages > 0 || !was_complete))
    }
}

impl AdviceSource for AdviceTopic {
    fn current(&mut self) -> &KnownAdvice {
        // Half of a replay holds values that have since been replaced.
        if self.advice.is_complete { &self.advice } else { &self.nothing_known }
    }

    fn wait_for_news(&mut self, stop: &Stop) -> bool {
        let news = self.follow();
        if let Err(error) = &news {
            if !self.is_failing {
                tracing::warn!("{error:#}; until that passes, only expired advice is undone");
            }
            self.tail = None;
            self.advice = KnownAdvice::default();
            stop.sleep(RETRY_AFTER);
        }
        self.is_failing = news.is_err();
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
            assert!(advice.get(&key, 0).is_none() && advice.was_withdrawn(&key));
        }
    }
}
