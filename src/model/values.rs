//! Compact values that a record may lack. Each is read as an `Option`.

use std::fmt;
use std::num::{NonZeroU16, NonZeroU32};

use bytemuck::{Pod, Zeroable};
use xxhash_rust::xxh3::xxh3_64;

/// A positive, finite measurement or none at all, in four bytes. A missing one sorts first.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Pod, Zeroable)]
#[repr(transparent)]
pub struct Measure(Option<NonZeroU32>);

impl Measure {
    pub const MISSING: Self = Self(None);

    /// Anything that is not positive and finite is missing.
    pub fn new(value: f64) -> Self {
        let value = value as f32;
        // Positive floats order as their bits do.
        if value > 0.0 && value.is_finite() { Self(NonZeroU32::new(value.to_bits())) } else { Self::MISSING }
    }

    #[inline]
    pub fn get(self) -> Option<f64> {
        self.0.map(|bits| f32::from_bits(bits.get()).into())
    }
}

impl From<Option<f64>> for Measure {
    fn from(value: Option<f64>) -> Self {
        value.map_or(Self::MISSING, Self::new)
    }
}

impl fmt::Debug for Measure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.get().fmt(f)
    }
}

/// A positive whole number or none at all, in two bytes. A missing one sorts first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Pod, Zeroable)]
#[repr(transparent)]
pub struct Count(Option<NonZeroU16>);

impl Count {
    /// Zero is missing.
    pub fn new(count: u16) -> Self {
        Self(NonZeroU16::new(count))
    }

    pub fn rounded_up(value: Option<f64>) -> Self {
        value.map_or(Self(None), |value| Self::new(value.ceil() as u16))
    }

    pub fn get(self) -> Option<u16> {
        self.0.map(NonZeroU16::get)
    }
}

/// Stands for a name, such as a site's, where only equality matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NameHash(pub NonZeroU32);

impl NameHash {
    pub fn of(name: &str) -> Self {
        Self(NonZeroU32::MIN | xxh3_64(name.as_bytes()) as u32)
    }

    /// Sites are compared without regard to case. An empty name is no site.
    pub fn of_site(site: &str) -> Option<Self> {
        (!site.is_empty()).then(|| Self::of(&site.to_ascii_lowercase()))
    }
}
