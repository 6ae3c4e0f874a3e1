use super::super::{Expression, ParseError, Syntax, Value};
use super::{check, parse};

fn literal(text: &str, syntax: Syntax) -> Option<Value> {
    Expression::parse(text, syntax).unwrap().as_literal().cloned()
}

#[test]
fn constants_are_literals_and_sums_are_not() {
    let cases = [
        ("-5", Value::Integer(-5)),
        (" (5) ", Value::Integer(5)),
        ("-9223372036854775808", Value::Integer(i64::MIN)),
        ("9223372036854775808", Value::Unknown),
        ("1.5E+03", Value::Real(1500.0)),
        ("-.5", Value::Real(-0.5)),
        ("TRUE", Value::Bool(true)),
        ("Undefined", Value::Undefined),
        ("{256, 512}", Value::List([Value::Integer(256), Value::Integer(512)].into())),
    ];
    for (text, value) in cases {
        assert_eq!(literal(text, Syntax::Old), Some(value), "{text}");
    }
    assert_eq!(literal("2 + 3", Syntax::Old), None);
}

#[test]
fn an_old_string_escapes_only_a_quote_that_does_not_end_the_text() {
    for (text, content) in [(r#""a\"b""#, r#"a"b"#), (r#""a\\b\n""#, r"a\\b\n"), (r#""C:\""#, r"C:\"), (r#""ö""#, "ö")]
    {
        assert_eq!(literal(text, Syntax::Old), Some(Value::string(content)), "{text}");
    }
    assert!(Expression::parse(r#"x == "C:\" && y"#, Syntax::Old).is_err());
}

#[test]
fn a_new_string_has_the_escapes_of_c() {
    for (text, content) in
        [(r#""a\\b\n""#, "a\\b\n"), (r#""\303\266""#, "ö"), (r#""\d\477""#, "d'7"), (r#""a\10" "1""#, "aA")]
    {
        assert_eq!(literal(text, Syntax::New), Some(Value::string(content)), "{text}");
    }
    assert_eq!(literal(r#""\377""#, Syntax::New), Some(Value::Unknown));
    assert!(Expression::parse(r#""\0""#, Syntax::New).is_err());
}

#[test]
fn malformed_text_is_a_syntax_error() {
    let texts =
        ["", "1 +", "(1", "1.", "-010", "0x10", "2GB", "a ?? b", "a = 1", "\"a", "f(1,)", "a.true", "1 /* b", "é"];
    for text in texts {
        assert!(matches!(Expression::parse(text, Syntax::Old), Err(ParseError::Syntax { .. })), "{text}");
    }
    assert_eq!(Expression::parse("1 + )", Syntax::Old), Err(ParseError::Syntax { offset: 4 }));
}

#[test]
fn operators_bind_as_in_c() {
    check(
        "1 + 2 * 3 => 7
        10 - 3 - 2 => 5
        2 * 3 + 1 < 8 == true => true
        1 << 1 + 1 => 4
        6 & 3 | 8 ^ 1 => 11
        true || false && false => true
        false ? 1 : false ? 2 : 3 => 3
        3 -1 => 2
        1 /* one */ + 2 // two => 3
        1 IS 1 isnt false => true",
    );
}

#[test]
fn a_short_conditional_among_operators_is_known_only_if_both_releases_agree() {
    check(
        "5 ?: 0 + 1 => unknown
        2 * undefined ? : 4 => unknown
        undefined ?: 0 + 1 => 1
        (5 ?: 0) + 1 => 6
        undefined ?: !true => false",
    );
}

#[test]
fn conjuncts_are_the_operands_of_the_outermost_ands() {
    let cases: [(&str, &[&str]); 7] = [
        ("((a > 1 && (b && c))) && (d || e && f)", &["a > 1", "b", "c", "d || e && f"]),
        ("a * 2 > 1 && !(b && c)", &["a * 2 > 1", "!(b && c)"]),
        ("a && b || c", &["a && b || c"]),
        ("a && b ? c : d", &["a && b ? c : d"]),
        ("a && (b ?: 0 > 1)", &["a", "b ?: 0 > 1"]),
        ("a && b ?: c", &["a && b ?: c"]),
        ("true", &["true"]),
    ];
    for (text, conjuncts) in cases {
        assert_eq!(parse(text).conjuncts(), Vec::from_iter(conjuncts.iter().map(|text| parse(text))), "{text}");
    }
}
