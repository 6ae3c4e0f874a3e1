//! The queue and the advice, to the edits that reconcile them. No I/O, and the time is an argument.

use std::collections::{BTreeMap, BTreeSet};

use xxhash_rust::xxh3::xxh3_64;

use super::Mode;
use super::ad::{Ad, quote};
use super::book::Book;
use super::ledger::{self, ADVICE, Change, EXPIRES, Ledger, REVISION};
use super::limits::{self, Limits};
use super::queue::{Alike, JobId};
use super::sizing::{self, Job, Note};
use crate::apply::settings::ApplyConfig;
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
    let fixed = IDENTITY.map(Attr::name).into_iter().chain(limits::POLICIES).chain(sizing::ATTRIBUTES);
    let all = fixed.chain(reader.naming_attributes()).map(str::to_owned).chain(ledger::attributes());
    all.map(|name| name.to_ascii_lowercase()).collect()
}

/// The same tasks on every schedd, and a larger share includes every smaller one.
pub fn is_in_canary(key: &TaskKey, percent: u8) -> bool {
    xxh3_64(key.as_str().as_bytes()) % 100 < percent.into()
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
pub struct Plan {
    /// The jobs of each edit, by the name of their task.
    pub edits: BTreeMap<Edit, BTreeMap<String, Vec<JobId>>>,
    pub notes: BTreeMap<(String, Note), usize>,
    pub num_jobs: usize,
    /// Jobs that are running, and so keep what they were given.
    pub num_running: usize,
    /// The attributes that policies read, in lower case. If one was not fetched, plan again.
    pub policy_attributes: BTreeSet<String>,
}

pub struct Planner<'a> {
    pub config: &'a ApplyConfig,
    pub mode: Mode,
    pub reader: &'a Reader,
    pub book: &'a Book,
    pub site: &'a Site,
    pub fetched: &'a BTreeSet<String>,
    pub now_s: i64,
}

struct Identity {
    key: TaskKey,
    family: Option<TaskKey>,
    is_retry: bool,
}

impl Planner<'_> {
    pub fn plan(&self, queue: &[Alike]) -> Plan {
        let mut plan = Plan::default();
        for Alike { json, ad, jobs } in queue {
            plan.num_jobs += jobs.len();
            let status = ad.number("JobStatus").unwrap_or(0.0) as u8;
            if ![IDLE, HELD].contains(&status) {
                plan.num_running += jobs.len();
                continue;
            }
            let identity = self.identify(json);
            let (edit, notes) = self.plan_job(ad, status, identity.as_ref(), &mut plan.policy_attributes);
            let task = identity.map_or("(no task)".into(), |identity| identity.key.to_string());
            for note in notes {
                *plan.notes.entry((task.clone(), note)).or_default() += jobs.len();
            }
            if let Some(edit) = edit {
                plan.edits.entry(edit).or_default().entry(task).or_default().extend(jobs);
            }
        }
        plan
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
            let is_new = self.book.knows(key) && !self.book.was_withdrawn(key);
            self.book.get(family.as_ref().filter(|_| is_new)?, self.now_s)
        };
        self.book.get(key, self.now_s).or_else(of_family).filter(|_| is_in_canary(key, self.config.canary_percent))
    }

    fn plan_job(
        &self,
        ad: &Ad,
        status: u8,
        identity: Option<&Identity>,
        policy_attributes: &mut BTreeSet<String>,
    ) -> (Option<Edit>, BTreeSet<Note>) {
        let advised = identity.and_then(|identity| Some((identity, self.advice_for(identity)?)));
        let (mut values, mut advice, mut notes) = (Vec::new(), String::new(), BTreeSet::new());
        let is_known = identity.is_none_or(|identity| self.book.knows(&identity.key));
        let has_expired = ad.number(EXPIRES).is_none_or(|expires_s| expires_s <= self.now_s as f64);
        if advised.is_none() && (ad.get(REVISION).is_none() || !(is_known || has_expired)) {
            return (None, notes);
        }

        let ledger = Ledger::of(ad);
        if ledger.is_user_edited() {
            notes.insert(Note::UserEdited);
        } else if let Some((identity, update)) = advised {
            if ledger.is_climbing && self.config.memory && self.mode != Mode::Tag {
                return (None, notes);
            }
            let limits = Limits::of(&ledger.original, &self.site.system_policy, self.fetched);
            let job = Job {
                ad: &ledger.original,
                system: identity.key.system(),
                is_retry: identity.is_retry,
                limits: &limits,
                can_install_retry: self.site.can_install_retry,
            };
            let sized = sizing::size(&job, update, self.config);
            policy_attributes.extend(limits.into_names());
            notes = sized.notes;
            if !sized.values.is_empty() {
                advice = sized.summary.join(", ");
                values = if self.mode == Mode::Tag { vec![(ADVICE, quote(&advice))] } else { sized.values };
                values.push((REVISION, quote(&update.revision)));
                values.push((EXPIRES, update.expires_at.timestamp().to_string()));
            }
        }

        let changes = ledger.changes(&values);
        if !changes.iter().all(Change::is_portable) {
            return (None, [Note::Unportable].into());
        }
        let purpose = if values.is_empty() { Purpose::Restore } else { Purpose::Advise };
        let num_starts = ad.amount("NumJobStarts").unwrap_or(0);
        ((!changes.is_empty()).then_some(Edit { purpose, status, num_starts, changes, advice }), notes)
    }
}
