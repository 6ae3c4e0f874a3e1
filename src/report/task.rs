//! Everything that there is to show about one task, free of the window that it came from.

use crate::engine::advisor::Assessment;
use crate::engine::view::TaskCopy;
use crate::model::resource::Resource;
use crate::model::update::Update;
use crate::model::words::counted;
use crate::policy::Trail;
use crate::policy::steps::efficiencies;

pub struct TaskReport {
    pub update: Update,
    /// Of the successful jobs.
    pub wall_minutes: Vec<f64>,
    pub memory_mb: Vec<f64>,
    /// The median efficiency on each core count.
    pub efficiencies: Vec<(u16, f64)>,
    /// How many jobs, and why.
    pub left_out: Vec<(usize, &'static str)>,
    trail: Trail,
}

impl TaskReport {
    pub fn new(task: &TaskCopy) -> Self {
        let mut trail = Trail::recording();
        let Assessment { jobs, update, .. } = task.assess(&mut trail);
        let wall_minutes: Vec<f64> =
            jobs.successes().filter_map(|job| job.wall_s.get()).map(|wall_s| wall_s / 60.0).collect();
        let memory_mb: Vec<f64> = jobs.successes().filter_map(|job| job.used_mb.get()).collect();
        let efficiencies = efficiencies(jobs.successes(), 1);
        let num_succeeded = update.jobs.succeeded as usize;
        let mut left_out = vec![
            (update.jobs.failed as usize, "failed for a reason other than time or memory"),
            (update.jobs.stuck as usize, "stuck: killed for time while using no CPU"),
            (num_succeeded - wall_minutes.len(), "succeeded with no usable wall time"),
            (num_succeeded - memory_mb.len(), "succeeded with no usable memory peak"),
            (jobs.silent.len(), "were seen running and not heard of since"),
            (jobs.num_excluded, "excluded or reset by an operator"),
        ];
        left_out.retain(|(count, _)| *count > 0);
        Self { update, wall_minutes, memory_mb, efficiencies, left_out, trail }
    }

    pub fn counts(&self) -> String {
        let jobs = self.update.jobs;
        format!(
            "{} succeeded, {} failed, {} killed for memory, {} killed for time, {} running",
            jobs.succeeded, jobs.failed, jobs.memory_killed, jobs.time_killed, jobs.running
        )
    }

    pub fn parts(&self) -> [Section<'_>; 3] {
        let (update, sizes) = (&self.update, &self.update.sizes);
        let wall_time = sizes.wall_time.map(|wall| {
            let work = wall.cpu_work_hs06_s.map(|work| format!(", {work} HS06 s")).unwrap_or_default();
            format!("{} min{}{work}", wall.estimated_minutes, on_cores(wall.at_cores))
        });
        let memory = sizes.memory.as_ref().map(|memory| {
            let request =
                memory.request_mb.map(|mb| format!("{mb} MB{}; ", on_cores(memory.at_cores))).unwrap_or_default();
            format!("{request}with retries {:?} MB", memory.ladder_mb)
        });
        let cores = sizes.cores.map(|cores| cores.to_string());
        let section = |resource, title, advice: Option<String>, reason| Section {
            resource,
            title,
            advice: advice.unwrap_or_else(|| "no advice".into()),
            reason,
            steps: self.trail.steps(resource).collect(),
        };
        [
            section(Resource::WallTime, "Wall time", wall_time, update.reasons.wall_time.as_str()),
            section(Resource::Memory, "Memory", memory, &update.reasons.memory),
            section(Resource::Cores, "Cores", cores, &update.reasons.cores),
        ]
    }
}

pub struct Section<'r> {
    pub resource: Resource,
    pub title: &'static str,
    pub advice: String,
    pub reason: &'r str,
    pub steps: Vec<&'r str>,
}

fn on_cores(cores: Option<u16>) -> String {
    cores.map(|cores| format!(" on {}", counted(cores, "core"))).unwrap_or_default()
}
