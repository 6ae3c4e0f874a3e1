//! The GPU time that jobs reserved, and left unused.

use anyhow::Result;
use prometheus::CounterVec;

use crate::model::resource::Resource;
use crate::model::sample::{Sample, Stage};
use crate::runtime::metrics::{Catalogue, opts};

const NO_LABELS: &[&str] = &[];

/// A vector shows no series until it has counted something, so a pool without GPUs has none of these.
pub struct GpuMetrics {
    reserved: CounterVec,
    measured: CounterVec,
    unused: CounterVec,
}

impl GpuMetrics {
    pub fn new(all: &Catalogue) -> Result<Self> {
        let counter = |name, help| all.add(CounterVec::new(opts(name, help), NO_LABELS)?);
        Ok(Self {
            reserved: counter("gpu_reserved_seconds_total", "The GPUs of jobs that have ended, times wall time.")?,
            measured: counter("gpu_measured_seconds_total", "The part of that for which the busy time is known.")?,
            unused: counter("gpu_unused_seconds_total", "The part of the measured time in which the GPUs were idle.")?,
        })
    }

    pub fn count(&self, job: &Sample) {
        let Some(hours) = job.gpu_hours().filter(|_| job.stage > Stage::Held) else { return };
        let reserved_s = hours * 3600.0;
        self.reserved.with_label_values(NO_LABELS).inc_by(reserved_s);
        if let Some((busy, wall_s)) = job.used(Resource::Gpus).zip(job.wall_s()) {
            self.measured.with_label_values(NO_LABELS).inc_by(reserved_s);
            self.unused.with_label_values(NO_LABELS).inc_by((reserved_s - busy * wall_s).max(0.0));
        }
    }
}

#[test]
fn gpu_time_appears_with_the_first_gpu_job_and_only_measured_time_is_unused() {
    use crate::model::values::Measure;

    let all = Catalogue::without_process();
    let (metrics, mut job) = (GpuMetrics::new(&all).unwrap(), Sample::default());
    job.amounts.time.used_s = Measure::new(3600.0);
    metrics.count(&job);
    assert_eq!(all.to_text(), "");

    job.amounts.gpus.requested = Measure::new(2.0);
    metrics.count(&job);
    assert!(!all.to_text().contains("unused"));
    job.amounts.gpus.busy = Measure::new(0.5);
    metrics.count(&job);
    metrics.count(&Sample { stage: Stage::Held, ..job });
    for line in ["reserved_seconds_total 14400\n", "measured_seconds_total 7200\n", "unused_seconds_total 5400\n"] {
        assert!(all.to_text().contains(line), "{line}");
    }
}
