//! Planning, on one job at a time. `tests/system/htcondor` has what needs a schedd.

mod limits;
mod safety;
mod sizes;
mod undo;
mod wmagent;

use std::collections::BTreeSet;

use proptest::prelude::*;

use super::ad::{Ad, quote, words};
use super::queue::{Alike, JobId};
use super::site::Site;
use super::sweep::{self, Scope, Sweeper};
use crate::apply::advice::KnownAdvice;
use crate::apply::pool::Slot;
use crate::apply::rescues::Rescues;
use crate::apply::rules::{Note, is_in_canary};
use crate::apply::settings::Mode;
use crate::config::Config;
use crate::model::resource::PerResource;
use crate::model::sample::Mark;
use crate::model::sizes::{Cores, Requested, Sizes, Space};
use crate::model::task::System;
use crate::model::update::Update;
use crate::records::Reader;
use crate::records::sources::time_requests;
use crate::records::syntax::classad;

const QUEUED: &str = "ClusterId = 12\nProcId = 0\nJobStatus = 1\nNumJobStarts = 0";
const PLAIN: &str = "Owner = \"t\"\nRequestCpus = 4\nRequestMemory = 8000\nMaxWallTimeMins = 1200";
const CRAB: &str =
    "CRAB_ReqName = \"t\"\nRequestCpus = 4\nRequestMemory = 8000\nMaxWallTimeMins = 1200\nMaxWallTimeMinsRun = 1200";
const WMAGENT: &str =
    "WMAgent_SubTaskName = \"t\"\nWMCore_ResizeJob = true\nOriginalCpus = 4\nMinCores = 2.0\nMaxCores = 4
    OriginalMemory = 8000\nExtraMemory = 500\nOriginalMaxWallTimeMins = 1200\nEstimatedSingleCoreMins = 4800
    RequestCpus = WMCore_ResizeJob ? Resized : OriginalCpus\nRequestMemory = OriginalMemory + ExtraMemory * Added
    MaxWallTimeMins = WMCore_ResizeJob ? EstimatedSingleCoreMins / RequestCpus + 15 : OriginalMaxWallTimeMins";

const SLOT: Slot = Slot { cores: 16, memory_mb: 64_000, disk_mb: 100_000 };

fn parse(lines: &str) -> Ad {
    let mut ad = Ad::default();
    lines.lines().filter_map(classad::assignment).for_each(|(name, text)| ad.set(name, Some(text.into())));
    ad
}

/// A job, with every switch on, and the advice of [`crate::testing::update`].
struct Case {
    submitted: String,
    ad: Ad,
    update: Update,
    config: Config,
    site: Site,
    rescues: Rescues,
    process: u32,
    now_s: i64,
    /// No advice can be read.
    is_cut_off: bool,
    /// The schedd rounds `RequestMemory` up to a multiple of this.
    rounding_mb: u32,
    notes: Vec<Note>,
    advice: String,
}

impl Case {
    fn new(job: &str, more: &str) -> Self {
        let submitted = [QUEUED, job, more].join("\n");
        let mut update = crate::testing::update();
        update.task = "t".into();
        update.system = match job {
            PLAIN => System::Htcondor,
            WMAGENT => System::Wmagent,
            _ => System::Crab,
        };
        let mut config = Config::default();
        config.records.task = "{Owner}".into();
        (config.apply.memory, config.apply.cores, config.apply.install_retry) = (true, true, true);
        let mut site = Site::default();
        site.schedd.can_install_retry = true;
        site.pool.slots.insert(SLOT);
        site.pool.enforces = PerResource::from_fn(|_| true);
        Self {
            ad: parse(&submitted),
            submitted,
            update,
            config,
            site,
            rescues: Rescues::default(),
            process: 0,
            now_s: 0,
            is_cut_off: false,
            rounding_mb: 1,
            notes: Vec::new(),
            advice: String::new(),
        }
    }

    fn with(mut self, change: impl FnOnce(&mut Self)) -> Self {
        change(&mut self);
        self
    }

    fn memory(&mut self) -> &mut Space {
        self.update.sizes.memory.as_mut().unwrap()
    }

    /// Plans, and makes the edits as a schedd would. Returns how many attributes changed.
    fn sweep(&mut self) -> usize {
        let reader = Reader::new(&self.config.records, None).unwrap();
        let json = reader.parse_classad(self.submitted.as_bytes(), |record| reader.project(record)).unwrap();
        let mut advice = KnownAdvice::default();
        if !self.is_cut_off {
            advice.is_complete = true;
            advice.insert(self.update.clone());
        }
        let times = &time_requests::table(&self.config.records.time_requests).unwrap();
        let (config, site, reader, advice) = (&self.config.apply, &self.site, &reader, &advice);
        let fetched = &sweep::attributes(reader, times, config, advice);
        let (mode, scope, now_s) = (Mode::Edit, Scope::Reconcile, self.now_s);
        let queue = [Alike { json, ad: self.ad.clone(), jobs: vec![JobId { cluster: 12, process: self.process }] }];
        let sweeper = Sweeper { config, mode, scope, reader, times, advice, site, fetched, now_s };
        let findings = sweeper.plan(&queue, &mut self.rescues);

        self.notes = findings.tasks.values().flat_map(|task| task.notes.keys().copied()).collect();
        let Some(edit) = findings.edits.into_keys().next() else {
            self.advice.clear();
            return 0;
        };
        edit.changes.iter().for_each(|change| self.set(&change.name, change.to.clone()));
        if edit.release.is_some() {
            self.release();
        }
        self.advice = edit.advice;
        edit.changes.len()
    }

    /// Rounds as a schedd would.
    fn set(&mut self, name: &str, text: Option<String>) {
        self.ad.set(name, text.clone());
        if let Some(mb) = self.ad.amount(name).filter(|_| name == "RequestMemory" && self.rounding_mb > 1) {
            self.ad.set(name, Some(mb.next_multiple_of(self.rounding_mb).to_string()));
            self.ad.set("RequestMemory_RAW", text.filter(|_| mb % self.rounding_mb != 0));
        }
    }

    fn setting(mut self, lines: &str) -> Self {
        lines.lines().filter_map(classad::assignment).for_each(|(name, text)| self.set(name, Some(text.into())));
        self
    }

    fn started(self) -> Self {
        let num_starts = self.ad.amount("NumJobStarts").unwrap_or(0) + 1;
        self.setting(&format!("NumJobStarts = {num_starts}"))
    }

    /// After one more start, with this code, subcode and reason.
    fn held(self, (code, subcode, reason): (u32, u32, &str)) -> Self {
        let (num_holds, reason) = (self.ad.amount("NumHolds").unwrap_or(0) + 1, quote(reason));
        self.started().setting(&format!(
            "JobStatus = 5\nNumHolds = {num_holds}\nHoldReasonCode = {code}\nHoldReasonSubCode = {subcode}\nHoldReason = {reason}"
        ))
    }

    fn release(&mut self) {
        self.ad.set("JobStatus", Some("1".into()));
        for name in ["HoldReasonCode", "HoldReasonSubCode", "HoldReason"] {
            self.ad.set(&format!("Last{name}"), self.ad.get(name).map(str::to_owned));
            self.ad.set(name, None);
        }
    }

    /// Another job of the same task, under the same agent.
    fn next_job(mut self, process: u32) -> Self {
        (self.ad, self.process) = (parse(&self.submitted), process);
        self
    }

    fn swept(self) -> Self {
        self.with(|case| _ = case.sweep())
    }

    fn withdrawn(self) -> Self {
        self.with(|case| case.update.sizes = Default::default()).swept()
    }

    fn show<const N: usize>(&self, names: [&str; N]) -> [&str; N] {
        names.map(|name| self.ad.get(name).unwrap_or("undefined"))
    }

    fn advice(&self) -> &str {
        &self.advice
    }

    fn is_as_submitted(&self) -> bool {
        self.ad == parse(&self.submitted)
    }
}
