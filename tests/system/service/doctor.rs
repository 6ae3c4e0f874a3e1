//! `doctor` says what to fix, and changes nothing.

use rdkafka::producer::FutureRecord;

use crate::harness::{Pipeline, jobs, now_s};

#[test]
fn doctor_finds_missing_topics_unusable_input_and_a_wrong_cleanup_policy() {
    let pipeline = Pipeline::new("doctor");
    let report = pipeline.fail(&["doctor"]);
    assert!(report.contains("FAIL  topic doctor.updates: missing") && report.contains("5 to fix"), "{report}");
    assert!(!pipeline.cluster.has_topic("doctor.updates"));

    pipeline.start().stop();
    let (records, two_hours_ago_ms) = (jobs("a", 0..60, 600), (now_s() - 7200) * 1000);
    let old = records[0].to_string();
    pipeline.cluster.send([FutureRecord::<(), _>::to("doctor.jobs").payload(&old).timestamp(two_hours_ago_ms)]);
    assert!(pipeline.fail(&["doctor"]).contains("FAIL  topic doctor.jobs: no job record has come for 12"));
    pipeline.produce(&records[1..]);
    let report = pipeline.run(&["doctor"]);
    assert!(report.contains("60 used") && !report.contains("FAIL"), "{report}");

    pipeline.produce(&[r#"{"Workflow": "a", "Elapsed": 5}"#; 20]);
    pipeline.cluster.configure("doctor.updates", &[("cleanup.policy", "delete")]);
    let report = pipeline.fail(&["doctor"]);
    for part in ["unknown_format", "[records.attributes]", "--add-config 'cleanup.policy=compact'", "2 to fix"] {
        assert!(report.contains(part), "{report}");
    }
    assert_eq!(pipeline.cluster.committed("doctor.router", "doctor.jobs"), 0);
}
