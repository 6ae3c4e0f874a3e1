//! Edited jobs run to their end, and their history gives the requests that they were submitted with.

use super::*;

/// What the readers make of the pool's history: minutes, cores and MB requested.
fn requested(pool: &Pool, key: &str) -> Value {
    let updates = pool.jobsizer(&["advise", "--json", "spool/history"]);
    let mut updates = updates.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let update = updates.find(|update| update["task"] == key.split_once('/').unwrap().1).unwrap();
    json!(["wall_minutes", "cores", "memory_mb"].map(|field| &update["requested"][field]))
}

#[test]
fn a_job_that_outgrows_its_first_rung_finishes_on_the_next() {
    let pool = Pool::start(ENFORCE_MEMORY, &[]);
    let submit = |name: &str, more: &str| {
        pool.submit(
            &format!(
                "batch_name = {name}\nrequest_memory = 1024\n+MaxWallTimeMins = 600\narguments = 180 12\n{WAIT}\n{more}"
            ),
            1,
        )
    };
    let clusters = [submit("installed", ""), submit("own", "retry_request_memory = 2048, 4096")];
    let keys = ["installed", "own"].map(|name| pool.plain_key(name));
    pool.write_updates(&keys.each_ref().map(|key| update(key, json!({"memory": {"ladder_mb": [128, 384]}}))));
    pool.edit_and_start(&ALL_SWITCHES);
    for (cluster, key) in clusters.iter().zip(&keys) {
        assert_eq!(pool.history(cluster, &format!("{ENDED} MemoryProvisioned")), "4 0 2 384");
        assert_eq!(requested(&pool, key), json!([600, 1, 1024]));
    }
}

#[test]
fn resizable_jobs_start_on_more_cores_with_memory_to_match() {
    let pool = Pool::start("", &[]);
    let plain =
        "batch_name = p\n+JobSizerResizable = true\nrequest_cpus = 2\nrequest_memory = 1000\n+MaxWallTimeMins = 480\n";
    let [plain, wmagent, fixed] = [plain, &wmagent_job("/w", true), &wmagent_job("/fixed", false)]
        .map(|lines| pool.submit(&format!("{lines}arguments = 1 2\n{WAIT}"), 1));
    let parts = json!({
        "wall_time": {"estimated_minutes": 60, "at_cores": 2}, "cores": {"min": 2, "max": 4, "serial_fraction": 0.0},
        "memory": {"request_mb": 512, "at_cores": 2, "per_core_mb": 256, "per_core_measured": true},
    });
    let keys = [&pool.plain_key("p"), "wmagent//w", "wmagent//fixed"];
    pool.write_updates(&keys.map(|key| update(key, parts.clone())));
    pool.edit_and_start(&ALL_SWITCHES);

    let slot = format!("{ENDED} CpusProvisioned MemoryProvisioned");
    assert_eq!(pool.history(&plain, &slot), "4 0 1 4 1024");
    // 50 MB more for WMAgent's watchdog, and slots come in steps of 128 MB.
    assert_eq!(pool.history(&wmagent, &slot), "4 0 1 4 1152");
    assert_eq!(pool.history(&fixed, &format!("{slot} EstimatedWallTimeMins")), "4 0 1 2 512 60");
    for key in keys {
        assert_eq!(requested(&pool, key), json!([480, 2, 1000]), "{key}");
    }
}

#[test]
fn crab_jobs_survive_the_memory_that_their_siblings_history_gives_and_retries_keep_theirs() {
    let pool = Pool::start("", &[]);
    let submit = |memory_mb, more: &str, num_jobs| {
        pool.submit(&format!("{}arguments = 110 6\n{more}", crab_job("t", memory_mb)), num_jobs)
    };
    let siblings = submit(2000, "", 4);
    for process in 0..4 {
        assert_eq!(pool.history(&format!("{siblings}.{process}"), ENDED), "4 0 1");
    }
    // Memory goes down only on jobs that started long enough ago, so these stand for yesterday's too.
    let yesterday = pool.tool("condor_history", &["-jsonl"]).replace("schedd.example.org#", "schedd.example.org#9");
    let a_day_earlier = |line: &str| {
        let mut ad: Value = serde_json::from_str(line).unwrap();
        for date in ["JobCurrentStartDate", "CompletionDate", "EnteredCurrentStatus"] {
            ad[date] = (ad[date].as_i64().unwrap() - 86_400).into();
        }
        format!("{ad}\n")
    };
    fs::write(pool.dir.join("yesterday"), yesterday.lines().map(a_day_earlier).collect::<String>()).unwrap();
    let advice = pool.jobsizer(&["advise", "--json", "spool/history", "yesterday", "--set=policy.min_jobs=1"]);
    let request_mb = serde_json::from_str::<Value>(&advice).unwrap()["memory"]["request_mb"].as_u64().expect(&advice);
    assert!(request_mb < 400, "{advice}");
    fs::write(pool.dir.join("updates.jsonl"), advice).unwrap();

    let [first, retry, raised] = [(2000, ""), (2000, "+CRAB_Retry = 1"), (2600, "")]
        .map(|(memory_mb, more)| submit(memory_mb, &format!("{WAIT}\n{more}"), 1));
    pool.edit_and_start(&ALL_SWITCHES);
    assert_eq!(
        pool.history(&first, &format!("{ENDED} RequestMemory MemoryUsage>=110")),
        format!("4 0 1 {request_mb} true")
    );
    assert_eq!(pool.history(&retry, "RequestMemory MaxWallTimeMins"), "2000 1250");
    assert_eq!(pool.history(&raised, "RequestMemory MaxWallTimeMins"), "2600 1250");
}

#[test]
fn a_job_whose_edits_were_undone_is_read_as_never_edited() {
    let pool = Pool::start(ENFORCE_MEMORY, &[]);
    let cluster = pool
        .submit(&format!("batch_name = p\nrequest_memory = 1000\n+MaxWallTimeMins = 480\narguments = 1 2\n{WAIT}"), 1);
    pool.write_updates(&[update(&pool.plain_key("p"), json!({"memory": {"ladder_mb": [128]}}))]);
    assert!(pool.jobsizer(&[&EDIT[..], &ALL_SWITCHES].concat()).contains("ladder 128 1000 MB"));
    pool.write_updates(&[update(&pool.plain_key("p"), json!({"wall_time": null}))]);
    assert!(pool.edit_and_start(&[]).contains("restore 1 job\n"));
    assert_eq!(pool.history(&cluster, ENDED), "4 0 1");
    assert_eq!(requested(&pool, &pool.plain_key("p")), json!([480, 1, 1000]));
}
