//! Generated job records.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::{Map, Value};

const NUM_ATTRIBUTES: usize = 200;
const RECORD_BYTES: usize = 6000;

pub struct Workload {
    /// The attributes that stay the same from job to job, as the inside of a JSON object.
    constant: String,
    first_end_s: u64,
    rng: StdRng,
}

impl Workload {
    /// A real job ad, filled up to 200 attributes and 6 KB with the kinds that pilots add.
    pub fn new() -> Self {
        let now_s = crate::harness::now_s() as u64;
        let mut workload = Self { constant: String::new(), first_end_s: now_s - 86_400, rng: StdRng::seed_from_u64(1) };
        let parse = |json: &str| serde_json::from_str::<Map<String, Value>>(json).expect("the ad is JSON");
        let varying = workload.ad(0, 0).replacen(',', "", 1);
        let mut ad =
            parse(include_str!("../../tests/samples/condor_history.jsonl").lines().next().expect("there is an ad"));
        ad.retain(|name, _| !parse(&varying).contains_key(name) && !name.starts_with("Original"));
        for index in 0..NUM_ATTRIBUTES - ad.len() - parse(&varying).len() {
            let kinds: [Value; 4] =
                [(index * 37).into(), (index as f64 / 8.0).into(), (index % 2 == 0).into(), "T2".into()];
            ad.insert(format!("Pilot{index}"), kinds[index % kinds.len()].clone());
        }
        let size = |ad: &Map<String, Value>| Value::from(ad.clone()).to_string().len() + varying.len();
        ad["Environment"] = "x".repeat(RECORD_BYTES.saturating_sub(size(&ad))).into();
        let json = Value::from(ad).to_string();
        workload.constant = json[1..json.len() - 1].to_owned();
        workload
    }

    /// A successful job. Jobs end in the order of their numbers, 250 a second.
    pub fn ad(&mut self, task: u64, job: u64) -> String {
        let (end_s, wall_s, memory_mb) = self.draw(job);
        format!(
            r#"{{{},"GlobalJobId":"schedd.example.org#{job}.0#1","WMAgent_SubTaskName":"{}","CompletionDate":{end_s},"JobCurrentStartDate":{},"LastRemoteWallClockTime":{wall_s},"RemoteUserCpu":{},"ResidentSetSize_RAW":{},"CpusProvisioned":4,"RequestCpus":4,"RequestMemory":8000,"MaxWallTimeMins":1200}}"#,
            self.constant,
            task_name(task),
            end_s - wall_s,
            wall_s * 3,
            memory_mb * 1024
        )
    }

    /// The same as a generic record, for the runs with tens of millions.
    pub fn generic(&mut self, task: u64, job: u64) -> String {
        let (end_s, wall_s, memory_mb) = self.draw(job);
        format!(
            r#"{{"task":"{}","job_id":{job},"end_time":{end_s},"wall_s":{wall_s},"cpu_s":{},"cores":4,"peak_mem_mb":{memory_mb},"req_mem_mb":8000,"req_wall_min":1200}}"#,
            task_name(task),
            wall_s * 3
        )
    }

    /// A job that runs for a little over four hours, as it is seen after `age_s`, or at its end.
    pub fn long_job(&self, task: u64, job: u64, age_s: Option<u64>) -> String {
        const WALL_S: u64 = 15_000;
        let (start_s, seen_s) = (self.first_end_s - WALL_S + job / 20, age_s.unwrap_or(WALL_S));
        format!(
            r#"{{"GlobalJobId":"schedd.example.org#{job}.0#1","WMAgent_SubTaskName":"{}","JobStatus":{},"ExitCode":0,"NumJobStarts":1,"JobCurrentStartDate":{start_s},"{}":{},"RemoteUserCpu":{},"ResidentSetSize_RAW":{},"RequestCpus":4,"RequestMemory":8000,"MaxWallTimeMins":1200,"RemoteWallClockTime":{seen_s}}}"#,
            task_name(task),
            if age_s.is_some() { 2 } else { 4 },
            if age_s.is_some() { "ServerTime" } else { "CompletionDate" },
            start_s + seen_s,
            seen_s * 3,
            (2000 + job % 1000 + seen_s / 15) * 1024
        )
    }

    fn draw(&mut self, job: u64) -> (u64, u64, u64) {
        (self.first_end_s + job / 250, self.rng.random_range(300..600), self.rng.random_range(3000..4000))
    }
}

pub fn task_name(task: u64) -> String {
    format!("/pdmvserv_task_TOP-Run3Summer24GS-{task:07}__v1_T_261220/GenSim_0")
}
