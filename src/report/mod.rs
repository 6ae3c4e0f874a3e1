//! Results for people: tables and explanations for a terminal, pages and plots for a browser.

pub mod backtest;
pub mod explain;
pub mod html;
mod plots;
pub mod table;
pub mod task;
