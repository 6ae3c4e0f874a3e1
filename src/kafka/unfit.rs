//! Faults of the topics that waiting will not cure.

/// The message holds the remedy.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unfit(pub String);

impl Unfit {
    pub fn observation_partitions_changed(topic: &str, old: i32, new: i32) -> Self {
        Self(format!(
            "topic {topic} has {new} partitions and was written with {old}, which would split tasks between sizers. \
             Name a new topic in topics.observations, and fill it with: jobsizer repartition --from {topic}"
        ))
    }

    pub fn update_partitions_changed(topic: &str, old: i32, new: i32) -> Self {
        Self(format!(
            "topic {topic} has {new} partitions and was written with {old}, so agents could read a task's advice out of order. \
             Delete the topic, or name a new one in topics.updates: the sizers fill it again"
        ))
    }
}
