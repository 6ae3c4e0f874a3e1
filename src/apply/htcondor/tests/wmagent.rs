//! WMAgent's jobs, whose requests are expressions over a range of cores.

use super::*;

#[test]
fn wmagents_inputs_are_safe_over_the_whole_core_range() {
    let case = Case::new(WMAGENT, "").swept();
    // With a serial fraction of 0.08, 6 cores cost (1 + 5 * 0.08) / (1 + 3 * 0.08) of 4 * 135 core-minutes.
    let core_minutes = "min({610 * (1 + (NumJobStarts ?: 0)), 4800})";
    let names = ["EstimatedSingleCoreMins", "MinCores", "MaxCores", "OriginalMemory", "ExtraMemory"];
    assert_eq!(case.text(names), [core_minutes, "2", "6", "4300", "500"]);
    let requests = ["MaxWallTimeMins", "RequestMemory", "RequestCpus"];
    assert_eq!(case.text(requests), Case::new(WMAGENT, "").text(requests));
}

#[test]
fn a_range_that_would_make_a_wmagent_job_unmatchable_is_not_applied() {
    let poor_scaling = |case: &mut Case| {
        case.update.sizes.wall_time.as_mut().unwrap().estimated_minutes = 1000;
        case.update.sizes.cores = Some(Cores { min: 4, max: 15, serial_fraction: None });
    };
    let case = Case::new(WMAGENT, "").with(poor_scaling).swept();
    assert_eq!(case.outcome(), ("1000 min, 4300 MB", &[Note::OutOfBounds][..]));
}

#[test]
fn a_rule_of_thumb_takes_no_memory_from_a_wmagent_job_on_fewer_cores() {
    let guessed = || Case::new(WMAGENT, "").with(|case| case.memory().per_core_measured = false);
    assert_eq!(guessed().swept().text(["OriginalMemory", "ExtraMemory"]), ["4300", "(RequestCpus > 4 ? 500 : 0)"]);
    // The job's own slope takes 1,000 MB away on 2 cores.
    let own_range = guessed().with(|case| case.apply().cores = false).swept();
    assert_eq!(own_range.text(["OriginalMemory", "ExtraMemory"]), ["5300", "500"]);
}

#[test]
fn wmagent_is_resized_only_by_consent_and_a_raise_is_reported_in_place_of_being_made() {
    let fixed = || Case::new(WMAGENT, "WMCore_ResizeJob = false\nOriginalMemory = 3000");
    let case = fixed().swept();
    assert_eq!(case.outcome(), ("135 min", &[Note::NeedsResubmission][..]));
    let case = fixed().with(|case| case.apply().resize_wmagent = true).swept();
    assert_eq!(case.text(["WMCore_ResizeJob", "MaxCores", "OriginalMemory"]), ["true", "6", "3000"]);
}
