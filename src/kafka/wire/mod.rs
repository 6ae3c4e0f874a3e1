//! An observation as a Kafka message: a job filed under a task, or a tick of a source's watermark.
//!
//! A job's key is `system/task`, then 17 bytes: the job's hash, the stage, and a hash of the sample.
//! Two messages with one key therefore hold the same sample, and compaction may keep either.
//! The value is the version byte, then the partition count and the body in postcard's encoding.
//! A tombstone deletes a snapshot or a tick that later messages have made needless.

#[cfg(test)]
mod tests;
mod v1;
mod v2;
mod v3;

use anyhow::{Result, bail};
use rdkafka::Message;
use xxhash_rust::xxh3::xxh3_64;

use self::v1::SampleV1;
use self::v2::BodyV2;
use self::v3::BodyV3;
use super::unfit::Unfit;
use crate::model::sample::Sample;
use crate::model::values::NameHash;
use crate::window::watermark::Tick;

const VERSION: u8 = 3;
const KEY_SUFFIX_BYTES: usize = 17;
/// No system has this name, so no job's key starts with it.
const TICK_KEY_PREFIX: &[u8] = b"tick/";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Body<'a> {
    Job(FiledJob<'a>),
    Tick(Tick),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FiledJob<'a> {
    pub task_key: &'a str,
    pub sample: Sample,
}

/// Reusable buffers for one message.
#[derive(Debug, Default)]
pub struct Encoded {
    pub key: Vec<u8>,
    pub value: Vec<u8>,
}

impl Encoded {
    pub fn set(&mut self, body: &Body, num_partitions: i32) {
        self.key.clear();
        self.value.clear();
        v3::append(&(VERSION, num_partitions as u32), &mut self.value);
        match body {
            Body::Job(job) => {
                let body_start = self.value.len();
                v3::write_job(&job.sample, &mut self.value);
                self.key.extend(job.task_key.as_bytes());
                self.key.extend(job.sample.job.to_le_bytes());
                self.key.push(v3::stage_number(job.sample.stage));
                self.key.extend(xxh3_64(&self.value[body_start..]).to_le_bytes());
            }
            Body::Tick(Tick { source, slot_start_s }) => {
                self.key.extend(TICK_KEY_PREFIX);
                self.key.extend(source.0.get().to_le_bytes());
                self.key.extend(slot_start_s.to_le_bytes());
                v3::append(&BodyV3::Tick { source: source.0, slot_start_s: *slot_start_s }, &mut self.value);
            }
        }
    }
}

#[derive(Debug, PartialEq, Eq)]
pub struct Decoded<'m> {
    pub body: Body<'m>,
    pub num_partitions: i32,
}

/// `Ok(None)` for a tombstone, and for a message that is no observation. A version that this release
/// does not know is [`Unfit`]: to skip it would give advice from part of the evidence.
pub fn decode_any(message: &impl Message) -> Result<Option<Decoded<'_>>> {
    let (key, value) = (message.key().unwrap_or_default(), message.payload().unwrap_or_default());
    match value.first() {
        Some(&version) if version > VERSION => bail!(Unfit(format!(
            "topic {} holds an observation of version {version} at partition {}, offset {}, and this release reads up to version {VERSION}. \
             Upgrade the sizers first, then the routers; nothing but jobsizer may write to this topic",
            message.topic(),
            message.partition(),
            message.offset()
        ))),
        _ => Ok(parse(key, value)),
    }
}

/// As [`decode_any`], and [`Unfit`] too if the topic's partition count has changed.
pub fn decode(message: &impl Message, num_partitions: i32) -> Result<Option<Body<'_>>> {
    match decode_any(message)? {
        Some(decoded) if decoded.num_partitions != num_partitions => {
            bail!(Unfit::observation_partitions_changed(message.topic(), decoded.num_partitions, num_partitions))
        }
        decoded => Ok(decoded.map(|decoded| decoded.body)),
    }
}

/// `None` for bytes that are no observation of a known version.
pub fn parse<'m>(key: &'m [u8], value: &'m [u8]) -> Option<Decoded<'m>> {
    let job = |sample| {
        let task_key = str::from_utf8(&key[..key.len().checked_sub(KEY_SUFFIX_BYTES)?]).ok()?;
        Some(Body::Job(FiledJob { task_key, sample }))
    };
    let ((version, num_partitions), rest) = postcard::take_from_bytes::<(u8, u32)>(value).ok()?;
    let body = match version {
        1 => job(postcard::from_bytes::<SampleV1>(rest).ok()?.to_sample()?)?,
        2 => match postcard::from_bytes(rest).ok()? {
            BodyV2::Job { sample } => job(sample.to_sample()?)?,
            BodyV2::Tick { source, slot_start_s } => Body::Tick(Tick { source: NameHash(source), slot_start_s }),
        },
        3 => match postcard::take_from_bytes(rest).ok()? {
            (BodyV3::Job(stored), amounts) => job(stored.to_sample(amounts)?)?,
            (BodyV3::Tick { source, slot_start_s }, _) => Body::Tick(Tick { source: NameHash(source), slot_start_s }),
        },
        _ => return None,
    };
    Some(Decoded { body, num_partitions: num_partitions as i32 })
}
