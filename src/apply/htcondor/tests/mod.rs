//! The agent on a schedd in memory. `tests/system/htcondor` has what needs a real one.

mod agent_loop;
mod dry_run;
mod limits;
mod policies;
mod safety;
mod schedd;
mod sizes;
mod slots;
mod undo;
mod wmagent;

use std::collections::BTreeSet;
use std::time::Duration;

use proptest::prelude::*;

use self::schedd::{MemorySchedd, shown};
use super::ad::{Ad, quote};
use super::evaluation::{Reads, parsed, value_of};
use super::machines::Limits;
use super::policies::SystemExpression;
use super::survey::SlotKind;
use crate::apply::advice::KnownAdvice;
use crate::apply::scheduler::{Clock, JobId, Listing, Scheduler};
use crate::config::Config;
use crate::model::resource::PerResource;
use crate::model::sample::Mark;
use crate::model::sizes::{Cores, Requested, Sizes, Space};
use crate::model::task::System;
use crate::model::update::Update;
use crate::plan::Note;
use crate::records::Reader;
use crate::records::syntax::classad;

const QUEUED: &str = "ClusterId = 12\nProcId = 0\nJobStatus = 1\nNumJobStarts = 0";
const PLAIN: &str =
    "Owner = \"t\"\nShouldTransferFiles = \"YES\"\nRequestCpus = 4\nRequestMemory = 8000\nMaxWallTimeMins = 1200";
const CRAB: &str =
    "CRAB_ReqName = \"t\"\nRequestCpus = 4\nRequestMemory = 8000\nMaxWallTimeMins = 1200\nMaxWallTimeMinsRun = 1200";
const WMAGENT: &str =
    "WMAgent_SubTaskName = \"t\"\nWMCore_ResizeJob = true\nOriginalCpus = 4\nMinCores = 2.0\nMaxCores = 4
    OriginalMemory = 8000\nExtraMemory = 500\nOriginalMaxWallTimeMins = 1200\nEstimatedSingleCoreMins = 4800
    RequestCpus = WMCore_ResizeJob ? Resized : OriginalCpus\nRequestMemory = OriginalMemory + ExtraMemory * Added
    MaxWallTimeMins = WMCore_ResizeJob ? EstimatedSingleCoreMins / RequestCpus + 15 : OriginalMaxWallTimeMins";

const SLOT: &str = "PartitionableSlot = true\nTotalSlotCpus = 16\nTotalSlotMemory = 64000\nTotalSlotDisk = 102400000";
const MEMORY_HOLD: (u32, u32, &str) = (34, 102, "");
/// Ends the note of a job that was edited and restored.
const GIVEN_BACK: &str = "It has since given the job its own requests back.";

fn parse(lines: &str) -> Ad {
    let mut ad = Ad::default();
    lines.lines().filter_map(classad::assignment).for_each(|(name, text)| ad.set(name, Some(text.into())));
    ad
}

/// A [`SLOT`] with `more` lines.
fn slot(more: &str) -> SlotKind {
    SlotKind::of(parse(&format!("{SLOT}\n{more}")), 1)
}

/// HTCondor 25 with one large slot, whose machine stops a job at any limit.
fn schedd() -> MemorySchedd {
    let mut schedd = MemorySchedd::default();
    schedd.config.records.task = "{Owner}".into();
    let apply = &mut schedd.config.apply;
    (apply.memory, apply.write_unread_time) = (true, true);
    schedd.site.schedd.can_install_retry = true;
    schedd.site.survey.slots = vec![slot("")];
    let limits = Limits { enforcement: PerResource::from_fn(|_| Some("a cgroup limit")), ..Limits::default() };
    schedd.site.machines.answers.insert("machine".into(), limits);
    schedd
}

/// One job and the advice of [`crate::testing::update`]. Its cores are edited too, and limits whose kill is final.
struct Case {
    submitted: String,
    job: JobId,
    schedd: MemorySchedd,
    update: Update,
    /// No advice can be read.
    is_cut_off: bool,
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
        let (mut schedd, job) = (schedd(), JobId { cluster: 12, process: 0 });
        (schedd.config.apply.cores, schedd.config.apply.lower_final_limits) = (true, true);
        schedd.set_lines(job, &submitted);
        Self { submitted, job, schedd, update, is_cut_off: false, notes: Vec::new(), advice: String::new() }
    }

    fn with(mut self, change: impl FnOnce(&mut Self)) -> Self {
        change(&mut self);
        self
    }

    fn ad(&self) -> &Ad {
        &self.schedd.jobs[&self.job]
    }

    fn replace_ad(&mut self, lines: &str) {
        self.schedd.jobs.insert(self.job, parse(lines));
    }

    fn apply(&mut self) -> &mut crate::apply::settings::ApplyConfig {
        &mut self.schedd.config.apply
    }

    fn memory(&mut self) -> &mut Space {
        self.update.sizes.memory.as_mut().unwrap()
    }

    fn set_time_s(&mut self, now_s: i64) {
        self.schedd.clock.0.set(Duration::from_secs(now_s as u64));
    }

    /// Plans, and makes the edit. Returns how many attributes changed.
    fn sweep(&mut self) -> usize {
        let mut advice = KnownAdvice::default();
        if !self.is_cut_off {
            advice.is_complete = true;
            advice.insert(self.update.clone());
        }
        let findings = self.schedd.list(Listing::Whole, &advice, self.schedd.clock.now_s()).unwrap();
        self.notes = findings.tasks.values().flat_map(|task| task.notes.keys().copied()).collect();
        let Some(edit) = findings.edits.into_keys().next() else {
            self.advice.clear();
            return 0;
        };
        edit.changes.iter().for_each(|change| self.schedd.set(self.job, &change.name, change.to.clone()));
        if edit.release.is_some() {
            self.schedd.release_job(self.job);
        }
        self.advice = edit.advice;
        edit.changes.len()
    }

    fn setting(self, lines: &str) -> Self {
        self.with(|case| case.schedd.set_lines(case.job, lines))
    }

    /// After a start that ended in an eviction.
    fn evicted(mut self) -> Self {
        self.schedd.start(self.job);
        self.schedd.evict(self.job);
        self
    }

    /// After a start that was stopped with this code, subcode and reason.
    fn held(mut self, (code, subcode, reason): (u32, u32, &str)) -> Self {
        self.schedd.start(self.job);
        self.schedd.hold(self.job, code, subcode);
        if self.ad().status() == 5 { self.setting(&format!("HoldReason = {}", quote(reason))) } else { self }
    }

    /// Another job of the same task in its place, under the same agent.
    fn next_job(mut self, process: u32) -> Self {
        self.schedd.jobs.clear();
        self.job.process = process;
        self.schedd.set_lines(self.job, &self.submitted);
        self
    }

    fn swept(self) -> Self {
        self.with(|case| _ = case.sweep())
    }

    fn withdrawn(self) -> Self {
        self.with(|case| case.update.sizes = Default::default()).swept()
    }

    /// The values of expressions.
    fn show<const N: usize>(&self, expressions: [&str; N]) -> [String; N] {
        expressions.map(|expression| shown(&value_of(&parsed(expression), self.ad(), 0)))
    }

    fn text<const N: usize>(&self, names: [&str; N]) -> [&str; N] {
        names.map(|name| self.ad().get(name).unwrap_or("undefined"))
    }

    fn advice(&self) -> &str {
        &self.advice
    }

    /// What the sweep gave the job, and why not more.
    fn outcome(&self) -> (&str, &[Note]) {
        (&self.advice, &self.notes)
    }

    /// But for a note that says what was done and undone.
    fn is_as_submitted(&self) -> bool {
        let mut ad = self.ad().clone();
        if ad.string("JobSizerNote").is_some_and(|note| note.ends_with(GIVEN_BACK)) {
            ad.set("JobSizerNote", None);
        }
        ad == parse(&self.submitted)
    }
}
