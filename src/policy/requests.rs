//! The request that a task's advice is stated for.

use crate::model::resource::Resource;
use crate::model::rounding::ceil_u32;
use crate::model::sample::Mark;
use crate::model::sizes::Requested;
use crate::window::Jobs;

pub fn latest(jobs: &Jobs) -> Requested {
    let latest_of = |resource: Resource| {
        let requested = resource.entry().requested;
        let stated = || jobs.finished.iter().chain(&jobs.running).filter(|sample| requested(sample).is_some());
        let amount = match stated().filter(|sample| !sample.has(Mark::Retry)).max_by_key(|sample| sample.start_s) {
            Some(first_attempt) => requested(first_attempt),
            // A retry may have been raised, so the smallest is nearest to the original.
            None => stated().filter_map(requested).reduce(f64::min),
        };
        amount.map(ceil_u32)
    };
    Requested {
        wall_minutes: latest_of(Resource::WallTime),
        cores: latest_of(Resource::Cores).map(|cores| cores as u16),
        memory_mb: latest_of(Resource::Memory),
        disk_mb: latest_of(Resource::Disk),
    }
}
