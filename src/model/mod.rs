//! The things that every other folder talks about. This folder imports none of them.

pub mod control;
pub mod kin;
pub mod request;
pub mod resource;
pub mod rounding;
pub mod sample;
pub mod scaling;
pub mod segment;
pub mod selection;
pub mod sizes;
pub mod task;
pub mod update;
pub mod values;
pub mod words;
