//! Limits that stop a job: how far they are lowered, and what becomes of a job that exceeds one.

use super::*;
use crate::apply::settings::ApplyConfig;
use crate::model::update::{Figure, Spread, time_of};

const MEMORY_HOLD: (u32, u32, &str) = (34, 102, "");

fn under_local(more: &str) -> Case {
    Case::new(PLAIN, more).with(|case| case.config.apply = ApplyConfig::for_local())
}

fn with_one_request(more: &str) -> Case {
    Case::new(PLAIN, more).with(|case| case.config.apply.install_retry = false)
}

fn with_disk(more: &str) -> Case {
    let advice = Space { request_mb: Some(300), ladder_mb: vec![200, 300], ..Space::default() };
    Case::new(PLAIN, &format!("RequestDisk = 2048000\nDiskUsage = 10\n{more}")).with(|case| {
        case.config.apply.disk = true;
        case.update.sizes.disk = Some(advice);
    })
}

#[test]
fn the_record_of_version_2_is_written_unchanged_and_can_be_undone() {
    let edited = include_str!("../../../../tests/golden/job-edited-v2.classad");
    let mut case =
        with_disk("MaxRuntime = 86400").with(|case| case.config.apply.time_limits = vec!["MaxRuntime".into()]).swept();
    assert_eq!(case.ad, parse(edited));
    case.ad = parse(edited);
    assert!(case.withdrawn().is_as_submitted());
}

#[test]
fn a_rescued_job_keeps_its_marks_and_is_never_edited_again() {
    let rescued = include_str!("../../../../tests/golden/job-rescued-v2.classad");
    let case = with_one_request("").swept().held(MEMORY_HOLD).swept();
    assert_eq!(case.ad, parse(rescued));
    let case = case.swept();
    assert_eq!((&case.ad, &case.notes[..]), (&parse(rescued), &[Note::Rescued][..]));
    assert_eq!(case.held(MEMORY_HOLD).swept().show(["JobStatus"]), ["5"]);
}

#[test]
fn what_an_older_agents_undo_leaves_is_undone() {
    let mut case = with_disk("").swept();
    for name in
        ["JobSizerApplied", "JobSizerRevision", "JobSizerExpires", "TransformOnEvict", "TransformBody_RequestMemory"]
    {
        case.ad.set(name, None);
    }
    case.ad.set("EstimatedWallTimeMins", None);
    assert!(case.withdrawn().is_as_submitted());
}

#[test]
fn only_a_hold_for_a_value_of_ours_is_released() {
    let reads_request = "PeriodicHold = MemoryUsage > RequestMemory || DiskUsage > 99999";
    let cases = [
        ("", (21, 102, ""), "", true),
        ("", (1, 0, "too much memory"), "", false),
        ("", (13, 2, "no memory to transfer input"), "", false),
        ("", (21, 104, ""), "", false),
        ("", (47, 0, ""), "", false),
        ("", (21, 102, ""), "RequestMemory = 4251", false),
        ("RequestMemory = 3000", (21, 102, ""), "", false),
        ("PeriodicHold = MemoryUsage > 100", (3, 0, "too much memory"), "", false),
        (reads_request, (3, 0, "too much memory"), "", true),
        (reads_request, (3, 0, "over a limit"), "ResidentSetSize = 5000000", true),
        (reads_request, (3, 0, "over a limit"), "ResidentSetSize = 1000000", false),
    ];
    for (submitted, hold, later, is_released) in cases {
        let case = with_one_request(submitted).swept().held(hold).setting(later).swept();
        assert_eq!(case.show(["JobStatus"]) == ["1"], is_released, "{submitted} {hold:?} {later}");
    }
}

#[test]
fn a_rescue_that_was_cut_short_is_finished_and_a_job_that_released_itself_is_restored() {
    let case = with_one_request("").swept().held(MEMORY_HOLD).swept();
    assert_eq!(
        case.setting("JobStatus = 5\nHoldReasonCode = 34\nHoldReasonSubCode = 102").swept().show(["JobStatus"]),
        ["1"]
    );

    let case = with_one_request("").swept().held(MEMORY_HOLD).with(Case::release).swept();
    assert_eq!(case.show(["RequestMemory", "JobSizerRescuedMemory"]), ["8000", "4250"]);
}

#[test]
fn after_a_few_rescues_a_task_is_not_lowered_until_newer_advice_comes() {
    let mut case = with_one_request("");
    case.now_s = case.update.as_of.timestamp() + 10;
    for process in 0..3 {
        case = case.next_job(process).swept();
        assert_eq!(case.show(["RequestMemory"]), ["4250"]);
        case = case.held(MEMORY_HOLD).setting("ResidentSetSize_RAW = 5120000").swept();
    }
    case = case.next_job(3).with(|case| case.memory().request_mb = Some(4500)).swept();
    assert_eq!((case.show(["RequestMemory"]), &case.notes[..]), (["8000"], &[Note::Paused][..]));
    case = case.with(|case| case.memory().request_mb = Some(6000)).swept();
    assert_eq!(case.show(["RequestMemory"]), ["6000"]);
    (case.memory().request_mb, case.update.as_of) = (Some(4500), time_of(case.now_s + 1));
    assert_eq!(case.swept().show(["RequestMemory"]), ["4500"]);
}

#[test]
fn a_ladder_costs_at_most_two_starts_and_one_if_a_rescue_may_cost_another() {
    let long = |case: &mut Case| case.memory().ladder_mb = vec![1000, 2000, 4250, 6000, 9000];
    assert_eq!(Case::new(PLAIN, "").with(long).swept().advice(), "135 min, ladder 1000 4250 9000 MB");
    assert_eq!(with_disk("").with(long).swept().advice(), "135 min, ladder 1000 9000 MB, disk 300 MB");
}

#[test]
fn nothing_is_raised_past_the_largest_slot_or_where_none_is_known() {
    let raised = |case: &mut Case| {
        (case.memory().request_mb, case.memory().ladder_mb) = (Some(90_000), vec![7000, 90_000]);
    };
    let no_slots = |case: &mut Case| case.site.pool.slots.clear();
    let cases = [
        (with_one_request("").with(raised), "135 min, 64000 MB", Note::LargerThanAnySlot),
        (Case::new(PLAIN, "").with(raised), "135 min, ladder 7000 64000 MB", Note::LargerThanAnySlot),
        (with_one_request("").with(raised).with(no_slots), "135 min", Note::NoSlotKnown),
        (Case::new(PLAIN, "").with(raised).with(no_slots), "135 min, ladder 7000 8000 MB", Note::NoSlotKnown),
    ];
    for (case, advice, note) in cases {
        let case = case.swept();
        assert_eq!((case.advice(), &case.notes[..]), (advice, &[note][..]));
    }
}

#[test]
fn locals_defaults_lower_only_what_a_job_survives() {
    let outcome = |case: Case| {
        let case = case.swept();
        (case.advice().to_owned(), case.notes.into_iter().filter(|note| *note != Note::TimeUnread).collect::<Vec<_>>())
    };
    let holding = |case: &mut Case| case.site.schedd.policy.holding = "MemoryUsage > RequestMemory".into();
    let ending = |text: &'static str| move |case: &mut Case| case.site.schedd.policy.ending = text.into();
    let cases = [
        (under_local(""), "ladder 3950 4250 8000 MB", None),
        (under_local("").with(|case| case.site.schedd.can_install_retry = false), "3950 MB at first", None),
        (under_local("").with(|case| case.site.pool.enforces = Default::default()), "4250 MB", None),
        (
            under_local("").with(holding).with(|case| case.site.pool.enforces = Default::default()),
            "3950 MB at first",
            None,
        ),
        (under_local("").with(ending("NumJobStarts > 10")), "ladder 3950 4250 8000 MB", None),
        (under_local("").with(ending("NumJobStarts > 1")), "", Some(Note::FinalKill)),
        (under_local("").with(ending("MemoryUsage > RequestMemory")), "", Some(Note::FinalKill)),
        (under_local("Requirements = NumJobStarts == 0"), "", Some(Note::NotRestartable)),
        (under_local("JobSizerOptOut = true"), "", Some(Note::OptedOut)),
        (under_local("JobSizerOptOut = false"), "ladder 3950 4250 8000 MB", None),
    ];
    for (index, (case, advice, note)) in cases.into_iter().enumerate() {
        assert_eq!(outcome(case), (advice.to_owned(), Vec::from_iter(note)), "case {index}");
    }
}

#[test]
fn time_that_no_slot_reads_is_written_only_if_asked_for() {
    let case = under_local("").swept();
    assert_eq!((case.show(["MaxWallTimeMins"]), &case.notes[..]), (["1200"], &[Note::TimeUnread][..]));
    let case = case.with(|case| _ = case.site.survey.read_by_slots.insert("maxwalltimemins".into())).swept();
    assert_eq!(case.show(["EstimatedWallTimeMins"]), ["135"]);
}

#[test]
fn disk_never_goes_below_the_input_and_is_rescued_like_memory() {
    assert_eq!(with_disk("DiskUsage = 310000").swept().show(["RequestDisk"]), ["2048000"]);
    assert_eq!(with_disk("RequestDisk = DiskUsage").swept().show(["RequestDisk"]), ["DiskUsage"]);
    let asks_for_more = with_disk("").with(|case| case.update.requested.disk_mb = Some(1000)).swept();
    assert_eq!(asks_for_more.show(["RequestDisk", "RequestMemory"]), ["2048000", "3950"]);
    let first_try = |more| with_disk(more).with(|case| case.config.apply.rescue_as_retry = true).swept();
    assert_eq!(
        [first_try("").show(["RequestDisk"]), first_try("TransferInputSizeMB = 250").show(["RequestDisk"])],
        [["204800"], ["307200"]]
    );
    let rescued = first_try("").held((21, 104, "")).swept();
    assert_eq!(
        rescued.show(["JobStatus", "RequestDisk", "RequestMemory", "JobSizerRescuedDisk"]),
        ["1", "2048000", "8000", "204800"]
    );
}

#[test]
fn a_sites_time_is_lowered_only_if_named_and_then_well_above_the_longest_run() {
    let names = ["MaxRuntime", "JobFlavour", "AllowedExecuteDuration"];
    let submitted = "MaxRuntime = 86400\nJobFlavour = \"tomorrow\"\nAllowedExecuteDuration = 86400";
    let chosen = |names: &[&str]| {
        let mut case = with_one_request(submitted);
        let longest = Figure(9000.0);
        case.update.percentiles.wall_s = Some(Spread { p50: longest, p95: longest, p99: longest, max: longest });
        case.config.apply.time_limits = names.iter().map(|name| name.to_lowercase()).collect();
        case.swept()
    };
    assert_eq!(chosen(&[]).show(names), ["86400", "\"tomorrow\"", "86400"]);
    assert_eq!(chosen(&names).show(names), ["18000", "\"workday\"", "18000"]);
    assert!(chosen(&names).withdrawn().is_as_submitted());

    let after = |ran: &str| chosen(&names[2..]).held((47, 0, "")).setting(ran).swept();
    assert_eq!(after("RemoteWallClockTime = 18003").show(["JobStatus", "JobSizerRescuedTime"]), ["1", "300"]);
    assert_eq!(after("RemoteWallClockTime = 600").show(["JobStatus"]), ["5"]);
}
