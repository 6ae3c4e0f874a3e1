//! The Prometheus metrics of reading records and of sizing, whatever carries the records.
//! No label holds a task or a user.

mod account;
mod feed;
pub mod fleet;
mod gpus;
mod records;
mod sizing;

use strum::IntoEnumIterator;

pub use self::feed::FeedMetrics;
pub use self::records::RecordMetrics;
pub use self::sizing::SizingMetrics;

fn label_values<E: IntoEnumIterator + Into<&'static str>>() -> Vec<&'static str> {
    E::iter().map(Into::into).collect()
}
