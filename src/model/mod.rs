//! The things that every other folder talks about. This folder imports none of them.

pub mod abstention;
pub mod amounts;
mod by_part;
pub mod control;
pub mod gpu_cards;
pub mod kin;
pub mod largest;
pub mod launcher;
pub mod resource;
pub mod rounding;
pub mod sample;
pub mod scaling;
pub mod segment;
pub mod sizes;
pub mod task;
pub mod update;
pub mod values;
pub mod words;
