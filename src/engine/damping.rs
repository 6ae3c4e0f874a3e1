//! Whether a task's current advice is worth a message, given what the topic already holds.

use chrono::{DateTime, Utc};
use serde::Deserialize;
use strum::{EnumIter, IntoStaticStr};

use super::settings::EngineSettings;
use crate::model::control::by_operator;
use crate::model::rounding::{space_step_mb, wall_step_minutes};
use crate::model::sizes::{Cores, Requested, Sizes, Space, WallTime};
use crate::model::update::{PINNED, Update, revision, time_of};

/// The part of a published update that decides about the next one.
#[derive(Clone, Debug, PartialEq)]
pub struct Published {
    pub sizes: Sizes,
    pub requested: Requested,
    pub expires_s: i64,
    pub is_pinned: bool,
}

impl Published {
    /// Anything unreadable counts as advice that has expired, and so gets replaced or deleted.
    pub fn from_json(bytes: &[u8]) -> Self {
        #[derive(Default, Deserialize)]
        struct Fields {
            policy: String,
            expires_at: DateTime<Utc>,
            requested: Requested,
            wall_time: Option<WallTime>,
            cores: Option<Cores>,
            memory: Option<Space>,
        }
        let Fields { policy, expires_at, requested, wall_time, cores, memory } =
            serde_json::from_slice(bytes).unwrap_or_default();
        Self {
            sizes: Sizes { wall_time, cores, memory, disk: None },
            requested,
            expires_s: expires_at.timestamp(),
            is_pinned: policy == PINNED,
        }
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
    pub memory_step_mb: u32,
}

impl Damper {
    pub fn new(settings: &EngineSettings) -> Self {
        let memory_step_mb = settings.policies.pool().memory_step_mb;
        Self { share: settings.publish.damping, ttl_s: settings.publish.ttl_s(), memory_step_mb }
    }

    /// `now_s` is `None` where nothing expires. For a frozen task, `current` is rewritten to the
    /// published values.
    pub fn decide(
        &self,
        published: Option<&Published>,
        current: &mut Update,
        frozen: Option<&str>,
        now_s: Option<i64>,
    ) -> Option<Cause> {
        let is_pinned = current.policy == PINNED;
        // A pin, and the end of one, are an operator's word too, and go through a freeze.
        if let Some(reason) = frozen.filter(|_| !is_pinned && !published.is_some_and(|old| old.is_pinned)) {
            let (published, now_s) = (published?, now_s?);
            freeze(current, published, reason, now_s + self.ttl_s);
            return (self.is_half_spent(published, now_s) && !published.sizes.is_empty()).then_some(Cause::Renewal);
        }
        let expires_s = current.expires_at.timestamp();
        if current.sizes.is_empty() || now_s >= Some(expires_s) {
            return published.and(Some(Cause::Withdrawal));
        }
        let Some(old) = published else {
            return Some(Cause::First);
        };
        let is_undamped = is_pinned || self.share == 0.0;
        let has_changed = old.requested != current.requested
            || old.is_pinned != is_pinned
            || (is_pinned && old.expires_s != expires_s)
            || (is_undamped && revision(&old.sizes) != current.revision)
            || self.has_moved(&old.sizes, &current.sizes);
        if has_changed {
            return Some(Cause::Change);
        }
        // While a backlog is read, each record adds a little time: wait until it is worth a message.
        let now_s = now_s?;
        let gain_s = expires_s - old.expires_s;
        let is_worthwhile = gain_s >= (old.expires_s - now_s).clamp(1, (self.ttl_s / 4).max(1));
        (self.is_half_spent(old, now_s) && is_worthwhile).then_some(Cause::Renewal)
    }

    pub fn is_half_spent(&self, published: &Published, now_s: i64) -> bool {
        published.expires_s - now_s <= self.ttl_s / 2
    }

    fn has_moved(&self, old: &Sizes, new: &Sizes) -> bool {
        let wall_moved = |old: &WallTime, new: &WallTime| {
            old.at_cores != new.at_cores
                || self.moved(
                    old.estimated_minutes,
                    new.estimated_minutes,
                    wall_step_minutes(old.estimated_minutes.into()),
                )
                || differs(&old.cpu_work_hs06_s, &new.cpu_work_hs06_s, |old, new| {
                    // Work follows the estimate down, so only a faster machine moves it by itself.
                    new > old || (*new as f64) < *old as f64 * (1.0 - self.share).powi(3)
                })
        };
        let cores_moved = |old: &Cores, new: &Cores| {
            // For the maximum the safe direction is down.
            let is_far_wider = new.max > old.max + 1 && f64::from(new.max) > f64::from(old.max) * (1.0 + self.share);
            self.moved(old.min.into(), new.min.into(), 1) || new.max < old.max || is_far_wider
        };
        let mb_moved = |old: &u32, new: &u32| self.moved(*old, *new, space_step_mb((*old).into(), self.memory_step_mb));
        let memory_moved = |old: &Space, new: &Space| {
            let ends = |memory: &Space| (memory.ladder_mb.first().copied(), memory.ladder_mb.last().copied());
            let ((old_first, old_last), (new_first, new_last)) = (ends(old), ends(new));
            (old.at_cores, old.per_core_measured) != (new.at_cores, new.per_core_measured)
                || [
                    (old.request_mb, new.request_mb),
                    (old.per_core_mb, new.per_core_mb),
                    (old_first, new_first),
                    (old_last, new_last),
                ]
                .iter()
                .any(|(old, new)| differs(old, new, mb_moved))
        };
        differs(&old.wall_time, &new.wall_time, wall_moved)
            || differs(&old.cores, &new.cores, cores_moved)
            || differs(&old.memory, &new.memory, memory_moved)
    }

    /// Up by anything, or down by more than both the share and one step.
    fn moved(&self, old: u32, new: u32, step: u32) -> bool {
        new > old || (old - new > step && f64::from(old - new) > self.share * f64::from(old))
    }
}

fn differs<T>(old: &Option<T>, new: &Option<T>, has_moved: impl Fn(&T, &T) -> bool) -> bool {
    match (old, new) {
        (Some(old), Some(new)) => has_moved(old, new),
        _ => old.is_some() != new.is_some(),
    }
}

/// A freeze is renewed by the wall clock: it is meant for times when the input cannot be trusted.
fn freeze(update: &mut Update, published: &Published, reason: &str, expires_s: i64) {
    update.set_sizes(published.sizes.clone());
    update.requested = published.requested;
    update.expires_at = time_of(expires_s);
    let reasons = &mut update.reasons;
    for part in [&mut reasons.wall_time, &mut reasons.cores, &mut reasons.memory] {
        *part = by_operator("frozen", reason);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{UPDATE_V1, update as golden};

    const DAMPER: Damper = Damper { share: 0.1, ttl_s: 72 * 3600, memory_step_mb: 50 };

    fn published(update: &Update) -> Published {
        Published::from_json(update.to_json().as_bytes())
    }

    fn after(hours: i64, frozen: Option<&str>, change: impl Fn(&mut Update)) -> Option<Cause> {
        let mut update = golden();
        change(&mut update);
        DAMPER.decide(Some(&published(&golden())), &mut update, frozen, Some(golden().as_of.timestamp() + hours * 3600))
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
        assert_eq!(after(0, None, minutes(136)), Some(Cause::Change));
        assert_eq!(after(0, None, minutes(125)), None, "two steps, but 7%");
        assert_eq!(after(0, None, minutes(115)), Some(Cause::Change));
        let request = |mb| move |update: &mut Update| update.sizes.memory.as_mut().unwrap().request_mb = mb;
        assert_eq!(after(0, None, request(Some(3850))), None, "eight steps, but 9%");
        assert_eq!(after(0, None, request(None)), Some(Cause::Change));
        let max = |max| move |update: &mut Update| update.sizes.cores.as_mut().unwrap().max = max;
        assert_eq!([5, 7, 8].map(|cores| after(0, None, max(cores))), [Some(Cause::Change), None, Some(Cause::Change)]);
        assert_eq!(after(0, None, |update| update.sizes = Sizes::default()), Some(Cause::Withdrawal));
    }

    #[test]
    fn an_estimate_that_wavers_a_thousand_times_costs_two_messages() {
        let (mut last, mut num_messages) = (None, 0);
        for round in 0..1000 {
            let mut update = golden();
            minutes(if round % 2 == 0 { 35 } else { 40 })(&mut update);
            if DAMPER.decide(last.as_ref(), &mut update, None, Some(golden().as_of.timestamp())).is_some() {
                (last, num_messages) = (Some(published(&update)), num_messages + 1);
            }
        }
        assert_eq!(num_messages, 2);
    }

    #[test]
    fn advice_is_renewed_by_new_records_and_expires_without_them() {
        let later = |hours| move |update: &mut Update| update.expires_at += chrono::TimeDelta::hours(hours);
        assert_eq!(after(10, None, later(10)), None);
        assert_eq!(after(40, None, later(40)), Some(Cause::Renewal));
        assert_eq!(after(71, None, later(2)), Some(Cause::Renewal));
        assert_eq!(after(71, None, later(0)), None);
        assert_eq!(after(72, None, later(0)), Some(Cause::Withdrawal));
    }

    #[test]
    fn a_freeze_stops_changes_and_keeps_renewing() {
        assert_eq!(after(0, Some("incident"), minutes(500)), None);
        let mut update = golden();
        minutes(500)(&mut update);
        let now_s = update.expires_at.timestamp() - 60;
        assert_eq!(
            DAMPER.decide(Some(&published(&golden())), &mut update, Some(""), Some(now_s)),
            Some(Cause::Renewal)
        );
        assert_eq!((update.sizes, update.expires_at.timestamp()), (golden().sizes, now_s + DAMPER.ttl_s));
    }
}
