//! The service and its commands on Apache Kafka.

mod controls;
mod doctor;
mod faults;
mod health;
mod input;
mod limits;
mod losses;
mod metrics;
mod outages;
mod pages;
mod publishing;
mod replicas;
mod security;
mod snapshots;
mod topics;
mod upgrade;
