//! A program's Prometheus registry.

use anyhow::Result;
use prometheus::core::Collector;
use prometheus::process_collector::ProcessCollector;
use prometheus::{IntCounter, IntCounterVec, IntGauge, Opts, Registry, TextEncoder};

/// A registry whose metrics are all named `jobsizer_*`, beside those of the process.
pub struct Catalogue(Registry);

impl Catalogue {
    pub fn new() -> Result<Self> {
        let registry = Registry::new();
        registry.register(Box::new(ProcessCollector::for_self()))?;
        Ok(Self(registry))
    }

    /// For a page that has the metrics of the process from another catalogue.
    pub fn without_process() -> Self {
        Self(Registry::new())
    }

    pub fn counter(&self, name: &str, help: &str) -> Result<IntCounter> {
        self.add(IntCounter::with_opts(opts(name, help))?)
    }

    pub fn gauge(&self, name: &str, help: &str) -> Result<IntGauge> {
        self.add(IntGauge::with_opts(opts(name, help))?)
    }

    /// Every series starts at 0, so that `rate` sees the first event too.
    pub fn counters(&self, name: &str, help: &str, labels: &[(&str, Vec<&str>)]) -> Result<IntCounterVec> {
        let counters =
            IntCounterVec::new(opts(name, help), &labels.iter().map(|(label, _)| *label).collect::<Vec<_>>())?;
        let series = labels.iter().fold(vec![Vec::new()], |prefixes: Vec<Vec<&str>>, (_, values)| {
            prefixes
                .iter()
                .flat_map(|prefix| values.iter().map(|value| [prefix.as_slice(), &[*value]].concat()))
                .collect()
        });
        series.iter().for_each(|values| drop(counters.with_label_values(values)));
        self.add(counters)
    }

    pub fn add<C: Collector + Clone + 'static>(&self, collector: C) -> Result<C> {
        self.0.register(Box::new(collector.clone()))?;
        Ok(collector)
    }

    pub fn to_text(&self) -> String {
        TextEncoder::new().encode_to_string(&self.0.gather()).expect("gathered metrics are valid")
    }
}

pub fn opts(name: &str, help: &str) -> Opts {
    Opts::new(name, help).namespace("jobsizer")
}
