//! The ads in which names are looked up, and the order of the search.

use std::rc::Rc;
use std::sync::Arc;

use super::tree::Bindings;
use super::{Context, Expression, Lookup, Value};

/// One of the context's two ads, or an ad nested in one.
#[derive(Clone)]
pub enum Place {
    My,
    Target,
    Nested(Rc<NestedAd>),
}

#[derive(Clone)]
pub struct NestedAd {
    pub bindings: Bindings,
    pub outer: Place,
    /// Whether an unscoped name is also looked for in the other ad of the match, as it is under `countMatches`.
    pub sees_other_side: bool,
}

/// What a name stands for.
pub enum Meaning {
    Absent,
    Unknown,
    /// An attribute, and the ad that holds it.
    Attribute(Expression, Place),
    /// `MY` or `TARGET`.
    Ad(Place),
}

/// The names that have a meaning in an ad that does not bind them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SpecialName {
    My,
    Target,
    CurrentTime,
    /// A part of the structure that HTCondor builds around the ads, which we do not model.
    Enclosing,
}

impl SpecialName {
    pub fn of(name: &str) -> Option<Self> {
        match name {
            "my" | "self" => Some(Self::My),
            "target" | "other" => Some(Self::Target),
            "currenttime" => Some(Self::CurrentTime),
            "parent" | "root" | "toplevel" | "ad" | "left" | "right" => Some(Self::Enclosing),
            _ => None,
        }
    }
}

impl Place {
    pub fn nested(bindings: Bindings, outer: &Self) -> Self {
        Self::Nested(Rc::new(NestedAd { bindings, outer: outer.clone(), sees_other_side: false }))
    }

    /// The same ad, as `countMatches` evaluates in it.
    pub fn seeing_other_side(&self) -> Self {
        let Self::Nested(ad) = self else { return self.clone() };
        Self::Nested(Rc::new(NestedAd { sees_other_side: true, ..NestedAd::clone(ad) }))
    }

    pub fn is_same_ad(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::My, Self::My) | (Self::Target, Self::Target) => true,
            (Self::Nested(left), Self::Nested(right)) => Arc::ptr_eq(&left.bindings, &right.bindings),
            _ => false,
        }
    }

    /// Looks in this ad alone, as `ad["name"]` does.
    pub fn own(&self, name: &str, context: &Context) -> Lookup {
        match self {
            Self::My => context.my.lookup(name),
            Self::Target => context.target.map_or(Lookup::Absent, |target| target.lookup(name)),
            Self::Nested(ad) => ad.bindings.get(name).cloned().map_or(Lookup::Absent, Lookup::Found),
        }
    }

    /// Looks in this ad and then in those around it, as `ad.name` does.
    pub fn selected(&self, name: &str, context: &Context) -> Meaning {
        let special = SpecialName::of(name);
        let mut place = self;
        loop {
            match place.own(name, context) {
                Lookup::Found(expression) => return Meaning::Attribute(expression, place.clone()),
                // A caller that knows only a part of an ad need not vouch for these two names.
                Lookup::Unknown if matches!(name, "my" | "target") => {}
                Lookup::Unknown => return Meaning::Unknown,
                Lookup::Absent => {}
            }
            match (special, place) {
                (Some(SpecialName::My), _) => return Meaning::Ad(place.clone()),
                (Some(SpecialName::CurrentTime), _) => {
                    return Meaning::Attribute(Expression::literal(current_time(context)), place.clone());
                }
                (Some(SpecialName::Enclosing), _) => return Meaning::Unknown,
                (_, Self::Nested(ad)) => place = &ad.outer,
                (Some(SpecialName::Target), _) => {
                    return place.other_side(context).map_or(Meaning::Absent, Meaning::Ad);
                }
                (None, _) => return Meaning::Absent,
            }
        }
    }

    /// Looks in this ad, in those around it, and then in the other ad of the match, as a bare name does.
    pub fn unscoped(&self, name: &str, context: &Context) -> Meaning {
        let meaning = self.selected(name, context);
        let is_shut_in = matches!(self, Self::Nested(ad) if !ad.sees_other_side);
        if !matches!(meaning, Meaning::Absent) || is_shut_in {
            return meaning;
        }
        self.other_side(context).map_or(Meaning::Absent, |other| other.selected(name, context))
    }

    fn other_side(&self, context: &Context) -> Option<Self> {
        match self {
            Self::My => context.target.map(|_| Self::Target),
            Self::Target => Some(Self::My),
            Self::Nested(ad) => ad.outer.other_side(context),
        }
    }
}

pub fn current_time(context: &Context) -> Value {
    context.now_s.map_or(Value::Unknown, Value::Integer)
}
