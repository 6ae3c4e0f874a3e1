//! Rendered routes in a real JobRouter.

use super::*;

#[test]
fn rendered_routes_edit_their_own_jobs_follow_new_advice_and_can_be_undone() {
    let pool = Pool::start("DAEMON_LIST = $(DAEMON_LIST) JOB_ROUTER\nJOB_ROUTER_POLLING_PERIOD = 1", &[]);
    let submit = |lines: &str| pool.submit(&format!("{lines}\n{IDLE}"), 1);
    let mut untouched = AWKWARD_NAMES.map(|(_, lookalike)| submit(&crab_job(lookalike, 2000))).to_vec();
    untouched.extend(
        ["+CRAB_Retry = 1", "hold = true", "+JobSizerOptOut = true", "request_memory = 2600"]
            .map(|more| submit(&(crab_job("Task", 2000) + more))),
    );
    let limited =
        submit(&(crab_job("Task", 2000) + "+Limit = MaxWallTimeMins\nperiodic_hold = RemoteWallClockTime > Limit"));
    let mut edited = AWKWARD_NAMES.map(|(name, _)| submit(&crab_job(name, 2000))).to_vec();
    edited.extend([submit(&wmagent_job("/w", false)), submit("request_memory = 2000\n+MaxWallTimeMins = 1250")]);
    let submitted = pool.requests();

    let mut keys = AWKWARD_NAMES.map(|(name, _)| format!("crab/{name}")).to_vec();
    keys.extend(["wmagent//w".into(), pool.plain_key("-")]);
    let install = |routes: &str| {
        fs::write(pool.dir.join("config.d/90-routes"), routes).unwrap();
        pool.tool("condor_reconfig", &[]);
    };
    for minutes in [60, 90] {
        let parts = json!({"wall_time": {"estimated_minutes": minutes}, "memory": {"request_mb": 700}, "requested": {"memory_mb": 2000}});
        pool.write_updates(&keys.iter().map(|key| update(key, parts.clone())).collect::<Vec<_>>());
        install(&pool.jobsizer(&["render", "job-router", "--updates", "updates.jsonl", MEMORY, FINAL]));
        for cluster in &edited {
            pool.wait_for(cluster, "MaxWallTimeMins RequestMemory", &format!("{minutes} 700"));
        }
    }
    for cluster in untouched {
        assert_eq!(pool.show(&cluster, "MaxWallTimeMins JobSizerRevision"), "1250 undefined", "cluster {cluster}");
    }
    assert!(pool.show(&edited[0], "JobSizerNote").starts_with("jobsizer lowered memory from 2000 to 700 MB"));
    assert_eq!(pool.show(&limited, "MaxWallTimeMins"), "1250");

    install("");
    // The router edits jobs again until it has read the empty file.
    eventually("the originals", || {
        pool.jobsizer(&["apply", "--undo"]);
        Some(pool.requests()).filter(|requests| *requests != submitted).map_or(Ok(()), Err)
    });
}

#[test]
fn routes_give_each_request_and_input_its_own_size_once() {
    let pool = Pool::start("DAEMON_LIST = $(DAEMON_LIST) JOB_ROUTER\nJOB_ROUTER_POLLING_PERIOD = 1", &[]);
    let submit =
        |(memory_mb, events)| pool.submit(&format!("request_memory = {memory_mb}\n+Events = {events}\n{IDLE}"), 1);
    let clusters = [(9000, 1), (2000, 5), (2000, 50), (1500, 5), (4000, 5)].map(submit);
    let segment = |memory_mb: u32, input_size: Value, request_mb: u32| json!({"requested": {"memory_mb": memory_mb, "cores": 1}, "input_size": input_size, "memory": {"request_mb": request_mb}});
    let segments = [segment(2000, json!({"above": 0, "up_to": 10}), 200), segment(4000, json!(null), 3000)];
    let parts =
        json!({"requested": {"memory_mb": 2000, "cores": 1}, "memory": {"request_mb": 700}, "segments": segments});
    pool.write_updates(&[update(&pool.plain_key("-"), parts)]);
    let settings = [
        "--updates",
        "updates.jsonl",
        MEMORY,
        FINAL,
        "--set=apply.wall_time=false",
        "--set=records.attributes.input_mb=Events",
    ];
    let routes = pool.jobsizer(&[&["render", "job-router"], &settings[..]].concat());
    fs::write(pool.dir.join("config.d/90-routes"), routes).unwrap();
    pool.tool("condor_reconfig", &[]);

    for (cluster, memory_mb) in clusters.iter().zip(["9000", "200", "700", "200", "3000"]).rev() {
        pool.wait_for(cluster, "RequestMemory", memory_mb);
    }
    let by_agent = pool.jobsizer(&[&["apply", "--once"], &settings[..]].concat());
    let mut changes = by_agent.lines().filter_map(|line| line.strip_prefix("  RequestMemory: ")?.split_once(" -> "));
    assert!(
        changes.all(|(by_route, by_agent)| by_route == by_agent),
        "the agent would size them otherwise: {by_agent}"
    );
}
