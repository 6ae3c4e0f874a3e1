//! The record that the agent keeps on each job, from which any agent can undo any other's edits.
//!
//! For an edited attribute `A`, `JobSizerOriginalA` holds the text that it had, and an entry in
//! `JobSizerApplied` the text that it was given. `A` differing from the latter is a user's edit.

use super::ad::{Ad, is_portable, numbers_in, quote};
use super::evaluation::{Supposed, amount_of};
use super::trial::{self, CLIMBED_TO, ON_TRIAL, OWN_MEMORY};
use super::values::Assignment;
use crate::apply::scheduler::Change;
use crate::classad::Value;
use crate::model::resource::Resource;
use crate::plan::Note;
use crate::records::sources::time_requests::TimeRequest;

pub const APPLIED: &str = "JobSizerApplied";
pub const REVISION: &str = "JobSizerRevision";
pub const EXPIRES: &str = "JobSizerExpires";
pub const ADVICE: &str = "JobSizerAdvice";
pub const NOTE: &str = "JobSizerNote";
pub const MINUTES: &str = "JobSizerMinutes";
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
/// Ends the note of a job whose edit was undone.
const GIVEN_BACK: &str = " It has since given the job its own requests back.\"";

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

/// The requests that the agent may write, beside sites' time requests.
const REQUESTS: [&str; 12] = [
    "MaxWallTimeMins",
    ESTIMATE,
    "OriginalMaxWallTimeMins",
    "EstimatedSingleCoreMins",
    "RequestMemory",
    "OriginalMemory",
    "RequestCpus",
    "MinCores",
    "MaxCores",
    "ExtraMemory",
    "WMCore_ResizeJob",
    "RequestDisk",
];
/// The user's other attributes that it may write, to have the job run again. No reader takes a request from these, so
/// their absence is not saved.
const RERUN: [&str; 8] = [
    RETRY,
    RETRY_BODY,
    "OnExitRemove",
    "OnExitHold",
    "PeriodicRelease",
    "JobMaxRetries",
    "JobSuccessExitCode",
    "Requirements",
];

/// The agent's own attributes, which have no originals.
const MARKS: [&str; 5] = [APPLIED, REVISION, EXPIRES, ADVICE, MEMORY_LIMIT];
/// The amounts that a job was given. They outlast an undo if it has run under them.
const AMOUNTS: [&str; 3] = [MINUTES, trial::MEMORY, trial::DISK];
/// No expression reads these.
const REMARKS: [&str; 4] = [REVISION, EXPIRES, ADVICE, NOTE];

/// Matches the jobs on which there is anything to undo.
pub const IS_ON: &str = "JobSizerApplied =!= undefined || JobSizerRevision =!= undefined";

pub fn is_on(ad: &Ad) -> bool {
    ad.get(APPLIED).is_some() || ad.get(REVISION).is_some()
}

pub fn original_name(name: &str) -> String {
    format!("{ORIGINAL}{name}")
}

/// One of the entries of `JobSizerApplied`, which are separated by spaces.
pub fn applied_entry(name: &str, text: &str) -> String {
    format!("{name}={}", squeezed(text))
}

fn requests(times: &[TimeRequest]) -> impl Iterator<Item = &str> + Clone {
    let sites = times.iter().map(|time| time.attribute.as_str());
    sites.filter(|name| !REQUESTS.iter().any(|known| known.eq_ignore_ascii_case(name))).chain(REQUESTS)
}

/// Every attribute of the user's that the agent may write.
pub fn tuned(times: &[TimeRequest]) -> impl Iterator<Item = &str> + Clone {
    requests(times).chain(RERUN)
}

/// What the agent may write.
fn written(times: &[TimeRequest]) -> impl Iterator<Item = String> {
    let rescue_marks = [RESCUED_AT, RESCUED_HOLD].into_iter().chain(RESCUED.map(|mark| mark.name));
    let own = MARKS.into_iter().chain(AMOUNTS).chain(trial::EXPRESSIONS).chain([NOTE, USER_EDITED]).chain(rescue_marks);
    tuned(times).flat_map(|name| [name.to_owned(), original_name(name)]).chain(own.map(str::to_owned))
}

/// What a [`Ledger`] reads.
pub fn attributes(times: &[TimeRequest]) -> impl Iterator<Item = String> {
    written(times).chain(requests(times).map(unrounded_name)).chain(trial::STATE.map(str::to_owned))
}

/// Where the schedd keeps the value that it was given, if `SCHEDD_ROUND_ATTR` makes it round one.
fn unrounded_name(name: &str) -> String {
    format!("{name}_RAW")
}

pub fn are_portable(changes: &[Change]) -> bool {
    changes.iter().flat_map(|change| change.from.iter().chain(&change.to)).all(|text| is_portable(text))
}

pub struct Ledger<'a> {
    pub current: &'a Ad,
    /// The same, with each value as it was set, before the schedd rounded it.
    pub as_set: Ad,
    /// The job as an undo would leave it.
    pub original: Ad,
    /// HTCondor has moved the job up the agent's ladder.
    pub is_climbing: bool,
    times: &'a [TimeRequest],
}

impl<'a> Ledger<'a> {
    pub fn of(current: &'a Ad, times: &'a [TimeRequest]) -> Self {
        let as_set = without_rounding(current, times);
        let mut ledger = Self { current, original: as_set.clone(), is_climbing: is_climbing(&as_set), as_set, times };
        if is_on(current) {
            tuned(times).for_each(|name| ledger.restore(name));
            ledger.clear_own_attributes();
            if trial::has_begun(current) {
                ledger.make_up_for_the_trial();
            }
        }
        ledger
    }

    fn restore(&mut self, name: &str) {
        let (as_set, saved_name) = (&self.as_set, original_name(name));
        let saved = as_set.get(&saved_name).filter(|saved| *saved != ABSENT).map(str::to_owned);
        if self.is_climbing && name == "RequestMemory" {
            // A job that has outgrown its own request keeps the rung above.
            let is_above_own =
                as_set.number(name).zip(as_set.number(&saved_name)).is_some_and(|(rung, own)| rung > own);
            if !is_above_own {
                self.original.set(name, saved);
            }
        } else if let Some(applied) = applied(as_set, name) {
            if as_set.get(name).is_some_and(|text| squeezed(text) == applied) {
                self.original.set(name, saved);
            } else {
                self.original.set(USER_EDITED, Some(quote(name)));
            }
        }
    }

    /// A user's edit may have built on our expression. What that reads stays, and says that no trial is on.
    fn clear_own_attributes(&mut self) {
        let users: Vec<&str> = tuned(self.times).filter(|name| applied(&self.as_set, name).is_some()).collect();
        let has_run = self.current.count("NumJobStarts") > 0 && self.current.get(APPLIED).is_some();
        let amounts = AMOUNTS.into_iter().filter(|_| !has_run);
        let own = MARKS.into_iter().chain(trial::EXPRESSIONS).chain(amounts).map(str::to_owned);
        for name in own.chain(tuned(self.times).map(original_name)) {
            if !users.iter().any(|user| self.original.refers_to(user, &name)) {
                self.original.set(&name, None);
            } else if [ON_TRIAL, trial::FAILED_TRIAL, trial::HELD_ON_TRIAL].contains(&name.as_str()) {
                self.original.set(&name, Some("false".into()));
            }
        }
        let note = self.current.get(NOTE).and_then(|note| match self.current.get(APPLIED) {
            _ if note.ends_with(GIVEN_BACK) || self.current.get(RESCUED_AT).is_some() => Some(note.to_owned()),
            Some(_) => Some(format!("{}{GIVEN_BACK}", note.strip_suffix('"')?)),
            // It was written ahead of an edit that was never made.
            None => None,
        });
        self.original.set(NOTE, note);
    }

    /// A run on trial uses up no retry, and does not bring down a request that follows the job's use.
    fn make_up_for_the_trial(&mut self) {
        let current = self.current;
        if self.original.number("JobMaxRetries").is_some() && applied(current, "JobMaxRetries").is_some() {
            let with_trial = amount_of("JobMaxRetries", current, 0).unwrap_or(0);
            self.original.set("JobMaxRetries", Some(with_trial.to_string()));
        }
        let own = self.original.get("RequestMemory").filter(|_| self.original.number("RequestMemory").is_none());
        if let (Some(own), Some(floor_mb)) = (own, current.amount(OWN_MEMORY)) {
            self.original.set("RequestMemory", Some(format!("max({{{own}, {floor_mb}}})")));
        }
    }

    /// What has happened to the job that puts it beyond any advice.
    pub fn objection(&self) -> Option<Note> {
        let was_rescued = RESCUED.iter().any(|mark| self.current.get(mark.name).is_some());
        self.is_user_edited().then_some(Note::UserEdited).or(was_rescued.then_some(Note::Rescued))
    }

    /// The job's own request for memory as the schedd had rounded it up, if it had.
    pub fn rounded_memory_mb(&self) -> Option<u32> {
        let own_mb = self.original.amount("RequestMemory")?;
        let is_edited = applied(&self.as_set, "RequestMemory").is_some();
        self.current.amount(if is_edited { OWN_MEMORY } else { "RequestMemory" }).filter(|mb| *mb > own_mb)
    }

    /// Gives a climbing job its own memory back, unless it has outgrown a rung at least as large.
    pub fn drop_unproven_rung(&mut self) {
        let saved_name = original_name("RequestMemory");
        let (own_mb, rung_mb) = (self.as_set.amount(&saved_name), self.as_set.amount("RequestMemory"));
        let ladder = ["RequestMemory", RETRY_BODY].into_iter().filter_map(|name| applied(&self.as_set, name));
        let mut outgrown_mb = ladder.flat_map(numbers_in).chain(self.as_set.amount(trial::KILLED_AT));
        if self.is_climbing && own_mb.is_some() && !outgrown_mb.any(|mb| (own_mb..rung_mb).contains(&Some(mb))) {
            self.original.set("RequestMemory", self.as_set.get(&saved_name).map(str::to_owned));
        }
    }

    /// Takes a job that has climbed past `largest_mb` down to that, or to its own request if that is
    /// more. Returns whether it had.
    pub fn cap_rung(&mut self, largest_mb: u32) -> bool {
        let own_mb = self.as_set.amount(&original_name("RequestMemory")).unwrap_or(0);
        let ceiling_mb = largest_mb.max(own_mb);
        let is_beyond = self.is_climbing && self.as_set.amount("RequestMemory").is_some_and(|mb| mb > ceiling_mb);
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
        let wanted = self.with(values);
        let is_first_edit = self.current.get(APPLIED).is_none();
        let is_inert = |name: &str| {
            let is_read_only_by_our_text =
                name.starts_with(ORIGINAL) || AMOUNTS.contains(&name) || trial::EXPRESSIONS.contains(&name);
            REMARKS.contains(&name) || (is_first_edit && is_read_only_by_our_text)
        };
        let change = |name: String| {
            // The edit is guarded by what the schedd shows.
            let (from, to) = (self.current.get(&name), wanted.get(&name));
            let is_saved = is_first_edit && from.is_some() && wanted.get(&original_name(&name)) == from;
            Change {
                from: from.map(str::to_owned),
                to: to.map(str::to_owned),
                is_inert: is_inert(&name),
                is_bookkeeping: name.starts_with("JobSizer") || trial::EXPRESSIONS.contains(&name.as_str()),
                saved_as: is_saved.then(|| original_name(&name)),
                shown: self.shown(&name, &wanted, values),
                name,
            }
        };
        let is_changed = |name: &String| !self.as_set.has_same(&wanted, name);
        written(self.times).filter(is_changed).map(change).collect()
    }

    fn with(&self, values: &[Assignment]) -> Ad {
        let (mut wanted, mut applied) = (self.original.clone(), Vec::new());
        // A job that may climb has its request saved, even if it starts with that.
        let may_climb = values.iter().any(|value| value.name == RETRY);
        for Assignment { name, text, .. } in values {
            let (name, original) = (name.as_str(), self.original.get(name));
            let is_changed = original != text.as_deref() || (may_climb && name == "RequestMemory");
            if let Some(text) = text.as_ref().filter(|_| is_changed && tuned(self.times).any(|tuned| tuned == name)) {
                let absent = (!RERUN.contains(&name) && name != ESTIMATE).then_some(ABSENT);
                wanted.set(&original_name(name), original.or(absent).map(str::to_owned));
                applied.push(applied_entry(name, text));
            }
            wanted.set(name, text.clone());
        }
        wanted.set(APPLIED, (!applied.is_empty()).then(|| quote(&applied.join(" "))));
        wanted
    }

    /// What an expression of ours came to for the run that it was written for.
    fn first_amount(&self, name: &str) -> Option<String> {
        applied(&self.as_set, name)?;
        let unstarted = Supposed::over(self.current).with(ON_TRIAL, Value::Bool(true));
        let unstarted = unstarted.with("LastVacateTime", Value::Undefined).with_numbers([("NumJobStarts", 0)]);
        amount_of(name, &unstarted, 0).map(|amount| amount.to_string())
    }

    /// A change of a request, with the amounts that our expressions stand for.
    fn shown(&self, name: &str, wanted: &Ad, values: &[Assignment]) -> Option<String> {
        let amount_name =
            AMOUNTS.into_iter().zip([ESTIMATE, "RequestMemory", "RequestDisk"]).find(|pair| pair.0 == name);
        // Where our expression stays and only its amount changes, that is the change of the request.
        let name = match amount_name {
            Some((_, request)) if self.as_set.has_same(wanted, request) && wanted.get(name).is_some() => request,
            _ => name,
        };
        if !requests(self.times).chain([ADVICE, MEMORY_LIMIT]).any(|request| request == name) {
            return None;
        }
        let from = self.first_amount(name).or(self.current.get(name).map(str::to_owned));
        let new_amount = values.iter().find(|value| value.name == name).and_then(|value| value.amount.as_deref());
        let to = new_amount.or(wanted.get(name));
        Some(format!("{name}: {} -> {}", from.as_deref().unwrap_or("undefined"), to.unwrap_or("undefined")))
    }
}

fn without_rounding(current: &Ad, times: &[TimeRequest]) -> Ad {
    let mut as_set = current.clone();
    for name in requests(times) {
        let unrounded_name = unrounded_name(name);
        // The schedd only rounds up, and leaves the unrounded value behind when it stops rounding.
        let amounts = current.number(&unrounded_name).zip(current.number(name));
        if amounts.is_some_and(|(unrounded, rounded)| unrounded < rounded)
            && current.get(name) != applied(current, name)
        {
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
    if ad.get(CLIMBED_TO).is_some() && ad.get(APPLIED).is_some() {
        return ad.get("RequestMemory") == ad.get(CLIMBED_TO)
            || ad.refers_to("RequestMemory", &original_name("RequestMemory"));
    }
    // In a record of version 1 or 2, the rungs stand in the body of the job's retry.
    let (Some(body), Some(request_mb)) = (applied(ad, RETRY_BODY), ad.amount("RequestMemory")) else { return false };
    let is_on_first_rung = applied(ad, "RequestMemory") == ad.get("RequestMemory");
    ad.count("NumJobStarts") > 0 && !is_on_first_rung && numbers_in(body).any(|mb| mb == request_mb)
}
