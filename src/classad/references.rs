//! The attributes that an expression names.

use std::collections::BTreeSet;

use super::places::SpecialName;
use super::tree::{Bindings, Node, Step};
use super::{Expression, Syntax, Value, functions};

/// How many `eval`s inside the text of another `eval` are looked into. Each may hold a tree of the greatest depth.
const MAX_EVAL_DEPTH: usize = 2;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct References {
    /// Each once, in the order of the text.
    pub attributes: Vec<Reference>,
    /// It names `CurrentTime`, or calls `time()` or the like.
    pub reads_clock: bool,
    /// False if it could read other attributes too, as `eval` of a computed string or `MY[name]` can.
    pub is_complete: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Reference {
    pub scope: Scope,
    /// In lower case.
    pub name: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Scope {
    Unscoped,
    My,
    Target,
}

impl References {
    pub(super) fn of(expression: &Expression) -> Self {
        let found = Self { attributes: Vec::new(), reads_clock: false, is_complete: true };
        let mut search = Search { found, seen: BTreeSet::new(), nested_ads: Vec::new(), eval_depth: 0 };
        search.visit(expression);
        search.found
    }
}

struct Search {
    found: References,
    seen: BTreeSet<Reference>,
    /// Those around the node that is being visited.
    nested_ads: Vec<Bindings>,
    eval_depth: usize,
}

impl Search {
    fn visit(&mut self, expression: &Expression) {
        match expression.node() {
            Node::Literal(_) => {}
            Node::Attribute(name) => self.add(Scope::Unscoped, name),
            Node::Parentheses(inner) | Node::Unary(_, inner) => self.visit(inner),
            Node::Chain(first, steps) => self.visit_chain(first, steps),
            Node::Conditional(parts) => self.visit_all(parts),
            Node::Ambiguous(readings) => self.visit_all(readings),
            Node::Call(name, arguments) => self.visit_call(name, arguments),
            Node::List(members) => self.visit_all(members.iter()),
            Node::Record(bindings) => {
                self.nested_ads.push(bindings.clone());
                self.visit_all(bindings.values());
                self.nested_ads.pop();
            }
        }
    }

    fn visit_all<'e>(&mut self, expressions: impl IntoIterator<Item = &'e Expression>) {
        for expression in expressions {
            self.visit(expression);
        }
    }

    fn visit_chain(&mut self, first: &Expression, steps: &[Step]) {
        let special = match first.node() {
            Node::Attribute(name) if !self.is_bound(name) => SpecialName::of(name),
            _ => None,
        };
        match (special, steps.first()) {
            (Some(SpecialName::My), Some(Step::Select(name))) => self.add(Scope::My, name),
            (Some(SpecialName::Target), Some(Step::Select(name))) => self.add(Scope::Target, name),
            _ => self.visit(first),
        }
        self.visit_all(steps.iter().filter_map(Step::operand));
    }

    fn visit_call(&mut self, name: &str, arguments: &[Expression]) {
        self.found.reads_clock |= functions::reads_clock(name, arguments.len());
        if let ("eval", [argument]) = (name, arguments) {
            self.visit_text_of(argument);
        }
        self.visit_all(arguments);
    }

    fn visit_text_of(&mut self, argument: &Expression) {
        if self.eval_depth < MAX_EVAL_DEPTH
            && let Some(Value::String(text)) = argument.as_literal()
            && let Ok(expression) = Expression::parse(text, Syntax::New)
        {
            self.eval_depth += 1;
            self.visit(&expression);
            self.eval_depth -= 1;
        } else {
            self.found.is_complete = false;
        }
    }

    fn is_bound(&self, name: &str) -> bool {
        self.nested_ads.iter().any(|bindings| bindings.contains_key(name))
    }

    fn add(&mut self, scope: Scope, name: &str) {
        if scope != Scope::Target && self.is_bound(name) {
            return;
        }
        match SpecialName::of(name) {
            Some(SpecialName::CurrentTime) => self.found.reads_clock = true,
            // A whole ad is at hand, and any of its attributes may be read.
            Some(_) => self.found.is_complete = false,
            None => {}
        }
        let reference = Reference { scope, name: name.to_owned() };
        if self.seen.insert(reference.clone()) {
            self.found.attributes.push(reference);
        }
    }
}
