//! What a running process has cost so far.

use anyhow::{Context, Result};
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use procfs::process::Process;

/// User and system time, of all threads.
pub fn cpu_s(pid: u32) -> Result<f64> {
    let stat = Process::new(pid as i32)?.stat()?;
    Ok((stat.utime + stat.stime) as f64 / procfs::ticks_per_second() as f64)
}

pub fn cpu_of_ended_children_s() -> Result<f64> {
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN)?;
    Ok((usage.user_time() + usage.system_time()).num_microseconds() as f64 / 1e6)
}

pub fn peak_mb(pid: u32) -> Result<f64> {
    Ok(Process::new(pid as i32)?.status()?.vmhwm.context("the process has ended")? as f64 / 1024.0)
}
