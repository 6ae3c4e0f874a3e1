//! The account of freed memory against a sum over the slots' own ads, which each start of each job wrote down.

use crate::run::Run;
use crate::workload::Workload;

const MAX_ERROR_PERCENT: f64 = 5.0;
const MB_SECONDS_IN_A_GB_HOUR: f64 = 1024.0 * 3600.0;

/// Returns the targets that were missed.
pub fn report(workloads: &[&'static Workload]) -> Vec<String> {
    println!("\n| Run | Freed by the slots' ads, GB-hours | By `report` | Error |\n|---|--:|--:|--:|");
    let mut misses = Vec::new();
    for run in workloads.iter().flat_map(|workload| workload.runs()).filter(|run| run.is_edited()) {
        let (name, report) = (run.name(), run.jobsizer(&["report", "history", "--json"]));
        let (real, said) = (freed_gb_hours(run), report[0]["total"]["memory_freed_gb_hours"].as_f64().unwrap());
        let error = if said == real { 0.0 } else { 100.0 * (said / real - 1.0) };
        println!("| {name} | {real:.3} | {said:.3} | {error:+.1}% |");
        if error.abs() > MAX_ERROR_PERCENT {
            misses.push(format!("{name}: the account is off by {error:+.1}%, and may be by {MAX_ERROR_PERCENT}%"));
        }
    }
    misses
}

/// A start that ran to its end freed what its slot had less than the job's own request. A lost one only held its slot.
fn freed_gb_hours(run: Run) -> f64 {
    let freed_mb_seconds = |line: &str| {
        let numbers: Vec<f64> = line.split_whitespace().map(|number| number.parse().unwrap()).collect();
        let [own_mb, slot_mb, seconds, has_ended] = numbers[..] else { panic!("a job wrote {line:?}") };
        (own_mb * has_ended - slot_mb) * seconds
    };
    run.kept("starts").lines().map(freed_mb_seconds).sum::<f64>() / MB_SECONDS_IN_A_GB_HOUR
}
