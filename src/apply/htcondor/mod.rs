//! HTCondor's adapter: the schedd agent and the JobRouter's routes. `docs/agent.md` is its manual.

mod ad;
mod agent;
mod constraint;
mod describe;
pub mod job_router;
pub mod ledger;
mod metrics;
mod policies;
mod queue;
mod report;
pub mod schedd;
mod sweep;
#[cfg(test)]
mod tests;
mod values;

pub use self::agent::Agent;
pub use self::report::Tally;
