//! The commands that need no server, run as a user runs them.

mod backtest;
mod controls;
mod cores;
mod demo;
mod each_job;
mod evidence;
mod explain;
mod files;
mod following;
mod harness;
mod http;
mod kills;
mod layout;
mod memory;
mod published;
mod reading;
mod report;
mod sources;
mod wall_time;
