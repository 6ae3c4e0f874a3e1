//! The topics, and the settings with which they are created.

use std::time::Duration;

use super::settings::KafkaSetup;

const DAY: Duration = Duration::from_secs(86_400);

/// The partition counts of the topics whose keys must stay where they are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    pub observations: i32,
    pub updates: i32,
    pub controls: i32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Input,
    Observations,
    Updates,
    Controls,
    Rejects,
}

pub fn all(setup: &KafkaSetup) -> Vec<(&str, Purpose)> {
    let topics = &setup.topics;
    let inputs = topics.named_inputs().map(|name| (name, Purpose::Input));
    let own = [
        (&topics.observations, Purpose::Observations),
        (&topics.updates, Purpose::Updates),
        (&topics.controls, Purpose::Controls),
        (&topics.rejects, Purpose::Rejects),
    ];
    inputs.chain(own.map(|(name, purpose)| (name.as_str(), purpose))).collect()
}

pub fn partitions_to_create(setup: &KafkaSetup, purpose: Purpose) -> i32 {
    if matches!(purpose, Purpose::Controls | Purpose::Rejects) { 1 } else { setup.topics.partitions.into() }
}

pub fn settings_to_create(setup: &KafkaSetup, purpose: Purpose) -> Vec<(&'static str, String)> {
    let compacted = |policy: &str| {
        // The active segment is never compacted, so it must not stay active for long.
        vec![("cleanup.policy", policy.into()), ("segment.ms", "21600000".into()), ("retention.bytes", "-1".into())]
    };
    match purpose {
        Purpose::Input | Purpose::Rejects => vec![("cleanup.policy", "delete".into())],
        Purpose::Updates | Purpose::Controls => compacted("compact"),
        Purpose::Observations => {
            let retention = setup.least_retention + 4 * DAY;
            // A reader that misses a tombstone here loses nothing, so tombstones need not stay for long.
            let times =
                vec![("retention.ms", retention.as_millis().to_string()), ("delete.retention.ms", "600000".into())];
            [compacted("compact,delete"), times].concat()
        }
    }
}
