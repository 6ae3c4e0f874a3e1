//! What each figure on an ad is worth, and what a job's ad says of our values and of its GPUs.

use super::*;
use crate::model::amounts::ReadingKind::{self, *};
use crate::model::resource::Resource::{Disk, Memory};

/// Of a job with a request of 2,000 MB and a slot of 2,048.
fn memory(wall_s: u32, resident_mb: u32, image_mb: Option<u32>) -> (f64, ReadingKind) {
    let job = sample(&[json!({
        "LastRemoteWallClockTime": wall_s, "EnteredCurrentStatus": START_S + wall_s,
        "ResidentSetSize_RAW": resident_mb * 1024, "ImageSize_RAW": image_mb.map(|mb| mb * 1024),
    })]);
    (job.enforced(Memory).unwrap_or(0.0), job.reading(Memory))
}

#[test]
fn a_short_run_is_judged_by_its_image_size_unless_that_is_virtual() {
    assert_eq!(memory(229, 20, Some(200)), (200.0, Peak));
    assert_eq!(memory(700, 20, Some(200)), (200.0, Peak));
    assert_eq!(memory(229, 20, Some(9000)), (20.0, Sampled), "a JVM without cgroups");
    assert_eq!(memory(229, 20, None), (20.0, Sampled));
    assert_eq!(memory(20, 0, Some(200)), (200.0, Sampled), "it ended before the first sample");
    assert_eq!(memory(3, 0, Some(0)), (0.0, NotMeasured));
}

#[test]
fn a_long_runs_resident_size_is_a_peak_unless_its_image_size_hints_at_a_missed_one() {
    assert_eq!(memory(7200, 500, None), (500.0, Peak));
    assert_eq!(memory(7200, 500, Some(9000)), (500.0, Peak));
    assert_eq!(memory(7200, 500, Some(600)), (600.0, Peak));
    assert_eq!(memory(7200, 500, Some(1900)), (500.0, Sampled));
}

#[test]
fn an_image_size_never_raises_a_request_that_ran_in_a_larger_slot() {
    let job = sample(&[json!({"RequestMemory": 300, "ImageSize_RAW": 1900 * 1024})]);
    assert_eq!((job.enforced(Memory), job.reading(Memory)), (Some(250.0), Sampled));
}

#[test]
fn a_figure_at_the_size_of_the_slot_was_capped() {
    assert_eq!(memory(98, 2048, Some(2048)), (2048.0, Capped));
    assert_eq!(memory(35, 20, Some(2048)), (2048.0, Capped));
    assert_eq!(memory(7200, 2300, Some(2400)), (2300.0, Peak), "nothing enforced the limit");
}

#[test]
fn an_owners_attributes_do_not_pass_for_the_spiders() {
    let plain = sample(&[]);
    assert_eq!(sample(&[json!({"MemoryMB": 9000})]), plain);
    assert_eq!(sample(&[json!({"MemoryMB": 9000, "WallClockHr": 50})]), plain);
}

#[test]
fn disk_is_measured_only_where_files_were_transferred() {
    let disk = |changes| sample(&[json!({"DiskUsage_RAW": 2048}), changes]).used(Disk);
    assert_eq!(disk(json!({"ShouldTransferFiles": "YES"})), Some(2.0));
    assert_eq!(disk(json!({"ShouldTransferFiles": "IF_NEEDED", "TransferInFinished": START_S})), Some(2.0));
    assert_eq!(disk(json!({"ShouldTransferFiles": "IF_NEEDED"})), None);
    assert_eq!(disk(json!({"ShouldTransferFiles": "NO"})), None);
}

#[test]
fn a_node_kills_at_the_slot_however_stale_the_last_sample() {
    let killed_at = |code: u32, slot_mb: u32| {
        let stop = json!({"HoldReasonCode": code, "HoldReason": "memory", "MemoryProvisioned": slot_mb});
        let job = sample(&[held_for_memory(), stop, json!({"RequestMemory": 50, "ResidentSetSize_RAW": 20_480})]);
        assert_eq!((job.outcome, job.requested(Memory)), (Outcome::MemoryKilled, Some(50.0)));
        job.granted(Memory).unwrap()
    };
    assert_eq!([killed_at(34, 128), killed_at(34, 1024), killed_at(21, 128)], [128.0, 1024.0, 128.0]);
    assert_eq!([killed_at(21, 1024), killed_at(26, 128)], [50.0, 50.0], "policies on the request");
}

#[test]
fn a_policy_counts_for_what_it_reads_and_not_for_its_words() {
    let marks = |policy: &str| {
        let job = sample(&[json!({"PeriodicRemove": format!("/Expr({policy})/")})]);
        (job.has(Mark::KillIsRounded), job.has(Mark::WallIsLimit))
    };
    assert_eq!(marks("my.memoryusage > 9"), (true, false));
    assert_eq!(marks("RemoteWallClockTime > MaxWallTimeMins * 60"), (false, true));
    assert_eq!(marks(r#"GPUsMemoryUsage > 9 || Note == "MaxWallTimeMins""#), (false, false));
    assert_eq!(marks("eval(Rule)"), (true, true));
}

#[test]
fn a_job_says_what_our_values_did_to_it() {
    let tuning = |changes| {
        let job =
            sample(&[json!({"JobSizerOriginalRequestMemory": 2000, "JobSizerApplied": "RequestMemory=300"}), changes]);
        let marks = [Mark::LastRunTuned, Mark::RerunAsSubmitted].map(|mark| job.has(mark));
        (job.tuned(Memory), job.num_lost_tuned_starts, job.amounts.time.lost_s.get(), marks)
    };
    assert_eq!(tuning(json!({"RequestMemory": 300})), (Some(300.0), 0, None, [true, false]));
    let climbed = json!({
        "NumJobStarts": 2, "RemoteWallClockTime": 650, "TransformBody_RequestMemory": "SET RequestMemory 2000",
    });
    assert_eq!(tuning(climbed), (Some(300.0), 1, Some(50.0), [false, false]));
    let rescued = json!({
        "NumJobStarts": 2, "RemoteWallClockTime": 640, "JobSizerOriginalRequestMemory": null, "JobSizerRescuedMemory": 100,
    });
    assert_eq!(tuning(rescued), (Some(100.0), 1, Some(40.0), [false, true]));
}

#[test]
fn a_persons_removal_or_hold_is_told_from_a_policys() {
    let is_by_person = |changes| {
        let removed = json!({"JobStatus": 3, "LastJobStatus": 2, "RemoveReason": "via condor_rm (by user ann)"});
        sample(&[removed, changes]).has(Mark::StoppedByPerson)
    };
    assert!(is_by_person(json!({})) && is_by_person(json!({"JobStatus": 5, "HoldReasonCode": 1})));
    assert!(!is_by_person(json!({"LastJobStatus": 5, "LastHoldReasonCode": 26})));
    assert!(!is_by_person(json!({"RemoveReason": "The system macro SYSTEM_PERIODIC_REMOVE evaluated to TRUE"})));
}

#[test]
fn gpus_and_the_submit_time_come_from_an_ad_and_from_a_generic_record_alike() {
    let of_ad = |busy: f64| {
        sample(&[json!({"QDate": START_S - 9, "RequestGPUs": 2, "GPUsAverageUsage": busy, "GPUsMemoryUsage": 9000})])
    };
    let record = json!({
        "task": "t", "job_id": 1, "end_time": START_S, "wall_s": 5, "submit_time": START_S - 9, "gpus": 2,
        "gpu_busy": 0.5, "peak_gpu_mem_mb": "9000 MB",
    });
    let reader = Reader::new(&RecordsConfig::default(), None).unwrap();
    let generic = reader.read_message(record.to_string().as_bytes(), u32::MAX.into()).result.unwrap().sample;
    for job in [of_ad(0.5), generic] {
        let cards = job.amounts.gpus;
        let read =
            [cards.requested, cards.granted, cards.busy, cards.memory_used_mb].map(|amount| amount.get().unwrap());
        assert_eq!((read, job.submit_s()), ([2.0, 2.0, 0.5, 9000.0], Some(START_S - 9)));
    }
    assert_eq!(of_ad(4000.0).amounts.gpus.busy.get(), None, "more than two GPUs can do");
}
