//! Decisions, applied to jobs: one loop over a scheduler that can list, edit and release, and an adapter for each
//! scheduler.
//!
//! An adapter describes a queued job as a [`Job`](crate::plan::job::Job), asks [`decide`](crate::plan::decide) what it
//! should have, and writes the answer in its scheduler's terms.

pub mod advice;
pub mod advice_file;
mod agent;
pub mod dirac;
mod editor;
mod findings;
pub mod htcondor;
mod matchmaking;
mod metrics;
mod report;
mod scheduler;
pub mod settings;

pub use self::agent::Agent;
pub use self::report::Tally;
