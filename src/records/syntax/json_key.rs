//! What the name of a JSON field means to the two JSON readers.

use crate::records::attr::{Names, Slot};

pub enum Key {
    Wanted(Slot),
    /// MONIT's `data` or OpenSearch's `_source`, whose fields count as the record's own.
    Envelope,
    Unwanted,
}

impl Key {
    #[inline(always)]
    pub fn of(name: &[u8], names: &Names) -> Self {
        match names.find(name) {
            Some(slot) => Self::Wanted(slot),
            None if name == b"data" || name == b"_source" => Self::Envelope,
            None => Self::Unwanted,
        }
    }
}
