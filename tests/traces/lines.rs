//! Pasted over the history that they came from, the lines kill no job that succeeded.

#[path = "../cli/pasted.rs"]
mod pasted;

use self::pasted::{FORMS, Success};
use super::*;

fn stdout_of(arguments: &[&str]) -> String {
    let output = Command::new(env!("CARGO_BIN_EXE_jobsizer")).args(arguments).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// Each with its input size.
fn successes(trace: &str) -> Vec<(Success, Option<f64>)> {
    let (header, rows) = rows(trace);
    let titles: Vec<&str> = header.split(',').collect();
    let success = |row: &Vec<String>| {
        let number = |title: &str| row[titles.iter().position(|found| *found == title)?].parse::<f64>().ok();
        let in_its_slot_s =
            number("end_time").zip(number("start_time")).map_or(0.0, |(end_s, start_s)| end_s - start_s);
        let wall_s = number("wall_s").unwrap_or(0.0);
        let job = Success {
            task: row[0].clone(),
            // A record without a run time shows no run. The times of others are exact to two seconds.
            wall_s: if wall_s > 0.0 { wall_s.max(in_its_slot_s - 2.0) } else { 0.0 },
            cpu_s: number("cpu_s").unwrap_or(0.0).min(wall_s * number("cores").unwrap_or(1.0)),
            memory_mb: number("peak_mem_mb").unwrap_or(0.0),
        };
        (number("ok") != Some(0.0)).then(|| (job, number("input_mb")))
    };
    rows.iter().filter_map(success).collect()
}

fn updates_of(trace: &str, flags: &[&str]) -> tempfile::NamedTempFile {
    let (file, trace) = (tempfile::NamedTempFile::new().unwrap(), data(&format!("traces/{trace}.csv.gz")));
    std::fs::write(&file, stdout_of(&[&["advise", "--json", &trace], flags].concat())).unwrap();
    file
}

fn render(form: &[&str], updates: &tempfile::NamedTempFile, flags: &[&str]) -> String {
    stdout_of(&[&["render"], form, &["--updates", updates.path().to_str().unwrap()], flags].concat())
}

#[test]
fn no_success_of_any_trace_dies_under_any_form_of_line() {
    let traces = [
        "bioblast",
        "ctc-sp2",
        "galaxy-bwa",
        "galaxy-eu",
        "kth-sp2",
        "lanl-cm5",
        "lobster-cms",
        "mason",
        "qsark-slurm",
    ];
    for trace in traces {
        let (updates, jobs) =
            (updates_of(trace, &[]), Vec::from_iter(successes(trace).into_iter().map(|(job, _)| job)));
        for form in FORMS {
            let num_with_lines = pasted::replay(&render(form, &updates, &[]), &jobs, &format!("{trace}, {form:?}"));
            println!("{trace}, {form:?}: {num_with_lines} of {} successes have lines", jobs.len());
            assert!(num_with_lines > 0, "{trace}, {form:?}");
        }
    }
}

#[test]
fn nor_does_one_under_the_lines_for_its_input_size() {
    for trace in ["galaxy-bwa", "galaxy-eu", "qsark-slurm"] {
        let (updates, mut jobs) = (updates_of(trace, &[]), successes(trace));
        // The largest of each task are the ones at risk.
        jobs.sort_by(|(a, _), (b, _)| (b.memory_mb, b.wall_s).partial_cmp(&(a.memory_mb, a.wall_s)).unwrap());
        let with_inputs = jobs.iter().filter_map(|(job, input_mb)| Some((job, (*input_mb)?)));
        for (job, input_mb) in with_inputs.enumerate().filter(|(rank, _)| rank.is_power_of_two()).map(|(_, job)| job) {
            for form in &FORMS[..4] {
                let rendered = render(form, &updates, &[&format!("--input-size={input_mb}")]);
                pasted::replay(&rendered, std::slice::from_ref(job), &format!("{trace}, {form:?}, {input_mb}"));
            }
        }
    }
}
