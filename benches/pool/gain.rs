//! How fast each queue drained, as a share of the rate of the same jobs tuned by hand.

use crate::run::{Drain, Tuning};
use crate::workload::{JOB_SECONDS, NUM_JOBS, Workload};

const COLD_TARGET_PERCENT: f64 = 55.0;
const WARM_TARGET_PERCENT: f64 = 90.0;

/// Returns the targets that were missed.
pub fn report(workloads: &[&'static Workload]) -> Vec<String> {
    println!("\n{NUM_JOBS} jobs of {JOB_SECONDS} s on each pool\n");
    println!("| Run | Time to drain, s | Of the hand-tuned rate | Starts lost | Jobs lost |\n|---|--:|--:|--:|--:|");
    let mut misses = Vec::new();
    for run in workloads.iter().flat_map(|workload| workload.runs()) {
        let (name, Drain { seconds, num_starts_lost, num_jobs_lost }) = (run.name(), run.drain());
        let percent = 100.0 * run.workload.run(Tuning::ByHand).drain().seconds / seconds;
        println!("| {name} | {seconds:.0} | {percent:.1}% | {num_starts_lost} | {num_jobs_lost} |");
        let target = match run.tuning {
            Tuning::Cold => COLD_TARGET_PERCENT,
            Tuning::Warm => WARM_TARGET_PERCENT,
            Tuning::ByHand | Tuning::Untouched => 0.0,
        };
        if percent < target {
            misses.push(format!("{name}: {percent:.1}% of the hand-tuned rate, and the target is {target}%"));
        }
        if num_jobs_lost > 0 {
            misses.push(format!("{name}: {num_jobs_lost} jobs were lost"));
        }
    }
    misses
}
