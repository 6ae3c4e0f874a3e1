//! GPUs on a real pool. Its cards are only declared, and a script stands in for NVIDIA's monitor.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::*;
use crate::harness::{Pipeline, url_encoded, wait_until};

/// As `condor_gpu_discovery -properties` describes a small card and a large one.
const DISCOVERY: &str = r#"#!/bin/sh
echo 'DetectedGPUs="GPU-a, GPU-b"'
echo 'GPU_a=[ id="GPU-a"; Capability=7.5; GlobalMemoryMb=8000; ]'
echo 'GPU_b=[ id="GPU-b"; Capability=8.0; GlobalMemoryMb=24000; ]'
"#;

/// As `condor_gpu_utilization` reports. The large card is busy for 0.6 s of each second, and holds 9,000 MB.
const MONITOR: &str = r#"#!/bin/sh
report() {
    echo "SlotMergeConstraint = StringListMember(\"GPU-$1\", AssignedGPUs)"
    printf 'UptimeGPUsSeconds = %s\nUptimeGPUsMemoryPeakUsage = %s\n- GPUsSlot%s\n' "$2" "$3" "$1"
}
while sleep 1; do report a 0.0 300; report b 0.6 9000; done
"#;

#[test]
fn idle_gpus_reach_the_page_through_local_and_kafka_and_the_lines_choose_the_card() {
    let scripts = tempfile::tempdir().unwrap();
    let (discovery, monitor) = (scripts.path().join("discovery"), scripts.path().join("monitor"));
    fs::write(&discovery, DISCOVERY).unwrap();
    fs::write(&monitor, MONITOR).unwrap();
    for path in [scripts.path(), &discovery, &monitor] {
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }
    let config = format!(
        "use feature : GPUs\nMACHINE_RESOURCE_INVENTORY_GPUs = {}\nGPU_MONITOR = {}\n\
         STARTER_UPDATE_INTERVAL = 1\nSTARTER_INITIAL_UPDATE_INTERVAL = 1",
        discovery.display(),
        monitor.display()
    );
    let pool = Pool::start(&config, &[]);
    let of_ended = |cluster: &str, attributes: &[&str]| {
        eventually("the job's end", || {
            let shown = pool.tool("condor_history", &[&[cluster, "-af"], attributes].concat());
            if shown.is_empty() { Err(pool.tool("condor_q", &["-all"])) } else { Ok(shown.trim().to_owned()) }
        })
    };
    let cluster = pool.submit("batch_name = train\narguments = 1 10\nrequest_gpus = 2\nlog = train.log", 1);
    assert_eq!(of_ended(&cluster, &["int(GPUsMemoryUsage)", "GPUsAverageUsage > 0.1"]), "9000 true");

    let key = format!("htcondor/{}/train/job", pool_user(&pool));
    let pipeline = Pipeline::new("gpus").with("policy.min_jobs", "1");
    let service = pipeline.start();
    pipeline.run(&["feed", pool.dir.join("spool/history").to_str().unwrap()]);
    wait_until("unused GPU time", || service.get("/metrics").1.contains("jobsizer_gpu_unused_seconds_total"));
    for process in [service, start(&pool, &["--set", "policy.min_jobs=1"])] {
        let shows = |path: &str, text: &str| {
            eventually(text, || Some(process.get(path).1).filter(|page| !page.contains(text)).map_or(Ok(()), Err));
        };
        shows("/", "GPU-hours");
        shows(&format!("/task?key={}", url_encoded(&key)), "gpus_minimum_memory = 9900M");
    }

    let advise = |file| stdout_of(&mut command(&pool, BINARY, &["advise", file, "--json", "--set=policy.min_jobs=1"]));
    assert!(advise("work/train.log").contains(r#""gpus":{"count":1,"min_memory_mb":9900}"#));
    fs::write(pool.dir.join("updates"), advise("spool/history")).unwrap();
    let lines = stdout_of(&mut command(&pool, BINARY, &["render", "submit", &key, "--updates", "updates"]));
    assert_eq!(of_ended(&pool.submit(&lines, 1), &["RequestGPUs", "AssignedGPUs"]), "1 GPU-b");
}
