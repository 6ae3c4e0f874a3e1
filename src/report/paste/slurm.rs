//! A request as lines for a Slurm batch script.

use super::doubling_remarks;
use crate::model::request::Request;
use crate::model::resource::Resource;

/// Slurm kills a job at both limits and does not try it again, so these are the values for one attempt.
pub fn sbatch_lines(request: &Request) -> Vec<String> {
    let mut lines = doubling_remarks(request, "#");
    // How the cores were divided among tasks is not known, so they are left alone unless they change.
    if let Some(cores) = request.value(Resource::Cores).filter(|_| request.changes(Resource::Cores)) {
        lines
            .push("# The cores of the whole job: divide them by --ntasks. Time and memory are for these cores.".into());
        lines.push(format!("#SBATCH --cpus-per-task={cores}"));
    }
    if let Some(mb) = request.value(Resource::Memory) {
        lines.push("# For each node, in place of any --mem-per-cpu.".into());
        lines.push(format!("#SBATCH --mem={mb}M"));
    }
    if let Some(minutes) = request.wall_limit_minutes {
        lines.push(format!("#SBATCH --time={}-{:02}:{:02}:00", minutes / 1440, minutes / 60 % 24, minutes % 60));
    }
    lines
}
