//! Advice for an input that is larger than any seen. It is a guess, so it is given only where a wrong one kills no job.

use super::ranges::Growth;
use crate::model::resource::Resource;
use crate::model::rounding::{round_up, space_step_mb, wall_step_minutes};
use crate::model::sample::Mark;
use crate::model::segment::Segment;
use crate::model::sizes::{Space, WallTime};
use crate::policy::{Abstention, Task};

/// A job that overruns is not retried with more time, so time is guessed only up to this many times the largest size.
const MAX_SIZE_RATIO_FOR_TIME: f64 = 4.0;

/// Gives each of `segments` the advice of the `largest` range seen, grown for its size. The open range gets none.
pub fn extend(task: &Task, growth: &Growth, largest: &Segment, segments: &mut [Segment]) {
    let end_of = |segment: &Segment| segment.input_size.and_then(|range| range.up_to);
    let resource = growth.resource;
    for segment in segments {
        segment.sizes.withhold(resource, Abstention::BeyondInputsSeen);
        let Some((seen_size, size)) = end_of(largest).zip(end_of(segment)) else { continue };
        let factor = growth.at(size) / growth.at(seen_size);
        match segment.sizes.space_mut(resource) {
            Some(space) => *space = largest.sizes.space(resource).and_then(|seen| ladder(task, resource, seen, factor)),
            None => {
                let wall = largest.sizes.wall_time.and_then(|seen| wall_time(task, seen, factor, size / seen_size));
                if wall.is_some() {
                    (segment.sizes.wall_time, segment.sizes.withheld[resource]) = (wall, None);
                }
            }
        }
    }
}

/// The curve lifts no rung above the request. A raise that smaller inputs have earned stays.
fn ladder(task: &Task, resource: Resource, seen: &Space, factor: f64) -> Option<Space> {
    let requested_mb = task.requested.amount(resource)?;
    let grown = |mb: &u32| {
        let grown_mb = factor * f64::from(*mb);
        round_up(grown_mb, space_step_mb(grown_mb, task.config.memory_step_mb)).min(requested_mb).max(*mb)
    };
    let limit_mb = task.config.limit_mb(resource).unwrap_or(u32::MAX);
    let mut ladder_mb: Vec<u32> = seen.ladder_mb.iter().map(|mb| grown(mb).min(limit_mb)).collect();
    ladder_mb.dedup();
    let request_mb = seen.request_mb.filter(|mb| *mb > requested_mb);
    let is_of_use = request_mb.is_some() || (!task.is_kill_final && ladder_mb != [requested_mb]);
    is_of_use.then(|| Space { request_mb, padding_mb: request_mb.and(seen.padding_mb), ladder_mb, ..seen.clone() })
}

/// Time is taken to grow at least in proportion to the input.
fn wall_time(task: &Task, seen: WallTime, factor: f64, size_ratio: f64) -> Option<WallTime> {
    let is_limit = task.is_kill_final || task.jobs.finished.last().is_some_and(|job| job.has(Mark::WallIsLimit));
    if is_limit || size_ratio > MAX_SIZE_RATIO_FOR_TIME {
        return None;
    }
    let minutes = f64::from(seen.estimated_minutes) * factor.max(size_ratio);
    let minutes = round_up(minutes, wall_step_minutes(minutes));
    let most_minutes = task.config.max_tuned_minutes.min(task.config.max_wall_minutes);
    let is_lowering = task.requested.wall_minutes.is_some_and(|requested| minutes < requested);
    (is_lowering && minutes <= most_minutes).then(|| task.wall_time(minutes))
}
