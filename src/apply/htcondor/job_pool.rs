//! The pool, as the decision for one queued job asks about it.

use std::cell::OnceCell;

use super::describe::{memory_attribute, wall_attribute};
use super::evaluation::{Supposed, View};
use super::lost_start::Course;
use super::matching::Matching;
use super::site::Site;
use crate::apply::settings::{ApplyConfig, Enforcement};
use crate::model::resource::Resource;
use crate::plan::Note;
use crate::plan::job::Job;
use crate::plan::pool::{LostStart, Pool, Slot, in_steps};
use crate::plan::rescues::Rescues;

/// A lower request may cost a job the machines that are kept for large ones, but not most of its pool.
const LEAST_SHARE_KEPT: f64 = 0.5;
/// What every trial writes, beside the request.
const RERUN_POLICIES: [&str; 3] = ["OnExitRemove", "PeriodicRelease", "JobSuccessExitCode"];

pub struct JobPool<'a> {
    job: &'a Job,
    /// As it was submitted.
    ad: View<'a>,
    site: &'a Site,
    config: &'a ApplyConfig,
    rescues: &'a Rescues,
    now_s: i64,
    matching: Matching<'a>,
    lost_start: OnceCell<LostStart>,
}

impl<'a> JobPool<'a> {
    pub fn new(
        job: &'a Job,
        ad: View<'a>,
        site: &'a Site,
        config: &'a ApplyConfig,
        rescues: &'a Rescues,
        now_s: i64,
    ) -> Self {
        let matching = Matching::new(ad, &site.survey, now_s);
        Self { job, ad, site, config, rescues, now_s, matching, lost_start: OnceCell::new() }
    }

    /// A static slot is used up whatever is asked of it. A lower request gains only if it fits smaller ones.
    fn could_gain(&self, resource: Resource, own_amount: u32) -> bool {
        let slots = &self.site.survey.slots;
        slots.iter().all(|slot| slot.is_partitionable)
            || slots.iter().any(|slot| !slot.is_partitionable && slot.size.amount(resource) < own_amount)
            || self.matching.slots().iter().any(|slot| slot.is_partitionable)
    }

    /// The job, if it asked for `amount`.
    fn asking_for(&self, resource: Resource, amount: u32) -> Supposed<'_> {
        let amount = i64::from(amount) * if resource == Resource::Disk { 1024 } else { 1 };
        Supposed::over(&self.ad).with_numbers([(self.attribute(resource), amount)])
    }

    fn attribute(&self, resource: Resource) -> &'static str {
        match resource {
            Resource::WallTime => wall_attribute(self.ad.ad),
            Resource::Memory => memory_attribute(self.ad.ad),
            Resource::Disk => "RequestDisk",
            _ => "RequestCpus",
        }
    }

    /// A lower limit also needs the attributes by which the job runs again.
    fn is_immutable(&self, resource: Resource, is_lower: bool) -> bool {
        let rerun = if is_lower && Resource::SPACES.contains(&resource) { &RERUN_POLICIES[..] } else { &[] };
        let is_listed = |name: &str| self.site.schedd.immutable.contains(&name.to_ascii_lowercase());
        is_listed(self.attribute(resource)) || rerun.iter().copied().any(is_listed)
    }
}

impl Pool for JobPool<'_> {
    fn most(&self, resource: Resource, needs: Slot) -> Option<u32> {
        self.site.most(resource, needs, self.matching.slots().iter().copied(), self.config)
    }

    fn provisioned_mb(&self, resource: Resource, mb: u32) -> u32 {
        if resource == Resource::Memory { in_steps(mb, self.site.machines.memory_step_mb()) } else { mb }
    }

    fn enforces(&self, resource: Resource) -> bool {
        match self.config.enforcement {
            Enforcement::Assume => true,
            Enforcement::Detect => self.site.machines.enforcement(resource).is_some(),
            Enforcement::None => false,
        }
    }

    fn admits(&self, resource: Resource, amount: u32) -> Result<(), Note> {
        let own_amount = match resource {
            Resource::WallTime => self.job.wall.minutes,
            Resource::Cores => Some(self.job.cores.count.into()),
            space => self.job.own_mb(space),
        };
        let is_lower = own_amount.is_none_or(|own_amount| amount < own_amount);
        if self.is_immutable(resource, is_lower) {
            return Err(Note::Immutable);
        }
        // Where pilots come and go, the slots of the moment say little of what the operator knows the pool to have.
        let is_vouched_for = self.config.largest_slot().amount(resource) > 0;
        if self.site.survey.slots.is_empty() {
            let is_pool_stated = self.config.largest_slot() != Slot::default();
            return if is_pool_stated || resource == Resource::WallTime { Ok(()) } else { Err(Note::NoSlotKnown) };
        }
        if is_vouched_for && !is_lower {
            return Ok(());
        }
        if is_lower && Resource::SPACES.contains(&resource) && !self.could_gain(resource, own_amount.unwrap_or(0)) {
            return Err(Note::StaticSlots);
        }
        let share_kept = self.matching.share_kept(&self.asking_for(resource, amount));
        let is_admitted = if is_lower { share_kept >= LEAST_SHARE_KEPT } else { share_kept > 0.0 };
        if is_admitted { Ok(()) } else { Err(Note::WouldLoseSlots) }
    }

    fn lost_start(&self, run_minutes: Option<u32>) -> LostStart {
        let Self { ad, site, now_s, .. } = *self;
        let course = Course { job: ad, system: &site.schedd.policy, matching: &self.matching, now_s };
        *self.lost_start.get_or_init(|| course.after_lost_starts(run_minutes))
    }

    fn too_small(&self, resource: Resource, since_s: i64, num_jobs: usize) -> Option<u32> {
        self.rescues.too_small(&self.job.task, since_s, num_jobs)[resource]
    }
}
