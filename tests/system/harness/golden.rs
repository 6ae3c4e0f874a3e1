//! Topics as earlier releases wrote them, from generated records. `tests/golden/topics/README.md` has the format.

use std::fs::File;
use std::io::{BufRead, BufReader};

use flate2::read::GzDecoder;
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::FutureRecord;
use serde::Deserialize;
use serde_json::Value;

use super::Pipeline;

pub const RELEASES: [&str; 2] = ["52f7a03", "ec2acd2"];

pub struct GoldenTopics(Vec<Stored>);

#[derive(Deserialize)]
struct Stored {
    topic: String,
    partition: i32,
    key: Option<Vec<u8>>,
    value: Option<Vec<u8>>,
    headers: Vec<(String, String)>,
}

impl GoldenTopics {
    pub fn of(release: &str) -> Self {
        let path = format!("{}/tests/golden/topics/{release}.jsonl.gz", env!("CARGO_MANIFEST_DIR"));
        let lines = BufReader::new(GzDecoder::new(File::open(path).unwrap())).lines();
        Self(lines.map(|line| serde_json::from_str(&line.unwrap()).unwrap()).collect())
    }

    /// The job records that the release was given.
    pub fn records(&self) -> Vec<Value> {
        self.values("jobs").map(|json| serde_json::from_slice(json).unwrap()).collect()
    }

    pub fn values(&self, short_name: &str) -> impl Iterator<Item = &[u8]> {
        self.0.iter().filter(move |stored| stored.topic == short_name).filter_map(|stored| stored.value.as_deref())
    }

    /// The topics must exist.
    pub fn plant(&self, pipeline: &Pipeline, short_names: &[&str]) {
        for short_name in short_names {
            let topic = pipeline.topic(short_name);
            pipeline.cluster.send(self.0.iter().filter(|stored| stored.topic == *short_name).map(|stored| {
                let add =
                    |all: OwnedHeaders, (key, value): &(String, String)| all.insert(Header { key, value: Some(value) });
                let headers = stored.headers.iter().fold(OwnedHeaders::new(), add);
                let addressed = FutureRecord::to(&topic).partition(stored.partition).headers(headers);
                FutureRecord { key: stored.key.as_deref(), payload: stored.value.as_deref(), ..addressed }
            }));
        }
    }
}

impl Pipeline<'_> {
    /// With the golden topics' partitions, and a memory so long that their dates never expire.
    pub fn for_golden_topics(self) -> Self {
        self.with("topics.partitions", "6").with("window.max_age", "50years").with("publish.ttl", "50years")
    }
}
