use super::super::{Expression, ParseError, Syntax, Value};
use super::{evaluate, parse};

/// The text before and after the inner expression, for each way to nest.
const NESTINGS: [(&str, &str); 13] = [
    ("(", ")"),
    ("!", ""),
    ("- ", ""),
    ("{", "}"),
    ("[a=", "]"),
    ("[a=", "].a"),
    ("{0}[", "]"),
    ("strcat(", ")"),
    ("x ?: ", ""),
    ("U ? 1 : ", ""),
    ("1 + (", ")"),
    ("countMatches(", ", {[]}) + 1"),
    ("ifThenElse(true, ", ", 0)"),
];

fn on_a_small_stack(test: fn()) {
    std::thread::Builder::new().stack_size(2 << 20).spawn(test).unwrap().join().unwrap();
}

/// The most deeply nested text of its kind that parses.
fn deepest((before, after): (&str, &str), inner: &str) -> String {
    let nest = |depth| format!("{}{inner}{}", before.repeat(depth), after.repeat(depth));
    let refused = Vec::from_iter(0..200).partition_point(|depth| Expression::parse(&nest(*depth), Syntax::Old).is_ok());
    assert_eq!(Expression::parse(&nest(refused), Syntax::Old), Err(ParseError::TooDeep), "{before}");
    assert!(refused > 60, "{before}");
    nest(refused - 1)
}

#[test]
fn text_over_32_kib_is_refused() {
    let string = |num_bytes: usize| Expression::parse(&format!("\"{}\"", "a".repeat(num_bytes - 2)), Syntax::Old);
    assert!(string(32_768).is_ok());
    assert_eq!(string(32_769), Err(ParseError::TooLong));
}

#[test]
fn a_flat_chain_may_fill_the_whole_text() {
    on_a_small_stack(|| {
        let sites = Vec::from_iter((0..1500).map(|index| format!("Site == \"T{index}\""))).join(" || ");
        assert_eq!(evaluate(&sites, "Site = \"t1499\"", None), Value::Bool(true));
        assert_eq!(evaluate(&["1"; 16_000].join("+"), "", None), Value::Integer(16_000));
        assert_eq!(evaluate(&["a"; 16_000].join("."), "", None), Value::Undefined);
        assert_eq!(parse(&["a"; 10_000].join("&&")).conjuncts().len(), 10_000);
    });
}

#[test]
fn the_deepest_text_is_parsed_at_the_deepest_point_of_an_evaluation() {
    on_a_small_stack(|| {
        for nesting in NESTINGS {
            // Looking up an attribute of these ads parses it.
            let ad = Vec::from_iter(
                (0..8).map(|index| format!("A{index} = {}", deepest(nesting, &format!("A{}", index + 1)))),
            );
            assert_ne!(evaluate("A0", &ad.join("\n"), None), Value::Error, "{nesting:?}");

            let in_eval = |text: &str| format!("eval(\"{}\")", text.replace('"', "\\\""));
            let text = deepest(nesting, &in_eval(&deepest(nesting, &in_eval(&deepest(nesting, "Last")))));
            assert!(parse(&text).references().attributes.iter().any(|found| found.name == "last"), "{nesting:?}");
        }
    });
}

#[test]
fn a_long_line_of_attributes_or_evals_is_unknown() {
    on_a_small_stack(|| {
        let line = |length| Vec::from_iter((0..length).map(|index| format!("A{index} = A{}", index + 1))).join("\n");
        assert_eq!(evaluate("A0", &line(100), None), Value::Undefined);
        assert_eq!(evaluate("A0", &line(1000), None), Value::Unknown);
        assert_eq!(evaluate("eval(A)", "A = \"eval(A)\"", None), Value::Unknown);
    });
}

#[test]
fn work_or_text_that_doubles_at_each_attribute_is_unknown() {
    for (rule, length) in [("X + X", 60), ("size({X, X})", 60), ("strcat(X, X)", 14)] {
        let doubling =
            (0..length).map(|index| format!("A{index} = {}\n", rule.replace('X', &format!("A{}", index + 1))));
        let ad = format!("{}A{length} = 11111111", String::from_iter(doubling));
        assert_eq!(evaluate("A0 + A0", &ad, None), Value::Unknown, "{rule}");
    }
}
