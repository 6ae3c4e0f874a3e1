//! A history's jobs, as the pool sees them.

use foldhash::HashMap;

use super::machines::{Pool, Room};
use super::queue::Request;
use crate::backtest::history::History;
use crate::model::resource::Resource;
use crate::model::rounding::{ceil_u32, round_up, wall_step_minutes};
use crate::model::sample::Sample;
use crate::model::values::Measure;
use crate::plan::pool::{USUAL_SLOT_STEP_MB, in_steps};

/// Advice tells input sizes apart no more finely than this.
const INPUT_STEPS_A_DOUBLING: f64 = 8.0;

#[derive(Default)]
pub(super) struct Workload {
    /// In the order of their submission.
    pub jobs: Vec<Job>,
    pub batches: Vec<Batch>,
    pub num_owners: usize,
    /// Time 0 of the simulation, in epoch seconds.
    pub first_submit_s: u32,
    pub gaps: Gaps,
}

/// Where the history does not tell the model what it needs.
#[derive(Clone, Copy, Debug, Default)]
pub struct Gaps {
    /// They arrive when they really started.
    pub num_without_submit_time: usize,
    /// They are left out: no machine is large enough for them, or lives long enough.
    pub num_too_large: usize,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Job {
    pub submit_s: u32,
    pub run_s: u32,
    /// 0 where it was not measured.
    pub needed_mb: u32,
    pub batch: u32,
    /// Its index among its task's records.
    pub record: u32,
}

/// Jobs of one task that asked for the same, and so get the same advice. They start in their order.
#[derive(Clone, Copy)]
pub(super) struct Batch {
    pub owner: u32,
    pub own: Request,
    /// The task's place in the history, and the record of one of the jobs.
    pub task: u32,
    pub record: u32,
}

#[derive(Clone, Copy)]
pub(super) enum Requests {
    AsSubmitted,
    /// Each job asks for the memory and the time that it will use, but for no more memory than it did.
    Perfect,
}

impl Workload {
    pub fn of(history: &History, pool: &Pool, requests: Requests) -> Self {
        let (mut workload, room) = (Self::default(), Room::of_empty(pool));
        let mut owners = HashMap::default();
        for (task, (key, of_task)) in (0..).zip(&history.tasks) {
            let num_owners = owners.len() as u32;
            let (name, group) = &of_task.account;
            let owner = *owners.entry((name.as_deref().unwrap_or(key.as_str()), group)).or_insert(num_owners);
            let mut batches = HashMap::default();
            for &record in &of_task.jobs_by_start {
                let run = of_task.records.get(record);
                let job = Job { record, ..Job::of(&run) };
                let submitted = submitted_request(&run, job, pool);
                if !room.could_ever_take(submitted.with_time_for(job.run_s)) {
                    workload.gaps.num_too_large += 1;
                    continue;
                }
                workload.gaps.num_without_submit_time += usize::from(run.submit_s().is_none());
                let own = match requests {
                    Requests::AsSubmitted => submitted,
                    Requests::Perfect => perfect_request(submitted, job, &room, pool),
                };
                let batch = *batches.entry((own, what_advice_reads(&run))).or_insert_with(|| {
                    workload.batches.push(Batch { owner, own, task, record });
                    workload.batches.len() as u32 - 1
                });
                workload.jobs.push(Job { batch, ..job });
            }
        }
        // Of jobs that were submitted together, those that really started first go first.
        let tasks: Vec<_> = history.tasks.values().collect();
        let start_s =
            |job: &Job| tasks[workload.batches[job.batch as usize].task as usize].records.get(job.record).start_s;
        workload.jobs.sort_by_cached_key(|job| (job.submit_s, start_s(job)));
        let first_submit_s = workload.jobs.first().map_or(0, |job| job.submit_s);
        workload.jobs.iter_mut().for_each(|job| job.submit_s -= first_submit_s);
        Self { num_owners: owners.len(), first_submit_s, ..workload }
    }
}

impl Job {
    fn of(run: &Sample) -> Self {
        Self {
            submit_s: run.submit_s().unwrap_or(run.start_s),
            run_s: run.wall_s().map_or(run.end_s.saturating_sub(run.start_s), ceil_u32).max(1),
            needed_mb: run.enforced(Resource::Memory).map_or(0, ceil_u32),
            ..Self::default()
        }
    }
}

/// A job that stated no memory holds what it used.
fn submitted_request(run: &Sample, job: Job, pool: &Pool) -> Request {
    let minutes = run.requested(Resource::WallTime).filter(|_| pool.lifetime_s.is_some());
    Request {
        cores: run.cores().or(run.requested_cores()).unwrap_or(1).into(),
        memory_mb: run.requested(Resource::Memory).map_or(in_steps(job.needed_mb, USUAL_SLOT_STEP_MB), ceil_u32),
        wall_s: minutes.map_or(0, |minutes| ceil_u32(minutes * 60.0)),
        is_lowered: false,
    }
}

/// In the steps of slots and of advice, which keeps the number of different requests small.
fn perfect_request(submitted: Request, job: Job, room: &Room, pool: &Pool) -> Request {
    let mut request = submitted;
    let needed_mb = in_steps(job.needed_mb, USUAL_SLOT_STEP_MB);
    if (1..submitted.memory_mb).contains(&needed_mb) {
        (request.memory_mb, request.is_lowered) = (needed_mb, true);
    }
    if pool.lifetime_s.is_none() {
        return request;
    }
    let minutes = f64::from(job.run_s) / 60.0;
    let rounded = Request { wall_s: round_up(minutes, wall_step_minutes(minutes)).saturating_mul(60), ..request };
    if room.could_ever_take(rounded) { rounded } else { Request { wall_s: job.run_s, ..request } }
}

/// Runs of one task that agree in this get the same decision.
fn what_advice_reads(run: &Sample) -> ([Measure; 4], u16, Option<i32>) {
    let amounts = &run.amounts;
    let requested =
        [amounts.time.requested_min, amounts.cores.requested, amounts.memory.requested, amounts.disk.requested];
    let input_step = run.input_size.get().map(|size| (size.log2() * INPUT_STEPS_A_DOUBLING).ceil() as i32);
    (requested, run.marks, input_step)
}
