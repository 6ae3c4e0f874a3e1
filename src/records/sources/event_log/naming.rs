//! An event log names no owner and no executable, so a task is named after the log and the DAG node.

use std::path::Path;

const MARKS: [char; 4] = ['_', '.', '-', '+'];
const ENDINGS: [&str; 5] = ["gz", "txt", "log", "nodes", "condor"];

/// `logs/fit_398_1.log` gives `fit`. A log that is named by numbers alone gives its folder's name.
pub fn of_log(path: &Path) -> String {
    let file_name = path.file_name().unwrap_or_default().to_string_lossy();
    let stem = ENDINGS.iter().fold(&*file_name, |name, ending| without_ending(name, ending));
    let is_number = |part: &&str| part.trim_end_matches(MARKS).bytes().all(|byte| byte.is_ascii_digit());
    let name: String = stem.split_inclusive(MARKS).filter(|part| !is_number(part)).collect();
    let folder = || Some(std::path::absolute(path).ok()?.parent()?.file_name()?.to_string_lossy().into_owned());
    match name.trim_end_matches(MARKS) {
        "" if path != Path::new("-") => folder().unwrap_or_else(|| "jobs".into()),
        "" => "jobs".into(),
        name => name.to_owned(),
    }
}

fn without_ending<'n>(name: &'n str, ending: &str) -> &'n str {
    match name.rsplit_once('.') {
        Some((stem, last)) if last.eq_ignore_ascii_case(ending) => stem,
        _ => name,
    }
}

/// `align_01` and `align_02` are one task.
pub fn of_node(log_name: &str, node: &str) -> String {
    let without_digits = node.replace(|c: char| c.is_ascii_digit(), "");
    let parts = without_digits.split_inclusive(MARKS).filter(|part| !part.trim_matches(MARKS).is_empty());
    match parts.collect::<String>().trim_end_matches(MARKS) {
        "" => log_name.to_owned(),
        name => format!("{log_name}/{name}"),
    }
}

/// DAGMan's own job has this log.
pub fn is_of_manager(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.to_string_lossy().contains(".dagman.log"))
}

#[test]
fn numbers_that_differ_from_job_to_job_are_dropped() {
    let logs = ["a/fit_398_1.log", "a/fit.12.0.log.gz", "runs/398_1.log", "a/step2.log", "flow.dag.nodes.log", "-"];
    assert_eq!(logs.map(|log| of_log(Path::new(log))), ["fit", "fit", "runs", "step2", "flow.dag", "jobs"]);
    assert_eq!(["align_01", "fit_7_b3", "12"].map(|node| of_node("d", node)), ["d/align", "d/fit_b", "d"]);
}

#[test]
fn the_case_of_an_ending_does_not_change_the_task() {
    assert_eq!(["Fit_1.LOG", "Fit_2.Log.GZ"].map(|log| of_log(Path::new(log))), ["Fit", "Fit"]);
}
