//! The parts of a sample that no command shows one by one.

mod queued;
mod readings;

use serde_json::{Value, json};

use crate::model::sample::{Mark, Outcome, Sample, Stage};
use crate::model::values::NameHash;
use crate::records::settings::RecordsConfig;
use crate::records::{Observation, Reader};

const START_S: u32 = 1_780_000_000;
const LADDER: &str = "REQUIREMENTS (VacateReasonCode == 21 || VacateReasonCode == 34) && VacateReasonSubCode == 102 \
    && RequestMemory < 2000\x1eEVALSET RequestMemory RequestMemory < 300 ? 300 : RequestMemory < 2000 ? 2000 : RequestMemory";

/// A job that ran for 600 s, with each of `changes` made in turn.
fn ad(changes: &[Value]) -> Value {
    let mut ad = json!({
        "GlobalJobId": "ap1#7.0#1", "Owner": "ann", "Cmd": "/bin/fit", "JobStatus": 4, "ExitCode": 0, "NumJobStarts": 1,
        "JobCurrentStartDate": START_S, "EnteredCurrentStatus": START_S + 600, "LastRemoteWallClockTime": 600,
        "ResidentSetSize_RAW": 250 * 1024, "RequestMemory": 2000, "MemoryProvisioned": 2048, "RequestCpus": 1,
    });
    for change in changes {
        ad.as_object_mut().unwrap().extend(change.as_object().unwrap().clone());
    }
    ad
}

/// Its projection must read the same.
fn observe(changes: &[Value]) -> Observation {
    let (ad, reader) = (ad(changes), Reader::new(&RecordsConfig::default(), None).unwrap());
    let read = |json: String| reader.read_message(json.as_bytes(), u32::MAX.into()).result.unwrap();
    let observation = read(ad.to_string());
    assert_eq!(read(reader.parse_json(ad.to_string().as_bytes(), |ad| reader.project(ad)).unwrap()), observation);
    observation
}

fn sample(changes: &[Value]) -> Sample {
    observe(changes).sample
}

fn held_for_memory() -> Value {
    json!({"JobStatus": 5, "LastJobStatus": 2, "HoldReasonCode": 21, "HoldReasonSubCode": 102, "MemoryProvisioned": 128})
}

fn losses(job: &Sample) -> (u8, Option<f64>) {
    (job.num_lost_attempts, job.amounts.memory.lost_at.get())
}

#[test]
fn a_held_job_is_the_same_sample_however_often_it_is_seen_or_held_again() {
    let first = sample(&[held_for_memory(), json!({"ServerTime": START_S + 700})]);
    assert_eq!((first.stage, first.outcome, first.end_s), (Stage::Held, Outcome::MemoryKilled, START_S + 600));
    let released_then_held_by_its_owner = json!({
        "LastJobStatus": 1, "EnteredCurrentStatus": START_S + 9000, "ServerTime": START_S + 9999, "HoldReasonCode": 1,
        "HoldReasonSubCode": 0, "LastHoldReasonCode": 21, "LastHoldReasonSubCode": 102,
    });
    assert_eq!(sample(&[held_for_memory(), released_then_held_by_its_owner]), first);
}

#[test]
fn a_kill_is_at_what_was_granted_whoever_has_changed_the_request_since() {
    let read = |changes| {
        let job = sample(&[held_for_memory(), changes]);
        (
            job.amounts.memory.granted.get().unwrap(),
            job.amounts.memory.requested.get().unwrap(),
            job.has(Mark::MemoryTuned),
        )
    };
    assert_eq!(read(json!({"RequestMemory": 100, "JobSizerOriginalRequestMemory": 2000})), (128.0, 2000.0, true));
    assert_eq!(read(json!({"JobSizerOriginalRequestMemory": null})), (128.0, 2000.0, true), "undone");
    assert_eq!(read(json!({"JobSizerRescuedMemory": 100, "MemoryProvisioned": null})), (100.0, 2000.0, true));
    assert_eq!(read(json!({})), (128.0, 128.0, false), "raised by its owner");
    assert_eq!(read(json!({"RequestMemory": 240, "MemoryProvisioned": 16_000})), (240.0, 240.0, false), "a large slot");
}

#[test]
fn attempts_lost_on_the_agents_ladder_leave_the_request_as_submitted() {
    let on_rung = |mb: u32, starts: u32| {
        sample(&[json!({
            "RequestMemory": mb, "NumJobStarts": starts, "JobSizerOriginalRequestMemory": 2000,
            "JobSizerApplied": "RequestMemory=100 TransformOnEvict=RequestMemory",
            "TransformOnEvict": "RequestMemory", "TransformBody_RequestMemory": LADDER,
        })])
    };
    assert_eq!(losses(&on_rung(100, 2)), (0, None), "only evicted");
    assert_eq!(losses(&on_rung(300, 2)), (1, Some(128.0)), "the slot of a request of 100");
    assert_eq!(losses(&on_rung(325, 2)), (1, Some(128.0)), "rounded up by the schedd");
    let top = on_rung(2000, 4);
    assert_eq!((losses(&top), top.amounts.memory.requested.get()), ((2, Some(384.0)), Some(2000.0)));
    assert!(top.has(Mark::MemoryTuned) && !top.has(Mark::Retry));
}

#[test]
fn attempts_lost_before_a_rescue_a_release_or_the_jobs_own_retry_count() {
    let released =
        json!({"NumJobStarts": 3, "LastJobStatus": 2, "LastHoldReasonCode": 34, "LastHoldReasonSubCode": 102});
    let by_hand = sample(&[released.clone(), json!({"NumHoldsByReason": {"JobOutOfResources": 2}})]);
    assert_eq!((losses(&by_hand), by_hand.has(Mark::Retry)), ((2, None), true));

    let rescued = sample(&[released, json!({"JobSizerRescuedMemory": 100})]);
    assert_eq!(losses(&rescued), (1, Some(128.0)));
    assert!(rescued.has(Mark::Rescued) && rescued.has(Mark::MemoryTuned) && !rescued.has(Mark::Retry));
    let for_disk = sample(&[json!({"NumJobStarts": 2, "JobSizerRescuedDisk": 10_240})]);
    assert_eq!((for_disk.num_lost_attempts, for_disk.amounts.disk.lost_at.get()), (1, Some(10.0)));
    assert!(for_disk.has(Mark::DiskTuned) && !for_disk.has(Mark::MemoryTuned));

    let own = sample(&[json!({
        "NumJobStarts": 3, "RetryRequestMemory": [500, 2000, 4000], "TransformOnEvict": "RequestMemory",
        "TransformBody_RequestMemory": "EVALSET RequestMemory RetryRequestMemory[RetryRequestMemoryIndex]",
    })]);
    assert_eq!((losses(&own), own.has(Mark::Retry)), ((2, Some(512.0)), true));
    let held_for_cpu = json!({"NumJobStarts": 2, "NumHoldsByReason": "/Expr([ StartdHeldJob = 1 ])/"});
    assert_eq!(losses(&sample(&[held_for_cpu])), (0, None));
}

#[test]
fn snapshots_differ_only_when_a_value_leaves_its_bucket() {
    let seen = |age_s: u32, mb: u32| {
        sample(&[json!({
            "JobStatus": 2, "ServerTime": START_S + age_s, "RemoteUserCpu": f64::from(age_s) * 2.9,
            "ResidentSetSize_RAW": mb * 1024, "DiskUsage": mb * 2048,
        })])
    };
    let job = seen(4100, 1030);
    assert_eq!(job, seen(5000, 1270));
    let kept = [job.amounts.time.used_s, job.amounts.cores.cpu_s, job.amounts.memory.used, job.amounts.disk.used]
        .map(|value| value.get().unwrap());
    assert_eq!(kept, [4096.0, 8192.0, 1024.0, 2048.0]);
    assert_eq!(seen(5000, 1290).amounts.memory.used.get(), Some(1280.0));
}

#[test]
fn disk_is_read_in_kib_and_the_default_expression_is_no_request() {
    let disk = |request: Value| {
        let job = sample(&[
            json!({"RequestDisk": request, "DiskUsage_RAW": 3072, "DiskUsage": 5000, "DiskProvisioned": 20_480}),
        ]);
        [job.amounts.disk.used, job.amounts.disk.granted, job.amounts.disk.requested].map(|mb| mb.get())
    };
    assert_eq!(disk(json!(10_240)), [Some(3.0), Some(10.0), Some(10.0)]);
    assert_eq!(disk(json!("/Expr(DiskUsage)/")), [Some(3.0), Some(20.0), None]);
}

#[test]
fn a_job_names_its_schedd_its_owner_its_group_and_its_input() {
    let job =
        observe(&[json!({"AccountingGroup": "group_a.sim.ann", "TransferInputSizeMB": 0, "JobSizerOptOut": true})]);
    assert_eq!((job.owner.as_deref(), job.group.as_deref()), (Some("ann"), Some("group_a.sim")));
    assert_eq!(job.sample.source, Some(NameHash::of("ap1")));
    assert!(job.sample.input_size.get().is_some_and(|size| size < 0.01) && job.sample.has(Mark::OptedOut));
}

#[test]
fn an_edited_time_request_is_read_from_its_saved_original() {
    let job = sample(&[json!({"JobFlavour": "espresso", "JobSizerOriginalJobFlavour": "tomorrow"})]);
    assert_eq!((job.amounts.time.requested_min.get(), job.amounts.time.tuned_min.get()), (Some(1440.0), Some(20.0)));
    assert!(job.has(Mark::WallIsLimit));
}

#[test]
fn a_request_that_the_schedd_rounded_is_read_as_it_was_submitted() {
    let job = sample(&[json!({"RequestMemory_RAW": 1800, "RequestDisk": 125_000, "RequestDisk_RAW": 102_400})]);
    let amounts = [job.amounts.memory.requested, job.amounts.memory.granted, job.amounts.disk.requested]
        .map(|mb| mb.get().unwrap());
    assert_eq!(amounts, [1800.0, 2000.0, 100.0]);
}
