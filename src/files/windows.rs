//! Files to observations, and observations to windows.

use std::path::PathBuf;

use anyhow::Result;
use foldhash::HashMap;

use super::summary::Summary;
use crate::config::Config;
use crate::records::record::Record;
use crate::records::task::TaskKey;
use crate::records::{Observation, Reader, Reading};
use crate::runtime::clock;
use crate::window::{Arrival, Window, eviction};

/// Hands each observation to `keep`, which says whether it had the job already.
pub fn observe(paths: &[PathBuf], config: &Config, mut keep: impl FnMut(&Observation) -> bool) -> Result<Summary> {
    let reader = Reader::new(&config.records, config.window.max_age)?;
    let now_s = clock::now_s();
    let mut summary = Summary::default();
    super::scan(
        paths,
        &reader,
        |record: &Record| reader.read(record, now_s),
        |origin, parsed: Result<Reading, _>| {
            let reading = parsed.unwrap_or_else(Reading::from);
            summary.count(origin, &reading, reading.result.as_ref().is_ok_and(&mut keep));
            Ok(())
        },
    )?;
    Ok(summary)
}

/// The windows of the tasks that are `wanted`, by key.
pub fn windows(
    paths: &[PathBuf],
    config: &Config,
    wanted: impl Fn(&TaskKey) -> bool,
) -> Result<(Vec<(TaskKey, Window)>, Summary)> {
    let mut windows: HashMap<TaskKey, Window> = HashMap::default();
    let mut num_evicted = 0;
    let summary = observe(paths, config, |observation| {
        let mut is_repeat = false;
        for (key, sample) in observation.filings().filter(|(key, _)| wanted(key)) {
            is_repeat |= windows.entry(key.clone()).or_default().insert(sample, &config.window) != Arrival::New;
        }
        if windows.len() > config.window.max_tasks {
            let evicted =
                eviction::to_evict(windows.iter().map(|(key, window)| (key.clone(), window)), config.window.max_tasks);
            num_evicted += evicted.iter().filter_map(|key| windows.remove(key)).count();
        }
        is_repeat
    })?;
    if num_evicted > 0 {
        tracing::warn!(num_evicted, "small tasks were forgotten; raise window.max_tasks to keep them");
    }
    let mut windows: Vec<_> = windows.into_iter().collect();
    windows.sort_unstable_by(|(a, _), (b, _)| a.cmp(b));
    Ok((windows, summary))
}
