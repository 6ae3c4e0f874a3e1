use anyhow::{Result, ensure};
use rdkafka::Message;

use crate::config::Config;
use crate::kafka::cluster::{Cluster, count_partitions};
use crate::kafka::observations::ObservationWriter;
use crate::kafka::outbox::Outbox;
use crate::kafka::tail::Tail;
use crate::kafka::topics::Purpose;
use crate::kafka::wire::{self, Body};
use crate::runtime::stop::Stop;
use crate::window::watermark::{TickArrival, Watermarks};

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
        let (mut writer, mut num_copied) = (ObservationWriter::new(to, num_partitions), 0_u64);
        // Each old partition holds every tick, and only the newest few matter.
        let mut ticks = Watermarks::default();
        old.catch_up(|message| match wire::decode_any(message)?.map(|decoded| decoded.body) {
            Some(Body::Tick(tick)) if ticks.insert(tick) == TickArrival::Ignored => Ok(()),
            Some(body) => {
                num_copied += u64::from(matches!(body, Body::Job(_)));
                writer.write(&outbox, &body, message.timestamp().to_millis())
            }
            None => Ok(()),
        })?;
        outbox.wait_for_acknowledgement()?;
        super::print(format!("copied {num_copied} observations to the {num_partitions} partitions of {to}"))
    }
}
