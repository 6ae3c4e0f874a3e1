//! Limits that stop a job: how far they are lowered, and what becomes of a job that exceeds one.

use super::*;
use crate::apply::settings::ApplyConfig;
use crate::model::kin::kin_of;
use crate::model::update::{Figure, Spread, time_of};

fn under_local(more: &str) -> Case {
    Case::new(PLAIN, more).with(|case| *case.apply() = ApplyConfig::for_local())
}

/// Its first try is the single request, and it is held if that is too little.
fn with_one_request(more: &str) -> Case {
    Case::new(PLAIN, more).with(|case| (case.apply().install_retry, case.apply().rescue_as_retry) = (false, false))
}

fn with_disk(more: &str) -> Case {
    let advice = Space { request_mb: Some(300), ladder_mb: vec![200, 300], ..Space::default() };
    Case::new(PLAIN, &format!("RequestDisk = 2048000\nDiskUsage = 10\n{more}")).with(|case| {
        case.apply().disk = true;
        case.update.sizes.disk = Some(advice);
    })
}

fn with_every_limit() -> Case {
    let more = "MaxRuntime = 86400\nRequirements = TARGET.Memory >= RequestMemory\nJobMaxRetries = 2\n\
        OnExitRemove = NumJobCompletions > JobMaxRetries || ExitCode =?= 0";
    with_disk(more).with(|case| case.apply().time_limits = vec!["MaxRuntime".into()])
}

#[test]
fn the_record_of_version_3_is_written_unchanged_and_can_be_undone() {
    let edited = include_str!("../../../../tests/golden/job-edited-v3.classad");
    let case = with_every_limit().swept();
    assert_eq!(case.ad(), &parse(edited));
    assert!(case.with(|case| case.replace_ad(edited)).withdrawn().is_as_submitted());
}

#[test]
fn a_record_of_version_2_is_undone_rescued_or_left_to_climb() {
    let edited = || {
        let ad = include_str!("../../../../tests/golden/job-edited-v2.classad");
        with_disk("MaxRuntime = 86400").with(|case| case.replace_ad(&format!("{ad}ShouldTransferFiles = \"YES\"")))
    };
    assert!(edited().withdrawn().is_as_submitted());
    let requests = ["JobStatus", "RequestMemory", "RequestDisk", "MaxRuntime", "JobSizerUserEdited"];
    assert_eq!(edited().held((34, 104, "")).swept().text(requests), ["1", "8000", "2048000", "86400", "undefined"]);
    assert_eq!(edited().held(MEMORY_HOLD).swept().text(requests), ["1", "8000", "307200", "16200", "undefined"]);
}

#[test]
fn a_rescued_job_keeps_its_marks_and_is_never_edited_again() {
    let rescued = include_str!("../../../../tests/golden/job-rescued-v2.classad");
    let marks = ["RequestMemory", "JobSizerRescuedMemory", "JobSizerRescuedAt", "JobSizerRescuedHold", "JobSizerNote"];
    let golden = with_one_request("").with(|case| case.replace_ad(rescued)).swept();
    assert_eq!((golden.ad(), &golden.notes[..]), (&parse(rescued), &[Note::Rescued][..]));
    let case = with_one_request("").swept().held(MEMORY_HOLD).swept().swept();
    assert_eq!(case.text(marks), golden.text(marks));
    assert_eq!(case.held(MEMORY_HOLD).swept().show(["JobStatus"]), ["5"]);
}

#[test]
fn any_hold_under_a_value_of_ours_is_released_unless_it_would_stand_without_that() {
    let reads_request = "PeriodicHold = JobStatus == 2 && (MemoryUsage > RequestMemory || DiskUsage > 99999)";
    let cases = [
        ("", (21, 102, ""), "", true),
        ("", (21, 0, "Job exceeded its requested memory or disk"), "", true),
        ("", (21, 104, "disk"), "", true),
        ("", (12, 2, "no output file"), "", true),
        ("", (1, 0, "too much memory"), "", false),
        ("", (47, 0, ""), "", false),
        ("", (21, 102, ""), "RequestMemory = 4251", false),
        ("RequestMemory = 3000", (21, 102, ""), "", false),
        ("PeriodicHold = MemoryUsage > 100", (3, 0, "too much memory"), "", false),
        (reads_request, (3, 0, "whatever"), "ResidentSetSize_RAW = 5000000\nDiskUsage_RAW = 1", true),
        (reads_request, (3, 0, "memory"), "ResidentSetSize_RAW = 9000000\nDiskUsage_RAW = 1", false),
        (reads_request, (3, 0, "memory"), "ResidentSetSize_RAW = 5000000\nDiskUsage_RAW = 100000", false),
    ];
    for (submitted, hold, later, is_released) in cases {
        let case = with_one_request(submitted).swept().held(hold).setting(later);
        // A user who has set the request has taken the job over, and its ad cannot know that.
        if !later.starts_with("RequestMemory") {
            assert_eq!(case.schedd.is_true(case.job, "PeriodicRelease"), is_released, "{submitted} {hold:?} {later}");
        }
        assert_eq!(case.swept().show(["JobStatus"]) == ["1"], is_released, "{submitted} {hold:?} {later}");
    }
}

#[test]
fn a_rescue_that_was_cut_short_is_finished_and_a_job_that_released_itself_is_restored() {
    let case = with_one_request("").swept().held(MEMORY_HOLD).swept();
    assert_eq!(
        case.setting("JobStatus = 5\nHoldReasonCode = 34\nHoldReasonSubCode = 102").swept().show(["JobStatus"]),
        ["1"]
    );
    let case = with_one_request("").swept().held(MEMORY_HOLD).with(|case| case.schedd.release_job(case.job)).swept();
    assert_eq!(case.text(["RequestMemory", "JobSizerRescuedMemory"]), ["8000", "4250"]);
}

#[test]
fn a_job_that_was_submitted_on_hold_is_tried_and_rescued_like_any_other() {
    let case = with_one_request("NumHolds = 1\nLastHoldReasonCode = 15").swept().swept();
    assert_eq!(case.show(["RequestMemory", "JobSizerRescuedMemory"]), ["4250", "undefined"]);
    assert_eq!(case.held(MEMORY_HOLD).swept().text(["JobStatus", "RequestMemory"]), ["1", "8000"]);
}

#[test]
fn after_a_few_rescues_a_task_is_not_lowered_until_newer_advice_comes() {
    let mut case = with_one_request("");
    let now_s = case.update.as_of.timestamp() + 10;
    case.set_time_s(now_s);
    for process in 0..3 {
        case = case.next_job(process).swept();
        assert_eq!(case.show(["RequestMemory"]), ["4250"]);
        case = case.held(MEMORY_HOLD).setting("ResidentSetSize_RAW = 5120000").swept();
    }
    case = case.next_job(3).with(|case| case.memory().request_mb = Some(4500)).swept();
    assert_eq!((case.text(["RequestMemory"]), &case.notes[..]), (["8000"], &[Note::Paused][..]));
    case = case.with(|case| case.memory().request_mb = Some(6000)).swept();
    assert_eq!(case.show(["RequestMemory"]), ["6000"]);
    (case.memory().request_mb, case.update.as_of) = (Some(4500), time_of(now_s + 1));
    assert_eq!(case.swept().show(["RequestMemory"]), ["4500"]);
}

#[test]
fn a_ladder_costs_at_most_two_starts_and_one_if_another_limit_may_cost_another() {
    let long = |case: &mut Case| case.memory().ladder_mb = vec![1000, 2000, 4250, 6000, 9000];
    assert_eq!(Case::new(PLAIN, "").with(long).swept().advice(), "135 min, ladder 1000 4250 9000 MB");
    assert_eq!(with_disk("").with(long).swept().advice(), "135 min, ladder 1000 9000 MB, disk 200 MB at first");
}

#[test]
fn each_rung_is_a_larger_slot_than_the_last() {
    let with_ladder = |ladder_mb: &[u32], step_mb| {
        let mut case = Case::new(PLAIN, "RequestMemory = 640");
        *case.memory() = Space { ladder_mb: ladder_mb.into(), ..Space::default() };
        case.schedd.site.machines.answers.values_mut().for_each(|limits| limits.memory_step_mb = Some(step_mb));
        case.swept().advice().to_owned()
    };
    assert_eq!(with_ladder(&[50, 100, 640], 128), "135 min, ladder 100 640 MB");
    assert_eq!(with_ladder(&[100, 600], 128), "135 min, ladder 100 640 MB");
    assert_eq!(with_ladder(&[50, 100, 640], 1024), "135 min");
}

#[test]
fn locals_defaults_lower_only_what_a_job_survives() {
    let outcome = |case: Case| {
        let case = case.swept();
        (case.advice().to_owned(), case.notes.into_iter().filter(|note| *note != Note::TimeUnread).collect::<Vec<_>>())
    };
    let unenforced = |case: &mut Case| case.schedd.site.machines.answers.clear();
    let holding = |case: &mut Case| {
        case.schedd.site.schedd.policy.holding = vec![SystemExpression::new("MemoryUsage > RequestMemory")]
    };
    let ending = |text: &'static str| {
        move |case: &mut Case| case.schedd.site.schedd.policy.ending = vec![SystemExpression::new(text)]
    };
    let ladder = "ladder 3950 4250 8000 MB";
    let in_place = "ShouldTransferFiles = \"IF_NEEDED\"";
    let cases = [
        (under_local(""), ladder, None),
        (under_local("").with(|case| case.schedd.site.schedd.can_install_retry = false), "3950 MB at first", None),
        (under_local("").with(unenforced), "4250 MB at first", None),
        (under_local("").with(holding).with(unenforced), "3950 MB at first", None),
        (under_local("").with(ending("NumJobStarts > 10")), ladder, None),
        (under_local("").with(ending("NumJobStarts > 1")), "", Some(Note::FinalKill)),
        (under_local("").with(ending("MemoryUsage > RequestMemory")), "", Some(Note::FinalKill)),
        (under_local("Requirements = NumJobStarts == 0"), "", Some(Note::NotRestartable)),
        (under_local("JobSizerOptOut = true"), "", Some(Note::OptedOut)),
        (under_local("JobSizerOptOut = false"), ladder, None),
        (under_local(in_place), "", Some(Note::WorksInPlace)),
        (under_local("ShouldTransferFiles = \"NO\""), "", Some(Note::WorksInPlace)),
        (under_local(in_place).with(|case| case.apply().lower_final_limits = true), "", Some(Note::WorksInPlace)),
        (under_local(in_place).with(|case| case.apply().rerun_in_place = true), ladder, None),
        (under_local(&format!("{in_place}\nJobSizerRerunnable = true")), ladder, None),
        (under_local(&format!("{in_place}\nJobMaxRetries = 1")), ladder, None),
    ];
    for (index, (case, advice, note)) in cases.into_iter().enumerate() {
        assert_eq!(outcome(case), (advice.to_owned(), Vec::from_iter(note)), "case {index}");
    }
}

#[test]
fn apply_and_local_differ_only_in_the_resources_that_they_edit() {
    assert_eq!(ApplyConfig { memory: false, disk: false, ..ApplyConfig::for_local() }, ApplyConfig::default());
}

#[test]
fn a_final_limit_is_lowered_only_by_choice_and_on_the_tasks_own_recent_jobs() {
    let crab = || Case::new(CRAB, "CRAB_ReqName = \"261203_101010:ann_crab_DY\"");
    let own = || crab().with(|case| case.update.task = "261203_101010:ann_crab_DY".into());
    assert_eq!(own().swept().outcome(), ("135 min, 4250 MB", &[][..]));
    let unchosen = own().with(|case| case.apply().lower_final_limits = false).swept();
    assert_eq!(unchosen.outcome(), ("135 min", &[Note::FinalKill][..]));

    let near_kin = kin_of(&own().update.key()).remove(0);
    let borrowed =
        crab().with(|case| (case.update.system, case.update.task) = (System::Family, near_kin.task().into()));
    assert_eq!(borrowed.swept().outcome(), ("135 min", &[Note::NoOwnEvidence][..]));

    let mut aging = own().with(|case| case.update.fresh_until = Some(time_of(1000))).swept();
    assert_eq!(aging.show(["RequestMemory", "JobSizerExpires"]), ["4250", "1000"]);
    aging.set_time_s(1000);
    assert_eq!(aging.swept().outcome(), ("135 min", &[Note::NoOwnEvidence][..]));
}

#[test]
fn time_that_no_slot_reads_is_written_only_if_asked_for() {
    let case = under_local("").swept();
    assert_eq!((case.text(["MaxWallTimeMins"]), &case.notes[..]), (["1200"], &[Note::TimeUnread][..]));
    let reads_time = Reads::of([parsed("TARGET.MaxWallTimeMins < 100")], &Ad::default());
    let case = case.with(|case| case.schedd.site.survey.read_by_slots = reads_time).swept();
    assert_eq!(case.show(["EstimatedWallTimeMins"]), ["135"]);
}

#[test]
fn disk_never_goes_below_the_input_and_is_rescued_like_memory() {
    assert_eq!(with_disk("DiskUsage = 310000").swept().text(["RequestDisk"]), ["2048000"]);
    assert_eq!(with_disk("RequestDisk = DiskUsage").swept().text(["RequestDisk"]), ["DiskUsage"]);
    let asks_for_more = with_disk("").with(|case| case.update.requested.disk_mb = Some(1000)).swept();
    assert_eq!(asks_for_more.show(["RequestDisk", "RequestMemory"]), ["2048000", "3950"]);

    let first_try = |more| with_disk(more).swept();
    assert_eq!(
        [first_try("").show(["RequestDisk"]), first_try("TransferInputSizeMB = 250").show(["RequestDisk"])],
        [["204800"], ["307200"]]
    );
    let rescued = first_try("").held((21, 104, "")).swept();
    assert_eq!(
        rescued.text(["JobStatus", "RequestDisk", "RequestMemory", "JobSizerRescuedDisk"]),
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
        case.apply().time_limits = names.iter().map(|name| name.to_lowercase()).collect();
        case.swept()
    };
    assert_eq!(chosen(&[]).show(names), ["86400", "tomorrow", "86400"]);
    assert_eq!(chosen(&names).show(names), ["18000", "workday", "18000"]);
    assert!(chosen(&names).withdrawn().is_as_submitted());

    let after_its_limit = |names| chosen(names).held((47, 0, "")).swept().show(["JobStatus", "JobSizerRescuedTime"]);
    assert_eq!([after_its_limit(&names[2..]), after_its_limit(&names[..1])], [["1", "300"], ["5", "undefined"]]);
}
