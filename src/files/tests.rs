//! Properties of all forms together.

use proptest::prelude::*;

use super::*;
use crate::model::sample::Sample;
use crate::records::settings::RecordsConfig;

const SACCT: &str = include_str!("../../tests/samples/slurm/sacct.txt");
const SAMPLES: [&str; 7] = [
    SACCT,
    "task,job_id,end_time,wall_s,peak_mem_mb\n\"a \"\"é\\\",1,1790000000,60,1.5 GB\nb,2,2026-01-02 03:04:05,1:00:00,\n",
    include_str!("../../tests/samples/slurm/sacct-table.txt"),
    include_str!("../../tests/samples/event_logs/jobs.log"),
    include_str!("../../tests/samples/event_logs/history-af-jh.txt"),
    "hash\tname\tstatus\texit\tsubmit\tduration\trealtime\t%cpu\tpeak_rss\tscript\n\
     ab/1\tA (x)\tCOMPLETED\t0\t2026-01-02 03:04:05.120\t2m 1s\t1m 3s\t97.1%\t1.8 GB\t\n  run\n\n\
     ab/2\tA (y)\tFAILED\t137\t2026-01-02 03:04:06.120\t3s\t943ms\t-\t-\tb\n",
    r#"{"meta": {}, "jobs": [{"job_id": 1, "name": "a", "state": {"current": ["TIMEOUT"]},
     "time": {"start": 1790000000, "end": 1790000060, "limit": {"set": true, "number": 1}}, "steps": [{"tasks": {"count": 2}}]}]}"#,
];

/// The samples of the records that are used, each of which must read the same once it has been sent.
fn samples_of(text: &str) -> Vec<Sample> {
    static READER: std::sync::LazyLock<Reader> =
        std::sync::LazyLock::new(|| Reader::new(&RecordsConfig::default(), None).unwrap());
    let now_s = i64::from(u32::MAX);
    let both = |record: &Record| (READER.read(record, now_s), READER.project(record));
    let mut samples = Vec::new();
    let sink = |_: Origin, parsed: Result<(Reading, String), Rejection>| {
        if let Ok((reading, json)) = parsed {
            assert_eq!(READER.read_message(json.as_bytes(), now_s), reading);
            samples.extend(reading.result.map(|observation| observation.sample));
        }
        Ok(())
    };
    // A refusal of the whole file is an answer too.
    drop(scan_bytes(Path::new("jobs"), text.as_bytes(), &READER, both, sink));
    samples.sort();
    samples
}

#[test]
fn each_sample_is_read_whole() {
    assert_eq!(SAMPLES.map(|text| samples_of(text).len()), [16, 2, 16, 10, 9, 2, 1]);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, ..crate::testing::seeded() })]

    #[test]
    fn no_damage_causes_a_panic_or_invents_jobs(
        sample in proptest::sample::select(&SAMPLES[..]),
        edits in prop::collection::vec((any::<prop::sample::Index>(), 0..12_usize, "[|\t\n \"{}\\[\\]().:+09eKé-]{0,3}"), 1..4),
    ) {
        let mut text = sample.to_owned();
        for (place, num_removed, inserted) in &edits {
            let at = place.index(text.len());
            text.replace_range(text.floor_char_boundary(at)..text.floor_char_boundary(at + num_removed), inserted);
        }
        prop_assert!(samples_of(&text).len() <= samples_of(sample).len() + edits.len());
    }

    #[test]
    fn the_order_of_saccts_rows_changes_nothing(
        // The two runs of the requeued job can only be told apart by their order.
        rows in Just(SACCT.lines().skip(1).filter(|row| !row.starts_with("10")).collect::<Vec<_>>()).prop_shuffle(),
    ) {
        let table = |rows: &[&str]| format!("{}\n{}\n", SACCT.lines().next().unwrap(), rows.join("\n"));
        let mut sorted = rows.clone();
        sorted.sort_unstable();
        prop_assert_eq!(samples_of(&table(&rows)), samples_of(&table(&sorted)));
    }
}
