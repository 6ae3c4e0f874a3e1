//! What the name of a JSON field means to the two JSON readers.

use crate::records::attr::{Names, Slot};

#[derive(Clone, Copy)]
pub enum Key {
    /// The number of a [`Slot`], kept small for the fast lane's table.
    Wanted(u16),
    /// MONIT's `data` or OpenSearch's `_source`, whose fields count as the record's own.
    Envelope,
    Unwanted,
}

impl Key {
    #[inline(always)]
    pub fn of(name: &[u8], names: &Names) -> Self {
        match names.find(name) {
            Some(Slot(slot)) => Self::Wanted(slot as u16),
            None if name == b"data" || name == b"_source" => Self::Envelope,
            None => Self::Unwanted,
        }
    }
}
