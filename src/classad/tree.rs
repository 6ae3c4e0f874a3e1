//! The parsed form of an expression.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::operators::{BinaryOperator, UnaryOperator};
use super::{Expression, Value};

/// An attribute's or a function's name, in lower case.
pub type Name = Arc<str>;

/// The attributes of a nested ad.
pub type Bindings = Arc<BTreeMap<Name, Expression>>;

#[derive(Debug, PartialEq)]
pub enum Node {
    Literal(Value),
    Attribute(Name),
    /// Kept only around an attribute, because `unparse` and `countMatches` tell `(x)` from `x`.
    Parentheses(Expression),
    Unary(UnaryOperator, Expression),
    /// A first operand, and at least one step to apply to it from left to right. `a * b + c.d` is `a`, times `b`, plus
    /// `c.d`. So a long run of operators makes the tree wide and not deep.
    Chain(Expression, Vec<Step>),
    /// The condition, the value if it is true, and the value if it is false.
    Conditional([Expression; 3]),
    Call(Name, Vec<Expression>),
    List(Arc<[Expression]>),
    Record(Bindings),
    /// The two readings of a text that releases of HTCondor parse differently. It is only ever the root.
    Ambiguous([Expression; 2]),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    /// `&& x`
    And(Expression),
    /// `|| x`
    Or(Expression),
    Binary(BinaryOperator, Expression),
    /// `?: x`
    IfUndefined(Expression),
    /// `[x]`
    Subscript(Expression),
    /// `.x`
    Select(Name),
}

impl Node {
    /// Whether it is `x` or ends in `.x`.
    pub fn names_an_attribute(&self) -> bool {
        match self {
            Self::Attribute(_) => true,
            Self::Chain(_, steps) => matches!(steps.last(), Some(Step::Select(_))),
            _ => false,
        }
    }
}

impl Step {
    pub fn operand(&self) -> Option<&Expression> {
        match self {
            Self::And(operand)
            | Self::Or(operand)
            | Self::Binary(_, operand)
            | Self::IfUndefined(operand)
            | Self::Subscript(operand) => Some(operand),
            Self::Select(_) => None,
        }
    }
}
