//! A request as lines for an HTCondor submit file. It has no comments at the end of a line, so each remark stands
//! above its value.

use super::remarks::explained_value;
use crate::model::resource::Resource;
use crate::plan::history::Attempts;
use crate::plan::recommendation::{Basis, Recommendation};
use crate::records::sources::time_requests::{FLAVOURS, TimeRequest, TimeUnit};

pub fn submit_lines(request: &Recommendation, time: &TimeRequest) -> Vec<String> {
    let mut lines = Vec::new();
    let value = |resource, lines: &mut Vec<String>| explained_value(request, resource, Attempts::All, "#", lines);
    if let Some(cores) = value(Resource::Cores, &mut lines) {
        if request.changes(Resource::Cores) {
            lines.push("# The program must start as many threads. Time and memory are for these cores.".into());
        }
        lines.push(format!("request_cpus = {cores}"));
    }
    match &request.shared_memory_attempts_mb()[..] {
        [first_mb, later_mb @ ..] if !later_mb.is_empty() => lines.extend(retry_lines(request, *first_mb, later_mb)),
        _ => {
            let single_mb = value(Resource::Memory, &mut lines);
            lines.extend(single_mb.map(|mb| format!("request_memory = {mb}")));
        }
    }
    if let Some(mb) = value(Resource::Disk, &mut lines) {
        // Without a unit, this would be KiB.
        lines.push(format!("request_disk = {mb}M"));
    }
    if let Some(minutes) = value(Resource::WallTime, &mut lines) {
        let is_advised = request.amounts[Resource::WallTime].is_some_and(|amount| amount.basis == Basis::Advised);
        if request.time_kills && is_advised && request.changes(Resource::WallTime) {
            lines.push("# A job that passes this is stopped, so it stands above the longest one seen.".into());
        }
        lines.push(time_line(minutes, time));
    }
    lines
}

/// An older `condor_submit` would take the first amount, and pass over the line that makes it safe.
fn retry_lines(request: &Recommendation, first_mb: u32, later_mb: &[u32]) -> Vec<String> {
    let later_mb: Vec<String> = later_mb.iter().map(u32::to_string).collect();
    let mut lines = vec![
        "# retry_request_memory exists from HTCondor 25.2.1, and not in the long-term releases 24.0 and 25.0.".into(),
    ];
    let single_mb = explained_value(request, Resource::Memory, Attempts::All, "#", &mut lines);
    lines.extend(single_mb.map(|mb| format!("# Without it, ask for {mb} MB from the start.")));
    lines.extend([
        "if version >= 25.2.1".into(),
        format!("request_memory = {first_mb}"),
        format!("retry_request_memory = {}", later_mb.join(", ")),
    ]);
    lines.extend(single_mb.into_iter().flat_map(|mb| ["else".into(), format!("request_memory = {mb}")]));
    lines.push("endif".into());
    lines
}

fn time_line(minutes: u32, time: &TimeRequest) -> String {
    let value = match time.unit {
        TimeUnit::Seconds => (u64::from(minutes) * 60).to_string(),
        TimeUnit::Minutes => minutes.to_string(),
        TimeUnit::Hours => minutes.div_ceil(60).to_string(),
        TimeUnit::Flavour => match FLAVOURS.iter().find(|(_, allowed_minutes)| *allowed_minutes >= minutes) {
            Some((flavour, _)) => format!("\"{flavour}\""),
            None => return format!("+MaxRuntime = {}", u64::from(minutes) * 60),
        },
    };
    match time.attribute.as_str() {
        "AllowedExecuteDuration" => format!("allowed_execute_duration = {value}"),
        "AllowedJobDuration" => format!("allowed_job_duration = {value}"),
        attribute => format!("+{attribute} = {value}"),
    }
}
