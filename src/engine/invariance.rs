//! Advice depends on the set of a task's records, and not on their order or repeats.

use std::time::Duration;

use proptest::prelude::*;

use super::{Delivery, Engine};
use crate::model::rounding::Bucket;
use crate::model::sample::{Outcome, Sample, Stage};
use crate::model::values::{Count, Measure};
use crate::policy::Trail;
use crate::window::settings::WindowConfig;

/// Few ids, starts and lengths, so that resends conflict in every way.
fn sample() -> impl Strategy<Value = Sample> {
    let stage = prop::sample::select(&[Stage::Running, Stage::Finished, Stage::Finished, Stage::Verdict]);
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
            let memory_mb = Measure::new((size * 700).into());
            Sample {
                job,
                start_s,
                end_s: start_s + wall_s,
                stage,
                outcome: if is_running { Outcome::Running } else { outcome },
                wall_s: Measure::new(wall_s.into()),
                cpu_s: Measure::new(f64::from(wall_s) * 1.3),
                cores: Count::new(cores),
                used_mb: memory_mb,
                enforced_mb: memory_mb,
                requested_mb: Measure::new((length * 1000).into()),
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

proptest! {
    #![proptest_config(crate::testing::seeded())]

    #[test]
    fn shuffling_and_repeating_the_input_changes_no_advice((first, second) in two_orders(), limits in limits()) {
        let config = crate::config::load(None, &[], &["policy.min_jobs=2".into()]).unwrap();
        let settings = super::settings::EngineSettings { window: limits, ..config.engine() };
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
}
