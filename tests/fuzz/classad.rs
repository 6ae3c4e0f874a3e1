//! No text makes the ClassAd parser panic, and whatever it reads it could write back.
#![no_main]

#[path = "../../src/records/syntax/classad.rs"]
mod classad;

use classad::Literal;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for (name, value) in String::from_utf8_lossy(bytes).lines().filter_map(classad::assignment) {
        assert!(!name.is_empty() && name.is_ascii());
        match classad::literal(value) {
            Literal::Text(text) => assert_eq!(format!("\"{}\"", text.replace('"', "\\\"")), value),
            Literal::Number(text) => assert!(text.parse::<f64>().is_ok()),
            Literal::Expression(text) => assert_eq!(text, value),
            Literal::Bool(truth) => assert!(value.eq_ignore_ascii_case(&truth.to_string())),
            Literal::Undefined => assert!(value.is_empty() || value.eq_ignore_ascii_case("undefined")),
        }
    }
});
