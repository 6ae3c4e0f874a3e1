//! A task's window, its configuration and its controls, to the update that says what to do.

use super::controls::Effects;
use super::settings::EngineSettings;
use super::statistics;
use crate::model::control::{Pin, by_operator};
use crate::model::sizes::{Cores, Space, WallTime};
use crate::model::task::TaskKey;
use crate::model::update::{PINNED, Reasons, SCHEMA, Update, revision, time_of};
use crate::policy::settings::Policies;
use crate::policy::{Abstention, Advice, Part, Task, Trail};
use crate::window::settings::WindowConfig;
use crate::window::{Jobs, Window};

#[derive(Clone, Debug)]
pub struct Advisor {
    pub policies: Policies,
    pub limits: WindowConfig,
    pub ttl_s: i64,
}

/// An update, and what it was made from.
pub struct Assessment {
    pub jobs: Jobs,
    pub advice: Advice,
    pub update: Update,
}

impl Advisor {
    pub fn new(settings: &EngineSettings) -> Self {
        Self { policies: settings.policies.clone(), limits: settings.window, ttl_s: settings.publish.ttl_s() }
    }

    /// `now_s` matters to a pinned task alone, whose measured parts must not outlive their expiry.
    pub fn assess(
        &self,
        key: &TaskKey,
        window: &Window,
        effects: &Effects,
        now_s: Option<i64>,
        trail: &mut Trail,
    ) -> Assessment {
        let jobs = window.jobs(&self.limits, &effects.filter);
        let task = Task::new(&jobs, self.policies.for_task(key));
        let as_of = time_of(jobs.clock_s.into());
        let mut expires_at = time_of(as_of.timestamp() + self.ttl_s);
        let mut policy: &str = task.config.name.into();

        let mut advice = match &effects.excluded {
            Some(reason) => Advice::withheld(Abstention::Excluded, &by_operator("excluded", reason)),
            None if effects.pin.is_some() && now_s >= Some(expires_at.timestamp()) => {
                Advice::withheld(Abstention::TooFewJobs, "no recent records")
            }
            None => task.advise(trail),
        };
        if let Some((pin, reason)) = &effects.pin {
            apply_pin(&mut advice, pin, &by_operator("pinned", reason), task.at_cores);
            (policy, expires_at) = (PINNED, pin.expires_at);
        }

        let sizes = advice.sizes();
        let update = Update {
            schema: SCHEMA,
            system: key.system(),
            task: key.task().to_owned(),
            revision: revision(&sizes),
            policy: policy.to_owned(),
            as_of: if window.is_empty() { now_s.map_or(as_of, time_of) } else { as_of },
            expires_at,
            requested: task.requested,
            sizes,
            jobs: statistics::job_counts(&jobs),
            percentiles: statistics::percentiles(&jobs),
            reasons: Reasons::from_fn(|resource| advice.reason(resource).to_owned()),
            warnings: advice.warnings.clone(),
        };
        Assessment { jobs, advice, update }
    }
}

fn apply_pin(advice: &mut Advice, pin: &Pin, reason: &str, at_cores: Option<u16>) {
    if let Some(estimated_minutes) = pin.wall_minutes {
        advice.wall_time = Part::given(WallTime { estimated_minutes, at_cores, cpu_work_hs06_s: None }, reason);
    }
    if let Some((min, max)) = pin.cores {
        let serial_fraction = advice.cores.value.ok().and_then(|cores| cores.serial_fraction);
        advice.cores = Part::given(Cores { min, max, serial_fraction }, reason);
    }
    if let Some(memory_mb) = pin.memory_mb {
        let measured = advice.memory.value.clone().unwrap_or_default();
        let memory = Space {
            request_mb: Some(memory_mb),
            padding_mb: Some(0),
            at_cores,
            ladder_mb: vec![memory_mb],
            ..measured
        };
        advice.memory = Part::given(memory, reason);
    }
}
