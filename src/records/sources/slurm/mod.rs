//! Slurm's jobs, with their steps folded in. Memory is for each node, as `--mem` is.

mod gpus;
pub mod json;
pub mod table;

use self::gpus::Gpus;
use super::converted::{ConvertedJob, UNREADABLE};
use super::ending::Ending;
use super::node_readings::{is_capped, may_be_of_one_node};
use crate::model::amounts::{Amounts, ReadingKind, ReadingKinds};
use crate::records::reason::{Fault, Rejection};
use crate::records::syntax::units;

pub const EXPORT: &str = "sacct -a -D -P -S now-30days -o JobID,JobName,User,Account,Cluster,State,Submit,Start,End,\
                          Elapsed,TotalCPU,ReqCPUS,AllocCPUS,NNodes,NTasks,ReqMem,AllocTRES,Timelimit,MaxRSS,\
                          TRESUsageInTot";

/// By default Slurm reads a job's memory this often, so a shorter job has only a reading from its start.
const SAMPLING_INTERVAL_S: f64 = 30.0;
/// Slurm rounds a request up to whole cores, which have at most this many threads on the usual machines.
const THREADS_A_CORE: f64 = 2.0;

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
    pub submit_s: Option<f64>,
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
    pub gpus: Gpus,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Step {
    /// It was started with `srun`, so it may have many tasks, and others may run beside it.
    pub is_launched: bool,
    pub is_out_of_memory: bool,
    pub is_cancelled: bool,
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
    pub gpus: Gpus,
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
            gpus: if text.contains("gres/gpu") { Gpus::of_entries(entries()) } else { Gpus::default() },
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

fn larger(one: Option<f64>, other: Option<f64>) -> Option<f64> {
    one.into_iter().chain(other).reduce(f64::max)
}

impl Job {
    pub fn convert(&self) -> Result<ConvertedJob, Rejection> {
        let ending = self.ending()?;
        let wall_s = self.wall_s();
        let after_start_s = self.start_s.zip(wall_s).map(|(start_s, wall_s)| start_s + wall_s.max(0.0));
        let before_end_s = self.end_s.zip(wall_s).map(|(end_s, wall_s)| end_s - wall_s.max(0.0));
        let mut amounts = Amounts::default();
        let Amounts { time, cores, memory, shape, .. } = &mut amounts;
        (time.used_s, time.requested_min) = (wall_s, positive(self.limit_min));
        (cores.requested, cores.provisioned) = (self.requested_cores(), positive(self.allocated.cores));
        (cores.cpu_s, cores.granted) = (self.cpu_s(ending), cores.provisioned.or(cores.requested));
        (memory.used, memory.requested) = (self.peak_mb(), self.limit_mb());
        memory.provisioned = positive(self.allocated.memory_mb).map(|mb| mb / self.nodes());
        // The export may not show the real limit, but the kernel let the job get this far.
        let is_limit_in_doubt = memory.provisioned.is_none() && self.has_met_kernels_limit();
        memory.granted =
            memory.used.filter(|used_mb| is_limit_in_doubt && memory.requested.is_some_and(|mb| mb < *used_mb));
        let ranks = self.steps.iter().filter(|step| step.is_launched).filter_map(|step| step.tasks);
        shape.nodes = Some(self.nodes()).filter(|nodes| *nodes > 1.0);
        shape.ranks = ranks.chain(shape.nodes).filter(|ranks| *ranks > 1.0).reduce(f64::max);
        let mut readings = ReadingKinds { memory: self.memory_reading(memory.used), ..ReadingKinds::default() };
        amounts.gpus = self.gpu_amounts(&mut readings);
        let name = self.program();
        Ok(ConvertedJob {
            task: self.user.as_ref().map_or(name.to_owned(), |user| format!("{user}/{name}")),
            job_id: self.id.clone(),
            owner: self.user.clone(),
            group: self.account.clone(),
            cluster: self.cluster.clone(),
            ending,
            is_held: self.is_requeued(),
            readings,
            submit_s: self.submit_s,
            start_s: self.start_s.or(before_end_s.filter(|_| ending != Ending::Running)),
            end_s: if ending == Ending::Running {
                after_start_s.or(self.end_s).or(self.start_s)
            } else {
                self.end_s.or(after_start_s)
            },
            amounts,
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

    fn nodes(&self) -> f64 {
        positive(self.allocated.nodes).or(positive(self.requested.nodes)).unwrap_or(1.0)
    }

    /// A job that was given far more than it named has asked for whole nodes.
    fn requested_cores(&self) -> Option<f64> {
        let named = positive(self.requested.cores)?;
        Some(self.allocated.cores.filter(|allocated| *allocated > THREADS_A_CORE * named).unwrap_or(named))
    }

    /// The `--mem` that gives the same limit. `--mem-per-cpu` counts each thread that was allocated, so a job that
    /// asks for one CPU and 4G for it gets 8G on a core with two threads.
    fn limit_mb(&self) -> Option<f64> {
        positive(larger(self.requested.memory_mb, self.allocated.memory_mb)).map(|mb| mb / self.nodes())
    }

    fn memory_reading(&self, used_mb: Option<f64>) -> ReadingKind {
        let Some(used_mb) = used_mb else { return ReadingKind::Peak };
        let is_sampled_once = self.wall_s().is_some_and(|wall_s| wall_s < SAMPLING_INTERVAL_S);
        if self.limit_mb().is_some_and(|limit_mb| is_capped(used_mb, limit_mb)) {
            ReadingKind::Capped
        } else if is_sampled_once || self.has_unknown_tasks() || self.has_unwatched_nodes() {
            ReadingKind::Sampled
        } else {
            ReadingKind::Peak
        }
    }

    /// The batch step is on the first node. What reaches the others by ssh is in no step.
    fn has_unwatched_nodes(&self) -> bool {
        let reaches_the_others = |step: &Step| {
            step.is_launched && positive(step.nodes).is_none_or(|nodes| nodes > 1.0 || self.nodes() == 2.0)
        };
        self.nodes() > 1.0 && !self.steps.iter().any(reaches_the_others)
    }

    fn has_met_kernels_limit(&self) -> bool {
        Ending::of_word(&self.state) == Some(Ending::MemoryKilled)
            || self.steps.iter().any(|step| step.is_out_of_memory)
    }

    /// With `OverMemoryKill`, Slurm looks now and then, and cancels a step that is over the limit, however far.
    fn was_cancelled_for_memory(&self) -> bool {
        let state = self.state.to_ascii_lowercase();
        let has_other_cause =
            !["completed", "failed", "cancelled by 0"].contains(&state.as_str()) && !self.is_requeued();
        let Some(limit_mb) = self.limit_mb().filter(|_| !has_other_cause) else { return false };
        self.steps.iter().any(|step| step.is_cancelled && step.peak_mb(self.nodes()) > Some(limit_mb))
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
            Ending::Succeeded | Ending::Failed if self.has_met_kernels_limit() || self.was_cancelled_for_memory() => {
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
        let cpu_s = positive(self.cpu_s).or(positive(Some(of_steps_s))).filter(|_| has_ended_by_itself)?;
        let is_partial =
            self.has_unwatched_nodes() && may_be_of_one_node(cpu_s, self.wall_s(), self.allocated.cores, self.nodes());
        (!is_partial).then_some(cpu_s)
    }

    /// The largest step, or the largest sum of launched steps that ran at one time.
    fn peak_mb(&self) -> Option<f64> {
        let job_nodes = self.nodes();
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
