//! Logs, on standard error.

use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

use tracing::Level;

use crate::runtime::settings::{LogConfig, LogFormat, LogLevel};

static FORMAT: OnceLock<LogFormat> = OnceLock::new();

pub fn init(config: LogConfig) {
    let level = match config.level {
        LogLevel::Error => Level::ERROR,
        LogLevel::Warn => Level::WARN,
        LogLevel::Info => Level::INFO,
        LogLevel::Debug => Level::DEBUG,
    };
    let logs = tracing_subscriber::fmt().with_writer(std::io::stderr).with_max_level(level).with_target(false);
    match FORMAT.get_or_init(|| config.format) {
        LogFormat::Text => logs.init(),
        LogFormat::Json => logs.json().flatten_event(true).init(),
    }
}

/// The last words of a command that failed.
pub fn fatal(error: &anyhow::Error) {
    match FORMAT.get() {
        Some(LogFormat::Json) => tracing::error!("{error:#}"),
        _ => eprintln!("error: {error:#}"),
    }
}

/// Lets a few lines through every ten seconds, for what can happen once a record.
#[derive(Debug, Default)]
pub struct Throttle(Mutex<Option<(Instant, u32)>>);

impl Throttle {
    const PERIOD: Duration = Duration::from_secs(10);
    const LINES_A_PERIOD: u32 = 3;

    pub fn allows(&self) -> bool {
        let mut period = self.0.lock().expect("nothing panics under this lock");
        period.take_if(|(start, _)| start.elapsed() >= Self::PERIOD);
        let (_, num_lines) = period.get_or_insert_with(|| (Instant::now(), 0));
        *num_lines = num_lines.saturating_add(1);
        *num_lines <= Self::LINES_A_PERIOD
    }
}
