//! The record on a job, and what is restored when advice goes.

use super::*;

const EDITED: &str = include_str!("../../../../tests/golden/job-edited-v1.classad");

#[test]
fn the_record_of_version_1_is_written_unchanged_and_can_be_undone() {
    let mut case = Case::new(CRAB, "").swept();
    // The note is for the job's owner, and no part of the record.
    case.ad.set("JobSizerNote", None);
    let without_spaces = |ad: &Ad| format!("{ad:?}").replace(' ', "");
    assert_eq!(without_spaces(&case.ad), without_spaces(&parse(EDITED)));
    case.ad = parse(EDITED);
    assert_eq!(case.sweep(), 1);
    assert!(case.withdrawn().is_as_submitted());
}

#[test]
fn readers_take_requests_from_the_record_and_ignore_one_that_was_undone() {
    let read = |more: &str| {
        let reader = Reader::new(&Config::default().records, None).unwrap();
        let ended = "JobStatus = 4\nExitCode = 0\nNumJobStarts = 1\nCompletionDate = 1797775500\nCommittedTime = 600";
        let text = format!("{EDITED}{ended}\n{more}");
        let job =
            reader.parse_classad(text.as_bytes(), |ad| reader.read(ad, 1_797_775_500)).unwrap().result.unwrap().sample;
        (job.requested_mb.get(), job.advised_wall_min.get().unwrap_or(0), job.has(Mark::MemoryTuned))
    };
    assert_eq!(read(""), (Some(8000.0), 135, true));
    assert_eq!(read("OriginalCpus = 4\nCpusProvisioned = 2"), (Some(8000.0), 270, true));
    let undone =
        "JobSizerOriginalRequestMemory = undefined\nJobSizerOriginalMaxWallTimeMins = undefined\nRequestMemory = 8000";
    assert_eq!(read(undone), (Some(8000.0), 0, false));
}

#[test]
fn a_job_that_comes_back_to_the_queue_gets_its_memory_back() {
    let case = Case::new(CRAB, "").swept().with(|case| case.ad.set("NumJobStarts", Some("1".into()))).swept();
    assert_eq!(case.show(["RequestMemory", "EstimatedWallTimeMins"]), ["8000", "135"]);
    let without_advice = Case::new(CRAB, "").swept().started().with(|case| case.is_cut_off = true).swept();
    assert_eq!(without_advice.show(["RequestMemory"]), ["8000"]);
}

#[test]
fn a_users_later_edit_stays_and_the_rest_is_restored() {
    for name in ["MaxWallTimeMins", "EstimatedWallTimeMins", "RequestMemory", "TransformOnEvict"] {
        let case = Case::new(PLAIN, "").swept().with(|case| case.ad.set(name, Some("77".into()))).swept();
        let expected = parse(&format!("{}\n{name} = 77\nJobSizerUserEdited = \"{name}\"", case.submitted));
        assert_eq!((case.ad, case.notes), (expected, vec![Note::UserEdited]));
    }
}

#[test]
fn a_climbing_job_keeps_its_ladder_and_a_withdrawal_takes_nothing_that_it_needed() {
    for (rung_mb, restored_mb) in [("4250", "8000"), ("12000", "12000")] {
        let mut case = Case::new(PLAIN, "").with(|case| case.memory().ladder_mb.push(12_000)).swept();
        case.ad.set("NumJobStarts", Some("1".into()));
        case.ad.set("RequestMemory", Some(rung_mb.into()));
        assert_eq!(case.sweep(), 0);
        let names = ["RequestMemory", "TransformOnEvict", "JobSizerUserEdited"];
        assert_eq!(case.withdrawn().show(names), [restored_mb, "undefined", "undefined"]);
    }
}

#[test]
fn the_soft_margin_is_off_until_asked_for_and_is_undone_with_the_rest() {
    assert_eq!(Case::new(CRAB, "").swept().show(["JobSizerMemoryLimit"]), ["undefined"]);
    let case = Case::new(CRAB, "").with(|case| case.config.apply.soft_margin_percent = 20).swept();
    assert_eq!(case.show(["JobSizerMemoryLimit"]), ["RequestMemory * 120 / 100"]);
    assert!(case.withdrawn().is_as_submitted());
}

#[test]
fn a_canary_is_about_its_share_and_leaving_it_restores() {
    let members = |percent| -> BTreeSet<u32> {
        (0..2000).filter(|n| is_in_canary(&format!("crab/task-{n}").parse().unwrap(), percent)).collect()
    };
    assert!((150..250).contains(&members(10).len()) && members(10).is_subset(&members(20)));
    assert_eq!([members(0).len(), members(100).len()], [0, 2000]);
    assert!(Case::new(CRAB, "").swept().with(|case| case.config.apply.canary_percent = 0).swept().is_as_submitted());
}

proptest! {
    #![proptest_config(crate::testing::seeded())]

    #[test]
    fn after_any_advice_a_repeat_changes_nothing_and_a_withdrawal_restores_the_job(
        job in prop::sample::select(vec![PLAIN, CRAB, WMAGENT]),
        more in prop::sample::select(vec!["", "JobSizerResizable = true", "NumJobStarts = 2", "CRAB_Retry = 1"]),
        rounds in prop::collection::vec((0..3000u32, 0..12_000u32, 0..9u16, 0..9u16, 0..9u16, 0..4000u32, any::<bool>()), 1..4),
    ) {
        let mut case = Case::new(job, more);
        for (minutes, mb, at_cores, min, max, slope_mb, per_core_measured) in rounds {
            let (wall, cores) = (case.update.sizes.wall_time.as_mut().unwrap(), case.update.sizes.cores.as_mut().unwrap());
            (wall.estimated_minutes, wall.at_cores, cores.min, cores.max) = (minutes, Some(at_cores), min, max);
            let (request_mb, at_cores, per_core_mb) = (Some(mb), Some(at_cores), Some(slope_mb));
            let ladder_mb = vec![mb / 2, mb];
            *case.memory() = Space { request_mb, padding_mb: None, at_cores, per_core_mb, per_core_measured, ladder_mb };
            case.sweep();
            prop_assert_eq!(case.sweep(), 0);
        }
        prop_assert!(case.withdrawn().is_as_submitted());
    }
}
