//! Walks a tree to its value, within limits of depth and work.

mod calls;
mod operand;

use std::collections::BTreeMap;
use std::sync::Arc;

use self::operand::Operand;
use super::logic::{Truth, Truths};
use super::operators::UnaryOperator;
use super::places::{Meaning, Place};
use super::tree::{Name, Node, Step};
use super::{Context, Expression, Lookup, Value};

/// Counts through attributes too. It leaves room on a 2 MiB stack to parse the deepest text at the deepest point.
const MAX_DEPTH: usize = 200;
/// A step is a node of a tree, a member of a list, or a few bytes of a string.
const MAX_STEPS: usize = 100_000;
const BYTES_PER_STEP: usize = 16;

/// Where an expression is being evaluated.
///
/// The two differ because HTCondor evaluates the members of a list where a function reads them, and the first argument
/// of `countMatches` inside each ad.
#[derive(Clone, Copy)]
struct Position<'p> {
    /// Where the search for a name starts.
    reading_in: &'p Place,
    /// The ad around any nested ad that the expression spells out.
    written_in: &'p Place,
}

impl<'p> Position<'p> {
    fn of(place: &'p Place) -> Self {
        Self { reading_in: place, written_in: place }
    }
}

pub struct Evaluator<'a> {
    context: &'a Context<'a>,
    depth: usize,
    num_steps_left: usize,
    /// The attributes whose evaluation has begun and not ended.
    open_attributes: Vec<(Place, Name)>,
}

impl<'a> Evaluator<'a> {
    pub fn new(context: &'a Context<'a>) -> Self {
        Self { context, depth: 0, num_steps_left: MAX_STEPS, open_attributes: Vec::new() }
    }

    pub fn value_of(mut self, expression: &Expression) -> Value {
        self.value(expression, Position::of(&Place::My))
    }

    pub fn truths_of(mut self, expression: &Expression) -> Truths {
        self.operand(expression, Position::of(&Place::My)).truths()
    }

    /// Returns whether that many steps were left.
    fn spend(&mut self, num_steps: usize) -> bool {
        let is_affordable = num_steps <= self.num_steps_left;
        self.num_steps_left = self.num_steps_left.saturating_sub(num_steps);
        is_affordable
    }

    /// Every recursion passes through here. Past a limit, `work` is not done and there is no result.
    fn within_limits<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> Option<T> {
        if self.depth >= MAX_DEPTH || !self.spend(1) {
            return None;
        }
        self.depth += 1;
        let result = work(self);
        self.depth -= 1;
        Some(result)
    }

    fn operand(&mut self, expression: &Expression, at: Position) -> Operand {
        self.within_limits(|evaluator| evaluator.node(expression.node(), at)).unwrap_or(Operand::UNKNOWN)
    }

    fn value(&mut self, expression: &Expression, at: Position) -> Value {
        let operand = self.operand(expression, at);
        self.finish(operand)
    }

    fn node(&mut self, node: &Node, at: Position) -> Operand {
        match node {
            Node::Literal(value) if self.spend(num_members(value)) => Operand::literal(value, at.written_in),
            Node::Literal(_) => Operand::UNKNOWN,
            Node::Attribute(name) => self.follow(name, at.reading_in.unscoped(name, self.context)),
            Node::Parentheses(inner) => self.operand(inner, at),
            Node::Unary(UnaryOperator::Not, inner) => Operand::logical(self.operand(inner, at).truths().not()),
            Node::Unary(operator, inner) => Operand::Value(operator.apply(&self.value(inner, at))),
            Node::Chain(first, steps) => self.chain(first, steps, at),
            Node::Conditional(parts) => self.conditional(parts, at),
            Node::Call(name, arguments) => self.call(name, arguments, at),
            Node::List(members) => Operand::List(members.clone(), at.written_in.clone()),
            Node::Record(bindings) => Operand::Ad(Place::nested(bindings.clone(), at.written_in)),
            Node::Ambiguous(readings) => self.common_to(readings, at),
        }
    }

    fn common_to(&mut self, [one, other]: &[Expression; 2], at: Position) -> Operand {
        match (self.operand(one, at), self.operand(other, at)) {
            (Operand::Value(one), Operand::Value(other)) if one == other => Operand::Value(one),
            (one, other) => Operand::Undecided([one.truths(), other.truths()].into_iter().collect()),
        }
    }

    fn follow(&mut self, name: &Name, meaning: Meaning) -> Operand {
        let (expression, place) = match meaning {
            Meaning::Absent => return Operand::UNDEFINED,
            Meaning::Unknown => return Operand::UNKNOWN,
            Meaning::Ad(place) => return Operand::Ad(place),
            Meaning::Attribute(expression, place) => (expression, place),
        };
        // On a cycle, some releases of HTCondor give undefined and others fail the whole evaluation.
        if self.open_attributes.iter().any(|(open_in, open)| open == name && open_in.is_same_ad(&place)) {
            return Operand::UNKNOWN;
        }
        self.open_attributes.push((place.clone(), name.clone()));
        let operand = self.operand(&expression, Position::of(&place));
        self.open_attributes.pop();
        operand
    }

    fn conditional(&mut self, [condition, if_true, if_false]: &[Expression; 3], at: Position) -> Operand {
        let truths = self.operand(condition, at).truths();
        let mut result_if = |truth| match truth {
            Truth::True => self.operand(if_true, at),
            Truth::False => self.operand(if_false, at),
            Truth::Undefined => Operand::UNDEFINED,
            Truth::Error => Operand::ERROR,
        };
        if let Some(truth) = truths.certain() {
            return result_if(truth);
        }
        let mut possible = Vec::new();
        for truth in truths.iter() {
            possible.push(result_if(truth).truths());
        }
        Operand::Undecided(possible.into_iter().collect())
    }

    fn chain(&mut self, first: &Expression, steps: &[Step], at: Position) -> Operand {
        if !self.spend(steps.len()) {
            return Operand::UNKNOWN;
        }
        let mut left = self.operand(first, at);
        for step in steps {
            left = self.step(left, step, at);
        }
        left
    }

    fn step(&mut self, left: Operand, step: &Step, at: Position) -> Operand {
        match step {
            Step::And(right) => Operand::logical(left.truths().and(|| self.operand(right, at).truths())),
            Step::Or(right) => Operand::logical(left.truths().or(|| self.operand(right, at).truths())),
            _ if left.is_unknown() => Operand::UNKNOWN,
            Step::Binary(operator, right) => {
                let (left, right) = (self.finish(left), self.value(right, at));
                let is_affordable = self.spend(num_bytes(&left).min(num_bytes(&right)) / BYTES_PER_STEP);
                if is_affordable { Operand::Value(operator.apply(&left, &right)) } else { Operand::UNKNOWN }
            }
            Step::IfUndefined(right) if matches!(left, Operand::Value(Value::Undefined)) => self.operand(right, at),
            Step::IfUndefined(_) => left,
            Step::Subscript(index) => {
                let index = self.value(index, at);
                self.subscript(left, &index, at)
            }
            Step::Select(name) => self.select(left, name),
        }
    }

    fn select(&mut self, left: Operand, name: &Name) -> Operand {
        match left {
            Operand::Ad(place) => self.follow(name, place.selected(name, self.context)),
            Operand::Value(Value::Undefined) => Operand::UNDEFINED,
            // HTCondor selects from each member of a list, under scoping rules that we do not model.
            Operand::List(..) | Operand::Value(Value::List(_)) => Operand::UNKNOWN,
            _ => Operand::ERROR,
        }
    }

    fn subscript(&mut self, left: Operand, index: &Value, at: Position) -> Operand {
        match (left, index) {
            (_, Value::Unknown) => Operand::UNKNOWN,
            (Operand::Value(Value::Error), _) | (_, Value::Error) => Operand::ERROR,
            (Operand::Value(Value::Undefined), _) | (_, Value::Undefined) => Operand::UNDEFINED,
            // HTCondor keeps only the low 32 bits of an index.
            (_, Value::Integer(index)) if i32::try_from(*index).is_err() => Operand::UNKNOWN,
            (Operand::Value(Value::List(members)), Value::Integer(index)) => {
                member_at(&members, *index).map_or(Operand::ERROR, |member| Operand::literal(member, at.written_in))
            }
            (Operand::List(members, place), Value::Integer(index)) => {
                member_at(&members, *index).map_or(Operand::ERROR, |member| self.operand(member, Position::of(&place)))
            }
            (Operand::Ad(place), Value::String(name)) if self.spend(name.len() / BYTES_PER_STEP) => {
                let name = Name::from(name.to_ascii_lowercase());
                match place.own(&name, self.context) {
                    Lookup::Absent => Operand::UNDEFINED,
                    Lookup::Unknown => Operand::UNKNOWN,
                    Lookup::Found(expression) => self.follow(&name, Meaning::Attribute(expression, place)),
                }
            }
            (Operand::Ad(_), Value::String(_)) => Operand::UNKNOWN,
            _ => Operand::ERROR,
        }
    }

    /// Evaluates whatever a list or a nested ad still holds unevaluated.
    fn finish(&mut self, operand: Operand) -> Value {
        match operand {
            Operand::Value(value) => value,
            Operand::Undecided(_) => Value::Unknown,
            Operand::List(members, place) => self.finish_list(&members, Position::of(&place)),
            Operand::Ad(place) => self.within_limits(|evaluator| evaluator.finish_ad(&place)).unwrap_or(Value::Unknown),
        }
    }

    fn finish_list(&mut self, members: &[Expression], at: Position) -> Value {
        if !self.spend(members.len()) {
            return Value::Unknown;
        }
        let values = self.within_limits(|evaluator| {
            let mut values = Vec::with_capacity(members.len());
            for member in members {
                values.push(evaluator.value(member, at));
            }
            values
        });
        values.map_or(Value::Unknown, |values| Value::List(values.into()))
    }

    fn finish_ad(&mut self, place: &Place) -> Value {
        // The attributes of `MY` and `TARGET` cannot be listed.
        let Place::Nested(ad) = place else { return Value::Unknown };
        if !self.spend(ad.bindings.keys().map(|name| 1 + name.len() / BYTES_PER_STEP).sum()) {
            return Value::Unknown;
        }
        let mut values = BTreeMap::new();
        for (name, expression) in ad.bindings.iter() {
            let operand = self.follow(name, Meaning::Attribute(expression.clone(), place.clone()));
            values.insert(name.to_string(), self.finish(operand));
        }
        Value::Record(Arc::new(values))
    }
}

fn member_at<T>(members: &[T], index: i64) -> Option<&T> {
    members.get(usize::try_from(index).ok()?)
}

fn num_members(value: &Value) -> usize {
    match value {
        Value::List(members) => members.len(),
        Value::Record(attributes) => attributes.len(),
        _ => 0,
    }
}

/// Of a string, or of the strings in a list.
fn num_bytes(value: &Value) -> usize {
    match value {
        Value::String(text) => text.len(),
        Value::List(members) => members.iter().filter_map(Value::as_str).map(str::len).sum(),
        _ => 0,
    }
}
