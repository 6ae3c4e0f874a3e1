use anyhow::Result;

use crate::config::Config;
use crate::kafka::service::{Broker, Service};
use crate::kafka::settings::Role;
use crate::runtime::stop::Stop;

/// The service: job records in, sizing updates out
#[derive(clap::Args)]
#[command(after_help = "Example:\n  jobsizer run --brokers kafka1:9092,kafka2:9092 --listen 127.0.0.1:9464")]
pub struct Args {
    /// Where to serve /metrics, the probes and the status page [default: 127.0.0.1:9464]
    #[arg(long, value_name = "ADDR")]
    listen: Option<String>,
    /// Which halves of the pipeline to run [default: all]
    #[arg(long)]
    role: Option<Role>,
}

impl Args {
    pub fn run(self, mut config: Config) -> Result<()> {
        config.service.listen = self.listen.unwrap_or(config.service.listen);
        config.service.role = self.role.unwrap_or(config.service.role);
        config.window.use_service_age();
        Service::start(config.service_setup()?, Broker::Real, Stop::on_signal()?)?.wait()?;
        tracing::info!("stopped");
        Ok(())
    }
}
