//! An edited job can run where it could before, and takes no slot that is far too large for it.

use super::*;
use crate::classad::Context;

const GATED: &str = "Start = TARGET.Gate =!= true";
const FOR_LARGE_JOBS: &str = "Start = TARGET.Gate =!= true && TARGET.RequestMemory >= 8000\nHiMem = true";

fn among(slots: &[&str], more: &str) -> Case {
    Case::new(PLAIN, more).with(|case| case.schedd.site.survey.slots = slots.iter().map(|more| slot(more)).collect())
}

#[test]
fn a_job_is_not_lowered_below_what_most_of_its_slots_take_even_while_it_matches_none() {
    for gate in ["Gate = false", "Gate = true"] {
        let needs_it = among(&[GATED, FOR_LARGE_JOBS], &format!("{gate}\nRequirements = TARGET.HiMem")).swept();
        assert_eq!(needs_it.outcome(), ("135 min", &[Note::WouldLoseSlots][..]), "{gate}");
        assert_eq!(among(&[GATED, FOR_LARGE_JOBS], gate).swept().show(["RequestMemory"]), ["3950"]);
        assert_eq!(among(&[GATED, FOR_LARGE_JOBS, FOR_LARGE_JOBS], gate).swept().show(["RequestMemory"]), ["8000"]);
    }
    let takes_some = among(&["Start = TARGET.RequestMemory >= 4096"], "").swept();
    assert_eq!(takes_some.advice(), "135 min, ladder 4250 8000 MB");
    let unreadable = among(&["Start = userMap(\"Least\", Owner) <= TARGET.RequestMemory"], "").swept();
    assert_eq!(unreadable.show(["RequestMemory"]), ["8000"]);
    let for_long_jobs = among(&["Start = TARGET.MaxWallTimeMins > 600"], "").swept();
    assert_eq!(for_long_jobs.show(["MaxWallTimeMins", "RequestMemory"]), ["1200", "3950"]);
}

#[test]
fn nothing_is_raised_past_the_slots_that_take_the_job_or_where_none_is_known() {
    let raised = |case: &mut Case| {
        (case.memory().request_mb, case.memory().ladder_mb) = (Some(90_000), vec![7000, 90_000]);
    };
    let single = |case: &mut Case| case.memory().ladder_mb.clear();
    let gpu_node = "TotalSlotMemory = 16384\nTotalSlotGPUs = 2";
    let cases = [
        (among(&[""], "").with(raised).with(single), "135 min, 64000 MB", Note::LargerThanAnySlot),
        (among(&[""], "").with(raised), "135 min, ladder 7000 64000 MB", Note::LargerThanAnySlot),
        (among(&[], "").with(raised).with(single), "135 min", Note::NoSlotKnown),
        (among(&[], "").with(raised), "135 min", Note::NoSlotKnown),
        (
            among(&["", gpu_node], "Requirements = TARGET.GPUs >= 1").with(raised).with(single),
            "135 min, 16384 MB",
            Note::LargerThanAnySlot,
        ),
        (
            among(&[], "").with(raised).with(|case| case.apply().largest_slot_memory_mb = 16_384),
            "135 min, ladder 7000 16384 MB",
            Note::LargerThanAnySlot,
        ),
    ];
    for (case, advice, note) in cases {
        assert_eq!(case.swept().outcome(), (advice, &[note][..]));
    }
}

#[test]
fn a_job_that_avoids_the_machines_it_has_run_on_is_lowered_only_if_one_is_left() {
    let machines = ["Machine = \"a\"", "Machine = \"b\"", "Machine = \"c\""];
    let avoids = "Requirements = TARGET.Machine =!= MachineAttrMachine1 && TARGET.Machine =!= MachineAttrMachine2";
    assert_eq!(among(&machines, avoids).swept().show(["RequestMemory"]), ["3950"]);
    assert_eq!(among(&machines[..2], avoids).swept().outcome(), ("135 min", &[Note::NotRestartable][..]));
    let first_starts_only = among(&["Start = TARGET.NumJobStarts == 0"], "").swept();
    assert_eq!(first_starts_only.outcome(), ("135 min", &[Note::NotRestartable][..]));
}

#[test]
fn static_slots_are_worth_an_edit_only_if_it_opens_smaller_ones() {
    let (large, small) = ("PartitionableSlot = false", "PartitionableSlot = false\nTotalSlotMemory = 4000");
    assert_eq!(among(&[large], "").swept().outcome(), ("135 min", &[Note::StaticSlots][..]));
    assert_eq!(among(&[large, small], "").swept().show(["RequestMemory"]), ["3950"]);
}

#[test]
fn a_job_on_trial_takes_no_claim_that_is_far_larger_than_it_needs() {
    let takes = |case: &Case, slot: &str| {
        let context = Context { my: case.ad(), target: Some(&parse(slot)), now_s: None };
        case.ad().expression("Requirements").unwrap().is_true(&context).unwrap()
    };
    let slots = ["Memory = 3968\nDynamicSlot = true", "Memory = 8064\nDynamicSlot = true", "Memory = 64000"];
    let case = among(&[""], "Requirements = TARGET.Memory >= RequestMemory").swept();
    assert_eq!(slots.map(|slot| takes(&case, slot)), [true, false, true]);
    let case = case.evicted();
    assert_eq!(slots.map(|slot| takes(&case, slot)), [false, true, true]);
}
