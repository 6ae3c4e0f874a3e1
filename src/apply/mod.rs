//! Advice, applied to jobs: the safety rules and the plan, and an adapter for each scheduler.
//!
//! An adapter describes a queued job as a `Job`, asks a `Planner` what it should have,
//! and writes the answer in its scheduler's terms.

pub mod advice;
pub mod advice_file;
mod cores;
pub mod dirac;
pub mod htcondor;
mod job;
mod plan;
mod pool;
mod rescues;
pub mod rules;
mod sentence;
pub mod settings;
mod site_time;
mod space;
mod wall;
