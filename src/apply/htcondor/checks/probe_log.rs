//! What the pool did to the probe's job, from the job's event log.

use std::fmt;

use super::probe::{EXIT_SWAPPED, EXIT_UNHINDERED};
use crate::records::sources::stop_cause::StopCause;
use crate::records::syntax::event_log::{heading, number_after};

const EXECUTING: u16 = 1;
const EVICTED: u16 = 4;
const TERMINATED: u16 = 5;
const ABORTED: u16 = 9;
const HELD: u16 = 12;
const RELEASED: u16 = 13;

#[derive(Clone, Debug, PartialEq, Eq)]
enum Event {
    Started,
    /// `code` is `None` after a signal. Unless it `is_last`, the job went back to the queue.
    Exited {
        code: Option<i64>,
        is_last: bool,
    },
    Evicted {
        is_for_memory: bool,
    },
    Held {
        reason: String,
    },
    Released,
    Removed {
        reason: String,
    },
}

pub struct Story(Vec<Event>);

impl Story {
    pub fn of(log: &str) -> Self {
        let whole_events = log.split_inclusive("\n...\n").filter(|text| text.ends_with("\n...\n"));
        let mut events = Vec::new();
        for event in whole_events.filter_map(Event::of) {
            // A hold or a removal is logged after the eviction that it brings about.
            if matches!(event, Event::Held { .. } | Event::Removed { .. }) {
                events.pop_if(|last| matches!(last, Event::Evicted { .. }));
            }
            events.push(event);
        }
        Self(events)
    }

    pub fn has_ended(&self) -> bool {
        matches!(self.0.last(), Some(Event::Exited { is_last: true, .. } | Event::Removed { .. }))
    }

    pub fn has_ended_well(&self) -> bool {
        self.0.last() == Some(&Event::Exited { code: Some(0), is_last: true })
    }

    pub fn was_stopped_at_limit(&self) -> bool {
        self.0.iter().any(|event| matches!(event, Event::Evicted { is_for_memory: true } | Event::Held { .. }))
    }
}

impl Event {
    fn of(text: &str) -> Option<Self> {
        let number = |words| text.lines().find_map(|line| number_after(line, words));
        let reason = || text.lines().nth(1).unwrap_or_default().trim().trim_end_matches('.').to_owned();
        let exited = |is_last| Self::Exited { code: number("(return value "), is_last };
        Some(match heading(text.lines().next()?)?.code {
            EXECUTING => Self::Started,
            EVICTED if text.contains("terminated and was requeued") => exited(false),
            EVICTED => {
                let cause = StopCause::of(number("Code ").unwrap_or(0), number("Subcode ").unwrap_or(0), "");
                Self::Evicted { is_for_memory: cause == StopCause::Memory }
            }
            TERMINATED => exited(true),
            ABORTED => Self::Removed { reason: reason() },
            HELD => Self::Held { reason: reason() },
            RELEASED => Self::Released,
            _ => return None,
        })
    }

    /// `before` is the event that came before it.
    fn in_words(&self, before: Option<&Self>) -> Option<String> {
        Some(match self {
            Self::Started => match before? {
                Self::Evicted { is_for_memory: true } => "climbed to its own request".into(),
                _ => "was rerun as submitted".into(),
            },
            Self::Exited { code: Some(0), .. } if before.is_none() => "took a slot that was large enough".into(),
            Self::Exited { code: Some(0), .. } => "ended well".into(),
            Self::Exited { code: Some(EXIT_UNHINDERED), .. } => {
                "found the limit not enforced, and failed on purpose".into()
            }
            Self::Exited { code: Some(EXIT_SWAPPED), .. } => "swapped at the limit, and failed on purpose".into(),
            Self::Exited { code: Some(code), .. } => format!("failed with exit code {code}"),
            Self::Exited { code: None, .. } => "was killed by a signal".into(),
            Self::Evicted { is_for_memory: true } => "was killed at the limit".into(),
            Self::Evicted { is_for_memory: false } => "was evicted".into(),
            Self::Held { reason } => format!("was held ({reason})"),
            Self::Released => "was released".into(),
            Self::Removed { reason } => format!("was removed ({reason})"),
        })
    }
}

impl fmt::Display for Story {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let events = self.0.strip_prefix(&[Event::Started]).unwrap_or(&self.0);
        let befores = [None].into_iter().chain(events.iter().map(Some));
        let steps: Vec<String> =
            events.iter().zip(befores).filter_map(|(event, before)| event.in_words(before)).collect();
        match (self.0.is_empty(), steps.is_empty()) {
            (true, _) => f.write_str("never started"),
            (false, true) => f.write_str("started"),
            (false, false) => f.write_str(&steps.join("; ")),
        }
    }
}
