//! A rolling upgrade from the last release, in the documented order.

use std::collections::BTreeSet;
use std::ops::Range;

use rdkafka::Message;
use rdkafka::producer::FutureRecord;
use serde_json::{Value, json};

use crate::harness::{Pipeline, Process, ads, is_kin, jobs, wait_until};

/// Two runs of one program, which are kin. A third of their jobs ask for more, and need it.
fn runs(ids: Range<i64>) -> Vec<Value> {
    let mut records = [ads("run-1", ids.clone()), ads("run-2", ids)].concat();
    for large in records.iter_mut().step_by(3) {
        (large["RequestMemory"], large["ResidentSetSize_RAW"]) = (16_000.into(), (6000 * 1024).into());
    }
    records
}

fn released(pipeline: &Pipeline, role: &str) -> Process {
    let process = pipeline.spawn_command(pipeline.released_command(&["run", "--role", role]));
    process.wait_until_ready();
    process
}

fn current(pipeline: &Pipeline, role: &str) -> Process {
    let process = pipeline.spawn(&["run", "--role", role]);
    process.wait_until_ready();
    process
}

/// The output of a command of the released build that must succeed, and refuse no update.
fn run_released(pipeline: &Pipeline, args: &[&str]) -> String {
    let mut process = pipeline.spawn_command(pipeline.released_command(args));
    assert_eq!(process.wait_for_exit().code(), Some(0), "{args:?}");
    assert!(!process.log().contains("refused"), "{}", process.log());
    process.stdout()
}

fn wait_for_successes(replica: &Process, num_jobs: i64) {
    for run in ["run-1", "run-2"] {
        let path = format!("/api/advice/htcondor/ann%2F{run}%2Ffit");
        wait_until("each job, once", || replica.get(&path).1.contains(&format!(r#""succeeded":{num_jobs},"#)));
    }
}

fn versions(pipeline: &Pipeline) -> BTreeSet<u8> {
    let messages = pipeline.cluster.read(&pipeline.topic("observations"));
    messages.iter().filter_map(|message| Some(message.payload()?[0])).collect()
}

#[test]
fn sizers_and_then_routers_are_upgraded_one_by_one_and_a_released_agent_goes_on() {
    let pipeline = Pipeline::new("upgrade").with("topics.partitions", "4").with("publish.damping", "0");
    let mut old_router = released(&pipeline, "router");
    let mut sizers = [(); 2].map(|()| released(&pipeline, "sizer"));
    let only_old = jobs("old", 0..60, 600);
    pipeline.produce(&[only_old.clone(), runs(0..60)].concat());
    run_released(&pipeline, &["pin", "generic/pinned", "--memory-mb", "3000"]);
    wait_for_successes(&sizers[0], 60);
    wait_until("the released build's advice", || pipeline.updates().len() == 4);

    for (index, ids) in [60..90, 90..120].into_iter().enumerate() {
        let new = current(&pipeline, "sizer");
        pipeline.produce(&runs(ids.clone()));
        std::mem::replace(&mut sizers[index], new).stop();
        sizers.iter().for_each(|sizer| wait_for_successes(sizer, ids.end));
    }
    assert_eq!(versions(&pipeline), [1].into(), "until a router is upgraded, the sizers can be rolled back");

    let _router = current(&pipeline, "router");
    pipeline.produce(&runs(120..150));
    old_router.stop();
    // Jobs 0 to 29 stay in version 1 alone, and those up to 119 are in both.
    pipeline.produce(&runs(30..300));
    wait_for_successes(&sizers[0], 300);
    assert_eq!(versions(&pipeline), [1, 2].into());

    // Kin start with the upgrade. Once the rest is sent again, nothing shows that there was one.
    pipeline.produce(&runs(0..30));
    let advised = pipeline.advise(&[only_old, runs(0..300)].concat());
    sizers[0].wait_for_advice(&advised);
    for (key, advised) in &advised {
        pipeline.wait_for_update(key, |update| update["revision"] == advised["revision"]);
    }
    assert_eq!(pipeline.updates()["generic/pinned"]["memory"]["request_mb"], 3000);
    let messages = pipeline.cluster.read(&pipeline.topic("updates"));
    let mut withdrawn = messages.iter().filter(|message| message.payload().is_none());
    assert!(withdrawn.all(|message| is_kin(str::from_utf8(message.key().unwrap()).unwrap())), "a task lost its advice");
    assert_eq!(sizers.iter().map(|sizer| sizer.metric("jobsizer_unreadable_messages_total")).sum::<f64>(), 0.0);

    assert_released_agent_acts_on_the_top_level_alone(&pipeline);

    let mut too_late = pipeline.spawn_command(pipeline.released_command(&["run", "--role", "sizer"]));
    assert_eq!(too_late.wait_for_exit().code(), Some(1));
    assert!(too_late.log().contains("an observation of version 2"), "{}", too_late.log());
}

fn assert_released_agent_acts_on_the_top_level_alone(pipeline: &Pipeline) {
    let mut updates = pipeline.updates();
    assert!(updates.keys().any(|key| is_kin(key)));
    let update = updates["htcondor/ann/run-1/fit"].clone();
    assert_eq!(
        json!([update["requested"]["memory_mb"], update["segments"][0]["requested"]["memory_mb"]]),
        json!([4000, 16_000])
    );

    updates.retain(|key, _| !is_kin(key));
    for update in updates.values_mut() {
        update.as_object_mut().unwrap().retain(|field, _| !["segments", "disk"].contains(&field.as_str()));
    }
    let topic = pipeline.topic("top-level");
    let messages = Vec::from_iter(updates.iter().map(|(key, update)| (key, update.to_string())));
    pipeline.cluster.create_topic(&topic, &[1], &[]);
    pipeline.cluster.send(messages.iter().map(|(key, json)| FutureRecord::to(&topic).key(*key).payload(json)));
    let routes_from = |topic: &str| {
        let topic = format!("topics.updates={topic}");
        run_released(pipeline, &["render", "--set", "apply.memory=true", "--set", &topic, "job-router"])
    };
    let routes = routes_from(&pipeline.topic("updates"));
    assert_eq!(routes, routes_from(&topic));
    assert!(routes.contains(&format!("SET RequestMemory {}\n", update["memory"]["request_mb"])), "{routes}");
}
