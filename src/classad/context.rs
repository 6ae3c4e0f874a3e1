//! What an expression is evaluated against.

use super::Expression;

/// An ad: a job's or a slot's attributes.
pub trait Attributes {
    fn lookup(&self, lower_case_name: &str) -> Lookup;
}

#[derive(Clone, Debug, PartialEq)]
pub enum Lookup {
    /// The ad has no such attribute.
    Absent,
    /// The caller cannot say whether the ad has the attribute, or what it holds.
    Unknown,
    Found(Expression),
}

#[derive(Clone, Copy)]
pub struct Context<'a> {
    /// The ad that the expression belongs to.
    pub my: &'a dyn Attributes,
    /// The other ad of a match. Without it, `TARGET.x` is undefined.
    pub target: Option<&'a dyn Attributes>,
    /// The value of `time()`, and of `CurrentTime` in an ad that has none. Without it, both are unknown.
    pub now_s: Option<i64>,
}
