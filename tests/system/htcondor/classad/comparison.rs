//! Turns our answers into questions for `classad_eval`, and checks what it prints.

use std::fs;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use super::ads::Ad;
use super::ours::{Attributes, Context, Expression, Lookup, Syntax, Value};

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/system/pool.sh");
/// HTCondor 25 and 23.9.
const SUITES: [&str; 2] = ["forky", "trixie"];
/// Keeps a command line well below the system's limit.
const ADS_PER_RUN: usize = 40;

#[derive(Debug, Default)]
pub struct Tally {
    pub num_attributes: usize,
    /// Those that are not constants.
    pub num_computed: usize,
    pub num_undefined_or_error: usize,
    pub num_unknown: usize,
    /// Those of the unknown that we still know not to be true.
    pub num_never_true: usize,
}

struct Question {
    expression: String,
    our_answer: String,
    /// The attribute's text, for the report of a difference.
    source: String,
}

pub struct Comparison {
    folder: TempDir,
    slot: Ad,
    /// Each job's file, and the questions about it.
    jobs: Vec<(String, Vec<Question>)>,
    tally: Tally,
}

impl Comparison {
    pub fn new(slot: Ad) -> Self {
        let folder = tempfile::tempdir().unwrap();
        write(&slot, &folder.path().join("slot"));
        Self { folder, slot, jobs: Vec::new(), tally: Tally::default() }
    }

    /// Evaluates the named attributes of a job that is matched with the slot.
    pub fn add(&mut self, job: &Ad, names: &[String]) {
        // Without the time, no answer depends on when the test runs.
        let context = Context { my: job, target: Some(&self.slot), now_s: None };
        let mut questions = Vec::new();
        for name in names {
            let attribute = Expression::parse(name, Syntax::Old).unwrap();
            let value = attribute.evaluate(&context);
            let mut claims = claims_about(name, &value);
            if value == Value::Unknown && attribute.is_true(&context) == Some(false) {
                claims.push((format!("ifThenElse({name}, true, false) is true"), "false".into()));
                self.tally.num_never_true += 1;
            }
            let is_constant = matches!(job.lookup(name), Lookup::Found(found) if found.as_literal().is_some());
            self.tally.num_attributes += 1;
            self.tally.num_computed += usize::from(!is_constant);
            self.tally.num_unknown += usize::from(value == Value::Unknown);
            self.tally.num_undefined_or_error += usize::from(matches!(value, Value::Undefined | Value::Error));
            for (expression, our_answer) in claims {
                questions.push(Question { expression, our_answer, source: job.attributes[name].clone() });
            }
        }
        let file = format!("job{}", self.jobs.len());
        write(job, &self.folder.path().join(&file));
        self.jobs.push((file, questions));
    }

    /// Fails if either release of HTCondor answers any question otherwise.
    pub fn run(self) -> Tally {
        let mut differences = Vec::new();
        for (suite, jobs) in self.jobs.chunks(ADS_PER_RUN).flat_map(|jobs| SUITES.map(|suite| (suite, jobs))) {
            let mut command = Command::new(SCRIPT);
            command.env("CONDOR_SUITE", suite).current_dir(&self.folder);
            command.args(["tool", "classad_eval", "-quiet", "-target-file", "slot"]);
            for (file, questions) in jobs {
                command.args(["-file", file]).args(questions.iter().map(|question| &question.expression));
            }
            let output = command.output().unwrap();
            let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
            let mut answers = stdout.lines();
            for Question { expression, our_answer, source } in jobs.iter().flat_map(|(_, questions)| questions) {
                let answer =
                    answers.next().unwrap_or_else(|| panic!("{suite} gave no {expression} for {source}: {stderr}"));
                if answer != our_answer {
                    differences.push(format!("{source}\n    {expression} is {answer} in {suite}, not {our_answer}"));
                }
            }
        }
        let first_few = differences[..differences.len().min(20)].join("\n");
        assert!(differences.is_empty(), "{} differences:\n{first_few}", differences.len());
        println!("{:?}", self.tally);
        self.tally
    }
}

/// `classad_eval` reads only the new syntax, so an ad in the old one is translated by another of HTCondor's tools.
fn write(ad: &Ad, path: &Path) {
    fs::write(path, ad.text()).unwrap();
    if ad.syntax == Syntax::Old {
        let mut command = Command::new(SCRIPT);
        let output = command.args(["tool", "condor_status", "-long:new", "-ads:long"]).arg(path).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        fs::write(path, output.stdout).unwrap();
    }
}

/// Expressions, and what HTCondor must print for each if `subject` has this value.
///
/// HTCondor prints lists and ads unevaluated, so they are asked for part by part.
fn claims_about(subject: &str, value: &Value) -> Vec<(String, String)> {
    let shape = |test: &str, size: usize| (format!("{test}({subject}) ? size({subject}) : error"), size.to_string());
    let printed = match value {
        Value::Unknown => return Vec::new(),
        Value::Undefined => "undefined".into(),
        Value::Error => "error".into(),
        Value::Bool(truth) => truth.to_string(),
        Value::Integer(integer) => integer.to_string(),
        Value::Real(real) => printed_real(*real),
        Value::String(text) => format!("\"{}\"", String::from_iter(text.bytes().map(printed_byte))),
        Value::List(members) => {
            let members = members.iter().enumerate();
            let shape = shape("isList", members.len());
            let parts = members.flat_map(|(index, member)| claims_about(&format!("{subject}[{index}]"), member));
            return parts.chain([shape]).collect();
        }
        Value::Record(attributes) => {
            let parts = attributes.iter().flat_map(|(name, value)| claims_about(&format!("{subject}.'{name}'"), value));
            return parts.chain([shape("isClassAd", attributes.len())]).collect();
        }
    };
    vec![(subject.to_owned(), printed)]
}

fn printed_real(real: f64) -> String {
    match format!("{real:.15E}").split_once('E') {
        _ if real == 0.0 => format!("{real:.1}"),
        Some((digits, exponent)) => format!("{digits}E{:+03}", exponent.parse::<i32>().unwrap()),
        None if real.is_nan() => r#"real("NaN")"#.into(),
        None => format!(r#"real("{}")"#, real.to_string().to_uppercase()),
    }
}

fn printed_byte(byte: u8) -> String {
    match byte {
        b'"' | b'\\' => format!("\\{}", char::from(byte)),
        7..=13 => format!("\\{}", char::from(b"abtnvfr"[usize::from(byte - 7)])),
        b' '..=b'~' => char::from(byte).into(),
        _ => format!("\\{byte:03o}"),
    }
}
