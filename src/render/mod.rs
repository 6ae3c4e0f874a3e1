//! The advice in other systems' own terms.

pub mod dirac;
pub mod job_router;
