//! The evaluator beside HTCondor's own `classad_eval`. Each of our answers must be HTCondor's, or unknown.

// The crate is only a program, so its module is compiled into this test as well.
#[allow(dead_code, unused_imports)]
#[path = "../../../src/classad/mod.rs"]
mod ours;

mod ads;
mod comparison;
mod generator;

use std::path::Path;

use self::ads::Ad;
use self::comparison::{Comparison, Tally};
use self::generator::Generator;
use self::ours::{Expression, Syntax};

const NUM_GENERATED: usize = 10_000;

/// `CLASSAD_SEED` gives other expressions.
fn generator() -> Generator {
    Generator::new(std::env::var("CLASSAD_SEED").map_or(1, |seed| seed.parse().unwrap()))
}

/// Makes each text an attribute of the job, so that HTCondor reads it from a file in that syntax.
fn compare_in_job(texts: &[String], syntax: Syntax) -> Tally {
    let mut comparison = Comparison::new(Ad::of_long_form(generator::SLOT));
    for batch in texts.chunks(500) {
        let mut job = Ad { syntax, ..Ad::of_long_form(generator::JOB) };
        let names = Vec::from_iter((0..batch.len()).map(|index| format!("expression{index}")));
        job.attributes.extend(names.iter().cloned().zip(batch.iter().cloned()));
        comparison.add(&job, &names);
    }
    comparison.run()
}

#[test]
fn generated_expressions_have_htcondors_values_in_both_syntaxes() {
    let mut generator = generator();
    for syntax in [Syntax::Old, Syntax::New] {
        let tally = compare_in_job(&Vec::from_iter((0..NUM_GENERATED).map(|_| generator.expression())), syntax);
        assert!(tally.num_unknown * 20 < NUM_GENERATED, "{tally:?}");
        // Expressions of mismatched types would agree too easily.
        assert!(tally.num_undefined_or_error * 2 < NUM_GENERATED, "{tally:?}");
    }
}

#[test]
fn what_is_answered_despite_an_unknown_attribute_holds_whatever_it_is() {
    let mut generator = generator();
    let texts = Vec::from_iter((0..NUM_GENERATED).map(|_| generator.logic_with_hidden_attributes(3)));
    let tally = compare_in_job(&texts, Syntax::Old);
    assert!(tally.num_never_true > 100 && tally.num_unknown * 2 < NUM_GENERATED, "{tally:?}");
}

#[test]
fn damaged_text_that_we_still_parse_means_the_same_to_htcondor() {
    let mut generator = generator();
    // We take a unary operator after `?:`, as 23.9 does. HTCondor 25 would refuse the whole ad.
    let only_for_23 = regex_lite::Regex::new(r"\?\s*:\s*[-+!~]").unwrap();
    let texts = (0..NUM_GENERATED).map(|_| generator.damaged_expression()).filter(|text| !only_for_23.is_match(text));
    let texts = Vec::from_iter(texts.filter(|text| Expression::parse(text, Syntax::New).is_ok()));
    let tally = compare_in_job(&texts, Syntax::New);
    // The damage often makes a function's name one that we lack.
    assert!(tally.num_attributes > 1000 && tally.num_unknown * 2 < tally.num_attributes, "{tally:?}");
}

#[test]
fn patterns_that_we_take_match_as_in_pcre() {
    let mut generator = generator();
    let tally = compare_in_job(&Vec::from_iter((0..NUM_GENERATED).map(|_| generator.pattern_call())), Syntax::Old);
    assert!(tally.num_unknown * 2 < NUM_GENERATED, "{tally:?}");
}

/// `CLASSAD_SAMPLES` names another folder of ads.
#[test]
fn every_attribute_of_the_sample_ads_has_htcondors_value() {
    let folder =
        std::env::var("CLASSAD_SAMPLES").unwrap_or(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/samples").into());
    let mut comparison = Comparison::new(Ad::of_long_form(generator::SLOT));
    let ads = ads::in_folder(Path::new(&folder));
    assert!([Syntax::Old, Syntax::New].iter().all(|syntax| ads.iter().any(|ad| ad.syntax == *syntax)));
    for mut ad in ads {
        // HTCondor's clock cannot be set, so the time is put in the ad.
        for text in ad.attributes.values_mut() {
            *text = text.replace("time()", "CurrentTime");
        }
        ad.attributes.insert("currenttime".into(), "1800000000".into());
        comparison.add(&ad, &Vec::from_iter(ad.attributes.keys().cloned()));
    }
    let tally = comparison.run();
    assert!(tally.num_computed > 1000 && tally.num_unknown * 50 < tally.num_computed, "{tally:?}");
}
