//! The controls topic.

use anyhow::Result;
use rdkafka::Message;

use super::cluster::Cluster;
use super::outbox::{Outbox, Outgoing};
use super::settings::KafkaSetup;
use super::tail::Tail;
use super::topics::Purpose;
use crate::engine::controls::Controls;
use crate::model::control::Control;
use crate::runtime::stop::Stop;

/// Updates repeat a reason, once for each resource. A longer one, from another writer, is cut.
pub const MAX_REASON_BYTES: usize = 1000;

pub enum ControlMessage {
    Issued(Control),
    /// A tombstone, with its key. jobsizer writes none, but an administrator may.
    Deleted(String),
    Unreadable,
}

pub fn decode(message: &impl Message) -> Result<ControlMessage> {
    Ok(match (message.key(), message.payload()) {
        (_, Some(json)) => Control::from_json(json)?.map_or(ControlMessage::Unreadable, |mut control| {
            control.reason.truncate(control.reason.floor_char_boundary(MAX_REASON_BYTES));
            ControlMessage::Issued(control)
        }),
        (Some(key), None) => ControlMessage::Deleted(String::from_utf8_lossy(key).into()),
        (None, None) => ControlMessage::Unreadable,
    })
}

pub fn read_all(setup: &KafkaSetup) -> Result<Controls> {
    let mut controls = Controls::default();
    Tail::open(&setup.kafka, &setup.topics.controls)?.catch_up(|message| {
        match decode(message)? {
            ControlMessage::Issued(control) => drop(controls.insert(control)),
            ControlMessage::Deleted(key) => drop(controls.remove(&key)),
            ControlMessage::Unreadable => {}
        }
        Ok(())
    })?;
    Ok(controls)
}

pub fn create_topic(setup: &KafkaSetup) -> Result<()> {
    Cluster::connect(&setup.kafka)?.create_missing(setup, |purpose| purpose == Purpose::Controls)
}

pub fn write(setup: &KafkaSetup, control: &Control) -> Result<()> {
    let outbox = Outbox::new(&setup.kafka, Stop::default())?;
    let (key, json) = (control.key(), control.to_json()?);
    // Were the partition chosen by key, adding partitions could put a reversal before its control.
    outbox.send(Outgoing::to(&setup.topics.controls).partition(0).key(key.as_bytes()).payload(json.as_bytes()))?;
    outbox.wait_for_acknowledgement()
}
