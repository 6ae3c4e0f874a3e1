//! `jobsizer size`.

use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::harness::{Run, json_lines, run, with};

fn vectors() -> Vec<Value> {
    include_str!("../../docs/size-vectors.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// With the updates and the settings of `vector`.
fn size(vector: &Value, jobs: impl AsRef<[u8]>, flags: &[&str]) -> Run {
    let updates = NamedTempFile::new().unwrap();
    std::fs::write(&updates, json_lines(vector["updates"].as_array().unwrap())).unwrap();
    let mut arguments = [&["size", "-", "--updates", updates.path().to_str().unwrap()], flags].concat();
    arguments.extend(vector["settings"].as_array().unwrap().iter().flat_map(|it| ["--set", it.as_str().unwrap()]));
    run(&arguments, jobs)
}

#[test]
fn every_published_vector_holds() {
    for vector in vectors() {
        let [answer] = size(&vector, vector["job"].to_string(), &["--json"]).lines().try_into().unwrap();
        let got =
            [&answer["sizes"]["wall_minutes"], &answer["sizes"]["memory_mb"], &answer["reasons"]["memory"]["code"]];
        let expected = [&vector["wall_minutes"], &vector["memory_mb"], &vector["memory_reason"]];
        assert_eq!(got, expected, "{}: {answer}", vector["name"]);
    }
}

#[test]
fn each_record_has_an_answer_in_its_place() {
    let vector = &vectors()[0];
    let (job, manager) = (&vector["job"], with(&vector["job"], json!({"JobUniverse": 7})));
    let answers = size(vector, format!("{manager}\n{{\"broken\": }}\n{job}\n"), &["--json"]).lines();
    assert_eq!(answers.iter().map(|answer| answer["error"].is_string()).collect::<Vec<_>>(), [true, true, false]);
    assert_eq!(answers[2]["task"], "ann/run-100/fit.sh");
    assert_eq!(size(vector, manager.to_string(), &[]).code, 1);
}

#[test]
fn an_ad_in_the_long_form_has_its_policies_read_and_its_edits_taken_off() {
    let ad = "ClusterId = 1\nProcId = 0\nJobStatus = 1\nOwner = \"ann\"\nJobBatchName = \"run-100\"\nCmd = \"fit.sh\"
        ShouldTransferFiles = \"YES\"\nRequestCpus = 1\nMaxWallTimeMins = 600\n";
    let text = |more: &str| size(&vectors()[0], format!("{ad}{more}\n"), &[]).stdout;
    let edited = "RequestMemory = 700\nJobSizerOriginalRequestMemory = 4000\nJobSizerApplied = \"RequestMemory=700\"";
    assert!(text(edited).contains("Memory: 1,000, then 4,000 MB."), "{}", text(edited));
    assert!(text(&edited.replacen("700", "900", 1)).contains("a user has edited"));
    assert!(text("RequestMemory = 4000\nPeriodicRemove = NumJobStarts > 1").contains("Memory: as submitted. No limit"));
}
