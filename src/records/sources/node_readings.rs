//! What the figures of a cluster's nodes are worth, in Slurm and PBS alike.

/// A cgroup counts the page cache, so a job that reads or writes much sits at this share of its limit.
const AT_THE_CAP: std::ops::RangeInclusive<f64> = 0.98..=1.01;
/// CPU time and wall time are measured a moment apart.
const CPU_TIME_SLACK: f64 = 1.05;

/// Whether the figure shows the limit, and not what the job needs.
pub fn is_capped(used_mb: f64, limit_mb: f64) -> bool {
    AT_THE_CAP.contains(&(used_mb / limit_mb))
}

/// Whether the cores of one node could have spent this time. Ranks that were started by ssh are not counted, so the
/// other nodes may have been as busy, or idle.
pub fn may_be_of_one_node(cpu_s: f64, wall_s: Option<f64>, cores: Option<f64>, nodes: f64) -> bool {
    wall_s.zip(cores).is_none_or(|(wall_s, cores)| cpu_s <= CPU_TIME_SLACK * wall_s * (cores / nodes).ceil())
}
