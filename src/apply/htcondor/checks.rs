//! What `doctor` asks of HTCondor. Nothing here changes a job.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::ad::Ad;
use super::policies::JobPolicies;
use super::schedd::Tools;
use super::site::Site;
use crate::apply::pool::Slot;
use crate::apply::settings::{ApplyConfig, Enforcement};
use crate::model::resource::Resource;
use crate::model::words::counted;
use crate::records::sources::time_requests::TimeRequest;
use crate::runtime::stop::Stop;

const TOOLS: [&str; 5] = ["condor_q", "condor_qedit", "condor_release", "condor_status", "condor_config_val"];

pub struct Check {
    pub subject: &'static str,
    /// What was found; or what is wrong, and its remedy.
    pub result: Result<String>,
}

pub fn are_tools_installed() -> bool {
    is_on_path("condor_q")
}

pub fn run(config: &ApplyConfig, times: &[TimeRequest]) -> Vec<Check> {
    let check = |subject, result| Check { subject, result };
    let missing: Vec<&str> = TOOLS.into_iter().filter(|tool| !is_on_path(tool)).collect();
    if !missing.is_empty() {
        return vec![check("HTCondor's tools", Err(anyhow!("not on the PATH: {}", missing.join(", "))))];
    }
    let tools = Tools::new(config.tool_timeout, Stop::default());
    let mut site = Site::default();
    if let Err(error) = site.refresh(&tools, &ApplyConfig { enforcement: Enforcement::Detect, ..config.clone() }, true)
    {
        return vec![check("HTCondor's tools", Err(error))];
    }
    vec![
        check("HTCondor's tools", Ok(version(&site))),
        check("schedd", schedd(&tools)),
        check("right to edit", right_to_edit(&tools, &site)),
        check("history", history(&tools)),
        check("slots", slots(&site)),
        check("memory limit", Ok(enforcement(&site, Resource::Memory))),
        check("disk limit", Ok(enforcement(&site, Resource::Disk))),
        check("schedd's policies", Ok(policies(&site))),
        check("rounding", Ok(rounding(&site))),
        check("time", config.check_time_limits(times).map(|()| time(&site, times))),
    ]
}

fn is_on_path(tool: &str) -> bool {
    std::env::var_os("PATH").is_some_and(|path| std::env::split_paths(&path).any(|folder| folder.join(tool).is_file()))
}

fn version(site: &Site) -> String {
    let retry = match site.schedd.can_install_retry {
        true => "a job can climb a ladder by itself",
        false => "too old to retry a job with more memory, so a rescue stands in for that",
    };
    format!("version {}; {retry}", site.schedd.version)
}

fn schedd(tools: &Tools) -> Result<String> {
    let jobs = tools.stdout_of("condor_q", &["-allusers", "-constraint", "JobStatus == 1", "-af", "ProcId"]);
    let jobs = jobs.map_err(|error| anyhow!("{error:#}; run this on an access point whose schedd is up"))?;
    Ok(format!("it answers, and has {}", counted(jobs.lines().count(), "idle job")))
}

fn right_to_edit(tools: &Tools, site: &Site) -> Result<String> {
    let table = tools.stdout_of("condor_ping", &["-type", "schedd", "-table", "WRITE"])?;
    let mut row = table.lines().last().unwrap_or_default().split_whitespace().rev();
    let (Some(identity), Some("ALLOW")) = (row.next(), row.next()) else {
        bail!("the schedd gives this user no WRITE access; see ALLOW_WRITE");
    };
    let user = identity.split('@').next().unwrap_or_default();
    let own_uid = fs::metadata("/proc/self").map(|process| process.uid()).ok();
    let super_users = tools.setting("QUEUE_SUPER_USERS")?.unwrap_or_default();
    let is_listed = |name: &str| super_users.split([',', ' ']).any(|listed| listed == name);
    let queue_owner = tools.setting("JOB_QUEUE_LOG")?.and_then(|path| fs::metadata(path).ok()).map(|log| log.uid());
    let is_super_user = is_listed(user)
        || is_listed(identity)
        || (own_uid == Some(0) && is_listed("root"))
        || (own_uid.is_some() && own_uid == queue_owner)
        || tools.setting("QUEUE_ALL_USERS_TRUSTED")?.is_some_and(|value| value.eq_ignore_ascii_case("true"));
    if !is_super_user {
        bail!("{identity} may edit only its own jobs; run jobsizer as condor, or add {user} to QUEUE_SUPER_USERS");
    }
    // The schedd's own user needs no record.
    let needs_user_records = site.schedd.version.split('.').next().and_then(|major| major.parse().ok()) >= Some(25);
    let is_daemons_user = own_uid == Some(0) || own_uid == queue_owner || user == "condor";
    if needs_user_records && !is_daemons_user {
        let known = tools.stdout_of("condor_qusers", &["-af", "User"])?;
        ensure!(
            known.lines().any(|name| name == identity),
            "{identity} is a queue super user, but has no record in the schedd; as an administrator, run `condor_qusers -add {identity}`"
        );
    }
    Ok(format!("{identity} is a queue super user"))
}

fn history(tools: &Tools) -> Result<String> {
    let path = tools.setting("HISTORY")?.context("the schedd keeps none; set HISTORY")?;
    match File::open(&path).and_then(|file| file.metadata()) {
        Ok(found) => Ok(format!("{path} is readable, {} bytes", found.len())),
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => {
            Ok(format!("{path} will appear when a job has ended"))
        }
        Err(error) => bail!("cannot read {path}: {error}; run jobsizer as condor"),
    }
}

fn slots(site: &Site) -> Result<String> {
    let most = |resource| site.pool.most(resource, Slot::default());
    let memory_mb = most(Resource::Memory).context(
        "the collector shows none, so no request is raised; where pilots come and go, set apply.largest_slot_memory_mb",
    )?;
    let others = [
        most(Resource::Cores).map(|cores| counted(cores, "core")),
        most(Resource::Disk).map(|mb| format!("{mb} MB of disk")),
    ];
    let others: String = others.into_iter().flatten().map(|amount| format!(", {amount}")).collect();
    Ok(format!("a job can have at most {memory_mb} MB of memory{others}"))
}

fn enforcement(site: &Site, resource: Resource) -> String {
    let request = if resource == Resource::Memory { "requestmemory" } else { "requestdisk" };
    let reads = |policy: &str| super::ad::words(policy).any(|word| word.eq_ignore_ascii_case(request));
    let asked = counted(site.survey.num_machines_asked, "machine");
    match site.survey.enforcement[resource] {
        _ if reads(&site.schedd.policy.ending) => {
            "enforced by a SYSTEM_PERIODIC policy that removes the job, so a kill is final".into()
        }
        Some(way) => format!("enforced by {way} ({asked} asked); a job that is held under a lowered value is rescued"),
        None if reads(&site.schedd.policy.holding) => {
            "enforced by SYSTEM_PERIODIC_HOLD; a job that is held under a lowered value is rescued".into()
        }
        None if site.survey.num_machines_asked == 0 => "no machine would say; set apply.enforcement if you know".into(),
        None => format!("not enforced ({asked} asked), so a ladder would never climb"),
    }
}

fn policies(site: &Site) -> String {
    let doubts = JobPolicies::of(&Ad::default(), site, &Default::default(), true).system_doubts;
    if doubts.is_empty() {
        return "none would harm a job for a lost start".into();
    }
    let names: Vec<String> = doubts.into_iter().collect();
    format!(
        "SYSTEM_PERIODIC_* reads {}, which a lost start may change: unless the jobs define these as constants, they get \
         no ladder, and are lowered only with apply.lower_final_limits",
        names.join(", ")
    )
}

fn rounding(site: &Site) -> String {
    let roundings = [("RequestMemory", &site.schedd.memory_rounding), ("RequestDisk", &site.schedd.disk_rounding)];
    let roundings: Vec<String> =
        roundings.iter().filter_map(|(name, rounding)| Some(format!("{name} ({})", rounding.as_ref()?))).collect();
    match roundings.is_empty() {
        true => "the schedd rounds no request".into(),
        false => format!("the schedd rounds up {}; an undo is still exact", roundings.join(" and ")),
    }
}

fn time(site: &Site, times: &[TimeRequest]) -> String {
    let names = ["MaxWallTimeMins"].into_iter().chain(times.iter().map(|time| time.attribute.as_str()));
    let read: Vec<&str> = names.filter(|name| site.survey.is_read_by_slots(name)).collect();
    match read.is_empty() {
        true => "the slots read no time attribute, so advice on time gains nothing here".into(),
        false => format!("the slots read {}", read.join(" and ")),
    }
}
