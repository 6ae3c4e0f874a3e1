//! A seeded stream of job records, with resends, conflicts, snapshots, held jobs and reordering.
//! Its tasks have kin, and those of HTCondor have segments by request and by input.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use crate::harness::{now_s, snapshot_of_ad};

/// Records leave a pool of this size in random order.
const POOL: usize = 300;
/// Tasks begin and end as the stream goes on, this many at a time.
const ACTIVE_TASKS: i64 = 12;
const JOBS_A_TASK: i64 = 600;
/// The first jobs end further apart, so that even a short run moves the watermarks.
const SPARSE_JOBS: i64 = 4000;

pub struct Stream {
    random: StdRng,
    pool: Vec<Value>,
    num_jobs: i64,
    first_end_s: i64,
}

impl Stream {
    pub fn new(seed: u64) -> Self {
        Self { random: StdRng::seed_from_u64(seed), pool: Vec::new(), num_jobs: 0, first_end_s: now_s() - 30 * 3600 }
    }

    fn add_job(&mut self) {
        let id = self.num_jobs;
        let task = id / JOBS_A_TASK + self.random.random_range(0..ACTIVE_TASKS);
        let end_s = self.first_end_s + id / 4 + 4 * id.min(SPARSE_JOBS);
        if task % 2 == 0 {
            self.add_generic(id, task, end_s)
        } else {
            self.add_ad(id, task, end_s)
        }
        self.num_jobs += 1;
    }

    fn add_ad(&mut self, id: i64, task: i64, end_s: i64) {
        let random = &mut self.random;
        let (input_mb, request_mb) =
            (random.random_range(10..2000), if random.random_bool(0.3) { 16_000 } else { 4000 });
        let (wall_s, used_mb) = (random.random_range(100..150), request_mb / 20 + input_mb);
        let ad = json!({
            "GlobalJobId": format!("schedd{}#{id}.0#1", id % 2), "Owner": format!("user{}", task % 3),
            "JobBatchName": format!("run-{task}"), "Cmd": "/bin/fit", "JobStatus": 4, "ExitCode": 0, "NumJobStarts": 1,
            "JobCurrentStartDate": end_s - wall_s, "EnteredCurrentStatus": end_s, "RemoteWallClockTime": wall_s,
            "RequestCpus": 1, "RequestMemory": request_mb, "ResidentSetSize_RAW": used_mb * 1024, "MaxWallTimeMins": 600,
            "TransferInputSizeMB": input_mb, "RequestDisk": 9_000_000, "DiskUsage_RAW": input_mb * 1024,
        });
        let mut held = ad.clone();
        let hold = json!({
            "JobStatus": 5, "LastJobStatus": 2, "ExitCode": null, "HoldReasonCode": 34, "HoldReasonSubCode": 102,
            "JobCurrentStartDate": end_s - 400, "EnteredCurrentStatus": end_s - 350, "RemoteWallClockTime": 50,
            "RequestMemory": used_mb - 50, "JobSizerOriginalRequestMemory": request_mb,
        });
        held.as_object_mut().unwrap().extend(hold.as_object().unwrap().clone());
        self.pool.extend(match random.random_range(0..100) {
            0..10 => vec![ad.clone(), ad],
            10..20 => vec![snapshot_of_ad(&ad, 30), snapshot_of_ad(&ad, 60), ad],
            20..22 => vec![snapshot_of_ad(&ad, 60)],
            22..25 => vec![held, ad],
            25 => vec![held],
            _ => vec![ad],
        });
    }

    fn add_generic(&mut self, id: i64, task: i64, end_s: i64) {
        let random = &mut self.random;
        let wall_s = (60 + task % 7 * 40) * random.random_range(80..120) / 100;
        let mut job = json!({
            "task": format!("task-{task}"), "job_id": id.to_string(), "end_time": end_s,
            "wall_s": wall_s, "cores": 4, "cpu_s": wall_s * random.random_range(300..380) / 100,
            "peak_mem_mb": (1000 + task % 5 * 700) * random.random_range(80..120) / 100,
            "req_mem_mb": 8000, "req_wall_min": 600, "ok": u8::from(random.random_bool(0.97)),
        });
        self.pool.push(job.clone());
        match random.random_range(0..100) {
            0..10 => {}
            10..12 => job["ok"] = 0.into(),
            12..20 => {
                (job["running"], job["wall_s"]) = (1.into(), (wall_s / 2).into());
                job["end_time"] = (end_s - wall_s + wall_s / 2).into();
            }
            _ => return,
        }
        self.pool.push(job);
    }
}

impl Iterator for Stream {
    type Item = Value;

    fn next(&mut self) -> Option<Value> {
        while self.pool.len() < POOL {
            self.add_job();
        }
        Some(self.pool.swap_remove(self.random.random_range(0..self.pool.len())))
    }
}
