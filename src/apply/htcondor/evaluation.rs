//! Evaluating expressions on ads of which only some attributes were fetched, and on ads as they might become.
//!
//! A whole job ad is too large to fetch for every job. So an attribute that was not fetched is unknown, and whoever
//! looked it up is on record: the next query asks for it.

use std::cell::RefCell;
use std::collections::BTreeSet;

use super::ad::Ad;
use crate::classad::{Attributes, Context, Expression, Lookup, Scope, Syntax, Value};

/// No real name is longer, and all the names of a query have to fit into one argument.
const MAX_NAME_BYTES: usize = 100;
/// A job whose expressions read more than this stays unknown, and takes no room from the others.
const MAX_NAMES_A_JOB: usize = 150;

/// The attributes that a query asked for. All names are in lower case.
#[derive(Debug, Default)]
pub struct Projection {
    /// `None` where the ads are whole.
    fetched: Option<BTreeSet<String>>,
    looked_up: RefCell<BTreeSet<String>>,
}

impl Projection {
    pub fn of(fetched: BTreeSet<String>) -> Self {
        Self { fetched: Some(fetched), looked_up: RefCell::default() }
    }

    pub fn view<'a>(&'a self, ad: &'a Ad) -> View<'a> {
        View { ad, projection: self }
    }

    pub fn has(&self, lower_case_name: &str) -> bool {
        self.fetched.as_ref().is_none_or(|fetched| fetched.contains(lower_case_name))
    }

    /// The names that were looked up since the last call, and that a query could ask for.
    pub fn take_looked_up(&self) -> BTreeSet<String> {
        let is_plain = |name: &String| {
            name.len() <= MAX_NAME_BYTES && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
        };
        let names: BTreeSet<String> = self.looked_up.take().into_iter().filter(is_plain).collect();
        if names.len() > MAX_NAMES_A_JOB { BTreeSet::new() } else { names }
    }
}

/// An ad, as far as it is known.
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub ad: &'a Ad,
    projection: &'a Projection,
}

impl Attributes for View<'_> {
    fn lookup(&self, name: &str) -> Lookup {
        // No ad has it: the evaluator answers with its clock.
        if name == "currenttime" {
            return Lookup::Absent;
        }
        if self.projection.fetched.is_some() && !self.projection.looked_up.borrow().contains(name) {
            self.projection.looked_up.borrow_mut().insert(name.to_owned());
        }
        match self.ad.lookup(name) {
            Lookup::Absent if !self.projection.has(name) => Lookup::Unknown,
            found => found,
        }
    }
}

/// An ad as it would be if some of its attributes were different.
pub struct Supposed<'a> {
    base: &'a dyn Attributes,
    /// Of two with one name, the later counts. Far more are set than are ever read, so a list is quicker than a map.
    values: Vec<(&'a str, Value)>,
}

impl<'a> Supposed<'a> {
    pub fn over(base: &'a dyn Attributes) -> Self {
        Self { base, values: Vec::new() }
    }

    pub fn with(mut self, name: &'a str, value: Value) -> Self {
        self.values.push((name, value));
        self
    }

    pub fn with_numbers(self, numbers: impl IntoIterator<Item = (&'static str, i64)>) -> Self {
        numbers.into_iter().fold(self, |ad, (name, number)| ad.with(name, Value::Integer(number)))
    }

    /// The attributes that are different.
    pub fn names(&self) -> Vec<&str> {
        self.values.iter().map(|(name, _)| *name).collect()
    }
}

impl Attributes for Supposed<'_> {
    fn lookup(&self, name: &str) -> Lookup {
        match self.values.iter().rfind(|(own_name, _)| own_name.eq_ignore_ascii_case(name)) {
            Some((_, value)) => as_attribute(value.clone()),
            None => self.base.lookup(name),
        }
    }
}

/// The attributes that some expressions read, directly or through other attributes. All names are in lower case.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Reads {
    names: BTreeSet<String>,
    /// Some part could not be followed, and may read anything.
    is_incomplete: bool,
}

impl Reads {
    /// Names are followed through `ad`, unless they are written as the other ad's.
    pub fn of(expressions: impl IntoIterator<Item = Lookup>, ad: &dyn Attributes) -> Self {
        let (mut reads, mut followed) = (Self::default(), BTreeSet::new());
        let mut pending: Vec<Lookup> = expressions.into_iter().collect();
        while let Some(lookup) = pending.pop() {
            let Lookup::Found(expression) = lookup else {
                reads.is_incomplete |= lookup == Lookup::Unknown;
                continue;
            };
            let references = expression.references();
            reads.is_incomplete |= !references.is_complete;
            for reference in references.attributes {
                if reference.scope != Scope::Target && followed.insert(reference.name.clone()) {
                    pending.push(ad.lookup(&reference.name));
                }
                reads.names.insert(reference.name);
            }
        }
        reads
    }

    pub fn may_include(&self, names: &[&str]) -> bool {
        self.is_incomplete || self.includes(names)
    }

    pub fn includes(&self, names: &[&str]) -> bool {
        names.iter().any(|name| self.names.contains(&name.to_ascii_lowercase()))
    }

    pub fn names(&self) -> &BTreeSet<String> {
        &self.names
    }

    pub fn extend(&mut self, other: &Self) {
        self.names.extend(other.names.iter().cloned());
        self.is_incomplete |= other.is_incomplete;
    }
}

/// What a lookup gives for an attribute that has this value.
pub fn as_attribute(value: Value) -> Lookup {
    if value == Value::Unknown { Lookup::Unknown } else { Lookup::Found(Expression::literal(value)) }
}

/// An expression of ours, or one from HTCondor's configuration.
pub fn parsed(text: &str) -> Lookup {
    Expression::parse(text, Syntax::Old).map_or(Lookup::Unknown, Lookup::Found)
}

/// What the expression comes to in `ad`, outside of any match.
pub fn value_of(expression: &Lookup, ad: &dyn Attributes, now_s: i64) -> Value {
    match expression {
        Lookup::Absent => Value::Undefined,
        Lookup::Unknown => Value::Unknown,
        Lookup::Found(expression) => expression.evaluate(&Context { my: ad, target: None, now_s: Some(now_s) }),
    }
}

/// The same as a policy reads it. `None` if that is unknown.
pub fn truth_of(expression: &Lookup, ad: &dyn Attributes, now_s: i64) -> Option<bool> {
    match expression {
        Lookup::Absent => Some(false),
        Lookup::Unknown => None,
        Lookup::Found(expression) => expression.is_true(&Context { my: ad, target: None, now_s: Some(now_s) }),
    }
}

/// A positive number, rounded up.
pub fn amount_of(name: &str, ad: &dyn Attributes, now_s: i64) -> Option<u32> {
    let number = value_of(&ad.lookup(&name.to_ascii_lowercase()), ad, now_s).as_number()?;
    (number > 0.0).then(|| number.ceil() as u32)
}
