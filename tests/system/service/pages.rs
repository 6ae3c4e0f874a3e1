//! The status page across replicas, and under readers who never pause.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::harness::{DEADLINE, Pipeline, Process, eventually, jobs, wait_until};

const MISSING: &str = "Some tasks are missing";

fn list(replica: &Process, query: &str) -> Value {
    serde_json::from_str(&replica.get(&format!("/api/tasks?brief=true&{query}")).1).unwrap()
}

#[test]
fn the_list_is_merged_from_two_replicas_and_says_when_one_is_away() {
    let pipeline = Pipeline::new("pages").with("topics.partitions", "4");
    let replicas = [pipeline.start(), pipeline.start()];
    // Task n has one job, which leaves more memory unused the larger n is.
    let job_of = |task: i64| {
        let mut job = jobs(&format!("t{task}"), 0..1, 3600).remove(0);
        job["req_mem_mb"] = (2024 + 1024 * task).into();
        job
    };
    pipeline.produce(&(0..150).map(job_of).collect::<Vec<_>>());
    wait_until("the replicas to share the tasks", || {
        replicas.iter().all(|replica| replica.metric("jobsizer_partitions") == 2.0)
    });

    let expected: Vec<String> = (0..150).rev().map(|task| format!("generic/t{task}")).collect();
    for replica in &replicas {
        eventually("both pages, in order", || {
            let pages = [list(replica, "page=1"), list(replica, "page=2")];
            let keys: Vec<&Value> =
                pages.iter().flat_map(|page| page["tasks"].as_array().unwrap()).map(|row| &row["key"]).collect();
            // 1 + 2 + ... + 150 GB-hours.
            let is_right = json!(keys) == json!(expected) && pages[0]["totals"]["unused"]["memory"] == 11_325.0;
            if is_right { Ok(()) } else { Err(pages[0].to_string()) }
        });
        wait_until("the whole page", || {
            let (_, page) = replica.get("/");
            page.contains("1 to 100 of 150 tasks") && page.contains("11,325 GB-hours") && !page.contains(MISSING)
        });
    }

    pipeline.run(&["freeze", "generic/t149"]);
    for replica in &replicas {
        wait_until("the freeze to show", || {
            replica.get("/").1.contains(">generic/t149</a> <small>frozen")
                && replica.get("/task?key=generic/t149").1.contains("This task is frozen")
        });
    }

    replicas[1].signal(Signal::SIGSTOP);
    let (status, page) = replicas[0].get("/");
    assert!(status == 200 && page.contains(MISSING) && page.contains("generic/t"), "{page}");
    let absent = expected.iter().find(|key| !page.contains(&format!(">{key}<"))).unwrap();
    let (status, page) = replicas[0].get(&format!("/task?key={absent}"));
    assert!(status == 503 && page.contains("All tasks") && page.contains("Reload"), "{page}");

    // While the partitions move and are replayed, a list is either whole or says that it is not.
    replicas[1].signal(Signal::SIGTERM);
    replicas[1].signal(Signal::SIGCONT);
    wait_until("one replica to list every task", || {
        let (_, page) = replicas[0].get("/");
        assert!(page.contains(MISSING) || page.contains("of 150 tasks"), "{page}");
        !page.contains(MISSING) && replicas[0].metric("jobsizer_partitions") == 4.0
    });
}

#[test]
fn updates_and_exclusions_take_effect_while_readers_fetch_pages_without_pause() {
    let pipeline = Pipeline::new("readers");
    let service = pipeline.start();
    let records: Vec<Value> = (0..20).flat_map(|task| jobs(&format!("t{task}"), 0..500, 600)).collect();
    pipeline.produce(&records);
    service.wait_for_metric("jobsizer_tasks", 20.0);

    let (is_done, start) = (AtomicBool::new(false), Instant::now());
    std::thread::scope(|scope| {
        for path in ["/", "/", "/api/tasks", "/task?key=generic/t0"] {
            let (service, is_done) = (&service, &is_done);
            scope.spawn(move || {
                while !is_done.load(Ordering::Relaxed) && start.elapsed() < DEADLINE {
                    assert_eq!(service.get(path).0, 200);
                }
            });
        }
        pipeline.produce(&jobs("late", 0..60, 600));
        wait_until("the late task's update", || pipeline.updates().contains_key("generic/late"));
        pipeline.run(&["exclude", "late"]);
        pipeline.wait_for_withdrawal("generic/late");
        is_done.store(true, Ordering::Relaxed);
    });
    assert!(start.elapsed() < DEADLINE, "the update came only once the readers had stopped");
}
