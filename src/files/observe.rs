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
use crate::window::kin_batch::KinBatch;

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
    let (mut num_evicted, mut kin) = (0, KinBatch::default());
    let summary = observe(paths, reader, |observation| {
        let is_wanted = |(key, _): &(&TaskKey, _)| wanted(key);
        let filings = observation.own_filings().filter(is_wanted);
        let arrival = engine.observe_job(&observation.sample, filings, Delivery::Replayed);
        observation.kin_filings().filter(is_wanted).for_each(|(family, job)| kin.add(family, job));
        if kin.is_full() {
            file_under_kin(engine, std::mem::take(&mut kin));
        }
        for fact in engine.take_facts() {
            if let Fact::TasksEvicted(num_tasks) = fact {
                num_evicted += num_tasks;
            }
        }
        Ok(arrival != Arrival::New)
    })?;
    file_under_kin(engine, kin);
    if num_evicted > 0 {
        tracing::warn!(num_evicted, "small tasks were forgotten; raise window.max_tasks to keep them");
    }
    Ok(summary)
}

fn file_under_kin(engine: &mut Engine, batch: KinBatch) {
    for (family, jobs) in batch.into_families() {
        for job in jobs {
            let taken = engine.observe(Engine::ONLY_SHARD, family.as_str(), job, Delivery::Replayed);
            taken.expect("the key is a family's, and the engine owns every one");
        }
    }
}
