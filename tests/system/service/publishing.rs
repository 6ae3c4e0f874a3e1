//! What the updates topic holds as time passes, and after restarts.

use chrono::{DateTime, Utc};
use rdkafka::Message;
use rdkafka::producer::FutureRecord;
use serde_json::{Value, json};

use crate::harness::{Pipeline, jobs, now_s, wait_until};

/// Writes to the updates topic, as a sizer might that has lost its partition and does not know.
fn plant(pipeline: &Pipeline, key: &str, payload: Option<&str>) {
    let topic = pipeline.topic("updates");
    pipeline.cluster.send([FutureRecord { payload, ..FutureRecord::to(&topic).key(key) }]);
}

fn expiry_s(update: &Value) -> i64 {
    update["expires_at"].as_str().unwrap().parse::<DateTime<Utc>>().unwrap().timestamp()
}

#[test]
fn compaction_changes_no_advice_after_a_restart_though_tasks_share_job_ids() {
    let pipeline = Pipeline::new("compaction").with("topics.partitions", "1").with("publish.damping", "0");
    let mut service = pipeline.start();
    let distinct = [jobs("a", 0..60, 600), jobs("b", 0..60, 900)].concat();
    let vary = |change: Value| {
        let mut varied = distinct[..10].to_vec();
        for record in &mut varied {
            record.as_object_mut().unwrap().extend(change.as_object().unwrap().clone());
        }
        varied
    };
    // The last word on a job is not the one that stands: a compaction by job alone would show.
    let records =
        [vary(json!({"ok": 0})), distinct.clone(), distinct.clone(), vary(json!({"running": 1, "wall_s": 30}))]
            .concat();
    pipeline.produce(&records);
    let advised = pipeline.advise(&records);
    assert_eq!(advised["generic/a"]["jobs"]["failed"], 10);
    service.wait_for_metric("jobsizer_observations_read_total", records.len() as f64);
    service.wait_for_advice(&advised);
    pipeline.cluster.compact(&pipeline.topic("observations"), || pipeline.produce(&distinct[..1]));
    pipeline.wait_for_a_whole_pass();
    service.stop();

    let service = pipeline.start();
    assert!(service.metric("jobsizer_observations_read_total") < records.len() as f64);
    service.wait_for_advice(&advised);
    let history_of_tasks = || {
        let messages = pipeline.cluster.read(&pipeline.topic("updates"));
        messages.iter().filter(|message| message.key() != Some(b"generic/marker")).count()
    };
    let before = history_of_tasks();
    pipeline.wait_for_a_whole_pass();
    assert_eq!(history_of_tasks(), before);
    assert_eq!(service.metric("jobsizer_updates_total"), 2.0, "a restart publishes nothing but the two markers");
    assert!(advised.iter().all(|(key, update)| pipeline.updates()[key]["revision"] == update["revision"]));
}

#[test]
fn advice_is_renewed_while_records_come_and_deleted_when_they_stop() {
    let pipeline = Pipeline::new("expiry").with("publish.ttl", "6s");
    let service = pipeline.start();
    pipeline.produce(&jobs("a", 0..60, 600));
    let mut ids = 100..;
    wait_until("a renewal", || {
        let id = ids.next().unwrap();
        let mut fresh = jobs("a", id..id + 1, 600);
        fresh[0]["end_time"] = now_s().into();
        pipeline.produce(&fresh);
        let messages = pipeline.cluster.read(&pipeline.topic("updates"));
        let history: Vec<Value> = messages
            .iter()
            .map(|message| serde_json::from_slice(message.payload().unwrap_or(b"null")).unwrap())
            .collect();
        history
            .array_windows()
            .any(|[old, new]| old.is_object() && old["revision"] == new["revision"] && expiry_s(old) < expiry_s(new))
    });
    assert!(service.metric(r#"jobsizer_updates_total{cause="renewal"}"#) >= 1.0);
    pipeline.wait_for_withdrawal("generic/a");
}

#[test]
fn old_records_give_no_fresh_advice() {
    let pipeline = Pipeline::new("old");
    let service = pipeline.start();
    let aged = |task: &str, days: i64| {
        let mut records = jobs(task, 0..60, 600);
        records.iter_mut().for_each(|job| job["end_time"] = (job["end_time"].as_i64().unwrap() - days * 86_400).into());
        records
    };
    pipeline.produce(&[aged("last-week", 7), aged("last-year", 365), aged("today", 0)].concat());
    service.wait_for_metric(r#"jobsizer_skips_total{reason="expired"}"#, 60.0);
    service.wait_for_metric("jobsizer_samples", 120.0);
    pipeline.wait_for_a_whole_pass();
    assert_eq!(pipeline.updates().keys().collect::<Vec<_>>(), ["generic/last-week", "generic/marker", "generic/today"]);
    let is_fresh = |key: &str| {
        let fresh_until = pipeline.updates()[key]["fresh_until"].as_str().unwrap().parse::<DateTime<Utc>>().unwrap();
        fresh_until.timestamp() > now_s()
    };
    assert_eq!(["generic/last-week", "generic/today"].map(is_fresh), [false, true]);
}

#[test]
fn a_former_owners_late_write_is_repaired() {
    let pipeline = Pipeline::new("repair").with("publish.damping", "0");
    let _service = pipeline.start();
    let records = jobs("a", 0..60, 600);
    pipeline.produce(&records);
    let current = pipeline.advise(&records).remove("generic/a").unwrap();
    let is_current = |update: &Value| update["revision"] == current["revision"];
    pipeline.wait_for_update("generic/a", is_current);

    let stale = pipeline.advise(&jobs("a", 0..60, 60))["generic/a"].to_string();
    for payload in [Some(stale.as_str()), None, Some("no update at all")] {
        plant(&pipeline, "generic/a", payload);
        pipeline.wait_for_update("generic/a", is_current);
    }
    plant(&pipeline, "generic/unknown", Some(&stale));
    pipeline.wait_for_withdrawal("generic/unknown");
}

#[test]
fn frozen_advice_is_renewed_without_records_and_goes_when_the_freeze_does() {
    let pipeline = Pipeline::new("thaw");
    pipeline.start().stop();
    pipeline.run(&["freeze", "--reason", "no input"]);
    let mut ageing = pipeline.advise(&jobs("a", 0..60, 600)).remove("generic/a").unwrap();
    ageing["expires_at"] = json!(DateTime::from_timestamp(now_s() + 3600, 0));
    plant(&pipeline, "generic/a", Some(&ageing.to_string()));

    let _service = pipeline.start();
    let renewed = pipeline.wait_for_update("generic/a", |update| expiry_s(update) > now_s() + 71 * 3600);
    assert_eq!((&renewed["wall_time"], &renewed["memory"]), (&ageing["wall_time"], &ageing["memory"]));
    assert_eq!(renewed["reasons"]["memory"], "frozen by an operator: no input");
    pipeline.run(&["freeze", "--undo"]);
    pipeline.wait_for_withdrawal("generic/a");
}
