//! What a task's successful jobs asked for and did not use.

use crate::window::Jobs;

#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Waste {
    pub memory_gb_hours: f32,
    pub wall_hours: f32,
}

impl Waste {
    pub fn of(jobs: &Jobs) -> Self {
        let (mut memory_mb_s, mut slack_s) = (0.0, 0.0);
        for sample in jobs.successes() {
            let Some(wall_s) = sample.wall_s.get() else { continue };
            if let Some((requested_mb, used_mb)) = sample.requested_mb.get().zip(sample.used_mb.get()) {
                memory_mb_s += (requested_mb - used_mb).max(0.0) * wall_s;
            }
            slack_s += sample.requested_wall_min.get().map_or(0.0, |minutes| (minutes * 60.0 - wall_s).max(0.0));
        }
        Self { memory_gb_hours: (memory_mb_s / 1024.0 / 3600.0) as f32, wall_hours: (slack_s / 3600.0) as f32 }
    }
}
