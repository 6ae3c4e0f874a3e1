//! What an expression evaluates to.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::logic::Truths;

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    /// We cannot tell what HTCondor would answer. It could be any of the others.
    Unknown,
    Undefined,
    Error,
    Bool(bool),
    Integer(i64),
    Real(f64),
    String(Arc<str>),
    /// Some members may be unknown while the others are known.
    List(Arc<[Value]>),
    /// A nested ad, by the lower-case names of its attributes.
    Record(Arc<BTreeMap<String, Value>>),
}

impl Value {
    /// Of an integer or a real.
    pub fn as_number(&self) -> Option<f64> {
        match *self {
            Self::Integer(integer) => Some(integer as f64),
            Self::Real(real) => Some(real),
            _ => None,
        }
    }

    pub fn as_str(&self) -> Option<&str> {
        match self {
            Self::String(text) => Some(text),
            _ => None,
        }
    }

    /// As a policy or a requirement reads it: only `true` and numbers other than zero are true. `None` if unknown.
    pub fn is_true(&self) -> Option<bool> {
        Truths::of(self).is_true()
    }

    pub(super) fn string(text: &str) -> Self {
        Self::String(text.into())
    }

    /// HTCondor's strings are bytes. Ours are UTF-8, so other bytes make an unknown value.
    pub(super) fn from_bytes(bytes: &[u8]) -> Self {
        str::from_utf8(bytes).map_or(Self::Unknown, Self::string)
    }

    /// Arithmetic and comparisons read `true` as 1 and `false` as 0.
    pub(super) fn with_bool_as_integer(&self) -> Self {
        match *self {
            Self::Bool(truth) => Self::Integer(truth.into()),
            _ => self.clone(),
        }
    }
}
