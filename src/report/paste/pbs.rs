//! A request as lines for a batch script of PBS Pro or Torque.

use super::remarks::explained_value;
use crate::model::resource::Resource;
use crate::plan::history::Attempts;
use crate::plan::recommendation::Recommendation;

/// Only the time has one form everywhere. PBS Pro refuses `-l mem` beside `-l select`, and Torque has four kinds of
/// memory, so the rest is for the script's owner to edit.
pub fn pbs_lines(request: &Recommendation) -> Vec<String> {
    let mut lines = Vec::new();
    let value = |resource, lines: &mut Vec<String>| explained_value(request, resource, Attempts::All, "#", lines);
    if let Some(cores) = value(Resource::Cores, &mut lines).filter(|_| request.changes(Resource::Cores)) {
        lines
            .push(format!("# If the job is one process with threads, and not ranks, set its ncpus or ppn to {cores}."));
    }
    if let Some(mb) = value(Resource::Memory, &mut lines).filter(|mb| Some(*mb) != request.submitted.memory_mb) {
        lines.push(format!(
            "# Where the script asks for memory, in -l select or by itself, make it {mb}mb for the whole job."
        ));
    }
    if let Some(minutes) = value(Resource::WallTime, &mut lines) {
        lines.push(format!("#PBS -l walltime={:02}:{:02}:00", minutes / 60, minutes % 60));
    }
    lines
}
