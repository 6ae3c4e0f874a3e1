//! The schedd on this machine, as a [`Scheduler`].

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::{Duration, Instant, UNIX_EPOCH};

use anyhow::{Context, Result};

use super::constraint;
use super::evaluation::Projection;
use super::factories::{self, Factories};
use super::negotiation;
use super::queue::{self, Alike};
use super::schedd::Tools;
use super::site::Site;
use super::sweep::{self, Sweeper};
use crate::apply::advice::KnownAdvice;
use crate::apply::findings::Findings;
use crate::apply::scheduler::{Change, Edit, Hold, JobId, Listing, Outcome, Scheduler, SystemClock};
use crate::apply::settings::{ApplyConfig, Mode};
use crate::plan::Rules;
use crate::plan::rescues::Rescues;
use crate::records::Reader;
use crate::records::attr::Attr;
use crate::records::sources::time_requests::{self, TimeRequest};
use crate::runtime::stop::Stop;

/// Bounds on following what expressions read. What needs more stays unknown, and its job is left alone.
const MAX_ROUNDS: usize = 6;
const MAX_ADDED_ATTRIBUTES: usize = 500;
/// The first query of all finds out what expressions read, and is repeated with that. So it asks for only a few jobs.
const NUM_JOBS_SAMPLED: usize = 500;
/// A negotiator may take requests from daemons alone, and logs each that it refuses.
const REST_AFTER_A_REFUSAL: Duration = Duration::from_secs(600);
const RELEASE_REASON: &str = "jobsizer gave the job its own requests back";

pub type Agent = crate::apply::Agent<Schedd, SystemClock>;

impl Agent {
    /// `reader` must name tasks as the source of the advice does.
    pub fn new(config: ApplyConfig, reader: Reader, mode: Mode, stop: Stop) -> Result<Self> {
        Self::over(
            Schedd::new(config.clone(), reader, mode, stop.clone())?,
            SystemClock::new(stop),
            config,
            mode,
            std::io::stdout(),
        )
    }
}

pub struct Schedd {
    config: ApplyConfig,
    rules: Rules,
    mode: Mode,
    reader: Reader,
    times: Vec<TimeRequest>,
    tools: Tools,
    site: Site,
    rescues: Rescues,
    factories: Factories,
    /// What every query asks for.
    usual_attributes: BTreeSet<String>,
    /// What the jobs' expressions read beside those. Remembered so that, as a rule, one query is enough.
    added_attributes: BTreeSet<String>,
    /// `JOB_QUEUE_LOG`, once it has been asked for. Only its size and date are read.
    queue_log: Option<Option<PathBuf>>,
    highest_cluster: u32,
    has_listed: bool,
}

impl Schedd {
    fn new(config: ApplyConfig, reader: Reader, mode: Mode, stop: Stop) -> Result<Self> {
        let times = time_requests::table(&reader.config().time_requests)?;
        config.check_time_limits(&times)?;
        Ok(Self {
            tools: Tools::new(config.tool_timeout, stop),
            rules: config.rules(),
            usual_attributes: sweep::attributes(&reader, &times, &config),
            added_attributes: BTreeSet::new(),
            site: Site::default(),
            rescues: Rescues::default(),
            factories: Factories::default(),
            queue_log: None,
            highest_cluster: 0,
            has_listed: false,
            config,
            mode,
            reader,
            times,
        })
    }

    fn query(&self, max_jobs: Option<usize>, constraint: &str, attributes: &BTreeSet<String>) -> Result<Vec<Alike>> {
        let is_named_by_number =
            self.reader.naming_attributes().any(|name| queue::NUMBERS.map(Attr::name).contains(&name));
        let may_share =
            !is_named_by_number && !self.added_attributes.iter().any(|name| differs_between_alike_jobs(name));
        let task_of = |json: &str| format!("{:?}", self.reader.queued_job(json).map(|job| (job.key, job.family)));
        let json = self.tools.query_at_most(max_jobs, constraint, attributes.iter().map(String::as_str))?;
        queue::parse(&json, may_share, task_of).context("condor_q")
    }

    /// Takes note of what the jobs' expressions have read, with what most jobs need first. A listing of the whole
    /// queue also shows what is no longer needed. Returns whether anything is new.
    fn add_attributes(&mut self, looked_up: BTreeMap<String, usize>, is_whole_queue: bool) -> bool {
        let is_added = |name: &str| !self.usual_attributes.contains(name) || differs_between_alike_jobs(name);
        let mut names: Vec<(String, usize)> = looked_up.into_iter().filter(|(name, _)| is_added(name)).collect();
        names.sort_by_key(|(_, num_jobs)| Reverse(*num_jobs));
        let mut wanted: BTreeSet<String> = names.into_iter().take(MAX_ADDED_ATTRIBUTES).map(|(name, _)| name).collect();
        let is_any_new = !wanted.is_subset(&self.added_attributes);
        if (is_any_new || !is_whole_queue) && wanted.len() + self.added_attributes.len() <= MAX_ADDED_ATTRIBUTES {
            wanted.append(&mut self.added_attributes);
        }
        self.added_attributes = wanted;
        is_any_new
    }
}

/// While an expression reads such an attribute, each job needs a plan of its own.
fn differs_between_alike_jobs(name: &str) -> bool {
    queue::NUMBERS.map(Attr::name).iter().chain(&queue::ARGUMENTS).any(|own| own.eq_ignore_ascii_case(name))
}

impl Scheduler for Schedd {
    fn list(&mut self, listing: Listing, advice: &KnownAdvice, now_s: i64) -> Result<Findings> {
        let has_advice = advice.in_force(now_s).next().is_some();
        self.site.refresh(&self.tools, has_advice || listing == Listing::Undo)?;
        self.rescues.forget_old(now_s);
        let constraint = constraint::of_listing(listing, self.highest_cluster);
        let (mut queue, mut projection, mut query_time) = (Vec::new(), Projection::default(), Duration::ZERO);
        let mut needs_query = true;
        for round in 1.. {
            let max_jobs = (round == 1 && !self.has_listed).then_some(NUM_JOBS_SAMPLED);
            if needs_query {
                let (attributes, start) = (&self.usual_attributes | &self.added_attributes, Instant::now());
                queue = self.query(max_jobs, &constraint, &attributes)?;
                projection = Projection::of(attributes);
                query_time += start.elapsed();
            }
            // A round that lacked an attribute may find a rescue that the next one does not.
            let mut rescues = self.rescues.clone();
            let Self { config, rules, mode, reader, times, site, .. } = &*self;
            let projection = &projection;
            let sweeper =
                Sweeper { config, rules, mode: *mode, listing, reader, times, advice, site, projection, now_s };
            let (findings, looked_up) = sweeper.plan(&queue, &mut rescues);
            needs_query = self.add_attributes(looked_up.of_jobs, listing == Listing::Whole) || max_jobs.is_some();
            let has_new_slots = self.site.fetch_of_slots(&self.tools, looked_up.of_slots);
            if !(needs_query || has_new_slots) || round == MAX_ROUNDS {
                if matches!(listing, Listing::Whole | Listing::StoppedOrNew { .. }) {
                    let clusters = queue.iter().flat_map(|alike| &alike.jobs).map(|job| job.cluster);
                    self.highest_cluster = clusters.fold(self.highest_cluster, u32::max);
                }
                (self.rescues, self.has_listed) = (rescues, true);
                return Ok(Findings { query_time, ..findings });
            }
        }
        unreachable!("the last round returns")
    }

    fn edit(&mut self, edit: &Edit, jobs: &[JobId]) -> Result<Outcome> {
        self.tools.edit(&constraint::of(edit, jobs), &edit.changes, jobs.len())
    }

    fn annotate(&mut self, changes: &[Change], jobs: &[JobId]) -> Result<bool> {
        self.tools.edit_by_number(jobs, changes)
    }

    fn unedited(&mut self, edit: &Edit, jobs: &[JobId]) -> Result<Vec<JobId>> {
        let numbers = ["clusterid", "procid"].map(str::to_owned).into();
        let queue = self.query(None, &constraint::unedited(edit, jobs), &numbers)?;
        let mut jobs: Vec<JobId> = queue.into_iter().flat_map(|alike| alike.jobs).collect();
        jobs.sort_unstable();
        Ok(jobs)
    }

    fn release(&mut self, hold: Hold, jobs: &[JobId]) -> Result<Outcome> {
        self.tools.release(&constraint::to_release(hold, jobs), RELEASE_REASON)
    }

    fn delay_new_jobs(&mut self, clusters: &BTreeSet<u32>, now_s: i64) {
        for cluster in self.factories.take_due(clusters.iter().copied(), now_s) {
            // The cluster may have ended. At worst its jobs start before their edits.
            if let Err(error) = self.tools.stdout_of("condor_qedit", &[&cluster.to_string(), &factories::delay(now_s)])
            {
                tracing::debug!(cluster, "its new jobs will not wait for their edits: {error:#}");
            }
        }
    }

    fn ask_for_matches(&mut self) -> Duration {
        negotiation::ask_if_there_is_room(&self.tools, &self.site.schedd).unwrap_or_else(|error| {
            tracing::info!("cannot ask for a negotiation, so edited jobs wait for the next one: {error:#}");
            REST_AFTER_A_REFUSAL
        })
    }

    fn queue_version(&mut self) -> Option<u128> {
        let ask = || self.tools.setting("JOB_QUEUE_LOG").ok().flatten().map(PathBuf::from);
        let log = self.queue_log.get_or_insert_with(ask).as_ref()?.metadata().ok()?;
        Some(log.modified().ok()?.duration_since(UNIX_EPOCH).ok()?.as_nanos() ^ u128::from(log.len()) << 64)
    }
}
