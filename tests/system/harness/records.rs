//! Job records for tests.

use std::ops::Range;
use std::sync::LazyLock;

use serde_json::{Value, json};

static A_DAY_AGO_S: LazyLock<i64> = LazyLock::new(|| now_s() - 86_400);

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

/// Generic records of successes that take about `wall_s`, and ask for far more than they use.
/// The jobs of ids below 1,000 end a minute apart, from a day ago on.
pub fn jobs(task: &str, ids: Range<i64>, wall_s: i64) -> Vec<Value> {
    let job = |id: i64| {
        json!({
            "task": task, "job_id": id.to_string(), "end_time": *A_DAY_AGO_S + id % 1000 * 60, "wall_s": wall_s + id % 7,
            "cores": 1, "peak_mem_mb": 1000 + id % 11, "req_mem_mb": 4000, "req_wall_min": 1200,
        })
    };
    ids.map(job).collect()
}

/// As [`jobs`], but HTCondor's ads of the task `ann/BATCH/fit`, of jobs that take ten minutes.
pub fn ads(batch: &str, ids: Range<i64>) -> Vec<Value> {
    let ad = |id: i64| {
        let (end_s, wall_s) = (*A_DAY_AGO_S + id % 1000 * 60, 600 + id % 7);
        json!({
            "GlobalJobId": format!("schedd#{id}.0#{batch}"), "Owner": "ann", "JobBatchName": batch, "Cmd": "/bin/fit",
            "JobStatus": 4, "ExitCode": 0, "NumJobStarts": 1, "JobCurrentStartDate": end_s - wall_s,
            "EnteredCurrentStatus": end_s, "RemoteWallClockTime": wall_s, "RequestCpus": 1, "RequestMemory": 4000,
            "ResidentSetSize_RAW": (1000 + id % 11) * 1024, "MaxWallTimeMins": 1200,
        })
    };
    ids.map(ad).collect()
}

/// A finished job's ad as `condor_q` showed it after `run_s`.
pub fn snapshot_of_ad(ad: &Value, run_s: i64) -> Value {
    let (mut snapshot, start_s) = (ad.clone(), ad["JobCurrentStartDate"].as_i64().unwrap());
    snapshot.as_object_mut().unwrap().retain(|name, _| name != "ExitCode" && name != "RemoteWallClockTime");
    snapshot["JobStatus"] = 2.into();
    (snapshot["EnteredCurrentStatus"], snapshot["ServerTime"]) = (start_s.into(), (start_s + run_s).into());
    snapshot
}
