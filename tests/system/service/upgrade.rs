//! The documented upgrade: this release starts on the topics that an earlier one has left.

use std::collections::{BTreeMap, BTreeSet};

use rdkafka::Message;
use serde_json::Value;

use crate::harness::{GoldenTopics, Pipeline, RELEASES, is_kin, wait_until};

fn versions(pipeline: &Pipeline) -> BTreeSet<u8> {
    let messages = pipeline.cluster.read(&pipeline.topic("observations"));
    messages.iter().filter_map(|message| Some(message.payload()?[0])).collect()
}

#[test]
fn the_topics_of_each_earlier_release_open_whole() {
    std::thread::scope(|scope| {
        for (release, version) in RELEASES.into_iter().zip(1..) {
            scope.spawn(move || upgrade_from(release, version));
        }
    });
}

fn upgrade_from(release: &str, version: u8) {
    let name = format!("upgrade-{release}");
    let (pipeline, golden) =
        (Pipeline::new(&name).for_golden_topics().with("publish.damping", "0"), GoldenTopics::of(release));
    pipeline.start().stop();
    golden.plant(&pipeline, &["jobs", "observations", "updates", "controls"]);
    pipeline.cluster.commit_to_the_end(&format!("{name}.router"), &pipeline.topic("jobs"));
    let mut published: BTreeMap<String, Value> = pipeline.updates();
    published.retain(|key, _| key.starts_with("htcondor/") || key == "generic/old");
    assert_eq!((published.len(), versions(&pipeline)), (3, [version].into()));

    let service = pipeline.start();
    for (key, old) in &published {
        let (system, task) = key.split_once('/').unwrap();
        let (_, body) = service.get(&format!("/api/advice/{system}/{}", crate::harness::url_encoded(task)));
        let new: Value = serde_json::from_str(&body).unwrap();
        assert_eq!((&new["jobs"]["succeeded"], &old["jobs"]["succeeded"]), (&60.into(), &60.into()), "{key}");
    }
    pipeline.wait_for_a_whole_pass();
    let updates = pipeline.updates();
    assert!(published.keys().all(|key| updates.contains_key(key)), "a task lost its advice");
    assert_eq!(updates["generic/pinned"]["memory"]["request_mb"], 3000);
    assert!(updates.get("generic/excluded").is_none_or(|update| update["memory"].is_null()));
    assert_eq!(service.metric("jobsizer_records_total"), 0.0, "the router goes on where the earlier one stopped");

    // Once the history is sent again, nothing shows that there was an upgrade, and no job counts twice.
    let records = golden.records();
    pipeline.produce(&records);
    let mut advised = pipeline.advise(&records);
    advised.retain(|key, _| key != "generic/excluded" && (!is_kin(key) || key.contains("htcondor")));
    service.wait_for_advice(&advised);
    wait_until("both versions", || versions(&pipeline) == [version, 3].into());
    for counter in ["jobsizer_unreadable_messages_total", "jobsizer_input_records_lost_total"] {
        assert_eq!(service.metric(counter), 0.0);
    }
}
