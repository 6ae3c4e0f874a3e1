//! jobsizer right-sizes batch jobs from their completion records. See `docs/architecture.md`.
//!
//! The crate is a program and nothing else: it has no Rust interface to keep stable.

mod advice;
mod agent;
mod backtest;
mod cli;
mod config;
mod demo;
mod files;
mod kafka;
mod logging;
mod policy;
mod records;
mod render;
mod report;
mod service;
mod stop;
#[cfg(test)]
mod testing;
mod web;
mod window;

use std::io::{self, ErrorKind};
use std::process::ExitCode;

/// It replaces librdkafka's `malloc` too. Every message is allocated on one thread and freed on
/// another, which costs glibc's allocator a quarter of a replay.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    match cli::run() {
        Ok(()) => ExitCode::SUCCESS,
        // The reader of our output, such as `head`, has seen enough.
        Err(error) if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == ErrorKind::BrokenPipe) => {
            ExitCode::SUCCESS
        }
        Err(error) => {
            logging::fatal(&error);
            ExitCode::FAILURE
        }
    }
}

/// The wall clock, which the core never reads.
fn now_ms() -> i64 {
    chrono::Utc::now().timestamp_millis()
}

fn now_s() -> i64 {
    now_ms() / 1000
}
