//! A value in the middle of an evaluation.

use std::sync::Arc;

use super::super::logic::{Truth, Truths};
use super::super::places::Place;
use super::super::{Expression, Value};

#[derive(Clone)]
pub enum Operand {
    /// Never a record: that is an `Ad`.
    Value(Value),
    /// An unknown value that can only read in these ways.
    Undecided(Truths),
    /// Members that are not yet evaluated, and the ad in which they are written.
    List(Arc<[Expression]>, Place),
    Ad(Place),
}

impl Operand {
    pub const UNKNOWN: Self = Self::Value(Value::Unknown);
    pub const UNDEFINED: Self = Self::Value(Value::Undefined);
    pub const ERROR: Self = Self::Value(Value::Error);

    /// A constant that is written in `place`.
    pub fn literal(value: &Value, place: &Place) -> Self {
        let literal = |value: &Value| Expression::literal(value.clone());
        match value {
            Value::Record(attributes) => {
                let bindings = attributes.iter().map(|(name, value)| (name.as_str().into(), literal(value)));
                Self::Ad(Place::nested(Arc::new(bindings.collect()), place))
            }
            Value::List(members) if members.iter().any(|member| matches!(member, Value::Record(_))) => {
                Self::List(members.iter().map(literal).collect(), place.clone())
            }
            _ => Self::Value(value.clone()),
        }
    }

    /// The result of `&&`, `||` or `!`.
    pub fn logical(truths: Truths) -> Self {
        match truths.certain() {
            Some(Truth::True) => Self::Value(Value::Bool(true)),
            Some(Truth::False) => Self::Value(Value::Bool(false)),
            Some(Truth::Undefined) => Self::UNDEFINED,
            Some(Truth::Error) => Self::ERROR,
            None => Self::Undecided(truths),
        }
    }

    pub fn truths(&self) -> Truths {
        match self {
            Self::Value(value) => Truths::of(value),
            Self::Undecided(truths) => *truths,
            Self::List(..) | Self::Ad(_) => Truths::only(Truth::Error),
        }
    }

    pub fn is_unknown(&self) -> bool {
        matches!(self, Self::Value(Value::Unknown) | Self::Undecided(_))
    }
}
