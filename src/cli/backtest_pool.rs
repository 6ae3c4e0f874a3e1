//! The pool that `backtest` makes its forecast for.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::value_parser;
use indicatif::ProgressBar;

use crate::apply::htcondor::schedd::Tools;
use crate::backtest::pool::{CYCLE_S, Machine, Pool, slots};
use crate::files;
use crate::runtime::stop::Stop;

const MAX_MACHINES: i64 = 1_000_000;
/// A forecast that was not asked for is not worth a long wait.
const OWN_POOL_TIMEOUT: Duration = Duration::from_secs(20);

#[derive(clap::Args)]
#[command(next_help_heading = "The forecast")]
pub struct PoolArgs {
    /// Forecast the waits on the pool in this output of `condor_status -long` or `-json` [default: on a schedd, its own]
    #[arg(long, value_name = "FILE", conflicts_with_all = ["machines", "machine_cores", "machine_memory_mb"])]
    pub pool: Option<PathBuf>,
    /// Forecast them on this many partitionable machines
    #[arg(long, value_name = "N", requires_all = ["machine_cores", "machine_memory_mb"])]
    #[arg(value_parser = value_parser!(u32).range(1..=MAX_MACHINES))]
    machines: Option<u32>,
    /// The cores of each machine
    #[arg(long, value_name = "N", requires = "machines", value_parser = value_parser!(u32).range(1..))]
    machine_cores: Option<u32>,
    /// The memory of each machine
    #[arg(long, value_name = "N", requires = "machines", value_parser = value_parser!(u32).range(1..))]
    machine_memory_mb: Option<u32>,
    /// Each machine is a pilot that ends after this long, such as 48h, and is followed by another
    #[arg(long, value_name = "DURATION", value_parser = lifetime_s)]
    machine_lifetime: Option<u32>,
}

impl PoolArgs {
    /// `None` where no pool is given, and this host has no schedd.
    pub fn pool(&self) -> Result<Option<Pool>> {
        let machines = match (&self.pool, self.machines, self.machine_cores.zip(self.machine_memory_mb)) {
            (Some(path), ..) => Some(machines_in_file(path).with_context(|| format!("--pool {}", path.display()))?),
            (None, Some(count), Some((cores, memory_mb))) => {
                Some(vec![Machine { cores, memory_mb, is_partitionable: true }; count as usize])
            }
            _ => machines_of_own_pool(),
        };
        ensure!(machines.is_some() || self.machine_lifetime.is_none(), "--machine-lifetime needs --pool or --machines");
        Ok(machines.map(|machines| Pool { machines, lifetime_s: self.machine_lifetime }))
    }
}

fn lifetime_s(text: &str) -> Result<u32> {
    let seconds = humantime::parse_duration(text)?.as_secs();
    ensure!(seconds > CYCLE_S, "a pilot must outlive a negotiation cycle of {CYCLE_S} s");
    Ok(u32::try_from(seconds).unwrap_or(u32::MAX))
}

fn machines_in_file(path: &Path) -> Result<Vec<Machine>> {
    let mut bytes = Vec::new();
    files::open(path, &ProgressBar::hidden())?.read_to_end(&mut bytes)?;
    slots::machines_in(&String::from_utf8_lossy(&bytes))
}

fn machines_of_own_pool() -> Option<Vec<Machine>> {
    let tools = Tools::new(OWN_POOL_TIMEOUT, Stop::default());
    let daemons = tools.setting("DAEMON_LIST").ok()??;
    daemons.split([',', ' ', '\t']).find(|daemon| daemon.eq_ignore_ascii_case("SCHEDD"))?;
    let output = tools.stdout_of("condor_status", &["-json", "-attributes", slots::ATTRIBUTES]);
    let machines = output.and_then(|output| slots::machines_in(&output).context("condor_status"));
    machines
        .inspect_err(|error| {
            tracing::warn!("no forecast for this schedd's pool without --pool or --machines: {error:#}")
        })
        .ok()
}
