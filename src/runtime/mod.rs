//! What a running program needs whatever its job: the clock, logs, signals, memory, metrics and a port.

pub mod clock;
pub mod http;
pub mod logging;
pub mod memory;
pub mod metrics;
pub mod settings;
pub mod stop;
