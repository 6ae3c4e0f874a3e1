//! The stored bytes of each version.

use super::*;
use crate::model::amounts::{Amounts, CoreAmounts, GpuAmounts, ReadingKind, ReadingKinds, SpaceAmounts, TimeAmounts};
use crate::model::sample::{Mark, Outcome, Stage};
use crate::model::values::{Count, Measure};

fn of_version_1() -> Sample {
    let mut job = Sample {
        end_s: 1_797_775_500,
        start_s: 1_797_768_300,
        job: xxh3_64(b"schedd#1.0#1"),
        stage: Stage::Verdict,
        outcome: Outcome::MemoryKilled,
        marks: 0b10110 | Mark::LastRunTuned as u16,
        centi_hs06: Count::new(1550),
        site: NameHash::of_site("T2_XX_Example"),
        ..Sample::default()
    };
    let Amounts { time, cores, memory, rounded_memory_mb, .. } = &mut job.amounts;
    [time.used_s, time.requested_min, time.tuned_min] = [7200.5, 1200.0, 135.0].map(Measure::new);
    [cores.cpu_s, cores.granted, cores.requested] = [23_000.0, 6.0, 4.0].map(Measure::new);
    [memory.used, memory.enforced, *rounded_memory_mb] = [3900.0, 4100.0, 4151.0].map(Measure::new);
    [memory.granted, memory.requested] = [4000.0, 8000.0].map(Measure::new);
    job
}

fn of_version_2() -> Sample {
    let mut job = Sample {
        stage: Stage::Held,
        outcome: Outcome::DiskKilled,
        num_lost_attempts: 2,
        num_lost_tuned_starts: 2,
        input_size: Measure::new(0.5),
        source: Some(NameHash::of("schedd")),
        member: Some(NameHash::of("crab/a")),
        ..of_version_1()
    };
    job.amounts.memory.lost_at = Measure::new(2000.0);
    let disk = &mut job.amounts.disk;
    [disk.used, disk.granted, disk.requested, disk.lost_at] = [510.0, 500.0, 9000.0, 250.0].map(Measure::new);
    job
}

/// No two of its amounts are equal, so that a change of their order shows.
fn of_version_3() -> Sample {
    let mb = |base: f64| {
        let [used, enforced, requested, tuned, granted, provisioned, lost_at] =
            [1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0].map(|step| Measure::new(base + step));
        SpaceAmounts { used, enforced, requested, tuned, granted, provisioned, lost_at }
    };
    let of = Measure::new;
    let marks = [Mark::WorksInPlace, Mark::NeverEdited, Mark::RerunAsSubmitted, Mark::LastRunTuned];
    Sample {
        submit_s: 1_797_760_000,
        marks: marks.map(|mark| mark as u16).iter().sum(),
        num_lost_tuned_starts: 1,
        amounts: Amounts {
            time: TimeAmounts { used_s: of(7200.5), requested_min: of(1200.0), tuned_min: of(135.0), lost_s: of(61.0) },
            cores: CoreAmounts {
                cpu_s: of(23_000.0),
                requested: of(4.0),
                tuned: of(5.0),
                granted: of(6.0),
                provisioned: of(8.0),
            },
            memory: mb(1000.0),
            disk: mb(2000.0),
            gpus: GpuAmounts {
                busy: of(0.75),
                requested: of(2.0),
                granted: of(3.0),
                memory_used_mb: of(11_000.0),
                memory_requested_mb: of(16_000.0),
            },
            rounded_memory_mb: of(4151.0),
            shape: Default::default(),
        },
        readings: ReadingKinds {
            memory: ReadingKind::Capped,
            disk: ReadingKind::Sampled,
            gpus_busy: ReadingKind::Peak,
            gpu_memory: ReadingKind::NotMeasured,
        },
        ..of_version_2()
    }
}

fn job(sample: Sample) -> Body<'static> {
    Body::Job(FiledJob { task_key: "crab/é task", sample })
}

fn tick() -> Body<'static> {
    Body::Tick(Tick { source: NameHash::of("schedd"), slot_start_s: 1_797_775_200 })
}

fn encoded(body: Body) -> Encoded {
    let mut encoded = Encoded::default();
    encoded.set(&body, 12);
    encoded
}

fn golden(name: &str) -> Encoded {
    let read = |part| std::fs::read(format!("{}/tests/golden/{name}.{part}", env!("CARGO_MANIFEST_DIR"))).unwrap();
    Encoded { key: read("key"), value: read("value") }
}

#[test]
fn observations_of_every_version_open_whole() {
    for (name, body) in [
        ("observation-v1", job(of_version_1())),
        ("observation-v2", job(of_version_2())),
        ("observation-v3", job(of_version_3())),
        ("tick-v2", tick()),
        ("tick-v3", tick()),
    ] {
        let stored = golden(name);
        assert_eq!(parse(&stored.key, &stored.value), Some(Decoded { body, num_partitions: 12 }), "{name}");
    }
}

#[test]
fn observations_of_version_3_are_written_unchanged() {
    for (name, body) in [("observation-v3", job(of_version_3())), ("tick-v3", tick())] {
        let (stored, written) = (golden(name), encoded(body));
        assert_eq!((written.key, written.value), (stored.key, stored.value), "{name}");
    }
}

#[test]
fn a_job_with_few_amounts_reads_back_and_a_cut_one_is_no_observation() {
    let stored = encoded(job(of_version_1()));
    assert_eq!(parse(&stored.key, &stored.value).unwrap().body, job(of_version_1()));
    assert!((0..stored.value.len()).all(|len| parse(&stored.key, &stored.value[..len]).is_none()));
}

#[test]
fn the_old_mark_for_a_missed_peak_becomes_the_kind_of_the_reading() {
    let job = v2::with_what_follows(Sample { marks: 256, ..Sample::default() });
    assert_eq!((job.marks, job.readings.memory), (0, ReadingKind::Sampled));
}

#[test]
fn different_samples_and_different_tasks_never_share_a_key() {
    let key = |task_key: &str, sample: Sample| encoded(Body::Job(FiledJob { task_key, sample })).key;
    let mut other = of_version_3();
    other.amounts.gpus.busy = Measure::new(0.5);
    assert_ne!(key("crab/a", of_version_3()), key("crab/b", of_version_3()));
    assert_ne!(key("crab/a", of_version_3()), key("crab/a", other));
}
