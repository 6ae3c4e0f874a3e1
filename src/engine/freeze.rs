//! What is published for a frozen task.
//!
//! A freeze keeps the published values, and renews them by the wall clock: it is meant for times
//! when the input cannot be trusted. Two things go through it, each for its own resource alone: a
//! pin, and a raise after new kills. A part that has to be made anew, because its pin has ended or
//! an exclusion was undone, is made from the jobs that ended before the freeze.

use super::controls::{Effects, Freeze};
use super::damping::{Cause, Damper, Published};
use crate::model::abstention::Abstention;
use crate::model::control::by_operator;
use crate::model::resource::Resource;
use crate::model::sizes::{Sizes, Space};
use crate::model::update::{Update, time_of};

pub struct FrozenTask<'a> {
    pub freeze: &'a Freeze,
    pub effects: &'a Effects,
    pub published: Option<&'a Published>,
}

impl FrozenTask<'_> {
    /// Rewrites `update` from the current advice to what is to stand, and says whether to publish it.
    pub fn decide(
        &self,
        update: &mut Update,
        before_freeze: impl Fn() -> Update,
        damper: &Damper,
        now_s: i64,
    ) -> Option<Cause> {
        let current = update.clone();
        self.restore_frozen_values(update, &before_freeze);
        for resource in update.requested.resources() {
            if self.effects.pin.as_ref().is_some_and(|(pin, _)| pin.fixes(resource)) {
                update.override_part(resource, &current.sizes);
                continue;
            }
            let mut reason = by_operator("frozen", &self.freeze.reason);
            if self.published.is_some_and(|published| published.pinned[resource]) {
                update.override_part(resource, &before_freeze().sizes);
            } else if let Some(raised) = self.raise_after_kills(&current, resource) {
                update.override_part(resource, &raised);
                reason += "; raised all the same, because jobs were killed";
            }
            *update.reasons.of_mut(resource) = reason;
        }
        update.revise();
        if self.effects.pin.is_none() {
            update.expires_at = time_of(now_s + damper.ttl_s);
        }
        // Advice that was fresh when the freeze began stays so, and stale advice does not become so.
        let fresh_until_s = self.published.map_or(update.fresh_until_s(), |old| old.fresh_until_s);
        let was_fresh = fresh_until_s > self.freeze.since_s;
        update.fresh_until = Some(time_of(if was_fresh { now_s + damper.fresh_for_s } else { fresh_until_s }));

        match self.published {
            _ if !update.is_worth_publishing() => self.published.and(Some(Cause::Withdrawal)),
            None => Some(Cause::First),
            Some(old) if old.sizes != update.sizes || old.segments != update.segments => Some(Cause::Change),
            Some(old) if old.differs_in_controls(update) || old.differs_in_borrowing(update, 0.0) => {
                Some(Cause::Change)
            }
            Some(old) => (!old.is_pinned() && damper.is_half_spent(old, now_s)).then_some(Cause::Renewal),
        }
    }

    fn restore_frozen_values(&self, update: &mut Update, before_freeze: impl Fn() -> Update) {
        update.borrow_at_least = self.published.map(|old| old.borrow_at_least).unwrap_or_default();
        match self.published {
            Some(old) => {
                (update.requested, update.sizes, update.segments) =
                    (old.requested, old.sizes.clone(), old.segments.clone());
            }
            None if self.effects.readmitted_at_s >= Some(self.freeze.since_s) => {
                let old = before_freeze();
                (update.requested, update.sizes, update.segments) = (old.requested, old.sizes, old.segments);
            }
            None => (update.sizes, update.segments) = (Sizes::none(Abstention::Frozen), Vec::new()),
        }
    }

    /// Sizes with that resource raised, or withdrawn. `None` without new kills, or if nothing rises.
    fn raise_after_kills(&self, current: &Update, resource: Resource) -> Option<Sizes> {
        let old = self.published.filter(|old| old.sizes.has(resource))?;
        if current.jobs.num_kills(resource) <= old.jobs.num_kills(resource) {
            return None;
        }
        let mut raised = current.sizes.clone();
        if let (Some(new), Some(old)) = (&mut raised.wall_time, old.sizes.wall_time)
            && new.estimated_minutes <= old.estimated_minutes
        {
            *new = old;
        }
        if let (Some(Some(new)), Some(old_space)) = (raised.space_mut(resource), old.sizes.space(resource)) {
            keep_the_larger(new, old_space, old.requested.amount(resource));
        }
        (!raised.has_same_part(resource, &old.sizes)).then_some(raised)
    }
}

/// Without a single request, a job keeps `requested_mb`.
fn keep_the_larger(new: &mut Space, old: &Space, requested_mb: Option<u32>) {
    if new.request_mb.or(requested_mb) <= old.request_mb.or(requested_mb) {
        (new.request_mb, new.padding_mb) = (old.request_mb, old.padding_mb);
    }
    if new.ladder_mb.first() <= old.ladder_mb.first() {
        new.ladder_mb.clone_from(&old.ladder_mb);
    }
}
