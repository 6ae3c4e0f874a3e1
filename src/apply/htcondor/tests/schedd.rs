//! A schedd in memory. It edits as HTCondor does, and runs jobs by evaluating their ads.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Result, ensure};

use crate::apply::advice::KnownAdvice;
use crate::apply::findings::Findings;
use crate::apply::htcondor::ad::Ad;
use crate::apply::htcondor::constraint;
use crate::apply::htcondor::evaluation::{Projection, amount_of, parsed, truth_of, value_of};
use crate::apply::htcondor::queue::{Alike, HELD, IDLE};
use crate::apply::htcondor::site::Site;
use crate::apply::htcondor::sweep::Sweeper;
use crate::apply::scheduler::{Change, Clock, Edit, Hold, JobId, Listing, Outcome, Scheduler};
use crate::apply::settings::Mode;
use crate::classad::Value;
use crate::config::Config;
use crate::plan::rescues::Rescues;
use crate::records::Reader;
use crate::records::sources::time_requests;
use crate::records::syntax::classad;

/// Time passes only when somebody sleeps, or a call to the schedd takes some.
#[derive(Clone, Default)]
pub struct TestClock(pub Rc<Cell<Duration>>);

impl Clock for TestClock {
    fn now_s(&self) -> i64 {
        self.0.get().as_secs() as i64
    }

    fn elapsed(&self) -> Duration {
        self.0.get()
    }

    fn sleep(&self, duration: Duration) -> bool {
        self.0.set(self.0.get() + duration);
        true
    }
}

#[derive(Default)]
pub struct MemorySchedd {
    pub jobs: BTreeMap<JobId, Ad>,
    pub config: Config,
    pub site: Site,
    pub rescues: Rescues,
    /// The schedd rounds a literal `RequestMemory` up to a multiple of this, unless it is 0.
    pub rounding_mb: u32,
    pub clock: TestClock,
    pub time_a_call: Duration,
    pub is_down: bool,
    /// Edits that scanned the queue.
    pub num_scans: usize,
    /// Those of the last such edit. HTCondor scans once for each.
    pub num_attributes_scanned: usize,
    pub num_listings: usize,
    /// The pool has no room for any job.
    pub is_full: bool,
    pub num_searches_for_room: usize,
    pub num_negotiations: usize,
    pub delayed_clusters: BTreeSet<u32>,
    /// This job starts just before the next edit that checks its jobs.
    pub about_to_start: Option<JobId>,
}

impl Scheduler for MemorySchedd {
    fn list(&mut self, listing: Listing, advice: &KnownAdvice, now_s: i64) -> Result<Findings> {
        self.num_listings += 1;
        ensure!(!self.is_down, "the schedd is down");
        let is_listed = parsed(&constraint::of_listing(listing, 0));
        let listed = self.jobs.iter().filter(|(_, ad)| truth_of(&is_listed, *ad, now_s) == Some(true));
        let queue: Vec<Alike> =
            listed.map(|(job, ad)| Alike { json: as_json(ad), ad: ad.clone(), jobs: vec![*job] }).collect();
        let (config, site) = (&self.config.apply, &self.site);
        let (reader, rules) = (&Reader::new(&self.config.records, None)?, &config.rules());
        let (times, projection) = (&time_requests::table(&self.config.records.time_requests)?, &Projection::default());
        let sweeper =
            Sweeper { config, rules, mode: Mode::Edit, listing, reader, times, advice, site, projection, now_s };
        Ok(sweeper.plan(&queue, &mut self.rescues).0)
    }

    fn edit(&mut self, edit: &Edit, jobs: &[JobId]) -> Result<Outcome> {
        (self.num_scans, self.num_attributes_scanned) = (self.num_scans + 1, edit.changes.len());
        self.clock.sleep(self.time_a_call);
        if let Some(job) = self.about_to_start.take() {
            self.set_lines(job, "JobStatus = 2\nNumJobStarts = 1");
        }
        let is_as_seen = |ad: &Ad| {
            let expected = |change: &Change| {
                change.saved_as.as_ref().map_or(change.from.clone(), |name| ad.get(name).map(Into::into))
            };
            let mut compared = edit.changes.iter().filter(|change| edit.compares(change));
            (ad.status(), ad.count("NumJobStarts")) == (edit.status, edit.num_starts)
                && compared.all(|change| ad.get(&change.name) == expected(change).as_deref())
        };
        let matching: Vec<JobId> = jobs.iter().copied().filter(|job| is_as_seen(&self.jobs[job])).collect();
        self.write(&edit.changes, &matching);
        Ok(Outcome { num_done: matching.len(), ..Outcome::default() })
    }

    fn annotate(&mut self, changes: &[Change], jobs: &[JobId]) -> Result<bool> {
        assert!(changes.iter().all(|change| change.is_inert));
        self.clock.sleep(self.time_a_call);
        self.write(changes, jobs);
        Ok(true)
    }

    fn unedited(&mut self, edit: &Edit, jobs: &[JobId]) -> Result<Vec<JobId>> {
        let has_values = |ad: &Ad| edit.changes.iter().all(|change| ad.get(&change.name) == change.to.as_deref());
        Ok(jobs.iter().copied().filter(|job| !has_values(&self.jobs[job])).collect())
    }

    fn release(&mut self, _: Hold, jobs: &[JobId]) -> Result<Outcome> {
        jobs.iter().for_each(|job| self.release_job(*job));
        Ok(Outcome::default())
    }

    fn delay_new_jobs(&mut self, clusters: &BTreeSet<u32>, _: i64) {
        self.delayed_clusters.extend(clusters);
    }

    fn ask_for_matches(&mut self) -> Duration {
        self.num_searches_for_room += 1;
        if self.is_full {
            return Duration::ZERO;
        }
        self.num_negotiations += 1;
        Duration::from_secs(20)
    }

    fn queue_version(&mut self) -> Option<u128> {
        Some(xxhash_rust::xxh3::xxh3_128(format!("{:?}", self.jobs).as_bytes()))
    }
}

impl MemorySchedd {
    fn write(&mut self, changes: &[Change], jobs: &[JobId]) {
        for job in jobs {
            changes.iter().for_each(|change| self.set(*job, &change.name, change.to.clone()));
        }
    }

    pub fn set(&mut self, job: JobId, name: &str, text: Option<String>) {
        let ad = self.jobs.entry(job).or_default();
        ad.set(name, text.clone());
        if let Some(mb) = ad.amount(name).filter(|_| name == "RequestMemory" && self.rounding_mb > 0) {
            ad.set(name, Some(mb.next_multiple_of(self.rounding_mb).to_string()));
            ad.set("RequestMemory_RAW", text.filter(|_| mb % self.rounding_mb != 0));
        }
    }

    pub fn set_lines(&mut self, job: JobId, lines: &str) {
        lines.lines().filter_map(classad::assignment).for_each(|(name, text)| self.set(job, name, Some(text.into())));
    }

    fn count(&mut self, job: JobId, name: &str) {
        self.set(job, name, Some((self.jobs[&job].count(name) + 1).to_string()));
    }

    fn enter(&mut self, job: JobId, status: u8) {
        self.set_lines(job, &format!("JobStatus = {status}\nEnteredCurrentStatus = {}", self.clock.now_s()));
    }

    pub fn is_true(&self, job: JobId, expression: &str) -> bool {
        truth_of(&parsed(expression), &self.jobs[&job], self.clock.now_s()).expect("the whole ad is known")
    }

    pub fn amount(&self, job: JobId, name: &str) -> u32 {
        amount_of(name, &self.jobs[&job], self.clock.now_s()).unwrap_or(0)
    }

    /// In a slot that is cut for it in steps of 128 MB.
    pub fn start(&mut self, job: JobId) {
        let slot_mb = self.amount(job, "RequestMemory").next_multiple_of(128);
        self.set_lines(job, &format!("MemoryProvisioned = {slot_mb}\nJobCurrentStartDate = {}", self.clock.now_s()));
        self.enter(job, 2);
        ["NumJobStarts", "NumJobMatches"].into_iter().for_each(|name| self.count(job, name));
    }

    pub fn evict(&mut self, job: JobId) {
        self.set_lines(job, &format!("LastVacateTime = {}", self.clock.now_s()));
        if self.site.schedd.can_install_retry {
            self.count(job, "NumVacates");
        }
        self.enter(job, IDLE);
    }

    /// A machine's holds go through the job's transforms first.
    pub fn hold(&mut self, job: JobId, code: u32, subcode: u32) {
        self.evict(job);
        self.set_lines(job, &format!("VacateReasonCode = {code}\nVacateReasonSubCode = {subcode}"));
        let names = self.jobs[&job].string("TransformOnEvict").unwrap_or_default().to_owned();
        if self.site.schedd.can_install_retry && names.split(' ').any(|name| self.transform(job, name)) {
            return;
        }
        let num_times_counted = if [3, 26].contains(&code) { 3 } else { 1 };
        (0..num_times_counted).for_each(|_| self.count(job, "NumHolds"));
        self.set_lines(job, &format!("HoldReasonCode = {code}\nHoldReasonSubCode = {subcode}"));
        self.enter(job, HELD);
    }

    /// Returns whether it gave the request another text.
    fn transform(&mut self, job: JobId, name: &str) -> bool {
        let before = self.jobs[&job].clone();
        for statement in before.string(&format!("TransformBody_{name}")).unwrap_or_default().split('\x1e') {
            match statement.splitn(3, ' ').collect::<Vec<_>>()[..] {
                ["REQUIREMENTS", ..] if !self.is_true(job, &statement["REQUIREMENTS".len()..]) => return false,
                ["SET", name, text] => self.set(job, name, Some(text.into())),
                ["EVALSET", name, text] => {
                    let value = shown(&value_of(&parsed(text), &self.jobs[&job], 0));
                    self.set(job, name, Some(value));
                }
                _ => {}
            }
        }
        before.get("RequestMemory") != self.jobs[&job].get("RequestMemory")
    }

    pub fn release_job(&mut self, job: JobId) {
        for name in ["HoldReasonCode", "HoldReasonSubCode", "HoldReason"] {
            let text = self.jobs[&job].get(name).map(str::to_owned);
            self.set(job, &format!("Last{name}"), text);
            self.set(job, name, None);
        }
        self.enter(job, IDLE);
    }

    /// The job's own policy decides whether it is done, held or started again.
    pub fn exit(&mut self, job: JobId, code: u32) {
        self.count(job, "NumJobCompletions");
        self.set_lines(job, &format!("ExitBySignal = false\nExitCode = {code}"));
        if self.is_true(job, "OnExitHold") {
            return self.hold(job, 3, 0);
        }
        self.enter(job, if self.is_true(job, "OnExitRemove ?: true") { 4 } else { IDLE });
    }
}

/// As `condor_q -af` prints it.
pub fn shown(value: &Value) -> String {
    match value {
        Value::Bool(truth) => truth.to_string(),
        Value::String(text) => text.to_string(),
        other => other.as_number().map_or_else(|| format!("{other:?}").to_lowercase(), |number| number.to_string()),
    }
}

/// As `condor_q -json` prints it.
pub fn as_json(ad: &Ad) -> String {
    let member = |name: &str| {
        let value = match ad.string(name) {
            Some(text) => serde_json::to_string(text).unwrap(),
            _ if ad.number(name).is_some() || ["true", "false"].contains(&ad.get(name).unwrap()) => {
                ad.get(name).unwrap().to_owned()
            }
            _ => {
                let text = serde_json::to_string(ad.get(name).unwrap()).unwrap();
                format!("\"\\/Expr({})\\/\"", &text[1..text.len() - 1])
            }
        };
        format!("\"{name}\": {value}")
    };
    format!("{{{}}}", ad.names().map(member).collect::<Vec<_>>().join(", "))
}
