//! A task's window, its configuration and its controls, to the update that says what to do.

use foldhash::HashSet;
use strum::IntoEnumIterator;

use super::controls::Effects;
use super::settings::EngineSettings;
use super::statistics;
use crate::model::control::{Pin, by_operator};
use crate::model::kin::{KinFamily, is_kin};
use crate::model::resource::Resource;
use crate::model::sizes::{Cores, Space, WallTime};
use crate::model::task::TaskKey;
use crate::model::update::{Kinship, PINNED, Reasons, SCHEMA, Update, time_of};
use crate::policy::settings::Policies;
use crate::policy::{Abstention, Advice, Part, Subject, Trail};
use crate::window::settings::WindowConfig;
use crate::window::watermark::Watermarks;
use crate::window::{Jobs, Window};

/// Each update of a family lists the patterns of the tasks that may not borrow from it.
pub(super) const MAX_BARRING_PATTERNS: usize = 200;

#[derive(Clone, Debug)]
pub struct Advisor {
    policies: Policies,
    pub limits: WindowConfig,
    kin_limits: WindowConfig,
    ttl_s: i64,
}

/// All that a task's advice is a function of, beside the configuration.
#[derive(Clone, Copy)]
pub struct TaskInputs<'a> {
    pub key: &'a TaskKey,
    pub window: &'a Window,
    pub effects: &'a Effects,
    pub watermarks: &'a Watermarks,
    /// It matters to a pinned task alone, whose measured parts must not outlive their expiry.
    pub now_s: Option<i64>,
}

/// An update, and what it was made from.
pub struct Assessment {
    pub jobs: Jobs,
    pub advice: Advice,
    pub update: Update,
}

impl Advisor {
    pub fn new(settings: &EngineSettings) -> Self {
        let limits = settings.window;
        let kin_limits = limits.of_kin();
        Self { policies: settings.policies.clone(), limits, kin_limits, ttl_s: settings.publish.ttl_s() }
    }

    pub fn limits_of(&self, key: &str) -> &WindowConfig {
        if is_kin(key) { &self.kin_limits } else { &self.limits }
    }

    pub fn assess(&self, task: TaskInputs, trail: &mut Trail) -> Assessment {
        let TaskInputs { key, window, effects, watermarks, now_s } = task;
        let jobs = window.jobs(self.limits_of(key.as_str()), &effects.filter);
        let kin = KinFamily::of(key.as_str());
        // An override that was written for some tasks holds for their family too.
        let config = self.policies.for_task(&kin.map_or_else(|| key.clone(), |kin| kin.typical_member()));
        let mut advice = Subject { jobs: &jobs, config, watermarks, kin }.advise(trail);
        let mut expires_s = i64::from(jobs.clock_s) + self.ttl_s;
        let mut policy: &str = config.name.into();

        let is_barred_too_often = effects.barred_members.len() > MAX_BARRING_PATTERNS;
        if let Some(reason) = &effects.excluded {
            advice.withhold_all(Abstention::Excluded, &by_operator("excluded", reason));
        } else if is_barred_too_often {
            advice.withhold_all(Abstention::Excluded, "too many controls bear on the tasks of this family");
        } else if effects.pin.is_some() && now_s >= Some(expires_s) {
            advice.withhold_all(Abstention::TooFewJobs, "no recent records");
        }
        if let Some((pin, reason)) = &effects.pin {
            apply_pin(&mut advice, pin, &by_operator("pinned", reason));
            (policy, expires_s) = (PINNED, pin.expires_at.timestamp());
        }

        let mut update = Update {
            schema: SCHEMA,
            system: key.system(),
            task: key.task().to_owned(),
            revision: String::new(),
            policy: policy.to_owned(),
            as_of: time_of(now_s.filter(|_| window.is_empty()).unwrap_or(jobs.clock_s.into())),
            expires_at: time_of(expires_s),
            requested: advice.requested,
            sizes: advice.parts.sizes(),
            segments: advice.segments.clone(),
            kin: kin.map(|kin| Kinship {
                relation: kin.relation,
                members: jobs.finished.iter().map(|job| job.member).collect::<HashSet<_>>().len() as u32,
                not_for: if is_barred_too_often { vec!["*".into()] } else { effects.barred_members.clone() },
            }),
            jobs: statistics::job_counts(&jobs),
            percentiles: statistics::percentiles(&jobs),
            reasons: Reasons::from_fn(|resource| advice.parts.reason(resource).to_owned()),
            warnings: advice.warnings.clone(),
        };
        update.revise();
        Assessment { jobs, advice, update }
    }
}

fn apply_pin(advice: &mut Advice, pin: &Pin, reason: &str) {
    let (parts, at_cores) = (&mut advice.parts, advice.at_cores);
    if let Some(estimated_minutes) = pin.wall_minutes {
        parts.wall_time = Part::given(WallTime { estimated_minutes, at_cores, cpu_work_hs06_s: None }, reason);
    }
    if let Some((min, max)) = pin.cores {
        let serial_fraction = parts.cores.value.ok().and_then(|cores| cores.serial_fraction);
        parts.cores = Part::given(Cores { min, max, serial_fraction }, reason);
    }
    if let Some(memory_mb) = pin.memory_mb {
        let measured = parts.memory.value.clone().unwrap_or_default();
        let memory = Space {
            request_mb: Some(memory_mb),
            padding_mb: Some(0),
            at_cores,
            ladder_mb: vec![memory_mb],
            ..measured
        };
        parts.memory = Part::given(memory, reason);
    }
    let pinned = parts.sizes();
    for resource in Resource::iter().filter(|resource| pin.fixes(*resource)) {
        advice.segments.iter_mut().for_each(|segment| segment.sizes.copy_part(resource, &pinned));
    }
}
