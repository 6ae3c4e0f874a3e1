//! A small model of an HTCondor pool, which forecasts what advice does to a queue. It does no I/O and reads no clock.
//!
//! Jobs arrive at their submit times. A negotiation cycle cuts slots for them from the machines, and a claim on a slot
//! goes on to its owner's next job that fits. `docs/forecast.md` says what the model leaves out.

mod machines;
mod negotiator;
mod queue;
mod simulation;
mod sizer;
pub mod slots;
#[cfg(test)]
mod tests;
mod workload;

use serde::{Serialize, Serializer};

pub use self::machines::{Machine, Pool};
pub use self::negotiator::CYCLE_S;
use self::simulation::Simulation;
use self::sizer::{Advised, NoSizer};
pub use self::workload::Gaps;
use self::workload::{Requests, Workload};
use super::history::History;
use crate::engine::settings::EngineSettings;
use crate::policy::settings::PolicyName;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct PoolScore {
    /// From the first submission to the last end.
    pub makespan_s: u64,
    /// With the waits after lost starts.
    #[serde(serialize_with = "to_hundredths")]
    pub mean_wait_s: f64,
    /// Of unclaimed cores, while some job waited.
    #[serde(serialize_with = "to_hundredths")]
    pub idle_core_hours: f64,
    /// To a lowered memory limit, or to the end of a pilot.
    pub starts_lost: usize,
    #[serde(serialize_with = "to_hundredths")]
    pub core_hours_lost: f64,
}

pub struct Forecast {
    pub pool: Pool,
    pub num_jobs: usize,
    pub gaps: Gaps,
    pub as_requested: PoolScore,
    /// In the order in which they were given.
    pub policies: Vec<(PolicyName, PoolScore)>,
    pub perfect: PoolScore,
}

impl Forecast {
    /// The policies are run one at a time, so that only one engine is in memory.
    pub fn of(history: &History, pool: Pool, policies: &[(PolicyName, EngineSettings)], is_retried: bool) -> Self {
        let unadvised = |workload: &Workload| Simulation::new(workload, &pool, NoSizer).run_to_the_end();
        let perfect = unadvised(&Workload::of(history, &pool, Requests::Perfect));
        let workload = Workload::of(history, &pool, Requests::AsSubmitted);
        let advised = |(name, settings): &(PolicyName, EngineSettings)| {
            let sizer = Advised::new(history, &workload, settings, is_retried);
            (*name, Simulation::new(&workload, &pool, sizer).run_to_the_end())
        };
        let (as_requested, policies) = (unadvised(&workload), policies.iter().map(advised).collect());
        Self { pool, num_jobs: workload.jobs.len(), gaps: workload.gaps, as_requested, policies, perfect }
    }
}

fn to_hundredths<S: Serializer>(value: &f64, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_f64((100.0 * value).round() / 100.0)
}
