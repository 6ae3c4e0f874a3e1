//! Adds jobs up as they are read, by owner, group and task, and by day, and keeps those that advice rests on.

use std::collections::BTreeMap;

use chrono::NaiveDate;
use foldhash::HashMap;
use xxhash_rust::xxh3::xxh3_64;

use super::Grouping;
use super::recent::{Counted, RecentJobs};
use super::totals::Totals;
use crate::account::{self, Account, Stops};
use crate::model::sample::{Outcome, Sample, Stage};
use crate::model::task::TaskKey;
use crate::model::update::time_of;
use crate::records::Observation;
use crate::window::Window;
use crate::window::settings::WindowConfig;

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
pub struct OwnersTask {
    pub owner: Option<String>,
    pub group: Option<String>,
    pub key: TaskKey,
}

#[derive(Default)]
pub struct Ledger {
    pub(super) scope: Scope,
    pub(super) tasks: HashMap<OwnersTask, Totals>,
    pub(super) days: BTreeMap<NaiveDate, Totals>,
    recent: RecentJobs,
    /// As the user gave it.
    by: Option<Grouping>,
    limits: WindowConfig,
    /// Two rows may have a task of the same name. Each is advised from its own jobs, so the name of the row is part of
    /// the key, unless the rows are tasks.
    windows: HashMap<(Option<String>, TaskKey), Window>,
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
    pub fn new(scope: Scope, by: Option<Grouping>, limits: WindowConfig) -> Self {
        // Every job is then that owner's.
        let by = by.or(scope.owner.as_ref().map(|_| Grouping::Task));
        Self { scope, by, limits, ..Self::default() }
    }

    /// Unless the user has said, an owner's report is by task, and a pool's by owner if any record names one.
    pub(super) fn grouping(&self) -> Grouping {
        let has_owners = || self.tasks.keys().any(|task| task.owner.is_some());
        self.by.unwrap_or_else(|| if has_owners() { Grouping::Owner } else { Grouping::Task })
    }

    pub(super) fn window_of(&self, row_name: Option<&str>, key: &TaskKey) -> Option<&Window> {
        // A row that is a task is named by its key, and its window by nothing.
        let of_row = row_name.and_then(|name| self.windows.get(&(Some(name.to_owned()), key.clone())));
        of_row.or_else(|| self.windows.get(&(None, key.clone())))
    }

    /// Returns whether the job was there already.
    pub fn add(&mut self, observation: &Observation) -> bool {
        let job = &observation.sample;
        let row_name = match self.by {
            None | Some(Grouping::Owner) => observation.owner.clone(),
            Some(Grouping::Group) => observation.group.clone(),
            Some(Grouping::Task) => None,
        };
        self.windows.entry((row_name, observation.key.clone())).or_default().insert(job, &self.limits);
        if job.stage == Stage::Running {
            return false;
        }
        let id = job.job ^ xxh3_64(observation.key.as_str().as_bytes());
        let is_at_our_limit = account::killed_at_our_limit(job).is_some();
        let (counted, before) =
            (Counted { stage: job.stage, outcome: job.outcome, is_at_our_limit }, self.recent.get(id));
        if before >= Some(counted) {
            return true;
        }
        self.recent.insert(id, counted);

        let task = OwnersTask {
            owner: observation.owner.clone(),
            group: observation.group.clone(),
            key: observation.key.clone(),
        };
        let totals = self.tasks.entry(task).or_default();
        match before {
            None => {}
            Some(Counted { stage: Stage::Held, outcome, is_at_our_limit }) => {
                totals.stops.take_back(&Stops::of_last_run(Stage::Held, outcome));
                totals.account.take_back(&Account::of_held(is_at_our_limit));
            }
            // A later verdict changes how the job ended, and not what it reserved.
            Some(Counted { stage, outcome, .. }) => {
                totals.stops.take_back(&Stops::of_last_run(stage, outcome));
                totals.stops += Stops::of_last_run(job.stage, job.outcome);
                totals.num_failed += usize::from(job.outcome == Outcome::Failed);
                totals.num_failed = totals.num_failed.saturating_sub((outcome == Outcome::Failed).into());
                totals.account.take_back(&Account::of(&Sample { outcome, ..*job }));
                totals.account += Account::of(job);
                return true;
            }
        }
        let added = if job.stage == Stage::Held { Totals::of_held(job) } else { Totals::of_ended(job) };
        totals.merge(&added);
        self.days.entry(time_of(job.end_s.into()).date_naive()).or_default().merge(&added);
        before.is_some()
    }
}
