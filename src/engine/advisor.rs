//! A task's window, its configuration and its controls, to the update that says what to do.

use foldhash::HashSet;
use strum::IntoEnumIterator;

use super::controls::Effects;
use super::settings::{EngineSettings, Families};
use super::{largest, statistics};
use crate::model::control::{Pin, by_operator};
use crate::model::kin::{KeyKind, KinFamily, kin_of};
use crate::model::largest::Largest;
use crate::model::resource::{PerResource, Resource};
use crate::model::sizes::{Cores, Space, WallTime};
use crate::model::task::TaskKey;
use crate::model::update::{Kinship, PINNED, Reasons, SCHEMA, Update, time_of};
use crate::plan::Rules;
use crate::policy::settings::Policies;
use crate::policy::{Abstention, Advice, Part, Subject, Trail};
use crate::window::settings::WindowConfig;
use crate::window::watermark::Watermarks;
use crate::window::{Jobs, Window};

/// Each update of a family lists the patterns of the tasks that may not borrow from it.
pub(super) const MAX_BARRING_PATTERNS: usize = 200;
/// Of all those patterns together, so that the update fits into a message.
const MAX_BARRING_BYTES: usize = 64 << 10;

#[derive(Clone, Debug)]
pub struct Advisor {
    policies: Policies,
    pub limits: WindowConfig,
    pub rules: Rules,
    pub input_unit: String,
    kin_limits: WindowConfig,
    families: Families,
    ttl_s: i64,
    fresh_for_s: i64,
    retention_s: i64,
}

/// All that a task's advice is a function of, beside the configuration.
#[derive(Clone, Copy)]
pub struct TaskInputs<'a> {
    pub key: &'a TaskKey,
    pub window: &'a Window,
    pub effects: &'a Effects,
    pub watermarks: &'a Watermarks,
    /// `None` where nothing expires.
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
        Self {
            policies: settings.policies.clone(),
            limits,
            rules: settings.rules.clone(),
            input_unit: settings.input_unit.clone(),
            kin_limits,
            families: settings.families,
            ttl_s: settings.ttl_s(),
            fresh_for_s: settings.fresh_for_s(),
            retention_s: settings.least_retention().as_secs() as i64,
        }
    }

    pub fn limits_of(&self, kind: KeyKind) -> &WindowConfig {
        if kind.is_kin() { &self.kin_limits } else { &self.limits }
    }

    /// A job that ended before this time may no longer be stored, so it does not count: a restart must not change
    /// the advice of a task that has been quiet. It moves a day at a time, to size such a task no more often.
    pub(super) fn stored_since_s(&self, now_s: i64) -> i64 {
        const DAY_S: i64 = 86_400;
        if self.limits.max_age.is_none() { 0 } else { ((now_s - self.retention_s) / DAY_S + 1) * DAY_S }
    }

    pub fn assess(&self, task: TaskInputs, trail: &mut Trail) -> Assessment {
        let TaskInputs { key, window, effects, watermarks, now_s } = task;
        let (kind, kin) = (KeyKind::of(key), KinFamily::of(key.as_str()));
        let mut jobs = window.jobs(self.limits_of(kind), &effects.filter);
        let stored_since_s = now_s.map_or(0, |now_s| self.stored_since_s(now_s));
        for list in [&mut jobs.finished, &mut jobs.reserve, &mut jobs.superseded, &mut jobs.running, &mut jobs.silent] {
            list.retain(|job| i64::from(job.end_s) >= stored_since_s);
        }
        let (config, mut not_for) = match kind {
            KeyKind::Task => (self.policies.for_task(key), Vec::new()),
            KeyKind::NamedFamily | KeyKind::Kin(_) => self.policies.for_family(key),
        };
        let mut advice = Subject { jobs: &jobs, config, watermarks, key }.advise(trail);
        let mut expires_s = i64::from(jobs.clock_s) + self.lifetime_s(&jobs, &advice);
        let mut policy: &str = config.name.into();

        let is_barred_too_often = effects.barred_members.len() > MAX_BARRING_PATTERNS
            || effects.barred_members.iter().map(String::len).sum::<usize>() > MAX_BARRING_BYTES;
        let has_expired = now_s.is_some_and(|now_s| now_s >= expires_s);
        if let Some(reason) = &effects.excluded {
            advice.withhold_all(Abstention::Excluded, &by_operator("excluded", reason));
        } else if is_barred_too_often {
            advice.withhold_all(Abstention::Excluded, "too many controls bear on the tasks of this family");
        } else if effects.pin.is_some() && has_expired {
            // The pin sets the update's expiry, and the measured parts must not outlive their own.
            advice.withhold_all(Abstention::TooFewJobs, "no recent records");
        }
        let mut pinned = PerResource::default();
        if let Some((pin, reason)) = &effects.pin {
            apply_pin(&mut advice, pin, &by_operator("pinned", reason));
            pinned = PerResource::from_fn(|resource| pin.fixes(resource).then_some(true));
            (policy, expires_s) = (PINNED, pin.expires_at.timestamp());
        }
        if is_barred_too_often {
            not_for = vec!["*".into()];
        } else {
            not_for.extend(effects.barred_members.iter().cloned());
        }
        let kinship = kin.map(|kin| Kinship {
            relation: kin.relation,
            members: jobs.finished.iter().map(|job| job.member).collect::<HashSet<_>>().len() as u32,
            not_for: std::mem::take(&mut not_for),
        });
        let as_of_s = now_s.filter(|_| window.is_empty()).unwrap_or(jobs.clock_s.into());
        let fresh_until_s = jobs.successes().next_back().map_or(as_of_s, |job| i64::from(job.end_s) + self.fresh_for_s);

        let mut update = Update {
            schema: SCHEMA,
            system: key.system(),
            task: key.task().to_owned(),
            revision: String::new(),
            policy: policy.to_owned(),
            pinned,
            as_of: time_of(as_of_s),
            fresh_until: Some(time_of(fresh_until_s)),
            expires_at: time_of(expires_s),
            requested: advice.requested,
            sizes: advice.parts.sizes(),
            segments: advice.segments.clone(),
            borrow_at_least: PerResource::default(),
            not_for,
            kin: kinship,
            jobs: statistics::job_counts(&jobs, &advice.requested),
            percentiles: statistics::percentiles(&jobs),
            largest: Largest::default(),
            reasons: Reasons::from_fn(|resource| advice.parts.reason(resource).to_owned()),
            warnings: advice.warnings.clone(),
        };
        if kind == KeyKind::Task {
            update.borrow_at_least = self.limits_on_borrowing(key, &update, &advice);
            update.largest = largest::of(&jobs, &update);
        }
        update.revise();
        Assessment { jobs, advice, update }
    }

    /// Many workflows give each job a name of its own. To keep all those tasks published for weeks would take
    /// every agent's memory, and serve no job.
    fn lifetime_s(&self, jobs: &Jobs, advice: &Advice) -> i64 {
        let is_one_job = jobs.finished.len() + jobs.running.len() + jobs.silent.len() <= 1;
        if is_one_job && advice.parts.sizes().is_empty() { self.fresh_for_s } else { self.ttl_s }
    }

    /// Only for the parts that some job of the task lacks, since each rise costs a message.
    fn limits_on_borrowing(&self, key: &TaskKey, update: &Update, advice: &Advice) -> PerResource<Option<u32>> {
        let all_sizes = || update.segments.iter().map(|segment| &segment.sizes).chain([&update.sizes]);
        // A task without any advice has to be published whatever its reasons, since they may forbid borrowing.
        let counts = |why: Abstention| why.is_lack_of_jobs() || update.is_empty();
        let has_gap = |resource| all_sizes().any(|sizes| sizes.why_incomplete(resource).is_some_and(counts));
        let has_lenders = self.families.named || (self.families.kin && !kin_of(key).is_empty());
        PerResource::from_fn(|resource| advice.largest_needs[resource].filter(|_| has_lenders && has_gap(resource)))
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
