//! GPUs: what is read, what is advised, and who is never blamed.

use serde_json::{Value, json};

use crate::harness::*;

const TASK: &str = "htcondor/user1/-/payload";

/// Jobs of one hour, each with `changes`.
fn jobs(first: i64, count: i64, changes: Value) -> Vec<Value> {
    all_with(&series(first, count, 3600, 2000), changes)
}

fn on_gpus(num_gpus: u32, busy: impl Into<Value>, peak_mb: impl Into<Value>) -> Value {
    json!({
        "RequestGPUs": num_gpus, "GPUsProvisioned": num_gpus, "GPUsAverageUsage": busy.into(),
        "GPUsMemoryUsage": peak_mb.into(),
    })
}

fn advice(changes: Value) -> Value {
    advise(&jobs(0, 40, changes))
}

fn gpus(update: &Value) -> Value {
    json!([update["gpus"]["count"], update["gpus"]["min_memory_mb"]])
}

fn warnings(update: &Value) -> String {
    update["warnings"].to_string()
}

#[test]
fn the_count_is_lowered_only_where_half_of_the_gpus_would_do() {
    for (held, busy, count) in
        [(4, 0.9, Some(1)), (4, 1.02, Some(1)), (4, 1.8, Some(2)), (4, 2.8, None), (1, 0.6, None)]
    {
        assert_eq!(gpus(&advice(on_gpus(held, busy, 9000))), json!([count, 9900]), "{busy} of {held}");
    }
    let some_use_all = [jobs(0, 95, on_gpus(4, 0.9, 9000)), jobs(95, 5, on_gpus(4, 3.7, 9000))].concat();
    assert_eq!(gpus(&advise(&some_use_all)), json!([null, 9900]));
    assert_eq!(advise(&jobs(0, 19, on_gpus(4, 0.9, 9000)))["withheld"]["gpus"], "too_few_jobs");
}

#[test]
fn the_older_attribute_and_the_generic_record_give_the_same() {
    let older = with(&on_gpus(4, Value::Null, 9000), json!({"GPUsUsage": 0.9}));
    assert_eq!(gpus(&advice(older)), json!([1, 9900]));
    let record = |id: i64| {
        json!({
            "task": "t", "job_id": id, "end_time": EPOCH_S + 1200 * id, "wall_s": 3600, "gpus": 4, "gpu_busy": 0.9,
            "peak_gpu_mem_mb": 9000,
        })
    };
    assert_eq!(gpus(&advise(&(0..40).map(record).collect::<Vec<_>>())), json!([1, 9900]));
}

#[test]
fn a_missing_reading_a_doubtful_zero_and_an_impossible_value_are_not_measured() {
    let nothing = Value::Null;
    for changes in [
        on_gpus(4, nothing.clone(), nothing.clone()),
        on_gpus(4, 0, 0),
        on_gpus(4, 0, nothing.clone()),
        on_gpus(4, 3700.5, nothing),
        on_gpus(4, -1, 9e9),
    ] {
        let update = advice(changes.clone());
        assert_eq!(json!([update["withheld"]["gpus"], update["warnings"]]), json!(["not_measured", []]), "{changes}");
    }
    let only_memory = advice(on_gpus(4, 0, 9000));
    assert_eq!((gpus(&only_memory), warnings(&only_memory)), (json!([null, 9900]), "[]".into()));

    assert_eq!(gpus(&advice(on_gpus(4, 0.9, 300))), json!([1, null]), "the peak of an idle card");

    let short = advise(&all_with(&series(0, 40, 60, 2000), on_gpus(4, 0, 300)));
    assert_eq!(json!([short["withheld"]["gpus"], short["warnings"]]), json!(["not_measured", []]));
    let mostly_unmeasured = [jobs(0, 30, on_gpus(4, 0.5, 9000)), jobs(30, 40, on_gpus(4, 0, 0))].concat();
    assert_eq!(advise(&mostly_unmeasured)["withheld"]["gpus"], "not_measured");
}

#[test]
fn a_peak_that_is_only_the_size_of_the_card_is_not_measured() {
    let on_two_kinds = [jobs(0, 20, on_gpus(4, 0.9, 15_700)), jobs(20, 20, on_gpus(4, 0.9, 79_500))].concat();
    for update in [advice(on_gpus(4, 0.9, 40_536)), advise(&on_two_kinds)] {
        assert_eq!(gpus(&update), json!([1, null]));
        assert!(reason(&update, "gpus").contains("about the size of a card"), "{update}");
    }
}

#[test]
fn the_margin_rules_out_no_card_that_the_jobs_may_have_run_on() {
    // 97% of 81,920 MB. With 10% added, no card of the pool might do.
    assert_eq!(gpus(&advice(on_gpus(1, 0.9, 75_000))), json!([null, 79_463]));
    let has_larger_cards = with(&on_gpus(1, 0.9, 75_000), json!({"GPUsMinMemory": 140_000}));
    assert_eq!(gpus(&advice(has_larger_cards)), json!([null, 82_500]));
}

#[test]
fn a_job_that_did_not_succeed_can_only_raise_the_memory() {
    let with_failure = |peak_mb| {
        let failed = jobs(40, 1, with(&on_gpus(1, 0.9, peak_mb), json!({"ExitCode": 1})));
        gpus(&advise(&[jobs(0, 40, on_gpus(1, 0.9, 9000)), failed].concat()))
    };
    assert_eq!([500, 20_000, 16_200].map(|mb| with_failure(mb)[1].clone()), [json!(9900), json!(22_000), Value::Null]);
}

#[test]
fn a_task_that_never_used_its_gpu_is_named_unless_one_job_did() {
    let idle = jobs(0, 40, on_gpus(1, 0, 300));
    let update = advise(&idle);
    assert!(warnings(&update).contains("40 measured jobs never used a GPU"), "{update}");
    assert_eq!(gpus(&update), json!([null, null]));
    assert!(!warnings(&advise(&[idle, jobs(40, 1, on_gpus(1, 0.8, 5000))].concat())).contains("never"));
}

#[test]
fn an_idle_gpu_is_put_down_to_full_cores_or_to_waiting() {
    let cause = |busy: f64, cores_burnt: f64| {
        warnings(&advice(with(&on_gpus(1, busy, 9000), json!({"RemoteUserCpu": 3600.0 * cores_burnt}))))
    };
    assert!(cause(0.2, 3.9).contains("too few cores") && cause(0.2, 0.2).contains("slow input"));
    assert_eq!([cause(0.2, 2.0), cause(0.9, 3.9), cause(0.9, 0.2)], ["[]"; 3]);
}

#[test]
fn a_job_learns_only_from_jobs_with_as_many_gpus() {
    let last = |changes: Value| jobs(400, 1, changes);
    let (plain, on_one) = (jobs(0, 300, json!({})), jobs(0, 300, on_gpus(1, 0.9, 9000)));
    let is_sized = |past: &[Value], job: Vec<Value>| decision(&[past, &job].concat(), &[]) != (None, Vec::new());
    assert!(is_sized(&plain, last(json!({}))) && is_sized(&on_one, last(on_gpus(1, 0.9, 9000))));
    assert!(is_sized(&plain, last(json!({"RequestGPUs": 0, "GPUsProvisioned": 2}))));
    assert!(!is_sized(&plain, last(on_gpus(1, 0.9, 9000))));
    assert!(!is_sized(&on_one, last(json!({}))) && !is_sized(&on_one, last(on_gpus(2, 0.9, 9000))));

    let of_kin = |name: &str, records: &[Value]| all_with(records, json!({"JobBatchName": name}));
    for name in ["run_0002", "other"] {
        assert!(is_sized(&of_kin("run_0001", &plain), of_kin(name, &last(json!({})))), "{name}");
        assert!(!is_sized(&of_kin("run_0001", &plain), of_kin(name, &last(on_gpus(1, 0.9, 9000)))), "{name}");
    }
}

#[test]
fn a_task_with_and_without_gpus_has_advice_for_each() {
    let large = all_with(&series(100, 100, 3600, 6000), on_gpus(4, 0.9, 9000));
    let update = advise(&[series(0, 100, 600, 1000), series(200, 100, 600, 1000), large].concat());
    let segment = &update["segments"][0];
    assert_eq!(json!([update["gpus"], segment["requested"]["gpus"], gpus(segment)]), json!([null, 4, [1, 9900]]));
    assert!(minutes(&update).unwrap() < 20 && minutes(segment).unwrap() >= 60, "{update}");
}

#[test]
fn nothing_speaks_of_gpus_where_no_job_has_any() {
    let records = json_lines(&jobs(0, 40, json!({"RequestGPUs": 0})));
    let commands: [&[&str]; 5] = [
        &["advise", "-"],
        &["advise", "-", "--json"],
        &["report", "-"],
        &["report", "-", "--json"],
        &["explain", TASK, "-"],
    ];
    for command in commands {
        let output = run(command, &records);
        assert_eq!(output.code, 0, "{}", output.stderr);
        assert!(!output.stdout.to_lowercase().contains("gpu"), "{command:?}: {}", output.stdout);
    }
}

/// Forty jobs of one hour, each with a step for each entry of `used`.
fn sacct(allocated: &str, used: &[&str]) -> String {
    let mut rows = "JobID|JobName|User|State|End|Elapsed|AllocTRES|MaxRSS|TRESUsageInTot\n".to_owned();
    for id in 0..40 {
        let times = format!("COMPLETED|2026-05-{:02}T{:02}:00:00|01:00:00", 10 + id / 20, id % 20);
        rows += &format!("{id}|train|ann|{times}|cpu=1,{allocated},mem=4G,node=1||\n");
        for (step, used) in used.iter().enumerate() {
            rows += &format!("{id}.{step}|train||{times}||1800M|cpu=00:50:00,{used},mem=1800M\n");
        }
    }
    rows
}

#[test]
fn slurms_gpus_count_once_and_their_figures_are_sums() {
    let advised = |allocated, used: &[&str]| {
        let update = run(&["advise", "-", "--json"], sacct(allocated, used)).lines().remove(0);
        json!([update["requested"]["gpus"], gpus(&update)])
    };
    let (light, heavy) = ("gres/gpumem=6000M,gres/gpuutil=90", "gres/gpumem=100G,gres/gpuutil=390");
    assert_eq!(advised("gres/gpu=1,gres/gpu:a100=1", &[light]), json!([1, [null, 6600]]));
    assert_eq!(advised("gres/gpu:a100=2,gres/gpu:v100=2", &[light]), json!([4, [1, 6600]]));
    assert_eq!(advised("gres/gpu=4", &[heavy]), json!([4, [null, null]]));
    assert_eq!(advised("gres/gpu=4", &[light; 4]), json!([4, [null, null]]));
    assert_eq!(advised("gres/gpu=4", &["gres/gpumem=300G,gres/gpuutil=95"]), json!([4, [null, null]]));
    assert_eq!(advised("gres/gpu=4", &["gres/gpumem=0,gres/gpuutil=0"]), json!([4, [null, null]]));
}

#[test]
fn the_event_log_gives_gpus_in_either_spelling_and_an_empty_cell_is_not_measured() {
    let advised = |rows: &str| {
        let job = |id: u32| {
            let heading = |code, hour| format!("{code} ({id:03}.000.000) 2026-05-{:02} {hour:02}:00:00", 1 + id);
            format!(
                "{} Job executing on host: <127.0.0.1:1>\n...\n{} Job terminated.\n\
                 \t(1) Normal termination (return value 0)\n\
                 \tPartitionable Resources :    Usage  Request Allocated Assigned\n{rows}\n...\n",
                heading("001", 1),
                heading("005", 2)
            )
        };
        let update = run(&["advise", "-", "--json"], (0..25).map(job).collect::<String>()).lines().remove(0);
        json!([update["requested"]["gpus"], gpus(&update)])
    };
    for name in ["GPUs", "Gpus"] {
        let rows = format!("\t   {name} (Average) : 0.90 4 4 \"GPU-a,GPU-b\"\n\t   {name}Memory (MB) :  9000");
        assert_eq!(advised(&rows), json!([4, [1, 9900]]));
    }
    assert_eq!(advised("\t   GPUs :      4 4 \"GPU-a\""), json!([4, [null, null]]));
    assert_eq!(advised("\t   GPUs :      0 2 \"GPU-a\""), json!([null, [null, null]]));
}

#[test]
fn size_gives_gpus_unless_the_owner_knows_better() {
    let past = with(&on_gpus(4, 0.9, 9000), json!({"GPUsMinMemory": 5000}));
    let updates = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&updates, advice(past.clone()).to_string()).unwrap();
    let sized = |changes: Value| {
        let job = with(&with(&jobs(99, 1, past.clone())[0], json!({"JobStatus": 1, "NumJobStarts": 0})), changes);
        let arguments = ["size", "-", "--json", "--updates", updates.path().to_str().unwrap()];
        let answer = run(&arguments, json_lines(&[job])).lines().remove(0);
        json!([answer["sizes"]["gpus"], answer["sizes"]["gpu_memory_mb"], answer["reasons"]["gpus"]["code"]])
    };
    assert_eq!(sized(json!({})), json!([1, 9900, "advised"]));
    assert_eq!(sized(json!({"GPUsMinMemory": 80_000})), json!([null, null, "unchanged"]));
    assert_eq!(sized(json!({"JobSizerOptOut": true})), json!([null, null, "opted_out"]));
    assert_eq!(sized(json!({"RequestGPUs": 8})), json!([null, null, "too_few_jobs"]));
    assert_eq!(sized(json!({"RequestGPUs": null})), json!([null, null, null]));
}

/// Ann idles three of four GPUs, Bob's card reports nothing, Cy never uses hers, and Dan wastes only memory.
fn pool() -> String {
    let of = |owner: &str, first, changes: Value| jobs(first, 40, with(&changes, json!({"Owner": owner})));
    let owners = [
        of("dan", 0, json!({"RequestMemory": 500_000})),
        of("ann", 100, on_gpus(4, 0.9, 9000)),
        of("bob", 200, on_gpus(2, 0, 0)),
        of("cy", 300, on_gpus(1, 0, 300)),
    ];
    json_lines(&owners.concat())
}

#[test]
fn the_report_ranks_by_idle_gpus_and_counts_none_that_are_not_measured() {
    let report = run(&["report", "-", "--json"], pool()).lines().remove(0);
    let hours = |row: &Value| json!([row["name"], row["gpus_reserved_gpu_hours"], row["gpus_unused_gpu_hours"]]);
    let rows: Value = report["rows"].as_array().unwrap().iter().map(hours).collect();
    assert_eq!(rows, json!([["ann", 160.0, 124.0], ["cy", 40.0, 39.96], ["bob", 80.0, null], ["dan", 0.0, null]]));

    let text = run(&["report", "-"], pool()).stdout;
    for expected in ["reserved 280 GPU-hours. Of the 200 that are measured", "never used a GPU", "1 GPU (down from 4)"]
    {
        assert!(text.contains(expected), "{expected} in {text}");
    }
    let of_slurm = run(&["report", "-", "--json"], sacct("gres/gpu=2", &["gres/gpumem=6G,gres/gpuutil=42"])).lines();
    assert_eq!(hours(&of_slurm[0]["rows"][0]), json!(["ann", 80.0, null]));
}

#[test]
fn the_lines_state_gpus_and_allow_for_a_slower_run_on_fewer() {
    let explained = |changes: Value| run(&["explain", TASK, "-"], json_lines(&jobs(0, 100, changes))).stdout;
    let text = explained(on_gpus(4, 0.9, 9000));
    for expected in ["request_gpus = 1\n", "gpus_minimum_memory = 9900M\n", "reserved 400 GPU-hours, and left 310"] {
        assert!(text.contains(expected), "{expected} in {text}");
    }
    let minutes = |text: &str| -> u32 {
        text.split("+MaxWallTimeMins = ").nth(1).unwrap().split_whitespace().next().unwrap().parse().unwrap()
    };
    assert!(minutes(&text) >= 4 * minutes(&explained(on_gpus(4, 3.9, 9000))), "{text}");
    for (own_mb, pasted) in [(5000, "= 9900M"), (11_000, "= 11000M"), (40_000, "= 9900M")] {
        let text = explained(with(&on_gpus(1, 0.9, 9000), json!({"GPUsMinMemory": own_mb})));
        assert!(text.contains(pasted), "{pasted} in {text}");
    }
    let slurm = run(&["explain", "slurm/ann/train", "-"], sacct("gres/gpu=4", &["gres/gpumem=6G,gres/gpuutil=90"]));
    assert!(slurm.stdout.contains("#SBATCH --gpus=1\n"), "{}", slurm.stdout);
}
