//! The default policy. `docs/method.md` explains it.

mod beyond;
mod class;
mod contest;
mod cores;
mod curve;
mod far_kin;
mod first_jobs;
mod kin;
mod ladder;
mod margin;
mod ranges;
mod scaling;
mod settling;
mod shift;
mod slope;
mod space;
mod survival;
mod wall;

use self::class::SizedClass;
use self::settling::Clocks;
use super::evidence::{Evidence, StuckTest};
use super::requests::Classes;
use super::{Advice, Subject, Trail};
use crate::model::kin::{KinFamily, Relation};
use crate::model::resource::{PerResource, Resource};
use crate::model::words::counted;

/// What is worked out once for a task, whatever its jobs asked for.
struct TaskEvidence<'a> {
    subject: &'a Subject<'a>,
    classes: &'a Classes,
    evidence: &'a PerResource<Vec<Evidence<'a>>>,
    clocks: Clocks,
}

pub(super) fn advise(
    subject: &Subject,
    classes: &Classes,
    evidence: &PerResource<Vec<Evidence>>,
    stuck: &StuckTest,
    trail: &mut Trail,
) -> Advice {
    let (jobs, family) = (subject.jobs, KinFamily::of(subject.key.as_str()));
    let clocks = Clocks::of(subject);
    if family.is_some_and(|family| family.relation == Relation::Far) {
        return far_kin::advise(subject, &evidence[Resource::Memory], &clocks, trail);
    }
    let whole_task = TaskEvidence { subject, classes, evidence, clocks };

    let (first, others) = classes.requests().split_first().expect("there is always a class");
    let mut advice = SizedClass::of(&whole_task, first, trail).into_advice();
    for class in others {
        advice.segments.extend(SizedClass::of(&whole_task, class, &mut Trail::default()).into_segments());
    }
    let num_stuck = jobs.finished.iter().filter(|job| stuck.is_stuck(job)).count();
    if num_stuck > 0 {
        let warning =
            format!("left out: {}, which ran long on far less CPU than the successes", counted(num_stuck, "stuck job"));
        advice.parts.wall_time.reason.extend(["; ", &warning]);
        advice.warnings.insert(0, warning);
    }
    if let Some(family) = family {
        kin::withhold_where_members_disagree(&mut advice, family, evidence);
    }
    // Settling alone gives a task with fewer jobs than this no advice.
    if jobs.finished.len() >= subject.config.needs(subject.config.min_wall_jobs.min(subject.config.min_request_jobs)) {
        advice.awaited = whole_task.clocks.awaited;
    }
    advice
}
