//! Why a part has no advice, and what would change that.

use super::{Group, TaskReport, borrowed_reason};
use crate::model::resource::Resource;
use crate::model::sample::Sample;
use crate::model::update::Update;
use crate::plan::recommendation::Basis;
use crate::policy::Abstention;
use crate::report::changes::why_not_followed;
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
        Resource::Gpus => "gpu_busy and peak_gpu_mem_mb, or a job ad's GPUsAverageUsage and GPUsMemoryUsage",
    }
}

impl TaskReport {
    /// What led to the amount for a job of the group that gets one attempt, and has an unknown input. Where advice is
    /// not followed, that is the rule which stands in its way.
    pub(super) fn reason(&self, group: &Group, resource: Resource) -> String {
        let of_advice = self.reason_for_advice(group, resource);
        match why_not_followed(&group.request, resource).filter(|_| !group.asks_for_more) {
            Some(rule) => format!("{rule} The advice had this reason. {of_advice}"),
            None => of_advice,
        }
    }

    fn reason_for_advice(&self, group: &Group, resource: Resource) -> String {
        let request = &group.request;
        if request.amounts[resource].is_some_and(|amount| amount.basis == Basis::Doubled) {
            return "Jobs were killed at the request, and no success shows how much they need, so try twice as much."
                .into();
        }
        if group.asks_for_more && group.requested.gpus != self.update.requested.gpus && !request.changes(resource) {
            return "Too few jobs with this request and this number of GPUs have ended.".into();
        }
        if group.asks_for_more && !request.changes(resource) {
            return "They ask for more than the jobs that the advice is from, and may have a reason. \
                    They get advice of their own when more of them have ended."
                .into();
        }
        match request.borrowing().and_then(|advice| borrowed_reason(advice, resource)) {
            Some(reason) => format!("{}.", capitalised(&reason)),
            None if group.asks_for_more => format!("From the task's other jobs. {}", self.own_reason(group, resource)),
            None => self.own_reason(group, resource),
        }
    }

    /// The policy's reason, unless the records themselves are the cause.
    fn own_reason(&self, group: &Group, resource: Resource) -> String {
        let own = |update: &Update| (update.sizes.why_none(resource), update.reasons.of(resource).to_owned());
        let (abstention, mut reason) = match &group.request.advice {
            Ok(advice) => own(&advice.update),
            Err(_) if group.requested == self.update.requested => own(&self.update),
            Err(why) => (Some(why.why(resource)), why.to_string()),
        };
        let is_ruled_out =
            matches!(abstention, Some(Abstention::Excluded | Abstention::NotInPolicy | Abstention::WorseWhenEdited));
        if abstention.is_some()
            && !is_ruled_out
            && let Some(cause) = cause_in_records(group, resource)
        {
            return cause;
        }
        for warning in &self.update.warnings {
            reason = reason.replace(&format!("; {warning}"), "");
        }
        // An operator's own words stay as they were typed.
        let is_operators = self.effects.excluded.is_some() || self.effects.pin.is_some();
        let reason = capitalised(&if is_operators { reason } else { with_separators(&reason) });
        match abstention.and_then(|why| remedy(group, resource, why)) {
            Some(remedy) => format!("{reason}. {remedy}"),
            None => format!("{reason}."),
        }
    }
}

fn cause_in_records(group: &Group, resource: Resource) -> Option<String> {
    let (jobs, noun) = (&group.jobs, resource.entry().noun);
    if jobs.is_empty() {
        return None;
    }
    let none_has = |has: fn(&Sample) -> bool| !jobs.iter().any(has);
    let lacking = match resource {
        Resource::Cores if none_has(|job| job.cores().is_some()) => Some("the cores that jobs ran on"),
        Resource::Cores if none_has(|job| job.cpu_s().is_some()) => Some("the CPU time"),
        Resource::Cores | Resource::Gpus => None,
        _ if jobs.iter().all(|job| job.used(resource).is_none()) && group.measured[resource].is_empty() => Some(noun),
        _ => None,
    };
    if let Some(lacking) = lacking {
        let lacking = if lacking == noun { format!("the {noun} that jobs used") } else { lacking.to_owned() };
        return Some(format!(
            "The records do not give {lacking}. More jobs will not help: they need {}.",
            what_supplies(resource)
        ));
    }
    if jobs.iter().any(Sample::succeeded) {
        return None;
    }
    Some(match group.measured[resource].stopped.is_empty() {
        true => "No job has succeeded, so nothing shows what one needs.".into(),
        false => format!(
            "No job has succeeded, so nothing shows how much more {noun} one needs. Advice follows once some do."
        ),
    })
}

fn remedy(group: &Group, resource: Resource, why: Abstention) -> Option<&'static str> {
    let has_kills = !group.measured[resource].stopped.is_empty();
    match why {
        Abstention::TooFewJobs => Some("Advice comes when more jobs have succeeded."),
        Abstention::Unsettled => {
            Some("Advice comes when the slow jobs have had time to end, or sooner with records of running jobs.")
        }
        Abstention::TailUnknown if has_kills => {
            Some("Give the jobs more time, so that the slowest can finish and show what they need.")
        }
        Abstention::TailUnknown => Some("Advice comes when the slowest jobs have ended."),
        Abstention::WorseWhenEdited => Some("Advice returns if later jobs show that the edits were not the cause."),
        Abstention::TooLong => Some("Split the work into shorter jobs."),
        Abstention::NotInPolicy => Some("The policy auto does."),
        _ => None,
    }
}
