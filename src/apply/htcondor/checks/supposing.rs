//! What the agent would do to the queue if every job had advice. The agent's own sweep says so, and edits nothing.

use std::collections::BTreeMap;

use anyhow::Result;
use serde_json::json;
use strum::IntoEnumIterator;

use crate::apply::advice::KnownAdvice;
use crate::apply::findings::Findings;
use crate::apply::htcondor::Agent;
use crate::apply::htcondor::queue::{self, IDLE};
use crate::apply::htcondor::schedd::Tools;
use crate::apply::scheduler::{Listing, Purpose, Scheduler};
use crate::apply::settings::{ApplyConfig, Mode};
use crate::model::resource::Resource;
use crate::model::segment::Segment;
use crate::model::sizes::{Requested, Sizes, Space, WallTime};
use crate::model::task::TaskKey;
use crate::model::update::{SCHEMA, Update, time_of};
use crate::model::words::counted;
use crate::plan::Note;
use crate::records::Reader;
use crate::records::settings::RecordsConfig;
use crate::runtime::clock;
use crate::runtime::stop::Stop;

use super::Answer;

/// A job is supposed to need no more time than this.
const RUN_MINUTES: u32 = 60;
const ADVICE_LASTS_S: i64 = 86_400;

pub struct Supposing<'a> {
    pub tools: &'a Tools,
    pub config: &'a ApplyConfig,
    pub records: &'a RecordsConfig,
}

impl Supposing<'_> {
    /// The share of the idle jobs whose request could be halved, and what keeps the others out. It is that of memory,
    /// where most of the gain is, unless memory is not edited.
    pub fn editable_share(&self) -> Result<Answer> {
        let Some(resource) = [Resource::Memory, Resource::WallTime].into_iter().find(|it| self.config.edits(*it))
        else {
            return Ok(Answer::Warning("apply.memory and apply.wall_time are both off".into()));
        };
        let half_mb = |own_mb: u32| (own_mb / 2).max(self.config.min_memory_mb);
        let findings = self.sweep(Listing::Whole, resource, half_mb)?;
        if findings.num_idle == 0 {
            return Ok(Answer::Warning("no job is idle, so there is no telling how many could be edited".into()));
        }

        let advised = findings.edits.iter().filter(|(edit, _)| edit.purpose == Purpose::Advise);
        let num_editable: usize = advised.flat_map(|(_, tasks)| tasks.values()).map(Vec::len).sum();
        let mut text = format!(
            "with advice, the {} of {num_editable} of {} ({}%) could be lowered",
            resource.entry().noun,
            counted(findings.num_idle, "idle job"),
            100 * num_editable / findings.num_idle,
        );
        if resource != Resource::Memory {
            text += "; apply.memory is off";
        }
        for (num_jobs, reason) in reasons(&findings, findings.num_idle.saturating_sub(num_editable)) {
            text += &format!("\n        {}: {reason}", counted(num_jobs, "job"));
        }
        Ok(if num_editable == 0 { Answer::Warning(text) } else { Answer::Fine(text) })
    }

    /// Only `resource` is edited. `advised_mb` gives the advice for a job's own request of memory.
    pub fn sweep(&self, listing: Listing, resource: Resource, advised_mb: impl Fn(u32) -> u32) -> Result<Findings> {
        let (reader, now_s) = (Reader::new(self.records, None)?, clock::now_s());
        let mut advice = KnownAdvice::complete_and_empty();
        for (task, requests) in self.idle_requests(&reader, listing)? {
            let segment =
                |requested| Segment { sizes: sizes_for(requested, &advised_mb), requested, input_size: None, jobs: 0 };
            advice.insert(Update { segments: requests.into_iter().map(segment).collect(), ..blank(&task, now_s)? });
        }
        let config = ApplyConfig {
            memory: resource == Resource::Memory,
            wall_time: resource == Resource::WallTime,
            disk: false,
            cores: false,
            time_limits: if resource == Resource::WallTime { self.config.time_limits.clone() } else { Vec::new() },
            ..self.config.clone()
        };
        Agent::new(config, reader, Mode::Edit, Stop::default())?.scheduler.list(listing, &advice, now_s)
    }

    /// The distinct requests of each task.
    fn idle_requests(&self, reader: &Reader, listing: Listing) -> Result<BTreeMap<TaskKey, Vec<Requested>>> {
        let constraint = match listing {
            Listing::One(job) => format!("ClusterId == {}", job.cluster),
            _ => format!("JobStatus == {IDLE}"),
        };
        let json = self.tools.query(&constraint, reader.queued_job_attributes().chain(["ClusterId", "ProcId"]))?;
        let mut tasks: BTreeMap<TaskKey, Vec<Requested>> = BTreeMap::new();
        for job in queue::parse(&json, false, str::to_owned)?.iter().filter_map(|it| reader.queued_job(&it.json)) {
            let (requests, requested) =
                (tasks.entry(job.key).or_default(), Requested { disk_mb: None, ..job.requested });
            if !requests.contains(&requested) {
                requests.push(requested);
            }
        }
        Ok(tasks)
    }
}

/// Why `num_left` jobs get no edit, with the number of jobs for each reason. The commonest comes first.
pub fn reasons(findings: &Findings, num_left: usize) -> Vec<(usize, String)> {
    let mut reasons: Vec<_> = Note::iter().map(|note| (findings.left_alone(note).num_jobs, note.sentence())).collect();
    let num_explained: usize = reasons.iter().map(|(num_jobs, _)| num_jobs).sum();
    let otherwise = "nothing to lower: the request is small already, or the job has run or belongs to no task";
    reasons.push((num_left.saturating_sub(num_explained), otherwise.into()));
    reasons.retain(|(num_jobs, _)| *num_jobs > 0);
    reasons.sort_by_key(|(num_jobs, _)| std::cmp::Reverse(*num_jobs));
    reasons
}

fn sizes_for(requested: Requested, advised_mb: impl Fn(u32) -> u32) -> Sizes {
    let mb = advised_mb(requested.memory_mb.unwrap_or(0));
    let estimated_minutes = requested.wall_minutes.map_or(RUN_MINUTES, |own| own.div_ceil(2).min(RUN_MINUTES));
    Sizes {
        memory: Some(Space {
            request_mb: Some(mb),
            ladder_mb: vec![mb],
            at_cores: requested.cores,
            ..Space::default()
        }),
        wall_time: Some(WallTime { estimated_minutes, at_cores: requested.cores, cpu_work_hs06_s: None }),
        ..Sizes::default()
    }
}

/// An update that advises nothing, and is fresh.
fn blank(task: &TaskKey, now_s: i64) -> Result<Update> {
    Ok(serde_json::from_value(json!({
        "schema": SCHEMA, "system": task.system(), "task": task.task(), "revision": "supposed",
        "as_of": time_of(now_s), "expires_at": time_of(now_s + ADVICE_LASTS_S),
    }))?)
}
