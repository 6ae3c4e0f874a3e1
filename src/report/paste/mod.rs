//! A request as lines to paste: for an HTCondor submit file, or in the terms of Slurm, PBS or Nextflow.
//!
//! Pasted over the history that they came from, the lines kill no job that succeeded. `plan/history.rs` has the values.

mod gpus;
pub mod nextflow;
mod pbs;
mod remarks;
mod slurm;
mod submit;

use anyhow::{Context, Result};
use foldhash::HashMap;

use super::document::Block;
use crate::model::task::{System, TaskKey};
use crate::plan::recommendation::Recommendation;
use crate::records::Observation;
use crate::records::settings::RecordsConfig;
use crate::records::sources::time_requests::{self, TimeRequest, TimeUnit};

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
pub fn blocks(key: &TaskKey, request: &Recommendation, time: &TimeRequest) -> Vec<Block> {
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
    Pbs,
    Nextflow,
}

impl Dialect {
    pub fn of(system: System) -> Self {
        match system {
            System::Slurm => Self::Sbatch,
            System::Pbs => Self::Pbs,
            System::Nextflow => Self::Nextflow,
            _ => Self::SubmitFile,
        }
    }

    /// Only a submit file has a choice of attributes for `time`.
    pub fn lines(self, key: &TaskKey, request: &Recommendation, time: &TimeRequest) -> Vec<String> {
        let others = match self {
            Self::SubmitFile => submit::submit_lines(request, time),
            Self::Pbs => pbs::pbs_lines(request),
            Self::Sbatch => slurm::sbatch_lines(request),
            Self::Nextflow => nextflow::config_lines(key.task(), request),
        };
        [gpus::lines(self, request), others].concat()
    }

    pub fn comment_mark(self) -> &'static str {
        if self == Self::Nextflow { "//" } else { "#" }
    }

    fn caption(self) -> &'static str {
        match self {
            Self::SubmitFile => "For an HTCondor submit file",
            Self::Sbatch => "For a Slurm batch script",
            Self::Pbs => "For a PBS or Torque batch script",
            Self::Nextflow => "For nextflow.config",
        }
    }
}
