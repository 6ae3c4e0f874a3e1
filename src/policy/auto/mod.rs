//! The default policy. `docs/method.md` explains it.

mod class;
mod cores;
mod input;
mod kin;
mod ladder;
mod scaling;
mod settling;
mod shift;
mod slope;
mod space;
mod survival;
mod wall;

use self::class::SizedClass;
use self::settling::Clocks;
use super::evidence::{self, Evidence, StuckTest};
use super::requests::Classes;
use super::{Advice, Subject, Trail};
use crate::model::kin::Relation;
use crate::model::resource::{PerResource, Resource};
use crate::model::words::counted;

/// What is worked out once for a task, whatever its jobs asked for.
struct Findings<'a> {
    subject: &'a Subject<'a>,
    classes: &'a Classes,
    evidence: PerResource<Vec<Evidence<'a>>>,
    clocks: Clocks,
}

pub(super) fn advise(subject: &Subject, classes: &Classes, trail: &mut Trail) -> Advice {
    let jobs = subject.jobs;
    let stuck = StuckTest::of(jobs);
    let clocks = Clocks::of(subject);
    if subject.kin.is_some_and(|kin| kin.relation == Relation::Far) {
        return kin::advise_far(subject, evidence::gather(jobs, Resource::Memory, &stuck), &clocks, trail);
    }
    let evidence = PerResource::from_fn(|resource| match resource {
        // Cores kill no job, so they are sized from the successes that show a wall time.
        Resource::Cores => Vec::new(),
        _ => evidence::gather(jobs, resource, &stuck),
    });
    let findings = Findings { subject, classes, evidence, clocks };

    let (first, others) = classes.requests().split_first().expect("there is always a class");
    let mut advice = SizedClass::of(&findings, first, trail).into_advice();
    for class in others {
        advice.segments.extend(SizedClass::of(&findings, class, &mut Trail::default()).into_segments());
    }
    let num_stuck = jobs.finished.iter().filter(|job| stuck.is_stuck(job)).count();
    if num_stuck > 0 {
        let warning =
            format!("left out: {}, which ran long on far less CPU than the successes", counted(num_stuck, "stuck job"));
        advice.parts.wall_time.reason.extend(["; ", &warning]);
        advice.warnings.insert(0, warning);
    }
    if let Some(family) = subject.kin {
        kin::withhold_where_members_disagree(&mut advice, family, &findings.evidence);
    }
    // Settling alone gives a task with fewer jobs than this no advice.
    if jobs.finished.len() >= subject.config.needs(subject.config.min_wall_jobs.min(subject.config.min_request_jobs)) {
        advice.awaited = findings.clocks.awaited;
    }
    advice
}
