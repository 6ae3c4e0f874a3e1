//! Generated exports of Slurm and Nextflow, and ways of asking the program about a file's text.

use serde_json::{Value, json};

use crate::harness::*;

/// Rows with the same fields, as a table with a header.
pub fn table(rows: &[Value], separator: &str) -> String {
    let titles: Vec<&str> = rows[0].as_object().unwrap().keys().map(String::as_str).collect();
    let cell = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let line = |row: &Value| titles.iter().map(|title| cell(&row[*title])).collect::<Vec<_>>().join(separator);
    [titles.join(separator)].into_iter().chain(rows.iter().map(line)).map(|line| line + "\n").collect()
}

pub fn clock(seconds: i64) -> String {
    format!("{}-{:02}:{:02}:{:02}", seconds / 86_400, seconds / 3600 % 24, seconds / 60 % 60, seconds % 60)
}

/// `seconds` after [`EPOCH_S`].
pub fn date(seconds: i64, form: &str) -> String {
    chrono::DateTime::from_timestamp(EPOCH_S + seconds, 0).unwrap().format(form).to_string()
}

/// One run of a Slurm job with its steps. It asks for one core, 4G and a day.
pub struct SlurmRun(pub Vec<Value>);

impl SlurmRun {
    pub fn new(id: i64, start_s: i64, wall_s: i64, memory_mb: i64) -> Self {
        let job = json!({
            "JobID": (1000 + id).to_string(), "JobName": "fit", "User": "u1", "State": "COMPLETED",
            "Submit": date(start_s - 5, "%FT%T"), "Start": date(start_s, "%FT%T"), "End": date(start_s + wall_s, "%FT%T"),
            "Elapsed": clock(wall_s), "TotalCPU": clock(wall_s), "ReqCPUS": "", "AllocCPUS": 1, "NNodes": 1, "NTasks": "",
            "ReqMem": "4G", "AllocTRES": "", "Timelimit": "1-00:00:00", "MaxRSS": "",
        });
        Self(vec![job]).step("batch", json!({"MaxRSS": format!("{memory_mb}M")}))
    }

    /// One of a series that starts every ten minutes.
    pub fn nth(id: i64, wall_s: i64, memory_mb: i64) -> Self {
        Self::new(id, 600 * id, wall_s, memory_mb)
    }

    pub fn step(mut self, name: &str, changes: Value) -> Self {
        let id = format!("{}.{name}", self.0[0]["JobID"].as_str().unwrap());
        let own = json!({"JobID": id, "JobName": name, "User": "", "NTasks": 1, "ReqMem": "", "Timelimit": ""});
        self.0.push(with(&with(&self.0[0], own), changes));
        self
    }

    pub fn job(mut self, changes: Value) -> Self {
        self.0[0] = with(&self.0[0], changes);
        self
    }

    pub fn batch(mut self, changes: Value) -> Self {
        self.0[1] = with(&self.0[1], changes);
        self
    }
}

pub fn sacct(runs: impl IntoIterator<Item = SlurmRun>) -> String {
    table(&runs.into_iter().flat_map(|run| run.0).collect::<Vec<_>>(), "|")
}

#[track_caller]
pub fn update_of(text: &str) -> Value {
    let [update] = run(&["advise", "-", "--json"], text).lines().try_into().unwrap();
    update
}

#[track_caller]
pub fn total_of(text: &str) -> Value {
    run(&["report", "-", "--json"], text).lines()[0]["total"].clone()
}
