//! The probes, the log and the metrics say what is wrong.

use std::fs;
use std::ptr::null_mut;

use nix::libc;

use crate::harness::{Cluster, Pipeline, Process, eventually, jobs, now_s, wait_until};

#[track_caller]
fn wait_for_failure(service: &Process, probe: &str, why: &str) {
    eventually(&format!("{probe} to say {why}"), || match service.get(probe) {
        (503, said) if said.trim() == why => Ok(()),
        other => Err(other),
    });
}

/// One thread of the service, held still as a debugger would hold it.
struct HeldThread(libc::pid_t);

impl HeldThread {
    fn of(service: &Process, name: &str) -> Self {
        // The Kafka client's threads start with their parent's name, and have higher ids.
        let threads = fs::read_dir(format!("/proc/{}/task", service.id())).unwrap().map(Result::unwrap);
        let named =
            threads.filter(|thread| fs::read_to_string(thread.path().join("comm")).is_ok_and(|it| it.trim() == name));
        let id: libc::pid_t = named.map(|thread| thread.file_name().to_str().unwrap().parse().unwrap()).min().unwrap();
        // SAFETY: neither call is given any memory.
        unsafe {
            assert_eq!(libc::ptrace(libc::PTRACE_ATTACH, id, 0_usize, 0_usize), 0, "this test needs ptrace");
            assert_eq!(libc::waitpid(id, null_mut(), libc::__WALL), id);
        }
        Self(id)
    }
}

impl Drop for HeldThread {
    fn drop(&mut self) {
        // SAFETY: as above.
        unsafe { libc::ptrace(libc::PTRACE_DETACH, self.0, 0_usize, 0_usize) };
    }
}

#[test]
fn a_stalled_loop_shows_in_both_probes_the_lag_and_the_log() {
    let stall = |role: &str| {
        let pipeline = Pipeline::new(&format!("stalled-{role}"));
        let service = pipeline.start();
        let records = jobs("a", 0..100, 600);
        pipeline.produce(&records[..40]);
        service.wait_for_advice(&pipeline.advise(&records[..40]));
        let of_role = |name: &str| format!(r#"jobsizer_{name}{{role="{role}"}}"#);
        let topic = pipeline.topic(if role == "router" { "jobs" } else { "observations" });
        let length = || pipeline.cluster.read(&topic).len() as f64;
        wait_until("the ticks too", || {
            let num_read =
                service.metric("jobsizer_observations_read_total") + service.metric("jobsizer_ticks_read_total");
            num_read == pipeline.cluster.read(&pipeline.topic("observations")).len() as f64
        });

        let (length_before, held) = (length(), HeldThread::of(&service, role));
        pipeline.produce(&records[40..]);
        eventually("the lag", || {
            let (lag, num_unread) = (service.metric(&of_role("consumer_lag_records")), length() - length_before);
            if lag == num_unread && lag >= 60.0 { Ok(()) } else { Err((lag, num_unread)) }
        });
        for probe in ["/healthz", "/readyz"] {
            wait_for_failure(&service, probe, &format!("the {role} has stalled"));
        }
        assert!(service.metric(&of_role("loop_silence_seconds")) >= 15.0 && service.metric("jobsizer_ready") == 0.0);
        service.wait_for_log(&format!("the {role} has not moved"));

        drop(held);
        service.wait_until_ready();
        service.wait_for_advice(&pipeline.advise(&records));
        service.wait_for_metric("jobsizer_consumer_lag_records", 0.0);
    };
    std::thread::scope(|scope| {
        scope.spawn(|| stall("router"));
        stall("sizer");
    });
}

#[test]
fn a_deleted_rejects_topic_stops_nothing() {
    let pipeline = Pipeline::new("no-rejects").with("topics.partitions", "1");
    let mut service = pipeline.start();
    pipeline.produce(&["not a record"]);
    wait_until("the first reject", || pipeline.cluster.read(&pipeline.topic("rejects")).len() == 1);
    pipeline.cluster.delete_topic(&pipeline.topic("rejects"));

    let records = jobs("a", 0..60, 600);
    pipeline.produce(&["not a record"]);
    pipeline.produce(&records[..30]);
    service.wait_for_metric("jobsizer_rejects_lost_total", 1.0);
    service.wait_for_log("cannot note a bad record in topic no-rejects.rejects");
    pipeline.produce(&records[30..]);
    service.wait_for_advice(&pipeline.advise(&records));
    wait_until("a commit", || pipeline.cluster.committed("no-rejects.router", &pipeline.topic("jobs")) == 62);
    assert!(!service.log().contains("has not moved") && service.get("/readyz").0 == 200);
    service.stop();
}

#[test]
fn a_deleted_input_topic_is_reported_until_it_is_back() {
    let pipeline = Pipeline::new("no-input");
    let service = pipeline.start();
    let records = jobs("a", 0..60, 600);
    pipeline.produce(&records[..20]);
    service.wait_for_metric("jobsizer_samples", 20.0);
    pipeline.cluster.delete_topic("no-input.jobs");
    wait_for_failure(&service, "/readyz", "an input topic is missing");
    service.wait_for_log("input topic no-input.jobs has been deleted");
    assert_eq!(service.get("/healthz").0, 200);

    pipeline.cluster.create_topic("no-input.jobs", &[1], &[]);
    pipeline.produce(&records[20..]);
    service.wait_until_ready();
    service.wait_for_advice(&pipeline.advise(&records));
}

#[test]
fn a_killed_kafka_is_reported_until_it_is_back() {
    let cluster = Cluster::start(&[]);
    let pipeline = Pipeline::on(&cluster, "killed");
    let service = pipeline.start();
    cluster.kill(1);
    wait_for_failure(&service, "/readyz", "waiting for Kafka");
    service.wait_for_log(&format!("cannot reach Kafka at {}", cluster.brokers));
    assert_eq!((service.get("/healthz").0, service.metric("jobsizer_ready")), (200, 0.0));

    cluster.restart();
    service.wait_until_ready();
    pipeline.produce(&jobs("a", 0..60, 600));
    pipeline.wait_for_update("generic/a", |_| true);
}

#[test]
fn one_fast_clock_hides_no_stale_input() {
    let pipeline = Pipeline::new("fast-clock");
    let ending_in = |id: i64, seconds: i64| {
        let mut records = jobs("a", id..id + 1, 600);
        records[0]["end_time"] = (now_s() + seconds).into();
        records
    };
    let age_s = |service: &Process| service.metric("jobsizer_newest_record_age_seconds");
    let mut service = pipeline.start();
    pipeline.produce(&[ending_in(0, -7200), ending_in(1, 3500)].concat());
    service.wait_for_metric("jobsizer_samples", 2.0);
    assert!(age_s(&service) >= 7200.0);

    service.stop();
    let service = pipeline.start();
    assert!(age_s(&service) >= 7200.0, "nor does it in a replay");
    pipeline.produce(&ending_in(2, 100));
    wait_until("a clock that is a little ahead to count", || age_s(&service) < 1000.0);
}
