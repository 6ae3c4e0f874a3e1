//! Runs a pattern that is written for PCRE2 on `regex-lite`, where the two are known to agree.
//!
//! HTCondor matches bytes. So each byte of the pattern and of the text is handed over as one character.

use regex_lite::{Regex, RegexBuilder};
use winnow::ascii::digit0;
use winnow::combinator::{alt, opt, repeat};
use winnow::prelude::*;
use winnow::stream::AsChar;
use winnow::token::{none_of, one_of, take_while};

use super::super::tokens::Parsed;

/// The time of a match grows with the size of the compiled pattern.
const MAX_COMPILED_BYTES: usize = 64 * 1024;

/// `None` unless the pattern means the same to both libraries. That includes every pattern that PCRE2 refuses.
pub fn compile(pattern: &str, options: &str) -> Option<Regex> {
    let pattern = widened(pattern)?;
    // The libraries differ in where the option `x` ignores spaces.
    if options.contains('x') || shared_syntax.parse(&pattern).is_err() {
        return None;
    }
    let mut builder = RegexBuilder::new(&pattern);
    builder.case_insensitive(options.contains('i')).multi_line(options.contains('m'));
    builder.dot_matches_new_line(options.contains('s')).size_limit(MAX_COMPILED_BYTES).build().ok()
}

/// One character for each byte. `None` if the text ends in a newline, since only PCRE2's `$` matches before that.
pub fn widened(text: &str) -> Option<String> {
    (!text.ends_with('\n')).then(|| text.bytes().map(char::from).collect())
}

/// The bytes that a part of a widened text stands for.
pub fn narrowed(text: &str) -> impl Iterator<Item = u8> {
    text.chars().map(|character| character as u8)
}

/// It leaves out what the libraries read differently: `a++` is possessive in one, and `\<` starts a word in the other.
/// Whether brackets pair up is left to `regex-lite`.
fn shared_syntax(pattern: &mut &str) -> Parsed<()> {
    let flags = ("(?", take_while(0.., ['i', 'm', 's', '-']), one_of([':', ')'])).void();
    let position = alt((one_of(['^', '$', '|', '(']).void(), ('\\', one_of(['A', 'z', 'b', 'B'])).void()));
    let repeatable = alt((escape, class, none_of(['\\', '[', '*', '+', '?', '{']).void()));
    repeat(0.., alt((flags, position, (repeatable, opt(quantifier)).void()))).parse_next(pattern)
}

fn quantifier(pattern: &mut &str) -> Parsed<()> {
    let counts = ('{', take_while(1..=4, AsChar::is_dec_digit), opt((',', digit0)), '}').void();
    (alt((one_of(['*', '+', '?']).void(), counts)), opt('?')).void().parse_next(pattern)
}

fn escape(pattern: &mut &str) -> Parsed<()> {
    let punctuation = one_of(|character: char| character.is_ascii_punctuation() && !matches!(character, '<' | '>'));
    let letter_or_space = one_of(|character| "dDsSwWfnrt ".contains(character));
    let byte = ('x', take_while(2, AsChar::is_hex_digit));
    ('\\', alt((punctuation.void(), letter_or_space.void(), byte.void()))).void().parse_next(pattern)
}

fn class(pattern: &mut &str) -> Parsed<()> {
    let named = ("[:", alt(("alnum", "alpha", "digit", "space", "xdigit")), ":]").void();
    let members = repeat::<_, _, (), _, _>(1.., alt((named, escape, none_of(['\\', '[', ']']).void())));
    let is_plain = |class: &str| {
        // PCRE2 refuses `[:alpha:]` outside a class, and a range that starts at a named class.
        let looks_named =
            class[1..].starts_with([':', '.', '=']) && class[2..].ends_with(&format!("{}]", &class[1..2]));
        !looks_named && !class.contains(":]-") && !class.contains("--")
    };
    ('[', opt('^'), members, ']').take().verify(is_plain).void().parse_next(pattern)
}
