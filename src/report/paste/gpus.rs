//! The lines for a job's GPUs.

use super::Dialect;
use crate::model::resource::Resource;
use crate::plan::recommendation::Recommendation;
use crate::report::gpus::FEWER_CAVEAT;

/// Empty for a job without GPUs, and for a system whose records give none.
pub fn lines(dialect: Dialect, request: &Recommendation) -> Vec<String> {
    let Some(count) = request.value(Resource::Gpus) else { return Vec::new() };
    let mut lines: Vec<String> = request.gpus.count.map(|_| format!("# {FEWER_CAVEAT}")).into_iter().collect();
    match dialect {
        Dialect::SubmitFile => {
            lines.push(format!("request_gpus = {count}"));
            if let Some(mb) = request.gpus.min_memory_mb.or(request.submitted.gpu_memory_mb) {
                lines.push("# From HTCondor 23.5. A require_gpus that reads GlobalMemoryMb overrides it.".into());
                lines.push(format!("gpus_minimum_memory = {mb}M"));
            }
        }
        Dialect::Sbatch => {
            if request.changes(Resource::Gpus) {
                lines.push(
                    "# In place of any --gres=gpu or --gpus-per-*. To keep a type, write TYPE: before it.".into(),
                );
                lines.push(format!("#SBATCH --gpus={count}"));
            }
            let card = |mb| format!("# A GPU needs at least {mb} MB. Slurm chooses cards only by type or constraint.");
            lines.extend(request.gpus.min_memory_mb.map(card));
        }
        _ => lines.clear(),
    }
    lines
}
