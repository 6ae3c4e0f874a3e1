//! TLS, SCRAM and ACLs.

use std::fs;

use crate::harness::{Cluster, Pipeline, Process, jobs};

fn secure(name: &str) -> Pipeline<'static> {
    let cluster = Cluster::shared();
    let pipeline = Pipeline::new(name)
        .with("kafka.brokers", &cluster.file("secure-address"))
        .with("kafka.properties.security.protocol", "SASL_SSL")
        .with("kafka.properties.ssl.ca.location", "ca.pem")
        .with("kafka.properties.sasl.mechanism", "SCRAM-SHA-512")
        .with("kafka.properties.sasl.username", &cluster.file("username"));
    fs::write(pipeline.dir.join("ca.pem"), cluster.file("ca.pem")).unwrap();
    pipeline
}

/// With all the logging that there is.
fn spawn_with_password(pipeline: &Pipeline, password: &str, args: &[&str]) -> Process {
    let mut command = pipeline.command(args);
    command.args(["--set=log.level=debug", "--set=kafka.properties.debug=conf,security,broker"]);
    command.env("JOBSIZER_KAFKA_PROPERTIES_SASL_PASSWORD", password);
    pipeline.spawn_command(command)
}

fn assert_no_page_or_log_holds(secret: &str, pipeline: &Pipeline, service: &Process) {
    for path in ["/", "/metrics", "/readyz", "/api/tasks", "/api/advice/generic/a", "/task?key=generic/a"] {
        assert!(!service.get(path).1.contains(secret), "{path}");
    }
    for path in fs::read_dir(&pipeline.dir).unwrap().map(|entry| entry.unwrap().path()) {
        assert!(!String::from_utf8_lossy(&fs::read(&path).unwrap()).contains(secret), "{}", path.display());
    }
}

#[test]
fn everything_works_over_tls_and_scram_with_the_documented_acls_and_the_password_is_never_shown() {
    let pipeline = secure("secure");
    let (cluster, password) = (pipeline.cluster, pipeline.cluster.file("password"));
    let allow = |rights: &str| {
        let rule = format!("--add --allow-principal User:jobsizer --resource-pattern-type prefixed {rights}");
        cluster.tool("acls", &rule.split(' ').collect::<Vec<_>>());
    };
    allow("--topic secure. --group secure. --operation Read");
    let records = jobs("a", 0..60, 600);
    pipeline.write("jobs.jsonl", &records);
    allow("--topic secure. --operation Write --operation Create --operation DescribeConfigs");

    let service = spawn_with_password(&pipeline, &password, &["run"]);
    service.wait_until_ready();
    let router = spawn_with_password(&pipeline, &password, &["run", "--role", "router"]);
    for args in [&["feed", "jobs.jsonl"][..], &["pin", "generic/b", "--cores", "2"], &["status"], &["doctor"]] {
        assert!(spawn_with_password(&pipeline, &password, args).wait_for_exit().success(), "{args:?}");
    }
    let pipeline = pipeline.with("kafka.properties.sasl.password", &password);
    router.wait_for_advice(&pipeline.advise(&records));
    pipeline.wait_for_update("generic/a", |_| true);
    assert!(service.log().contains("SCRAM") && !service.log().contains("authorization failed"));
    assert_no_page_or_log_holds(&password, &pipeline, &service);
}

#[test]
fn a_wrong_password_is_reported_and_never_shown() {
    const PASSWORD: &str = "not-the-right-one";
    let pipeline = secure("denied");
    let mut service = spawn_with_password(&pipeline, PASSWORD, &["run"]);
    let pipeline = pipeline.with("kafka.properties.sasl.password", PASSWORD);
    let report = pipeline.fail(&["doctor"]);
    assert!(report.contains("FAIL  brokers") && report.contains("Authentication failed"), "{report}");
    service.wait_for_log("Authentication failed");
    assert_eq!(service.get("/readyz").0, 503);
    assert_no_page_or_log_holds(PASSWORD, &pipeline, &service);
    service.stop();
}
