//! What each process on a schedd's host says of itself, so that an operator of many can see them all.

use anyhow::Result;
use clap::ValueEnum;
use prometheus::{Gauge, IntGauge};

use crate::runtime::clock;
use crate::runtime::metrics::{Catalogue, opts};

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// A process that has not heard from Kafka for this long is not ready.
const STALE_AFTER_S: i64 = 60;

pub fn describe_agent(all: &Catalogue, mode: impl ValueEnum, canary_percent: u8) -> Result<()> {
    describe(all, "agent_info", mode.to_possible_value().expect("no mode is hidden").get_name())?;
    let canary = opts("agent_canary_ratio", "The share of tasks that the agent may edit.");
    all.add(Gauge::with_opts(canary)?)?.set(f64::from(canary_percent) / 100.0);
    Ok(())
}

pub fn describe_feed(all: &Catalogue, takes_snapshots: bool) -> Result<()> {
    describe(all, "feed_info", if takes_snapshots { "history-and-queue" } else { "history" })
}

/// For the source of an agent's advice to set.
pub fn advice_freshness(all: &Catalogue) -> Result<IntGauge> {
    let help = "When the agent's advice was last known to be current, or when the agent started.";
    let gauge = all.gauge("agent_advice_fresh_timestamp_seconds", help)?;
    gauge.set(clock::now_s());
    Ok(gauge)
}

/// For `/readyz`. `last_s` is when Kafka was last heard from.
pub fn check_contact(last_s: &IntGauge, now_s: i64) -> Result<(), &'static str> {
    if now_s - last_s.get() > STALE_AFTER_S { Err("waiting for Kafka") } else { Ok(()) }
}

pub fn missing_paths(all: &Catalogue) -> Result<IntGauge> {
    all.gauge("feed_missing_paths", "Followed files or folders that do not exist, or cannot be read.")
}

fn describe(all: &Catalogue, name: &str, mode: &str) -> Result<()> {
    let info = opts(name, "Always 1.").const_label("mode", mode).const_label("version", VERSION);
    all.add(IntGauge::with_opts(info)?)?.set(1);
    Ok(())
}
