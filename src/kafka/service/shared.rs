//! What the service's threads have in common.

use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;

use super::health::Health;
use super::metrics::Metrics;
use crate::engine::settings::EngineSettings;
use crate::kafka::settings::{KafkaSetup, ServiceConfig};
use crate::kafka::topics::Layout;
use crate::records::Reader;
use crate::runtime::clock;
use crate::runtime::stop::Stop;
use crate::web::backend::Questions;

/// All the settings of the service.
pub struct ServiceSetup {
    pub setup: KafkaSetup,
    pub service: ServiceConfig,
    pub reader: Reader,
    pub engine: EngineSettings,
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

    pub fn expiry_clock_s(&self) -> Option<i64> {
        (self.broker == Broker::Real).then(clock::now_s)
    }
}
