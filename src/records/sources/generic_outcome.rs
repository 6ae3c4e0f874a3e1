//! How the job of a generic record ended: from `ok`, from a word, or from an exit code.

use std::collections::BTreeMap;

use super::ending::Ending;
use crate::records::attr::Attr::{self, *};
use crate::records::attr::{Names, Slot};
use crate::records::mapping::Mapping;
use crate::records::reason::{Fault, Rejection};
use crate::records::record::{Record, is_blank};

const TRUTHS: [Attr; 3] = [ok, GenericSuccess, GenericSucceeded];
const WORDS: [Attr; 6] = [Status, GenericState, GenericJobStatus, GenericJobState, GenericOutcome, GenericResult];
/// In each, 0 or false is a success.
const CODES: [Attr; 8] = [
    exit_code,
    ExitCode,
    GenericExitStatus,
    GenericExit,
    GenericReturnCode,
    GenericReturncode,
    GenericRc,
    GenericFailed,
];

pub const REMEDY: &str = "map it in [records.attributes] as ok, status or exit_code, and give other words in \
                          [records.outcomes]; if it is no outcome, set records.attributes.status = \"\"";

/// Where to look.
#[derive(Clone, Debug)]
pub struct OutcomeFields {
    truths: Vec<Slot>,
    words: Vec<Slot>,
    codes: Vec<Slot>,
    sites_words: BTreeMap<String, Ending>,
    /// These fields are all that the record says about its outcome.
    has_usual_names: bool,
}

impl OutcomeFields {
    /// Those that the site maps and, with `has_usual_names`, the usual ones in place of any that it does not.
    pub fn new(
        mapping: &Mapping,
        names: &Names,
        sites_words: &BTreeMap<String, Ending>,
        has_usual_names: bool,
    ) -> Self {
        let slots = |usual: &[Attr]| match mapping.source(usual[0]) {
            Some(source) => vec![source.slot],
            None => {
                let is_free = |slot: &Slot| has_usual_names && !mapping.slots().any(|mapped| mapped == *slot);
                usual.iter().map(|attr| Slot::from(*attr)).filter(is_free).collect()
            }
        };
        let (mut truths, mut codes): (Vec<Slot>, _) = (slots(&TRUTHS), slots(&CODES));
        // Read as a truth, an exit code would be the wrong way round.
        codes.extend(truths.extract_if(.., |slot| is_name_of_code(names.of(*slot))));
        let sites_words = sites_words.iter().map(|(word, ending)| (word.to_lowercase(), *ending)).collect();
        Self { truths, words: slots(&WORDS), codes, sites_words, has_usual_names }
    }

    pub fn has(&self, slot: Slot) -> bool {
        self.truths.iter().chain(&self.words).chain(&self.codes).any(|known| *known == slot)
    }

    /// `None` if the record does not say. `ok` settles whether the job succeeded; the others then only name a cause.
    pub fn ending(&self, record: &Record, names: &Names) -> Result<Option<Ending>, Rejection> {
        let (by_word, by_code) = (self.by_word(record, names), self.by_code(record, names));
        if let Some(by_truth) = self.by_truth(record)? {
            let is_cause = |ending: &Ending| by_truth == Ending::Failed && *ending != Ending::Succeeded;
            return Ok(Some(by_word.ok().flatten().filter(is_cause).unwrap_or(by_truth)));
        }
        Ok(match (by_word?, by_code?) {
            (None | Some(Ending::Succeeded), Some(by_code)) => Some(by_code),
            (Some(Ending::Failed), Some(cause)) if cause != Ending::Succeeded => Some(cause),
            (Some(by_word), _) => Some(by_word),
            // A job that was killed often has no exit code, so an empty cell is no success.
            (None, None) => {
                let mut slots = self.words.iter().chain(&self.codes).filter(|slot| **slot != GenericFailed.into());
                (self.has_usual_names && slots.any(|slot| record.has(*slot))).then_some(Ending::Failed)
            }
        })
    }

    fn by_truth(&self, record: &Record) -> Result<Option<Ending>, Rejection> {
        let Some(slot) = self.truths.iter().find(|slot| record.has(**slot)) else { return Ok(None) };
        match record.truth(*slot) {
            Ok(truth) => Ok(truth.map(succeeded_if)),
            Err(()) => match record.text(*slot).and_then(|text| self.of_word(&text)) {
                Some(ending) => Ok(Some(ending)),
                // It may be a column of exit codes, and then each 0 has been read as a failure.
                None if *slot != ok.into() => Err(not_understood("the field that is read as ok", record, *slot)),
                None => Err(Rejection::of_field(Fault::BadField, "ok", "is not 1, 0, true or false")),
            },
        }
    }

    /// The first field must be understood. A later one, such as `result` beside `status`, may be something else.
    fn by_word(&self, record: &Record, names: &Names) -> Result<Option<Ending>, Rejection> {
        let mut found = None;
        for slot in self.words.iter().filter(|slot| has_value(record, **slot)) {
            match record.text(*slot).and_then(|text| self.of_word(&text)) {
                Some(ending) if matches!(found, None | Some(Ending::Succeeded)) => found = Some(ending),
                None if found.is_none() => return Err(not_understood(names.of(*slot), record, *slot)),
                _ => {}
            }
        }
        Ok(found)
    }

    fn by_code(&self, record: &Record, names: &Names) -> Result<Option<Ending>, Rejection> {
        let mut found = None;
        for slot in self.codes.iter().filter(|slot| has_value(record, **slot)) {
            let text = record.text(*slot).unwrap_or_default();
            // Slurm writes the code and the signal: `0:9`.
            let numbers: Option<Vec<f64>> = text.split(':').map(|part| part.trim().parse().ok()).collect();
            let ending = match (numbers, record.truth(*slot)) {
                _ if let Some(ending) = self.sites_words.get(text.trim()) => *ending,
                (Some(numbers), _) => succeeded_if(numbers.iter().all(|number| *number == 0.0)),
                (None, Ok(Some(has_failed))) => succeeded_if(!has_failed),
                (None, _) => self.of_word(&text).ok_or_else(|| not_understood(names.of(*slot), record, *slot))?,
            };
            if matches!(found, None | Some(Ending::Succeeded)) {
                found = Some(ending);
            }
        }
        Ok(found)
    }

    fn of_word(&self, text: &str) -> Option<Ending> {
        self.sites_words.get(&text.trim().to_lowercase()).copied().or_else(|| Ending::of_word(text))
    }
}

fn succeeded_if(has_succeeded: bool) -> Ending {
    if has_succeeded { Ending::Succeeded } else { Ending::Failed }
}

fn has_value(record: &Record, slot: Slot) -> bool {
    record.has(slot) && record.truth(slot) != Ok(None) && !record.text(slot).is_some_and(|text| is_blank(text.trim()))
}

fn is_name_of_code(name: &str) -> bool {
    let name = name.to_ascii_lowercase().replace(['_', '-', ' '], "");
    let is_negated = ["noerr", "nofail", "ok", "success"].iter().any(|part| name.contains(part));
    name == "rc"
        || (!is_negated
            && ["exit", "return", "retcode", "retval", "fail", "err"].iter().any(|part| name.contains(part)))
}

fn not_understood(name: &str, record: &Record, slot: Slot) -> Rejection {
    // Anything longer is free text, which may be personal.
    const MAX_WORD_BYTES: usize = 24;
    let word = record.text(slot).filter(|word| word.len() <= MAX_WORD_BYTES).map(|word| format!(" ({word:?})"));
    let detail =
        format!("{name} looks like an outcome, but its value{} is not understood: {REMEDY}", word.unwrap_or_default());
    Rejection { fault: Fault::Ambiguous, field: Some("status"), detail }
}
