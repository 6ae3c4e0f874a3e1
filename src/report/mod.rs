//! Results for people. Each report is a [`document::Document`], which a terminal and a browser both show.

pub mod account;
pub mod backtest;
pub mod changes;
pub mod document;
mod glossary;
pub mod gpus;
pub mod html;
pub mod job;
pub mod paste;
mod plots;
pub mod sized;
pub mod stops;
pub mod table;
pub mod task;
mod text;
pub mod usage;
pub mod wording;
