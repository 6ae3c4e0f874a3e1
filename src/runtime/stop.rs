//! Asking threads to finish.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::Result;
use signal_hook::consts::{SIGINT, SIGTERM};

#[derive(Clone, Debug, Default)]
pub struct Stop(Arc<AtomicBool>);

/// The error of work that a request to stop has cut short.
#[derive(Debug, thiserror::Error)]
#[error("stopped on request")]
pub struct Stopped;

impl Stop {
    /// One that SIGTERM and SIGINT request.
    pub fn on_signal() -> Result<Self> {
        let stop = Self::default();
        for signal in [SIGTERM, SIGINT] {
            signal_hook::flag::register(signal, stop.0.clone())?;
        }
        Ok(stop)
    }

    pub fn request(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    pub fn is_requested(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    pub fn check(&self) -> Result<(), Stopped> {
        if self.is_requested() { Err(Stopped) } else { Ok(()) }
    }

    /// Returns whether the whole time passed without a request.
    pub fn sleep(&self, duration: Duration) -> bool {
        let start = Instant::now();
        while !self.is_requested() && start.elapsed() < duration {
            std::thread::sleep(duration.saturating_sub(start.elapsed()).min(Duration::from_millis(50)));
        }
        !self.is_requested()
    }
}
