//! The record on a job, and what is restored when advice goes.

use super::*;

const EDITED: &str = include_str!("../../../../tests/golden/job-edited-v1.classad");

#[test]
fn a_record_of_version_1_is_undone_or_brought_up_to_date() {
    let edited = || Case::new(CRAB, "").with(|case| case.replace_ad(EDITED));
    assert!(edited().withdrawn().is_as_submitted());
    assert_eq!(edited().swept().ad(), Case::new(CRAB, "").swept().ad());
}

#[test]
fn the_note_outlasts_a_restore_and_so_do_the_amounts_that_a_job_has_run_under() {
    let restored = Case::new(PLAIN, "").swept().withdrawn();
    let [note, tried] = restored.show(["JobSizerNote", "JobSizerMemory"]);
    assert!(note.starts_with("jobsizer lowered memory from 8000 to 3950 MB") && note.ends_with(GIVEN_BACK), "{note}");
    assert_eq!(tried, "undefined");
    assert_eq!(restored.with(|case| assert_eq!(case.sweep(), 0)).show(["JobSizerNote"]), [note]);
    let has_run = Case::new(PLAIN, "").swept().evicted().withdrawn();
    assert_eq!(has_run.text(["RequestMemory", "JobSizerMemory", "JobSizerMinutes"]), ["8000", "3950", "135"]);
}

#[test]
fn a_users_edit_that_builds_on_our_expression_keeps_its_meaning() {
    let case = Case::new(PLAIN, "Requirements = Owner == \"t\"").swept();
    let built_on = format!("Requirements = {} && ClusterId == 12", case.text(["Requirements"])[0]);
    let case = case.setting(&built_on).swept().swept();
    assert_eq!(case.show(["Requirements", "RequestMemory", "JobSizerUserEdited"]), ["true", "8000", "Requirements"]);
}

#[test]
fn readers_take_requests_from_the_record_and_ignore_one_that_was_undone() {
    let read = |more: &str| {
        let reader = Reader::new(&Config::default().records, None).unwrap();
        let ended = "JobStatus = 4\nExitCode = 0\nNumJobStarts = 1\nCompletionDate = 1797775500\nCommittedTime = 600";
        let text = format!("{EDITED}{ended}\n{more}");
        let job =
            reader.parse_classad(text.as_bytes(), |ad| reader.read(ad, 1_797_775_500)).unwrap().result.unwrap().sample;
        (
            job.amounts.memory.requested.get(),
            job.amounts.time.tuned_min.get().unwrap_or(0.0) as u16,
            job.has(Mark::MemoryTuned),
        )
    };
    assert_eq!(read(""), (Some(8000.0), 135, true));
    assert_eq!(read("OriginalCpus = 4\nCpusProvisioned = 2"), (Some(8000.0), 270, true));
    let undone =
        "JobSizerOriginalRequestMemory = undefined\nJobSizerOriginalMaxWallTimeMins = undefined\nRequestMemory = 8000";
    assert_eq!(read(undone), (Some(8000.0), 0, false));
}

#[test]
fn the_record_of_a_job_says_what_its_trial_showed() {
    let exit = |case: Case, code| {
        case.with(|case| {
            case.schedd.start(case.job);
            case.schedd.exit(case.job, code);
        })
    };
    let read = |case: Case| {
        let reader = Reader::new(&case.schedd.config.records, None).unwrap();
        let run = "CompletionDate = 1797775500\nJobCurrentStartDate = 1797774900\nCommittedTime = 600";
        let json = schedd::as_json(case.setting(run).ad());
        let job = reader.read_message(json.as_bytes(), 1_797_775_500).result.unwrap().sample;
        let memory = job.amounts.memory;
        assert_eq!(
            (memory.requested.get(), memory.tuned.get(), job.has(Mark::Retry)),
            (Some(8000.0), Some(3950.0), false)
        );
        assert_eq!(job.has(Mark::LastRunTuned), memory.granted.get() < Some(8000.0));
        let amounts = [memory.granted, memory.lost_at].map(|mb| mb.get().unwrap_or(0.0) as u32);
        (amounts, job.num_lost_tuned_starts, job.has(Mark::RerunAsSubmitted))
    };
    let edited = || Case::new(PLAIN, "").swept();
    let cases = [
        (exit(edited(), 0), ([3950, 0], 0, false)),
        (exit(edited().held(MEMORY_HOLD), 0), ([4250, 3968], 1, false)),
        (exit(edited().held(MEMORY_HOLD).held(MEMORY_HOLD), 0), ([8000, 4352], 2, true)),
        (exit(exit(edited().held(MEMORY_HOLD), 1), 0), ([8000, 4352], 2, true)),
        (exit(exit(edited(), 1), 0), ([8000, 3968], 1, true)),
        (exit(exit(edited(), 1).withdrawn(), 0), ([8000, 3968], 1, true)),
        (exit(exit(edited(), 1), 1), ([8000, 0], 1, true)),
        (exit(edited().held((21, 0, "memory or disk")).swept(), 0), ([8000, 3968], 1, true)),
        (exit(edited().evicted(), 0), ([8000, 0], 0, false)),
    ];
    for (index, (case, expected)) in cases.into_iter().enumerate() {
        assert_eq!(read(case), expected, "case {index}");
    }
}

#[test]
fn a_job_that_comes_back_to_the_queue_gets_its_own_requests_back() {
    let requests = ["RequestMemory", "MaxWallTimeMins"];
    assert_eq!(Case::new(CRAB, "").swept().evicted().swept().text(requests), ["8000", "1200"]);
    let without_advice = Case::new(CRAB, "").swept().evicted().with(|case| case.is_cut_off = true).swept();
    assert_eq!(without_advice.text(requests), ["8000", "1200"]);
    assert_eq!(Case::new(PLAIN, "").swept().evicted().show(requests), ["8000", "1200"]);
    // A run that is lost with its machine counts as no eviction.
    assert_eq!(Case::new(PLAIN, "").swept().setting("NumJobStarts = 1").swept().text(requests), ["8000", "1200"]);
}

#[test]
fn a_users_later_edit_stays_and_the_rest_is_restored() {
    for name in ["MaxWallTimeMins", "EstimatedWallTimeMins", "RequestMemory", "TransformOnEvict", "OnExitRemove"] {
        let mut case = Case::new(PLAIN, "").swept().setting(&format!("{name} = 77")).swept();
        case.submitted += &format!("\n{name} = 77\nJobSizerUserEdited = \"{name}\"");
        assert!(case.is_as_submitted() && case.notes == [Note::UserEdited], "{:?}", case.ad());
    }
}

#[test]
fn a_climbing_job_keeps_its_ladder_and_a_withdrawal_takes_nothing_that_it_needed() {
    for (num_kills, rung_mb, restored_mb) in [(1, "4250", "8000"), (2, "8000", "8000"), (3, "12000", "12000")] {
        let case = Case::new(PLAIN, "").with(|case| case.memory().ladder_mb.push(12_000)).swept();
        let mut case = (0..num_kills).fold(case, |case, _| case.held(MEMORY_HOLD));
        assert_eq!((case.sweep(), case.show(["JobStatus", "RequestMemory"])), (0, ["1", rung_mb].map(String::from)));
        let names = ["RequestMemory", "TransformOnEvict", "JobSizerUserEdited"];
        assert_eq!(case.withdrawn().text(names), [restored_mb, "undefined", "undefined"]);
    }
}

#[test]
fn the_soft_margin_is_off_until_asked_for_and_is_undone_with_the_rest() {
    assert_eq!(Case::new(CRAB, "").swept().show(["JobSizerMemoryLimit"]), ["undefined"]);
    let case = Case::new(CRAB, "").with(|case| case.apply().soft_margin_percent = 20).swept();
    assert_eq!(case.text(["JobSizerMemoryLimit"]), ["RequestMemory * 120 / 100"]);
    assert!(case.withdrawn().is_as_submitted());
}

#[test]
fn a_canary_is_about_its_share_and_leaving_it_restores() {
    let members = |percent| -> BTreeSet<u32> {
        let rules = crate::plan::Rules { canary_percent: percent, ..Config::default().apply.rules() };
        (0..2000).filter(|n| rules.is_in_canary(&format!("crab/task-{n}").parse().unwrap())).collect()
    };
    assert!((150..250).contains(&members(10).len()) && members(10).is_subset(&members(20)));
    assert_eq!([members(0).len(), members(100).len()], [0, 2000]);
    assert!(Case::new(CRAB, "").swept().with(|case| case.apply().canary_percent = 0).swept().is_as_submitted());
}

proptest! {
    #![proptest_config(crate::testing::seeded())]

    #[test]
    fn after_any_advice_a_repeat_changes_nothing_and_a_withdrawal_restores_the_job(
        job in prop::sample::select(vec![PLAIN, CRAB, WMAGENT]),
        more in prop::sample::select(vec!["", "JobSizerResizable = true", "CRAB_Retry = 1"]),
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
