//! Asking for a negotiation, if the pool has room for an edited job that waits.

use std::time::Duration;

use anyhow::{Context, Result};

use super::constraint;
use super::schedd::{Tools, release_in};
use super::site::ScheddSettings;
use crate::plan::pool::USUAL_CYCLE_DELAY_S;

/// From this release on, a schedd does not pass `condor_reschedule` on to the negotiator.
const NO_FORWARDING_RELEASE: (u32, u32) = (25, 14);
/// A negotiator rests from our requests for this many times the length of its last cycle.
const REST_FACTOR: u32 = 10;
/// A rescue may be waiting.
const TIMEOUT: Duration = Duration::from_secs(5);
const HAS_ROOM: &str = r#"State == "Unclaimed" && Cpus > 0 && Memory > 0"#;
const NUM_SLOTS_READ: &str = "100";

/// Returns the time for which the negotiator is to be left alone, which is none if it was not asked.
pub fn ask_if_there_is_room(tools: &Tools, schedd: &ScheddSettings) -> Result<Duration> {
    let tools = &tools.within(TIMEOUT);
    if !schedd.may_ask_for_negotiation || !has_room_for_a_waiting_job(tools)? {
        return Ok(Duration::ZERO);
    }
    let is_forwarded = release_in(&schedd.version) < Some(NO_FORWARDING_RELEASE);
    if is_forwarded {
        tools.stdout_of("condor_reschedule", &[])?;
    }
    let mut rest = Duration::from_secs(USUAL_CYCLE_DELAY_S);
    let negotiators = ["-negotiator", "-af", "MyAddress", "LastNegotiationCycleDuration0"];
    for line in tools.stdout_of("condor_status", &negotiators)?.lines() {
        let Some((address, cycle_s)) = line.split_once(' ') else { continue };
        if !is_forwarded {
            let asked = tools.stdout_of("condor_reschedule", &["-addr", address]);
            asked.context("the negotiator must be up, and allow this user ADVERTISE_SCHEDD")?;
        }
        rest = rest.max(Duration::from_secs(cycle_s.parse::<u32>().unwrap_or(0).into()) * REST_FACTOR);
    }
    Ok(rest)
}

/// By cores and memory alone. The negotiator works out the rest.
fn has_room_for_a_waiting_job(tools: &Tools) -> Result<bool> {
    let slots = ["-constraint", HAS_ROOM, "-limit", NUM_SLOTS_READ, "-af", "Cpus", "Memory"];
    let room_of = |line: &str| {
        let (cores, memory_mb) = line.split_once(' ')?;
        cores.parse().ok().zip(memory_mb.parse().ok())
    };
    let rooms: Vec<(u32, u32)> = tools.stdout_of("condor_status", &slots)?.lines().filter_map(room_of).collect();
    if rooms.is_empty() {
        return Ok(false);
    }
    let jobs = ["-allusers", "-constraint", &constraint::waits_and_fits(&rooms), "-limit", "1", "-af", "ProcId"];
    Ok(!tools.stdout_of("condor_q", &jobs)?.trim().is_empty())
}
