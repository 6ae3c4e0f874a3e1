//! What the service's threads have in common.

use std::sync::atomic::AtomicBool;
use std::sync::{Mutex, OnceLock};

use super::health::Health;
use super::metrics::Metrics;
use crate::engine::settings::EngineSettings;
use crate::kafka::settings::{KafkaSetup, ServiceConfig};
use crate::kafka::topic_ids::TopicIds;
use crate::kafka::topics::Layout;
use crate::records::Reader;
use crate::runtime::clock;
use crate::runtime::stop::Stop;
use crate::size::Sizing;
use crate::web::backend::Questions;

/// All the settings of the service.
pub struct ServiceSetup {
    pub setup: KafkaSetup,
    pub service: ServiceConfig,
    pub reader: Reader,
    pub engine: EngineSettings,
    pub sizing: Sizing,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Broker {
    Real,
    /// The demo's: it takes no admin calls, and its advice does not expire.
    Embedded,
}

pub struct Shared {
    pub setup: KafkaSetup,
    pub metrics: Metrics,
    pub health: Health,
    pub stop: Stop,
    /// Where other replicas reach this one.
    pub address: String,
    /// Known once the topics have been checked.
    pub layout: OnceLock<Layout>,
    /// The last that each topic was seen with.
    pub topic_ids: Mutex<TopicIds>,
    /// While set, nothing is published.
    pub is_paused: AtomicBool,
    pub broker: Broker,
    /// For the sizer's engine. They fail if this replica runs no sizer.
    pub questions: Questions,
}

impl Shared {
    pub fn sizer_group(&self) -> String {
        format!("{}.sizer", self.setup.kafka.group)
    }

    pub fn topic_ids(&self) -> TopicIds {
        self.topic_ids.lock().expect("nothing panics under this lock").clone()
    }

    pub fn expiry_clock_s(&self) -> Option<i64> {
        (self.broker == Broker::Real).then(clock::now_s)
    }
}
