//! Any replica answers for any task.

use serde_json::{Value, json};

use crate::harness::{Pipeline, eventually, is_kin, jobs, url_encoded, wait_until};

const NAMES: [&str; 8] = [
    "plain",
    "Plain",
    "/request/step",
    "a/../b",
    "<script>alert(1)</script>",
    "q?x=1&y=%2F#z+ z",
    "\"é\\$(X)'",
    "任务",
];

#[test]
fn every_replica_answers_for_every_task_a_router_too() {
    let pipeline = Pipeline::new("replicas").with("topics.partitions", "4");
    let router = pipeline.spawn(&["run", "--role", "router"]);
    router.wait_until_ready();
    assert_eq!(router.get("/api/advice/generic/plain").0, 503, "no sizer runs yet");
    let mut sizers = [(); 2].map(|()| pipeline.spawn(&["run", "--role", "sizer"]));
    let records: Vec<Value> = NAMES.iter().zip(0..).flat_map(|(name, n)| jobs(name, 0..60 + n, 1800)).collect();
    pipeline.produce(&records);
    let advised = pipeline.advise(&records);
    assert_eq!(advised.keys().filter(|key| !is_kin(key)).count(), NAMES.len());
    wait_until("the sizers to share the tasks", || {
        sizers.iter().all(|sizer| sizer.metric("jobsizer_partitions") == 2.0 && sizer.metric("jobsizer_tasks") > 0.0)
    });

    for replica in [&router, &sizers[0], &sizers[1]] {
        replica.wait_for_advice(&advised);
        let get = |path: &str| {
            eventually(path, || match replica.get(path) {
                (200, body) => Ok(body),
                other => Err(other),
            })
        };
        for (name, num_jobs) in NAMES.iter().zip(60..) {
            let page = get(&format!("/task?key=generic/{}", url_encoded(name)));
            assert!(page.contains(&maud::html! { "generic/" (name) }.into_string()) && !page.contains("<script>alert"));
            let route = format!("/analysisview/json/historynew/percentileruntime720/user1/{}", url_encoded(name));
            let answer: Value = serde_json::from_str(&get(&route)).unwrap();
            assert_eq!(answer["hits"]["total"], num_jobs, "{name}");
            assert!((answer["aggregations"]["2"]["values"]["95.0"].as_f64().unwrap() - 0.5).abs() < 0.005, "{answer}");
        }
        eventually("the whole list", || {
            let list: Value = serde_json::from_str(&get("/api/tasks")).unwrap();
            let names: Vec<_> = list["tasks"].as_array().unwrap().iter().map(|row| &row["update"]["task"]).collect();
            // The task with the most jobs wastes the most.
            let is_right = json!(names) == json!(NAMES.iter().rev().collect::<Vec<_>>()) && list["complete"] == true;
            if is_right { Ok(()) } else { Err(list.to_string()) }
        });
        wait_until("the search", || get("/?q=PLAIN").contains("2 of 2 tasks"));
        assert!(!get("/").contains("<script>alert"));
        wait_until("a 404", || replica.get("/api/advice/generic/unknown").0 == 404);
        assert!(get("/json/historynew/percentileruntime720/user1/unknown").contains(r#""total":0"#));
    }

    sizers[0].stop();
    router.wait_for_advice(&advised);
}

#[test]
fn a_replica_for_which_no_partition_is_left_is_ready_and_answers() {
    let pipeline = Pipeline::new("spare").with("topics.partitions", "1");
    let replicas = [pipeline.start(), pipeline.start()];
    let records = jobs("a", 0..60, 600);
    pipeline.produce(&records);
    replicas.iter().for_each(|replica| replica.wait_for_advice(&pipeline.advise(&records)));
    assert_eq!(replicas.iter().map(|replica| replica.metric("jobsizer_partitions")).sum::<f64>(), 1.0);
}
