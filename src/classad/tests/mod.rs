//! Expected values are worked out by hand from HTCondor's rules. The system tests compare with HTCondor itself.

mod evaluation;
mod functions;
mod limits;
mod parsing;
mod references;

use super::{Attributes, Context, Expression, Lookup, Syntax, Value};

const NOW_S: i64 = 1_800_000_000;

/// Lines of `Name = expression`. In every ad, the attribute `U` is unknown.
struct Ad<'t>(&'t str);

impl Attributes for Ad<'_> {
    fn lookup(&self, lower_case_name: &str) -> Lookup {
        let mut assignments = self.0.lines().filter_map(|line| line.split_once(" = "));
        match assignments.find(|(name, _)| name.trim().eq_ignore_ascii_case(lower_case_name)) {
            Some((_, text)) => Lookup::Found(parse(text)),
            None if lower_case_name == "u" => Lookup::Unknown,
            None => Lookup::Absent,
        }
    }
}

#[track_caller]
fn parse(text: &str) -> Expression {
    Expression::parse(text, Syntax::Old).unwrap_or_else(|error| panic!("{text}: {error}"))
}

fn evaluate(text: &str, my: &str, target: Option<&str>) -> Value {
    let target = target.map(Ad);
    parse(text).evaluate(&Context { my: &Ad(my), target: target.as_ref().map(|ad| ad as _), now_s: Some(NOW_S) })
}

/// Each line of `cases` is `expression => constant`, or `expression => unknown`.
#[track_caller]
fn check_in(my: &str, target: Option<&str>, cases: &str) {
    for case in cases.trim().lines() {
        let (text, expected) = case.split_once(" => ").unwrap();
        let expected =
            if expected == "unknown" { Value::Unknown } else { parse(expected).as_literal().unwrap().clone() };
        assert_eq!(evaluate(text, my, target), expected, "{text}");
    }
}

#[track_caller]
fn check(cases: &str) {
    check_in("", None, cases);
}
