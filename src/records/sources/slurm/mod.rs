//! Slurm's jobs, with their steps folded in. Memory is for each node, as `--mem` is.

pub mod json;
pub mod table;

use super::converted::{ConvertedJob, UNREADABLE};
use super::ending::Ending;
use crate::records::reason::{Fault, Rejection};
use crate::records::syntax::units;

pub const EXPORT: &str = "sacct -a -D -P -S now-30days -o JobID,JobName,User,Account,Cluster,State,Start,End,Elapsed,\
                          TotalCPU,AllocCPUS,NNodes,NTasks,ReqMem,Timelimit,MaxRSS,TRESUsageInTot";

/// By default Slurm reads a job's memory this often, so a shorter job has only a reading from its start.
const SAMPLING_INTERVAL_S: f64 = 30.0;

/// One run of a job.
#[derive(Clone, Debug, Default)]
pub struct Job {
    pub id: String,
    pub name: Option<String>,
    pub comment: Option<String>,
    pub user: Option<String>,
    pub account: Option<String>,
    pub cluster: Option<String>,
    pub state: String,
    pub start_s: Option<f64>,
    pub end_s: Option<f64>,
    pub elapsed_s: Option<f64>,
    pub cpu_s: Option<f64>,
    pub limit_min: Option<f64>,
    pub requested: Resources,
    pub allocated: Resources,
    pub steps: Vec<Step>,
}

/// Slurm's "TRES", for the whole job.
#[derive(Clone, Copy, Debug, Default)]
pub struct Resources {
    pub cores: Option<f64>,
    pub nodes: Option<f64>,
    pub memory_mb: Option<f64>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Step {
    /// It was started with `srun`, so it may have many tasks, and others may run beside it.
    pub is_launched: bool,
    pub is_out_of_memory: bool,
    pub start_s: Option<f64>,
    pub end_s: Option<f64>,
    pub cpu_s: Option<f64>,
    pub cores: Option<f64>,
    pub nodes: Option<f64>,
    pub tasks: Option<f64>,
    /// The peak of its largest task.
    pub max_rss_mb: Option<f64>,
    /// The sum of its tasks' peaks.
    pub total_rss_mb: Option<f64>,
}

impl Resources {
    /// From `cpu=4,mem=8G,node=1`.
    fn parse(text: &str) -> Self {
        // A narrow column may have cut the last entry.
        let entries =
            || text.split(',').filter(|entry| !entry.ends_with('+')).filter_map(|entry| entry.split_once('='));
        let value = |name: &str| entries().find(|(found, _)| *found == name).map(|(_, value)| value);
        Self {
            cores: value("cpu").and_then(count),
            nodes: value("node").and_then(count),
            memory_mb: value("mem").and_then(units::size_mb),
        }
    }
}

/// Slurm writes 2,048 as `2K`.
fn count(text: &str) -> Option<f64> {
    text.strip_suffix('K').map_or_else(|| units::decimal(text), |thousands| Some(units::decimal(thousands)? * 1024.0))
}

fn positive(amount: Option<f64>) -> Option<f64> {
    amount.filter(|amount| *amount > 0.0)
}

impl Job {
    pub fn convert(&self) -> Result<ConvertedJob, Rejection> {
        let ending = self.ending()?;
        let wall_s = self.wall_s();
        let after_start_s = self.start_s.zip(wall_s).map(|(start_s, wall_s)| start_s + wall_s.max(0.0));
        let nodes = positive(self.allocated.nodes).or(positive(self.requested.nodes)).unwrap_or(1.0);
        let for_each_node = |resources: Resources| positive(resources.memory_mb).map(|mb| mb / nodes);
        let used_mb = self.peak_mb(nodes);
        let is_sampled_once = wall_s.is_some_and(|wall_s| wall_s < SAMPLING_INTERVAL_S);
        let name = self.program();
        Ok(ConvertedJob {
            task: self.user.as_ref().map_or(name.to_owned(), |user| format!("{user}/{name}")),
            job_id: self.id.clone(),
            owner: self.user.clone(),
            group: self.account.clone(),
            cluster: self.cluster.clone(),
            ending,
            is_held: self.is_requeued(),
            is_memory_lower_bound: used_mb.is_some() && (is_sampled_once || self.has_unknown_tasks()),
            start_s: self.start_s,
            end_s: if ending == Ending::Running {
                after_start_s.or(self.end_s).or(self.start_s)
            } else {
                self.end_s.or(after_start_s)
            },
            wall_s,
            cpu_s: self.cpu_s(ending),
            cores: positive(self.allocated.cores).or(positive(self.requested.cores)),
            requested_cores: positive(self.requested.cores),
            limit_min: positive(self.limit_min),
            used_mb,
            granted_mb: for_each_node(self.allocated),
            requested_mb: for_each_node(self.requested),
            ..ConvertedJob::default()
        })
    }

    /// The job's name, but for two workflow managers whose names do not tell one program from another.
    fn program(&self) -> &str {
        const UUID_LENGTH: usize = 36;
        let name = self.name.as_deref().unwrap_or("-");
        // Snakemake names all jobs after the run, and puts `rule_align_wildcards_s1` in the comment.
        if let Some(rule) =
            self.comment.as_deref().filter(|comment| comment.starts_with("rule_") && name.len() >= UUID_LENGTH)
        {
            return rule.split_once("_wildcards_").map_or(rule, |(rule, _)| rule);
        }
        // Nextflow adds each job's tag: `nf-ALIGN_(s1)`.
        name.split_once("_(").filter(|_| name.starts_with("nf-")).map_or(name, |(process, _)| process)
    }

    /// The peak of one task is known, but not how many there were.
    pub fn has_unknown_tasks(&self) -> bool {
        self.steps.iter().any(|step| {
            let may_have_many = step.is_launched && step.cores.or(self.allocated.cores) != Some(1.0);
            may_have_many && step.max_rss_mb.is_some() && step.tasks.is_none() && step.total_rss_mb.is_none()
        })
    }

    fn wall_s(&self) -> Option<f64> {
        let between_s = self.end_s.zip(self.start_s).map(|(end_s, start_s)| end_s - start_s);
        self.elapsed_s.filter(|elapsed_s| *elapsed_s >= 0.0).or(between_s).or(self.elapsed_s)
    }

    /// Older releases tell the completion plugins that a requeued job is pending.
    fn is_requeued(&self) -> bool {
        let state = self.state.to_ascii_uppercase();
        state.starts_with("REQUEUE") || state == "RESIZING" || (state == "PENDING" && self.wall_s() > Some(0.0))
    }

    fn ending(&self) -> Result<Ending, Rejection> {
        let ending = Ending::of_word(&self.state)
            .ok_or_else(|| Rejection::of_field(Fault::BadField, "State", "is not one of Slurm's"))?;
        let has_run = self.wall_s().is_some_and(|wall_s| wall_s != 0.0) || !self.steps.is_empty();
        Ok(match ending {
            // The script may go on, and exit with 0, after one of its steps was killed.
            Ending::Succeeded | Ending::Failed if self.steps.iter().any(|step| step.is_out_of_memory) => {
                Ending::MemoryKilled
            }
            Ending::Waiting if self.is_requeued() => Ending::Failed,
            Ending::Failed if !has_run && !self.state.eq_ignore_ascii_case("failed") => Ending::NeverStarted,
            other => other,
        })
    }

    /// Slurm misses the CPU time of the children of a step that it ends, and has none at all without the steps.
    fn cpu_s(&self, ending: Ending) -> Option<f64> {
        let has_ended_by_itself = ending == Ending::Succeeded || self.state.eq_ignore_ascii_case("failed");
        let of_steps_s = self.steps.iter().filter_map(|step| positive(step.cpu_s)).sum();
        positive(self.cpu_s).or(positive(Some(of_steps_s))).filter(|_| has_ended_by_itself)
    }

    /// The largest step, or the largest sum of launched steps that ran at one time.
    fn peak_mb(&self, job_nodes: f64) -> Option<f64> {
        if self.steps.iter().any(|step| step.max_rss_mb == Some(UNREADABLE)) {
            return Some(UNREADABLE);
        }
        // When the memory in use changed, and by how much.
        let mut changes: Vec<(f64, f64)> = Vec::new();
        for step in self.steps.iter().filter(|step| step.is_launched) {
            if let (Some(start_s), Some(end_s), Some(mb)) = (step.start_s, step.end_s, step.peak_mb(job_nodes)) {
                // A step on some of the nodes adds to the average node only in part.
                let mb = mb * (positive(step.nodes).unwrap_or(job_nodes) / job_nodes).min(1.0);
                changes.extend([(start_s, mb), (end_s, -mb)]);
            }
        }
        changes.sort_by(|a, b| a.0.total_cmp(&b.0).then(a.1.total_cmp(&b.1)));
        let sums_mb = changes.iter().scan(0.0, |sum_mb, (_, change_mb)| {
            *sum_mb += change_mb;
            Some(*sum_mb)
        });
        self.steps.iter().filter_map(|step| step.peak_mb(job_nodes)).chain(sums_mb).reduce(f64::max)
    }
}

impl Step {
    /// On its fullest node, at most.
    fn peak_mb(&self, job_nodes: f64) -> Option<f64> {
        let nodes = positive(self.nodes).unwrap_or(job_nodes);
        let tasks_a_node = positive(self.tasks).map(|tasks| (tasks / nodes).ceil());
        let from_largest_mb = self.max_rss_mb.zip(tasks_a_node).map(|(mb, tasks)| mb * tasks);
        from_largest_mb.into_iter().chain(positive(self.total_rss_mb)).reduce(f64::min).or(self.max_rss_mb)
    }
}
