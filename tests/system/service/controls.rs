//! `pin`, `exclude`, `reset` and `freeze`, their reversals, `status` and `explain`.

use serde_json::{Value, json};

use crate::harness::{Pipeline, is_kin, jobs, wait_until};

fn minutes(update: &Value) -> u64 {
    update["wall_time"]["estimated_minutes"].as_u64().unwrap_or(0)
}

/// Undamped, so that the topic comes to hold exactly what `advise` gives.
fn undamped(name: &str) -> Pipeline<'static> {
    Pipeline::new(name).with("publish.damping", "0")
}

#[track_caller]
fn wait_for_advice_from(pipeline: &Pipeline, records: &[Value]) {
    for (key, advised) in pipeline.advise(records) {
        assert!(minutes(&advised) > 0 || is_kin(&key), "{advised}");
        pipeline
            .wait_for_update(&key, |update| update["revision"] == advised["revision"] && update["policy"] == "auto");
    }
}

#[test]
fn a_pin_needs_no_records_survives_a_restart_and_ends_by_itself() {
    let pipeline = Pipeline::new("pin");
    pipeline.run(&["pin", "crab/new", "--memory-mb", "3000", "--cores", "2-6", "--for", "1h", "--reason", "a leak"]);
    let mut service = pipeline.start();
    let update = pipeline.wait_for_update("crab/new", |update| update["policy"] == "pin");
    let pinned =
        [&update["memory"]["request_mb"], &update["cores"]["min"], &update["cores"]["max"], &update["wall_time"]];
    assert_eq!(json!(pinned), json!([3000, 2, 6, null]));
    assert_eq!(update["reasons"]["memory"], "pinned by an operator: a leak");

    service.stop();
    let _service = pipeline.start();
    pipeline.wait_for_a_whole_pass();
    assert_eq!(pipeline.updates()["crab/new"], update);

    pipeline.run(&["pin", "crab/new", "--memory-mb", "3000", "--for", "4s"]);
    pipeline.wait_for_withdrawal("crab/new");
}

#[test]
fn a_pin_and_an_exclusion_last_until_they_are_undone() {
    let pipeline = undamped("undo");
    let _service = pipeline.start();
    let records = [jobs("alice/a", 0..60, 600), jobs("bob/b", 0..60, 600)].concat();
    pipeline.produce(&records);
    wait_for_advice_from(&pipeline, &records);

    pipeline.run(&["pin", "generic/bob/b", "--wall-minutes", "90"]);
    pipeline.run(&["exclude", "alice/*"]);
    pipeline.wait_for_withdrawal("generic/alice/a");
    let pinned = pipeline.wait_for_update("generic/bob/b", |update| minutes(update) == 90);
    assert!(pinned["memory"]["ladder_mb"].is_array(), "what is not pinned is still measured");

    // A reversal must follow its control even if the topic has grown in between.
    pipeline.cluster.set_partitions(&pipeline.topic("controls"), 8);
    assert!(pipeline.fail(&["exclude", "alice*", "--undo"]).contains("there is no exclude_tasks/alice* to undo"));
    pipeline.run(&["exclude", "alice/*", "--undo"]);
    pipeline.run(&["pin", "generic/bob/b", "--undo"]);
    wait_for_advice_from(&pipeline, &records);
}

#[test]
fn a_reset_and_an_excluded_site_leave_jobs_out_until_they_are_undone() {
    let pipeline = undamped("filters");
    let _service = pipeline.start();
    let (mut slow, quick) = (jobs("a", 0..60, 1800), jobs("a", 200..260, 600));
    slow.iter_mut().for_each(|job| job["Site"] = "T2_XX_Slow".into());
    let all = [slow, quick.clone()].concat();
    pipeline.produce(&all);
    wait_for_advice_from(&pipeline, &all);
    assert!(minutes(&pipeline.advise(&quick)["generic/a"]) < minutes(&pipeline.updates()["generic/a"]));

    let between = (quick[0]["end_time"].as_i64().unwrap() - 3600).to_string();
    for control in [&["exclude", "--site", "t2_xx_slow"][..], &["reset", "generic/a", "--before", &between]] {
        pipeline.run(control);
        wait_for_advice_from(&pipeline, &quick);
        pipeline.run(&[control, &["--undo"]].concat());
        wait_for_advice_from(&pipeline, &all);
    }
}

#[test]
fn a_freeze_stops_changes_but_not_an_operators_pin_or_exclusion() {
    let pipeline = undamped("freeze");
    let service = pipeline.start();
    let mut records = [jobs("a", 0..60, 600), jobs("harmful", 0..60, 600)].concat();
    pipeline.produce(&records);
    wait_for_advice_from(&pipeline, &records);
    pipeline.run(&["freeze"]);
    pipeline.wait_for_a_whole_pass();
    let frozen = pipeline.updates().remove("generic/a");

    let later = [jobs("a", 200..290, 1800), jobs("new", 0..60, 600)].concat();
    pipeline.produce(&later);
    records.extend(later);
    let served = |task| serde_json::from_str::<Value>(&service.get(&format!("/api/advice/generic/{task}")).1).unwrap();
    wait_until("the later jobs", || {
        served("a")["jobs"]["succeeded"] == 150 && served("new")["jobs"]["succeeded"] == 60
    });
    assert_eq!(
        (&served("a")["wall_time"], &served("new")["wall_time"]),
        (&frozen.as_ref().unwrap()["wall_time"], &Value::Null)
    );
    pipeline.wait_for_a_whole_pass();
    let updates = pipeline.updates();
    assert_eq!((updates.get("generic/a"), updates.get("generic/new")), (frozen.as_ref(), None));

    pipeline.run(&["exclude", "harmful"]);
    pipeline.wait_for_withdrawal("generic/harmful");
    pipeline.run(&["exclude", "harmful", "--undo"]);
    pipeline.run(&["freeze", "--undo"]);
    wait_for_advice_from(&pipeline, &records);
}

#[test]
fn status_and_explain_read_kafka_with_no_service_running() {
    let pipeline = undamped("status");
    let mut service = pipeline.start();
    let records = [jobs("a", 0..60, 600), jobs("b", 0..60, 600)].concat();
    pipeline.produce(&records);
    service.wait_for_advice(&pipeline.advise(&records));
    wait_for_advice_from(&pipeline, &records);
    pipeline.run(&["exclude", "b", "--reason", "opted out"]);
    pipeline.wait_for_withdrawal("generic/b");
    service.stop();
    pipeline.run(&["freeze"]);
    pipeline.run(&["freeze", "--undo"]);

    let status: Value = serde_json::from_str(&pipeline.run(&["status", "--json"])).unwrap();
    let column =
        |list: &str, field: &str| status[list].as_array().unwrap().iter().map(|row| row[field].clone()).collect();
    let (in_force, changed): (Vec<_>, Vec<_>) = (column("controls", "control"), column("recent_updates", "key"));
    assert_eq!(in_force, ["exclude_tasks"]);
    assert!(changed.contains(&json!("generic/a")) && changed.contains(&json!("generic/b")), "{status}");
    let text = pipeline.run(&["status"]);
    assert!(
        ["exclude b (opted out)", "undone: freeze *", "withdrawn"].iter().all(|part| text.contains(part)),
        "{text}"
    );

    pipeline.write("jobs.jsonl", &records);
    assert_eq!(pipeline.run(&["explain", "a"]), pipeline.run(&["explain", "a", "jobs.jsonl"]));
    assert!(pipeline.run(&["explain", "generic/b"]).contains("excluded by an operator: opted out"));
    assert!(pipeline.fail(&["explain", "c"]).contains("no task is named"));
}
