//! Files to observations, and observations to an engine.

use std::path::PathBuf;

use anyhow::{Result, bail};

use super::Origin;
use super::summary::Summary;
use crate::engine::facts::Fact;
use crate::engine::{Delivery, Engine};
use crate::model::task::TaskKey;
use crate::records::reason::{Fault, Rejection, Unused};
use crate::records::record::Record;
use crate::records::{Observation, Reader, Reading};
use crate::runtime::clock;
use crate::window::Arrival;

/// Hands each observation to `keep`, which says whether it had the job already.
pub fn observe(
    paths: &[PathBuf],
    reader: &Reader,
    mut keep: impl FnMut(&Observation) -> Result<bool>,
) -> Result<Summary> {
    let now_s = clock::now_s();
    let mut summary = Summary::default();
    super::scan(
        paths,
        reader,
        |record: &Record| reader.read(record, now_s),
        |origin: Origin, parsed: Result<Reading, _>| {
            let reading = parsed.unwrap_or_else(Reading::from);
            // Leaving out only the records that are in doubt would skew the rest.
            if let Err(Unused::Rejected(Rejection { fault: Fault::Ambiguous, detail, .. })) = &reading.result {
                bail!("{}: line {}: {detail}", origin.path.display(), origin.line);
            }
            let is_repeat = reading.result.as_ref().map_or(Ok(false), &mut keep)?;
            summary.count(origin, &reading, is_repeat);
            Ok(())
        },
    )?;
    Ok(summary)
}

/// Gives an engine that is [`Engine::whole`] the jobs of the tasks that are `wanted`.
pub fn fill(
    engine: &mut Engine,
    paths: &[PathBuf],
    reader: &Reader,
    wanted: impl Fn(&TaskKey) -> bool,
) -> Result<Summary> {
    let mut num_evicted = 0;
    let summary = observe(paths, reader, |observation| {
        let filings = observation.filings().filter(|(key, _)| wanted(key));
        let arrival = engine.observe_job(&observation.sample, filings, Delivery::Replayed);
        for fact in engine.take_facts() {
            if let Fact::TasksEvicted(num_tasks) = fact {
                num_evicted += num_tasks;
            }
        }
        Ok(arrival != Arrival::New)
    })?;
    if num_evicted > 0 {
        tracing::warn!(num_evicted, "small tasks were forgotten; raise window.max_tasks to keep them");
    }
    Ok(summary)
}
