//! A job ad, as the [`Job`] that the plan reads.

use super::ad::{Ad, words};
use super::identity::Identity;
use super::ledger::{ESTIMATE, MEMORY_LIMIT, RETRY, RETRY_BODY};
use super::policies::JobPolicies;
use super::site::Site;
use crate::apply::job::{CoreRange, CoreRequest, Job, Overrun, Resizing, SiteTime, SpaceRequest, WallRequest};
use crate::apply::settings::ApplyConfig;
use crate::model::sizes::Requested;
use crate::model::task::System;
use crate::records::sources::time_requests::{FLAVOURS, TimeRequest, TimeUnit};

pub const OPT_OUT: &str = "JobSizerOptOut";
/// A plain job's promise that it uses however many cores its slot has.
const RESIZABLE: &str = "JobSizerResizable";
/// Once resized, WMAgent's wrapper kills this far below the slot's memory.
const WATCHDOG_RESERVE_MB: u32 = 50;
/// What WMAgent's expression adds to the time of a resizable job.
const WMAGENT_STARTUP_MINUTES: u32 = 15;
const WALL_ATTRIBUTES: [&str; 4] = ["MaxWallTimeMins", ESTIMATE, "OriginalMaxWallTimeMins", "EstimatedSingleCoreMins"];
pub const MEMORY_ATTRIBUTES: [&str; 3] = ["RequestMemory", "MemoryProvisioned", MEMORY_LIMIT];
pub const DISK_ATTRIBUTES: [&str; 2] = ["RequestDisk", "DiskProvisioned"];

/// What is read here, beside the attributes that the agent writes.
pub const ATTRIBUTES: [&str; 7] =
    ["NumJobStarts", "OriginalCpus", "RetryRequestMemory", "MaxRequestMemory", "MemoryProvisioned", RESIZABLE, OPT_OUT];

/// Whoever sets the attribute to anything but a plain no means it.
pub fn is_opted_out(ad: &Ad) -> bool {
    ad.get(OPT_OUT)
        .is_some_and(|text| !["false", "0", "no"].contains(&text.trim_matches('"').to_ascii_lowercase().as_str()))
}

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

/// `ad` is without any of the agent's edits.
pub fn requested(ad: &Ad, times: &[TimeRequest]) -> Requested {
    // Of a site's requests the shortest counts, and a flavour only where there is no other.
    let sites = times.iter().filter_map(|time| Some((time.unit == TimeUnit::Flavour, ad.minutes(time)?.ceil() as u32)));
    let sites_minutes = sites.min().map(|(_, minutes)| minutes);
    Requested {
        wall_minutes: ad.amount(wall_attribute(ad)).max(ad.amount("MaxWallTimeMinsRun")).or(sites_minutes),
        cores: core_count(ad),
        memory_mb: ad.amount(memory_attribute(ad)),
        disk_mb: kib_as_mb(ad, "RequestDisk"),
    }
}

fn core_count(ad: &Ad) -> Option<u16> {
    let count = match ad.get("RequestCpus") {
        None => 1,
        Some(_) if ad.mentions("RequestCpus", "OriginalCpus") => ad.amount("OriginalCpus")?,
        Some(_) => ad.amount("RequestCpus")?,
    };
    count.try_into().ok()
}

fn kib_as_mb(ad: &Ad, name: &str) -> Option<u32> {
    ad.number(name).filter(|kib| *kib > 0.0).map(|kib| (kib / 1024.0).ceil() as u32)
}

pub struct SubmittedAd<'a> {
    /// Without any of the agent's edits.
    pub ad: &'a Ad,
    pub identity: &'a Identity,
    pub policies: &'a JobPolicies,
    pub config: &'a ApplyConfig,
    pub site: &'a Site,
    pub times: &'a [TimeRequest],
}

impl SubmittedAd<'_> {
    /// `None` if there is no telling how many cores the job runs on.
    pub fn describe(&self) -> Option<Job> {
        Some(Job {
            requested: requested(self.ad, self.times),
            is_retry: self.identity.is_retry,
            has_started: self.ad.amount("NumJobStarts").is_some(),
            cores: self.cores()?,
            wall: self.wall(),
            memory: self.memory(),
            disk: self.disk(),
            site_times: self.site_times(),
            may_lose_a_start: self.policies.own_doubts.is_empty(),
            has_policy: self.policies.all.has_policy(),
        })
    }

    fn cores(&self) -> Option<CoreRequest> {
        let ad = self.ad;
        let count = core_count(ad)?;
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
            is_read_by_policy: self.policies.all.may_read(&["RequestCpus"]),
        })
    }

    fn resizing(&self) -> Option<Resizing> {
        let ad = self.ad;
        if !has_memory_formula(ad) {
            return (ad.is_true(RESIZABLE) && self.identity.key.system() == System::Htcondor)
                .then_some(Resizing::ByOurFormulas);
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
            is_read_by_policy: self.policies.all.may_read(&WALL_ATTRIBUTES),
            is_worth_writing: self.config.write_unread_time
                || self.site.survey.is_read_by_slots("MaxWallTimeMins")
                || ad.mentions("Requirements", "MaxWallTimeMins"),
            has_formula: has_wall_formula(ad),
            is_divided_by_cores: has_wall_formula(ad) && ad.is_true("WMCore_ResizeJob"),
            startup_minutes: WMAGENT_STARTUP_MINUTES,
        }
    }

    fn memory(&self) -> SpaceRequest {
        let has_formula = has_memory_formula(self.ad);
        SpaceRequest {
            mb: self.ad.amount(memory_attribute(self.ad)),
            is_read_by_policy: self.policies.all.may_read(&MEMORY_ATTRIBUTES),
            input_mb: 0,
            overrun: self.memory_overrun(),
            has_own_retry: self.ad.get(RETRY).is_some(),
            is_limit_fixed: self.identity.key.system() == System::Wmagent || has_formula,
            resized_reserve_mb: if has_formula { WATCHDOG_RESERVE_MB } else { 0 },
        }
    }

    /// Without `request_disk`, the request is an expression that follows the job's use. A retry of the
    /// job's own would overwrite ours.
    fn disk(&self) -> Option<SpaceRequest> {
        let own_mb = kib_as_mb(self.ad, "RequestDisk").filter(|_| !self.ad.mentions(RETRY, "RequestDisk"))?;
        Some(SpaceRequest {
            mb: Some(own_mb),
            is_read_by_policy: self.policies.all.may_read(&DISK_ATTRIBUTES),
            input_mb: kib_as_mb(self.ad, "DiskUsage").max(self.ad.amount("TransferInputSizeMB")).unwrap_or(0),
            overrun: self.overrun_without_ladder(&DISK_ATTRIBUTES),
            has_own_retry: false,
            is_limit_fixed: false,
            resized_reserve_mb: 0,
        })
    }

    fn site_times(&self) -> Vec<SiteTime> {
        let site_time = |time: &TimeRequest| {
            let minutes = self.ad.minutes(time)?.ceil() as u32;
            let choices_minutes = match time.unit {
                TimeUnit::Flavour => FLAVOURS.map(|(_, minutes)| minutes).to_vec(),
                TimeUnit::Hours => {
                    (1..=self.config.max_wall_minutes.div_ceil(60).min(10_000)).map(|hours| hours * 60).collect()
                }
                TimeUnit::Seconds | TimeUnit::Minutes => Vec::new(),
            };
            let is_chosen = self.config.edits_time_limit(&time.attribute);
            Some(SiteTime { name: time.attribute.clone(), minutes, kills: time.kills, choices_minutes, is_chosen })
        };
        self.times.iter().filter_map(site_time).collect()
    }

    /// `attributes` are those by which a policy would read the request.
    fn overrun_without_ladder(&self, attributes: &[&str]) -> Overrun {
        // CRAB and WMAgent kill by themselves, and submit the job again.
        if self.identity.key.system() != System::Htcondor || has_memory_formula(self.ad) {
            return Overrun::Final;
        }
        if !self.policies.own_doubts.is_empty() {
            return Overrun::Harms;
        }
        if !self.policies.system_doubts.is_empty() || self.policies.ending.may_read(attributes) {
            return Overrun::Final;
        }
        Overrun::Rescued
    }

    fn memory_overrun(&self) -> Overrun {
        let overrun = self.overrun_without_ladder(&MEMORY_ATTRIBUTES);
        // A policy's hold is no eviction, so it would not move the job up a ladder.
        if overrun != Overrun::Rescued || self.policies.all.may_read(&MEMORY_ATTRIBUTES) {
            return overrun;
        }
        if self.ad.get(RETRY).is_none() && self.config.install_retry && self.site.schedd.can_install_retry {
            return Overrun::Climbs { own_top_mb: None };
        }
        match own_retry_top_mb(self.ad) {
            Some(top_mb) => Overrun::Climbs { own_top_mb: Some(top_mb) },
            None => Overrun::Rescued,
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
