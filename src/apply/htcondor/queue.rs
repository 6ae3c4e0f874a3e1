//! The output of `condor_q -json`, as groups of jobs that need one plan between them.
//!
//! JSON, because in the long form a line break in a user's string could pass for another job.

use std::collections::hash_map::Entry;

use anyhow::{Context, Result};
use foldhash::HashMap;

use super::ad::Ad;
use crate::apply::scheduler::JobId;
use crate::records::attr::Attr;

// The values of `JobStatus`.
pub const IDLE: u8 = 1;
pub const RUNNING: u8 = 2;
pub const HELD: u8 = 5;

/// What tells the jobs of a task apart. As a rule it has no bearing on their sizes, once their task is known.
pub const NUMBERS: [Attr; 3] = [Attr::ClusterId, Attr::ProcId, Attr::CRAB_Id];
pub const ARGUMENTS: [&str; 2] = ["Args", "Arguments"];

/// Jobs of one task whose projected ads differ only in their [`NUMBERS`] and [`ARGUMENTS`]. The ad is the first one's.
#[derive(Debug)]
pub struct Alike {
    pub json: String,
    pub ad: Ad,
    pub jobs: Vec<JobId>,
}

/// With `may_share`, alike jobs are parsed once: most of a large queue is such jobs.
/// `task_of` names the task of an ad, in which its arguments may have a part.
pub fn parse(output: &str, may_share: bool, task_of: impl Fn(&str) -> String) -> Result<Vec<Alike>> {
    let mut queue: Vec<Alike> = Vec::new();
    let mut places: HashMap<String, usize> = HashMap::default();
    let mut rest = output;
    // Only the braces of a whole ad start a line.
    while let Some(start) = rest.find('{') {
        let length = memchr::memmem::find(&rest.as_bytes()[start..], b"\n}").context("a job ad is cut short")? + 2;
        let json;
        (json, rest) = rest[start..].split_at(length);
        let (job, unnumbered) = split_numbers(json, &task_of)?;
        match places.entry(if may_share { unnumbered } else { json.to_owned() }) {
            Entry::Occupied(place) => queue[*place.get()].jobs.push(job),
            Entry::Vacant(place) => match Ad::from_json(json) {
                Ok(ad) => {
                    place.insert(queue.len());
                    queue.push(Alike { json: json.to_owned(), ad, jobs: vec![job] });
                }
                // Whatever its owner has put into one job, the others are still dealt with.
                Err(error) => tracing::debug!(?job, "left alone, because its ad cannot be read: {error:#}"),
            },
        }
    }
    Ok(queue)
}

/// The job's id, and its ad without those of its [`NUMBERS`] that are plain numbers, and with its task for its arguments.
fn split_numbers(json: &str, task_of: impl Fn(&str) -> String) -> Result<(JobId, String)> {
    let (mut numbers, mut unnumbered) = ([None; NUMBERS.len()], String::with_capacity(json.len()));
    for line in json.split_inclusive('\n') {
        let value_of = |wanted: &str| {
            let (name, value) = line.strip_prefix("  \"")?.split_at_checked(wanted.len())?;
            value.strip_prefix("\": ").filter(|_| name.eq_ignore_ascii_case(wanted))
        };
        let number = |attr: Attr| value_of(attr.name())?.trim_matches(['"', ',', '\n']).parse().ok();
        match NUMBERS.iter().enumerate().find_map(|(index, attr)| Some((index, number(*attr)?))) {
            Some((index, number)) => numbers[index] = Some(number),
            None if ARGUMENTS.iter().any(|name| value_of(name).is_some_and(|value| !value.starts_with("\"\""))) => {
                unnumbered.push_str(&task_of(json));
            }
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
            parse(&output, may_share, str::to_owned).unwrap().iter().map(ids).collect()
        };
        assert_eq!(jobs(true), [vec![(1, 9), (2, 0)], vec![(1, 10)]]);
        assert_eq!(jobs(false).len(), 3);
    }

    #[test]
    fn jobs_with_other_arguments_share_an_ad_if_they_are_of_one_task() {
        let arguments = [r#""big.py 1""#, r#""big.py 2""#, r#""small.py 1""#];
        let output = listing(&[0, 1, 2].map(|job| (1, job, arguments[job as usize]))).replace("Task", "Args");
        let queue = parse(&output, true, |ad| ad.contains("big.py").to_string()).unwrap();
        assert_eq!(queue.iter().map(|alike| alike.jobs.len()).collect::<Vec<_>>(), [2, 1]);
    }

    #[test]
    fn a_name_that_looks_like_another_job_stays_a_name() {
        let queue = parse(&listing(&[(1, 0, r#""\n}\n,\n{\n  \"ClusterId\": 7""#)]), true, str::to_owned).unwrap();
        assert_eq!(queue.len(), 1);
        assert!(!is_portable(queue[0].ad.get("task").unwrap()));
    }

    #[test]
    fn an_empty_queue_is_no_error_and_a_truncated_one_is() {
        assert!(parse("", true, str::to_owned).unwrap().is_empty());
        assert!(parse("[\n{\n  \"ClusterId\": 1,", true, str::to_owned).is_err());
    }
}
