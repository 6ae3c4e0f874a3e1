//! An observation as a Kafka message: a job filed under a task, or a tick of a source's watermark.
//!
//! A job's key is `system/task`, then 17 bytes: the job's hash, the stage, and a hash of the sample.
//! Two messages with one key therefore hold the same sample, and compaction may keep either.
//! The value is the version byte, then the partition count and the body in postcard's encoding.
//! A tombstone deletes a snapshot or a tick that later messages have made needless.

mod v1;
mod v2;

use anyhow::{Result, bail};
use rdkafka::Message;
use xxhash_rust::xxh3::xxh3_64;

use self::v1::SampleV1;
use self::v2::{BodyV2, SampleV2};
use super::unfit::Unfit;
use crate::model::sample::Sample;
use crate::model::values::NameHash;
use crate::window::watermark::Tick;

const VERSION: u8 = 2;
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
    pub owner: Option<&'a str>,
    pub group: Option<&'a str>,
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
        let stored = match body {
            Body::Job(job) => {
                let sample = SampleV2::of(&job.sample);
                self.set_value(&sample);
                self.key.extend(job.task_key.as_bytes());
                self.key.extend(job.sample.job.to_le_bytes());
                self.key.push(sample.stage);
                self.key.extend(xxh3_64(&self.value).to_le_bytes());
                BodyV2::Job { sample, owner: job.owner, group: job.group }
            }
            Body::Tick(Tick { source, slot_start_s }) => {
                self.key.extend(TICK_KEY_PREFIX);
                self.key.extend(source.0.get().to_le_bytes());
                self.key.extend(slot_start_s.to_le_bytes());
                BodyV2::Tick { source: source.0, slot_start_s: *slot_start_s }
            }
        };
        self.set_value(&(VERSION, num_partitions as u32, stored));
    }

    fn set_value(&mut self, value: &impl serde::Serialize) {
        self.value.clear();
        self.value = postcard::to_extend(value, std::mem::take(&mut self.value)).expect("a vector has room");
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
    let job = |sample, owner, group| {
        let task_key = str::from_utf8(&key[..key.len().checked_sub(KEY_SUFFIX_BYTES)?]).ok()?;
        Some(Body::Job(FiledJob { task_key, sample, owner, group }))
    };
    let ((version, num_partitions), rest) = postcard::take_from_bytes::<(u8, u32)>(value).ok()?;
    let body = match version {
        1 => job(postcard::from_bytes::<SampleV1>(rest).ok()?.to_sample()?, None, None)?,
        2 => match postcard::from_bytes(rest).ok()? {
            BodyV2::Job { sample, owner, group } => job(sample.to_sample()?, owner, group)?,
            BodyV2::Tick { source, slot_start_s } => Body::Tick(Tick { source: NameHash(source), slot_start_s }),
        },
        _ => return None,
    };
    Some(Decoded { body, num_partitions: num_partitions as i32 })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::sample::{Outcome, Stage};
    use crate::model::values::{Count, Measure};

    fn sample() -> Sample {
        Sample {
            end_s: 1_797_775_500,
            start_s: 1_797_768_300,
            job: xxh3_64(b"schedd#1.0#1"),
            stage: Stage::Verdict,
            outcome: Outcome::MemoryKilled,
            marks: 0b10110,
            wall_s: Measure::new(7200.5),
            cpu_s: Measure::new(23_000.0),
            cores: Count::new(6),
            used_mb: Measure::new(3900.0),
            enforced_mb: Measure::new(4100.0),
            usage_mb: Measure::new(4151.0),
            granted_mb: Measure::new(4000.0),
            requested_mb: Measure::new(8000.0),
            requested_wall_min: Measure::new(1200.0),
            requested_cores: Count::new(4),
            advised_wall_min: Count::new(135),
            centi_hs06: Count::new(1550),
            site: NameHash::of_site("T2_XX_Example"),
            ..Sample::default()
        }
    }

    fn job(task_key: &str, sample: Sample) -> FiledJob<'_> {
        FiledJob { task_key, sample, owner: None, group: None }
    }

    fn encoded(body: Body) -> Encoded {
        let mut encoded = Encoded::default();
        encoded.set(&body, 12);
        encoded
    }

    fn golden(name: &str) -> Encoded {
        let read = |part| std::fs::read(format!("{}/tests/golden/{name}.{part}", env!("CARGO_MANIFEST_DIR"))).unwrap();
        Encoded { key: read("key"), value: read("value") }
    }

    #[test]
    fn an_observation_of_version_1_opens_whole() {
        let stored = golden("observation-v1");
        let expected = Decoded { body: Body::Job(job("crab/é task", sample())), num_partitions: 12 };
        assert_eq!(parse(&stored.key, &stored.value), Some(expected));
    }

    #[test]
    fn observations_of_version_2_are_read_and_written_unchanged() {
        let held = Sample {
            stage: Stage::Held,
            outcome: Outcome::DiskKilled,
            num_lost_attempts: 2,
            lost_at_mb: Measure::new(2000.0),
            disk_used_mb: Measure::new(510.0),
            disk_granted_mb: Measure::new(500.0),
            disk_requested_mb: Measure::new(9000.0),
            disk_lost_at_mb: Measure::new(250.0),
            input_size: Measure::new(0.5),
            source: Some(NameHash::of("schedd")),
            member: Some(NameHash::of("crab/a")),
            ..sample()
        };
        let job = Body::Job(FiledJob { owner: Some("ann"), group: Some("physics"), ..job("crab/é task", held) });
        let tick = Body::Tick(Tick { source: NameHash::of("schedd"), slot_start_s: 1_797_775_200 });
        for (name, body) in [("observation-v2", job), ("tick-v2", tick)] {
            let (stored, written) = (golden(name), encoded(body));
            assert_eq!((&written.key, &written.value), (&stored.key, &stored.value));
            assert_eq!(parse(&stored.key, &stored.value), Some(Decoded { body, num_partitions: 12 }));
        }
    }

    #[test]
    fn different_samples_and_different_tasks_never_share_a_key() {
        let key = |task: &str, sample: Sample| encoded(Body::Job(job(task, sample))).key;
        assert_ne!(key("crab/a", sample()), key("crab/b", sample()));
        assert_ne!(key("crab/a", sample()), key("crab/a", Sample { cores: Count::new(5), ..sample() }));
    }
}
