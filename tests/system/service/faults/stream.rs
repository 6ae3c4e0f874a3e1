//! A seeded stream of job records, with resends, conflicts, snapshots and reordering.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use crate::harness::now_s;

/// Records leave a pool of this size in random order.
const POOL: usize = 300;
/// Tasks begin and end as the stream goes on, this many at a time.
const ACTIVE_TASKS: i64 = 12;
const JOBS_A_TASK: i64 = 600;

pub struct Stream {
    random: StdRng,
    pool: Vec<Value>,
    num_jobs: i64,
    first_end_s: i64,
}

impl Stream {
    pub fn new(seed: u64) -> Self {
        Self { random: StdRng::seed_from_u64(seed), pool: Vec::new(), num_jobs: 0, first_end_s: now_s() - 86_400 }
    }

    fn add_job(&mut self) {
        let (random, id) = (&mut self.random, self.num_jobs);
        let task = id / JOBS_A_TASK + random.random_range(0..ACTIVE_TASKS);
        let wall_s = (60 + task % 7 * 40) * random.random_range(80..120) / 100;
        let mut job = json!({
            "task": format!("task-{task}"), "job_id": id.to_string(), "end_time": self.first_end_s + id / 4,
            "wall_s": wall_s, "cores": 4, "cpu_s": wall_s * random.random_range(300..380) / 100,
            "peak_mem_mb": (1000 + task % 5 * 700) * random.random_range(80..120) / 100,
            "req_mem_mb": 8000, "req_wall_min": 600, "ok": u8::from(random.random_bool(0.97)),
        });
        self.num_jobs += 1;
        self.pool.push(job.clone());
        match random.random_range(0..100) {
            0..10 => {}
            10..12 => job["ok"] = 0.into(),
            12..20 => {
                (job["running"], job["wall_s"]) = (1.into(), (wall_s / 2).into());
                job["end_time"] = (self.first_end_s + id / 4 - wall_s + wall_s / 2).into();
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
