//! The record that the agent keeps on each job, from which any agent can undo any other's edits.
//!
//! For an edited attribute `A`, `JobSizerOriginalA` holds the text that it had, and an entry in
//! `JobSizerApplied` the text that it was given. `A` differing from the latter is a user's edit.
//! Each attribute of an edit costs the schedd a scan of its queue, so the record has few.

use super::ad::{Ad, Assignment, is_portable, quote, words};

pub const APPLIED: &str = "JobSizerApplied";
pub const REVISION: &str = "JobSizerRevision";
pub const EXPIRES: &str = "JobSizerExpires";
pub const ADVICE: &str = "JobSizerAdvice";
pub const MEMORY_LIMIT: &str = "JobSizerMemoryLimit";
pub const USER_EDITED: &str = "JobSizerUserEdited";
pub const ESTIMATE: &str = "EstimatedWallTimeMins";
pub const RETRY: &str = "TransformOnEvict";
pub const RETRY_BODY: &str = "TransformBody_RequestMemory";
/// Saved for an attribute that the job did not have. A bare `undefined` means that nothing is saved.
pub const ABSENT: &str = "\"undefined\"";
const ORIGINAL: &str = "JobSizerOriginal";

/// Every attribute of the user's that the agent may write.
const TUNED: [&str; 13] = [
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

pub fn attributes() -> impl Iterator<Item = String> {
    let tuned = TUNED.into_iter().flat_map(|name| [name.to_owned(), original_name(name)]);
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

    /// Whether it only keeps the record of the other changes.
    pub fn is_bookkeeping(&self) -> bool {
        self.name.starts_with(ORIGINAL) || [APPLIED, REVISION, EXPIRES].contains(&self.name.as_str())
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
            let saved_name = original_name(name);
            let (saved, applied) = (current.get(&saved_name), applied(current, name));
            if saved.is_none() && applied.is_none() {
                continue;
            }
            let saved = saved.filter(|saved| *saved != ABSENT).map(str::to_owned);
            if is_climbing && name == "RequestMemory" {
                // The job has shown that it needs more than the rung before.
                if current.number(name) <= current.number(&saved_name) {
                    original.set(name, saved);
                }
            } else if applied.is_none() || current.get(name).map(squeezed).as_deref() == applied {
                original.set(name, saved);
            } else {
                original.set(USER_EDITED, Some(quote(name)));
            }
            original.set(&saved_name, None);
        }
        MARKS.iter().for_each(|name| original.set(name, None));
        Self { current, original, is_climbing }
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
            if TUNED.contains(&name) && original != Some(value) {
                let absent = (!USUALLY_ABSENT.contains(&name)).then_some(ABSENT);
                wanted.set(&original_name(name), original.or(absent).map(str::to_owned));
                applied.push(applied_entry(name, value));
            }
            wanted.set(name, Some(value.clone()));
        }
        wanted.set(APPLIED, (!applied.is_empty()).then(|| quote(&applied.join(" "))));
        let change = |name: String| {
            let (from, to) = (self.current.get(&name), wanted.get(&name));
            let is_same = from == to || from.map(squeezed) == to.map(squeezed);
            (!is_same).then(|| Change { from: from.map(str::to_owned), to: to.map(str::to_owned), name })
        };
        attributes().filter_map(change).collect()
    }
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
