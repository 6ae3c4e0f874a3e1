//! The whole pipeline on librdkafka's embedded broker.

pub mod workload;

use std::collections::BTreeMap;
use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::{Result, bail};
use rdkafka::Message;
use rdkafka::mocking::MockCluster;
use rdkafka::producer::DefaultProducerContext;

use crate::config::Config;
use crate::kafka::outbox::{Outbox, Outgoing};
use crate::kafka::service::{Broker, Service};
use crate::kafka::settings::{KafkaConfig, Role, TopicsConfig};
use crate::kafka::tail::Tail;
use crate::kafka::topics;
use crate::model::update::Update;
use crate::runtime::stop::Stop;

/// A partition of the embedded broker keeps 5 MiB and silently drops what is older, so the
/// pipeline is left to drain each time that this much has been sent.
const PACE_BYTES: usize = 1 << 20;

pub struct Demo {
    pub service: Service,
    outbox: Outbox,
    updates: Tail,
    /// The latest update of each key, and the number of messages read.
    read_back: (BTreeMap<Vec<u8>, Update>, u64),
    num_sent: u64,
    num_undrained_bytes: usize,
    _cluster: MockCluster<'static, DefaultProducerContext>,
}

impl Demo {
    pub fn start(mut config: Config, stop: Stop) -> Result<Self> {
        let cluster = MockCluster::new(1)?;
        // Nothing in a site's configuration may point the demo at its real cluster.
        config.kafka = KafkaConfig { brokers: cluster.bootstrap_servers(), ..KafkaConfig::default() };
        config.kafka.properties.0.insert("fetch.wait.max.ms".into(), "10".into());
        (config.topics, config.service.role) = (TopicsConfig::default(), Role::All);
        let setup = config.kafka_setup();
        for (name, purpose) in topics::all(&setup) {
            cluster.create_topic(name, topics::partitions_to_create(&setup, purpose), 1)?;
        }
        Ok(Self {
            outbox: Outbox::new(&config.kafka, stop.clone())?,
            updates: Tail::open(&config.kafka, &config.topics.updates)?,
            service: Service::start(config.service_setup()?, Broker::Embedded, stop)?,
            read_back: Default::default(),
            num_sent: 0,
            num_undrained_bytes: 0,
            _cluster: cluster,
        })
    }

    pub fn send(&mut self, record: &str) -> Result<()> {
        self.outbox.send(Outgoing::to(&self.service.shared.setup.topics.inputs[0]).payload(record.as_bytes()))?;
        self.num_sent += 1;
        self.num_undrained_bytes += record.len();
        if self.num_undrained_bytes >= PACE_BYTES { self.drain() } else { Ok(()) }
    }

    /// Publishing is paused until all the input is in, so that damping hides none of it.
    pub fn finish(&mut self) -> Result<Vec<Update>> {
        self.drain()?;
        let shared = self.service.shared.clone();
        shared.is_paused.store(false, Ordering::Relaxed);
        self.wait_until(|demo| {
            let is_idle = shared.questions.ask(|engine| engine.is_idle()).blocking_recv().unwrap_or(false);
            is_idle && demo.read_back.1 >= shared.metrics.sizing.num_updates()
        })?;
        Ok(std::mem::take(&mut self.read_back.0).into_values().collect())
    }

    fn drain(&mut self) -> Result<()> {
        self.outbox.wait_for_acknowledgement()?;
        self.num_undrained_bytes = 0;
        let shared = self.service.shared.clone();
        let metrics = &shared.metrics;
        self.wait_until(|demo| {
            metrics.records.num_records() >= demo.num_sent
                && metrics.observations_read.get() >= metrics.observations_written.get()
                && metrics.ticks_read.get() >= metrics.ticks_written.get()
        })
    }

    fn wait_until(&mut self, is_done: impl Fn(&Self) -> bool) -> Result<()> {
        while !is_done(self) {
            if self.service.shared.stop.is_requested() {
                self.service.wait()?;
                bail!("interrupted");
            }
            let (latest, num_read) = &mut self.read_back;
            *num_read += self.updates.poll(Duration::from_millis(5), |message| {
                let key = message.key().unwrap_or_default().to_vec();
                match message.payload() {
                    Some(json) => latest.insert(key, serde_json::from_slice(json)?),
                    None => latest.remove(&key),
                };
                Ok(())
            })? as u64;
        }
        Ok(())
    }
}
