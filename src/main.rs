//! jobsizer right-sizes batch jobs from their completion records. See `docs/architecture.md`.
//!
//! The crate is a program and nothing else: it has no Rust interface to keep stable.

mod account;
mod apply;
mod backtest;
mod classad;
mod cli;
mod config;
mod demo;
mod engine;
mod files;
#[cfg(test)]
mod fuzz;
mod kafka;
mod local;
mod metrics;
mod model;
mod plan;
mod policy;
mod records;
mod report;
mod runtime;
mod size;
#[cfg(test)]
mod testing;
mod web;
mod window;

use std::io::{self, ErrorKind, Write};

/// It replaces librdkafka's `malloc` too. Every message is allocated on one thread and freed on
/// another, which costs glibc's allocator a quarter of a replay.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() {
    let status = match cli::run().and_then(|()| Ok(io::stdout().flush()?)) {
        Ok(()) => 0,
        // The reader of our output, such as `head`, has seen enough.
        Err(error) if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == ErrorKind::BrokenPipe) => 0,
        Err(error) => {
            runtime::logging::fatal(&error);
            1
        }
    };
    // A client that waits for an absent broker is left running. OpenSSL's exit handler would free
    // the locks that its threads still take, so no exit handler may run.
    signal_hook::low_level::exit(status)
}
