//! Which sizes a job is given, and which jobs are left alone.

use super::*;
use crate::model::kin::kin_of;
use crate::model::segment::{InputRange, Segment};

#[test]
fn only_wall_time_is_edited_by_default() {
    let case = Case::new(WMAGENT, "Requirements = MaxWallTimeMins < 2000");
    let case = case.with(|case| *case.apply() = Default::default()).swept();
    assert_eq!(case.advice(), "135 min");
    assert_eq!(case.show(["OriginalMemory", "MaxCores"]), ["8000", "4"]);
}

#[test]
fn nothing_is_lowered_for_a_retry_or_a_job_that_asks_for_more() {
    for more in ["CRAB_Retry = 1", "RequestMemory = 8001", "MaxWallTimeMinsRun = 1300", "RequestCpus = 8"] {
        let case = Case::new(CRAB, more).swept();
        assert!(case.is_as_submitted() && case.notes == [Note::Raised], "{more}");
    }
}

#[test]
fn a_retry_is_still_raised_but_never_past_its_kill_limit() {
    let more = "CRAB_Retry = 1\nRequestMemory = 3000\nMaxWallTimeMins = 60\nMaxWallTimeMinsRun = 100";
    assert_eq!(Case::new(CRAB, more).swept().show(["MaxWallTimeMins", "RequestMemory"]), ["100", "4250"]);
}

#[test]
fn fewer_cores_get_more_time_and_lose_memory_only_by_a_measured_slope() {
    let on_two_cores = |is_measured| {
        Case::new(CRAB, "RequestCpus = 2").with(|case| case.memory().per_core_measured = is_measured).swept()
    };
    assert_eq!(on_two_cores(true).advice(), "270 min, 3250 MB");
    assert_eq!(on_two_cores(false).advice(), "270 min, 4250 MB");
}

#[test]
fn more_cores_get_more_memory_and_no_less_time() {
    let case = Case::new(CRAB, "RequestCpus = 6").with(|case| case.update.requested.cores = Some(6)).swept();
    assert_eq!(case.advice(), "135 min, 5250 MB");
}

#[test]
fn a_pin_without_records_is_taken_as_it_is() {
    let pin = |case: &mut Case| {
        case.update.requested = Requested::default();
        case.update.sizes.wall_time.as_mut().unwrap().at_cores = None;
        *case.memory() = Space { request_mb: Some(3000), ..Space::default() };
    };
    assert_eq!(Case::new(PLAIN, "RequestCpus = 2").with(pin).swept().advice(), "135 min, 3000 MB at first");
}

#[test]
fn time_that_a_policy_may_read_is_left_alone() {
    let policies = [
        "PeriodicRemove = time() - EnteredCurrentStatus > 60 * MY.maxwalltimemins",
        "MaxWallTimeMinsRun = MaxWallTimeMins",
        "AllowedExecuteDuration = EstimatedWallTimeMins * 60",
        "PeriodicHold = eval(\"MaxWallTimeMins\") < 1",
        "PeriodicHold = eval(strcat(\"Max\", Owner)) < 1",
    ];
    for policy in policies {
        let case = Case::new(CRAB, policy).swept();
        assert_eq!(case.outcome(), ("4250 MB", &[Note::ReadByPolicy][..]), "{policy}");
    }
}

#[test]
fn an_expression_whose_value_is_unknown_is_left_alone() {
    let case =
        Case::new(PLAIN, "RequestMemory = TARGET.Memory > 9000 ? 9000 : 8000\nMaxWallTimeMins = 60 * Hours").swept();
    assert!(case.is_as_submitted() && case.notes == [Note::Expression]);
}

#[test]
fn a_value_that_could_break_out_of_a_constraint_is_never_put_in_one() {
    let case = Case::new(CRAB, r#"EstimatedWallTimeMins = size("a\\") + 1"#).swept();
    assert!(case.is_as_submitted() && case.notes == [Note::Unportable]);
}

#[test]
fn advice_outside_the_bounds_is_not_applied() {
    for amount in [0, 200_000, u32::MAX] {
        for job in [PLAIN, CRAB, WMAGENT] {
            let spoil = |case: &mut Case| {
                case.update.sizes.wall_time.as_mut().unwrap().estimated_minutes = amount;
                case.update.sizes.cores.as_mut().unwrap().max = amount as u16;
                (case.memory().request_mb, case.memory().ladder_mb) = (Some(amount), vec![amount]);
            };
            let case = Case::new(job, "").with(spoil).swept();
            assert!(case.is_as_submitted() && case.notes == [Note::OutOfBounds], "{amount}: {job}");
        }
    }
}

#[test]
fn the_ladder_is_used_only_where_a_kill_is_retried() {
    let (single, ladder) = ("135 min, 4250 MB", "135 min, ladder 3950 4250 8000 MB");
    let first_rung = "135 min, 3950 MB at first";
    assert_eq!(Case::new(PLAIN, "").swept().advice(), ladder);
    assert_eq!(Case::new(PLAIN, "").with(|case| case.apply().install_retry = false).swept().advice(), first_rung);
    assert_eq!(
        Case::new(PLAIN, "").with(|case| case.schedd.site.schedd.can_install_retry = false).swept().advice(),
        first_rung
    );
    assert_eq!(
        Case::new(PLAIN, "").with(|case| case.memory().ladder_mb.clear()).swept().advice(),
        "135 min, 4250 MB at first"
    );
    assert_eq!(Case::new(PLAIN, "PeriodicRemove = MemoryUsage > RequestMemory").swept().advice(), single);
    assert_eq!(Case::new(PLAIN, "PeriodicRemove = NumJobStarts > 1").swept().advice(), "135 min");
    assert_eq!(Case::new(CRAB, "").swept().advice(), single);
    assert_eq!(Case::new(CRAB, "").with(|case| case.memory().request_mb = None).swept().advice(), "135 min");
}

#[test]
fn a_ladder_reaches_as_high_as_the_jobs_own_retry_did() {
    let forms = [
        "\"SET RequestMemory 16000\"",
        "\"EVALSET RequestMemory RetryRequestMemory[0]\"\nRetryRequestMemory = { 9000,16000 }",
        "\"EVALSET RequestMemory NextRequestMemory\"\nMaxRequestMemory = 16000",
    ];
    for form in forms {
        let case =
            Case::new(PLAIN, &format!("TransformOnEvict = \"RequestMemory\"\nTransformBody_RequestMemory = {form}"));
        let case = case.with(|case| case.apply().install_retry = false).swept();
        assert_eq!(case.advice(), "135 min, ladder 3950 4250 8000 16000 MB", "{form}");
    }
}

#[test]
fn a_family_gives_its_ladder_and_nothing_else() {
    let of_family = |job, name: &str| {
        let mut case = Case::new(job, "Release = \"v1\"");
        (case.schedd.config.records.family, case.update.system, case.update.task) =
            ("{Release}".into(), System::Family, name.into());
        case.swept()
    };
    assert_eq!(of_family(PLAIN, "htcondor/v1").advice(), "ladder 3950 4250 8000 MB");
    assert!(of_family(CRAB, "crab/v1").is_as_submitted());
}

#[test]
fn a_job_gets_the_segment_of_its_request_and_its_input_and_is_told_so() {
    let sized = |more: &str| {
        let mut case = Case::new(PLAIN, more);
        let segment = |memory_mb, input_size, request_mb| Segment {
            requested: Requested { memory_mb: Some(memory_mb), ..case.update.requested },
            input_size,
            jobs: 50,
            sizes: Sizes {
                memory: Some(Space { request_mb: Some(request_mb), ..Space::default() }),
                ..Sizes::default()
            },
        };
        let small = Some(InputRange { above: 0.0, up_to: Some(10.0) });
        case.update.segments = vec![segment(8000, small, 500), segment(16_000, None, 12_000)];
        case.swept()
    };
    let jobs =
        ["TransferInputSizeMB = 0", "TransferInputSizeMB = 11", "", "RequestMemory = 16000", "RequestMemory = 20000"];
    assert_eq!(
        jobs.map(|more| sized(more).show(["RequestMemory"])[0].to_owned()),
        ["500", "3950", "3950", "12000", "20000"]
    );
    assert!(sized(jobs[0]).show(["JobSizerNote"])[0].ends_with("with a like request and input needed."));
}

#[test]
fn a_new_run_borrows_from_its_near_kin_but_no_time_limit() {
    let mut case = Case::new(PLAIN, "Owner = \"ann/flow.dag+18/job\"\nMaxRuntime = 86400");
    let near_kin = kin_of(&"htcondor/ann/flow.dag+18/job".parse().unwrap()).remove(0);
    (case.update.system, case.update.task) = (System::Family, near_kin.task().into());
    case.apply().time_limits = vec!["MaxRuntime".into()];
    let case = case.swept();
    assert_eq!(case.advice(), "135 min, ladder 3950 4250 8000 MB");
    assert!(case.show(["JobSizerNote"])[0].contains("similar tasks"));
}

#[test]
fn a_plain_job_is_resized_only_by_consent_and_never_slowed_under_a_policy() {
    let advice =
        |more: &str| Case::new(PLAIN, &format!("JobSizerResizable = true\n{more}")).swept().advice().to_owned();
    assert_eq!(advice(""), "270 min, 4250 MB at first, 2 to 6 cores");
    assert_eq!(advice("AllowedExecuteDuration = 9000"), "135 min, 4250 MB at first, 4 to 6 cores");
    assert_eq!(advice("PeriodicRemove = MemoryUsage > RequestMemory"), "135 min, 4250 MB");
}

#[test]
fn a_job_with_a_shorter_limit_than_its_time_for_matching_is_lowered() {
    let case = Case::new(CRAB, "MaxWallTimeMins = 1250\nMaxWallTimeMinsRun = 1000");
    assert_eq!(case.with(|case| case.update.requested.wall_minutes = Some(1000)).swept().advice(), "135 min, 4250 MB");
}

#[test]
fn a_guessed_slope_raises_nothing() {
    let on_eight_cores = |is_measured| {
        let mut case = Case::new(PLAIN, "RequestCpus = 8\nRequestMemory = 1024");
        case.update.requested.memory_mb = Some(1024);
        *case.memory() = Space { request_mb: Some(50), ladder_mb: vec![50, 1024], ..case.memory().clone() };
        (case.memory().at_cores, case.memory().per_core_measured) = (Some(1), is_measured);
        case.swept().show(["RequestMemory"])
    };
    // 50 MB on one core, and 500 for each of seven more.
    assert_eq!([on_eight_cores(false), on_eight_cores(true)], [["1024"], ["3550"]]);
}

#[test]
fn a_request_that_is_an_expression_is_lowered_and_comes_back_no_lower_than_it_was() {
    let case = Case::new(PLAIN, "RequestMemory = isUndefined(MemoryUsage) ? 8000 : 2 * MemoryUsage").swept();
    assert_eq!(case.advice(), "135 min, ladder 3950 4250 8000 MB");
    let case = case.evicted().setting("MemoryUsage = 100");
    assert_eq!(case.show(["RequestMemory"]), ["8000"]);
    let case = case.withdrawn();
    assert_eq!(case.show(["RequestMemory"]), ["8000"]);
    assert_eq!(case.setting("MemoryUsage = 5000").show(["RequestMemory"]), ["10000"]);
}

#[test]
fn only_batch_jobs_of_known_kinds_are_edited() {
    for more in ["InteractiveJob = true", "JobUniverse = 9", "JobUniverse = 11"] {
        let case = Case::new(PLAIN, more).swept();
        assert!(case.is_as_submitted() && case.notes == [Note::UnknownKind], "{more}");
    }
}
