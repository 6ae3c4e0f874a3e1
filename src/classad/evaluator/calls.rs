//! Calls of functions, and those functions that need more than the values of their arguments.

use super::super::functions::{self, Cost};
use super::super::places::{Meaning, Place, current_time};
use super::super::tree::{Node, Step};
use super::super::{Expression, Lookup, Syntax, Value};
use super::{BYTES_PER_STEP, Evaluator, Operand, Position, num_bytes, num_members};

/// For compiling a regular expression. Matching costs one more for each byte.
const STEPS_PER_PATTERN: usize = 100;

impl Evaluator<'_> {
    pub(super) fn call(&mut self, name: &str, arguments: &[Expression], at: Position) -> Operand {
        match (name, arguments) {
            ("time", []) => Operand::Value(current_time(self.context)),
            ("debug", [argument]) => self.operand(argument, at),
            ("eval", [argument]) => self.eval(argument, at),
            ("unparse", [argument]) => Operand::Value(self.unparse(argument, at)),
            ("countmatches", [condition, ads]) => Operand::Value(count_true(self.in_each_ad(condition, ads, at))),
            ("evalineachcontext", [expression, ads]) => Operand::Value(self.in_each_ad(expression, ads, at)),
            // The parser has made a conditional of each `ifThenElse` with three arguments.
            ("time" | "debug" | "eval" | "unparse" | "countmatches" | "evalineachcontext" | "ifthenelse", _) => {
                Operand::ERROR
            }
            _ => Operand::Value(self.call_on_values(name, arguments, at)),
        }
    }

    fn call_on_values(&mut self, name: &str, arguments: &[Expression], at: Position) -> Value {
        let Some((function, cost)) = functions::named(name) else { return Value::Unknown };
        let mut values = Vec::new();
        for argument in arguments {
            match self.argument(argument, at) {
                Value::Unknown => return Value::Unknown,
                value => values.push(value),
            }
        }
        let num_bytes_read: usize = values.iter().map(num_bytes).sum();
        let num_steps = match cost {
            Cost::Plain => num_bytes_read / BYTES_PER_STEP,
            Cost::Pattern => num_bytes_read + STEPS_PER_PATTERN,
        };
        if !self.spend(num_steps) {
            return Value::Unknown;
        }
        let result = function(&values);
        if self.spend(num_members(&result) + num_bytes(&result) / BYTES_PER_STEP) { result } else { Value::Unknown }
    }

    /// The members of a list are evaluated where the function is called, even if the list is the other ad's.
    fn argument(&mut self, argument: &Expression, at: Position) -> Value {
        match self.operand(argument, at) {
            Operand::List(members, place) => self.finish_list(&members, Position { written_in: &place, ..at }),
            operand => self.finish(operand),
        }
    }

    fn eval(&mut self, argument: &Expression, at: Position) -> Operand {
        let text = match functions::to_string(&self.value(argument, at)) {
            Value::String(text) if self.spend(text.len()) => text,
            Value::Undefined | Value::Error => return Operand::ERROR,
            _ => return Operand::UNKNOWN,
        };
        // HTCondor reads some text that we refuse, such as `a ? b : c` with anything after it.
        let Ok(expression) = Expression::parse(&text, Syntax::New) else { return Operand::UNKNOWN };
        self.operand(&expression, Position::of(at.reading_in))
    }

    /// Known only for an attribute that is absent, a boolean, an integer, or a string that needs no escapes.
    fn unparse(&self, argument: &Expression, at: Position) -> Value {
        let name = match argument.node() {
            Node::Attribute(name) => name,
            node if node.names_an_attribute() => return Value::Unknown,
            _ => return Value::Error,
        };
        let is_plain = |byte| matches!(byte, b' '..=b'~') && !matches!(byte, b'"' | b'\\');
        match at.reading_in.own(name, self.context) {
            Lookup::Absent => Value::string(""),
            Lookup::Unknown => Value::Unknown,
            Lookup::Found(expression) => match expression.as_literal() {
                Some(value @ (Value::Bool(_) | Value::Integer(_))) => functions::to_string(value),
                Some(Value::String(text)) if text.len() < 1024 && text.bytes().all(is_plain) => {
                    Value::string(&format!("\"{text}\""))
                }
                _ => Value::Unknown,
            },
        }
    }

    /// The list of the values that `expression` has inside each of `ads`.
    fn in_each_ad(&mut self, expression: &Expression, ads: &Expression, at: Position) -> Value {
        let Some(expression) = self.definition_of(expression, at) else {
            // HTCondor then goes on in whichever ad its search ended in, even after the call. So we stop here.
            self.num_steps_left = 0;
            return Value::Unknown;
        };
        let (ads, ads_written_in) = match self.operand(ads, at) {
            Operand::List(members, place) => (members, place),
            Operand::Value(Value::List(members)) => {
                (members.iter().cloned().map(Expression::literal).collect(), at.written_in.clone())
            }
            Operand::Value(Value::Undefined) => return Value::Undefined,
            operand if operand.is_unknown() => return Value::Unknown,
            _ => return Value::Error,
        };
        if !self.spend(ads.len()) {
            return Value::Unknown;
        }
        let mut values = Vec::new();
        for ad in ads.iter() {
            values.push(match self.operand(ad, Position { written_in: &ads_written_in, ..at }) {
                Operand::Ad(place @ Place::Nested(_)) => {
                    let inside = Position { reading_in: &place.seeing_other_side(), ..at };
                    match self.operand(&expression, inside) {
                        // HTCondor may have freed a list or an ad by the time it is read.
                        Operand::Value(value) if !matches!(value, Value::List(_)) => value,
                        _ => Value::Unknown,
                    }
                }
                Operand::Value(Value::Undefined) => Value::Undefined,
                Operand::Value(Value::Unknown) | Operand::Undecided(_) | Operand::Ad(_) => Value::Unknown,
                Operand::Value(_) | Operand::List(..) => Value::Error,
            });
        }
        if values.contains(&Value::Unknown) { Value::Unknown } else { Value::List(values.into()) }
    }

    /// What the attribute holds, if `expression` names one; otherwise the expression itself.
    /// `None` if the search for the attribute may leave the present ad.
    fn definition_of(&mut self, expression: &Expression, at: Position) -> Option<Expression> {
        let meaning = match expression.node() {
            Node::Attribute(name) => at.reading_in.unscoped(name, self.context),
            Node::Chain(first, steps) if let [before @ .., Step::Select(name)] = steps.as_slice() => {
                match self.chain(first, before, at) {
                    Operand::Ad(place) if place.is_same_ad(at.reading_in) => place.selected(name, self.context),
                    _ => return None,
                }
            }
            _ => return Some(expression.clone()),
        };
        let is_only_ad = matches!(at.reading_in, Place::My) && self.context.target.is_none();
        match meaning {
            Meaning::Attribute(definition, place) if place.is_same_ad(at.reading_in) => Some(definition),
            Meaning::Absent if is_only_ad => Some(expression.clone()),
            _ => None,
        }
    }
}

fn count_true(values: Value) -> Value {
    match values {
        Value::Undefined => Value::Integer(0),
        Value::List(members) => {
            Value::Integer(members.iter().filter(|member| member.is_true() == Some(true)).count() as i64)
        }
        other => other,
    }
}
