//! Lines to paste. Pasted over the history that they came from, they kill no job that succeeded.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use crate::generated::*;
use crate::harness::*;
use crate::pasted::{self, FORMS, Limits, Success};

fn render_with(form: &[&str], history: &str, settings: &[&str]) -> String {
    let updates = run(&[&["advise", "-", "--json"], settings].concat(), history).stdout;
    let rendered = run(&[&["render"], form, &["--updates=-"]].concat(), updates);
    assert_eq!(rendered.code, 0, "{}", rendered.stderr);
    rendered.stdout
}

fn render(form: &str, history: &str) -> (Limits, String) {
    let text = render_with(&[form], history, &[]);
    (Limits::of(text.lines()), text)
}

/// One attempt of a task that asks for 6 GB and four hours. Times are in seconds.
fn attempt(id: i64, wall_s: i64, memory_mb: i64, changes: Value) -> Value {
    let start_s = EPOCH_S + 600 * id;
    let row = json!({
        "hash": format!("01/{id}"), "process": "QC:FIT", "status": "COMPLETED", "exit": 0, "attempt": 1, "start": 1000 * start_s,
        "complete": 1000 * (start_s + wall_s), "realtime": 1000 * wall_s, "%cpu": 97, "peak_rss": memory_mb << 20, "cpus": 1,
        "memory": "6 GB", "time": "4h",
    });
    with(&row, changes)
}

fn usual_attempts(count: i64) -> Vec<Value> {
    (0..count).map(|id| attempt(id, 3000 + id % 600, 1500 + id % 400, json!({}))).collect()
}

fn died(id: i64, wall_s: i64, exit: i64) -> Value {
    attempt(
        id,
        wall_s,
        0,
        json!({"hash": format!("00/{id}"), "status": "FAILED", "exit": exit, "%cpu": "-", "peak_rss": "-"}),
    )
}

fn retried(id: i64, wall_s: i64, memory_mb: i64) -> Value {
    attempt(id, wall_s, memory_mb, json!({"hash": format!("02/{id}"), "attempt": 2, "memory": "12 GB", "time": "8h"}))
}

#[test]
fn a_short_task_of_nextflow_has_room_for_the_signal_and_for_staging() {
    for (staging_s, least_minutes) in [(0, 3), (600, 23)] {
        let staged = |id: i64| json!({"complete": 1000 * (EPOCH_S + 600 * id + 40 + staging_s)});
        let rows: Vec<Value> = (0..300).map(|id| attempt(id, 40, 100, staged(id))).collect();
        let (limits, text) = render("nextflow", &table(&rows, "\t"));
        assert!((least_minutes..least_minutes + 5).contains(&limits.minutes[0]), "{text}");
    }
}

#[test]
fn samples_that_got_through_on_a_retry_still_do_and_the_pipeline_keeps_its_error_strategy() {
    for (exit, wall_s, memory_mb) in [(140, 21_600, 1700), (2, 3000, 9000), (137, 3000, 9000)] {
        for num_samples in [1, 3, 16] {
            let first_wall_s = if exit == 140 { 14_400 } else { 900 };
            let large = (0..num_samples)
                .flat_map(|id| [died(20 * id, first_wall_s, exit), retried(20 * id + 5, wall_s, memory_mb)]);
            let (limits, text) = render("nextflow", &table(&[usual_attempts(400), large.collect()].concat(), "\t"));
            let job =
                |wall_s: i64, mb: i64| Success { wall_s: wall_s as f64, memory_mb: mb as f64, ..Success::default() };
            assert!(
                limits.lets_finish_in(0, &job(3600, 1899)) && limits.lets_finish_in(1, &job(wall_s, memory_mb)),
                "{text}"
            );
            assert!(
                limits.memory_mb[0] < 2500 && limits.memory_mb[1] == 12_288 && !text.contains("errorStrategy"),
                "{text}"
            );
        }
    }
}

#[test]
fn a_block_that_starts_low_retries_any_failure_and_goes_past_the_pipelines_request() {
    let (limits, text) = render("nextflow", &table(&usual_attempts(400), "\t"));
    assert!(limits.memory_mb[0] < 2000 && limits.memory_mb.ends_with(&[6144, 12_288]), "{text}");
    assert!(limits.minutes[0] < 150 && limits.minutes.ends_with(&[240, 480]), "{text}");
    assert_eq!(limits.num_attempts, limits.memory_mb.len());
    assert!(
        text.contains(&format!("errorStrategy = {{ task.attempt < {} ? 'retry' : 'finish' }}", limits.num_attempts))
    );
}

#[test]
fn a_bare_name_sizes_only_the_process_that_was_measured() {
    let quick = || (0..300).map(|id| attempt(id, 40, 100, json!({"process": "FASTQC"})));
    let (_, alone) = render("nextflow", &table(&Vec::from_iter(quick()), "\t"));
    assert!(alone.contains("time = { task.process == 'FASTQC' ? ['4m', ") && alone.contains("] : '240m' }"), "{alone}");

    let slow = attempt(1000, 7200, 9000, json!({"process": "QC:FASTQC", "memory": "16 GB", "time": "8h"}));
    let both = table(&Vec::from_iter(quick().chain([slow.clone()])), "\t");
    for text in [render("nextflow", &both).1, render_with(&["nextflow", "FASTQC"], &both, &[])] {
        let (own, other) = text.split_once("withName: 'QC:FASTQC'").unwrap();
        assert_eq!(Limits::of(own.lines()).minutes[0], 4);
        let other = Limits::of(other.lines());
        assert_eq!((other.minutes, other.memory_mb), (vec![480], vec![16_384]));
        assert!(!text.contains("errorStrategy"), "{text}");
    }

    let unknown = with(&slow, json!({"status": "FAILED", "exit": 1, "memory": "-", "time": "-"}));
    let (_, text) = render("nextflow", &table(&Vec::from_iter(quick().chain([unknown])), "\t"));
    assert!(!text.contains("withName") && text.contains("No block: it would also select"), "{text}");
}

#[test]
fn every_run_of_a_job_that_requeues_itself_counts() {
    // All jobs do, or a single one.
    for every in [1, 1000] {
        let run = |id: i64, index: i64, wall_s: i64, state: &str| {
            SlurmRun::new(id, 3600 * id + 14_500 * index, wall_s, 1700)
                .job(json!({"State": state, "Timelimit": "04:00:00"}))
        };
        let runs = |id: i64| {
            let earlier = (0..2).filter(move |_| id % every == 0).map(move |index| run(id, index, 14_280, "REQUEUED"));
            earlier.chain([run(id, 2, 1800, "COMPLETED")])
        };
        let history = sacct((0..400).flat_map(runs));
        let (limits, text) = render("slurm", &history);
        assert!(limits.minutes.iter().all(|minutes| *minutes == 240), "{text}");

        let (total, update) = (total_of(&history), update_of(&history));
        let num_requeued = 2 * (400 / every).max(1);
        assert_eq!(
            total["core_hours"].as_f64().unwrap().round(),
            ((num_requeued * 14_280 + 400 * 1800) as f64 / 3600.0).round()
        );
        assert_eq!(json!([total["jobs"], total["failed"], total["time_killed"], total["held"]]), json!([400, 0, 0, 0]));
        assert_eq!(json!([update["jobs"]["succeeded"], update["jobs"]["failed"]]), json!([400, 0]));
    }
}

#[test]
fn the_shape_of_a_job_stays_and_every_node_counts() {
    let wide = |nodes: i64, busy_cores: i64, step: Option<Value>| {
        let job =
            json!({"AllocCPUS": 16 * nodes, "NNodes": nodes, "TotalCPU": clock(busy_cores * 3600), "ReqMem": "32Gn"});
        sacct((0..250).map(|id| {
            step.iter().fold(SlurmRun::nth(id, 3600, 1000).job(job.clone()), |run, step| run.step("0", step.clone()))
        }))
    };
    let ranks = |count: i64| Some(json!({"NTasks": count, "MaxRSS": "100M"}));
    for history in
        [wide(4, 16, None), wide(1, 16, ranks(16)), wide(1, 2, ranks(16)), wide(1, 11, None), wide(4, 60, ranks(64))]
    {
        let (limits, text) = render("slurm", &history);
        assert!(limits.cores.is_empty() && limits.minutes[0] < 240, "{text}");
    }
    assert_eq!(render("slurm", &wide(4, 16, None)).0.memory_mb, [32_768]);
    assert!(render("slurm", &wide(1, 1, None)).0.cores[0] <= 2);

    let total = total_of(&wide(4, 60, ranks(64)));
    assert_eq!(json!([total["memory_reserved_gb_hours"], total["memory_used_gb_hours"]]), json!([32_000.0, 1562.5]));
}

#[test]
fn a_task_whose_only_job_was_killed_gets_more_than_that_job_reached() {
    let only = |job: Value, batch: Value| render("slurm", &sacct([SlurmRun::nth(0, 3600, 600).job(job).batch(batch)]));
    let (limits, text) = only(json!({"State": "TIMEOUT", "Timelimit": "01:00:00"}), json!({}));
    assert!(limits.minutes == [120] && text.contains("as a trial"), "{text}");
    assert_eq!(
        only(json!({"State": "FAILED", "ReqMem": "100M"}), json!({"State": "CANCELLED by 0"})).0.memory_mb,
        [750]
    );
    let on_two_threads = json!({"State": "OUT_OF_MEMORY", "AllocCPUS": 2, "AllocTRES": "cpu=2,mem=8G,node=1"});
    assert_eq!(only(on_two_threads, json!({})).0.memory_mb, [16_384]);

    // Without a limit to double, it gets the reason.
    let (limits, text) = only(json!({"State": "TIMEOUT", "Timelimit": "Partition_Limit"}), json!({}));
    assert!(limits.minutes.is_empty() && text.contains("slurm/u1/fit") && text.contains("too few jobs"), "{text}");
}

#[test]
fn one_script_with_two_requests_gets_a_value_for_both_or_none() {
    let with_larger = |memory_mb: i64| {
        let larger = (0..3).map(|id| SlurmRun::nth(500 + id, 3600, memory_mb).job(json!({"ReqMem": "64G"})));
        render("slurm", &sacct((0..400).map(|id| SlurmRun::nth(id, 3600, 1000)).chain(larger)))
    };
    let (limits, text) = with_larger(3000);
    assert!(limits.memory_mb == [3150] && text.contains("which needed 3,000 MB"), "{text}");
    let (limits, text) = with_larger(60_000);
    assert!(limits.memory_mb.is_empty() && text.contains("No line for memory") && !limits.minutes.is_empty(), "{text}");
}

#[test]
fn a_success_that_has_left_the_window_still_counts() {
    let history =
        sacct((0..700).map(|id| if id == 3 { SlurmRun::nth(id, 30_000, 3000) } else { SlurmRun::nth(id, 600, 1000) }));
    let limits = Limits::of(render_with(&["slurm"], &history, &["--set=window.max_jobs=300"]).lines());
    assert_eq!((limits.memory_mb, limits.minutes), (vec![3150], vec![1020]));
}

/// Tasks with long tails, of which every third has two requests. Each job is `(success, cores, MB, minutes)`.
fn generated_jobs() -> Vec<(Success, i64, i64, i64)> {
    let mut rng = StdRng::seed_from_u64(1);
    let mut jobs = Vec::new();
    for task in 0..9 {
        let (median_s, sigma, cores) = ([45.0, 900.0, 7000.0][task % 3], [0.05, 0.4, 0.9][task / 3], [1, 8][task % 2]);
        for _ in 0..[30, 450][usize::from(task != 4)] {
            let scale = if task % 3 == 2 && rng.random_bool(0.1) { 4 } else { 1 };
            let (requested_mb, requested_minutes) = (8000 * scale, 600 * scale);
            let mut draw = |median: f64, most: i64| {
                let factor = (sigma * rng.sample::<f64, _>(rand_distr::StandardNormal)).exp() * scale as f64;
                (median * factor).min(0.95 * most as f64).ceil()
            };
            let (wall_s, memory_mb) = (draw(median_s, 60 * requested_minutes), draw(600.0, requested_mb));
            let busy_cores = if rng.random_bool(0.01) { cores } else { 1 };
            let success = Success {
                task: format!("u1/{}", &"abcdefghi"[task..=task]),
                wall_s,
                cpu_s: wall_s * busy_cores as f64,
                memory_mb,
            };
            jobs.push((success, cores, requested_mb, requested_minutes));
        }
    }
    jobs
}

#[test]
fn no_generated_success_dies_under_any_form_of_line_from_any_source() {
    let jobs = generated_jobs();
    let (mut runs, mut attempts, mut ads, mut pbs_log) = (Vec::new(), Vec::new(), Vec::new(), String::new());
    for (id, (job, cores, mb, minutes)) in (0..).zip(&jobs) {
        let (name, start_s) = (&job.task[3..], 600 * id);
        let [wall_s, cpu_s, used_mb] = [job.wall_s, job.cpu_s, job.memory_mb].map(|amount| amount as i64);
        runs.push(SlurmRun::nth(id, wall_s, used_mb).job(json!({
            "JobName": name, "AllocCPUS": cores, "TotalCPU": clock(cpu_s), "ReqMem": format!("{mb}M"), "Timelimit": clock(60 * minutes),
        })));
        let asked = json!({"process": job.task, "cpus": cores, "%cpu": 100 * cpu_s / wall_s, "memory": mb << 20, "time": 60_000 * minutes});
        attempts.push(attempt(id, wall_s, used_mb, asked));
        ads.push(with(&ad(id, start_s, wall_s, used_mb), json!({
            "JobBatchName": job.task, "RequestCpus": cores, "RemoteUserCpu": cpu_s, "RequestMemory": mb, "MaxWallTimeMins": null,
            "MaxRuntime": 60 * minutes,
        })));
        pbs_log += &format!(
            "01/02/2026 03:04:05;E;{id}.pbs;user=u1 jobname={name} start={} end={} Resource_List.ncpus={cores} Resource_List.mem={mb}mb \
             Resource_List.walltime={} Exit_status=0 resources_used.cput={cpu_s} resources_used.mem={used_mb}mb\n",
            EPOCH_S + start_s,
            EPOCH_S + start_s + wall_s,
            60 * minutes,
        );
    }
    let successes: Vec<Success> = jobs.into_iter().map(|(job, ..)| job).collect();
    let histories = [
        ("Slurm", sacct(runs)),
        ("Nextflow", table(&attempts, "\t")),
        ("HTCondor", json_lines(&ads)),
        ("PBS", pbs_log),
    ];
    for (source, history) in histories {
        let updates =
            run(&["advise", "-", "--json", "--set=window.max_jobs=350", "--set=records.task={JobBatchName}"], history)
                .stdout;
        for form in FORMS {
            let rendered = run(&[&["render"], form, &["--updates=-"]].concat(), &updates).stdout;
            let num_with_lines = pasted::replay(&rendered, &successes, &format!("{source}, {form:?}"));
            assert!(2 * num_with_lines > successes.len(), "{source}, {form:?}: {rendered}");
            assert!(pasted::limits_by_task(&rendered)["u1/b"].minutes[0] <= 480, "{source}, {form:?}: {rendered}");
        }
    }
}
