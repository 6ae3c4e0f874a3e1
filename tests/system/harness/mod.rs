//! Starts Kafka, HTCondor and the program, and waits for what they do. The benchmarks use it too.

mod admin;
mod cluster;
mod golden;
mod pipeline;
mod pool;
mod process;
mod records;
mod scripts;

use std::fmt::Debug;
use std::time::{Duration, Instant};

pub use self::cluster::Cluster;
pub use self::golden::{GoldenTopics, RELEASES};
pub use self::pipeline::Pipeline;
pub use self::pool::Pool;
pub use self::process::Process;
pub use self::records::{ads, jobs, now_s, sample_history, snapshot_of_ad};
pub use self::scripts::{Reaper, stdout_of};

/// Only a failing test waits this long, so it can allow for a very busy machine.
pub const DEADLINE: Duration = Duration::from_secs(180);

/// Tries until `attempt` succeeds. At the deadline, the test fails with the last error.
#[track_caller]
pub fn eventually<T, E: Debug>(what: &str, mut attempt: impl FnMut() -> Result<T, E>) -> T {
    let start = Instant::now();
    loop {
        match attempt() {
            Ok(value) => return value,
            Err(error) => assert!(start.elapsed() < DEADLINE, "gave up waiting for {what}: {error:#?}"),
        }
        std::thread::sleep((start.elapsed() / 10).clamp(Duration::from_millis(50), Duration::from_secs(1)));
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut is_true: impl FnMut() -> bool) {
    eventually(what, || if is_true() { Ok(()) } else { Err("it is still false") });
}

/// Whether an update's key is that of a family of kin.
pub fn is_kin(key: &str) -> bool {
    key.starts_with("family/near/") || key.starts_with("family/far/")
}

pub fn url_encoded(text: &str) -> String {
    percent_encoding::utf8_percent_encode(text, percent_encoding::NON_ALPHANUMERIC).to_string()
}
