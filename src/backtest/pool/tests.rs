//! Small pools, worked out by hand. A cycle comes at time 0 and then every 60 s.

use std::sync::Arc;

use proptest::prelude::*;

use super::queue::Request;
use super::simulation::Simulation;
use super::sizer::{NoSizer, Sizer};
use super::workload::{Batch, Job, Workload};
use super::{Machine, Pool, PoolScore};
use crate::backtest::Decision;

fn machine(cores: u32, memory_mb: u32) -> Pool {
    Pool { machines: vec![Machine { cores, memory_mb, is_partitionable: true }], lifetime_s: None }
}

fn asking(memory_mb: u32, wall_s: u32) -> Request {
    Request { cores: 1, memory_mb, wall_s, is_lowered: false }
}

fn job(submit_s: u32, run_s: u32, needed_mb: u32) -> Job {
    Job { submit_s, run_s, needed_mb, ..Job::default() }
}

/// Each batch has its owner, its request and its jobs.
fn workload(batches: &[(u32, Request, &[Job])]) -> Workload {
    let mut workload = Workload { num_owners: 2, ..Workload::default() };
    for (batch, &(owner, own, jobs)) in (0..).zip(batches) {
        workload.batches.push(Batch { owner, own, task: 0, record: 0 });
        workload.jobs.extend(jobs.iter().map(|job| Job { batch, ..*job }));
    }
    workload.jobs.sort_by_key(|job| job.submit_s);
    workload
}

/// Gives one decision to every batch, once so many jobs have ended.
struct After(usize, Decision);

impl Sizer for After {
    fn decide(&mut self, _: u32) -> Option<Arc<Decision>> {
        (self.0 == 0).then(|| Arc::new(self.1.clone()))
    }

    fn learn(&mut self, _: Job, _: &Decision, _: u64) {
        self.0 = self.0.saturating_sub(1);
    }
}

fn ladder(ladder_mb: &[u32]) -> Decision {
    Decision { ladder_mb: ladder_mb.to_vec(), ..Decision::default() }
}

fn minutes(wall_min: u32) -> Decision {
    Decision { wall_min: Some(wall_min), ..Decision::default() }
}

fn score(workload: &Workload, pool: &Pool, sizer: impl Sizer) -> PoolScore {
    Simulation::new(workload, pool, sizer).run_to_the_end()
}

/// The time to drain, the mean wait in whole seconds, and the starts lost.
fn brief(workload: &Workload, pool: &Pool, sizer: impl Sizer) -> (u64, u64, usize) {
    let score = score(workload, pool, sizer);
    (score.makespan_s, score.mean_wait_s.round() as u64, score.starts_lost)
}

#[test]
fn memory_bounds_a_pool_and_its_other_cores_idle_while_jobs_wait() {
    // Two at a time, at 0, 900 and, once the claims are too old, at the cycle of 1,800.
    let jobs = workload(&[(0, asking(1024, 0), &[job(0, 900, 40); 6])]);
    assert_eq!(brief(&jobs, &machine(4, 2048), NoSizer), (2700, 900, 0));
    assert_eq!(score(&jobs, &machine(4, 2048), NoSizer).idle_core_hours, 1.0);
}

#[test]
fn a_claim_takes_the_next_job_at_once_until_it_is_twenty_minutes_old() {
    // Starts at 0 and 610. The claim is 1,220 s old at the second end, so the third waits for the cycle of 1,260.
    let jobs = workload(&[(0, asking(128, 0), &[job(0, 610, 40); 3])]);
    assert_eq!(brief(&jobs, &machine(1, 128), NoSizer), (1870, 623, 0));
}

#[test]
fn a_submission_brings_a_cycle_forward_to_twenty_seconds_after_the_last() {
    // They start at 0, 20, 45 and, since a timed cycle came at 165, at 185.
    let jobs = workload(&[(0, asking(128, 0), &[0, 5, 45, 170].map(|submit_s| job(submit_s, 1000, 40)))]);
    let score = score(&jobs, &machine(4, 1024), NoSizer);
    assert_eq!((score.makespan_s, score.mean_wait_s), (1185, 7.5));
}

#[test]
fn lowered_jobs_keep_off_a_large_claim_and_the_agent_asks_for_a_cycle_when_it_is_free() {
    // The second job takes the claim at 25, before the advice. The other four start together at 52.
    let jobs = workload(&[(0, asking(1024, 0), &[job(0, 25, 40); 6])]);
    assert_eq!(brief(&jobs, &machine(4, 1024), After(1, ladder(&[100, 1024]))), (77, 39, 0));
    // The claim is free at 260, over two minutes after the edit, so they wait for the timed cycle of 300.
    let jobs = workload(&[(0, asking(1024, 0), &[job(0, 130, 40); 6])]);
    assert_eq!(brief(&jobs, &machine(4, 1024), After(1, ladder(&[100, 1024]))).0, 430);
}

#[test]
fn advice_reaches_the_waiting_jobs_three_seconds_after_the_end_that_it_is_from() {
    let drained_s = |second_run_s| {
        let jobs = [job(0, 10, 40), job(0, second_run_s, 40), job(0, 100, 40), job(0, 100, 40)];
        brief(&workload(&[(0, asking(1024, 0), &jobs)]), &machine(4, 2048), After(1, ladder(&[100, 1024]))).0
    };
    // The last job takes the large claim at 12. At 13 it has been lowered, and waits for a cycle at 20.
    assert_eq!([drained_s(12), drained_s(13)], [112, 120]);
}

#[test]
fn a_static_slot_frees_nothing() {
    let pool =
        Pool { machines: vec![Machine { cores: 4, memory_mb: 1024, is_partitionable: false }], lifetime_s: None };
    let jobs = workload(&[(0, asking(1024, 0), &[job(0, 25, 40); 3])]);
    assert_eq!(brief(&jobs, &pool, After(0, ladder(&[100, 1024]))), (75, 25, 0));
}

#[test]
fn a_job_that_outgrows_its_slot_loses_the_start_and_climbs() {
    let lost = |needed_mb, ladder_mb: &[u32]| {
        let jobs = workload(&[(0, asking(1024, 0), &[job(0, 50, needed_mb)])]);
        brief(&jobs, &machine(4, 1024), After(0, ladder(ladder_mb)))
    };
    // 100 MB gets a slot of 128. Each loss costs the run, and 2 s to the cycle that the agent asks for.
    assert_eq!(lost(128, &[100, 300, 1024]), (50, 0, 0));
    assert_eq!(lost(129, &[100, 300, 1024]), (102, 2, 1));
    // It ended well at its own request in the history, so it does here, whatever it used.
    assert_eq!(lost(5000, &[100, 300, 1024]), (154, 4, 2));
    // After a final kill it is submitted again. A raise that no machine has is not made.
    assert_eq!([lost(500, &[100]), lost(500, &[2000])], [(102, 2, 1), (50, 0, 0)]);
}

#[test]
fn owners_share_the_cores_and_a_claim_stays_with_its_owner() {
    // One core each. The second owner's is free at 10, and goes to the first at the cycle of 60.
    let jobs = workload(&[(0, asking(128, 0), &[job(0, 100, 40); 2]), (1, asking(128, 0), &[job(0, 10, 40)])]);
    assert_eq!(brief(&jobs, &machine(2, 1024), NoSizer), (160, 20, 0));
}

#[test]
fn a_small_job_passes_a_large_one_that_finds_no_room() {
    let jobs = workload(&[(0, asking(768, 0), &[job(0, 100, 40); 2]), (0, asking(256, 0), &[job(0, 100, 40)])]);
    assert_eq!(brief(&jobs, &machine(4, 1024), NoSizer), (200, 33, 0));
}

#[test]
fn a_shorter_time_fills_the_end_of_a_pilot_and_one_that_is_too_short_loses_a_start() {
    let pilot = Pool { lifetime_s: Some(600), ..machine(1, 1024) };
    let jobs = workload(&[(0, asking(128, 480), &[job(0, 170, 40); 4])]);
    // As submitted, one job fits each life: they start at 0, 600, 1,200 and 1,800.
    assert_eq!(brief(&jobs, &pilot, NoSizer), (1970, 900, 0));
    // At 0, 170, 340 and 600.
    assert_eq!(brief(&jobs, &pilot, After(0, minutes(3))), (770, 278, 0));
    // The fourth starts at 510 and is evicted at 600, in time for that cycle.
    let hasty = score(&jobs, &pilot, After(0, minutes(1)));
    assert_eq!((hasty.makespan_s, hasty.starts_lost, hasty.core_hours_lost), (770, 1, 0.025));
}

proptest! {
    #![proptest_config(crate::testing::seeded())]

    #[test]
    fn every_job_ends_once_whatever_the_advice(
        jobs in prop::collection::vec((0..3000_u32, 1..500_u32, 0..1500_u32), 1..30),
        ladder_mb in prop::collection::btree_set(1..3000_u32, 0..3),
        wall_min in prop::option::of(1..20_u32),
        lifetime_s in prop::option::of(561..2000_u32),
    ) {
        struct Counting<'c>(After, &'c mut usize);
        impl Sizer for Counting<'_> {
            fn decide(&mut self, batch: u32) -> Option<Arc<Decision>> {
                self.0.decide(batch)
            }

            fn learn(&mut self, job: Job, decision: &Decision, start_s: u64) {
                self.0.learn(job, decision, start_s);
                *self.1 += 1;
            }
        }
        let jobs: Vec<Job> = jobs.into_iter().map(|(submit_s, run_s, mb)| job(submit_s, run_s, mb)).collect();
        let (some, others) = jobs.split_at(jobs.len() / 2);
        let workload = workload(&[(0, asking(1000, 0), some), (1, Request { cores: 2, ..asking(300, 400) }, others)]);
        let pool = Pool { machines: [machine(3, 1100).machines, machine(1, 2000).machines].concat(), lifetime_s };
        let (decision, mut num_ended) = (Decision { wall_min, ..ladder(&Vec::from_iter(ladder_mb)) }, 0);
        let score = score(&workload, &pool, Counting(After(2, decision), &mut num_ended));
        prop_assert_eq!(num_ended, jobs.len());
        prop_assert!(jobs.iter().all(|job| score.makespan_s >= u64::from(job.submit_s + job.run_s)));
    }
}
