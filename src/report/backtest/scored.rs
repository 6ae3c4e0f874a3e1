//! What was and was not scored, and what would supply the rest.

use super::Backtest;
use crate::model::resource::Resource;
use crate::report::document::Block;
use crate::report::task::what_supplies;
use crate::report::wording::{capitalised, count, listed, whole};

impl Backtest {
    pub(super) fn what_was_scored(&self) -> Vec<Block> {
        let census = &self.census;
        let left_out = [
            (census.num_killed[Resource::Memory], "killed for memory"),
            (census.num_killed[Resource::WallTime], "killed for time"),
            (census.num_killed[Resource::Disk], "killed for disk"),
            (census.num_failed, "failed or held for another reason"),
            (census.num_untimed, "without a wall time"),
        ];
        let left_out: Vec<String> = left_out
            .iter()
            .filter(|(num_jobs, _)| *num_jobs > 0)
            .map(|(num_jobs, why)| format!("{} {why}", whole(*num_jobs)))
            .collect();
        let mut jobs = format!(
            "{} of {} succeeded and have a wall time.",
            whole(census.num_timed_successes()),
            count(census.num_jobs, "job")
        );
        if !left_out.is_empty() {
            jobs += &format!(" Only they show what a job needs. Not scored: {}.", listed(&left_out));
        }
        let before = &self.total.before;
        let items = vec![
            self.reading.clone(),
            jobs,
            self.resource_line(
                Resource::WallTime,
                before.num_timed,
                "req_wall_min, a job ad's MaxWallTimeMins, Slurm's Timelimit or Nextflow's time",
            ),
            self.resource_line(
                Resource::Memory,
                before.num_with_peaks,
                "req_mem_mb, a job ad's RequestMemory, Slurm's ReqMem or Nextflow's memory",
            ),
            "Cores and disk are not scored. The command jobsizer advise gives the advice on them.".into(),
        ];
        let method = "Each job was sized from the jobs that had ended before it started. An attempt that outgrows its memory \
            is charged for the job's whole wall time, and counts as waste.";
        vec![Block::Heading("What was scored".into()), Block::Items(items), Block::Note(method.into())]
    }

    fn resource_line(&self, resource: Resource, num_scored: usize, what_requests: &str) -> String {
        let noun = capitalised(resource.entry().noun);
        let scored = if num_scored == 0 {
            format!("{noun} is not scored.")
        } else {
            format!("{noun} is scored on {}.", count(num_scored, "job"))
        };
        let lacks = [
            (self.census.num_without_request[resource], "request", what_requests),
            (self.census.num_without_use[resource], "use", what_supplies(resource)),
        ];
        let lacks = lacks.into_iter().filter(|(num_jobs, _, _)| *num_jobs > 0);
        let lacks = lacks.map(|(num_jobs, what, supply)| {
            format!(" The {what} is missing for {}: it is read from {supply}.", count(num_jobs, "job"))
        });
        scored + &lacks.collect::<String>()
    }
}
