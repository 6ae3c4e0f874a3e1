//! What became of the records that a command read.

use std::collections::BTreeMap;
use std::fmt;
use std::hash::BuildHasher;

use super::{Origin, Sink};
use crate::model::sample::Stage;
use crate::model::words::counted;
use crate::records::reason::{Fault, Rejection, Unused};
use crate::records::{Observation, Reading};

/// Brokers and producers take a million bytes by default, with what they add themselves.
const MAX_MESSAGE_BYTES: usize = 900_000;

#[derive(Debug, Default)]
pub struct Summary {
    num_read: u64,
    num_used: u64,
    /// By kind and reason: how many, and where and why the first was.
    left_out: BTreeMap<(Fate, &'static str), (u64, String)>,
    last_rejection: String,
    seen: foldhash::HashSet<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "lowercase")]
enum Fate {
    Repeated,
    Skipped,
    Rejected,
    #[strum(serialize = "used without one value")]
    Dropped,
}

impl Summary {
    pub fn count(&mut self, origin: Origin, reading: &Reading, is_repeat: bool) {
        self.num_read += 1;
        match &reading.result {
            Ok(_) if is_repeat => self.note(Fate::Repeated, "same_job", origin, ""),
            Ok(observation) => {
                self.num_used += 1;
                for dropped in &observation.dropped {
                    self.note(Fate::Dropped, dropped.into(), origin, "the value is absent, unreadable or impossible");
                }
            }
            Err(Unused::Skipped(skip)) => self.note(Fate::Skipped, skip.into(), origin, ""),
            Err(Unused::Rejected(rejection)) => {
                self.last_rejection = format!("{}: {}", origin.path.display(), rejection.detail);
                self.note(Fate::Rejected, rejection.fault.into(), origin, &rejection.detail)
            }
        }
    }

    /// A sink for [`project`](super::project). It sends whatever parses, because the service may
    /// be configured to read more than this command is.
    pub fn forward(&mut self, mut send: impl FnMut(&str) -> anyhow::Result<()>) -> impl Sink<(Reading, String)> {
        move |origin: Origin, parsed: Result<(Reading, String), Rejection>| {
            let parsed = parsed.and_then(|(reading, json)| match json.len() {
                ..=MAX_MESSAGE_BYTES => Ok((reading, json)),
                _ => Err(Rejection::new(
                    Fault::TooLarge,
                    format!("what sizing reads of it is over {MAX_MESSAGE_BYTES} bytes, too much for Kafka"),
                )),
            });
            let (reading, json) =
                parsed.map_or_else(|rejection| (rejection.into(), None), |(reading, json)| (reading, Some(json)));
            let is_repeat = reading.result.as_ref().is_ok_and(|observation| self.has_seen(observation));
            self.count(origin, &reading, is_repeat);
            json.map_or(Ok(()), |json| send(&json))
        }
    }

    /// Forgets everything now and then, so that memory stays bounded and far repeats go uncounted.
    fn has_seen(&mut self, observation: &Observation) -> bool {
        const MAX_REMEMBERED: usize = 900_000;
        if self.seen.len() == MAX_REMEMBERED {
            self.seen.clear();
        }
        let sample = &observation.sample;
        !self.seen.insert(self.seen.hasher().hash_one((&observation.key, sample.job, sample.stage == Stage::Running)))
    }

    /// Where it was, and why.
    pub fn last_rejection(&self) -> &str {
        &self.last_rejection
    }

    pub fn num_used(&self) -> u64 {
        self.num_used
    }

    pub fn num_rejected(&self) -> u64 {
        self.total(Fate::Rejected)
    }

    /// Prints the summary, and fails if it shows that nothing was usable.
    pub fn finish(&self) -> anyhow::Result<()> {
        eprintln!("{self}");
        let commonest = self.left_out.iter().max_by_key(|(_, (count, _))| count);
        let cause =
            commonest.map_or("the input holds none".into(), |((_, reason), (_, first))| format!("{reason} at {first}"));
        anyhow::ensure!(self.num_used > 0, "no record was usable: {cause}");
        Ok(())
    }

    fn total(&self, wanted: Fate) -> u64 {
        self.left_out.iter().filter(|((kind, _), _)| *kind == wanted).map(|(_, (count, _))| count).sum()
    }

    fn note(&mut self, kind: Fate, reason: &'static str, origin: Origin, detail: &str) {
        let first = || {
            format!("{}:{}{}{detail}", origin.path.display(), origin.line, if detail.is_empty() { "" } else { ": " })
        };
        self.left_out.entry((kind, reason)).or_insert_with(|| (0, first())).0 += 1;
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} read: {} used", counted(self.num_read, "record"), self.num_used)?;
        for kind in [Fate::Repeated, Fate::Skipped, Fate::Rejected] {
            write!(f, ", {} {kind}", self.total(kind))?;
        }
        for ((kind, reason), (count, first)) in &self.left_out {
            write!(f, "\n  {count} {kind} ({reason}), first at {first}")?;
        }
        Ok(())
    }
}
