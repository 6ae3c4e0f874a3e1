//! Fuzzes every reader whole: as the file commands call it, and as the router does, on to the advice.
//!
//! Real records of each form get extreme values and broken syntax. `FUZZ_ROUNDS` and `FUZZ_SEED`
//! make a longer or another run. A panic that the readers' guard has caught fails the test too.

use std::io::Read;
use std::ops::Range;
use std::path::Path;

use indicatif::ProgressBar;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use crate::engine::settings::EngineSettings;
use crate::engine::{Delivery, Engine};
use crate::files::{self, Origin};
use crate::kafka::wire::{self, Body, Encoded, FiledJob};
use crate::records::reason::{Fault, Rejection, Unused};
use crate::records::record::Record;
use crate::records::settings::RecordsConfig;
use crate::records::{Reader, Reading};

const SAMPLES: [&str; 14] = [
    "condor_history.jsonl",
    "history.gz",
    "adstash-wmagent-resized-restarted.json",
    "spider-wmagent-pss-kill.json",
    "event_logs/jobs.log",
    "event_logs/history-af-jh.txt",
    "slurm/sacct.txt",
    "slurm/sacct-table.txt",
    "slurm/sacct.json.gz",
    "slurm/jobcomp.jsonl.gz",
    "pbs/pro.log",
    "pbs/torque.log",
    "epoch_history.gz",
    "../golden/converted-job-v1.json",
];
const OTHER_FORMS: [&str; 4] = [
    r#"{"task": "t", "job_id": "1", "end_time": "2026-01-02T03:04:05Z", "submit_time": 1767300000, "wall_s": "1h 5s", "cpu_s": 9,
        "cores": 2, "peak_mem_mb": "1.5 GB", "req_mem_mb": 4000, "req_wall_min": "02:00:00", "gpus": 1, "status": "done"}"#,
    r#"{"JobID": 7, "JobGroup": "00001234", "JobType": "MCSimulation", "Status": "Done", "MinorStatus": "Execution Complete",
        "StartExecTime": "2026-01-02 03:04:05", "EndExecTime": "2026-01-02 04:04:05", "WallClockTime(s)": "3600",
        "TotalCPUTime(s)": "3500", "MemoryUsed(kb)": "1000000", "CPUNormalizationFactor": "12.5"}"#,
    "task;job_id;end_time;wall_s;peak_mem_mb\na;1;02.01.2026 03:04;1,5;200\na;2;13.01.2026 03:04;00:10:00;1G\n",
    "hash\tname\tstatus\texit\tsubmit\tduration\trealtime\t%cpu\tpeak_rss\n\
     ab/1\tA (x)\tCOMPLETED\t0\t2026-01-02 03:04:05.120\t2m 1s\t1m 3s\t97.1%\t1.8 GB\n",
];
/// Separated by `|`.
const EXTREMES: &str = "0|-1|-0|1e308|-1e308|1e999|1e-320|NaN|inf|255|256|65535|65536|2147483648|4294967295|4294967296|\
    9223372036854775807|-9223372036854775808|18446744073709551615|99999999999999999999999999999999999999999|\
    18446744073709551615s 1000000000ns|18446744073709551615s 1000ms|99999999999999y|4294967295-23:59:59|\
    99999999999999999999:59:59|9999999999999999999999T|0000-00-00T00:00:00|+262142-12-31T23:59:59Z|\
    9999-12-31 23:59:60|1969-12-31T23:59:59-23:59|é|€€|\u{1F4A5}|\u{FEFF}|\\ud800|\\u0000|null|true|undefined|[]|{}|\
    /Expr(1/0)/|ifThenElse(|\"|\\|,|:|=|\t|\n|\r|***|...|";
const MAX_SAMPLE_BYTES: u64 = 16 << 10;
/// Late enough for every sample, and for the largest time that a record may hold.
const NOW_S: i64 = u32::MAX as i64;

fn samples() -> Vec<Vec<u8>> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/samples");
    let read = |name: &str| {
        let mut bytes = Vec::new();
        files::open(&folder.join(name), &ProgressBar::hidden())
            .unwrap()
            .take(MAX_SAMPLE_BYTES)
            .read_to_end(&mut bytes)
            .unwrap();
        bytes
    };
    SAMPLES.into_iter().map(read).chain(OTHER_FORMS.map(Vec::from)).collect()
}

/// The number, date or word around a place.
fn value_at(bytes: &[u8], place: usize) -> Range<usize> {
    let is_outside = |byte: &u8| !byte.is_ascii_alphanumeric() && !b".:+-".contains(byte);
    let start = bytes[..place].iter().rposition(is_outside).map_or(0, |before| before + 1);
    start..bytes[place..].iter().position(is_outside).map_or(bytes.len(), |length| place + length)
}

fn mutated(original: &[u8], random: &mut StdRng) -> Vec<u8> {
    let (mut bytes, extremes) = (original.to_vec(), Vec::from_iter(EXTREMES.split('|')));
    for _ in 0..random.random_range(1..=2 + original.len() / 1000) {
        let place = random.random_range(0..=bytes.len());
        let next_digit = bytes[place..].iter().position(u8::is_ascii_digit).map_or(place, |distance| place + distance);
        let extreme = extremes.choose(random).unwrap();
        let (range, new) = match random.random_range(0..20) {
            0..8 => (value_at(&bytes, next_digit), extreme.to_string().into_bytes()),
            8..13 => (value_at(&bytes, next_digit), format!("\"{extreme}\"").into_bytes()),
            13..15 => (value_at(&bytes, place), extreme.to_string().into_bytes()),
            15..17 => (next_digit..next_digit, extreme.to_string().into_bytes()),
            17 => (place..bytes.len().min(place + random.random_range(1..100)), Vec::new()),
            18 => (place..place, vec![random.random()]),
            _ => (
                value_at(&bytes, next_digit),
                ["(", "[", "{\"a\":", "-", "9"].choose(random).unwrap().repeat(20_000).into(),
            ),
        };
        bytes.splice(range, new);
    }
    bytes
}

struct Subject {
    reader: Reader,
    engine: Engine,
    num_used: usize,
}

impl Subject {
    /// Returns what `feed` would send.
    fn read_file(&mut self, bytes: &[u8]) -> Vec<String> {
        let (reader, mut messages) = (&self.reader, Vec::new());
        let both = |record: &Record| (reader.read(record, NOW_S), reader.project(record));
        let sink = |_: Origin, parsed: Result<(Reading, String), Rejection>| {
            match parsed {
                Ok((_, json)) => messages.push(json),
                Err(rejection) => assert_no_panic(&rejection, bytes),
            }
            Ok(())
        };
        // A refusal of the whole file is an answer too.
        drop(files::scan_bytes(Path::new("jobs"), bytes, reader, both, sink));
        messages
    }

    fn route(&mut self, message: &[u8]) {
        let job = match self.reader.read_message(message, NOW_S).result {
            Ok(job) => job,
            Err(Unused::Rejected(rejection)) => return assert_no_panic(&rejection, message),
            Err(Unused::Skipped(_)) => return,
        };
        let mut encoded = Encoded::default();
        for (key, sample) in job.filings() {
            let body = Body::Job(FiledJob { task_key: key.as_str(), sample });
            encoded.set(&body, 1);
            assert_eq!(wire::parse(&encoded.key, &encoded.value).map(|decoded| decoded.body), Some(body));
        }
        self.engine.observe_job(&job.sample, job.filings(), Delivery::Fresh { written_at_ms: 0 });
        self.num_used += 1;
    }

    fn size_all_and_start_afresh(&mut self) {
        self.engine.start_pass(NOW_S);
        while self.engine.has_due() {
            self.engine.evaluate_next(None).and_then(|publication| publication.update).map(|update| update.to_json());
        }
        self.engine = Engine::whole(&EngineSettings::default());
    }
}

fn assert_no_panic(rejection: &Rejection, bytes: &[u8]) {
    assert!(rejection.fault != Fault::ReaderFailed, "{}:\n{}", rejection.detail, String::from_utf8_lossy(bytes));
}

fn number_from(variable: &str, default: u64) -> u64 {
    std::env::var(variable).map_or(default, |text| text.parse().unwrap())
}

#[test]
fn no_record_makes_a_reader_the_router_or_the_engine_panic() {
    let mut random = StdRng::seed_from_u64(number_from("FUZZ_SEED", 1));
    let reader = Reader::new(&RecordsConfig::default(), None).unwrap();
    let mut subject = Subject { reader, engine: Engine::whole(&EngineSettings::default()), num_used: 0 };
    let (samples, num_rounds) = (samples(), number_from("FUZZ_ROUNDS", 30));
    for round in 1..=num_rounds {
        for sample in &samples {
            let bytes = mutated(sample, &mut random);
            subject.route(&bytes);
            for message in subject.read_file(&bytes).iter().take(8) {
                subject.route(message.as_bytes());
                subject.route(&mutated(message.as_bytes(), &mut random));
            }
        }
        if round % 30 == 0 {
            subject.size_all_and_start_afresh();
        }
    }
    assert!(subject.num_used as u64 > 10 * num_rounds, "too few records got past the syntax: {}", subject.num_used);
}

#[test]
fn a_panic_while_a_record_is_read_rejects_that_record_alone_and_quotes_nothing_of_it() {
    let reader = Reader::new(&RecordsConfig::default(), None).unwrap();
    let json = "{\"ClusterId\": 1}\n{\"ClusterId\": 2}\n{\"ClusterId\": 3}\n";
    let ads = "ClusterId = 1\nProcId = 0\n\nClusterId = 2\nProcId = 0\n\nClusterId = 3\nProcId = 0\n";
    for text in [json, ads] {
        let brittle = |record: &Record| assert!(!reader.project(record).contains('2'), "alice");
        let mut faults = Vec::new();
        let sink = |_: Origin, parsed: Result<(), Rejection>| {
            faults.push(parsed.err().map(|rejection| (rejection.fault, rejection.detail.contains("alice"))));
            Ok(())
        };
        files::scan_bytes(Path::new("jobs"), text.as_bytes(), &reader, brittle, sink).unwrap();
        assert_eq!(faults, [None, Some((Fault::ReaderFailed, false)), None]);
    }
}
