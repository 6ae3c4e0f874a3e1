//! A job ad, as the [`Job`] that the plan reads.

use super::ad::{Ad, words};
use super::ledger::{ESTIMATE, MEMORY_LIMIT, RETRY, RETRY_BODY};
use super::policies::PolicyReads;
use crate::apply::job::{CoreRange, CoreRequest, Job, Resizing, Retry, SpaceRequest, WallRequest};
use crate::apply::settings::ApplyConfig;
use crate::model::task::System;

/// A plain job's promise that it uses however many cores its slot has.
const RESIZABLE: &str = "JobSizerResizable";
/// Once resized, WMAgent's wrapper kills this far below the slot's memory.
const WATCHDOG_RESERVE_MB: u32 = 50;
/// What WMAgent's expression adds to the time of a resizable job.
const WMAGENT_STARTUP_MINUTES: u32 = 15;
const WALL_ATTRIBUTES: [&str; 4] = ["MaxWallTimeMins", ESTIMATE, "OriginalMaxWallTimeMins", "EstimatedSingleCoreMins"];
const MEMORY_ATTRIBUTES: [&str; 3] = ["RequestMemory", "MemoryProvisioned", MEMORY_LIMIT];
const START_COUNTERS: [&str; 4] = ["NumJobStarts", "NumShadowStarts", "JobRunCount", "NumVacates"];

/// What is read here, beside the attributes that the agent writes.
pub const ATTRIBUTES: [&str; 5] = ["NumJobStarts", "OriginalCpus", "RetryRequestMemory", "MaxRequestMemory", RESIZABLE];

/// The attribute that holds the job's time. WMAgent's request is an expression, so it is that one's input.
pub fn wall_attribute(ad: &Ad) -> &'static str {
    if has_wall_formula(ad) { "OriginalMaxWallTimeMins" } else { "MaxWallTimeMins" }
}

/// The same for memory.
pub fn memory_attribute(ad: &Ad) -> &'static str {
    if has_memory_formula(ad) { "OriginalMemory" } else { "RequestMemory" }
}

fn has_wall_formula(ad: &Ad) -> bool {
    ad.mentions("MaxWallTimeMins", "OriginalMaxWallTimeMins")
}

pub fn has_memory_formula(ad: &Ad) -> bool {
    ad.mentions("RequestMemory", "OriginalMemory")
}

pub struct SubmittedAd<'a> {
    /// Without any of the agent's edits.
    pub ad: &'a Ad,
    pub system: System,
    pub is_retry: bool,
    pub policies: &'a PolicyReads,
    pub config: &'a ApplyConfig,
    /// Whether this HTCondor runs `TransformOnEvict`. An older one ignores it without a word.
    pub can_install_retry: bool,
}

impl SubmittedAd<'_> {
    /// `None` if there is no telling how many cores the job runs on.
    pub fn describe(&self) -> Option<Job> {
        Some(Job {
            is_retry: self.is_retry,
            has_started: self.ad.amount("NumJobStarts").is_some(),
            cores: self.cores()?,
            wall: self.wall(),
            memory: self.memory(),
            has_policy: self.policies.has_policy(),
        })
    }

    fn cores(&self) -> Option<CoreRequest> {
        let ad = self.ad;
        let count = match ad.get("RequestCpus") {
            None => 1,
            Some(_) if ad.mentions("RequestCpus", "OriginalCpus") => ad.amount("OriginalCpus")?,
            Some(_) => ad.amount("RequestCpus")?,
        };
        let count = u16::try_from(count).ok()?;
        let bound = |name| match ad.number(name) {
            Some(cores) if ad.is_true("WMCore_ResizeJob") => (cores as u16).max(1),
            _ => count,
        };
        let counts = bound("MinCores").min(count)..=bound("MaxCores").max(count);
        let slope_mb = ad.amount("ExtraMemory").unwrap_or(0);
        Some(CoreRequest {
            count,
            range: CoreRange { counts, added_core_mb: slope_mb, removed_core_mb: slope_mb },
            has_known_slope: ad.get("ExtraMemory").is_none() || ad.number("ExtraMemory") >= Some(0.0),
            resizing: self.resizing(),
            is_read_by_policy: self.policies.may_read(&["RequestCpus"]),
        })
    }

    fn resizing(&self) -> Option<Resizing> {
        let ad = self.ad;
        if !has_memory_formula(ad) {
            return (ad.is_true(RESIZABLE) && self.system == System::Htcondor).then_some(Resizing::ByOurFormulas);
        }
        let has_consent = ad.is_true("WMCore_ResizeJob") || self.config.resize_wmagent;
        (has_consent && ad.mentions("RequestCpus", "WMCore_ResizeJob")).then_some(Resizing::ByOwnFormulas)
    }

    fn wall(&self) -> WallRequest {
        let ad = self.ad;
        let minutes = ad.amount(wall_attribute(ad));
        WallRequest {
            minutes,
            is_expression: minutes.is_none() && ad.get("MaxWallTimeMins").is_some(),
            limit_minutes: ad.amount("MaxWallTimeMinsRun"),
            is_read_by_policy: self.policies.may_read(&WALL_ATTRIBUTES),
            has_formula: has_wall_formula(ad),
            is_divided_by_cores: has_wall_formula(ad) && ad.is_true("WMCore_ResizeJob"),
            startup_minutes: WMAGENT_STARTUP_MINUTES,
        }
    }

    fn memory(&self) -> SpaceRequest {
        let has_formula = has_memory_formula(self.ad);
        SpaceRequest {
            mb: self.ad.amount(memory_attribute(self.ad)),
            is_read_by_policy: self.policies.may_read(&MEMORY_ATTRIBUTES),
            retry: self.memory_retry(),
            has_own_retry: self.ad.get(RETRY).is_some(),
            is_limit_fixed: self.system == System::Wmagent || has_formula,
            resized_reserve_mb: if has_formula { WATCHDOG_RESERVE_MB } else { 0 },
        }
    }

    fn memory_retry(&self) -> Retry {
        let has_killing_wrapper = self.system != System::Htcondor || has_memory_formula(self.ad);
        let policy_may_end_it = self.policies.may_read(&MEMORY_ATTRIBUTES) || self.policies.may_read(&START_COUNTERS);
        if has_killing_wrapper || policy_may_end_it {
            return Retry::Never;
        }
        if self.ad.get(RETRY).is_none() && self.config.install_retry && self.can_install_retry {
            return Retry::ByLadder { own_top_mb: None };
        }
        match own_retry_top_mb(self.ad) {
            Some(top_mb) => Retry::ByLadder { own_top_mb: Some(top_mb) },
            None => Retry::Never,
        }
    }
}

/// The most memory that the job's own retry reaches, in the three forms of `retry_request_memory`.
fn own_retry_top_mb(ad: &Ad) -> Option<u32> {
    if !ad.get(RETRY)?.eq_ignore_ascii_case("\"RequestMemory\"") {
        return None;
    }
    if ad.mentions(RETRY_BODY, "RetryRequestMemory") {
        let rungs_mb: Option<Vec<u32>> = words(ad.get("RetryRequestMemory")?).map(|mb| mb.parse().ok()).collect();
        return rungs_mb?.into_iter().max();
    }
    if ad.get("MaxRequestMemory").is_some() {
        return ad.amount("MaxRequestMemory");
    }
    let (_, amount) = ad.get(RETRY_BODY)?.rsplit_once("SET RequestMemory ")?;
    amount.strip_suffix('"')?.parse().ok()
}
