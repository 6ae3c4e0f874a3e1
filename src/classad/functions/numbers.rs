//! Rounding and powers. An undefined argument is an error in all of them.

use super::Value;
use super::conversions::{to_real, truncated};

/// `quantize` takes a real step this small for no step.
const NEGLIGIBLE_STEP: f64 = 1e-8;

/// The number, or else the result of the function that needed it.
fn real_of(value: &Value) -> Result<f64, Value> {
    match to_real(value) {
        Value::Real(real) => Ok(real),
        Value::Unknown => Err(Value::Unknown),
        _ => Err(Value::Error),
    }
}

pub fn rounded(value: &Value, round: fn(f64) -> f64) -> Value {
    match value {
        Value::Integer(_) => value.clone(),
        _ => real_of(value).map_or_else(|result| result, |real| truncated(round(real))),
    }
}

pub fn pow(arguments: &[Value]) -> Value {
    match arguments {
        // HTCondor adds a half and truncates, so `pow(-2, 3)` is -7.
        [Value::Integer(base), Value::Integer(exponent @ 0..)] => {
            truncated((*base as f64).powf(*exponent as f64) + 0.5)
        }
        [base, exponent] => match (real_of(base), real_of(exponent)) {
            (Ok(base), Ok(exponent)) => Value::Real(base.powf(exponent)),
            (Err(result), _) | (_, Err(result)) => result,
        },
        _ => Value::Error,
    }
}

/// Rounds up to a multiple of a step. Given a list, it takes the first member that is large enough, or else a multiple
/// of the last.
pub fn quantize(arguments: &[Value]) -> Value {
    let [amount, steps] = arguments else { return Value::Error };
    let result = match steps {
        Value::List(members) => first_that_holds(amount, members),
        step => next_multiple(amount, step),
    };
    result.unwrap_or_else(|early_result| early_result)
}

fn first_that_holds(amount: &Value, members: &[Value]) -> Result<Value, Value> {
    let real_amount = real_of(amount)?;
    for member in members {
        if real_of(member)? >= real_amount {
            return Ok(member.clone());
        }
    }
    members.last().map_or(Ok(amount.clone()), |last| next_multiple(amount, last))
}

fn next_multiple(amount: &Value, step: &Value) -> Result<Value, Value> {
    let (real_amount, real_step) = (real_of(amount)?, real_of(step)?);
    if real_step.abs() <= NEGLIGIBLE_STEP {
        return Ok(amount.clone());
    }
    let (&Value::Integer(amount), &Value::Integer(step)) = (amount, step) else {
        return Ok(Value::Real((real_amount / real_step).ceil() * real_step));
    };
    let multiple = || amount.checked_add(step)?.checked_sub(1)?.checked_div(step)?.checked_mul(step);
    Ok(multiple().map_or(Value::Unknown, Value::Integer))
}
