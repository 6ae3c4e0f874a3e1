//! Runs the program, and makes job records.

use std::io::Write;
use std::process::{Command, Stdio};

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

pub const EPOCH_S: i64 = 1_780_000_000;

pub struct Run {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    /// The JSON lines, without the updates of families of kin.
    pub fn lines(&self) -> Vec<Value> {
        self.lines_with_kin().into_iter().filter(|line| line["kin"].is_null()).collect()
    }

    pub fn lines_with_kin(&self) -> Vec<Value> {
        assert_eq!(self.code, 0, "{}", self.stderr);
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

pub fn run(arguments: &[&str], input: impl AsRef<[u8]>) -> Run {
    let mut command = Command::new(env!("CARGO_BIN_EXE_jobsizer"));
    command.args(arguments).env_clear().current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/samples"));
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let (mut stdin, input) = (child.stdin.take().unwrap(), input.as_ref().to_vec());
    // The program may refuse its input before it has read it all.
    std::thread::spawn(move || stdin.write_all(&input));
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Run { code: output.status.code().unwrap(), stdout: text(output.stdout), stderr: text(output.stderr) }
}

pub fn json_lines(records: &[Value]) -> String {
    records.iter().map(|record| format!("{record}\n")).collect()
}

/// The update of the one task in `records`.
pub fn advise_with(records: &[Value], settings: &[&str]) -> Value {
    let settings = settings.iter().flat_map(|setting| ["--set", setting]);
    let arguments: Vec<&str> = ["advise", "-", "--json"].into_iter().chain(settings).collect();
    let [update] = run(&arguments, json_lines(records)).lines().try_into().unwrap();
    update
}

pub fn advise(records: &[Value]) -> Value {
    advise_with(records, &[])
}

/// The advised values alone.
pub fn sizes(update: &Value) -> Value {
    json!([update["wall_time"], update["cores"], update["memory"]])
}

pub fn minutes(update: &Value) -> Option<i64> {
    update["wall_time"]["estimated_minutes"].as_i64()
}

pub fn request_mb(update: &Value) -> Option<i64> {
    update["memory"]["request_mb"].as_i64()
}

pub fn reason<'u>(update: &'u Value, part: &str) -> &'u str {
    update["reasons"][part].as_str().unwrap()
}

/// `record` with `changes` made. A null removes an attribute.
pub fn with(record: &Value, changes: Value) -> Value {
    let mut record = record.as_object().unwrap().clone();
    record.extend(changes.as_object().unwrap().clone());
    record.retain(|_, value| !value.is_null());
    record.into()
}

pub fn all_with(records: &[Value], changes: Value) -> Vec<Value> {
    records.iter().map(|record| with(record, changes.clone())).collect()
}

/// A successful plain job on 4 cores at 80% efficiency, that asked for 1,200 min and 8,000 MB.
pub fn ad(id: i64, start_s: i64, wall_s: i64, memory_mb: i64) -> Value {
    json!({
        "GlobalJobId": format!("schedd#{id}.0#1"), "Owner": "user1", "Cmd": "/bin/payload", "JobStatus": 4, "ExitCode": 0,
        "NumJobStarts": 1, "JobCurrentStartDate": EPOCH_S + start_s, "EnteredCurrentStatus": EPOCH_S + start_s + wall_s,
        "LastRemoteWallClockTime": wall_s, "RemoteUserCpu": wall_s as f64 * 3.2, "ResidentSetSize_RAW": memory_mb * 1024,
        "RequestCpus": 4, "RequestMemory": 8000, "MaxWallTimeMins": 1200,
    })
}

/// Jobs that start 20 minutes apart, numbered from `first`.
pub fn series(first: i64, count: i64, wall_s: i64, memory_mb: i64) -> Vec<Value> {
    (first..first + count).map(|id| ad(id, id * 1200, wall_s, memory_mb)).collect()
}

/// The baseline: 200 jobs over three days, of 100 to 120 min and 3,600 to 4,000 MB.
pub fn baseline() -> Vec<Value> {
    (0..200).map(|id| ad(id, id * 1200, 6000 + id * 37 % 200 * 1200 / 199, 3600 + id * 53 % 200 * 400 / 199)).collect()
}

/// Other jobs from the middle of the baseline's time.
pub fn extras(count: i64, wall_s: i64, changes: Value) -> Vec<Value> {
    (0..count).map(|index| with(&ad(10_000 + index, 60_000 + index, wall_s, 3800), changes.clone())).collect()
}

pub fn baseline_and(records: Vec<Value>) -> Vec<Value> {
    [baseline(), records].concat()
}

pub fn snapshot(job: &Value, seen_s: i64) -> Value {
    with(
        job,
        json!({"JobStatus": 2, "ServerTime": EPOCH_S + seen_s, "ExitCode": null, "LastRemoteWallClockTime": null}),
    )
}

pub fn log_normal_s(seed: u64, count: usize, median_s: f64, sigma: f64) -> Vec<i64> {
    let mut rng = StdRng::seed_from_u64(seed);
    (0..count).map(|_| (median_s * (sigma * rng.sample::<f64, _>(rand_distr::StandardNormal)).exp()) as i64).collect()
}

/// What the backtest gives the last of `records` when it starts: its minutes, and its attempts in MB.
pub fn decision(records: &[Value], flags: &[&str]) -> (Option<i64>, Vec<i64>) {
    let file = tempfile::NamedTempFile::new().unwrap();
    let arguments = [&["backtest", "-", "--policy=auto", "--decisions", file.path().to_str().unwrap()], flags].concat();
    assert_eq!(run(&arguments, json_lines(records)).code, 0);
    let (rows, id) = (std::fs::read_to_string(file).unwrap(), records.last().unwrap()["GlobalJobId"].as_str().unwrap());
    let cells: Vec<&str> = rows.lines().find(|row| row.starts_with(id)).unwrap().split(',').collect();
    (cells[1].parse().ok(), cells[2].split(';').filter_map(|mb| mb.parse().ok()).collect())
}
