//! HTCondor's adapter: the schedd, as the agent's loop sees it, and the JobRouter's routes. `docs/agent.md` is its manual.

mod ad;
mod adapter;
mod advising;
pub mod checks;
mod constraint;
mod describe;
mod evaluation;
mod factories;
pub mod handed_in;
mod job_pool;
pub mod job_router;
pub mod ledger;
mod lost_start;
mod machines;
mod matching;
mod negotiation;
mod policies;
mod queue;
mod rescue;
pub mod schedd;
mod site;
mod survey;
mod sweep;
#[cfg(test)]
mod tests;
mod trial;
mod values;

pub use self::adapter::Agent;
