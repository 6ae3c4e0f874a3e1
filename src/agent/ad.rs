//! A queued job's attributes as ClassAd text, read from `condor_q -json`.
//!
//! JSON, because in the long form a line break in a user's string could pass for another job.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use serde_json::value::RawValue;

/// Longer than any request; short enough that an edit fits on a command line.
const MAX_VALUE_BYTES: usize = 2048;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct JobId {
    pub cluster: u32,
    pub process: u32,
}

/// Names ignore case. An attribute that is `undefined` is absent.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Ad(BTreeMap<String, String>);

impl Ad {
    pub fn from_json(json: &str) -> Result<Self> {
        let values: BTreeMap<String, &RawValue> = serde_json::from_str(json)?;
        let mut ad = Self::default();
        for (name, value) in values {
            ad.set(&name, classad_text(value.get())?);
        }
        Ok(ad)
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(&name.to_ascii_lowercase()).map(String::as_str)
    }

    pub fn set(&mut self, name: &str, text: Option<String>) {
        match text {
            Some(text) => self.0.insert(name.to_ascii_lowercase(), text),
            None => self.0.remove(&name.to_ascii_lowercase()),
        };
    }

    /// `None` for anything but a literal number.
    pub fn number(&self, name: &str) -> Option<f64> {
        self.get(name)?.parse().ok().filter(|number: &f64| number.is_finite())
    }

    /// A positive literal, rounded up.
    pub fn amount(&self, name: &str) -> Option<u32> {
        self.number(name).filter(|number| *number > 0.0).map(|number| number.ceil() as u32)
    }

    pub fn is_true(&self, name: &str) -> bool {
        self.get(name) == Some("true")
    }

    pub fn mentions(&self, name: &str, other: &str) -> bool {
        self.get(name).is_some_and(|text| words(text).any(|word| word.eq_ignore_ascii_case(other)))
    }
}

fn classad_text(json: &str) -> Result<Option<String>> {
    Ok(match json.as_bytes().first() {
        Some(b'n') => None,
        Some(b'"') => {
            let text: String = serde_json::from_str(json).unwrap_or_else(|_| json.to_owned());
            let expression = text.strip_prefix("/Expr(").and_then(|rest| rest.strip_suffix(")/"));
            Some(expression.filter(|_| json.starts_with(r#""\/"#)).map_or_else(|| quote(&text), str::to_owned))
        }
        // Lists and nested ads are only searched, never written back: the line break sees to that.
        Some(b'[' | b'{') => Some(format!("{json}\n")),
        Some(_) => Some(json.to_owned()),
        None => anyhow::bail!("an empty value"),
    })
}

/// A string in the old ClassAd syntax, which command lines use.
pub fn quote(text: &str) -> String {
    format!("\"{}\"", text.replace('"', "\\\""))
}

/// Whether the text means the same in both ClassAd syntaxes and stays whole inside a constraint.
pub fn is_portable(text: &str) -> bool {
    text.len() <= MAX_VALUE_BYTES && !text.contains(['\\', '\n', '\r', '\0', char::REPLACEMENT_CHARACTER])
}

/// The names and numbers in an expression, without those of functions. Strings are searched too,
/// because `eval` can run them.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    let is_separator = |c: char| !c.is_ascii_alphanumeric() && c != '_';
    text.split_inclusive(is_separator)
        .filter(|piece| !piece.ends_with('('))
        .map(move |piece| piece.trim_end_matches(is_separator))
        .filter(|word| !word.is_empty())
}

/// Jobs whose projected ads differ in `ProcId` alone, and so need one plan between them.
#[derive(Debug)]
pub struct Alike {
    pub json: String,
    pub ad: Ad,
    pub jobs: Vec<JobId>,
}

/// Splits the output of `condor_q -json`, where only the braces of a whole ad start a line.
/// With `may_share`, a run of alike jobs is parsed once: most of a large queue is such runs.
pub fn parse_queue(output: &str, may_share: bool) -> Result<Vec<Alike>> {
    // condor_q spells each name as it was asked for.
    const PROCESS_FIELD: &str = "\n  \"procid\": ";
    let mut queue: Vec<Alike> = Vec::new();
    let mut around_process: Option<(&str, &str)> = None;
    let mut rest = output;
    while let Some(start) = rest.find('{') {
        rest = &rest[start..];
        if let (Some((process, after)), Some(last)) =
            (around_process.and_then(|around| process_between(rest, around)), queue.last_mut())
        {
            last.jobs.push(JobId { process, ..last.jobs[0] });
            rest = after;
            continue;
        }
        let json;
        (json, rest) = rest.split_at(rest.find("\n}").context("a job ad is cut short")? + 2);
        let ad = Ad::from_json(json)?;
        let id = |name| ad.get(name).and_then(|text| text.parse().ok()).with_context(|| format!("a job has no {name}"));
        let job = JobId { cluster: id("ClusterId")?, process: id("ProcId")? };
        around_process = json.to_ascii_lowercase().find(PROCESS_FIELD).filter(|_| may_share).map(|at| {
            let (head, tail) = json.split_at(at + PROCESS_FIELD.len());
            (head, tail.trim_start_matches(|c: char| c.is_ascii_digit()))
        });
        queue.push(Alike { json: json.to_owned(), ad, jobs: vec![job] });
    }
    Ok(queue)
}

fn process_between<'t>(text: &'t str, (head, tail): (&str, &str)) -> Option<(u32, &'t str)> {
    let text = text.strip_prefix(head)?;
    let (digits, text) = text.split_at(text.find(|c: char| !c.is_ascii_digit())?);
    Some((digits.parse().ok()?, text.strip_prefix(tail)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn listing(jobs: &[(u32, u32, &str)]) -> String {
        let ad = |(cluster, process, task): &(u32, u32, &str)| {
            format!("{{\n  \"ClusterId\": {cluster},\n  \"ProcId\": {process},\n  \"Task\": {task}\n}}\n")
        };
        format!("[\n{}]\n", jobs.iter().map(ad).collect::<Vec<_>>().join(",\n"))
    }

    #[test]
    fn only_jobs_that_differ_in_nothing_but_their_number_share_an_ad() {
        let output = listing(&[(1, 9, "1"), (1, 10, "1"), (1, 11, "12"), (2, 12, "12")]);
        let sizes = |may_share| -> Vec<usize> {
            parse_queue(&output, may_share).unwrap().iter().map(|alike| alike.jobs.len()).collect()
        };
        assert_eq!((sizes(true), sizes(false)), (vec![2, 1, 1], vec![1; 4]));
        assert_eq!(parse_queue(&output, true).unwrap()[0].jobs[1], JobId { cluster: 1, process: 10 });
    }

    #[test]
    fn a_name_that_looks_like_another_job_stays_a_name() {
        let queue = parse_queue(&listing(&[(1, 0, r#""\n}\n,\n{\n  \"ClusterId\": 7""#)]), true).unwrap();
        assert_eq!(queue.len(), 1);
        assert!(!is_portable(queue[0].ad.get("task").unwrap()));
    }

    #[test]
    fn an_empty_queue_is_no_error_and_a_truncated_one_is() {
        assert!(parse_queue("", true).unwrap().is_empty());
        assert!(parse_queue("[\n{\n  \"ClusterId\": 1,", true).is_err());
    }

    #[test]
    fn strings_and_expressions_are_told_apart() {
        let ad = Ad::from_json(r#"{"A": "\/Expr(B * 4)\/", "B": "/Expr(1)/", "C": null, "D": 2.5}"#).unwrap();
        assert_eq!([ad.get("a"), ad.get("b"), ad.get("c")], [Some("B * 4"), Some("\"/Expr(1)/\""), None]);
        assert_eq!([ad.amount("A"), ad.amount("D")], [None, Some(3)]);
    }
}
