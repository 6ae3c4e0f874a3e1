//! The agent's loop, on a test clock: when it sweeps and looks, what an edit costs, and what ends a sweep.

use super::schedd::TestClock;
use super::*;
use crate::apply::Agent;
use crate::apply::advice::AdviceSource;
use crate::apply::settings::Mode;
use crate::runtime::stop::Stop;

const TURN: Duration = Duration::from_millis(100);

/// Advice for tasks named `t0`, `t1` and so on, each with sizes of its own.
struct Source {
    advice: KnownAdvice,
    clock: TestClock,
    has_news: bool,
    /// When an operator excludes every task.
    excluded_at: Option<Duration>,
}

impl AdviceSource for Source {
    fn latest(&mut self) -> &KnownAdvice {
        if self.excluded_at.take_if(|at| *at <= self.clock.elapsed()).is_some() {
            let keys: Vec<_> = self.advice.in_force(0).map(Update::key).collect();
            keys.into_iter().for_each(|key| self.advice.withdraw(key));
            self.has_news = true;
        }
        &self.advice
    }

    fn wait_for_news(&mut self, _: &Stop) -> bool {
        self.clock.sleep(TURN);
        self.latest();
        std::mem::take(&mut self.has_news)
    }
}

struct Running {
    agent: Agent<MemorySchedd, TestClock>,
    source: Source,
}

impl Running {
    /// With two idle jobs of each task.
    fn new(num_tasks: u32) -> Self {
        let (mut schedd, mut advice) = (schedd(), KnownAdvice::complete_and_empty());
        (schedd.config.apply.install_retry, schedd.time_a_call) = (false, TURN);
        for task in 0..num_tasks {
            let mut update = Update { system: System::Htcondor, task: format!("t{task}"), ..crate::testing::update() };
            update.sizes.wall_time.as_mut().unwrap().estimated_minutes = 100 + task;
            update.sizes.memory.as_mut().unwrap().ladder_mb = vec![1000 + task];
            advice.insert(update);
            (0..2).for_each(|process| submit(&mut schedd, task, process));
        }
        let (clock, config) = (schedd.clock.clone(), schedd.config.apply.clone());
        let source = Source { advice, clock: clock.clone(), has_news: true, excluded_at: None };
        Self { agent: Agent::over(schedd, clock, config, Mode::Edit, std::io::sink()).unwrap(), source }
    }

    fn run_for(&mut self, seconds: u64) -> &mut MemorySchedd {
        let end = self.source.clock.elapsed() + Duration::from_secs(seconds);
        while self.source.clock.elapsed() < end {
            self.agent.turn(&mut self.source, &Stop::default());
        }
        &mut self.agent.scheduler
    }
}

fn job(task: u32, process: u32) -> JobId {
    JobId { cluster: 1 + task, process }
}

/// Each task has a request of its own.
fn submit(schedd: &mut MemorySchedd, task: u32, process: u32) {
    let own =
        format!("ClusterId = {}\nProcId = {process}\nOwner = \"t{task}\"\nRequestMemory = {}", 1 + task, 8000 - task);
    schedd.set_lines(job(task, process), &[QUEUED, PLAIN, &own].join("\n"));
}

fn num_edited(schedd: &MemorySchedd) -> usize {
    schedd.jobs.keys().filter(|job| schedd.amount(**job, "RequestMemory") < 2000).count()
}

#[test]
fn the_jobs_of_many_tasks_are_edited_with_one_scan_and_each_gets_its_own_sizes() {
    let mut running = Running::new(40);
    let schedd = running.run_for(10);
    assert_eq!((schedd.num_scans, schedd.num_negotiations), (1, 1));
    for task in 0..40 {
        let sizes = ["RequestMemory", "MaxWallTimeMins"].map(|name| schedd.amount(job(task, 1), name));
        assert_eq!(sizes, [1000 + task, 100 + task]);
    }
    assert_eq!(running.run_for(200).num_scans, 1);
}

#[test]
fn a_new_job_in_a_long_queue_gets_the_same_edit_with_fewer_scans() {
    let [(in_short_queue, num_scanned_in_short), (in_long_queue, num_scanned_in_long)] = [10, 10_000].map(|num_idle| {
        let mut running = Running::new(1);
        submit(running.run_for(2), 0, 2);
        running.agent.num_idle = num_idle;
        let schedd = running.run_for(2);
        (schedd.jobs[&job(0, 2)].clone(), schedd.num_attributes_scanned)
    });
    assert_eq!((in_long_queue.amount("JobSizerMemory"), &in_long_queue), (Some(1000), &in_short_queue));
    assert!(num_scanned_in_long < num_scanned_in_short / 2, "{num_scanned_in_long} of {num_scanned_in_short}");
}

#[test]
fn the_jobs_of_many_tasks_that_asked_for_the_same_are_restored_with_one_scan() {
    let mut running = Running::new(40);
    running.agent.scheduler.jobs.values_mut().for_each(|ad| ad.set("RequestMemory", Some("8000".into())));
    let submitted = running.agent.scheduler.jobs.clone();
    assert_eq!(num_edited(running.run_for(10)), 80);
    assert_eq!(running.agent.undo().unwrap().restored, 80);
    let schedd = &mut running.agent.scheduler;
    schedd.jobs.values_mut().for_each(|ad| ad.set("JobSizerNote", None));
    assert_eq!((schedd.num_scans, &schedd.jobs), (2, &submitted));
}

#[test]
fn a_negotiation_is_asked_for_when_room_comes_soon_after_an_edit_or_a_lost_start() {
    let mut running = Running::new(1);
    running.agent.scheduler.is_full = true;
    assert_eq!(running.run_for(30).num_negotiations, 0);
    running.agent.scheduler.is_full = false;
    assert_eq!([2, 15, 6].map(|seconds| running.run_for(seconds).num_negotiations), [1, 1, 2]);

    let num_searches = running.run_for(70).num_searches_for_room;
    let schedd = running.run_for(600);
    assert_eq!(schedd.num_searches_for_room, num_searches);
    let num_negotiations = schedd.num_negotiations;
    schedd.start(job(0, 0));
    schedd.evict(job(0, 0));
    assert_eq!(running.run_for(4).num_negotiations, num_negotiations + 1);
}

#[test]
fn a_job_that_starts_before_its_edit_is_left_as_it_was() {
    let mut running = Running::new(3);
    running.agent.scheduler.about_to_start = Some(job(1, 0));
    let mut expected = running.agent.scheduler.jobs[&job(1, 0)].clone();
    expected.set("JobStatus", Some("2".into()));
    expected.set("NumJobStarts", Some("1".into()));
    let schedd = running.run_for(2);
    assert_eq!((&schedd.jobs[&job(1, 0)], num_edited(schedd)), (&expected, 5));
}

#[test]
fn a_control_ends_a_long_sweep_and_what_was_edited_is_restored() {
    let mut running = Running::new(200);
    running.source.excluded_at = Some(Duration::from_secs(7));
    // Some 50 tasks are brought into force every five seconds, so the sweep would take over twenty.
    let num_edited_in_time = num_edited(running.run_for(1));
    assert!((1..=2 * 70).contains(&num_edited_in_time), "{num_edited_in_time}");
    assert!(running.source.clock.elapsed() < Duration::from_secs(8));
    let schedd = running.run_for(30);
    assert!(num_edited(schedd) == 0 && schedd.jobs.values().all(|ad| ad.get("JobSizerRevision").is_none()));
}

#[test]
fn a_held_job_is_rescued_and_a_new_one_edited_within_a_look_and_a_still_queue_is_not_read() {
    let mut running = Running::new(1);
    let schedd = running.run_for(2);
    schedd.start(job(0, 0));
    schedd.hold(job(0, 0), 34, 102);
    submit(schedd, 0, 2);
    let schedd = running.run_for(1);
    assert_eq!(schedd.jobs[&job(0, 0)].status(), 1);
    assert_eq!([0, 2].map(|process| schedd.amount(job(0, process), "RequestMemory")), [8000, 1000]);
    let num_listings = running.run_for(3).num_listings;
    assert_eq!(running.run_for(30).num_listings, num_listings);
    assert_eq!(running.run_for(60).num_listings, num_listings + 1);
}

#[test]
fn a_factory_whose_jobs_would_get_an_edit_is_told_to_wait_even_if_they_all_start_at_once() {
    let mut running = Running::new(1);
    let schedd = running.run_for(2);
    for task in [0, 7] {
        submit(schedd, task, 5);
        schedd.set_lines(job(task, 5), "JobMaterializeDigestFile = \"digest\"\nJobMaterializeDate = 2");
        schedd.start(job(task, 5));
    }
    let schedd = running.run_for(1);
    assert_eq!((&schedd.delayed_clusters, schedd.amount(job(0, 5), "RequestMemory")), (&[1].into(), 8000));
}

#[test]
fn a_hold_during_an_outage_of_the_schedd_is_rescued_after_it() {
    let mut running = Running::new(1);
    let schedd = running.run_for(2);
    schedd.start(job(0, 0));
    schedd.hold(job(0, 0), 34, 102);
    schedd.is_down = true;
    running.run_for(45).is_down = false;
    assert_eq!(running.run_for(1).jobs[&job(0, 0)].status(), 1);
}
