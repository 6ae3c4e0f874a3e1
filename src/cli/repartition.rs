use anyhow::{Result, ensure};

use crate::config::Config;
use crate::kafka::cluster::{Cluster, count_partitions};
use crate::kafka::outbox::{Outbox, Outgoing};
use crate::kafka::tail::Tail;
use crate::kafka::topics::Purpose;
use crate::kafka::{partition_of, wire};
use crate::runtime::stop::Stop;

/// Copies observations from an old topic into the configured one, which may have more partitions
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  jobsizer repartition --from jobsizer.observations \\\n    --set topics.observations=jobsizer.observations.48 --set topics.partitions=48"
)]
pub struct Args {
    /// The old topic, which is left as it is
    #[arg(long, value_name = "TOPIC")]
    from: String,
}

impl Args {
    /// Running it twice only repeats observations, which changes nothing.
    pub fn run(self, config: &Config) -> Result<()> {
        let to = &config.topics.observations;
        ensure!(self.from != *to, "set topics.observations to the name of a new topic");
        let mut old = Tail::open(&config.kafka, &self.from)?;
        Cluster::connect(&config.kafka)?
            .create_missing(&config.kafka_setup(), |purpose| purpose == Purpose::Observations)?;
        let num_partitions = count_partitions(&config.kafka, to)?;
        let outbox = Outbox::new(&config.kafka, Stop::default())?;
        let (mut encoded, mut num_copied) = (wire::Encoded::default(), 0_u64);
        old.catch_up(|message| {
            let Some(decoded) = wire::decode_any(message)? else {
                return Ok(());
            };
            encoded.set(decoded.task_key, &decoded.sample, num_partitions);
            num_copied += 1;
            let outgoing = Outgoing::to(to)
                .key(&encoded.key)
                .payload(&encoded.value)
                .partition(partition_of(decoded.task_key, num_partitions));
            outbox.send(Outgoing { timestamp: rdkafka::Message::timestamp(message).to_millis(), ..outgoing })
        })?;
        outbox.wait_for_acknowledgement()?;
        super::print(format!("copied {num_copied} observations to the {num_partitions} partitions of {to}"))
    }
}
