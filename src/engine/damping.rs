//! Whether a task's current advice is worth a message, given what the topic already holds.

use strum::{EnumIter, IntoEnumIterator, IntoStaticStr};

use super::settings::EngineSettings;
use crate::model::abstention::Abstention;
use crate::model::resource::{PerResource, Resource};
use crate::model::rounding::{space_step_mb, wall_step_minutes};
use crate::model::segment::Segment;
use crate::model::sizes::{Cores, Gpus, Requested, Sizes, Space, WallTime};
use crate::model::update::{JobCounts, Update, revision};

/// The part of a published update that decides about the next one.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Published {
    pub sizes: Sizes,
    pub segments: Vec<Segment>,
    pub requested: Requested,
    pub jobs: JobCounts,
    pub borrow_at_least: PerResource<Option<u32>>,
    pub fresh_until_s: i64,
    pub expires_s: i64,
    /// Which of its parts a pin gave.
    pub pinned: PerResource<bool>,
    barred_members: Vec<String>,
}

impl Published {
    /// Anything unreadable counts as advice that has expired, and so gets replaced or deleted.
    pub fn from_json(bytes: &[u8]) -> Self {
        let Ok(update) = serde_json::from_slice::<Update>(bytes) else { return Self::default() };
        Self {
            pinned: PerResource::from_fn(|resource| update.is_part_pinned(resource)),
            barred_members: update.barred_patterns().to_vec(),
            borrow_at_least: update.borrow_at_least,
            fresh_until_s: update.fresh_until_s(),
            sizes: update.sizes,
            segments: update.segments,
            requested: update.requested,
            jobs: update.jobs,
            expires_s: update.expires_at.timestamp(),
        }
    }

    pub fn is_pinned(&self) -> bool {
        Resource::iter().any(|resource| self.pinned[resource])
    }

    /// Whether the task's own jobs now rule out more of what it could borrow, or clearly less.
    pub fn differs_in_borrowing(&self, update: &Update, share: f64) -> bool {
        let has_moved = |old: u32, new: u32| new > old || f64::from(old - new) > share * f64::from(old);
        Resource::iter().any(|resource| {
            let is_first_kill = self.jobs.num_kills(resource) == 0 && update.jobs.num_kills(resource) > 0;
            differs(self.borrow_at_least[resource], update.borrow_at_least[resource], has_moved)
                || (is_first_kill && update.borrow_at_least[resource].is_some())
        })
    }

    /// Whether a pin has begun, changed its end or ended, or other tasks are barred from a family.
    pub fn differs_in_controls(&self, update: &Update) -> bool {
        Resource::iter().any(|resource| self.pinned[resource] != update.is_part_pinned(resource))
            || (update.is_pinned() && self.expires_s != update.expires_at.timestamp())
            || self.barred_members != update.barred_patterns()
    }
}

/// Why a message goes out. The names are metric labels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumIter, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Cause {
    First,
    Change,
    Renewal,
    /// A tombstone.
    Withdrawal,
}

#[derive(Clone, Copy, Debug)]
pub struct Damper {
    /// A change away from safety must exceed this share. 0 publishes every change.
    pub share: f64,
    pub ttl_s: i64,
    pub fresh_for_s: i64,
    pub memory_step_mb: u32,
}

impl Damper {
    pub fn new(settings: &EngineSettings) -> Self {
        let memory_step_mb = settings.policies.pool().memory_step_mb;
        Self {
            share: settings.publish.damping,
            ttl_s: settings.ttl_s(),
            fresh_for_s: settings.fresh_for_s(),
            memory_step_mb,
        }
    }

    /// `now_s` is `None` where nothing expires.
    pub fn decide(&self, published: Option<&Published>, current: &Update, now_s: Option<i64>) -> Option<Cause> {
        let expires_s = current.expires_at.timestamp();
        if !current.is_worth_publishing() || now_s.is_some_and(|now_s| now_s >= expires_s) {
            return published.and(Some(Cause::Withdrawal));
        }
        let Some(old) = published else {
            return Some(Cause::First);
        };
        let is_undamped = current.is_pinned() || self.share == 0.0;
        let has_changed = (old.requested != current.requested && !current.is_empty())
            || old.differs_in_borrowing(current, self.share)
            || old.differs_in_controls(current)
            || (is_undamped && revision(&old.sizes, &old.segments) != current.revision)
            || self.has_moved(&old.sizes, &current.sizes)
            || self.have_segments_moved(&old.segments, &current.segments);
        if has_changed {
            return Some(Cause::Change);
        }
        self.is_worth_renewing(old, current.fresh_until_s(), expires_s, now_s?).then_some(Cause::Renewal)
    }

    /// Whether later times alone are worth a message.
    pub fn is_worth_renewing(&self, old: &Published, fresh_until_s: i64, expires_s: i64, now_s: i64) -> bool {
        let is_worthwhile = |old_s: i64, new_s: i64, lifetime_s: i64| {
            // While a backlog is read, each record adds a little time: wait until it is worth a message.
            let left_s = old_s - now_s;
            new_s > now_s && left_s <= lifetime_s / 2 && new_s - old_s >= left_s.clamp(1, (lifetime_s / 4).max(1))
        };
        // An update without advice need only stay, so it is renewed no sooner than it must be.
        if old.sizes.is_empty() && old.segments.is_empty() {
            return is_worthwhile(old.expires_s, expires_s, self.fresh_for_s);
        }
        is_worthwhile(old.expires_s, expires_s, self.ttl_s)
            || is_worthwhile(old.fresh_until_s, fresh_until_s, self.fresh_for_s)
    }

    /// Whether half of the time is over for which the advice lasts, or for which it is still fresh.
    pub fn is_half_spent(&self, published: &Published, now_s: i64) -> bool {
        published.expires_s - now_s <= self.ttl_s / 2
            || (0..=self.fresh_for_s / 2).contains(&(published.fresh_until_s - now_s))
    }

    /// Whether any job would get other values. An edge between two ranges may move without that.
    fn have_segments_moved(&self, old: &[Segment], new: &[Segment]) -> bool {
        let has_no_match = |some: &[Segment], others: &[Segment]| {
            some.iter().any(|segment| !others.iter().any(|other| segment.shares_jobs_with(other)))
        };
        let has_moved =
            |old: &Segment| new.iter().any(|new| old.shares_jobs_with(new) && self.has_moved(&old.sizes, &new.sizes));
        has_no_match(old, new) || has_no_match(new, old) || old.iter().any(has_moved)
    }

    fn has_moved(&self, old: &Sizes, new: &Sizes) -> bool {
        let has_space_moved =
            |resource| differs(old.space(resource), new.space(resource), |old, new| self.has_space_moved(old, new));
        Resource::iter().any(|resource| gap(old, resource) != gap(new, resource))
            || differs(old.wall_time, new.wall_time, |old, new| self.has_wall_time_moved(old, new))
            || differs(old.cores, new.cores, |old, new| self.have_cores_moved(old, new))
            || differs(old.gpus, new.gpus, |old, new| self.have_gpus_moved(old, new))
            || Resource::SPACES.into_iter().any(has_space_moved)
    }

    fn has_wall_time_moved(&self, old: WallTime, new: WallTime) -> bool {
        // Work follows the estimate down, so only a faster machine moves it by itself.
        let has_work_moved = |old: u64, new: u64| new > old || (new as f64) < old as f64 * (1.0 - self.share).powi(3);
        let step_minutes = wall_step_minutes(old.estimated_minutes.into());
        old.at_cores != new.at_cores
            || self.moved(old.estimated_minutes, new.estimated_minutes, step_minutes)
            || differs(old.cpu_work_hs06_s, new.cpu_work_hs06_s, has_work_moved)
    }

    fn have_cores_moved(&self, old: Cores, new: Cores) -> bool {
        // For the maximum the safe direction is down.
        let is_far_wider = new.max > old.max + 1 && f64::from(new.max) > f64::from(old.max) * (1.0 + self.share);
        self.moved(old.min.into(), new.min.into(), 1) || new.max < old.max || is_far_wider
    }

    fn have_gpus_moved(&self, old: Gpus, new: Gpus) -> bool {
        old.count != new.count || differs(old.min_memory_mb, new.min_memory_mb, |old, new| self.moved(old, new, 1))
    }

    fn has_space_moved(&self, old: &Space, new: &Space) -> bool {
        let watched_mb = |space: &Space| {
            [space.request_mb, space.per_core_mb, space.ladder_mb.first().copied(), space.ladder_mb.last().copied()]
        };
        let has_moved =
            |old_mb: u32, new_mb: u32| self.moved(old_mb, new_mb, space_step_mb(old_mb.into(), self.memory_step_mb));
        (old.at_cores, old.per_core_measured) != (new.at_cores, new.per_core_measured)
            || watched_mb(old)
                .into_iter()
                .zip(watched_mb(new))
                .any(|(old_mb, new_mb)| differs(old_mb, new_mb, has_moved))
    }

    /// Up by anything, or down by more than both the share and one step.
    fn moved(&self, old: u32, new: u32, step: u32) -> bool {
        new > old || (old - new > step && f64::from(old - new) > self.share * f64::from(old))
    }
}

/// Why a part is missing. The reasons that more jobs will cure count as one, since no reader tells them apart.
fn gap(sizes: &Sizes, resource: Resource) -> Option<Abstention> {
    sizes.why_incomplete(resource).map(|why| if why.is_lack_of_jobs() { Abstention::TooFewJobs } else { why })
}

/// A value that appears or goes has moved too.
fn differs<T>(old: Option<T>, new: Option<T>, has_moved: impl Fn(T, T) -> bool) -> bool {
    match (old, new) {
        (Some(old), Some(new)) => has_moved(old, new),
        (old, new) => old.is_some() != new.is_some(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{UPDATE_V1, update as golden};

    const DAMPER: Damper = Damper { share: 0.1, ttl_s: 72 * 3600, fresh_for_s: 72 * 3600, memory_step_mb: 50 };

    fn published(update: &Update) -> Published {
        Published::from_json(update.to_json().as_bytes())
    }

    fn after(hours: i64, change: impl Fn(&mut Update)) -> Option<Cause> {
        let mut update = golden();
        change(&mut update);
        DAMPER.decide(Some(&published(&golden())), &update, Some(golden().as_of.timestamp() + hours * 3600))
    }

    fn minutes(minutes: u32) -> impl Fn(&mut Update) {
        move |update| update.sizes.wall_time.as_mut().unwrap().estimated_minutes = minutes
    }

    #[test]
    fn an_update_of_schema_1_is_read_and_written_unchanged() {
        assert_eq!(golden().to_json(), UPDATE_V1.trim());
    }

    #[test]
    fn changes_toward_safety_go_at_once_and_others_must_be_large() {
        assert_eq!(after(0, minutes(136)), Some(Cause::Change));
        assert_eq!(after(0, minutes(125)), None, "two steps, but 7%");
        assert_eq!(after(0, minutes(115)), Some(Cause::Change));
        let request = |mb| move |update: &mut Update| update.sizes.memory.as_mut().unwrap().request_mb = mb;
        assert_eq!(after(0, request(Some(3850))), None, "eight steps, but 9%");
        assert_eq!(after(0, request(None)), Some(Cause::Change));
        let max = |max| move |update: &mut Update| update.sizes.cores.as_mut().unwrap().max = max;
        assert_eq!([5, 7, 8].map(|cores| after(0, max(cores))), [Some(Cause::Change), None, Some(Cause::Change)]);
        assert_eq!(after(0, |update| update.sizes = Sizes::default()), Some(Cause::Withdrawal));
    }

    #[test]
    fn an_estimate_that_wavers_a_thousand_times_costs_two_messages() {
        let (mut last, mut num_messages) = (None, 0);
        for round in 0..1000 {
            let mut update = golden();
            minutes(if round % 2 == 0 { 35 } else { 40 })(&mut update);
            if DAMPER.decide(last.as_ref(), &update, Some(golden().as_of.timestamp())).is_some() {
                (last, num_messages) = (Some(published(&update)), num_messages + 1);
            }
        }
        assert_eq!(num_messages, 2);
    }

    #[test]
    fn advice_is_renewed_by_new_records_and_expires_without_them() {
        let later = |hours| move |update: &mut Update| update.expires_at += chrono::TimeDelta::hours(hours);
        assert_eq!(after(10, later(10)), None);
        assert_eq!(after(40, later(40)), Some(Cause::Renewal));
        assert_eq!(after(71, later(2)), Some(Cause::Renewal));
        assert_eq!(after(71, later(0)), None);
        assert_eq!(after(72, later(0)), Some(Cause::Withdrawal));
    }
}
