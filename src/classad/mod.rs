//! Parses and evaluates HTCondor's ClassAd expressions. It does no I/O and reads no clock.
//!
//! An answer is either the one that HTCondor gives or [`Value::Unknown`], never a guess. Where releases of HTCondor
//! disagree, as they do on an attribute that refers to itself, the answer is unknown too.
//!
//! Text becomes a tree in `tokens` and `parser`. `evaluator` walks the tree: it finds names with `places`, and computes
//! with `logic`, `operators` and `functions`. `references` lists the names in a tree without evaluating it.

mod context;
mod evaluator;
mod expression;
mod functions;
mod logic;
mod operators;
mod parser;
mod places;
mod references;
#[cfg(test)]
mod tests;
mod tokens;
mod tree;
mod value;

pub use self::context::{Attributes, Context, Lookup};
pub use self::expression::Expression;
pub use self::parser::ParseError;
pub use self::references::{References, Scope};
pub use self::tokens::Syntax;
pub use self::value::Value;
