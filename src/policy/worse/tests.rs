//! Generated tasks, some in a closed loop: a job is edited unless its task is left alone.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::*;
use crate::model::sample::Outcome;
use crate::model::values::Measure;

type Fate = fn(&mut Sample);

const WELL: Fate = |_| {};
const FAILS: Fate = |job| job.outcome = Outcome::Failed;
const SLOW: Fate = |job| job.amounts.time.used_s = Measure::new(300.0);
/// It exits with an error at 100 MB, and succeeds as submitted without any reading above that.
const STARVED: Fate = |job| {
    job.mark_if(Mark::RerunAsSubmitted, true);
    job.amounts.memory.lost_at = Measure::new(100.0);
};
const OUTGROWS: Fate =
    |job| (job.amounts.memory.lost_at, job.amounts.memory.used) = (Measure::new(100.0), Measure::new(400.0));

#[derive(Default)]
struct Task(Jobs);

impl Task {
    fn after_healthy_jobs(count: usize) -> Self {
        let mut task = Self::default();
        task.run(count, false, WELL);
        task
    }

    /// Jobs of a minute, one after the other, that ask for 1,000 MB and use 60.
    fn run(&mut self, count: usize, is_edited: bool, fate: impl Fn(&mut Sample)) {
        for _ in 0..count {
            let start_s = self.0.clock_s + 1;
            let mut job = Sample { job: start_s.into(), start_s, end_s: start_s + 60, ..Sample::default() };
            job.amounts.time.used_s = Measure::new(60.0);
            let memory = &mut job.amounts.memory;
            (memory.requested, memory.used) = (Measure::new(1000.0), Measure::new(60.0));
            memory.tuned = is_edited.then_some(100.0).into();
            fate(&mut job);
            self.0.clock_s = job.end_s;
            self.0.finished.push(job);
        }
    }

    fn is_left_alone(&self) -> bool {
        finding(&self.0, 0.08, true).is_some()
    }

    /// Returns how many of the jobs were edited, and how often the task came to be left alone.
    fn run_in_a_loop(&mut self, count: usize, if_edited: Fate, otherwise: Fate) -> (usize, usize) {
        let (mut num_edited, mut num_stops, mut was_edited) = (0, 0, true);
        for _ in 0..count {
            let is_edited = !self.is_left_alone();
            self.run(1, is_edited, if is_edited { if_edited } else { otherwise });
            num_edited += usize::from(is_edited);
            num_stops += usize::from(was_edited && !is_edited);
            was_edited = is_edited;
        }
        (num_edited, num_stops)
    }
}

#[test]
fn harm_of_each_kind_ends_after_four_jobs_and_for_good() {
    for harm in [FAILS, SLOW, STARVED] {
        assert_eq!(Task::after_healthy_jobs(30).run_in_a_loop(400, harm, WELL), (4, 1));
    }
}

#[test]
fn six_healthy_jobs_are_enough_to_compare_with() {
    // 7 ln(13/7) + 6 ln(13/6) = 8.97, which is the first to pass ln(1000 x the edited jobs) = 8.85.
    assert_eq!(Task::after_healthy_jobs(6).run_in_a_loop(50, FAILS, WELL), (7, 1));
}

#[test]
fn a_task_that_has_changed_by_itself_is_edited_again_and_stays_so() {
    for change in [FAILS, SLOW] {
        let (num_edited, num_stops) = Task::after_healthy_jobs(300).run_in_a_loop(300, change, change);
        assert_eq!((num_edited, num_stops), (296, 1));
    }
}

#[test]
fn a_job_that_fails_both_ways_or_is_removed_by_its_owner_is_no_evidence_against_us() {
    let both_ways: Fate = |job| [STARVED, FAILS].iter().for_each(|fate| fate(job));
    let removed: Fate = |job| {
        FAILS(job);
        job.mark_if(Mark::StoppedByPerson, true);
    };
    let evicted: Fate = |job| job.mark_if(Mark::RerunAsSubmitted, true);
    for fate in [both_ways, removed, evicted] {
        assert_eq!(Task::after_healthy_jobs(30).run_in_a_loop(60, fate, WELL), (60, 0));
    }
}

#[test]
fn starts_that_were_lost_to_a_measured_need_cost_a_pause_and_three_tries_are_the_most() {
    let mut task = Task::after_healthy_jobs(30);
    task.run(4, true, OUTGROWS);
    assert_eq!(task.run_in_a_loop(100, WELL, WELL), (80, 1), "a pause of 20");

    let mut task = Task::after_healthy_jobs(30);
    let (num_edited, num_stops) = task.run_in_a_loop(450, OUTGROWS, WELL);
    assert!(num_stops == 4 && num_edited <= 20, "{num_edited} edited, {num_stops} stops");
    task.run(5000, false, WELL);
    assert!(task.is_left_alone());
}

#[test]
fn a_long_healthy_past_delays_the_verdict_by_a_few_jobs_and_earns_another_try() {
    for harm in [FAILS, SLOW, STARVED] {
        let mut task = Task::after_healthy_jobs(30);
        task.run(3000, true, WELL);
        task.run(6, true, harm);
        assert!(task.is_left_alone());
        task.run(24, false, WELL);
        assert!(!task.is_left_alone());
    }
}

#[test]
fn large_healthy_tasks_are_not_left_alone_by_chance() {
    for seed in 0..12 {
        let (mut rng, mut task) = (StdRng::seed_from_u64(seed), Task::default());
        let failing_share = [0.0, 0.02, 0.2][seed as usize % 3];
        for number in 0..2000 {
            let wall_s = 600.0 * (0.7 * rng.sample::<f64, _>(rand_distr::StandardNormal)).exp();
            let is_edited = number >= 20;
            let (fails, loses) = (rng.random_bool(failing_share), is_edited && rng.random_bool(0.08));
            task.run(1, is_edited, |job| {
                job.amounts.time.used_s = Measure::new(wall_s);
                [(fails, FAILS), (loses, OUTGROWS)].iter().filter(|(does, _)| *does).for_each(|(_, fate)| fate(job));
            });
            assert!(number % 40 != 0 || !task.is_left_alone(), "seed {seed}, job {number}");
        }
    }
}

#[test]
fn the_planned_losses_of_one_wave_are_no_harm_although_they_all_end_last() {
    let in_wave = |fate: Fate| {
        move |job: &mut Sample| {
            fate(job);
            (job.submit_s, job.job) = (1, xxhash_rust::xxh3::xxh3_64(&job.job.to_le_bytes()));
        }
    };
    let mut task = Task::after_healthy_jobs(30);
    task.run(920, true, in_wave(WELL));
    task.run(80, true, in_wave(OUTGROWS));
    assert!(!task.is_left_alone());
}
