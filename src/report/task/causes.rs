//! Why a part has no advice, and what would change that.

use super::{TaskReport, borrowed_reason};
use crate::model::resource::Resource;
use crate::model::sample::Sample;
use crate::policy::Abstention;
use crate::report::wording::{capitalised, with_separators};

/// What a record must hold for a resource to be measured.
pub fn what_supplies(resource: Resource) -> &'static str {
    match resource {
        Resource::WallTime => "wall_s or start_time, or a job ad's LastRemoteWallClockTime",
        Resource::Cores => {
            "cores and cpu_s, a job ad's RequestCpus and RemoteUserCpu, Slurm's AllocCPUS and TotalCPU, or Nextflow's cpus and %cpu"
        }
        Resource::Memory => "peak_mem_mb, a job ad's ResidentSetSize_RAW, Slurm's MaxRSS or Nextflow's peak_rss",
        Resource::Disk => "peak_disk_mb, or a job ad's DiskUsage",
    }
}

impl TaskReport {
    /// The policy's reason, unless the records themselves are the cause.
    pub(super) fn reason(&self, resource: Resource) -> String {
        if let Some(reason) = self.borrowing.as_ref().and_then(|advice| borrowed_reason(advice, resource)) {
            return format!("{}.", capitalised(&reason));
        }
        let abstention = self.abstentions[resource];
        let is_ruled_out = matches!(abstention, Some(Abstention::Excluded | Abstention::NotInPolicy));
        if abstention.is_some()
            && !is_ruled_out
            && let Some(cause) = self.cause_in_records(resource)
        {
            return cause;
        }
        let mut reason = self.update.reasons.of(resource).to_owned();
        for warning in &self.update.warnings {
            reason = reason.replace(&format!("; {warning}"), "");
        }
        // An operator's own words stay as they were typed.
        let is_operators = self.effects.excluded.is_some() || self.effects.pin.is_some();
        let reason = capitalised(&if is_operators { reason } else { with_separators(&reason) });
        match abstention.and_then(|why| self.remedy(resource, why)) {
            Some(remedy) => format!("{reason}. {remedy}"),
            None => format!("{reason}."),
        }
    }

    fn cause_in_records(&self, resource: Resource) -> Option<String> {
        let (jobs, noun) = (&self.jobs.finished, resource.entry().noun);
        if jobs.is_empty() {
            return None;
        }
        let none_has = |has: fn(&Sample) -> bool| !jobs.iter().any(has);
        let lacking = match resource {
            Resource::Cores if none_has(|job| job.cores.get().is_some()) => Some("the cores that jobs ran on"),
            Resource::Cores if none_has(|job| job.cpu_s.get().is_some()) => Some("the CPU time"),
            Resource::Cores => None,
            _ if jobs.iter().all(|job| (resource.entry().used)(job).is_none())
                && self.measured[resource].is_empty() =>
            {
                Some(noun)
            }
            _ => None,
        };
        if let Some(lacking) = lacking {
            let lacking = if lacking == noun { format!("the {noun} that jobs used") } else { lacking.to_owned() };
            return Some(format!(
                "The records do not give {lacking}. More jobs will not help: they need {}.",
                what_supplies(resource)
            ));
        }
        if self.jobs.successes().next().is_some() {
            return None;
        }
        Some(match self.measured[resource].stopped.is_empty() {
            true => "No job has succeeded, so nothing shows what one needs.".into(),
            false => format!(
                "No job has succeeded, so nothing shows how much more {noun} one needs. Advice follows once some do."
            ),
        })
    }

    fn remedy(&self, resource: Resource, why: Abstention) -> Option<&'static str> {
        let has_kills = !self.measured[resource].stopped.is_empty();
        match why {
            Abstention::TooFewJobs => Some("Advice comes when more jobs have succeeded."),
            Abstention::Unsettled => {
                Some("Advice comes when the slow jobs have had time to end, or sooner with records of running jobs.")
            }
            Abstention::TailUnknown if has_kills => {
                Some("Give the jobs more time, so that the slowest can finish and show what they need.")
            }
            Abstention::TailUnknown => Some("Advice comes when the slowest jobs have ended."),
            Abstention::TooLong => Some("Split the work into shorter jobs."),
            Abstention::NotInPolicy => Some("The policy auto does."),
            _ => None,
        }
    }
}
