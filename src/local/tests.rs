//! The state folder, without a schedd.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::{Duration, SystemTime};

use serde_json::json;
use tempfile::TempDir;

use super::LocalSetup;
use super::journal::{self, Bounds, Journal};
use super::metrics::Metrics;
use super::sizer::{Sizer, Surroundings};
use super::state::StateFolder;
use crate::model::control::{Control, Directive};
use crate::model::update::time_of;
use crate::records::Reader;
use crate::records::settings::RecordsConfig;
use crate::runtime::clock;
use crate::runtime::stop::{Stop, Stopped};

const DAY: Duration = Duration::from_hours(24);
const ROOMY: Bounds = Bounds { max_bytes: 1 << 30, max_age: Duration::from_hours(33 * 24) };

/// Whatever the umask is, only its owner may write there.
fn new_folder() -> TempDir {
    tempfile::Builder::new().permissions(Permissions::from_mode(0o700)).tempdir().unwrap()
}

/// The ids of the jobs that a command reads from the folder.
fn job_ids(state: &StateFolder, records: &RecordsConfig) -> Vec<String> {
    let mut ids = Vec::new();
    state.for_each_job(&Reader::new(records, None).unwrap(), |job| ids.push(job.job_id.clone())).unwrap();
    ids
}

fn journal_paths(state: &StateFolder) -> Vec<PathBuf> {
    journal::files(state.path(), &RecordsConfig::default()).unwrap().into_iter().map(|file| file.path).collect()
}

fn journal_lines(state: &StateFolder) -> usize {
    let files = journal::files(state.path(), &RecordsConfig::default()).unwrap();
    files.iter().map(|file| memchr::memchr_iter(b'\n', &file.read().unwrap().lines).count()).sum()
}

/// One start of the process, up to the moment at which it is ready. Returns the number of gaps.
fn catch_up(state: &StateFolder, settings: &[&str], snapshot: Option<&str>, stop: &Stop) -> anyhow::Result<u64> {
    let config = crate::config::load(None, &[], &Vec::from_iter(settings.iter().map(ToString::to_string)))?;
    let setup = LocalSetup {
        engine: config.engine(),
        reader: config.reader()?,
        queue_reader: config.reader()?,
        settings_toml: String::new(),
        local: config.local,
        apply: config.apply,
    };
    let (metrics, history) = (Metrics::new(&setup)?, state.path().join("history"));
    let around = Surroundings { setup: &setup, state, history: &history, metrics: &metrics, stop };
    Sizer::restore(around, mpsc::channel().0)?.catch_up(snapshot.map(str::to_owned))?;
    Ok(metrics.gaps.get())
}

fn write_history(state: &StateFolder, ids: std::ops::Range<u64>) {
    fs::write(state.path().join("history"), ids.map(|id| job(id) + "\n").collect::<String>()).unwrap();
}

fn job(id: u64) -> String {
    static START_S: std::sync::LazyLock<u64> = std::sync::LazyLock::new(|| clock::now_s() as u64 - 86_400);
    format!(r#"{{"task":"t","job_id":"{id}","end_time":{},"wall_s":{}}}"#, *START_S + id, id * 7919 % 100_003 + 1)
}

fn write(journal: &mut Journal, ids: std::ops::Range<u64>) {
    ids.for_each(|id| assert!(journal.add(&job(id))));
    journal.write().unwrap();
}

#[test]
fn a_state_folder_of_version_1_opens_whole() {
    let (folder, golden) = (new_folder(), Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/golden/local-state-v1"));
    let (state, _lock) = StateFolder::take(folder.path()).unwrap();
    for file in walkdir::WalkDir::new(&golden).into_iter().flatten().filter(|entry| entry.file_type().is_file()) {
        let copy = folder.path().join(file.path().strip_prefix(&golden).unwrap());
        fs::copy(file.path(), &copy).unwrap();
        fs::set_permissions(copy, Permissions::from_mode(0o644)).unwrap();
    }
    let config = crate::config::load(Some(&state.settings_file()), &[], &[]).unwrap();
    assert_eq!(job_ids(&state, &config.records).len(), 71);
    assert_eq!(state.controls().unwrap().len(), 2);
    let advice = state.advice().unwrap();
    assert_eq!((advice.len(), advice.iter().filter(|change| change.update.is_some()).count()), (3, 2));

    assert_eq!(catch_up(&state, &[], None, &Stop::default()).unwrap(), 0);
    assert_eq!(job_ids(&state, &config.records).len(), 71, "a start compresses the newest file, and loses nothing");
}

#[test]
fn a_second_process_and_a_newer_format_are_refused() {
    let folder = new_folder();
    let (state, lock) = StateFolder::take(folder.path()).unwrap();
    assert!(state.has_process());
    assert!(StateFolder::take(folder.path()).unwrap_err().to_string().contains("another `jobsizer local` is running"));
    drop(lock);
    assert!(!state.has_process());
    fs::write(folder.path().join("format"), "jobsizer local state 2\n").unwrap();
    assert!(StateFolder::take(folder.path()).unwrap_err().to_string().contains("upgrade jobsizer"));
}

#[test]
fn a_write_that_a_crash_cut_short_costs_only_itself() {
    let (folder, records) = (new_folder(), RecordsConfig::default());
    let (state, _lock) = StateFolder::take(folder.path()).unwrap();
    let mut journal = Journal::new(folder.path(), &records, ROOMY);
    write(&mut journal, 0..2);
    write(&mut journal, 2..3);
    let file = File::options().write(true).open(&journal_paths(&state)[0]).unwrap();
    file.set_len(file.metadata().unwrap().len() - 9).unwrap();

    let mut journal = Journal::new(folder.path(), &records, ROOMY);
    write(&mut journal, 3..5);
    assert_eq!(job_ids(&state, &records), ["0", "1", "3", "4"]);
    journal.tidy(SystemTime::now()).unwrap();
    assert_eq!(job_ids(&state, &records), ["0", "1", "3", "4"]);
    assert_eq!(journal.take_num_damaged(), 0);
    assert!(job_ids(&state, &RecordsConfig { task: "{Project}".into(), ..records }).is_empty());
}

#[test]
fn records_wait_while_they_cannot_be_written() {
    let (folder, records) = (new_folder(), RecordsConfig::default());
    let mut journal = Journal::new(folder.path(), &records, ROOMY);
    journal.add(&job(0));
    assert!(journal.write().is_err(), "there is no folder for it yet");
    let (state, _lock) = StateFolder::take(folder.path()).unwrap();
    write(&mut journal, 1..2);
    assert_eq!(job_ids(&state, &records), ["0", "1"]);
}

#[test]
fn the_journal_keeps_its_newest_jobs_within_its_size() {
    let (folder, records) = (new_folder(), RecordsConfig::default());
    let (state, _lock) = StateFolder::take(folder.path()).unwrap();
    let mut journal = Journal::new(folder.path(), &records, Bounds { max_bytes: 20_000, ..ROOMY });
    (0..50).for_each(|batch| write(&mut journal, batch * 100..(batch + 1) * 100));
    assert!(journal.tidy(SystemTime::now()).unwrap() <= 20_000);
    let kept = job_ids(&state, &records);
    assert!((1000..5000).contains(&kept.len()), "{}", kept.len());
    assert_eq!(kept, (5000 - kept.len()..5000).map(|id| id.to_string()).collect::<Vec<_>>());
}

#[test]
fn files_grow_old_with_the_days_of_later_ones_and_not_with_a_jump_of_the_clock() {
    let (folder, records, now) = (new_folder(), RecordsConfig::default(), SystemTime::now());
    let (state, _lock) = StateFolder::take(folder.path()).unwrap();
    let mut num_days = 0;
    let mut add_days = |count: u32| {
        for _ in 0..count {
            write(&mut Journal::new(folder.path(), &records, ROOMY), num_days.into()..(num_days + 1).into());
            File::open(journal_paths(&state).last().unwrap()).unwrap().set_modified(now + num_days * DAY).unwrap();
            num_days += 1;
        }
    };
    let kept_on_day = |day: u32| {
        Journal::new(folder.path(), &records, ROOMY).tidy(now + day * DAY).unwrap();
        job_ids(&state, &records).len()
    };
    add_days(30);
    assert_eq!([kept_on_day(30), kept_on_day(70), kept_on_day(4000), kept_on_day(30)], [30; 4]);
    add_days(10);
    assert_eq!(kept_on_day(40), 33);
}

#[test]
fn a_start_adds_only_what_the_journal_lacks_and_each_job_on_one_line() {
    let folder = new_folder();
    let (state, _lock) = StateFolder::take(folder.path()).unwrap();
    // Both its hold and most of the history are older than all that the task's window keeps.
    let start_s = clock::now_s() - 200_000;
    let held = json!([{
        "GlobalJobId": "s#1.0#1", "Owner": "ann", "Cmd": "/bin/fit", "JobStatus": 5, "LastJobStatus": 2, "NumJobStarts": 1,
        "HoldReasonCode": 34, "JobCurrentStartDate": start_s, "EnteredCurrentStatus": start_s + 50, "RemoteWallClockTime": 50,
        "RequestMemory": 100, "NumHoldsByReason": {"JobOutOfResources": 1}, "NumVacatesByReason": {"JobOutOfResources": 1},
    }]);
    let queue = serde_json::to_string_pretty(&held).unwrap();
    for (num_jobs, num_lines) in [(500, 501), (500, 501), (520, 521)] {
        write_history(&state, 0..num_jobs);
        catch_up(&state, &["window.max_jobs=20"], Some(&queue), &Stop::default()).unwrap();
        assert_eq!(journal_lines(&state), num_lines);
    }
}

#[test]
fn a_history_that_is_longer_than_the_journal_pushes_nothing_out_at_a_start() {
    let folder = new_folder();
    let (state, _lock) = StateFolder::take(folder.path()).unwrap();
    let mut journal = Journal::new(folder.path(), &RecordsConfig::default(), ROOMY);
    write(&mut journal, 100..200);
    // A file under other settings fills most of the megabyte.
    fs::write(folder.path().join("jobs/000002-other.jsonl.gz"), vec![0; 900_000]).unwrap();
    write_history(&state, 0..210);
    catch_up(&state, &["local.max_journal_mb=1"], None, &Stop::default()).unwrap();
    assert_eq!(job_ids(&state, &RecordsConfig::default()), Vec::from_iter((100..210).map(|id| id.to_string())));
}

#[test]
fn no_flipped_bit_changes_a_value_in_a_growing_or_a_closed_file() {
    let (folder, records) = (new_folder(), RecordsConfig::default());
    let (state, _lock) = StateFolder::take(folder.path()).unwrap();
    let mut journal = Journal::new(folder.path(), &records, ROOMY);
    (0..2).for_each(|id| write(&mut journal, id..id + 1));
    for _ in 0..2 {
        let file = journal::files(state.path(), &records).unwrap().remove(0);
        let (bytes, lines) = (fs::read(&file.path).unwrap(), file.read().unwrap().lines);
        for bit in 0..bytes.len() * 8 {
            let mut flipped = bytes.clone();
            flipped[bit / 8] ^= 1 << (bit % 8);
            fs::write(&file.path, flipped).unwrap();
            let read = file.read().unwrap();
            assert!(lines.starts_with(&read.lines) && (read.lines == lines || read.is_damaged || !file.is_closed()));
        }
        fs::write(&file.path, bytes).unwrap();
        Journal::new(folder.path(), &records, ROOMY).tidy(SystemTime::now()).unwrap();
    }
}

#[test]
fn a_damaged_file_is_set_aside_and_its_jobs_come_back_from_the_history() {
    let (folder, records) = (new_folder(), RecordsConfig::default());
    let (state, _lock) = StateFolder::take(folder.path()).unwrap();
    for first in [0, 50] {
        write(&mut Journal::new(folder.path(), &records, ROOMY), first..first + 50);
    }
    write_history(&state, 20..100);
    assert_eq!(catch_up(&state, &[], None, &Stop::default()).unwrap(), 0);
    let oldest = journal_paths(&state).remove(0);
    let mut bytes = fs::read(&oldest).unwrap();
    bytes[200] ^= 4;
    fs::write(&oldest, bytes).unwrap();
    assert_eq!(job_ids(&state, &records).len(), 50, "a command goes on without it");

    assert_eq!(catch_up(&state, &[], None, &Stop::default()).unwrap(), 1);
    assert!(!oldest.exists() && folder.path().join("damaged").join(oldest.file_name().unwrap()).exists());
    assert_eq!(job_ids(&state, &records).len(), 80);
}

#[test]
fn a_request_to_stop_ends_the_reading_before_any_advice_is_saved() {
    let (folder, stop) = (new_folder(), Stop::default());
    let (state, _lock) = StateFolder::take(folder.path()).unwrap();
    write_history(&state, 0..100);
    stop.request();
    assert!(catch_up(&state, &[], None, &stop).unwrap_err().is::<Stopped>());
    assert!(state.advice().unwrap().is_empty());
}

#[test]
fn an_empty_format_file_names_a_remedy_that_works() {
    let folder = new_folder();
    drop(StateFolder::take(folder.path()).unwrap());
    fs::write(folder.path().join("format"), "").unwrap();
    assert!(StateFolder::take(folder.path()).unwrap_err().to_string().contains("delete that one file"));
    fs::remove_file(folder.path().join("format")).unwrap();
    StateFolder::take(folder.path()).unwrap();
}

#[test]
fn a_folder_or_a_file_that_others_can_write_is_refused() {
    let folder = new_folder();
    let (state, _lock) = StateFolder::take(folder.path()).unwrap();
    let freeze = Control::new(Directive::Freeze { pattern: "*".into() }, String::new(), time_of(0), false);
    state.add_control(&freeze).unwrap();
    for (name, mode) in [("", 0o1777), ("", 0o770), ("jobs", 0o777), ("controls.jsonl", 0o666)] {
        let path = folder.path().join(name);
        let before = path.metadata().unwrap().permissions();
        fs::set_permissions(&path, Permissions::from_mode(mode)).unwrap();
        let results = [
            StateFolder::take(folder.path()).map(drop),
            StateFolder::open(folder.path()).map(drop),
            state.controls().map(drop),
        ];
        assert!(results.into_iter().all(|result| result.unwrap_err().to_string().contains("chmod go-w")), "{name}");
        fs::set_permissions(&path, before).unwrap();
    }
    assert_eq!(state.controls().unwrap(), [freeze]);
}

#[test]
fn a_control_replaces_its_namesake_and_an_undone_one_is_forgotten_in_time() {
    let folder = new_folder();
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
    assert!(
        state.controls().unwrap_err().to_string().contains("controls.jsonl:1 is not a whole control. Delete the line")
    );
}
