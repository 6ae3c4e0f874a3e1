//! The service's Prometheus metrics: those of its own Kafka clients, beside the shared ones.

use anyhow::Result;
use prometheus::{IntCounter, IntGauge, IntGaugeVec};

use super::health::Health;
use crate::metrics::{RecordMetrics, SizingMetrics};
use crate::policy::settings::Policies;
use crate::runtime::clock;
use crate::runtime::metrics::{Catalogue, opts};

pub struct Metrics {
    catalogue: Catalogue,
    pub records: RecordMetrics,
    pub sizing: SizingMetrics,
    pub lag: IntGaugeVec,
    pub observations_written: IntCounter,
    pub observations_read: IntCounter,
    pub ticks_written: IntCounter,
    pub ticks_read: IntCounter,
    pub unreadable: IntCounter,
    pub partitions: IntGauge,
    pub replay_partitions: IntGauge,
    pub replay_remaining: IntGauge,
    pub rejects_lost: IntCounter,
    pub input_lost: IntCounter,
    pub inputs_replaced: IntCounter,
    silence: IntGaugeVec,
    ready: IntGauge,
}

impl Metrics {
    pub fn new(policies: &Policies) -> Result<Self> {
        let all = Catalogue::new()?;
        let lag = opts("consumer_lag_records", "Records not yet read, in this replica's partitions.");
        let silence = opts("loop_silence_seconds", "Time since the router's or the sizer's loop last turned.");
        Ok(Self {
            records: RecordMetrics::new(&all, clock::now_s())?,
            sizing: SizingMetrics::new(&all, policies)?,
            lag: all.add(IntGaugeVec::new(lag, &["role"])?)?,
            observations_written: all.counter("observations_written_total", "Observations that the router wrote.")?,
            observations_read: all
                .counter("observations_read_total", "Observations that the sizer read, replays included.")?,
            ticks_written: all
                .counter("ticks_written_total", "Ticks of watermarks that the router wrote, one for each partition.")?,
            ticks_read: all
                .counter("ticks_read_total", "Ticks of watermarks that the sizer read, replays included.")?,
            unreadable: all.counter(
                "unreadable_messages_total",
                "Messages on the observation or controls topic that jobsizer did not write.",
            )?,
            partitions: all.gauge("partitions", "Observation partitions that this replica owns.")?,
            replay_partitions: all.gauge("replay_partitions", "Owned partitions that are still being replayed.")?,
            replay_remaining: all.gauge("replay_remaining_records", "Offsets still to replay.")?,
            rejects_lost: all
                .counter("rejects_lost_total", "Bad records that could not be noted in the rejects topic.")?,
            input_lost: all
                .counter("input_records_lost_total", "Records that left an input topic before they were read.")?,
            inputs_replaced: all
                .counter("input_topics_replaced_total", "Times that an input topic was deleted and made again.")?,
            silence: all.add(IntGaugeVec::new(silence, &["role"])?)?,
            ready: all.gauge("ready", "1 when /readyz is true.")?,
            catalogue: all,
        })
    }

    pub fn to_text(&self, health: &Health) -> String {
        self.ready.set(health.readiness().is_ok().into());
        for pulse in health.pulses() {
            self.silence.with_label_values(&[pulse.role]).set(pulse.silence().as_secs() as i64);
            // The series is there from a loop's start, before its first measurement.
            if pulse.has_started() {
                self.lag.with_label_values(&[pulse.role]);
            }
        }
        self.records.set_age(clock::now_s());
        self.catalogue.to_text()
    }
}
