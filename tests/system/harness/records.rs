//! Job records for tests.

use serde_json::Value;

pub fn now_s() -> i64 {
    chrono::Utc::now().timestamp()
}

/// A real schedd's history, with its dates moved so that the last of them was a minute ago.
pub fn sample_history() -> Vec<Value> {
    let lines = include_str!("../../samples/condor_history.jsonl").lines();
    let mut ads: Vec<Value> = lines.map(|line| serde_json::from_str(line).unwrap()).collect();
    let last_s = ads.iter().filter_map(|ad| ad["EnteredCurrentStatus"].as_i64()).max().unwrap();
    let shift_s = now_s() - 60 - last_s;
    for value in ads.iter_mut().flat_map(|ad| ad.as_object_mut().unwrap().values_mut()) {
        // No other number in the file is within a day of its dates.
        if let Some(date_s) = value.as_i64().filter(|number| (number - last_s).abs() < 86_400) {
            *value = (date_s + shift_s).into();
        }
    }
    ads
}
