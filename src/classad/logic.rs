//! HTCondor's logic of true, false, undefined and error, carried on over values that we do not know.

use super::Value;

/// How `&&`, `||`, `!` and `?` read a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Truth {
    True,
    False,
    Undefined,
    /// An error, or a string, a list or an ad.
    Error,
}

impl Truth {
    fn not(self) -> Self {
        match self {
            Self::True => Self::False,
            Self::False => Self::True,
            other => other,
        }
    }

    fn and(self, right: Self) -> Self {
        match (self, right) {
            (Self::False | Self::Error, _) | (Self::Undefined, Self::True) => self,
            _ => right,
        }
    }
}

/// The ways in which a value may read: one if the value is known, and up to four if not.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Truths(u8);

impl Truths {
    pub const ANY: Self = Self(0b1111);

    pub fn only(truth: Truth) -> Self {
        Self(1 << truth as u8)
    }

    pub fn of(value: &Value) -> Self {
        let of_bool = |is_true| Self::only(if is_true { Truth::True } else { Truth::False });
        match *value {
            Value::Unknown => Self::ANY,
            Value::Undefined => Self::only(Truth::Undefined),
            Value::Bool(truth) => of_bool(truth),
            Value::Integer(integer) => of_bool(integer != 0),
            Value::Real(real) => of_bool(real != 0.0),
            Value::Error | Value::String(_) | Value::List(_) | Value::Record(_) => Self::only(Truth::Error),
        }
    }

    pub fn iter(self) -> impl Iterator<Item = Truth> {
        let all = [Truth::True, Truth::False, Truth::Undefined, Truth::Error];
        all.into_iter().filter(move |truth| self.contains(*truth))
    }

    pub fn contains(self, truth: Truth) -> bool {
        self.0 & Self::only(truth).0 != 0
    }

    /// The one way in which it reads, if there is only one.
    pub fn certain(self) -> Option<Truth> {
        self.iter().find(|truth| self == Self::only(*truth))
    }

    pub fn is_true(self) -> Option<bool> {
        if self.contains(Truth::True) { self.certain().map(|_| true) } else { Some(false) }
    }

    pub fn not(self) -> Self {
        self.iter().map(|truth| Self::only(truth.not())).collect()
    }

    /// `right` is not called if the left side settles the result.
    pub fn and(self, right: impl FnOnce() -> Self) -> Self {
        if !self.contains(Truth::True) && !self.contains(Truth::Undefined) {
            return self;
        }
        let right = right();
        self.iter().flat_map(|left| right.iter().map(move |right| Self::only(left.and(right)))).collect()
    }

    pub fn or(self, right: impl FnOnce() -> Self) -> Self {
        self.not().and(|| right().not()).not()
    }
}

/// The union.
impl FromIterator<Truths> for Truths {
    fn from_iter<I: IntoIterator<Item = Truths>>(sets: I) -> Self {
        Self(sets.into_iter().fold(0, |bits, set| bits | set.0))
    }
}
