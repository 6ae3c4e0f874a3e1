//! The forecast against the real pools. As before a rollout, it is made from the untouched pool's history alone.

use crate::run::Tuning;
use crate::workload::Workload;

const MAX_ERROR_PERCENT: f64 = 15.0;

/// Returns the targets that were missed.
pub fn report(workloads: &[&'static Workload]) -> Vec<String> {
    println!("\n| Run | Time to drain, s | Forecast, s | Error |\n|---|--:|--:|--:|");
    let mut misses = Vec::new();
    for workload in workloads {
        let lifetime = workload.pilot_life_s.map(|life_s| format!("--machine-lifetime={life_s}s"));
        let mut arguments = vec!["backtest", "history", "--pool", "slots", "--policy", "auto", "--json"];
        arguments.extend(lifetime.as_deref());
        let lines = workload.run(Tuning::Untouched).jobsizer(&arguments);
        for (tuning, policy) in [(Tuning::Untouched, "as requested"), (Tuning::Cold, "auto")] {
            let line = lines.iter().find(|line| line["policy"] == policy).unwrap();
            let (run, forecast_s) = (workload.run(tuning), line["pool"]["makespan_s"].as_f64().unwrap());
            let (name, real_s) = (run.name(), run.drain().seconds);
            let error = 100.0 * (forecast_s / real_s - 1.0);
            println!("| {name} | {real_s:.0} | {forecast_s:.0} | {error:+.0}% |");
            if error.abs() > MAX_ERROR_PERCENT {
                misses.push(format!("{name}: the forecast is off by {error:+.1}%, and may be by {MAX_ERROR_PERCENT}%"));
            }
        }
    }
    misses
}
