//! The headers on an update, which only the sizers read.

use std::str::FromStr;

use rdkafka::Message;
use rdkafka::message::{Header, Headers, OwnedHeaders};

const PARTITIONS: &str = "jobsizer-partitions";
const NUMBER: &str = "jobsizer-number";

pub fn new(num_partitions: i32, number: u64) -> OwnedHeaders {
    OwnedHeaders::new()
        .insert(Header { key: PARTITIONS, value: Some(&num_partitions.to_string()) })
        .insert(Header { key: NUMBER, value: Some(&number.to_string()) })
}

/// The partition count under which the update's key was placed.
pub fn num_partitions(update: &impl Message) -> Option<i32> {
    parse(update, PARTITIONS)
}

/// Lets the writer know its own update when it reads it back.
pub fn number(update: &impl Message) -> Option<u64> {
    parse(update, NUMBER)
}

fn parse<T: FromStr>(message: &impl Message, name: &str) -> Option<T> {
    let header = message.headers()?.iter().find(|header| header.key == name)?;
    str::from_utf8(header.value?).ok()?.parse().ok()
}
