//! A job ad, as the [`Job`] that the plan reads.

use super::ad::{Ad, numbers_in};
use super::evaluation::{Reads, View, amount_of};
use super::ledger::{ESTIMATE, MEMORY_LIMIT, RETRY, RETRY_BODY};
use super::policies::PolicyReads;
use super::site::Site;
use crate::apply::settings::ApplyConfig;
use crate::classad::Attributes;
use crate::model::task::System;
use crate::plan::job::{CoreRange, CoreRequest, Job, Overrun, Resizing, SiteTime, SpaceRequest, WallRequest};
use crate::records::sources::time_requests::{FLAVOURS, TimeRequest, TimeUnit};
use crate::records::submission::Submission;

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
pub const ATTRIBUTES: [&str; 6] =
    ["NumJobStarts", "OriginalCpus", "RetryRequestMemory", "MaxRequestMemory", "MemoryProvisioned", RESIZABLE];
/// They differ from job to job, so they are asked for only where disk is edited.
pub const INPUT_ATTRIBUTES: [&str; 2] = ["DiskUsage", "TransferInputSizeMB"];

/// The attribute that holds the job's time. WMAgent's request is an expression, so it is that one's input.
pub fn wall_attribute(ad: &Ad) -> &'static str {
    if has_wall_formula(ad) { "OriginalMaxWallTimeMins" } else { "MaxWallTimeMins" }
}

/// The same for memory.
pub fn memory_attribute(ad: &Ad) -> &'static str {
    if has_memory_formula(ad) { "OriginalMemory" } else { "RequestMemory" }
}

fn has_wall_formula(ad: &Ad) -> bool {
    ad.refers_to("MaxWallTimeMins", "OriginalMaxWallTimeMins")
}

pub fn has_memory_formula(ad: &Ad) -> bool {
    ad.refers_to("RequestMemory", "OriginalMemory")
}

fn kib_as_mb(ad: &Ad, name: &str) -> Option<u32> {
    ad.number(name).filter(|kib| *kib > 0.0).map(|kib| (kib / 1024.0).ceil() as u32)
}

pub struct SubmittedAd<'a> {
    /// Without any of the agent's edits.
    pub ad: View<'a>,
    /// The same job, as the readers of its record will see it.
    pub submission: &'a Submission,
    pub config: &'a ApplyConfig,
    pub site: &'a Site,
    pub times: &'a [TimeRequest],
    pub now_s: i64,
}

impl SubmittedAd<'_> {
    pub fn describe(&self) -> Job {
        let policies = &PolicyReads::of(self.ad, &self.site.schedd.policy);
        let plain = self.submission.as_plain_job();
        let cores = self.cores(policies);
        Job {
            // There is no telling what a job needs that runs on an unknown number of cores.
            is_known_kind: plain.is_known_kind && cores.is_some(),
            has_started: self.ad.ad.count("NumJobStarts") > 0,
            cores: cores.unwrap_or(CoreRequest::fixed(1)),
            wall: self.wall(policies),
            memory: self.memory(policies),
            disk: self.disk(policies),
            site_times: self.site_times(policies),
            has_policy: policies.has_policy,
            ..plain
        }
    }

    fn system(&self) -> System {
        self.submission.key.system()
    }

    fn cores(&self, policies: &PolicyReads) -> Option<CoreRequest> {
        let ad = self.ad.ad;
        let count: u16 = match ad.get("RequestCpus") {
            None => 1,
            Some(_) if ad.refers_to("RequestCpus", "OriginalCpus") => ad.amount("OriginalCpus")?.try_into().ok()?,
            Some(_) => ad.amount("RequestCpus")?.try_into().ok()?,
        };
        let bound = |name| match ad.number(name) {
            Some(cores) if ad.is_true("WMCore_ResizeJob") => (cores as u16).max(1),
            _ => count,
        };
        let counts = bound("MinCores").min(count)..=bound("MaxCores").max(count);
        let slope_mb = ad.count("ExtraMemory");
        Some(CoreRequest {
            count,
            range: CoreRange { counts, added_core_mb: slope_mb, removed_core_mb: slope_mb },
            has_known_slope: ad.get("ExtraMemory").is_none() || ad.number("ExtraMemory").is_some_and(|mb| mb >= 0.0),
            resizing: self.resizing(),
            is_read_by_policy: policies.all.may_include(&["RequestCpus"]),
        })
    }

    fn resizing(&self) -> Option<Resizing> {
        let ad = self.ad.ad;
        if !has_memory_formula(ad) {
            return (ad.is_true(RESIZABLE) && self.system() == System::Htcondor).then_some(Resizing::ByOurFormulas);
        }
        let has_consent = ad.is_true("WMCore_ResizeJob") || self.config.resize_wmagent;
        (has_consent && ad.refers_to("RequestCpus", "WMCore_ResizeJob")).then_some(Resizing::ByOwnFormulas)
    }

    fn wall(&self, policies: &PolicyReads) -> WallRequest {
        let (ad, survey) = (self.ad.ad, &self.site.survey);
        let minutes = ad.amount(wall_attribute(ad));
        WallRequest {
            minutes,
            is_expression: minutes.is_none() && ad.get("MaxWallTimeMins").is_some(),
            limit_minutes: ad.amount("MaxWallTimeMinsRun"),
            is_read_by_policy: policies.all.may_include(&WALL_ATTRIBUTES)
                || self.site.machines.may_stop_on(&WALL_ATTRIBUTES),
            // A pool of pilots has no slots until jobs ask for them.
            is_worth_writing: self.config.write_unread_time
                || survey.slots.is_empty()
                || survey.read_by_slots.includes(&["MaxWallTimeMins"])
                || Reads::of([self.ad.lookup("requirements")], &self.ad).includes(&["MaxWallTimeMins"]),
            has_formula: has_wall_formula(ad),
            is_divided_by_cores: has_wall_formula(ad) && ad.is_true("WMCore_ResizeJob"),
            startup_minutes: WMAGENT_STARTUP_MINUTES,
        }
    }

    fn memory(&self, policies: &PolicyReads) -> SpaceRequest {
        let ad = self.ad.ad;
        let (name, has_formula) = (memory_attribute(ad), has_memory_formula(ad));
        let is_expression = ad.get(name).is_some() && ad.number(name).is_none();
        SpaceRequest {
            mb: if is_expression { self.first_value_of_expression(name) } else { ad.amount(name) },
            is_expression,
            is_read_by_policy: policies.all.may_include(&MEMORY_ATTRIBUTES),
            input_mb: 0,
            overrun: self.memory_overrun(policies),
            has_own_retry: ad.get(RETRY).is_some(),
            is_limit_fixed: self.system() == System::Wmagent || has_formula,
            resized_reserve_mb: if has_formula { WATCHDOG_RESERVE_MB } else { 0 },
        }
    }

    /// `None` for one that follows the slot, which the readers cannot know, or that they take for something else.
    fn first_value_of_expression(&self, name: &str) -> Option<u32> {
        let reads = Reads::of([self.ad.lookup(&name.to_ascii_lowercase())], &self.ad);
        let follows_slot = reads.may_include(&["Memory", "TotalMemory", "TotalSlotMemory", "Cpus"]);
        let mb = amount_of(name, &self.ad, self.now_s)?;
        (!follows_slot
            && self.system() == System::Htcondor
            && self.submission.requested.memory_mb.is_none_or(|own_mb| own_mb == mb))
        .then_some(mb)
    }

    /// Without `request_disk`, the request is an expression that follows the job's use. A retry of the
    /// job's own would overwrite ours.
    fn disk(&self, policies: &PolicyReads) -> Option<SpaceRequest> {
        let ad = self.ad.ad;
        let has_own_retry = own_retries(ad).any(|name| name.eq_ignore_ascii_case("RequestDisk"));
        let own_mb = kib_as_mb(ad, "RequestDisk").filter(|_| !has_own_retry)?;
        Some(SpaceRequest {
            is_read_by_policy: policies.all.may_include(&DISK_ATTRIBUTES),
            input_mb: kib_as_mb(ad, "DiskUsage").unwrap_or(0).max(ad.count("TransferInputSizeMB")),
            ..SpaceRequest::literal(Some(own_mb), self.overrun_without_ladder(&DISK_ATTRIBUTES, policies))
        })
    }

    fn site_times(&self, policies: &PolicyReads) -> Vec<SiteTime> {
        let site_time = |time: &TimeRequest| {
            let minutes = self.ad.ad.minutes(time)?.ceil() as u32;
            let choices_minutes = match time.unit {
                TimeUnit::Flavour => FLAVOURS.map(|(_, minutes)| minutes).to_vec(),
                TimeUnit::Hours => {
                    (1..=self.config.max_wall_minutes.div_ceil(60).min(10_000)).map(|hours| hours * 60).collect()
                }
                TimeUnit::Seconds | TimeUnit::Minutes => Vec::new(),
            };
            Some(SiteTime {
                name: time.attribute.clone(),
                minutes,
                overrun: time.kills.then(|| self.overrun_without_ladder(&[&time.attribute], policies)),
                choices_minutes,
                is_chosen: self.config.edits_time_limit(&time.attribute),
            })
        };
        self.times.iter().filter_map(site_time).collect()
    }

    /// `attributes` are those by which a policy would read the request.
    fn overrun_without_ladder(&self, attributes: &[&str], policies: &PolicyReads) -> Overrun {
        // CRAB and WMAgent kill by themselves, and submit the job again.
        let has_wrapper = self.system() != System::Htcondor || has_memory_formula(self.ad.ad);
        if has_wrapper || policies.ending.includes(attributes) { Overrun::Final } else { Overrun::RunsAgain }
    }

    fn memory_overrun(&self, policies: &PolicyReads) -> Overrun {
        let overrun = self.overrun_without_ladder(&MEMORY_ATTRIBUTES, policies);
        // A policy's hold is no eviction, so it would not move the job up a ladder.
        if overrun == Overrun::Final || policies.all.may_include(&MEMORY_ATTRIBUTES) {
            return overrun;
        }
        let ad = self.ad.ad;
        if own_retries(ad).any(|name| name.eq_ignore_ascii_case("RequestMemory")) {
            return own_retry_top_mb(ad).map_or(overrun, |top_mb| Overrun::Climbs { own_top_mb: Some(top_mb) });
        }
        let can_climb = self.config.install_retry && self.site.schedd.can_install_retry;
        if can_climb { Overrun::Climbs { own_top_mb: None } } else { overrun }
    }
}

/// The names of the job's own transforms on eviction.
pub fn own_retries(ad: &Ad) -> impl Iterator<Item = &str> {
    ad.string(RETRY).unwrap_or_default().split([' ', ',']).filter(|name| !name.is_empty())
}

/// The most memory that the job's own retry reaches, in the three forms of `retry_request_memory`.
fn own_retry_top_mb(ad: &Ad) -> Option<u32> {
    let body = ad.string(RETRY_BODY)?;
    if body.contains("RetryRequestMemory") {
        ad.expression("RetryRequestMemory")?.as_literal()?;
        return numbers_in(ad.get("RetryRequestMemory")?).max();
    }
    if ad.get("MaxRequestMemory").is_some() {
        return ad.amount("MaxRequestMemory");
    }
    body.rsplit_once("SET RequestMemory ")?.1.parse().ok()
}
