//! The record that the agent keeps on each job, from which any agent can undo any other's edits.
//!
//! For an edited attribute `A`, `JobSizerOriginalA` holds the text that it had and
//! `JobSizerAppliedA` the text that it was given. `A` differing from the latter is a user's edit.

use super::ad::{Ad, is_portable, quote, words};

pub const REVISION: &str = "JobSizerRevision";
pub const EXPIRES: &str = "JobSizerExpires";
pub const ADVICE: &str = "JobSizerAdvice";
pub const MEMORY_LIMIT: &str = "JobSizerMemoryLimit";
pub const USER_EDITED: &str = "JobSizerUserEdited";
pub const RETRY_BODY: &str = "TransformBody_RequestMemory";
/// Saved for an attribute that the job did not have. A bare `undefined` means that nothing is saved.
pub const ABSENT: &str = "\"undefined\"";

/// Every attribute of the user's that the agent may write.
const TUNED: [&str; 13] = [
    "MaxWallTimeMins",
    "EstimatedWallTimeMins",
    "OriginalMaxWallTimeMins",
    "EstimatedSingleCoreMins",
    "RequestMemory",
    "OriginalMemory",
    "TransformOnEvict",
    RETRY_BODY,
    "RequestCpus",
    "MinCores",
    "MaxCores",
    "ExtraMemory",
    "WMCore_ResizeJob",
];
/// The agent's own attributes, which have no originals.
const MARKS: [&str; 4] = [REVISION, EXPIRES, ADVICE, MEMORY_LIMIT];

pub fn original_name(name: &str) -> String {
    format!("JobSizerOriginal{name}")
}

pub fn applied_name(name: &str) -> String {
    format!("JobSizerApplied{name}")
}

pub fn attributes() -> impl Iterator<Item = String> {
    let tuned = TUNED.into_iter().flat_map(|name| [name.to_owned(), original_name(name), applied_name(name)]);
    tuned.chain(MARKS.into_iter().chain([USER_EDITED]).map(str::to_owned))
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
}

pub struct Ledger<'a> {
    current: &'a Ad,
    /// The job as it would be had the agent never seen it.
    pub original: Ad,
    /// HTCondor has moved the job up the agent's ladder.
    pub is_climbing: bool,
}

impl<'a> Ledger<'a> {
    pub fn of(current: &'a Ad) -> Self {
        let is_climbing = is_climbing(current);
        let mut original = current.clone();
        for name in TUNED {
            let (saved_name, applied_name) = (original_name(name), applied_name(name));
            let Some(saved) = current.get(&saved_name) else { continue };
            if is_climbing && name == "RequestMemory" {
                // The job has shown that it needs more than the rung before.
                if current.number(name) <= current.number(&saved_name) {
                    original.set(name, Some(saved.to_owned()));
                }
            } else if current.get(&applied_name).is_none_or(|applied| current.get(name) == Some(applied)) {
                original.set(name, (saved != ABSENT).then(|| saved.to_owned()));
            } else {
                original.set(USER_EDITED, Some(quote(name)));
            }
            original.set(&saved_name, None);
            original.set(&applied_name, None);
        }
        MARKS.iter().for_each(|name| original.set(name, None));
        Self { current, original, is_climbing }
    }

    /// A user has overridden the agent, now or earlier.
    pub fn is_user_edited(&self) -> bool {
        self.original.get(USER_EDITED).is_some()
    }

    /// What makes the job its original plus `values`. With none, that is an undo.
    pub fn changes(&self, values: &[(&str, String)]) -> Vec<Change> {
        let mut wanted = self.original.clone();
        for (name, value) in values {
            let original = self.original.get(name);
            if TUNED.contains(name) && original != Some(value) {
                wanted.set(&original_name(name), Some(original.unwrap_or(ABSENT).to_owned()));
                wanted.set(&applied_name(name), Some(value.clone()));
            }
            wanted.set(name, Some(value.clone()));
        }
        let change = |name: String| {
            let (from, to) = (self.current.get(&name), wanted.get(&name));
            (!is_same(from, to)).then(|| Change { from: from.map(str::to_owned), to: to.map(str::to_owned), name })
        };
        attributes().filter_map(change).collect()
    }
}

/// The schedd spaces an expression in its own way.
fn is_same(one: Option<&str>, other: Option<&str>) -> bool {
    one == other || one.zip(other).is_some_and(|(one, other)| one.replace(' ', "") == other.replace(' ', ""))
}

fn is_climbing(ad: &Ad) -> bool {
    let (Some(body), Some(request)) = (ad.get(&applied_name(RETRY_BODY)), ad.get("RequestMemory")) else {
        return false;
    };
    let first_rung = ad.get(&applied_name("RequestMemory"));
    ad.number("NumJobStarts") > Some(0.0) && first_rung != Some(request) && words(body).any(|rung| rung == request)
}
