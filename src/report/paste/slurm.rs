//! A request as lines for a Slurm batch script.

use super::remarks::explained_value;
use crate::model::resource::Resource;
use crate::plan::history::Attempts;
use crate::plan::recommendation::Recommendation;

/// Slurm kills a job at both limits and does not try it again, so these are the values for one attempt.
pub fn sbatch_lines(request: &Recommendation) -> Vec<String> {
    let mut lines = Vec::new();
    let value = |resource, lines: &mut Vec<String>| explained_value(request, resource, Attempts::All, "#", lines);
    if let Some(cores) = value(Resource::Cores, &mut lines).filter(|_| request.changes(Resource::Cores)) {
        lines.extend(core_lines(cores, request.submitted.cores.map(u32::from)));
    }
    if let Some(mb) = value(Resource::Memory, &mut lines) {
        lines.push("# For each node, in place of any --mem-per-cpu.".into());
        lines.push(format!("#SBATCH --mem={mb}M"));
    }
    if let Some(minutes) = value(Resource::WallTime, &mut lines) {
        lines.push(format!("#SBATCH --time={}-{:02}:{:02}:00", minutes / 1440, minutes / 60 % 24, minutes % 60));
    }
    lines
}

/// Slurm's accounting shows the ranks that `srun` starts, and not those that `mpirun` starts on one node. With 16 of
/// them, `--cpus-per-task=14` would ask for 224 cores. Ranks spin while they wait, so cores that are mostly idle have
/// none on them, and nor has a single core.
fn core_lines(cores: u32, own_cores: Option<u32>) -> Vec<String> {
    if own_cores.is_some_and(|own_cores| own_cores == 1 || 2 * cores <= own_cores) {
        vec![
            "# For a script without --ntasks. The program must start as many threads; time and memory are for these."
                .into(),
            format!("#SBATCH --cpus-per-task={cores}"),
        ]
    } else {
        vec![format!("# If the job is one process with threads, and not ranks, {cores} cores would suit it.")]
    }
}
