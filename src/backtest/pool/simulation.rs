//! Runs a workload on a pool, from one event to the next: a submission, the end of a run, or a negotiation cycle.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap, VecDeque};
use std::sync::Arc;

use foldhash::HashMap;

use super::PoolScore;
use super::machines::{Pool, Room, Slot};
use super::negotiator::Negotiator;
use super::queue::{JobNumber, Queue, Request};
use super::sizer::Sizer;
use super::workload::{Batch, Job, Workload};
use crate::backtest::Decision;
use crate::plan::pool::{ROOM_SHOWS_AFTER_S, SEEKS_ROOM_FOR_S};

/// `CLAIM_WORKLIFE`: a claim takes its owner's next job until it is this old.
const CLAIM_LIFE_S: u64 = 1200;
/// A job's end may change the advice of any batch. Deciding all again would cost jobs times batches, so its own batch
/// is decided again, and this many others in turn.
const OTHER_BATCHES_AN_END: usize = 2;
/// From a job's end to the edits that follow from it: jobsizer's own intervals for reading, sizing and sweeping.
const EDIT_DELAY_S: u64 = 3;

/// A job with what it asks for.
#[derive(Clone)]
struct Attempt {
    request: Request,
    decision: Arc<Decision>,
}

/// A batch's jobs that have never started. Only the first of them stands in its owner's queue.
struct Line {
    jobs: VecDeque<JobNumber>,
    attempt: Attempt,
    is_in_turn: bool,
}

#[derive(Clone, Copy)]
struct Claim {
    slot: Slot,
    since_s: u64,
}

struct Run {
    attempt: Attempt,
    claim: Claim,
    start_s: u64,
}

#[derive(Default)]
struct Owner {
    queue: Queue,
    cores_claimed: u64,
}

pub(super) struct Simulation<'w, S> {
    workload: &'w Workload,
    pool: &'w Pool,
    sizer: S,
    now_s: u64,
    room: Room<'w>,
    negotiator: Negotiator,
    /// Until then, the agent asks for a cycle if the last job whose size has changed, which has this request, finds room.
    sought_room: Option<(u64, Request)>,
    lines: Vec<Line>,
    /// The batches that may have waiting jobs, in the order in which they are next decided.
    turns: VecDeque<u32>,
    /// The waiting jobs that have lost a start.
    restarts: HashMap<JobNumber, Attempt>,
    owners: Vec<Owner>,
    waiting_owners: BTreeSet<u32>,
    /// By the time at which they end.
    runs: BTreeMap<(u64, JobNumber), Run>,
    /// The last runs that the sizer has yet to learn from, each with the time at which it does.
    news: VecDeque<(u64, JobNumber, Run)>,
    num_waiting: u64,
    idle_cores: u64,
    score: PoolScore,
}

impl<'w, S: Sizer> Simulation<'w, S> {
    pub fn new(workload: &'w Workload, pool: &'w Pool, sizer: S) -> Self {
        let as_requested = Arc::new(Decision::default());
        let line_of = |batch: &Batch| Line {
            jobs: VecDeque::new(),
            attempt: Attempt { request: batch.own, decision: as_requested.clone() },
            is_in_turn: false,
        };
        Self {
            workload,
            pool,
            sizer,
            now_s: 0,
            room: Room::of_empty(pool),
            negotiator: Negotiator::default(),
            sought_room: None,
            lines: workload.batches.iter().map(line_of).collect(),
            turns: VecDeque::new(),
            restarts: HashMap::default(),
            owners: (0..workload.num_owners).map(|_| Owner::default()).collect(),
            waiting_owners: BTreeSet::new(),
            runs: BTreeMap::new(),
            news: VecDeque::new(),
            num_waiting: 0,
            idle_cores: pool.cores(),
            score: PoolScore::default(),
        }
    }

    pub fn run_to_the_end(mut self) -> PoolScore {
        let mut arrivals = (0..).zip(&self.workload.jobs).peekable();
        loop {
            let next_arrival_s = arrivals.peek().map(|(_, job)| job.submit_s.into());
            let next_end_s = self.runs.keys().next().map(|(end_s, _)| *end_s);
            let next_news_s = self.news.front().map(|(due_s, ..)| *due_s);
            let Some(now_s) =
                [next_arrival_s, next_end_s, next_news_s, self.negotiator.next_cycle_s].into_iter().flatten().min()
            else {
                return self.score;
            };
            self.advance_to(now_s);
            self.follow_news();
            self.end_runs();
            while let Some((job, _)) = arrivals.next_if(|(_, job)| u64::from(job.submit_s) == now_s) {
                self.submit(job);
            }
            if self.negotiator.begins_cycle(now_s) {
                self.negotiate();
            } else if self.agent_finds_room() {
                self.negotiator.note_request(now_s + ROOM_SHOWS_AFTER_S);
            }
        }
    }

    fn agent_finds_room(&self) -> bool {
        let is_found =
            |(until_s, request)| self.now_s < until_s && self.room.machine_for(request, self.now_s).is_some();
        self.num_waiting > 0 && self.sought_room.is_some_and(is_found)
    }

    fn seek_room_for(&mut self, request: Request) {
        self.sought_room = Some((self.now_s + SEEKS_ROOM_FOR_S, request));
    }

    fn advance_to(&mut self, now_s: u64) {
        let passed_s = (now_s - self.now_s) as f64;
        if self.num_waiting > 0 {
            self.score.mean_wait_s += passed_s * self.num_waiting as f64 / self.workload.jobs.len() as f64;
            self.score.idle_core_hours += passed_s * self.idle_cores as f64 / 3600.0;
        }
        self.now_s = now_s;
    }

    fn submit(&mut self, job: JobNumber) {
        let batch = self.job(job).batch;
        if self.lines[batch as usize].jobs.is_empty() {
            self.decide(batch);
            self.enqueue(job, self.lines[batch as usize].attempt.request);
        }
        let line = &mut self.lines[batch as usize];
        line.jobs.push_back(job);
        if !std::mem::replace(&mut line.is_in_turn, true) {
            self.turns.push_back(batch);
        }
        let request = line.attempt.request;
        if request != self.batch_of(job).own {
            self.seek_room_for(request);
        }
        self.num_waiting += 1;
        match self.num_waiting {
            1 => self.negotiator.note_request(self.now_s),
            _ => self.note_change(),
        }
    }

    /// The owner who holds the fewest cores gets each match, for the oldest of its jobs that finds room.
    fn negotiate(&mut self) {
        let place =
            |owners: &[Owner], owner: u32, first_job| Reverse((owners[owner as usize].cores_claimed, first_job, owner));
        let oldest_of = |owner: u32| self.owners[owner as usize].queue.candidates(0).next().map_or(0, |(job, _)| job);
        let mut in_order: BinaryHeap<_> =
            self.waiting_owners.iter().map(|&owner| place(&self.owners, owner, oldest_of(owner))).collect();
        let mut refused: Vec<Request> = Vec::new();
        while self.room.has_a_free_core()
            && let Some(Reverse((_, first_job, owner))) = in_order.pop()
        {
            let found = self.owners[owner as usize].queue.candidates(first_job).find_map(|(job, request)| {
                if refused.iter().any(|other| request.needs_all_of(*other)) {
                    return None;
                }
                let slot = self.room.claim(request, self.now_s);
                if slot.is_none() {
                    refused.retain(|other| !other.needs_all_of(request));
                    refused.push(request);
                }
                Some((job, slot?))
            });
            if let Some((job, slot)) = found {
                self.owners[owner as usize].cores_claimed += u64::from(slot.cores);
                self.idle_cores -= u64::from(slot.cores);
                self.start(job, Claim { slot, since_s: self.now_s });
                in_order.push(place(&self.owners, owner, job + 1));
            }
        }
        // A new pilot may come at any time.
        if self.pool.lifetime_s.is_some() && self.room.has_a_free_core() {
            self.note_change();
        }
    }

    fn start(&mut self, job: JobNumber, claim: Claim) {
        let (restart, batch) = (self.restarts.remove(&job), self.job(job).batch as usize);
        let is_first_start = restart.is_none();
        let attempt = restart.unwrap_or_else(|| self.lines[batch].attempt.clone());
        self.dequeue(job, attempt.request);
        if is_first_start {
            self.lines[batch].jobs.pop_front();
            if let Some(&next) = self.lines[batch].jobs.front() {
                self.enqueue(next, attempt.request);
            }
        }
        self.num_waiting -= 1;
        let run_s = self.room.life_left_s(claim.slot, self.now_s).min(self.job(job).run_s.into());
        self.runs.insert((self.now_s + run_s, job), Run { attempt, claim, start_s: self.now_s });
    }

    /// A claim takes its next job at once, before any advice that the last one's end has changed.
    fn end_runs(&mut self) {
        while let Some(entry) = self.runs.first_entry().filter(|entry| entry.key().0 == self.now_s) {
            let ((_, job), run) = entry.remove_entry();
            match self.request_after_a_loss(job, &run) {
                Some(request) => self.start_again(job, request, run),
                None => {
                    self.score.makespan_s = self.now_s;
                    self.reuse_or_release(self.batch_of(job).owner, run.claim);
                    self.news.push_back((self.now_s + EDIT_DELAY_S, job, run));
                }
            }
        }
    }

    fn follow_news(&mut self) {
        let mut batches_with_news = Vec::new();
        while let Some((_, job, run)) = self.news.pop_front_if(|(due_s, ..)| *due_s == self.now_s) {
            self.sizer.learn(self.job(job), &run.attempt.decision, run.start_s);
            batches_with_news.push(self.job(job).batch);
        }
        for batch in batches_with_news {
            if !self.lines[batch as usize].jobs.is_empty() {
                self.decide(batch);
            }
            (0..OTHER_BATCHES_AN_END).for_each(|_| self.decide_next_in_turn());
        }
    }

    /// `None` if the run that has just ended was the job's last. At its own request, a job ends as it did in the history.
    fn request_after_a_loss(&self, job: JobNumber, run: &Run) -> Option<Request> {
        let (own, job, slot_mb) = (self.batch_of(job).own, self.job(job), run.claim.slot.memory_mb);
        if self.now_s - run.start_s < job.run_s.into() {
            // It was evicted with its pilot. Its next one is taken to last.
            return Some(own.with_time_for(job.run_s));
        }
        if slot_mb >= job.needed_mb.min(own.memory_mb) {
            return None;
        }
        let next_mb = run.attempt.decision.ladder_mb.iter().copied().find(|mb| *mb > slot_mb);
        Some(self.edited(own, next_mb, run.attempt.request.wall_s))
    }

    fn start_again(&mut self, job: JobNumber, request: Request, run: Run) {
        self.score.starts_lost += 1;
        self.score.core_hours_lost += (self.now_s - run.start_s) as f64 * f64::from(run.claim.slot.cores) / 3600.0;
        if run.attempt.request.is_lowered {
            self.seek_room_for(request);
        }
        self.restarts.insert(job, Attempt { request, ..run.attempt });
        self.enqueue(job, request);
        self.num_waiting += 1;
        self.release(self.batch_of(job).owner, run.claim.slot);
    }

    fn reuse_or_release(&mut self, owner: u32, claim: Claim) {
        let is_young = self.now_s - claim.since_s < CLAIM_LIFE_S;
        let fits = |(_, request): &(JobNumber, Request)| self.room.would_take(claim.slot, *request, self.now_s);
        match is_young.then(|| self.owners[owner as usize].queue.candidates(0).find(fits)).flatten() {
            Some((job, _)) => self.start(job, claim),
            None => self.release(owner, claim.slot),
        }
    }

    fn release(&mut self, owner: u32, slot: Slot) {
        self.owners[owner as usize].cores_claimed -= u64::from(slot.cores);
        self.idle_cores += u64::from(slot.cores);
        self.room.release(slot);
        self.note_change();
    }

    fn decide_next_in_turn(&mut self) {
        while let Some(batch) = self.turns.pop_front() {
            let line = &mut self.lines[batch as usize];
            line.is_in_turn = !line.jobs.is_empty();
            if line.is_in_turn {
                self.turns.push_back(batch);
                return self.decide(batch);
            }
        }
    }

    fn decide(&mut self, batch: u32) {
        let Some(decision) = self.sizer.decide(batch) else { return };
        let own = self.workload.batches[batch as usize].own;
        let minutes = decision.wall_min.filter(|_| self.pool.lifetime_s.is_some());
        let wall_s = minutes.map_or(own.wall_s, |minutes| minutes.saturating_mul(60));
        let request = self.edited(own, decision.ladder_mb.first().copied(), wall_s);
        let line = &mut self.lines[batch as usize];
        let before = std::mem::replace(&mut line.attempt, Attempt { request, decision }).request;
        if let Some(&first) = line.jobs.front().filter(|_| before != request) {
            self.dequeue(first, before);
            self.enqueue(first, request);
            self.seek_room_for(request);
            self.note_change();
        }
    }

    /// As the agent does, this keeps the job's own request where no machine would take the new one.
    fn edited(&self, own: Request, memory_mb: Option<u32>, wall_s: u32) -> Request {
        let memory_mb = memory_mb.unwrap_or(own.memory_mb);
        let request = Request { memory_mb, wall_s, is_lowered: own.is_lowered || memory_mb < own.memory_mb, ..own };
        if self.room.could_ever_take(request) { request } else { own }
    }

    fn note_change(&mut self) {
        if self.num_waiting > 0 {
            self.negotiator.note_change(self.now_s);
        }
    }

    fn enqueue(&mut self, job: JobNumber, request: Request) {
        let owner = self.batch_of(job).owner;
        self.owners[owner as usize].queue.insert(job, request);
        self.waiting_owners.insert(owner);
    }

    fn dequeue(&mut self, job: JobNumber, request: Request) {
        let owner = self.batch_of(job).owner;
        let queue = &mut self.owners[owner as usize].queue;
        queue.remove(job, request);
        if queue.is_empty() {
            self.waiting_owners.remove(&owner);
        }
    }

    fn job(&self, job: JobNumber) -> Job {
        self.workload.jobs[job as usize]
    }

    fn batch_of(&self, job: JobNumber) -> Batch {
        self.workload.batches[self.job(job).batch as usize]
    }
}
