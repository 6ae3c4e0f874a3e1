//! Advice, applied to jobs: the safety rules and the plan, and an adapter for each scheduler.

pub mod dirac;
pub mod htcondor;
pub mod settings;
