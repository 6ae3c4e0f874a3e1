//! The state folder, without a schedd.

use std::fs::{self, File};
use std::path::Path;
use std::time::{Duration, SystemTime};

use super::journal::{self, Bounds, Journal};
use super::state::StateFolder;
use crate::model::control::{Control, Directive};
use crate::model::update::time_of;
use crate::records::Reader;
use crate::records::settings::RecordsConfig;

const ROOMY: Bounds = Bounds { max_bytes: 1 << 30, max_age: Duration::from_hours(24) };

/// The ids of the jobs that can be read from the folder.
fn job_ids(state: &StateFolder, records: &RecordsConfig) -> Vec<String> {
    let (files, mut ids) = (state.record_files(records).unwrap(), Vec::new());
    let keep = |observation: &crate::records::Observation| {
        ids.push(observation.job_id.clone());
        Ok(false)
    };
    if !files.is_empty() {
        crate::files::observe(&files, &Reader::new(records, None).unwrap(), keep).unwrap();
    }
    ids
}

fn job(id: u64) -> String {
    format!(r#"{{"task":"t","job_id":"{id}","end_time":1780000000,"wall_s":{}}}"#, id * 7919 % 100_003 + 1)
}

fn write(journal: &mut Journal, ids: std::ops::Range<u64>) {
    ids.for_each(|id| journal.add(&job(id)));
    journal.write().unwrap();
}

#[test]
fn a_state_folder_of_version_1_opens_whole() {
    let state = StateFolder::open(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/golden/local-state-v1")).unwrap();
    let config = crate::config::load(Some(&state.settings_file()), &[], &[]).unwrap();
    assert_eq!(job_ids(&state, &config.records).len(), 71);
    assert_eq!(state.controls().unwrap().len(), 2);
    let advice = state.advice().unwrap();
    assert_eq!((advice.len(), advice.iter().filter(|change| change.update.is_some()).count()), (3, 2));
}

#[test]
fn a_second_process_and_a_newer_format_are_refused() {
    let folder = tempfile::tempdir().unwrap();
    let (state, lock) = StateFolder::take(folder.path()).unwrap();
    assert!(state.has_process());
    assert!(StateFolder::take(folder.path()).unwrap_err().to_string().contains("another `jobsizer local` is running"));
    drop(lock);
    assert!(!state.has_process());
    fs::write(folder.path().join("format"), "jobsizer local state 2\n").unwrap();
    assert!(StateFolder::take(folder.path()).unwrap_err().to_string().contains("upgrade jobsizer"));
}

#[test]
fn a_line_that_a_crash_cut_short_costs_only_itself() {
    let (folder, records) = (tempfile::tempdir().unwrap(), RecordsConfig::default());
    let (state, _lock) = StateFolder::take(folder.path()).unwrap();
    write(&mut Journal::new(folder.path(), &records, ROOMY), 0..3);
    let file = File::options().write(true).open(&journal::files(folder.path(), &records).unwrap()[0]).unwrap();
    file.set_len(file.metadata().unwrap().len() - 9).unwrap();

    let mut journal = Journal::new(folder.path(), &records, ROOMY);
    write(&mut journal, 3..5);
    assert_eq!(job_ids(&state, &records), ["0", "1", "3", "4"]);
    journal.tidy().unwrap();
    assert_eq!(job_ids(&state, &records), ["0", "1", "3", "4"]);
    assert!(job_ids(&state, &RecordsConfig { task: "{Project}".into(), ..records }).is_empty());
}

#[test]
fn records_wait_while_they_cannot_be_written() {
    let (folder, records) = (tempfile::tempdir().unwrap(), RecordsConfig::default());
    let mut journal = Journal::new(folder.path(), &records, ROOMY);
    journal.add(&job(0));
    assert!(journal.write().is_err(), "there is no folder for it yet");
    let (state, _lock) = StateFolder::take(folder.path()).unwrap();
    write(&mut journal, 1..2);
    assert_eq!(job_ids(&state, &records), ["0", "1"]);
}

#[test]
fn the_journal_keeps_its_newest_jobs_within_its_size_and_its_age() {
    let (folder, records) = (tempfile::tempdir().unwrap(), RecordsConfig::default());
    let (state, _lock) = StateFolder::take(folder.path()).unwrap();
    let mut journal = Journal::new(folder.path(), &records, Bounds { max_bytes: 20_000, ..ROOMY });
    (0..50).for_each(|batch| write(&mut journal, batch * 100..(batch + 1) * 100));
    assert!(journal.tidy().unwrap() <= 20_000);
    let kept = job_ids(&state, &records);
    assert!((1000..5000).contains(&kept.len()), "{}", kept.len());
    assert_eq!(kept, (5000 - kept.len()..5000).map(|id| id.to_string()).collect::<Vec<_>>());

    let oldest = File::open(&journal::files(folder.path(), &records).unwrap()[0]).unwrap();
    oldest.set_modified(SystemTime::now() - 2 * ROOMY.max_age).unwrap();
    journal.tidy().unwrap();
    assert_eq!(job_ids(&state, &records).len(), kept.len() - 100);
}

#[test]
fn a_control_replaces_its_namesake_and_an_undone_one_is_forgotten_in_time() {
    let folder = tempfile::tempdir().unwrap();
    let (state, _lock) = StateFolder::take(folder.path()).unwrap();
    let freeze = |pattern: &str, day: i64, lifted| {
        let directive = Directive::Freeze { pattern: pattern.into() };
        state.add_control(&Control::new(directive, String::new(), time_of(day * 86_400), lifted)).unwrap();
        state.controls().unwrap().iter().map(Control::to_string).collect::<Vec<_>>()
    };
    freeze("a", 1, false);
    freeze("b", 1, false);
    assert_eq!(freeze("b", 2, true), ["freeze a", "undone: freeze b"]);
    assert_eq!(freeze("c", 40, false), ["freeze a", "freeze c"]);
    fs::write(folder.path().join("controls.jsonl"), "{broken\n").unwrap();
    assert!(format!("{:#}", state.controls().unwrap_err()).ends_with("controls.jsonl:1: not a control"));
}
