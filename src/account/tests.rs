use super::*;
use crate::model::sample::Outcome;
use crate::model::values::Measure;

/// An hour on 2 cores in a slot of 1 GB. It asked for 4 GB and 10 hours, and we gave it 1,000 MB and 2 hours.
fn edited(change: impl FnOnce(&mut Sample)) -> Sample {
    let mut job = Sample::default();
    let amounts = &mut job.amounts;
    [amounts.time.used_s, amounts.time.requested_min, amounts.time.tuned_min] =
        [3600.0, 600.0, 120.0].map(Measure::new);
    [amounts.cores.requested, amounts.cores.granted] = [Measure::new(2.0); 2];
    let memory = &mut amounts.memory;
    [memory.requested, memory.tuned, memory.granted, memory.provisioned] =
        [4096.0, 1000.0, 1000.0, 1024.0].map(Measure::new);
    change(&mut job);
    job
}

fn in_slot(job: &mut Sample, mb: f64) {
    [job.amounts.memory.granted, job.amounts.memory.provisioned] = [Measure::new(mb); 2];
}

fn lose_half_an_hour(job: &mut Sample) {
    (job.num_lost_tuned_starts, job.amounts.time.lost_s) = (1, Measure::new(1800.0));
}

#[test]
fn memory_is_freed_by_the_slot_and_not_by_the_request() {
    let read = |slot_mb: Option<f64>| {
        let job = edited(|job| job.amounts.memory.provisioned = slot_mb.into());
        let account = Account::of(&job);
        (account.memory_freed_gb_hours(), reserved_after_edit(&job, Resource::Memory).unwrap(), account.slot_unknown)
    };
    assert_eq!(read(Some(1024.0)), (3.0, 1024.0, 0));
    assert_eq!(read(Some(4096.0)), (0.0, 4096.0, 0), "on an old claim");
    assert_eq!(read(Some(64_000.0)), (0.0, 4096.0, 0), "in a static slot");
    assert_eq!(read(None), (0.0, 1000.0, 1));
}

#[test]
fn a_rerun_and_a_raise_cost_memory() {
    let rerun = Account::of(&edited(|job| {
        lose_half_an_hour(job);
        in_slot(job, 4096.0);
        (job.amounts.memory.lost_at, job.marks) = (Measure::new(1024.0), Mark::RerunAsSubmitted as u16);
    }));
    let lost = Account { edited: 1, harmed: 1, rerun: 1, starts_lost: 1, core_hours_lost: 1.0, ..Account::default() };
    assert_eq!(rerun, Account { memory_spent_gb_hours: 0.5, ..lost });
    let raised = Account::of(&edited(|job| in_slot(job, 6144.0)));
    assert_eq!((raised.memory_freed_gb_hours(), raised.harmed), (-2.0, 0));
}

#[test]
fn a_kill_is_ours_only_below_the_jobs_own_request() {
    let for_memory = |mb| {
        Account::of(&edited(|job| {
            job.outcome = Outcome::MemoryKilled;
            in_slot(job, mb);
        }))
    };
    let lost = Account { edited: 1, harmed: 1, killed: 1, starts_lost: 1, core_hours_lost: 2.0, ..Account::default() };
    assert_eq!(for_memory(1024.0), Account { memory_spent_gb_hours: 1.0, ..lost });
    assert_eq!(for_memory(4096.0).harmed, 0);

    let for_time = |minutes: f64| {
        let job =
            edited(|job| (job.outcome, job.amounts.time.used_s) = (Outcome::TimeKilled, Measure::new(minutes * 60.0)));
        Account::of(&job).harmed
    };
    assert_eq!([30.0, 120.0, 601.0].map(for_time), [0, 1, 0]);
}

#[test]
fn a_failure_counts_only_where_our_value_could_have_caused_it() {
    let failed = |change: fn(&mut Sample)| {
        let mut job = edited(change);
        job.outcome = Outcome::Failed;
        Account::of(&job).failed
    };
    assert_eq!(failed(|_| {}), 1);
    assert_eq!(failed(|job| job.marks = Mark::StoppedByPerson as u16), 0);
    assert_eq!(failed(|job| in_slot(job, 4096.0)), 0, "within our time, and with its own memory");
    let past_our_time = |job: &mut Sample| {
        in_slot(job, 4096.0);
        job.amounts.time.used_s = Measure::new(9000.0);
    };
    assert_eq!(failed(past_our_time), 1);
}

#[test]
fn time_is_given_back_only_by_a_job_that_started_once_and_fitted() {
    let hours = |change: fn(&mut Sample)| Account::of(&edited(change)).wall_given_back_hours;
    assert_eq!(hours(|_| {}), 8.0);
    assert_eq!(hours(|job| job.amounts.time.used_s = Measure::new(7201.0)), 0.0);
    assert_eq!(hours(|job| job.marks = Mark::Restarted as u16), 0.0);
}

#[test]
fn a_job_that_has_not_ended_counts_only_if_our_limit_holds_it() {
    let held = edited(|job| (job.stage, job.outcome) = (Stage::Held, Outcome::MemoryKilled));
    assert_eq!(Account::of(&held), Account { held: 1, harmed: 1, ..Account::default() });
    assert_eq!(Account::of(&edited(|job| job.stage = Stage::Running)), Account::default());
    assert_eq!(Account::of(&Sample { outcome: Outcome::MemoryKilled, ..Sample::default() }), Account::default());
}
