//! The generated queues, and the pool that each runs on.

use crate::run::{Run, Tuning};

pub const NUM_JOBS: usize = 96;
/// HTCondor first reads a job's memory after 8 s, and acts on it up to 5 s later.
pub const JOB_SECONDS: u32 = 20;
pub const POOL_MEMORY_MB: u32 = 4096;

pub struct Workload {
    pub name: &'static str,
    pub pool_cores: u32,
    /// The machine is a pilot that lives this long, and is then followed by another.
    pub pilot_life_s: Option<u32>,
    /// They submit at the same time, and share the jobs equally.
    pub users: &'static [User],
    /// Whether it is also run after a dozen of its jobs have finished.
    pub has_warm_run: bool,
}

pub struct User {
    pub name: &'static str,
    /// What the job at each place in the user's queue holds.
    pub job_mb: fn(usize) -> u32,
    pub submitted: Request,
    /// The request of someone who knows every job: the smallest slot, and the fewest minutes, that all of them fit.
    pub by_hand: Request,
}

#[derive(Clone, Copy)]
pub struct Request {
    pub memory_mb: u32,
    pub wall_minutes: Option<u32>,
}

const fn memory(memory_mb: u32) -> Request {
    Request { memory_mb, wall_minutes: None }
}

const ANN: User = User { name: "ann", job_mb: |_| 40, submitted: memory(1024), by_hand: memory(128) };

/// The pool has room for 4 of Ann's jobs as they are submitted, and cores for 16.
const BOUND_BY_MEMORY: Workload =
    Workload { name: "", pool_cores: 16, pilot_life_s: None, users: &[ANN], has_warm_run: false };

pub static WORKLOADS: [Workload; 5] = [
    Workload { name: "uniform", has_warm_run: true, ..BOUND_BY_MEMORY },
    Workload {
        name: "long-tail",
        users: &[User {
            job_mb: |index| match index {
                _ if index % 32 == 20 => 330,
                _ if index % 10 == 5 => 180,
                _ => 40,
            },
            by_hand: memory(384),
            ..ANN
        }],
        ..BOUND_BY_MEMORY
    },
    Workload {
        name: "growing",
        users: &[User { job_mb: |index| if index < NUM_JOBS / 2 { 30 } else { 150 }, by_hand: memory(256), ..ANN }],
        ..BOUND_BY_MEMORY
    },
    Workload {
        name: "two-users",
        users: &[ANN, User { name: "bob", job_mb: |_| 20, submitted: memory(512), ..ANN }],
        ..BOUND_BY_MEMORY
    },
    // Memory is no bound here. As submitted, no job starts in the last three of a pilot's five minutes.
    Workload {
        name: "pilots",
        pool_cores: 12,
        pilot_life_s: Some(300),
        users: &[User {
            submitted: Request { memory_mb: 128, wall_minutes: Some(3) },
            by_hand: Request { memory_mb: 128, wall_minutes: Some(1) },
            ..ANN
        }],
        has_warm_run: false,
    },
];

impl Workload {
    pub fn run(&'static self, tuning: Tuning) -> Run {
        Run { workload: self, tuning }
    }

    pub fn runs(&'static self) -> impl Iterator<Item = Run> {
        let warm = self.has_warm_run.then_some(Tuning::Warm);
        [Tuning::ByHand, Tuning::Untouched, Tuning::Cold].into_iter().chain(warm).map(|tuning| self.run(tuning))
    }
}
