//! Functions of lists.

use super::super::operators::{Arithmetic, BinaryOperator, Comparison};
use super::Value;
use super::conversions::to_real;

/// A string's size is in bytes.
pub fn size(value: &Value) -> Value {
    match value {
        Value::String(text) => Value::Integer(text.len() as i64),
        Value::List(members) => Value::Integer(members.len() as i64),
        Value::Record(attributes) => Value::Integer(attributes.len() as i64),
        Value::Undefined => Value::Undefined,
        _ => Value::Error,
    }
}

/// Calls `function` with the members of the one argument, leaving out those that are undefined.
pub fn of_numbers(arguments: &[Value], function: fn(Vec<Value>) -> Value) -> Value {
    let members = match arguments {
        [Value::List(members)] => members,
        [Value::Undefined] => return Value::Undefined,
        _ => return Value::Error,
    };
    let mut numbers = Vec::new();
    for member in members.iter() {
        match member {
            Value::Bool(_) | Value::Integer(_) | Value::Real(_) => numbers.push(member.clone()),
            Value::Undefined => {}
            Value::Unknown => return Value::Unknown,
            _ => return Value::Error,
        }
    }
    function(numbers)
}

pub fn sum(numbers: Vec<Value>) -> Value {
    let add = BinaryOperator::Arithmetic(Arithmetic::Add);
    numbers.into_iter().reduce(|total, number| add.apply(&total, &number)).unwrap_or(Value::Integer(0))
}

pub fn average(numbers: Vec<Value>) -> Value {
    if numbers.is_empty() {
        return Value::Integer(0);
    }
    let count = Value::Real(numbers.len() as f64);
    BinaryOperator::Arithmetic(Arithmetic::Divide).apply(&sum(numbers), &count)
}

/// Each comparison brings both numbers to one type, so the largest of 1.5 and 2 is the real 2.0.
pub fn extreme(numbers: Vec<Value>, beats: Comparison) -> Value {
    let better = |best: Value, number: Value| {
        let has_real = matches!(best, Value::Real(_)) || matches!(number, Value::Real(_));
        let is_better = BinaryOperator::Comparison(beats).apply(&number, &best) == Value::Bool(true);
        let winner = if is_better { number } else { best };
        if has_real { to_real(&winner) } else { winner.with_bool_as_integer() }
    };
    numbers.into_iter().reduce(better).unwrap_or(Value::Undefined)
}

pub fn member(arguments: &[Value], equals: BinaryOperator) -> Value {
    let is_strict = equals != BinaryOperator::Is;
    let (item, members) = match arguments {
        [_, Value::Undefined] => return Value::Undefined,
        [Value::Undefined, _] if is_strict => return Value::Undefined,
        [Value::Error, _] if is_strict => return Value::Error,
        [Value::List(_) | Value::Record(_), _] => return Value::Error,
        [item, Value::List(members)] => (item, members),
        _ => return Value::Error,
    };
    let mut results = members.iter().map(|member| equals.apply(member, item));
    results.find(|result| matches!(result, Value::Bool(true) | Value::Unknown)).unwrap_or(Value::Bool(false))
}
