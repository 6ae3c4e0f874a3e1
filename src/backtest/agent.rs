//! Stands in for the service and its agent: it takes in jobs that have ended, and decides those that are to start.

use std::rc::Rc;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::history::{History, TaskHistory};
use super::{Decision, rules_when_switched_on};
use crate::engine::settings::EngineSettings;
use crate::engine::{Delivery, Engine};
use crate::model::kin::KeyKind;
use crate::model::resource::Resource;
use crate::model::sample::{Outcome, Sample, Stage};
use crate::model::task::TaskKey;
use crate::model::update::Update;
use crate::model::values::Measure;
use crate::plan::job::{Job, Overrun};
use crate::plan::pool::AssumedPool;
use crate::plan::{Rules, decide};
use crate::policy::Trail;
use crate::window::watermark::AwaitedWatermark;

/// The service works in passes and damps its output, so it is never fresher than this: a task is
/// sized again each time that its window has taken in a 500th of its size, and a family a 50th.
const TASK_JOBS_PER_NEW_RECORD: usize = 500;
const KIN_JOBS_PER_NEW_RECORD: usize = 50;
/// A longer history is sized more seldom in proportion, so that it takes minutes and not hours,
/// but at least each time that a tenth of a window is new.
const MAX_RECORDS_AT_FULL_PACE: usize = 250_000;
const MIN_JOBS_PER_NEW_RECORD: usize = 10;

/// A key's advice as it was last worked out.
#[derive(Default)]
struct LatestAdvice {
    update: Option<Rc<Update>>,
    num_jobs: usize,
    num_new_records: usize,
    awaited: Vec<AwaitedWatermark>,
}

pub(super) struct Agent {
    pub engine: Engine,
    rules: Rc<Rules>,
    is_retried: bool,
    /// Of the whole history.
    num_records: usize,
    latest: HashMap<TaskKey, LatestAdvice>,
    /// Most jobs get the same as another, and share it.
    decisions: HashSet<Arc<Decision>>,
}

impl Agent {
    pub fn new(history: &History, settings: &EngineSettings, is_retried: bool) -> Self {
        Self {
            engine: Engine::whole(settings).without_sums(),
            rules: Rc::new(rules_when_switched_on(&settings.rules)),
            is_retried,
            num_records: history.num_records,
            latest: HashMap::default(),
            decisions: HashSet::default(),
        }
    }

    pub fn observe<'k>(&mut self, filings: impl Iterator<Item = (&'k TaskKey, Sample)>) {
        for (key, sample) in filings {
            let taken = self.engine.observe(Engine::ONLY_SHARD, key.as_str(), sample, Delivery::Replayed);
            taken.expect("the engine owns every task");
            self.latest.entry(key.clone()).or_default().num_new_records += 1;
        }
    }

    /// For a task that has no more jobs to decide.
    pub fn forget(&mut self, key: &TaskKey) {
        self.latest.remove(key);
        self.engine.forget_jobs(Engine::ONLY_SHARD, key);
    }

    pub fn update_of(&mut self, key: &TaskKey) -> Option<Rc<Update>> {
        let (latest, engine) = (self.latest.get_mut(key)?, self.engine.view());
        let at_full_pace = if KeyKind::of(key).is_kin() { KIN_JOBS_PER_NEW_RECORD } else { TASK_JOBS_PER_NEW_RECORD };
        let in_proportion = at_full_pace * MAX_RECORDS_AT_FULL_PACE / self.num_records;
        let jobs_per_new_record = in_proportion.clamp(MIN_JOBS_PER_NEW_RECORD, at_full_pace);
        if latest.num_new_records * jobs_per_new_record > latest.num_jobs
            || latest.awaited.iter().any(|awaited| engine.has_reached(key, *awaited))
        {
            let assessment = engine.task(key, None).found()?.assess(&mut Trail::default());
            *latest = LatestAdvice {
                num_jobs: assessment.jobs.finished.len(),
                num_new_records: 0,
                awaited: assessment.advice.awaited,
                update: Some(Rc::new(assessment.update)),
            };
        }
        latest.update.clone()
    }

    /// `note` is told of each update that is looked up.
    pub fn decide(
        &mut self,
        key: &TaskKey,
        task: &TaskHistory,
        job: &Sample,
        mut note: impl FnMut(&TaskKey, &Option<Rc<Update>>),
    ) -> Arc<Decision> {
        let mut job = Job::of_run(key.clone(), task.family.clone(), job);
        if !self.is_retried {
            job.memory.overrun = Overrun::Final;
        }
        let (pool, rules) = (AssumedPool::of(key.system()), self.rules.clone());
        let lookup = |key: &TaskKey| {
            let update = self.update_of(key);
            note(key, &update);
            update
        };
        let decision = Decision::of(&decide(&job, lookup, &pool, &rules, None).plan, &job);
        if let Some(shared) = self.decisions.get(&decision) {
            return shared.clone();
        }
        let shared = Arc::new(decision);
        self.decisions.insert(shared.clone());
        shared
    }
}

/// Where a kill is final, a pool never learns the peak of a job that it has killed.
pub(super) fn as_it_would_have_run(record: &Sample, decision: &Decision) -> Sample {
    let mut seen = *record;
    if let Some(minutes) = decision.wall_min {
        seen.amounts.time.tuned_min = Measure::new(minutes.into());
    }
    let Some(limit_mb) = decision.ladder_mb.first().filter(|_| !decision.is_retried).map(|mb| f64::from(*mb)) else {
        return seen;
    };
    let was_killed_above =
        record.outcome == Outcome::MemoryKilled && record.amounts.memory.granted.get() > Some(limit_mb);
    if record.enforced(Resource::Memory) > Some(limit_mb) || was_killed_above {
        let limit = Measure::new(limit_mb);
        (
            seen.amounts.memory.used,
            seen.amounts.memory.enforced,
            seen.amounts.rounded_memory_mb,
            seen.amounts.memory.granted,
        ) = (limit, limit, limit, limit);
        if record.stage != Stage::Running {
            seen.outcome = Outcome::MemoryKilled;
        }
    }
    seen
}
