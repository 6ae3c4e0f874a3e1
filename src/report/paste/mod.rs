//! A request as lines to paste: for an HTCondor submit file, or in the terms of Slurm or Nextflow.

mod nextflow;
mod slurm;

use anyhow::{Context, Result};
use foldhash::HashMap;
use strum::IntoEnumIterator;

use super::document::Block;
use crate::model::request::{Basis, Request};
use crate::model::resource::Resource;
use crate::model::task::{System, TaskKey};
use crate::records::Observation;
use crate::records::settings::RecordsConfig;
use crate::records::sources::time_requests::{self, FLAVOURS, TimeRequest, TimeUnit};

/// How jobs ask for time where a site has named no other way.
pub fn default_time_request() -> TimeRequest {
    TimeRequest { attribute: "MaxWallTimeMins".into(), unit: TimeUnit::Minutes, kills: false }
}

/// The first attribute that `records.time_requests` names, or else the default.
pub fn site_time_request(config: &RecordsConfig) -> Result<TimeRequest> {
    let named = time_requests::table(&config.time_requests)?.into_iter().take(config.time_requests.len()).next();
    Ok(named.unwrap_or_else(default_time_request))
}

/// The attribute that a user has named.
pub fn time_request_named(attribute: &str, config: &RecordsConfig) -> Result<TimeRequest> {
    let known: Vec<TimeRequest> =
        time_requests::table(&config.time_requests)?.into_iter().chain([default_time_request()]).collect();
    let found = known.iter().find(|time| time.attribute.eq_ignore_ascii_case(attribute.trim_start_matches('+')));
    found.cloned().with_context(|| {
        let names: Vec<&str> = known.iter().map(|time| time.attribute.as_str()).collect();
        format!("{attribute:?} is none of {}; give its unit in records.time_requests", names.join(", "))
    })
}

/// The attribute by which each task's jobs have been seen to ask for time.
pub struct TimeRequests {
    table: Vec<TimeRequest>,
    of_site: TimeRequest,
    by_task: HashMap<TaskKey, u8>,
}

impl TimeRequests {
    pub fn new(config: &RecordsConfig) -> Result<Self> {
        let table = time_requests::table(&config.time_requests)?;
        Ok(Self { table, of_site: site_time_request(config)?, by_task: HashMap::default() })
    }

    pub fn note(&mut self, observation: &Observation) {
        if let Some(index) = observation.time_request {
            self.by_task.insert(observation.key.clone(), index);
        }
    }

    pub fn of(&self, key: &TaskKey) -> &TimeRequest {
        self.by_index(self.by_task.get(key).copied())
    }

    /// `index` is as in an observation.
    pub fn by_index(&self, index: Option<u8>) -> &TimeRequest {
        index.map_or(&self.of_site, |index| &self.table[usize::from(index)])
    }
}

/// Nothing, if the advice changes nothing.
pub fn blocks(key: &TaskKey, request: &Request, time: &TimeRequest) -> Vec<Block> {
    if !request.changes_anything() {
        return Vec::new();
    }
    let dialect = Dialect::of(key.system());
    vec![Block::Paste { caption: dialect.caption().into(), lines: dialect.lines(key, request, time) }]
}

/// The kind of file that the lines are for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    SubmitFile,
    Sbatch,
    Nextflow,
}

impl Dialect {
    pub fn of(system: System) -> Self {
        match system {
            System::Slurm => Self::Sbatch,
            System::Nextflow => Self::Nextflow,
            _ => Self::SubmitFile,
        }
    }

    /// Only a submit file has a choice of attributes for `time`.
    pub fn lines(self, key: &TaskKey, request: &Request, time: &TimeRequest) -> Vec<String> {
        match self {
            Self::SubmitFile => submit_lines(request, time),
            Self::Sbatch => slurm::sbatch_lines(request),
            Self::Nextflow => nextflow::config_lines(key.task(), request),
        }
    }

    pub fn comment_mark(self) -> &'static str {
        if self == Self::Nextflow { "//" } else { "#" }
    }

    fn caption(self) -> &'static str {
        match self {
            Self::SubmitFile => "For an HTCondor submit file",
            Self::Sbatch => "For a Slurm batch script",
            Self::Nextflow => "For nextflow.config",
        }
    }
}

fn doubling_remarks(request: &Request, comment_mark: &str) -> Vec<String> {
    let is_doubled =
        |resource: &Resource| request.amounts[*resource].is_some_and(|amount| amount.basis == Basis::Doubled);
    let remark = |resource: Resource| {
        format!("{comment_mark} Jobs were killed for {}, so it is doubled, as a trial.", resource.entry().noun)
    };
    Resource::iter().filter(is_doubled).map(remark).collect()
}

/// Submit files have no comments at the end of a line, so each remark stands above its value.
fn submit_lines(request: &Request, time: &TimeRequest) -> Vec<String> {
    let mut lines = Vec::new();
    for resource in [Resource::Cores, Resource::Memory, Resource::Disk, Resource::WallTime] {
        let Some(amount) = request.amounts[resource] else { continue };
        if amount.basis == Basis::Doubled {
            lines.push(format!("# Doubled, as a trial: jobs were killed for {}.", resource.entry().noun));
        }
        match resource {
            Resource::Cores => {
                if request.changes(resource) {
                    lines.push("# The program must start as many threads. Time and memory are for these cores.".into());
                }
                lines.push(format!("request_cpus = {}", amount.value));
            }
            Resource::Memory => lines.extend(memory_lines(amount.value, &request.memory_attempts_mb)),
            // Without a unit, this would be KiB.
            Resource::Disk => lines.push(format!("request_disk = {}M", amount.value)),
            Resource::WallTime => {
                let minutes = request.wall_limit_minutes.filter(|_| time.kills).unwrap_or(amount.value);
                if minutes > amount.value {
                    lines.push("# A job that passes this is stopped, so it stands above the longest one seen.".into());
                }
                lines.push(time_line(minutes, time));
            }
        }
    }
    lines
}

fn memory_lines(single_mb: u32, attempts_mb: &[u32]) -> Vec<String> {
    let [first_mb, later_mb @ ..] = attempts_mb else { return vec![format!("request_memory = {single_mb}")] };
    let later_mb: Vec<String> = later_mb.iter().map(u32::to_string).collect();
    vec![
        format!("# Where jobs cannot be retried, as on HTCondor 23, ask for {single_mb} MB from the start."),
        format!("request_memory = {first_mb}"),
        format!("retry_request_memory = {}", later_mb.join(", ")),
    ]
}

fn time_line(minutes: u32, time: &TimeRequest) -> String {
    let value = match time.unit {
        TimeUnit::Seconds => (u64::from(minutes) * 60).to_string(),
        TimeUnit::Minutes => minutes.to_string(),
        TimeUnit::Hours => minutes.div_ceil(60).to_string(),
        TimeUnit::Flavour => match FLAVOURS.iter().find(|(_, allowed_minutes)| *allowed_minutes >= minutes) {
            Some((flavour, _)) => format!("\"{flavour}\""),
            None => return format!("+MaxRuntime = {}", u64::from(minutes) * 60),
        },
    };
    match time.attribute.as_str() {
        "AllowedExecuteDuration" => format!("allowed_execute_duration = {value}"),
        "AllowedJobDuration" => format!("allowed_job_duration = {value}"),
        attribute => format!("+{attribute} = {value}"),
    }
}
