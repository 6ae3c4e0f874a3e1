//! HTCondor's adapter: the schedd agent and the JobRouter's routes. `docs/agent.md` is its manual.

mod ad;
mod advising;
mod agent;
pub mod checks;
mod constraint;
mod describe;
mod edit;
mod editor;
mod findings;
mod identity;
pub mod job_router;
pub mod ledger;
mod metrics;
mod policies;
mod queue;
mod report;
mod rescue;
mod restarts;
pub mod schedd;
mod site;
mod survey;
mod sweep;
#[cfg(test)]
mod tests;
mod values;
mod watch;

pub use self::agent::Agent;
pub use self::report::Tally;
