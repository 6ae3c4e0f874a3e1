//! The queue and the advice, to the edits that reconcile them. No I/O, and the time is an argument.

use std::collections::{BTreeMap, BTreeSet};

use super::ad::{Ad, quote};
use super::describe::{self, SubmittedAd};
use super::ledger::{self, ADVICE, Change, EXPIRES, Ledger, REVISION};
use super::policies::{self, PolicyReads};
use super::queue::{Alike, JobId};
use super::values::Values;
use crate::apply::advice::KnownAdvice;
use crate::apply::plan::{self, Plan};
use crate::apply::rules::{Note, is_in_canary};
use crate::apply::settings::{ApplyConfig, Mode};
use crate::model::task::TaskKey;
use crate::model::update::Update;
use crate::records::Reader;
use crate::records::attr::Attr;
use crate::records::sources::{Source, htcondor};

pub const IDLE: u8 = 1;
pub const HELD: u8 = 5;

/// What the readers look at to name a CMS task, and to tell payloads and retries.
const IDENTITY: [Attr; 13] = [
    Attr::ClusterId,
    Attr::ProcId,
    Attr::JobStatus,
    Attr::JobUniverse,
    Attr::WMAgent_SubTaskName,
    Attr::CRAB_ReqName,
    Attr::CRAB_Workflow,
    Attr::CRAB_Id,
    Attr::CRAB_Retry,
    Attr::CMS_JobRetryCount,
    Attr::RetryRequestMemoryIndex,
    Attr::LastHoldReasonCode,
    Attr::LastHoldReasonSubCode,
];

/// What every sweep asks the schedd for, in lower case.
pub fn attributes(reader: &Reader) -> BTreeSet<String> {
    let fixed = IDENTITY.map(Attr::name).into_iter().chain(policies::POLICIES).chain(describe::ATTRIBUTES);
    let all = fixed.chain(reader.naming_attributes()).map(str::to_owned).chain(ledger::attributes());
    all.map(|name| name.to_ascii_lowercase()).collect()
}

/// What is true of the schedd as a whole.
#[derive(Debug, Default)]
pub struct Site {
    pub system_policy: String,
    pub can_install_retry: bool,
}

/// Restoring sorts first: it is what an operator in a hurry waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Purpose {
    Restore,
    Advise,
}

/// Changes to make if the job is still as it was seen.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Edit {
    pub purpose: Purpose,
    pub status: u8,
    pub num_starts: u32,
    pub changes: Vec<Change>,
    /// What the job has afterwards, in a few words. Empty for a restoration.
    pub advice: String,
}

#[derive(Debug, Default)]
pub struct Sweep {
    /// The jobs of each edit, by the name of their task.
    pub edits: BTreeMap<Edit, BTreeMap<String, Vec<JobId>>>,
    pub notes: BTreeMap<(String, Note), usize>,
    pub num_jobs: usize,
    /// Jobs that are running, and so keep what they were given.
    pub num_running: usize,
    /// The attributes that policies read, in lower case. If one was not fetched, plan again.
    pub policy_attributes: BTreeSet<String>,
}

pub struct Sweeper<'a> {
    pub config: &'a ApplyConfig,
    pub mode: Mode,
    pub reader: &'a Reader,
    pub advice: &'a KnownAdvice,
    pub site: &'a Site,
    pub fetched: &'a BTreeSet<String>,
    pub now_s: i64,
}

struct Identity {
    key: TaskKey,
    family: Option<TaskKey>,
    is_retry: bool,
}

/// What becomes of one job.
#[derive(Default)]
struct Verdict {
    edit: Option<Edit>,
    notes: BTreeSet<Note>,
}

impl Sweeper<'_> {
    pub fn plan(&self, queue: &[Alike]) -> Sweep {
        let mut sweep = Sweep::default();
        for Alike { json, ad, jobs } in queue {
            sweep.num_jobs += jobs.len();
            let status = ad.number("JobStatus").unwrap_or(0.0) as u8;
            if ![IDLE, HELD].contains(&status) {
                sweep.num_running += jobs.len();
                continue;
            }
            let identity = self.identify(json);
            let Verdict { edit, notes } = self.plan_job(ad, status, identity.as_ref(), &mut sweep.policy_attributes);
            let task = identity.map_or("(no task)".into(), |identity| identity.key.to_string());
            for note in notes {
                *sweep.notes.entry((task.clone(), note)).or_default() += jobs.len();
            }
            if let Some(edit) = edit {
                sweep.edits.entry(edit).or_default().entry(task).or_default().extend(jobs);
            }
        }
        sweep
    }

    /// `None` for a job that the readers would not file under any task.
    fn identify(&self, json: &str) -> Option<Identity> {
        let identity = self.reader.parse_json(json.as_bytes(), |record| {
            let key = self.reader.task_of(record, Source::Htcondor).ok()?;
            let family = self.reader.family_of(record, key.system());
            Some(Identity { key, family, is_retry: htcondor::is_retry(record) })
        });
        identity.ok().flatten()
    }

    fn advice_for(&self, Identity { key, family, .. }: &Identity) -> Option<&Update> {
        let of_family = || {
            let is_new = self.advice.knows(key) && !self.advice.was_withdrawn(key);
            self.advice.get(family.as_ref().filter(|_| is_new)?, self.now_s)
        };
        self.advice.get(key, self.now_s).or_else(of_family).filter(|_| is_in_canary(key, self.config.canary_percent))
    }

    fn plan_job(
        &self,
        ad: &Ad,
        status: u8,
        identity: Option<&Identity>,
        policy_attributes: &mut BTreeSet<String>,
    ) -> Verdict {
        let update = identity.and_then(|identity| self.advice_for(identity));
        if update.is_none() && !self.should_restore(ad, identity) {
            return Verdict::default();
        }

        let ledger = Ledger::of(ad);
        let mut plan = Plan::default();
        let mut values = Values::default();
        if ledger.is_user_edited() {
            plan = Plan::withheld(Note::UserEdited);
        } else if let (Some(identity), Some(update)) = (identity, update) {
            if ledger.is_climbing && self.config.memory && self.mode != Mode::Tag {
                return Verdict::default();
            }
            let policies = PolicyReads::of(&ledger.original, &self.site.system_policy, self.fetched);
            let submitted = SubmittedAd {
                ad: &ledger.original,
                system: identity.key.system(),
                is_retry: identity.is_retry,
                policies: &policies,
                config: self.config,
                can_install_retry: self.site.can_install_retry,
            };
            match submitted.describe() {
                Some(job) => {
                    plan = plan::plan(&job, update, self.config);
                    values = self.with_marks(Values::of(&plan, &job, &ledger.original), &plan, update);
                }
                None => plan = Plan::withheld(Note::Expression),
            }
            policy_attributes.extend(policies.into_names());
        }

        let changes = ledger.changes(&values.0);
        if !changes.iter().all(Change::is_portable) {
            return Verdict { edit: None, notes: [Note::Unportable].into() };
        }
        if changes.is_empty() {
            return Verdict { edit: None, notes: plan.notes };
        }
        let purpose = if values.is_empty() { Purpose::Restore } else { Purpose::Advise };
        let num_starts = ad.amount("NumJobStarts").unwrap_or(0);
        Verdict { edit: Some(Edit { purpose, status, num_starts, changes, advice: plan.summary() }), notes: plan.notes }
    }

    /// For a job without advice. While the advice is not all known, an edit stays until it expires.
    fn should_restore(&self, ad: &Ad, identity: Option<&Identity>) -> bool {
        let is_known = identity.is_none_or(|identity| self.advice.knows(&identity.key));
        let has_expired = ad.number(EXPIRES).is_none_or(|expires_s| expires_s <= self.now_s as f64);
        ad.get(REVISION).is_some() && (is_known || has_expired)
    }

    /// Adds the agent's own attributes. In tag mode they are all that is written.
    fn with_marks(&self, mut values: Values, plan: &Plan, update: &Update) -> Values {
        if values.is_empty() {
            return values;
        }
        if self.mode == Mode::Tag {
            values = Values::default();
            values.set(ADVICE, quote(&plan.summary()));
        }
        values.set(REVISION, quote(&update.revision));
        values.set(EXPIRES, update.expires_at.timestamp());
        values
    }
}
