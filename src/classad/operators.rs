//! The operators that need the value of every operand.
//!
//! What C++ leaves undefined, such as an integer that overflows, is unknown.

use std::cmp::Ordering;

use super::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnaryOperator {
    Not,
    Plus,
    Minus,
    Complement,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BinaryOperator {
    Is,
    Isnt,
    Comparison(Comparison),
    Arithmetic(Arithmetic),
    Bitwise(Bitwise),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bitwise {
    And,
    Or,
    Xor,
    ShiftLeft,
    ShiftRight,
    ShiftRightUnsigned,
}

impl UnaryOperator {
    pub fn apply(self, operand: &Value) -> Value {
        match (self, operand) {
            (_, Value::Unknown | Value::Undefined) | (Self::Plus, Value::Integer(_) | Value::Real(_)) => {
                operand.clone()
            }
            (Self::Not, Value::Bool(_) | Value::Integer(_) | Value::Real(_)) => {
                Value::Bool(operand.is_true() == Some(false))
            }
            (Self::Minus, Value::Integer(integer)) => integer.checked_neg().map_or(Value::Unknown, Value::Integer),
            (Self::Minus, Value::Real(real)) => Value::Real(-real),
            (Self::Complement, Value::Integer(integer)) => Value::Integer(!integer),
            _ => Value::Error,
        }
    }
}

impl BinaryOperator {
    pub fn apply(self, left: &Value, right: &Value) -> Value {
        match (self, left, right) {
            (_, Value::Unknown, _) | (_, _, Value::Unknown) => Value::Unknown,
            (Self::Is, ..) => identical(left, right),
            (Self::Isnt, ..) => UnaryOperator::Not.apply(&identical(left, right)),
            (_, Value::Error, _) | (_, _, Value::Error) => Value::Error,
            (_, Value::Undefined, _) | (_, _, Value::Undefined) => Value::Undefined,
            (Self::Comparison(operator), ..) => operator.apply(left, right),
            (Self::Arithmetic(operator), ..) => operator.apply(left, right),
            (Self::Bitwise(operator), Value::Integer(left), Value::Integer(right)) => operator.apply(*left, *right),
            (Self::Bitwise(_), ..) => Value::Error,
        }
    }
}

/// The same type and the same value. Case matters, and 1 is not 1.0.
fn identical(left: &Value, right: &Value) -> Value {
    match (left, right) {
        // HTCondor answers false or error, by how each of the two was made.
        (Value::List(_), Value::List(_)) | (Value::Record(_), Value::Record(_)) => Value::Unknown,
        _ => Value::Bool(left == right),
    }
}

pub fn compare_ignoring_case(left: &str, right: &str) -> Ordering {
    left.bytes().map(|byte| byte.to_ascii_lowercase()).cmp(right.bytes().map(|byte| byte.to_ascii_lowercase()))
}

/// Two operands in a common type.
enum Numbers {
    Integers(i64, i64),
    Reals(f64, f64),
}

impl Numbers {
    fn of(left: &Value, right: &Value) -> Option<Self> {
        match (left.with_bool_as_integer(), right.with_bool_as_integer()) {
            (Value::Integer(left), Value::Integer(right)) => Some(Self::Integers(left, right)),
            (left, right) => Some(Self::Reals(left.as_number()?, right.as_number()?)),
        }
    }
}

impl Comparison {
    fn apply(self, left: &Value, right: &Value) -> Value {
        if let (Value::String(left), Value::String(right)) = (left, right) {
            return Value::Bool(self.holds(compare_ignoring_case(left, right)));
        }
        let order = match Numbers::of(left, right) {
            Some(Numbers::Integers(left, right)) => Some(left.cmp(&right)),
            Some(Numbers::Reals(left, right)) => left.partial_cmp(&right),
            None => return Value::Error,
        };
        // NaN has no order, and differs from everything.
        Value::Bool(order.map_or(self == Self::NotEqual, |order| self.holds(order)))
    }

    fn holds(self, order: Ordering) -> bool {
        match self {
            Self::Equal => order.is_eq(),
            Self::NotEqual => order.is_ne(),
            Self::Less => order.is_lt(),
            Self::LessOrEqual => order.is_le(),
            Self::Greater => order.is_gt(),
            Self::GreaterOrEqual => order.is_ge(),
        }
    }
}

impl Arithmetic {
    fn apply(self, left: &Value, right: &Value) -> Value {
        match Numbers::of(left, right) {
            Some(Numbers::Integers(left, right)) => self.of_integers(left, right),
            Some(Numbers::Reals(left, right)) => self.of_reals(left, right),
            None => Value::Error,
        }
    }

    fn of_integers(self, left: i64, right: i64) -> Value {
        let result = match self {
            Self::Divide | Self::Remainder if right == 0 => return Value::Error,
            Self::Add => left.checked_add(right),
            Self::Subtract => left.checked_sub(right),
            Self::Multiply => left.checked_mul(right),
            Self::Divide => left.checked_div(right),
            Self::Remainder => left.checked_rem(right),
        };
        result.map_or(Value::Unknown, Value::Integer)
    }

    fn of_reals(self, left: f64, right: f64) -> Value {
        let result = match self {
            Self::Add => left + right,
            Self::Subtract => left - right,
            Self::Multiply => left * right,
            Self::Divide => left / right,
            Self::Remainder => return Value::Error,
        };
        // HTCondor lets NaN and negative infinity pass.
        if result == f64::INFINITY { Value::Error } else { Value::Real(result) }
    }
}

impl Bitwise {
    fn apply(self, left: i64, right: i64) -> Value {
        Value::Integer(match self {
            Self::And => left & right,
            Self::Or => left | right,
            Self::Xor => left ^ right,
            _ if !(0..64).contains(&right) => return Value::Unknown,
            Self::ShiftLeft => left << right,
            Self::ShiftRight => left >> right,
            // HTCondor shifts a negative number by one and then by the rest, which here would be -1.
            Self::ShiftRightUnsigned if left < 0 && right == 0 => return Value::Unknown,
            Self::ShiftRightUnsigned => (left.cast_unsigned() >> right).cast_signed(),
        })
    }
}
