//! An expression, and what callers can ask of it.

use std::sync::Arc;

use super::evaluator::Evaluator;
use super::tree::{Node, Step};
use super::{Context, ParseError, References, Syntax, Value, parser};

/// Cheap to clone. Two are equal if they differ only in spacing, in the case of names, and the like.
#[derive(Clone, Debug, PartialEq)]
pub struct Expression(Arc<Node>);

impl Expression {
    pub fn parse(text: &str, syntax: Syntax) -> Result<Self, ParseError> {
        parser::parse(text, syntax)
    }

    pub fn literal(value: Value) -> Self {
        Self::new(Node::Literal(value))
    }

    /// The value of a constant as written, such as `-5`, `"text"` or `{256, 512}`. Not of `2 + 3`.
    pub fn as_literal(&self) -> Option<&Value> {
        match self.node() {
            Node::Literal(value) => Some(value),
            _ => None,
        }
    }

    /// Every attribute that the text names, without following them.
    ///
    /// `a.b` gives `a`. Names that a nested ad binds itself are left out. `eval("literal")` is looked into.
    pub fn references(&self) -> References {
        References::of(self)
    }

    pub fn evaluate(&self, context: &Context) -> Value {
        Evaluator::new(context).value_of(self)
    }

    /// Like `evaluate(context).is_true()`, but it has an answer more often.
    ///
    /// With an unknown `x`, the value of `x && false` is unknown, since it may be false or an error. It is never true.
    pub fn is_true(&self, context: &Context) -> Option<bool> {
        Evaluator::new(context).truths_of(self).is_true()
    }

    /// The operands of the outermost chain of `&&`, looking through parentheses; just itself if it is no such chain.
    pub fn conjuncts(&self) -> Vec<Expression> {
        if let Node::Ambiguous(readings) = self.node()
            && let [ones, others] = readings.each_ref().map(Self::conjuncts)
            && ones.len() == others.len()
        {
            return ones.into_iter().zip(others).map(|(one, other)| Self::either(one, other)).collect();
        }
        let Node::Chain(first, steps) = self.node() else { return vec![self.clone()] };
        let num_ands = steps.iter().rev().take_while(|step| matches!(step, Step::And(_))).count();
        if num_ands == 0 {
            return vec![self.clone()];
        }
        let (before_ands, ands) = steps.split_at(steps.len() - num_ands);
        let mut conjuncts = Self::chain(first.clone(), before_ands.to_vec()).conjuncts();
        conjuncts.extend(ands.iter().filter_map(Step::operand).flat_map(Self::conjuncts));
        conjuncts
    }

    pub(super) fn new(node: Node) -> Self {
        Self(Arc::new(node))
    }

    pub(super) fn chain(first: Self, steps: Vec<Step>) -> Self {
        match first.node() {
            _ if steps.is_empty() => first,
            Node::Chain(start, earlier) => Self::new(Node::Chain(start.clone(), [&earlier[..], &steps].concat())),
            _ => Self::new(Node::Chain(first, steps)),
        }
    }

    /// Of two readings of one text.
    pub(super) fn either(one: Self, other: Self) -> Self {
        if one == other { one } else { Self::new(Node::Ambiguous([one, other])) }
    }

    pub(super) fn node(&self) -> &Node {
        &self.0
    }
}
