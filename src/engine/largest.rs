//! Finds the most that a task's successes needed: in all, and for each kind of job that its update has values for.

use crate::model::largest::{Largest, Needs, Subset};
use crate::model::resource::Resource;
use crate::model::rounding::ceil_u32;
use crate::model::sample::{Mark, Outcome, Sample};
use crate::model::segment::InputRange;
use crate::model::sizes::Requested;
use crate::model::update::Update;
use crate::window::Jobs;

pub fn of(jobs: &Jobs, update: &Update) -> Largest {
    let (mut largest, mut groups) = (Largest::default(), groups_of(update));
    for job in jobs.finished.iter().chain(&jobs.reserve).chain(&jobs.record_holders).chain(&jobs.superseded) {
        largest.killed_at_mb = largest.killed_at_mb.max(killed_at_mb(job));
        let (requested, needed) = (Requested::of(job), Needs::of(job));
        if job.has(Mark::Retry) && !update.requested.covers(&requested) {
            largest.retries.get_or_insert_default().add(&requested, needed.unwrap_or_default());
        } else if let Some(needed) = needed {
            largest.successes.add(&requested, needed);
            groups.iter_mut().for_each(|group| group.offer(&requested, job.input_size.get(), needed));
        }
    }
    // The most of a wider subset stands in for any that is left out.
    for subset in groups.into_iter().flat_map(Group::into_subsets) {
        let typical_size = subset.input_size.map(|range| range.typical_size());
        if subset.needed != largest.needed_by(subset.requested.as_ref(), typical_size) {
            largest.subsets.push(subset);
        }
    }
    largest
}

fn killed_at_mb(job: &Sample) -> Option<u32> {
    if job.outcome != Outcome::MemoryKilled {
        return None;
    }
    [job.granted(Resource::Memory), job.enforced(Resource::Memory)].into_iter().flatten().map(ceil_u32).max()
}

/// The subsets of one request.
struct Group {
    requested: Option<Requested>,
    of_any_input: Needs,
    by_input: Vec<(InputRange, Needs)>,
}

/// First one for any request, which has the ranges of the usual one.
fn groups_of(update: &Update) -> Vec<Group> {
    let mut requests = vec![None, Some(update.requested)];
    for segment in &update.segments {
        if !requests.contains(&Some(segment.requested)) {
            requests.push(Some(segment.requested));
        }
    }
    let group = |requested: Option<Requested>| {
        let own = update.segments.iter().filter(|segment| segment.requested == requested.unwrap_or(update.requested));
        let by_input = own.filter_map(|segment| Some((segment.input_size?, Needs::default()))).collect();
        Group { requested, of_any_input: Needs::default(), by_input }
    };
    requests.into_iter().map(group).collect()
}

impl Group {
    #[inline]
    fn offer(&mut self, requested: &Requested, input_size: Option<f64>, needed: Needs) {
        if self.requested.is_some_and(|most| !most.covers(requested)) {
            return;
        }
        self.of_any_input = self.of_any_input.and(needed);
        let of_its_range = input_size.and_then(|size| self.by_input.iter_mut().find(|(range, _)| range.contains(size)));
        if let Some((_, most)) = of_its_range {
            *most = most.and(needed);
        }
    }

    fn into_subsets(self) -> impl Iterator<Item = Subset> {
        let by_input = self.by_input.into_iter().map(|(range, needed)| (Some(range), needed));
        let subset = move |(input_size, needed)| Subset { requested: self.requested, input_size, needed };
        std::iter::once((None, self.of_any_input)).chain(by_input).map(subset)
    }
}
