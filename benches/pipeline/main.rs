//! jobsizer against its peers, in one run. `docs/performance.md` has the method and the figures.
//!
//! `cargo bench --bench pipeline -- [throughput] [latency] [snapshots] [scale] [files] [backtest] [advise] [replay]`

mod clients;
mod cost;
mod earlier;
mod files;
#[path = "../../tests/system/harness/mod.rs"]
#[allow(dead_code, unused_imports)]
mod harness;
mod latency;
mod scale;
mod service;
mod snapshots;
mod throughput;
mod workload;

use std::cell::LazyCell;
use std::ops::RangeBounds;
use std::process::ExitCode;

use anyhow::Result;

use self::harness::Cluster;

/// Prints each measurement as it is made, and remembers whether any missed its target.
#[derive(Default)]
pub struct Results {
    has_missed: bool,
}

impl Results {
    pub fn note(&self, what: &str, value: f64) {
        println!("{what:<62} {value:>12.2}");
    }

    pub fn target(&mut self, what: &str, value: f64, wanted: impl RangeBounds<f64> + std::fmt::Debug) {
        let is_met = wanted.contains(&value);
        self.has_missed |= !is_met;
        println!("{what:<62} {value:>12.2}   target {wanted:?}: {}", if is_met { "met" } else { "MISSED" });
    }
}

type Part = fn(&Cluster, &mut Results) -> Result<()>;

fn main() -> Result<ExitCode> {
    let arguments: Vec<String> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    if let [mode, brokers, topic] = arguments.as_slice()
        && mode == throughput::FLOOR_MODE
    {
        return throughput::be_the_floor(brokers, topic).and(Ok(ExitCode::SUCCESS));
    }
    let is_wanted = |name: &str| arguments.is_empty() || arguments.iter().any(|argument| argument == name);
    let mut results = Results::default();
    if is_wanted("files") {
        files::measure(&mut results)?;
    }
    if is_wanted("backtest") {
        files::measure_backtest(&mut results)?;
    }
    let parts: [(&str, Part); 4] = [
        ("throughput", throughput::measure),
        ("latency", latency::measure),
        ("snapshots", snapshots::measure),
        ("scale", scale::measure),
    ];
    let cluster = LazyCell::new(|| Cluster::start(&[("KAFKA_JVM_OPTIONS", "-Xmx2g -XX:+UseParallelGC")]));
    for (_, measure) in parts.iter().filter(|(name, _)| is_wanted(name)) {
        measure(&cluster, &mut results)?;
    }
    if let Some(earlier) = std::env::var_os(earlier::VARIABLE) {
        if is_wanted("advise") {
            earlier::measure_advise(&earlier, &mut results)?;
        }
        if is_wanted("replay") {
            earlier::measure_replay(&earlier, &cluster, &mut results)?;
        }
    } else if is_wanted("advise") || is_wanted("replay") {
        println!("NOT RUN: advise and replay; set {} to the binary of an earlier build", earlier::VARIABLE);
    }
    Ok(if results.has_missed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}
