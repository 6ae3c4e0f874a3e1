//! No text makes the parser or the evaluator of expressions panic, and their answers agree with each other.
#![no_main]

#[allow(dead_code, unused_imports)]
#[path = "../../src/classad/mod.rs"]
mod classad;

use classad::{Attributes, Context, Expression, Lookup, Syntax, Value};

/// The lines of the input are the attributes `a`, `b`, `c` and so on. One that does not parse is unknown.
struct Ad(Vec<Option<Expression>>);

impl Attributes for Ad {
    fn lookup(&self, lower_case_name: &str) -> Lookup {
        match self.0.iter().zip(b'a'..=b'z').find(|(_, letter)| lower_case_name.as_bytes() == [*letter]) {
            Some((Some(expression), _)) => Lookup::Found(expression.clone()),
            Some((None, _)) => Lookup::Unknown,
            None => Lookup::Absent,
        }
    }
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    let [my, target] = [Syntax::Old, Syntax::New]
        .map(|syntax| Ad(text.lines().take(4).map(|line| Expression::parse(line, syntax).ok()).collect()));
    let context = Context { my: &my, target: Some(&target), now_s: Some(1_800_000_000) };
    for expression in my.0.iter().chain(&target.0).flatten() {
        let value = expression.evaluate(&context);
        if value != Value::Unknown {
            assert_eq!(expression.is_true(&context), value.is_true());
        }
        if value.is_true() == Some(true) {
            assert!(expression.conjuncts().iter().all(|conjunct| conjunct.is_true(&context) != Some(false)));
        }
        let references = expression.references();
        assert!(references.attributes.iter().all(|found| found.name == found.name.to_ascii_lowercase()));
    }
});
