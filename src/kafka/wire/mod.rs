//! An observation as a Kafka message.
//!
//! The key is `system/task`, then 17 bytes: the job's hash, the stage, and a hash of the sample.
//! Two messages with one key therefore hold the same sample, and compaction may keep either.
//! The value is the version byte, then the partition count and the sample in postcard's encoding.

mod v1;

use anyhow::{Result, bail};
use rdkafka::Message;
use xxhash_rust::xxh3::xxh3_64;

use self::v1::SampleV1;
use super::unfit::Unfit;
use crate::model::sample::Sample;

const VERSION: u8 = 1;
const KEY_SUFFIX_BYTES: usize = 17;

/// Reusable buffers for one message.
#[derive(Debug, Default)]
pub struct Encoded {
    pub key: Vec<u8>,
    pub value: Vec<u8>,
}

impl Encoded {
    pub fn set(&mut self, task_key: &str, sample: &Sample, num_partitions: i32) {
        self.value.clear();
        postcard::to_io(&(VERSION, num_partitions as u32), &mut self.value).expect("a vector has room");
        let sample_start = self.value.len();
        let stored = SampleV1::of(sample);
        postcard::to_io(&stored, &mut self.value).expect("a vector has room");

        self.key.clear();
        self.key.extend(task_key.as_bytes());
        self.key.extend(sample.job.to_le_bytes());
        self.key.push(stored.stage);
        self.key.extend(xxh3_64(&self.value[sample_start..]).to_le_bytes());
    }
}

pub struct Decoded<'m> {
    pub task_key: &'m str,
    pub sample: Sample,
    pub num_partitions: i32,
}

/// `Ok(None)` for a message that is no observation. A version that this release does not know is
/// [`Unfit`]: to skip it would give advice from part of the evidence.
pub fn decode_any(message: &impl Message) -> Result<Option<Decoded<'_>>> {
    let (key, value) = (message.key().unwrap_or_default(), message.payload().unwrap_or_default());
    match value.first() {
        Some(&version) if version > VERSION => bail!(Unfit(format!(
            "topic {} holds an observation of version {version} at partition {}, offset {}, and this release reads version {VERSION}. \
             Upgrade the sizers first, then the routers; nothing but jobsizer may write to this topic",
            message.topic(),
            message.partition(),
            message.offset()
        ))),
        _ => Ok(parse(key, value)),
    }
}

/// As [`decode_any`], and [`Unfit`] too if the topic's partition count has changed.
pub fn decode(message: &impl Message, num_partitions: i32) -> Result<Option<Decoded<'_>>> {
    match decode_any(message)? {
        Some(decoded) if decoded.num_partitions != num_partitions => {
            bail!(Unfit::observation_partitions_changed(message.topic(), decoded.num_partitions, num_partitions))
        }
        decoded => Ok(decoded),
    }
}

fn parse<'m>(key: &'m [u8], value: &[u8]) -> Option<Decoded<'m>> {
    let task_key = str::from_utf8(&key[..key.len().checked_sub(KEY_SUFFIX_BYTES)?]).ok()?;
    let (VERSION, num_partitions, stored) = postcard::from_bytes::<(u8, u32, SampleV1)>(value).ok()? else {
        return None;
    };
    let sample = stored.to_sample()?;
    (sample.start_s <= sample.end_s).then_some(Decoded { task_key, sample, num_partitions: num_partitions as i32 })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::sample::{Outcome, Stage};
    use crate::model::values::{Count, Measure, NameHash};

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

    #[test]
    fn an_observation_of_version_1_is_read_and_written_unchanged() {
        let (key, value) = (
            include_bytes!("../../../tests/golden/observation-v1.key"),
            include_bytes!("../../../tests/golden/observation-v1.value"),
        );
        let mut encoded = Encoded::default();
        encoded.set("crab/é task", &sample(), 12);
        assert_eq!((&encoded.key[..], &encoded.value[..]), (&key[..], &value[..]));
        let decoded = parse(key, value).unwrap();
        assert_eq!((decoded.task_key, decoded.sample, decoded.num_partitions), ("crab/é task", sample(), 12));
    }

    #[test]
    fn different_samples_and_different_tasks_never_share_a_key() {
        let key = |task: &str, sample: Sample| {
            let mut encoded = Encoded::default();
            encoded.set(task, &sample, 12);
            encoded.key
        };
        assert_ne!(key("crab/a", sample()), key("crab/b", sample()));
        assert_ne!(key("crab/a", sample()), key("crab/a", Sample { cores: Count::new(5), ..sample() }));
    }
}
