//! `explain 1234.5`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::Result;

use super::origin::Origin;
use crate::apply::advice::KnownAdvice;
use crate::apply::htcondor::Agent;
use crate::apply::htcondor::schedd::Tools;
use crate::apply::settings::Mode;
use crate::cli::{doctor, print, report};
use crate::config::Config;
use crate::files;
use crate::model::kin::kin_of;
use crate::model::sample::Mark;
use crate::model::task::TaskKey;
use crate::plan::job::Job;
use crate::plan::recommendation::recommend;
use crate::records::Reader;
use crate::records::record::Record;
use crate::records::submission::Submission;
use crate::report::job::JobReport;
use crate::runtime::clock;
use crate::runtime::stop::Stop;

pub struct Found {
    job: Submission,
    is_in_queue: bool,
}

/// `1234.5`, a whole `GlobalJobId`, or another system's number, such as `1234` or `1234_5`.
pub fn may_be_id(name: &str) -> bool {
    let number = name.split('#').nth(1).unwrap_or(name);
    number.starts_with(|c: char| c.is_ascii_digit())
        && number.chars().all(|c| c.is_ascii_digit() || c == '.' || c == '_')
}

fn cluster_and_process(id: &str) -> Option<(u32, u32)> {
    let (cluster, process) = id.split_once('.')?;
    cluster.parse().ok().zip(process.parse().ok())
}

/// In the files, and else on this schedd. Files from several schedds may have several jobs of one
/// number. There is none if a task in the files has that name.
pub fn find(id: &str, origin: &Origin, config: &Config) -> Result<Vec<Found>> {
    let (reader, now_s) = (Reader::new(&config.records, None)?, clock::now_s());
    let wanted =
        |record: &Record| reader.submission_of(record, now_s).filter(|job| job.has_id(id) || job.key.task() == id);
    let (mut jobs, mut is_task): (BTreeMap<String, Submission>, _) = (BTreeMap::new(), false);
    let mut keep = |_: files::Origin, job: Result<Option<Submission>, _>| {
        let Ok(Some(job)) = job else { return Ok(()) };
        let stage = |job: &Submission| job.run.map(|run| (run.stage, run.end_s));
        is_task |= job.key.task() == id;
        if !is_task && jobs.get(&job.job_id).is_none_or(|earlier| stage(earlier) < stage(&job)) {
            jobs.insert(job.job_id.clone(), job);
        }
        Ok(())
    };
    if let Origin::Files(paths) = origin {
        files::scan(paths, &reader, wanted, &mut keep)?;
    }
    if is_task {
        return Ok(Vec::new());
    }
    if !jobs.is_empty() || cluster_and_process(id).is_none() {
        return Ok(jobs.into_values().map(|job| Found { job, is_in_queue: false }).collect());
    }

    let tools = Tools::new(config.apply.tool_timeout, Stop::default());
    for (tool, arguments) in
        [("condor_q", ["-allusers", "-json", id].as_slice()), ("condor_history", &["-limit", "1", "-json", id])]
    {
        let json = match tools.stdout_of(tool, arguments) {
            Ok(json) => json,
            Err(error) => {
                tracing::warn!("cannot look for the job on this machine: {error:#}");
                break;
            }
        };
        let mut found = None;
        files::scan_bytes(Path::new(tool), json.as_bytes(), &reader, wanted, |_: files::Origin, job: Result<_, _>| {
            found = job.ok().flatten().or(found.take());
            Ok(())
        })?;
        if let Some(job) = found {
            return Ok(vec![Found { job, is_in_queue: tool == "condor_q" }]);
        }
    }
    Ok(Vec::new())
}

pub fn explain(id: &str, jobs: Vec<Found>, mut origin: Origin, config: &Config) -> Result<()> {
    // A schedd with neither `jobsizer local` nor Kafka still has its history.
    if matches!(origin, Origin::Kafka) && !doctor::has_kafka(&config.kafka) {
        origin = Origin::Files(report::schedd_history().unwrap_or_default());
    }
    let keys_of =
        |Found { job, .. }: &Found| kin_of(&job.key).into_iter().chain([job.key.clone()]).chain(job.family.clone());
    let keys: BTreeSet<TaskKey> = jobs.iter().flat_map(keys_of).collect();
    let known = origin.load(&keys, config)?;
    let mut advice = KnownAdvice::from_iter(keys.iter().filter_map(|key| known.update(key)));
    // Advice from files has no age, unless one is set.
    advice.never_expires = config.window.max_age.is_none();

    let mut documents = Vec::new();
    for Found { job, is_in_queue } in &jobs {
        let time = known.times.by_index(job.time_request);
        let time_kills = time.kills || job.run.is_some_and(|run| run.has(Mark::WallIsLimit));
        let plain = Job { time_kills, ..job.as_plain_job() };
        let report = JobReport {
            job: job.clone(),
            recommendation: recommend(&plain, advice.lookup(&plain, clock::now_s()), &config.apply.rules()),
            input_unit: config.records.input_unit().to_owned(),
            of_task: known.update(&job.key),
            dry_run: match cluster_and_process(id).filter(|_| *is_in_queue && job.run.is_none()) {
                Some((cluster, process)) => dry_run(cluster, process, &advice, config)?,
                None => Vec::new(),
            },
        };
        let title = if jobs.len() > 1 { &job.job_id } else { id };
        documents.push(report.document(title, time).to_string());
    }
    print(documents.join("\n\n"))
}

fn dry_run(cluster: u32, process: u32, advice: &KnownAdvice, config: &Config) -> Result<Vec<String>> {
    let mut agent =
        Agent::new(config.apply.clone(), Reader::new(&config.records, None)?, Mode::DryRun, Stop::default())?;
    agent.preview(cluster, process, advice)
}
