//! Replays one group of related tasks through the engine, in a closed loop: each job is sized from
//! what had ended before it started, and the engine then sees what would have become of it.

use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::history::{History, TaskHistory};
use super::{Decided, Decision};
use crate::engine::settings::EngineSettings;
use crate::engine::{Delivery, Engine};
use crate::model::kin::is_kin;
use crate::model::resource::Resource;
use crate::model::rounding::ceil_u32;
use crate::model::sample::{Mark, Outcome, Sample, Stage};
use crate::model::selection::{JobFacts, advice_for_job};
use crate::model::sizes::Requested;
use crate::model::task::TaskKey;
use crate::model::update::Update;
use crate::model::values::{Count, Measure, NameHash};
use crate::policy::Trail;
use crate::window::watermark::{AwaitedWatermark, SLOTS_KEPT, Tick};

/// The service works in passes and damps its output, so it is never fresher than this: a task is
/// sized again each time that its window has taken in a 500th of its size, and a family a 50th.
const TASK_JOBS_PER_NEW_RECORD: usize = 500;
const KIN_JOBS_PER_NEW_RECORD: usize = 50;
/// A longer history is sized more seldom in proportion, so that it takes minutes and not hours,
/// but at least each time that a tenth of a window is new.
const MAX_RECORDS_AT_FULL_PACE: usize = 250_000;
const MIN_JOBS_PER_NEW_RECORD: usize = 10;

/// A record of one of the group's tasks, with the time at which something happens to it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Event {
    time_s: u32,
    task: u32,
    index: u32,
}

/// A key's advice as it was last worked out.
#[derive(Default)]
struct Standing {
    update: Option<Rc<Update>>,
    num_jobs: usize,
    num_new_records: usize,
    awaited: Vec<AwaitedWatermark>,
}

pub(super) struct Replay<'h> {
    history: &'h History,
    group: &'h [(&'h TaskKey, &'h TaskHistory)],
    is_retried: bool,
    engine: Engine,
    standing: HashMap<TaskKey, Standing>,
    retired: HashSet<u32>,
    sources: BTreeSet<NameHash>,
    /// What each job that has started and not ended was given, by its task and its hash.
    in_flight: HashMap<(u32, u64), Arc<Decision>>,
    /// Most jobs get the same as another, and share it.
    decisions: HashSet<Arc<Decision>>,
}

impl<'h> Replay<'h> {
    pub fn new(
        history: &'h History,
        group: &'h [(&'h TaskKey, &'h TaskHistory)],
        settings: &EngineSettings,
        is_retried: bool,
    ) -> Self {
        Self {
            history,
            group,
            is_retried,
            engine: Engine::whole(settings).without_sums(),
            standing: HashMap::default(),
            retired: HashSet::default(),
            sources: BTreeSet::new(),
            in_flight: HashMap::default(),
            decisions: HashSet::default(),
        }
    }

    /// `decided` holds the group's tasks in the same order.
    pub fn decide_all(mut self, decided: &mut [Decided]) {
        let mut starts = Vec::with_capacity(decided.iter().map(Decided::num_jobs).sum());
        let mut ends = Vec::with_capacity(decided.iter().map(|task| task.history.records.len()).sum());
        for (task, of_task) in (0..).zip(decided.iter_mut()) {
            of_task.decisions.reserve_exact(of_task.num_jobs());
            starts.extend((0..).zip(of_task.jobs()).map(|(index, (job, _))| Event {
                time_s: job.start_s,
                task,
                index,
            }));
            let records = (0..).zip(of_task.history.records.iter());
            ends.extend(records.map(|(index, record)| Event { time_s: record.end_s, task, index }));
        }
        starts.sort_unstable();
        ends.sort_unstable();

        let mut ends = ends.into_iter().peekable();
        for start in starts {
            while let Some(end) = ends.next_if(|end| end.time_s < start.time_s) {
                self.observe(end);
            }
            self.advance_watermarks(start.time_s);
            let of_task = &mut decided[start.task as usize];
            let job = of_task.job(start.index as usize);
            let decision = self.decide(start.task, &job);
            self.in_flight.insert((start.task, job.job), decision.clone());
            of_task.decisions.push(decision);
            if of_task.decisions.len() == of_task.num_jobs() {
                self.retire(start.task);
            }
        }
    }

    /// Once a task's last job has started, only its families need its records.
    fn retire(&mut self, task: u32) {
        let (key, _) = self.group[task as usize];
        self.retired.insert(task);
        self.standing.remove(key);
        self.engine.forget_jobs(Engine::ONLY_SHARD, key);
    }

    fn observe(&mut self, end: Event) {
        let (key, task) = self.group[end.task as usize];
        let record = &task.records.get(end.index);
        let decision = match record.stage {
            Stage::Running => self.in_flight.get(&(end.task, record.job)).cloned(),
            _ => self.in_flight.remove(&(end.task, record.job)),
        };
        let seen = decision.map_or(*record, |decision| as_it_would_have_run(record, &decision));
        self.sources.extend(seen.source);
        let is_retired = self.retired.contains(&end.task);
        for (key, sample) in seen.filings(key, task.family.as_ref(), &task.kin).skip(is_retired.into()) {
            let taken = self.engine.observe(Engine::ONLY_SHARD, key.as_str(), sample, Delivery::Replayed);
            taken.expect("the engine owns every task");
            self.standing.entry(key.clone()).or_default().num_new_records += 1;
        }
    }

    /// The ticks come from every group's jobs.
    fn advance_watermarks(&mut self, now_s: u32) {
        for &source in &self.sources {
            let newest_first = self.history.ticks.range((source, 0)..=(source, now_s)).rev();
            for (&(_, slot_start_s), _) in newest_first.filter(|(_, first_s)| **first_s < now_s).take(SLOTS_KEPT) {
                if !self.engine.observe_tick(Engine::ONLY_SHARD, Tick { source, slot_start_s }) {
                    break;
                }
            }
        }
    }

    fn update_of(&mut self, key: &TaskKey) -> Option<Rc<Update>> {
        let (standing, engine) = (self.standing.get_mut(key)?, self.engine.view());
        let at_full_pace = if is_kin(key.as_str()) { KIN_JOBS_PER_NEW_RECORD } else { TASK_JOBS_PER_NEW_RECORD };
        let in_proportion = at_full_pace * MAX_RECORDS_AT_FULL_PACE / self.history.num_records;
        let jobs_per_new_record = in_proportion.clamp(MIN_JOBS_PER_NEW_RECORD, at_full_pace);
        if standing.num_new_records * jobs_per_new_record > standing.num_jobs
            || standing.awaited.iter().any(|awaited| engine.has_reached(key, *awaited))
        {
            let assessment = engine.task(key, None).found()?.assess(&mut Trail::default());
            *standing = Standing {
                num_jobs: assessment.jobs.finished.len(),
                num_new_records: 0,
                awaited: assessment.advice.awaited,
                update: Some(Rc::new(assessment.update)),
            };
        }
        standing.update.clone()
    }

    fn decide(&mut self, task: u32, job: &Sample) -> Arc<Decision> {
        let (key, task) = self.group[task as usize];
        let amount = |resource: Resource| (resource.entry().requested)(job).map(ceil_u32);
        let requested = Requested {
            wall_minutes: amount(Resource::WallTime),
            cores: job.requested_cores.get(),
            memory_mb: amount(Resource::Memory),
            disk_mb: amount(Resource::Disk),
        };
        let facts = JobFacts { task: key, family: task.family.as_ref(), requested, input_size: job.input_size.get() };
        let decision = match advice_for_job(&facts, |key| self.update_of(key)) {
            Ok(advice) if !job.has(Mark::OptedOut) => {
                let may_lower = advice.update.requested.covers(&requested) && !job.has(Mark::Retry);
                let is_retried = self.is_retried && !key.system().is_kill_final();
                Decision::of(advice.update.sizes, requested, may_lower, is_retried)
            }
            _ => Decision::default(),
        };
        if let Some(shared) = self.decisions.get(&decision) {
            return shared.clone();
        }
        let shared = Arc::new(decision);
        self.decisions.insert(shared.clone());
        shared
    }
}

/// Where a kill is final, a pool never learns the peak of a job that it has killed.
fn as_it_would_have_run(record: &Sample, decision: &Decision) -> Sample {
    let mut seen = *record;
    if let Some(minutes) = decision.wall_min {
        seen.advised_wall_min = Count::rounded_up(Some(minutes.into()));
    }
    let Some(limit_mb) = decision.ladder_mb.first().filter(|_| !decision.is_retried).map(|mb| f64::from(*mb)) else {
        return seen;
    };
    let was_killed_above = record.outcome == Outcome::MemoryKilled && record.granted_mb.get() > Some(limit_mb);
    if record.enforced_mb.get() > Some(limit_mb) || was_killed_above {
        let limit = Measure::new(limit_mb);
        (seen.used_mb, seen.enforced_mb, seen.usage_mb, seen.granted_mb) = (limit, limit, limit, limit);
        if record.stage != Stage::Running {
            seen.outcome = Outcome::MemoryKilled;
        }
    }
    seen
}
