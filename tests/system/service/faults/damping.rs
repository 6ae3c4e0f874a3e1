//! The documented damping, written apart from the program's own.

use serde_json::Value;

/// Whether `published` may stand for `advised`: it is as safe, and not needlessly so.
pub fn is_within(published: &Value, advised: &Value) -> bool {
    let (old, new) = (segments(published), segments(advised));
    let are_all_met =
        |some: &[Value], others: &[Value]| some.iter().all(|one| others.iter().any(|other| share_jobs(one, other)));
    let holds_for_its_jobs = |old: &Value| new.iter().all(|new| !share_jobs(old, new) || are_sizes_within(old, new));
    are_sizes_within(published, advised)
        && are_all_met(old, new)
        && are_all_met(new, old)
        && old.iter().all(holds_for_its_jobs)
}

/// The edge between two ranges of input may move, as long as each job's values stay within the damping.
fn share_jobs(one: &Value, other: &Value) -> bool {
    let range = |segment: &Value| {
        let range = &segment["input_size"];
        let end = |name: &str, open: f64| range[name].as_f64().unwrap_or(open);
        range.is_object().then(|| (end("above", 0.0), end("up_to", f64::INFINITY)))
    };
    one["requested"] == other["requested"]
        && match (range(one), range(other)) {
            (Some((above, up_to)), Some((other_above, other_up_to))) => above < other_up_to && other_above < up_to,
            (one, other) => one == other,
        }
}

fn segments(update: &Value) -> &[Value] {
    update["segments"].as_array().map_or(&[], Vec::as_slice)
}

pub fn has_advice(update: &Value) -> bool {
    let has_part = |sizes: &&Value| ["wall_time", "cores", "memory", "disk"].iter().any(|part| sizes[part].is_object());
    with_segments(update).iter().any(has_part)
}

fn with_segments(update: &Value) -> Vec<&Value> {
    std::iter::once(update).chain(segments(update)).collect()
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
        && holds(&at("/wall_time/estimated_minutes"), &|old, new| above(old, new, wall_step(old)))
        && holds(&at("/cores/min"), &|old, new| above(old, new, 1))
        && holds(&at("/cores/max"), &|old, new| old <= new && new - old <= (old / 10).max(1))
        && ["/memory/request_mb", "/memory/per_core_mb", "/memory/ladder_mb/0", "/disk/request_mb"]
            .iter()
            .all(|path| holds(&at(path), &memory))
        && holds(&last_rung, &memory)
}
