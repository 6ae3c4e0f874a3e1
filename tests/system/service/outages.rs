//! Brokers that are absent, or that stop answering.

use std::time::Duration;

use nix::sys::signal::Signal;

use super::faults::ONE_LARGE_CLUSTER;
use crate::harness::{Cluster, Pipeline, Process, jobs, wait_until};

#[test]
fn the_service_waits_for_an_absent_broker_names_it_and_stops_cleanly_without_it() {
    let cluster = Cluster::start(&[]);
    let pipeline = Pipeline::on(&cluster, "absent");
    cluster.kill(1);
    let [mut service, mut impatient] = [(); 2].map(|()| pipeline.spawn(&["run"]));
    service.wait_for_log(&format!("cannot reach Kafka at {}", cluster.brokers));
    assert_eq!((service.get("/healthz").0, service.get("/readyz")), (200, (503, "waiting for Kafka\n".into())));
    assert!(pipeline.fail(&["freeze"]).contains(&cluster.brokers));
    impatient.address();
    impatient.stop();

    cluster.restart();
    service.wait_until_ready();
    let records = jobs("a", 0..60, 600);
    pipeline.produce(&records);
    service.wait_for_advice(&pipeline.advise(&records));

    cluster.kill(1);
    assert_eq!(service.get("/healthz").0, 200);
    service.stop();
}

#[test]
fn services_end_cleanly_while_their_clients_are_still_reconnecting() {
    let cluster = Cluster::start(&[]);
    // Several, and eager ones, so that a race between the clients and the exit shows in nearly every run.
    let start = |number| {
        Pipeline::on(&cluster, &format!("reconnecting-{number}"))
            .with("kafka.properties.reconnect.backoff.ms", "1")
            .with("kafka.properties.reconnect.backoff.max.ms", "1")
            .spawn(&["run"])
    };
    let mut services: Vec<Process> = (0..8).map(start).collect();
    services.iter().for_each(Process::wait_until_ready);
    cluster.kill(1);
    services.iter().for_each(|service| service.signal(Signal::SIGTERM));
    services.iter_mut().for_each(Process::stop);
}

#[test]
fn a_broker_that_takes_no_writes_stops_the_reading_and_no_record_is_lost() {
    const QUEUE_LIMIT: f64 = 50_000.0;
    let _alone = ONE_LARGE_CLUSTER.lock();
    let cluster = Cluster::start(&[("KAFKA_NODES", "3")]);
    let pipeline = Pipeline::on(&cluster, "pressure").with("kafka.properties.session.timeout.ms", "6000");
    // The input stays readable while the only home of the observations is away.
    cluster.create_topic("pressure.jobs", &[1], &[("min.insync.replicas", "1")]);
    cluster.create_topic("pressure.observations", &[3], &[("cleanup.policy", "compact"), ("min.insync.replicas", "1")]);
    let router = pipeline.spawn(&["run", "--role", "router"]);
    router.wait_until_ready();
    let records: Vec<_> = (0..8).flat_map(|task| jobs(&format!("task-{task}"), 0..8000, 600)).collect();
    let committed = || cluster.committed("pressure.router", "pressure.jobs");
    pipeline.produce(&records[..1]);
    wait_until("a commit", || committed() == 1);

    cluster.signal(3, Signal::SIGSTOP);
    pipeline.produce(&records[1..]);
    wait_until("the router to stand still", || {
        let before = router.metric("jobsizer_records_total");
        std::thread::sleep(Duration::from_secs(3));
        before > 1.0 && router.metric("jobsizer_records_total") == before
    });
    assert!(router.metric("jobsizer_records_total") <= QUEUE_LIMIT + 1.0);
    assert_eq!(committed(), 1);
    router.wait_for_log("the router has not moved");
    assert_eq!((router.get("/readyz").0, router.get("/healthz").0), (503, 200), "a restart would not help");
    wait_until("the lag to show", || {
        router.metric("jobsizer_consumer_lag_records") + router.metric("jobsizer_records_total")
            >= records.len() as f64 - 1.0
    });

    // What the router had queued, and what the broker had not read, die with them.
    cluster.kill(3);
    drop(router);
    cluster.restart();
    pipeline.start().wait_for_advice(&pipeline.advise(&records));
}
