//! The commands that need no server, run as a user runs them.

mod backtest;
mod cores;
mod demo;
mod files;
mod following;
mod harness;
mod kills;
mod layout;
mod memory;
mod published;
mod reading;
mod wall_time;
