//! Advice depends on the set of a task's records, and not on their order, their repeats or the
//! number of replicas.

use std::collections::BTreeMap;
use std::time::Duration;

use proptest::prelude::*;

use super::settings::EngineSettings;
use super::{Delivery, Engine, Placement};
use crate::model::kin::kin_of;
use crate::model::rounding::Bucket;
use crate::model::sample::{Outcome, Sample, Stage};
use crate::model::task::TaskKey;
use crate::model::update::Update;
use crate::model::values::{Measure, NameHash};
use crate::policy::Trail;
use crate::window::settings::WindowConfig;
use crate::window::watermark::Tick;

/// Few ids, starts and lengths, so that resends conflict in every way.
fn sample() -> impl Strategy<Value = Sample> {
    let stage = prop::sample::select(&[Stage::Running, Stage::Held, Stage::Finished, Stage::Finished, Stage::Verdict]);
    let outcomes = &[
        Outcome::Succeeded,
        Outcome::Succeeded,
        Outcome::Succeeded,
        Outcome::Failed,
        Outcome::TimeKilled,
        Outcome::MemoryKilled,
    ];
    let start_slot = prop_oneof![0..6_u32, 0..400_u32];
    (0..60_u64, start_slot, 1..5_u32, 1..4_u32, 1..3_u16, stage, prop::sample::select(outcomes)).prop_map(
        |(job, slot, length, size, cores, stage, outcome)| {
            let is_running = stage == Stage::Running;
            let (start_s, wall_s) =
                (1_700_000_000 + slot * 1800, if is_running { Bucket::of(length * 900).lowest } else { length * 900 });
            let mut amounts = Sample::default().amounts;
            amounts.time.used_s = Measure::new(wall_s.into());
            amounts.cores.cpu_s = Measure::new(f64::from(wall_s) * 1.3);
            amounts.cores.granted = Measure::new(cores.into());
            amounts.memory.used = Measure::new((size * size * 300).into());
            amounts.memory.granted = amounts.memory.used;
            amounts.memory.requested = Measure::new((length.div_ceil(2) * 2000).into());
            Sample {
                job,
                start_s,
                end_s: start_s + wall_s,
                stage,
                outcome: if is_running { Outcome::Running } else { outcome },
                amounts,
                input_size: Measure::new((size * size).into()),
                source: Some(NameHash::of(if job % 7 == 0 { "rare" } else { "usual" })),
                ..Sample::default()
            }
        },
    )
}

fn limits() -> impl Strategy<Value = WindowConfig> {
    let sizes = || prop::sample::select(&[1, 2, 5, 20, 10_000]);
    (sizes(), sizes(), prop::option::of(1..200_u64)).prop_map(|(max_jobs, max_running, hours)| WindowConfig {
        max_jobs,
        max_running,
        max_age: hours.map(|hours| Duration::from_secs(hours * 3500)),
        ..WindowConfig::default()
    })
}

/// Some samples, and the same ones shuffled, with a part of them repeated.
fn two_orders() -> impl Strategy<Value = (Vec<Sample>, Vec<Sample>)> {
    prop::collection::vec(sample(), 1..300).prop_flat_map(|samples| {
        let repeated = [&samples[..], &samples[..samples.len() / 2]].concat();
        (Just(samples), Just(repeated).prop_shuffle())
    })
}

/// Routes three runs of one workflow as a router would, to this many shards, and sizes every task and family.
fn updates(samples: &[Sample], settings: &EngineSettings, num_shards: i32) -> BTreeMap<TaskKey, Update> {
    let shard_of = |key: &str, num_shards: i32| key.bytes().map(i32::from).sum::<i32>() % num_shards;
    let replica = |shard| {
        let mut engine = Engine::sharded(settings, Placement { num_shards, shard_of }, 0);
        engine.add_shard(shard);
        engine.finish_replay(shard);
        engine
    };
    let mut replicas: Vec<Engine> = (0..num_shards).map(replica).collect();
    for sample in samples {
        let task: TaskKey = format!("generic/ann/flow.dag+{}", sample.job % 3).parse().unwrap();
        for (key, sample) in sample.filings(&task, None, &kin_of(&task)) {
            let shard = shard_of(key.as_str(), num_shards);
            replicas[shard as usize].observe(shard, key.as_str(), sample, Delivery::Replayed).unwrap();
        }
        for (replica, shard) in replicas.iter_mut().zip(0..) {
            Tick::of(sample).map(|tick| replica.observe_tick(shard, tick));
        }
    }
    let views = replicas.iter().map(Engine::view);
    let tasks = views.flat_map(|view| view.tasks().map(move |task| view.task(task.key, None).found().unwrap()));
    tasks.map(|task| (task.key.clone(), task.assess(&mut Trail::default()).update)).collect()
}

fn settings(window: WindowConfig) -> EngineSettings {
    EngineSettings { window, policies: toml::from_str("min_jobs = 2").unwrap(), ..EngineSettings::default() }
}

#[test]
fn the_generated_jobs_reach_kin_and_both_kinds_of_segment() {
    use proptest::strategy::ValueTree;
    let mut runner = proptest::test_runner::TestRunner::new(crate::testing::seeded());
    let samples = prop::collection::vec(sample(), 250).new_tree(&mut runner).unwrap().current();
    let updates = updates(&samples, &settings(WindowConfig::default()), 1);
    let segments = || updates.values().filter(|update| update.kin.is_some()).flat_map(|update| &update.segments);
    assert!(segments().any(|it| it.input_size.is_some()) && segments().any(|it| it.input_size.is_none()));
}

proptest! {
    #![proptest_config(crate::testing::seeded())]

    #[test]
    fn shuffling_and_repeating_the_input_changes_no_advice((first, second) in two_orders(), limits in limits()) {
        let settings = settings(limits);
        let [first, second] = [first, second].map(|samples| {
            let mut engine = Engine::whole(&settings);
            for sample in samples {
                engine.observe(Engine::ONLY_SHARD, "generic/t", sample, Delivery::Replayed).unwrap();
            }
            let task = engine.view().task(&"generic/t".parse().unwrap(), None).found().unwrap();
            (engine.view().num_samples(), task.assess(&mut Trail::default()).update)
        });
        prop_assert_eq!(first, second);
    }

    #[test]
    fn nor_does_the_number_of_replicas_with_kin_and_segments(
        (first, second) in two_orders(),
        limits in limits(),
        num_replicas in 1..5_i32,
    ) {
        prop_assert_eq!(updates(&first, &settings(limits), 1), updates(&second, &settings(limits), num_replicas));
    }
}
