//! What a dry run, and the note on a job, give as the evidence for an edit.

use super::*;
use crate::apply::report::lasting_lines;
use crate::model::segment::Segment;

#[test]
fn each_request_of_a_task_cites_its_own_jobs() {
    let mut case = Case::new(PLAIN, "");
    let update = &mut case.update;
    update.reasons.memory = "300 small jobs".into();
    update.reasons.wall_time = "300 small jobs".into();
    // The time is the same for both requests, and its evidence still is not.
    let mut sizes = update.sizes.clone();
    sizes.memory = Some(Space { request_mb: Some(12_000), ladder_mb: vec![12_000, 32_000], ..Space::default() });
    let requested = Requested { memory_mb: Some(32_000), ..update.requested };
    update.segments = vec![Segment { requested, input_size: None, jobs: 77, sizes }];
    let large = [QUEUED, PLAIN, "ProcId = 1\nRequestMemory = 32000"].join("\n");
    case.schedd.set_lines(JobId { cluster: 12, process: 1 }, &large);

    let mut advice = KnownAdvice::complete_and_empty();
    advice.insert(case.update.clone());
    let findings = case.schedd.list(Listing::Whole, &advice, case.schedd.clock.now_s()).unwrap();
    let lines = lasting_lines(&findings, true, true);
    let of = |request: &str| &lines.iter().find(|line| line.text.contains(request)).unwrap().text;
    let (small, large) = (of("RequestMemory: 8000"), of("RequestMemory: 32000"));
    assert!(small.contains("300 small jobs") && !small.contains("77"), "{small}");
    assert!(large.contains("77") && !large.contains("small"), "{large}");

    // The task's percentiles are of both requests, so no note may give them as the reason.
    case.schedd.jobs.retain(|job, _| job.process == 0);
    let case = case.swept();
    assert!(case.text(["JobSizerNote"])[0].contains("with a like request"), "{:?}", case.text(["JobSizerNote"]));
}
