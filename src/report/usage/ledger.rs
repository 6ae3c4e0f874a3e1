//! Adds jobs up as they are read, by owner, group and task, and by day.

use std::collections::BTreeMap;

use chrono::NaiveDate;
use foldhash::HashMap;
use xxhash_rust::xxh3::xxh3_64;

use super::recent::{Counted, RecentJobs};
use super::totals::Totals;
use crate::model::sample::Stage;
use crate::model::task::TaskKey;
use crate::model::update::time_of;
use crate::records::Observation;

/// The jobs that a report is about.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    pub owner: Option<String>,
    pub group: Option<String>,
    /// Jobs that ended at this time or later.
    pub since_s: Option<i64>,
    /// Jobs that ended before this time.
    pub until_s: Option<i64>,
}

#[derive(PartialEq, Eq, Hash)]
pub struct Account {
    pub owner: Option<String>,
    pub group: Option<String>,
    pub key: TaskKey,
}

#[derive(Default)]
pub struct Ledger {
    pub(super) scope: Scope,
    pub(super) accounts: HashMap<Account, Totals>,
    pub(super) days: BTreeMap<NaiveDate, Totals>,
    recent: RecentJobs,
}

impl Scope {
    pub fn contains(&self, observation: &Observation) -> bool {
        let end_s = i64::from(observation.sample.end_s);
        (self.owner.is_none() || self.owner == observation.owner)
            && (self.group.is_none() || self.group == observation.group)
            && self.since_s.is_none_or(|since_s| end_s >= since_s)
            && self.until_s.is_none_or(|until_s| end_s < until_s)
    }
}

impl Ledger {
    pub fn new(scope: Scope) -> Self {
        Self { scope, ..Self::default() }
    }

    /// Returns whether the job was there already.
    pub fn add(&mut self, observation: &Observation) -> bool {
        let job = &observation.sample;
        if job.stage == Stage::Running {
            return false;
        }
        let id = job.job ^ xxh3_64(observation.key.as_str().as_bytes());
        let (counted, before) = (Counted { stage: job.stage, outcome: job.outcome }, self.recent.get(id));
        if before >= Some(counted) {
            return true;
        }
        self.recent.insert(id, counted);

        let account = Account {
            owner: observation.owner.clone(),
            group: observation.group.clone(),
            key: observation.key.clone(),
        };
        let totals = self.accounts.entry(account).or_default();
        let added = match before {
            None if job.stage == Stage::Held => {
                Totals { num_held: 1, period_s: Some((job.end_s, job.end_s)), ..Totals::default() }
            }
            None => Totals::of_ended(job),
            Some(Counted { stage: Stage::Held, .. }) if job.stage == Stage::Held => return true,
            Some(Counted { stage: Stage::Held, .. }) => {
                totals.num_held = totals.num_held.saturating_sub(1);
                Totals::of_ended(job)
            }
            // A later verdict changes how the job ended, and not what it reserved.
            Some(Counted { outcome, .. }) => {
                totals.count_of(outcome).into_iter().for_each(|count| *count = count.saturating_sub(1));
                totals.count_of(job.outcome).into_iter().for_each(|count| *count += 1);
                return true;
            }
        };
        totals.merge(&added);
        self.days.entry(time_of(job.end_s.into()).date_naive()).or_default().merge(&added);
        before.is_some()
    }
}
