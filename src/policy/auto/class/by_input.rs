//! The segments of one request: its needs for each range of input size.

use super::{Choice, ClassSizer};
use crate::model::resource::{PerResource, Resource};
use crate::model::segment::Segment;
use crate::model::sizes::Sizes;
use crate::policy::auto::ranges::{self, Growth, SeenRange};
use crate::policy::auto::{beyond, wall};
use crate::policy::evidence::Evidence;
use crate::policy::settings::PolicyConfig;
use crate::policy::{Abstention, Task, Trail};

const ESTIMATED: [Resource; 3] = [Resource::WallTime, Resource::Memory, Resource::Disk];
/// Memory and disk that follow the input are rounded up by at most one part in this many.
const STEPS_A_VALUE: f64 = 32.0;

impl<'a> ClassSizer<'a> {
    /// Empty unless a need follows the input. One that does not is as in `whole`.
    pub(super) fn by_input(
        &self,
        own: &PerResource<Vec<Evidence<'a>>>,
        choices: &PerResource<Choice<'a>>,
        whole: &Sizes,
        trail: &mut Trail,
    ) -> Vec<Segment> {
        let following = ESTIMATED.into_iter().filter(|resource| choices[*resource].follows_input);
        let fit = |resource| Growth::fit(choices[resource].of_whole_task.as_ref().unwrap_or(&own[resource]), resource);
        let growths: Vec<Growth> = following.filter_map(fit).collect();
        let seen = if growths.is_empty() { Vec::new() } else { ranges::seen(&growths) };
        let [_, .., largest] = seen[..] else { return Vec::new() };

        let ends = seen.iter().map(|range| range.end()).chain(largest.ends_beyond());
        let mut segments: Vec<Segment> = ranges::covering(&ends.collect::<Vec<_>>())
            .map(|range| Segment {
                requested: self.task.requested,
                input_size: Some(range),
                jobs: 0,
                sizes: whole.clone(),
            })
            .collect();
        let (of_seen, of_beyond) = segments.split_at_mut(seen.len());
        for growth in &growths {
            let (resource, is_of_whole_task) = (growth.resource, choices[growth.resource].of_whole_task.is_some());
            trail.note(
                resource,
                format_args!("the steps above are for an unknown input; {} ranges of it are sized alike", seen.len()),
            );
            if resource == Resource::WallTime {
                self.size_times(growth, is_of_whole_task, &seen, of_seen);
            } else {
                self.size_spaces(growth, is_of_whole_task, &seen, of_seen);
            }
            beyond::extend(&self.task, growth, &of_seen[seen.len() - 1], of_beyond);
        }
        for size in self.own_jobs().filter_map(|job| job.input_size.get()) {
            let is_below = |segment: &Segment| segment.input_size.is_some_and(|range| range.typical_size() < size);
            let index = segments.partition_point(is_below);
            segments[index].jobs += 1;
        }
        merge_equal_neighbours(&mut segments);
        segments
    }

    fn size_times(&self, growth: &Growth, is_of_whole_task: bool, ranges: &[SeenRange], segments: &mut [Segment]) {
        let errors = self.errors(&growth.relative_evidence());
        for (range, Segment { sizes, .. }) in ranges.iter().zip(segments) {
            let evidence = growth.evidence_for(*range, self.task.requested.wall_minutes);
            let part = wall::advise(&self.task, &evidence, errors, &self.whole_task.clocks, &mut Trail::default()).part;
            let value = part.value.and_then(|wall| {
                let is_allowed = !is_of_whole_task || self.is_lowering(Resource::WallTime, wall.estimated_minutes);
                if is_allowed { Ok(wall) } else { Err(Abstention::TooFewJobs) }
            });
            (sizes.wall_time, sizes.withheld[Resource::WallTime]) = (value.ok(), value.err());
        }
    }

    /// Jobs of other requests lend only a ladder, so where they count, the single request stays as it is for any input.
    fn size_spaces(&self, growth: &Growth, is_of_whole_task: bool, ranges: &[SeenRange], segments: &mut [Segment]) {
        let resource = growth.resource;
        for (range, Segment { sizes, .. }) in ranges.iter().zip(segments) {
            let config = self.with_coarse_step(growth.at(range.end()));
            let evidence = growth.evidence_for(*range, self.task.requested.amount(resource));
            let part = self.space(&Task { config: &config, ..self.task }, resource, &evidence, &mut Trail::default());
            let space = sizes.space_mut(resource).expect("memory and disk are spaces");
            if !is_of_whole_task {
                *space = part.value.clone().ok();
                sizes.withheld[resource] = part.value.err().or(part.why_no_request);
            } else if let (Some(space), Ok(pooled)) = (space, part.value) {
                space.ladder_mb = pooled.ladder_mb;
            }
        }
    }

    /// The configured step, doubled for as long as it stays small beside the value.
    fn with_coarse_step(&self, value_mb: f64) -> PolicyConfig {
        let mut config = self.task.config.clone();
        while f64::from(config.memory_step_mb) * 2.0 * STEPS_A_VALUE <= value_mb.min(u32::MAX.into()) {
            config.memory_step_mb *= 2;
        }
        config
    }
}

fn merge_equal_neighbours(segments: &mut Vec<Segment>) {
    segments.dedup_by(|upper, lower| {
        let is_same = upper.sizes == lower.sizes;
        if is_same && let Some((range, above)) = lower.input_size.as_mut().zip(upper.input_size) {
            (range.up_to, lower.jobs) = (above.up_to, lower.jobs + upper.jobs);
        }
        is_same
    });
}
