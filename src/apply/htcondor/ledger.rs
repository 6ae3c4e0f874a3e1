//! The record that the agent keeps on each job, from which any agent can undo any other's edits.
//!
//! For an edited attribute `A`, `JobSizerOriginalA` holds the text that it had, and an entry in
//! `JobSizerApplied` the text that it was given. `A` differing from the latter is a user's edit.
//! Each attribute of an edit costs the schedd a scan of its queue, so the record has few.

use std::borrow::Cow;

use super::ad::{Ad, Assignment, is_portable, quote, words};
use crate::model::resource::Resource;
use crate::records::sources::time_requests::TimeRequest;

pub const APPLIED: &str = "JobSizerApplied";
pub const REVISION: &str = "JobSizerRevision";
pub const EXPIRES: &str = "JobSizerExpires";
pub const ADVICE: &str = "JobSizerAdvice";
pub const NOTE: &str = "JobSizerNote";
pub const RESCUED_AT: &str = "JobSizerRescuedAt";
/// The job's `NumHolds` at its rescue. Only that hold may be released.
pub const RESCUED_HOLD: &str = "JobSizerRescuedHold";
pub const MEMORY_LIMIT: &str = "JobSizerMemoryLimit";
pub const USER_EDITED: &str = "JobSizerUserEdited";
pub const ESTIMATE: &str = "EstimatedWallTimeMins";
pub const RETRY: &str = "TransformOnEvict";
pub const RETRY_BODY: &str = "TransformBody_RequestMemory";
/// Saved for an attribute that the job did not have. A bare `undefined` means that nothing is saved.
pub const ABSENT: &str = "\"undefined\"";
const ORIGINAL: &str = "JobSizerOriginal";

/// Holds the value of ours that a rescued job was held under. It outlasts an undo.
pub struct RescueMark {
    pub resource: Resource,
    pub name: &'static str,
    /// Its units in one of the resource's.
    pub per_unit: u32,
}

pub const RESCUED: [RescueMark; 3] = [
    RescueMark { resource: Resource::Memory, name: "JobSizerRescuedMemory", per_unit: 1 },
    RescueMark { resource: Resource::Disk, name: "JobSizerRescuedDisk", per_unit: 1024 },
    RescueMark { resource: Resource::WallTime, name: "JobSizerRescuedTime", per_unit: 1 },
];

/// Every attribute of the user's that the agent may write, beside sites' time requests.
const TUNED: [&str; 14] = [
    "MaxWallTimeMins",
    ESTIMATE,
    "OriginalMaxWallTimeMins",
    "EstimatedSingleCoreMins",
    "RequestMemory",
    "OriginalMemory",
    RETRY,
    RETRY_BODY,
    "RequestCpus",
    "MinCores",
    "MaxCores",
    "ExtraMemory",
    "WMCore_ResizeJob",
    "RequestDisk",
];
/// Most jobs lack these, and no reader takes a request from them, so their absence is not saved.
const USUALLY_ABSENT: [&str; 3] = [ESTIMATE, RETRY, RETRY_BODY];
/// The agent's own attributes, which have no originals.
const MARKS: [&str; 5] = [APPLIED, REVISION, EXPIRES, ADVICE, MEMORY_LIMIT];

pub fn original_name(name: &str) -> String {
    format!("{ORIGINAL}{name}")
}

/// One of the entries of `JobSizerApplied`, which are separated by spaces.
pub fn applied_entry(name: &str, text: &str) -> String {
    format!("{name}={}", squeezed(text))
}

fn tuned(times: &[TimeRequest]) -> impl Iterator<Item = &str> + Clone {
    let sites = times.iter().map(|time| time.attribute.as_str());
    sites.filter(|name| !TUNED.iter().any(|known| known.eq_ignore_ascii_case(name))).chain(TUNED)
}

/// What the agent may write.
fn written(times: &[TimeRequest]) -> impl Iterator<Item = String> {
    let own =
        MARKS.into_iter().chain([NOTE, USER_EDITED, RESCUED_AT, RESCUED_HOLD]).chain(RESCUED.map(|mark| mark.name));
    tuned(times).flat_map(|name| [name.to_owned(), original_name(name)]).chain(own.map(str::to_owned))
}

/// What a [`Ledger`] reads.
pub fn attributes(times: &[TimeRequest]) -> impl Iterator<Item = String> {
    written(times).chain(tuned(times).map(unrounded_name))
}

/// Where the schedd keeps the value that it was given, if `SCHEDD_ROUND_ATTR` makes it round one.
fn unrounded_name(name: &str) -> String {
    format!("{name}_RAW")
}

/// The saved originals that an older agent does not know, and so leaves behind when it clears the revision.
fn newer_originals(times: &[TimeRequest]) -> impl Iterator<Item = String> {
    times.iter().map(|time| time.attribute.as_str()).chain(["RequestDisk"]).map(original_name)
}

/// Any of these shows an edit.
fn witnesses(times: &[TimeRequest]) -> impl Iterator<Item = String> {
    newer_originals(times).chain([REVISION.to_owned()])
}

pub fn has_edited_disk_or_site_time(ad: &Ad, times: &[TimeRequest]) -> bool {
    newer_originals(times).any(|name| ad.get(&name).is_some())
}

/// Whether there is anything to undo on the job.
pub fn is_on(ad: &Ad, times: &[TimeRequest]) -> bool {
    witnesses(times).any(|name| ad.get(&name).is_some()) || (ad.get(NOTE).is_some() && ad.get(RESCUED_AT).is_none())
}

/// The same as a constraint.
pub fn is_on_constraint(times: &[TimeRequest]) -> String {
    let tests: String = witnesses(times).map(|name| format!("{name} =!= undefined || ")).collect();
    format!("{tests}{NOTE} =!= undefined && {RESCUED_AT} =?= undefined")
}

/// `None` is `undefined`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Change {
    pub name: String,
    pub from: Option<String>,
    pub to: Option<String>,
}

impl Change {
    pub fn is_portable(&self) -> bool {
        self.from.iter().chain(&self.to).all(|text| is_portable(text))
    }

    /// Whether it only keeps the record of the other changes.
    pub fn is_bookkeeping(&self) -> bool {
        self.name.starts_with(ORIGINAL)
            || [APPLIED, REVISION, EXPIRES, NOTE, RESCUED_AT, RESCUED_HOLD].contains(&self.name.as_str())
    }
}

pub struct Ledger<'a> {
    pub current: &'a Ad,
    /// The same, with each value as it was set, before the schedd rounded it.
    pub as_set: Ad,
    /// The job as it would be had the agent never seen it.
    pub original: Ad,
    /// HTCondor has moved the job up the agent's ladder.
    pub is_climbing: bool,
    times: &'a [TimeRequest],
}

impl<'a> Ledger<'a> {
    pub fn of(current: &'a Ad, times: &'a [TimeRequest]) -> Self {
        let as_set = without_rounding(current, times);
        let is_climbing = is_climbing(&as_set);
        let mut original = as_set.clone();
        for name in tuned(times) {
            let saved_name = original_name(name);
            let (saved, applied) = (as_set.get(&saved_name), applied(&as_set, name));
            if saved.is_none() && applied.is_none() {
                continue;
            }
            let saved = saved.filter(|saved| *saved != ABSENT).map(str::to_owned);
            if is_climbing && name == "RequestMemory" {
                // The job has shown that it needs more than the rung before.
                if as_set.number(name) <= as_set.number(&saved_name) {
                    original.set(name, saved);
                }
            } else if applied.is_none() || as_set.get(name).map(squeezed).as_deref() == applied {
                original.set(name, saved);
            } else {
                original.set(USER_EDITED, Some(quote(name)));
            }
            original.set(&saved_name, None);
        }
        MARKS.iter().for_each(|name| original.set(name, None));
        if current.get(RESCUED_AT).is_none() {
            original.set(NOTE, None);
        }
        Self { current, as_set, original, is_climbing, times }
    }

    /// The same as `original`, but for a job that has climbed above its own request.
    pub fn submitted(&self) -> Cow<'_, Ad> {
        let Some(own) = self.as_set.get(&original_name("RequestMemory")).filter(|_| self.is_climbing) else {
            return Cow::Borrowed(&self.original);
        };
        let mut submitted = self.original.clone();
        submitted.set("RequestMemory", Some(own.to_owned()));
        Cow::Owned(submitted)
    }

    /// Gives a climbing job its own memory back, unless it has outgrown a rung at least as large.
    pub fn drop_unproven_rung(&mut self) {
        let saved_name = original_name("RequestMemory");
        let (own_mb, rung_mb) = (self.as_set.amount(&saved_name), self.as_set.amount("RequestMemory"));
        let ladder = ["RequestMemory", RETRY_BODY].into_iter().filter_map(|name| applied(&self.as_set, name));
        let mut rungs_mb = ladder.flat_map(words).filter_map(|word| word.parse::<u32>().ok());
        if self.is_climbing && own_mb.is_some() && !rungs_mb.any(|mb| (own_mb..rung_mb).contains(&Some(mb))) {
            self.original.set("RequestMemory", self.as_set.get(&saved_name).map(str::to_owned));
        }
    }

    /// Takes a job that has climbed past `largest_mb` down to that, or to its own request if that is
    /// more. Returns whether it had.
    pub fn cap_rung(&mut self, largest_mb: u32) -> bool {
        let own_mb = self.as_set.amount(&original_name("RequestMemory")).unwrap_or(0);
        let ceiling_mb = largest_mb.max(own_mb);
        let is_beyond = self.is_climbing && self.as_set.amount("RequestMemory") > Some(ceiling_mb);
        if is_beyond {
            self.original.set("RequestMemory", Some(ceiling_mb.to_string()));
        }
        is_beyond
    }

    /// A user has overridden the agent, now or earlier.
    pub fn is_user_edited(&self) -> bool {
        self.original.get(USER_EDITED).is_some()
    }

    /// What makes the job its original plus `values`. With none, that is an undo.
    pub fn changes(&self, values: &[Assignment]) -> Vec<Change> {
        let (mut wanted, mut applied) = (self.original.clone(), Vec::new());
        for Assignment { name, text: value } in values {
            let name = name.as_str();
            let original = self.original.get(name);
            if tuned(self.times).any(|tuned| tuned == name) && original != Some(value) {
                let absent = (!USUALLY_ABSENT.contains(&name)).then_some(ABSENT);
                wanted.set(&original_name(name), original.or(absent).map(str::to_owned));
                applied.push(applied_entry(name, value));
            }
            wanted.set(name, Some(value.clone()));
        }
        wanted.set(APPLIED, (!applied.is_empty()).then(|| quote(&applied.join(" "))));
        let change = |name: String| {
            let (from, to) = (self.as_set.get(&name), wanted.get(&name));
            let is_same = from == to || from.map(squeezed) == to.map(squeezed);
            // The edit is guarded by what the schedd shows.
            let from = self.current.get(&name).map(str::to_owned);
            (!is_same).then(|| Change { from, to: to.map(str::to_owned), name })
        };
        written(self.times).filter_map(change).collect()
    }
}

fn without_rounding(current: &Ad, times: &[TimeRequest]) -> Ad {
    let mut as_set = current.clone();
    for name in tuned(times) {
        let unrounded_name = unrounded_name(name);
        // The schedd only rounds up, and leaves the unrounded value behind when it stops rounding.
        let is_rounded =
            current.number(&unrounded_name).is_some_and(|unrounded| Some(unrounded) < current.number(name));
        if is_rounded && current.get(name) != applied(current, name) {
            as_set.set(name, current.get(&unrounded_name).map(str::to_owned));
        }
    }
    as_set
}

/// The schedd spaces an expression in its own way, and a quote inside a string would need escaping.
fn squeezed(text: &str) -> String {
    text.replace([' ', '"'], "")
}

/// The text that the agent gave an attribute, squeezed.
fn applied<'a>(ad: &'a Ad, name: &str) -> Option<&'a str> {
    ad.get(APPLIED)?.split([' ', '"']).find_map(|entry| entry.strip_prefix(name)?.strip_prefix('='))
}

fn is_climbing(ad: &Ad) -> bool {
    let (Some(body), Some(request)) = (applied(ad, RETRY_BODY), ad.get("RequestMemory")) else {
        return false;
    };
    let first_rung = applied(ad, "RequestMemory");
    ad.number("NumJobStarts") > Some(0.0) && first_rung != Some(request) && words(body).any(|rung| rung == request)
}
