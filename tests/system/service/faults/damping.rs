//! The documented damping, written apart from the program's own.

use serde_json::Value;

/// Whether `published` may stand for `advised`: it is as safe, and not needlessly so.
pub fn is_within(published: &Value, advised: &Value) -> bool {
    let (published, advised) = (with_segments(published), with_segments(advised));
    published.len() == advised.len() && published.iter().zip(advised).all(|(old, new)| are_sizes_within(old, new))
}

pub fn has_advice(update: &Value) -> bool {
    let has_part = |sizes: &&Value| ["wall_time", "cores", "memory", "disk"].iter().any(|part| sizes[part].is_object());
    with_segments(update).iter().any(has_part)
}

fn with_segments(update: &Value) -> Vec<&Value> {
    std::iter::once(update).chain(update["segments"].as_array().into_iter().flatten()).collect()
}

fn are_sizes_within(published: &Value, advised: &Value) -> bool {
    let holds = |pick: &dyn Fn(&Value) -> Option<u64>, is_close: &dyn Fn(u64, u64) -> bool| {
        let (published, advised) = (pick(published), pick(advised));
        published.zip(advised).map_or(published == advised, |(published, advised)| is_close(published, advised))
    };
    let at = |pointer: &'static str| move |update: &Value| update.pointer(pointer)?.as_u64();
    let last_rung = |update: &Value| update["memory"]["ladder_mb"].as_array()?.last()?.as_u64();
    let above = |old: u64, new: u64, step: u64| old >= new && old - new <= step.max(old / 10);
    let wall_step = |minutes: u64| if minutes <= 10 { 1 } else { 5 };
    let memory = |old, new| above(old, new, 50);

    published["requested"] == advised["requested"]
        && published["input_size"] == advised["input_size"]
        && holds(&at("/wall_time/estimated_minutes"), &|old, new| above(old, new, wall_step(old)))
        && holds(&at("/cores/min"), &|old, new| above(old, new, 1))
        && holds(&at("/cores/max"), &|old, new| old <= new && new - old <= (old / 10).max(1))
        && ["/memory/request_mb", "/memory/per_core_mb", "/memory/ladder_mb/0", "/disk/request_mb"]
            .iter()
            .all(|path| holds(&at(path), &memory))
        && holds(&last_rung, &memory)
}
