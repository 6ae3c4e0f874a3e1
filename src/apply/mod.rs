//! Advice, applied to jobs: the safety rules and the plan, and an adapter for each scheduler.
//!
//! An adapter describes a queued job as a [`job::Job`], asks [`plan::plan`] what it should have,
//! and writes the answer in its scheduler's terms.

pub mod advice;
pub mod advice_file;
mod cores;
pub mod dirac;
pub mod htcondor;
pub mod job;
pub mod plan;
pub mod rules;
pub mod settings;
mod space;
mod wall;
