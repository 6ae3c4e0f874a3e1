//! Where `explain` takes a task's jobs from.

use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::Result;
use rdkafka::Offset;
use tempfile::NamedTempFile;

use crate::config::Config;
use crate::engine::view::TaskCopy;
use crate::engine::{Delivery, Engine};
use crate::files;
use crate::files::summary::Summary;
use crate::kafka::settings::KafkaSetup;
use crate::kafka::tail::Tail;
use crate::kafka::wire::{self, Body};
use crate::kafka::{cluster, controls, partition_of};
use crate::local::state::StateFolder;
use crate::model::task::TaskKey;
use crate::model::update::Update;
use crate::policy::Trail;
use crate::report::paste::TimeRequests;
use crate::runtime::clock;
use crate::window::Arrival;

pub enum Origin {
    Files(Vec<PathBuf>),
    State(StateFolder),
    Kafka,
}

pub struct KnownTasks {
    engine: Engine,
    pub times: TimeRequests,
    summary: Option<Summary>,
}

impl Origin {
    /// A pipe can be read only once. The copies of pipes last as long as the result.
    pub fn make_rereadable(&mut self) -> Result<Vec<NamedTempFile>> {
        let Self::Files(paths) = self else { return Ok(Vec::new()) };
        let mut copies = Vec::new();
        for path in paths {
            let mut pipe: Box<dyn io::Read> = match path.metadata() {
                _ if path == Path::new("-") => Box::new(io::stdin()),
                Ok(metadata) if !metadata.is_file() && !metadata.is_dir() => Box::new(File::open(&path)?),
                _ => continue,
            };
            let mut copy = NamedTempFile::new()?;
            io::copy(&mut pipe, &mut copy)?;
            *path = copy.path().to_owned();
            copies.push(copy);
        }
        Ok(copies)
    }

    pub fn load(&self, keys: &BTreeSet<TaskKey>, config: &Config) -> Result<KnownTasks> {
        let (mut engine, mut times, mut summary) =
            (Engine::whole(&config.engine()), TimeRequests::new(&config.records)?, None);
        let is_wanted = |key: &TaskKey| keys.contains(key);
        match self {
            Self::Files(paths) => {
                summary = Some(files::observe(paths, &config.reader()?, |observation| {
                    if is_wanted(&observation.key) {
                        times.note(observation);
                    }
                    let filings = observation.filings().filter(|(key, _)| is_wanted(key));
                    Ok(engine.observe_job(&observation.sample, filings, Delivery::Replayed) != Arrival::New)
                })?);
            }
            Self::State(state) => state.fill(&mut engine, &config.reader()?, is_wanted)?,
            Self::Kafka => fill_from_kafka(&mut engine, &config.kafka_setup(), keys)?,
        }
        Ok(KnownTasks { engine, times, summary })
    }
}

impl KnownTasks {
    pub fn task(&self, key: &TaskKey) -> Option<TaskCopy> {
        self.engine.view().task(key, Some(clock::now_s())).found()
    }

    pub fn update(&self, key: &TaskKey) -> Option<Update> {
        Some(self.task(key)?.assess(&mut Trail::default()).update)
    }

    /// Says what became of the files' records, and fails if none was usable.
    pub fn finish(&self) -> Result<()> {
        self.summary.as_ref().map_or(Ok(()), Summary::finish)
    }
}

fn fill_from_kafka(engine: &mut Engine, setup: &KafkaSetup, keys: &BTreeSet<TaskKey>) -> Result<()> {
    for control in controls::read_all(setup)?.iter() {
        engine.set_control(control.clone());
    }
    let topic = &setup.topics.observations;
    let num_partitions = cluster::count_partitions(&setup.kafka, topic)?;
    let partitions = keys.iter().map(|key| partition_of(key.as_str(), num_partitions));
    Tail::open_at(&setup.kafka, topic, partitions, Offset::Beginning)?.catch_up(|message| {
        match wire::decode(message, num_partitions)? {
            Some(Body::Job(job)) if keys.contains(job.task_key) => {
                let taken = engine.observe(Engine::ONLY_SHARD, job.task_key, job.sample, Delivery::Replayed);
                taken.expect("the key is a task's, and the engine owns every task");
            }
            Some(Body::Tick(tick)) => drop(engine.observe_tick(Engine::ONLY_SHARD, tick)),
            _ => {}
        }
        Ok(())
    })
}
