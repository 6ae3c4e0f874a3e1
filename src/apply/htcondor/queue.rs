//! The output of `condor_q -json`, as groups of jobs that need one plan between them.
//!
//! JSON, because in the long form a line break in a user's string could pass for another job.

use std::collections::hash_map::Entry;

use anyhow::{Context, Result};
use foldhash::HashMap;

use super::ad::Ad;
use crate::records::attr::Attr;

/// What tells the jobs of a task apart, and has no bearing on their sizes.
pub const NUMBERS: [Attr; 3] = [Attr::ClusterId, Attr::ProcId, Attr::CRAB_Id];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct JobId {
    pub cluster: u32,
    pub process: u32,
}

/// Jobs whose projected ads differ in their [`NUMBERS`] alone. The ad is the first one's.
#[derive(Debug)]
pub struct Alike {
    pub json: String,
    pub ad: Ad,
    pub jobs: Vec<JobId>,
}

/// With `may_share`, alike jobs are parsed once: most of a large queue is such jobs.
pub fn parse(output: &str, may_share: bool) -> Result<Vec<Alike>> {
    let mut queue: Vec<Alike> = Vec::new();
    let mut places: HashMap<String, usize> = HashMap::default();
    let mut rest = output;
    // Only the braces of a whole ad start a line.
    while let Some(start) = rest.find('{') {
        let length = memchr::memmem::find(&rest.as_bytes()[start..], b"\n}").context("a job ad is cut short")? + 2;
        let json;
        (json, rest) = rest[start..].split_at(length);
        let (job, unnumbered) = split_numbers(json)?;
        match places.entry(if may_share { unnumbered } else { json.to_owned() }) {
            Entry::Occupied(place) => queue[*place.get()].jobs.push(job),
            Entry::Vacant(place) => {
                place.insert(queue.len());
                queue.push(Alike { json: json.to_owned(), ad: Ad::from_json(json)?, jobs: vec![job] });
            }
        }
    }
    Ok(queue)
}

/// The job's id, and its ad without those of its [`NUMBERS`] that are plain numbers.
fn split_numbers(json: &str) -> Result<(JobId, String)> {
    let (mut numbers, mut unnumbered) = ([None; NUMBERS.len()], String::with_capacity(json.len()));
    for line in json.split_inclusive('\n') {
        let number = |attr: Attr| {
            let (name, value) = line.strip_prefix("  \"")?.split_at_checked(attr.name().len())?;
            let value = value.strip_prefix("\": ").filter(|_| name.eq_ignore_ascii_case(attr.name()))?;
            value.trim_matches(['"', ',', '\n']).parse().ok()
        };
        match NUMBERS.iter().enumerate().find_map(|(index, attr)| Some((index, number(*attr)?))) {
            Some((index, number)) => numbers[index] = Some(number),
            None => unnumbered.push_str(line),
        }
    }
    let [cluster, process, _] = numbers;
    let job =
        JobId { cluster: cluster.context("a job has no ClusterId")?, process: process.context("a job has no ProcId")? };
    Ok((job, unnumbered))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::apply::htcondor::ad::is_portable;

    fn listing(jobs: &[(u32, u32, &str)]) -> String {
        let ad = |(cluster, process, task): &(u32, u32, &str)| {
            format!("{{\n  \"ClusterId\": {cluster},\n  \"ProcId\": {process},\n  \"Task\": {task}\n}}\n")
        };
        format!("[\n{}]\n", jobs.iter().map(ad).collect::<Vec<_>>().join(",\n"))
    }

    #[test]
    fn only_jobs_that_differ_in_nothing_but_their_number_share_an_ad() {
        let output = listing(&[(1, 9, r#""7""#), (1, 10, r#""0-1""#), (2, 0, r#""8""#)]).replace("Task", "crab_id");
        let jobs = |may_share| -> Vec<Vec<(u32, u32)>> {
            let ids = |alike: &Alike| alike.jobs.iter().map(|job| (job.cluster, job.process)).collect();
            parse(&output, may_share).unwrap().iter().map(ids).collect()
        };
        assert_eq!(jobs(true), [vec![(1, 9), (2, 0)], vec![(1, 10)]]);
        assert_eq!(jobs(false).len(), 3);
    }

    #[test]
    fn a_name_that_looks_like_another_job_stays_a_name() {
        let queue = parse(&listing(&[(1, 0, r#""\n}\n,\n{\n  \"ClusterId\": 7""#)]), true).unwrap();
        assert_eq!(queue.len(), 1);
        assert!(!is_portable(queue[0].ad.get("task").unwrap()));
    }

    #[test]
    fn an_empty_queue_is_no_error_and_a_truncated_one_is() {
        assert!(parse("", true).unwrap().is_empty());
        assert!(parse("[\n{\n  \"ClusterId\": 1,", true).is_err());
    }
}
