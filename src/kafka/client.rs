//! Client settings, and the logging of what librdkafka has to say.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use rdkafka::ClientContext;
use rdkafka::config::{ClientConfig, FromClientConfigAndContext, RDKafkaLogLevel};
use rdkafka::consumer::ConsumerContext;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};

use crate::kafka::settings::KafkaConfig;
use crate::runtime::logging::Throttle;

pub const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);

/// Correctness depends on these, so `kafka.properties` may not set them, under any of their names.
const OWNED: &[&str] = &[
    "acks",
    "request.required.acks",
    "enable.idempotence",
    "message.timeout.ms",
    "delivery.timeout.ms",
    "retries",
    "message.send.max.retries",
    "partitioner",
    "transactional.id",
    "delivery.report.only.error",
    "allow.auto.create.topics",
    "enable.auto.commit",
    "auto.commit.enable",
    "enable.auto.offset.store",
    "auto.offset.reset",
    "enable.partition.eof",
    "isolation.level",
    "group.id",
    "group.protocol",
    "partition.assignment.strategy",
    "topic.blacklist",
    "bootstrap.servers",
    "metadata.broker.list",
];

const PRODUCER: &[(&str, &str)] = &[
    ("enable.idempotence", "true"),
    ("acks", "all"),
    // Never give up on a message: a full queue stops the reading instead.
    ("message.timeout.ms", "0"),
    ("delivery.report.only.error", "true"),
    ("partitioner", "murmur2_random"),
    ("compression.type", "lz4"),
    ("linger.ms", "50"),
    // A consumer must take a batch whole, however small its fetches are.
    ("batch.num.messages", "2000"),
    ("queue.buffering.max.messages", "10000"),
    ("queue.buffering.max.kbytes", "16384"),
];

const CONSUMER: &[(&str, &str)] = &[
    ("enable.auto.commit", "false"),
    ("enable.auto.offset.store", "false"),
    ("auto.offset.reset", "earliest"),
    ("group.protocol", "classic"),
    ("partition.assignment.strategy", "cooperative-sticky"),
    ("session.timeout.ms", "15000"),
    ("heartbeat.interval.ms", "1000"),
    // The default of a second cuts the speed of a replay to a quarter.
    ("fetch.queue.backoff.ms", "1"),
    ("fetch.wait.max.ms", "200"),
    // Small fetches are still in the cache when they are parsed, which halves the cost of copying.
    ("fetch.max.bytes", "1048576"),
    ("queued.max.messages.kbytes", "2048"),
    ("queued.min.messages", "20000"),
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ClientRole {
    Producer,
    Consumer,
    Admin,
}

pub fn check_properties(kafka: &KafkaConfig) -> Result<()> {
    let mut settings = ClientConfig::new();
    for (name, value) in &kafka.properties.0 {
        if OWNED.iter().any(|owned| name == owned || name.strip_prefix("topic.") == Some(owned)) {
            bail!("kafka.properties: {name} cannot be set: jobsizer sets it itself, and its results depend on that");
        }
        settings.set(name, value);
    }
    settings.create_native_config().map(drop).map_err(|error| without_secrets(&error, kafka))
}

/// `extra` adds to the defaults of the `role`, and the user's properties come last.
pub fn create<T, C>(kafka: &KafkaConfig, role: ClientRole, extra: &[(&str, &str)], context: C) -> Result<T>
where
    T: FromClientConfigAndContext<C>,
    C: ClientContext,
{
    let defaults = match role {
        ClientRole::Producer => PRODUCER,
        ClientRole::Consumer => CONSUMER,
        ClientRole::Admin => &[],
    };
    let common = [
        ("bootstrap.servers", kafka.brokers.as_str()),
        ("client.id", "jobsizer"),
        // A topic that the broker created by itself would have the wrong cleanup policy.
        ("allow.auto.create.topics", "false"),
        ("reconnect.backoff.max.ms", "2000"),
    ];
    let mut settings = ClientConfig::new();
    let properties = kafka.properties.0.iter().map(|(name, value)| (name.as_str(), value.as_str()));
    for (name, value) in common.iter().chain(defaults).chain(extra).copied().chain(properties) {
        settings.set(name, value);
    }
    // An OpenSSL that is built in does not know where this host keeps its certificate authorities.
    let has_authorities = kafka.properties.0.keys().any(|name| name.starts_with("ssl.ca."))
        || ["SSL_CERT_FILE", "SSL_CERT_DIR"].into_iter().any(|name| std::env::var_os(name).is_some());
    if cfg!(feature = "portable") && !has_authorities {
        settings.set("ssl.ca.location", "probe");
    }
    // librdkafka refuses a fetch limit below this, and works one out itself if it has none.
    if kafka.properties.0.contains_key("message.max.bytes") && !kafka.properties.0.contains_key("fetch.max.bytes") {
        settings.remove("fetch.max.bytes");
    }
    let is_debugging = kafka.properties.0.contains_key("debug");
    settings.set_log_level(if is_debugging { RDKafkaLogLevel::Debug } else { RDKafkaLogLevel::Warning });
    settings.create_with_context(context).map_err(|error| without_secrets(&error, kafka))
}

/// rdkafka's own message quotes the value that it refused.
fn without_secrets(error: &KafkaError, kafka: &KafkaConfig) -> anyhow::Error {
    let text = match error {
        KafkaError::ClientConfig(_, description, name, _) => format!("{name}: {description}"),
        other => other.to_string(),
    };
    anyhow!("kafka.properties: {}", Logs::new(kafka).redact(&text))
}

/// The context of every client.
#[derive(Clone)]
pub struct Logs {
    brokers: String,
    secrets: Vec<String>,
    throttle: Arc<Throttle>,
}

impl Logs {
    pub fn new(kafka: &KafkaConfig) -> Self {
        let is_secret = |name: &str| {
            ["pass", "secret", "jaas", "key.pem", "oauthbearer.config"].iter().any(|word| name.contains(word))
        };
        let secrets = kafka.properties.0.iter().filter(|(name, value)| is_secret(name) && !value.is_empty());
        Self {
            brokers: kafka.brokers.clone(),
            secrets: secrets.map(|(_, value)| value.clone()).collect(),
            throttle: Arc::default(),
        }
    }

    /// Most of what a consumer reports passes by itself, and librdkafka keeps trying.
    pub fn survive(&self, error: KafkaError) -> Result<()> {
        use RDKafkaErrorCode::{AllBrokersDown, BrokerTransportFailure};
        match error {
            KafkaError::MessageConsumptionFatal(_) => bail!("kafka at {}: {error}", self.brokers),
            // Already logged, with more detail.
            KafkaError::MessageConsumption(AllBrokersDown | BrokerTransportFailure) => {}
            _ => self.warn(&error.to_string()),
        }
        Ok(())
    }

    fn redact(&self, text: &str) -> String {
        self.secrets.iter().fold(text.to_owned(), |text, secret| text.replace(secret, "[redacted]"))
    }

    fn warn(&self, text: &str) {
        if self.throttle.allows() {
            tracing::warn!(brokers = %self.brokers, "kafka: {}", self.redact(text));
        }
    }
}

impl ClientContext for Logs {
    fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        // CONFWARN says that a producer ignores a consumer's property. FAIL also comes as an error.
        if (level as i32) > RDKafkaLogLevel::Warning as i32 || matches!(facility, "CONFWARN" | "FAIL") {
            tracing::debug!("kafka: {}", self.redact(message));
        } else {
            self.warn(message);
        }
    }

    fn error(&self, error: KafkaError, reason: &str) {
        if error.rdkafka_error_code() != Some(RDKafkaErrorCode::PartitionEOF) {
            self.warn(reason);
        }
    }
}

impl ConsumerContext for Logs {}

/// Forwards the logging of a context that holds a [`Logs`] in the field `logs`.
macro_rules! forward_logs {
    () => {
        fn log(&self, level: rdkafka::config::RDKafkaLogLevel, facility: &str, message: &str) {
            self.logs.log(level, facility, message);
        }

        fn error(&self, error: rdkafka::error::KafkaError, reason: &str) {
            self.logs.error(error, reason);
        }
    };
}
pub(super) use forward_logs;

#[cfg(test)]
mod tests {
    use rdkafka::consumer::BaseConsumer;

    use super::*;

    #[test]
    fn a_larger_message_size_does_not_clash_with_the_small_fetches() {
        let mut kafka = KafkaConfig { brokers: String::new(), ..KafkaConfig::default() };
        kafka.properties.0.insert("message.max.bytes".into(), "5000000".into());
        let consumer: Result<BaseConsumer<Logs>> = create(&kafka, ClientRole::Consumer, &[], Logs::new(&kafka));
        assert_eq!(consumer.err().map(|error| error.to_string()), None);
    }

    #[test]
    fn refused_properties_are_named_and_their_values_are_not() {
        for name in ["enable.auto.commit", "topic.auto.offset.reset", "acks", "sasl.pasword", "sasl.jaas.config"] {
            let mut kafka = KafkaConfig::default();
            kafka.properties.0.insert(name.into(), "hunter2".into());
            let message = check_properties(&kafka).unwrap_err().to_string();
            assert!(message.contains(name) && !message.contains("hunter2"), "{message}");
        }
    }
}
