//! The agent, `size`, `explain`, the backtest and the pasted lines give one job the same sizes.

use std::fs;
use std::path::Path;
use std::process::Command;

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use crate::harness::{ad, decision, json_lines, run, with};

const NUM_SEEDS: u64 = 24;
const JOB_NUMBER: i64 = 9000;

/// The minutes, and the MB of each attempt. As submitted where there are none.
type Sizes = (Option<i64>, Vec<i64>);

/// Three runs of one owner's workflow, and then one more job of the last run, which may have had none.
fn history(rng: &mut StdRng) -> Vec<Value> {
    let (usual_s, usual_mb) = (rng.random_range(300..1000), rng.random_range(200..5000));
    let mut jobs = Vec::new();
    for (run, num_jobs) in [(100, 20), (200, 20), (300, *[0, 0, 3, 9].choose(rng).unwrap())] {
        for _ in 0..num_jobs {
            let (id, factor) = (jobs.len() as i64, rng.random_range(0.9..1.1));
            let job = ad(id, id * 1200, (usual_s as f64 * factor) as i64, (usual_mb as f64 * factor) as i64);
            jobs.push(with(&job, json!({"JobBatchName": format!("run-{run}"), "ShouldTransferFiles": "YES"})));
        }
    }
    let kinds = [
        json!({}),
        json!({}),
        json!({"JobBatchName": "run-100"}),
        json!({"JobBatchName": "another"}),
        json!({"RequestMemory": 6000}),
        json!({"RequestMemory": 12_000}),
        json!({"ShouldTransferFiles": "NO"}),
        json!({"JobSizerOptOut": true}),
    ];
    let last = ad(JOB_NUMBER, jobs.len() as i64 * 1200, usual_s, usual_mb);
    let last = with(&last, json!({"JobBatchName": "run-300", "ShouldTransferFiles": "YES"}));
    jobs.push(with(&last, kinds.choose(rng).unwrap().clone()));
    jobs
}

fn before_its_start(job: &Value) -> Value {
    let changes = json!({
        "ClusterId": JOB_NUMBER, "ProcId": 0, "JobStatus": 1, "NumJobStarts": 0, "ExitCode": null, "JobCurrentStartDate": null,
        "LastRemoteWallClockTime": null, "RemoteUserCpu": null, "ResidentSetSize_RAW": null,
    });
    with(job, changes)
}

/// The whole numbers between `start` and `end`, in the first line that has both.
fn numbers_between(text: &str, start: &str, end: &str) -> Vec<i64> {
    let between =
        text.lines().find_map(|line| Some(format!("{line}\n").split_once(start)?.1.split_once(end)?.0.to_owned()));
    between.unwrap_or_default().split([' ', ',']).filter_map(|word| word.parse().ok()).collect()
}

fn by_agent(folder: &Path) -> Sizes {
    for tool in ["condor_q", "condor_status", "condor_config_val"] {
        std::os::unix::fs::symlink(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/condor_tool.sh"), folder.join(tool))
            .unwrap();
    }
    let mut command = Command::new(env!("CARGO_BIN_EXE_jobsizer"));
    command.env_clear().env("PATH", folder).env("QUEUE", "queue").current_dir(folder);
    command.args(["apply", "--once", "--updates=updates", "--set=apply.memory=true"]);
    let output =
        command.args(["--set=apply.enforcement=assume", "--set=apply.write_unread_time=true"]).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let text = String::from_utf8(output.stdout).unwrap();
    let edit = text.lines().find(|line| line.contains(": edit 1 job")).unwrap_or_default();
    (numbers_between(edit, "(", " min").pop(), numbers_between(edit, "ladder", "MB"))
}

fn by_size(queue: &str, updates: &str) -> (Sizes, bool) {
    let [answer] = run(&["size", queue, "--updates", updates, "--json"], "").lines().try_into().unwrap();
    let attempts_mb = serde_json::from_value(answer["sizes"]["memory_mb"].clone()).unwrap_or_default();
    let is_borrowed = answer["reasons"]["memory"]["borrowed_from"].is_string();
    ((answer["sizes"]["wall_minutes"].as_i64(), attempts_mb), is_borrowed)
}

/// The lines state a request that stays, too.
fn by_lines(text: &str, job: &Value) -> Sizes {
    let minutes = numbers_between(text, "+MaxWallTimeMins = ", "\n").pop();
    let later_mb = numbers_between(text, "retry_request_memory = ", "\n");
    let attempts_mb = [numbers_between(text, " request_memory = ", "\n"), later_mb].concat();
    let is_kept = attempts_mb.len() == 1 && job["RequestMemory"] == attempts_mb[0];
    (minutes.filter(|minutes| job["MaxWallTimeMins"] != *minutes), if is_kept { Vec::new() } else { attempts_mb })
}

#[test]
fn all_that_size_a_job_agree_on_generated_jobs() {
    let (mut num_own, mut num_borrowed, mut num_left_alone) = (0, 0, 0);
    for seed in 0..NUM_SEEDS {
        let (jobs, folder) = (history(&mut StdRng::seed_from_u64(seed)), tempfile::tempdir().unwrap());
        let (job, earlier) = jobs.split_last().unwrap();
        let keep = |name: &str, text: String| {
            fs::write(folder.path().join(name), text).unwrap();
            folder.path().join(name).display().to_string()
        };
        let history = keep("history", json_lines(earlier));
        let queue = keep("queue", format!("[\n{:#}\n]\n", before_its_start(job)));
        let updates = keep("updates", run(&["advise", &history, "--json"], "").stdout);

        let (sizes, is_borrowed) = by_size(&queue, &updates);
        assert_eq!(by_agent(folder.path()), sizes, "the agent, with seed {seed}");
        assert_eq!(decision(&jobs, &[]), sizes, "the backtest, with seed {seed}");
        let explained = run(&["explain", &format!("{JOB_NUMBER}.0"), &history, &queue], "").stdout;
        assert_eq!(by_lines(&explained, job), sizes, "explain's lines, with seed {seed}: {explained}");
        if job["JobBatchName"] == "run-100" {
            let lines = run(&["render", "submit", "user1/run-100/payload", "--updates", &updates], "").stdout;
            assert_eq!(by_lines(&lines.replace('\n', "\n "), job), sizes, "render, with seed {seed}: {lines}");
        }
        *match (sizes.1.is_empty(), is_borrowed) {
            (true, _) => &mut num_left_alone,
            (false, true) => &mut num_borrowed,
            (false, false) => &mut num_own,
        } += 1;
    }
    assert!(num_own > 1 && num_borrowed > 1 && num_left_alone > 1, "{num_own}, {num_borrowed}, {num_left_alone}");
}
