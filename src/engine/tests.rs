//! The engine on a test clock, with a map in place of the updates topic.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use super::facts::Fact;
use super::settings::{EngineSettings, Families};
use super::{Delivery, Engine};
use crate::model::abstention::Abstention;
use crate::model::control::{Control, Directive, Pin};
use crate::model::resource::Resource;
use crate::model::sample::{Mark, Outcome, Sample, Stage};
use crate::model::update::{Update, time_of};
use crate::model::values::{Measure, NameHash};
use crate::plan::job::Job;
use crate::plan::pool::AssumedPool;
use crate::plan::selection::{JobAdvice, NoAdvice, Origin};
use crate::plan::{Rules, decide};
use crate::window::watermark::Tick;

const START_S: i64 = 1_800_000_000;
const HOUR_S: i64 = 3600;
const TASK: &str = "generic/t";

struct Bench {
    engine: Engine,
    now_s: i64,
    published: BTreeMap<String, Update>,
    num_messages: usize,
}

impl Bench {
    fn new(change: impl FnOnce(&mut EngineSettings)) -> Self {
        let mut settings = EngineSettings::default();
        settings.publish.ttl = Some(Duration::from_hours(72));
        change(&mut settings);
        Self { engine: Engine::whole(&settings), now_s: START_S, published: BTreeMap::new(), num_messages: 0 }
    }

    /// With advice for `TASK`, from jobs of 10 min.
    fn advised() -> Self {
        let mut bench = Self::new(|_| {});
        bench.finish_jobs(TASK, 0..60, 600);
        assert_eq!(bench.minutes(), Some(15));
        bench
    }

    fn finish_jobs(&mut self, key: &str, ids: Range<u64>, wall_s: u32) {
        self.finish_jobs_with(key, ids, wall_s, |_| {});
    }

    /// Jobs that ended five minutes apart, the last of them just now.
    fn finish_jobs_with(&mut self, key: &str, ids: Range<u64>, wall_s: u32, change: impl Fn(&mut Sample)) {
        for job in ids.clone() {
            let end_s = self.now_s as u32 - 300 * (ids.end - 1 - job) as u32;
            let mut sample = Sample { job, end_s, start_s: end_s - wall_s, ..Sample::default() };
            sample.amounts.time.used_s = Measure::new(wall_s.into());
            change(&mut sample);
            let delivery = Delivery::Fresh { written_at_ms: self.now_s * 1000 };
            self.engine.observe(Engine::ONLY_SHARD, key, sample, delivery).unwrap();
        }
        self.settle();
    }

    fn control(&mut self, directive: Directive, lifted: bool) {
        self.engine.set_control(Control::new(directive, "why".into(), time_of(self.now_s), lifted));
        self.settle();
    }

    fn wait_hours(&mut self, hours: i64) {
        self.now_s += hours * HOUR_S;
        self.engine.check_ages(self.now_s);
        self.settle();
    }

    /// Enough passes for every task to have its turn.
    fn settle(&mut self) {
        for _ in 0..12 {
            self.engine.start_pass(self.now_s);
            while self.engine.has_due() {
                if let Some(publication) = self.engine.evaluate_next(Some(self.now_s)) {
                    self.write(publication.key.as_str(), publication.update, Some(publication.number));
                }
            }
        }
    }

    fn write(&mut self, key: &str, update: Option<Update>, number: Option<u64>) {
        let json = update.as_ref().map(Update::to_json);
        self.engine.read_back(key, json.as_ref().map(String::as_bytes), number);
        match update {
            Some(update) => self.published.insert(key.into(), update),
            None => self.published.remove(key),
        };
        self.num_messages += 1;
    }

    fn minutes(&self) -> Option<u32> {
        Some(self.published.get(TASK)?.sizes.wall_time?.estimated_minutes)
    }

    fn hours_to_expiry(&self) -> i64 {
        (self.published[TASK].expires_at.timestamp() - self.now_s) / HOUR_S
    }
}

fn freeze() -> Directive {
    Directive::Freeze { pattern: "*".into() }
}

#[test]
fn advice_is_renewed_once_half_of_its_life_has_passed_and_there_are_newer_records() {
    let mut bench = Bench::advised();
    bench.wait_hours(10);
    bench.finish_jobs(TASK, 60..61, 600);
    assert_eq!((bench.num_messages, bench.hours_to_expiry()), (1, 62));
    bench.wait_hours(53);
    assert_eq!((bench.num_messages, bench.hours_to_expiry()), (2, 19));
}

#[test]
fn advice_expires_without_records_and_a_dead_task_is_forgotten() {
    let mut bench = Bench::new(|settings| settings.window.max_age = Some(Duration::from_hours(100)));
    bench.finish_jobs(TASK, 0..60, 600);
    bench.wait_hours(71);
    assert_eq!(bench.minutes(), Some(15));
    bench.wait_hours(1);
    assert_eq!((bench.minutes(), bench.engine.view().num_tasks()), (None, 1));
    bench.wait_hours(29);
    assert_eq!((bench.engine.view().num_tasks(), bench.engine.view().num_samples()), (0, 0));
}

#[test]
fn a_flood_of_small_tasks_evicts_only_its_own_kind() {
    let mut bench = Bench::new(|settings| settings.window.max_tasks = 3);
    bench.finish_jobs(TASK, 0..60, 600);
    for number in 0..10 {
        bench.finish_jobs(&format!("generic/small-{number}"), 0..1, 600);
    }
    let evicted = bench.engine.take_facts().filter(|fact| *fact == Fact::TasksEvicted(1));
    assert_eq!(evicted.count(), 8);
    assert_eq!(
        (bench.minutes(), bench.engine.view().num_tasks(), bench.engine.view().num_samples()),
        (Some(15), 3, 62)
    );
}

/// A replay may read one shard's flood before another shard's older jobs.
#[test]
fn a_task_that_arrives_at_the_limit_behind_newer_small_ones_keeps_its_first_job() {
    let mut bench = Bench::new(|settings| settings.window.max_tasks = 3);
    for number in 0..3 {
        bench.finish_jobs(&format!("generic/small-{number}"), 0..1, 600);
    }
    bench.finish_jobs(TASK, 0..60, 600);
    assert_eq!((bench.engine.view().num_tasks(), bench.engine.view().num_samples()), (3, 62));
}

#[test]
fn a_new_task_does_not_push_out_a_larger_one() {
    let mut bench = Bench::new(|settings| settings.window.max_tasks = 1);
    bench.finish_jobs(TASK, 0..60, 600);
    bench.finish_jobs("generic/new", 0..1, 600);
    assert_eq!((bench.minutes(), bench.engine.view().num_samples()), (Some(15), 60));
}

#[test]
fn an_evicted_task_loses_its_advice() {
    let mut bench = Bench::new(|settings| {
        settings.window.max_tasks = 1;
        settings.policies = toml::from_str("min_jobs = 1").unwrap();
    });
    let with_a_peak = |job: &mut Sample| {
        (job.amounts.memory.used, job.amounts.memory.enforced) = (Measure::new(900.0), Measure::new(900.0))
    };
    bench.finish_jobs_with(TASK, 0..1, 600, with_a_peak);
    assert!(bench.published.contains_key(TASK));
    bench.wait_hours(1);
    bench.finish_jobs_with("generic/newer", 0..1, 600, with_a_peak);
    assert_eq!(bench.published.keys().collect::<Vec<_>>(), ["generic/newer"]);
}

#[test]
fn a_freeze_keeps_the_advice_alive_and_unchanged_until_it_is_lifted() {
    let mut bench = Bench::advised();
    bench.control(freeze(), false);
    for _ in 0..10 {
        bench.wait_hours(24);
    }
    bench.finish_jobs(TASK, 100..160, 1800);
    assert!(bench.minutes() == Some(15) && bench.hours_to_expiry() > 0);
    bench.control(freeze(), true);
    assert!(bench.minutes() >= Some(30));
}

#[test]
fn another_writers_update_or_tombstone_is_repaired() {
    let mut bench = Bench::advised();
    let mut stale = bench.published[TASK].clone();
    stale.sizes.wall_time.as_mut().unwrap().estimated_minutes = 5;
    for late_write in [Some(stale), None] {
        bench.write(TASK, late_write, Some(u64::MAX));
        bench.settle();
        assert_eq!(bench.minutes(), Some(15));
    }
}

#[test]
fn nothing_is_published_for_a_shard_before_its_replay_has_ended() {
    let mut bench = Bench::new(|_| {});
    bench.engine.add_shard(Engine::ONLY_SHARD);
    bench.finish_jobs(TASK, 0..60, 600);
    assert_eq!(bench.num_messages, 0);
    bench.engine.finish_replay(Engine::ONLY_SHARD);
    bench.settle();
    assert_eq!(bench.minutes(), Some(15));
}

#[test]
fn a_control_sizes_only_the_tasks_that_it_touches() {
    let mut bench = Bench::advised();
    let reset = Directive::Reset { pattern: "other/*".into(), before: time_of(START_S) };
    bench.engine.set_control(Control::new(reset, String::new(), time_of(START_S), false));
    assert!(bench.engine.view().is_idle());
}

fn peaking_at(mb: f64) -> impl Fn(&mut Sample) {
    move |job| {
        (job.amounts.memory.used, job.amounts.memory.enforced, job.amounts.memory.requested) =
            (Measure::new(mb), Measure::new(mb), Measure::new(8000.0))
    }
}

impl Bench {
    /// Frozen an hour after jobs that peaked at 1,700 MB. Many far smaller ones have ended since.
    fn frozen() -> Self {
        let mut bench = Self::new(|_| {});
        bench.finish_jobs_with(TASK, 0..60, 600, peaking_at(1700.0));
        bench.wait_hours(1);
        bench.control(freeze(), false);
        bench.now_s += 200 * HOUR_S / 3;
        bench.finish_jobs_with(TASK, 100..890, 600, peaking_at(100.0));
        assert_eq!(bench.first_rung_mb(), Some(1750));
        bench
    }

    fn first_rung_mb(&self) -> Option<u32> {
        Some(self.published.get(TASK)?.sizes.memory.as_ref()?.ladder_mb[0])
    }

    fn pin(&self, memory_mb: Option<u32>, cores: Option<(u16, u16)>) -> Directive {
        let (task, expires_at) = (TASK.parse().unwrap(), time_of(self.now_s + HOUR_S));
        Directive::Pin(Pin { task, expires_at, wall_minutes: None, memory_mb, cores })
    }
}

#[test]
fn under_a_freeze_a_pin_changes_only_what_it_names_and_only_while_it_lasts() {
    let mut bench = Bench::frozen();
    bench.control(bench.pin(None, Some((1, 1))), false);
    assert_eq!(
        (bench.first_rung_mb(), bench.published[TASK].sizes.cores.map(|cores| cores.max)),
        (Some(1750), Some(1))
    );
    bench.control(bench.pin(Some(3000), None), false);
    assert_eq!((bench.first_rung_mb(), bench.published[TASK].sizes.cores), (Some(3000), None));
    bench.wait_hours(2);
    assert_eq!((bench.first_rung_mb(), bench.published[TASK].policy.as_str()), (Some(1750), "auto"));
}

#[test]
fn under_a_freeze_an_exclusion_that_is_undone_brings_back_the_frozen_advice() {
    let mut bench = Bench::frozen();
    let exclusion = || Directive::ExcludeTasks { pattern: "t".into() };
    bench.control(exclusion(), false);
    assert_eq!(bench.first_rung_mb(), None);
    bench.control(exclusion(), true);
    assert_eq!(bench.first_rung_mb(), Some(1750));
}

#[test]
fn a_raise_after_kills_goes_through_a_freeze_and_says_so() {
    let mut bench = Bench::frozen();
    bench.wait_hours(2);
    let held = |job: &mut Sample| {
        peaking_at(1750.0)(job);
        (job.stage, job.outcome, job.amounts.memory.granted) =
            (Stage::Held, Outcome::MemoryKilled, Measure::new(1750.0));
    };
    bench.finish_jobs_with(TASK, 1000..1020, 600, held);
    assert_eq!((bench.first_rung_mb(), bench.minutes()), (Some(2650), Some(15)));
    assert!(bench.published[TASK].reasons.memory.contains("frozen by an operator: why; raised all the same"));
}

#[test]
fn an_exclusion_bars_a_task_from_its_kin_even_under_a_freeze() {
    const FAMILY: &str = "family/near/generic/run-#";
    let mut bench = Bench::new(|_| {});
    bench.finish_jobs(FAMILY, 0..60, 600);
    bench.control(freeze(), false);
    for pattern in ["run-7", "other-7"] {
        bench.control(Directive::ExcludeTasks { pattern: pattern.into() }, false);
    }
    assert_eq!(bench.published[FAMILY].kin.as_ref().unwrap().not_for, ["run-7"]);
}

#[test]
fn a_wave_that_has_ended_is_sized_when_its_own_sources_watermark_has_passed_its_request() {
    let (own, other) = (NameHash::of("own"), NameHash::of("other"));
    let mut bench = Bench::new(|_| {});
    bench.finish_jobs_with(TASK, 0..60, 600, |job| {
        (job.start_s, job.end_s) = (START_S as u32 - 600, START_S as u32);
        (job.source, job.amounts.time.requested_min) = (Some(own), Measure::new(600.0));
    });
    let mut minutes_after = |source, hours: Range<u32>| {
        for hour in hours {
            bench.engine.observe_tick(Engine::ONLY_SHARD, Tick { source, slot_start_s: START_S as u32 + hour * 3600 });
            bench.settle();
        }
        bench.minutes()
    };
    // A watermark is its source's eighth newest tick.
    assert_eq!(
        [minutes_after(other, 0..30), minutes_after(own, 0..17), minutes_after(own, 17..18)],
        [None, None, Some(15)]
    );
}

#[test]
fn a_snapshot_leaves_the_memory_and_is_named_obsolete_once_a_later_record_of_its_job_is_in() {
    let mut bench = Bench::new(|_| {});
    let seen_at = |age_s: u32| {
        move |job: &mut Sample| {
            (job.stage, job.outcome, job.end_s) = (Stage::Running, Outcome::Running, job.start_s + age_s)
        }
    };
    for age_s in [100, 300, 200] {
        bench.finish_jobs_with(TASK, 0..1, 600, seen_at(age_s));
    }
    bench.finish_jobs(TASK, 0..1, 600);
    bench.finish_jobs_with(TASK, 0..1, 600, seen_at(400));
    let age_s = |fact| match fact {
        Fact::SnapshotObsolete { snapshot, .. } => Some(snapshot.end_s - snapshot.start_s),
        _ => None,
    };
    assert_eq!(bench.engine.take_facts().filter_map(age_s).collect::<Vec<_>>(), [100, 200, 300, 400]);
    assert_eq!(bench.engine.view().num_samples(), 1);
}

#[test]
fn a_job_that_is_seen_held_and_then_removed_is_one_kill() {
    let mut bench = Bench::new(|_| {});
    for stage in [Stage::Held, Stage::Finished] {
        bench.wait_hours(1);
        bench.finish_jobs_with(TASK, 0..1, 600, |job| {
            (job.stage, job.outcome, job.marks) = (stage, Outcome::MemoryKilled, Mark::MemoryTuned as u16);
            job.amounts.memory.granted = Measure::new(100.0);
        });
    }
    let was_seen = |fact| match fact {
        Fact::RunEnded { was_seen_killed, .. } => Some(was_seen_killed),
        _ => None,
    };
    assert_eq!(bench.engine.take_facts().filter_map(was_seen).collect::<Vec<_>>(), [false, true]);
}

#[test]
fn families_of_kin_take_no_tasks_place() {
    let mut bench = Bench::new(|settings| settings.window.max_tasks = 1);
    for key in [TASK, "family/near/generic/t-#", "family/far/generic/t"] {
        bench.finish_jobs(key, 0..60, 600);
    }
    assert_eq!(
        (bench.minutes(), bench.engine.view().num_tasks(), bench.engine.view().num_samples()),
        (Some(15), 1, 180)
    );
}

const RUN: &str = "generic/run-7";
const RUNS: &str = "family/near/generic/run-#";

impl Bench {
    /// With the service's default ages, and advice for the kin of `RUN` from jobs of 10 min and 500 MB.
    fn with_kin() -> Self {
        let mut bench = Self::new(|settings| {
            settings.window.use_service_age();
            (settings.publish.ttl, settings.families) = (None, Families { kin: true, named: false });
        });
        bench.finish_jobs_with(RUNS, 0..60, 600, peaking_at(500.0));
        bench.num_messages = 0;
        bench
    }

    /// From what is published.
    fn next_job(&self, task: &str) -> Result<JobAdvice, NoAdvice> {
        let requested = self.published[RUNS].requested;
        let job = Job::plain(task.parse().unwrap(), None, requested, None);
        let pool = AssumedPool::of(job.task.system());
        decide(&job, |key| self.published.get(key.as_str()), &pool, &Rules::default(), None).advice
    }
}

#[test]
fn a_task_without_advice_is_published_when_its_jobs_limit_what_it_may_borrow() {
    let mut bench = Bench::with_kin();
    assert_eq!(bench.next_job(RUN).unwrap().origin(Resource::Memory), Ok(Origin::Kin));
    for job in 0..3 {
        bench.finish_jobs_with(RUN, job..job + 1, 600, peaking_at(3000.0 - job as f64));
    }
    assert_eq!((bench.num_messages, bench.published[RUN].is_empty()), (1, true));
    let advice = bench.next_job(RUN).unwrap();
    let origins = [Resource::Memory, Resource::WallTime].map(|resource| advice.origin(resource));
    assert_eq!(origins, [Err(Abstention::TooFewJobs), Ok(Origin::Kin)]);

    bench.finish_jobs_with(RUN, 3..4, 7200, peaking_at(100.0));
    assert_eq!(
        (bench.num_messages, bench.next_job(RUN).unwrap_err().why(Resource::WallTime)),
        (2, Abstention::TooFewJobs)
    );
}

#[test]
fn a_task_that_has_no_kin_and_no_kills_gets_no_message_before_it_has_advice() {
    let mut bench = Bench::with_kin();
    bench.finish_jobs_with(TASK, 0..4, 600, peaking_at(3000.0));
    assert_eq!(bench.num_messages, 0);
}

#[test]
fn a_task_of_one_job_stays_published_for_days_and_one_of_more_for_weeks() {
    let mut bench = Bench::with_kin();
    bench.finish_jobs_with(RUN, 0..2, 600, peaking_at(3000.0));
    bench.finish_jobs_with("generic/run-8", 0..1, 600, peaking_at(3000.0));
    bench.wait_hours(72);
    assert_eq!(bench.published.keys().collect::<Vec<_>>(), [RUNS, RUN]);
}

#[test]
fn a_kill_ends_borrowing_even_under_a_freeze() {
    let mut bench = Bench::with_kin();
    bench.control(freeze(), false);
    bench.finish_jobs_with(RUN, 0..1, 600, |job| {
        peaking_at(550.0)(job);
        job.outcome = Outcome::MemoryKilled;
    });
    assert_eq!(bench.next_job(RUN).unwrap_err().why(Resource::Memory), Abstention::Frozen);
}

#[test]
fn patterns_that_would_not_fit_into_a_message_withdraw_the_family() {
    let mut bench = Bench::with_kin();
    bench.control(Directive::ExcludeTasks { pattern: format!("run-{}", "7".repeat(70_000)) }, false);
    assert!(bench.published.is_empty());
}

#[test]
fn a_monthly_task_keeps_its_advice_which_is_fresh_again_once_a_job_has_succeeded() {
    let mut bench = Bench::with_kin();
    bench.finish_jobs(TASK, 0..60, 600);
    let is_fresh = |bench: &Bench| bench.published[TASK].is_fresh(bench.now_s);
    assert!(is_fresh(&bench));
    for _ in 0..35 {
        bench.wait_hours(24);
    }
    assert_eq!((bench.minutes(), is_fresh(&bench), bench.num_messages), (Some(15), false, 1));

    bench.finish_jobs_with(TASK, 60..61, 60, |job| (job.stage, job.outcome) = (Stage::Running, Outcome::Running));
    assert_eq!((bench.minutes(), is_fresh(&bench)), (Some(15), false));
    bench.finish_jobs(TASK, 60..61, 600);
    assert_eq!((bench.minutes(), is_fresh(&bench)), (Some(15), true));
    bench.wait_hours(37 * 24);
    assert_eq!((bench.published.len(), bench.engine.view().num_samples()), (0, 0));
}

#[test]
fn a_quiet_tasks_jobs_stop_counting_before_retention_can_remove_them() {
    let mut bench = Bench::with_kin();
    bench.finish_jobs(TASK, 0..60, 6000);
    bench.wait_hours(30 * 24);
    bench.finish_jobs(TASK, 100..160, 600);
    assert!(bench.minutes() >= Some(100));
    bench.wait_hours(7 * 24);
    assert_eq!(bench.minutes(), Some(15));
}

#[test]
fn the_default_ages_fit_the_retention_that_earlier_releases_gave_their_topics() {
    let settings = EngineSettings::default();
    assert_eq!(settings.least_retention(), Duration::from_hours(37 * 24));
}

#[test]
fn controls_and_overrides_on_an_interpreter_hold_for_each_of_its_scripts() {
    const SCRIPT: &str = "htcondor/ann/-/python3 fit.py";
    let mut bench = Bench::with_kin();
    bench.finish_jobs(SCRIPT, 0..60, 600);
    let exclusion = || Directive::ExcludeTasks { pattern: "ann/-/python3".into() };
    bench.control(exclusion(), false);
    assert!(!bench.published.contains_key(SCRIPT));
    bench.control(exclusion(), true);

    let (task, expires_at) = ("htcondor/ann/-/python3".parse().unwrap(), time_of(bench.now_s + HOUR_S));
    bench
        .control(Directive::Pin(Pin { task, expires_at, wall_minutes: Some(99), memory_mb: None, cores: None }), false);
    let origin = |bench: &Bench, task| bench.next_job(task).ok().map(|advice| advice.origin(Resource::WallTime));
    let scripts = [SCRIPT, "htcondor/ann/-/python3 new.py"];
    assert_eq!(scripts.map(|task| origin(&bench, task)), [Some(Ok(Origin::Pin)); 2]);
    bench.wait_hours(2);
    assert_eq!(scripts.map(|task| origin(&bench, task)), [Some(Ok(Origin::Task)), None]);

    let overrides = "[[override]]\ntask = '*/python3'\nmin_wall_jobs = 500";
    let mut bench = Bench::new(|settings| settings.policies = toml::from_str(overrides).unwrap());
    bench.finish_jobs(SCRIPT, 0..60, 600);
    assert!(bench.published.is_empty());
}
