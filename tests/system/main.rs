//! The real program against real servers: `cargo test --test system`.
//!
//! Each test keeps its processes' output under `target/tmp/system/`.

mod harness;
mod htcondor;
mod local;
mod service;
mod slurm;
